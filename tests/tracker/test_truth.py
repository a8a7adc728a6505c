"""The tracker as the ground truth for `evaluate`, and as training data for `auto`."""

import logging

import polars as pl
import pytest

import footpath
from footpath.ingest.tables.views import read_labeled_views
from tests.tracker.log_lines import SITE, make_log_line, make_thesis_target
from tests.tracker.simulated import write_tracked_log


@pytest.fixture(scope="module")
def simulation():
    return footpath.simulate(seed=3, visitors=1500, pages=40, links_per_page=4)


@pytest.mark.parametrize("thesis_format", [False, True])
@pytest.mark.slow
def test_evaluate_needs_no_other_file(simulation, tmp_path, thesis_format):
    log = write_tracked_log(
        tmp_path / "access.log", simulation.truth, tracked_every=2, thesis_format=thesis_format
    )
    scores = footpath.read(log).evaluate()
    expected = footpath.read(log).evaluate(simulation.truth.filter(pl.col("visitor") % 2 == 0))
    columns = ["method", "accuracy", "parent_accuracy", "true_paths"]
    assert scores[columns].equals(expected[columns])
    assert len(scores) == 9
    assert scores.filter(method="referrer")["accuracy"].item() == 1
    assert footpath.read(log, tracked=True).evaluate().equals(scores)


def test_the_thesis_scores_against_whole_visits_with_their_back_pages(tmp_path):
    views = [("/1", ""), ("/2", "/1"), ("/3", "/2"), ("/2", "/1"), ("/1", ""), ("/5", "/1")]
    lines = [
        make_log_line(make_thesis_target(page, referrer), minute)
        for minute, (page, referrer) in enumerate(views)
    ]
    lines += [make_log_line(views[n][0], n, referrer=SITE + views[n][1] if n else "-") for n in (0, 1, 2, 5)]
    (log := tmp_path / "access.log").write_text("".join(lines))
    traffic, methods = footpath.read(log), ["referrer", "navigation"]
    assert traffic.evaluate(method=methods)["accuracy"].to_list() == [1, 0]
    assert traffic.evaluate(method=methods, whole_visits=True)["accuracy"].to_list() == [0, 1]


@pytest.mark.slow
def test_tracked_visitors_train_auto_for_the_rest_but_not_in_evaluate(simulation, tmp_path, caplog):
    caplog.set_level(logging.INFO, "footpath")
    untracked_truth = simulation.truth.filter(pl.col("visitor") % 2 == 1)
    clicks = untracked_truth.select(
        "time", "page", referrer=simulation.truth["page"].gather(untracked_truth["parent"]).fill_null("")
    )

    def compute_accuracy(log):
        views = footpath.read(log).views()
        inferred = views.select("time", "page", referrer=pl.col("page").gather("parent").fill_null(""))
        return len(clicks.join(inferred, on=clicks.columns, how="semi")) / len(clicks)

    untracked_log = write_tracked_log(tmp_path / "plain.log", simulation.truth, None, combined=False)
    half_tracked_log = write_tracked_log(tmp_path / "half.log", simulation.truth, 2, combined=False)
    tracked = simulation.truth.filter(pl.col("visitor") % 2 == 0)
    scores = [
        footpath.read(half_tracked_log).evaluate(method="auto"),
        footpath.read(untracked_log).evaluate(tracked, method="auto"),
    ]
    assert scores[0]["accuracy"].equals(scores[1]["accuracy"])
    assert "auto learns" not in caplog.text
    assert compute_accuracy(half_tracked_log) > compute_accuracy(untracked_log)
    assert f"auto learns from {len(tracked):,} views" in caplog.text


def test_tracked_views_serve_as_a_training_table(tmp_path):
    views = [("/1", ""), ("/2", "/1"), ("/1", ""), ("/3", "/1")]
    (log := tmp_path / "access.log").write_text(
        "".join(make_log_line(make_thesis_target(*view), n) for n, view in enumerate(views))
    )
    footpath.read(log, tracked=True).views().write_csv(tmp_path / "train.csv")
    assert read_labeled_views(tmp_path / "train.csv").parent.tolist() == [-1, 0, 0]
