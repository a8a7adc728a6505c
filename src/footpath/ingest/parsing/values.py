"""Parses each scanned line's time, status, method and size, and trims its string fields to the text to intern."""

from typing import NamedTuple

import numpy as np

from footpath.ingest.parsing import fields
from footpath.ingest.parsing.ip_addresses import (
    PRIVATE_NETWORK,
    is_public_network,
    select_ip_address,
    strip_port,
)
from footpath.ingest.parsing.irregular_times import parse_irregular_times
from footpath.ingest.parsing.lines import (
    NOT_DROPPED,
    LineBatch,
    clear_fields,
    get_field,
    is_present,
    set_field,
)
from footpath.ingest.parsing.timestamps import INVALID_TIME, parse_timestamp
from footpath.model import drop_reasons
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray, UInt8Array
from footpath.runtime.intrinsics import (
    find_byte,
    is_digit,
    load_byte,
    load_word,
    pack_word,
    skip_spaces,
    truncate_word,
)
from footpath.runtime.jit import inlined, kernel

GET, POST, OTHER_METHOD, _MALFORMED_REQUEST = range(4)
# Indices into a file's `line_counts`.
(
    PARSED_LINES,
    UNREADABLE_LINES,
    LINES_WITH_AGENT,
    LINES_WITH_FORWARDED,
    LINES_WITH_KEY,
    LINES_WITH_REFERRER,
    LINES_WITH_REFERRER_FIELD,  # Its value may be a dash.
    LINES_WITH_AGENT_FIELD,
    LINES_WITH_UNPARSED_AGENT,  # They contain a browser's agent, but their layout has no field for it.
    _COUNTER_COUNT,
) = range(10)
_IRREGULAR_TIME = drop_reasons.CODE_COUNT - 1  # A line's drop reason between the two passes.

_DEFAULT_STATUS, _UNKNOWN_STATUS, _INVALID_STATUS = 200, 0, -1
_MAX_SIZE = (1 << 31) - 1
_GET_WORD, _POST_WORD, _PREFETCH_WORD = map(pack_word, (b"GET", b"POST", b"prefetch"))
_PROTOCOL_WORD, _MOZILLA_WORD = pack_word(b" HTTP/"), pack_word(b"Mozilla/")
_PROTOCOL_LENGTH, _SHORT_VERSION_LENGTH, _LONG_VERSION_LENGTH = map(len, (" HTTP/", " HTTP/2", " HTTP/1.1"))
_SPACE, _DASH, _SLASH, _COLON, _COMMA, _QUESTION_MARK, _EQUALS, _SEMICOLON = b" -/:,?=;"
_ZERO, _LETTER_A, _LETTER_T, _LETTER_Z, _OPEN_BRACKET = b"0ATZ["


class LineValues(NamedTuple):
    """The numeric values of a batch, with a row for each line."""

    time: Int64Array
    status: RecordArray
    method: UInt8Array
    size: Int32Array


class ParserOptions(NamedTuple):
    """The properties of a layout that `parse_values` depends on."""

    cookie_name: UInt8Array  # Of the cookie that identifies visitors. Empty if there is none.
    has_other_messages: bool
    has_keys: bool  # Whether lines are JSON or logfmt.
    has_agent_key: bool
    requires_status: bool
    has_dash_for_empty_query: bool


def allocate_values(capacity: int) -> LineValues:
    """Return unfilled values for `capacity` lines."""
    return LineValues(
        time=np.empty(capacity, np.int64),
        status=np.empty(capacity, np.int16),
        method=np.empty(capacity, np.uint8),
        size=np.empty(capacity, np.int32),
    )


def allocate_line_counts() -> Int64Array:
    """Return zeroed counters, indexed by `PARSED_LINES` and the constants beside it."""
    return np.zeros(_COUNTER_COUNT, np.int64)


def parse_values(
    text: UInt8Array,
    lines: LineBatch,
    line_count: int,
    options: ParserOptions,
    values: LineValues,
    line_counts: Int64Array,
) -> int:
    """Fill `values`, trim the string fields, set the drop reasons and add to `line_counts`.

    Return the index of the first unreadable line, or -1.
    """
    unreadable_count, reasons = line_counts[UNREADABLE_LINES], lines.drop_reason[:line_count]
    if _parse_lines(text, lines, line_count, options, values, line_counts, False):
        indices = np.flatnonzero(reasons == _IRREGULAR_TIME)
        values.time[indices] = parse_irregular_times(text, lines.bounds[indices])
        _parse_lines(text, lines, line_count, options, values, line_counts, True)
    if line_counts[UNREADABLE_LINES] == unreadable_count:
        return -1
    return int(((reasons == drop_reasons.UNREADABLE) | (reasons == drop_reasons.TOO_LONG)).argmax())


@kernel
def _parse_lines(
    text: UInt8Array,
    lines: LineBatch,
    line_count: int,
    options: ParserOptions,
    values: LineValues,
    line_counts: Int64Array,
    is_second_pass: bool,
) -> bool:
    """Return whether lines with irregular times remain. The second pass parses those, given `values.time`."""
    bounds, cookie_name, has_irregular_times = lines.bounds, options.cookie_name, False
    for line in range(line_count):
        reason = lines.drop_reason[line] + 0  # Widened to int64.
        if is_second_pass:
            if reason != _IRREGULAR_TIME:
                continue
            reason = NOT_DROPPED
        if not reason and options.has_keys and not _has_request_keys(bounds, line, options.requires_status):
            reason = drop_reasons.OTHER_MESSAGE
        if not reason:
            time = values.time[line] = (
                values.time[line] if is_second_pass else _parse_time(text, bounds, line)
            )
            status = values.status[line] = _parse_status(text, bounds, line)
            if time == INVALID_TIME and status != _INVALID_STATUS and not is_second_pass:
                lines.drop_reason[line], has_irregular_times = _IRREGULAR_TIME, True
                continue
            if time == INVALID_TIME or status == _INVALID_STATUS:
                reason = drop_reasons.UNREADABLE
            else:
                line_counts[PARSED_LINES] += 1
                if options.has_dash_for_empty_query:
                    _strip_trailing_dash(text, bounds, line, fields.TARGET)
                method = values.method[line] = _parse_request(text, bounds, line)
                if method == _MALFORMED_REQUEST:
                    reason = drop_reasons.MALFORMED
                elif not _select_client(text, bounds, line, cookie_name, line_counts):
                    reason = drop_reasons.NO_CLIENT
        if (
            reason == drop_reasons.UNREADABLE
            and options.has_other_messages
            and not _contains_method(text, lines, line)
        ):
            reason = drop_reasons.OTHER_MESSAGE
        lines.drop_reason[line] = reason
        if reason:
            # Duplicates are dropped before parsing, but must not make their file seem mostly unreadable.
            line_counts[PARSED_LINES] += reason == drop_reasons.REPEATED or reason == drop_reasons.STORED
            line_counts[UNREADABLE_LINES] += (
                reason == drop_reasons.UNREADABLE or reason == drop_reasons.TOO_LONG
            )
            clear_fields(bounds, line)
            continue
        values.size[line] = _parse_size(text, bounds, line)
        start, end = get_field(bounds, line, fields.REFERRER)
        line_counts[LINES_WITH_REFERRER] += end - start > 1
        line_counts[LINES_WITH_REFERRER_FIELD] += is_present(bounds, line, fields.REFERRER)
        line_counts[LINES_WITH_AGENT_FIELD] += is_present(bounds, line, fields.AGENT)
        _split_referrer(text, bounds, line)
        start, end = get_field(bounds, line, fields.AGENT)
        line_counts[LINES_WITH_AGENT] += end - start > 1
        if end == 0 and not options.has_keys:
            line_counts[LINES_WITH_UNPARSED_AGENT] += _contains_browser_agent(text, lines, line)
        elif start == end and (end != 0 or options.has_agent_key):
            # An empty agent differs from one that the format lacks. Any one byte represents it, as a dash does.
            line_end = lines.content[line, 1] + 0
            set_field(bounds, line, fields.AGENT, line_end - 1, line_end)
    return has_irregular_times


@inlined
def _has_request_keys(bounds: Int32Array, line: int, requires_status: bool) -> bool:
    has_target = is_present(bounds, line, fields.TARGET) | is_present(bounds, line, fields.REQUEST)
    return has_target and (is_present(bounds, line, fields.STATUS) or not requires_status)


@inlined
def _parse_time(text: UInt8Array, bounds: Int32Array, line: int) -> int:
    start, end = get_field(bounds, line, fields.TIME)
    start += start < end and load_byte(text, start) == _OPEN_BRACKET  # Apache's `%t` in a JSON string.
    date_start, date_end = get_field(bounds, line, fields.DATE)
    needs_date = date_end != 0 and load_byte(text, start + 2) == _COLON
    return parse_timestamp(text, date_start if needs_date else start, start, end)


@inlined
def _contains_browser_agent(text: UInt8Array, lines: LineBatch, line: int) -> bool:
    line_end = lines.content[line, 1] + 0
    position = find_byte(text, lines.content[line, 0] + 0, line_end, _MOZILLA_WORD & 0xFF)
    while position < line_end and load_word(text, position) != _MOZILLA_WORD:
        position = find_byte(text, position + 1, line_end, _MOZILLA_WORD & 0xFF)
    return bool(position < line_end)


@inlined
def _contains_method(text: UInt8Array, lines: LineBatch, line: int) -> bool:
    """Return whether `line` contains GET or POST. The search is for the letter that ends both."""
    line_end = lines.content[line, 1] + 0
    position = find_byte(text, lines.content[line, 0] + 3, line_end, _LETTER_T)
    while position < line_end:
        if (
            truncate_word(load_word(text, position - 2), 3) == _GET_WORD
            or truncate_word(load_word(text, position - 3), 4) == _POST_WORD
        ):
            return True
        position = find_byte(text, position + 1, line_end, _LETTER_T)
    return False


@inlined
def _clear_dash(text: UInt8Array, bounds: Int32Array, line: int, field: int) -> tuple[int, int]:
    """Empty `field` if its value is a dash, which means no value. Return the field's bounds."""
    start, end = get_field(bounds, line, field)
    if end - start == 1 and load_byte(text, start) == _DASH:
        end = start
        set_field(bounds, line, field, start, end)
    return start, end


@inlined
def _strip_trailing_dash(text: UInt8Array, bounds: Int32Array, line: int, field: int) -> None:
    start, end = get_field(bounds, line, field)
    if start < end and text[end - 1] == _DASH:
        set_field(bounds, line, field, start, end - 1)


@inlined
def _parse_status(text: UInt8Array, bounds: Int32Array, line: int) -> int:
    if not is_present(bounds, line, fields.STATUS):
        return _DEFAULT_STATUS
    start, end = get_field(bounds, line, fields.STATUS)
    status = 0
    for position in range(start, min(end, start + 3)):
        byte = load_byte(text, position)
        if not is_digit(byte):
            return _UNKNOWN_STATUS if byte == _DASH else _INVALID_STATUS
        status = status * 10 + byte - _ZERO
    return status


@inlined
def _parse_size(text: UInt8Array, bounds: Int32Array, line: int) -> int:
    """Return the response size, at most `_MAX_SIZE`, or 0 if the line has none."""
    position, end = get_field(bounds, line, fields.SIZE)
    size = 0
    while position < end and is_digit(load_byte(text, position)):
        size = min(size * 10 + load_byte(text, position) - _ZERO, _MAX_SIZE)
        position += 1
    return size


@inlined
def _parse_request(text: UInt8Array, bounds: Int32Array, line: int) -> int:
    """Set `TARGET`, `QUERY` and `HOST` from the request line or the separate fields. Return the method."""
    method_start, method_end = get_field(bounds, line, fields.METHOD)
    start, end = get_field(bounds, line, fields.REQUEST)
    space = find_byte(text, start, end, _SPACE)
    is_bare_path = method_end != 0 and load_byte(text, start) == _SLASH  # A decoded path may have spaces.
    if space < end and not is_bare_path:
        method_start, method_end, start = start, space, space + 1
        if _ends_with_protocol(text, start, end, _LONG_VERSION_LENGTH):
            end -= _LONG_VERSION_LENGTH
        elif _ends_with_protocol(text, start, end, _SHORT_VERSION_LENGTH):
            end -= _SHORT_VERSION_LENGTH
        set_field(bounds, line, fields.QUERY, 0, 0)
    else:
        if start == end or load_byte(text, start) != _SLASH:  # Otherwise `REQUEST` holds a bare path.
            start, end = _clear_dash(text, bounds, line, fields.TARGET)
        if find_byte(text, start, end, _QUESTION_MARK) < end:  # The target includes the query.
            set_field(bounds, line, fields.QUERY, 0, 0)
        query_start, query_end = _clear_dash(text, bounds, line, fields.QUERY)
        if query_start < query_end and load_byte(text, query_start) == _QUESTION_MARK:
            set_field(bounds, line, fields.QUERY, query_start + 1, query_end)
    if start >= end:
        return _MALFORMED_REQUEST

    host_start, host_end = _find_host(text, start, end)
    set_field(bounds, line, fields.TARGET, host_end, end)
    logged_host_start, logged_host_end = _clear_dash(text, bounds, line, fields.HOST)
    if logged_host_start == logged_host_end:
        set_field(bounds, line, fields.HOST, host_start, host_end)

    method = truncate_word(load_word(text, method_start), method_end - method_start)
    if method == _GET_WORD or method == _POST_WORD or method == 0:  # A missing method counts as GET.
        if host_start == start and host_end == end:  # The target is neither a path nor a URL.
            return _MALFORMED_REQUEST
        return POST if method == _POST_WORD else GET
    return OTHER_METHOD if _LETTER_A <= method & 0xFF <= _LETTER_Z else _MALFORMED_REQUEST


@inlined
def _ends_with_protocol(text: UInt8Array, start: int, end: int, length: int) -> bool:
    """Return whether the last `length` bytes of `text[start:end]` are an HTTP version that follows a target."""
    return (
        end - start > length
        and truncate_word(load_word(text, end - length), _PROTOCOL_LENGTH) == _PROTOCOL_WORD
    )


@inlined
def _find_host(text: UInt8Array, start: int, end: int) -> tuple[int, int]:
    """Return the bounds of the host in the URL `text[start:end]`. They are empty for a bare path."""
    slash = find_byte(text, start, end, _SLASH)
    if (
        start < slash < end - 1
        and load_byte(text, slash - 1) == _COLON
        and load_byte(text, slash + 1) == _SLASH
    ):
        start = slash + 2
        slash = find_byte(text, start, end, _SLASH)
    return start, find_byte(text, start, slash, _QUESTION_MARK)


@inlined
def _split_referrer(text: UInt8Array, bounds: Int32Array, line: int) -> None:
    """Move the referrer's host to `REFERRER_HOST`, and leave its path and query in `REFERRER`."""
    start, end = _clear_dash(text, bounds, line, fields.REFERRER)
    host_start, host_end = _find_host(text, start, end)
    set_field(bounds, line, fields.REFERRER, host_end, end)
    if host_end == start < end:  # A relative referrer is on the request's host.
        host_start, host_end = get_field(bounds, line, fields.HOST)
    set_field(bounds, line, fields.REFERRER_HOST, host_start, host_end)


@inlined
def _select_client(
    text: UInt8Array, bounds: Int32Array, line: int, cookie_name: UInt8Array, line_counts: Int64Array
) -> bool:
    """Set `CLIENT` to one bare address, and set `VISITOR_KEY`. Return whether either has a value."""
    start, end = _clear_dash(text, bounds, line, fields.CLIENT)
    if start == end:
        start, end = get_field(bounds, line, fields.CLIENT_AND_PORT)
        while end > start and load_byte(text, end) != _COLON:
            end -= 1
        if load_byte(text, start) == _DASH:
            end = start

    forwarded_start, forwarded_end = _clear_dash(text, bounds, line, fields.FORWARDED)
    has_forwarded = forwarded_start < forwarded_end
    if has_forwarded and load_word(text, forwarded_start) == _PREFETCH_WORD:
        # Inference assigns `FORWARDED` to a column that is empty in the sample, but this one is Sec-Purpose.
        set_field(bounds, line, fields.PURPOSE, forwarded_start, forwarded_end)
    if has_forwarded or find_byte(text, start, end, _COMMA) < end:
        start, end, network = select_ip_address(text, start, end)
        forwarded_start, forwarded_end, forwarded_network = select_ip_address(
            text, forwarded_start, forwarded_end
        )
        if is_public_network(forwarded_network) or (
            forwarded_network == PRIVATE_NETWORK and not is_public_network(network)
        ):
            start, end = forwarded_start, forwarded_end
            line_counts[LINES_WITH_FORWARDED] += 1
    else:
        start, end = strip_port(text, start, end)
    set_field(bounds, line, fields.CLIENT, start, end)

    key_start, key_end = _clear_dash(text, bounds, line, fields.VISITOR_KEY)
    if key_start == key_end and len(cookie_name):
        cookies_start, cookies_end = get_field(bounds, line, fields.COOKIES)
        key_start, key_end = _find_cookie(text, cookies_start, cookies_end, cookie_name)
        set_field(bounds, line, fields.VISITOR_KEY, key_start, key_end)
        # For a missing cookie, nginx writes `uid=$cookie_uid` as `uid=-`.
        key_start, key_end = _clear_dash(text, bounds, line, fields.VISITOR_KEY)
    line_counts[LINES_WITH_KEY] += key_start < key_end
    return start < end or key_start < key_end


@inlined
def _find_cookie(text: UInt8Array, start: int, end: int, name: UInt8Array) -> tuple[int, int]:
    """Return the bounds of the value of the cookie `name` in the header `text[start:end]`, or (0, 0)."""
    while start < end:
        cookie_end = find_byte(text, start, end, _SEMICOLON)
        start = skip_spaces(text, start, cookie_end)
        length = 0  # Of the common prefix of the cookie and `name`.
        while (
            length < len(name)
            and start + length < cookie_end
            and load_byte(text, start + length) == name[length]
        ):
            length += 1
        if length == len(name) and start + length < cookie_end and load_byte(text, start + length) == _EQUALS:
            return start + length + 1, cookie_end
        start = cookie_end + 1
    return 0, 0
