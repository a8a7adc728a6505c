"""Large logs for the benchmarks. Each is generated once, and cached in the scratch directory."""

import gzip
import re
from datetime import datetime, timedelta
from functools import partial
from itertools import count, islice

import numpy as np
import polars as pl

from bench.timing import LOG_DIRECTORY, SCRATCH_DIRECTORY

GB = 10**9
TIMESTAMP_FORMAT = "%d/%b/%Y:%H:%M:%S"
VISITS_PER_HOUR = 40_000
ORIGIN = "https://www.example.com"
# The published timings depend on the lengths of these words.
SLUG_TEXT = (
    "leaf root fig pea vegetables sow stem bark fir moss dew compost flower "
    "garden seed spring water light soil tomato basil guide review"
)
SLUG_WORDS = pl.Series(SLUG_TEXT.split())
ASSET_TARGETS = pl.Series(["/static/site.css", "/static/site.js", "/static/photo.jpg"])
BROWSER_AGENT = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.{}.0 Safari/537.36"
)
ROBOT_AGENT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
COMBINED_TEMPLATE = (
    '{address} - - [{timestamp} +0000] "GET {target} HTTP/1.1" {status} 5120 "{referrer}" "{agent}"'
)


def write_cached_log(name, size, line_batches, header=None):
    """Return the path of a log of `line_batches`, which ends with the line that reaches `size` bytes."""
    path = SCRATCH_DIRECTORY / f"{name}-{size:.0e}.log".replace("+", "")
    if path.exists():
        return path
    SCRATCH_DIRECTORY.mkdir(exist_ok=True)
    partial_path = path.with_suffix(".part")
    with partial_path.open("wb") as file:
        file.write(f"{header}\n".encode() if header else b"")
        file.flush()
        for lines in line_batches:
            lengths = lines.to_series().str.len_bytes().cast(pl.Int64) + 1
            offsets = file.tell() + lengths.cum_sum() - lengths
            lines.filter(offsets < size).write_csv(file, include_header=False, quote_style="never")
            if file.tell() >= size:
                break
    return partial_path.rename(path)


def replicate_real_log(name, size):
    """Return the path of a real log repeated up to `size` bytes, each copy with new visitors and later dates."""

    def iter_copies():
        with gzip.open(LOG_DIRECTORY / f"{name}.log.gz", "rt", errors="replace") as log:
            lines = pl.Series(log.read().splitlines())
        fields = lines.str.extract_groups(r"^(\S+)( .*?\[)(\S+)( .*)").struct.unnest().drop_nulls()
        ip_address, identity, timestamp, suffix = fields
        ip_address_id = ip_address.rank("dense").cast(pl.Int64)
        time = timestamp.str.to_datetime(TIMESTAMP_FORMAT)
        first_octet = ip_address.str.extract(r"^(\d+)\.").fill_null("99")
        for copy in count():
            visitor = ip_address_id + copy * (ip_address_id.max() + 1)
            new_ip_address = pl.format("{}.{}.{}.{}", first_octet, *split_octets(visitor, 3))
            new_timestamp = (time + timedelta(days=3 * copy)).dt.strftime(TIMESTAMP_FORMAT)
            yield pl.select(new_ip_address + identity + new_timestamp + suffix)

    return write_cached_log(name, size, iter_copies())


def split_octets(values, octet_count):
    """Return the lowest `octet_count` bytes of `values`, most significant first."""
    return [values // 256**power % 256 for power in reversed(range(octet_count))]


def write_small_log():
    """Return the path of the first 10,000 lines of a real log."""
    SCRATCH_DIRECTORY.mkdir(exist_ok=True)
    path = SCRATCH_DIRECTORY / "small.log"
    with gzip.open(LOG_DIRECTORY / "wordpress-2016.log.gz") as log:
        path.write_bytes(b"".join(islice(log, 10_000)))
    return path


def generate_requests(
    seed,
    page_count=3_000_000,
    word_count=3,
    ipv6=False,
    robot_fraction=0.1,
    one_visitor=False,
    asset_rate=0.75,
):
    """Yield an endless series of request tables, one for each hour.

    Half of the views follow Zipf's law, and half are uniform over the pages. A target has `word_count` words.
    Unless `asset_rate` is 0, a visit's first view loads two assets, and the others that many on average.
    """
    rng = np.random.default_rng(seed)
    for hour in count():
        visit_lengths = rng.geometric(0.3, VISITS_PER_HOUR)
        visit = np.repeat(np.arange(VISITS_PER_HOUR), visit_lengths)
        first_row = np.repeat(np.cumsum(visit_lengths) - visit_lengths, visit_lengths)
        view_count = len(visit)
        row = np.arange(view_count)
        is_entry = row == first_row
        is_popular = rng.random(view_count) < 0.5
        page = np.where(
            is_popular, rng.zipf(1.3, view_count) % page_count, rng.integers(page_count, size=view_count)
        )
        parent = np.maximum(row - rng.geometric(0.7, view_count), first_row)
        elapsed = np.cumsum(rng.integers(3, 200, view_count))
        seconds = rng.integers(3600, size=VISITS_PER_HOUR)[visit] + elapsed - elapsed[first_row]
        client_ids = rng.integers(1 << 24, 1 << 31, VISITS_PER_HOUR)[visit]
        client = pl.Series(client_ids * (not one_visitor) + (1 << 24))
        target = format_targets(page, word_count)
        is_robot = client % 100 >= 100 - 100 * robot_fraction
        browser_agent = pl.format(BROWSER_AGENT, 100 + client % 35, 4000 + client % 61)
        search_engine = pl.lit("https://www.google.com/")
        views = pl.select(
            address=format_ip_addresses(client, ipv6),
            time=datetime(2025, 1, 1) + timedelta(hours=hour) + pl.duration(seconds=pl.Series(seconds)),
            target=target,
            status=200,
            referrer=pl.when(pl.Series(is_entry))
            .then(search_engine)
            .otherwise(ORIGIN + target.gather(parent)),
            agent=pl.when(is_robot).then(pl.lit(ROBOT_AGENT)).otherwise(browser_agent),
        )
        asset_counts = np.where(is_entry, 2, rng.poisson(asset_rate, view_count)) * (asset_rate > 0)
        assets = views[np.repeat(row, asset_counts)].with_columns(
            referrer=ORIGIN + pl.col("target"),
            target=ASSET_TARGETS.gather(np.arange(asset_counts.sum()) % len(ASSET_TARGETS)),
        )
        requests = pl.concat([views, assets]).sort("time", maintain_order=True)
        yield requests.with_columns(timestamp=pl.col("time").dt.strftime(TIMESTAMP_FORMAT))


def format_targets(page, word_count):
    words = [
        SLUG_WORDS.gather(page * (7 + index) // (1 + index) % len(SLUG_WORDS)) for index in range(word_count)
    ]
    slug = pl.concat_str(words, separator="-")
    return pl.select(pl.format("/{}/{}-{}", words[0], slug, pl.Series(page))).to_series()


def format_ip_addresses(client, ipv6):
    if ipv6:
        return pl.format(
            "2001:db8:{}:{}:a1f3:7c2e:9b04:{}", client % 9999, client // 9999 % 9999, client // 9999**2
        )
    return pl.format("{}.{}.{}.{}", *split_octets(client, 4))


def format_lines(request_batches, template=COMBINED_TEMPLATE):
    """Yield each table of requests as log lines. `{name}` in `template` is a column or a derived field."""
    iso_time = pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S")
    derived_fields = {
        "iso_time": iso_time,
        "milliseconds": pl.col("time").dt.epoch("ms"),
        "date": iso_time.str.head(10),
        "time_of_day": iso_time.str.tail(8),
        "encoded_agent": pl.col("agent").str.replace_all(" ", "+", literal=True),
    }
    tokens = re.split(r"\{([a-z_]+)\}", template)  # Literals and field names alternate.
    line = pl.concat_str(
        derived_fields.get(token, pl.col(token)) if index % 2 else pl.lit(token)
        for index, token in enumerate(tokens)
    )
    for requests in request_batches:
        yield requests.select(line)


def generate_log(name, size, **options):
    """Return the path of a synthetic log of `size` bytes. `options` are those of `generate_requests`."""
    return write_cached_log(name, size, format_lines(generate_requests(**options)))


# Each function takes a size in bytes, and returns a path.
LOG_GENERATORS = {
    "wordpress": partial(replicate_real_log, "wordpress-2016"),
    "blog": partial(replicate_real_log, "blog-2015"),
    "university": partial(replicate_real_log, "university-2011"),
    "wide": partial(generate_log, "wide", seed=1),
    "long URLs": partial(generate_log, "long", seed=2, page_count=200_000, word_count=60),
    "IPv6": partial(generate_log, "ipv6", seed=3, page_count=50_000, ipv6=True),
    "mostly robots": partial(generate_log, "robots", seed=4, robot_fraction=0.9),
    "one visit": partial(generate_log, "one", seed=5, page_count=50_000, one_visitor=True, asset_rate=0),
}
