import re

import numpy as np
import polars as pl
import pytest

import footpath
from footpath.options.simulation import SimulationOptions
from footpath.simulation.agents import compute_stay_quantiles

OUTPUT_FILES = ("access.log", "links.csv", "truth.csv")
LINE_PATTERN = re.compile(
    r'(\S+) - - \[\d\d/\w{3}/\d{4}(?::\d\d){3} \+0000\] "GET (\S+) HTTP/1.1" 200 \d+ "(\S+)" "(.+)"'
)
REALISTIC_OPTIONS = {"tabs": 0.2, "shared_addresses": 0.3, "returning": 0.3, "heavy_tails": True}


def build_step_table(simulation):
    """Return the truth with each view's gap, the previous page and its parent's page."""
    truth = simulation.truth
    return truth.with_columns(
        gap=pl.col("time").diff().over("visit").dt.total_seconds(),
        previous_page=pl.col("page").shift().over("visit"),
        source=truth["page"].gather(truth["parent"]),
    )


def parse_log(directory):
    return [
        LINE_PATTERN.fullmatch(line).groups() for line in (directory / "access.log").read_text().splitlines()
    ]


def test_seed_determines_every_byte(cli, tmp_path):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        assert (
            cli("simulate", "-o", tmp_path / name, "--seed", seed, "--robots", 2, "--tabs", 0.1).status == 0
        )
    first, same_seed, other_seed = (
        [(tmp_path / name / file).read_bytes() for file in OUTPUT_FILES] for name in "abc"
    )
    assert first == same_seed
    assert all(left != right for left, right in zip(first, other_seed, strict=True))


def test_visits_satisfy_the_constraints_of_the_thesis():
    simulation = footpath.simulate(stp_nip=0.25)
    views, links = build_step_table(simulation), set(simulation.links.rows())
    assert views["visitor"].n_unique() == views["visit"].n_unique() == 1000
    assert set(views.drop_nulls("source").select("source", "page").rows()) <= links
    typed_steps = (
        views.filter(pl.col("parent").is_null())
        .drop_nulls("previous_page")
        .select("previous_page", "page")
        .rows()
    )
    assert typed_steps
    assert not links.intersection(typed_steps)
    assert not views.select("visit", "page").is_duplicated().any()
    assert 1 <= views["gap"].min() <= views["gap"].max() < 600
    assert views.group_by("visit").agg(pl.sum("gap"))["gap"].max() < 1800


@pytest.mark.parametrize(("stp_nip", "lpp_lcp"), [(0.25, 4), (4, 0.25)])
def test_step_frequencies_match_the_options(stp_nip, lpp_lcp):
    views = build_step_table(
        footpath.simulate(visitors=4000, stp_nip=stp_nip, lpp_lcp=lpp_lcp, max_duration="10d")
    )
    click_count = views["parent"].count()
    assert click_count / len(views) == pytest.approx(0.85, abs=0.02)
    assert 4000 / (len(views) - click_count - 4000) == pytest.approx(stp_nip, rel=0.1)
    later_views = views.filter(pl.int_range(pl.len()).over("visit") > 4)
    distance_counts = np.bincount((later_views["view"] - later_views["parent"]).drop_nulls())
    assert distance_counts[2:].sum() / distance_counts[1] == pytest.approx(lpp_lcp, rel=0.15)
    assert distance_counts[2] > distance_counts[3] > distance_counts[4] > 0
    assert views["gap"].mean() == pytest.approx(132, rel=0.03)


@pytest.mark.parametrize("options", [{}, {"heavy_tails": True}, {"heavy_tails": True, "max_stay": "20m"}])
def test_stays_have_the_configured_mean(options):
    assert compute_stay_quantiles(SimulationOptions(**options)).mean() == pytest.approx(132, abs=0.5)


def test_link_counts_follow_a_power_law():
    links = footpath.simulate(visitors=1, pages=3000).links
    assert len(links) == 3000 * 15
    assert not links.filter(pl.col("source") == pl.col("target")).height
    for end in ("source", "target"):
        counts = links[end].value_counts()["count"]
        assert (counts >= 20).sum() / (counts >= 80).sum() == pytest.approx(4**1.5, rel=0.3)


@pytest.mark.parametrize(("pages", "links"), [(1, 15), (2, 15), (5, 0), (20, 18.5)])
def test_tiny_unlinked_and_complete_sites(pages, links):
    simulation = footpath.simulate(visitors=50, pages=pages, links_per_page=links, stp_nip=0)
    assert len(simulation.links) == pages * min(links, pages - 1)
    assert simulation.truth["visitor"].n_unique() == 50


def test_log_contains_the_true_views_and_their_referrers(tmp_path):
    views = build_step_table(footpath.simulate(tmp_path, visitors=200, **REALISTIC_OPTIONS)).sort(
        "time", maintain_order=True
    )
    referrers = ("https://www.example.com" + views["source"]).fill_null("-")
    assert [line[1:3] for line in parse_log(tmp_path)] == list(zip(views["page"], referrers, strict=True))


def test_tabs_open_in_bursts_from_one_page():
    def count_quick_siblings(tabs):
        views = build_step_table(footpath.simulate(tabs=tabs))
        return views.select(
            ((pl.col("parent") == pl.col("parent").shift()) & (pl.col("gap") <= 8)).sum()
        ).item()

    assert count_quick_siblings(0.3) > 5 * count_quick_siblings(0)


def test_visitors_return_after_at_least_30_minutes():
    visits = footpath.simulate(returning=0.5).truth.group_by("visitor", "visit", maintain_order=True)
    visits = visits.agg(start=pl.min("time"), end=pl.max("time"))
    absence = (pl.col("start") - pl.col("end").shift()).over("visitor")
    absence_minutes = visits.select(absence.dt.total_minutes()).to_series()
    assert len(visits) == pytest.approx(2000, rel=0.1)
    assert absence_minutes.min() >= 30


def test_heavy_tails_exceed_the_limits_of_the_thesis():
    gap = build_step_table(footpath.simulate(heavy_tails=True))["gap"]
    assert gap.median() < 60
    assert gap.max() > 1800


def test_noise_changes_the_log_and_not_the_truth(tmp_path):
    baseline = footpath.simulate(visitors=100).truth
    noisy = footpath.simulate(tmp_path, visitors=100, assets=3, robots=3, missing_referrers=0.5)
    lines = parse_log(tmp_path)
    assert noisy.truth.equals(baseline)
    assert sum(url.startswith("/static/") for _, url, _, _ in lines) == 3 * len(baseline)
    assert len(lines) == 4 * len(baseline) + 3 * 201
    assert noisy.views["referrer"].count() / baseline["parent"].count() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("assets", [0, 3])
def test_reader_keeps_every_human_and_no_robot(tmp_path, assets):
    options = REALISTIC_OPTIONS | {"shared_addresses": 0, "assets": assets, "robots": 6}
    truth = footpath.simulate(tmp_path, visitors=300, **options).truth
    columns = ["view", "visitor", "time", "page", "parent"]
    assert (
        footpath.read(tmp_path / "access.log").views(split="stay:99d").select(columns).equals(truth[columns])
    )


def test_visitors_share_ip_addresses(tmp_path):
    footpath.simulate(tmp_path, visitors=100, shared_addresses=0.4, per_address=10)
    assert len({line[0] for line in parse_log(tmp_path)}) == 60 + 4


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--go-on", "1.5"], 2, "--go-on must be from 0 to 1"),
        (["--tabs", "nan"], 2, "--tabs must be"),
        (["--visitors", "0"], 2, "--visitors must be"),
        (["--mean-stay", "2"], 2, "a number and a unit"),
        (["--mean-stay", "6m"], 2, "under half of --max-stay"),
        (["--visitors", "200000", "--assets", "100"], 1, "fewer --visitors"),
        (["--pages", "100000", "--links-per-page", "1000"], 1, "--links-per-page"),
    ],
)
def test_invalid_options_write_nothing(cli, tmp_path, arguments, status, message):
    result = cli("simulate", "-o", tmp_path / "out", *arguments)
    assert result.status == status
    assert message in result.err
    assert not (tmp_path / "out").exists()
