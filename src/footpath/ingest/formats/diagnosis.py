"""Says why the head of a file fits no layout, or why the layout that it fits is implausible."""

import re
from typing import NamedTuple

from footpath.ingest.formats.layouts import Layout
from footpath.ingest.formats.samples import build_batch, parse_sample, select_sample
from footpath.ingest.parsing import fields


class NonLog(NamedTuple):
    """A kind of file that is not an access log."""

    description: str  # For messages.
    is_binary: bool = False  # Whether its lines cannot be quoted.


_SIGNATURE_SEARCH_SIZE = 4096
_NON_LOG_SIGNATURES = (
    (rb"\A(?:\xff\xfe|\xfe\xff)", NonLog("UTF-16 text; save it as UTF-8")),
    (rb"\A[^\n]*[\x00-\x08]|(?:[\x00-\x08][^\x00-\x08]{0,99}){5}", NonLog("a binary file", is_binary=True)),
    (
        rb"(?m)^\[\w{3} \w{3} [ \d]\d [\d:.]+ \d{4}\] \[|^\d{4}/\d\d/\d\d [\d:]+ \[\w+\]",
        NonLog("an error log"),
    ),
    (rb"\A\[[^\]]+\] \S+ (?:TLS|SSL)v", NonLog("Apache's SSL request log, which lacks statuses")),
    (rb"(?i)\A\s*<(?:!doctype|html|\?xml)", NonLog("a web page")),
    (rb"\A\s*(?:\[\s*\{|\{\s*\n)", NonLog("a JSON document with no requests in it")),
)
_IPV4_ADDRESS = re.compile(r"(?<![/.\d])(?:\d{1,3}\.){3}\d{1,3}(?![.\d])")  # Not `Chrome/140.0.0.0`.
_LEADING_ADDRESS = re.compile(rb"(?:\d+\.\d+\.\d+\.\d+|[23][0-9a-f]{3}:[0-9a-f:]+) ")
_MIN_NUMBERED_LINES = 3
_MAX_CHECKED_LINES = 8


def describe_non_log(head: bytes) -> NonLog | None:
    """Return the kind of a file whose `head` fits no format, or None if it may still be an access log."""
    for signature, non_log in _NON_LOG_SIGNATURES:
        if re.search(signature, head[:_SIGNATURE_SEARCH_SIZE]):
            return non_log
    return None if contains_http_method(head) else NonLog("text with no requests in it")


def contains_http_method(text: bytes) -> bool:
    """Return whether `text` contains GET, POST or HEAD as a word."""
    return bool(re.search(rb"\b(?:GET|POST|HEAD)\b", text))


def describe_missing_time(head: bytes, layout: Layout) -> str | None:
    """Return the cause if the JSON or logfmt lines of `head` are requests without a valid time."""
    if not layout.keys:
        return None
    batch = build_batch(select_sample(head))
    layout.scan_lines(*batch)
    if not any(batch.get_values(fields.TARGET) + batch.get_values(fields.REQUEST)):
        return None
    if not layout.is_json:
        return "its requests have no time; keep the timestamp that starts each line, or add a time= pair"
    if any(batch.get_values(fields.TIME)):
        return None
    return "no known key holds the time of its requests; name the key with --columns time=KEY"


def describe_implausible_clients(head: bytes, layout: Layout) -> str | None:
    """Return what `layout` takes for the client in most lines of `head`, if that cannot be a client."""
    if layout.keys or layout.follows_headers:  # The log itself names its fields.
        return None
    if _LEADING_ADDRESS.match(head):  # The common case needs no parsing.
        return None
    sample = select_sample(head)[:_MAX_CHECKED_LINES]
    batch = parse_sample(layout, sample)
    clients = [client for client in batch.get_values(fields.CLIENT) if client]
    hosts = {*batch.get_values(fields.HOST), *batch.get_values(fields.REFERRER_HOST)}
    names = [client for client in clients if not _IPV4_ADDRESS.fullmatch(client) and ":" not in client]
    numbers = [int(name) for name in names if name.isascii() and name.isdigit() and len(name) < 10]
    has_addresses = any(_IPV4_ADDRESS.search(line.decode("latin-1")) for line in sample)
    are_ascending = len(numbers) >= _MIN_NUMBERED_LINES and numbers == sorted(set(numbers))
    counts = {
        "the site's host name": sum(name in hosts for name in names),
        "a line number": len(numbers) * (are_ascending and has_addresses),
        "an address with other text": sum(
            bool(re.match(rf".*\W{_IPV4_ADDRESS.pattern}$", name)) for name in names
        ),
    }
    return next((description for description, count in counts.items() if 2 * count > len(clients)), None)
