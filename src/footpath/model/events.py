"""What a log shows beside the views: people's errors and form submissions, and the requests of robots."""

from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.runtime.arrays import Int32Array, RecordArray

MIN_ERROR_STATUS = 400

EVENT = np.dtype(
    [
        ("time", np.int64),
        ("visitor", np.int32),  # An index within the part.
        # The event came before this row of the part's views, and after the row before. Either may be another
        # visitor's. A form submission comes before the view that answers it.
        ("next_row", np.int32),
        ("page", np.int32),  # An index into `Events.pages`.
        ("referrer", np.int32),  # An index into `Events.referrers`.
        ("status", np.int16),
        ("is_posted", np.bool_),
    ]
)


class Events(NamedTuple):
    """People's page requests that failed, their POST requests, and their redirected clicks on the site's links."""

    parts: list[RecordArray]  # For each part of the clickstream, `EVENT` records by visitor and time.
    without_views: RecordArray  # The events of the visitors who have no view, numbered from 0.
    pages: pl.Series  # Distinct names. Many are not pages of the clickstream.
    referrers: pl.Series  # Distinct pages and external hosts, and null.


ROBOT_COUNT = np.dtype([("agent", np.int32), ("url", np.int32), ("count", np.int32)])


class RobotRequests(NamedTuple):
    """The requests of the robots that their agents identify."""

    # `ROBOT_COUNT` records, in which a pair may recur. `url` is negative unless a page was read.
    counts: list[RecordArray]
    agents: pl.Series  # Raw strings, which must not be shown.
    url_pages: Int32Array  # By `url`: an index into `names`, or a negative code if it is no page.
    names: pl.Series  # Only those that `url_pages` indexes are masked page names.
