"""The worked examples of Tıknaz (2013). Its examples of cutting visits are in tests/visits."""

import pytest

import footpath
from tests.paths.helpers import make_link_table
from tests.tables import make_view_table


def make_links(*pairs):
    return make_link_table((f"P{source}", f"P{target}") for source, target in pairs)


def read_visit(*minutes):
    return footpath.read(make_view_table(*((1, minute, f"P{n}") for n, minute in enumerate(minutes, 1))))


def format_paths(frame):
    return sorted("".join(page[1:] for page in pages) for pages in frame["pages"])


FIGURE_2_5 = make_links((1, 2), (2, 3), (2, 4), (2, 6), (3, 6), (4, 5), (5, 6))
TABLE_2_22 = (0, 3, 5, 6, 8, 11)


@pytest.mark.parametrize(
    ("method", "paths", "patterns", "parents"),
    [
        ("smart-sra", ["1236", "12456"], ["12", "6"], [None, 0, 1, 1, 3, 4]),
        ("complete-sra", ["1236", "12456", "126"], ["12", "6"], [None, 0, 1, 1, 3, 4]),
        ("lsra-time", ["123", "12456"], ["12"], [None, 0, 1, 1, 3, 4]),
        ("lsra-node", ["123", "12456"], ["12"], [None, 0, 1, 1, 3, 4]),
        ("lsra-hybrid", ["123", "12456"], ["12"], [None, 0, 1, 1, 3, 4]),
        ("time", ["123456"], ["123", "456"], [None, 0, 1, 2, 3, 4]),
    ],
)
def test_tables_2_23_to_3_12(method, paths, patterns, parents):
    traffic, options = read_visit(*TABLE_2_22), {"method": method, "links": FIGURE_2_5}
    assert format_paths(traffic.paths(**options)) == sorted(paths)
    assert format_paths(traffic.patterns(support=0.6, **options)) == patterns
    assert traffic.views(**options)["parent"].to_list() == parents


@pytest.mark.parametrize("method", ["lsra-time", "lsra-node", "lsra-hybrid"])
def test_extending_only_the_newest_sequence_also_gives_the_worked_examples(method):
    paths = read_visit(*TABLE_2_22).paths(method=method, links=FIGURE_2_5, extend="newest")
    assert format_paths(paths) == ["123", "12456"]


@pytest.mark.parametrize(("method", "extend"), [("complete-sra", "newest"), ("lsra-node", "oldest")])
def test_extend_needs_a_limited_method_and_a_known_mode(method, extend):
    with pytest.raises(footpath.UsageError, match="--extend"):
        read_visit(*TABLE_2_22).paths(method=method, links=FIGURE_2_5, extend=extend)


def test_a_constant_node_limit_of_3_gives_the_same_sequences():
    paths = read_visit(*TABLE_2_22).paths(method="lsra-node", links=FIGURE_2_5, max_nodes=3)
    assert format_paths(paths) == ["123", "12456"]


@pytest.mark.parametrize(
    ("tight", "loose", "added_path"),
    [
        ({"max_gap": "6m"}, {"max_gap": "361s"}, "1236"),
        ({"max_nodes": 3}, {"max_nodes": "length+1"}, "1236"),
        ({"max_skipped": 2}, {"max_skipped": "n/2"}, "1236"),  # Table 3.10 shows this count one too high.
        ({"max_waited": "6m"}, {"max_waited": "361s"}, "1236"),
    ],
)
def test_each_measure_in_table_3_10_at_its_limit(tight, loose, added_path):
    base_options = {
        "max_gap": "10m",
        "max_nodes": 9,
        "max_skipped": 9,
        "method": "lsra-hybrid",
        "links": FIGURE_2_5,
    }
    assert added_path not in format_paths(read_visit(*TABLE_2_22).paths(**base_options | tight))
    assert added_path in format_paths(read_visit(*TABLE_2_22).paths(**base_options | loose))


def test_table_2_21_backtracks():
    traffic = read_visit(0, 1, 2, 3, 4)
    options = {"method": "navigation", "links": make_links((1, 2), (2, 3), (3, 4), (1, 5))}
    assert format_paths(traffic.paths(**options)) == ["12343215"]
    assert traffic.views(**options)["parent"].to_list() == [None, 0, 1, 2, 0]


def test_the_node_limit_never_joins_two_views():
    assert format_paths(read_visit(0, 1).paths(method="lsra-node", links=FIGURE_2_5)) == ["1", "2"]


def test_the_agent_of_section_3_3_is_recovered_from_referrers():
    rows = [(0, "P1"), (3, "P2", "P1"), (5, "P3", "P2"), (6, "P4", "P2"), (11, "P6")]
    traffic = footpath.read(make_view_table(*((1, *row) for row in rows)))
    assert format_paths(traffic.paths(method="referrer")) == ["123", "124", "6"]
