"""The explorer in real browsers, with its numbers compared with the library's."""

import gzip
from importlib.resources import files

import polars as pl
import pytest
from playwright.sync_api import expect

import footpath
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
    wait_for_screen,
)
from tests.server.fixtures import run_explorer
from tests.tracker.browser import launch_chromium
from tests.tracker.servers import serve_site

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture(scope="module")
def traffic():
    return footpath.read(sample=True)


@pytest.fixture(scope="module")
def url():
    with run_explorer(sample=True) as (url, _):
        yield url


@pytest.fixture
def page(browser, url):
    with open_page(browser, url) as page:
        yield page


def read_visit_count(page):
    return parse_int(read_figures(page)["Visits"])


def count_visits(traffic, *conditions):
    return len(traffic.filter(*conditions).visits())


def test_a_click_filters_every_screen_and_the_downloads(browser, page, traffic, tmp_path):
    get_panel(page, "Sources").get_by_role("button", name="Google").click()
    wait_for_screen(page)
    selected = traffic.filter(source_name="Google")
    assert read_visit_count(page) == len(selected.visits()) < len(traffic.visits())
    expect(page.locator(".chip.filter")).to_contain_text("Source is Google")
    click_role(page, "link", "Pages")
    with page.expect_download() as download:
        page.locator("#pages-csv").click()
    assert dict(pl.read_csv(download.value.path())["page", "views"].rows()) == dict(
        selected.views()["page"].value_counts().rows()
    )
    click_role(page, "link", "/basket")
    assert read_bars(get_panel(page, "Went to")) == dict(
        selected.next("/basket").filter(direction="next")["page", "count"].rows()
    )

    with page.expect_download() as download:
        page.locator("#download").click()
    download.value.save_as(tmp_path / "report.html")
    with open_page(browser, (tmp_path / "report.html").as_uri(), offline=True) as report:
        assert read_figures(report) == read_figures(page)
        expect(report.locator("header")).to_contain_text("Source is Google")
    click_role(page, "link", "Overview")
    click_role(page, "button", "Remove: Source is Google")
    assert read_visit_count(page) == len(traffic.visits())


def test_dates_come_from_presets_the_form_and_dragging(page, traffic):
    page.locator("#period-button").click()
    click_role(page, "button", "Last 7 days")
    assert read_visit_count(page) == count_visits(traffic, "start>=2025-03-10")
    expect(page.locator("#period-button")).to_be_focused()
    chart = page.locator(".chart").bounding_box()
    page.mouse.move(chart["x"] + chart["width"] * 0.2, chart["y"] + 100)
    page.mouse.down()
    page.mouse.move(chart["x"] + chart["width"] * 0.51, chart["y"] + 100)
    page.mouse.up()
    wait_for_screen(page)
    assert read_visit_count(page) == count_visits(traffic, "start>=2025-03-11", "start<=2025-03-13")
    page.locator("#compare-button").click()
    click_role(page, "button", "Previous period")
    expected = count_visits(traffic, "start>=2025-03-08", "start<=2025-03-10")
    expect(page.locator(".figure .change").nth(1)).to_contain_text(f"vs {expected}")
    page.locator("#period-button").click()
    for field in ("#since", "#until"):
        page.locator(field).fill("2020-01-01")
    click_role(page, "button", "Apply")
    expect(page.locator("h1")).to_have_text("No visits")


def test_filter_menu_and_a_flow_between_two_pages(page, traffic):
    click_role(page, "link", "Flow")
    page.locator("#filter-button").click()
    page.locator("#filter-key").select_option("channel")
    page.locator("#filter-operator").select_option("!=")
    pick_option(page, "filter-value", "direct")
    pick_option(page, "flow-page", "/basket")
    pick_option(page, "flow-end", "thanks")
    distances = traffic.filter("channel!=direct").next("/basket", to="/checkout/thanks")
    assert read_flow_column(page, 0) == {"/basket": distances["count"].sum()}
    go_to(page, "flow?filter=channel=serch")
    expect(page.get_by_role("alert")).to_contain_text("the nearest are search")


def test_funnel_editor(page, traffic):
    go_to(page, "funnel?step=/basket")
    pick_option(page, "new-step", "/shop/**")
    click_role(page, "button", "Move step 2 up")
    pick_option(page, "new-step", "thanks")
    page.reload()
    expected = traffic.funnel(["/shop/**", "/basket", "/checkout/thanks"])["visits"]
    expect(page.locator(".reached b")).to_have_text([f"{count:,} visits" for count in expected])


def test_funnel_options_and_breakdown(page, traffic):
    steps = ["/", "/basket", "/checkout/thanks"]
    go_to(page, "funnel?" + "&".join(f"step={step}" for step in steps))
    for select, value in (("#within", "5m"), ("#order", "any"), ("#by", "channel")):
        page.locator(select).select_option(value)
        wait_for_screen(page)
    expected = traffic.funnel(steps, within="5m", order="any", by="channel")["visits"].to_list()
    assert [parse_int(cell) for row in read_cells(page) for cell in row[1:4]] == expected


def test_goal_editor_and_the_goals_of_a_downloaded_report(browser, page, traffic, tmp_path):
    click_role(page, "link", "Goals")
    pick_option(page, "new-goal", "thanks")
    click_role(page, "button", "Entry")
    expected = traffic.breakdown("entry", goal="/checkout/thanks")["visits", "conversions"].rows()
    with page.expect_download() as download:
        page.locator("#download").click()
    download.value.save_as(tmp_path / "report.html")
    with open_page(browser, (tmp_path / "report.html").as_uri(), offline=True) as report:
        for each in (page, report):
            assert [(parse_int(row[1]), parse_int(row[4])) for row in read_cells(each)] == expected
    click_role(page, "button", "Remove the goal /checkout/thanks")
    expect(page.locator(".figure")).to_have_count(0)


def test_compare_lists_the_differences_that_the_library_finds(page, traffic):
    go_to(page, "compare?period=7d&compare=previous")
    expected = traffic.compare(at="2025-03-10")["pages"].list.join("→").to_list()
    assert [row[1] for row in read_cells(page)] == expected[:50] != []


def test_errors_searches_and_robots_match_the_library(page, traffic):
    go_to(page, "errors?filter=device=mobile")
    mobile = traffic.filter(device="mobile")
    assert (
        [(row[0], parse_int(row[3])) for row in read_cells(page)]
        == mobile.errors()["page", "visitors"].rows()
        != []
    )
    click_role(page, "link", "Searches")
    assert (
        [(row[0], parse_int(row[1])) for row in read_cells(page)]
        == mobile.searches()["term", "searches"].rows()
        != []
    )
    click_role(page, "link", "Robots")
    assert (
        [(row[0], parse_int(row[2])) for row in read_cells(page)]
        == traffic.robots()["name", "requests"].rows()
        != []
    )


def test_every_screen_fits_a_phone_with_a_filter_and_a_comparison(browser, url):
    with open_page(
        browser, f"{url}#overview?period=7d&filter=channel=search&compare=previous", **PHONE
    ) as page:
        assert {page.evaluate("document.documentElement.scrollWidth") for _ in iter_screens(page)} == {340}


def test_progress_the_token_and_new_traffic_are_shown(browser, log):
    lines = gzip.decompress((files("footpath") / "sample.log.gz").read_bytes()).splitlines(keepends=True)
    path = log(b"".join(lines[:1000]))
    with (
        run_explorer(path, allow_host=["stats.example"], is_loaded=False) as (url, loader),
        browser.new_page() as page,
    ):
        page.goto(url.partition("#")[0])
        expect(page.locator("h1")).to_have_text("A token is required")
        page.goto(url)
        expect(page.locator("h1")).to_have_text("Reading the log")
        loader.load()
        expect(page.locator("#live")).to_have_text("Live", timeout=60_000)
        assert "token" not in page.url
        with path.open("ab") as file:
            file.writelines(lines[1000:2000])
        loader.refresh()
        expect(page.locator(".figure .value").nth(2)).to_have_text(
            f"{len(footpath.read(path).views()):,}", timeout=60_000
        )


def test_a_notebook_shows_the_summary_and_the_flow(browser, traffic):
    with browser.new_page(offline=True) as page:
        page.set_content(traffic._repr_html_() + traffic.flow("/basket")._repr_html_())
        expect(page.locator("table").first).to_contain_text(f"Visits{len(traffic.visits()):,}")
        frame = page.frame_locator("iframe")
        expect(frame.locator("#flow-page")).to_have_value("/basket")
        frame.get_by_role("link", name="Open its card").click()
        expect(frame.locator("h1")).to_have_text("/basket")


def test_the_explorer_works_behind_nginx_under_a_path_prefix(browser, url, traffic):
    rules = f"location /footpath/ {{ proxy_pass {url}; proxy_set_header Host $host; }}"
    with serve_site({}, rules) as nginx, open_page(browser, f"{nginx.url}/footpath/") as page:
        assert read_visit_count(page) == len(traffic.visits())
