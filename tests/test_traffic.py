"""`Traffic` reuses a reconstruction exactly when its options and their tables are unchanged."""

import polars as pl
import pytest

import footpath
from footpath.paths.auto import Auto
from footpath.paths.cache import MAX_CACHED_RECONSTRUCTIONS
from footpath.paths.inputs import MethodInputs

LINKED_PATHS = [["/a", "/b"]]
UNLINKED_PATHS = [["/a"], ["/b"]]


@pytest.fixture
def traffic():
    times = ["2025-03-10 12:00", "2025-03-10 12:01"]
    return footpath.read(pl.DataFrame({"visitor": [1, 1], "time": times, "page": ["/a", "/b"]}))


def record_calls(monkeypatch, owner, name):
    """Return a list that gains an item on each call of the method `name` of `owner`."""
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or method(*arguments))
    return calls


def list_paths(traffic, links):
    return traffic.paths(method="smart-sra", links=links)["pages"].to_list()


def test_auto_is_learned_once_for_each_set_of_options(traffic, monkeypatch):
    calls = record_calls(monkeypatch, Auto, "__init__")
    expected = traffic.views()
    traffic.paths(method=" AUTO ")
    traffic.summary()
    assert traffic.views().equals(expected)
    assert len(calls) == 1
    traffic.views(split="stay:10s")
    traffic.views()
    assert len(calls) == 2


def test_least_recently_used_reconstruction_is_evicted(traffic, monkeypatch):
    calls = record_calls(monkeypatch, Auto, "__init__")
    for minutes in (*range(1, MAX_CACHED_RECONSTRUCTIONS + 1), 1, 99, 1):
        traffic.views(split=f"stay:{minutes}m")
    assert len(calls) == MAX_CACHED_RECONSTRUCTIONS + 1
    traffic.views(split="stay:2m")
    assert len(calls) == MAX_CACHED_RECONSTRUCTIONS + 2


def test_methods_share_equal_links(traffic, monkeypatch):
    calls = record_calls(monkeypatch, MethodInputs, "read")
    for method in ("smart-sra", "navigation"):
        traffic.paths(method=method, links=pl.DataFrame({"source": ["/a"], "target": ["/b"]}))
    assert len(calls) == 1


def test_frame_changed_in_place_is_read_again(traffic):
    links = pl.DataFrame({"source": ["/a"], "target": ["/b"]})
    assert list_paths(traffic, links) == LINKED_PATHS
    links[0, "target"] = "/c"
    assert list_paths(traffic, links) == UNLINKED_PATHS


@pytest.mark.parametrize(
    "open_table", [str, lambda path: path.parent, pl.scan_csv, lambda path: path.as_uri()]
)
def test_changed_file_is_read_again(traffic, tmp_path, open_table):
    path = tmp_path / "links.csv"
    path.write_text("source,target\n/a,/b\n")
    links = open_table(path)
    assert list_paths(traffic, links) == LINKED_PATHS
    path.write_text("source,target\n/a,/c\n")
    assert list_paths(traffic, links) == UNLINKED_PATHS


def test_keyword_overrides_config_default(log):
    config = log(['split = "stay:1s"'], "footpath.toml")
    traffic = footpath.read(sample=True, config=config)
    assert (
        len(traffic.visits())
        > len(traffic.visits(split="stay:30m"))
        == len(footpath.read(sample=True).visits())
    )
