"""Finds fleets: groups of visitors who each could be a person, but who are too much alike to be people."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.ingest.profile.sites import HostRoles
from footpath.ingest.requests import records
from footpath.runtime.arrays import BoolArray, Int64Array, RecordArray

_MIN_FLEET_SIZE = 10
_MAX_EXCEPTION_SHARE = 0.1  # Of the members of a fleet who load an asset, or who follow a link.
_MIN_BASELINE_SHARE = 1 / 3  # Of the other visitors, who load styles or scripts. Many of the rest are robots.
_MIN_LOG_ODDS = 9  # Against so many people all loading no code by chance: about 8,000 to 1.
_MIN_HOME_SHARE = 0.95
_MIN_AGENT_COVERAGE, _MAX_COVERAGE_RATIO = 0.8, 0.2
_MIN_NETWORK_FORGERS, _MIN_FORGER_SHARE = 2, 0.15
_MAX_FORGER_AGENTS = 2
_PAGES_PER_FORGER_CLICK = 5
_COUNTS = ("visitors", "non_search_visitors", "with_code", "with_assets", "navigators")


class FleetCounts(NamedTuple):
    """Counts of one partition's plausible visitors."""

    # `_COUNTS` by `agent_hash` and `home_referrer_host`, which is 0 unless the first page is the home page.
    agents: pl.DataFrame
    pageless: pl.DataFrame  # By `agent_hash`: the other visitors, who loaded code but requested no page.
    arrivals: pl.DataFrame  # The number of `visitors` by `host`, their first referrer.
    inheritors: pl.DataFrame  # `agent_hash`, `agent_network_hash` and `host` by `has_inherited_referrers`.


class Fleets(NamedTuple):
    agents: Int64Array  # Values of `agent_hash`.
    forger_networks: Int64Array  # Values of `agent_network_hash`.
    is_spam_host: BoolArray  # By host ID.
    is_forged_host: BoolArray  # By host ID: whether code that inherits it as referrer marks a robot.


def has_inherited_referrers(features: RecordArray) -> BoolArray:
    """Return whether each visitor sends one referrer with pages and code alike, and seldom follows a link."""
    is_inherited = (
        features["inherited_code_count"] > _PAGES_PER_FORGER_CLICK * features["referred_code_count"]
    )
    seldom_clicks = _PAGES_PER_FORGER_CLICK * features["navigation_count"] <= features["page_count"]
    return np.asarray(is_inherited & seldom_clicks)


def count_fleet_evidence(
    clients: RecordArray, features: RecordArray, is_plausible: BoolArray, is_search_engine: BoolArray
) -> FleetCounts:
    rows = np.flatnonzero(is_plausible)
    all_flags = np.ascontiguousarray(clients["flags"])
    flags, referrer_hosts = all_flags[rows], features["first_referrer_host"][rows]
    visitors = pl.DataFrame(
        {
            "agent_hash": clients["agent_hash"][rows],
            "home_referrer_host": referrer_hosts * (features["first_page"][rows] == records.ROOT_PAGE),
            "non_search_visitors": ~is_search_engine[referrer_hosts],
            "with_code": flags & records.LOADED_CODE != 0,
            "with_assets": flags & records.BROWSER_EVIDENCE != 0,
            "navigators": features["navigation_count"][rows] > 0,
        }
    )
    agents = visitors.group_by("agent_hash", "home_referrer_host").agg(pl.all().sum(), visitors=pl.len())
    arrival_counts = np.bincount(referrer_hosts)
    hosts = np.flatnonzero(arrival_counts)
    expected_flags = records.IS_IN_LOG | records.HAS_AGENT
    is_pageless = (features["candidate_count"] == 0) & (all_flags & records.LOADED_CODE != 0)
    is_pageless &= all_flags & expected_flags == expected_flags
    pageless = pl.Series("agent_hash", clients["agent_hash"][is_pageless]).value_counts(name="pageless")
    rows = np.flatnonzero(features["inherited_code_count"])
    rows = rows[has_inherited_referrers(features.take(rows))]
    inheritors = {name: clients[name][rows] for name in ("agent_hash", "agent_network_hash")}
    return FleetCounts(
        agents,
        pageless,
        pl.DataFrame({"host": hosts.astype(np.int32), "visitors": arrival_counts[hosts]}),
        pl.DataFrame({**inheritors, "host": features["first_referrer_host"][rows]}),
    )


def find_fleets(partitions: Sequence[FleetCounts], roles: HostRoles) -> Fleets:
    groups, pageless, arrivals, inheritors = (pl.concat(tables) for tables in zip(*partitions, strict=True))
    sum_counts = pl.col(_COUNTS).cast(pl.Int64).sum()
    groups = groups.group_by("agent_hash", "home_referrer_host").agg(sum_counts)
    agents = groups.group_by("agent_hash").agg(sum_counts)
    forgers = inheritors.filter(roles.is_external[inheritors["host"].to_numpy()])
    # If most visitors, with many agents, inherit the referrer, the site causes it, as a service worker may.
    other_count = int(agents["with_code"].sum()) - len(forgers)
    has_few_agents = forgers["agent_hash"].n_unique() <= _MAX_FORGER_AGENTS
    is_forgery_rare = len(forgers) <= other_count or (has_few_agents and other_count > 0)
    is_spam_host = np.zeros(len(roles.is_external), np.bool_)
    is_spam_host[_find_spam_hosts(groups, agents, arrivals)] = True
    return Fleets(
        agents=_find_fleet_agents(agents, pageless),
        forger_networks=_find_forger_networks(forgers if is_forgery_rare else forgers.clear(), agents),
        is_spam_host=is_spam_host & roles.is_external & ~roles.is_well_known,
        is_forged_host=roles.is_external & is_forgery_rare,
    )


def _find_fleet_agents(agents: pl.DataFrame, pageless: pl.DataFrame) -> Int64Array:
    """Return the agents whose many visitors neither load assets nor follow links, where others load code.

    Arrivals from a search are no evidence, since a prefetch proxy or a cache may serve their assets.
    A fleet that spreads a page's requests over its machines shows as visitors who load code without a page.
    """
    pageless = pageless.group_by("agent_hash").agg(pl.col("pageless").cast(pl.Int64).sum())
    agents = agents.join(pageless, "agent_hash", "full", coalesce=True).fill_null(0)
    agents = agents.with_columns(pl.col("visitors", "non_search_visitors") + pl.col("pageless"))
    is_inactive = pl.max_horizontal("with_assets", "navigators") <= _MAX_EXCEPTION_SHARE * pl.col("visitors")
    is_candidate = is_inactive & (pl.col("non_search_visitors") >= _MIN_FLEET_SIZE)
    other_count, with_code = agents.filter(~is_candidate).select("visitors", "with_code").sum().row(0)
    if with_code < max(_MIN_FLEET_SIZE, _MIN_BASELINE_SHARE * other_count):
        return np.empty(0, np.int64)
    log_odds_per_visitor = -np.log1p(-with_code / (other_count + 1))
    is_significant = pl.col("non_search_visitors") * log_odds_per_visitor >= _MIN_LOG_ODDS
    return agents.filter(is_candidate, is_significant)["agent_hash"].cast(pl.Int64).to_numpy()


def _find_spam_hosts(groups: pl.DataFrame, agents: pl.DataFrame, arrivals: pl.DataFrame) -> Int64Array:
    """Return the hosts whose arrivals see only the home page, with a few agents that other visitors lack.

    Spam from infected computers runs in a real browser, and loads assets. A real site's visitors are a sample
    of all visitors, so by the Good-Turing estimate the agents that recur among them are common elsewhere too.
    """
    visitor_count, navigator_count = agents.select("visitors", "navigators").sum().row(0)
    count = pl.col("visitors")
    hosts = (
        groups.join(agents.select("agent_hash", agent_total=count), "agent_hash")
        .group_by(host="home_referrer_host")
        .agg(
            pl.col("visitors", "navigators").sum(),
            singleton_count=(count == 1).sum(),
            others_with_agent=(pl.col("agent_total") - count).sum(),
        )
        .join(arrivals.group_by("host").agg(arrivals=count.sum()), "host")
    )
    other_count = visitor_count - count
    coverage = 1 - pl.col("singleton_count") / count
    spam_hosts = hosts.filter(
        count >= _MIN_FLEET_SIZE,
        count >= _MIN_HOME_SHARE * pl.col("arrivals"),
        pl.col("navigators") == 0,
        other_count >= _MIN_FLEET_SIZE,
        2 * count * navigator_count >= other_count,  # The expected number of navigators rounds to 1 or more.
        coverage >= _MIN_AGENT_COVERAGE,
        pl.col("others_with_agent") < _MAX_COVERAGE_RATIO * coverage * other_count,
    )
    return spam_hosts["host"].cast(pl.Int64).to_numpy()


def _find_forger_networks(forgers: pl.DataFrame, agents: pl.DataFrame) -> Int64Array:
    """A scanner's machines share an agent and a network, and only some of them request code."""
    networks = forgers.group_by("agent_network_hash", "agent_hash").len().join(agents, "agent_hash")
    min_forgers = pl.max_horizontal(_MIN_NETWORK_FORGERS, _MIN_FORGER_SHARE * pl.col("visitors"))
    return networks.filter(pl.col("len") >= min_forgers)["agent_network_hash"].to_numpy()
