"""The registry of visit attributes. Each is dictionary-encoded, so filters and breakdowns compare integers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from threading import RLock
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.model.clickstream import FIRST_SOURCE, NO_REFERRER, Clickstream
from footpath.model.events import EVENT, MIN_ERROR_STATUS
from footpath.runtime.arrays import BoolArray, Int32Array, RecordArray, compute_offsets, factorize
from footpath.urls.sources import CHANNELS, classify_sources
from footpath.visits.events import assign_events, select_events, select_exit_events
from footpath.visits.part import Part

NULL_CODE = 0
_MAX_STATUS = 999


class AttributeValues(NamedTuple):
    """One attribute of every visit."""

    dictionary: (
        pl.Series
    )  # Distinct values in arbitrary order, after null at `NULL_CODE`. Some may be unused.
    part_codes: list[Int32Array]  # For each unfiltered part, each visit's index into `dictionary`.

    def get_codes(self, part: Part) -> Int32Array:
        """Return the index into `dictionary` of each visit of `part`. Callers must not modify it."""
        codes = self.part_codes[part.index]
        return codes if part.original_indices is None else codes.take(part.original_indices.visits)

    def decode(self, part: Part) -> pl.Series:
        """Return the value of each visit of `part`."""
        return self.dictionary.gather(
            self.get_codes(part).view(np.uint32)
        )  # Unsigned indices are not converted.


class Encoding(NamedTuple):
    """How to compute an attribute for one log."""

    values: pl.Series  # May have nulls and duplicates, unless `is_dictionary`.
    encode: Callable[[Part], RecordArray]  # From an unfiltered part to each visit's index into `values`.
    is_dictionary: bool = False  # Whether `values` is a valid `AttributeValues.dictionary` already.


@dataclass(frozen=True)
class VisitAttribute:
    """A key of filters and breakdowns."""

    build_encoding: Callable[[VisitAttributes], Encoding]
    holds_pages: bool = False  # Whether a filter's value is a page name, pattern or URL.
    requirement: str = ""  # For an attribute that a log may lack: what the log needs.


class VisitAttributes:
    """The attributes of the visits in the unfiltered `parts`. Each is computed once, on first use."""

    def __init__(self, clickstream: Clickstream, parts: Sequence[Part], stay_limit: int) -> None:
        self.clickstream, self.parts, self._stay_limit = clickstream, parts, stay_limit
        self._values_by_key: dict[str, AttributeValues] = {}
        self._lock = RLock()

    def get_values(self, key: str) -> AttributeValues:
        """Return the attribute `key` of `ATTRIBUTES`. If the log lacks it, every visit has null."""
        with self._lock:
            if key not in self._values_by_key:
                self._values_by_key[key] = self._compute_values(ATTRIBUTES[key].build_encoding(self))
            return self._values_by_key[key]

    def has_key(self, key: str) -> bool:
        """Return whether the log gives the attribute `key` for any visit."""
        return not ATTRIBUTES[key].requirement or any(map(np.any, self.get_values(key).part_codes))

    def list_keys(self) -> list[str]:
        """Return the keys of `ATTRIBUTES` that the log has."""
        return [key for key in ATTRIBUTES if self.has_key(key)]

    def get_events(self, part_index: int) -> pl.DataFrame:
        """Return `assign_events` of an unfiltered part. It is empty if the input has no events."""
        events = self.clickstream.events
        records = np.empty(0, EVENT) if events is None else events.parts[part_index]
        return assign_events(records, self.parts[part_index], self._stay_limit)

    @cached_property
    def classified_sources(self) -> pl.DataFrame:
        """`source_name` and `channel` of null and each referring host, and then of each tagged source."""
        return classify_sources(pl.concat([_encode_source(self).values, _encode_tag(self).values]))

    def _compute_values(self, encoding: Encoding) -> AttributeValues:
        dictionary, code_by_index = encoding.values, None
        if not encoding.is_dictionary:
            dictionary, code_by_index = factorize(encoding.values)

        def encode_part(part: Part) -> Int32Array:
            indices = encoding.encode(part)
            codes = indices.astype(np.int32) if code_by_index is None else code_by_index.take(indices)
            return self.clickstream.context.spill_store.put_array(codes)

        return AttributeValues(dictionary, self.clickstream.context.map_parallel(encode_part, self.parts))


def mark_visits_with_views(part: Part, view_mask: BoolArray) -> BoolArray:
    """Return whether each visit of `part` has any of the views in `view_mask`."""
    return np.diff(compute_offsets(view_mask)[part.visits.offsets]) > 0


def _prepend_null(values: pl.Series) -> pl.Series:
    return pl.concat([values.clear(1), values], rechunk=True)


def _get_entry_rows(part: Part) -> RecordArray:
    return part.visits.offsets[:-1]


def _get_entry_referrers(part: Part) -> Int32Array:
    return part.views.referrer.take(_get_entry_rows(part))


def _encode_view_count(attributes: VisitAttributes) -> Encoding:
    def count_views(part: Part) -> RecordArray:
        return np.diff(part.visits.offsets)

    parts = attributes.clickstream.context.spill_store.iter_releasing(attributes.parts)
    max_count = max(int(count_views(part).max(initial=0)) for part in parts)
    return Encoding(_prepend_null(pl.int_range(1, max_count + 1, eager=True)), count_views, True)


def _encode_page(get_rows: Callable[[Part], RecordArray], attributes: VisitAttributes) -> Encoding:
    pages = _prepend_null(attributes.clickstream.pages)
    return Encoding(pages, lambda part: part.views.page.take(get_rows(part)) + 1, True)


def _encode_source(attributes: VisitAttributes) -> Encoding:
    hosts = _prepend_null(attributes.clickstream.sources.cast(pl.String))
    return Encoding(hosts, lambda part: np.maximum(FIRST_SOURCE + 1 - _get_entry_referrers(part), 0), True)


def _encode_entry_column(name: str, attributes: VisitAttributes) -> Encoding:
    """The value of the optional column `name` in each visit's first view."""
    if (column := attributes.clickstream.columns.get(name)) is None:
        nulls = pl.Series([None], dtype=pl.String)
        return Encoding(nulls, lambda part: np.zeros(len(_get_entry_rows(part)), np.int32), True)
    return Encoding(column.dictionary, lambda part: column.part_ids[part.index].take(_get_entry_rows(part)))


_encode_tag = partial(_encode_entry_column, "source_name")


def _encode_classified_source(column: str, attributes: VisitAttributes) -> Encoding:
    """A `column` of `classified_sources`. The landing URL's tag takes precedence over the referrer."""
    hosts, tags = _encode_source(attributes), _encode_tag(attributes)
    is_tagged = tags.values.is_not_null().to_numpy()

    def encode(part: Part) -> RecordArray:
        tag_indices = tags.encode(part)
        return np.where(is_tagged.take(tag_indices), tag_indices + len(hosts.values), hosts.encode(part))

    return Encoding(attributes.classified_sources[column], encode)


def _encode_channel(attributes: VisitAttributes) -> Encoding:
    """The channel that the landing URL's medium or click ID states, or else that of the source."""
    sources = _encode_classified_source("channel", attributes)
    stated = _encode_entry_column("channel", attributes)
    is_stated = stated.values.is_not_null().to_numpy()
    direct, internal = (len(sources.values) + CHANNELS.index(name) for name in ("direct", "internal"))

    def encode(part: Part) -> RecordArray:
        indices, stated_indices = sources.encode(part), stated.encode(part)
        without_source = np.where(_get_entry_referrers(part) == NO_REFERRER, direct, internal)
        indices = np.where(indices == NULL_CODE, without_source, indices)
        first_stated_index = len(sources.values) + len(CHANNELS)
        return np.where(is_stated.take(stated_indices), stated_indices + first_stated_index, indices)

    return Encoding(pl.concat([sources.values, pl.Series(CHANNELS), stated.values]), encode)


def _encode_is_returning(_attributes: VisitAttributes) -> Encoding:
    def encode(part: Part) -> RecordArray:
        is_later_view = np.ones(len(part.views.time), np.uint8)
        is_later_view[part.views.visitor_offsets[:-1]] = 0
        return is_later_view.take(_get_entry_rows(part))

    return Encoding(pl.Series([False, True]), encode)


def _encode_exit_error(attributes: VisitAttributes) -> Encoding:
    """The status of an error that no view or other event of the visit follows."""

    def encode(part: Part) -> RecordArray:
        exits = select_exit_events(select_events(attributes.get_events(part.index), part), part)
        indices = np.zeros(len(_get_entry_rows(part)), np.int32)
        indices[exits["visit"]] = (exits["status"] - MIN_ERROR_STATUS + 1).clip(NULL_CODE)
        return indices

    return Encoding(_prepend_null(pl.int_range(MIN_ERROR_STATUS, _MAX_STATUS + 1, eager=True)), encode, True)


def _from_entry_column(name: str, requirement: str) -> VisitAttribute:
    return VisitAttribute(partial(_encode_entry_column, name), requirement=requirement)


# In the order of the columns of `visits`.
ATTRIBUTES: dict[str, VisitAttribute] = {
    "views": VisitAttribute(_encode_view_count),
    "entry": VisitAttribute(partial(_encode_page, _get_entry_rows), holds_pages=True),
    "exit": VisitAttribute(partial(_encode_page, lambda part: part.visits.offsets[1:] - 1), holds_pages=True),
    "source": VisitAttribute(_encode_source, requirement="referrers from other sites"),
    "channel": VisitAttribute(_encode_channel),
    "source_name": VisitAttribute(
        partial(_encode_classified_source, "source_name"),
        requirement="referrers from other sites, or landing URLs with utm_source",
    ),
    "medium": _from_entry_column("medium", "landing URLs with utm_medium"),
    "campaign": _from_entry_column("campaign", "landing URLs with utm_campaign"),
    "device": _from_entry_column("device", "user agents"),
    "browser": _from_entry_column("browser", "user agents"),
    "os": _from_entry_column("os", "user agents"),
    "country": _from_entry_column("country", "a CDN's country field, or --geoip FILE.mmdb"),
    "is_returning": VisitAttribute(_encode_is_returning),
    "exit_error": VisitAttribute(_encode_exit_error, requirement="a log in which a visit ends on an error"),
}
# A store holds no errors, and its `visits` must equal those of its logs.
COLUMN_KEYS = tuple(key for key in ATTRIBUTES if key != "exit_error")
