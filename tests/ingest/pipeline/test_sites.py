"""Which hosts are the site's own, and external referrers that are no arrival."""

import pytest

import footpath
from tests.logs import USER_AGENT, make_line, make_people_log

SHOP = [
    make_line("/basket", 0, referrer="https://news.example.org/"),
    make_line("/pay", 40, referrer="/basket"),
]


def add_host(lines, host="www.example.com"):
    return [f"{host} {text}" for text in lines]


def make_strangers(count, target, **fields):
    return [
        make_line(target, 50, f"203.{n}.113.1", agent=f"{USER_AGENT} s{n}", **fields) for n in range(count)
    ]


def count_clicks(result):
    return result.views["parent"].count()


def get_parent_page(result, page):
    parent = result.views["parent"][result.pages.index(page)]
    return None if parent is None else result.views.filter(view=parent)["page"][0]


@pytest.mark.parametrize("people_count", [4, 30])
@pytest.mark.parametrize("probe_count", [1, 3])
@pytest.mark.parametrize("url", ["http://www.google.com/", "http://judge.example.net/azenv"])
def test_proxy_probes_do_not_change_the_site(read, people_count, probe_count, url):
    result = read(make_people_log(people_count) + make_strangers(probe_count, url))
    assert result.clickstream.sites == ["www.example.com"]
    assert (len(result.views), count_clicks(result)) == (3 * people_count, 2 * people_count)
    assert result.dropped["robot: proxy probe"] == probe_count


def test_whole_urls_of_the_site_itself_are_views(read):
    result = read(make_people_log(5) + make_strangers(1, "http://www.example.com/whole"))
    assert "/whole" in result.pages


@pytest.mark.parametrize("referrer", ["-", "https://www.google.com/"])
def test_a_few_invented_hosts_do_not_rename_the_pages(read, referrer):
    strangers = add_host(make_strangers(2, "/", referrer=referrer), "invented.example.net")
    result = read(add_host(make_people_log(30)) + strangers)
    assert result.clickstream.sites == ["www.example.com"]
    assert all(page.startswith("/") for page in result.pages)


def test_a_few_hotlinks_do_not_make_a_host_own(read):
    hotlinks = make_strangers(2, "/p1") + make_strangers(2, "/s.css", referrer="https://copy.example.net/x")
    assert read(make_people_log(30) + hotlinks).clickstream.sites == ["www.example.com"]


def test_hotlinks_do_not_displace_a_site_whose_visitors_share_an_agent(read):
    people = [text.rpartition(" v")[0] + '"' for text in make_people_log(30)]
    hotlinks = make_strangers(3, "/p1") + make_strangers(3, "/s.css", referrer="https://copy.example.net/x")
    assert read(people + hotlinks).clickstream.sites == ["www.example.com"]


def test_a_host_that_refers_pages_to_themselves_is_own(read):
    lines = make_people_log(30) + make_strangers(4, "/p1", referrer="https://alias.example.net/p1")
    assert "alias.example.net" in read(lines).clickstream.sites


@pytest.mark.parametrize(
    ("host", "is_source"),
    [
        ("www-example-com.cdn.ampproject.org", False),
        ("example-com.bing-amp.com", False),
        ("www-example-com.translate.goog", False),
        ("other-org.cdn.ampproject.org", True),
        ("www--example-com.cdn.ampproject.org", True),
    ],
)
def test_the_sites_own_mirrors_are_no_source(read, host, is_source):
    result = read(make_people_log(5, source=f"https://{host}/"))
    assert result.clickstream.sources.to_list() == [host] * is_source
    assert count_clicks(result) == 10


def make_handoff(status=302):
    return [make_line("/start", 60, referrer="/pay", method="POST", status=status)]


def make_return(host, at=200, has_callback=False):
    callback = [make_line("/callback", at, referrer=f"https://{host}/", status=302)]
    return [*callback[:has_callback], make_line("/thanks", at, referrer=f"https://{host}/")]


@pytest.mark.parametrize(
    "lines",
    [
        make_handoff() + make_return("bank.example.net"),
        make_handoff(303) + make_return("bank.example.net", has_callback=True),
        make_handoff() + make_return("accounts.google.com", has_callback=True),
        make_handoff() + make_return("www.facebook.com", has_callback=True),
        [make_line("/help", 50, referrer="/basket"), *make_handoff(), *make_return("bank.example.net")],
        make_return("www.paypal.com"),
    ],
)
def test_a_return_after_a_handoff_continues_the_path(read, lines):
    result = read(SHOP + lines)
    assert get_parent_page(result, "/thanks") == "/pay"
    assert result.clickstream.sources.to_list() == ["news.example.org"]


@pytest.mark.parametrize(
    "lines",
    [
        make_return("blog.example.net"),
        make_handoff() + make_return("www.google.com"),
        make_handoff() + make_return("www.facebook.com"),
        make_handoff() + make_return("bank.example.net", at=4000),
        [*make_handoff(), make_line("/pay", 61, referrer="/pay"), *make_return("blog.example.net")],
    ],
)
def test_other_external_referrers_are_arrivals(read, lines):
    assert get_parent_page(read(SHOP + lines), "/thanks") is None


@pytest.mark.parametrize(("method", "expected_parent"), [("POST", "/pay"), ("GET", None)])
def test_a_host_that_only_posts_people_back_needs_no_redirect(read, method, expected_parent):
    visit = [*SHOP, make_line("/thanks", 200, referrer="https://bank.example.net/", method=method)]
    lines = [text.replace("192.0.2.1", f"192.0.2.{n}") for n in range(1, 5) for text in visit]
    assert get_parent_page(read(lines), "/thanks") == expected_parent


@pytest.mark.parametrize("lines", [make_people_log(5), add_host(make_people_log(5))])
def test_a_site_that_the_log_never_shows_is_an_error(read, lines):
    with pytest.raises(footpath.UsageError, match=r"names exmaple\.com, .* It shows www\.example\.com\.$"):
        read(lines, site="exmaple.com")


def test_one_absent_site_among_several_is_a_notice(read):
    result = read(make_people_log(5), site=["example.com", "shop.example.com"])
    assert result.clickstream.notices == ["--site names shop.example.com, which the log never shows."]


def test_notices_give_the_share_of_visits_without_referrers(read, log):
    common = [make_line("/p1", -9000, f"203.0.113.{n}").partition(' "-"')[0] for n in range(2)]
    notices = read([log(common, "old.log"), log(make_people_log(6))]).clickstream.notices
    assert [notice.partition(",")[0] for notice in notices] == [
        "Files without referrers hold 25% of visits",
        "Files without user agents hold 25% of visits",
    ]


def test_a_notice_says_when_the_asset_rule_cannot_apply(read):
    [notice] = read(make_people_log(30, assets=False)).clickstream.notices
    assert "loaded no assets" in notice
    assert "100% of visits" in notice
    assert read(make_people_log(30)).clickstream.notices == []
