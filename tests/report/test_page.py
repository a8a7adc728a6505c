"""The page in Chromium: each screen's numbers are compared with the library's."""

import json
import re
from urllib.parse import quote

import polars as pl
import pytest
from playwright.sync_api import expect

import footpath
from footpath.report import contents
from tests.report.browser import (
    PHONE,
    click_role,
    get_panel,
    go_to,
    iter_screens,
    open_page,
    parse_int,
    pick_option,
    read_bars,
    read_cells,
    read_figures,
    read_flow_column,
    read_flow_labels,
    wait_for_screen,
)
from tests.report.fixtures import PAGES, make_empty_traffic, make_random_views
from tests.tables import make_view_table
from tests.tracker.browser import launch_chromium

pytestmark = pytest.mark.slow

STEPS = ["/", "/docs/*", "/shop/**"]
LINKS = pl.DataFrame({"source": PAGES}).join(pl.DataFrame({"target": [*PAGES, "/lost"]}), how="cross")
OPTIONS = {"method": "referrer", "links": LINKS}


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture(scope="module")
def traffic():
    return footpath.read(make_random_views(600))


@pytest.fixture(scope="module")
def url(traffic, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    traffic.report(path, steps=STEPS, **OPTIONS)
    return path.as_uri()


@pytest.fixture
def page(browser, url):
    with open_page(browser, url) as page:
        yield page


@pytest.fixture
def open_report(browser, tmp_path):
    def open_traffic(traffic, fragment="", **options):
        traffic.report(tmp_path / "report.html", **options)
        return open_page(browser, (tmp_path / "report.html").as_uri() + fragment, offline=True)

    return open_traffic


def read_path(pages, visitor_count=5):
    """Return the traffic of visitors who each click through `pages`."""
    views = [(minute, page, pages[minute - 1] if minute else None) for minute, page in enumerate(pages)]
    return footpath.read(
        make_view_table(*((visitor, *view) for visitor in range(visitor_count) for view in views))
    )


def count_next_pages(traffic, path, direction="next"):
    rows = traffic.next(path, **OPTIONS).filter(direction=direction)
    return dict(rows.select("page", "count").rows())


def assert_equal_except_other(actual, expected):
    named = {name: count for name, count in actual.items() if name != "Other"}
    assert named == {name: expected[name] for name in named}
    assert sum(actual.values()) == sum(expected.values())


def test_overview_matches_the_summary(page, traffic):
    summary, actual = traffic.summary(top=50, **OPTIONS), read_figures(page)
    for name in ("Visitors", "Visits", "Views", "Clicks"):
        assert parse_int(actual[name]) == summary[name.lower()]
    for tab, key in (("Entry", "entries"), ("Exit", "exits")):
        click_role(page, "button", tab)
        assert read_bars(get_panel(page, "Pages")) == {row["page"]: row["visits"] for row in summary[key]}
    for name in ("Sources", "Visit depth"):
        assert sum(read_bars(get_panel(page, name)).values()) == summary["visits"]
    for key in ("ArrowRight", "ArrowUp", "ArrowDown"):
        page.locator(".chart").press(key)
    second_day = traffic.views().filter(pl.col("time").dt.day() == 11)
    expect(page.get_by_role("tooltip")).to_contain_text(f"11 Mar 2025Views{len(second_day)}")


def test_flow_can_be_followed_and_expanded(page, traffic):
    click_role(page, "link", "Flow")
    pick_option(page, "flow-page", "abou")
    expected = count_next_pages(traffic, "/about")
    assert "Other" in read_flow_column(page, 1)
    assert_equal_except_other(read_flow_column(page, 1), expected)
    click_count = sum(count for name, count in expected.items() if name.startswith("/"))
    expect(page.locator(".step > p").nth(1)).to_have_text(f"{click_count} clicks")
    page.get_by_role("button", name="Other").first.press("Enter")
    wait_for_screen(page)
    assert read_flow_column(page, 1) == expected
    expect(page.locator(".step").nth(1).locator(".node").nth(6)).to_be_focused()
    click_role(page, "button", re.compile(r"^\/docs\/a: "))
    assert_equal_except_other(read_flow_column(page, 2), count_next_pages(traffic, ["/about", "/docs/a"]))
    page.go_back()
    expect(page.locator(".node[aria-pressed=true]")).to_have_count(0)


def test_backward_and_section_flows_match_next(page, traffic):
    click_role(page, "link", "Flow")
    click_role(page, "button", "Back")
    pick_option(page, "flow-page", "/docs/b")
    assert_equal_except_other(read_flow_column(page, 1), count_next_pages(traffic, "/docs/b", "previous"))
    click_role(page, "button", re.compile(r"^\/: "))
    for name, count in read_flow_column(page, 2).items():
        if name.startswith("/"):
            assert count == count_next_pages(traffic, [name, "/"])["/docs/b"]
    click_role(page, "button", "Sections")
    click_role(page, "button", "Forward")
    actual, expected = read_flow_column(page, 1), count_next_pages(traffic, "/docs/**")
    assert actual["/shop/**"] == sum(expected[name] for name in expected if name.startswith("/shop/"))
    assert sum(actual.values()) == sum(expected.values())


def test_pruned_flow_is_exact_or_marked_as_a_lower_bound(open_report, traffic, monkeypatch):
    monkeypatch.setattr(contents, "MAX_PAGE_CHAINS", 200)
    with open_report(traffic, "#flow?page=/", **OPTIONS) as page:
        assert not any("≥" in count for count in read_flow_labels(page, 1).values())
        paths, undercounts = [["/"]], 0
        for step in (1, 2, 3):
            counts = [count_next_pages(traffic, path) for path in paths]
            labels = {name: text for name, text in read_flow_labels(page, step).items() if name[0] == "/"}
            for name, text in labels.items():
                actual, expected = parse_int(text.lstrip("≥")), sum(each.get(name, 0) for each in counts)
                assert actual <= expected if text.startswith("≥") else actual == expected
                undercounts += actual < expected
            paths = [
                [*path, name]
                for path, each in zip(paths, counts, strict=True)
                for name in labels
                if name in each
            ]
        assert undercounts
        expect(page.locator(".flow-legend")).to_contain_text("at least")


@pytest.mark.parametrize("width", [1280, 340])
def test_flow_shows_whole_columns_and_the_one_that_was_expanded(browser, url, width):
    def list_visible_steps():
        frame = page.locator(".flow").bounding_box()
        boxes = [step.bounding_box() for step in page.locator(".step").all()]
        overlaps = [
            (min(box["x"] + box["width"], frame["x"] + frame["width"]) - max(box["x"], frame["x"]))
            / box["width"]
            for box in boxes
        ]
        assert not any(0.01 < overlap < 0.99 for overlap in overlaps)
        return [step for step, overlap in enumerate(overlaps) if overlap >= 0.99]

    fragment = "#flow?follow1=/&follow2=/&follow3=/&follow4=/&steps=6"
    with open_page(browser, url + fragment, viewport={"width": width, "height": 800}) as page:
        assert 5 in list_visible_steps()
        page.locator(".step").nth(2).get_by_role("button", name="Other").click()
        wait_for_screen(page)
        assert 2 in list_visible_steps()


def test_page_card_matches_next_and_visits(page, traffic):
    click_role(page, "link", "Pages")
    page.get_by_role("searchbox").fill("shop a")
    click_role(page, "link", "/shop/a")
    expected = count_next_pages(traffic, "/shop/a")
    assert read_bars(get_panel(page, "Went to")) == expected
    previous_counts = read_bars(get_panel(page, "Came from"))
    previous_counts["(entered)"] += previous_counts.pop("Other sites, or after a break", 0)
    assert previous_counts == count_next_pages(traffic, "/shop/a", "previous")
    actual = read_figures(page)
    assert parse_int(actual["Left"]) == expected["(left)"]
    assert parse_int(actual["Exits"]) == len(traffic.visits().filter(exit="/shop/a"))
    left_share = get_panel(page, "Went to").locator("li", has_text="Left").locator(".share").inner_text()
    expect(page.locator(".figure", has_text="Left")).to_contain_text(f"{left_share} of views")


def test_unknown_page_shows_the_closest_matches(page):
    go_to(page, "pages?page=/abuot")
    get_panel(page, "No such page").get_by_role("link").first.click()
    expect(page.locator("h1")).to_have_text("/about")
    page.get_by_role("combobox").fill("/abuot")
    expect(page.get_by_role("option").first).to_contain_text("/about")


def test_paths_can_be_sorted_searched_and_expanded(page, traffic):
    click_role(page, "link", "Frequent paths")
    patterns = traffic.patterns(top=200, **OPTIONS).with_columns(pl.col("pages").list.join("→"))
    assert [(row[0], parse_int(row[2])) for row in read_cells(page)] == patterns["pages", "visits"].rows()[
        :50
    ]
    page.get_by_role("button", name="Show more").press("Enter")
    expect(page.locator(".disclosure").nth(50)).to_be_focused()
    page.get_by_role("searchbox").fill("/rare")
    expect(page.locator("main").get_by_role("status")).to_contain_text("Only the most frequent")
    page.get_by_role("searchbox").fill("shop/a")
    page.get_by_role("button", name="Length").click()
    lengths = [parse_int(row[1]) for row in read_cells(page)]
    assert len(lengths) == patterns["pages"].str.contains("shop/a").sum()
    assert lengths == sorted(lengths, reverse=True) != sorted(lengths)
    longest = read_cells(page)[0][0].split("→")
    page.locator(".disclosure").first.press("Enter")
    assert page.locator(".tree").first.locator(".marked .name").all_inner_texts() == longest
    click_role(page, "link", "Follow this path in the flow")
    assert page.locator(".breadcrumbs .name").all_inner_texts() == longest


def test_state_survives_back_reload_and_a_copied_url(browser, page):
    def read_state(page):
        theme = page.evaluate("document.documentElement.dataset.theme")
        return read_cells(page), page.get_by_role("searchbox").input_value(), theme

    click_role(page, "link", "Frequent paths")
    page.get_by_role("searchbox").fill("docs")
    for name in ("Length", "Show more", "Dark theme"):
        page.get_by_role("button", name=name).click()
    page.locator(".disclosure").nth(60).click()
    page.locator(".tree a").first.scroll_into_view_if_needed()
    expected, expected_scroll = read_state(page), page.evaluate("scrollY")
    assert expected_scroll > 500
    with open_page(browser, page.url) as copy:
        assert read_state(copy) == expected
        expect(copy.locator(".detail")).to_be_in_viewport()
    page.locator(".tree a").first.click()
    expect(page.locator("h1.name")).to_be_visible()
    for action in (page.go_back, page.reload):
        action()
        page.wait_for_selector(".detail")
        assert (read_state(page), page.evaluate("scrollY")) == (expected, expected_scroll)


def test_analysis_screens_match_the_library(page, traffic):
    click_role(page, "link", "Next page")
    rates = [f"{rate:.1%}" for rate in traffic.hit_rate(**OPTIONS)["hit_rate"]]
    assert [row[1] for row in read_cells(get_panel(page, "Top-3 hit rate"))] == rates
    pick_option(page, "to", "/docs/a")
    distances = traffic.next("/", to="/docs/a", **OPTIONS).filter(pl.col("clicks") <= 6)
    assert (
        list(read_bars(get_panel(page, "Clicks apart")).values())[: len(distances)]
        == distances["count"].to_list()
    )
    go_to(page, "funnel?" + "&".join(f"step={step}" for step in STEPS))
    funnel = traffic.funnel(STEPS, **OPTIONS)
    expect(page.locator(".reached b")).to_have_text([f"{visits} visits" for visits in funnel["visits"]])
    assert sum(read_bars(page.locator(".funnel > li").first).values()) == funnel["dropped"][0]
    click_role(page, "link", "Seen together")
    assert [parse_int(row[2]) for row in read_cells(page)] == traffic.rules(**OPTIONS)["visits"].to_list()[
        :50
    ]
    click_role(page, "link", "Segments")
    sizes = [parse_int(text.split()[0]) for text in page.locator(".size").all_inner_texts()]
    titles = page.locator("h2").all_inner_texts()
    assert list(zip(titles, sizes, strict=True)) == traffic.segments(**OPTIONS)["title", "visits"].rows()
    click_role(page, "link", "Unused")
    assert read_cells(get_panel(page, "Pages that nobody reaches")) == [["/lost", str(len(PAGES))]]


def test_detours_are_listed(open_report):
    detour_views = [(0, "/", None), (0.2, "/shop", "/"), (0.3, "/help", "/"), (0.4, "/returns", "/help")]
    traffic = footpath.read(
        make_view_table(*((visitor, *view) for visitor in range(9) for view in detour_views))
    )
    links = pl.DataFrame(
        {"source": ["/", "/", "/help", "/shop"], "target": ["/shop", "/help", "/returns", "/"]}
    )
    with open_report(traffic, "#detours", links=links) as page:
        assert read_cells(page)[0][:3] == ["/shop", "/returns", "9"]


def test_prefetch_shows_the_rules(open_report):
    traffic = footpath.read(sample=True)
    with open_report(traffic, "#prefetch") as page:
        rules = re.sub("</?script.*>", "", page.locator("pre").inner_text())
        assert json.loads(rules) == json.loads(traffic.speculation_rules()) != {"prefetch": []}


def test_flow_is_operable_by_keyboard(page):
    def press_keys(*keys):
        for key in keys:
            page.keyboard.press(key)
        wait_for_screen(page)

    press_keys(*["Tab"] * 5, "Enter")  # Past the skip button, the brand, the theme and Overview.
    expect(page.locator("h1")).to_have_text("Flow")
    page.locator("#direction-back").focus()
    press_keys("Tab", "ArrowDown", "ArrowDown", "Enter")
    expect(page.locator("#flow-page")).to_be_focused()
    expect(page.locator("#flow-page")).to_have_value("/")
    page.locator("#more-steps").focus()
    press_keys("Tab", "Tab", "ArrowRight", "ArrowDown", "Enter")
    expect(page.locator(".step").nth(1).locator(".node").nth(1)).to_be_focused()
    expect(page.locator(":focus")).to_have_attribute("aria-pressed", "true")


def test_phone_in_dark_mode(browser, url):
    with open_page(browser, url, color_scheme="dark", **PHONE) as page:
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 18, 24)"
        widths = {
            title: page.evaluate("document.documentElement.scrollWidth") for title in iter_screens(page)
        }
        assert len(widths) >= 11
        assert set(widths.values()) == {340}
        chart = page.locator(".chart")
        chart.tap(position={"x": chart.bounding_box()["width"] - 14, "y": 100})
        expect(page.get_by_role("tooltip")).to_contain_text("17 Mar 2025")
        page.evaluate("scrollBy(0, 50)")
        expect(page.get_by_role("tooltip")).to_be_hidden()


def test_markup_and_formulas_in_page_names_stay_text(open_report):
    names = [
        "/</script><img src=x onerror=alert(1)>",
        "/<!--<script>",
        "/\"'><b id=mine>{{ 7 }}",
        "__proto__",
        "=1+1",
    ]
    with open_report(read_path(names)) as page:
        for _ in iter_screens(page):
            expect(page.locator("img, #mine")).to_have_count(0)
        for name in names:
            click_role(page, "link", "Pages")
            click_role(page, "link", name)
            expect(page.locator("h1")).to_have_text(name)
        click_role(page, "link", "Pages")
        with page.expect_download() as download:
            page.locator("#pages-csv").click()
        assert sorted(pl.read_csv(download.value.path())["page"]) == sorted([*names[:-1], "'=1+1"])


def test_non_latin_names_are_readable_and_found_by_url(open_report):
    texts = ["/" + "東京都" * 20, "/" + "книга" * 15, "/می\u200cخواهم", "/a\u3000b"]
    names = [*map(quote, texts), "xn--mnchen-3ya.example/x", "/evil%E2%80%AE"]
    with open_report(read_path(names), "#pages") as page:
        expected = [*texts, "münchen.example/x", "/evil%E2%80%AE"]
        assert sorted(row[0] for row in read_cells(page)) == sorted(expected)
        urls = [f"https://example.com{name}?utm_source=a#top" for name in names[:4]] + [
            "https://münchen.example/x"
        ]
        for text, pasted_url in zip(expected, urls, strict=False):
            for search in (text, pasted_url):
                page.get_by_role("searchbox").fill(search)
                assert [row[0] for row in read_cells(page)] == [text]


def test_flow_distinguishes_names_with_a_long_common_prefix(open_report):
    prefix, suffix = "/catalog/garden/seeds-and-bulbs-for-the-", "-edition-with-a-long-ending/index"
    names = [f"{prefix}{season}{suffix}" for season in ("spring", "summer", "winter")]
    rows = [
        view
        for visitor, name in enumerate(names)
        for view in [(visitor, 0, "/", None), (visitor, 1, name, "/")]
    ]
    with open_report(footpath.read(make_view_table(*rows)), "#flow?page=/") as page:
        titles = page.locator(".step").nth(1).locator(".title").all_inner_texts()
        assert len({title[:12] for title in titles}) == 3


def test_screens_say_why_there_is_no_click_and_when_clicks_are_inferred(open_report):
    views = make_view_table(*((visitor, minute, f"/{minute}") for visitor in range(3) for minute in range(2)))
    with open_report(footpath.read(views), "#paths", method="referrer") as page:
        expect(page.locator(".empty")).to_contain_text("none was reached by a click")
    with open_report(footpath.read(views), "#flow", method="time") as page:
        expect(page.locator(".inference")).to_contain_text("All 3 clicks behind this screen were inferred")


@pytest.mark.parametrize("view_count", [0, 1, 2])
def test_a_log_with_one_visit_or_none(open_report, view_count):
    with open_report(read_path(["/a", "/b"][:view_count], 1) if view_count else make_empty_traffic()) as page:
        assert list(iter_screens(page))[-1] == "Overview"
        expect(page.locator("main")).to_contain_text("Visits1" if view_count else "No page views")
