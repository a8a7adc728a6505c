"""The JSON API over HTTP: its counts against the library's and naive ones, its errors and its access rules."""

import gc
import signal
import subprocess
import sys
import threading
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import polars as pl
import pytest

import footpath
from footpath.model import clickstream as clickstream_module
from footpath.server import app
from footpath.server.queries import ScopeQuery
from footpath.server.resources import RESOURCES
from footpath.server.security import AccessPolicy
from tests.report.fixtures import make_empty_traffic, make_random_views
from tests.server.fixtures import run_explorer
from tests.tables import make_view_table

VIEWS = make_random_views(800)
SCOPE = {"filter": ["page=/about", "entry!=/"], "since": "2025-03-12", "until": "2025-03-15"}
CONDITIONS = [*SCOPE["filter"], "start>=2025-03-12", "start<=2025-03-15"]
REQUIRED_PARAMETERS = {
    "ranking": {"by": "entry"},
    "breakdown": {"by": "page", "goal": "/"},
    "goals": {"goal": "/"},
    "page": {"page": "/"},
    "distances": {"page": "/", "to": "/about"},
}


def create_client(url):
    return httpx.Client(base_url=url.partition("#")[0], timeout=120, trust_env=False)


@pytest.fixture(scope="module")
def client():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(clickstream_module, "VIEWS_PER_PART", 700)
        with run_explorer(VIEWS, method="referrer") as (url, _), create_client(url) as client:
            yield client


@pytest.fixture(scope="module")
def traffic():
    return footpath.read(VIEWS)


def fetch_json(client, resource, **parameters):
    response = client.get(f"api/{resource}", params=parameters)
    assert response.status_code == 200, response.text
    return response.json()


def list_ancestries(traffic):
    """Return, for each view, the pages from its arrival to itself."""
    ancestries = {}
    for view, parent, page in traffic.views(method="referrer")["view", "parent", "page"].rows():
        ancestries[view] = (*ancestries.get(parent, ()), page)
    return list(ancestries.values())


def assert_flow_counts(columns, chains, followed=None):
    """Check `columns` against `chains`, each a tuple of pages that counts once, in the column of its last."""
    chains = [chain for chain in chains if len(chain) > 1]
    for step, nodes in enumerate(columns[1:], 1):
        expected = Counter(chain[step] for chain in chains if len(chain) == step + 1)
        named = {node["page"]: node["count"] for node in nodes if node["kind"] == "page"}
        assert named == {page: expected[page] for page in named}
        assert sum(node["count"] for node in nodes if node["kind"] in ("page", "other")) == expected.total()
        assert all(node["count"] == sum(link["count"] for link in node["links"]) for node in nodes)
        sources = [followed[step]] if step in (followed or {}) else named
        chains = [chain for chain in chains if len(chain) > step + 1 and chain[step] in sources]
    assert not chains


def list_prefixes(chains):
    return [chain[:length] for chain in chains for length in range(1, len(chain) + 1)]


def test_filters_and_dates_select_the_same_visits_as_the_library(client, traffic):
    selected = traffic.filter(*CONDITIONS)
    expected, overview = selected.summary(top=50, method="referrer"), fetch_json(client, "overview", **SCOPE)
    assert 0 < expected["visits"] < len(traffic.visits())
    assert overview["summary"] == {key: expected[key] for key in overview["summary"]} | {
        "dropped": overview["summary"]["dropped"],
        "reasons": overview["summary"]["reasons"],
    }
    assert (overview["timeline"]["bucket_starts"][0], overview["timeline"]["end"]) == (
        "2025-03-12T00:00",
        "2025-03-16T00:00",
    )
    exits = fetch_json(client, "ranking", by="exit", **SCOPE)["rows"]
    assert exits == [{"value": row["page"], "visits": row["visits"]} for row in expected["exits"]]
    views = selected.views()
    pages = fetch_json(client, "ranking", by="page", **SCOPE)["rows"]
    assert dict(map(dict.values, pages)) == dict(views.group_by("page").agg(pl.n_unique("visit")).rows())
    assert {row["page"]: row["views"] for row in fetch_json(client, "pages", **SCOPE)["rows"]} == Counter(
        views["page"]
    )
    funnel = fetch_json(client, "funnel", step=["/about", "/docs/*"], **SCOPE)["steps"]
    assert [step["visits"] for step in funnel] == selected.funnel(["/about", "/docs/*"], method="referrer")[
        "visits"
    ].to_list()
    next_pages = selected.next("/about", method="referrer").filter(
        pl.col("page").str.starts_with("/"), direction="next"
    )
    row = next(row for row in fetch_json(client, "next", **SCOPE)["rows"] if row["page"] == "/about")
    assert row["next"] == next_pages["page", "count"].head(3).to_dicts()


@pytest.mark.parametrize(
    ("scope", "conditions"),
    [
        (
            {"since": "2025-03-14", "until": "2025-03-15", "compare": "previous"},
            ["start>=2025-03-12", "start<=2025-03-13"],
        ),
        ({"filter": "page=/about", "compare": "others"}, ["page!=/about"]),
        ({"filter": ["entry=/", "views>1"], "compare": "entry=/about"}, ["entry=/about", "views>1"]),
    ],
)
def test_baselines(client, traffic, scope, conditions):
    baseline = fetch_json(client, "overview", **scope)["baseline"]["summary"]
    assert baseline["views"] == len(traffic.filter(*conditions).views()) > 0


def test_flows_are_exact_at_any_depth(client, traffic):
    ancestries = list_ancestries(traffic.filter("entry!=/about"))
    scope = {"filter": "entry!=/about", "steps": 20}
    suffixes = [pages[start:] for pages in ancestries for start in range(len(pages)) if pages[start] == "/"]
    columns = fetch_json(client, "flow", page="/", follow="2:/shop/d", branches="1:199", **scope)["columns"]
    assert_flow_counts(columns, suffixes, {2: "/shop/d"})
    columns = fetch_json(client, "flow", **scope)["columns"]
    assert len(columns) > 7
    assert_flow_counts(columns, [(None, *pages) for pages in ancestries])
    columns = fetch_json(client, "flow", page="/docs/a", direction="back", **scope)["columns"]
    assert_flow_counts(columns, list_prefixes(pages[::-1] for pages in ancestries if pages[-1] == "/docs/a"))


def test_flow_endings_match_next(client, traffic):
    expected = dict(
        traffic.next("/docs/**", method="referrer").filter(direction="next")["page", "count"].rows()
    )
    nodes = fetch_json(client, "flow", page="/docs/**", by="section", steps=1)["columns"][1]
    actual = {node.get("page", node["kind"]): node["count"] for node in nodes}
    assert (actual["left"], actual["back"], actual["/"]) == (
        expected["(left)"],
        expected["(turned back)"],
        expected["/"],
    )
    assert actual["/shop/**"] == sum(count for page, count in expected.items() if page.startswith("/shop/"))


@pytest.mark.parametrize(("start", "end"), [("/", "/docs/a"), ("/about", "/about"), (None, "/")])
def test_flow_between_two_pages_counts_routes(client, traffic, start, end):
    routes = []
    for pages in ((None, *pages) for pages in list_ancestries(traffic) if pages[-1] == end):
        stops = [index for index, page in enumerate(pages[:-1]) if page in (start, end)]
        if stops and pages[stops[-1]] == start:
            routes.append(pages[stops[-1] :])
    columns = fetch_json(client, "flow", to=end, steps=20, **({"page": start} if start else {}))["columns"]
    assert columns[0][0]["count"] == len(routes) > 0
    assert_flow_counts(columns, list_prefixes(routes))


def test_flow_marks_the_branches_that_grew_and_vanished():
    targets = [*["/old", "/same"] * 40, *["/new", "/same"] * 40]
    rows = [
        view
        for visitor, target in enumerate(targets)
        for view in [
            (visitor, visitor // 80 * 1440, "/", None),
            (visitor, visitor // 80 * 1440 + 1, target, "/"),
        ]
    ]
    with run_explorer(make_view_table(*rows)) as (url, _), create_client(url) as client:
        nodes = fetch_json(
            client, "flow", page="/", since="2025-03-11", until="2025-03-11", compare="previous"
        )["columns"][1]
    actual = {node["page"]: (node["count"], node["baseline_count"], node["trend"]) for node in nodes}
    assert actual == {"/new": (40, 0, "up"), "/old": (0, 40, "down"), "/same": (40, 40, None)}


def test_concurrent_clients_get_their_own_answers(client, traffic):
    queries = [
        (f"entry={page}", f"views>{count}")
        for page in ("/", "/about", "/docs/*", "/shop/a")
        for count in range(5)
    ]
    with ThreadPoolExecutor(len(queries)) as executor:
        actual = list(
            executor.map(lambda query: fetch_json(client, "totals", filter=query)["views"], queries)
        )
    assert actual == [len(traffic.filter(*query).views()) for query in queries]


@pytest.mark.parametrize("resource", [*RESOURCES, "report"])
def test_every_resource_answers_for_no_visits(client, resource):
    parameters = {
        "since": "2030-01-01",
        "until": "2030-01-02",
        "compare": "previous",
        **REQUIRED_PARAMETERS.get(resource, {}),
    }
    response = client.get(f"api/{resource}", params=parameters)
    assert response.status_code == (400 if resource in ("unused", "errors", "robots") else 200), response.text


def test_a_log_without_views_is_served():
    with run_explorer(make_view_table((1, 0, "/")).clear()) as (url, _), create_client(url) as client:
        assert fetch_json(client, "overview")["summary"]["views"] == len(make_empty_traffic().views())
        assert fetch_json(client, "names") == {"pages": [], "sections": []}


@pytest.mark.parametrize(
    ("target", "status", "message"),
    [
        ("flow?steps=101", 400, "<= 100"),
        ("flow?steps=1&steps=2", 400, "more than once"),
        ("flow?branches=1:9999", 400, "branches"),
        ("flow?page=/abuot", 404, "the nearest are /about"),
        ("totals?links=links.csv", 400, "unknown parameter 'links'"),
        ("totals?filter=visitor=1", 400, "unknown key"),
        ("totals?filter=nonsense", 400, "KEY=VALUE"),
        ("totals?since=2025-02-30", 400, "2025-02-30"),
        ("totals?since=2025-03-12&until=2025-03-01", 400, "before"),
        ("overview?compare=previous", 400, "needs a period"),
        ("overview?compare=previous&since=1000-01-01&until=2999-01-01", 400, "too long"),
        ("funnel?step=/", 400, "two or more"),
        ("missing", 404, "choose from"),
    ],
)
def test_a_bad_request_gets_a_clear_error(client, target, status, message):
    response = client.get(f"api/{target}")
    assert (response.status_code, message in response.json()["error"]) == (status, True), response.text


def test_the_server_is_private_and_read_only(client):
    assert client.base_url.host == "127.0.0.1"
    assert client.post("api/totals").status_code == 405
    for path in ("", "api/status"):
        assert client.get(path, headers={"Host": "other.example"}).status_code == 400
        response = client.get(path, headers={"Host": "localhost:1", "Origin": "https://other.example"})
        assert response.status_code == 200
        assert not any(name.startswith("access-control") for name in response.headers)
    assert client.get("api/totals", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403


def test_a_proxy_host_or_another_interface_requires_a_token():
    assert AccessPolicy.create("192.0.2.1", frozenset(), None).token
    with (
        run_explorer(VIEWS, allow_host=["stats.example"], is_loaded=False) as (url, loader),
        create_client(url) as client,
    ):
        client.headers["Host"] = "stats.example"
        assert client.get("api/status").status_code == 401
        assert client.get("api/status", headers={"X-Footpath-Token": "wrong"}).status_code == 401
        client.headers["X-Footpath-Token"] = url.partition("token=")[2]
        assert (fetch_json(client, "status")["state"], client.get("api/totals").status_code) == (
            "loading",
            503,
        )
        loader.load()
        assert fetch_json(client, "totals")["views"] == len(VIEWS)


def test_masked_names_are_shown_and_accepted():
    pages = ["/reset?token=hunter2", "/reset?token=sesame", "/"]
    rows = [
        (visitor, index, page, pages[index - 1]) for visitor in range(5) for index, page in enumerate(pages)
    ]
    with run_explorer(make_view_table(*rows)) as (url, _), create_client(url) as client:
        name = "/reset?token=… (2)"
        assert fetch_json(client, "flow", page=name, filter=f"page={name}")["columns"][1][0]["page"] == "/"
        required = REQUIRED_PARAMETERS | {"distances": {"page": name, "to": "/rest"}}
        text = "".join(
            client.get(f"api/{resource}", params=required.get(resource)).text for resource in RESOURCES
        )
    assert name in text
    assert "hunter2" not in text and "sesame" not in text


def test_work_stops_when_the_client_leaves_or_time_runs_out(client, monkeypatch):
    has_stopped = threading.Event()

    def compute_forever(snapshot, query: ScopeQuery, names):
        try:
            while not has_stopped.wait(0.01):
                snapshot.all_visits.reconstruction.map_visits(lambda part: None)
        finally:
            has_stopped.set()

    monkeypatch.setitem(RESOURCES, "endless", compute_forever)
    with pytest.raises(httpx.ReadTimeout):
        client.get("api/endless", timeout=1)
    assert has_stopped.wait(30)
    has_stopped.clear()
    monkeypatch.setattr(app, "REQUEST_TIMEOUT_SECONDS", 0.05)
    assert client.get("api/endless").status_code == 504


@pytest.mark.slow
def test_the_command_prints_its_url_and_stops_on_interrupt(cli):
    command = [sys.executable, "-m", "footpath", "serve", "--sample", "--port", "0"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            with create_client(process.stdout.readline().strip()) as client:
                assert any("ready" in line for line in process.stderr)
                assert fetch_json(client, "totals")["views"] == len(footpath.read(sample=True).views())
                result = cli("serve", "--sample", "--port", client.base_url.port)
                assert (result.status, "cannot listen" in result.err) == (2, True)
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (0, "")


def test_old_selections_are_freed_without_the_garbage_collector():
    with run_explorer(VIEWS) as (url, loader), create_client(url) as client:
        gc.disable()
        try:
            fetch_json(client, "flow", filter="views>1")
            selection = weakref.ref(loader.snapshot.select(ScopeQuery(filter=("views>1",))).reconstruction)
            for count in range(2, 8):
                fetch_json(client, "totals", filter=f"views>{count}")
            assert selection() is None
        finally:
            gc.enable()


def test_a_goal_that_the_input_lacks_breaks_no_resource(client):
    goals = ["/abuot", "POST /contact", "/about"]
    assert [row.get("is_unknown") for row in fetch_json(client, "goals", goal=goals)["rows"]] == [
        True,
        True,
        None,
    ]
    assert fetch_json(client, "compare", goal=goals[:2], filter="views>1", compare="others")["rows"]
