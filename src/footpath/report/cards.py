"""The statistics on a page's card, apart from its chains: entries, exits, sources and time on page."""

from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from footpath.analysis.accumulators import ArraySum, KeyCounter
from footpath.analysis.counting import count_rows, merge_counts
from footpath.analysis.ranking import select_top_keys
from footpath.model.clickstream import FIRST_SOURCE, NO_REFERRER
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.report.labels import Labels
from footpath.report.names import format_hosts
from footpath.runtime.arrays import Int64Array, pack_pairs, unpack_pairs
from footpath.runtime.durations import MILLISECOND, SECOND

_DWELL_BIN_EDGES = (5, 10, 30, 60, 120, 300, 600)  # Of the histogram of time on page, in seconds.
_DWELL_BIN_COUNT = len(_DWELL_BIN_EDGES) + 1
_DWELL_BIN_BY_SECONDS = np.searchsorted(
    _DWELL_BIN_EDGES, np.arange(_DWELL_BIN_EDGES[-1] + 1), "right"
).astype(np.int32)
_MAX_SOURCES = 1000
_MAX_SOURCE_ROWS = 12_000
_MAX_SOURCES_PER_PAGE = 8


def build_card_data(reconstruction: Reconstruction, labels: Labels) -> dict[str, Any]:
    """Return columns indexed by label. Time on page ends at the visit's next view, so an exit has none."""
    # Label n is counted in slot n + 1. Slot 0 collects the views to ignore, such as those without a label.
    slot_count = len(labels.names) + 1
    direct_arrivals, referred_arrivals = ArraySum(slot_count), KeyCounter()

    def count_visits(part: Part) -> Int64Array:
        """Return, by slot, rows of entries, exits, total milliseconds, and views in each dwell time bin."""
        views, visit_offsets = part.visits
        entry_rows, exit_rows = visit_offsets[:-1], visit_offsets[1:] - 1
        slot = labels.label_by_page.take(views.page) + 1
        entries = np.bincount(slot[entry_rows], minlength=slot_count)
        exits = np.bincount(slot[exit_rows], minlength=slot_count)
        slot[exit_rows] = 0
        dwell_time = np.diff(views.time, append=0)
        milliseconds = np.bincount(slot, dwell_time // MILLISECOND, slot_count).astype(np.int64)
        dwell_bin = _DWELL_BIN_BY_SECONDS.take(dwell_time // SECOND, mode="clip")
        histogram = np.bincount(dwell_bin * slot_count + slot, minlength=_DWELL_BIN_COUNT * slot_count)
        return np.array([entries, exits, milliseconds, *histogram.reshape(_DWELL_BIN_COUNT, slot_count)])

    def count_arrivals(part: Part, parents: Parents) -> None:
        rows = np.flatnonzero(parents.parent < 0)
        label, referrer = labels.label_by_page[part.views.page[rows]], part.views.referrer[rows]
        direct_arrivals.add(np.bincount(label[referrer == NO_REFERRER] + 1, minlength=slot_count))
        is_referred = (referrer <= FIRST_SOURCE) & (label >= 0)
        keys = pack_pairs(label[is_referred], FIRST_SOURCE - referrer[is_referred])
        referred_arrivals.add(count_rows(key=keys))

    entries, exits, milliseconds, *histogram = reduce(np.add, reconstruction.iter_visits(count_visits))[:, 1:]
    mean_seconds = milliseconds / 1000 / np.maximum(sum(histogram), 1)
    reconstruction.map_parents(count_arrivals)
    return {
        "entries": entries.tolist(),
        "exits": exits.tolist(),
        "direct": direct_arrivals.counts[1:].tolist(),
        "mean_seconds": pl.Series(mean_seconds)
        .round()
        .cast(pl.Int64)
        .set(pl.Series(np.sum(histogram, axis=0) == 0), None)
        .to_list(),
        "dwell_edges": _DWELL_BIN_EDGES,
        "dwell_counts": [counts.tolist() for counts in histogram],
        "sources": _build_source_data(referred_arrivals.to_frame(), reconstruction.clickstream.sources),
    }


def _build_source_data(arrivals: pl.DataFrame, hosts: pl.Series) -> dict[str, Any]:
    """Return the top sources of each page, from `arrivals` counted by packed pair of label and source ID."""
    label, source_id = unpack_pairs(arrivals["key"])
    arrivals = arrivals.select("count", page=label, key=source_id)
    source_totals = merge_counts([arrivals.drop("page")])
    top_sources = select_top_keys(source_totals, hosts, _MAX_SOURCES).with_row_index("host")
    rows = (
        arrivals.join(top_sources.select("key", "host"), on="key")
        .sort("count", "page", "host", descending=[True, False, False])
        .filter(pl.int_range(pl.len()).over("page") < _MAX_SOURCES_PER_PAGE)
        .head(_MAX_SOURCE_ROWS)
    )
    return {"hosts": format_hosts(top_sources["name"]), **rows.drop("key").to_dict(as_series=False)}
