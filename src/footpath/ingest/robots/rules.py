"""The rules that recognise robots by their behaviour. Each entry of `ROBOT_RULES` carries its drop reason."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from footpath.ingest.profile import coverage
from footpath.ingest.profile.fleets import has_inherited_referrers
from footpath.ingest.profile.log_statistics import LogStatistics
from footpath.ingest.requests import records
from footpath.model.drop_reasons import VIEW, register_robot_reason
from footpath.runtime.arrays import BoolArray, RecordArray, UInt8Array, build_lookup_table, isin

_MIN_PROBE_SCORE = 3
_MIN_REGULAR_GAPS, _MIN_REGULAR_SHARE = 28, 0.9
_MIN_REFERRER_SWITCHES = 5
_MIN_CRAWL_PAGES = 10
_MAX_CACHED_PAGES = 30  # No browser cache holds all the assets of more pages than this.


@dataclass(frozen=True)
class RuleInput:
    """One partition's visitors, and what the whole log shows."""

    clients: RecordArray  # `CLIENT` records.
    features: RecordArray  # `VISITOR_FEATURES` records.
    statistics: LogStatistics

    @cached_property
    def may_have_cached_assets(self) -> BoolArray:
        features = self.features
        return np.asarray((features["slow_click_count"] > 0) & (features["page_count"] <= _MAX_CACHED_PAGES))

    @cached_property
    def loaded_nothing(self) -> BoolArray:
        lacks_evidence = self.clients["flags"] & records.BROWSER_EVIDENCE == 0
        return np.asarray(lacks_evidence & (self.features["page_count"] > 0))

    @cached_property
    def never_navigated(self) -> BoolArray:
        return np.asarray(self.features["navigation_count"] == 0)

    @cached_property
    def is_long_without_navigation(self) -> BoolArray:
        return np.asarray(self.never_navigated & (self.features["page_count"] >= _MIN_CRAWL_PAGES))

    @cached_property
    def lacks_expected_assets(self) -> BoolArray:
        is_expected = self.statistics.expects_assets[self.features["first_host"]]
        return np.asarray(self.loaded_nothing & is_expected & ~self.may_have_cached_assets)


class RobotRule(NamedTuple):
    drop_reason: int
    matches: Callable[[RuleInput], BoolArray]
    # Whether it judges what happened on a day, rather than what the whole history lacks. Later evidence cannot
    # reverse such a result, so a store keeps it.
    is_daily: bool


def has_read_robots_txt(clients: RecordArray) -> BoolArray:
    return np.asarray(clients["flags"] & records.READ_ROBOTS_TXT != 0)


def has_probed(clients: RecordArray, features: RecordArray) -> BoolArray:
    return np.asarray(clients["probe_score"] >= np.maximum(_MIN_PROBE_SCORE, features["candidate_count"]))


def _is_crawler(visitors: RuleInput) -> BoolArray:
    is_in_crawler_network = isin(visitors.clients["agent_network_hash"], visitors.statistics.crawler_networks)
    return has_read_robots_txt(visitors.clients) | is_in_crawler_network


def is_too_regular(visitors: RuleInput) -> BoolArray:
    gap_pair_count = visitors.features["page_count"] - 2
    min_regular_gaps = np.maximum(_MIN_REGULAR_GAPS, _MIN_REGULAR_SHARE * gap_pair_count)
    return np.asarray(visitors.features["regular_gap_count"] >= min_regular_gaps)


def _is_referrer_spam(visitors: RuleInput) -> BoolArray:
    features, switch_count = visitors.features, visitors.features["referrer_switch_count"]
    switches_often = (switch_count >= _MIN_REFERRER_SWITCHES) & (2 * switch_count >= features["page_count"])
    is_from_spam_host = visitors.statistics.refers_spam[features["first_referrer_host"]]
    is_in_spam_fleet = visitors.statistics.fleets.is_spam_host[features["first_referrer_host"]]
    is_in_spam_fleet &= visitors.never_navigated & (features["first_page"] == records.ROOT_PAGE)
    return np.asarray(
        switches_often | (visitors.lacks_expected_assets & is_from_spam_host) | is_in_spam_fleet
    )


def _is_proxy_probe(visitors: RuleInput) -> BoolArray:
    return np.asarray(
        visitors.statistics.host_roles.is_foreign[visitors.features["first_host"]] & visitors.loaded_nothing
    )


def _has_forged_referrer(visitors: RuleInput) -> BoolArray:
    features, is_forged_host = visitors.features, visitors.statistics.fleets.is_forged_host
    is_forged = np.asarray(features["inherited_code_count"] > 0)
    suspects = features[is_forged]
    is_forged[is_forged] = has_inherited_referrers(suspects) & is_forged_host[suspects["first_referrer_host"]]
    return is_forged


def _is_in_fleet(visitors: RuleInput) -> BoolArray:
    fleets, clients = visitors.statistics.fleets, visitors.clients
    if not len(fleets.agents) and not len(fleets.forger_networks):
        return np.zeros(len(clients), np.bool_)
    is_member = isin(clients["agent_hash"].astype(np.int64), fleets.agents)
    is_member = is_member & ~visitors.statistics.is_credible_search[visitors.features["first_referrer_host"]]
    is_member |= isin(clients["agent_network_hash"], fleets.forger_networks)
    features = visitors.features
    lacks_assets = (clients["flags"] & records.BROWSER_EVIDENCE == 0) | has_inherited_referrers(features)
    lacks_assets |= features["candidate_count"] == 0  # So that no view is recovered from its assets.
    # Requests that all name one page of the site, from the first on, are no navigation.
    has_fixed_referrer = visitors.statistics.sites.is_own[features["first_referrer_host"]]
    has_fixed_referrer &= ~features["has_varied_referrers"]
    return np.asarray(is_member & lacks_assets & (visitors.never_navigated | has_fixed_referrer))


def _loaded_no_assets(visitors: RuleInput) -> BoolArray:
    is_from_trusted_host = visitors.statistics.refers_people[visitors.features["first_referrer_host"]]
    # Where only most people load assets, it takes many pages without an asset or a click to stand out.
    is_long_crawl = visitors.loaded_nothing & visitors.is_long_without_navigation
    is_long_crawl &= visitors.statistics.usually_has_assets[visitors.features["first_host"]]
    return np.asarray((visitors.lacks_expected_assets | is_long_crawl) & ~is_from_trusted_host)


def _shares_robot_address(visitors: RuleInput) -> BoolArray:
    """An office may run a monitor too, so the visitor must also behave unlike a person."""
    clients, features, statistics = visitors.clients, visitors.features, visitors.statistics
    is_shared = isin(clients["address_hash"], statistics.robot_addresses)
    if not is_shared.any():
        return is_shared
    is_shared = is_shared & (clients["flags"] & (records.IS_CDN_ADDRESS | records.IS_PRIVATE_ADDRESS) == 0)
    has_assets = (statistics.expects_assets | statistics.usually_has_assets)[features["first_host"]]
    lacks_assets = (visitors.loaded_nothing & has_assets) | has_inherited_referrers(features)
    has_referrers = statistics.source_limits[features["first_source_rank"]] & coverage.NO_REFERRERS == 0
    is_unlike_person = (lacks_assets & visitors.never_navigated) | visitors.is_long_without_navigation
    return np.asarray(is_shared & has_referrers & is_unlike_person)


# The first rule that matches a visitor gives the drop reason.
ROBOT_RULES = (
    RobotRule(
        register_robot_reason(
            "robot: read robots.txt", "The visitor, or others like it nearby, read robots.txt."
        ),
        _is_crawler,
        is_daily=True,
    ),
    RobotRule(
        register_robot_reason(
            "robot: probed for missing pages", "The visitor asked mostly for pages that do not exist."
        ),
        lambda visitors: has_probed(visitors.clients, visitors.features),
        is_daily=True,
    ),
    RobotRule(
        register_robot_reason(
            "robot: inhuman rate", "The visitor asked for pages faster than anyone can click."
        ),
        lambda visitors: visitors.features["is_too_fast"],
        is_daily=True,
    ),
    RobotRule(
        register_robot_reason("robot: inhuman regularity", "The visitor asked for pages by the clock."),
        is_too_regular,
        is_daily=True,
    ),
    RobotRule(
        register_robot_reason(
            "robot: referrer spam", "The visitor came only to put a site's name in the log."
        ),
        _is_referrer_spam,
        is_daily=False,
    ),
    RobotRule(
        register_robot_reason(
            "robot: loaded no assets", "The visitor loaded no styles or scripts, where people do."
        ),
        _loaded_no_assets,
        is_daily=False,
    ),
    RobotRule(
        register_robot_reason(
            "robot: forged referrer", "The visitor's styles and scripts name another site as their referrer."
        ),
        _has_forged_referrer,
        is_daily=False,
    ),
    RobotRule(
        register_robot_reason(
            "robot: one of a fleet", "The visitor is one of many with one agent, who neither load nor click."
        ),
        _is_in_fleet,
        is_daily=False,
    ),
    RobotRule(
        register_robot_reason("robot: proxy probe", "The visitor asked this server for another site's page."),
        _is_proxy_probe,
        is_daily=False,
    ),
    RobotRule(
        register_robot_reason(
            "robot: shares a robot's address",
            "A declared robot uses the same address, and the visitor does not browse as a person does.",
        ),
        _shares_robot_address,
        is_daily=False,
    ),
)
DAILY_RULES = [rule for rule in ROBOT_RULES if rule.is_daily]
HISTORY_RULES = [rule for rule in ROBOT_RULES if not rule.is_daily]
IS_DAILY_REASON = build_lookup_table(*(rule.drop_reason for rule in DAILY_RULES))


def apply_rules(visitors: RuleInput, rules: Sequence[RobotRule]) -> UInt8Array:
    """Return, for each visitor, the drop reason of the first of `rules` that matches, or `VIEW`."""
    reasons = np.full(len(visitors.clients), VIEW, np.uint8)
    for rule in reversed(rules):
        reasons[rule.matches(visitors)] = rule.drop_reason
    return reasons
