"""`auto` compared with the baseline of the latest linking view, on simulated and real visitors."""

import polars as pl
import pytest

import footpath
from tests.reference.auto import compute_calibration_error, find_latest_linking_parents

IS_TEST_VISITOR = pl.col("visitor") // 2 % 2 == 0


def compute_accuracy(parents, truth):
    return pl.Series(parents, dtype=pl.Int64).eq_missing(truth["parent"]).mean()


@pytest.mark.parametrize(
    "options", [{"links_per_page": 5}, {"lpp_lcp": 4}, {"tabs": 0.2, "heavy_tails": True}, {"visitors": 150}]
)
def test_auto_beats_the_latest_linking_view(options):
    simulation = footpath.simulate(seed=11, **options)
    views = footpath.read(simulation.views.drop("referrer")).views(links=simulation.links)
    baseline = find_latest_linking_parents(
        list(views["visit"]), list(views["page"]), set(simulation.links.rows())
    )
    assert compute_accuracy(views["parent"], simulation.truth) > compute_accuracy(baseline, simulation.truth)


@pytest.mark.parametrize("linked", [True, False])
def test_confidence_is_calibrated_where_some_referrers_are_kept(linked):
    simulation = footpath.simulate(seed=12, visitors=2000, missing_referrers=0.5)
    views = footpath.read(simulation.views).views(links=simulation.links if linked else None)
    is_correct = views["parent"].eq_missing(simulation.truth["parent"])
    is_inferred = simulation.views["referrer"].is_null() & ~views["visit"].is_first_distinct()
    assert (
        compute_calibration_error(views["confidence"].filter(is_inferred), is_correct.filter(is_inferred))
        < 0.05
    )


def test_training_supplies_links_that_the_log_is_too_small_to_show():
    simulation = footpath.simulate(seed=13, visitors=2000, links_per_page=5)
    is_in_log = pl.col("visitor") < 50
    traffic = footpath.read(simulation.views.filter(is_in_log).drop("referrer"))
    trained = traffic.views(train=simulation.truth.filter(~is_in_log))
    truth = simulation.truth.filter(is_in_log)
    assert (
        compute_accuracy(trained["parent"], truth) > 0.85 > compute_accuracy(traffic.views()["parent"], truth)
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "linked", "trained", "min_accuracy"),
    [
        ("university", True, False, 0.84),
        ("university", True, True, 0.89),
        ("university", False, False, 0.64),
        ("wikispeedia", True, False, 0.865),
    ],
)
def test_paths_of_real_visitors(data, name, linked, trained, min_accuracy):
    truth = pl.read_csv(data / "truth" / f"{name}.csv.gz")
    options = {"links": data / "truth" / f"{name}-links.csv.gz"} if linked else {}
    if trained:
        options["train"], truth = truth.filter(~IS_TEST_VISITOR), truth.filter(IS_TEST_VISITOR)
    scores = footpath.read(truth.select("visitor", "time", "page")).evaluate(
        truth=truth, method="auto", **options
    )
    assert scores["accuracy"].item() > min_accuracy


@pytest.mark.slow
def test_no_click_is_invented_in_a_real_log_with_referrers(data):
    traffic = footpath.read(data / "logs" / "university-2011.log.gz")
    assert traffic.views().equals(traffic.views(method="referrer"))
