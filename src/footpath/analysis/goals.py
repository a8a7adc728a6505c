"""Goals: steps that a visit should reach. A visit that reaches one is a conversion."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from footpath.analysis.page_lookup import UnknownPageError
from footpath.analysis.rates import build_interval_columns, build_rate
from footpath.analysis.steps import Step, resolve_step
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import Int64Array, sort_unique
from footpath.runtime.errors import UsageError
from footpath.runtime.progress import logger

NOT_CONVERTED = np.iinfo(np.int64).max


def resolve_goals(reconstruction: Reconstruction, goals: Sequence[str]) -> list[Step]:
    """Return the steps of those `goals` that occur in the log. Raise `UsageError` if none does.

    The others get a warning, because a config file's goals apply to logs of any period.
    """
    steps, errors = {}, []
    for goal in goals:
        try:
            step = resolve_step(goal, reconstruction)
            steps[step.name] = step
        except UsageError as error:
            errors.append(error)
    if errors and not steps:
        raise errors[0]
    for unmatched in errors:
        _warn_unmatched(unmatched)
    return list(steps.values())


def find_conversion_rows(part: Part, goals: Sequence[Step]) -> Int64Array:
    """Return, for each visit, the end of the rows that precede its first of `goals`, or `NOT_CONVERTED`."""
    end_rows = np.full(len(part.visits.offsets) - 1, NOT_CONVERTED)
    for goal in goals:
        events = goal.find_events(part)
        np.minimum.at(end_rows, events.visit, events.row)
    return end_rows


def count_goals(reconstruction: Reconstruction, goals: Sequence[str]) -> list[dict[str, Any]]:
    """Return goal, visitors, conversions, conversion_rate, conversion_low and conversion_high of each goal.

    A goal that matches nothing has 0 conversions, and one that the input cannot show has null. Both get a warning.
    """
    rows = [_count_goal(reconstruction, goal) for goal in goals]
    if not rows:
        return []
    visit_count = pl.lit(sum(len(part.visits.offsets) - 1 for part in reconstruction.parts))
    table = pl.DataFrame(
        rows, {"goal": pl.String, "visitors": pl.Int64, "conversions": pl.Int64}, orient="row"
    ).with_columns(
        build_rate(pl.col("conversions"), visit_count).alias("conversion_rate"),
        *build_interval_columns("conversion", pl.col("conversions"), visit_count),
    )
    return table.unique("goal", maintain_order=True).to_dicts()


def _count_goal(reconstruction: Reconstruction, goal: str) -> tuple[str, int | None, int | None]:
    """Return the goal's name, and the numbers of visitors and of visits that reach it."""
    try:
        step = resolve_step(goal, reconstruction)
    except UsageError as error:
        _warn_unmatched(error)
        count = 0 if isinstance(error, UnknownPageError) else None
        return goal, count, count

    def count_part(part: Part) -> list[int]:
        visits = sort_unique(step.find_events(part).visit)
        visitors = part.views.visitor_offsets.searchsorted(part.visits.offsets[visits], "right")
        return [len(sort_unique(visitors)), len(visits)]

    visitor_count, visit_count = np.sum(reconstruction.map_visits(count_part), axis=0).tolist()
    return step.name, visitor_count, visit_count


def _warn_unmatched(error: UsageError) -> None:
    logger.warning("A goal is not counted: %s.", error)
