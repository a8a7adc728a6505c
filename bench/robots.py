"""The recall and false positives of the behavioral robot rules, on real logs.

python -m bench.robots
"""

import gzip
import logging
import re
import tempfile
import zlib
from pathlib import Path

import polars as pl

import footpath
from bench.publish import publish_table
from bench.timing import LOG_DIRECTORY
from footpath.ingest.requests import agents
from footpath.ingest.robots.rules import ROBOT_RULES
from footpath.model import drop_reasons

LINE_PATTERN = re.compile(r'(\S+) .*?"\S+ (\S+).*?" \d+ \S+ "(.*?)" "(.*)"$')
SEARCH_REFERRER_PATTERN = r"^https?://(?:[a-z]+\.)?(?:google|bing|yahoo|duckduckgo)\."
BEHAVIOR_REASONS = [drop_reasons.NAMES[rule.drop_reason] for rule in ROBOT_RULES]
# Robots in wordpress-2016 that would otherwise count as people, model-labelled from their lines.
SCANNER_AGENT = "Mozilla/5.0 (compatible; MSIE 9.0; Windows NT 6.1; WOW64; Trident/6.0)"
SCANNER_NETWORK = "184.154."
SPAM_REFERRER_PATTERN = r"^http://(?:top1-seo-service|buttons-for-website)\.com"


def load_log(name):
    with gzip.open(LOG_DIRECTORY / name, "rt", errors="replace") as log:
        rows = [(line, *match.groups()) for line in log if (match := LINE_PATTERN.match(line))]
    lines = pl.DataFrame(rows, ["line", "address", "target", "referrer", "agent"], orient="row")

    def any_for_visitor(condition):
        return condition.any().over("address", "agent")

    target = pl.col("target")
    return lines.with_columns(
        is_declared=agents.classify_agents(lines["agent"]) == agents.DECLARED,
        is_browser=agents.classify_agents(lines["agent"]) <= agents.FIREFOX,
        loads_assets=any_for_visitor(target.str.contains(r"\.css(\?|$)"))
        & any_for_visitor(target.str.contains(r"\.js(\?|$)")),
        has_search_referrer=any_for_visitor(pl.col("referrer").str.contains(SEARCH_REFERRER_PATTERN)),
        is_labeled_robot=(
            (pl.col("agent") == SCANNER_AGENT) & pl.col("address").str.starts_with(SCANNER_NETWORK)
        )
        | any_for_visitor(pl.col("referrer").str.contains(SPAM_REFERRER_PATTERN)),
        fold=pl.col("address").map_elements(lambda ip_address: zlib.crc32(ip_address.encode()) % 4),
    )


def classify_lines(lines, **options):
    """Return the drop reason of each line, or `view`."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "access.log")
        path.write_text("".join(lines))
        return footpath.why(path, samples=len(lines), keep_addresses=True, **options).sort("line")["reason"]


def disguise_as_browser(line, agent):
    name = f"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/48.0.{zlib.crc32(agent.encode())}"
    return line.removesuffix(f'{agent}"\n') + name + '"\n'


def classify_views(lines):
    """Return the result of `classify_lines`, or null for a line that is not a view even with `keep_robots`."""
    return pl.select(
        pl.when(classify_lines(lines, keep_robots=True) == "view").then(classify_lines(lines))
    ).to_series()


def classify_without_search_referrers(log, is_search_visitor):
    """Classify the views of the visitors in `is_search_visitor`, with their search referrers removed.

    One of four folds is changed at a time, so that the others still show that humans load this site's assets.
    """
    stripped_lines = log["line"].str.replace(f'"{SEARCH_REFERRER_PATTERN[1:]}[^"]*"', '"-"')
    fold_masks = (is_search_visitor & (log["fold"] == fold) for fold in range(4))
    return pl.concat(
        classify_views(stripped_lines.zip_with(mask, log["line"])).filter(mask) for mask in fold_masks
    )


def format_dropped_share(view_reasons):
    return format_fraction(view_reasons.is_in(BEHAVIOR_REASONS).sum(), view_reasons.count())


def format_fraction(count, total):
    return f"{count:,} of {total:,} ({count / total:.1%})"


def main():
    logging.getLogger("footpath").setLevel(logging.ERROR)
    log = load_log("wordpress-2016.log.gz")
    original_reasons = classify_lines(log["line"])
    requests = log["line", "agent", "is_declared"].rows()
    disguised_reasons = classify_lines(
        [disguise_as_browser(line, agent) if is_declared else line for line, agent, is_declared in requests]
    )
    robot_reasons = disguised_reasons.filter(original_reasons == "declared robot")
    detected_count = robot_reasons.is_in([*BEHAVIOR_REASONS, "login page only"]).sum()
    visitor_counts = [
        log.filter(reasons == "view").n_unique(["address", "agent"])
        for reasons in (original_reasons, disguised_reasons)
    ]
    may_be_person = log["is_browser"] & ~log["is_labeled_robot"]
    asset_loader_count = log.filter("loads_assets", may_be_person).n_unique(["address", "agent"])
    view_reasons, is_search_visitor = (
        classify_views(log["line"]),
        log["has_search_referrer"] & may_be_person,
    )
    stripped_reasons = classify_without_search_referrers(log, is_search_visitor)
    with gzip.open(LOG_DIRECTORY / "university-2011.log.gz", "rt") as lines:
        university_reasons = classify_views(list(lines))
    rows = [
        (
            "Declared robots' page requests caught with their names hidden",
            format_fraction(detected_count, len(robot_reasons)),
        ),
        (
            "Views of a scanner and of referrer spam that load assets, caught",
            format_dropped_share(view_reasons.filter(log["is_labeled_robot"])),
        ),
        ("Visitors who load both styles and scripts", f"{asset_loader_count:,}"),
        (
            "Visitors left",
            f"{visitor_counts[0]:,} ({visitor_counts[0] / asset_loader_count:.2f} times as many)",
        ),
        (
            "Visitors left with robots' names hidden",
            f"{visitor_counts[1]:,} ({visitor_counts[1] / asset_loader_count:.2f} times)",
        ),
        (
            "Views lost of those who load styles and scripts",
            format_dropped_share(view_reasons.filter(log["loads_assets"] & may_be_person)),
        ),
        (
            "Views of search arrivals lost to any rule, with the search hidden",
            format_dropped_share(stripped_reasons),
        ),
        (
            "Views of search arrivals lost to any rule, as deployed",
            format_dropped_share(view_reasons.filter(is_search_visitor)),
        ),
        ("Views lost on the university's log", format_dropped_share(university_reasons)),
    ]
    publish_table("cleaning.md", "robots", ("", "count"), rows)
    reason_counts = robot_reasons.value_counts(sort=True).rows()
    publish_table("cleaning.md", "rules", ("fate of the hidden robots' pages", "requests"), reason_counts)


if __name__ == "__main__":
    main()
