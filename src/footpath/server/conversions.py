"""The JSON API's resources for funnels, goals and comparisons."""

from typing import Any

import polars as pl

from footpath.analysis.comparison.cohorts import find_omitted_kinds
from footpath.analysis.comparison.differences import compute_comparison
from footpath.analysis.funnel import compute_funnel
from footpath.analysis.patterns import compute_patterns
from footpath.options.analysis import check_optional_steps
from footpath.report.analyses import MAX_CONTIGUOUS_PATTERNS, build_funnel_data, suggest_funnel_steps
from footpath.report.conversions import build_breakdown, build_goal_rows, is_known_goal
from footpath.report.names import NameTable, format_values
from footpath.report.rankings import DEFAULT_RANKING_ROWS, encode_values
from footpath.runtime.errors import UsageError
from footpath.server.queries import MAX_TABLE_ROWS, BreakdownQuery, FunnelQuery, GoalQuery
from footpath.server.snapshot import Snapshot


def get_funnel(snapshot: Snapshot, query: FunnelQuery, names: NameTable) -> dict[str, Any]:
    check_optional_steps("step", query.step)
    reconstruction, baseline = snapshot.select(query).reconstruction, snapshot.select_baseline(query)
    steps = snapshot.list_original_names(query.step) or suggest_funnel_steps(
        compute_patterns(reconstruction, top=MAX_CONTIGUOUS_PATTERNS)
    )
    data = build_funnel_data(reconstruction, steps, names, query.order, query.within) | {
        "suggested": not query.step
    }
    if baseline:
        data["baseline"] = build_funnel_data(
            baseline.reconstruction, steps, names, query.order, query.within
        )["steps"]
    if query.by and steps:
        snapshot.check_key(query.by)
        table = compute_funnel(
            reconstruction, steps, by=query.by, order=query.order, within=query.within
        ).steps
        data["breakdown"] = encode_values(
            table.drop("went_to").head(DEFAULT_RANKING_ROWS * len(steps)), query.by, names
        )
    return data


def get_goals(snapshot: Snapshot, query: GoalQuery, names: NameTable) -> dict[str, Any]:
    goals, baseline = snapshot.list_original_names(query.goal), snapshot.select_baseline(query)
    return {
        "rows": build_goal_rows(snapshot.select(query).reconstruction, goals, names),
        "baseline": baseline and build_goal_rows(baseline.reconstruction, goals, names),
    }


def get_breakdown(snapshot: Snapshot, query: BreakdownQuery, names: NameTable) -> dict[str, Any]:
    snapshot.check_key(query.by)
    reconstruction, goals = snapshot.select(query).reconstruction, snapshot.list_original_names(query.goal)
    return build_breakdown(reconstruction, query.by, goals, query.top, names, is_published=False)


def get_comparison(snapshot: Snapshot, query: GoalQuery, names: NameTable) -> dict[str, Any]:
    current, baseline = snapshot.select(query), snapshot.select_baseline(query)
    if baseline is None:
        raise UsageError("compare needs a baseline: give the parameter compare")
    sizes = {"visits": current.summary["visits"], "baseline_visits": baseline.summary["visits"]}
    if not all(sizes.values()):
        return sizes | {"rows": [], "is_truncated": False}
    # Cohorts differ by definition in the keys that define them.
    filters = {*current.scope.filters} ^ {*baseline.scope.filters} or (
        current.scope.filters if baseline.scope.is_inverted else ()
    )
    table = compute_comparison(
        baseline.reconstruction,
        current.reconstruction,
        [
            goal
            for goal in snapshot.list_original_names(query.goal)
            if is_known_goal(current.reconstruction, goal)
        ],
        omitted_kinds=find_omitted_kinds(filters),
    )
    rows = table.head(MAX_TABLE_ROWS).to_dicts()
    for row in rows:
        is_source = row["kind"] == "source"
        row["pages"] = (
            format_values(pl.Series(row["pages"], dtype=pl.String)).to_list()
            if is_source
            else names.intern_names(row["pages"])
        )
    return sizes | {"rows": rows, "is_truncated": len(table) > MAX_TABLE_ROWS}
