import random
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

import footpath
from tests.analysis.browsing import build_traffic, build_views, generate_visits, list_visits


def test_paths_predict_clicks_that_time_order_misses():
    traffic = build_traffic(*["/list /a /b<-/list /c<-/list"] * 8, *["/list /c /b<-/list /a<-/list"] * 2)
    assert traffic.hit_rate().rows() == [
        ("paths", "the page clicked on", 6, 6, 1, 2, 6 / 8, 0),
        ("time order", "the page clicked on", 6, 2, 2 / 6, 2, 2 / 8, 0),
        ("time order", "the previous view", 6, 0, 0, 2, 0, 0),
    ]


def test_inferred_clicks_are_counted_but_not_scored():
    rng = random.Random(0)
    visits = [[f"/{page}<-" for page in rng.sample(range(30), 5)] for _ in range(600)]
    result = footpath.read(build_views(*visits)).hit_rate(method="time")
    assert result.drop("model", "given").unique().rows() == [(0, 0, None, 120, None, 480)]


@pytest.mark.parametrize("method", ["auto", "time"])
def test_the_scored_clicks_do_not_depend_on_the_method(method):
    result = build_traffic(*["/list /a /b<-/list /c<-"] * 10).hit_rate(method=method)
    assert result.select("clicks", "hits").row(1) == (4, 2)


def test_later_visits_are_excluded_from_training():
    assert build_traffic(*["/a /b"] * 8, *["/a /c"] * 2).hit_rate()["hits"].to_list() == [0, 0, 0]


@pytest.mark.parametrize("seed", range(15))
def test_hit_rates_equal_the_reference(seed):
    traffic = build_traffic(*generate_visits(seed, "gfedcba", max_visits=80))
    visits = list_visits(traffic)
    training_count = int(0.8 * (len(visits) - 1)) + 1

    def iter_transitions(visits):
        for visit in visits:
            for previous, view in pairwise(visit):
                yield previous.page, None if view.parent is None else visit[view.parent].page, view.page

    path_model, time_model = defaultdict(Counter), defaultdict(Counter)
    for previous, parent, page in iter_transitions(visits[:training_count]):
        path_model[parent][page] += 1
        time_model[previous][page] += 1

    def is_hit(counts, page):
        return page in sorted(counts, key=lambda successor: (-counts[successor], successor))[:3]

    hits = [
        [is_hit(counts, page) for counts in (path_model[parent], time_model[parent], time_model[previous])]
        for previous, parent, page in iter_transitions(visits[training_count:])
        if parent
    ]
    expected = [(len(hits), sum(model_hits)) for model_hits in zip(*hits, strict=True)]
    assert traffic.hit_rate().select("clicks", "hits").rows() == expected


@pytest.mark.slow
def test_paths_beat_time_order_on_a_real_site(university):
    path_rate, *time_rates = university.hit_rate()["hit_rate"]
    assert path_rate > max(time_rates) + 0.03
