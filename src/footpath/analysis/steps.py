"""Steps of funnels and goals: the page views or form submissions that match a pattern."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.analysis.errors import check_log_data
from footpath.analysis.page_lookup import UnknownPageError, find_counted_name, resolve_pages
from footpath.model.events import MIN_ERROR_STATUS
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import Int64Array, pack_pairs

_SUBMISSION = re.compile(r"\s*POST\s+(\S.*)", re.IGNORECASE | re.DOTALL)
_VIEW_RANK = np.array([np.iinfo(np.int32).max])  # A view follows the submissions that have its `row`.


class StepEvents(NamedTuple):
    """The occurrences of a step in one part, in order."""

    position: Int64Array  # Orders the occurrences of all steps.
    row: Int64Array  # The number of the part's views that precede it. For a view, this is its own row.
    visit: Int64Array
    time: Int64Array


class Step(NamedTuple):
    name: str  # What is counted, which differs from the given name if a page is renamed or grouped.
    find_events: Callable[[Part], StepEvents]
    is_submission: bool


class UnknownFormError(UnknownPageError):
    """No form submission matches `given`. `nearest` has the most similar pages that forms were sent to."""

    def __str__(self) -> str:
        hint = f"the nearest are {', '.join(self.nearest)}" if self.nearest else "the log has none"
        return f"no form submission matches {self.given!r}; {hint}"


def resolve_step(text: str, reconstruction: Reconstruction) -> Step:
    """Return the step `text`: a page, a URL or a pattern, perhaps after `POST`.

    Raise `UnknownPageError` if nothing in the log matches it.
    """
    clickstream = reconstruction.clickstream
    text = text.encode(errors="replace").decode()  # Polars rejects lone surrogates.
    if (
        match := _SUBMISSION.fullmatch(text)
    ) and text not in clickstream.pages:  # A table's names are free text.
        return _resolve_submission(match[1], reconstruction)
    is_match = resolve_pages(text, clickstream)

    def find_views(part: Part) -> StepEvents:
        rows = np.flatnonzero(is_match.take(part.views.page))
        visits = part.visits.offsets.searchsorted(rows, "right") - 1
        return StepEvents(pack_pairs(rows, _VIEW_RANK), rows, visits, part.views.time.take(rows))

    return Step(find_counted_name(text, is_match, clickstream.pages), find_views, is_submission=False)


def _resolve_submission(query: str, reconstruction: Reconstruction) -> Step:
    clickstream, events = reconstruction.clickstream, reconstruction.clickstream.events
    check_log_data(clickstream, events, "form submissions")
    assert events is not None
    is_form = np.zeros(len(events.pages), np.bool_)
    for records in clickstream.context.spill_store.iter_releasing(events.parts):
        is_form[records["page"][records["is_posted"]]] = True
    forms, is_match = events.pages.filter(is_form), np.zeros_like(is_form)
    try:
        is_match[is_form] = resolve_pages(query, clickstream, forms)
    except UnknownPageError as error:
        raise UnknownFormError(query, error.nearest) from None

    def find_submissions(part: Part) -> StepEvents:
        table = reconstruction.get_events(part).with_row_index("rank")
        table = table.filter(is_match.take(table["page"]), "is_posted", pl.col("status") < MIN_ERROR_STATUS)
        rank, row, visit, time = (
            column.to_numpy() for column in table.select("rank", "next_row", "visit", "time").cast(pl.Int64)
        )
        return StepEvents(pack_pairs(row, rank), row, visit, time)

    return Step(
        f"POST {find_counted_name(query, is_match, events.pages)}", find_submissions, is_submission=True
    )
