"""Warnings for the site's owner about the log, each with the server setting that resolves it."""

from collections.abc import Iterator, Sequence

from footpath.ingest.parsing.values import (
    LINES_WITH_AGENT,
    LINES_WITH_FORWARDED,
    LINES_WITH_KEY,
    PARSED_LINES,
)
from footpath.ingest.profile import coverage
from footpath.ingest.result import PipelineResult
from footpath.model import drop_reasons
from footpath.model.clickstream import DropCounts
from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import Int64Array
from footpath.runtime.errors import UsageError
from footpath.runtime.progress import format_list

_MIN_REPORTED_VISITS = 20  # A smaller log has too few visitors for most rules, whatever it holds.
_FILTER_FLAGS = {
    drop_reasons.OUT_OF_PERIOD: "--since or --until",
    drop_reasons.EXCLUDED: "--include or --exclude",
}


def describe_visitor_key(line_counts: Int64Array, options: ReadOptions) -> str:
    """Return a phrase that says what identifies a visitor."""
    fallback = "forwarded-for address" if line_counts[LINES_WITH_FORWARDED] else "address"
    if line_counts[LINES_WITH_AGENT] and options.visitor != "address":
        fallback += " and agent"
    if not line_counts[LINES_WITH_KEY]:
        return fallback
    key = "user name" if options.visitor == "user" else f"cookie {options.visitor.partition(':')[2]}"
    return key if line_counts[LINES_WITH_KEY] == line_counts[PARSED_LINES] else f"{key}, or else {fallback}"


def build_site_error(missing_sites: Sequence[str], shown_hosts: Sequence[str]) -> UsageError:
    return UsageError(
        f"--site names {format_list(missing_sites)}, which the log never shows. It shows {format_list(shown_hosts)}."
    )


def build_notices(
    result: PipelineResult, drop_counts: DropCounts | None, options: ReadOptions
) -> Iterator[str]:
    """Yield the warnings. A published report shows them, so they name no file and no visitor."""
    statistics, line_counts = result.log_statistics, result.scan_statistics.sum_line_counts()
    if drop_counts and drop_counts.lines == sum(drop_counts.dropped.values()):
        yield from _explain_empty_result(drop_counts)
    yield from result.site_profile.notices
    if forwarded_count := line_counts[LINES_WITH_FORWARDED]:
        yield f"Clients are taken from the forwarded-for column, which {forwarded_count:,} lines fill."
    if not options.visitor.startswith("address") and not line_counts[LINES_WITH_KEY]:
        yield f"No line has a value for {options.visitor}, so visitors are told apart by address and agent."
    if statistics.proxy_buckets is not None:
        yield (
            "Clients in this log are a proxy or CDN, so visitors and visits are estimates, and robots behind it "
            f"are known only by name. This affects {_format_share(result.visit_counts, coverage.BEHIND_PROXY)}. "
            'To log the real client, add "$http_x_forwarded_for" to the end of nginx\'s '
            'log_format, or \\"%{X-Forwarded-For}i\\" to the end of Apache\'s LogFormat.'
        )
    if statistics.merged_sites:
        yield (
            "The log does not say which site each request was for, so the pages of "
            f"{format_list(statistics.merged_sites)} are merged. To tell them apart, put $host at the start of "
            "nginx's log_format, or %v at the start of Apache's LogFormat."
        )
    if statistics.missing_sites:
        yield f"--site names {format_list(statistics.missing_sites)}, which the log never shows."
    yield from _explain_limits(result.visit_counts, options)


def _explain_limits(visit_counts: Int64Array, options: ReadOptions) -> Iterator[str]:
    """Yield a notice for each rule that lacked its evidence in some of the visits, or in all of a large log."""
    visit_count = int(visit_counts.sum())

    def is_reported(limit: int, unless: int = 0) -> bool:
        limited_count = coverage.sum_limited_visits(visit_counts, limit, unless)
        is_partial = limit != coverage.NO_ASSETS and 0 < limited_count < visit_count
        return bool(is_partial or limited_count >= _MIN_REPORTED_VISITS)

    if is_reported(coverage.NO_REFERRERS):
        yield (
            f"Files without referrers hold {_format_share(visit_counts, coverage.NO_REFERRERS)}, so their sources "
            "are unknown and their clicks are inferred. The Combined log format has the referrer."
        )
    if options.keep_robots:
        return
    if is_reported(coverage.NO_AGENTS):
        yield (
            f"Files without user agents hold {_format_share(visit_counts, coverage.NO_AGENTS)}, so robots there "
            "are known only by their behaviour. The Combined log format has the agent."
        )
    if is_reported(coverage.NO_ASSETS, unless=coverage.BEHIND_PROXY | coverage.NO_AGENTS):
        yield (
            "Too few visitors load styles or scripts from this server for the rule `robot: loaded no assets` "
            f"to apply in full, so {_format_share(visit_counts, coverage.NO_ASSETS)} may include robots that "
            "pose as browsers. Log the requests for assets, if this server answers them."
        )


def _format_share(visit_counts: Int64Array, limit: int) -> str:
    share = coverage.sum_limited_visits(visit_counts, limit) / max(int(visit_counts.sum()), 1)
    return "under 1% of visits" if 0 < share < 0.01 else f"{share:.0%} of visits"


def _explain_empty_result(drop_counts: DropCounts) -> Iterator[str]:
    names = drop_reasons.NAMES
    filters = [flags for reason, flags in _FILTER_FLAGS.items() if names[reason] in drop_counts.dropped]
    robot_names = {names[reason] for reason in drop_reasons.ROBOT_REASONS}
    if filters:
        yield f"No view is left by {format_list(filters)}."
    elif reasons := [name for name in drop_counts.dropped if name in robot_names]:
        yield f"No view is left. Some lines were left out as {format_list(reasons)}; --keep-robots keeps those."
    elif not drop_counts.lines:
        yield "No view was found: the input has no lines."
    else:
        reason, count = max(drop_counts.dropped.items(), key=lambda item: item[1])
        yield (
            f'No view was found. {count:,} of {drop_counts.lines:,} lines were dropped as "{reason}". '
            f"{drop_reasons.DESCRIPTIONS.get(reason, '')} `footpath why` shows the lines."
        )
