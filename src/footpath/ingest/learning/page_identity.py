"""Learns, for each path, which query parameters select the page, and which hold a site search."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import polars as pl

from footpath.ingest.learning.evidence import Evidence
from footpath.ingest.requests import records
from footpath.model.site_profile import Decision
from footpath.urls.page_names import PAGE_PARAMETERS, SEARCH_PARAMETERS

MAX_PATHS = 200  # The most requested ones. The others keep `PAGE_PARAMETERS`.
_MAX_REQUESTS_PER_PATH = 400
_MIN_QUERY_SHARE = 0.02  # Of a path's requests, for its parameters to be worth judging.
_MAX_CANDIDATES_PER_PATH = 12
_MIN_SITE_WIDE_PATHS = 4
_MIN_UNREPEATED_VALUES = 30
_SAME_SIZE = records.LOG_SIZE_SCALE // 256  # Sizes within 0.3% of each other.
_DIFFERENT_SIZE = records.LOG_SIZE_SCALE // 32  # Sizes over 2% apart.

# Names are the prior, for where a log has too little evidence.
_NEVER_SELECTS = re.compile(
    r"(?i).*(?:token|secret|passw|pwd|session|nonce|csrf|e?mail|redirect|return|referr?er|sort|order_?by|filter|facet).*"
    r"|fq[0-9]*|key|code|sig|hash|sid|auth|state|next|ref|from|src|source|order|dir|limit|per_?page|"
    r"lang|locale|hl|amp|cb|ts|rnd|rand|ver|highlight|replytocom|share"
)
_DISPATCHES = re.compile(r"(?i)route|action|act|do|view|task|module|mod|option|controller|step|post_type")
_PAGINATES = re.compile(r"(?i)paged|pg|page_?(?:no|num|number|index)|start|offset|seite|pagina")
_SEARCH_PATH = re.compile(r"(?i)search|find|such|recherch|bus[cq]|cerca|zoek|szuk|hled|sok")
_SCRIPT_PATH = re.compile(r"(?i)^/$|\.(?:php|aspx?|cgi|pl|jsp|cfm|do|xhtml)$")
_RANDOM_VALUE = re.compile(r"0?\.[0-9]{6,}|1[0-9]{9}(?:[0-9]{3})?|(?=.*[0-9])[\w=%-]{20,}")
_URL_VALUE = re.compile(r"(?i)(?:https?(?::|%3A)|/|%2F).*")
_TEXT_VALUE = re.compile(r".*(?:\+|%20).*")


class _Request(NamedTuple):
    visitor: int
    parameters: dict[str, str]
    referrer: str | None  # One of the site's own URLs.
    referrer_parameters: dict[str, str]
    is_from_same_path: bool
    is_from_search: bool
    log_size: int


class _Site(NamedTuple):
    site_wide_parameters: set[str]  # They have the same values at many paths, as a tracking tag has.
    has_informative_sizes: bool


def learn_page_identity(requests: pl.DataFrame, urls: pl.Series, evidence: Evidence) -> list[Decision]:
    """Return the `page_query` and `search_query` decisions for `requests`, which must all be for pages."""
    has_query = pl.col("query").is_not_null()
    requests = requests.filter(pl.col("role") != records.LOGIN_PAGE)  # Its parameters say where to return to.
    paths = requests.group_by("path").agg(count=has_query.sum(), share=has_query.mean())
    paths = paths.filter(pl.col("share") >= _MIN_QUERY_SHARE).sort("count", "path", descending=[True, False])
    if paths.is_empty():
        return []
    sizes = (
        requests.filter(pl.col("log_size") > 0).group_by("path").agg(pl.col("log_size").median())["log_size"]
    )
    site = _Site(
        _find_site_wide_parameters(requests), sizes.n_unique() > 1 or requests["log_size"].n_unique() > 3
    )
    # A hash of the time picks the same requests however the log was read.
    selected = requests.join(paths.head(MAX_PATHS), "path", "semi").sort(
        pl.col("time").hash(), "url", "log_size"
    )
    selected = selected.with_columns(referrer_url=urls.gather(selected["referrer"]))
    decisions: list[Decision] = []
    for (path,), group in sorted(selected.partition_by("path", as_dict=True).items()):
        columns = group.head(_MAX_REQUESTS_PER_PATH).select(
            "visitor", "query", "referrer_url", "is_from_search", "log_size"
        )
        path_requests = [_parse_request(path, *row) for row in columns.iter_rows()]
        scale = evidence.scale * len(group) / len(path_requests)
        decisions += _decide_path(path, path_requests, site, scale)
    return sorted(decisions, key=lambda decision: -(decision.request_count or 0))


def _parse_request(
    path: str, visitor: int, query: str | None, referrer: str | None, is_from_search: bool, log_size: int
) -> _Request:
    referrer_path, _, referrer_query = (referrer or "").partition("?")
    return _Request(
        visitor,
        _parse_query(query),
        referrer,
        _parse_query(referrer_query),
        referrer_path == path,
        is_from_search,
        log_size,
    )


def _parse_query(query: str | None) -> dict[str, str]:
    """Values stay encoded, as they are in page names."""
    pairs = (parameter.partition("=") for parameter in (query or "").split("&"))
    return {name: value for name, _, value in pairs if value and "," not in name}


def _find_site_wide_parameters(requests: pl.DataFrame) -> set[str]:
    parameters = (
        requests.select("path", parameter=pl.col("query").str.split("&")).drop_nulls().explode("parameter")
    )
    path_counts = parameters.group_by("parameter").agg(paths=pl.col("path").n_unique(), count=pl.len())
    shares = path_counts.group_by(name=pl.col("parameter").str.replace("=.*", "")).agg(
        share=pl.col("count").filter(pl.col("paths") >= _MIN_SITE_WIDE_PATHS).sum() / pl.col("count").sum()
    )
    return set(shares.filter(pl.col("share") > 0.5)["name"])


def _decide_path(path: str, requests: list[_Request], site: _Site, scale: float) -> Iterator[Decision]:
    values: dict[str, list[str]] = defaultdict(list)
    for request in requests:
        for name, value in request.parameters.items():
            values[name].append(value)
    search_names = sorted(name for name in values if _is_search(path, name, values[name]))
    if set(search_names) != values.keys() & set(SEARCH_PARAMETERS):
        evidence = (
            "Its values are free text." if search_names else "Its values are identifiers, not search terms."
        )
        count = sum(len(values.get(name, ())) for name in search_names or SEARCH_PARAMETERS)
        yield Decision("search_query", path, ",".join(search_names), evidence, round(count * scale))

    names = sorted(values.keys() - search_names, key=lambda name: _rank_parameter(name, values[name]))
    requests = [request for request in requests if not request.parameters.keys() & search_names]
    selected: list[str] = []
    for name in names[:_MAX_CANDIDATES_PER_PATH]:
        if _selects_page(path, name, selected, requests, site):
            selected.append(name)
    selected = [
        name
        for name in selected
        if not _is_breadcrumb(name, [other for other in selected if other != name], requests)
    ]
    learned = [name for name in selected if name not in PAGE_PARAMETERS]
    rejected = [name for name in names if name in PAGE_PARAMETERS and name not in selected and selected]
    if learned or rejected:
        kept = [*learned, *(name for name in names if name in PAGE_PARAMETERS and name not in rejected)]
        reasons = [f"links carry {len(set(values[name])):,} values of {name}" for name in learned]
        reasons += [f"{name} is constant, or only says where the link was" for name in rejected]
        count = sum(bool(request.parameters.keys() & {*learned, *rejected}) for request in requests)
        evidence = f"In {len(requests):,} requests, {'; '.join(reasons)}."
        yield Decision("page_query", path, ",".join(kept), evidence, round(count * scale))


def _rank_parameter(name: str, values: Sequence[str]) -> tuple[bool, int, str]:
    """The parameter with the most values is judged first, unless they are as many as a cache buster's."""
    is_never_repeated = len(set(values)) == len(values)
    may_be_buster = is_never_repeated and (
        len(values) >= _MIN_UNREPEATED_VALUES or _is_mostly(values, _RANDOM_VALUE.fullmatch)
    )
    return may_be_buster, -len(set(values)), name


def _is_search(path: str, name: str, values: Sequence[str]) -> bool:
    if name in SEARCH_PARAMETERS:  # Drupal routes by q=node/1, and some forums keep a session ID in s.
        return not _is_mostly(
            values, lambda value: "/" in value or "%2F" in value or bool(_RANDOM_VALUE.fullmatch(value))
        )
    if (
        name in PAGE_PARAMETERS
        or _NEVER_SELECTS.fullmatch(name)
        or _DISPATCHES.fullmatch(name)
        or len(set(values)) < 3
    ):
        return False
    # People type in lower case and seldom repeat each other, unlike the names that links carry.
    is_typed = _is_mostly(values, lambda value: value[0].islower() or value[0] == "%") and 3 * len(
        set(values)
    ) > len(values)
    text_count = sum(bool(_TEXT_VALUE.fullmatch(value)) for value in values)
    return is_typed and (4 * text_count >= len(values) or bool(_SEARCH_PATH.search(path + name)))


def _selects_page(
    path: str, name: str, selected: Sequence[str], requests: Sequence[_Request], site: _Site
) -> bool:
    """Return whether `name` distinguishes pages that the `selected` parameters do not."""
    carriers = [request for request in requests if name in request.parameters]
    values = [request.parameters[name] for request in carriers]
    if name in PAGE_PARAMETERS:
        return len(set(values)) > 1 or len(carriers) < len(requests) or len(requests) < 3
    is_script = bool(_SCRIPT_PATH.search(path))
    if not carriers or _NEVER_SELECTS.fullmatch(name) or _is_mostly(values, _URL_VALUE.fullmatch):
        return False
    size_difference = _compare_sizes(name, selected, requests) if site.has_informative_sizes else None
    is_only_key = not selected and len(carriers) >= 0.9 * len(requests) and len(set(values)) < len(values)
    if size_difference is not None and size_difference <= _SAME_SIZE and not is_only_key:
        return False
    if _DISPATCHES.fullmatch(name) and is_script:
        return _varies_within(name, selected, requests) and any(request.referrer for request in carriers)
    if _PAGINATES.fullmatch(name) or _is_revision(name, selected, carriers):
        return _varies_within(name, selected, requests) and any(
            request.is_from_same_path for request in carriers
        )
    sizes_differ = size_difference is not None and size_difference >= _DIFFERENT_SIZE
    linked = [
        request for request in carriers if _is_linked_from_another_page(request, name, selected, is_script)
    ]
    if name in site.site_wide_parameters or len({request.parameters[name] for request in linked}) < 2:
        return False
    if not _varies_within(name, selected, requests if is_script else carriers) or not _is_public(
        name, carriers, sizes_differ
    ):
        return False
    is_never_repeated = len(set(values)) == len(values) >= _MIN_UNREPEATED_VALUES
    if (
        is_never_repeated
        and not sizes_differ
        and len({_get_key(request, selected) for request in carriers}) >= 5
    ):
        return False  # A cache buster beside the parameter that selects the page.
    # A parameter that most links omit is a tag, unless this is a script that serves many kinds of page.
    unselected_count = sum(not any(map(request.parameters.get, selected)) for request in requests)
    is_required = len(carriers) >= 0.7 * (len(requests) if selected else unselected_count)
    internal_values = {request.parameters[name] for request in linked if request.referrer}
    return is_required or (len(internal_values) >= 3 and (is_script or sizes_differ))


def _is_revision(name: str, selected: Sequence[str], carriers: Sequence[_Request]) -> bool:
    """A revision or an attachment has a number of its own, unlike a sort order, which every page offers."""
    pairs = {(request.parameters[name], _get_key(request, selected)) for request in carriers}
    values, keys = {value for value, _ in pairs}, {key for _, key in pairs}
    is_numeric = all(value.isdigit() and not _RANDOM_VALUE.fullmatch(value) for value in values)
    return (
        is_numeric
        and len(values) == len(pairs)
        and len(keys) >= 3
        and _is_mostly(carriers, lambda request: _is_self_link(request, selected))
    )


def _is_self_link(request: _Request, names: Sequence[str]) -> bool:
    return request.is_from_same_path and _get_key(request, names) == tuple(
        map(request.referrer_parameters.get, names)
    )


def _is_linked_from_another_page(
    request: _Request, name: str, selected: Sequence[str], is_script: bool
) -> bool:
    """Sorting and filtering are set by links from the same page, and a session ID is copied from it."""
    if request.referrer_parameters.get(name) == request.parameters[name]:
        return False
    if not request.is_from_same_path:
        return True
    return not _is_self_link(request, selected) if any(_get_key(request, selected)) else is_script


def _is_public(name: str, carriers: Sequence[_Request], sizes_differ: bool) -> bool:
    """A page's value is shared or browsed. A session's, an order's or a cache buster's is neither."""
    pairs = {(request.visitor, request.parameters[name]) for request in carriers}
    visitor_counts = Counter(value for _, value in pairs)
    if 20 * sum(count > 1 for count in visitor_counts.values()) >= len(visitor_counts):
        return True
    if any(request.is_from_search for request in carriers):
        return True
    if _is_mostly(list(visitor_counts), _RANDOM_VALUE.fullmatch) and not sizes_differ:
        return False
    value_counts = Counter(visitor for visitor, _ in pairs)
    return 5 * sum(count > 1 for count in value_counts.values()) >= len(value_counts)


def _is_breadcrumb(name: str, others: Sequence[str], requests: Sequence[_Request]) -> bool:
    """Return whether `name` follows from the linking page, while the `others` choose among its links."""
    carriers = [
        request for request in requests if name in request.parameters and any(_get_key(request, others))
    ]
    if _DISPATCHES.fullmatch(name) or len(carriers) <= 0.9 * sum(
        name in request.parameters for request in requests
    ):
        return False
    if _is_mostly(carriers, lambda request: _is_self_link(request, others)):  # Such as pagination.
        return False
    if not _varies_within(name, others, carriers):
        return name not in PAGE_PARAMETERS
    by_referrer = _group(carriers, lambda request: request.referrer)
    by_referrer.pop(None, None)
    choices = [
        group for group in by_referrer.values() if len({_get_key(request, others) for request in group}) > 1
    ]
    constant_count = sum(len({request.parameters[name] for request in group}) == 1 for group in choices)
    return bool(choices) and constant_count >= 0.8 * len(choices)


def _varies_within(name: str, selected: Sequence[str], requests: Sequence[_Request]) -> bool:
    groups = _group(requests, lambda request: _get_key(request, selected))
    return any(len({request.parameters.get(name) for request in group}) > 1 for group in groups.values())


def _compare_sizes(name: str, selected: Sequence[str], requests: Sequence[_Request]) -> float | None:
    """Return the typical difference in `log_size` between values of `name`, or None with too few sizes."""
    differences = []
    for group in _group(requests, lambda request: _get_key(request, selected)).values():
        sizes = {request.parameters.get(name): request.log_size for request in group if request.log_size}
        differences += [abs(left - right) for left, right in pairwise(sizes.values())]
    return median(differences) if len(differences) >= 3 else None


def _get_key(request: _Request, names: Sequence[str]) -> tuple[str | None, ...]:
    return tuple(map(request.parameters.get, names))


def _group(
    requests: Sequence[_Request], get_key: Callable[[_Request], Hashable]
) -> dict[Hashable, list[_Request]]:
    groups = defaultdict(list)
    for request in requests:
        groups[get_key(request)].append(request)
    return groups


def _is_mostly[Item](items: Sequence[Item], predicate: Callable[[Item], object]) -> bool:
    return 2 * sum(bool(predicate(item)) for item in items) > len(items)
