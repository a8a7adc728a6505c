import polars as pl
import pytest

from tests.analysis.browsing import read_with_referrer_method


@pytest.fixture(scope="session")
def university(data):
    """The traffic of a real site, with each view's true parent as its referrer."""
    views = pl.read_csv(data / "truth" / "university.csv.gz", try_parse_dates=True)
    referrers = views.select(parent="view", referrer="page")
    views = views.join(referrers, on="parent", how="left", maintain_order="left")
    return read_with_referrer_method(views.select("visitor", "time", "page", "referrer"))
