"""Infers the JSON keys that no registry entry names, from their names and their values in sample lines."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple

from footpath.ingest.formats.entries import KeyMap
from footpath.ingest.formats.inference import ADDRESS_LIST

type _Columns = dict[str, list[str]]  # The non-empty values of each key path, which is in lower case.


class _Evidence(NamedTuple):
    """The regular expressions that a field's key path contains, and that most of its values match."""

    name: str
    value: str
    conclusive_name: str = "(?!)"  # Needs no values: the sample may have only direct visits, or only robots.


_EVIDENCE = {
    "method": _Evidence("method|verb", "GET|POST|HEAD|PUT|DELETE|OPTIONS|PATCH"),
    "agent": _Evidence("", "Mozilla/.*", "user.?agent$"),
    "status": _Evidence(
        r"stat|code|result|(?:^|[._-])(?:sc|rc|st|res|resp|response)$", r"(?:[1-5]\d\d|0)\b.*"
    ),
    "referrer": _Evidence("ref", r"(?:[a-z-]+:/)?/.*", "referr?er$"),
    "target": _Evidence(r"ur[il]|path|target|resource", r"(?:https?:/)?/.*"),
    "time": _Evidence(r"time|date|start|at$|(?:^|[._-])ts?$", r".*\d{4}.*\d:\d\d.*|\d{10}[\d.]*"),
    "client": _Evidence(r"ip|addr|client|remote|peer", ADDRESS_LIST),
}
_ESSENTIAL_FIELDS = ("target", "time", "client")  # Other JSON has such values too.
_OTHER_PARTY = re.compile(r"upstream|backend|origin(?!al)|server|local|dest|cache|country|postal|zip")
_QUANTITY = re.compile(r"size|byte|len|time|dur|latency|ms$|port|id$|count")
_STATUS_CODES = {str(status.value) for status in HTTPStatus}
_MAX_DEPTH = 6


class InferredKeys(NamedTuple):
    keys: KeyMap  # They take precedence over the known keys.
    has_status: bool  # Whether any key holds an HTTP status, which shows that the lines are requests.


def infer_json_keys(lines: Sequence[str], known_keys: KeyMap) -> InferredKeys:
    """Return a key for each field for which `known_keys` find no plausible value in `lines`."""
    columns = _collect_columns(lines)
    field_by_path = {path.lower(): name for path, name in reversed(known_keys) if path.lower() in columns}
    known_paths = {name: path.lower() for path, name in reversed(known_keys) if path.lower() in columns}
    found_fields = {"method", "target"} if "request" in known_paths else set()
    keys: list[tuple[str, str]] = []
    for name, evidence in _EVIDENCE.items():
        if name in known_paths and (
            name != "status" or _matches_values(columns[known_paths[name]], evidence)
        ):
            found_fields.add(name)
        if name in found_fields or (name in _ESSENTIAL_FIELDS and not {"method", "status"} <= found_fields):
            continue
        used_paths = {path for path, _ in keys} | {
            path for path in field_by_path if field_by_path[path] != name
        }
        paths = [path for path in columns if path not in used_paths and not _OTHER_PARTY.search(path)]
        matches = [
            path
            for path in paths
            if re.search(evidence.conclusive_name, path)
            or (re.search(evidence.name, path) and _matches_values(columns[path], evidence))
        ]
        if name == "status" and found_fields:
            matches += [
                path for path in paths if _holds_statuses(columns[path]) and not _QUANTITY.search(path)
            ]
        if matches:
            found_fields.add(name)
            keys.append((matches[0], name))
    if "date" in columns and any(re.match(r"\d\d?:", value) for value in columns.get("time", ())):
        keys.append(("date", "date"))
    return InferredKeys(tuple(keys), "status" in found_fields)


def _matches_values(values: Sequence[str], evidence: _Evidence) -> bool:
    return 2 * sum(bool(re.fullmatch(evidence.value, value)) for value in values) > len(values)


def _holds_statuses(values: Sequence[str]) -> bool:
    return "200" in values and _STATUS_CODES.issuperset(values)


def _collect_columns(lines: Sequence[str]) -> _Columns:
    columns: _Columns = defaultdict(list)
    for line in lines:
        with suppress(ValueError, RecursionError):
            for path, value in _iter_values(json.loads(line[line.index("{") :], strict=False), "", 0):
                columns[path] += [value] if value not in ("", "-") else []
    return dict(columns)


def _iter_values(value: Any, key_path: str, depth: int) -> Iterator[tuple[str, str]]:
    """Yield the key path and text of each scalar in `value`. An array stands for its first element."""
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, dict):
        for key, child in value.items():
            if key.isascii() and key.isprintable():
                yield from _iter_values(
                    child, f"{key_path}.{key.lower()}" if key_path else key.lower(), depth + 1
                )
    elif isinstance(value, list):
        yield from _iter_values(value[0] if value else None, key_path, depth + 1)
    else:
        yield key_path, "" if value is None else str(value)
