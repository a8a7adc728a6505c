"""The response time of each page, and whether visits end more often after its slow responses."""

from functools import reduce

import numpy as np
import polars as pl

from footpath.analysis.counting import count_rows, merge_counts
from footpath.paths.reconstruction import Part, Reconstruction

_SLOW_QUANTILE = 0.75
_MIN_SLOW_MS = 500  # People do not notice the differences among faster responses.
_MIN_SLOW_VIEWS = 20  # With fewer, the normal approximation does not hold.
_MIN_Z_SCORE = 3.0  # Of the difference in exit rates. It is high because every page is tested.


def compute_response_times(reconstruction: Reconstruction) -> pl.DataFrame | None:
    """Return a row for each page with timed views, by `page_id`, or None if the log has no response times.

    The other columns are page, views, median_ms, p95_ms, slow_ms, slow_views, slow_exit_rate, fast_exit_rate
    and loses_visits. A response is slow if it takes longer than the page's `slow_ms`.
    """
    clickstream = reconstruction.clickstream
    if (column := clickstream.columns.get("response_ms")) is None:
        return None

    def count_part(part: Part) -> pl.DataFrame:
        is_exit = np.zeros(len(part.views.page), np.int8)
        is_exit[part.visits.offsets[1:] - 1] = 1
        value_ids = column.part_ids[part.index].take(part.get_original_rows(np.arange(len(is_exit))))
        return count_rows(page_id=part.views.page, value_id=value_ids, is_exit=is_exit)

    counts = reduce(lambda total, part: merge_counts([total, part]), reconstruction.iter_visits(count_part))
    counts = counts.with_columns(ms=column.dictionary.gather(counts["value_id"])).drop_nulls().sort("ms")
    count, exit_count = pl.col("count"), pl.col("count") * pl.col("is_exit")

    def compute_quantile(share: float) -> pl.Expr:
        return pl.col("ms").filter(count.cum_sum() >= share * count.sum()).first()

    slow_ms = compute_quantile(_SLOW_QUANTILE).clip(_MIN_SLOW_MS)
    is_slow = pl.col("ms") > slow_ms
    pages = counts.group_by("page_id").agg(
        views=count.sum(),
        median_ms=compute_quantile(0.5),
        p95_ms=compute_quantile(0.95),
        slow_ms=slow_ms,
        slow_views=(count * is_slow).sum(),
        slow_exit_rate=((exit_count * is_slow).sum() / (count * is_slow).sum()).fill_nan(None),
        fast_exit_rate=(exit_count * ~is_slow).sum() / (count * ~is_slow).sum(),
        exit_rate=exit_count.sum() / count.sum(),
    )
    rate, slow_views = pl.col("exit_rate"), pl.col("slow_views")
    deviation = (rate * (1 - rate) * (1 / slow_views + 1 / (pl.col("views") - slow_views))).sqrt()
    z_score = ((pl.col("slow_exit_rate") - pl.col("fast_exit_rate")) / deviation).fill_nan(None)
    has_enough_views = slow_views >= _MIN_SLOW_VIEWS
    pages = pages.with_columns(loses_visits=has_enough_views & (z_score >= _MIN_Z_SCORE).fill_null(False))
    return (
        pages.drop("exit_rate")
        .insert_column(1, clickstream.pages.gather(pages["page_id"]).alias("page"))
        .sort("page_id")
    )
