"""F1 on clicks, where a click is (visitor, parent page, page) and repeated clicks count each time."""

import re
from collections import Counter
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import footpath
from bench.applications.recordings import get_visitor_number
from bench.applications.registry import APPLICATIONS


class Score(NamedTuple):
    expected: Counter
    actual: Counter

    @property
    def expected_count(self):
        return self.expected.total()

    @property
    def actual_count(self):
        return self.actual.total()

    @property
    def correct_count(self):
        return (self.expected & self.actual).total()

    @property
    def precision(self):
        return self.correct_count / max(1, self.actual_count)

    @property
    def recall(self):
        return self.correct_count / max(1, self.expected_count)

    @property
    def f1(self):
        return 2 * self.correct_count / max(1, self.expected_count + self.actual_count)


def normalize_page(url, page_parameters):
    """Return the decoded path of a URL or page name, with only the query parameters in `page_parameters`.

    A trailing slash or index file is removed, because either spelling is a correct name for the page.
    """
    parts = urlsplit(url)
    path = re.sub(r"/(index\.(php|html))?$", "", unquote(parts.path)) or "/"
    query = "&".join(
        f"{key}={value}" for key, value in sorted(parse_qsl(parts.query)) if key in page_parameters
    )
    return f"{path}?{query}" if query else path


def count_true_clicks(recording):
    parameters = APPLICATIONS[recording.name].page_parameters
    return Counter(
        (view.visitor, normalize_page(view.parent_url, parameters), normalize_page(view.url, parameters))
        for view in recording.views
        if view.is_click
    )


def count_inferred_clicks(views, page_parameters):
    """Count the clicks in `views`, a data frame from `Traffic.views()`."""
    pages = {
        view: normalize_page(page, page_parameters) for view, page in views.select("view", "page").rows()
    }
    return Counter(
        (get_visitor_number(time), pages[parent], pages[view])
        for view, time, parent in views.select("view", "time", "parent").rows()
        if parent is not None
    )


def score_clicks(recording, log_format):
    """Score `footpath.read` with no options. `score.expected - score.actual` holds the clicks that it missed."""
    views = footpath.read(recording.get_log_path(log_format)).views()
    actual = count_inferred_clicks(views, APPLICATIONS[recording.name].page_parameters)
    return Score(count_true_clicks(recording), actual)
