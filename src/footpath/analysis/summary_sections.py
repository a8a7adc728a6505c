"""The sections of `summary` that other analyses compute: goals, attributes, errors, searches and robots."""

from collections.abc import Sequence
from typing import Any, TypedDict

from footpath.analysis.breakdown import compute_breakdown
from footpath.analysis.errors import compute_errors
from footpath.analysis.goals import count_goals
from footpath.analysis.robots import compute_robots
from footpath.analysis.searches import compute_searches
from footpath.paths.reconstruction import Reconstruction
from footpath.runtime.progress import logger

_ATTRIBUTE_KEYS = (
    "channel",
    "source_name",
    "medium",
    "campaign",
    "device",
    "browser",
    "os",
    "country",
    "is_returning",
)

type Rows = list[dict[str, Any]]


class SummarySections(TypedDict):
    """JSON-serializable values. Only logs give `errors` and `robots`; for other inputs they are None."""

    goals: Rows
    attributes: dict[str, Rows]
    errors: Rows | None
    searches: Rows
    robots: Rows | None


def compute_summary_sections(
    reconstruction: Reconstruction, top: int, goals: Sequence[str]
) -> SummarySections:
    """Return each of `goals`, and the first `top` rows of the other sections."""
    clickstream = reconstruction.clickstream
    if clickstream.events is None and not clickstream.is_table and not clickstream.options.tracked:
        logger.info("A store has no failed requests or robots by name. For those sections, read the logs.")
    return SummarySections(
        goals=count_goals(reconstruction, goals),
        attributes={
            key: compute_breakdown(reconstruction, key)["value", "visitors", "visits"].head(top).to_dicts()
            for key in _ATTRIBUTE_KEYS
            if reconstruction.attributes.has_key(key)
        },
        errors=None if clickstream.events is None else compute_errors(reconstruction, top).to_dicts(),
        searches=compute_searches(reconstruction, top).to_dicts(),
        robots=None if clickstream.robots is None else compute_robots(reconstruction, top).to_dicts(),
    )
