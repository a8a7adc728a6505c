"""Goals, and breakdowns by attribute, as rows with display names."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from footpath.analysis.breakdown import compute_breakdown
from footpath.analysis.goals import count_goals
from footpath.analysis.steps import resolve_step
from footpath.paths.reconstruction import Reconstruction
from footpath.report.names import NameTable, Rows
from footpath.report.rankings import DEFAULT_RANKING_ROWS, encode_values, find_private_values, list_keys
from footpath.runtime.errors import UsageError

_MAX_GOALS_WITH_BREAKDOWNS = 10


def is_known_goal(reconstruction: Reconstruction, goal: str) -> bool:
    """Return False for a misspelled `goal`, and for a form submission in an input that has none."""
    try:
        resolve_step(goal, reconstruction)
    except UsageError:
        return False
    return True


def build_goal_rows(reconstruction: Reconstruction, goals: Sequence[str], names: NameTable) -> Rows:
    """Return the conversions of each of `goals`, with its counted name in `page`."""

    def build_row(goal: str) -> dict[str, Any]:
        if not is_known_goal(reconstruction, goal):
            return {"page": names.intern_name(goal), "conversions": 0, "is_unknown": True}
        (row,) = count_goals(reconstruction, [goal])
        return {"page": names.intern_name(row.pop("goal")), **row}

    return list(map(build_row, goals))


def build_breakdown(
    reconstruction: Reconstruction,
    key: str,
    goals: Sequence[str],
    top: int,
    names: NameTable,
    *,
    is_published: bool,
) -> dict[str, Any]:
    """Return the first `top` rows of `breakdown`."""
    table = compute_breakdown(reconstruction, key, goals).cast({"value": pl.String})
    if is_published:
        table = table.remove(pl.col("value").is_in(find_private_values(reconstruction, key).implode()))
    return {"rows": encode_values(table.head(top), key, names), "is_truncated": len(table) > top}


def build_goal_data(reconstruction: Reconstruction, goals: Sequence[str], names: NameTable) -> Rows:
    """Return a report's goals. The first few that were reached have `breakdowns`, by key."""
    rows = build_goal_rows(reconstruction, goals, names)
    reached = [(goal, row) for goal, row in zip(goals, rows, strict=True) if row["conversions"]]
    for goal, row in reached[:_MAX_GOALS_WITH_BREAKDOWNS]:
        row["breakdowns"] = {
            key: build_breakdown(reconstruction, key, [goal], DEFAULT_RANKING_ROWS, names, is_published=True)
            for key in list_keys(reconstruction)
        }
    return rows
