"""Reads the `--links` and `--train` tables once, and matches their page names to those of the log."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from footpath.ingest.tables.reader import describe_table, read_links
from footpath.ingest.tables.views import read_labeled_views
from footpath.links.site import add_index_file_links
from footpath.model.clickstream import Clickstream
from footpath.model.labeled_views import LabeledViews
from footpath.model.link_graph import lookup_page_ids
from footpath.options import Table
from footpath.options.split import parse_rules
from footpath.runtime.progress import logger
from footpath.urls.masking import mask_parameter_values, mask_secrets
from footpath.urls.page_names import PAGE_PARAMETERS
from footpath.visits.split import Split, learn_split

_MAX_UNMATCHED_SHARE = 0.5  # A table gets a warning if it lacks the pages of more of the log's views.


@dataclass(frozen=True)
class MethodInputs:
    """The `--links` and `--train` tables of one clickstream, and a cache of the splits learned with them."""

    clickstream: Clickstream
    links: pl.DataFrame | None
    train: LabeledViews | None
    _splits: dict[str, Split] = field(default_factory=dict)

    @classmethod
    def read(cls, clickstream: Clickstream, links: Table | None, train: Table | None) -> MethodInputs:
        """Read `links` and `train`, and warn about either if it matches few pages of `clickstream`."""
        link_table = labeled = None
        if links is not None:
            link_table = _load_links(clickstream, links)
            _warn_if_few_pages_match(describe_table(links), link_table.get_columns(), clickstream)
        if train is not None:
            labeled = load_labeled_views(clickstream, train)
            _warn_if_few_pages_match(labeled.name, [labeled.pages], clickstream)
        return cls(clickstream, link_table, labeled)

    def get_split(self, rules: str) -> Split:
        """Return the split for the `--split` text `rules`, learning it on first use."""
        if rules not in self._splits:
            self._splits[rules] = learn_split(parse_rules(rules), self.clickstream, self.train)
        return self._splits[rules]


def load_labeled_views(clickstream: Clickstream, table: Table | LabeledViews) -> LabeledViews:
    """Return the labeled views in `table`, with page names normalized as in `clickstream`."""
    labeled = table if isinstance(table, LabeledViews) else read_labeled_views(table, clickstream.options)
    names = _match_page_names(clickstream, labeled.pages.cast(pl.String))
    pages = names.unique(maintain_order=True)  # Several names may normalize to one.
    new_ids, views = lookup_page_ids(names, pages), labeled.views
    referrer = np.where(views.referrer < 0, views.referrer, new_ids[np.maximum(views.referrer, 0)])
    return replace(labeled, pages=pages, views=views._replace(page=new_ids[views.page], referrer=referrer))


def _load_links(clickstream: Clickstream, table: Table) -> pl.DataFrame:
    """Return the `source` and `target` columns of `table`, normalized as in `clickstream`."""
    links = read_links(table, clickstream.options).drop_nulls().cast(pl.String)
    if clickstream.is_table:
        return links
    columns = clickstream.context.map_parallel(partial(_match_page_names, clickstream), links.get_columns())
    return add_index_file_links(pl.DataFrame(columns), clickstream.pages)


def _match_page_names(clickstream: Clickstream, names: pl.Series) -> pl.Series:
    """Normalize the `names` that the log has only in normalized form, such as /%7Eann for /~ann."""
    if clickstream.is_table:
        return names
    distinct = names.unique()
    missing = distinct.filter(lookup_page_ids(distinct, clickstream.pages) < 0)
    site_origin = rf"(?i)^https?://(?:{'|'.join(map(pl.escape_regex, clickstream.sites))})(?:/|$)"
    normalized = clickstream.normalize_pages(missing.str.replace(site_origin, "/"))
    is_in_log = lookup_page_ids(normalized, clickstream.pages) >= 0
    if not is_in_log.any():
        return names
    return names.replace(missing.filter(is_in_log), normalized.filter(is_in_log))


def _warn_if_few_pages_match(table_name: str, columns: list[pl.Series], clickstream: Clickstream) -> None:
    """Warn if the page names in `columns` cover too few of the views, with an example from each side."""
    pages, view_counts = clickstream.pages, clickstream.views_per_page
    names = pl.concat(
        clickstream.context.map_parallel(partial(pl.Series.unique, maintain_order=True), columns)
    )
    unmatched_counts = np.where(pages.is_in(names.cast(pl.String).implode()).to_numpy(), 0, view_counts)
    if unmatched_counts.sum() <= _MAX_UNMATCHED_SHARE * view_counts.sum():
        return
    names_not_in_log = names.filter(lookup_page_ids(names, pages) < 0)
    logger.warning(
        "%s matches few of the log's pages: %s of %s, which have %s of the views. It lacks %s%s.",
        table_name,
        f"{np.count_nonzero(view_counts - unmatched_counts):,}",
        f"{np.count_nonzero(view_counts):,}",
        f"{1 - unmatched_counts.sum() / view_counts.sum():.0%}",
        _mask_example(pages.filter(unmatched_counts == unmatched_counts.max()).sort()),
        f", and has {_mask_example(names_not_in_log)}, which the log lacks" if len(names_not_in_log) else "",
    )


def _mask_example(names: pl.Series) -> str:
    """Return the first of `names`, masked for a message."""
    return str(mask_parameter_values(mask_secrets(names.head(1).cast(pl.String)), PAGE_PARAMETERS).item())
