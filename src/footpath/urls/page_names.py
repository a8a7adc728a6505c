"""Converts request targets to page names. Each function takes a column of distinct strings."""

import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from footpath.options.reading import ReadOptions, parse_url_rules
from footpath.runtime.errors import UsageError
from footpath.urls.columns import transform_matching
from footpath.urls.url_patterns import find_first_match

PAGE_PARAMETERS = ("p", "page_id", "cat", "page", "id", "product_id", "title")
SEARCH_PARAMETERS = (
    "q",
    "s",
    "query",
    "search",
    "search_query",
    "searchword",
    "keyword",
    "keywords",
    "keys",
    "term",
)
# Campaign tags, click IDs, session IDs and framework state. Dropping them early keeps distinct URLs few.
_IGNORED_PARAMETER = (
    r"(?i-u:&(?:utm_\w+|[mp]tm_\w+|pk_\w+|mc_[ce]id|\w{1,4}clid|msclkid|[gw]braid|gad_\w+|srsltid|igshid|_g[al]"
    r"|_hs\w+|phpsessid|jsessionid|cfid|cftoken|x-sveltekit-[\w-]+|_routes|_"
    r"|x-arr-log-id|x-azureapplicationgateway-[\w-]+|server-(?:routed|status)))=[^&]*"
)
_PAGINATION = r"(?:^|&)(?:p|page)=[0-9]+(?-u:\b)"
_HOME_PAGE = r"(?i)^/(?:(?:index|default)\.[a-z]+)?$"

_UNRESERVED = string.ascii_letters + string.digits + "-._~"
_UNSAFE = [*map(chr, range(33)), *'"<>`\x7f']  # Browsers escape these; other clients may not.
_CANONICAL_ESCAPES = {
    **{
        f"{prefix}{high}{low}": chr(byte) if chr(byte) in _UNRESERVED else f"%{byte:02X}"
        for byte in range(256)
        for prefix in ("%", "\\x")
        for high in {f"{byte >> 4:x}", f"{byte >> 4:X}"}
        for low in {f"{byte & 15:x}", f"{byte & 15:X}"}
    },
    **{character: f"%{ord(character):02X}" for character in _UNSAFE},
    **{'\\"': "%22", "\\\\": "%5C", "\\t": "%09", "\\n": "%0A", "\\r": "%0D"},
}
# Forms and scripts escape these in a query value and links do not, but a server decodes both alike.
_OPTIONAL_ESCAPES = {"%2C": ",", "%2F": "/", "%3A": ":"}


type ParameterRules = tuple[tuple[str, tuple[str, ...]], ...]  # URL patterns, each with parameter names.


@dataclass(frozen=True)
class PageNaming:
    """The rules that turn URLs into page names. In each list of rules, the first match applies."""

    extra_parameters: tuple[str, ...] = ()  # From `--keep-query`; these select a page at every path.
    rewrites: tuple[tuple[str, str], ...] = ()
    page_rules: ParameterRules = ()  # A match replaces `PAGE_PARAMETERS`.
    search_rules: ParameterRules = ()

    @classmethod
    def from_options(cls, options: ReadOptions) -> PageNaming:
        return cls(
            tuple(name for value in options.keep_query for name in _split_names(value)),
            tuple(map(_parse_rewrite_rule, options.rewrite)),
            parse_parameter_rules(options.page_query),
            parse_parameter_rules(options.search_query),
        )

    @property
    def parameters(self) -> tuple[str, ...]:
        """Every parameter that selects a page at some path."""
        rule_parameters = (name for _, names in self.page_rules for name in names)
        return tuple(dict.fromkeys((*PAGE_PARAMETERS, *self.extra_parameters, *rule_parameters)))


def parse_parameter_rules(rules: Sequence[str]) -> ParameterRules:
    return tuple((pattern, _split_names(names)) for pattern, names in parse_url_rules(rules))


def normalize_pages(targets: pl.Series, naming: PageNaming) -> pl.Series:
    """Return the page that each target, such as `/a?utm_source=x`, requests."""
    return build_page_names(*split_targets(targets, naming), naming)


def split_targets(targets: pl.Series, naming: PageNaming) -> tuple[pl.Series, pl.Series]:
    """Return each target's path in canonical form (RFC 3986, 6.2.2), and its query or null."""
    targets = transform_matching(targets, r"[^!$&-:=?-\[\]-_a-~]|//|^[^/]|^$", _canonicalize_targets)
    path, query = targets.str.splitn("?", 2).struct.unnest()
    for pattern, replacement in naming.rewrites:
        path = path.str.replace(pattern, replacement).replace("", "/")
    return path, query


def build_urls(paths: pl.Series, queries: pl.Series) -> pl.Series:
    """Join `paths` and `queries`, without the parameters that are known never to select a page."""
    if not queries.count():
        return paths
    queries = ("&" + queries).str.replace_all(_IGNORED_PARAMETER, "").str.slice(1).replace("", None)
    return paths + ("?" + queries).fill_null("")


def build_page_names(path: pl.Series, query: pl.Series, naming: PageNaming) -> pl.Series:
    """Return page names: the path, and the parameters that select a page. They are not yet masked."""
    if len(rows := query.is_not_null().arg_true()):
        suffixes = _build_query_suffixes(path.gather(rows), query.gather(rows), naming)
        path = path.clone().scatter(rows, path.gather(rows) + suffixes)
    return path.alias("page")


def extract_search_parameters(
    paths: pl.Series, queries: pl.Series, search_rules: ParameterRules
) -> pl.Series:
    """Return the `name=value` that holds each URL's site search, or null if the URL is no search."""
    searches = pl.Series(values=[None], dtype=pl.String).new_from_index(0, len(paths))
    for rows, names in _group_by_rule(paths, search_rules, ()):
        if names:
            searches.scatter(rows, queries.gather(rows).str.extract(_match_parameters(names)))
    return searches


def _build_query_suffixes(paths: pl.Series, queries: pl.Series, naming: PageNaming) -> pl.Series:
    """Return `?` and the sorted parameters that select each URL's page, or an empty string."""
    searches = extract_search_parameters(paths, queries, naming.search_rules)
    if searches.count():  # Every page of a search's results is the same page.
        queries = queries.zip_with(searches.is_null(), queries.str.replace_all(_PAGINATION, ""))
    suffixes = pl.Series([""]).new_from_index(0, len(paths))
    for rows, names in _group_by_rule(paths, naming.page_rules, PAGE_PARAMETERS):
        if not (names := (*names, *naming.extra_parameters)):
            continue
        rows = rows.filter(queries.gather(rows).str.contains(_match_parameters(names)))
        parameters = queries.gather(rows).str.extract_all(_match_parameters(names))
        parameters = parameters.list.eval(pl.element().str.strip_prefix("&"))
        suffixes.scatter(
            rows, ("?" + parameters.list.sort().list.join("&")).str.replace_many(_OPTIONAL_ESCAPES)
        )
    if searches.count():  # At `/?s=term`, the path alone would name the home page.
        is_on_home_page = searches.is_not_null() & (suffixes == "") & paths.str.contains(_HOME_PAGE)
        suffixes = ("?" + searches.str.replace("=.*", "=")).zip_with(is_on_home_page, suffixes)
    return suffixes


def _group_by_rule(
    paths: pl.Series, rules: ParameterRules, default: tuple[str, ...]
) -> Iterator[tuple[pl.Series, tuple[str, ...]]]:
    """Yield the rows of `paths` that each rule applies to, with its parameter names."""
    indices = find_first_match(paths, [pattern for pattern, _ in rules]).fill_null(len(rules))
    for index in indices.unique():
        yield (indices == index).arg_true(), rules[index][1] if index < len(rules) else default


def _match_parameters(names: Sequence[str]) -> str:
    return rf"(?:^|&)((?:{'|'.join(map(pl.escape_regex, names))})=[^&]+)"


def _split_names(value: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, value.split(","))))


def _canonicalize_targets(targets: pl.Series) -> pl.Series:
    targets = transform_matching(targets, r"[^\x00-\x7f]", _escape_non_ascii)
    targets = targets.str.replace(r"(?s)#.*", "").str.replace_many(_CANONICAL_ESCAPES)
    path, query = ("/" + targets).str.splitn("?", 2).struct.unnest()
    path = path.str.replace_all(r";[^/]*", "").str.replace_all(r"//+", "/")
    return path + ("?" + query).fill_null("")


def _escape_non_ascii(targets: pl.Series) -> pl.Series:
    """The log parser escapes such bytes itself, so these targets come from links or tables."""
    return pl.Series([target.encode().decode("ascii", "backslashreplace") for target in targets])


def _parse_rewrite_rule(rule: str) -> tuple[str, str]:
    pattern, arrow, replacement = (part.strip() for part in rule.partition("=>"))
    if not arrow:
        raise UsageError(f"a rewrite rule is 'REGEX => TEXT', such as '/__data\\.json$ =>', not {rule!r}")
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.ComputeError as error:
        cause = str(error).partition("error: ")[2].strip()
        raise UsageError(f"{pattern!r} is not a regular expression: {cause}") from None
    return pattern, re.sub(r"[\\$]([0-9])", r"${\1}", replacement)
