"""Page and host names as a report displays them: masked and truncated.

Reports get published, and names from tables and links files were not masked at ingest.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from footpath.model.clickstream import Clickstream
from footpath.urls.masking import mask_hosts, mask_parameter_values, mask_secrets, mask_text
from footpath.urls.page_names import PAGE_PARAMETERS

MAX_NAME_LENGTH = 300  # In characters. A percent-encoded one counts once.
_CHARACTER_PATTERN = r"(?:%[C-Fc-f][0-9A-Fa-f](?:%[89ABab][0-9A-Fa-f]){1,3}|%20|.)"
_NAME_PREFIX = re.compile(f"(?:{_CHARACTER_PATTERN}){{0,{MAX_NAME_LENGTH}}}+", re.DOTALL)
_MAX_HOST_LENGTH = 80
_HOST = r"^(?::address|[^\s.]*(?:\.[^\s.]+){3,}|\S*[a-z:\]]\S*\.\S+|\[\S+)$"
_IP_ORIGIN = r"^([a-z]+://)?(?:[0-9]{1,3}(?:\.[0-9]{1,3}){3}|\[[0-9A-Fa-f:.]+\])"
# The columns of analysis results that hold a page name or a list of them.
_NAME_COLUMNS = (
    "page",
    "pages",
    "source",
    "target",
    "found_from",
    "section",
    "title",
    "antecedent",
    "consequent",
)

type Rows = list[dict[str, Any]]


class NameIndex(int):
    """An index into a `NameTable`, which `inline_names` can tell from a count."""


class NameTable:
    """Assigns an index to each page name in a report, so that the name is masked and written only once."""

    def __init__(
        self,
        clickstream: Clickstream,
        initial_names: Iterable[str] = (),
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        """`aliases` fixes the display names of some pages, so that several tables agree on them."""
        self._indices = {name: index for index, name in enumerate(initial_names)}
        self._aliases = aliases or {}
        self._normalized_pages = clickstream.pages.clear() if clickstream.is_table else clickstream.pages
        self._exempt_patterns = clickstream.options.keep_unmasked

    def intern_name(self, name: str) -> int:
        """Return the index of `name` in the result of `list_display_names`."""
        return NameIndex(self._indices.setdefault(name, len(self._indices)))

    def intern_names(self, names: Iterable[str]) -> list[int]:
        """Return the index of each of `names`."""
        return [self.intern_name(name) for name in names]

    def encode_rows(self, table: pl.DataFrame) -> Rows:
        """Return the rows of `table`, with each page name replaced by its index."""
        rows = table.to_dicts()
        for row in rows:
            for column in _NAME_COLUMNS:
                if isinstance(value := row.get(column), list):
                    row[column] = self.intern_names(value)
                elif value is not None:
                    row[column] = self.intern_name(value)
        return rows

    def list_display_names(self) -> list[str]:
        """Return every interned name, formatted by `format_names`, in index order."""
        return self.format_names(pl.Series(list(self._indices), dtype=pl.String))

    def inline_names(self, data: Any) -> Any:
        """Return `data` with each index that this table returned replaced by its display name."""
        display_names = self.list_display_names()

        def replace_indices(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: replace_indices(item) for key, item in value.items()}
            if isinstance(value, list):
                return [replace_indices(item) for item in value]
            return display_names[value] if isinstance(value, NameIndex) else value

        return replace_indices(data) if display_names else data

    def format_names(self, names: pl.Series) -> list[str]:
        """Return `names` masked and truncated. Names that become equal get a suffix, such as ` (2)`."""
        occurrences = Counter[str]()
        display_names = []
        for name, masked_name in zip(names, self.mask_names(names), strict=True):
            text = self._aliases.get(name) or truncate_name(masked_name)
            occurrences[text] += 1
            display_names.append(text if occurrences[text] == 1 else f"{text} ({occurrences[text]})")
        return display_names

    def mask_names(self, names: pl.Series) -> pl.Series:
        """Return `names` without secrets. A log's own pages were masked at ingest, with evidence."""
        masked = mask_parameter_values(mask_secrets(names, self._exempt_patterns), PAGE_PARAMETERS)
        if len(changed := names.filter(names != masked)):
            exempt = self._normalized_pages.filter(self._normalized_pages.is_in(changed.implode()))
            masked = names.zip_with(names.is_in(exempt.implode()), masked)
        return masked.str.replace(_IP_ORIGIN, "${1}:address")


def truncate_name(name: str) -> str:
    """Return `name` cut after `MAX_NAME_LENGTH` characters, and never inside a percent-encoded one."""
    if len(name) <= MAX_NAME_LENGTH or not (match := _NAME_PREFIX.match(name)):
        return name
    return name if match.end() == len(name) else f"{match[0]}…"


def format_hosts(hosts: pl.Series) -> list[str]:
    """Return `hosts` masked and truncated, since a referrer may name a visitor's own machine."""
    return _mask_report_hosts(hosts).str.head(_MAX_HOST_LENGTH).to_list()


def format_values(values: pl.Series) -> pl.Series:
    """Return attribute values or search terms masked and truncated. A source's name is a host."""
    return mask_text(values.zip_with(~values.str.contains(_HOST), _mask_report_hosts(values))).str.head(
        MAX_NAME_LENGTH
    )


def _mask_report_hosts(hosts: pl.Series) -> pl.Series:
    return mask_hosts(hosts).str.replace_all(":address", "(address)")
