"""`segments`: clusters of visits, found by k-means on the pages and site sections of each visit."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.analysis.corpus import build_visit_corpus
from footpath.analysis.counting import sample_every_nth_visit
from footpath.mining.kmeans import assign_clusters, fit_centroids
from footpath.mining.sequences import Sequences, concat_sequences, index_slices
from footpath.mining.visits import assign_ids_by_name, count_visits_per_page, remap_pages
from footpath.options.analysis import DEFAULT_SEGMENTS
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import Float64Array, Int32Array, Int64Array, expand_offsets

MAX_PAGE_FEATURES = 1000  # The features are this many of the most visited pages, and of the sections.
MAX_SECTION_FEATURES = 200
MAX_SAMPLED_VISITS = 20_000  # The centroids are fitted to this many visits. Every visit is then assigned.
_SECTION_PREFIX = r"^(?:https?://)?[^/]*/[^/?]+/"
_MAX_SECTION_SHARE = 0.8  # A section with a larger share of the traffic does not distinguish visits.
_MAX_TYPICAL_PAGES = 5
_MAX_COVERAGE_RATIO = 10  # A segment's first typical page is in under this many times the visits of its last.
_MIN_COVERAGE = 0.5  # A segment's `section` and `title` are in more than this share of its visits.
_SCHEMA = {
    "visits": int,
    "share": float,
    "mean_views": float,
    "section": str,
    "pages": list[str],
    "coverage": float,
    "title": str,
    "title_coverage": float,
}


class _Features(NamedTuple):
    """The features of a visit. IDs number the `pages` and then the `sections`, each sorted by name."""

    pages: pl.Series
    sections: pl.Series
    ids_by_page: Int32Array  # A row for each page ID: the feature IDs of the page and of its section, or -1.

    @property
    def size(self) -> int:
        return len(self.pages) + len(self.sections)

    def extract_sets(self, visit_offsets: Int64Array, page: Int32Array) -> Sequences:
        """Return the set of feature IDs of each visit that has a feature."""
        # Each view gives two IDs. Adding 1 makes -1 a valid index, and `remap_pages` subtracts it again.
        shifted_ids = self.ids_by_page.take(page, axis=0).ravel() + 1
        visits = Sequences.from_visits(2 * visit_offsets, shifted_ids)
        return remap_pages(visits, np.arange(-1, self.size, dtype=np.int32), as_sets=True)


class _SegmentCounts(NamedTuple):
    """Counts by segment. The last segment has the visits with no feature."""

    visit_count: Int64Array
    view_count: Float64Array
    feature_visits: Int64Array  # By segment and feature ID.


def compute_segments(reconstruction: Reconstruction, *, count: int | None = None) -> pl.DataFrame:
    """Return up to `count` segments, with the column `segment` and those of `_SCHEMA`.

    The largest is first. Without `count`, similar ones are merged. Visits with no feature form an extra row.
    `coverage` is the share of a segment's visits that contain the first of its typical `pages`.
    """
    page_counts, total_visits = count_visits_per_page(build_visit_corpus(reconstruction))
    features = _select_features(pl.concat(page_counts), reconstruction.clickstream.pages)
    stride = total_visits // MAX_SAMPLED_VISITS + 1
    sample = concat_sequences(
        reconstruction.map_visits(partial(_sample_sets, features=features, stride=stride))
    )
    centroids = fit_centroids(sample, features.size, count or DEFAULT_SEGMENTS, merge_similar=count is None)
    part_counts = reconstruction.map_visits(partial(_count_segments, features=features, centroids=centroids))
    counts = _SegmentCounts._make(np.sum(field, axis=0) for field in zip(*part_counts, strict=True))
    return _build_segment_table(counts, features)


def _select_features(page_counts: pl.DataFrame, page_names: pl.Series) -> _Features:
    """Return the most visited pages and sections. `page_counts` has `visit_count` by page ID (`key`)."""
    visits, name = pl.col("visits"), pl.col("name")
    visits_per_page = np.bincount(page_counts["key"], page_counts["visit_count"], len(page_names))
    pages = (
        pl.DataFrame({"name": page_names, "visits": visits_per_page})
        .with_row_index("id")
        .filter(visits > 0)
        .with_columns(section=name.str.extract(_SECTION_PREFIX, 0))
    )
    top_pages = pages.bottom_k(MAX_PAGE_FEATURES, by=[-visits, name])
    page_features, feature_page_names = assign_ids_by_name(top_pages["id"], page_names)

    sections = pages.group_by(name="section").agg(visits.sum()).drop_nulls()
    sections = sections.filter(visits <= _MAX_SECTION_SHARE * visits_per_page.sum())
    section_names = sections.bottom_k(MAX_SECTION_FEATURES, by=[-visits, name])["name"].sort()
    section_indices = pages["section"].cast(pl.Enum(section_names), strict=False).to_physical().cast(pl.Int32)
    section_features = np.full_like(page_features, -1)
    section_features[pages["id"].to_numpy()] = (section_indices + len(top_pages)).fill_null(-1).to_numpy()
    return _Features(feature_page_names, section_names, np.column_stack([page_features, section_features]))


def _sample_sets(part: Part, features: _Features, stride: int) -> Sequences:
    """Return the feature sets of one in `stride` of the visits of `part`."""
    offsets, visits = part.visits.offsets, sample_every_nth_visit(part, stride)
    sample_offsets, views = index_slices(offsets[:-1][visits], np.diff(offsets)[visits])
    return features.extract_sets(sample_offsets, part.views.page[views])


def _count_segments(part: Part, features: _Features, centroids: Float64Array) -> _SegmentCounts:
    """Assign each visit of `part` to the nearest of `centroids`, and return the counts of each segment."""
    offsets, segment_count = part.visits.offsets, len(centroids) + 1
    sets = features.extract_sets(offsets, part.views.page)
    labels, _ = assign_clusters(sets, centroids)
    visit_segments = np.full(len(offsets) - 1, segment_count - 1)
    visit_segments[sets.visit] = labels
    cells = labels[expand_offsets(sets.offsets)] * features.size + sets.page
    return _SegmentCounts(
        np.bincount(visit_segments, minlength=segment_count),
        np.bincount(visit_segments, np.diff(offsets), segment_count).astype(np.float64),
        np.bincount(cells, minlength=segment_count * features.size).reshape(segment_count, features.size),
    )


def _build_segment_table(counts: _SegmentCounts, features: _Features) -> pl.DataFrame:
    total_visits = counts.visit_count.sum()
    overall_coverage = counts.feature_visits.sum(axis=0) / max(int(total_visits), 1)
    titles, rows = _assign_titles(counts, features), []
    for segment in np.flatnonzero(counts.visit_count):
        visit_count = counts.visit_count[segment]
        coverage = counts.feature_visits[segment] / visit_count
        coverage *= coverage >= overall_coverage  # A feature that is rarer here than overall is not typical.
        page_coverage, section_coverage = np.split(coverage, [len(features.pages)])
        top_pages = np.argsort(-page_coverage, kind="stable")[:_MAX_TYPICAL_PAGES]
        typical_pages = top_pages[
            page_coverage[top_pages] > page_coverage.max(initial=0) / _MAX_COVERAGE_RATIO
        ]
        has_section = (section_coverage > _MIN_COVERAGE).any()
        rows.append(
            {
                "visits": visit_count,
                "share": visit_count / total_visits,
                "mean_views": counts.view_count[segment] / visit_count,
                "section": features.sections[int(section_coverage.argmax())] if has_section else None,
                "pages": features.pages.gather(typical_pages).to_list(),
                "coverage": page_coverage.max() if len(typical_pages) else None,
                **titles.get(int(segment), {}),
            }
        )
    is_featureless = pl.all_horizontal(pl.col("section", "coverage").is_null())
    table = pl.DataFrame(rows, _SCHEMA).sort(is_featureless, -pl.col("visits"), "pages")
    title = pl.col("title")
    mixed_title = pl.format("Mixed pages {}", title.is_null().cum_sum())
    return table.select(pl.int_range(1, pl.len() + 1).alias("segment"), pl.all()).with_columns(
        title.fill_null(mixed_title)
    )


def _assign_titles(counts: _SegmentCounts, features: _Features) -> dict[int, dict[str, object]]:
    """Return `title` and `title_coverage` by segment, for the segments that have a title of their own.

    A title is a feature of most of a segment's visits. The pairs of segment and feature are taken in order of
    how far that share exceeds the share in all other visits, and each feature titles one segment.
    """
    sizes, feature_visits = counts.visit_count[:, None], counts.feature_visits
    coverage = feature_visits / np.maximum(sizes, 1)
    excess = coverage - (feature_visits.sum(axis=0) - feature_visits) / np.maximum(sizes.sum() - sizes, 1)
    pairs = np.argwhere((coverage > _MIN_COVERAGE) & (excess >= 0))
    names = pl.concat([features.pages, features.sections + "**"]).to_list()
    titles: dict[int, dict[str, object]] = {len(sizes) - 1: {"title": "Rare pages"}}
    for segment, feature in pairs[np.argsort(-excess[*pairs.T], kind="stable")].tolist():
        if segment not in titles and all(row["title"] != names[feature] for row in titles.values()):
            titles[segment] = {"title": names[feature], "title_coverage": coverage[segment, feature]}
    return titles
