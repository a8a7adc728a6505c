"""What a store already contains, as far as it affects the ingest of logs that are appended to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from footpath.ingest.requests.records import RequestChunk
from footpath.ingest.sources.inspection import LineFingerprint, Source
from footpath.ingest.sources.scanner import ScanStatistics
from footpath.model.site_profile import Decision


@dataclass(frozen=True)
class StoreState:
    key: bytes  # Encrypts visitor identities.
    own_sites: list[str]
    asset_hosts: list[str]  # The hosts whose assets people are known to load.
    decisions: list[Decision]  # They hold for later logs, so that a page keeps its name.
    visitor_evidence: list[RequestChunk]  # Client records without requests.
    fingerprints: list[LineFingerprint]  # The stored lines to look for while scanning.
    # Returns the sources with the ranges of lines marked that the store already has.
    mark_stored_lines: Callable[[Sequence[Source], ScanStatistics], list[Source]]
