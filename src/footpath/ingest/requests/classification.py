"""The first pass over parsed lines. Most get their drop reason here; the rest become request records."""

from typing import Any, NamedTuple

import numpy as np

from footpath.ingest.parsing.interning import (
    AGENT_COLUMN,
    CLIENT_COLUMN,
    HINT_COLUMN,
    HOST_COLUMN,
    REFERRER_HOST_COLUMN,
    REFERRER_TARGET_COLUMN,
    TARGET_COLUMN,
)
from footpath.ingest.parsing.values import OTHER_METHOD, POST
from footpath.ingest.requests import agents, kinds, records
from footpath.ingest.requests.drop_counter import COUNTED_LATER
from footpath.ingest.requests.records import CLIENT, REQUEST
from footpath.ingest.requests.string_attributes import StringAttributes
from footpath.ingest.requests.subresources import get_time_slot
from footpath.ingest.sources.scanner import RequestBatch
from footpath.model import drop_reasons
from footpath.model.clickstream import NO_REFERRER, NOT_A_PAGE
from footpath.runtime.arrays import (
    Int32Array,
    Int64Array,
    RecordArray,
    UInt8Array,
    build_lookup_table,
    compute_offsets,
)
from footpath.runtime.jit import inlined, kernel

_PENDING = drop_reasons.VIEW  # The line may be a view; a later stage decides.
_NO_RECORD = 255  # In place of a role.

_DROP_REASON_BY_KIND = np.full(256, _PENDING, np.uint8)
_DROP_REASON_BY_KIND[[kinds.STYLE, kinds.SCRIPT, kinds.MEDIA, kinds.ICON]] = drop_reasons.ASSET
_DROP_REASON_BY_KIND[[kinds.ROBOTS_TXT, kinds.MACHINE, kinds.ENDPOINT, kinds.PROBE]] = drop_reasons.MACHINE
_DROP_REASON_BY_KIND[kinds.BACKGROUND] = drop_reasons.BACKGROUND
_CLIENT_FLAG_BY_KIND = np.zeros(256, np.uint16)
_CLIENT_FLAG_BY_KIND[[kinds.MEDIA, kinds.ICON, kinds.BACKGROUND, kinds.TRACKER]] = records.LOADED_OTHER
_CLIENT_FLAG_BY_KIND[[kinds.PAGE_DATA, kinds.SCRIPTED, kinds.FRAME]] = records.LOADED_OTHER
_CLIENT_FLAG_BY_KIND[kinds.STYLE] = records.LOADED_STYLES
_CLIENT_FLAG_BY_KIND[kinds.SCRIPT] = records.LOADED_SCRIPTS
_CLIENT_FLAG_BY_KIND[kinds.ROBOTS_TXT] = records.READ_ROBOTS_TXT
_IS_CODE = build_lookup_table(kinds.STYLE, kinds.SCRIPT)
_IS_PAGE_REQUEST = kinds.IS_NAVIGABLE | build_lookup_table(kinds.NAVIGATION)
# Subresources with these drop reasons show that their referrer was displayed.
_SHOWS_DISPLAY = build_lookup_table(drop_reasons.ASSET, drop_reasons.BACKGROUND, drop_reasons.MACHINE)


class ClassifierOptions(NamedTuple):
    """The options that `classify_requests` reads."""

    keep_robots: bool
    keep_admin: bool


class ClassifiedBatch(NamedTuple):
    """The result of `classify_requests`. The client arrays are indexed by the batch's client string IDs."""

    # By line.
    roles: UInt8Array
    flags: RecordArray
    self_hosts: Int32Array
    reason_counts: Int64Array  # By drop reason, for the lines without a record.
    clients: RecordArray  # Without the fields that `identify_clients` fills in.
    agent_hashes: Int64Array
    declared_page_counts: Int32Array  # Page requests with the agent of a declared robot.
    last_record_line: Int32Array  # The line of each client's latest record, or -1.


def classify_requests(
    batch: RequestBatch, attributes: StringAttributes, client_count: int, options: ClassifierOptions
) -> ClassifiedBatch:
    """Set each line's `batch.drop_reason`, and return its role and the evidence on its client."""
    line_count = len(batch.line_position)
    classified = ClassifiedBatch(
        roles=np.empty(line_count, np.uint8),
        flags=np.empty(line_count, np.uint16),
        self_hosts=np.empty(line_count, np.int32),
        reason_counts=np.zeros(drop_reasons.CODE_COUNT, np.int64),
        clients=np.zeros(client_count, CLIENT),
        agent_hashes=np.zeros(client_count, np.int64),
        declared_page_counts=np.zeros(client_count, np.int32),
        last_record_line=np.full(client_count, -1, np.int32),
    )
    _classify_lines(batch, attributes, options, classified)
    return classified


def build_request_records(
    batch: RequestBatch, attributes: StringAttributes, classified: ClassifiedBatch, client_order: Int64Array
) -> tuple[RecordArray, Int32Array]:
    """Return the request records of the clients in `client_order`, and the line that each came from.

    A record takes over its line's drop reason, which becomes `COUNTED_LATER` in `batch`.
    """
    offsets = compute_offsets(classified.clients["request_count"][client_order])
    write_positions = np.empty(len(classified.clients), np.int64)
    write_positions[client_order] = offsets[:-1]
    requests, lines = np.empty(offsets[-1], REQUEST), np.empty(offsets[-1], np.int32)
    _fill_records(batch, attributes, classified, write_positions, requests, lines)
    return requests, lines


@kernel
def _classify_lines(
    batch: RequestBatch, attributes: StringAttributes, options: ClassifierOptions, out: ClassifiedBatch
) -> None:
    ids = batch.string_ids
    for line in range(len(batch.line_position)):
        reason, role = batch.drop_reason[line] + 0, _NO_RECORD
        if reason == _PENDING and attributes.is_other_site[ids[HOST_COLUMN, line]]:
            reason = drop_reasons.OTHER_SITE
        if reason == _PENDING:
            client_id, agent_id = ids[CLIENT_COLUMN, line], ids[AGENT_COLUMN, line]
            client, agent_class = out.clients[client_id], attributes.agent_class[agent_id]
            out.agent_hashes[client_id] = attributes.agent_hash[agent_id]
            header = attributes.header_kind[ids[HINT_COLUMN, line]]
            is_prefetch, header_kind = header & kinds.PREFETCH_FLAG != 0, header & ~kinds.PREFETCH_FLAG
            kind = _combine_kinds(attributes.target_kind[ids[TARGET_COLUMN, line]], header_kind)
            status, method = batch.status[line], batch.method[line]
            reason, role = _classify_request(kind, status, method, is_prefetch, options.keep_admin)
            if agents.IS_ROBOT[agent_class] and not options.keep_robots:
                client.flags |= records.HAS_ROBOT_AGENT
                role = role if role == records.TRACKER else _NO_RECORD
                if reason == _PENDING:
                    is_declared = agent_class == agents.DECLARED
                    out.declared_page_counts[client_id] += is_declared
                    reason = drop_reasons.DECLARED_ROBOT if is_declared else drop_reasons.NOT_A_BROWSER
            else:
                has_referrer = ids[REFERRER_TARGET_COLUMN, line] + ids[REFERRER_HOST_COLUMN, line] > 0
                _update_client(client, kind, status, has_referrer, agent_class)
                if kind == kinds.ROBOTS_TXT or _is_probe(
                    kind, status, has_referrer
                ):  # The robot rules need its day.
                    role = records.PROBE if kind == kinds.PROBE else records.ROBOTS_TXT
                if role == _NO_RECORD and has_referrer and _SHOWS_DISPLAY[reason] and not is_prefetch:
                    role = _record_subresource(batch, attributes, line, _IS_CODE[kind], out)
                if role == _NO_RECORD and method == POST and status < 400 and _has_url(attributes, ids, line):
                    role = records.REDUNDANT  # A script submitted a form.
            if role != _NO_RECORD:
                client.request_count += 1
                out.last_record_line[client_id], out.self_hosts[line] = line, 0
                out.flags[line] = (
                    (method == POST) * records.WAS_POSTED
                    | (header_kind == kinds.NAVIGATION) * records.IS_NAVIGATION
                    | (header_kind == kinds.SCRIPTED) * records.IS_SCRIPTED
                )
        batch.drop_reason[line], out.roles[line] = reason, role
        out.reason_counts[reason] += role == _NO_RECORD


@inlined
def _combine_kinds(target_kind: int, header_kind: int) -> int:
    """Headers decide the kind of a URL that looks like a page."""
    if target_kind == kinds.PAGE or (target_kind == kinds.LOGIN and header_kind == kinds.FRAME):
        return header_kind + 0
    return target_kind + 0


@inlined
def _classify_request(
    kind: int, status: int, method: int, is_prefetch: bool, keep_admin: bool
) -> tuple[int, int]:
    """Return the drop reason and the role that follow from one request alone."""
    if kind == kinds.TRACKER:
        return drop_reasons.TRACKER, records.TRACKER
    if method == OTHER_METHOD:
        return drop_reasons.METHOD, _NO_RECORD
    has_url = _IS_PAGE_REQUEST[kind] and not is_prefetch and (keep_admin or kind != kinds.ADMIN)
    if status >= 400 or status < 100:
        return drop_reasons.ERROR, records.ERROR if has_url and status >= 400 else _NO_RECORD
    if status >= 300 and status != 304:
        is_navigation = (_IS_PAGE_REQUEST[kind] or kind == kinds.SCRIPTED) and not is_prefetch
        return drop_reasons.REDIRECT, records.REDIRECT if is_navigation else _NO_RECORD
    if kind == kinds.FRAME:
        return drop_reasons.FRAME, records.FRAME
    if _DROP_REASON_BY_KIND[kind] != _PENDING:
        may_be_page = kind == kinds.ENDPOINT and method != POST and (status == 200 or status == 304)
        return _DROP_REASON_BY_KIND[
            kind
        ] + 0, records.ENDPOINT if may_be_page and not is_prefetch else _NO_RECORD
    if status < 200 or status == 201 or status == 202 or status == 204 or status == 205:
        return drop_reasons.BACKGROUND, _NO_RECORD
    if kind == kinds.AUDIO and status == 206:  # A media player requests ranges; a download does not.
        return drop_reasons.ASSET, _NO_RECORD
    if kind == kinds.ADMIN and not keep_admin:
        return drop_reasons.ADMIN, _NO_RECORD
    if kind == kinds.PAGE_DATA:
        return (drop_reasons.BACKGROUND, _NO_RECORD) if method == POST else (_PENDING, records.PAGE_DATA)
    if is_prefetch:
        return _PENDING, records.PREFETCH
    if status == 206:
        return _PENDING, records.DOWNLOAD_RANGE
    if kind == kinds.DOCUMENT or kind == kinds.AUDIO:
        return _PENDING, records.DOWNLOAD
    if kind == kinds.LOGIN:
        return _PENDING, records.LOGIN_PAGE
    return _PENDING, records.POSTED_PAGE if method == POST else records.PAGE


@inlined
def _update_client(client: Any, kind: int, status: int, has_referrer: bool, agent_class: int) -> None:
    """Add the evidence of one request to `client`'s flags and probe score."""
    flags = _CLIENT_FLAG_BY_KIND[kind] + 0
    if status == 304 and _IS_PAGE_REQUEST[kind]:
        flags |= records.REVALIDATED
    if agent_class != agents.BLANK:
        flags |= records.HAS_AGENT | (records.IS_FIREFOX if agent_class == agents.FIREFOX else 0)
        flags |= records.IS_ANDROID_CHROME if agent_class == agents.ANDROID_CHROME else 0
    client.flags |= flags | (agent_class == agents.UNKNOWN) * records.HAS_UNKNOWN_AGENT
    if _is_probe(kind, status, has_referrer):
        client.probe_score += records.PROBE_PATH_SCORE
    elif (status == 404 or status == 403 or status == 400) and not has_referrer and _IS_PAGE_REQUEST[kind]:
        client.probe_score += 1


@inlined
def _is_probe(kind: int, status: int, has_referrer: bool) -> bool:
    return kind == kinds.PROBE and not (has_referrer and status < 400)  # A page may load /.netlify/images.


@inlined
def _record_subresource(
    batch: RequestBatch, attributes: StringAttributes, line: int, is_code: bool, out: ClassifiedBatch
) -> int:
    """Return the role of a subresource, or `_NO_RECORD` if its client's last record can stand for it.

    This only saves memory: `link_subresources` would give the same result from the omitted records.
    """
    ids = batch.string_ids
    referrer, host = _get_referrer(attributes, ids, line), attributes.host[ids[REFERRER_HOST_COLUMN, line]]
    if referrer < 0 and not is_code:
        return _NO_RECORD
    last = out.last_record_line[ids[CLIENT_COLUMN, line]]
    if (
        last >= 0
        and batch.time[last] <= batch.time[line]
        and get_time_slot(batch.time[last]) == get_time_slot(batch.time[line])
    ):
        if records.IS_SUBRESOURCE[out.roles[last]]:
            if (
                _get_referrer(attributes, ids, last) == referrer
                and attributes.host[ids[REFERRER_HOST_COLUMN, last]] == host
            ):
                out.roles[last] = records.CODE_SUBRESOURCE if is_code else out.roles[last]
                return _NO_RECORD
        elif records.HAS_URL[out.roles[last]] and (out.self_hosts[last] == 0 or out.self_hosts[last] == host):
            last_target = attributes.target[ids[TARGET_COLUMN, last]]
            if referrer >= 0 and last_target == referrer:
                out.self_hosts[last] = host
                out.flags[last] |= records.IS_REFERENCED | is_code * records.IS_REFERENCED_BY_CODE
                return _NO_RECORD
    return records.CODE_SUBRESOURCE if is_code else records.SUBRESOURCE


@inlined
def _has_url(attributes: StringAttributes, ids: Int32Array, line: int) -> bool:
    return bool(attributes.url[ids[TARGET_COLUMN, line]] >= 0)


@inlined
def _get_referrer(attributes: StringAttributes, ids: Int32Array, line: int) -> int:
    referrer_id = ids[REFERRER_TARGET_COLUMN, line]
    if referrer_id + ids[REFERRER_HOST_COLUMN, line] == 0:
        return NO_REFERRER
    return (
        NOT_A_PAGE
        if attributes.target_kind[referrer_id] == kinds.TRACKER
        else attributes.target[referrer_id] + 0
    )


@kernel
def _fill_records(
    batch: RequestBatch,
    attributes: StringAttributes,
    classified: ClassifiedBatch,
    write_positions: Int64Array,
    requests: RecordArray,
    lines: Int32Array,
) -> None:
    ids = batch.string_ids
    for line in range(len(classified.roles)):
        role = classified.roles[line]
        if role == _NO_RECORD:
            continue
        row = write_positions[ids[CLIENT_COLUMN, line]]
        write_positions[ids[CLIENT_COLUMN, line]] += 1
        request, lines[row] = requests[row], line
        request.time, request.line_position = batch.time[line], batch.line_position[line]
        request.role, request.flags, request.status = role, classified.flags[line], batch.status[line]
        request.drop_reason, batch.drop_reason[line] = batch.drop_reason[line], COUNTED_LATER
        target = attributes.target[ids[TARGET_COLUMN, line]]
        request.url = NOT_A_PAGE if role == records.TRACKER else attributes.url[ids[TARGET_COLUMN, line]]
        request.target = NOT_A_PAGE if records.IS_SUBRESOURCE[role] or role == records.REDUNDANT else target
        request.referrer = _get_referrer(attributes, ids, line)
        request.host = attributes.host[ids[HOST_COLUMN, line]]
        request.referrer_host = attributes.host[ids[REFERRER_HOST_COLUMN, line]]
        request.self_host = classified.self_hosts[line]
        has_size = request.status == 200 and batch.size[line] > 0
        request.log_size = np.log2(np.float32(batch.size[line])) * records.LOG_SIZE_SCALE if has_size else 0
