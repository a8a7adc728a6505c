"""Writes simulated views as an access log in the combined format, and adds assets and robots."""

from typing import IO

import numpy as np
import polars as pl

from footpath.options.simulation import SimulationOptions
from footpath.runtime.arrays import Int64Array, compute_offsets, expand_offsets

ORIGIN = "https://www.example.com"

_WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/134.0.0.0"
_BROWSER_AGENTS = (
    f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {_WEBKIT} Safari/537.36",
    f"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {_WEBKIT} Safari/537.36",
    f"Mozilla/5.0 (Linux; Android 10; K) {_WEBKIT} Mobile Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64; rv:136.0) Gecko/20100101 Firefox/136.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_3 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko)"
    " Version/18.3 Mobile/15E148 Safari/604.1",
)
_ROBOT_AGENTS = (
    "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
    "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)",
    _BROWSER_AGENTS[0],  # This robot can be detected only by its behavior.
)
_AI_ROBOT_AGENTS = tuple(
    f"Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; {name}/1.0)"
    for name in ("GPTBot", "ClaudeBot", "PerplexityBot")
)
_LOG_RESPONSE_SECONDS = (-2.5, 0.8)  # The mean and σ of the logarithm, for a median of 82 ms.
_MAX_PAGES_PER_CRAWL = 200
_CRAWL_INTERVAL_SECONDS = (1, 10)
_RESPONSE_BYTES = (500, 60_000)
_IPV4_ADDRESS_COUNT = 2 * 65536  # 198.18.0.0/15.
_LINES_PER_BLOCK = 1 << 17


def write_access_log(
    views: pl.DataFrame,
    ip_address_ids: Int64Array,
    pages: pl.Series,
    options: SimulationOptions,
    rng: np.random.Generator,
    file: IO[bytes],
) -> None:
    """Write `views` to `file` in time order.

    `views` has the columns `visitor`, `second`, `page` and `referrer`, of which the last two index `pages`,
    and perhaps those of `add_extras`.
    `ip_address_ids` has an item for each visitor. Robots get the visitor IDs after those.
    """
    human_count = len(ip_address_ids)
    robots = np.arange(options.robots + options.ai_robots)
    ip_addresses = _format_ip_addresses(np.concatenate([ip_address_ids, human_count + robots]))
    browser_agent_ids = rng.integers(len(_BROWSER_AGENTS), size=human_count)
    robot_agent_ids = len(_BROWSER_AGENTS) + np.where(
        robots < options.robots,
        robots % len(_ROBOT_AGENTS),
        len(_ROBOT_AGENTS) + robots % len(_AI_ROBOT_AGENTS),
    )
    quoted_agents = pl.Series([f'"{agent}"' for agent in _BROWSER_AGENTS + _ROBOT_AGENTS + _AI_ROBOT_AGENTS])
    user_agents = quoted_agents.gather(np.concatenate([browser_agent_ids, robot_agent_ids]))

    # Target IDs: the pages, then robots.txt, then the assets.
    images = [f"/static/{index}.png" for index in range(options.assets)]
    other_targets = pl.Series(["/robots.txt", "/static/site.css", "/static/site.js", *images])
    targets = pl.concat([pages, other_targets], rechunk=True)
    response_sizes = pl.Series(rng.integers(*_RESPONSE_BYTES, len(targets))).cast(pl.String)
    request_fields = '+0000] "GET ' + targets + ' HTTP/1.1" 200 ' + response_sizes
    referrer_fields = f'"{ORIGIN}' + pages + '"'

    robot_requests = _simulate_robots(views, human_count, options, rng)
    requests = pl.concat([views, robot_requests], how="diagonal_relaxed").sort("second", maintain_order=True)
    for block in requests.iter_slices(_LINES_PER_BLOCK // (1 + options.assets)):
        block = _add_asset_requests(block, human_count, options)
        fields = {
            "ip_address": ip_addresses.gather(block["visitor"]),
            "timestamp": _format_timestamps(block["second"]),
            "request": request_fields.gather(block["page"]),
            "referrer": referrer_fields.gather(block["referrer"]).fill_null('"-"'),
            "user_agent": user_agents.gather(block["visitor"]),
        }
        if "request" in block:
            requests_with_sizes = "+0000] " + block["request"] + " " + response_sizes.gather(block["page"])
            fields["request"] = requests_with_sizes.fill_null(fields["request"])
            fields["referrer"] = ('"' + block["source"] + '"').fill_null(fields["referrer"])
        if options.response_times:
            fields["seconds"] = pl.Series(rng.lognormal(*_LOG_RESPONSE_SECONDS, len(block)))
        pl.DataFrame(fields).write_csv(
            file, include_header=False, separator=" ", quote_style="never", float_precision=3
        )


def _format_ip_addresses(ids: Int64Array) -> pl.Series:
    """Return an IP address for each ID from the reserved ranges: IPv4 until it is exhausted, then IPv6."""
    index = pl.col("index")
    ipv4 = pl.format("198.{}.{}.{}", 18 + index // 65536, index // 256 % 256, index % 256)
    ipv6 = pl.format("2001:db8:{}:{}::1", index // 10_000, index % 10_000)
    ip_address = pl.when(index < _IPV4_ADDRESS_COUNT).then(ipv4).otherwise(ipv6)
    return pl.DataFrame({"index": ids}).select(ip_address).to_series()


def _format_timestamps(seconds: pl.Series) -> pl.Series:
    """Return the empty identity and user fields and the time. Each run of equal `seconds` is formatted once."""
    distinct_times = (seconds.rle().struct.field("value") * 1000).cast(pl.Datetime("ms"))
    return distinct_times.dt.strftime("- - [%d/%b/%Y:%H:%M:%S").gather(seconds.rle_id())


def _simulate_robots(
    views: pl.DataFrame, human_count: int, options: SimulationOptions, rng: np.random.Generator
) -> pl.DataFrame:
    """Return each robot's requests: robots.txt, then consecutive pages at a constant interval."""
    robot_count = options.robots + options.ai_robots
    offsets = compute_offsets(np.full(robot_count, 1 + min(_MAX_PAGES_PER_CRAWL, options.pages)))
    robot = expand_offsets(offsets)
    step = np.arange(len(robot)) - offsets[robot]
    start_second = rng.choice(views["second"].to_numpy(), robot_count)
    interval = rng.integers(*_CRAWL_INTERVAL_SECONDS, robot_count)
    first_page = rng.integers(options.pages, size=robot_count)
    robots_txt_id = options.pages
    return pl.DataFrame(
        {
            "visitor": human_count + robot,
            "second": start_second[robot] + step * interval[robot],
            "page": np.where(step == 0, robots_txt_id, (first_page[robot] + step) % options.pages),
            "referrer": pl.repeat(None, len(robot), dtype=pl.Int32, eager=True),
        }
    )


def _add_asset_requests(requests: pl.DataFrame, human_count: int, options: SimulationOptions) -> pl.DataFrame:
    """Insert `options.assets` asset requests after each human's view, with its page as their referrer."""
    if not options.assets:
        return requests
    has_assets = requests.get_column("has_assets", default=requests["visitor"] < human_count).fill_null(False)
    offsets = compute_offsets(1 + options.assets * has_assets.to_numpy())
    row = expand_offsets(offsets)
    asset_number = pl.lit(pl.Series(np.arange(len(row)) - offsets[row]))  # 0 is the view itself.
    return requests[row].with_columns(
        pl.when(asset_number == 0).then(pl.col("^(request|source)$")),
        page=pl.when(asset_number > 0).then(options.pages + asset_number).otherwise("page"),
        referrer=pl.when(asset_number > 0).then("page").otherwise("referrer"),
    )
