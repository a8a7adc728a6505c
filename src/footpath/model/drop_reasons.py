"""The reasons why a line is not a view. Kernels use the integer codes; outputs show the names."""

from collections.abc import Mapping

CODE_COUNT = 256  # A code is a uint8.
NAMES: list[str] = []  # By code.
DESCRIPTIONS: dict[str, str] = {}  # By name.


def _register(name: str, description: str) -> int:
    NAMES.append(name)
    DESCRIPTIONS[name] = description
    return len(NAMES) - 1


VIEW = _register("view", "A person asked to see this page.")

# Assigned while parsing.
BLANK = _register("blank line", "The line is empty.")
COMMENT = _register("header line", "A comment, or a line that names the columns.")
TOO_LONG = _register("line over 1 MB", "No server writes a request this long.")
UNREADABLE = _register("unreadable line", "The line fits no known format, or is cut off.")
OTHER_MESSAGE = _register("other message", "Another program or logger wrote this line.")
OTHER_FILE = _register("not an access log", "The line is in a directory's file of another kind.")
REPEATED = _register("repeated in another file", "A copied or overlapping file has the same run of lines.")
STORED = _register("stored already", "The store has read this line before.")
MALFORMED = _register("not a page request", "The client sent nothing, or something that is not HTTP.")
NO_CLIENT = _register("no client", "The line does not say who asked.")

# Assigned from one request.
OTHER_SITE = _register("other site", "The host is not one of those named by --site.")
METHOD = _register("HEAD or other method", "Only GET and POST show a page.")
ERROR = _register("error", "The server answered with an error, such as 404.")
REDIRECT = _register("redirect", "The server sent the client elsewhere; the page it reached is the view.")
ASSET = _register("asset", "A style sheet, script, image, font or video that a page loads.")
MACHINE = _register("feed or machine endpoint", "A feed, sitemap, API or other address meant for programs.")
BACKGROUND = _register("background request", "A page's own script asked for this; nobody clicked.")
FRAME = _register("frame", "A page embedded this one in a frame; nobody clicked.")
ADMIN = _register("admin area", "The site's own staff at work; --keep-admin keeps it.")
TRACKER = _register("tracker request", "Sent by footpath's tracker; --tracked reads these.")
DECLARED_ROBOT = _register("declared robot", "The agent names a crawler, monitor or other robot.")
NOT_A_BROWSER = _register("not a browser", "The agent is missing, or is a program such as curl.")

# Assigned from all of a visitor's requests. The robot rules register their own reasons.
LOGIN_ONLY = _register("login page only", "The visitor saw nothing but a login page.")
RELOAD = _register("reload", "The same page again, under 30 minutes after its view.")
DOWNLOAD_PART = _register("part of a download", "A further range of a document that is already counted.")
PREFETCH = _register("prefetch", "The browser fetched the page ahead, and nothing shows that it was seen.")

# Assigned by the user's filters.
OUT_OF_PERIOD = _register("outside the period", "The view is before --since or after --until.")
EXCLUDED = _register("excluded page", "The page is ruled out by --include or --exclude.")
FILTERED = _register("filtered visit", "The view is in a visit that --filter does not select.")

# Only with --tracked.
NOT_TRACKER = _register(
    "not a tracker request", "A page request; --tracked reads the tracker's in its place."
)
TRACKER_CUT_OFF = _register("tracker: cut off", "The request lacks a required parameter, or ends early.")
TRACKER_FORGED = _register("tracker: forged", "The script sends no such request, or it names another site.")
TRACKER_REPEATED = _register("tracker: repeated", "An earlier request has the same random names and page.")
TRACKER_ROBOT = _register("tracker: robot", "A robot or a program sent the request.")

# Only in tables.
OTHER_EVENT = _register("other event", "The row of an event export is not a page view.")

ROBOT_REASONS = [DECLARED_ROBOT, NOT_A_BROWSER]  # Those that `keep_robots` disables.
_DISPLAY_ORDER = list(NAMES)


def register_robot_reason(name: str, description: str) -> int:
    """Add the drop reason of a robot rule, and return its code."""
    ROBOT_REASONS.append(_register(name, description))
    _DISPLAY_ORDER.insert(_DISPLAY_ORDER.index(NAMES[LOGIN_ONLY]), name)
    return ROBOT_REASONS[-1]


def sort_by_count(counts: Mapping[str, int]) -> dict[str, int]:
    """Return line `counts` by reason name, most frequent first, and in pipeline order among equals."""
    ranks = {name: rank for rank, name in enumerate(_DISPLAY_ORDER)}
    return dict(sorted(counts.items(), key=lambda item: (-item[1], ranks.get(item[0], len(ranks)))))
