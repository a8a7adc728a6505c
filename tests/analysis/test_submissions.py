"""`POST PATTERN` as a step of funnels and goals."""

from datetime import timedelta

import pytest

import footpath
from tests.tables import NOON, make_view_table

AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:136.0) Gecko/20100101 Firefox/136.0"
# Each request is METHOD:TARGET:STATUS, or a page for a GET with the status 200.
VISITS = [
    "/ /contact POST:/contact:200",
    "/ /contact POST:/contact:303 /thanks",
    "/ /contact POST:/contact:422 POST:/contact:303 /about",
    "/ /contact POST:/contact:500",
    "/contact /about POST:/newsletter:302 /about",
    "/ /contact POST:/forms/quote:200 /about",
    "POST:/newsletter:303 /thanks",
    "/about",
]


def format_visit(index, visit):
    referrer = "-"
    for step, token in enumerate(visit.split()):
        method, target, status = token.split(":") if ":" in token else ("GET", token, "200")
        time = NOON + timedelta(hours=index, seconds=20 * step)
        request = f'"{method} {target} HTTP/1.1" {status} 5000 "{referrer}" "{AGENT}"'
        yield f"192.0.2.{index} - - [{time:%d/%b/%Y:%H:%M:%S} +0000] {request}"
        referrer = f"https://example.com{target}" if status == "200" else referrer


@pytest.fixture(params=["one part", "small parts"])
def traffic(request, log, use_small_partitions):
    if request.param == "small parts":
        use_small_partitions(lines=5, rows=6)
    return footpath.read(
        log([line for index, visit in enumerate(VISITS) for line in format_visit(index, visit)])
    )


def test_a_submission_counts_unless_it_is_answered_with_an_error(traffic):
    funnel = traffic.funnel(["/contact", "POST /contact", "/thanks"])
    assert funnel.select("page", "visits", "median_seconds").rows() == [
        ("/contact", 6, None),
        ("POST /contact", 3, 20),
        ("/thanks", 1, 20),
    ]
    assert funnel["went_to"].to_list() == [
        "(error) 33%, /about 33%, /forms/quote 33%",
        "(left) 50%, /about 50%",
        None,
    ]


@pytest.mark.parametrize(
    ("steps", "order", "expected"),
    [
        (["POST /contact", "/contact"], "sequential", [3, 0]),
        (["POST /contact", "/contact"], "any", [3, 3]),
        (["POST /forms/*", "/forms/quote"], "strict", [1, 1]),
        (["POST /newsletter", "/thanks"], "strict", [2, 1]),
        (["/contact", "POST /**"], "sequential", [6, 5]),
        (["/contact", "POST /**"], "strict", [6, 4]),
        (["POST /**", "POST /**"], "sequential", [6, 0]),
    ],
)
def test_submissions_are_ordered_among_views(traffic, steps, order, expected):
    assert traffic.funnel(steps, order=order)["visits"].to_list() == expected


def test_a_submission_is_a_goal_also_under_a_filter(traffic):
    columns = ["value", "visits", "conversions"]
    table = traffic.breakdown("entry", goal="post https://example.com/contact").select(columns).sort("value")
    assert table.rows() == [("/", 5, 3), ("/about", 1, 0), ("/contact", 1, 0), ("/thanks", 1, 0)]
    table = (
        traffic.filter(page="/about").breakdown("page", goal="POST /contact").select(columns).sort("value")
    )
    assert table.rows() == [("/", 2, 1), ("/about", 3, 0), ("/contact", 3, 1), ("/forms/quote", 1, 0)]


def test_the_summary_counts_each_goal(traffic, caplog):
    goals = traffic.summary(goal=["POST /newsletter", "/thanks", "POST /contcat"])["goals"]
    assert [(row["goal"], row["visitors"], row["conversions"], row["conversion_rate"]) for row in goals] == [
        ("POST /newsletter", 2, 2, 0.25),
        ("/thanks", 2, 2, 0.25),
        ("POST /contcat", 0, 0, 0),
    ]
    assert "no form submission matches '/contcat'; the nearest are /contact" in caplog.text


def test_a_table_has_no_submissions_but_may_name_a_page_so():
    traffic = footpath.read(make_view_table((1, 0, "/"), (1, 1, "POST /a")))
    assert traffic.funnel(["/", "POST /a"])["visits"].to_list() == [1, 1]
    with pytest.raises(footpath.UsageError, match="a table has no form submissions"):
        traffic.funnel(["/", "POST /b"])
    assert traffic.summary(goal="POST /b")["goals"][0]["conversions"] is None
