"""Robots recognised by their behaviour, and people who resemble them."""

import random

import pytest

from tests.logs import USER_AGENT, make_line, make_people_log

SUSPECT_IP = "203.0.113.9"


def make_requests(targets, gaps, **more):
    rng, at, lines = random.Random(1), 0, []
    for target in targets:
        lines.append(make_line(target, at, SUSPECT_IP, **more))
        at += rng.choice(gaps)
    return lines


def list_pages(count):
    return [f"/odd{n}" for n in range(count)]


HUMAN_GAPS = range(10, 200)
ROBOTS = {
    "robot: read robots.txt": make_requests(["/robots.txt", *list_pages(200)], HUMAN_GAPS),
    "robot: probed for missing pages": make_requests(["/old/", "/wp/", "/backup/"], [9], status=404)
    + make_requests(list_pages(1), [1]),
    "robot: inhuman rate": make_requests(list_pages(60), [0, 0, 1]),
    "robot: inhuman regularity": make_requests(["/odd"] * 40, [299, 300, 301]),
    "robot: referrer spam": [
        make_line("/odd", 9 * n, SUSPECT_IP, f"http://buy{n}.example/") for n in range(8)
    ],
    "robot: loaded no assets": make_requests(list_pages(5), HUMAN_GAPS),
}


@pytest.mark.parametrize("reason", ROBOTS)
def test_each_rule_has_its_reason_and_keep_robots_disables_it(read, reason):
    result = read(make_people_log(30) + ROBOTS[reason])
    assert len(result.views) == 90
    assert result.dropped[reason] == sum("/odd" in text for text in ROBOTS[reason])
    assert len(read(make_people_log(30) + ROBOTS[reason], keep_robots=True).views) > 90


@pytest.mark.parametrize("reason", list(ROBOTS)[:-1])
def test_the_other_rules_need_no_assets(read, reason):
    result = read(make_people_log(30, assets=False) + ROBOTS[reason])
    assert (len(result.views), reason in result.dropped) == (90, True)


STYLE = [make_line("/s.css", client=SUSPECT_IP)]
PEOPLE = {
    "an editor": STYLE
    + make_requests(["/odd"], [1])
    + make_requests(["/wp-admin/async-upload.php"] * 30, [2], method="POST"),
    "a dozen tabs at once": STYLE + make_requests(list_pages(12), [0]),
    "a page that refreshes itself": STYLE + make_requests(["/odd"] * 50, [60], referrer="/odd"),
    "broken links": STYLE
    + make_requests(["/odd"], [1])
    + make_requests(["/x", "/y", "/z"], [9], status=404, referrer="/odd"),
    "a warm cache and a search": make_requests(["/odd"], [1], referrer="https://www.bing.com/"),
    "a warm cache and a click": [make_line("/odd", 0, SUSPECT_IP), make_line("/b", 40, SUSPECT_IP, "/odd")],
    "a warm cache that revalidates": make_requests(["/odd"], [1], status=304),
    "a download alone": make_requests(["/odd.pdf"], [1]),
}


@pytest.mark.parametrize("visitor", PEOPLE)
def test_people_are_kept(read, visitor):
    assert any(page.startswith("/odd") for page in read(make_people_log(30) + PEOPLE[visitor]).pages)


def test_where_a_cdn_serves_most_assets_nobody_needs_them(read):
    served = [text.replace("198.", "199.") for text in make_people_log(60, assets=False)]
    assert "/odd0" in read(make_people_log(20) + served + ROBOTS["robot: loaded no assets"]).pages


def test_a_crawler_network_is_classified_together(read):
    fleet = [make_line("/odd", n, f"203.0.{n}.1", agent=USER_AGENT + " fleet") for n in range(8)]
    readers = [make_line("/robots.txt", n, f"203.0.{n}.2", agent=USER_AGENT + " fleet") for n in range(2)]
    neighbour = make_line("/near", 0, "203.0.9.9")
    result = read([*make_people_log(30, assets=False), *fleet, *readers, neighbour])
    assert (result.dropped["robot: read robots.txt"], "/near" in result.pages) == (8, True)


def test_behavior_rules_do_not_apply_behind_a_proxy(read):
    lines = ["10.0.0.5 " + text.partition(" ")[2] for text in make_people_log(30)]
    result = read([*lines, make_line("/robots.txt", client="10.0.0.5", agent=USER_AGENT + " v1")])
    assert result.clickstream.is_estimated
    assert not [reason for reason in result.dropped if reason.startswith("robot")]


def test_a_notice_says_when_the_rules_leave_nobody(read):
    assert "--keep-robots" in read(ROBOTS["robot: inhuman rate"]).clickstream.notices[0]


@pytest.mark.slow
def test_real_logs(data, read):
    assert not [reason for reason in read(data / "logs/university-2011.log.gz").dropped if "robot" in reason]
    assert read(data / "logs/wordpress-2025.log.gz").clickstream.is_estimated
    wordpress = read(data / "logs/wordpress-2016.log.gz")
    assert 1000 < wordpress.views["visitor"].n_unique() < 1700
    assert "www.agilemobiledeveloper.com" in wordpress.clickstream.sites
    assert not [host for host in wordpress.clickstream.sites if "seo" in host or "google" in host]
