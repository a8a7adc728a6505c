"""`--split`: resolves the rules to limits, and cuts views into visits."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from footpath.model.clickstream import Clickstream, Views
from footpath.model.labeled_views import LabeledViews
from footpath.options.split import Deviations, SplitRules
from footpath.runtime.arrays import Int64Array
from footpath.runtime.durations import MAX_DURATION, format_duration
from footpath.runtime.progress import logger
from footpath.visits.auto import learn_stay_limit
from footpath.visits.frequent import FrequentRuns, cut_segments, mine_frequent_runs
from footpath.visits.labeled import compute_durations, compute_stays, compute_trimmed_moments
from footpath.visits.limits import TimeLimits, compute_visit_offsets


class Visits(NamedTuple):
    """Views cut into visits: visit v has the rows `offsets[v]` to `offsets[v + 1]`."""

    views: Views
    offsets: Int64Array


@dataclass(frozen=True)
class Split:
    """Split rules whose limits are resolved to microseconds. `MAX_DURATION` means no limit."""

    stay: int = MAX_DURATION
    duration: int = MAX_DURATION
    merge_closest: bool = False
    frequent_runs: FrequentRuns | None = None
    is_untimed: bool = False  # Whether `frequent_runs` ignore the time limits.

    @property
    def time_limits(self) -> TimeLimits:
        return TimeLimits(self.stay, self.duration)

    def cut_visits(self, views: Views) -> Visits:
        """Return the visits of the visitors in `views`."""
        segment_offsets = None
        if self.frequent_runs is not None:
            limits = TimeLimits(MAX_DURATION, MAX_DURATION) if self.is_untimed else self.time_limits
            segment_offsets = cut_segments(views, self.frequent_runs, limits)
        return Visits(
            views, compute_visit_offsets(views, self.time_limits, self.merge_closest, segment_offsets)
        )


def learn_split(rules: SplitRules, clickstream: Clickstream, train: LabeledViews | None) -> Split:
    """Resolve `rules`: `auto` learns from `clickstream`; dynamic limits and `frequent` learn from `train`."""
    rules.check_training(train is not None)
    stay = learn_stay_limit(clickstream) if rules.auto else _resolve_limit("stay", rules.stay, train)
    frequent_runs = None
    if train is not None and rules.frequent is not None:
        frequent_runs = mine_frequent_runs(train, rules.frequent, clickstream.pages)
    duration = _resolve_limit("duration", rules.duration, train)
    return Split(stay, duration, rules.closest, frequent_runs, rules.is_untimed)


def _resolve_limit(
    rule_name: Literal["stay", "duration"], limit: int | Deviations | None, train: LabeledViews | None
) -> int:
    """Return `limit` in microseconds, learning it from `train` if it is given in standard deviations."""
    if not isinstance(limit, Deviations):
        return MAX_DURATION if limit is None else limit
    assert train is not None
    if rule_name == "stay":
        intervals, description = compute_stays(train), "gaps within visits"
    else:
        intervals, description = compute_durations(train), "visits"
    microseconds = compute_trimmed_moments(intervals, train.name, description).compute_limit(limit.count)
    logger.info(
        f"{rule_name}:{limit.count:g}sd is {format_duration(microseconds)},"
        f" from {len(intervals):,} known {description}."
    )
    return microseconds
