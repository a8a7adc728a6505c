"""Decides which hosts are the site's own, whether the log has several sites, and what the other hosts are.

Every decision counts visitors and compares them with the whole log, so that a few lines cannot change it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import BoolArray, Int32Array
from footpath.urls.hosts import (
    decode_mirror_hosts,
    get_site_names,
    is_checkout_service,
    is_domain_name,
    is_search_engine,
    is_well_known,
    parse_site_option,
)

# Scanners invent host names, which a default virtual host answers, so a site needs this share of visitors.
_MIN_SITE_SHARE = 0.01
# A site also needs this many visitors, unless the log is so small that fewer are this share of them.
_MIN_SITE_VISITORS, _MIN_SMALL_SITE_SHARE = 3, 0.2
_MIN_CONFIRMED_SHARE = 0.1  # A search engine's cached copy of a page refers its styles too, but rarely.
_MIN_EVIDENT_PEOPLE = 10
_MAX_DEEP_REFERRAL_RATIO = 50  # An origin-only site has under one deep referral in this many.
_MIN_UNEXPLAINED_ROOTS = 3
_MIN_RETURNING_VISITORS, _MIN_RETURN_SHARE = 3, 0.8


class Sites(NamedTuple):
    """The arrays are indexed by host ID."""

    is_own: BoolArray
    canonical_host: Int32Array  # The host that names each host's site: the busier of www. and the bare name.
    is_origin_only: BoolArray  # Whether its pages send only their origin as the referrer.
    has_several: bool  # Whether page names start with their host.


class HostRoles(NamedTuple):
    """What the hosts are to the site. The arrays are indexed by host ID."""

    is_external: BoolArray  # Neither own, nor a site of this server that `--site` leaves out, nor a mirror.
    is_well_known: BoolArray
    is_search_engine: BoolArray
    is_mirror: BoolArray  # An AMP cache or a translator that shows the site's own pages.
    is_checkout: BoolArray  # A known payment or sign-in provider.
    mostly_returns: BoolArray  # Its referrals continue visits in progress, and seldom start one.
    is_foreign: BoolArray  # Requested from this server, which does not serve it.


class SiteNames(NamedTuple):
    own_hosts: list[str]  # Busiest first.
    merged_sites: list[str]  # The sites whose pages cannot be told apart, for lack of a host field.
    missing_sites: list[str]  # Those of `--site` that the log never shows.
    lacks_named_sites: bool  # Whether it shows none of them, although it shows hosts.


def identify_sites(
    hosts: pl.DataFrame, options: ReadOptions, stored_sites: Sequence[str]
) -> tuple[Sites, HostRoles, SiteNames]:
    """Classify `hosts`, the result of `sum_host_counts`. `stored_sites` are the own sites of a store."""
    hosts = hosts.with_columns(
        site=get_site_names(hosts["name"]),
        mirrored_site=get_site_names(decode_mirror_hosts(hosts["name"])),
        is_domain=is_domain_name(hosts["name"]),
        is_well_known=is_well_known(hosts["name"]),
        is_checkout=is_checkout_service(hosts["name"]),
        traffic=pl.col("visitors") + pl.col("referral_count"),
        # Without a host field, a request has a host only if its target is a whole URL, as a proxy's is.
        lacks_host_field=2 * pl.col("entries").filter(pl.col("name") == "").sum() > pl.col("entries").sum(),
    )
    served_sites = _find_served_sites(hosts)
    known_sites = pl.concat([served_sites, pl.Series(stored_sites, dtype=pl.String)])
    inferred_sites = pl.concat([known_sites, _find_referring_sites(hosts, len(known_sites) > 0)])
    named_sites = parse_site_option(options.site)
    own_sites = named_sites if len(named_sites) else inferred_sites
    hosts = hosts.with_columns(
        is_own=pl.col("site").is_in(own_sites.implode()) & (pl.col("name") != ""),
        is_inferred=pl.col("site").is_in(inferred_sites.implode()),
        is_mirror=pl.col("mirrored_site").is_in(own_sites.implode()).fill_null(False),
        canonical_host=pl.col("host")
        .sort_by("traffic", "name", descending=[True, False])
        .first()
        .over("site"),
        is_origin_only=(pl.col("deep_referral_count") * _MAX_DEEP_REFERRAL_RATIO < pl.col("referral_count"))
        & (pl.col("unexplained_root_count") >= _MIN_UNEXPLAINED_ROOTS),
    )
    sites = Sites(
        is_own=np.array(hosts["is_own"].to_numpy()),
        canonical_host=np.array(hosts["canonical_host"].to_numpy(), np.int32),
        is_origin_only=np.array(hosts["is_origin_only"].to_numpy()),
        has_several=served_sites.n_unique() > 1,
    )
    return sites, _assign_host_roles(hosts), _list_site_names(hosts, named_sites, stored_sites)


def _has_enough_visitors(count: pl.Expr) -> pl.Expr:
    """Return whether the sum of `count` over each host's site is more than a few."""
    site_count = count.sum().over("site")
    is_large_share = site_count >= _MIN_SMALL_SITE_SHARE * count.sum()
    return (site_count > 0) & ((site_count >= _MIN_SITE_VISITORS) | is_large_share)


def _find_served_sites(hosts: pl.DataFrame) -> pl.Series:
    """Return the sites from which people request pages."""
    evident_people = pl.col("evident_people")
    people = (
        evident_people
        if hosts["evident_people"].sum() >= _MIN_EVIDENT_PEOPLE
        else pl.col("plausible_visitors")
    )
    share = people.sum().over("site") / people.sum()
    is_confirmed = pl.col("confirming_visitors").sum().over("site") > 0
    is_doubtful = pl.col("lacks_host_field") | pl.col("is_well_known")
    is_doubtful |= (evident_people.sum() >= _MIN_SITE_VISITORS) & (evident_people.sum().over("site") == 0)
    is_served = _has_enough_visitors(people) & (share >= _MIN_SITE_SHARE)
    return hosts.filter("is_domain", is_served, ~is_doubtful | is_confirmed | (share > 0.5))["site"]


def _find_referring_sites(hosts: pl.DataFrame, has_known_sites: bool) -> pl.Series:
    """A site's own hosts refer its code and its clicks. Weaker evidence is used only if there is no other."""
    candidates = hosts.filter(
        ~pl.col("is_well_known"), ~pl.col("is_checkout"), pl.col("mirrored_site").is_null()
    )
    count, site = pl.col("confirming_visitors"), pl.col("site")
    confirmed = candidates.filter(count > 0, count >= _MIN_CONFIRMED_SHARE * pl.col("referred_visitors"))
    refers_most_code = 2 * pl.col("code_visitors").sum().over("site") > pl.col("code_visitors").sum()
    is_certain = (pl.col("has_several_agents") | refers_most_code) & (
        count.sum().over("site") >= _MIN_SITE_VISITORS
    )
    certain_sites = confirmed.filter(is_certain)["site"].unique()
    if len(certain_sites) or has_known_sites:
        # A subdomain or the parent domain of a certain site needs fewer visitors.
        parent_domain = site.str.replace(r"^[^.]*\.", "")
        certain_parents = certain_sites.str.replace(r"^[^.]*\.", "")
        is_related = parent_domain.is_in(certain_sites.implode()) | site.is_in(certain_parents.implode())
        return confirmed.filter(is_certain | (is_related & pl.col("has_several_agents")))["site"]
    if len(confirmed):
        return confirmed.filter(_has_enough_visitors(count))["site"]
    in_visit_referrals = pl.col("root_click_count") + pl.col("unexplained_root_count")
    refers_within_visits = (in_visit_referrals > 0) & (2 * in_visit_referrals >= pl.col("referral_count"))
    candidates = candidates.filter(refers_within_visits | (pl.col("inheriting_visitors") > 0))
    return candidates.filter(_has_enough_visitors(pl.col("referred_visitors")))["site"]


def _assign_host_roles(hosts: pl.DataFrame) -> HostRoles:
    is_external = ~pl.any_horizontal("is_own", "is_inferred", "is_mirror") & (pl.col("name") != "")
    mostly_returns = (pl.col("returning_visitors") >= _MIN_RETURNING_VISITORS) & (
        pl.col("return_count") >= _MIN_RETURN_SHARE * pl.col("referral_count")
    )
    is_site_known = pl.col("is_own").any() | pl.col("is_well_known")
    roles = hosts.select(
        "is_well_known",
        "is_mirror",
        "is_checkout",
        is_external=is_external,
        is_search_engine=is_search_engine(hosts["name"]),
        mostly_returns=mostly_returns,
        is_foreign=is_external & is_site_known & (pl.col("lacks_host_field") | pl.col("is_well_known")),
    )
    return HostRoles(**{column.name: np.array(column.to_numpy()) for column in roles})


def _list_site_names(hosts: pl.DataFrame, named_sites: pl.Series, stored_sites: Sequence[str]) -> SiteNames:
    own_hosts = hosts.filter("is_own", pl.col("traffic") > 0).sort(
        "traffic", "name", descending=[True, False]
    )
    is_unserved = (pl.col("visitors").sum() == 0) | pl.col("lacks_host_field")
    unserved_sites = own_hosts.filter(is_unserved, "is_domain")["site"].unique(maintain_order=True)
    is_missing = ~named_sites.is_in(hosts["site"].implode()) & ~named_sites.is_in(list(stored_sites))
    shows_hosts = (hosts["is_domain"] & ~hosts["is_well_known"]).any()
    return SiteNames(
        own_hosts=own_hosts["name"].to_list(),
        merged_sites=unserved_sites.to_list() if len(unserved_sites) > 1 else [],
        lacks_named_sites=len(named_sites) > 0 and is_missing.all() and shows_hosts,
        missing_sites=named_sites.filter(is_missing).unique(maintain_order=True).to_list(),
    )
