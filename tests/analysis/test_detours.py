import polars as pl
import pytest

import footpath
from bench.planting import simulate_detour
from tests.analysis.browsing import build_traffic, build_views, read_with_referrer_method
from tests.tracker.log_lines import AGENT

DETOUR = "/ /help@10 /about<-/@5 /fees"


def get_links(frame):
    return frame.select("source", "target", "visits").rows()


def test_a_detour_reports_the_missing_link():
    traffic = build_traffic(*[DETOUR] * 3, "/ /help", "/help")
    assert traffic.detours().rows() == [("/help", "/fees", 3, 0.6, "/about", 15, 3, "referrers")]


@pytest.mark.parametrize(
    "visit",
    [
        "/ /help@10 /<-@3 /about@5 /fees",  # Back is logged.
        "/ /help@10 /@3 /about@5 /fees",  # The visitor follows a link to the home page.
        "/ /a /help@10 /about<-/@5 /fees",
        "/ /help@10 /about<-/@200 /fees",  # The intermediate page has a long stay.
        "/ /help@10 /about<-/@5 /fees@600 /news<-/",
        "/ /help@120 /fees<-/",
    ],
)
def test_variants_of_a_detour_give_the_same_link(visit):
    assert get_links(build_traffic(*[visit] * 3).detours()) == [("/help", "/fees", 3)]


@pytest.mark.parametrize(
    "visit",
    [
        "/ /help@121 /about<-/@5 /fees",  # The stay exceeds `glance`.
        "/ /help@1 /about<-/@5 /fees",  # A frame, or a tab.
        "/ /help@10 /fees",
        "/ /help@10 /fees<-",
        "/help@10 /about<- /fees",
        "/ /fees@500 /help@10 /fees",  # The target was already viewed.
        "/ /help@10 /fees<-/@10 /news<-",  # The stay on the target is too short.
        "/ /help@10 /1<-/@1 /2@1 /3@1 /4@1 /5@1 /6@1 /7@1 /8@1 /fees",
    ],
)
def test_other_visits_are_not_detours(visit):
    assert build_traffic(*[visit] * 3).detours().is_empty()


@pytest.mark.parametrize(("visitor_count", "expected"), [(1, []), (2, []), (3, [(6, 3)])])
def test_a_detour_needs_three_visitors(visitor_count, expected):
    views = build_views(*[DETOUR] * 6).with_columns(pl.col("visitor") % visitor_count)
    assert read_with_referrer_method(views).detours().select("visits", "visitors").rows() == expected


@pytest.mark.parametrize(
    ("page", "replacement", "row_count"),
    [
        ("/help", "/help.PDF", 0),
        ("/help", "/help.zip?v=2", 0),
        ("/help", "/help.php", 1),
        ("/fees", "/fees.pdf", 1),
        ("/fees", "/checkout/thanks", 0),
        ("/fees", "/contact/thank-you.html", 0),
        ("/fees", "/success-stories", 1),
    ],
)
def test_the_source_must_hold_links_and_the_target_must_be_linkable(page, replacement, row_count):
    assert len(build_traffic(*[DETOUR.replace(page, replacement)] * 3).detours()) == row_count


@pytest.mark.parametrize(("method", "row_count"), [("GET", 1), ("POST", 0)])
def test_the_result_of_a_form_is_not_a_target(tmp_path, method, row_count):
    requests = [
        ("00", "GET /", "-"),
        ("10", "GET /help", "/"),
        ("20", "GET /about", "/"),
        ("30", f"{method} /hotovo", "/about"),
    ]
    lines = [
        f'192.0.2.{visitor} - - [10/Mar/2025:1{visitor}:00:{second} +0000] "{request} HTTP/1.1" 200 512'
        f' "{referrer.replace("/", "https://example.com/")}" "{AGENT}"\n'
        for visitor in range(5)
        for second, request, referrer in requests
    ]
    (log := tmp_path / "access.log").write_text("".join(lines))
    assert len(footpath.read(log).detours()) == row_count


def test_a_log_without_referrers_needs_the_links_of_the_source():
    traffic = footpath.read(build_views(*[DETOUR] * 20).drop("referrer"))
    links = pl.DataFrame(
        {"source": ["/", "/", "/about", "/help"], "target": ["/help", "/about", "/fees", "/"]}
    )
    assert traffic.detours().is_empty()
    assert traffic.detours(links=links[:3], method="smart-sra").is_empty()
    result = traffic.detours(links=links, method="smart-sra")
    assert result.select("source", "target", "evidence").rows() == [("/help", "/fees", "links")]


def test_frequent_direct_steps_without_a_referrer_show_a_link():
    assert len(build_traffic(*[DETOUR] * 4, "/help /fees<-").detours()) == 1
    assert build_traffic(*[DETOUR] * 4, *["/help /fees<-"] * 2).detours().is_empty()


def test_a_click_outside_the_selection_shows_a_link():
    assert build_traffic(*[DETOUR] * 3, "/help /fees").detours(filter=["entry=/"]).is_empty()


def test_each_dead_end_is_listed():
    visit = "/ /help@10 /faq<-/@45 /about<-/@5 /fees"
    assert get_links(build_traffic(*[visit] * 3).detours()) == [("/faq", "/fees", 3), ("/help", "/fees", 3)]


def test_the_target_has_the_longest_total_stay():
    traffic = build_traffic(*[f"/ /help@10 /about<-/@40 /fees@90 /then{visit % 4}" for visit in range(8)])
    assert get_links(traffic.detours()) == [("/help", "/fees", 8)]


def test_glance_limits_the_stay_on_a_dead_end():
    assert build_traffic(*[DETOUR] * 3).detours(glance="9s").is_empty()


def test_an_existing_link_is_not_proposed():
    assert build_traffic(*[DETOUR] * 3, "/help /fees").detours().is_empty()
    links = pl.DataFrame({"source": ["/", "/help"], "target": ["/help", "/fees"]})
    assert build_traffic(*[DETOUR] * 3).detours(links=links).is_empty()
    assert len(build_traffic(*[DETOUR] * 3).detours(links=links[:1])) == 1


@pytest.mark.parametrize("seed", range(3))
def test_random_browsing_has_almost_no_detours(seed):
    assert len(footpath.read(footpath.simulate(visitors=3000, seed=seed).views).detours()) <= 2


# In seed 2 the dead end links to the page opened next, so only referrers can show the use of Back.
@pytest.mark.slow
@pytest.mark.parametrize(("seed", "has_referrers"), [(0, True), (1, True), (2, True), (0, False), (1, False)])
def test_a_detour_planted_in_simulated_traffic_ranks_first(seed, has_referrers):
    planted = simulate_detour(visitor_count=2000, detour_count=40, seed=seed)
    views, links = (planted.views, None) if has_referrers else (planted.views.drop("referrer"), planted.links)
    link = planted.source, planted.target
    assert footpath.read(views).detours(links=links).row(0)[:2] == link
    without_searchers = footpath.read(views.filter(pl.col("visitor") < 2000)).detours(links=links)
    assert link not in without_searchers.select("source", "target").rows()
