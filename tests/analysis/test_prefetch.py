import json

import polars as pl
import pytest

import footpath
from footpath.analysis import prefetch
from footpath.analysis.prefetch_safety import get_safe_urls
from tests.analysis.browsing import build_traffic, build_views
from tests.logs import make_line
from tests.tracker.browser import launch_chromium
from tests.tracker.servers import serve_site, wait_until

PAGES_WITH_SIDE_EFFECTS = """
    /logout /log-out /log/out /account/Sign_Out /user/doLogOff.php /%6Cogout /%256Cogout /sign/off /wp-login.php
    /cart/add/12 /add-to-cart/3 /addToCart /mycart /emptycart /basket /checkout/ /buy /order/5/cancel /buynow
    /shop?add-to-cart=5 /index.php?page=logout /w?title=Special:UserLogout /post?id=3&action=x /posts/3/delete
    /unsubscribe/:email /vote/up/3 /post/3/like /mark-all-read /admin/users /api/v1/x /abmelden /d%C3%A9connexion
    /lang/switch /reset-password /save.do
""".split()  # noqa: SIM905
NOT_PAGES = [
    "/guide.pdf",
    "/big.tar.gz",
    "/shop/*/view",
    "/u/:token",
    "//example.org/",
    "/\\example.org",
    "/\t/x",
    "11",
]
SAFE_PAGES = [
    "/",
    "/about",
    "/docs/install.html",
    "/?p=12",
    "/blog/address-book/",
    "/v1.2",
    "/index.tr",
    "/outdoor",
]


def get_safe_url(target, source="/"):
    return get_safe_urls(pl.Series([source]), pl.Series([target])).item()


@pytest.mark.parametrize("page", PAGES_WITH_SIDE_EFFECTS + NOT_PAGES)
def test_side_effects_and_non_pages_are_excluded(page):
    assert get_safe_url(page) is None


@pytest.mark.parametrize("page", SAFE_PAGES)
def test_safe_pages_are_kept(page):
    assert get_safe_url(page) == page


def test_only_pages_of_the_same_site_are_kept():
    assert get_safe_url("a.example/x", source="a.example/") == "//a.example/x"
    assert get_safe_url("b.example/x", source="a.example/") is None


SEARCH_ENGINE = "https://www.google.com/"


def make_clicks(*visits, **fields):
    """Return the lines of `visits`, which are in the notation of `build_views`."""
    views = build_views(*visits).with_columns(pl.col("time") - pl.col("time").min())
    return [
        make_line(
            page, time.total_seconds(), f"198.51.{visitor}.1", referrer or "-", **(fields if referrer else {})
        )
        for visitor, time, page, referrer in views.iter_rows()
    ]


def make_arrivals(*targets, referrer=SEARCH_ENGINE, **fields):
    """Return a line for each of `targets`, from a visitor of its own."""
    return [
        make_line(target, 60 * index, f"203.0.{index}.1", referrer, **fields)
        for index, target in enumerate(targets)
    ]


@pytest.fixture
def read_lines(tmp_path):
    def read(lines, **options):
        (tmp_path / "access.log").write_text("\n".join(lines) + "\n")
        return footpath.read(tmp_path / "access.log", **{"site": ["example.com"]} | options)

    return read


@pytest.fixture
def traffic(read_lines):
    clicks = make_clicks(*["/ /logout"] * 10, *["/ /docs /faq"] * 4, *["/ /news"] * 3, *["/ /rare"] * 3)
    return read_lines([*clicks, *make_arrivals("/logout", "/docs", "/faq", "/news")])


def test_likely_clicks_are_listed(traffic, monkeypatch):
    monkeypatch.setattr(prefetch, "CANDIDATES_PER_ROW", 1)
    rows = [("/", "/docs", 4, 0.2), ("/docs", "/faq", 4, 0.8), ("/", "/news", 3, 0.15)]
    assert traffic.prefetch().rows() == rows
    assert traffic.prefetch(probability=0.2).rows() == rows[:2]
    assert traffic.prefetch("/docs").rows() == rows[1:2]
    assert traffic.prefetch(top=1).rows() == rows[:1]


def test_a_page_has_at_most_three_urls_and_a_repeated_click_counts_once(read_lines):
    clicks = make_clicks(*["/ /a /b<-/ /a<-/ /c<-/ /d<-/"] * 3)
    candidates = read_lines([*clicks, *make_arrivals("/a", "/b", "/c", "/d")]).prefetch()
    assert candidates.rows() == [("/", page, 3, 1) for page in ("/a", "/b", "/c")]


def test_eagerness_is_immediate_for_one_page_and_otherwise_moderate(traffic):
    def get_rules(*page):
        return json.loads(traffic.speculation_rules(*page))["prefetch"]

    assert get_rules("/") == [{"urls": ["/docs", "/news"], "eagerness": "immediate"}]
    assert get_rules() == [{"urls": ["/docs", "/faq", "/news"], "eagerness": "moderate"}]
    assert get_rules("/d*") == [{"urls": ["/faq"], "eagerness": "moderate"}]
    assert get_rules("/faq") == []


def test_markup_in_a_url_cannot_end_the_script():
    page = '/x"</script><b>'
    text = prefetch.format_speculation_rules(pl.DataFrame({"page": ["/"], "url": [page]}))
    assert "<" not in text
    assert json.loads(text)["prefetch"][0]["urls"] == [page]


@pytest.mark.parametrize(
    ("arrivals", "is_listed"),
    [
        (make_arrivals("/x"), True),
        (make_arrivals("/x?utm_source=a", status=304), True),
        (make_arrivals("/x", "/x", referrer="https://forum.example.org/"), True),
        (make_arrivals("/x", referrer="https://forum.example.org/"), False),
        ([], False),
        (make_arrivals("/x", "/x", referrer="-"), False),
        (make_arrivals("/x", "/x", referrer="https://mail.google.com/"), False),
        (make_arrivals("/x", "/x", method="POST"), False),
        (make_arrivals("/x", "/x", status=302), False),
        (make_arrivals("/x", "/x", status=204), False),
        (make_arrivals("/x?ref=1", "/x?ref=1"), False),
        ([make_line("/x", 600, "198.51.0.1", SEARCH_ENGINE)], False),  # In the middle of a visit.
    ],
)
def test_a_url_is_listed_only_if_people_arrived_at_it_as_a_plain_page(read_lines, arrivals, is_listed):
    lines = [
        *make_clicks(*["/ /x /y"] * 3),
        *arrivals,
        make_line("/z", client="192.0.2.9", referrer=SEARCH_ENGINE),
    ]
    assert read_lines(lines).prefetch()["url"].to_list() == ["/x"] * is_listed


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("/item/7", {"rewrite": ["^/item/[0-9]+ => /item"]}),
        ("/en/item", {"rewrite": ["^/en/ => /"]}),
        ("/item/7", {"group": ["/item/*"]}),
        ("/item/x7Kq9ZpL2mN8vB4tR6", {}),
    ],
)
def test_names_that_are_not_urls_are_never_listed(read_lines, target, options):
    lines = [*make_clicks(*[f"/ {target} /b"] * 3), *make_arrivals(target, "/b")]
    assert read_lines(lines, **options).prefetch()["url"].to_list() == ["/b"]


def test_evidence_on_one_host_does_not_count_for_another(read_lines):
    clicks = make_clicks(*["/ /x"] * 6)
    hosts = ["a.example"] * 6 + ["b.example"] * 6 + ["a.example"]
    lines = [
        f"{host}:443 {line.replace('www.example.com', host)}"
        for host, line in zip(hosts, [*clicks, *make_arrivals("/x")], strict=True)
    ]
    traffic = read_lines(lines, site=["a.example", "b.example"])
    assert traffic.prefetch().select("page", "url").rows() == [("a.example/", "//a.example/x")]


def test_a_store_gives_the_rules_of_its_logs(traffic, tmp_path):
    footpath.save(tmp_path / "access.log", tmp_path / "store", site=["example.com"])
    assert footpath.read(tmp_path / "store").prefetch().rows() == traffic.prefetch().rows() != []


def test_a_table_gives_no_rules_and_says_why(caplog):
    assert build_traffic(*["/ /docs"] * 5).prefetch().is_empty()
    assert "do not show how a URL was requested" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("page", ["/", None])
def test_chromium_prefetches_the_plain_page_and_no_action(read_lines, page):
    actions = ["/kosik/pridat/3", "/hlasovat.php?id=3", "/odhlasit.html"]
    clicks = make_clicks(*[f"/ {target}" for target in [*actions, "/docs.html"]] * 3)
    rules = read_lines([*clicks, *make_arrivals("/docs.html")]).speculation_rules(page)
    links = "".join(f'<p><a href="{target}">{target}</a>' for target in [*actions, "/docs.html"])
    home = f'<!doctype html><script type="speculationrules">{rules}</script>{links}'
    with serve_site({"index.html": home, "docs.html": ""}) as served, launch_chromium() as browser:
        tab = browser.new_page()
        tab.goto(served.url)
        for action in actions:
            tab.hover(f'a[href="{action}"]')
            tab.wait_for_timeout(400)
        if page is None:
            assert not served.read_log_lines("/docs.html")
            tab.hover('a[href="/docs.html"]')
        wait_until(lambda: served.read_log_lines("GET /docs.html"), "the prefetch", timeout=20)
        assert not [action for action in actions if served.read_log_lines(action)]
