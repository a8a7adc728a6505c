"""The JSON API's resources. Each takes a query, and returns what the report embeds for the same screen."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from footpath.analysis.accumulators import KeyCounter
from footpath.analysis.counting import count_keys
from footpath.analysis.detours import compute_detours
from footpath.analysis.next import compute_click_distances
from footpath.analysis.page_lookup import find_counted_name
from footpath.analysis.patterns import compute_patterns
from footpath.analysis.prediction import compute_hit_rates
from footpath.analysis.rules import compute_rules
from footpath.analysis.segments import compute_segments
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.report.analyses import (
    MAX_ROWS,
    build_pattern_data,
    build_prefetch_data,
)
from footpath.report.cards import build_card_data
from footpath.report.chains import COUNT_COLUMNS, ChainTrie, count_chains
from footpath.report.contents import build_summary_data
from footpath.report.health import HEALTH_BUILDERS, build_response_time_data
from footpath.report.labels import Labels, label_pages
from footpath.report.names import NameTable
from footpath.report.rankings import build_ranking
from footpath.report.sampling import sample_visits
from footpath.report.timeline import build_timeline_data
from footpath.report.unused import build_unused_data
from footpath.runtime.arrays import pack_pairs, unpack_pairs
from footpath.runtime.errors import UsageError
from footpath.server.conversions import get_breakdown, get_comparison, get_funnel, get_goals
from footpath.server.flows import FlowRequest, compute_flow
from footpath.server.queries import (
    DistanceQuery,
    FlowQuery,
    PageQuery,
    PatternQuery,
    RankingQuery,
    ScopeQuery,
)
from footpath.server.snapshot import Selection, Snapshot

_NEXT_PAGE_COUNT = 3

type Data = dict[str, Any]
type Resource = Callable[[Snapshot, Any, NameTable], Data]


def get_query_type(resource: Resource) -> type[ScopeQuery]:
    """Return the annotation of the `query` parameter of `resource`."""
    query_type: type[ScopeQuery] = inspect.get_annotations(resource)["query"]
    return query_type


def get_totals(snapshot: Snapshot, query: ScopeQuery, names: NameTable) -> Data:
    return build_summary_data(snapshot.select(query).summary)


def get_names(snapshot: Snapshot, query: ScopeQuery, names: NameTable) -> Data:
    views_per_page, sections = snapshot.select(query).reconstruction.views_per_page, snapshot.sections
    pages = label_pages(snapshot.clickstream.pages, views_per_page)
    page_ids = np.flatnonzero(pages.label_by_page >= 0)
    section_by_label = sections.label_by_page[page_ids[pages.label_by_page[page_ids].argsort()]]

    def list_rows(labels: Labels, **columns: Any) -> list[Data]:
        display_names = pl.Series(names.format_names(labels.names), dtype=pl.String)
        return pl.DataFrame({"name": display_names, "views": labels.view_counts, **columns}).to_dicts()

    return {"pages": list_rows(pages, section=section_by_label), "sections": list_rows(sections)}


def get_overview(snapshot: Snapshot, query: ScopeQuery, names: NameTable) -> Data:
    def build_overview(selection: Selection) -> Data:
        summary, scope = selection.summary, selection.scope
        timeline = build_timeline_data(selection.reconstruction, summary, (scope.start, scope.end - 1))
        return {"summary": build_summary_data(summary), "timeline": timeline}

    baseline = snapshot.select_baseline(query)
    return build_overview(snapshot.select(query)) | {"baseline": baseline and build_overview(baseline)}


def get_ranking(snapshot: Snapshot, query: RankingQuery, names: NameTable) -> Data:
    snapshot.check_key(query.by)
    return {
        "rows": build_ranking(
            snapshot.select(query).reconstruction, query.by, query.top, names, is_published=False
        )
    }


def get_flow(snapshot: Snapshot, query: FlowQuery, names: NameTable) -> Data:
    reconstruction, baseline = snapshot.select(query).reconstruction, snapshot.select_baseline(query)
    pages, is_forward = snapshot.clickstream.pages, query.direction == "forward"
    if query.to and not is_forward:
        raise UsageError("to is the end of a forward flow, so it cannot be used with direction=back")
    labels = (
        snapshot.sections
        if query.by == "section"
        else Labels(np.arange(len(pages), dtype=np.int32), pages, snapshot.clickstream.views_per_page)
    )

    def find_label(name: str) -> int | None:
        return labels.names.index_of(snapshot.get_original_name(name))

    def resolve_node(name: str) -> np.ndarray:
        label = find_label(name)
        return snapshot.resolve_pages(name) if label is None else labels.label_by_page == label

    root_name = query.page
    if root_name is None and not is_forward and len(labels.names):
        root_name = labels.names.filter(labels.view_counts == labels.view_counts.max()).sort()[0]
    if root_name is None and not is_forward:
        raise UsageError("a backward flow needs a page, and the log has none")
    followed = {int(step): find_label(name) for step, name in (item.split(":", 1) for item in query.follow)}
    request = FlowRequest(
        is_root=None if root_name is None else resolve_node(root_name),
        is_end=None if query.to is None else resolve_node(query.to),
        is_forward=is_forward,
        step_count=query.steps,
        label_by_page=labels.label_by_page,
        label_names=labels.names,
        followed_labels={step: label for step, label in followed.items() if label is not None},
        branch_counts={int(step): int(count) for step, count in (item.split(":") for item in query.branches)},
    )
    columns = compute_flow(reconstruction, baseline.reconstruction if baseline else None, request)
    end_labels = set() if request.is_end is None else set(labels.label_by_page[request.is_end].tolist())
    for node in (node for nodes in columns for node in nodes):
        if (label := node.pop("label", None)) is not None:
            node |= {"page": names.intern_name(labels.names[label]), "is_end": label in end_labels}
    if root_name is not None and request.is_root is not None:
        counted_name = find_counted_name(snapshot.get_original_name(root_name), request.is_root, pages)
        columns[0][0]["page"] = names.intern_name(counted_name)
    return {"columns": columns}


def _count_pages(reconstruction: Reconstruction, labels: Labels, names: NameTable) -> tuple[list[Data], Data]:
    """Return a row of counts for each label, and the columns of `build_card_data`."""
    cards = build_card_data(reconstruction, labels)
    (chains,) = count_chains(reconstruction, [ChainTrie.from_keys(pl.Series(dtype=pl.Int64), labels)])
    columns = {key: chains[key] for key in COUNT_COLUMNS} | {
        key: cards[key] for key in ("entries", "exits", "direct", "mean_seconds")
    }
    rows = [
        {"page": page} | {key: values[label] for key, values in columns.items()}
        for label, page in enumerate(names.format_names(labels.names))
    ]
    return rows, cards


def get_pages(snapshot: Snapshot, query: ScopeQuery, names: NameTable) -> Data:
    reconstruction = snapshot.select(query).reconstruction
    labels = label_pages(snapshot.clickstream.pages, reconstruction.views_per_page)
    return {"rows": _count_pages(reconstruction, labels, names)[0]}


def get_page(snapshot: Snapshot, query: PageQuery, names: NameTable) -> Data:
    reconstruction, is_match = snapshot.select(query).reconstruction, snapshot.resolve_pages(query.page)
    name = find_counted_name(snapshot.get_original_name(query.page), is_match, snapshot.clickstream.pages)
    view_count = reconstruction.views_per_page[is_match].sum(keepdims=True)
    labels = Labels(is_match.astype(np.int32) - 1, pl.Series([name]), view_count)
    (row,), cards = _count_pages(reconstruction, labels, names)
    sources = cards["sources"]
    # Percentiles of several pages cannot be combined.
    times = build_response_time_data(reconstruction, labels) if is_match.sum() == 1 else None
    return row | {
        "sources": [
            {"host": sources["hosts"][host], "count": count}
            for host, count in zip(sources["host"], sources["count"], strict=True)
        ],
        "response_time": {key: values[0] for key, values in times.items()}
        if times and times["label"]
        else None,
        "dwell_edges": cards["dwell_edges"],
        "dwell_counts": [count for (count,) in cards["dwell_counts"]],
    }


def get_next_pages(snapshot: Snapshot, query: ScopeQuery, names: NameTable) -> Data:
    reconstruction, pages, clicks = (
        snapshot.select(query).reconstruction,
        snapshot.clickstream.pages,
        KeyCounter(),
    )
    labels = label_pages(pages, reconstruction.views_per_page)

    def count_clicks(part: Part, parents: Parents) -> None:
        page, rows = part.views.page, np.flatnonzero(parents.parent >= 0)
        keys = pack_pairs(labels.label_by_page[page[parents.parent[rows]]], page[rows])
        clicks.add(count_keys(keys[keys >= 0]))

    reconstruction.map_parents(count_clicks)
    counts = clicks.to_frame()
    label, target = unpack_pairs(counts["key"])
    top_clicks = (
        counts.select("count", label=label, page=pages.gather(target))
        .sort(-pl.col("count"), "page")
        .filter(pl.int_range(pl.len()).over("label") < _NEXT_PAGE_COUNT)
    )
    rows: list[Data] = [row | {"next": []} for row in _count_pages(reconstruction, labels, names)[0]]
    for click in names.encode_rows(top_clicks):
        rows[click.pop("label")]["next"].append(click)
    return {"rows": [row for row in rows if row["clicks"]]}


def get_distances(snapshot: Snapshot, query: DistanceQuery, names: NameTable) -> Data:
    page, to = snapshot.get_original_name(query.page), snapshot.get_original_name(query.to)
    return {"rows": compute_click_distances(snapshot.select(query).reconstruction, [page], to).to_dicts()}


def get_patterns(snapshot: Snapshot, query: PatternQuery, names: NameTable) -> Data:
    reconstruction, key = snapshot.select(query).reconstruction, "gapped" if query.gaps else "patterns"
    patterns = compute_patterns(reconstruction, gaps=query.gaps, top=MAX_ROWS[key])
    tables = (patterns.clear(), patterns) if query.gaps else (patterns, patterns.clear())
    rows = build_pattern_data(reconstruction, *tables, sample_visits(reconstruction), names)[key]
    return {"rows": rows, "is_truncated": len(rows) >= MAX_ROWS[key]}


def get_prefetch(snapshot: Snapshot, query: ScopeQuery, names: NameTable) -> Data:
    return build_prefetch_data(snapshot.select(query).reconstruction, names)


def get_rules(snapshot: Snapshot, query: ScopeQuery, names: NameTable) -> Data:
    rows = names.encode_rows(compute_rules(snapshot.select(query).reconstruction))
    return {"rows": rows, "is_truncated": len(rows) >= MAX_ROWS["rules"]}


def get_unused(snapshot: Snapshot, query: ScopeQuery, names: NameTable) -> Data:
    if (data := build_unused_data(snapshot.select(query).reconstruction, names)) is None:
        raise UsageError("unused needs the site's links: start the server with --links")
    return data


def _create_table_resource(compute_table: Callable[[Reconstruction], pl.DataFrame]) -> Resource:
    def get_table(snapshot: Snapshot, query: ScopeQuery, names: NameTable) -> Data:
        return {"rows": names.encode_rows(compute_table(snapshot.select(query).reconstruction))}

    return get_table


def _create_health_resource(build_data: Callable[[Reconstruction, NameTable, bool], Data]) -> Resource:
    def get_data(snapshot: Snapshot, query: ScopeQuery, names: NameTable) -> Data:
        return build_data(snapshot.select(query).reconstruction, names, False)

    return get_data


RESOURCES: dict[str, Resource] = {
    "totals": get_totals,
    "names": get_names,
    "overview": get_overview,
    "ranking": get_ranking,
    "flow": get_flow,
    "pages": get_pages,
    "page": get_page,
    "next": get_next_pages,
    "distances": get_distances,
    "hit-rate": _create_table_resource(compute_hit_rates),
    "patterns": get_patterns,
    "funnel": get_funnel,
    "goals": get_goals,
    "breakdown": get_breakdown,
    "compare": get_comparison,
    "detours": _create_table_resource(compute_detours),
    "prefetch": get_prefetch,
    "rules": get_rules,
    "segments": _create_table_resource(compute_segments),
    "unused": get_unused,
    **{name: _create_health_resource(build_data) for name, build_data in HEALTH_BUILDERS.items()},
}
