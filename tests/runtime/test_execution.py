"""Each `Traffic` has its own resource limits."""

import threading

import polars as pl
import pytest

import footpath
from footpath.runtime.execution import ExecutionContext
from tests.logs import make_people_log


def test_a_memory_budget_limits_only_its_own_traffic(log):
    path = log(make_people_log(5))
    before, limited, after = (footpath.read(path, memory=memory) for memory in ("20GB", "400MB", "20GB"))
    thread_counts = [traffic._clickstream.context.thread_count for traffic in (before, limited, after)]
    assert thread_counts == [pl.thread_pool_size(), 1, pl.thread_pool_size()]


def test_iter_parallel_runs_a_bounded_number_of_items_ahead():
    started, context = [], ExecutionContext(thread_count=2)
    results = context.iter_parallel(lambda item: started.append(item) or -item, range(100))
    assert next(results) == 0
    assert len(started) <= 3
    assert list(results) == [-item for item in range(1, 100)]


def test_the_first_failing_item_determines_the_exception():
    second_has_failed = threading.Event()

    def fail(item):
        if item == 0:
            second_has_failed.wait(5)
        second_has_failed.set()
        raise ValueError(item)

    with pytest.raises(ValueError, match="0"):
        ExecutionContext(thread_count=2).map_parallel(fail, [0, 1])
