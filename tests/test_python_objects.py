"""Python objects as arguments and results of the library."""

import pickle
from datetime import UTC, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from polars.testing import assert_frame_equal

import footpath
from tests.logs import make_people_log
from tests.tables import make_view_table


@pytest.mark.parametrize(("zone", "hour"), [(ZoneInfo("Europe/Berlin"), 11), (UTC, 12)])
def test_timezone_object_is_accepted(log, zone, hour):
    path = log(["visitor,time,page", "ann,2025-03-10 12:00,/a"])
    assert footpath.read(path, timezone=zone).views()["time"][0].hour == hour


def test_timedelta_is_a_duration():
    table = make_view_table((1, 0, "/a"))
    assert [len(footpath.read(table, since=timedelta(days)).views()) for days in (1, 36_500)] == [0, 1]


def test_unsupported_objects_are_usage_errors(log):
    path = log(make_people_log(2))
    with pytest.raises(footpath.UsageError, match="timezone must be"):
        footpath.read(path, timezone=timezone(timedelta(hours=2)))
    with path.open() as file, pytest.raises(footpath.UsageError, match="logs must be"):
        footpath.read(file)


def test_traffic_can_be_pickled(log):
    for logs in (log(make_people_log(5)), make_view_table((1, 0, "https://example.com/a"))):
        traffic = footpath.read(logs)
        views = traffic.views()
        assert_frame_equal(pickle.loads(pickle.dumps(traffic)).views(), views)
