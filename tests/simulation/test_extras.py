"""The simulator's options for sources, searches, forms, errors, response times and changes."""

import hashlib

import polars as pl
import pytest

import footpath

EXTRAS = {
    "referrals": 0.6,
    "search_terms": 5,
    "forms": 0.1,
    "errors": 0.05,
    "response_times": True,
    "ai_robots": 3,
}


def test_a_seed_gives_the_files_of_the_first_release(tmp_path):
    options = {"tabs": 0.1, "returning": 0.3, "missing_referrers": 0.2, "shared_addresses": 0.2}
    footpath.simulate(tmp_path, seed=1, assets=2, robots=5, heavy_tails=True, **options)
    content = b"".join(path.read_bytes() for path in sorted(tmp_path.iterdir()))
    assert hashlib.sha256(content).hexdigest()[:16] == "27c360e2b5ba621c"


def test_extras_change_the_log_but_not_its_views(tmp_path):
    simulation = footpath.simulate(tmp_path, assets=1, **EXTRAS)
    assert simulation.truth.equals(footpath.simulate().truth)
    traffic = footpath.read(tmp_path / "access.log")
    columns = ["time", "page"]
    assert (
        traffic.views().select(columns).sort(columns).equals(simulation.truth.select(columns).sort(columns))
    )
    text, view_count = (tmp_path / "access.log").read_text(), len(simulation.truth)
    assert text.count('"POST ') / view_count == pytest.approx(0.1, abs=0.01)
    assert text.count('HTTP/1.1" 404 ') / view_count == pytest.approx(0.05, abs=0.01)
    assert (traffic.visits()["channel"] != "direct").mean() == pytest.approx(0.6, abs=0.08)


@pytest.mark.parametrize("click_loss", [1, 0.5])
def test_a_changed_link_loses_clicks_and_compare_finds_it(click_loss):
    options = {"visitors": 10_000, "pages": 50, "links_per_page": 5, "tabs": 0.1}
    simulation = footpath.simulate(changed_links=1, click_loss=click_loss, **options)
    source, target, time = simulation.changes.row(0)

    def count_clicks(result):
        is_later = result.truth.select(pl.col("time").min().over("visit") >= time).to_series()
        return [
            len(result.views.filter(mask, referrer=source, page=target)) for mask in (~is_later, is_later)
        ]

    earlier_count, later_count = count_clicks(footpath.simulate(**options))
    assert count_clicks(simulation) == [
        earlier_count,
        pytest.approx(later_count * (1 - click_loss), rel=0.15),
    ]
    clicks = simulation.truth.select(source=pl.col("page").gather("parent"), target="page").drop_nulls()
    assert clicks.join(simulation.links, ["source", "target"], "anti").is_empty()
    differences = footpath.read(simulation.views).compare(at=time, method="referrer")
    assert [source, target] in differences["pages"].head(3).to_list()
