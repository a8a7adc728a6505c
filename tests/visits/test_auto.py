import numpy as np
import polars as pl
import pytest

from footpath.ingest.tables.views import build_table_clickstream
from footpath.model import clickstream
from footpath.runtime.durations import DAY, HOUR, MINUTE, SECOND
from footpath.visits.auto import learn_stay_limit


def generate_clickstream(*modes):
    """Return 50 visitors' views, with log-normal gaps for each (median, σ, count)."""
    rng = np.random.default_rng(0)
    gaps = np.concatenate([rng.lognormal(np.log(median), sigma, count) for median, sigma, count in modes])
    time = np.cumsum(rng.permutation(gaps)).astype(np.int64) // SECOND * SECOND
    visitor = np.arange(len(time)) * 50 // len(time)
    return build_table_clickstream(pl.DataFrame({"visitor": visitor, "time": time, "page": "/"}))


@pytest.mark.parametrize(("short", "long"), [(20 * SECOND, 6 * HOUR), (2 * MINUTE, 3 * DAY)])
def test_the_limit_is_midway_between_two_equal_modes(short, long, caplog):
    stay = learn_stay_limit(generate_clickstream((short, 1.2, 3000), (long, 1.2, 3000)))
    assert stay == pytest.approx((short * long) ** 0.5, rel=0.25)
    assert f"{stay // MINUTE} min" in caplog.text


def test_an_hourly_timer_does_not_extend_visits():
    stay = learn_stay_limit(generate_clickstream((MINUTE, 1, 5000), (HOUR, 0.02, 1000), (DAY, 1, 500)))
    assert 5 * MINUTE < stay < HOUR


@pytest.mark.parametrize(
    "modes",
    [
        [(5 * MINUTE, 2.5, 5000)],
        [(2 * SECOND, 0.3, 2000), (2 * MINUTE, 0.7, 2000)],
        [(MINUTE, 1, 5000), (DAY, 1, 5)],
        [(MINUTE, 1, 1)],
    ],
    ids=["one wide mode", "a valley within visits", "hardly any returns", "one view"],
)
def test_without_a_valley_the_limit_is_30_minutes(modes, caplog):
    assert learn_stay_limit(generate_clickstream(*modes)) == 30 * MINUTE
    assert "no valley" in caplog.text


def test_the_limit_does_not_depend_on_parts(monkeypatch):
    modes = (MINUTE, 1, 900), (DAY, 1, 300)
    expected = learn_stay_limit(generate_clickstream(*modes))
    monkeypatch.setattr(clickstream, "VIEWS_PER_PART", 100)
    assert learn_stay_limit(generate_clickstream(*modes)) == expected != 30 * MINUTE
