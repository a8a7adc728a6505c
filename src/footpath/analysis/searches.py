"""`searches`: what people searched the site for, and how often they opened no result."""

import numpy as np
import polars as pl

from footpath.analysis.clicks import mark_views
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import factorize

_SCHEMA = {"term": str, "searches": int, "visitors": int, "no_click_rate": float}


def compute_searches(reconstruction: Reconstruction, top: int | None = None) -> pl.DataFrame:
    """Return the `top` terms by visitors: term, searches, visitors, no_click_rate.

    Consecutive views of a visit with one term, such as pages of its results, are one search. It has a click if
    one of them is the parent of a view that is no search.
    """
    if (column := reconstruction.clickstream.columns.get("search_term")) is None:
        return pl.DataFrame(schema=_SCHEMA)
    terms, term_by_id = factorize(column.dictionary)

    def count_part(part: Part, parents: Parents) -> pl.DataFrame:
        original_rows = part.get_original_rows(np.arange(len(parents.parent)))
        term = term_by_id.take(column.part_ids[part.index].take(original_rows))
        rows = np.flatnonzero(term)
        views = pl.DataFrame(
            {
                "term": term[rows],
                "visitor": np.searchsorted(part.views.visitor_offsets, rows, "right"),
                "visit": np.searchsorted(part.visits.offsets, rows, "right"),
                "run": rows - np.arange(len(rows)),  # Constant while the rows are consecutive.
                "has_click": mark_views(parents.parent[term == 0], len(term))[rows],
            }
        )
        searches = views.group_by(search=pl.struct("term", "visit", "run").rle_id()).agg(
            pl.col("term", "visitor").first(), pl.col("has_click").any()
        )
        return searches.group_by("term").agg(
            searches=pl.len(), visitors=pl.col("visitor").n_unique(), no_clicks=(~pl.col("has_click")).sum()
        )

    counts = pl.concat(reconstruction.map_parents(count_part)).cast(pl.Int64).group_by("term").sum()
    table = counts.with_columns(
        term=terms.gather(counts["term"]), no_click_rate=pl.col("no_clicks") / pl.col("searches")
    )
    return table.select(*_SCHEMA).sort(-pl.col("visitors"), -pl.col("searches"), "term").slice(0, top)
