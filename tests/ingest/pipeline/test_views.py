"""What counts as a view, and as one visitor."""

import pytest

import footpath
from tests.logs import SITE, USER_AGENT, make_line, make_people_log


@pytest.mark.parametrize(
    ("request_fields", "reason"),
    [
        ({"target": "/s.CSS?v=2"}, "asset"),
        ({"target": "/_next/image?url=a"}, "asset"),
        ({"target": "/song.mp3", "status": 206}, "asset"),
        ({"target": "/blog/feed/"}, "feed or machine endpoint"),
        ({"target": "/?feed=rss2"}, "feed or machine endpoint"),
        ({"target": "/sitemap.xml"}, "feed or machine endpoint"),
        ({"target": "/xmlrpc.php", "method": "POST"}, "feed or machine endpoint"),
        ({"target": "/api/cart"}, "feed or machine endpoint"),
        ({"target": "/a?relatedposts=1"}, "background request"),
        ({"target": "/wp-admin/admin-ajax.php", "method": "POST"}, "background request"),
        ({"target": "/ping", "status": 204}, "background request"),
        ({"target": "/wp-admin/edit.php"}, "admin area"),
        ({"target": "/b", "status": 500}, "error"),
        ({"target": "/b", "status": 301}, "redirect"),
        ({"target": "/b", "method": "HEAD"}, "HEAD or other method"),
        ({"target": "/b", "agent": "Mozilla/5.0 (compatible; bingbot/2.0)"}, "declared robot"),
        (
            {"target": "/b", "agent": "Mozilla/5.0 (compatible; NewThing/1; +https://x.example)"},
            "declared robot",
        ),
        *(
            ({"target": "/b", "agent": name}, "not a browser")
            for name in ("-", "", "Java/1.6.0_04", "GRequests/0.10")
        ),
        ({"target": "/wp-login.php", "client": "192.0.2.9"}, "login page only"),
        ({"target": "/a"}, "reload"),
    ],
)
def test_what_is_dropped(read, request_fields, reason):
    result = read([make_line(), make_line(at=5, **request_fields)])
    assert (result.pages, result.dropped) == (["/a"], {reason: 1})


@pytest.mark.parametrize(
    "request_fields",
    [
        {"target": "/search", "method": "POST"},
        {"target": "/guide.pdf"},
        {"target": "/b", "status": 304},
        {"target": "/login"},
        {"target": "/wiki/Node.js"},
        {"target": "/docs/api/index.html"},
        {"target": "/administration/"},
        {"target": "/feedback"},
        {
            "target": "/b",
            "agent": "Mozilla/5.0 (Linux; Android 9; CUBOT X19) Chrome/99.0 Mobile Safari/537.36",
        },
        {"target": "/b", "agent": "Lynx/2.9.0 libwww-FM/2.14"},
    ],
)
def test_what_is_kept(read, request_fields):
    assert read([make_line(), make_line(at=5, **request_fields)]).pages == ["/a", request_fields["target"]]


def test_a_log_that_gives_no_agents_has_people(read):
    assert read([make_line(agent="-"), make_line("/b", 5, agent="-")]).pages == ["/a", "/b"]


def test_admin_areas_can_be_kept(read):
    assert read([make_line("/wp-admin/")], keep_admin=True).pages == ["/wp-admin/"]


def test_one_visit_across_midnight_written_out_of_order(log):
    visits = footpath.read(log([make_line("/b", 12 * 3600 + 120), make_line("/a", 12 * 3600 - 120)])).visits()
    assert visits["visitor", "views", "entry", "exit"].rows() == [(0, 2, "/a", "/b")]


def test_a_reload_is_under_thirty_minutes_whatever_the_split(log):
    views = footpath.read(log([make_line(at=at) for at in (0, 1799, 1800)])).views(split="stay:1m")
    assert [time.minute for time in views["time"]] == [0, 30]


def test_ranges_are_one_download(read):
    ranges = [make_line("/guide.pdf", 1 + n // 5, status=206) for n in range(20)]
    result = read([*ranges, make_line("/a", 9), make_line("/guide.pdf", 60, status=206)])
    assert (result.pages, result.dropped) == (["/guide.pdf", "/a"], {"part of a download": 20})


@pytest.mark.parametrize("referrers", [("/a", "/a"), ("-", "-"), ("/old", "/older")])
def test_the_click_survives_redirects(read, referrers):
    chain = [
        make_line("/old", 9, referrer="/a", status=301),
        make_line("/older", 9, referrer=referrers[0], status=302),
    ]
    result = read(
        [make_line(), make_line("/x", 5, referrer="/a"), *chain, make_line("/new", 10, referrer=referrers[1])]
    )
    assert result.views["page", "parent"].rows() == [("/a", None), ("/x", 0), ("/new", 0)]


def test_a_form_posted_to_itself_is_the_next_parent(read):
    posted = make_line("/form", 30, referrer="/form", status=303, method="POST")
    result = read(
        [
            make_line(),
            make_line("/form", 5, referrer="/a"),
            posted,
            make_line("/thanks", 30, referrer="/form"),
        ]
    )
    assert result.views["parent"].to_list() == [None, 0, 1]


@pytest.mark.parametrize(("later", "pages"), [("/a", ["/a"]), ("/b", ["/a", "/b"])])
def test_a_prefetch_is_a_view_only_if_named_later(read, later, pages):
    marked = [
        make_line("/b", 1, referrer="/a", more=' "prefetch"'),
        make_line("/b.js", 1, referrer="/b", more=' "prefetch"'),
    ]
    assert (
        read([make_line(more=' "-"'), *marked, make_line("/i.png", 30, referrer=later, more=' "-"')]).pages
        == pages
    )


@pytest.mark.parametrize(("agent", "views"), [("Mozilla/5.0 (X11) Firefox/44.0", 80), (USER_AGENT, 120)])
def test_firefox_fetches_the_next_page_unmarked(read, agent, views):
    lines = []
    for person in range(40):
        visitor = {"client": f"192.0.2.{person}", "agent": agent}
        lines += [
            make_line("/a", **visitor),
            make_line("/s.css", referrer="/a", **visitor),
            make_line("/next", 3, referrer="/a", **visitor),
        ]
        lines += [
            make_line("/b", 60, referrer="/a", **visitor),
            make_line("/b.png", 60, referrer="/b", **visitor),
        ]
        lines += [
            make_line("/c", 120, referrer="/b", **visitor),
            make_line("/c.png", 120, referrer="/c", **visitor),
        ]
    assert len(read(lines).views) == views + 40


def test_queries_that_choose_a_page(read):
    lines = [make_line(t, n) for n, t in enumerate(["/?p=12", "/?p=13&utm_source=x", "/s?q=1&lang=de"])]
    assert read(lines).pages == ["/?p=12", "/?p=13", "/s"]
    assert read(lines, keep_query="lang").pages[-1] == "/s?lang=de"


@pytest.mark.parametrize("command", ["views", "visits", "paths", "summary", "links", "why"])
def test_no_secret_reaches_an_output(cli, log, command):
    targets = [
        "/reset?token=abc",
        "/a;jsessionid=9F2C",
        "/unsubscribe/ann@example.com",
        "/k/0f3a9c1d5e7b2a4c6d8e0f1a",
    ]
    lines = [
        make_line(t, n, "198.51.100.7", targets[n - 1] if n else "http://198.51.100.7/")
        for n, t in enumerate(targets)
    ]
    completed = cli(command, log(lines))
    assert completed.status == 0
    assert not [
        secret
        for secret in ("abc", "9F2C", "ann@", "198.51", "0f3a9c")
        if secret in completed.out + completed.err
    ]


def test_cdn_addresses(read):
    edges = ["172.70.1.1", "162.158.2.2", "172.68.3.3"]
    forwarded = read([make_line(f"/{n}", n, edge, more=' "198.51.100.7"') for n, edge in enumerate(edges)])
    assert (forwarded.views["visitor"].max(), forwarded.clickstream.is_estimated) == (0, False)
    hidden = read([make_line(f"/{n}", n, edge) for n, edge in enumerate(edges)]).clickstream
    assert hidden.is_estimated
    assert "$http_x_forwarded_for" in hidden.notices[0]


def test_visitor_keys(read):
    lines = [
        make_line("/a", 0, "192.0.2.1", more=' "x=1; id=ann"').replace("- -", "- u1"),
        make_line("/b", 1, "192.0.2.2", more=' "id=ann"').replace("- -", "- u2"),
        make_line("/c", 2, "192.0.2.1", agent=USER_AGENT + "x", more=' "xid=ann; id=bob"').replace(
            "- -", "- u2"
        ),
    ]

    def read_visitors(key):
        result = read(lines, visitor=key)
        return result.views.sort("page")["visitor"].to_list(), result.clickstream.visitor_key

    assert read_visitors("address+agent") == ([0, 1, 2], "address and agent")
    assert read_visitors("address") == ([0, 1, 0], "address")
    assert read_visitors("user") == ([0, 1, 1], "user name")
    assert read_visitors("cookie:id") == ([0, 0, 1], "cookie id")
    with pytest.raises(footpath.InputError, match="no field holds cookie:id"):
        read([make_line()], visitor="cookie:id")


def test_a_dash_cookie_does_not_merge_visitors(read):
    lines = [make_line("/a", n, f"192.0.2.{n}", more=f' "id={value}"') for n, value in enumerate("--x")]
    assert read(lines, visitor="cookie:id").views["visitor"].to_list() == [0, 1, 2]


def test_a_period_without_views_does_not_blame_robots(read):
    result = read([make_line(), make_line(agent="Googlebot/2.1")], since="2030-01-01")
    assert result.clickstream.notices == ["No view is left by --since or --until."]


def test_virtual_hosts(read):
    hosts = ["a.example:443", "b.example:443", "www.b.example:80", "B.example:80"]
    lines = [f"{host} {make_line('/', n, f'192.0.2.{n // 2}')}" for n, host in enumerate(hosts)]
    assert read(lines).pages == ["a.example/", "b.example/", "b.example/"]
    result = read(lines, site="https://b.example/")
    assert (result.pages, result.dropped["other site"]) == (["/", "/"], 1)


def test_hosts_that_only_scanners_name_are_no_sites(read):
    scanner_lines = [
        f"{host} {make_line('/', client='203.0.113.9')}" for host in ("192.0.2.80", "_", "www.baidu.example")
    ]
    assert all(
        page.startswith("/")
        for page in read([f"www.example.com {text}" for text in make_people_log(20)] + scanner_lines).pages
    )


def test_a_spam_host_is_not_the_site(read):
    spam = [
        make_line(f"/p{n % 3}", n, f"203.0.113.{n // 4}", f"http://spam.example/p{n % 5}") for n in range(200)
    ]
    assert read(make_people_log(12) + spam).clickstream.sites == ["www.example.com"]


def test_sites_without_a_host_field_are_said_to_be_merged(read):
    other = [
        text.replace(SITE, "https://other.example").replace("198.", "199.") for text in make_people_log(12)
    ]
    [notice] = read(make_people_log(12) + other).clickstream.notices
    assert all(word in notice for word in ("example.com", "other.example", "merged", "$host", "%v"))


def test_a_bare_origin_is_the_home_page_unless_nothing_else_is_sent(log):
    def make_lines(first):
        pages = enumerate([first, "/b", "/c"])
        return [
            make_line(page, 30 * n, f"192.0.2.{v}", "/" if n else "-") for n, page in pages for v in range(3)
        ]

    assert footpath.read(log(make_lines("/"))).paths()["pages"].to_list()[:2] == [["/", "/b"], ["/", "/c"]]
    assert footpath.read(log(make_lines("/a"))).paths()["pages"].to_list()[0] == ["/a", "/b", "/c"]


def test_results_opened_from_one_search(log):
    lines = [
        make_line("/search"),
        make_line("/r1", 9, referrer="/search"),
        make_line("/r2", 20, referrer="/search"),
    ]
    assert footpath.read(log(lines)).paths()["pages"].to_list() == [["/search", "/r1"], ["/search", "/r2"]]
