"""Frames, assets, fetches, polls and forwards are known by their behaviour, whatever their names."""

import pytest
from polars.testing import assert_frame_equal

import footpath
from footpath.ingest.learning import learner
from tests.ingest.learning.sites import Browser, list_clicks, make_log


def browse_shop(index, on_page):
    """Each product is seen once, so only its template has evidence."""
    browser = Browser(index, "/")
    for step in range(3):
        product = f"p{index}x{step}"
        on_page(browser.click(f"/shop/{product}"), product)
    return browser


def embed_frame(browser, product):
    page, frame = browser.page, f"/karte/{product}.html"
    browser.load(frame, 1).show(frame).load(f"/{product}.png", 1).show(page)


def poll(browser, _):
    for tick in (20, 40, 60, 80):
        browser.load(f"/puls?t={browser.time + tick}", tick)
    browser.wait(85)


NON_PAGES = {
    "fragment": (
        lambda browser, product: browser.load(f"/shop/{product}/meinungen", 1),
        "fetch",
        "background request",
    ),
    "parameter": (
        lambda browser, product: browser.load(f"/shop/{product}?teil=1"),
        "fetch",
        "background request",
    ),
    "handler": (lambda browser, product: browser.load(f"/zeige.ashx?d={product}.jpg"), "asset", "asset"),
    "frame": (embed_frame, "frame", "frame"),
    "poll": (poll, "poll", "background request"),
}


@pytest.mark.parametrize("name", NON_PAGES)
def test_a_non_page_is_learned_on_the_long_tail(read, log, name):
    on_page, kind, reason = NON_PAGES[name]
    lines = make_log(20, lambda index: browse_shop(index, on_page))
    result, expected = read(lines), read(make_log(20, lambda index: browse_shop(index, lambda *_: None)))
    assert list_clicks(result.views) == list_clicks(expected.views)
    assert result.dropped[reason] >= 60
    decisions = footpath.read(log(lines)).inspect().filter(option="kind")
    assert decisions["value"].to_list() == [kind]
    assert read(lines, no_learning=True).dropped.get(reason, 0) < result.dropped[reason]


def test_fetches_do_not_count_towards_the_robot_rules_on_rate(read):
    def load_tiles(browser, product):
        for tile in range(40):
            browser.load(f"/kachel/{product}/{tile}", tile // 20)

    assert len(read(make_log(12, lambda index: browse_shop(index, load_tiles))).views) == 48


def test_a_click_in_a_frame_is_a_click_on_the_page_around_it(read):
    def browse(index):
        browser = Browser(index, "/").load("/top.html", 1).load("/menu.html", 1)
        return browser.show("/menu.html").load("/m.png", 1).click(f"/a{index}")

    assert list_clicks(read(make_log(12, browse)).views) == [("/", f"/a{index}") for index in range(12)]


def test_a_forwarding_page_is_a_redirect(read):
    def browse(index):
        return Browser(index, "/").click("/old").click("/new", delay=1).click(f"/a{index}")

    result = read(make_log(12, browse))
    assert (list_clicks(result.views)[:2], result.dropped["redirect"]) == (
        [("/", "/new"), ("/new", "/a0")],
        12,
    )


def test_pages_that_are_only_opened_in_tabs_or_lead_nowhere_stay_pages(read):
    def browse(index):
        browser = Browser(index, "/list").wait(40)
        for item in range(3):
            browser.load(f"/item{item}", item).show(f"/item{item}").load(f"/{item}.png", item).show("/list")
        return browser.click("/thanks")

    assert len(read(make_log(30, browse)).views) == 30 * 5


def test_a_crawler_does_not_turn_pages_into_frames(read):
    def browse(index):
        browser = Browser(index, "/")
        for page in range(25 if index < 4 else 1):
            browser.click(f"/docs/{page}", delay=1 if index < 4 else None)
        return browser.click("/docs/7")

    assert "/docs/20" in read(make_log(20, browse), keep_robots=True).pages


def test_an_endpoint_name_is_only_a_prior(read):
    def browse(index):
        return Browser(index, "/").load("/api/cart", 1).click("/feed").click(f"/post{index}")

    assert list_clicks(read(make_log(8, browse)).views)[:2] == [("/", "/feed"), ("/feed", "/post0")]


@pytest.mark.parametrize(
    ("destination", "pages"), [("iframe", ["/a"]), ("empty", ["/a"]), ("document", ["/a", "/b"])]
)
def test_a_logged_header_decides_at_once(read, destination, pages):
    browser = Browser(0, "/a").load("/b", 9, more=f' "{destination}"')
    lines = [f'{browser.lines[0]} "document"', f'{browser.lines[1]} "style"', browser.lines[2]]
    assert read(lines, rewrite="^/unrelated => /x").pages == pages


def test_every_kind_can_be_overridden(read):
    lines = make_log(20, lambda index: browse_shop(index, embed_frame))
    assert "/karte/p0x0.html" in read(lines, kind="/karte/** => page").pages
    assert "/p0x0.png" in read(lines, kind="*.png => page").pages
    assert set(read(lines, kind="/shop/* => fetch").pages) == {"/"}
    with pytest.raises(footpath.UsageError, match="unknown kind 'banner'"):
        read(lines, kind="/a => banner")


def test_a_sample_teaches_the_same_however_the_log_is_cut(read, use_small_partitions, monkeypatch):
    lines = make_log(200, lambda index: browse_shop(index, embed_frame if index % 2 else poll))
    expected = read(lines)
    monkeypatch.setattr(learner, "SAMPLE_REQUESTS", 500)
    use_small_partitions(lines=37, rows=200)
    result = read(lines)
    assert_frame_equal(result.views, expected.views)
    assert result.dropped == expected.dropped


def test_inspect_writes_a_config_that_pins_the_decisions(cli, log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = make_log(20, lambda index: browse_shop(index, NON_PAGES["fragment"][0]))
    config = log(["# Mine.", 'exclude = "/x"'], "footpath.toml")
    for _ in range(2):
        assert cli("inspect", log(lines), "--write").status == 0
    assert config.read_text().startswith('# Mine.\nexclude = "/x"\n')
    assert config.read_text().count("meinungen") == 1
    tiny_log = log(lines[:4], "tiny.log")
    assert [len(footpath.read(tiny_log, **options).views()) for options in ({}, {"config": config})] == [3, 2]


@pytest.mark.parametrize("step", [{"status": 302, "method": "POST"}, {"status": 204, "method": "POST"}])
def test_a_page_that_follows_a_redirect_or_a_beacon_at_once_is_a_click(read, step):
    lines = make_log(
        30, lambda index: Browser(index, "/form").wait(60).load("/send", **step).click("/thanks", 0)
    )
    assert list_clicks(read(lines).views) == [("/form", "/thanks")] * 30


def test_pages_stay_pages_where_referrers_are_only_origins(read):
    def browse(index):
        browser = Browser(index, "/")
        for page in range(3):
            browser.click(f"/docs/{page}").show("/").load(f"/{page}.png").load(f"/{page}.js")
        return browser

    assert len(read(make_log(30, browse)).views) == 120


def test_timing_is_no_evidence_where_nobody_pauses(read):
    pages = ["/a", "/b", "/c", "/d"]

    def browse(index):
        browser = Browser(index, "/")
        for page in pages:
            browser.click(page, delay=1).load("/site.css")
        return browser

    assert read(make_log(12, browse)).pages == ["/", *pages] * 12
