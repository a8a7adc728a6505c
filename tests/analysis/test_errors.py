"""Errors and form submissions beside the views, and the `errors` command."""

import pytest
from polars.testing import assert_frame_equal

import footpath
from tests.logs import make_line, make_mixed_log, make_people_log
from tests.tables import make_view_table

GOOGLE = "https://www.google.com/"


def make_visit(client, *lines):
    """Return a person's arrival on /a, followed by `lines`, each the arguments of `make_line`."""
    arrival = [("/a", 0, {"referrer": GOOGLE}), ("/s.css", 0, {"referrer": "/a"})]
    return [make_line(target, at, client, **keywords) for target, at, keywords in [*arrival, *lines]]


@pytest.fixture
def error_log(log):
    missing, link = {"referrer": "/a", "status": 404}, {"referrer": "/a"}
    scanner = [make_line(f"/admin{index}", index, "203.0.113.9", status=404) for index in range(9)]
    return log(
        [
            *make_people_log(20),
            *make_visit("192.0.2.1", ("/gone", 20, missing), ("/gone", 25, missing)),
            *make_visit("192.0.2.2", ("/gone", 20, missing), ("/b", 20, link), ("/logo.png", 21, missing)),
            *make_visit("192.0.2.3", ("/b", 30, link), ("/pay", 30, {"referrer": "/b", "status": 503})),
            *make_visit("192.0.2.4", ("/private", 9, {"referrer": "/a", "status": 401})),
            make_line("/old", 5, "192.0.2.5", referrer="https://forum.example.org/t/1", status=404),
            make_line("/favicon.ico", 5, "192.0.2.5", referrer="/old"),
            make_line("/spam", 5, "192.0.2.6", referrer=GOOGLE, status=404),
            make_line("/gone", 5, "192.0.2.7", agent="Googlebot/2.1", status=404),
            *scanner,
            make_line("/", 5, "192.0.2.8"),
            make_line("/readme.txt", 6, "192.0.2.8", status=404),
            *make_visit("192.0.2.9", ("/upload", 1, {"referrer": "/upload", "status": 404})),
        ]
    )


def test_errors_are_those_that_people_met(error_log):
    assert footpath.read(error_log).errors().rows() == [
        ("/gone", 404, "/a", 2, 3, 1),
        ("/old", 404, "forum.example.org", 1, 1, 0),
        ("/pay", 503, "/b", 1, 1, 1),
    ]


def test_a_visit_that_ends_on_an_error_says_so(error_log):
    traffic = footpath.read(error_log)
    assert traffic.visits(filter="exit_error!=")["exit"].to_list() == ["/a", "/b"]
    assert traffic.visits(filter="exit_error=404")["exit"].to_list() == ["/a"]
    assert traffic.errors(filter="exit_error=503").rows() == [("/pay", 503, "/b", 1, 1, 1)]
    assert traffic.errors(filter="page=/b")["page", "requests"].rows() == [("/gone", 1), ("/pay", 1)]


def test_page_options_and_the_period_apply(error_log):
    assert footpath.read(error_log, exclude="/gone").errors()["page"].to_list() == ["/old", "/pay"]
    assert footpath.read(error_log, since="2025-03-10 12:00:21", group="/g*").errors().rows() == [
        ("/g*", 404, "/a", 1, 1, 0),
        ("/pay", 503, "/b", 1, 1, 1),
    ]


def test_submissions_are_placed_among_the_views(log):
    post = {"referrer": "/a", "method": "POST"}
    lines = [
        ("/a", 10, post),
        ("/api/subscribe", 20, post | {"status": 201}),
        ("/wp-admin/admin-ajax.php?nonce=1", 21, post),
        ("/wp-json/forms/5/feedback", 22, post),
        ("/send", 30, post | {"status": 303}),
        ("/thanks", 30, {"referrer": "/a"}),
        ("/late", 9000, post | {"status": 302}),
    ]
    traffic = footpath.read(log([*make_people_log(20), *make_visit("192.0.2.1", *lines)]))
    reconstruction, pages = traffic.filter(page="/thanks")._reconstruct({}), traffic._clickstream.events.pages
    [events] = reconstruction.map_visits(reconstruction.get_events)
    assert events.select(pages.gather(events["page"]), "status", "visit", "next_row", "is_posted").rows() == [
        ("/a", 200, 0, 1, True),
        ("/api/subscribe", 201, 0, 1, True),
        ("/wp-admin/admin-ajax.php", 200, 0, 1, True),
        ("/wp-json/forms/5/feedback", 200, 0, 1, True),
        ("/send", 303, 0, 1, True),
    ]


def test_results_do_not_depend_on_partitions_or_spilling(log, use_small_partitions):
    path = log(make_mixed_log(400, seed=3))
    whole = footpath.read(path)
    use_small_partitions()
    split = footpath.read(path, memory="1GB")
    assert len(whole.errors()) > 20
    for name in ("errors", "robots", "visits", "views"):
        assert_frame_equal(getattr(split, name)(), getattr(whole, name)())
    assert whole.errors()["exits"].sum() == len(whole.visits(filter="exit_error!="))


def test_inputs_without_errors_say_so(error_log, tmp_path):
    footpath.save(error_log, tmp_path / "store")
    with pytest.raises(footpath.UsageError, match="a store has no failed requests"):
        footpath.read(tmp_path / "store").errors()
    with pytest.raises(footpath.UsageError, match="a table has no requests of robots"):
        footpath.read(make_view_table((1, 0, "/"))).robots()


@pytest.mark.parametrize("page", ["/", "/blog/", "/index.php", "/shop"])
def test_a_feed_or_script_that_a_query_selects_leaves_its_path_a_page(read, page):
    requests = [(f"{page}?feed=rss2", 5), (f"{page}?wc-ajax=cart", 6), (page, 30), ("/news/?feed=rss2", 40)]
    visit = make_visit("192.0.2.1", *((target, at, {"referrer": "/a"}) for target, at in requests))
    assert read([*make_people_log(20), *visit]).pages.count(page) == 1
