import random
from itertools import product

import polars as pl
import pytest
from prefixspan import PrefixSpan

from footpath import LimitError
from footpath.mining import gaps, prefixspan, sequences
from footpath.mining import visits as visit_mining
from footpath.mining.sequences import compute_min_count
from tests.analysis.browsing import build_traffic, generate_visits, get_counts_by_pages, list_visits
from tests.reference.mining import (
    mine_gsp,
    mine_sequential_apriori,
    select_maximal_contiguous,
    select_maximal_with_gaps,
)

TABLE_2_10 = ["11 12 15", "12 14", "12 13", "11 13", "11 12 14", "11 12 14 16"]


def get_counts_by_text(frame):
    return {" ".join(pages): count for pages, count in get_counts_by_pages(frame).items()}


def test_the_default_is_patterns_of_two_or_more_pages_ranked_by_visits():
    traffic = build_traffic(*["/alone"] * 5, "/a /b /x /y<-/b /z<-/b", "/c /d", "/c /d")
    assert traffic.patterns(top=3).rows() == [
        (["/c", "/d"], 2, 0.2, 2),
        (["/a", "/b"], 3, 0.3, 1),
        (["/b", "/x"], 1, 0.1, 1),
    ]


def test_going_back_makes_no_pattern():
    assert get_counts_by_text(build_traffic("/search /r1 /r2<-/search").patterns()) == {
        "/search /r1": 1,
        "/search /r2": 1,
    }


def test_seven_of_a_hundred_meet_a_support_of_seven_hundredths():
    traffic = build_traffic(*["/a /b"] * 7, *["/c"] * 93)
    assert get_counts_by_text(traffic.patterns(0.07)) == {"/c": 93, "/a /b": 7}
    assert get_counts_by_text(traffic.patterns(0.0701)) == {"/c": 93}


def test_patterns_are_extended_only_along_given_links():
    traffic = build_traffic("/a /b /c /d")
    links = pl.DataFrame({"source": ["/a", "/c"], "target": ["/b", "/d"]})
    assert get_counts_by_text(traffic.patterns(1)) == {"/a /b /c /d": 1}
    for support in (1, None):
        assert get_counts_by_text(traffic.patterns(support, links=links)) == {"/a /b": 1, "/c /d": 1}


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("smart-sra", {"1 2": 2, "6": 2}),
        ("complete-sra", {"1 2": 3, "6": 3}),
        ("lsra-time", {"1 2": 2}),
        ("lsra-node", {"1 2": 2}),
        ("lsra-hybrid", {"1 2": 2}),
        # Not in the table. The one path steps from 3 to 4 without a link.
        ("time", {"1 2 3": 1, "4 5 6": 1}),
    ],
)
def test_the_thesis_table_3_12_from_its_views(method, expected):
    links = pl.DataFrame({"source": list("1222345"), "target": list("2346656")})
    traffic = build_traffic("1@180 2@120 3@60 4@120 5@180 6")
    assert get_counts_by_text(traffic.patterns(0.6, method=method, links=links)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("support", [0.00001, 0.001, 0.01])
def test_real_paths_give_the_patterns_of_the_reference(university, support):
    paths = university.paths()["pages"].to_list()
    expected = mine_sequential_apriori(paths, compute_min_count(support, len(paths)))
    assert expected
    assert get_counts_by_pages(university.patterns(support, all=True)) == expected
    assert get_counts_by_pages(university.patterns(support)) == select_maximal_contiguous(expected)


def test_the_thesis_tables_2_11_to_2_17():
    traffic = build_traffic(*TABLE_2_10)
    counts = get_counts_by_text(traffic.patterns(0.01, gaps=True, all=True))
    assert [counts[page] for page in ("11", "12", "13", "14", "15", "16")] == [4, 5, 2, 3, 1, 1]
    pairs = {
        (first, second): counts.get(f"{first} {second}", 0)
        for first, second in product(range(11, 15), repeat=2)
    }
    # The thesis gives 11 14 a count of 0, though two of its rows contain them.
    nonzero_pairs = {(11, 12): 3, (11, 13): 1, (11, 14): 2, (12, 13): 1, (12, 14): 3}
    assert pairs == dict.fromkeys(pairs, 0) | nonzero_pairs
    assert get_counts_by_text(traffic.patterns(0.33, gaps=True, all=True)) == {
        **{"11": 4, "12": 5, "13": 2, "14": 3},
        **{"11 12": 3, "11 14": 2, "12 14": 3, "11 12 14": 2},
    }
    assert get_counts_by_text(traffic.patterns(0.33, gaps=True)) == {"13": 2, "11 12 14": 2}


@pytest.mark.parametrize("seed", range(40))
def test_patterns_with_gaps_equal_the_reference(seed, monkeypatch):
    monkeypatch.setattr(visit_mining, "INITIAL_PAGE_LIMIT", 2)
    rng = random.Random(seed)
    traffic = build_traffic(*generate_visits(seed, "edcba"[: rng.randint(1, 5)], max_visits=8))
    visits = [[view.page for view in visit] for visit in list_visits(traffic)]
    support, top = rng.choice([0.2, 0.3, 0.6]), rng.choice([1, 2, 7, 30, 5000])
    expected = mine_gsp(visits, compute_min_count(support, len(visits)))
    assert get_counts_by_pages(traffic.patterns(support, gaps=True, all=True)) == expected
    assert get_counts_by_pages(traffic.patterns(support, gaps=True)) == select_maximal_with_gaps(expected)

    ranked = sorted(
        (-count, len(pages), list(pages)) for pages, count in mine_gsp(visits, 1).items() if len(pages) > 1
    )
    actual = traffic.patterns(gaps=True, top=top).select("pages", "visits").rows()
    assert actual == [(pages, -count) for count, _, pages in ranked[:top]]


@pytest.mark.slow
def test_real_visits_give_the_patterns_of_the_prefixspan_package(university):
    visits = [[view.page for view in visit] for visit in list_visits(university)]
    expected = PrefixSpan(visits).frequent(compute_min_count(0.001, len(visits)))
    assert len(expected) > 1000
    assert get_counts_by_pages(university.patterns(0.001, gaps=True, all=True)) == {
        tuple(pages): count for count, pages in expected
    }


def test_a_long_shared_visit_exceeds_the_limit_only_with_a_support():
    traffic = build_traffic(*[[f"/{page:03}" for page in range(200)]] * 2)
    with pytest.raises(LimitError, match=r"patterns are frequent.*Raise --support"):
        traffic.patterns(0.5, gaps=True)
    assert get_counts_by_text(traffic.patterns(gaps=True, top=2)) == {"/000 /001": 2, "/000 /002": 2}


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"MAX_PATTERNS": 10}, "at least 11 patterns"),
        ({"MAX_READS": 20, "MAX_READS_PER_VIEW": 1}, "would read"),
    ],
)
def test_each_limit_of_the_search_is_named(monkeypatch, limits, cause):
    for name, value in limits.items():
        monkeypatch.setattr(gaps, name, value)
    with pytest.raises(LimitError, match=cause):
        build_traffic(*TABLE_2_10).patterns(0.01, gaps=True)


def test_the_search_restarts_when_its_buffer_is_full(monkeypatch):
    results = []

    def record_result(*arguments):
        results.append(prefixspan.grow_patterns(*arguments))
        return results[-1]

    monkeypatch.setattr(gaps, "grow_patterns", record_result)
    actual = build_traffic(*[[f"/{page:02}" for page in range(12)]] * 3).patterns(1, gaps=True, all=True)
    assert len(results) > 1
    assert results[0] == prefixspan.BUFFER_FULL
    assert actual["count"].to_list() == [3] * (2**12 - 1)


def test_a_pattern_of_too_many_pages_is_refused():
    assert len(build_traffic(["/a@1"] * 1000).patterns(1, gaps=True)["pages"][0]) == 1000
    with pytest.raises(LimitError, match="1,001 pages"):
        build_traffic(["/a@1"] * 1001).patterns(1, gaps=True)


@pytest.mark.parametrize(("with_gaps", "length"), [(False, 20), (True, 32)])
def test_the_length_is_counted_exactly_before_listing(monkeypatch, with_gaps, length):
    traffic = build_traffic("/a /b /c /d")
    monkeypatch.setattr(sequences, "MAX_RESULT_PAGES", length)
    assert traffic.patterns(1, all=True, gaps=with_gaps)["pages"].list.len().sum() == length
    monkeypatch.setattr(sequences, "MAX_RESULT_PAGES", length - 1)
    with pytest.raises(LimitError, match=f"{length} pages in all"):
        traffic.patterns(1, all=True, gaps=with_gaps)
