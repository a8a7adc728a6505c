"""Unit tests of the components of the `auto` model."""

import numpy as np
import polars as pl
import pytest

from footpath.model.clickstream import NO_REFERRER, Views
from footpath.model.link_graph import build_link_graph
from footpath.paths.auto.candidates import MAX_RANK, list_candidates
from footpath.paths.auto.factors import create_neutral_factors, fit_factors
from footpath.paths.auto.observations import (
    ENTRY,
    MAX_PARENT_DISTANCE,
    MissingReferrerRates,
    build_observations,
)
from footpath.paths.auto.sample import sample_visits
from footpath.paths.auto.url_relations import (
    RELATIONS,
    Transitions,
    UrlRelationModel,
    build_url_index,
    compute_relation_bits,
)
from footpath.runtime.arrays import compute_offsets
from footpath.visits.split import Split, Visits
from tests.reference.auto import list_candidate_parents


@pytest.mark.parametrize("pages", [3, 20, 400])
def test_candidates_equal_the_reference(pages):
    rng = np.random.default_rng(pages)
    page, referrer = rng.integers(pages, size=(2, 500), dtype=np.int32)
    referrer[rng.random(500) < 0.7] = NO_REFERRER
    sources, targets = rng.integers(pages, size=(2, 2 * pages), dtype=np.int32)
    offsets = np.array([0, 500])
    observations = build_observations(
        Visits(Views(offsets, np.arange(500), page, referrer), offsets), pages, MissingReferrerRates(1, 1)
    )
    candidates = list_candidates(observations, build_link_graph(sources, targets, pages))
    links = set(zip(sources.tolist(), targets.tolist(), strict=True))
    for view, observed in enumerate(observations.parent.tolist()):
        expected = list_candidate_parents(
            page.tolist(), view, links, observed if observed >= 0 else None, MAX_RANK, MAX_PARENT_DISTANCE
        )
        rows = slice(*candidates.offsets[view : view + 2])
        assert candidates.parent[rows].tolist() == [ENTRY, *expected]
        assert candidates.is_linked[rows].tolist() == [
            False,
            *((page[parent], page[view]) in links for parent in expected),
        ]


@pytest.mark.parametrize(
    ("source", "target", "closest"),
    [
        ("/docs/", "/docs/index.html", "alias"),
        ("/docs/index.php", "/docs/install.html", "down"),
        ("/", "/about", "down"),
        ("/docs/install", "/docs", "up"),
        ("/docs/a.html", "/docs/b.html", "sibling"),
        ("/docs/v1/a/x", "/docs/v1/b/y", "subsection"),
        ("/docs/v1/a", "/docs/v2/b", "section"),
        ("shop.example/cart", "shop.example/cart/pay", "down"),
        ("/docs/a", "/blog/a", None),
    ],
)
def test_closest_url_relation(source, target, closest):
    url_index = build_url_index(pl.Series([source, target]), np.array([1, 1]))
    bits = int(compute_relation_bits(url_index, np.int32([0]), np.int32([1]))[0])
    assert [None, *RELATIONS][bits.bit_length()] == closest


def test_target_probabilities_of_each_page_sum_to_one():
    pages = pl.Series(["/", "/a/", "/a/1", "/a/2", "/a/2/x", "/a/index.html", "/b", "/c/d/e"])
    url_index = build_url_index(pages, np.arange(1, 9))
    source, target = (column.ravel() for column in np.indices((8, 8), np.int32))
    transitions = Transitions(source, target, compute_relation_bits(url_index, source, target))
    probabilities = UrlRelationModel(url_index, related_share=0.8, prior_strength=1).compute_probabilities(
        transitions, url_index.popularity[target]
    )
    assert probabilities.reshape(8, 8).sum(axis=1) == pytest.approx(np.ones(8))


def test_fitted_factors_equal_the_observed_odds():
    features = np.tile(np.uint8([0, 1]), (1, 4000))
    likelihoods = np.tile([1.0, 0, 1, 0, 1, 0, 0, 1], 1000)
    factors, weights = create_neutral_factors(1), np.ones(8000)
    for _ in range(5):
        fit_factors(factors, features, np.arange(0, 8001, 2), weights, likelihoods, prior_strength=1)
    assert factors[0, 0] / factors[0, 1] == pytest.approx(3, rel=0.01)
    assert weights[:2] == pytest.approx(factors[0, :2])


@pytest.mark.parametrize("lengths", [[1, 9] * 20_000, [500_000], [500_000] + [5] * 20_000])
def test_the_sample_is_bounded_and_the_same_from_any_parts(lengths):
    offsets = compute_offsets(np.array(lengths))
    zeros = np.zeros(offsets[-1], np.int32)
    views = Views(offsets, np.arange(offsets[-1]), zeros, zeros)
    sample = sample_visits([views], Split(), view_count=10_000).views
    assert 3000 < len(sample.time) < 13_000
    cut = len(lengths) // 3
    parts = [views.slice_visitors(0, cut), views.slice_visitors(cut, len(lengths))]
    assert np.array_equal(sample_visits(parts, Split(), view_count=10_000).views.time, sample.time)
