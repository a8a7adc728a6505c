"""Learns which URL templates are no pages: frames, assets, fetches, polls and forwarding pages."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from footpath.ingest.learning.evidence import MAX_AUTOMATIC_DELAY, MAX_PROMPT_DELAY, Evidence
from footpath.ingest.learning.prefetching import estimate_witness_rate
from footpath.ingest.requests import records
from footpath.model.site_profile import Decision
from footpath.runtime.durations import SECOND

MAX_RULES = 500  # The most general ones are kept. Applying a rule costs a regex pass.
_MIN_AUTOMATIC_SHARE = 0.8
_MIN_SHARE_WITHOUT_ASSETS = 0.95  # In a log without assets, fast crawlers cannot be told from browsers.
_MAX_PAGE_SHARE = 0.05  # Of a template's URLs, which somebody may have opened directly.
_MIN_REQUESTS, _SAFE_MIN_REQUESTS, _MIN_UNREFERENCED_REQUESTS = 3, 10, 15
_MIN_GENERALIZED_PATHS = 3
_MIN_SIBLING_PAGES = 5
_MIN_WITNESS_RATE = 0.6  # Below it, many real pages are never named as a referrer either.
_MAX_FETCH_LOG_SIZE = 16 * records.LOG_SIZE_SCALE  # 64 KB. Downloads through a script are larger.
_MAX_FORWARD_DELAY = _MAX_FRAME_DELAY = 5 * SECOND
_ASSET_NAME = (
    r"(?i-u)\.(?:css|js|png|jpe?g|gif|svg|webp|avif|ico|woff2?)\b"
    r"|[/_](?:ima?ge?|thumb|photo|avatar|captcha|style|script|font|pixel)[a-z]*\b"
)

_path, _query = pl.col("path"), pl.col("query")
_first_name = _query.str.extract(r"^([a-zA-Z0-9_.-]+)")
_last_name = _query.str.extract(r"(?:^|&)([a-zA-Z0-9_.-]+)[^&]*$")
_last_parameter = _query.str.extract(r"(?:^|&)([a-zA-Z0-9_.-]+=[a-zA-Z0-9_.%/-]{1,40})$")
_first_parameter = _query.str.extract(r"^([a-zA-Z0-9_.-]+=[a-zA-Z0-9_.%/-]{1,40})(?:&|$)")
# The URL templates, as patterns, most general first. One with a wildcard needs several paths as evidence.
_TEMPLATES = (
    _path.str.extract(r"^(/[^/]+/).") + "**",
    _path.str.extract(r"^(/.+/)[^/]") + "*" + _path.str.extract(r"(\.[a-zA-Z0-9]+)$").fill_null(""),
    pl.when(_path.str.contains(r"/[0-9]+(?:/|$)")).then(_path.str.replace_all(r"/[0-9]+(?-u:\b)", "/*")),
    "**" + _path.str.extract(r"^/.+(/[^/]+/?)$"),
    "**?" + _last_name,
    _path,
    _path + "?" + _first_name,
    _path + "?" + _last_name,
    _path + "?" + _first_parameter,
    _path + "?" + _last_parameter,
)
_DIRECTORY_LEVEL = 1

_is_referenced = pl.col("reference_delay").is_not_null()
_is_framed = pl.col("role") == records.FRAME
_is_automatic = pl.col("is_automatic") | (pl.col("is_scripted") & ~_is_referenced)
# A frame is named by its own assets at once. A prefetched page is named only after the click.
_is_confirmed = pl.col("is_navigation") | (
    _is_referenced & (~_is_automatic | (pl.col("reference_delay") > MAX_PROMPT_DELAY))
)
_COUNTS = {
    "request_count": pl.len(),
    "referred": (pl.col("referrer").is_not_null() | pl.col("is_external")).sum(),
    "automatic": (_is_automatic & (pl.col("referrer").is_not_null() | pl.col("is_external"))).sum(),
    "referenced": _is_referenced.sum(),
    "confirmed": _is_confirmed.sum(),
    "from_search": pl.col("is_from_search").sum(),
    "repeated": pl.col("repeat_gap").count(),
    "periodic": pl.col("is_periodic").sum(),
    "small": (pl.col("log_size") < _MAX_FETCH_LOG_SIZE).sum(),
    "after_load": (pl.col("load_delay") <= _MAX_FRAME_DELAY).sum(),
    "framed": (_is_framed & pl.col("referrer").is_not_null()).sum(),
}


def learn_request_kinds(evidence: Evidence) -> list[Decision]:
    """Return the `kind` decisions, in the order in which they apply."""
    role = pl.col("role")
    requests = evidence.requests.filter("is_browser", pl.col("referrer").ne_missing(pl.col("target")))
    pages = _add_repeats(requests.filter(role.is_in([records.PAGE, records.POSTED_PAGE, records.FRAME])))
    forwards = _find_forwards(pages, evidence)
    is_forwarded = (
        pl.col("referrer").is_in(forwards["targets"].explode().drop_nulls().implode()).fill_null(False)
    )
    pages = pages.with_columns(pl.col("is_automatic") & ~is_forwarded).filter(
        ~_path.is_in(forwards["path"].implode())
    )
    decisions = [
        *_decide_forwards(forwards, evidence.scale),
        *_decide_non_pages(pages, evidence),
        *_decide_endpoint_pages(requests.filter(role == records.ENDPOINT), evidence.scale),
    ]
    return decisions[:MAX_RULES]


def _add_repeats(requests: pl.DataFrame) -> pl.DataFrame:
    """A repeat has the path and the referrer of an earlier request. A periodic one repeats the gap too."""
    sequence, gap = ("visitor", "referrer", "path_hash"), pl.col("repeat_gap")
    is_repeat = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in sequence)
    time_gap = pl.col("time").diff()
    is_after_same_load = pl.col("load_delay").is_null() | (pl.col("load_delay") > time_gap)
    previous_gap = pl.coalesce(gap.shift(), pl.col("load_delay").shift())
    return (
        requests.lazy()
        .with_columns(path_hash=_path.hash())
        .sort(sequence, maintain_order=True)
        .with_columns(repeat_gap=pl.when(is_repeat & is_after_same_load).then(time_gap))
        .with_columns(
            is_periodic=(gap > MAX_AUTOMATIC_DELAY) & ((gap - previous_gap).abs() <= SECOND + gap // 10)
        )
        .collect()
    )


def _decide_non_pages(requests: pl.DataFrame, evidence: Evidence) -> Iterator[Decision]:
    """Cover the URLs with the most general templates whose requests behave alike."""
    urls = (
        requests.lazy()
        .group_by("target")
        .agg(_path.first(), _query.first(), pl.col("url").first(), **_COUNTS)
    )
    is_page = (pl.col("confirmed") > 0) & (10 * pl.col("confirmed") >= pl.col("request_count"))
    members = _list_template_members(urls.with_columns(is_page=is_page).collect())
    while len(members) and len(templates := _classify_templates(members, requests, evidence)):
        templates = templates.filter(pl.col("level") == pl.col("level").min())
        yield from (_describe_template(row, evidence.scale) for row in templates.iter_rows(named=True))
        covered = members.join(templates, "template", "semi")
        members = members.join(covered, "target", "anti").filter(pl.col("level") > templates["level"][0])


def _classify_templates(members: pl.DataFrame, requests: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    """Return the templates of `members` that are no pages, with their `kind`, most requested first."""
    visitors = (
        members.lazy()
        .select("template", "target")
        .join(requests.lazy().select("target", "visitor"), "target")
    )
    return (
        members.lazy()
        .group_by("template")
        .agg(
            pl.col(*_COUNTS).sum(),
            pl.col("level", "pattern").first(),
            pl.col("is_among_pages").any(),
            example=pl.col("url").min(),
            path_count=_path.n_unique(),
            page_path_count=_path.filter("is_page").n_unique(),
        )
        .join(visitors.group_by("template").agg(visitor_count=pl.col("visitor").n_unique()), "template")
        .with_columns(kind=_classify_template(evidence, estimate_witness_rate(requests)))
        .filter(pl.col("kind").is_not_null())
        .sort("request_count", "pattern", descending=[True, False])
        .collect()
    )


def _list_template_members(urls: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each template that may be no page and each of its `urls`. Most logs have few."""
    unclicked_count = pl.col("automatic") + pl.col("repeated") + pl.col("framed")
    if urls.filter(~pl.col("is_page"), 3 * unclicked_count >= pl.max_horizontal("referred", 1)).is_empty():
        return urls.clear()
    urls = urls.filter(~_path.str.contains("*", literal=True)).with_columns(
        template.alias(str(level)) for level, template in enumerate(_TEMPLATES)
    )
    directory = pl.col(str(_DIRECTORY_LEVEL))
    directories = urls.filter("is_page").group_by(directory).agg(_path.n_unique()).drop_nulls()
    page_directories = directories.filter(_path >= _MIN_SIBLING_PAGES).to_series()
    members = urls.lazy().with_columns(
        is_among_pages=directory.is_in(page_directories.implode()).fill_null(False)
    )
    # Every kind needs at least a third of the referred requests to be unclicked.
    is_suspect = (pl.col("is_page").mean() <= _MAX_PAGE_SHARE) & (
        unclicked_count.sum() * 3 >= pl.max_horizontal(pl.col("referred").sum(), 1)
    )
    levels = []
    for level in range(len(_TEMPLATES)):
        with_pattern = members.with_columns(pattern=pl.col(str(level)), level=level).drop_nulls("pattern")
        suspects = with_pattern.group_by("pattern").agg(is_suspect=is_suspect).filter("is_suspect")
        levels.append(with_pattern.join(suspects, "pattern", "semi"))
    return pl.concat(levels).with_columns(template=pl.format("{} {}", "level", "pattern")).collect()


def _classify_template(evidence: Evidence, witness_rate: float) -> pl.Expr:
    """Return the kind that a template's counts show, or null if it may be a page."""
    count, referred, referenced = pl.col("request_count"), pl.col("referred"), pl.col("referenced")
    pattern, automatic, repeated = pl.col("pattern"), pl.col("automatic"), pl.col("repeated")
    after_load, visitor_count = pl.col("after_load"), pl.col("visitor_count")
    has_wildcard = pattern.str.contains("*", literal=True)
    is_supported = ~has_wildcard | (
        (pl.col("path_count") >= _MIN_GENERALIZED_PATHS) & (pl.col("page_path_count") == 0)
    )
    may_be_page = 10 * pl.col("from_search") > count
    is_unreferenced = 50 * referenced <= count
    # A wrong rule costs most where the sample is not the whole log, or where pages may be prefetched.
    is_low_risk = pl.lit(evidence.has_assets and evidence.scale == 1) & ~pl.col("is_among_pages")
    min_requests = pl.when(is_low_risk).then(_MIN_REQUESTS).otherwise(_SAFE_MIN_REQUESTS)
    is_automatic = (referred >= min_requests) & (automatic >= _MIN_AUTOMATIC_SHARE * referred)
    if not evidence.has_assets:
        is_automatic &= (after_load >= _MIN_SHARE_WITHOUT_ASSETS * referred) & (
            visitor_count >= _MIN_REQUESTS
        )
    # With too few requests for a share, a name such as /_image or /thumb.php must agree with the timing.
    has_telling_name = pattern.str.contains(r"/[_.]") | pl.col("example").str.contains(_ASSET_NAME)
    is_rare_automatic = (automatic == count) & (after_load == count) & is_unreferenced & has_telling_name
    is_periodic = (
        (pl.col("periodic") >= min_requests) & (2 * pl.col("periodic") >= repeated) & (4 * repeated >= count)
    )
    # A pop-up or a suggestion is requested at a human pace, but often from one page, and names nothing.
    is_frequent_fetch = (
        (referred >= _MIN_UNREFERENCED_REQUESTS)
        & (pl.col("small") >= 0.9 * count)
        & (visitor_count >= 2)
        & ((3 * (repeated + automatic) >= referred) & (count >= 2 * visitor_count))
    )
    is_subresource = (
        is_automatic
        | (is_low_risk & is_rare_automatic)
        | (is_unreferenced & is_frequent_fetch & (witness_rate >= _MIN_WITNESS_RATE))
    )
    # Links that are opened in tabs come in bursts and are named too, but long after their page's load.
    loads_like_frame = (after_load >= _MIN_AUTOMATIC_SHARE * referred) & (visitor_count + count // 4 >= 2)
    return (
        pl.when(may_be_page | ~is_supported)
        .then(None)
        .when(pl.col("framed") >= _MIN_AUTOMATIC_SHARE * count)
        .then(pl.lit("frame"))
        .when(is_unreferenced & is_periodic)
        .then(pl.lit("poll"))
        .when(
            is_subresource
            & (is_unreferenced | loads_like_frame)
            & pl.col("example").str.contains(_ASSET_NAME)
        )
        .then(pl.lit("asset"))
        .when(is_subresource & (10 * referenced > count))
        .then(pl.when(loads_like_frame).then(pl.lit("frame")))
        .when(is_subresource)
        .then(pl.lit("fetch"))
    )


def _describe_template(row: dict[str, Any], scale: float) -> Decision:
    count, referred = row["request_count"], max(row["referred"], 1)
    timing = f"{row['automatic'] / referred:.0%} came with a page's load or in a burst"
    if row["kind"] == "poll":
        timing = f"{row['periodic'] / count:.0%} recurred on a timer"
    evidence = (
        f"Of {count:,} requests, {timing}, and {row['referenced'] / count:.0%} were named as a referrer."
    )
    return Decision("kind", row["pattern"], row["kind"], evidence, round(count * scale))


def _find_forwards(requests: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    """A forwarding page leads at once to one page, is not named after that, and that page is then used."""
    steps = (
        requests.filter(pl.col("load_delay") <= _MAX_FORWARD_DELAY)
        .group_by(target="referrer")
        .agg(
            steps=pl.len(),
            used=pl.col("is_clicked_from").sum(),
            opened_directly=pl.col("target").is_in(requests.filter(_is_confirmed)["target"].implode()).sum(),
        )
    )
    count, step_count = pl.col("request_count"), pl.col("steps")
    return (
        requests.filter(_path.is_in(requests.join(steps, "target", "semi")["path"].implode()))
        .group_by("target")
        .agg(
            _path.first(),
            request_count=pl.len(),
            lingered=(pl.col("last_reference_delay") > _MAX_FORWARD_DELAY).sum(),
            automatic=pl.col("is_automatic").sum(),
        )
        .join(steps, "target", "left")
        .group_by("path")
        .agg(pl.exclude("target").sum(), targets="target")
        .filter(
            count >= (_MIN_REQUESTS if evidence.has_assets else _SAFE_MIN_REQUESTS),
            step_count.is_between(_MIN_AUTOMATIC_SHARE * count, 1.2 * count),
            10 * pl.col("lingered") <= count,
            2 * pl.col("automatic") < count,
            (5 * pl.col("used") >= step_count) | (2 * pl.col("opened_directly") >= step_count),
        )
        .sort("request_count", "path", descending=[True, False])
    )


def _decide_forwards(forwards: pl.DataFrame, scale: float) -> Iterator[Decision]:
    for path, count, step_count in forwards.select("path", "request_count", "steps").iter_rows():
        evidence = (
            f"Of {count:,} requests, {min(step_count / count, 1):.0%} led to one other page within 5 seconds."
        )
        yield Decision("kind", path, "forward", evidence, round(count * scale))


def _decide_endpoint_pages(requests: pl.DataFrame, scale: float) -> Iterator[Decision]:
    """A URL such as /feed or /api/intro is a page after all if browsers display it."""
    is_displayed = _is_referenced & ~pl.col("is_scripted")
    if requests.filter(is_displayed).is_empty():
        return
    for pattern, min_paths in ((_TEMPLATES[0], _MIN_GENERALIZED_PATHS), (_path, 1)):
        requests = requests.with_columns(pattern=pattern)
        templates = (
            requests.group_by("pattern")
            .agg(count=pl.len(), displayed=is_displayed.sum(), paths=_path.filter(is_displayed).n_unique())
            .filter(
                pl.col("pattern").is_not_null(),
                pl.col("paths") >= min_paths,
                3 * pl.col("displayed") >= pl.col("count"),
            )
            .sort("count", "pattern", descending=[True, False])
        )
        for name, count, displayed, _ in templates.iter_rows():
            yield Decision(
                "kind",
                name,
                "page",
                f"Of {count:,} requests, {displayed / count:.0%} were named as a referrer.",
                round(count * scale),
            )
        requests = requests.filter(~pl.col("pattern").is_in(templates["pattern"].implode()).fill_null(False))
