"""The options that decide which lines become views."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, Any, Protocol, TypedDict, runtime_checkable

from footpath.options.declaration import FilePath, Option, Options
from footpath.runtime.errors import ChoiceError, UsageError

_DATE_ORDERS = ("dmy", "mdy")
URL_KINDS = ("page", "frame", "asset", "fetch", "poll", "forward")
_ALIAS_MODES = ("auto", "none", "slash", "case")
_PREFETCHING_MODES = ("auto", "yes", "no")
_VISITOR_KEYS = ("address+agent", "address", "user", "cookie:NAME")


@runtime_checkable
class DaskClient(Protocol):
    """A Dask client or cluster, described without importing Dask."""

    @property
    def scheduler_info(self) -> Any: ...


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """Keyword arguments of `footpath.read`, and flags of every command that reads logs."""

    since: Annotated[str | date | None, Option("Keep views from this time on.", "TIME")] = None
    until: Annotated[
        str | date | None, Option("Keep views before this time, or to the end of this day.", "TIME")
    ] = None
    timezone: Annotated[str, Option("The zone of times that name none, and of the report.", "ZONE")] = "UTC"
    site: Annotated[Sequence[str], Option("A host name of the site.", "HOST")] = ()
    include: Annotated[Sequence[str], Option("Keep only pages like /blog/**.", "PATTERN")] = ()
    exclude: Annotated[Sequence[str], Option("Drop pages like /drafts/**.", "PATTERN")] = ()
    group: Annotated[Sequence[str], Option("Count pages like /shop/*/cart as one.", "PATTERN")] = ()
    rewrite: Annotated[Sequence[str], Option("Rewrite URL paths first: 'REGEX => TEXT'.", "RULE")] = ()
    keep_query: Annotated[Sequence[str], Option("A query parameter that selects a page.", "NAME")] = ()
    kind: Annotated[
        Sequence[str],
        Option("What some URLs are: 'PATTERN => page', or frame, asset, fetch, poll or forward.", "RULE"),
    ] = ()
    page_query: Annotated[
        Sequence[str], Option("The parameters that select a page at some paths: 'PATTERN => id,tab'.", "RULE")
    ] = ()
    search_query: Annotated[
        Sequence[str], Option("The parameters of a site search at some paths: 'PATTERN => q'.", "RULE")
    ] = ()
    aliases: Annotated[
        str,
        Option("Which spellings are one page: auto, none, slash (/a, /a/, /a/index.html) or case.", "MODE"),
    ] = "auto"
    prefetching: Annotated[
        str, Option("Whether the site requests pages before they are clicked: auto, yes or no.", "MODE")
    ] = "auto"
    no_recovery: Annotated[bool, Option("Do not recover views that made no page request.")] = False
    no_learning: Annotated[
        bool, Option("Classify and name URLs by the built-in lists and given rules alone.")
    ] = False
    keep_admin: Annotated[bool, Option("Keep views of admin areas.")] = False
    keep_robots: Annotated[bool, Option("Keep robots, whether detected by name or by behaviour.")] = False
    keep_unmasked: Annotated[Sequence[str], Option("Do not mask pages like /product/*.", "PATTERN")] = ()
    tracked: Annotated[bool, Option("Read the tracker's requests instead of page requests.")] = False
    keep_addresses: Annotated[bool, Option("Add an IP address column, and quote lines unmasked.")] = False
    visitor: Annotated[
        str, Option("What identifies a visitor: address+agent, address, user or cookie:NAME.", "KEY")
    ] = "address+agent"
    geoip: Annotated[FilePath | None, Option("Find visitors' countries in this .mmdb database.", "FILE")] = (
        None
    )
    format: Annotated[str | None, Option("A format's name, or a LogFormat or log_format line.")] = None
    columns: Annotated[
        Sequence[str] | Mapping[str, str], Option("A table's or JSON log's name for a field.", "FIELD=NAME")
    ] = ()
    date_order: Annotated[str | None, Option("How to read 03/04/2025 in a table: dmy or mdy.", "ORDER")] = (
        None
    )
    allow_truncated: Annotated[bool, Option("Use the complete lines of a truncated archive.")] = False
    memory: Annotated[
        str | int | None,
        Option("Spill to disk to stay within this, such as 2GB. Default: half of all.", "SIZE"),
    ] = None
    cluster: Annotated[
        str | DaskClient | None, Option("Read and clean on this Dask scheduler's workers.", "ADDRESS")
    ] = None
    config: Annotated[
        FilePath | None, Option("Take options from this file. Default: footpath.toml, if it exists.", "FILE")
    ] = None
    sample: Annotated[bool, Option("Read the small example log that comes with footpath.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.date_order is not None and self.date_order not in _DATE_ORDERS:
            raise ChoiceError("date order", self.date_order, _DATE_ORDERS)
        if not re.fullmatch(r"address\+agent|address|user|cookie:[^\s=;{}]+", self.visitor):
            raise ChoiceError("visitor key", self.visitor, _VISITOR_KEYS)
        if self.aliases not in _ALIAS_MODES:
            raise ChoiceError("alias mode", self.aliases, _ALIAS_MODES)
        if self.prefetching not in _PREFETCHING_MODES:
            raise ChoiceError("prefetching mode", self.prefetching, _PREFETCHING_MODES)
        for _, kind in parse_url_rules(self.kind):
            if kind not in URL_KINDS:
                raise ChoiceError("kind", kind, URL_KINDS)
        parse_url_rules([*self.page_query, *self.search_query])

    def copy_for_workers(self) -> ReadOptions:
        """Return the options without `cluster`, because a Dask client cannot be pickled."""
        return replace(self, cluster=None)


class ReadKeywords(TypedDict, total=False):
    """The fields of `ReadOptions`, for editors and type checkers. A test keeps the two equal."""

    since: str | date | None
    until: str | date | None
    timezone: str
    site: Sequence[str]
    include: Sequence[str]
    exclude: Sequence[str]
    group: Sequence[str]
    rewrite: Sequence[str]
    keep_query: Sequence[str]
    kind: Sequence[str]
    page_query: Sequence[str]
    search_query: Sequence[str]
    aliases: str
    prefetching: str
    no_recovery: bool
    no_learning: bool
    keep_admin: bool
    keep_robots: bool
    keep_unmasked: Sequence[str]
    tracked: bool
    keep_addresses: bool
    visitor: str
    geoip: FilePath | None
    format: str | None
    columns: Sequence[str] | Mapping[str, str]
    date_order: str | None
    allow_truncated: bool
    memory: str | int | None
    cluster: str | DaskClient | None
    config: FilePath | None
    sample: bool


def parse_url_rules(rules: Sequence[str]) -> list[tuple[str, str]]:
    """Return the pattern and the value of each rule of the form `PATTERN => VALUE`."""
    parts = [[part.strip() for part in rule.partition("=>")] for rule in rules]
    for rule, (pattern, arrow, _) in zip(rules, parts, strict=True):
        if not (pattern and arrow):
            raise UsageError(f"a rule is 'PATTERN => VALUE', such as '/widgets/** => frame', not {rule!r}")
    return [(pattern, value) for pattern, _, value in parts]


def parse_column_names(columns: Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    """Return the column name for each field, from a mapping or from pairs like `visitor=user_id,page=url`."""
    if isinstance(columns, Mapping):
        return dict(columns)
    pairs = [pair.partition("=") for argument in columns for pair in argument.split(",")]
    if not all(field and name for field, _, name in pairs):
        raise UsageError("--columns takes pairs such as visitor=user_id,time=timestamp,page=url")
    return {field.strip().lower(): name.strip() for field, _, name in pairs}
