"""What was learned about a site from its log, with the evidence. `footpath inspect` shows it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl


class Decision(NamedTuple):
    """One learned setting. Passing `setting` to the read option `option` pins it."""

    option: str
    pattern: str  # The URLs that it applies to; empty if it applies to the whole site.
    value: str
    evidence: str
    request_count: int | None  # The requests that it affects, extrapolated if the log was sampled.

    @property
    def setting(self) -> str:
        return f"{self.pattern} => {self.value}".rstrip() if self.pattern else self.value


def _create_empty_aliases() -> pl.DataFrame:
    return pl.DataFrame(schema={"alias": pl.String, "page": pl.String})


@dataclass(frozen=True)
class SiteProfile:
    decisions: tuple[Decision, ...] = ()
    # The query parameters that hold a site search's terms, by URL pattern. The first match applies.
    search_parameters: tuple[tuple[str, tuple[str, ...]], ...] = ()
    aliases: pl.DataFrame = field(
        default_factory=_create_empty_aliases
    )  # Other spellings, each with its page.
    alias_mode: str = "none"  # As in `ReadOptions.aliases`, but never "auto".
    notices: tuple[str, ...] = ()
