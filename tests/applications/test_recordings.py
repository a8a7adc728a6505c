"""The recordings agree with their truth, and the scorer counts clicks as defined."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import polars as pl
import pytest

from bench.applications.recordings import (
    LOG_FORMATS,
    START_TIME,
    View,
    get_visitor_number,
    list_recordings,
    load_recording,
    save_recording,
)
from bench.applications.scoring import Score, count_inferred_clicks, normalize_page, score_clicks

ORIGIN = "https://www.example.com"
COMBINED_LINE = re.compile(
    r'(?P<ip_address>\S+) - - \[(?P<time>.+?)\] "\S+ (?P<target>\S+) \S+" (?P<status>\d+) \d+ "(?P<referrer>.*?)" ".+"'
)


def parse_requests(recording):
    requests = [COMBINED_LINE.fullmatch(line).groupdict() for line in recording.read_lines("combined")]
    for request in requests:
        time = datetime.strptime(request["time"], "%d/%b/%Y:%H:%M:%S %z")
        request.update(time=time.timestamp(), visitor=get_visitor_number(time))
    return requests


def assert_consistent(recording, visitor_count):
    """Check the properties that hold for every application."""
    requests = parse_requests(recording)
    assert [request["time"] for request in requests] == sorted(request["time"] for request in requests)
    assert not [request for request in requests if int(request["status"]) >= 500]
    for combined, recommended in zip(*map(recording.read_lines, LOG_FORMATS), strict=True):
        assert recommended.startswith(f'www.example.com {combined} "')

    clients = {(request["visitor"], request["ip_address"]) for request in requests}
    assert sorted(visitor for visitor, _ in clients) == list(range(visitor_count))
    assert len({ip_address for _, ip_address in clients}) == visitor_count

    for visitor in range(visitor_count):
        entry, *views = [view for view in recording.views if view.visitor == visitor]
        first_request = next(request for request in requests if request["visitor"] == visitor)
        assert entry.action == "entry"
        assert first_request["referrer"] == (entry.parent_url or "-")
        assert -1 <= first_request["time"] - entry.time < 30
        for previous, view in zip([entry, *views], views, strict=False):
            assert view.time - previous.time >= 3
            assert view.parent_url == (previous.url if view.is_click else None)


def assert_clicks_requested(recording):
    """Check that each click has a request for its URL that names its parent, made after the previous view began."""
    requests = parse_requests(recording)
    clicks = [pair for pair in zip(recording.views, recording.views[1:], strict=False) if pair[1].is_click]
    assert clicks
    for previous, click in clicks:
        assert any(
            (ORIGIN + request["target"], request["referrer"]) == (click.url, click.parent_url)
            and previous.time - 1 <= request["time"] < click.time + 30
            for request in requests
        ), click


@pytest.mark.parametrize("name", list_recordings())
def test_recording_is_consistent(name):
    assert_consistent(load_recording(name), visitor_count=40)


@pytest.mark.parametrize("name", ["frames", "turbo"])
def test_every_true_click_has_a_request(name):
    assert_clicks_requested(load_recording(name))


def test_polling_keeps_its_period_in_virtual_time():
    recording = load_recording("frames")
    requests = parse_requests(recording)
    delays = [
        next(
            request["time"] - view.time
            for request in requests
            if request["time"] > view.time + 1
            and request["referrer"] == view.url
            and urlsplit(request["target"]).path == "/basket/status"
        )
        for view, next_view in zip(recording.views, recording.views[1:], strict=False)
        if view.action == "entry" and next_view.visitor == view.visitor and next_view.time - view.time > 25
    ]
    assert len(delays) >= 5
    assert all(14 <= delay < 25 for delay in delays)


@pytest.mark.slow
def test_live_turbo_recording_matches_its_truth(tmp_path):
    from bench.applications.processes import find_program
    from bench.applications.recorder import record_application

    for program in ("nginx", "chromium", "npm", "openssl"):
        try:
            find_program(program)
        except FileNotFoundError as error:
            pytest.skip(str(error))

    record_application("turbo", tmp_path / "recordings", tmp_path / "build", visitor_count=3)
    recording = load_recording("turbo", tmp_path / "recordings")

    assert_consistent(recording, visitor_count=3)
    assert_clicks_requested(recording)
    # Turbo, and not the browser, requested the pages. That includes hovered ones that nobody saw.
    fetched_urls = {
        ORIGIN + line.split()[7] for line in recording.read_lines("recommended") if line.endswith('"empty"')
    }
    assert fetched_urls >= {view.url for view in recording.views if view.action == "click"}
    assert fetched_urls - {view.url for view in recording.views}
    assert score_clicks(recording, "recommended").recall >= 0.8


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (f"{ORIGIN}/a/", "/a"),
        ("/index.php?from=home&id=7", "/?id=7"),
        ("/jalape%C3%B1os?id=a%3Ab&cat=2#top", "/jalapeños?cat=2&id=a:b"),
        ("/a/__data.json", "/a/__data.json"),
    ],
)
def test_normalize_page(url, expected):
    assert normalize_page(url, ("cat", "id")) == expected


def test_f1_counts_repeated_clicks():
    score = Score(expected=Counter("aab"), actual=Counter("aaacd"))
    assert (score.precision, score.recall, score.f1) == (2 / 5, 2 / 3, 1 / 2)


def test_inferred_clicks_belong_to_the_visitor_of_their_interval():
    time = datetime.fromtimestamp(START_TIME, UTC) + timedelta(minutes=70)
    views = pl.DataFrame({"view": [0, 1], "time": [time] * 2, "page": ["/", "/b?x=1"], "parent": [None, 0]})
    assert count_inferred_clicks(views, ()) == {(2, "/", "/b"): 1}


def test_score_clicks_compares_footpath_with_the_truth(tmp_path):
    agent = load_recording("turbo").read_lines("combined")[0].split('"')[-2]
    requests = [("/a", "-"), ("/b", f"{ORIGIN}/a"), ("/site.css", f"{ORIGIN}/b")]
    lines = [
        f'192.0.2.7 - - [05/Jan/2027:01:0{min(index, 1)}:00 +0000] "GET {target} HTTP/2.0" 200 9 "{referrer}" "{agent}"'
        for index, (target, referrer) in enumerate(requests)
    ]
    views = [
        View(0, START_TIME, "entry", f"{ORIGIN}/a", None),
        View(0, START_TIME + 60, "click", f"{ORIGIN}/b", f"{ORIGIN}/a"),
        View(0, START_TIME + 70, "back", f"{ORIGIN}/a", None),
        View(0, START_TIME + 80, "tab", f"{ORIGIN}/unlogged", f"{ORIGIN}/a"),
    ]
    score = score_clicks(save_recording("turbo", tmp_path, {"combined": lines}, views), "combined")
    assert (score.precision, score.recall) == (1, 1 / 2)


MIN_F1 = {
    "frames": 0.97,
    "wordpress": 0.97,
    "mediawiki": 0.97,
    "turbo": 0.97,
    "sveltekit": 0.9,
    "nuxt": 0.9,
    "nextjs": 0.9,
}


@pytest.mark.parametrize("log_format", ["combined", "recommended"])
@pytest.mark.parametrize("name", MIN_F1)
def test_clicks_are_found_with_no_options(name, log_format):
    assert score_clicks(load_recording(name), log_format).f1 >= MIN_F1[name]
