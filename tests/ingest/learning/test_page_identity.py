"""Which query parameters select a page, which spellings are one page, and site searches."""

import random

import pytest

import footpath
from tests.ingest.learning.sites import Browser, list_clicks, make_log
from tests.logs import make_line


def browse_catalog(index, make_url, get_size=lambda item: 512):
    """Open two items from each of two lists. `make_url` takes the item, the list and the browser."""
    browser = Browser(index, "/")
    for group in browser.rng.sample(range(4), 2):
        browser.show("/").click(f"/list{group}", size=9000 + 500 * group)
        for item in browser.rng.sample(range(12), 2):
            browser.show(f"/list{group}").click(make_url(item, group, browser), size=get_size(item))
    return browser


NOISE = {
    "constant": lambda item, group, browser: "&p=25",
    "breadcrumb": lambda item, group, browser: f"&pid={group}",
    "session": lambda item, group, browser: f"&kunde={browser.identity['client'].replace('.', '')}",
    "cache buster": lambda item, group, browser: f"&z={browser.rng.random()}",
    "campaign": lambda item, group, browser: f"&utm_content=x{item}&gclid={browser.rng.random()}",
}


@pytest.mark.parametrize("has_sizes", [False, True])
@pytest.mark.parametrize("noise", NOISE)
def test_only_the_parameter_that_selects_the_page_is_kept(read, noise, has_sizes):
    def browse(index):
        def make_url(item, group, browser):
            return f"/Plant.aspx?ix={900 + item}{NOISE[noise](item, group, browser)}"

        return browse_catalog(index, make_url, lambda item: 4000 + 300 * item * has_sizes)

    plants = {page for page in read(make_log(30, browse)).pages if "Plant" in page}
    assert plants == {f"/Plant.aspx?ix={900 + item}" for item in range(12)}


def test_sorting_is_a_reload(read):
    def browse(index):
        browser = Browser(index, "/").click(f"/regal?nr={index % 5}")
        return browser.click(f"/regal?nr={index % 5}&folge={browser.rng.choice('abc')}")

    result = read(make_log(20, browse))
    assert (len(set(result.pages)), result.dropped["reload"]) == (6, 20)


def test_a_tag_on_many_paths_selects_nothing(read):
    def browse(index):
        return Browser(index, "/").click(f"/p{index % 6}?von={'ab'[index // 6 % 2]}")

    assert not [page for page in read(make_log(36, browse)).pages if "?" in page]


def test_a_value_of_one_visitor_selects_nothing(read):
    lines = make_log(20, lambda index: Browser(index, "/pay").click(f"/danke.php?nr={7000 + index}"))
    assert set(read(lines).pages) == {"/pay", "/danke.php"}


def test_pages_that_are_each_seen_once_stay_apart(read):
    lines = make_log(
        6,
        lambda index: Browser(index, "/").click(f"/topic.php?t={index}").click(f"/topic.php?t={index + 50}"),
    )
    assert len(set(read(lines).pages)) == 13


def test_a_front_controller(read):
    def browse(index):
        browser = Browser(index, "/index.php").click(f"/index.php?r=shop/list&abt={index % 3}")
        return browser.click(f"/index.php?r=shop/item&abt={index % 3}&sku={index}").click(
            "/index.php?r=shop/cart"
        )

    pages = read(make_log(4, browse) + make_log(24, browse)[20:]).pages
    assert len(pages) == 24 * 4
    assert "/index.php?r=shop/cart" in pages


def test_the_learned_parameters_can_be_overridden(read):
    lines = make_log(
        20, lambda index: browse_catalog(index, lambda item, group, _: f"/i?ix={item}&pid={group}")
    )
    assert len({page for page in read(lines, page_query="/i => pid").pages if "/i" in page}) == 4
    assert {page for page in read(lines, page_query="/i =>").pages if "/i" in page} == {"/i"}


@pytest.mark.parametrize(("path", "name", "page"), [("/suche", "wort", "/suche"), ("/", "s", "/?s=")])
def test_searches_are_one_page_and_a_second_one_is_no_reload(read, path, name, page):
    def browse(index):
        first, second = (f"{path}?{name}=red+thing{index}{suffix}" for suffix in ("", "s"))
        return Browser(index, "/a").click(first).click(second).click(second)

    result = read(make_log(10, browse))
    assert list_clicks(result.views) == [("/a", page), (page, page)] * 10
    assert result.dropped["reload"] == 10


def test_aliases_take_the_commonest_answered_spelling(read, log):
    spellings = ["/a/", "/a/", "/a/index.html", "/a", "/b", "/b/", "/b/"]
    lines = [
        make_line(target, 0, f"192.0.2.{index}", status=404 if target == "/b/" else 200)
        for index, target in enumerate(spellings)
    ]
    assert read(lines).pages == ["/a/"] * 4 + ["/b"]
    assert read(lines, include="/a/index.html").pages == ["/a/"] * 4
    assert footpath.read(log(lines)).funnel(["/a/index.html", "/b/"])["visits"][0] == 4
    assert read(lines, aliases="none").pages == spellings[:5]


@pytest.mark.parametrize(("extension", "page_count"), [(".aspx", 1), ("", 2)])
def test_case_is_ignored_only_with_evidence(read, extension, page_count):
    lines = [
        make_line(f"/{name}{extension}", 0, f"192.0.2.{index}")
        for index, name in enumerate(["Home", "Home", "home"])
    ]
    assert len(set(read(lines).pages)) == page_count


def test_equal_sizes_show_that_case_is_ignored(read):
    rng = random.Random(0)

    def browse(index):
        page = rng.randrange(5)
        return Browser(index, f"/{rng.choice(['doc', 'Doc'])}{page}", size=1000 * (page + 1))

    assert len(set(read(make_log(60, browse)).pages)) == 5


def test_a_pattern_may_be_typed_without_percent_codes(read):
    assert (
        len(
            read(
                [make_line("/%D0%BA%D0%BD%D0%B8%D0%B3%D0%B8/1"), make_line("/b", 9)], include="/книги/**"
            ).pages
        )
        == 1
    )


def test_a_store_keeps_names_and_searches_across_appends(read, log, tmp_path):
    def browse(index):
        return (
            Browser(index, "/a" if index < 10 else "/a/")
            .click(f"/t?n={index % 4}")
            .click("/s?q=a")
            .click("/s?q=b")
        )

    lines, store = make_log(11, browse), tmp_path / "store"
    footpath.save(log(lines[:50], "first.log"), store)
    footpath.save(log(lines[50:], "second.log"), store)
    assert read(store).pages == read(lines).pages
    assert read(store).pages[-4:] == ["/a", "/t?n=2", "/s", "/s"]
