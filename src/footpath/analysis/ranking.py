"""The most frequent keys of a count table. Names break ties, so that no result depends on a page ID."""

import polars as pl


def select_top_keys(counts: pl.DataFrame, names: pl.Series, max_rows: int) -> pl.DataFrame:
    """Return the `max_rows` rows with the highest `count`, in descending order, with `name` = `names[key]`."""
    candidates = counts.filter(pl.col("count") >= pl.col("count").top_k(max_rows).min())
    candidates = candidates.with_columns(name=names.gather(candidates["key"]))
    top_rows = candidates.top_k(max_rows, by=["count", "name"], reverse=[False, True])
    return top_rows.sort(-pl.col("count"), "name")
