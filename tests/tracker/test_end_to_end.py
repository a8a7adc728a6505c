"""The whole product on real browser traffic: Chromium follows a script through nginx."""

import pytest

import footpath
from tests.tracker.journeys import ACTIONS, generate_site, record_browser_traffic

pytestmark = pytest.mark.slow

SEED = 1


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record_browser_traffic(tmp_path_factory.mktemp("recording"), SEED, visitors=16)


def test_journeys_cover_every_action_with_caching_enabled(recording):
    steps = [step for journey in recording.journeys for step in journey]
    assert {step.action for step in steps} == set(ACTIONS) - {"switch tab"}
    assert {"click", "back", "forward"} <= {step.action for step in steps if not step.was_requested}
    log = (recording.directory / "combined.log").read_text()
    assert all(f'" {status} ' in log for status in (301, 302, 304))


def test_tracked_views_equal_the_scripted_steps(recording):
    expected = []
    for visitor, journey in enumerate(recording.journeys):
        view_ids = {None: None}
        for index, step in enumerate(journey):
            if step.action != "reload":
                view_ids[index] = len(expected)
                expected.append((visitor, step.page, view_ids[step.parent], view_ids[step.repeats]))
    views = footpath.read(recording.directory / "combined.log", tracked=True).views()
    assert views.select("visitor", "page", "parent", "returns_to").rows() == expected


def test_the_crawl_finds_the_sites_links(recording):
    site = generate_site(SEED)
    expected = sorted(f"{source},{target}" for source, links in site.items() for target in links.values())
    assert sorted((recording.directory / "links.csv").read_text().split()[1:]) == expected


def test_auto_recovers_the_parents_from_the_combined_log(recording):
    (scores,) = footpath.read(recording.directory / "combined.log").evaluate(method="auto").to_dicts()
    assert scores["parent_accuracy"] >= 0.99


def test_ingest_keeps_the_clicks_that_reached_the_server(recording, tmp_path):
    lines = (recording.directory / "combined.log").read_text().splitlines(keepends=True)
    (tmp_path / "untracked.log").write_text("".join(line for line in lines if "/footpath/" not in line))
    views = footpath.read(tmp_path / "untracked.log").views()
    pages = views["page"].to_list()
    inferred_clicks = {
        (visitor, parent is not None and pages[parent], page)
        for visitor, parent, page in views["visitor", "parent", "page"].rows()
    }
    expected_clicks = [
        (visitor, step.parent is not None and journey[step.parent].page, step.page)
        for visitor, journey in enumerate(recording.journeys)
        for step in journey
        if step.was_requested and step.repeats is None
    ]
    assert expected_clicks
    assert sum(click in inferred_clicks for click in expected_clicks) >= 0.99 * len(expected_clicks)


def test_auto_beats_every_paper_method_on_common_log_format_with_crawled_links(recording):
    scores = footpath.read(recording.directory / "common.log").evaluate(
        links=recording.directory / "links.csv"
    )
    (auto,), paper_scores = scores.filter(method="auto").to_dicts(), scores.remove(method="auto")
    assert len(paper_scores) == 7
    assert auto["accuracy"] > paper_scores["accuracy"].max()
