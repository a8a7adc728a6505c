"""Exact flows of any depth: the columns of a Sankey diagram, computed one click at a time from the parents."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from footpath.analysis.counting import merge_counts
from footpath.analysis.ranking import select_top_keys
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array
from footpath.runtime.jit import kernel

DEFAULT_BRANCH_COUNT = 6
_ARRIVALS = -2  # The label of the root that stands for all arrivals. -1 is that of a page without a label.
_MIN_TREND_Z_SCORE = 3.0  # A diagram has dozens of nodes, so a lower bound would colour some by chance.

type Node = dict[str, Any]


class FlowRequest(NamedTuple):
    is_root: BoolArray | None  # By page ID. None starts from all arrivals.
    is_end: BoolArray | None  # By page ID. If given, only routes to these pages are counted.
    is_forward: bool
    step_count: int
    label_by_page: Int32Array  # A node is a label: a page, or a section.
    label_names: pl.Series
    followed_labels: Mapping[int, int]  # By step.
    branch_counts: Mapping[int, int]  # By step.


class _Frontier(NamedTuple):
    """The views of one part that a column has reached."""

    rows: Int64Array  # In a backward flow, a view occurs once for each root view that descends from it.
    source: Int32Array  # The index of the node in the previous column that each came from.
    label: Int32Array


class _Traversal:
    """Advances through the trees of one reconstruction, a column at a time."""

    def __init__(self, reconstruction: Reconstruction, request: FlowRequest) -> None:
        self._reconstruction, self._request = reconstruction, request
        self._frontiers: dict[int, _Frontier] = {}
        self._weights: dict[int, Int32Array] = {}  # The click count of each view or, with an end, its routes.

    def start(self) -> pl.DataFrame:
        """Move to the root. Return the `count` and the outcomes of its views, by `source` and `label`."""
        return _merge_link_counts(self._reconstruction.map_parents(self._start_part))

    def advance(self, node_by_label: Mapping[int, int]) -> pl.DataFrame:
        """Move one click on from the labels in `node_by_label`, and return counts as `start` does."""
        nodes = np.full(len(self._request.label_names) + 2, -1, np.int32)  # Negative labels index the end.
        nodes[list(node_by_label)] = list(node_by_label.values())
        return _merge_link_counts(
            self._reconstruction.map_parents(lambda part, parents: self._advance_part(part, parents, nodes))
        )

    def _start_part(self, part: Part, parents: Parents) -> pl.DataFrame:
        request, page, parent = self._request, part.views.page, parents.parent
        # Row -1, the parent of every arrival, indexes the extra last element of these arrays.
        is_root = np.zeros(len(page) + 1, np.bool_)
        if request.is_root is None:
            is_root[-1] = True
        else:
            is_root[:-1] = request.is_root.take(page)
        if request.is_end is None:
            weights = np.roll(np.bincount(parent + 1, minlength=len(page) + 1), -1).astype(np.int32)
            root_counts = weights if request.is_root is None else None
        else:
            weights, root_counts = np.zeros((2, len(page) + 1), np.int32)
            _count_routes(parent, is_root, request.is_end.take(page), is_root.copy(), weights, root_counts)
            is_root &= root_counts > 0
        self._weights[part.index] = self._reconstruction.clickstream.context.spill_store.put_array(weights)
        rows = np.flatnonzero(is_root)
        zeros = np.zeros(len(rows), np.int32)
        self._frontiers[part.index] = frontier = _Frontier(rows, zeros, zeros + _ARRIVALS)
        return self._count_frontier(frontier, parent, weights, root_counts)

    def _advance_part(self, part: Part, parents: Parents, node_by_label: Int32Array) -> pl.DataFrame:
        request, page, parent = self._request, part.views.page, parents.parent
        frontier, weights = self._frontiers[part.index], self._weights[part.index]
        source = node_by_label[frontier.label]
        if request.is_forward:
            source_by_row = np.full(len(page) + 1, -1, np.int16)
            source_by_row[frontier.rows] = source
            rows = np.flatnonzero(source_by_row.take(parent) >= 0)
            if request.is_end is not None:
                rows = rows[weights[rows] > 0]
            source = source_by_row[parent[rows]].astype(np.int32)
        else:
            rows = parent[frontier.rows].astype(np.int64)
            is_kept = (source >= 0) & (rows >= 0)
            rows, source = rows[is_kept], source[is_kept]
        frontier = _Frontier(rows, source, request.label_by_page[page[rows]])
        counts = self._count_frontier(frontier, parent, weights, None if request.is_end is None else weights)
        if request.is_end is not None:  # A route stops at its end.
            is_open = ~request.is_end[page[rows]]
            frontier = _Frontier(rows[is_open], source[is_open], frontier.label[is_open])
        self._frontiers[part.index] = frontier
        return counts

    def _count_frontier(
        self, frontier: _Frontier, parent: Int32Array, weights: Int32Array, counts: Int32Array | None
    ) -> pl.DataFrame:
        """Each view counts once, or as many times as `counts` says. Only the former have outcomes."""
        rows = frontier.rows
        columns: dict[str, Any] = {"count": np.ones(len(rows), np.int32) if counts is None else counts[rows]}
        if counts is None and self._request.is_forward:
            is_leaf = weights[rows] == 0
            is_followed_by_click = (parent.take(rows + 1, mode="clip") >= 0) & (rows + 1 < len(parent))
            columns |= {
                "clicks": weights[rows],
                "back": is_leaf & is_followed_by_click,
                "left": is_leaf & ~is_followed_by_click,
            }
        elif counts is None:
            columns["arrived"] = parent[rows] < 0
        frame = pl.DataFrame({"source": frontier.source, "label": frontier.label, **columns})
        return frame.group_by("source", "label").sum().cast(pl.Int64)


def _merge_link_counts(part_counts: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(part_counts).group_by("source", "label").sum()


def compute_flow(
    reconstruction: Reconstruction, baseline: Reconstruction | None, request: FlowRequest
) -> list[list[Node]]:
    """Return a list of nodes for each step. A page's node has its `label`, and the root has None.

    With a `baseline`, each node also has that one's count for the same chain of nodes, and a `trend`.
    """
    traversals = [_Traversal(each, request) for each in (reconstruction, baseline) if each is not None]
    columns_by_traversal = [[[_build_root(traversal.start(), request)]] for traversal in traversals]
    source_by_label = {_ARRIVALS: 0}
    for step in range(1, request.step_count + 1):
        counts = [traversal.advance(source_by_label) for traversal in traversals]
        labels = _select_labels(counts, request, step)
        for columns, traversal_counts in zip(columns_by_traversal, counts, strict=True):
            sources = {index: columns[-1][index] for index in source_by_label.values()}
            columns.append(_build_column(traversal_counts, labels, sources, request))
        followed_label = request.followed_labels.get(step)
        source_by_label = {}
        for index, label in enumerate(labels):
            node = columns_by_traversal[0][-1][index]
            node["is_followed"] = label == followed_label
            if label == followed_label or followed_label not in labels:
                source_by_label[label] = index
        if not source_by_label:
            break
    if baseline is not None:
        _add_trends(*columns_by_traversal)
    root_column, *later_columns = columns_by_traversal[0]
    # Only endings can be empty. They are last in a column and never a source, so no index changes.
    later_columns = [
        [node for node in nodes if node["count"] or node.get("baseline_count")] for nodes in later_columns
    ]
    return [root_column, *filter(None, later_columns)]


def _build_root(counts: pl.DataFrame, request: FlowRequest) -> Node:
    totals = counts.drop("source", "label").sum().row(0, named=True)
    return {"kind": "arrivals" if request.is_root is None else "page", "label": None, **totals, "links": []}


def _select_labels(counts: list[pl.DataFrame], request: FlowRequest, step: int) -> list[int]:
    """Return the most frequent labels, then the followed one and the ends of routes if they are rarer.

    A label ranks by its highest share in any of `counts`, so that a branch that has vanished is shown too.
    """
    count = pl.col("count")
    shares = (
        merge_counts([each.select(count, key="label")]).select(count / count.sum(), "key") for each in counts
    )
    totals = pl.concat(shares).filter(pl.col("key") >= 0).group_by("key").max()
    branch_count = request.branch_counts.get(step, DEFAULT_BRANCH_COUNT)
    labels = select_top_keys(totals, request.label_names, branch_count)["key"].to_list()
    required = [request.followed_labels.get(step, -1)]
    if request.is_end is not None:
        required += np.unique(request.label_by_page[request.is_end])[:DEFAULT_BRANCH_COUNT].tolist()
    return list(dict.fromkeys([*labels, *(label for label in required if label in totals["key"])]))


def _build_column(
    counts: pl.DataFrame, labels: list[int], sources: dict[int, Node], request: FlowRequest
) -> list[Node]:
    """Return a node for each of `labels`, then Other, then the endings of the `sources`."""
    is_named = pl.col("label").is_in(labels)
    totals: dict[int, Counter[str]] = defaultdict(
        lambda: Counter(dict.fromkeys(counts.drop("source", "label").columns, 0))
    )
    links: dict[int, dict[int, int]] = defaultdict(dict)
    for row in counts.filter(is_named).sort("source").iter_rows(named=True):
        label, source = row.pop("label"), row.pop("source")
        links[label][source] = row["count"]
        totals[label].update(row)

    def create_node(kind: str, link_counts: dict[int, int], **properties: Any) -> Node:
        link_list = [{"source": source, "count": count} for source, count in link_counts.items() if count]
        return {"kind": kind, "count": sum(link_counts.values()), "links": link_list, **properties}

    others = counts.filter(~is_named)
    other_links = dict(others.group_by("source").agg(pl.sum("count")).sort("source").rows())
    hidden_count = others.filter(pl.col("label") >= 0)["label"].n_unique()
    endings = ("back", "left") if request.is_forward else ("arrived",)
    return [
        *(create_node("page", links[label], label=label, **totals[label]) for label in labels),
        create_node("other", other_links, hidden_page_count=hidden_count),
        *(
            create_node(kind, {index: node.get(kind, 0) for index, node in sources.items()})
            for kind in endings
        ),
    ]


def _add_trends(columns: list[list[Node]], baseline_columns: list[list[Node]]) -> None:
    """Compare each node's share of the views that its column flows from, by a two-proportion z-test."""
    columns[0][0]["baseline_count"] = baseline_columns[0][0]["count"]
    for step in range(1, len(columns)):
        pages = [index for index, node in enumerate(columns[step - 1]) if "label" in node]
        sources = [index for index in pages if columns[step - 1][index].get("is_followed")] or pages
        total, baseline_total = (
            sum(each[step - 1][index]["count"] for index in sources) for each in (columns, baseline_columns)
        )
        for node, baseline_node in zip(columns[step], baseline_columns[step], strict=True):
            count, baseline_count = node["count"], baseline_node["count"]
            node |= {"baseline_count": baseline_count, "baseline_share": None, "trend": None}
            if total and baseline_total:
                node["baseline_share"] = baseline_count / baseline_total
                pooled_share = (count + baseline_count) / (total + baseline_total)
                # A view can be clicked several times, so a share can exceed 1. Such counts are Poisson-like.
                variance = pooled_share * (1 - pooled_share if pooled_share < 1 else 1)
                difference = count / total - node["baseline_share"]
                if abs(difference) > _MIN_TREND_Z_SCORE * math.sqrt(
                    variance * (1 / total + 1 / baseline_total)
                ):
                    node["trend"] = "up" if difference > 0 else "down"


@kernel
def _count_routes(
    parent: Int32Array,
    is_root: BoolArray,
    is_end: BoolArray,
    is_open: BoolArray,
    click_routes: Int32Array,
    root_routes: Int32Array,
) -> None:
    """Count the routes through the click to each view, and those that start at each root.

    A route is a chain of clicks from a root to an end, with neither in between. `is_open` starts as `is_root`.
    """
    for view in range(len(parent)):
        is_open[view] |= is_open[parent[view]] and not is_end[view]
    for view in range(len(parent) - 1, -1, -1):
        if is_open[parent[view]]:
            if is_end[view]:
                click_routes[view] = 1
            if is_root[parent[view]]:
                root_routes[parent[view]] += click_routes[view]
            else:
                click_routes[parent[view]] += click_routes[view]
