"""The `robots` command."""

import polars as pl
import pytest

import footpath
from footpath.analysis.robots import identify_robots
from tests.logs import make_line, make_people_log

GPTBOT = (
    "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/{}; +https://openai.com/gptbot)"
)


@pytest.mark.parametrize(
    ("agent", "name", "category"),
    [
        ("Mozilla/5.0+(compatible;+Googlebot/2.1;++http://www.google.com/bot.html)", "Googlebot", "search"),
        ("Googlebot-Image/1.0", "Googlebot-Image", "search"),
        ("Mozilla/5.0 (compatible; UptimeRobot/2.0)", "UptimeRobot", "monitor"),
        ("curl/8.5.0", "curl", "program"),
        ("Mozilla/5.0 (compatible; QzxvBot/1.0; ann@example.org)", "QzxvBot", "other"),
        ("Dalvik/2.1 (192.0.2.1)", "Dalvik", "program"),
        ("Mozilla/5.0 (compatible; YandexBot/3.0; +http://yandex.com/bots)", "YandexBot", "search"),
        ("=1 http://example.org", "(unnamed)", "other"),
    ],
)
def test_robots_are_identified(agent, name, category):
    assert identify_robots(pl.Series([agent])).row(0) == (name, category)


def test_robots_are_counted_with_their_pages_and_referred_visits(log):
    requests = [("/p1", 200), ("/p1?utm_source=x", 304), ("/p2", 200), ("/gone", 404), ("/robots.txt", 200)]
    lines = [
        make_line(target, at, status=status, agent=GPTBOT.format(at % 2))
        for at, (target, status) in enumerate(requests)
    ]
    path = log([*make_people_log(7, source="https://chatgpt.com/"), *lines, make_line("/p1", agent="curl/8")])
    expected = [("GPTBot", "ai", 5, 2, "ChatGPT", 7), ("curl", "program", 1, 1, None, None)]
    assert footpath.read(path).robots().rows() == expected
    assert footpath.read(path).robots(pages=True).drop("category").rows() == [
        ("GPTBot", "/p1", 2),
        ("GPTBot", "/p2", 1),
        ("curl", "/p1", 1),
    ]
    assert footpath.read(path, since="2025-03-10 12:00:02").robots()["requests", "pages"].rows() == [(3, 1)]


def test_a_log_without_robots_gives_no_rows(log):
    assert footpath.read(log(make_people_log(5))).robots().shape == (0, 6)
