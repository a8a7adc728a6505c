import json
import random

import pytest

import footpath
from footpath.model import clickstream
from footpath.paths import tables
from tests.tracker.log_lines import SITE, make_log_line, make_script_target, make_thesis_target

FIGURE_3_1 = (
    '88.227.142.123 - - [15/Jul/2012:18:48:14 +0300] "GET /grad/px.gif?'
    "_sID=http://www.ceng.metu.edu.tr/grad/curriculum&_vID=FrI8wIS9SfipiPNtg2VCaA%3D%3D&"
    "_ssID=0mCkjv6nRQiM16OBOAKRog%3D%3D&_url=http%3A%2F%2Fwww.ceng.metu.edu.tr%2Fgrad%2Fcurriculum&"
    "_tt=Graduate%20Curriculum%20%5BMETU%20Computer%20Engineering%5&"
    "_rf=http%3A%2F%2Fwww.ceng.metu.edu.tr%2Fundergrad%2Fcourses%3Fcrsprogram%3Dall&_ln=tr&_cd=32&"
    '_sr=1366x768&_ic=true&_ij=true&_fv=11.2%20r202&_cs=utf-8&_tv=&_rnd=70%2FEqIgV HTTP/1.1" 200 4070 '
    '"http://www.ceng.metu.edu.tr/grad/curriculum" "Mozilla/4.0 (compatible; MSIE 7.0; Windows NT 6.1; '
    "Trident/5.0; SLCC2; .NET CLR 2.0.50727; .NET CLR 3.5.30729; .NET CLR 3.0.30729; "
    'eSobiSubscriber 2.0.4.16; .NET4.0C; .NET4.0E)"\n'
)
BACK_THEN_CLICK = [
    make_script_target(1, "/a", referrer="https://search.example.org"),
    make_script_target(2, "/b", 1),
    make_script_target(3, "/c", 2),
    make_script_target(4, "/b", 1, "b", entry=2),
    make_script_target(5, "/a", "", "b", entry=1),
    make_script_target(6, "/a", "", "r", entry=1),
    make_script_target(7, "/d", 6),
]


@pytest.fixture
def write_log(tmp_path):
    """Return a function that writes log lines, or request targets one minute apart."""

    def write_lines(*lines):
        text = [
            make_log_line(item, minute) if item.startswith("/") else item for minute, item in enumerate(lines)
        ]
        (path := tmp_path / "access.log").write_text("".join(text))
        return path

    return write_lines


@pytest.fixture
def read_tracked(write_log):
    return lambda *lines, **options: footpath.read(write_log(*lines), tracked=True, **options)


def list_paths(traffic, **options):
    return ["".join(pages) for pages in traffic.paths(**options)["pages"]]


def test_a_breakdown_counts_back_as_a_view(read_tracked):
    table = read_tracked(*BACK_THEN_CLICK).breakdown("page", goal="/d")
    assert table.select("value", "views", "conversions").rows() == [("/a", 2, 1), ("/b", 2, 1), ("/c", 1, 1)]


def test_back_is_a_view_but_no_click(read_tracked):
    traffic = read_tracked(*BACK_THEN_CLICK)
    assert traffic.views().select("page", "parent", "returns_to").rows() == [
        ("/a", None, None),
        ("/b", 0, None),
        ("/c", 1, None),
        ("/b", None, 1),
        ("/a", None, 0),
        ("/d", 0, None),
    ]
    assert list_paths(traffic) == ["/a/b/c", "/a/d"]
    assert list_paths(traffic, method="time") == ["/a/b/c/b/a/d"]
    assert traffic.visits().select("views", "exit", "source").rows() == [(6, "/d", "search.example.org")]
    summary = traffic.summary()
    assert (summary["views"], summary["clicks"], summary["dropped"]) == (6, 3, {"reload": 1})
    assert sorted(row["pages"] for row in summary["paths"]) == [["/a", "/b", "/c"], ["/a", "/d"]]


def test_page_requests_are_counted_separately_from_tracker_requests(read_tracked):
    summary = read_tracked(
        "/a", "/a", make_script_target(1, "/a"), make_script_target(2, "/a", navigation_type="r", entry=1)
    ).summary()
    assert summary["dropped"] == {"not a tracker request": 2, "reload": 1}


def test_a_click_keeps_its_own_tabs_history(read_tracked):
    targets = [
        make_script_target(1, "/a"),
        make_script_target(2, "/x", 1),
        make_script_target(3, "/b"),
        make_script_target(4, "/x", 3),
        make_script_target(5, "/y", 2, referrer="/x"),
    ]
    assert list_paths(read_tracked(*targets)) == ["/b/x", "/a/x/y"]


def test_requests_of_one_second_may_arrive_in_any_order(read_tracked):
    assert list_paths(read_tracked(*(make_log_line(target) for target in reversed(BACK_THEN_CLICK)))) == [
        "/a/b/c",
        "/a/d",
    ]


def test_referrer_is_the_fallback_for_a_missing_parent_token(read_tracked):
    lines = [
        make_script_target(1, "/a"),
        make_script_target(2, "/b", 99, referrer="/a"),
        make_script_target(3, "/c", 4),
        make_script_target(4, "/d", 1, visitor=2),
    ]
    assert list_paths(read_tracked(*lines)) == ["/a/b", "/c", "/d"]


def test_return_to_an_earlier_visit_is_a_new_entry(read_tracked):
    lines = [
        make_log_line(make_script_target(1, "/a")),
        make_log_line(make_script_target(2, "/b", 1), 1),
        make_log_line(make_script_target(3, "/a", "", "b", 1), 20),
    ]
    traffic = read_tracked(*lines, make_log_line(make_script_target(4, "/c", 3), 21))
    assert list_paths(traffic) == ["/a/b", "/a/c"]
    assert traffic.visits()["views"].to_list() == [4]
    assert traffic.views(split="stay:10m")["parent"].to_list() == [None, 0, None, 2]


def test_a_page_that_links_to_itself_or_has_the_script_twice_is_one_view(read_tracked):
    assert list_paths(
        read_tracked(
            make_script_target(1, "/a"),
            make_script_target(2, "/a", entry=1),
            make_script_target(3, "/a", 2),
            make_script_target(4, "/b", 3),
        )
    ) == ["/a/b"]


def test_the_line_in_the_thesis(read_tracked):
    (view,) = read_tracked(FIGURE_3_1).views().to_dicts()
    assert (view["page"], view["time"].isoformat()) == ("/grad/curriculum", "2012-07-15T15:48:14+00:00")


@pytest.mark.parametrize("referrers", [["", "/1", "/2", "/3", "/2", "", "/1"], [None] * 7])
def test_the_example_in_the_thesis(read_tracked, referrers):
    traffic = read_tracked(
        *(
            make_thesis_target(f"/{page}", referrer)
            for page, referrer in zip("1234315", referrers, strict=True)
        )
    )
    assert list_paths(traffic, method="time") == ["/1/2/3/4/3/1/5"]
    assert list_paths(traffic) == ["/1/2/3/4", "/1/5"]


def test_thesis_format_splits_visits_by_token_and_by_time(read_tracked):
    minutes = {"s": [0, 9, 18, 27, 30, 40], "other": [1, 2]}
    lines = [
        make_log_line(make_thesis_target(f"/{minute}", visit=visit), minute)
        for visit in minutes
        for minute in minutes[visit]
    ]
    assert (
        list_paths(read_tracked(*lines), method="time")
        == list_paths(read_tracked(*lines))
        == ["/0/9/18/27", "/30", "/40", "/1/2"]
    )


@pytest.mark.parametrize(
    ("bad_request", "reason"),
    [
        (make_script_target(2, "/b", 1), "tracker: repeated"),
        (make_script_target(3, "/c")[:-1], "tracker: cut off"),
        (make_script_target(3, "/c").partition("&_rf")[0], "tracker: cut off"),
        ("/px.gif?_vID=v&_ssID=s", "tracker: cut off"),
        (make_thesis_target("/c/d")[:-2], "tracker: cut off"),
        (f"/px.gif?_sID={SITE}/cd&" + make_thesis_target("/cd")[8:-1], "tracker: cut off"),
        (make_script_target(3, "/c", navigation_type="x"), "tracker: forged"),
        (make_script_target(3, "/c").replace("_vID=0", "_vID="), "tracker: forged"),
        (make_thesis_target("/c") + "&_url=%2Fd", "tracker: forged"),
        (make_script_target(3, "https://spam.example.net/c"), "tracker: forged"),
        (make_thesis_target("javascript:alert(1)"), "tracker: forged"),
        (make_log_line(make_script_target(3, "/c"), agent="curl/8.0"), "tracker: robot"),
        (make_log_line(make_script_target(3, "/c"), status=404), "error"),
        (make_script_target(3, "/wp-admin/"), "admin area"),
        ("/c", "not a tracker request"),
    ],
)
def test_bad_requests_are_counted_and_dropped(read_tracked, bad_request, reason):
    traffic = read_tracked(make_script_target(1, "/a"), make_script_target(2, "/b", 1), bad_request)
    assert list_paths(traffic) == ["/a/b"]
    assert traffic.summary()["dropped"] == {reason: 1}


def test_why_explains_the_trackers_lines(write_log):
    path = write_log(
        "/a", make_script_target(1, "/a"), make_script_target(1, "/a"), make_script_target(2, "/b")[:-1]
    )
    expected = ["not a tracker request", "view", "tracker: repeated", "tracker: cut off"]
    assert footpath.why(path, [1, 2, 3, 4], tracked=True)["reason"].to_list() == expected
    assert footpath.why(path, tracked=True).sort("line")["reason"].to_list() == expected


def test_a_truncated_request_is_never_a_view(read_tracked):
    target = make_script_target(2, "/b", 1)
    summary = read_tracked(
        make_script_target(1, "/a"), *(target[:end] for end in range(len("/footpath/px.gif"), len(target)))
    ).summary()
    assert summary["views"] == 1
    assert summary["lines"] == 1 + sum(summary["dropped"].values())


def test_many_requests_for_another_site_do_not_change_the_own_site(read_tracked):
    flood = [
        make_log_line(make_script_target(1, "https://spam.example.net/", visitor=n), client=9)
        for n in range(2, 50)
    ]
    assert list_paths(read_tracked("/a", make_script_target(1, "/a"), *flood)) == ["/a"]


@pytest.mark.parametrize(
    "target",
    ["/%7Eann/caf%C3%A9", "/a%20b+c%2Fd", "/?utm_source=x&p=12", "/a;jsessionid=9F", "/to/ann@example.com"],
)
def test_pages_are_named_as_the_log_reader_names_them(write_log, target):
    path = write_log(target, make_script_target(1, target))
    assert footpath.read(path, tracked=True).views()["page"].equals(footpath.read(path).views()["page"])


def test_a_route_is_a_page_and_other_fragments_are_not(read_tracked):
    assert list_paths(
        read_tracked(make_thesis_target("/#/inbox?token=x"), make_thesis_target("/a#part"))
    ) == ["/#/inbox/a"]


def test_several_sites_in_one_log(write_log):
    hosts = ["www.example.com", "example.org"]
    lines = [
        f"{host} {make_log_line(target, client=n)}"
        for n, host in enumerate(hosts)
        for target in ("/a", make_script_target(1, f"https://{host}/a", visitor=n))
    ]
    assert (
        list_paths(footpath.read(write_log(*lines), tracked=True))
        == list_paths(footpath.read(write_log(*lines)))
        == [f"{host}/a" for host in hosts]
    )


def test_the_reading_options_apply(read_tracked):
    assert list_paths(read_tracked(*BACK_THEN_CLICK, exclude="/b")) == ["/c", "/a/d"]
    assert list_paths(read_tracked(*BACK_THEN_CLICK, since="2025-03-10 12:01", until="2025-03-10 12:03")) == [
        "/b/c"
    ]
    assert list_paths(
        read_tracked(make_script_target(1, "/x/1"), make_script_target(2, "/x/2", 1), group="/x/*")
    ) == ["/x/*/x/*"]
    assert read_tracked(*BACK_THEN_CLICK, site="example.org").summary()["dropped"] == {"other site": 7}
    assert read_tracked(*BACK_THEN_CLICK, keep_addresses=True).visits()["address"].to_list() == ["192.0.2.1"]


def test_results_do_not_depend_on_parts_or_on_the_order_of_lines(read_tracked, monkeypatch):
    rng, lines, parents = random.Random(1), [], []
    for visitor in range(40):
        first = len(parents)
        for view in range(1, rng.randrange(2, 30)):
            parent = rng.randrange(view)
            parents.append(first + parent - 1 if parent else None)
            lines.append(
                make_log_line(
                    make_script_target(view, f"/{view}", parent or "", visitor=visitor), visitor + view // 3
                )
            )
    rng.shuffle(lines)
    monkeypatch.setattr(clickstream, "VIEWS_PER_PART", 50)
    assert read_tracked(*lines).views()["parent"].to_list() == parents


def test_returns_are_numbered_across_parts(read_tracked, monkeypatch):
    monkeypatch.setattr(clickstream, "VIEWS_PER_PART", 5)
    monkeypatch.setattr(tables, "VIEWS_PER_BATCH", 4)
    lines = [target.replace("_vID=0", f"_vID={n}") for n in range(3) for target in BACK_THEN_CLICK]
    assert read_tracked(*lines).views()["returns_to"].drop_nulls().to_list() == [1, 0, 7, 6, 13, 12]


def test_tracked_fails_on_a_log_without_tracker_requests(write_log, cli):
    result = cli("paths", write_log("/a", "/b"), "--tracked")
    assert result.status == 1
    assert "footpath tracker" in result.err


@pytest.mark.parametrize(
    "command",
    [
        "views",
        "visits",
        "paths",
        "patterns",
        "patterns --gaps",
        "links",
        "next --page /a",
        "funnel --step /a --step /d",
        "detours",
        "rules",
        "segments",
        "prefetch",
        "summary --json",
    ],
)
def test_every_command_accepts_tracked(write_log, cli, command):
    lines = [
        make_log_line(target.replace("_vID=0", f"_vID={n}"), minute)
        for n in range(3)
        for minute, target in enumerate(BACK_THEN_CLICK)
    ]
    result = cli(*command.split(), write_log(*lines), "--tracked")
    assert result.status == 0
    assert "0" * 9 not in result.out
    if command == "links":
        assert result.out == "source,target\n/a,/b\n/a,/d\n/b,/c\n"
    if command == "summary --json":
        assert json.loads(result.out)["visitors"] == 3


def test_corrupted_requests_are_counted_and_raise_no_error(write_log):
    rng, lines = random.Random(2), []
    fragments = [
        "&",
        "=",
        "%",
        "%00",
        "%ff",
        "\\x22",
        "é",
        "#",
        "//",
        "_url=",
        "_n=" + "9" * 30,
        "_k=b",
        "_p=",
        "<b>",
    ]
    for number in range(3000):
        target = rng.choice(
            [*BACK_THEN_CLICK, make_thesis_target("/a", "/b"), make_thesis_target("/b", _rnd=number)]
        )
        for _ in range(rng.randrange(3)):
            position = rng.randrange(8, len(target) + 1)
            target = target[:position] + rng.choice(fragments) + target[position + rng.randrange(4) :]
        lines.append(make_log_line(target, number // 50))
    traffic = footpath.read(write_log(*lines), tracked=True)
    summary, views = traffic.summary(), traffic.views()
    assert summary["views"] == len(views) == 3000 - sum(summary["dropped"].values()) > 100
    assert (views["parent"] < views["view"]).all()
    assert views["page"].str.starts_with("/").all()


def test_a_log_with_only_invalid_tracker_requests(write_log, tmp_path):
    path = write_log("/a", make_log_line("/b", 1, referrer=f"{SITE}/a"), make_script_target(1, "/a")[:-1])
    assert list_paths(footpath.read(path)) == ["/a/b"]
    traffic = footpath.read(path, tracked=True)
    assert (list_paths(traffic), len(traffic.views())) == ([], 0)
    traffic.report(tmp_path / "report.html")
    assert "tracker: cut off" in (tmp_path / "report.html").read_text()


def test_tracked_pages_are_masked_after_reloads_and_parents_are_settled(read_tracked):
    first, second, product = "/d/x7Kq9ZpL2mN8vB4tR6", "/d/Zt4Wq8LxK2vN7mJ3pQ", "/p/" + "7f" * 16
    traffic = read_tracked(
        make_script_target(1, first),
        make_script_target(2, second, 1),
        make_script_target(3, "/a", 1),
        *(make_script_target(visitor + 9, product, visitor=visitor) for visitor in range(2, 7)),
    )
    expected = [("/d/:token", None), ("/d/:token", 0), ("/a", 0), *[(product, None)] * 5]
    assert traffic.views().select("page", "parent").rows() == expected
