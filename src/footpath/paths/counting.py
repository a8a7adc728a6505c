"""Counts the pages in all paths before any path is listed, and enforces `--max-listed`."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from footpath.paths.method import LazyPaths, Method, Parents
from footpath.paths.parts import Part
from footpath.runtime.durations import SECOND
from footpath.runtime.errors import LimitError

_TREE_METHOD_NAMES = ("auto", "referrer", "time")  # They give at most one path for each view.


class _PartCount(NamedTuple):
    """The number of pages in the paths of one part."""

    part: Part
    page_count: float
    max_visit_page_count: float
    largest_visit: int  # The local index of the visit with `max_visit_page_count`.
    list_paths: LazyPaths


def prepare_path_listing(
    method: Method, parts: Sequence[Part], get_parents: Callable[[Part], Parents]
) -> list[LazyPaths]:
    """Return a function for each part that lists its paths. Raise `LimitError` if they are too many."""
    limit = method.context.max_listed_pages
    page_counts: list[float] = []  # Shared by the threads, so that they skip parts once it exceeds `limit`.

    def count_part(part: Part) -> _PartCount | None:
        if sum(page_counts) > limit:
            return None
        pages_per_visit, list_paths = method.count_paths(part.visits, lambda: get_parents(part))
        page_count = float(pages_per_visit.sum())
        page_counts.append(page_count)
        largest_visit = int(pages_per_visit.argmax()) if page_count else 0
        return _PartCount(part, page_count, pages_per_visit.max(initial=0), largest_visit, list_paths)

    results = method.context.clickstream.context.map_parallel(count_part, parts, "Counting paths")
    counts = [count for count in results if count is not None]
    if sum(page_counts) > limit:
        raise LimitError(
            _describe_excess(counts, limit), limit, _format_advice(method.context.options.method)
        )
    return [count.list_paths for count in counts]


def _describe_excess(counts: list[_PartCount], limit: int) -> str:
    """Describe the total and the largest visit of the first parts that together exceed `limit`."""
    total, largest = 0.0, counts[0]
    for count in counts:
        total += count.page_count
        if count.max_visit_page_count > largest.max_visit_page_count:
            largest = count
        if total > limit:  # Whether later parts were counted depends on thread timing.
            break
    visit = _describe_visit(largest.part, largest.largest_visit)
    if largest.max_visit_page_count == inf:
        return f"the paths of {visit} alone hold {limit + 1:,} pages or more"
    return (
        f"the paths hold {total:,.0f} pages or more, {largest.max_visit_page_count:,.0f} of them in {visit}"
    )


def _describe_visit(part: Part, visit: int) -> str:
    [visit_id] = part.get_visit_ids(np.array([visit]))
    first, end = part.visits.offsets[visit : visit + 2]
    start_time = np.datetime64(int(part.views.time[first]) // SECOND, "s")
    return f"visit {visit_id} ({end - first:,} views from {start_time}Z)"


def _format_advice(method_name: str) -> str:
    method_advice = (
        "" if method_name in _TREE_METHOD_NAMES else "choose --method auto, which gives fewer paths; "
    )
    return (
        f"Cut shorter visits with --split, such as stay:5m+duration:15m; {method_advice}"
        "use `views`, which gives each view's parent; or raise --max-listed if memory allows."
    )
