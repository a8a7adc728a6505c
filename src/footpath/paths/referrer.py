"""The `referrer` method (h-ref): a view's parent is the latest earlier view of its referrer."""

import numpy as np

from footpath.paths.method import MethodContext, Parents
from footpath.paths.trees import TreeMethod
from footpath.runtime.arrays import Int32Array, Int64Array
from footpath.runtime.jit import kernel
from footpath.runtime.progress import logger
from footpath.visits.split import Visits


class Referrer(TreeMethod):
    """Trusts every referrer, and treats a view without one as an entry."""

    def __init__(self, context: MethodContext) -> None:
        super().__init__(context)
        if context.options.method == "referrer" and not context.clickstream.has_referrers:
            logger.warning("No view has a page of the site as its referrer, so each is a path of its own.")

    def find_parents(self, visits: Visits) -> Parents:
        parent = find_referrer_parents(visits, len(self.context.clickstream.pages))
        return Parents(parent, np.ones(len(parent), np.float32))


def find_referrer_parents(visits: Visits, page_count: int) -> Int32Array:
    """Return, for each view, the row of the latest view of its referrer in the same visit, or -1."""
    views = visits.views
    parent, latest_view_of_page = np.empty_like(views.page), np.full(page_count, -1, np.int32)
    _fill_referrer_parents(visits.offsets, views.page, views.referrer, latest_view_of_page, parent)
    if len(rows := np.flatnonzero(views.referrer_distance)):
        rows = rows[views.referrer[rows] >= 0]  # An evaluation may have hidden some referrers.
        exact_parents = rows - views.referrer_distance[rows]
        visit_starts = visits.offsets[np.searchsorted(visits.offsets, rows, "right") - 1]
        parent[rows] = np.where(exact_parents >= visit_starts, exact_parents, -1)
    return parent


@kernel
def _fill_referrer_parents(
    visit_offsets: Int64Array,
    page: Int32Array,
    referrer: Int32Array,
    latest_view_of_page: Int32Array,
    parent: Int32Array,
) -> None:
    for visit in range(len(visit_offsets) - 1):
        for view in range(visit_offsets[visit], visit_offsets[visit + 1]):
            referrer_view = latest_view_of_page[referrer[view]] if referrer[view] >= 0 else -1
            parent[view] = referrer_view if referrer_view >= visit_offsets[visit] else -1
            latest_view_of_page[page[view]] = view
