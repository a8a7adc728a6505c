"""`errors`: the page requests of people that failed, with the page or site that had the link."""

import polars as pl

from footpath.model.clickstream import Clickstream
from footpath.model.events import MIN_ERROR_STATUS
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.errors import UsageError
from footpath.visits.events import build_event_table, select_exit_events

_KEYS = ("page", "status", "referrer")


def check_log_data(clickstream: Clickstream, data: object, description: str) -> None:
    """Raise `UsageError` if `data`, which only logs give, is None. `description` is a plural noun."""
    if data is None:
        if clickstream.options.tracked:
            raise UsageError(f"the tracker records no {description}; read the log without --tracked")
        raise UsageError(
            f"{'a table' if clickstream.is_table else 'a store'} has no {description}; read the logs"
        )


def compute_errors(reconstruction: Reconstruction, top: int | None = None) -> pl.DataFrame:
    """Return the `top` errors by visitors: page, status, referrer, visitors, requests, exits.

    `exits` counts the visits that ended there. Without a filter, errors outside any visit are included.
    """
    events, is_filtered = reconstruction.clickstream.events, reconstruction.unfiltered is not reconstruction
    check_log_data(reconstruction.clickstream, events, "failed requests")
    assert events is not None

    def count_part(part: Part) -> pl.DataFrame:
        visit_events = reconstruction.get_events(part)
        all_events = visit_events if is_filtered else build_event_table(events.parts[part.index])
        return _count_errors(all_events, select_exit_events(visit_events, part))

    counts = reconstruction.map_visits(count_part)
    if not is_filtered:
        other_events = build_event_table(events.without_views)
        counts.append(_count_errors(other_events, other_events.clear()))
    # No visitor is in two parts, so the counts of visitors add up.
    table = pl.concat(counts).group_by(_KEYS).sum().cast(pl.Int64)
    table = table.with_columns(
        page=events.pages.gather(table["page"]), referrer=events.referrers.gather(table["referrer"])
    )
    return table.sort(-pl.col("visitors"), -pl.col("requests"), *_KEYS).slice(0, top)


def _count_errors(events: pl.DataFrame, exit_events: pl.DataFrame) -> pl.DataFrame:
    errors = events.filter(pl.col("status") >= MIN_ERROR_STATUS)
    counts = errors.group_by(_KEYS).agg(visitors=pl.col("visitor").n_unique(), requests=pl.len())
    return counts.join(exit_events.group_by(_KEYS).len("exits"), on=_KEYS, how="left").fill_null(0)
