"""Glob patterns for page names and URLs."""

import re
from collections.abc import Sequence
from urllib.parse import quote

import polars as pl

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
_NOT_PRINTABLE_ASCII = re.compile(r"[^!-~]+")


def match_pages(pages: pl.Series, patterns: Sequence[str], aliases: pl.DataFrame | None = None) -> pl.Series:
    """Return whether each page, or one of its `aliases`, matches any of `patterns`, as typed or percent-encoded."""
    if aliases is not None and len(aliases):
        aliased_pages = aliases.filter(match_pages(aliases["alias"], patterns))["page"]
        return match_pages(pages, patterns) | pages.str.replace("^[^/]*", "").is_in(aliased_pages.implode())
    spellings = dict.fromkeys(spelling for pattern in patterns for spelling in (pattern, _encode(pattern)))
    return pages.str.contains("(?s)^(?:" + "|".join(map(_translate_page_glob, spellings)) + ")$")


def find_first_match(urls: pl.Series, patterns: Sequence[str]) -> pl.Series:
    """Return the index of the first of `patterns` that each URL matches, or null.

    The part of a pattern before `?` is a glob for the path. After it come parameters that the URL must have,
    in any order, each as `name` or `name=glob`.
    """
    indices = pl.Series(values=[None], dtype=pl.UInt32).new_from_index(0, len(urls))
    if not patterns:
        return indices
    conditions = [_translate_url_pattern(_encode(pattern)) for pattern in patterns]
    rows = urls.str.contains("|".join(regexes[-1] for regexes in conditions)).arg_true()
    for index, regexes in enumerate(conditions):
        if not len(rows):
            break
        is_match = pl.select(pl.all_horizontal(urls.gather(rows).str.contains(regex) for regex in regexes))
        indices.scatter(rows.filter(is_match.to_series()), index)
        rows = rows.filter(~is_match.to_series())
    return indices


def _encode(pattern: str) -> str:
    return _NOT_PRINTABLE_ASCII.sub(lambda match: quote(match[0], errors="replace"), pattern)


def _translate_path_glob(pattern: str) -> str:
    """`*` stays within a path segment and `**` does not. `/a/**` matches `/a` too."""
    tokens = re.split(r"(\*\*/?|\*)", pattern.removesuffix("/**"))
    body = "".join(_WILDCARDS.get(token) or pl.escape_regex(token) for token in tokens)
    return body + ("(?:/.*)?" if pattern.endswith("/**") else "")


def _translate_page_glob(pattern: str) -> str:
    """Any host and any query match if `pattern` has none."""
    prefix = "[^/]*" if pattern.startswith("/") else "(?:.*/)?" if "/" not in pattern else ""
    return prefix + _translate_path_glob(pattern) + ("" if "?" in pattern else r"(?:\?.*)?")


def _translate_url_pattern(pattern: str) -> list[str]:
    """Return regexes that must all match. The last is the most selective."""
    path, _, query = pattern.partition("?")
    path_regex = _translate_path_glob(path if path.startswith(("/", "**")) else f"**/{path}")
    # Escaping makes every literal `.` a `\.`, so these replacements change only the wildcards.
    path_regex = "^" + path_regex.replace("[^/]*", "[^/?]*").replace(".*", "[^?]*")
    regexes = [path_regex + r"(?:\?|$)"]
    for name, has_value, value in (parameter.partition("=") for parameter in query.split("&") if parameter):
        value_regex = (
            "=" + "[^&]*".join(map(pl.escape_regex, value.split("*"))) if has_value else "(?:=[^&]*)?"
        )
        regexes.append(rf"{path_regex}\?(?:.*&)?{pl.escape_regex(name)}{value_regex}(?:&|$)")
    return regexes
