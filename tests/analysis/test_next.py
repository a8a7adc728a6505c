from collections import Counter

import pytest

from tests.analysis.browsing import build_traffic, generate_visits, list_visits


def get_counts(frame, direction):
    return dict(frame.filter(direction=direction).select("page", "count").iter_rows())


def test_shares_include_exits_and_entries():
    assert build_traffic("/a /b", "/a /c", "/a").next("/a").rows() == [
        ("next", "(left)", 1, 1 / 3),
        ("next", "/b", 1, 1 / 3),
        ("next", "/c", 1, 1 / 3),
        ("previous", "(entered)", 3, 1),
    ]


def test_a_click_counts_once_however_many_paths_share_it():
    traffic = build_traffic("/ /search /r1 /r2<-/search /r3<-/search")
    assert get_counts(traffic.next("/"), "next") == {"/search": 1}
    assert get_counts(traffic.next("/r1"), "next") == {"(turned back)": 1}
    assert get_counts(traffic.next("/r2"), "previous") == {"/search": 1}


@pytest.mark.parametrize("path", [["/a", "/b"], "/a > /b", ["/a", "/b*"]])
def test_a_path_narrows_what_follows(path):
    result = build_traffic("/in /a /b /x", "/c /b /y").next(path)
    assert (get_counts(result, "next"), get_counts(result, "previous")) == ({"/x": 1}, {"/in": 1})


def test_click_distance_follows_parents_and_not_time_order():
    traffic = build_traffic("/a /x /y /z<-/a", "/a /x /z", "/a /x /a /z", "/a /z<-", "/z /a")
    assert traffic.next("/a", to="/z").rows() == [(1, 2, 2 / 3, 2 / 3), (2, 1, 1 / 3, 1)]


def list_ancestors(visit, index):
    """Return `index`, and then the indices of its ancestors up to the entry."""
    return [] if index is None else [index, *list_ancestors(visit, visit[index].parent)]


@pytest.mark.parametrize("seed", range(20))
def test_next_equals_the_reference(seed):
    traffic, path = build_traffic(*generate_visits(seed, "abc")), ["/a", "/b", "/a"][: seed % 3 + 1]
    following, preceding, distances = Counter(), Counter(), Counter()
    for visit in list_visits(traffic):
        chains = [list_ancestors(visit, index) for index in range(len(visit))]
        ends = [
            chain[0] for chain in chains if [visit[index].page for index in chain[: len(path)]] == path[::-1]
        ]
        for end in ends:
            turned_back = end + 1 < len(visit) and visit[end + 1].parent is not None
            clicks = [view.page for view in visit if view.parent == end]
            following.update(clicks or ["(turned back)" if turned_back else "(left)"])
        for start in {chains[end][len(path) - 1] for end in ends}:
            parent = visit[start].parent
            preceding["(entered)" if parent is None else visit[parent].page] += 1
        for chain in chains:
            if visit[chain[0]].page == "/c":
                distances.update([distance for distance, index in enumerate(chain) if index in ends][:1])
    result = traffic.next(path)
    assert (get_counts(result, "next"), get_counts(result, "previous")) == (following, preceding)
    assert dict(traffic.next(path, to="/c").select("clicks", "count").iter_rows()) == distances
