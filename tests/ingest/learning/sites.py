"""Synthetic visitors of a site whose pages a test describes."""

import random

from tests.logs import USER_AGENT, make_line

SEARCH_ENGINE = "https://www.google.com/"


class Browser:
    """One visitor's lines. It arrives from a search and loads the site's style sheet."""

    def __init__(self, index, entry, seed=0, size=512):
        self.rng = random.Random(f"{seed} {index}")
        self.identity = {
            "client": f"198.{51 + index // 250}.7.{index % 250 + 1}",
            "agent": f"{USER_AGENT} v{index % 9}",
        }
        self.time, self.page, self.lines = 2000 * index, SEARCH_ENGINE, []
        self.click(entry, size=size)
        self.load("/site.css")

    def load(self, target, delay=0, size=512, **fields):
        """Request `target` from the current page, `delay` seconds after that page's request."""
        line = make_line(target, self.time + delay, referrer=self.page, **self.identity, **fields)
        self.lines.append(line.replace(" 512 ", f" {size} "))
        return self

    def click(self, target, delay=None, **fields):
        self.time += self.rng.randint(8, 200) if delay is None else delay
        return self.load(target, **fields).show(target)

    def show(self, page):
        """Display `page` without a request, as Back or a script does."""
        self.page = page
        return self

    def wait(self, seconds):
        self.time += seconds
        return self


def make_log(visitor_count, browse):
    """Return the lines of the browsers that `browse` returns for each visitor's index."""
    return [line for index in range(visitor_count) for line in browse(index).lines]


def list_clicks(views):
    pages = dict(views.select("view", "page").rows())
    return [
        (pages[parent], page) for page, parent in views.select("page", "parent").rows() if parent is not None
    ]
