"""People who resemble robots for a day, by their agent, or by their address."""

import random

import pytest

import footpath
from tests.logs import USER_AGENT, make_line, make_people_log

CLIENT = "203.0.113.9"
DAY = 86_400
APP_AGENTS = ["ReaderApp/4.2 (iPhone; iOS 18.1)", f"{USER_AGENT} [FBAN/FBIOS;FBAV/480.0] MetaIAB Facebook"]


def make_day(day, has_assets=True, **fields):
    rng, at = random.Random(day), day * DAY + 100
    lines = [make_line("/mine1", at, CLIENT, **fields)]
    lines += [make_line(url, at + 1, CLIENT, "/mine1", **fields) for url in ("/s.css", "/s.js") if has_assets]
    return [*lines, make_line("/mine2", at + rng.randint(20, 300), CLIENT, "/mine1", **fields)]


def make_days(count, **fields):
    return [text for day in range(count) for text in make_day(day, **fields)]


def make_burst(day):
    return [make_line(f"/odd{n}", day * DAY + 5000 + n // 4, CLIENT) for n in range(60)]


def count_own_views(result):
    return sum(page.startswith("/mine") for page in result.pages)


@pytest.mark.parametrize("has_assets", [True, False])
@pytest.mark.parametrize("at", [3 * DAY, 3 * DAY + 900, 20 * DAY])
def test_one_look_at_robots_txt_in_ten_days_costs_no_view(read, at, has_assets):
    lines = [*make_days(10, has_assets=has_assets), make_line("/robots.txt", at, CLIENT)]
    assert count_own_views(read(make_people_log(30, assets=has_assets) + lines)) == 20


@pytest.mark.parametrize(("at", "expected_count"), [(900, 2), (0, 0)])
def test_on_a_single_day_robots_txt_marks_a_crawler_only_before_the_pages(read, at, expected_count):
    lines = [*make_day(0), make_line("/robots.txt", at, CLIENT)]
    assert count_own_views(read(make_people_log(30) + lines)) == expected_count


def test_a_crawler_that_loads_assets_and_reads_robots_txt_daily_is_dropped(read):
    lines = make_days(10) + [make_line("/robots.txt", day * DAY, CLIENT) for day in range(8)]
    assert read(make_people_log(30) + lines).dropped["robot: read robots.txt"] == 20


def test_a_crawler_that_reads_robots_txt_once_and_loads_nothing_is_dropped(read):
    lines = [make_line(f"/mine{day}", day * DAY + 9, CLIENT) for day in range(10)]
    lines.append(make_line("/robots.txt", 0, CLIENT))
    assert count_own_views(read(make_people_log(30, assets=False) + lines)) == 0


@pytest.mark.parametrize(
    ("reason", "lines", "expected_count"),
    [
        ("robot: inhuman rate", make_burst(3), 62),
        ("robot: probed for missing pages", [make_line("/.env", 3 * DAY, CLIENT, status=404)] * 9, 2),
    ],
)
def test_only_the_day_of_a_script_is_dropped(read, reason, lines, expected_count):
    result = read(make_people_log(30) + make_days(10) + lines)
    assert (count_own_views(result), result.dropped[reason]) == (18, expected_count)


def test_a_script_on_most_days_drops_them_all(read):
    assert count_own_views(read(make_people_log(30) + make_days(3) + make_burst(0) + make_burst(1))) == 0


def test_a_scanner_gains_nothing_by_probing_for_scripts(read):
    lines = []
    for day in range(6):
        lines.append(make_line("/mine", day * DAY + day**3, CLIENT))
        lines += [make_line(url, day * DAY + 300, CLIENT, status=404) for url in ("/x.js", "/old/", "/wp/")]
    assert count_own_views(read(make_people_log(30) + lines)) == 0


def test_a_health_check_with_a_drifting_timer_is_dropped(read):
    lines = [make_line("/mine", 30 * n + 3 * (n % 2), CLIENT) for n in range(80)]
    assert read(lines).dropped["robot: inhuman regularity"] == 80


def test_a_daily_poller_that_loads_assets_is_dropped(read):
    lines = [make_line("/mine", 7200 * n, CLIENT) for n in range(80)] + [make_line("/s.css", 1, CLIENT)]
    assert read(make_people_log(30) + lines).dropped["robot: inhuman regularity"] == 80


def test_a_store_does_not_hold_one_day_against_a_person(log, tmp_path):
    store = tmp_path / "store"
    footpath.save(log(make_people_log(30) + make_day(0) + make_burst(0), "first.log"), store)
    footpath.save(log(make_day(1), "second.log"), store)
    assert footpath.read(store).views()["page"].str.starts_with("/mine").sum() == 2


@pytest.mark.parametrize("agent", APP_AGENTS)
def test_an_unknown_agent_that_loads_a_pages_code_is_a_person(read, agent):
    assert read(make_day(0, agent=agent)).pages == ["/mine1", "/mine2"]
    assert read(make_day(0, has_assets=False, agent=agent)).dropped == {"not a browser": 2}


def test_an_unknown_agent_that_sends_no_referrers_is_a_program(read):
    lines = [make_line(url, 0, agent="Mirror/2") for url in ("/a", "/s.css", "/s.js")]
    assert read(lines).dropped["not a browser"] == 1


def test_an_unknown_program_is_not_joined_with_a_person_at_its_address(read):
    lines = [*make_day(0), make_line("/odd", 50, CLIENT, agent="Sync/1")]
    assert read(lines, visitor="address").pages == ["/mine1", "/mine2"]


def make_declared_crawl(count):
    return [make_line(f"/p{n}", n, CLIENT, agent="ExampleBot/1.0") for n in range(count)]


@pytest.mark.parametrize(("crawl_size", "expected_count"), [(12, 0), (2, 1)])
def test_a_crawlers_address_cancels_the_exemption_of_search_arrivals(read, crawl_size, expected_count):
    disguised = make_line("/mine", 500, CLIENT, "https://www.google.com/")
    result = read([*make_people_log(30), *make_declared_crawl(crawl_size), disguised])
    assert count_own_views(result) == expected_count


def test_a_person_at_a_crawlers_address_is_kept(read):
    assert count_own_views(read(make_people_log(30) + make_declared_crawl(50) + make_day(0)[:3])) == 1
