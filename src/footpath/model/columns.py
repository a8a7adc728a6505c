"""The registry of optional view columns. An entry is carried from the log line to the results and the store.

To add a column, add a `ViewColumn`. If it comes from a new log field, map that field in `formats.registry`.
If it describes a visit, add it to `visits.attributes`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import polars as pl

from footpath.model import user_agents
from footpath.runtime.arrays import Int32Array
from footpath.urls import parameters

# The origins of a column's strings, apart from log fields of its own.
AGENT = "(agent)"
TAGGED_TARGET = "(tagged target)"  # A request target with a campaign tag or a click ID.
GEOIP_COUNTRY = "(geoip country)"  # What the `--geoip` database has for the client.
SEARCH_PARAMETER = "(search parameter)"  # The `name=value` that holds a site search.
_DERIVED_ORIGINS = (AGENT, TAGGED_TARGET, GEOIP_COUNTRY, SEARCH_PARAMETER)

_SEPARATOR = "\x1f"
_MILLISECONDS_PER_UNIT = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}

type Parser = Callable[[pl.Series], pl.Series]  # From distinct strings to values, with null for no value.


@dataclass(frozen=True)
class ViewColumn:
    """A value for each view, which is parsed once for each distinct string."""

    name: str  # Also in tables and stores.
    dtype: type[pl.DataType]
    # By origin, in order of precedence. Any other name than those above is a field of templates: `${name}`.
    parsers: Mapping[str, Parser]
    is_shown: bool = False  # Whether `views` has it. Otherwise it only feeds the attributes of visits.
    describes_client: bool = False  # Whether any request of the client can give it, or only the page's own.
    # From parsed strings to those that may be shown or stored. It runs once, on demand, and must be idempotent.
    mask: Parser | None = None


class Dictionaries:
    """The `parsed` values of some columns by ID, which are masked on first use."""

    def __init__(self, parsed: pl.DataFrame, masks: Mapping[str, Parser | None] | None = None) -> None:
        self._parsed, self._masks = parsed, masks or {}
        self.names = [column.name for column in parsed if column.count()]  # Of the columns with any value.

    @cached_property
    def masked(self) -> pl.DataFrame:
        frame = self._parsed
        # A call has a fixed cost of milliseconds, so the columns with one mask share it.
        for mask in filter(None, {self._masks.get(name) for name in self.names}):
            names = [name for name in self.names if self._masks.get(name) is mask]
            values = pl.concat(frame[name] for name in names).drop_nulls().unique()
            frame = frame.with_columns(pl.col(names).replace(values, mask(values)))
        return frame


class ColumnValues(NamedTuple):
    """One dictionary-encoded column of a `Clickstream`."""

    name: str
    dictionaries: Dictionaries
    part_ids: list[Int32Array]  # For each part, each view's index into `dictionary`.

    @property
    def dictionary(self) -> pl.Series:
        """Index 0 is null. Values may repeat, and others may be null too."""
        return self.dictionaries.masked[self.name]

    def take(self, part_index: int, rows: slice | Int32Array) -> pl.Series:
        """Return the values of some `rows` of one part."""
        return self.dictionary.gather(self.part_ids[part_index][rows])


@dataclass(frozen=True)
class ColumnGroup:
    """The columns with the same origins. A request carries one ID for all their values, packed in a string."""

    columns: tuple[ViewColumn, ...]

    @property
    def name(self) -> str:
        return "+".join(column.name for column in self.columns)

    @property
    def origins(self) -> tuple[str, ...]:
        return tuple(self.columns[0].parsers)

    def parse(self, origin: str, strings: pl.Series) -> pl.Series:
        """Return the packed values of `strings` from `origin`."""
        return self.pack(
            pl.DataFrame({column.name: column.parsers[origin](strings) for column in self.columns})
        )

    def pack(self, frame: pl.DataFrame) -> pl.Series:
        """Return a string for each row of `frame`, which may lack columns. It is empty if all values are null."""
        frame = frame.with_columns(
            pl.lit(None, pl.String).alias(column.name) for column in self.columns if column.name not in frame
        )
        values = pl.col(column.name for column in self.columns).cast(pl.String)
        packed = pl.concat_str(pl.lit(self.name), values.fill_null(""), separator=_SEPARATOR)
        return frame.select(pl.when(pl.any_horizontal(values != "")).then(packed).fill_null("")).to_series()

    def unpack(self, strings: pl.Series) -> Dictionaries:
        """The inverse of `pack`. A string of another group gives nulls."""
        name, *values = strings.str.split_exact(_SEPARATOR, len(self.columns)).struct.unnest()
        parsed = pl.select(
            pl.when((name == self.name) & (value != "")).then(value).cast(column.dtype).alias(column.name)
            for column, value in zip(self.columns, values, strict=True)
        )
        return Dictionaries(parsed, {column.name: column.mask for column in self.columns})


def _parse_milliseconds(default_unit: str, durations: pl.Series) -> pl.Series:
    """A duration may name its own unit. Of HAProxy's `a/b/c`, the last is the total. -1 means no response."""
    pattern = r"(?:^|/)\+?([0-9.]+(?:e-?[0-9]+)?)(s|ms|us|ns)?$"
    numbers, units = durations.str.extract_groups(pattern).struct.unnest()
    scales = units.fill_null(default_unit).replace_strict(_MILLISECONDS_PER_UNIT)
    return (numbers.cast(pl.Float64, strict=False) * scales).round().cast(pl.Int64, strict=False)


def _parse_country_codes(codes: pl.Series) -> pl.Series:
    """CDNs write XX or ZZ for an unknown country."""
    return codes.str.to_uppercase().str.extract("^([A-Z]{2})$").replace(["XX", "ZZ"], [None])


VIEW_COLUMNS: tuple[ViewColumn, ...] = (
    ViewColumn(
        "response_ms",
        pl.Int64,
        {f"response_{unit}": partial(_parse_milliseconds, unit) for unit in ("ns", "us", "ms", "s")},
        is_shown=True,
    ),
    ViewColumn(
        "search_term",
        pl.String,
        {SEARCH_PARAMETER: parameters.parse_search_terms},
        is_shown=True,
        mask=parameters.mask_search_terms,
    ),
    ViewColumn("channel", pl.String, {TAGGED_TARGET: parameters.parse_channels}),
    ViewColumn(
        "source_name", pl.String, {TAGGED_TARGET: parameters.parse_sources}, mask=parameters.mask_values
    ),
    ViewColumn(
        "medium",
        pl.String,
        {TAGGED_TARGET: partial(parameters.parse_tags, "medium")},
        mask=parameters.mask_values,
    ),
    ViewColumn(
        "campaign",
        pl.String,
        {TAGGED_TARGET: partial(parameters.parse_tags, "campaign")},
        mask=parameters.mask_values,
    ),
    ViewColumn("device", pl.String, {AGENT: user_agents.parse_devices}, describes_client=True),
    ViewColumn("browser", pl.String, {AGENT: user_agents.parse_browsers}, describes_client=True),
    ViewColumn("os", pl.String, {AGENT: user_agents.parse_systems}, describes_client=True),
    ViewColumn(
        "country",
        pl.String,
        {"country": _parse_country_codes, GEOIP_COUNTRY: _parse_country_codes},
        describes_client=True,
    ),
)
COLUMN_GROUPS = tuple(
    ColumnGroup(tuple(column for column in VIEW_COLUMNS if tuple(column.parsers) == origins))
    for origins in dict.fromkeys(tuple(column.parsers) for column in VIEW_COLUMNS)
)
_ORIGINS = dict.fromkeys(origin for column in VIEW_COLUMNS for origin in column.parsers)
OPTIONAL_FIELD_NAMES = tuple(origin for origin in _ORIGINS if origin not in _DERIVED_ORIGINS)
