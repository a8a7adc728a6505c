import random

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.cluster import KMeans

from footpath.analysis import segments
from footpath.mining.kmeans import assign_clusters, fit_centroids
from footpath.mining.sequences import Sequences
from footpath.runtime.arrays import compute_offsets, expand_offsets
from tests.analysis.browsing import build_traffic, list_visits

VISITS_BY_TOPIC = {"shop": 150, "docs": 100, "jobs": 50}


def build_three_segments(seed, template):
    rng = random.Random(seed)
    visits = [
        ["/", *(template.format(topic, page) for page in rng.sample(range(10), rng.randint(3, 6)))]
        for topic, size in VISITS_BY_TOPIC.items()
        for _ in range(size)
    ]
    return build_traffic(*rng.sample(visits, len(visits)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("count", [3, None])
@pytest.mark.parametrize("template", ["/{}-{}", "/{}/{}", "/en/{}/{}"])
def test_planted_segments_are_found_with_any_url_structure(seed, count, template):
    result = build_three_segments(seed, template).segments(count)
    assert result["visits"].to_list() == list(VISITS_BY_TOPIC.values())
    for topic, pages in zip(VISITS_BY_TOPIC, result["pages"], strict=True):
        assert all(topic in page for page in pages if page != "/")
        assert len(pages) == 5


def test_a_segment_is_described_by_its_typical_pages():
    traffic = build_traffic(*["/docs/a /docs/b"] * 3, "/docs/a /docs/c /docs/a /docs/a", *["/x", "/x /y"] * 3)
    assert traffic.segments(2).rows() == [
        (1, 6, 0.6, 1.5, None, ["/x", "/y"], 1, "/x", 1),
        (2, 4, 0.4, 2.5, "/docs/", ["/docs/a", "/docs/b", "/docs/c"], 1, "/docs/a", 1),
    ]


def test_visits_to_rare_pages_are_assigned_by_section_or_listed_last(monkeypatch):
    monkeypatch.setattr(segments, "MAX_PAGE_FEATURES", 1)
    traffic = build_traffic("/", "/", "/blog/1", "/blog/2", "/blog/3", "/w", "/x", "/y", "/z")
    rows = traffic.segments().select("visits", "section", "pages", "title").rows()
    assert rows == [(3, "/blog/", [], "/blog/**"), (2, None, ["/"], "/"), (4, None, [], "Rare pages")]


@pytest.mark.parametrize("template", ["/{}-{}", "/{}/{}"])
def test_titles_are_distinct_and_true_of_most_visits(template):
    result = build_three_segments(0, template).segments(20)
    assert result["title"].n_unique() == 20
    for title, coverage in result.select("title", "title_coverage").rows():
        assert title.startswith("Mixed pages") if coverage is None else coverage > 0.5


def test_a_segment_without_a_majority_page_is_not_titled_by_a_page():
    result = build_traffic(*[f"/{page}" for page in range(25)]).segments(1)
    assert result.select("title", "title_coverage").rows() == [("Mixed pages 1", None)]


def test_all_visits_are_counted_when_centroids_are_fitted_to_a_sample(monkeypatch):
    monkeypatch.setattr(segments, "MAX_SAMPLED_VISITS", 70)
    assert build_three_segments(0, "/{}/{}").segments(3)["visits"].to_list() == list(VISITS_BY_TOPIC.values())


def test_there_are_no_more_segments_than_distinct_visits():
    assert build_traffic("/a", "/a", "/b").segments(8)["visits"].to_list() == [2, 1]


@pytest.mark.slow
@pytest.mark.parametrize("count", [4, 8, 20])
def test_the_inertia_on_real_visits_matches_scikit_learn(university, count):
    visits = [{view.page for view in visit} for visit in list_visits(university)[::3]]
    page_ids = {page: index for index, page in enumerate(sorted(set().union(*visits)))}
    page = np.array([page_ids[page] for visit in visits for page in sorted(visit)], np.int32)
    sets = Sequences.from_visits(compute_offsets(np.array([len(visit) for visit in visits])), page)
    vectors = np.zeros((len(visits), len(page_ids)))
    vectors[expand_offsets(sets.offsets), page] = 1
    vectors = csr_matrix(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    centroids = fit_centroids(sets, len(page_ids), count)
    inertia = assign_clusters(sets, centroids)[1].sum()
    assert KMeans(count, init=centroids, n_init=1).fit(vectors).inertia_ == pytest.approx(inertia, rel=1e-3)
    assert inertia < 1.02 * KMeans(count, n_init=10, random_state=0).fit(vectors).inertia_
