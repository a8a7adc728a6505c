"""The table of significant differences between two selections of visits."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from footpath.analysis.comparison.features import FeatureIndex
from footpath.analysis.comparison.moments import compute_moments
from footpath.analysis.comparison.significance import compute_p_values, compute_q_values, prioritize_tests
from footpath.analysis.goals import resolve_goals
from footpath.options.goals import DEFAULT_FALSE_DISCOVERY_RATE
from footpath.paths.reconstruction import Reconstruction


def compute_comparison(
    baseline: Reconstruction,
    current: Reconstruction,
    goals: Sequence[str] = (),
    *,
    false_discovery_rate: float = DEFAULT_FALSE_DISCOVERY_RATE,
    omitted_kinds: Collection[str] = (),
) -> pl.DataFrame:
    """Return a row for each rate that differs, by descending `change`: the visits that `current` gained or lost.

    `baseline` and `current` are selections of one reconstruction, and may have visitors in common.
    """
    if baseline.unfiltered is not current.unfiltered:
        raise ValueError("baseline and current must be selections of the same reconstruction")
    index = FeatureIndex([baseline, current], resolve_goals(current, goals))
    moments = compute_moments(baseline, current, index)
    denominators = index.table["denominator"].to_numpy()
    p_values = compute_p_values(moments, denominators)
    p_values[index.table["kind"].is_in(list(omitted_kinds)).to_numpy()] = np.nan
    p_values = prioritize_tests(p_values, (index.table["kind"] == "goal").to_numpy())

    visits, totals = moments.visits.T, moments.visits[denominators].T
    table = index.table.with_columns(
        baseline=visits[0],
        current=visits[1],
        baseline_total=totals[0],
        current_total=totals[1],
        q_value=compute_q_values(p_values),
    ).with_columns(
        baseline_rate=pl.col("baseline") / pl.col("baseline_total"),
        current_rate=pl.col("current") / pl.col("current_total"),
    )
    table = table.with_columns(change=pl.col("current") - pl.col("baseline_rate") * pl.col("current_total"))

    # A changed click changes every path that ends with it. Those paths are not counted as discoveries.
    is_significant = pl.col("q_value") <= false_discovery_rate  # False for NaN, which Polars sorts last.
    direction = pl.when(is_significant).then(pl.col("change").sign())
    is_explained = (direction == direction.gather("last_click")).fill_null(False)
    p_values[table.select(is_explained).to_series().to_numpy()] = np.nan
    return (
        table.with_columns(q_value=compute_q_values(p_values))
        .filter(is_significant)
        .sort(-pl.col("change").abs(), "q_value", "kind", "pages")
        .select(
            "kind",
            "pages",
            "baseline",
            "current",
            "baseline_rate",
            "current_rate",
            "q_value",
            pl.col("change").round().cast(pl.Int64),
        )
    )
