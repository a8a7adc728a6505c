"""Infers a template from sample lines, for formats to which administrators add columns."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from footpath.ingest.parsing.fields import get_cookie_name
from footpath.ingest.parsing.templates import format_placeholder

_QUOTED = r'"(?:[^"\\]|\\.)*"'
# The groups are the columns before the time, between the time and the request, and after the status.
_NCSA_LINE = re.compile(rf"(.*?) \[(?=[^\]]*\d:\d)[^\]]{{15,48}}\] (?:(.*?) )??{_QUOTED} \d{{3}}((?: .*)?)")
_BARE_AGENT = r'Mozilla/[^"]*?(?= "|$)'
_CELL = re.compile(
    rf'( *(?:[\w-]+[=:](?=")|[\w-]+=)?)({_QUOTED}|\[[^\]]*\](?::\d+)?|{_BARE_AGENT}|(?:\S+[,;] )*\S+)'
)
# The group is the columns after the status.
_ENVOY_LINE = re.compile(rf"\[[^\]]+\] {_QUOTED} \d+( .*)")
# The group is the captured request headers.
_HAPROXY_LINE = re.compile(r"\S+:\d+ \[[^\]]+\] \S+ \S+ \S+ \d{3} [^{\"]*\{([^}]*)\}.*")

_IP_ADDRESS = r"(?:\d{1,3}\.){3}(?:\d{1,3}|x+)|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*"
ADDRESS_LIST = rf"(?:unknown, ?)*\[?(?:{_IP_ADDRESS})\]?(?::\d+)?(?:,.*)?"
# A column may hold a field if most of its values match the field's pattern.
_VALUE_PATTERNS = {
    "client": re.compile(ADDRESS_LIST),
    "referrer": re.compile(r"[a-z-]+://.*|/.*"),
    "forwarded": re.compile(ADDRESS_LIST),
    "host": re.compile(r"(?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)?", re.IGNORECASE),
    "size": re.compile(r"\d+"),
    "response_s": re.compile(r"\d{1,4}\.\d{3}|\d+ms"),  # nginx's `$request_time`, or Traefik's duration.
    "purpose": re.compile(r"prefetch.*"),
    "content": re.compile(r"(?:text|image|application|font)/.*|document|style|script|image|empty"),
}
_UPSTREAM_ADDRESS = re.compile(
    r"(?:(?:10|127|172\.(?:1[6-9]|2\d|3[01])|192\.168)[\d.]+:\d+(?:, )?)+|\[?::1\]:\d+"
)
_UNASSIGNED = "list"  # The field name that skips a column.
_LITERAL_DASH = (
    "-"  # Replaces the field name of an ident column that is always empty, to anchor the template.
)
_ENVOY_QUOTED_COUNT = 5  # After the durations, in the default format.
_MAX_PROXY_COUNT = 3  # With more distinct clients than this, the client column does not hold proxies.


class _Cell(NamedTuple):
    """One line's part of a column."""

    label: str  # The spaces before the value, and a label such as `rt=`.
    value: str  # With its quotes or brackets.


class _Column:
    """One column of the sample."""

    def __init__(self, cells: Iterable[_Cell]) -> None:
        self.cells = list(cells)
        bare_values = (cell.value.strip('"[]()') for cell in self.cells)
        self.values = [value for value in bare_values if value not in ("", "-")]
        self.is_quoted = any(cell.value.startswith('"') for cell in self.cells)

    def matches_field(self, field_name: str) -> bool:
        """Return whether most values match the pattern of `field_name`."""
        pattern = _VALUE_PATTERNS[field_name]
        return 2 * sum(bool(pattern.fullmatch(value)) for value in self.values) > len(self.values)

    def may_hold_field(self, field_name: str) -> bool:
        """Return whether the column is empty, or matches the pattern of `field_name`."""
        return not self.values or self.matches_field(field_name)

    def is_forwarded_list(self, client_count: int) -> bool:
        """Return whether the values are forwarded addresses. One address for many clients is the server's."""
        # nginx's `$upstream_addr` is a private address with a port. A forwarded one with a port is public.
        if all(_UPSTREAM_ADDRESS.fullmatch(value) for value in self.values):
            return False
        addresses = {re.sub(r"(?<=[\d\]]):\d+$", "", value) for value in self.values}
        has_one_port = len({value.rpartition(":")[2] for value in self.values}) == 1
        if has_one_port and all(re.fullmatch(r"[\d.]+:\d{2,4}", value) for value in self.values):
            return False  # A client's port is ephemeral.
        return self.matches_field("forwarded") and (len(addresses) > 1 or client_count <= _MAX_PROXY_COUNT)

    def format_template(self, field_name: str) -> str:
        """Return the template text that reads this column into `field_name`."""
        label = self.cells[0].label
        if any(cell.label != label for cell in self.cells):
            label = " " * (len(label) - len(label.lstrip(" ")))
        if field_name == _LITERAL_DASH:
            return label + _LITERAL_DASH
        placeholder = format_placeholder(field_name)
        if self.is_quoted:
            return f'{label}"{placeholder}"'
        if all(cell.value.startswith("[") and cell.value.endswith("]") for cell in self.cells):
            return f"{label}[{placeholder}]"
        return label + placeholder


def infer_haproxy_template(prefix_template: str, lines: Sequence[str], visitor_key: str) -> str | None:
    """Return a template for HAProxy `lines` with captured headers, or None if no line has any.

    `prefix_template` reads a line as far as its status.
    """
    rows = [match[1].split("|") for line in lines if (match := _HAPROXY_LINE.fullmatch(line))]
    if not rows:
        return None
    columns = [_Column(_Cell("", value) for value in values) for values in zip(*rows, strict=False)]
    headers = "|".join(map(format_placeholder, _assign_extra_fields(columns, visitor_key)))
    return prefix_template + "${any}{" + headers + '}${any} "${request}"'


def infer_ncsa_template(lines: Sequence[str], visitor_key: str) -> str | None:
    """Return a template for Common or Combined `lines` with additional columns, or None for other lines."""
    rows = [
        [[_Cell(*groups) for groups in _CELL.findall(section or "")] for section in match.groups()]
        for line in lines
        if (match := _NCSA_LINE.fullmatch(line))
    ]
    if not rows or 2 * len(rows) < len(lines):
        return None
    # Only the rows with the most common number of columns in each section are used. An agent without
    # quotes is one cell only if it is a browser's.
    rows = [row for row in rows if any(cell.value.startswith("Mozilla/") for cell in row[2])] or rows
    [(shape, _)] = Counter(tuple(map(len, row)) for row in rows).most_common(1)
    rows = [row for row in rows if tuple(map(len, row)) == shape]
    leading, middle, trailing = (
        [_Column(cells) for cells in zip(*section, strict=True)] for section in zip(*rows, strict=True)
    )
    if not leading or (len(leading) < 3 and len(middle) > 2):  # S3's format has the client after the time.
        return None

    leading_names = _assign_leading_fields(leading)
    client_count = len(set(leading[leading_names.index("client")].values))
    extra_names = _assign_extra_fields([*middle, *trailing], visitor_key, leading_names, client_count)
    if trailing and extra_names[len(middle)] == _UNASSIGNED and trailing[0].may_hold_field("size"):
        extra_names[len(middle)] = "size"
    before_time = "".join(_format_columns(leading, leading_names))
    before_request = "".join(_format_columns(middle, extra_names[: len(middle)])) + " " if middle else ""
    after_status = _format_columns(trailing, extra_names[len(middle) :])
    if extra_names[len(middle) :] == ["size"]:  # The server may change from Common to Combined.
        after_status.append(' "${referrer}" "${agent}"' * ("agent" not in extra_names))
    after_status.insert(1, "${optional}")  # A line may end after the response size, as in Common.
    return before_time + " [${time}] " + before_request + '"${request}" ${status}' + "".join(after_status)


def infer_envoy_template(lines: Sequence[str], visitor_key: str) -> str | None:
    """Return a template for Envoy's default format with any added columns, such as Istio's, or None."""
    rows = [
        [_Cell(*groups) for groups in _CELL.findall(match[1])]
        for line in lines
        if (match := _ENVOY_LINE.fullmatch(line))
    ]
    if not rows:
        return None
    [(width, _)] = Counter(map(len, rows)).most_common(1)
    columns = [_Column(cells) for cells in zip(*(row for row in rows if len(row) == width), strict=True)]
    shape = "".join(
        "q" if column.is_quoted else "n" if column.matches_field("size") else "w" for column in columns
    )
    # Bytes received and sent, and two durations. Then forwarded-for, agent, request ID, host and upstream.
    default_columns = re.search(r"nnn[nw](?=q{5})", shape)
    if not default_columns:
        return None
    start = default_columns.end()
    quoted = [column for column in columns[start:] if column.is_quoted]
    names = dict.fromkeys(columns, "_") | {
        columns[start - 3]: "size",
        columns[start - 2]: "response_ms",
        quoted[0]: "forwarded",
    }
    # A referrer is usually added next to the agent, or at the end.
    referrers = []
    if len(quoted) > _ENVOY_QUOTED_COUNT:
        referrers = [
            column for column in quoted[1:] if any(value.startswith("http") for value in column.values)
        ]
        referrers += [column for column in (*quoted[1:3], quoted[-1]) if not column.values]
    names |= dict.fromkeys(referrers[:1], "referrer")
    agent, _, host, upstream = [column for column in quoted[1:] if column not in referrers[:1]][:4]
    names |= {agent: "agent", host: "host"}
    # Istio adds the cluster, two local addresses and the client's address.
    client_index = columns.index(upstream) + 4
    if client_index < width and columns[client_index].matches_field("client"):
        names[columns[client_index]] = "client"
    return '[${time}] "${request}" ${status}' + "".join(_format_columns(columns, list(names.values())))


def _format_columns(columns: Sequence[_Column], field_names: Sequence[str]) -> list[str]:
    return [column.format_template(name) for column, name in zip(columns, field_names, strict=True)]


def _assign_leading_fields(columns: Sequence[_Column]) -> list[str]:
    """Return the field names of the `columns` before the time: any extra ones, then client, ident and user."""
    names = ["_"] * len(columns)
    client_candidates = columns[:-2] if len(columns) > 2 else columns[:1]
    address_indices = [
        index for index, column in enumerate(client_candidates) if column.matches_field("client")
    ]
    later_indices = [
        index
        for index in range(len(client_candidates), len(columns))
        if columns[index].matches_field("client")
    ]
    client_index = [len(client_candidates) - 1, *later_indices[:1], *address_indices][-1]
    client_count = len(set(columns[client_index].values))
    for index, column in enumerate(columns[:-1]):
        precedes_client = index < client_index
        may_be_host = column.matches_field("host") or (precedes_client and index not in address_indices)
        is_number = column.matches_field("size")  # A line number or a process ID.
        if may_be_host and not is_number and "host" not in names:
            names[index] = "host" if column.values else "forwarded"
        elif precedes_client and (not column.values or column.is_forwarded_list(client_count)):
            names[index] = "forwarded"
    if len(columns) > 2 and not columns[-2].values and names[-2] == "_":
        names[-2] = _LITERAL_DASH
    if len(columns) > 1:
        last_column = columns[-1]
        is_host = len(columns) != 3 and "host" not in names and last_column.matches_field("host")
        names[-1] = "host" if is_host else "user"
    for index in later_indices:
        if columns[index].is_forwarded_list(client_count) and "forwarded" not in names:
            names[index] = "forwarded"
    names[client_index] = "client"
    return names


def _assign_extra_fields(
    columns: Sequence[_Column], visitor_key: str, used_names: Sequence[str] = (), client_count: int = 1
) -> list[str]:
    """Return a field name for each of `columns`, other than `used_names`."""
    names = [_UNASSIGNED] * len(columns)
    indices = range(len(columns))
    quoted = [index for index in indices if columns[index].is_quoted]

    def assign_field(name: str, candidate_indices: Iterable[int]) -> None:
        """Assign `name`, unless it is in use, to the first candidate that has no field."""
        free_indices = [index for index in candidate_indices if names[index] == _UNASSIGNED]
        if free_indices and name not in names and name not in used_names:
            names[free_indices[0]] = name

    def find_matches(name: str) -> list[int]:
        return [index for index in indices if columns[index].matches_field(name)]

    def find_substring(substring: str, candidate_indices: Iterable[int]) -> list[int]:
        return [
            index for index in candidate_indices if any(substring in value for value in columns[index].values)
        ]

    assign_field("agent", find_substring("Mozilla/", indices))
    assign_field("agent", quoted[1:2])  # Its position in Combined.
    if len(columns) == 3 and columns[1].may_hold_field("referrer"):
        assign_field("agent", [index for index in quoted if index == 2])  # After a referrer without quotes.
    # An empty referrer may lack quotes. The first column is the size.
    before_agent = [
        index for index in indices if names[index + 1 : index + 2] == ["agent"] and (index in quoted or index)
    ]
    assign_field("referrer", [index for index in before_agent if not columns[index].values])
    urls = find_matches("referrer")
    assign_field("referrer", [index for index in before_agent if index in urls])
    assign_field("referrer", find_substring("://", urls))
    assign_field("referrer", [index for index in before_agent if index in quoted[:1]])
    assign_field("forwarded", [index for index in indices if columns[index].is_forwarded_list(client_count)])
    for name in ("host", "purpose", "content", "response_s"):
        assign_field(name, find_matches(name))
    if cookie_name := get_cookie_name(visitor_key):
        assign_field("cookies", find_substring(f"{cookie_name}=", quoted))
        texts = ["".join(cell.label + cell.value for cell in column.cells) for column in columns]
        assign_field(visitor_key, [index for index in indices if f" {cookie_name}=" in texts[index]])
    # A column may be empty in the whole sample, as X-Forwarded-For often is in nginx's `main` format. The
    # parser validates each later value before it uses it.
    empty = [index for index in quoted if not columns[index].values]
    for name in ("forwarded", "purpose"):
        assign_field(name, empty)
    # The recommended format ends in Sec-Purpose, Sec-Fetch-Dest and X-Sec-Purpose.
    remaining = [index for index in (*find_matches("purpose"), *empty) if names[index] == _UNASSIGNED]
    if remaining:
        names[max(remaining)] = "?purpose"
    return names
