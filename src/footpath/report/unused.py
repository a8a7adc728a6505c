"""The links in `--links` that no visitor followed, and its pages that no visitor requested."""

from http import HTTPStatus
from typing import Any

import numpy as np
import polars as pl

from footpath.analysis.accumulators import KeyCounter
from footpath.analysis.counting import count_keys
from footpath.ingest.learning.aliases import compute_alias_keys
from footpath.model.clickstream import Clickstream
from footpath.model.link_graph import lookup_page_ids
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.report.names import NameTable
from footpath.runtime.arrays import Int32Array, pack_pairs

_MAX_ROWS = 500
_PAGE_EXTENSION = r"^([^?]*)\.(?:[sx]?html?|php)(\?|$)"


def build_unused_data(reconstruction: Reconstruction, names: NameTable) -> dict[str, Any] | None:
    """Return the unfollowed links on viewed pages, and the unviewed pages. Without `--links`, return None.

    A node is a page under all its spellings. A click that met a redirect or an error followed its link.
    """
    if (link_table := reconstruction.method_context.links) is None:
        return None
    clickstream = reconstruction.clickstream
    spellings = pl.concat([link_table["source"], link_table["target"]]).unique().alias("page")
    nodes = (
        spellings.to_frame()
        .with_columns(key=_compute_node_keys(spellings, clickstream))
        .sort(pl.col("page").str.len_bytes(), "page")
        .unique("key", keep="first", maintain_order=True)
    )

    def lookup_nodes(pages: pl.Series) -> Int32Array:
        return lookup_page_ids(_compute_node_keys(pages, clickstream), nodes["key"])

    links = pl.DataFrame({column.name: lookup_nodes(column) for column in link_table}).unique()
    source, target = (column.to_numpy() for column in links.filter(pl.col("source") != pl.col("target")))
    node_by_page = lookup_nodes(clickstream.pages)
    node_views = np.bincount(node_by_page + 1, reconstruction.views_per_page, len(nodes) + 1)[1:]
    node_views = node_views.astype(np.int64)

    request_sources, request_targets = map(lookup_nodes, _list_unserved_requests(clickstream))
    followed_keys = _find_followed_links(reconstruction, node_by_page).to_numpy()
    followed_keys = np.concatenate([followed_keys, pack_pairs(request_sources, request_targets)])
    unfollowed_links = (
        pl.DataFrame({"source": nodes["page"].gather(source), "target": nodes["page"].gather(target)})
        .with_columns(views=node_views[source])
        .filter(~np.isin(pack_pairs(source, target), followed_keys), pl.col("views") > 0)
        .sort(-pl.col("views"), "source", "target")
    )
    unviewed_pages = (
        nodes.select("page", links=np.bincount(target, minlength=len(nodes)))
        .filter((node_views == 0) & ~np.isin(np.arange(len(nodes)), request_targets))
        .sort(-pl.col("links"), "page")
    )
    return {
        "given": len(source),
        "linkCount": len(unfollowed_links),
        "pageCount": len(unviewed_pages),
        "links": names.encode_rows(unfollowed_links.head(_MAX_ROWS)),
        "pages": names.encode_rows(unviewed_pages.head(_MAX_ROWS)),
        "has_statuses": clickstream.events is not None,  # Tables and stores lack redirects and errors.
    }


def _compute_node_keys(pages: pl.Series, clickstream: Clickstream) -> pl.Series:
    """Return a key that `/a`, `/a/`, `/a/index.html` and `/a.html` share."""
    keys = compute_alias_keys(pages, clickstream.site_profile.alias_mode == "case")
    return keys.str.replace(_PAGE_EXTENSION, "$1$2")


def _list_unserved_requests(clickstream: Clickstream) -> pl.DataFrame:
    """Return the `referrer` and `page` of the whole log's requests that were redirected or failed."""
    if (events := clickstream.events) is None:
        return pl.DataFrame(schema={"referrer": pl.String, "page": pl.String})
    requests = np.concatenate([part[part["status"] >= HTTPStatus.MULTIPLE_CHOICES] for part in events.parts])
    referrers, pages = (np.ascontiguousarray(requests[name]) for name in ("referrer", "page"))
    return pl.DataFrame({"referrer": events.referrers.gather(referrers), "page": events.pages.gather(pages)})


def _find_followed_links(reconstruction: Reconstruction, node_by_page: Int32Array) -> pl.Series:
    """Return the packed pairs of source and target node that a referrer, or else a parent, connects."""
    followed = KeyCounter()

    def count_links(part: Part, parents: Parents) -> None:
        page, referrer = part.views.page, part.views.referrer
        source_page = np.where((referrer < 0) & (parents.parent >= 0), page[parents.parent], referrer)
        has_source = source_page >= 0
        followed.add(
            count_keys(pack_pairs(node_by_page[source_page[has_source]], node_by_page[page[has_source]]))
        )

    reconstruction.map_parents(count_links)
    return followed.to_frame()["key"]
