"""`breakdown`: visitors, visits, views, bounces and conversions for each value of a visit attribute."""

import threading
from collections.abc import Sequence

import numpy as np
import polars as pl

from footpath.analysis.filters import check_attribute_key
from footpath.analysis.goals import NOT_CONVERTED, find_conversion_rows, resolve_goals
from footpath.analysis.rates import build_interval_columns, build_rate
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import Int32Array, Int64Array
from footpath.runtime.jit import inlined, kernel

# A value with fewer visitors ranks after the others: 2 conversions in 2 visits have a lower bound of 34%.
MIN_RANKED_VISITORS = 10

# The columns of an accumulator, which has a row for each value. The last two prevent double counting.
_COUNT_NAMES = ("visitors", "visits", "views", "bounces", "conversions")
_VISITORS, _VISITS, _VIEWS, _BOUNCES, _CONVERSIONS, _LAST_VISITOR, _LAST_VISIT = range(7)


def compute_breakdown(reconstruction: Reconstruction, key: str, goals: Sequence[str] = ()) -> pl.DataFrame:
    """Return a row for each value of `key`, which is `page` or a visit attribute.

    A visit converts if it reaches any of `goals`. With `goals`, `page` counts only the views before that.
    """
    check_attribute_key(reconstruction, key, ["page"])
    steps = resolve_goals(reconstruction, goals)
    values = None if key == "page" else reconstruction.attributes.get_values(key)
    dictionary = reconstruction.clickstream.pages if values is None else values.dictionary
    accumulators: dict[int, Int64Array] = {}  # By thread, so that a part costs nothing for absent values.

    def count_part(part: Part) -> None:
        if (thread := threading.get_ident()) not in accumulators:
            accumulators[thread] = np.zeros((len(dictionary), _LAST_VISIT + 1), np.int64)
        _accumulate_counts(
            part.views.visitor_offsets,
            part.visits.offsets,
            part.views.page if values is None else values.get_codes(part),
            values is None,
            find_conversion_rows(part, steps),
            part.first_visit + 1,
            accumulators[thread],
        )

    reconstruction.map_visits(count_part)
    totals = np.sum([counts[:, : len(_COUNT_NAMES)] for counts in accumulators.values()], axis=0)
    counts = pl.DataFrame({"value": dictionary} | dict(zip(_COUNT_NAMES, totals.T, strict=True)))
    return _build_table(counts.filter(pl.col("visits") > 0), has_goals=bool(steps))


def _build_table(counts: pl.DataFrame, *, has_goals: bool) -> pl.DataFrame:
    if not has_goals:
        counts = counts.with_columns(conversions=pl.lit(None, pl.Int64))
    visits, bounces, conversions = pl.col("visits"), pl.col("bounces"), pl.col("conversions")
    table = counts.select(
        "value",
        "visitors",
        visits,
        "views",
        build_rate(bounces, visits).alias("bounce_rate"),
        conversions,
        build_rate(conversions, visits).alias("conversion_rate"),
        *build_interval_columns("conversion", conversions, visits),
        *build_interval_columns("bounce", bounces, visits),
    )
    ranking = [pl.col("visitors") < MIN_RANKED_VISITORS, -pl.col("conversion_low")] if has_goals else []
    return table.sort(*ranking, -visits, "value", nulls_last=True)


@inlined
def _add_visit(
    totals: Int64Array, code: int, visitor_mark: int, visit_mark: int, is_bounce: bool, is_converted: bool
) -> None:
    """Count a visit for the value `code`, unless it is counted already."""
    is_new_visit = totals[code, _LAST_VISIT] != visit_mark
    totals[code, _VISITORS] += totals[code, _LAST_VISITOR] != visitor_mark
    totals[code, _VISITS] += is_new_visit
    totals[code, _BOUNCES] += is_bounce
    totals[code, _CONVERSIONS] += is_new_visit and is_converted
    totals[code, _LAST_VISITOR], totals[code, _LAST_VISIT] = visitor_mark, visit_mark


@kernel
def _accumulate_counts(
    visitor_offsets: Int64Array,
    visit_offsets: Int64Array,
    codes: Int32Array,
    has_code_per_view: bool,
    conversion_rows: Int64Array,
    first_mark: int,
    totals: Int64Array,
) -> None:
    """Add one part to `totals`. `first_mark` plus a visit's index is positive, and unique in the log."""
    visitor = -1
    for visit in range(len(visit_offsets) - 1):
        start, end = visit_offsets[visit], visit_offsets[visit + 1]
        visitor += start == visitor_offsets[visitor + 1]
        visitor_mark, visit_mark = first_mark + visitor, first_mark + visit
        is_bounce, is_converted = end - start == 1, conversion_rows[visit] != NOT_CONVERTED
        if has_code_per_view:
            for row in range(start, min(end, conversion_rows[visit])):
                _add_visit(totals, codes[row], visitor_mark, visit_mark, is_bounce, is_converted)
                totals[codes[row], _VIEWS] += 1
        else:
            _add_visit(totals, codes[visit], visitor_mark, visit_mark, is_bounce, is_converted)
            totals[codes[visit], _VIEWS] += end - start
