"""`Traffic`: the library's methods, each of which passes a reconstruction to one analysis.

To add a command, write its analysis, and add a method here with `@TableCommand`. A parameter annotated
with an `Option` becomes a flag. The command line imports this module for `--help`, so heavy imports are lazy.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from datetime import date
from typing import Annotated, Any, Unpack

lazy import polars as pl

from footpath.options import analysis
from footpath.options.analysis import MaxRows, Support, Top, TopOrAll
from footpath.options.commands import TableCommand
from footpath.options.declaration import (
    FilePath,
    Option,
    Table,
    build_options,
    select_options,
    validate_arguments,
)
from footpath.options.evaluation import EvaluationKeywords, EvaluationOptions
from footpath.options.filters import check_conditions
from footpath.options.goals import (
    DEFAULT_FALSE_DISCOVERY_RATE,
    Goals,
    check_comparison,
    check_period,
    check_step_order,
)
from footpath.options.paths import PathKeywords, PathOptions
from footpath.options.validation import Range, list_strings
from footpath.runtime.atomic import open_atomic
from footpath.runtime.errors import ChoiceError, UsageError
lazy from footpath.analysis.breakdown import compute_breakdown
lazy from footpath.analysis.comparison.cohorts import split_at_time, split_by_filter, split_last_period
lazy from footpath.analysis.comparison.differences import compute_comparison
lazy from footpath.analysis.detours import compute_detours
lazy from footpath.analysis.errors import compute_errors
lazy from footpath.analysis.filters import VisitFilter
lazy from footpath.analysis.funnel import compute_funnel
lazy from footpath.analysis.inspection import list_decisions
lazy from footpath.analysis.next import compute_click_distances, compute_next_pages
lazy from footpath.analysis.patterns import compute_patterns
lazy from footpath.analysis.prediction import compute_hit_rates
lazy from footpath.analysis.prefetch import compute_prefetch_candidates, format_speculation_rules
lazy from footpath.analysis.prefetch_safety import explain_missing_evidence
lazy from footpath.analysis.robots import compute_robot_pages, compute_robots
lazy from footpath.analysis.rules import compute_rules
lazy from footpath.analysis.searches import compute_searches
lazy from footpath.analysis.segments import compute_segments
lazy from footpath.analysis.summary import FullSummary, compute_full_summary
lazy from footpath.evaluation.evaluator import compute_scores
lazy from footpath.ingest.overwrite import InputPaths
lazy from footpath.links.referrers import build_link_table, extract_referrer_links
lazy from footpath.model.clickstream import Clickstream
lazy from footpath.paths.cache import ReconstructionCache
lazy from footpath.paths.reconstruction import Reconstruction
lazy from footpath.paths.tables import iter_path_batches, iter_view_batches, iter_visit_batches
lazy from footpath.report.contents import build_report_data
lazy from footpath.report.document import render_page
lazy from footpath.report.notebook import ReportFrame, build_flow_frame, render_summary
lazy from footpath.runtime.progress import logger
lazy from footpath.tracker.recording import Recording

# Reading a signature evaluates its annotations but not these aliases, so it triggers no lazy import.
type DataFrame = pl.DataFrame
type Expression = pl.Expr
type SummaryDict = FullSummary
type NotebookFrame = ReportFrame


class Traffic:
    """The page views in some logs, as `footpath.read` returns them.

    A page may be given as a pattern with `*` or `**`. Visits, parents and the `auto` model are computed
    once for each set of `options`, and reused by every method.
    """

    def __init__(
        self,
        clickstream: Clickstream,
        defaults: Mapping[str, Any] | None = None,
        recording: Recording | None = None,
        input_paths: InputPaths | None = None,
        goals: Sequence[str] = (),
    ) -> None:
        """`defaults` and `goals` are the config file's. `recording` holds the log's tracker requests."""
        self._clickstream = clickstream
        self._defaults = dict(defaults or {})
        self._default_goals = goals
        self._recording = recording
        self._input_paths = input_paths or InputPaths()
        self._filters: tuple[VisitFilter, ...] = ()
        self._reconstructions = ReconstructionCache(
            clickstream, recording.create_reconstruction if recording else Reconstruction
        )

    def filter(self, *conditions: str | Expression, **values: object) -> Traffic:
        """Return the traffic of the whole visits that meet all `conditions` and have all `values`.

        A condition is a string such as `"channel!=direct"`, or a Polars expression over the columns of
        `visits`. A keyword takes a value, or a list of alternatives: `device=["mobile", "tablet"]`.
        """
        filtered = copy(self)
        filtered._filters = (*self._filters, VisitFilter.parse(conditions, values))
        filtered._reconstruct({})  # So that an unknown key or value fails here.
        return filtered

    def views(self, **options: Unpack[PathKeywords]) -> DataFrame:
        """Return a row per page view: view, visitor, visit, time, page, parent, confidence."""
        return pl.concat(self.batches("views", **options))

    def visits(self, **options: Unpack[PathKeywords]) -> DataFrame:
        """Return a row per visit: visit, visitor, start, end, views, entry, exit, source, and its attributes."""
        return pl.concat(self.batches("visits", **options))

    def paths(self, **options: Unpack[PathKeywords]) -> DataFrame:
        """Return a row per path: visitor, visit, start, pages."""
        return pl.concat(self.batches("paths", **options))

    @validate_arguments
    def batches(self, table: str, **options: Unpack[PathKeywords]) -> Iterator[DataFrame]:
        """Yield the rows of `views`, `visits` or `paths` in batches, for a table too large for memory."""
        iterators = {
            "views": self._recording.iter_view_batches if self._recording else iter_view_batches,
            "visits": iter_visit_batches,
            "paths": iter_path_batches,
        }
        if table not in iterators:
            raise ChoiceError("table", table, iterators)
        return iterators[table](self._reconstruct(options))

    def links(self) -> DataFrame:
        """Return a row per link that the referrers show: source, target."""
        return build_link_table(extract_referrer_links(self._clickstream), self._clickstream.pages)

    def inspect(self) -> DataFrame:
        """Return a row per decision that was learned from the log: option, pattern, value, evidence, requests."""
        return list_decisions(self._clickstream)

    @validate_arguments
    def summary(
        self,
        *,
        top: Annotated[int, Option("Rows in each ranking.", "N", Range(1))] = 10,
        goal: Goals = None,
        **options: Unpack[PathKeywords],
    ) -> SummaryDict:
        """Return what `footpath summary --json` prints, as a dict, with `top` rows in each ranking."""
        return compute_full_summary(self._reconstruct(options), top, self._list_goals(goal))

    @validate_arguments
    def report(
        self,
        path: FilePath,
        *,
        steps: Annotated[
            Sequence[str],
            Option(
                "A step of the report's funnel, such as /shop/*.",
                "PAGE",
                analysis.check_optional_steps,
                "--step",
            ),
        ] = (),
        goal: Goals = None,
        **options: Unpack[PathKeywords],
    ) -> None:
        """Write the interactive report to the HTML file `path`, with a funnel of `steps` and each `goal`."""
        analysis.check_report_path(path)
        self._input_paths.add_options(self._defaults | options).check_output(path, self._clickstream.options)
        data = build_report_data(
            self._reconstruct(options), steps, self._list_goals(goal), self._list_filters(options)
        )
        with open_atomic(path) as file:
            file.write(render_page(data).encode())

    @validate_arguments
    def flow(
        self, page: str | None = None, *, back: bool = False, **options: Unpack[PathKeywords]
    ) -> NotebookFrame:
        """Return an object that a notebook displays as the report's flow from `page`, or with `back` to it."""
        return build_flow_frame(self._reconstruct(options), page, back, self._list_filters(options))

    @TableCommand(
        "List the most common page sequences, or with --support the maximal frequent ones.",
        empty_notice=lambda arguments: (
            "No page is that common. Lower --support."
            if "support" in arguments
            else "Nobody went from one page to another."
        ),
        check=lambda arguments: analysis.check_listing(arguments.get("support"), "all" in arguments),
    )
    def patterns(
        self,
        support: Support = None,
        *,
        all: Annotated[bool, Option("List every frequent pattern, not only maximal ones.")] = False,
        gaps: Annotated[bool, Option("Allow other pages in between, and count visits.")] = False,
        top: TopOrAll = None,
        **options: Unpack[PathKeywords],
    ) -> DataFrame:
        """Return a row per pattern: pages, count, support, visits.

        They are the most common of two or more pages. With `support` they are the maximal frequent ones,
        or `all` the frequent ones.
        """
        return compute_patterns(
            self._reconstruct(options), support=support, include_all=all, gaps=gaps, top=top
        )

    @validate_arguments
    def next(
        self,
        page: Annotated[Sequence[str] | str, Option("A page, or /blog/*. Several form a path.", "PAGE")],
        *,
        to: Annotated[str | None, Option("Count the clicks to this page instead.", "PAGE")] = None,
        **options: Unpack[PathKeywords],
    ) -> DataFrame:
        """Return what follows and precedes a page or a path: direction, page, count, share.

        With `to`, return how many clicks later that page came: clicks, count, share, cumulative.
        """
        if to is None:
            return compute_next_pages(self._reconstruct(options), page)
        return compute_click_distances(self._reconstruct(options), page, to)

    def hit_rate(self, **options: Unpack[PathKeywords]) -> DataFrame:
        """Return how well earlier visits predict later clicks that referrers confirm, with a row per model.

        The columns are model, given, clicks, hits, hit_rate, left, hit_rate_with_left and inferred_clicks.
        """
        return compute_hit_rates(self._reconstruct(options))

    @TableCommand(
        "Count visitors, bounces and conversions by channel, campaign, device, page or another key.",
        empty_notice="There are no visits.",
        hidden_columns=lambda arguments: (
            ["views", "^bounce_.*$"] if arguments.get("goal") else ["^conversion.*$"]
        ),
    )
    def breakdown(
        self,
        by: Annotated[str, Option("page, or a column of visits: channel, campaign, device, entry...", "KEY")],
        *,
        goal: Goals = None,
        top: Annotated[int | None, Option("List only the first N.", "N", analysis.check_count)] = None,
        **options: Unpack[PathKeywords],
    ) -> DataFrame:
        """Return a row per value of `by`: value, visitors, visits, views, bounce_rate, conversions, conversion_rate.

        The last four columns are the 95% intervals of the rates. A visit converts if it reaches any `goal`.
        """
        return compute_breakdown(self._reconstruct(options), by, self._list_goals(goal))[:top]

    @TableCommand(
        "List what differs between two periods or two cohorts by more than chance.",
        empty_notice="No difference is larger than chance would explain.",
        check=check_comparison,
        hidden_columns=lambda _: ["baseline", "current"],
    )
    def compare(
        self,
        *,
        at: Annotated[str | date | None, Option("Compare visits before and after this time.", "TIME")] = None,
        last: Annotated[
            str | None, Option("Compare the log's last 7d, say, with the 7d before.", "TIME", check_period)
        ] = None,
        cohort: Annotated[
            Sequence[str] | str, Option("Compare such visits with the others.", "KEY=VALUE", check_conditions)
        ] = (),
        baseline: Annotated[
            Sequence[str] | str,
            Option("Compare the cohort with only such visits.", "KEY=VALUE", check_conditions),
        ] = (),
        goal: Goals = None,
        fdr: Annotated[
            float, Option("The false discovery rate: the maximum q_value.", "SHARE", analysis.check_share)
        ] = DEFAULT_FALSE_DISCOVERY_RATE,
        **options: Unpack[PathKeywords],
    ) -> DataFrame:
        """Return a row per difference: kind, pages, baseline, current, baseline_rate, current_rate, q_value, change.

        Exactly one of `at`, `last` and `cohort` is required.
        """
        reconstruction = self._reconstruct(options)
        check_comparison({"at": at, "last": last, "cohort": cohort, "baseline": baseline})
        if at:
            cohorts = split_at_time(reconstruction, at)
        elif last:
            cohorts = split_last_period(reconstruction, last)
        else:
            cohorts = split_by_filter(reconstruction, list_strings(cohort), list_strings(baseline))
        return compute_comparison(
            cohorts.baseline,
            cohorts.current,
            self._list_goals(goal),
            false_discovery_rate=fdr,
            omitted_kinds=cohorts.omitted_kinds,
        )

    @TableCommand(
        "Count the visits that take some steps in order, and show where the others went.",
        hidden_columns=lambda arguments: (
            ["median_seconds", "dropped", "went_to"] if "by" in arguments else []
        ),
    )
    def funnel(
        self,
        steps: Annotated[
            Sequence[str],
            Option(
                "A page, /shop/*, or 'POST /cart'. Give two or more.", "STEP", analysis.check_steps, "--step"
            ),
        ],
        *,
        dropouts: Annotated[bool, Option("List every page that those who dropped out went to.")] = False,
        by: Annotated[
            str | None, Option("One funnel for each value of this column of visits.", "KEY")
        ] = None,
        within: Annotated[
            str | None, Option("All steps must be taken within this time.", "TIME", analysis.check_duration)
        ] = None,
        order: Annotated[
            str, Option("sequential, strict (no other page between steps) or any.", "ORDER", check_step_order)
        ] = "sequential",
        **options: Unpack[PathKeywords],
    ) -> DataFrame:
        """Return a row per step: step, page, visits, share, conversion, median_seconds, dropped, went_to.

        With `dropouts`, return a row per page that visits went to instead: step, page, visits, share.
        With `by`, the first column is `value`, and `conversion` gets a 95% interval.
        """
        funnel = compute_funnel(self._reconstruct(options), steps, by=by, within=within, order=order)
        return funnel.dropouts if dropouts else funnel.steps

    @TableCommand(
        "List links worth adding: where people looked for a page, turned back, and found it elsewhere.",
        empty_notice="No detour was taken in two or more visits.",
    )
    def detours(
        self,
        *,
        glance: Annotated[
            str, Option("Going back within this time marks a dead end.", "TIME", analysis.check_duration)
        ] = analysis.DEFAULT_GLANCE,
        top: Top = analysis.DEFAULT_TOP,
        **options: Unpack[PathKeywords],
    ) -> DataFrame:
        """Return a row per link worth adding.

        The columns are source, target, visits, share, found_from, median_seconds, visitors and evidence.
        """
        return compute_detours(self._reconstruct(options), glance=glance, top=top)

    @validate_arguments
    def prefetch(
        self,
        page: Annotated[str | None, Option("Write rules for this page, not the whole site.", "PAGE")] = None,
        *,
        probability: Annotated[
            float,
            Option(
                "The minimum share of a page's views that lead to the next.",
                "SHARE",
                analysis.check_share_or_zero,
            ),
        ] = analysis.DEFAULT_PROBABILITY,
        top: Top = analysis.DEFAULT_TOP,
        **options: Unpack[PathKeywords],
    ) -> DataFrame:
        """Return a row per likely click that is safe to load early: page, url, clicks, probability."""
        if reason := explain_missing_evidence(self._clickstream):
            logger.warning("No URL can be listed for prefetching. %s", reason)
        return compute_prefetch_candidates(
            self._reconstruct(options), page=page, probability=probability, top=top
        )

    def speculation_rules(
        self,
        page: str | None = None,
        *,
        probability: float = analysis.DEFAULT_PROBABILITY,
        top: int = analysis.DEFAULT_TOP,
        **options: Unpack[PathKeywords],
    ) -> str:
        """Return `prefetch` as Speculation Rules JSON, for `page` or for the whole site."""
        return format_speculation_rules(
            self.prefetch(page, probability=probability, top=top, **options), page
        )

    @TableCommand(
        "List association rules: visits that contain some pages tend to contain some others.",
        empty_notice="No pages are seen together that often.",
        list_separator=", ",
    )
    def rules(
        self,
        support: Support = None,
        *,
        confidence: Annotated[
            float,
            Option(
                "The minimum share of visits in which a rule holds.", "SHARE", analysis.check_share_or_zero
            ),
        ] = analysis.DEFAULT_CONFIDENCE,
        top: TopOrAll = None,
        **options: Unpack[PathKeywords],
    ) -> DataFrame:
        """Return a row per association rule: antecedent, consequent, visits, support, confidence, lift."""
        return compute_rules(self._reconstruct(options), support=support, confidence=confidence, top=top)

    @TableCommand("Group visits by their pages, and name each group's typical pages.", list_separator=", ")
    def segments(
        self,
        count: Annotated[
            int | None,
            Option(
                f"The number of segments. Default: up to {analysis.DEFAULT_SEGMENTS}, with similar ones merged.",
                "N",
                analysis.check_segment_count,
            ),
        ] = None,
        **options: Unpack[PathKeywords],
    ) -> DataFrame:
        """Return a row per kind of visit.

        The columns are segment, visits, share, mean_views, section, pages, coverage, title and title_coverage.
        """
        return compute_segments(self._reconstruct(options), count=count)

    @TableCommand(
        "List the failed requests that people made, with the page or site that had the link.",
        empty_notice="Nobody met an error.",
    )
    def errors(self, *, top: MaxRows = None, **options: Unpack[PathKeywords]) -> DataFrame:
        """Return a row per failed page, status and referrer: page, status, referrer, visitors, requests, exits."""
        return compute_errors(self._reconstruct(options), top)

    @TableCommand(
        "List what people searched the site for, and how often they opened no result.",
        empty_notice="No view has a search term. --search-query names the site's search parameter.",
    )
    def searches(self, *, top: MaxRows = None, **options: Unpack[PathKeywords]) -> DataFrame:
        """Return a row per search term: term, searches, visitors, no_click_rate."""
        return compute_searches(self._reconstruct(options), top)

    @TableCommand(
        "List robots by name and category, with the visits that their services sent.",
        empty_notice="The log has no robots.",
    )
    def robots(
        self,
        *,
        pages: Annotated[bool, Option("List the pages that each robot read.")] = False,
        top: MaxRows = None,
        **options: Unpack[PathKeywords],
    ) -> DataFrame:
        """Return a row per robot: name, category, requests, pages, source_name, visits.

        With `pages`, return a row per robot and page: name, category, page, requests.
        """
        return (compute_robot_pages if pages else compute_robots)(self._reconstruct(options), top)

    def evaluate(self, truth: Table | None = None, **options: Unpack[EvaluationKeywords]) -> DataFrame:
        """Return a row of scores per method and split, against `truth`, the tracker or else the referrers."""
        if self._filters:
            raise UsageError("evaluate cuts the visits itself, so call it on the Traffic before `filter`")
        defaults = select_options(EvaluationOptions, self._defaults)
        evaluation = build_options(EvaluationOptions, {**defaults, **options, "truth": truth})
        if self._recording is None:
            return compute_scores(self._clickstream, evaluation)
        tracker_truth = (
            self._recording.build_labeled_views(evaluation.whole_visits) if truth is None else None
        )
        return compute_scores(self._recording.log_clickstream, evaluation, tracker_truth)

    def _list_goals(self, goal: Sequence[str] | str | None) -> Sequence[str]:
        return self._default_goals if goal is None else list_strings(goal)

    def _list_filters(self, options: Mapping[str, Any]) -> list[str]:
        """Return the conditions that select the visits. A Polars expression has no such form, and is `…`."""
        filters = ["".join(condition) for each in self._filters for condition in each.conditions]
        filters += ["expression=…" for each in self._filters if each.expression]
        return [*filters, *build_options(PathOptions, {**self._defaults, **options}).filter]

    def _repr_html_(self) -> str:
        """Return the summary that a notebook displays."""
        return render_summary(self._reconstruct({}))

    def _reconstruct(self, options: Mapping[str, Any]) -> Reconstruction:
        path_options = build_options(PathOptions, {**self._defaults, **options})
        option_filters = [VisitFilter.parse(path_options.filter)] if path_options.filter else []
        return self._reconstructions.get_reconstruction(path_options, [*self._filters, *option_filters])
