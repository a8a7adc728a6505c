"""Detection of a table's header line, and matching of its names to footpath's columns."""

import csv
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_ADDRESS_ALIASES = "address ip ipaddress clientip remoteaddr cip remoteip remoteaddress remotehost sourceip"
# The accepted names of each column, in order of preference and in the form that `normalize_name` returns.
_COLUMN_ALIASES = {
    "visitor": "visitor visitorid userid user userpseudoid distinctid anonymousid clientid client uid cookie "
    "cookieid deviceid customerid idvisitor " + _ADDRESS_ALIASES + " sessionid session",
    "address": _ADDRESS_ALIASES,
    "time": "time timestamp datetime eventtime eventtimestamp ts createdat viewedat timeutc servertime timelocal "
    "timeiso8601 edgestarttimestamp date",
    "date": "date day",
    "page": "page url path pageurl pagepath pagelocation urlpath pathname uri currenturl pagename "
    "requesturi requesturl requestpath csuristem event eventname",
    "event": "event eventname eventtype type",
    "status": "status statuscode httpstatus httpstatuscode responsestatus responsecode scstatus",
    "method": "method httpmethod requestmethod verb csmethod",
    "agent": "useragent httpuseragent csuseragent agent ua useragentstring",
    "referrer": "referrer referer pagereferrer referrerurl refererurl httpreferer",
    "source_name": "sourcename utmsource",
    "medium": "medium utmmedium",
    "campaign": "campaign utmcampaign",
    "device": "device devicetype devicecategory",
    "os": "os operatingsystem",
    "country": "country countrycode",
    "view": "view viewid",
    "parent": "parent parentid parentview",
    "visit": "visit visitid session sessionid",
    "source": "source from sourceurl sourcepage frompage fromurl src",
    "target": "target to targeturl targetpage topage tourl destination dst",
}
_SEPARATORS = ",\t;|"
MAX_HEADER_LINE = 50
_CONCLUSIVE_COLUMN_COUNT = 3
_LINE_PATTERN = re.compile(r"(?P<content>[^\r\n]{0,4194304})(?P<ending>\r\n|\r|\n|\Z)")


class Header(NamedTuple):
    """The header line of a delimited text file."""

    line_number: int
    body_start: int  # The index in the text of the first row.
    separator: str
    line_ending: str
    names: list[str]
    column_indices: dict[str, int]


def find_header(text: str, columns: Sequence[str], custom_names: Mapping[str, str]) -> Header:
    """Return the first of the leading lines of `text` that names the largest number of `columns`."""
    best, position = Header(1, 0, ",", "\n", [], {}), 0
    for line_number in range(1, MAX_HEADER_LINE + 1):
        line = _LINE_PATTERN.match(text, position)
        if (
            len(best.column_indices) >= min(len(columns), _CONCLUSIVE_COLUMN_COUNT)
            or not line
            or line.end() == position
        ):
            break
        position = line.end()
        for separator in _SEPARATORS:
            try:
                cells = next(csv.reader([line["content"]], delimiter=separator, skipinitialspace=True), [])
            except csv.Error:  # A cell is over the module's size limit.
                continue
            names = [cell.strip() for cell in cells]
            indices = match_columns(names, columns, custom_names)
            if len(indices) > len(best.column_indices):
                line_ending = "\r" if line["ending"] == "\r" else "\n"
                best = Header(line_number, position, separator, line_ending, names, indices)
    return best


def match_columns(
    names: Sequence[str], columns: Sequence[str], custom_names: Mapping[str, str]
) -> dict[str, int]:
    """Return the index in `names` of each of `columns` that is present. `custom_names` is from `--columns`."""
    index_by_name = index_names(names)
    indices: dict[str, int] = {}
    for column in columns:
        if column in custom_names:
            aliases = [normalize_name(custom_names[column]), column]
        else:
            aliases = _COLUMN_ALIASES.get(column, normalize_name(column)).split()
        for alias in aliases:
            if alias in index_by_name and index_by_name[alias] not in indices.values():
                indices[column] = index_by_name[alias]
                break
    return indices


def list_matching_indices(names: Sequence[str], column: str) -> list[int]:
    """Return the index of each of `names` that is an alias of `column`, in order of preference."""
    index_by_name = index_names(names)
    return [index_by_name[alias] for alias in _COLUMN_ALIASES[column].split() if alias in index_by_name]


def index_names(names: Sequence[str]) -> dict[str, int]:
    """Return the index of the first of `names` that has each normalized name."""
    indices: dict[str, int] = {}
    for index, name in enumerate(names):
        indices.setdefault(normalize_name(name), index)
    return indices


def normalize_name(name: str) -> str:
    """Return `name` in lower case, without punctuation, spaces or a trailing remark in parentheses.

    The parentheses of a W3C name, such as `cs(Referer)`, are no remark.
    """
    return re.sub(r"[\W_]+", "", re.sub(r"(?<!\bcs)\([^()]*\)\s*$", "", name).casefold())
