"""Limits a robot verdict to the days that earned it, for visitors who otherwise browse as people do."""

import numpy as np

from footpath.ingest.profile.features import compute_features
from footpath.ingest.requests import records
from footpath.ingest.requests.records import ClientRequests
from footpath.ingest.robots.rules import (
    DAILY_RULES,
    HISTORY_RULES,
    IS_DAILY_REASON,
    RuleInput,
    apply_rules,
    is_too_regular,
)
from footpath.model import drop_reasons
from footpath.model.clickstream import NO_REFERRER
from footpath.runtime.arrays import BoolArray, Int32Array, RecordArray, UInt8Array, expand_offsets
from footpath.runtime.durations import DAY, MINUTE

_MIN_PAUSE = 30 * MINUTE  # A day starts after a pause, so that a visit which spans midnight stays whole.
_MAX_DAILY_PAGES = 30
_MIN_DAYS_PER_READ = 3  # A crawler reads robots.txt on most days that it runs.
_PROBE_STATUSES = (400, 403, 404)


def limit_verdicts_to_days(
    partition: ClientRequests, visitors: RuleInput, reasons: UInt8Array
) -> ClientRequests:
    """Set `reasons` to `VIEW` for people who broke a daily rule on at most half of their days.

    Return `partition` with the requests of those days dropped for that rule's reason.
    """
    clients, features = visitors.clients, visitors.features
    has_code = features["referred_code_count"] > 0
    follows_links = (features["navigation_count"] > 0) & (features["slow_click_count"] > 0)
    suspects = np.flatnonzero(IS_DAILY_REASON[reasons] & (has_code | follows_links))
    if len(suspects):
        suspect_input = RuleInput(clients.take(suspects), features.take(suspects), visitors.statistics)
        suspects = suspects[apply_rules(suspect_input, HISTORY_RULES) == drop_reasons.VIEW]
        suspects = suspects[features["candidate_count"][suspects] > 0]
    if not len(suspects):
        return partition

    is_suspect = np.zeros(len(clients), np.bool_)
    is_suspect[suspects] = True
    rows = np.flatnonzero(np.repeat(is_suspect, clients["request_count"]))
    days, day_visitors = _split_into_days(clients.take(suspects), partition.requests.take(rows))
    day_features = compute_features(days, len(visitors.statistics.sites.is_own)).visitors
    request_days = expand_offsets(records.compute_request_offsets(days.clients))

    def count_days(condition: BoolArray) -> RecordArray:
        return np.bincount(day_visitors[condition], minlength=len(suspects))

    is_active = day_features["candidate_count"] > 0
    is_light = day_features["page_count"] <= _MAX_DAILY_PAGES
    has_read, has_read_first = _find_robots_txt_reads(days.requests, request_days)
    is_occasional = _MIN_DAYS_PER_READ * count_days(has_read) <= count_days(is_active)
    is_manual = is_light & (
        is_occasional[day_visitors] | (has_code[suspects][day_visitors] & ~has_read_first)
    )
    days.clients["flags"] |= (has_read & ~is_manual) * np.uint16(records.READ_ROBOTS_TXT)
    days.clients["probe_score"] = _sum_probe_scores(days.requests, request_days)
    day_reasons = apply_rules(RuleInput(days.clients, day_features, visitors.statistics), DAILY_RULES)

    is_clean = day_reasons == drop_reasons.VIEW
    robot_day_count = count_days(~is_clean) + IS_DAILY_REASON[clients["stored_drop_reason"][suspects]]
    is_person = count_days(is_clean & is_active) >= np.maximum(robot_day_count, 1)
    is_person &= has_code[suspects] | (count_days(is_clean & ~is_light) == 0)
    # A slow poller breaks the rule on regularity only over several days.
    is_person &= ~is_too_regular(visitors)[suspects] | (robot_day_count > 0)
    reasons[suspects[is_person]] = drop_reasons.VIEW
    is_dropped = (is_person[day_visitors] & ~is_clean)[request_days]
    return _drop_requests(partition, rows[is_dropped], day_reasons[request_days[is_dropped]])


def _split_into_days(clients: RecordArray, requests: RecordArray) -> tuple[ClientRequests, Int32Array]:
    """Return a client without probes or robots.txt for each day of `clients`, and the index of its visitor."""
    request_visitors, times = expand_offsets(records.compute_request_offsets(clients)), requests["time"]
    is_new_visitor = np.diff(request_visitors, prepend=-1) != 0
    visit_starts = np.flatnonzero(is_new_visitor | (np.diff(times, prepend=0) >= _MIN_PAUSE))
    day_starts = visit_starts[
        is_new_visitor[visit_starts] | (np.diff(times[visit_starts] // DAY, prepend=0) != 0)
    ]
    day_clients = clients.take(request_visitors[day_starts])
    day_clients["request_count"] = np.diff(day_starts, append=len(requests))
    day_clients["flags"] &= ~np.uint16(records.READ_ROBOTS_TXT)
    return ClientRequests(day_clients, requests, np.empty((0, 0), np.int32)), request_visitors[day_starts]


def _find_robots_txt_reads(requests: RecordArray, request_days: Int32Array) -> tuple[BoolArray, BoolArray]:
    """Return whether robots.txt was read on each day, and whether that preceded the day's first page."""
    first_rows = np.full((2, request_days[-1] + 1), len(requests))
    roles = requests["role"]
    for first_row, is_match in zip(
        first_rows, (roles == records.ROBOTS_TXT, records.IS_HTML_PAGE[roles]), strict=True
    ):
        np.minimum.at(first_row, request_days[is_match], np.flatnonzero(is_match))
    return first_rows[0] < len(requests), first_rows[0] < first_rows[1]


def _sum_probe_scores(requests: RecordArray, request_days: Int32Array) -> RecordArray:
    is_missing_page = (requests["role"] == records.ERROR) & np.isin(requests["status"], _PROBE_STATUSES)
    scores = (requests["role"] == records.PROBE) * records.PROBE_PATH_SCORE
    scores += is_missing_page & (requests["referrer"] == NO_REFERRER)
    return np.bincount(request_days, scores)


def _drop_requests(partition: ClientRequests, rows: RecordArray, reasons: UInt8Array) -> ClientRequests:
    if not len(rows):
        return partition
    requests = partition.requests.copy()  # A cluster may run this task again on the same input.
    is_candidate = records.IS_VIEW_CANDIDATE[requests["role"][rows]]
    requests["drop_reason"][rows[is_candidate]] = reasons[is_candidate]
    requests["role"][rows] = records.REDUNDANT
    return partition._replace(requests=requests)
