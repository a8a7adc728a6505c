"""Robots that show only in their referrers, or as a group, and groups of people that resemble them."""

import pytest

from tests.logs import USER_AGENT, make_line, make_people_log

OLD_AGENT = "Mozilla/5.0 (Windows NT 6.1; rv:19.0) Gecko/20100101 Firefox/19.0"
SEARCH = "https://www.google.com/"


def make_visitor(index, pages, referrer, agent=OLD_AGENT, asset_referrer=None, network=None):
    """Return the lines of a visitor who requests `pages` with one `referrer`, and code if `asset_referrer`."""
    client, lines = f"{network or f'203.{index}'}.113.{index}", []
    for number, page in enumerate(pages):
        at = 100 * index + 17 * number**2
        lines.append(make_line(page, at, client, referrer, agent=agent))
        if asset_referrer:
            lines += [
                make_line(url, at + 1, client, asset_referrer, agent=agent) for url in ("/s.css", "/s.js")
            ]
    return lines


def make_group(count, *arguments, **fields):
    return [text for index in range(count) for text in make_visitor(index, *arguments, **fields)]


def make_partly_cached_log():
    """Return people of whom too few load assets for the asset rule to apply."""
    cached = [text.replace("198.", "199.") for text in make_people_log(14, assets=False)]
    return make_people_log(36) + cached


@pytest.mark.parametrize("referrer", [SEARCH + "url?q=example.com", "https://seo.example.net/"])
def test_code_that_repeats_the_pages_external_referrer_marks_a_scanner(read, referrer):
    result = read(make_people_log(30) + make_group(4, ["/p1", "/p2"], referrer, asset_referrer=referrer))
    assert (len(result.views), result.dropped["robot: forged referrer"]) == (90, 8)
    assert result.clickstream.sites == ["www.example.com"]


def test_a_scanners_other_machines_go_with_it(read):
    scanners = make_group(3, ["/odd"], SEARCH, asset_referrer=SEARCH, network="203.0")
    sibling = make_visitor(9, ["/odd"], SEARCH, network="203.0")
    elsewhere = make_visitor(10, ["/person"], SEARCH)
    result = read(make_people_log(30) + scanners + sibling + elsewhere)
    assert ("/odd" in result.pages, "/person" in result.pages) == (False, True)


def test_inherited_referrers_are_no_sign_where_every_browser_sends_them(read):
    lines = []
    for index in range(20):
        lines += make_visitor(index, ["/a"], SEARCH, f"{USER_AGENT} v{index % 5}", asset_referrer=SEARCH)
    assert len(read(lines).views) == 20


@pytest.mark.parametrize("referrer", ["-", "/"])
def test_a_fleet_of_one_agent_is_dropped(read, referrer):
    result = read(
        make_partly_cached_log() + make_group(25, ["/", "/odd"], referrer)[1 :: 1 + (referrer == "-")]
    )
    assert "/odd" not in result.pages
    assert len(result.views) == 150


def test_no_view_is_recovered_from_a_fleet_that_loads_only_code(read):
    fleet = [make_line("/s.js", 90 * n, f"203.{n}.113.1", "/p1", agent=OLD_AGENT) for n in range(25)]
    assert len(read(make_people_log(30) + fleet).views) == 90


def test_a_person_with_a_fleets_agent_is_kept(read):
    person = make_visitor(99, ["/person"], "-", asset_referrer="/person")
    assert "/person" in read(make_partly_cached_log() + make_group(25, ["/odd"], "-") + person).pages


@pytest.mark.parametrize(("count", "referrer"), [(5, "-"), (25, SEARCH)])
def test_few_visitors_or_search_arrivals_are_no_fleet(read, count, referrer):
    assert read(make_partly_cached_log() + make_group(count, ["/odd"], referrer)).pages.count("/odd") == count


@pytest.mark.parametrize(("referrer", "expected_count"), [(SEARCH, 4), ("https://google.com", 0)])
def test_a_fleets_search_arrivals_are_kept_if_that_host_sends_people(read, referrer, expected_count):
    arrivals = [text for index in range(50, 54) for text in make_visitor(index, ["/found"], referrer)]
    result = read(make_partly_cached_log() + make_group(25, ["/odd"], "-") + arrivals)
    assert result.pages.count("/found") == expected_count


def test_there_are_no_fleets_where_nobody_loads_assets(read):
    assert read(make_people_log(40, assets=False) + make_group(25, ["/odd"], "-")).pages.count("/odd") == 25


def test_a_long_crawl_is_dropped_where_most_people_load_assets(read):
    crawl = make_visitor(1, [f"/odd{n}" for n in range(12)], "-")
    assert read(make_partly_cached_log() + crawl).dropped["robot: loaded no assets"] == 12


def test_spam_that_runs_in_a_browser_is_no_source(read):
    result = read(
        make_people_log(60) + make_group(15, ["/"], "http://seo.example.net/try", asset_referrer="/")
    )
    assert result.dropped["robot: referrer spam"] == 15
    assert result.clickstream.sources.to_list() == ["www.google.com"]


@pytest.mark.parametrize("agent_prefix", [f"{USER_AGENT} v", f"{OLD_AGENT} r"])
def test_a_real_site_whose_visitors_all_bounce_stays_a_source(read, agent_prefix):
    lines, agent_count = make_people_log(60), 7 if agent_prefix.endswith("v") else 21
    for index in range(21):
        agent = f"{agent_prefix}{index % agent_count}"
        lines += make_visitor(index, ["/"], "https://directory.example.net/", agent, asset_referrer="/")
    assert read(lines).pages.count("/") == 21
