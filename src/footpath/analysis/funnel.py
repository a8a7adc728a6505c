"""`funnel`: how many visits complete some steps, how long each takes, and where the others go."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.analysis.clicks import FAILED, LEFT, classify_view_endings, rank_pages
from footpath.analysis.counting import count_rows, merge_counts
from footpath.analysis.filters import check_attribute_key
from footpath.analysis.rates import build_interval_columns, build_rate
from footpath.analysis.steps import Step, StepEvents, resolve_step
from footpath.options.goals import check_step_order
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, pack_pairs
from footpath.runtime.durations import MAX_DURATION, MILLISECOND, SECOND, parse_duration
from footpath.visits.attributes import NULL_CODE

_MAX_WENT_TO_PAGES = 3
_SENTINEL = np.iinfo(np.int32).max


class Funnel(NamedTuple):
    """With `by`, both tables start with `value`, and `steps` ends with conversion_low and conversion_high."""

    steps: pl.DataFrame  # step, page, visits, share, conversion, median_seconds, dropped, went_to
    dropouts: pl.DataFrame  # step, page, visits, share


class _Attempts(NamedTuple):
    """Passes through the funnel, each from one starting event."""

    visit: Int64Array
    step_count: Int64Array  # The number of completed steps.
    event_indices: list[Int64Array]  # For each step, the event that completed it, if it was completed.


def compute_funnel(
    reconstruction: Reconstruction,
    steps: Sequence[str],
    *,
    by: str | None = None,
    within: str | None = None,
    order: str = "sequential",
) -> Funnel:
    """Return a row for each of `steps`, and a row for each dropout destination.

    `by` is a visit attribute, `within` the maximum duration of all steps, and `order` one of `STEP_ORDERS`.
    """
    check_step_order("order", order)
    time_limit = MAX_DURATION if within is None else parse_duration(within)
    resolved_steps = [resolve_step(step, reconstruction) for step in steps]
    if by is not None:
        check_attribute_key(reconstruction, by)
    values = None if by is None else reconstruction.attributes.get_values(by)
    exit_errors = reconstruction.attributes.get_values("exit_error")

    def count_part(part: Part, parents: Parents) -> tuple[pl.DataFrame, pl.DataFrame]:
        events = [_add_sentinel(step.find_events(part)) for step in resolved_steps]
        attempts = _select_best_attempts(_follow_steps(resolved_steps, events, order, time_limit))
        codes = (
            np.zeros(len(attempts.visit), np.int32)
            if values is None
            else values.get_codes(part)[attempts.visit]
        )
        ends_with_error = exit_errors.get_codes(part) != NULL_CODE
        destinations = _iter_destinations(
            part, parents.parent, ends_with_error, resolved_steps, events, attempts, order
        )
        dropouts = (
            count_rows(code=codes[mask], step=attempts.step_count[mask], page=pages)
            for mask, pages in destinations
        )
        return _count_delays(events, attempts, codes), pl.concat(dropouts)

    delays, dropouts = map(merge_counts, zip(*reconstruction.map_parents(count_part), strict=True))
    dropouts = rank_pages(dropouts, reconstruction.clickstream.pages, ["code", "step"])
    groups = pl.DataFrame({"code": [0]}) if values is None else _rank_values(delays, values.dictionary)
    step_table = _build_step_table(groups, resolved_steps, delays, dropouts)
    dropouts = groups.join(dropouts, "code", maintain_order="left_right").rename({"count": "visits"})
    if values is None:
        step_table = step_table.drop("conversion_low", "conversion_high")
    return Funnel(step_table.drop("code"), dropouts.drop("code"))


def _add_sentinel(events: StepEvents) -> StepEvents:
    """Append an event that follows all others and is in no visit, so that every search finds one."""
    return StepEvents._make(np.append(column, _SENTINEL) for column in events)


def _follow_steps(
    steps: Sequence[Step], events: Sequence[StepEvents], order: str, time_limit: int
) -> _Attempts:
    """Return an attempt for each event that may start the funnel. It takes the earliest event of each step."""
    candidates = zip(*(events if order == "any" else events[:1]), strict=True)
    starts = StepEvents._make(np.concatenate([column[:-1] for column in columns]) for columns in candidates)
    selected = np.argsort(starts.position, stable=True)
    if order != "strict" and time_limit == MAX_DURATION:  # No later start can get further than the first.
        selected = selected[np.diff(starts.visit[selected], prepend=-1) > 0]
    position, row, visit, start_time = (column[selected] for column in starts)

    is_active, step_count, event_indices = np.ones(len(visit), np.bool_), np.zeros(len(visit), np.int64), []
    for index, step_events in enumerate(events):
        follows_previous = index > 0 and order != "any"
        found = step_events.position[:-1].searchsorted(position, "right" if follows_previous else "left")
        is_active &= (step_events.visit[found] == visit) & (
            step_events.time[found] - start_time <= time_limit
        )
        if follows_previous and order == "strict":
            is_active &= step_events.row[found] == row + (not steps[index - 1].is_submission)
        if order != "any":
            position, row = step_events.position[found], step_events.row[found]
        step_count += is_active
        event_indices.append(found)
    return _Attempts(visit, step_count, event_indices)


def _select_best_attempts(attempts: _Attempts) -> _Attempts:
    """Return the earliest attempt of each visit among those that complete the most steps."""
    ranking = np.argsort(
        pack_pairs(attempts.visit, len(attempts.event_indices) - attempts.step_count), stable=True
    )
    best = ranking[np.diff(attempts.visit[ranking], prepend=-1) > 0]
    best = best[attempts.step_count[best] > 0]
    event_indices = [indices[best] for indices in attempts.event_indices]
    return _Attempts(attempts.visit[best], attempts.step_count[best], event_indices)


def _count_delays(events: Sequence[StepEvents], attempts: _Attempts, codes: Int32Array) -> pl.DataFrame:
    """Return the `count` of visits by `code`, completed `step`, and `milliseconds` from the previous step."""
    times = [step.time[indices] for step, indices in zip(events, attempts.event_indices, strict=True)]
    tables = []
    for index, time in enumerate(times):
        is_reached = attempts.step_count > index
        delays = np.abs(time - times[max(index - 1, 0)])[is_reached] // MILLISECOND
        counts = count_rows(code=codes[is_reached], milliseconds=delays)
        tables.append(counts.with_columns(step=pl.lit(index + 1, pl.Int64)))
    return pl.concat(tables)


def _iter_destinations(
    part: Part,
    parent: Int32Array,
    ends_with_error: BoolArray,
    steps: Sequence[Step],
    events: Sequence[StepEvents],
    attempts: _Attempts,
    order: str,
) -> Iterator[tuple[BoolArray, Int64Array]]:
    """For each step but the last, yield which `attempts` end there, and their next page IDs or codes."""
    page, first_child = part.views.page, _find_first_children(parent)
    for index, step in enumerate(steps[:-1]):
        is_dropout = attempts.step_count == index + 1
        visits, last_events = attempts.visit[is_dropout], attempts.event_indices[index][is_dropout]
        if order != "strict":  # A visit may match a step many times. It drops out at the last match.
            last_events = events[index].visit.searchsorted(visits, "right") - 1
        rows = events[index].row[last_events]
        if step.is_submission:
            next_rows, endings = (
                np.where(rows < part.visits.offsets[visits + 1], rows, -1),
                np.full(len(rows), LEFT),
            )
        else:
            next_rows, endings = first_child[rows], classify_view_endings(parent, rows)
        is_last = rows + (not step.is_submission) == part.visits.offsets[visits + 1]
        endings[is_last & ends_with_error[visits]] = FAILED
        yield is_dropout, np.where(next_rows >= 0, page[next_rows], endings)


def _find_first_children(parent: Int32Array) -> Int32Array:
    """Return the index of each view's first child, or -1."""
    view_count = len(parent)
    first_child = np.full(view_count + 1, view_count, np.int32)  # A parent of -1 indexes the extra element.
    np.minimum.at(first_child, parent, np.arange(view_count, dtype=np.int32))
    return np.where(first_child < view_count, first_child, -1)


def _rank_values(delays: pl.DataFrame, dictionary: pl.Series) -> pl.DataFrame:
    """Return `code` and `value` of the values whose visits enter the funnel, by descending visit count."""
    entries = delays.filter(step=1)
    entries = entries.with_columns(value=dictionary.gather(entries["code"]))
    return entries.sort(-pl.col("count"), "value", nulls_last=True).select("code", "value")


def _build_step_table(
    groups: pl.DataFrame, steps: Sequence[Step], delays: pl.DataFrame, dropouts: pl.DataFrame
) -> pl.DataFrame:
    """Return a row for each of `steps` in each of `groups`."""
    count, visits = pl.col("count"), pl.col("visits")
    lower_median, upper_median = (
        pl.col("milliseconds").filter(count.cum_sum() > rank).first()
        for rank in ((count.sum() - 1) // 2, count.sum() // 2)
    )
    reached = (
        delays.sort("milliseconds")
        .group_by("code", "step")
        .agg(visits=count.sum(), median_seconds=(lower_median + upper_median) / (2 * SECOND // MILLISECOND))
    )
    percent = (100 * pl.col("share")).round().cast(pl.Int64)
    destinations = dropouts.group_by("code", "step").agg(
        went_to=pl.format("{} {}%", "page", percent).head(_MAX_WENT_TO_PAGES).str.join(", ")
    )
    names = pl.DataFrame({"step": range(1, len(steps) + 1), "page": [step.name for step in steps]})
    table = groups.join(names, how="cross", maintain_order="left_right")
    for columns in (reached, destinations):
        table = table.join(columns, ["code", "step"], "left", maintain_order="left")
    previous_visits = visits.shift().over("code")
    return table.with_columns(visits.fill_null(0)).select(
        *groups.columns,
        "step",
        "page",
        visits,
        build_rate(visits, visits.first().over("code")).alias("share"),
        build_rate(visits, previous_visits).alias("conversion"),
        pl.when(pl.col("step") > 1).then("median_seconds"),
        (visits - visits.shift(-1).over("code")).alias("dropped"),
        "went_to",
        *build_interval_columns("conversion", visits, previous_visits),
    )
