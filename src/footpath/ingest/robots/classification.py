"""Applies the robot rules, and gives each visitor a drop reason, or `VIEW` if it is a person."""

import numpy as np

from footpath.ingest.profile import coverage
from footpath.ingest.profile.partition_statistics import IP_BUCKET_COUNT
from footpath.ingest.requests import records
from footpath.ingest.robots.rules import (
    IS_DAILY_REASON,
    ROBOT_RULES,
    RuleInput,
    apply_rules,
    has_probed,
    has_read_robots_txt,
)
from footpath.model import drop_reasons
from footpath.runtime.arrays import BoolArray, RecordArray, UInt8Array


def find_plausible_visitors(clients: RecordArray, features: RecordArray) -> BoolArray:
    """Return whether each visitor requested pages, and did nothing that marks a robot on its own."""
    is_suspect = has_read_robots_txt(clients) | has_probed(clients, features)
    is_suspect |= (
        _saw_only_login_pages(features) | features["is_too_fast"] | _is_unknown_program(clients, features)
    )
    is_suspect |= clients["flags"] & records.MAY_BE_PREFETCH_PROXY != 0
    return np.asarray((features["page_count"] > 0) & ~is_suspect)


def classify_visitors(visitors: RuleInput) -> UInt8Array:
    """Return the drop reason of each visitor's requests."""
    clients, features, statistics = visitors.clients, visitors.features, visitors.statistics
    stored_reasons, flags = clients["stored_drop_reason"], clients["flags"]
    reasons = apply_rules(visitors, ROBOT_RULES)
    reasons = np.where(
        (reasons == drop_reasons.VIEW) & IS_DAILY_REASON[stored_reasons], stored_reasons, reasons
    )
    is_prefetch_proxy = (flags & records.MAY_BE_PREFETCH_PROXY != 0) & statistics.expects_assets[
        features["first_host"]
    ]
    reasons[is_prefetch_proxy] = drop_reasons.PREFETCH
    # A proxy's address mixes the requests of many visitors, and a CDN scatters those of one.
    reasons[_is_behind_proxy(visitors)] = drop_reasons.VIEW
    reasons[_saw_only_login_pages(features)] = drop_reasons.LOGIN_ONLY
    has_agent_field = statistics.source_limits[features["first_source_rank"]] & coverage.NO_AGENTS == 0
    lacks_agent = (flags & records.HAS_AGENT == 0) & has_agent_field
    reasons[lacks_agent | _is_unknown_program(clients, features)] = drop_reasons.NOT_A_BROWSER
    return reasons


def find_rule_limits(visitors: RuleInput) -> UInt8Array:
    """Return each visitor's `coverage` flags."""
    lacks_assets = ~visitors.statistics.expects_assets[visitors.features["first_host"]]
    limits = lacks_assets * np.uint8(coverage.NO_ASSETS)
    return np.asarray(limits | _is_behind_proxy(visitors) * np.uint8(coverage.BEHIND_PROXY))


def build_visitor_evidence(visitors: RuleInput, reasons: UInt8Array) -> RecordArray:
    """Return the client records that a store keeps of these logs' visitors.

    `LOADED_OTHER` is set on those exempt from the asset rule, so that later appends keep the exemption.
    """
    rows = np.flatnonzero(
        visitors.clients["flags"] & (records.IS_IN_LOG | records.HAS_ROBOT_AGENT) == records.IS_IN_LOG
    )
    is_from_trusted_host = visitors.statistics.refers_people[visitors.features["first_referrer_host"]]
    is_exempt = visitors.may_have_cached_assets | is_from_trusted_host
    evidence = visitors.clients.take(rows)
    evidence["stored_drop_reason"] = reasons[rows]
    evidence["flags"] |= is_exempt[rows] * np.uint16(records.LOADED_OTHER)
    return evidence


def _is_unknown_program(clients: RecordArray, features: RecordArray) -> BoolArray:
    """An unknown agent is a browser's, such as an app's, if it requests a page's code with that page as referrer."""
    return np.asarray(
        (clients["flags"] & records.HAS_UNKNOWN_AGENT != 0) & (features["referred_code_count"] == 0)
    )


def _is_behind_proxy(visitors: RuleInput) -> BoolArray:
    clients, proxy_buckets = visitors.clients, visitors.statistics.proxy_buckets
    if proxy_buckets is None:
        return np.zeros(len(clients), np.bool_)
    is_private = (clients["flags"] & records.IS_PRIVATE_ADDRESS != 0).view(np.uint8)
    is_proxy = proxy_buckets[is_private, clients["ip_bucket"] % IP_BUCKET_COUNT]
    return np.asarray(is_proxy | (clients["flags"] & records.IS_CDN_ADDRESS != 0))


def _saw_only_login_pages(features: RecordArray) -> BoolArray:
    return np.asarray(
        (features["login_count"] == features["candidate_count"]) & (features["login_count"] > 0)
    )
