"""Assigns errors and form submissions to visits."""

import numpy as np
import polars as pl

from footpath.model.events import EVENT
from footpath.runtime.arrays import RecordArray
from footpath.runtime.durations import MAX_DURATION, MINUTE
from footpath.visits.part import Part

NO_VISIT = -1
_DEFAULT_MAX_GAP = 30 * MINUTE  # For a split without a stay limit.


def assign_events(events: RecordArray, whole_part: Part, stay_limit: int) -> pl.DataFrame:
    """Return the `EVENT` records of `whole_part` as a table, with the index of each one's `visit`.

    An event belongs to the visit of its visitor's nearest view, or to `NO_VISIT` beyond the `stay_limit`.
    """
    views, visit_offsets = whole_part.visits
    next_rows, max_gap = events["next_row"], _DEFAULT_MAX_GAP if stay_limit == MAX_DURATION else stay_limit
    has_previous = next_rows > views.visitor_offsets[events["visitor"]]
    has_next = next_rows < views.visitor_offsets[events["visitor"] + 1]
    previous_gaps = np.where(has_previous, events["time"] - views.time[next_rows - 1], MAX_DURATION)
    next_gaps = np.where(has_next, views.time.take(next_rows, mode="clip") - events["time"], MAX_DURATION)
    visits = np.searchsorted(visit_offsets, next_rows - (previous_gaps <= next_gaps), "right") - 1
    visits[np.minimum(previous_gaps, next_gaps) >= max_gap] = NO_VISIT
    return build_event_table(events).with_columns(visit=visits.astype(np.int32))


def build_event_table(events: RecordArray) -> pl.DataFrame:
    """Return `EVENT` records as a table."""
    return pl.DataFrame({name: np.ascontiguousarray(events[name]) for name in EVENT.names or ()})


def select_events(events: pl.DataFrame, part: Part) -> pl.DataFrame:
    """Return the `events` of `assign_events` that are in the visits of `part`, with its local indices."""
    if (original := part.original_indices) is None:
        return events.filter(pl.col("visit") != NO_VISIT)
    events = events.filter(np.isin(events["visit"], original.visits))
    originals = {"visitor": original.visitors, "visit": original.visits, "next_row": original.rows}
    return events.with_columns(
        pl.Series(name, np.searchsorted(indices, events[name]), pl.Int32)
        for name, indices in originals.items()
    )


def select_exit_events(events: pl.DataFrame, part: Part) -> pl.DataFrame:
    """Return the `events` of `select_events` that end a visit: no view or event of the visit follows them."""
    is_after_views = events["next_row"] == part.visits.offsets[events["visit"].to_numpy() + 1]
    return events.filter(is_after_views & events["visit"].is_last_distinct())
