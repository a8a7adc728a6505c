import io
from datetime import timedelta
from math import ceil
from pathlib import Path

import polars as pl
import pytest

import footpath
from footpath.evaluation import truth as truth_module
from footpath.model import clickstream
from footpath.options.paths import METHOD_NAMES
from tests.reference import scores as reference
from tests.reference.mining import mine_sequential_apriori, select_maximal_contiguous
from tests.tables import make_view_table


@pytest.fixture(scope="module")
def simulation():
    return footpath.simulate(visitors=300, pages=40, links_per_page=4, returning=0.3, period="2h")


def make_truth(*rows):
    """Return truth from rows of (visitor, minute, page, parent), whose views are numbered from 0."""
    views = make_view_table(*(row[:3] for row in rows))
    return views.with_columns(
        view=pl.int_range(pl.len()), parent=pl.Series([row[3] for row in rows], dtype=int)
    )


def evaluate_first_row(views, truth=None, **options):
    return footpath.read(views).evaluate(truth, **options).row(0, named=True)


def assert_perfect_scores(row):
    assert (row["accuracy"], row["pattern_accuracy"], row["parent_accuracy"]) == (1, 1, 1)


@pytest.mark.slow
def test_scores_match_reference_computed_from_public_tables(simulation):
    traffic = footpath.read(simulation.views.drop("referrer"))
    true_paths = footpath.read(simulation.views).paths(method="referrer")
    result = traffic.evaluate(simulation.truth, links=simulation.links, support=0.02, weight=0.5)
    assert result["method"].to_list() == [name for name in METHOD_NAMES if name != "referrer"]

    def list_paths(frame):
        return [(visitor, tuple(pages)) for visitor, pages in frame.select("visitor", "pages").rows()]

    def mine_patterns(frame):
        frequent = mine_sequential_apriori(
            frame["pages"].to_list(), ceil(len(frame) / 50), set(simulation.links.rows())
        )
        return list(select_maximal_contiguous(frequent))

    def list_page_sets(frame):
        return [(row[0], set(row[2])) for row in frame.group_by("visitor", "visit").agg("page").rows()]

    for method, *row in result.rows():
        options = {"method": method, "links": simulation.links}
        predicted_paths, views = traffic.paths(**options), traffic.views(**options)
        assert row[:-1] == pytest.approx(
            [
                *reference.compute_exact_score(list_paths(predicted_paths), list_paths(true_paths)),
                *reference.compute_exact_score(mine_patterns(predicted_paths), mine_patterns(true_paths)),
                *reference.compute_similarity(list_page_sets(views), list_page_sets(simulation.truth), 0.5),
                views["parent"].eq_missing(simulation.truth["parent"]).mean(),
                len(predicted_paths),
                len(true_paths),
            ]
        )


def test_referrers_are_hidden_only_on_request_when_there_is_a_truth(simulation):
    options = {"truth": simulation.truth, "links": simulation.links, "method": "auto"}
    assert evaluate_first_row(simulation.views, **options)["accuracy"] == 1
    hidden = evaluate_first_row(simulation.views, **options, hide_referrers=True)
    assert hidden == evaluate_first_row(simulation.views.drop("referrer"), **options)
    assert hidden["accuracy"] < 1


def test_without_a_truth_the_hidden_referrers_are_the_truth(simulation):
    trees = simulation.truth.drop("visit")
    expected = footpath.read(simulation.views.drop("referrer")).evaluate(trees, links=simulation.links)
    assert footpath.read(simulation.views).evaluate(links=simulation.links).equals(expected)


def test_links_from_referrers_come_from_the_visitors_who_are_not_scored(simulation):
    is_odd = pl.col("visitor") % 2 == 1
    links = simulation.views.filter(~is_odd).select(source="referrer", target="page").drop_nulls()
    expected = evaluate_first_row(
        simulation.views.drop("referrer"), simulation.truth.filter(is_odd), links=links, method="smart-sra"
    )
    for truth in (None, simulation.truth):
        result = evaluate_first_row(simulation.views, truth, hide_referrers=True, method="smart-sra")
        assert all(result[name] == expected[name] for name in ("accuracy", "parent_accuracy", "true_paths"))


def test_large_log_is_sampled_independently_of_part_size(simulation, monkeypatch):
    unsampled = evaluate_first_row(simulation.views, method="time")
    monkeypatch.setattr(truth_module, "MAX_SCORED_VIEWS", 500)
    sampled = footpath.read(simulation.views).evaluate(method="time,smart-sra")
    assert 0 < sampled["true_paths"][0] < unsampled["true_paths"] / 2
    monkeypatch.setattr(clickstream, "VIEWS_PER_PART", 100)
    assert footpath.read(simulation.views).evaluate(method="time,smart-sra").equals(sampled)


@pytest.mark.parametrize("lag", [0, 3])
@pytest.mark.parametrize("views_per_part", [200, 100_000])
def test_renamed_visitors_are_aligned(simulation, lag, views_per_part, monkeypatch):
    monkeypatch.setattr(clickstream, "VIEWS_PER_PART", views_per_part)
    truth = simulation.truth.filter(pl.col("visitor") % 3 > 0)
    renamed = truth.with_columns(
        visitor=299 - pl.col("visitor"), time=pl.col("time") + timedelta(seconds=lag)
    )
    expected = evaluate_first_row(simulation.views, truth, method="smart-sra")
    assert evaluate_first_row(simulation.views, renamed, method="smart-sra") == pytest.approx(expected)


def test_visitors_with_identical_first_views_are_distinguished():
    rows = [
        (visitor, minute, page) for visitor in range(9) for minute, page in [(0, "/"), (1, f"/{visitor}")]
    ]
    truth = make_truth(
        *(
            (f"p{9 - visitor}", minute, page, None if page == "/" else 2 * visitor)
            for visitor, minute, page in rows
        )
    )
    assert_perfect_scores(evaluate_first_row(make_view_table(*rows), truth, method="time"))


def test_duplicate_views_are_paired_in_order():
    truth = make_truth(*((1, 0, "/ab"[: 2 + view % 2], view - 1 if view else None) for view in range(200)))
    assert_perfect_scores(evaluate_first_row(truth, truth, method="time"))


def test_visitor_whose_ip_address_changes_is_scored():
    truth = make_truth(*((1, view, f"/{view}", None if view % 2 == 0 else view - 1) for view in range(6)))
    views = truth.with_columns(visitor=pl.when(pl.col("view") < 4).then(7).otherwise(8))
    assert evaluate_first_row(views, truth, method="time")["parent_accuracy"] == 5 / 6


def test_visitors_who_share_an_ip_address_are_scored_together():
    truth = make_truth(
        ("ann", 0, "/a", None), ("bob", 1, "/x", None), ("ann", 2, "/b", 0), ("bob", 3, "/y", 1)
    )
    views = make_view_table((1, 0, "/a"), (1, 1, "/x"), (1, 2, "/b", "/a"), (1, 3, "/y", "/x"))
    result = evaluate_first_row(views, truth, method="referrer")
    assert (result["accuracy"], result["similarity"], result["extra"], result["missed"]) == (1, 0.5, 0.5, 0)


def test_deduplicated_cached_and_dropped_views_are_skipped():
    pages = [("/a", None), ("/a", None), ("/b", 1), ("/a", 2), ("/dropped", 3), ("/c", 4)]
    truth = make_truth(*(("ann", minute, *view) for minute, view in enumerate(pages)))
    views = make_view_table((1, 0, "/a"), (1, 2, "/b", "/a"), (1, 5, "/c", "/a"), (2, 3, "/a"))
    result = evaluate_first_row(views, truth, method="referrer")
    assert_perfect_scores(result)
    assert result["paths"] == 2


def test_refetched_page_is_a_correct_parent():
    truth = make_truth((1, 0, "/a", None), (1, 1, "/b", 0), (1, 3, "/c", 0))
    views = make_view_table(
        (1, 0, "/a"), (1, 1, "/b", "/a"), (1, 2, "/a"), (1, 3, "/c", "/a"), (1, 99, "/later")
    )
    assert_perfect_scores(evaluate_first_row(views, truth, method="referrer"))


def test_whole_visits_keep_their_back_pages():
    pages = [("/1", None), ("/2", 0), ("/1", None), ("/3", 2)]
    truth = make_truth(*((1, minute, *view) for minute, view in enumerate(pages))).with_columns(visit=0)
    traffic = footpath.read(make_view_table((1, 0, "/1"), (1, 1, "/2", "/1"), (1, 3, "/3", "/1")))
    methods = ["navigation", "smart-sra"]
    assert traffic.evaluate(truth, method=methods)["accuracy"].to_list() == [0, 1]
    assert traffic.evaluate(truth, method=methods, whole_visits=True)["accuracy"].to_list() == [1, 0]
    only_visits = traffic.evaluate(truth.drop("parent"), method=methods)
    assert only_visits.select("accuracy", "parent_accuracy").rows() == [(1, None), (0, None)]


def test_each_split_has_a_row_and_limits_apply_to_methods_that_accept_them(simulation):
    traffic = footpath.read(simulation.views)
    result = traffic.evaluate(method="complete-sra,lsra-time", split=["stay:1m", "stay:10m"], max_gap="1h")
    assert result["split"].to_list() == ["stay:1m", "stay:10m"] * 2
    assert result["accuracy"][0] == result["accuracy"][2] < result["accuracy"][1] == result["accuracy"][3]


def test_method_over_the_path_limit_keeps_its_other_scores(simulation, caplog):
    options = {"method": "time,complete-sra", "max_listed": len(simulation.views)}
    result = footpath.read(simulation.views).evaluate(simulation.truth, **options)
    assert result["accuracy"].is_null().to_list() == [False, True]
    assert result["parent_accuracy"].count() == 2
    assert "complete-sra has no scores for paths" in caplog.text


@pytest.mark.slow
def test_real_log_aligns_with_truth_that_has_other_visitor_and_page_names(data):
    truth, log = data / "truth" / "university.csv.gz", footpath.read(data / "logs" / "university-2011.log.gz")
    result = log.evaluate(truth, method="referrer").row(0, named=True)
    assert result["parent_accuracy"] > 0.995
    assert result["true_paths"] > 0.98 * evaluate_first_row(truth, truth, method="time")["true_paths"]


def test_page_names_are_normalized_for_a_log_but_not_for_a_table(tmp_path):
    simulation = footpath.simulate(tmp_path, visitors=50)
    links = simulation.links.select("https://www.example.com" + pl.col("source"), pl.col("target") + "?utm=x")
    links.columns = simulation.links.columns
    truth = simulation.truth.with_columns(pl.col("page").str.replace("g", "%67"))
    log, options = footpath.read(tmp_path / "access.log"), {"method": "smart-sra"}
    expected = log.evaluate(simulation.truth, links=simulation.links, **options)
    assert log.evaluate(truth, links=links, **options).equals(expected)
    assert footpath.read(simulation.views).views(links=links, **options)["parent"].count() == 0


@pytest.fixture
def input_files(simulation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth, shifted_time = simulation.truth, pl.col("time") + timedelta(days=300)
    truth.write_csv("truth.csv")
    simulation.views.write_csv("views.csv")
    simulation.views.filter(visitor=0).write_csv("one.csv")
    truth.with_columns(shifted_time).write_csv("later.csv")
    truth.with_columns(pl.when(pl.col("visitor") < 50).then("time").otherwise(shifted_time)).write_csv(
        "few.csv"
    )
    truth.with_columns(page="site" + pl.col("page")).write_csv("other.csv")


def test_links_in_the_config_file_are_used(simulation, cli, input_files):
    simulation.links.write_csv("links.csv")
    Path("footpath.toml").write_text('links = "links.csv"')
    assert "smart-sra" in cli("evaluate", "truth.csv", "--truth", "truth.csv").out
    assert "smart-sra" in footpath.read("truth.csv", config="footpath.toml").evaluate("truth.csv")["method"]


def test_evaluate_command(cli, input_files):
    result = cli("evaluate", "truth.csv", "--truth", "truth.csv")
    table = pl.read_csv(io.StringIO(result.out))
    assert table.columns[:4] == ["method", "precision", "recall", "accuracy"]
    assert table["method"].to_list() == ["auto", "time"]
    assert "give --links FILE" in result.err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("truth.csv", 2, "Give --truth FILE"),
        ("views.csv --truth truth.csv --hide-referrers --method time", 0, "referrers hidden"),
        ("one.csv", 1, "too few visitors"),
        ("truth.csv --truth truth.csv --method smart-sra", 2, "needs the site's links"),
        ("views.csv --truth later.csv", 1, "check the dates and the time zone"),
        ("views.csv --truth other.csv", 1, "few of its pages are in the log, which lacks site/"),
        ("views.csv --truth few.csv --method time", 0, "few.csv: only"),
        ("views.csv --truth views.csv", 1, "needs view and parent columns"),
        ("views.csv --method time,nope", 2, "unknown method 'nope'"),
        ("views.csv --method time --max-gap 1m", 2, "--max-gap needs"),
        ("views.csv --support 5", 2, "footpath: --support "),
        ("views.csv --weight 2", 2, "--weight must be"),
        ("views.csv --split stay:10", 2, "a number and a unit"),
    ],
)
def test_invalid_input_is_reported(cli, input_files, arguments, status, message):
    result = cli("evaluate", *arguments.split())
    assert result.status == status
    assert message in result.err
