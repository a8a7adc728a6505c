"""The `searches` command."""

import footpath
from tests.logs import make_line, make_people_log


def make_visit(client, *targets):
    """Return a person's requests for /a and `targets`, each from the one before."""
    targets = ["/a", *targets]
    referrers = ["https://www.google.com/", *targets]
    lines = [make_line(target, 20 * index, client, referrers[index]) for index, target in enumerate(targets)]
    return [*lines, make_line("/s.css", 0, client, "/a")]


def test_searches_count_terms_and_clicks(log, cli):
    lines = [
        *make_people_log(20),
        *make_visit("192.0.2.1", "/search?q=Red+Shoes", "/search?q=red%20shoes&page=2", "/p1"),
        *make_visit("192.0.2.2", "/search?q=red++shoes", "/search?q=caf%C3%A9", "/p2", "/search?q=red+shoes"),
        *make_visit(
            "192.0.2.3", "/search?q=%3Dcmd()%1B%0A", "/search?q=mail+ann%40example.org", "/search?q=+"
        ),
    ]
    path = log(lines)
    traffic = footpath.read(path)
    assert traffic.searches().rows() == [
        ("red shoes", 3, 2, 2 / 3),
        ("=cmd()", 1, 1, 1.0),
        ("café", 1, 1, 0.0),
        ("mail :email", 1, 1, 0.0),
    ]
    assert traffic.views()["search_term"].count() == 7
    assert traffic.searches(filter="page=/p2")["term", "searches"].rows() == [("red shoes", 2), ("café", 1)]
    assert "'=cmd()" in cli("searches", path).out


def test_a_log_without_searches_gives_no_rows(log):
    assert footpath.read(log(make_people_log(5))).searches().shape == (0, 4)
