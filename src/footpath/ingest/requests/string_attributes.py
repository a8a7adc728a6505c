"""Classifies each distinct agent, host, target and header once, into arrays that kernels index by string ID."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.ingest.parsing import interning
from footpath.ingest.parsing.interning import StringInterner, decode_lines
from footpath.ingest.requests import kinds
from footpath.ingest.requests.agents import IS_ROBOT, classify_agents
from footpath.ingest.requests.optional_columns import encode_strings
from footpath.ingest.requests.target_cache import CACHE_MISS, TargetCache
from footpath.model.clickstream import NOT_A_PAGE
from footpath.model.columns import AGENT, OPTIONAL_FIELD_NAMES, TAGGED_TARGET, ColumnGroup
from footpath.options.reading import ReadOptions, parse_url_rules
from footpath.runtime.arrays import (
    BoolArray,
    Int32Array,
    Int64Array,
    RecordArray,
    UInt8Array,
    build_lookup_table,
    pack_pairs,
    unpack_pairs,
)
from footpath.runtime.hashing import StringPool, hash_bytes
from footpath.runtime.intrinsics import PADDING, find_byte
from footpath.runtime.jit import kernel
from footpath.urls.data_routes import resolve_data_routes
from footpath.urls.hosts import get_site_names, normalize_hosts, parse_site_option
from footpath.urls.page_names import PageNaming, build_urls, split_targets
from footpath.urls.url_patterns import find_first_match

MAX_DICTIONARY_SIZE = 1 << 17  # A larger dictionary no longer fits in the CPU cache, and is cleared.
_NEWLINE = ord("\n")
_CACHED_FLAG = 1 << 8  # Combined with a target's kind, so that no cached value equals `CACHE_MISS`.
_IS_SCRIPT_TARGET = build_lookup_table(kinds.MACHINE, kinds.BACKGROUND)

type _Arrays = tuple[RecordArray, ...]


@dataclass(frozen=True)
class StringPools:
    """The strings that request records refer to by ID. All threads share them."""

    urls: StringPool = field(default_factory=lambda: StringPool("/"))
    endpoints: StringPool = field(default_factory=StringPool)  # The `urls` of the kind ENDPOINT.
    hosts: StringPool = field(default_factory=StringPool)
    ip_addresses: StringPool = field(default_factory=StringPool)
    tracker_queries: StringPool = field(default_factory=StringPool)
    optional_values: StringPool = field(default_factory=StringPool)  # Packed by a `ColumnGroup`; "" is null.
    robot_agents: StringPool = field(default_factory=StringPool)


class StringAttributes(NamedTuple):
    """Each array is indexed by the ID of a string in one of a `StringInterner`'s dictionaries."""

    agent_class: UInt8Array
    agent_hash: Int64Array
    robot_agent: Int32Array  # An ID in `StringPools.robot_agents`, or 0.
    agent_values: Int32Array  # The result of `encode_strings`.
    host: Int32Array  # An ID in `StringPools.hosts`.
    is_other_site: BoolArray
    target_kind: UInt8Array
    target: Int32Array  # As `REQUEST`'s `target`, or `NOT_A_PAGE` if no request for it is a view.
    url: Int32Array  # As `REQUEST`'s `url`. Unlike `target`, it also names what scripts submit forms to.
    target_values: Int32Array  # The result of `encode_strings`.
    header_kind: UInt8Array


class StringClassifier:
    """Keeps the attributes of one thread's interned strings up to date."""

    def __init__(
        self,
        interner: StringInterner,
        pools: StringPools,
        target_cache: TargetCache,
        options: ReadOptions,
        groups: Sequence[ColumnGroup],
    ) -> None:
        self._groups = groups
        self._interner, self._pools, self._target_cache, self._options = (
            interner,
            pools,
            target_cache,
            options,
        )
        self._naming, self._sites = PageNaming.from_options(options), parse_site_option(options.site)
        self._kind_rules = parse_url_rules(options.kind)
        self._arrays: dict[int, _Arrays] = {}  # By dictionary.

    def update_attributes(self) -> StringAttributes:
        """Classify the strings that the last batch added, and return the attributes of all."""
        return StringAttributes(
            *self._update(interning.AGENT_DICTIONARY, self._classify_agents),
            *self._update(interning.HOST_DICTIONARY, self._classify_hosts),
            *self._update(interning.TARGET_DICTIONARY, self._classify_targets),
            *self._update(interning.HINT_DICTIONARY, self._classify_headers),
        )

    def update_field_values(self, field_index: int) -> Int32Array:
        """Return the result of `encode_strings` for the interned strings of one of `OPTIONAL_FIELD_NAMES`."""
        encode = partial(self._encode_lines, OPTIONAL_FIELD_NAMES[field_index])
        return self._update(interning.OPTIONAL_DICTIONARIES[field_index], encode)[0]

    def _update(self, dictionary: int, classify: Callable[[UInt8Array], _Arrays]) -> _Arrays:
        arrays = self._arrays.pop(dictionary, ())
        if len(text := self._interner.take_new_strings(dictionary)) > PADDING:
            new_arrays = classify(text)
            arrays = (
                tuple(map(np.concatenate, zip(arrays, new_arrays, strict=True))) if arrays else new_arrays
            )
        if self._interner.get_string_count(dictionary) > MAX_DICTIONARY_SIZE:
            self._interner.clear_dictionary(dictionary)
        else:
            self._arrays[dictionary] = arrays
        return arrays

    def _classify_agents(self, text: UInt8Array) -> _Arrays:
        agents = decode_lines(text)
        classes, robot_ids = classify_agents(agents), np.zeros(len(agents), np.int32)
        is_robot = IS_ROBOT[classes]
        robot_ids[is_robot] = self._pools.robot_agents.intern(agents.filter(is_robot))
        value_ids = encode_strings(AGENT, agents, self._groups, self._pools.optional_values)
        return classes, _hash_lines(text), robot_ids, value_ids

    def _classify_hosts(self, text: UInt8Array) -> _Arrays:
        hosts = normalize_hosts(decode_lines(text))
        is_other_site = (
            ~get_site_names(hosts).is_in(self._sites.implode()) & (hosts != "") & (len(self._sites) > 0)
        )
        return self._pools.hosts.intern(hosts), is_other_site.to_numpy(writable=True)

    def _classify_targets(self, text: UInt8Array) -> _Arrays:
        hashes, (value_ids,) = _hash_lines(text), self._encode_lines(TAGGED_TARGET, text)
        cached = self._target_cache.get(hashes)
        if len(misses := np.flatnonzero(cached == CACHE_MISS)):
            missed_targets = decode_lines(text[: _compact_missed_lines(text, cached) + PADDING])
            target_kinds, target_ids = self._classify_new_targets(missed_targets)
            cached[misses] = pack_pairs(target_ids, target_kinds.astype(np.int32) | _CACHED_FLAG)
            reusable = misses[target_kinds != kinds.TRACKER]  # No two tracker requests are equal.
            self._target_cache.put(hashes[reusable], cached[reusable])
        url_ids, flagged_kinds = unpack_pairs(cached)
        all_kinds = flagged_kinds.astype(np.uint8)
        return all_kinds, np.where(_IS_SCRIPT_TARGET[all_kinds], NOT_A_PAGE, url_ids), url_ids, value_ids

    def _classify_new_targets(self, targets: pl.Series) -> tuple[UInt8Array, Int32Array]:
        target_kinds = np.full(len(targets), kinds.TRACKER, np.uint8)
        target_ids = np.full(len(targets), NOT_A_PAGE, np.int32)
        # Tracker requests are all distinct, so they skip the costly steps.
        is_tracker = kinds.is_tracker_request(targets)
        tracker_queries = targets.filter(is_tracker).str.splitn("?", 2).struct[1]
        target_ids[is_tracker.to_numpy()] = self._pools.tracker_queries.intern(tracker_queries)
        rows = (~is_tracker).arg_true().to_numpy()
        target_kinds[rows], urls = self._classify_urls(targets.gather(rows))
        has_url = kinds.is_viewable(target_kinds[rows], self._options.keep_admin)
        has_url |= np.isin(target_kinds[rows], (kinds.PAGE_DATA, kinds.ENDPOINT))
        # The query alone makes `/?wc-ajax=checkout` a script's target, and its path is a page.
        has_url |= _IS_SCRIPT_TARGET[target_kinds[rows]] & ~urls.str.ends_with("/").to_numpy()
        target_ids[rows[has_url]] = self._pools.urls.intern(urls.filter(has_url))
        return target_kinds, target_ids

    def _classify_urls(self, targets: pl.Series) -> tuple[UInt8Array, pl.Series]:
        """Return the kind and the URL of each target. A data request gets the URL of its page."""
        paths, queries = split_targets(targets, self._naming)
        urls, is_data = resolve_data_routes(build_urls(paths, queries))
        if has_data := is_data.any():
            page_paths, page_queries = urls.str.splitn("?", 2).struct.unnest()
            paths, queries = page_paths, page_queries.zip_with(is_data, queries)
        url_kinds = kinds.classify_targets(paths, queries)
        if self._kind_rules:  # The other kinds of `--kind` are applied with the learned ones.
            rules = find_first_match(urls, [pattern for pattern, _ in self._kind_rules])
            is_page = pl.Series([kind == "page" for _, kind in self._kind_rules]).gather(rules)
            url_kinds[is_page.fill_null(False).to_numpy()] = kinds.PAGE
        if has_data:
            is_page_like = kinds.is_viewable(url_kinds, self._options.keep_admin) | (
                url_kinds == kinds.ENDPOINT
            )
            url_kinds[is_data.to_numpy() & is_page_like] = kinds.PAGE_DATA
        if (
            self._naming.rewrites
        ):  # An empty parameter tells a rewritten URL from a request for its page's name.
            is_rewritten = split_targets(targets, PageNaming())[0] != paths
            urls = urls.str.replace(r"^([^?]*)$", "$1?").str.replace("$", "&").zip_with(is_rewritten, urls)
        # A script's target is no endpoint: its query may be all that tells it from a page.
        is_endpoint = url_kinds == kinds.ENDPOINT
        self._pools.endpoints.intern(paths.filter(is_endpoint))
        # The queries of both are many, and select no page.
        return url_kinds, paths.zip_with(pl.Series(is_endpoint | _IS_SCRIPT_TARGET[url_kinds]), urls)

    def _classify_headers(self, text: UInt8Array) -> _Arrays:
        return (kinds.classify_headers(decode_lines(text)),)

    def _encode_lines(self, origin: str, text: UInt8Array) -> _Arrays:
        return (encode_strings(origin, decode_lines(text), self._groups, self._pools.optional_values),)


def _hash_lines(text: UInt8Array) -> Int64Array:
    hashes = np.empty(np.count_nonzero(text[:-PADDING] == _NEWLINE), np.int64)
    _fill_line_hashes(text, hashes)
    return hashes


@kernel
def _fill_line_hashes(text: UInt8Array, hashes: Int64Array) -> None:
    start = 0
    for line in range(len(hashes)):
        end = find_byte(text, start, len(text), _NEWLINE)
        hashes[line] = hash_bytes(text, start, end, 0)
        start = end + 1


@kernel
def _compact_missed_lines(text: UInt8Array, cached: Int64Array) -> int:
    """Move the lines whose `cached` value is `CACHE_MISS` to the start of `text`. Return their total length."""
    start = length = 0
    for line in range(len(cached)):
        end = find_byte(text, start, len(text), _NEWLINE) + 1
        if cached[line] == CACHE_MISS:
            for offset in range(end - start):
                text[np.uint64(length + offset)] = text[np.uint64(start + offset)]
            length += end - start
        start = end
    return length
