"""Runs the learning rules on a sample, and applies their decisions and the user's rules to every URL."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.ingest.learning.aliases import (
    RequestCounter,
    compute_alias_keys,
    detect_case_insensitivity,
    join_aliases,
)
from footpath.ingest.learning.evidence import Evidence, build_evidence
from footpath.ingest.learning.page_identity import learn_page_identity
from footpath.ingest.learning.prefetching import (
    are_prefetches_used,
    describe_hidden_clicks,
    detect_prefetching,
    estimate_witness_rate,
)
from footpath.ingest.learning.relabeling import NON_PAGE_KINDS, SEARCH, SiteModel
from footpath.ingest.learning.request_kinds import learn_request_kinds
from footpath.ingest.requests import records
from footpath.ingest.requests.records import ClientRequests
from footpath.ingest.requests.string_attributes import StringPools
from footpath.model.clickstream import NOT_A_PAGE
from footpath.model.site_profile import Decision, SiteProfile
from footpath.options.reading import URL_KINDS, ReadOptions, parse_url_rules
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, UInt8Array, expand_offsets
from footpath.runtime.execution import ExecutionContext
from footpath.urls.masking import mask_like_pages, mask_secrets
from footpath.urls.page_names import (
    SEARCH_PARAMETERS,
    PageNaming,
    build_page_names,
    extract_search_parameters,
    normalize_pages,
    parse_parameter_rules,
)
from footpath.urls.url_patterns import find_first_match

SAMPLE_REQUESTS = 1 << 15  # View candidates. A template with 0.05% of them is still seen a dozen times.
URLS_PER_BATCH = 1 << 17
_GOOGLE = r"^www\.google\."


class LearnedSite(NamedTuple):
    model: SiteModel  # For the kernels.
    profile: SiteProfile  # For the user.


def name_targets(
    targets: pl.Series, pages: pl.Series, profile: SiteProfile, options: ReadOptions
) -> pl.Series:
    """Return the unmasked page name of each of `targets`, in the spelling that `pages` has for it."""
    names = normalize_pages(targets, build_naming(profile.decisions, options))
    if profile.alias_mode == "none" or names.is_in(pages.implode()).all():
        return names
    paths, ignore_case = pages.str.replace("^[^/]*", ""), profile.alias_mode == "case"
    spellings = pl.DataFrame({"key": compute_alias_keys(paths, ignore_case), "path": paths})
    keys = compute_alias_keys(names, ignore_case)
    spellings = (
        spellings.filter(pl.col("key").is_in(keys.implode())).group_by("key").agg(pl.col("path").min())
    )
    return keys.replace_strict(spellings["key"], spellings["path"], default=names).alias(names.name)


def mask_decisions(
    decisions: Sequence[Decision], options: ReadOptions, pages: pl.Series | None = None
) -> list[Decision]:
    """Return `decisions` with their text masked. A pattern that is one of the masked `pages` is kept."""
    table = pl.DataFrame(decisions, list(Decision._fields), orient="row").cast(
        {"pattern": pl.String, "value": pl.String, "evidence": pl.String}
    )
    pages = table["pattern"].clear() if pages is None else pages
    patterns = mask_like_pages(table["pattern"], pages, options.keep_unmasked)
    table = table.with_columns(patterns, mask_secrets(table["value"]), mask_secrets(table["evidence"]))
    return list(map(Decision._make, table.iter_rows()))


def count_sample_buckets(candidate_count: int) -> int:
    """Return how many buckets hold about `SAMPLE_REQUESTS` of the log's `candidate_count` view candidates."""
    return min(-(-records.BUCKET_COUNT * SAMPLE_REQUESTS // max(candidate_count, 1)), records.BUCKET_COUNT)


def learn_site(
    sample: ClientRequests,
    scale: float,
    pools: StringPools,
    count_requests: RequestCounter,
    options: ReadOptions,
    context: ExecutionContext,
    stored_decisions: Sequence[Decision] = (),
) -> LearnedSite:
    """Learn from `sample`, which is one `scale`th of the log. The page names are added to `pools.urls`."""
    urls, hosts = pools.urls.to_series(), pools.hosts.to_series()
    evidence = build_evidence(sample, urls, hosts, scale)
    if options.no_learning:
        evidence = evidence._replace(requests=evidence.requests.clear())

    kind_rules = parse_url_rules(options.kind)
    decisions = [decision for decision in stored_decisions if decision.pattern]
    decisions += _drop_overridden(
        learn_request_kinds(_exclude_ruled(evidence, kind_rules)), decisions, options
    )
    kind_rules += [(decision.pattern, decision.value) for decision in decisions if decision.option == "kind"]
    page_requests = _select_page_requests(evidence.requests, kind_rules)

    decisions += _drop_overridden(learn_page_identity(page_requests, urls, evidence), decisions, options)
    naming = build_naming(decisions, options)
    url_pages, url_kinds = _classify_urls(urls, kind_rules, naming, pools, context)

    profile = SiteProfile(tuple(decisions), naming.search_rules)
    profile = _learn_aliases(profile, url_pages, pools, evidence, count_requests, options)
    model = SiteModel(
        url_pages,
        url_kinds,
        _list_browser_agents(sample),
        np.flatnonzero(hosts.str.contains(_GOOGLE).to_numpy()),
        evidence.has_assets,
        recovers_views=not options.no_recovery,
    )
    return _learn_prefetching(LearnedSite(model, profile), page_requests, evidence, options)


def _learn_aliases(
    profile: SiteProfile,
    url_pages: Int32Array,
    pools: StringPools,
    evidence: Evidence,
    count_requests: RequestCounter,
    options: ReadOptions,
) -> SiteProfile:
    """Join the aliases in `url_pages`, and return `profile` with them added."""
    mode, case_evidence = options.aliases, None
    if mode == "auto":
        case_evidence = detect_case_insensitivity(evidence)
        mode = "none" if options.no_learning else "case" if case_evidence else "slash"
    if mode == "none":
        return profile
    aliases, request_count = join_aliases(url_pages, pools.urls.to_series(), mode == "case", count_requests)
    profile = replace(profile, aliases=aliases, alias_mode=mode)
    if not request_count or options.aliases != "auto":
        return profile
    description = f"Other spellings of pages were requested too. {case_evidence or ''}".strip()
    return replace(
        profile, decisions=(*profile.decisions, Decision("aliases", "", mode, description, request_count))
    )


def _learn_prefetching(
    site: LearnedSite, pages: pl.DataFrame, evidence: Evidence, options: ReadOptions
) -> LearnedSite:
    """Return `site` with what the requests for `pages` show about speculative requests."""
    prefetches_pages = prefetches_data = options.prefetching == "yes"
    decisions = site.profile.decisions
    if options.prefetching == "auto":
        page_evidence, data_evidence = (
            detect_prefetching(pages, role, evidence) for role in (records.PAGE, records.PAGE_DATA)
        )
        prefetches_pages, prefetches_data = page_evidence is not None, data_evidence is not None
        if page_evidence:
            decisions += (Decision("prefetching", "", "yes", *page_evidence),)
    scripted_pages = pages.filter(pl.col("role") == records.PAGE, "is_scripted")
    model = site.model._replace(
        prefetches_pages=prefetches_pages,
        prefetches_data=prefetches_data,
        has_scripted_navigation=bool(scripted_pages["is_clicked_from"].any()),
        uses_prefetches=are_prefetches_used(pages),
        witness_rate=estimate_witness_rate(pages),
    )
    notices = describe_hidden_clicks(evidence, pages, prefetches_pages or prefetches_data, model.witness_rate)
    return LearnedSite(model, replace(site.profile, decisions=decisions, notices=tuple(notices)))


def _list_browser_agents(sample: ClientRequests) -> Int64Array:
    """Return `SiteModel.browser_agents`."""
    visitor = expand_offsets(records.compute_request_offsets(sample.clients))
    requested_page = np.zeros(len(sample.clients), np.bool_)
    requested_page[visitor[records.IS_VIEW_CANDIDATE[sample.requests["role"]]]] = True
    loaders = pl.DataFrame(
        {"agent": sample.clients["agent_hash"].astype(np.int64), "requested_page": requested_page}
    )
    loaders = loaders.filter(sample.clients["flags"] & records.LOADED_CODE != 0)
    mostly_requests_pages = pl.col("requested_page").mean() >= 0.5
    agents = loaders.filter(mostly_requests_pages & mostly_requests_pages.over("agent"))["agent"]
    return agents.unique().to_numpy(writable=True)


def _exclude_ruled(evidence: Evidence, kind_rules: list[tuple[str, str]]) -> Evidence:
    matches = find_first_match(evidence.requests["url"], [pattern for pattern, _ in kind_rules])
    return evidence._replace(requests=evidence.requests.filter(matches.is_null()))


def _drop_overridden(
    decisions: list[Decision], earlier: list[Decision], options: ReadOptions
) -> list[Decision]:
    """Drop the `decisions` whose pattern a user's rule or an `earlier` decision already covers."""
    patterns = pl.Series([decision.pattern for decision in decisions], dtype=pl.String)
    is_free = {}
    for option in {decision.option for decision in decisions}:
        settings = [
            *getattr(options, option),
            *(decision.setting for decision in earlier if decision.option == option),
        ]
        is_free[option] = find_first_match(
            patterns, [pattern for pattern, _ in parse_url_rules(settings)]
        ).is_null()
    return [decision for index, decision in enumerate(decisions) if is_free[decision.option][index]]


def _select_page_requests(requests: pl.DataFrame, kind_rules: list[tuple[str, str]]) -> pl.DataFrame:
    """Return the answered requests for pages. `next_gap` is the time to the next, if its referrer is the same."""
    is_page = _apply_kind_rules(
        requests["url"], np.zeros(len(requests), np.bool_), kind_rules
    ) == URL_KINDS.index("page")
    visitor, referrer, time = pl.col("visitor"), pl.col("referrer"), pl.col("time")
    has_same_referrer = (visitor == visitor.shift(-1)) & (referrer == referrer.shift(-1))
    return requests.filter(is_page & records.IS_VIEW_CANDIDATE[requests["role"].to_numpy()]).with_columns(
        next_gap=pl.when(has_same_referrer).then(time.shift(-1) - time)
    )


def build_naming(decisions: Sequence[Decision], options: ReadOptions) -> PageNaming:
    """Return the user's naming rules, followed by the learned ones."""
    naming = PageNaming.from_options(options)
    page_rules, search_rules = (
        parse_parameter_rules([decision.setting for decision in decisions if decision.option == option])
        for option in ("page_query", "search_query")
    )
    default_search = () if options.no_learning else (("**", SEARCH_PARAMETERS),)
    return replace(
        naming,
        page_rules=naming.page_rules + page_rules,
        search_rules=naming.search_rules + search_rules + default_search,
    )


def _apply_kind_rules(
    urls: pl.Series, is_endpoint: BoolArray, kind_rules: list[tuple[str, str]]
) -> UInt8Array:
    """Return each URL's index in `URL_KINDS`. Without a rule, an endpoint is a fetch and any other a page."""
    url_kinds = is_endpoint * np.uint8(URL_KINDS.index("fetch"))
    rules = find_first_match(urls, [pattern for pattern, _ in kind_rules])
    rule_kinds = np.array([URL_KINDS.index(kind) for _, kind in kind_rules], np.uint8)
    url_kinds[rules.is_not_null().to_numpy()] = rule_kinds[rules.drop_nulls().to_numpy()]
    return np.asarray(url_kinds)


def _classify_urls(
    urls: pl.Series,
    kind_rules: list[tuple[str, str]],
    naming: PageNaming,
    pools: StringPools,
    context: ExecutionContext,
) -> tuple[Int32Array, UInt8Array]:
    """Return the page ID and the kind of every URL. Most URLs are their own page's name."""
    url_pages, url_kinds = np.arange(len(urls), dtype=np.int32), np.empty(len(urls), np.uint8)
    is_endpoint = np.zeros(len(urls), np.bool_)
    is_endpoint[pools.urls.intern(pools.endpoints.to_series()[1:])] = True

    def classify_batch(first: int) -> None:
        batch = urls.slice(first, URLS_PER_BATCH)
        pages, batch_kinds = (
            url_pages[first : first + len(batch)],
            _apply_kind_rules(batch, is_endpoint[first : first + len(batch)], kind_rules),
        )
        is_page = ~NON_PAGE_KINDS[batch_kinds]
        paths, queries = batch.str.splitn("?", 2).struct.unnest()
        names = build_page_names(paths, queries, naming)
        is_renamed = (names != batch).to_numpy() & is_page
        pages[is_renamed], pages[~is_page] = pools.urls.intern(names.filter(is_renamed)), NOT_A_PAGE
        rows = np.flatnonzero(is_renamed & (batch_kinds == URL_KINDS.index("page")))
        searches = extract_search_parameters(paths.gather(rows), queries.gather(rows), naming.search_rules)
        batch_kinds[rows[searches.is_not_null().to_numpy()]] = SEARCH
        url_kinds[first : first + len(batch)] = batch_kinds

    context.map_parallel(classify_batch, range(0, len(urls), URLS_PER_BATCH), "Naming pages")
    return url_pages, url_kinds
