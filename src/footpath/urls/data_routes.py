"""The URLs from which single-page frameworks load a page's data, and the pages that they stand for."""

from typing import NamedTuple

import polars as pl

from footpath.urls.columns import transform_matching


class DataRoute(NamedTuple):
    framework: str
    pattern: str  # A regex for a request target.
    replacement: str  # What turns the match into the page's target.


DATA_ROUTES = (
    DataRoute("Next.js App Router", r"([?&])_rsc(?:=[^&]*)?(?:&|$)", "$1"),
    DataRoute("Next.js Pages Router", r"/_next/data/[^/?]+(?:/index|(/[^?]*))\.json(\?|$)", "$1$2"),
    DataRoute("SvelteKit", r"(?:(\.html)|/)__data\.json(\?|$)", "$1$2"),
    DataRoute("Nuxt", r"/_payload\.js(?:on)?(?:\?.*)?$", ""),
    DataRoute("Gatsby", r"/page-data(?:/index|(/[^?]*))/page-data\.json(?:\?.*)?$", "$1/"),
    DataRoute("React Router", r"(?:/_root|(/)_|(/[^/?.]+))\.data(\?|$)", "$1$2$3"),
    DataRoute("Remix", r"([?&])_data=(?:root|routes(?:%2F|/)[^&]*)(?:&|$)", "$1"),
)
# Literals, because this runs on every distinct target.
_MARKERS = ["_rsc", "/_next/data/", "__data.json", "/_payload.js", "/page-data.json", ".data", "_data=r"]


def resolve_data_routes(targets: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return `targets` with each data URL replaced by its page's, and whether each was a data URL."""
    is_data = targets.str.contains_any(_MARKERS)
    if not is_data.any():
        return targets, is_data
    rows = is_data.arg_true()
    candidates = pages = targets.gather(rows)
    for route in DATA_ROUTES:
        pages = pages.zip_with(pages != candidates, candidates.str.replace(route.pattern, route.replacement))
    is_data = is_data.scatter(rows, pages != candidates)
    pages = transform_matching(pages, r"^(?:\?|$)", lambda relative: "/" + relative)
    return targets.clone().scatter(rows, pages.str.strip_chars_end("?&")), is_data
