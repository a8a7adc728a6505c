"""Each method against its reference version, on visits with repeated pages, equal times and gaps at a limit."""

import random
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, pairwise, product

import polars as pl
import pytest

import footpath
from footpath.model import clickstream
from footpath.options import build_options
from footpath.options.paths import METHOD_NAMES, PathOptions
from footpath.paths.reconstruction import Reconstruction
from footpath.paths.registry import METHODS
from tests.paths.helpers import collect_tables, make_clickstream, make_link_table
from tests.reference import paths as reference_paths
from tests.tables import make_view_table

HYBRID_LIMITS = {
    "gap": 4,
    "nodes": lambda n, length: length + 1,
    "skipped": lambda n, length: n / 2,
    "waited": 10,
}


def bind_limits(**limits):
    return lambda visit, links: reference_paths.list_complete_sra_paths(visit, links, 10, **limits)


CASES = [
    ("time", {}, lambda visit, links: [list(range(len(visit)))]),
    (
        "referrer",
        {},
        lambda visit, links: reference_paths.list_root_to_leaf_paths(
            reference_paths.find_referrer_parents(visit)
        ),
    ),
    ("navigation", {}, reference_paths.list_navigation_paths),
    ("smart-sra", {}, lambda visit, links: reference_paths.list_smart_sra_paths(visit, links, 10)),
    (
        "smart-sra",
        {"split": "stay:11m"},
        lambda visit, links: reference_paths.list_smart_sra_paths(visit, links, 11),
    ),
    (
        "smart-sra",
        {"split": "stay:1d"},
        lambda visit, links: reference_paths.list_smart_sra_paths(visit, links, 1440),
    ),
    ("complete-sra", {}, bind_limits()),
    ("lsra-time", {}, bind_limits(gap=4)),
    ("lsra-time", {"max_gap": "1h"}, bind_limits()),
    ("lsra-node", {}, bind_limits(nodes=lambda n, length: n / 2)),
    ("lsra-node", {"max_nodes": 3}, bind_limits(nodes=lambda n, length: 3)),
    ("lsra-node", {"max_nodes": "n/2.5"}, bind_limits(nodes=lambda n, length: Fraction(2 * n, 5))),
    ("lsra-node", {"max_nodes": "length/0.5"}, bind_limits(nodes=lambda n, length: length * 2)),
    ("lsra-node", {"max_nodes": "length/2"}, bind_limits(nodes=lambda n, length: length / 2)),
    ("lsra-node", {"max_nodes": "length+1"}, bind_limits(nodes=HYBRID_LIMITS["nodes"])),
    ("lsra-time", {"extend": "newest"}, bind_limits(gap=4, extend="newest")),
    ("lsra-node", {"extend": "newest"}, bind_limits(nodes=lambda n, length: n / 2, extend="newest")),
    ("lsra-hybrid", {"extend": "newest"}, bind_limits(**HYBRID_LIMITS, extend="newest")),
    ("lsra-hybrid", {}, bind_limits(**HYBRID_LIMITS)),
    (
        "lsra-hybrid",
        {"max_gap": "6m", "max_nodes": "n", "max_skipped": "length", "max_waited": "5m"},
        bind_limits(gap=6, skipped=lambda n, length: length, waited=5),
    ),
]
SITES = {  # Page count, link probability, maximum visit length, visit count, and possible gaps in minutes.
    "dense": (4, 0.5, 9, 120, (0, 0, 1, 1, 2, 3, 4, 6, 10)),
    "sparse": (12, 0.2, 16, 80, (0, 1, 1, 2, 4, 5)),
    "long": (150, 0.008, 140, 4, (0,) * 12 + (1,)),  # Long enough for the binary search by page.
}


def generate_traffic(site, seed):
    page_count, density, max_length, visit_count, gaps = SITES[site]
    rng = random.Random(seed)
    pages = [f"/{n}" for n in range(page_count)]
    links = {pair for pair in product(pages, pages) if rng.random() < density}
    visits = [
        [
            reference_paths.View(time, rng.choice(pages), rng.choice([None, *pages]))
            for time in accumulate(rng.choices(gaps, k=rng.randint(1, max_length)))
        ]
        for _ in range(visit_count)
    ]
    views = make_view_table(*((visitor, *view) for visitor, visit in enumerate(visits) for view in visit))
    return visits, links, views, make_link_table(sorted(links))


@pytest.mark.parametrize(("site", "seed"), list(product(SITES, range(3))))
@pytest.mark.parametrize(("method", "options", "reference"), CASES)
def test_paths_counts_and_parents_equal_the_reference(method, options, reference, site, seed):
    visits, links, views, links_table = generate_traffic(site, seed)
    options = {"split": "duration:9d", "method": method, "links": links_table} | options
    reconstruction = Reconstruction(make_clickstream(views), build_options(PathOptions, options))
    [(offsets, rows)] = reconstruction.map_paths(lambda part, paths: paths)
    [(lengths, parent)] = reconstruction.map_parents(
        lambda part, parents: (
            reconstruction.method.count_paths(part.visits, lambda: parents).pages_per_visit,
            parents.parent,
        )
    )

    first_rows = [0, *accumulate(map(len, visits))]
    expected = [
        [[first + view for view in path] for path in reference(visit, links)]
        for first, visit in zip(first_rows, visits, strict=False)
    ]
    paths = [path for visit_paths in expected for path in visit_paths]
    assert sorted(rows[start:end].tolist() for start, end in pairwise(offsets)) == sorted(paths)
    assert lengths.tolist() == [sum(map(len, visit_paths)) for visit_paths in expected]

    parents = [-1] * len(views)
    for path in paths:
        for index in range(1, len(path)):
            if method != "navigation" or path[index] not in path[:index]:
                parents[path[index]] = max(parents[path[index]], path[index - 1])
    assert parent.tolist() == parents


@pytest.mark.slow
def test_far_links_in_a_long_visit_that_repeats_pages():
    rng = random.Random(1)
    links = {(f"/{a}", f"/{b}") for a in range(3) for b in range(3, 40)} | {("/5", "/1"), ("/6", "/7")}
    pages = rng.choices(["/x", "/0", "/1", "/2", "/5", "/6", "/7", "/30"], [200, 2, 2, 2, 1, 1, 1, 1], k=900)
    visit = [reference_paths.View(view // 40, page) for view, page in enumerate(pages)]
    traffic = footpath.read(make_view_table(*((1, *view[:2]) for view in visit)))
    options = {"split": "stay:10m", "links": make_link_table(sorted(links))}
    for method, reference in (
        ("complete-sra", reference_paths.list_complete_sra_paths),
        ("smart-sra", reference_paths.list_smart_sra_paths),
    ):
        expected = [[pages[view] for view in path] for path in reference(visit, links, 10)]
        assert sorted(traffic.paths(method=method, **options)["pages"].to_list()) == sorted(expected)


@pytest.mark.slow
def test_a_site_too_large_for_a_bit_for_each_pair_of_pages():
    simulation = footpath.simulate(visitors=3000, pages=20_000, links_per_page=20, link_exponent=100)
    links, visits = set(simulation.links.rows()), simulation.views.group_by("visitor", maintain_order=True)
    assert simulation.views["page"].n_unique() ** 2 > 2**25
    expected = []
    for pages in visits.agg("page")["page"].to_list():
        paths = reference_paths.list_navigation_paths(
            [reference_paths.View(0, page) for page in pages], links
        )
        expected += [[pages[view] for view in path] for path in paths]
    actual = footpath.read(simulation.views).paths(method="navigation", links=simulation.links)
    assert actual["pages"].to_list() == expected


@pytest.mark.slow
@pytest.mark.parametrize(("method", "options", "reference"), [case for case in CASES[2:] if not case[1]])
def test_methods_equal_references_on_a_real_site(data, method, options, reference):
    links = data / "truth" / "university-links.csv.gz"
    traffic, pairs = footpath.read(data / "truth" / "university.csv.gz"), set(pl.read_csv(links).rows())
    views = traffic.views(method="time").with_columns(pl.col("time").dt.epoch("s"))
    expected = []
    for visit_id, seconds, pages in views.group_by("visit").agg("time", "page").rows():
        visit = [
            reference_paths.View(Fraction(second, 60), page)
            for second, page in zip(seconds, pages, strict=True)
        ]
        expected += [(visit_id, [pages[view] for view in path]) for path in reference(visit, pairs)]
    assert sorted(traffic.paths(method=method, links=links).select("visit", "pages").rows()) == sorted(
        expected
    )


def test_every_name_is_a_method():
    assert tuple(METHODS) == METHOD_NAMES


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_results_do_not_depend_on_parts(method, monkeypatch):
    views = generate_traffic("sparse", 7)[2]
    whole = footpath.read(views)
    monkeypatch.setattr(clickstream, "VIEWS_PER_PART", 50)
    split_into_parts = footpath.read(views)
    assert len(make_clickstream(views).parts) > 5
    assert split_into_parts.paths(method=method).equals(whole.paths(method=method))
    assert split_into_parts.views(method=method).equals(whole.views(method=method))


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_no_views_and_one_view(method):
    views = make_view_table((1, 0, "/a"))
    links = pl.DataFrame({"source": ["/a"], "target": ["/b"]})
    assert footpath.read(views).paths(method=method, links=links)["pages"].to_list() == [["/a"]]
    one_view = make_clickstream(views)
    no_views = replace(one_view, parts=[one_view.parts[0].slice_visitors(0, 0)], pages=one_view.pages.clear())
    for options in PathOptions(method=method), PathOptions(method=method, links=links):
        assert [len(table) for table in collect_tables(Reconstruction(no_views, options))] == [0, 0, 0]


def test_the_methods_of_the_thesis_default_to_its_split():
    traffic = footpath.read(make_view_table((1, 0, "/a"), (1, 10, "/b", "/a")))
    visits = {method: len(traffic.visits(method=method)) for method in METHOD_NAMES}
    assert visits == dict.fromkeys(METHOD_NAMES, 2) | {"auto": 1, "referrer": 1}


def test_links_come_from_referrers_unless_given():
    traffic = footpath.read(make_view_table((1, 0, "/a"), (1, 1, "/b", "/a"), (2, 0, "/a"), (2, 1, "/b")))
    assert traffic.paths(method="smart-sra")["pages"].to_list() == [["/a", "/b"]] * 2
    given = pl.DataFrame({"source": ["/b"], "target": ["/a"]})
    assert len(traffic.paths(method="smart-sra", links=given)) == 4


def test_a_referrer_in_an_earlier_visit_is_no_parent():
    traffic = footpath.read(make_view_table((1, 0, "/a"), (1, 30, "/b", "/a"), (2, 31, "/c", "/b")))
    assert traffic.views(method="referrer")["parent"].to_list() == [None] * 3
