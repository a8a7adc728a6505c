import footpath
from footpath.paths import tables
from tests.logs import make_mixed_log
from tests.tables import make_view_table


def test_two_results_of_one_search_are_two_paths():
    views = make_view_table((1, 0, "/search"), (1, 1, "/r1", "/search"), (1, 2, "/r2", "/search"))
    traffic = footpath.read(views)
    assert traffic.paths()["pages"].to_list() == [["/search", "/r1"], ["/search", "/r2"]]
    assert traffic.views()["parent"].to_list() == [None, 0, 0]
    assert traffic.visits().select("views", "entry", "exit").rows() == [(3, "/search", "/r2")]
    assert traffic.links().rows() == [("/search", "/r1"), ("/search", "/r2")]


def test_a_part_with_many_pages_is_listed_in_several_batches(log, monkeypatch):
    traffic = footpath.read(log(make_mixed_log(200, 3)))
    single_batch = traffic.paths()
    monkeypatch.setattr(tables, "PATH_PAGES_PER_BATCH", 7)
    assert len(list(traffic.batches("paths"))) > 10
    assert traffic.paths().equals(single_batch)
