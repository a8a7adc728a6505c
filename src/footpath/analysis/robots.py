"""`robots`: robots by name and category, with the pages that they read and the visits that their services sent."""

import re

import numpy as np
import polars as pl

from footpath.analysis.accumulators import ArraySum, KeyCounter
from footpath.analysis.errors import check_log_data
from footpath.ingest.requests import agents
from footpath.ingest.requests.agents import load_robot_list
from footpath.model import drop_reasons
from footpath.model.clickstream import Clickstream
from footpath.model.events import RobotRequests
from footpath.paths.reconstruction import Reconstruction
from footpath.runtime.arrays import Int32Array, factorize, pack_pairs, unpack_pairs
from footpath.urls.masking import mask_like_pages, mask_text
from footpath.urls.view_filter import ViewFilter

# By the tags of the crawler-user-agents list. For an entry with several, the earliest here applies.
_CATEGORIES = {
    "ai-crawler": "ai",
    "search-engine": "search",
    "scanner": "scanner",
    "monitoring": "monitor",
    "seo": "seo",
    "advertising": "advertising",
    "social-preview": "preview",
    "feed-reader": "feed",
    "archiver": "archive",
    "academic": "research",
    "http-library": "program",
    "browser-automation": "program",
}
# The `source_name` of the visits that a robot's service sends, by the start of the robot's name.
_SERVICES = {
    "ChatGPT": "GPTBot ChatGPT OAI-",
    "Claude": "Claude anthropic",
    "Perplexity": "Perplexity",
    "Gemini": "Gemini Google-Extended",
    "Mistral": "MistralAI",
    "Duck.ai": "DuckAssist",
    "Meta AI": "meta-external",
    "DeepSeek": "DeepSeek",
    "You.com": "YouBot",
    "Google": "Googlebot",
    "Bing": "bingbot",
    "DuckDuckGo": "DuckDuckBot",
    "Yandex": "yandex",
    "Baidu": "Baiduspider",
}
_UNLISTED_NAMES = (
    r"(?i)(?:^|[ (;])([a-z][\w.-]{0,30}?(?:bot|crawl|spider|scraper|monitor|fetcher|scanner|checker)[a-z]{0,9})",
    r"compatible; ?([A-Za-z][A-Za-z_-]{4,40})",
    r"^([A-Za-z][A-Za-z_-]{0,40})",
)
_UNNAMED = "(unnamed)"


def compute_robots(reconstruction: Reconstruction, top: int | None = None) -> pl.DataFrame:
    """Return the `top` robots by requests: name, category, requests, pages, source_name, visits.

    Robots that only their behaviour reveals have a row for each drop reason, with their page requests.
    """
    robots, counts = _count_requests(reconstruction.clickstream)
    totals = counts.group_by("robot").agg(requests=pl.col("requests").sum(), pages=pl.col("page").count())
    table = robots.join(totals, on="robot").drop("robot").cast({"pages": pl.Int64})
    dropped = reconstruction.clickstream.drop_counts.dropped
    declared_reasons = (drop_reasons.DECLARED_ROBOT, drop_reasons.NOT_A_BROWSER)
    reasons = [
        drop_reasons.NAMES[code] for code in drop_reasons.ROBOT_REASONS if code not in declared_reasons
    ]
    rows = [(reason, "undeclared", dropped[reason], None) for reason in reasons if reason in dropped]
    table = pl.concat([table, pl.DataFrame(rows, table.schema, orient="row")])
    name = pl.col("name").str.to_lowercase()
    services = (
        pl.when(name.str.starts_with(prefix.lower())).then(pl.lit(service))
        for service, prefixes in _SERVICES.items()
        for prefix in prefixes.split()
    )
    source_name = pl.col("source_name")
    table = table.with_columns(source_name=pl.coalesce(services)).join(
        _count_visits(reconstruction), on="source_name", how="left"
    )
    table = table.with_columns(visits=pl.when(source_name.is_not_null()).then(pl.col("visits").fill_null(0)))
    return table.sort(-pl.col("requests"), "name", "category").slice(0, top)


def compute_robot_pages(reconstruction: Reconstruction, top: int | None = None) -> pl.DataFrame:
    """Return the `top` pairs of a robot and a page that it read: name, category, page, requests."""
    robots, counts = _count_requests(reconstruction.clickstream)
    table = robots.join(counts.drop_nulls(), on="robot").drop("robot")
    return table.sort(-pl.col("requests"), "name", "category", "page").slice(0, top)


def identify_robots(user_agents: pl.Series) -> pl.DataFrame:
    """Return the `name` and `category` of the robot in each of `user_agents`."""
    user_agents = agents.decode_agents(user_agents)
    # At one position the first alternative wins, so that Googlebot-Image must precede Googlebot.
    entries = sorted(load_robot_list(), key=lambda entry: -len(entry["pattern"]))
    matches = user_agents.str.extract("|".join(entry["pattern"] for entry in entries), 0)
    # Most patterns are escaped literals, which a lookup finds without compiling each one.
    literal_entries = {entry["pattern"].replace("\\", ""): entry for entry in entries}
    regex_entries = [
        entry for entry in entries if re.search(r"[\[(|^$*+?{]|(?<!\\)\.|\\\w", entry["pattern"])
    ]
    categories = {
        match: _get_category(
            literal_entries.get(match)
            or next((entry for entry in regex_entries if re.search(entry["pattern"], match)), {})
        )
        for match in matches.drop_nulls().unique()
    }
    # The list knows some robots by the URL in their agent, which is a poorer name than their own.
    listed_names = pl.when(~matches.str.contains(r"\.[a-z]{2,3}\b")).then(matches)
    own_name, *other_names = map(user_agents.str.extract, _UNLISTED_NAMES)
    names = pl.coalesce(listed_names, own_name, matches, *other_names)
    names = names.str.extract(r"\w[\w .-]{0,40}", 0).str.strip_chars(" .-")
    is_program = pl.Series(agents.classify_agents(user_agents) == agents.PROGRAM)
    return pl.DataFrame(
        {
            "name": mask_text(pl.select(names).to_series().replace("Mozilla", None)).fill_null(_UNNAMED),
            "category": matches.replace_strict(
                categories, default=pl.Series(["other", "program"]).gather(is_program.cast(pl.UInt8))
            ),
        }
    )


def _get_category(entry: dict[str, str]) -> str:
    return next((category for tag, category in _CATEGORIES.items() if tag in entry.get("tags", ())), "other")


def _count_requests(clickstream: Clickstream) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the `name` and `category` of each `robot`, and its `requests` by `page`, which is null for others."""
    requests = clickstream.robots
    check_log_data(clickstream, requests, "requests of robots")
    assert requests is not None
    identities = identify_robots(requests.agents)
    robots = identities.unique().sort(pl.all()).with_row_index("robot").cast({"robot": pl.Int32})
    robot_by_agent = identities.join(robots, on=identities.columns, maintain_order="left")["robot"].to_numpy()
    pages, page_by_url = _name_pages(requests, clickstream)
    counter = KeyCounter()
    for counts in clickstream.context.spill_store.iter_releasing(requests.counts):
        keys = pack_pairs(robot_by_agent[counts["agent"]], page_by_url[counts["url"]])
        counter.add(pl.DataFrame({"key": keys, "count": counts["count"].astype(np.int64)}))
    totals = counter.to_frame()
    robot_ids, page_ids = unpack_pairs(totals["key"])
    return robots, pl.DataFrame(
        {"robot": robot_ids, "page": pages.gather(page_ids), "requests": totals["count"]}
    )


def _name_pages(requests: RobotRequests, clickstream: Clickstream) -> tuple[pl.Series, Int32Array]:
    """Return null and the pages that robots read, and the index among those of each URL, and last of -1."""
    is_read = np.zeros(len(requests.url_pages) + 1, np.bool_)
    for counts in clickstream.context.spill_store.iter_releasing(requests.counts):
        is_read[counts["url"]] = True
    urls = np.flatnonzero(is_read[:-1] & (requests.url_pages >= 0))
    view_filter = ViewFilter.from_options(clickstream.options, clickstream.site_profile.aliases)
    names = requests.names.gather(requests.url_pages[urls])
    names = mask_like_pages(names, clickstream.pages, clickstream.options.keep_unmasked)
    is_allowed = view_filter.is_allowed(names).to_numpy()
    page_by_url = np.zeros(len(is_read), np.int32)
    pages, page_by_url[urls[is_allowed]] = factorize(view_filter.apply_groups(names.filter(is_allowed)))
    return pages, page_by_url


def _count_visits(reconstruction: Reconstruction) -> pl.DataFrame:
    """Return the `visits` from each `source_name`."""
    sources = reconstruction.attributes.get_values("source_name")
    total = ArraySum(len(sources.dictionary))
    reconstruction.map_visits(
        lambda part: total.add(np.bincount(sources.get_codes(part), None, len(total.counts)))
    )
    return pl.DataFrame({"source_name": sources.dictionary, "visits": total.counts})
