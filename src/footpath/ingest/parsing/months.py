"""Resolves month names in the common languages, from the Unicode CLDR."""

import unicodedata
from collections.abc import Collection
from functools import cache

lazy from babel.dates import get_month_names

# In order of preference, since a name can denote different months in two languages.
_LANGUAGES = "en de fr es it pt nl sv da nb fi pl cs sk hu ro tr ru uk el bg hr sl ca id et lv lt"
_ENGLISH_NAMES = "january february march april may june july august september october november december"
_EXTRA_NAMES = {"de": [("mrz", 3), ("janner", 1)]}  # Of Windows and Austria.
_MIN_ABBREVIATION_LENGTH = 3


def resolve_month_names(words: Collection[str]) -> dict[str, int]:
    """Return the month, from 1, of each of `words` in the first language that resolves the most of them."""
    best: dict[str, int] = {}
    for language in _LANGUAGES.split():
        if len(best) == len(words):
            break
        month_by_name = _load_month_names(language)
        months = {word: month for word in words if (month := month_by_name.get(_fold_name(word)))}
        best = max(best, months, key=len)
    return best


@cache
def _load_month_names(language: str) -> dict[str, int]:
    """Return the month of each name in `language`, and of each prefix that only one month has."""
    names = list(_EXTRA_NAMES.get(language, ()))
    if language == "en":  # The usual case does not import Babel.
        names += zip(_ENGLISH_NAMES.split(), range(1, 13), strict=True)
    else:
        names += (
            (_fold_name(name), month)
            for width in ("wide", "abbreviated")
            for context in ("format", "stand-alone")
            for month, name in get_month_names(width, context, language).items()
        )
    months_by_prefix: dict[str, set[int]] = {}
    for name, month in names:
        for length in range(_MIN_ABBREVIATION_LENGTH, len(name)):
            months_by_prefix.setdefault(name[:length], set()).add(month)
    return {prefix: min(months) for prefix, months in months_by_prefix.items() if len(months) == 1} | dict(
        names
    )


def _fold_name(name: str) -> str:
    """Return the letters of `name` in lower case and without accents."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", name.casefold())))
