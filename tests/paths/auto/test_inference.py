"""`auto` on small logs, unusual logs and logs with missing referrers."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import footpath
from footpath.ingest.tables.views import build_table_clickstream
from footpath.model import clickstream as clickstream_module
from footpath.model.clickstream import FIRST_SOURCE, NO_REFERRER, WITHHELD
from footpath.options.paths import PathOptions
from footpath.paths.auto import observations
from footpath.paths.reconstruction import Reconstruction
from footpath.runtime.durations import SECOND
from tests.paths.helpers import make_clickstream, make_link_table
from tests.tables import make_view_table


def make_links(*pairs):
    return make_link_table(pairs)


def infer_parents(clickstream, **options):
    """Return the method, and the parents in a clickstream of one part."""
    reconstruction = Reconstruction(clickstream, PathOptions(**options))
    return reconstruction.method, reconstruction.map_parents(lambda part, parents: parents)[0]


def replace_referrers(clickstream, transform):
    return replace(
        clickstream, parts=[part._replace(referrer=transform(part.referrer)) for part in clickstream.parts]
    )


TEN_VIEWS = make_view_table(
    *[(1, minute, page) for minute, page in enumerate(["/", "/docs/", "/docs/a", "/blog/", "/secret"])],
    *[(2, minute, page) for minute, page in enumerate(["/", "/blog/", "/blog/post"])],
    (3, 0, "/docs/a"),
    (3, 90, "/"),
)


def test_ten_views_with_links():
    site = make_links(("/", "/docs/"), ("/", "/blog/"), ("/docs/", "/docs/a"), ("/blog/", "/blog/post"))
    views = footpath.read(TEN_VIEWS).views(links=site)
    assert views["parent"].to_list() == [None, 0, 1, 0, None, None, 5, 6, None, None]
    assert views["confidence"].min() > 0.5


def test_ten_views_without_links_follow_the_directories():
    parents = footpath.read(TEN_VIEWS).views()["parent"].to_list()
    assert parents[:3] == [None, 0, 1]
    assert parents[5:] == [None, 5, 6, None, None]


def test_pages_with_nothing_in_common_follow_each_other():
    views = make_view_table(*[(1, minute, page) for minute, page in enumerate("abcde")])
    assert footpath.read(views).paths()["pages"].to_list() == [list("abcde")]


@pytest.mark.parametrize("seed", range(25))
def test_any_small_log_gets_earlier_parents_and_probabilities(seed):
    rng = np.random.default_rng(seed)
    size, pages = rng.integers(1, 40), ["/", "/a", "/a/b", "", "é/ü.html"][: rng.integers(1, 6)]
    minutes = rng.integers(rng.choice([1, 10, 900]), size=size).tolist()
    clickstream = make_clickstream(
        make_view_table(*[(int(rng.integers(3)), minute, str(rng.choice(pages))) for minute in minutes])
    )
    codes = [[NO_REFERRER], [NO_REFERRER, WITHHELD], [NO_REFERRER, WITHHELD, FIRST_SOURCE, 0]][seed % 3]
    clickstream = replace_referrers(clickstream, lambda referrer: rng.choice(np.int32(codes), len(referrer)))
    _, (parent, confidence) = infer_parents(
        clickstream, links=make_links(("/", "/a"), ("/", "/")) if seed % 2 else None
    )
    assert ((parent >= -1) & (parent < np.arange(size))).all()
    assert ((confidence > 0) & (confidence <= 1)).all()


def test_a_log_that_loses_no_referrers_needs_no_model():
    simulation = footpath.simulate(stp_nip=0.25)
    method, parents = infer_parents(make_clickstream(simulation.views), links=simulation.links)
    assert method.model is None
    assert parents.parent.tolist() == simulation.truth["parent"].fill_null(-1).to_list()


@pytest.mark.parametrize("missing_share", [0.15, 0.5, 0.9])
def test_missing_referrer_rate_is_estimated_and_present_referrers_are_trusted(missing_share):
    simulation = footpath.simulate(missing_referrers=missing_share)
    method, (parent, confidence) = infer_parents(make_clickstream(simulation.views))
    assert method.missing_referrer_rates.senders == pytest.approx(missing_share, abs=0.06)
    has_referrer = simulation.views["referrer"].is_not_null().to_numpy()
    assert np.array_equal(parent[has_referrer], simulation.truth["parent"].to_numpy()[has_referrer])
    assert (confidence[has_referrer] == 1).all()


def test_no_click_is_invented_for_those_who_send_referrers():
    simulation = footpath.simulate(stp_nip=0.25)
    clicks = simulation.views.select(pl.col("referrer").is_not_null().any().over("visitor")).to_series()
    sends_referrers = clicks & (simulation.views["visitor"] % 2 == 0)
    result = footpath.read(simulation.views.with_columns(pl.when(sends_referrers).then("referrer"))).views()
    assert result.filter(sends_referrers)["parent"].equals(simulation.truth.filter(sends_referrers)["parent"])
    assert result.filter(~sends_referrers)["parent"].is_not_null().mean() > 0.5


def test_a_withheld_referrer_is_a_click_and_another_sites_is_an_entry():
    clickstream = make_clickstream(
        make_view_table(*[(1, minute, page) for minute, page in enumerate("abcde")])
    )
    clickstream = replace_referrers(
        clickstream, lambda _: np.int32([WITHHELD, WITHHELD, WITHHELD, FIRST_SOURCE, WITHHELD])
    )
    _, parents = infer_parents(clickstream, links=make_links(("a", "b"), ("a", "c"), ("c", "d")))
    assert parents.parent.tolist() == [-1, 0, 0, -1, 3]


def test_unlinked_share_is_estimated():
    simulation = footpath.simulate()
    clickstream = make_clickstream(simulation.views.drop("referrer"))
    assert infer_parents(clickstream, links=simulation.links)[0].model.unlinked_share == 0
    partial_links = simulation.links.sample(fraction=0.7, seed=0)
    assert infer_parents(clickstream, links=partial_links)[0].model.unlinked_share == pytest.approx(
        0.3, abs=0.08
    )


@pytest.mark.parametrize(("missing_share", "linked"), [(1, True), (1, False), (0.5, True)])
def test_results_do_not_depend_on_parts_blocks_or_page_ids(missing_share, linked, monkeypatch):
    simulation = footpath.simulate(visitors=400, missing_referrers=missing_share)
    options = {"links": simulation.links if linked else None}
    whole = footpath.read(simulation.views).views(**options)

    clickstream = make_clickstream(simulation.views)
    max_page_id = np.int32(len(clickstream.pages) - 1)
    clickstream = replace_referrers(
        clickstream, lambda referrer: np.where(referrer >= 0, max_page_id - referrer, referrer)
    )
    parts = [part._replace(page=max_page_id - part.page) for part in clickstream.parts]
    _, renumbered = infer_parents(
        replace(clickstream, parts=parts, pages=clickstream.pages.reverse()), **options
    )
    assert renumbered.parent.tolist() == whole["parent"].fill_null(-1).to_list()

    monkeypatch.setattr(clickstream_module, "VIEWS_PER_PART", 500)
    monkeypatch.setattr(observations, "VIEWS_PER_BLOCK", 100)
    assert footpath.read(simulation.views).views(**options).equals(whole)


def test_a_visit_of_a_hundred_thousand_views():
    """Each list page is followed by 99 of its items."""
    view = pl.int_range(100_000)
    views = pl.select(visitor=0, time=view * SECOND, page=pl.format("/{}", view))
    parents = pl.select(pl.when(view % 100 > 0).then(view // 100 * 100)).to_series()
    site = pl.DataFrame({"source": views["page"].gather(parents), "target": views["page"]}).drop_nulls()
    _, result = infer_parents(build_table_clickstream(views), links=site)
    assert result.parent.tolist() == parents.fill_null(-1).to_list()


def test_missing_referrer_rate_is_estimated_from_links_in_a_small_log():
    simulation = footpath.simulate(visitors=15, missing_referrers=0.5)
    method, _ = infer_parents(make_clickstream(simulation.views), links=simulation.links)
    assert method.missing_referrer_rates.senders == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize(("visitors", "clicks"), [(1, False), (1000, True)])
def test_with_referrers_from_other_sites_only_clicks_need_evidence(visitors, clicks):
    clickstream = make_clickstream(footpath.simulate(visitors=visitors, go_on=0.9).views.drop("referrer"))
    clickstream.parts[0].referrer[0] = FIRST_SOURCE
    parent = infer_parents(clickstream)[1].parent
    assert len(parent) > 1
    assert (parent >= 0).any() == clicks
