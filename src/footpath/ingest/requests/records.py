"""The records that the scan stage keeps: one for each client, and one for each request that matters later."""

from typing import NamedTuple

import numpy as np

from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray, build_lookup_table, compute_offsets
from footpath.runtime.spill import SpillStore

# A request's role.
(
    PAGE,
    POSTED_PAGE,
    LOGIN_PAGE,
    DOWNLOAD,
    DOWNLOAD_RANGE,
    PREFETCH,
    PAGE_DATA,  # A single-page framework's request for the data of the page `target`.
    ENDPOINT,  # Its name suggests an API or a feed. Learning makes it a PAGE or a SUBRESOURCE.
    FRAME,  # By its Sec-Fetch-Dest header.
    REDIRECT,
    ERROR,  # A request for a page that was answered with 400 or more.
    TRACKER,
    SUBRESOURCE,  # No view, but its referrer shows that a page was displayed.
    CODE_SUBRESOURCE,  # A style sheet or script, which other sites seldom hotlink.
    REDUNDANT,  # A subresource that shows nothing beyond an earlier record. It is only counted.
    ROBOTS_TXT,
    PROBE,  # A request such as /.env.
) = range(17)
PROBE_PATH_SCORE = 3  # A PROBE counts as this many missing pages.
IS_HTML_PAGE = build_lookup_table(PAGE, POSTED_PAGE, LOGIN_PAGE)
IS_VIEW_CANDIDATE = IS_HTML_PAGE | build_lookup_table(DOWNLOAD, DOWNLOAD_RANGE, PREFETCH, PAGE_DATA)
IS_SUBRESOURCE = build_lookup_table(SUBRESOURCE, CODE_SUBRESOURCE)
HAS_URL = IS_VIEW_CANDIDATE | build_lookup_table(ENDPOINT, FRAME, REDIRECT, ERROR)

# A request's flags.
WAS_POSTED = 1 << 0
IS_REFERENCED = 1 << 1  # A subresource named it as referrer within seconds.
IS_REFERENCED_BY_CODE = 1 << 2
IS_NAVIGATION = 1 << 3  # By its Sec-Fetch-Dest header.
IS_SCRIPTED = 1 << 4  # By its Sec-Fetch-Dest header. A script may still have displayed it as a page.
IS_SPECULATIVE = 1 << 5  # It may have been requested without a click.
IS_AUTOMATIC = 1 << 6  # It came with its referrer's load or in a burst, so its time is not a click's.
IS_NOT_RELOAD = 1 << 7  # Such as a second search, which has the same page as the first.
IS_RECOVERED = 1 << 8  # It stands in for a page request that another client made.
IS_RENAMED = 1 << 15  # Its URL differs from its page's name.

REQUEST = np.dtype(
    [
        ("time", np.int64),
        ("line_position", np.int64),
        # An ID in `StringPools.urls`: a URL until `relabel_requests`, and then its page. For the role TRACKER
        # it is an ID in `tracker_queries`, and for a subresource `NOT_A_PAGE`.
        ("target", np.int32),
        ("url", np.int32),  # The `target` before relabelling, also for a subresource.
        ("referrer", np.int32),  # Like a page's `target`, or `NO_REFERRER` or `NOT_A_PAGE`.
        ("host", np.int32),  # An ID in `StringPools.hosts`; 0 if the log has no host.
        ("referrer_host", np.int32),
        ("self_host", np.int32),  # With `IS_REFERENCED`: the host by which its subresources named it.
        ("status", np.int16),
        ("log_size", np.uint16),  # log2 of the response size, times `LOG_SIZE_SCALE`; 0 if unknown.
        ("flags", np.uint16),
        ("role", np.uint8),
        ("drop_reason", np.uint8),  # What the line counts as, unless a later stage decides otherwise.
    ]
)
LOG_SIZE_SCALE = 2048
ROOT_PAGE = 0  # The ID of the page `/`.

# A client's flags.
LOADED_STYLES = 1 << 0
LOADED_SCRIPTS = 1 << 1
LOADED_OTHER = 1 << 2  # An image, a font, an icon or a background request.
REVALIDATED = 1 << 3  # It got a 304 for a page, so it has a cache.
READ_ROBOTS_TXT = 1 << 4
HAS_AGENT = 1 << 5
IS_FIREFOX = 1 << 6
HAS_ROBOT_AGENT = 1 << 7
IS_CDN_ADDRESS = 1 << 8
IS_PRIVATE_ADDRESS = 1 << 9
IS_IN_LOG = 1 << 10  # Unset for a visitor that only a store has.
HAS_VISITOR_KEY = 1 << 11  # A cookie or user name gives its identity.
HAS_UNKNOWN_AGENT = 1 << 12  # Neither a known browser's nor a known program's.
IS_ANDROID_CHROME = 1 << 14
MAY_BE_PREFETCH_PROXY = 1 << 15  # Chrome on Android that only requested Google's results.
LOADED_CODE = LOADED_STYLES | LOADED_SCRIPTS
BROWSER_EVIDENCE = LOADED_CODE | LOADED_OTHER | REVALIDATED

CLIENT = np.dtype(
    [
        ("identity", np.int64),  # A hash of the visitor key.
        ("agent_network_hash", np.int64),  # The machines of one crawler share it.
        ("address_hash", np.int64),  # Of the IP address, or of the /64 of a temporary IPv6 address.
        ("address_order", np.int32),  # A hash of the whole address, to choose among a visitor's addresses.
        ("request_count", np.int32),  # The number of its `REQUEST` records.
        ("probe_score", np.int32),  # A weighted count of its requests for missing pages with no referrer.
        ("agent_hash", np.int32),
        ("ip_address", np.int32),  # An ID in `StringPools.ip_addresses`, with `keep_addresses` only.
        ("ip_bucket", np.uint16),  # A short hash of the IP address.
        ("flags", np.uint16),
        ("stored_drop_reason", np.uint8),  # The drop reason that a store has for this visitor.
    ]
)

BUCKET_BITS = 10
BUCKET_COUNT = 1 << BUCKET_BITS


class ClientRequests(NamedTuple):
    """Some clients, and the requests of each client in turn."""

    clients: RecordArray
    requests: RecordArray
    optional_ids: Int32Array  # A row for each request, with a value ID for each `ColumnGroup` in use.

    def spill(self, spill_store: SpillStore) -> ClientRequests:
        return ClientRequests._make(map(spill_store.put_array, self))


class RequestChunk(NamedTuple):
    """The result of scanning one batch of lines, with its clients ordered by bucket."""

    data: ClientRequests
    offsets: Int64Array  # For each bucket, and one past the last: its first client and its first request.

    @classmethod
    def from_sorted(cls, data: ClientRequests) -> RequestChunk:
        """Index `data`, whose clients must be in bucket order."""
        buckets = compute_buckets(data.clients["identity"])
        client_offsets = compute_offsets(np.bincount(buckets, minlength=BUCKET_COUNT))
        request_offsets = compute_request_offsets(data.clients)[client_offsets]
        return cls(data, np.stack([client_offsets, request_offsets], axis=1))

    def slice_buckets(self, first: int, end: int) -> ClientRequests:
        first_client, first_request = self.offsets[first].tolist()
        end_client, end_request = self.offsets[end].tolist()
        clients, requests, optional_ids = self.data
        rows = slice(first_request, end_request)
        return ClientRequests(clients[first_client:end_client], requests[rows], optional_ids[rows])

    def count_records(self) -> Int64Array:
        """Return the number of clients plus requests in each bucket."""
        return np.diff(self.offsets.sum(axis=1))

    def spill(self, spill_store: SpillStore) -> RequestChunk:
        return self._replace(data=self.data.spill(spill_store))


def compute_buckets(identities: Int64Array) -> RecordArray:
    """Return the top bits of each identity, so that sorting by identity also sorts by bucket."""
    return ((identities >> 64 - BUCKET_BITS) + BUCKET_COUNT // 2).astype(np.uint16)


def compute_request_offsets(clients: RecordArray) -> Int64Array:
    return compute_offsets(clients["request_count"])
