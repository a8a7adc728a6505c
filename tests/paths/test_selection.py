"""`Reconstruction.select_visits`, compared with filtering the tables of the whole log."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import footpath
from footpath.model import clickstream as clickstream_module
from footpath.model.columns import ColumnValues, Dictionaries
from footpath.options.paths import METHOD_NAMES, PathOptions
from footpath.paths.reconstruction import Reconstruction
from footpath.runtime.arrays import expand_offsets
from tests.paths.helpers import collect_tables, make_clickstream
from tests.tables import make_view_table


@pytest.fixture
def clickstream(monkeypatch):
    """Return several parts, with returning visitors, missing referrers and an optional column."""
    monkeypatch.setattr(clickstream_module, "VIEWS_PER_PART", 300)
    views = footpath.simulate(
        visitors=150, pages=40, links_per_page=4, returning=0.5, missing_referrers=0.4
    ).views
    clickstream = make_clickstream(views)
    assert len(clickstream.parts) > 2
    page_copy = ColumnValues(
        "search_term",
        Dictionaries(
            pl.concat([pl.Series([None], dtype=pl.String), clickstream.pages]).to_frame("search_term")
        ),
        [part.page + 1 for part in clickstream.parts],
    )
    return replace(clickstream, columns={"search_term": page_copy})


class WithoutLeafClicks(Reconstruction):
    """Treats the last view of each longer visit as no click, as the tracker does with a Back view."""

    def get_click_mask(self, part):
        mask = np.ones(len(part.views.time), np.bool_)
        mask[part.visits.offsets[1:] - 1] = False
        mask[part.visits.offsets[:-1]] = True
        return mask


def select_by_id(reconstruction, visit_ids):
    def build_mask(part):
        return np.isin(part.get_visit_ids(np.arange(len(part.visits.offsets) - 1)), visit_ids)

    return reconstruction.select_visits(reconstruction.map_visits(build_mask))


def list_clicks(reconstruction):
    """Return the visit, view and parent IDs that `map_parents` gives."""

    def build_frame(part, parents):
        columns = {
            "visit": part.get_visit_ids(expand_offsets(part.visits.offsets)),
            "view": part.get_view_ids(np.arange(len(parents.parent))),
            "parent": np.where(parents.parent < 0, -1, part.get_view_ids(parents.parent)),
        }
        return pl.DataFrame(columns)

    return pl.concat(reconstruction.map_parents(build_frame))


def assert_equals_filtered(selection, whole, visit_ids):
    selected_tables = [*collect_tables(selection), list_clicks(selection)]
    for selected, table in zip(selected_tables, [*collect_tables(whole), list_clicks(whole)], strict=True):
        assert selected.equals(table.filter(pl.col("visit").is_in(visit_ids)))
        assert selected["visit"].unique().sort().to_list() == visit_ids
    views = selected_tables[0]
    assert selection.view_count == len(views)
    page_counts = zip(whole.clickstream.pages, selection.views_per_page, strict=True)
    assert {page: count for page, count in page_counts if count} == dict(views["page"].value_counts().rows())
    assert sum(len(part.views.visitor_offsets) - 1 for part in selection.parts) == views["visitor"].n_unique()


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_selection_keeps_ids_sources_parents_and_paths(clickstream, method):
    whole = Reconstruction(clickstream, PathOptions(method=method))
    visit_ids = np.flatnonzero(np.random.default_rng(0).random(150) < 0.4).tolist()
    assert_equals_filtered(select_by_id(whole, visit_ids), whole, visit_ids)


@pytest.mark.parametrize("reconstruction_class", [Reconstruction, WithoutLeafClicks])
@pytest.mark.parametrize("visit_ids", [[], [0], [2, 4, 100, 148]])
def test_selection_can_be_narrowed_and_leave_parts_empty(clickstream, reconstruction_class, visit_ids):
    whole = reconstruction_class(clickstream, PathOptions())
    even_visits = select_by_id(whole, range(0, 150, 2))
    assert_equals_filtered(select_by_id(even_visits, visit_ids), whole, visit_ids)


def test_click_mask_applies_to_parents_and_paths_but_not_to_views():
    clickstream = make_clickstream(make_view_table((1, 0, "/a"), (1, 1, "/b", "/a"), (1, 2, "/c", "/b")))
    reconstruction = WithoutLeafClicks(clickstream, PathOptions())
    views, visits, paths = collect_tables(reconstruction)
    assert views["parent"].to_list() == [None, 0, 1]
    assert visits["views"].to_list() == [3]
    assert paths["pages"].to_list() == [["/a", "/b"]]
    assert list_clicks(reconstruction)["view"].to_list() == [0, 1]


def test_optional_columns_follow_the_selection(clickstream):
    views, _, _ = collect_tables(select_by_id(Reconstruction(clickstream, PathOptions()), range(1, 150, 3)))
    assert views["page"].n_unique() > 10
    assert views["search_term"].to_list() == views["page"].to_list()


def test_method_is_learned_once_and_only_on_demand(clickstream):
    created = []

    class Recording(Reconstruction):
        def create_method(self):
            created.append(super().create_method())
            return created[-1]

    whole = Recording(clickstream, PathOptions())
    selection = select_by_id(whole, [1, 2])
    assert (selection.view_count > 0, created) == (True, [])
    collect_tables(selection)
    assert created == [selection.method] == [whole.method]


def test_path_limit_applies_to_the_selection_and_names_the_original_visit():
    rows = [(visitor, minute, "/a") for visitor, length in enumerate([2, 9, 5]) for minute in range(length)]
    whole = Reconstruction(make_clickstream(make_view_table(*rows)), PathOptions(method="time", max_listed=4))
    assert len(collect_tables(select_by_id(whole, [0]))[2]) == 1
    with pytest.raises(footpath.LimitError, match=r"visit 2 \(5 views"):
        collect_tables(select_by_id(whole, [2]))


@pytest.mark.parametrize("masks", [[], [np.array([True, False])], [np.array([1])]])
def test_masks_of_the_wrong_shape_or_type_are_rejected(masks):
    whole = Reconstruction(make_clickstream(make_view_table((1, 0, "/a"))), PathOptions())
    with pytest.raises(ValueError, match=r"Boolean arrays with the shapes \[\(1,\)\]"):
        whole.select_visits(masks)


def test_reconstruction_is_freed_without_the_cycle_collector():
    whole = Reconstruction(make_clickstream(make_view_table((1, 0, "/a"))), PathOptions())
    reference = weakref.ref(whole)
    gc.disable()
    try:
        collect_tables(select_by_id(whole, [0]))
        collect_tables(whole)
        del whole
        assert reference() is None
    finally:
        gc.enable()
