"""Every analysis reads visits through the reconstruction, so a selection of visits applies to it."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import footpath
from footpath.analysis import prefetch
from footpath.analysis.breakdown import compute_breakdown
from footpath.analysis.counting import sample_every_nth_visit
from footpath.analysis.detours import compute_detours
from footpath.analysis.funnel import compute_funnel
from footpath.analysis.next import compute_click_distances, compute_next_pages
from footpath.analysis.patterns import compute_patterns
from footpath.analysis.prediction import compute_hit_rates
from footpath.analysis.prefetch import compute_prefetch_candidates
from footpath.analysis.rules import compute_rules
from footpath.analysis.segments import compute_segments
from footpath.options.paths import PathOptions
from footpath.paths.reconstruction import Reconstruction
from tests.analysis.browsing import build_views, generate_visits

ANALYSES = {
    "top patterns": compute_patterns,
    "frequent patterns": partial(compute_patterns, support=0.02),
    "patterns with gaps": partial(compute_patterns, gaps=True),
    "next": partial(compute_next_pages, path=["/a"]),
    "click distances": partial(compute_click_distances, path=["/a"], to="/b"),
    "hit rates": compute_hit_rates,
    "funnel": lambda reconstruction: compute_funnel(reconstruction, ["/a", "/b"]).steps,
    "breakdown by page": partial(compute_breakdown, key="page", goals=["/b"]),
    "breakdown by entry": partial(compute_breakdown, key="entry", goals=["/b"]),
    "detours": compute_detours,
    "prefetch": compute_prefetch_candidates,
    "rules": compute_rules,
    "segments": compute_segments,
}
# Each visit has its own visitor, so a visit's ID is its index here.
VISITS = [*generate_visits(0, max_visits=80), *["/ /help@10 /about<-/@5 /fees"] * 6]


@pytest.fixture(autouse=True)
def allow_prefetching_every_page(monkeypatch):
    """Which pages are plain is learned from the whole log, and a table has no evidence of it."""
    monkeypatch.setattr(
        prefetch, "find_plain_pages", lambda clickstream: np.ones(len(clickstream.pages), bool)
    )


def get_visit_ids(part):
    return part.get_visit_ids(np.arange(len(part.visits.offsets) - 1))


def reconstruct(views, visitors_per_part=7):
    clickstream = footpath.read(views)._clickstream
    [all_views], visitor_count = clickstream.parts, views["visitor"].n_unique()
    starts = range(0, visitor_count, visitors_per_part)
    parts = [all_views.slice_visitors(start, start + visitors_per_part) for start in starts]
    return Reconstruction(replace(clickstream, parts=parts), PathOptions(method="referrer"))


def drop_every_third_visit(reconstruction):
    return reconstruction.select_visits(reconstruction.map_visits(lambda part: get_visit_ids(part) % 3 != 0))


@pytest.mark.parametrize("name", ANALYSES)
def test_a_selection_gives_the_result_of_a_log_with_only_those_visits(name):
    analyze, views = ANALYSES[name], build_views(*VISITS)
    expected = analyze(reconstruct(views.filter(pl.col("visitor") % 3 != 0)))
    assert len(expected)
    assert not expected.equals(analyze(reconstruct(views)))
    assert_frame_equal(analyze(drop_every_third_visit(reconstruct(views))), expected)


@pytest.mark.parametrize("name", ANALYSES)
def test_an_empty_selection_gives_the_same_schema(name):
    reconstruction = reconstruct(build_views(*VISITS))
    no_visits = reconstruction.select_visits(reconstruction.map_visits(lambda part: get_visit_ids(part) < 0))
    assert ANALYSES[name](no_visits).schema == ANALYSES[name](reconstruction).schema


@pytest.mark.parametrize("visitors_per_part", [1, 7, 1000])
def test_the_sample_of_a_selection_is_independent_of_the_parts(visitors_per_part):
    selection = drop_every_third_visit(reconstruct(build_views(*VISITS), visitors_per_part))
    samples = selection.map_visits(lambda part: part.get_visit_ids(sample_every_nth_visit(part, 4)))
    assert np.concatenate(samples).tolist() == [visit for visit in range(0, len(VISITS), 4) if visit % 3]
