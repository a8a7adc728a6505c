"""Helpers for columns of strings, most of which need no work."""

from collections.abc import Callable

import polars as pl


def transform_matching(
    texts: pl.Series, pattern: str, transform: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """Apply `transform` to the texts that match `pattern`, so that the others cost only one regex pass."""
    rows = texts.str.contains(pattern).arg_true()
    return replace_rows(texts, rows, transform(texts.gather(rows))) if len(rows) else texts


def replace_rows(texts: pl.Series, rows: pl.Series, values: pl.Series) -> pl.Series:
    """Return a copy of `texts` with `values` at the ascending, distinct `rows`."""
    if len(rows) == len(texts):
        return values.alias(texts.name)
    return texts.clone().scatter(rows, values) if len(rows) else texts
