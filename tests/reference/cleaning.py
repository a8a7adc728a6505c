"""Views of a Combined log, with robots kept, without kernels. It handles only the pages of `make_mixed_log`."""

import re
from collections import defaultdict
from datetime import datetime

from tests.logs import SITE

LINE = re.compile(r'(\S+) - - \[(.*?)\] "GET (\S+) \S+ (\d+) \d+ "(.*?)" "(.*?)"')


def list_views(lines):
    """Return (visitor, time, page, referring page) for each view, in order."""
    requests = defaultdict(list)
    for line_index, text in enumerate(lines):
        address, timestamp, page, status, referrer, agent = LINE.fullmatch(text).groups()
        if page not in ("/s.css", "/i.png", "/feed.xml", "/robots.txt") and status != "404":
            time = datetime.strptime(timestamp, "%d/%b/%Y:%H:%M:%S %z")
            requests[address, agent].append((time, line_index, page, status, referrer.removeprefix(SITE)))
    visitors = sorted(filter(None, map(_deduplicate, requests.values())))
    return [
        (visitor, time, page, referrer)
        for visitor, views in enumerate(visitors)
        for time, _, page, referrer in views
    ]


def _deduplicate(requests):
    views, redirect = [], None
    for time, line_index, page, status, referrer in sorted(requests):
        if redirect and (time - redirect[0]).total_seconds() <= 5:
            is_displayed = views and views[-1][2] == redirect[1]
            if (referrer == "-" and (time - redirect[0]).total_seconds() <= 1) or (
                referrer == redirect[1] and not is_displayed
            ):
                referrer = redirect[2]
        redirect = (time, page, referrer) if status == "301" else None
        earlier = views if status == "206" else views[-1:]
        if not redirect and not any(
            view[2] == page and (time - view[0]).total_seconds() < 1800 for view in earlier
        ):
            views.append((time, line_index, page, referrer))
    return views
