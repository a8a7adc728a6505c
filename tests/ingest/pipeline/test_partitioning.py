"""The result equals the reference implementation's, however the work is partitioned."""

import random

import pytest
from polars.testing import assert_frame_equal

from footpath.ingest import inputs
from footpath.runtime.execution import ExecutionContext
from footpath.runtime.spill import SpillStore
from tests.logs import make_mixed_log
from tests.reference import cleaning


@pytest.mark.parametrize("seed", range(4))
def test_views_equal_the_reference(read, use_small_partitions, seed):
    lines = make_mixed_log(400, seed)
    if seed % 2:
        random.Random(seed).shuffle(lines)
    use_small_partitions()
    result, expected = read(lines, keep_robots=True), cleaning.list_views(lines)
    assert result.views["visitor", "time", "page"].rows() == [view[:3] for view in expected]
    pages = result.clickstream.pages.to_list()
    referrers = [pages[n] if n >= 0 else None for part in result.clickstream.parts for n in part.referrer]
    assert referrers == [view[3] if view[3] in pages else None for view in expected]


@pytest.mark.parametrize("options", [{}, {"visitor": "address", "keep_addresses": True, "exclude": "/p1"}])
@pytest.mark.parametrize("hosts", [[""], ["a.example ", "www.example.com "]])
def test_threads_chunks_and_disk_change_nothing(read, use_small_partitions, monkeypatch, options, hosts):
    lines = [random.Random(n).choice(hosts) + text for n, text in enumerate(make_mixed_log(1500, 9))]
    expected = read(lines, **options)
    use_small_partitions(lines=500, rows=1000)
    monkeypatch.setattr(inputs, "create_execution_context", lambda _: ExecutionContext(3, SpillStore(0), 8))
    actual = read(lines, **options)
    assert len(actual.clickstream.parts) > len(expected.clickstream.parts)
    assert_frame_equal(actual.views, expected.views)
    assert (actual.dropped, actual.clickstream.sites) == (expected.dropped, expected.clickstream.sites)
    assert actual.clickstream.pages.to_list() == expected.clickstream.pages.to_list()
