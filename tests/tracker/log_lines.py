"""Log lines for the tracker's requests, in the script's format and the thesis format."""

from datetime import timedelta
from urllib.parse import urlencode

from tests.tables import NOON

SITE = "https://example.com"
AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"


def make_log_line(target, minute=0, client=1, referrer="-", status=200, agent=AGENT):
    timestamp = f"{NOON + timedelta(minutes=minute):%d/%b/%Y:%H:%M:%S} +0000"
    return f'192.0.2.{client} - - [{timestamp}] "GET {target} HTTP/1.1" {status} 43 "{referrer}" "{agent}"\n'


def make_absolute_url(page):
    return SITE + page if page.startswith("/") else page


def make_script_target(
    view, page, parent="", navigation_type="n", entry=None, referrer="", visitor=1, visit=1
):
    """Return a request target. `view`, `parent` and the history `entry` are numbers that become tokens."""
    query = {
        "_k": navigation_type,
        "_vID": f"{visitor:020}",
        "_ssID": f"{visit:010}",
        "_n": view,
        "_url": make_absolute_url(page),
        "_rf": make_absolute_url(referrer),
        "_p": parent and f"{parent:010}",
        "_h": f"{entry or view:08}",
        "_rnd": f"{view:010}",
    }
    return f"/footpath/px.gif?{urlencode(query)}"


def make_thesis_target(page, referrer=None, visitor="v", visit="s", **extra_parameters):
    query = {"_vID": visitor, "_ssID": visit, "_url": make_absolute_url(page)}
    if referrer is not None:
        query["_rf"] = make_absolute_url(referrer)
    return f"/px.gif?{urlencode(query | extra_parameters)}"
