"""Seeded visitors: who they are, where they enter, and what they do."""

import random
import time
from bisect import bisect_right
from typing import NamedTuple

from bench.applications.content import ORIGIN
from bench.applications.recordings import START_TIME, VISITOR_INTERVAL_SECONDS, View
from bench.applications.scoring import normalize_page

PLATFORMS = ["Windows NT 10.0; Win64; x64"] * 3 + ["Macintosh; Intel Mac OS X 10_15_7", "X11; Linux x86_64"]
NETWORKS = ["192.0.2.{}", "198.51.100.{}", "203.0.113.{}", "2001:db8:{0:x}:1::{0:x}"]
REFERRER_WEIGHTS = {
    "https://www.google.com/": 10,
    "https://www.bing.com/": 2,
    "https://duckduckgo.com/": 1,
    "https://www.reddit.com/": 1,
    "https://news.example.org/": 2,
    None: 4,
}
ACTION_WEIGHTS = {"click": 70, "back": 18, "tab": 12}
HOVER_PROBABILITY = 0.35  # Of a hover without a click, before each action.
CONTENT_LINK_PROBABILITY = 0.75  # The other links are in the site's navigation.
EMPTY_POSITION = (1, 1)  # In the page's margin, where the mouse is on no link.


class Visitor(NamedTuple):
    number: int
    ip_address: str
    agent: str
    seed: int


def generate_visitors(count, seed):
    generator = random.Random(seed)
    ip_addresses = generator.sample([network.format(n) for network in NETWORKS for n in range(1, 255)], count)
    visitors = []
    for number, ip_address in enumerate(ip_addresses):
        version = f"{generator.randint(153, 156)}.0.0.0"
        agent = (
            f"Mozilla/5.0 ({generator.choice(PLATFORMS)}) AppleWebKit/537.36 (KHTML, like Gecko) "
            f"Chrome/{version} Safari/537.36{f' Edg/{version}' if generator.random() < 0.2 else ''}"
        )
        visitors.append(Visitor(number, ip_address, agent, generator.getrandbits(32)))
    return visitors


class VirtualClock:
    """Maps real time to virtual time, which runs at the same rate and jumps forward at each `skip_time`."""

    def __init__(self, start_time):
        self.real_times = [time.time()]
        self.offsets = [start_time - self.real_times[0]]

    def skip_time(self, seconds):
        self.real_times.append(time.time())
        self.offsets.append(self.offsets[-1] + seconds)

    def convert_time(self, real_time):
        return real_time + self.offsets[bisect_right(self.real_times, real_time, lo=1) - 1]

    def get_time(self):
        return self.convert_time(time.time())


class Visit:
    """Performs one visitor's actions and collects the true views. The last of `tabs` is the active one."""

    def __init__(self, visitor, tab, application, nginx):
        self.visitor, self.tabs, self.application, self.nginx = visitor, [tab], application, nginx
        self.generator = random.Random(visitor.seed)
        delay = self.generator.uniform(0, VISITOR_INTERVAL_SECONDS / 2)
        self.clock = VirtualClock(START_TIME + visitor.number * VISITOR_INTERVAL_SECONDS + delay)
        self.views = []

    def perform_actions(self):
        self._enter_site()
        for _ in range(self.generator.choice([0, 2, 3, 4, 5, 5, 6, 7, 8, 10])):
            self._stay_on_page()
            if self.generator.random() < HOVER_PROBABILITY:
                self._hover_link()
                self._wait_until_idle()
                self.tabs[-1].move_mouse(EMPTY_POSITION)
                self._skip_time(self.generator.uniform(1, 6))
            action = self._choose_weighted(ACTION_WEIGHTS)
            if action == "back" and (self.tabs[-1].history_depth or len(self.tabs) > 1):
                self._go_back()
            else:
                self._follow_link(in_new_tab=action == "tab")
        self._stay_on_page()

    def _enter_site(self):
        hubs, articles = self.application.list_entries()
        referrer = self._choose_weighted(REFERRER_WEIGHTS)
        paths = self.generator.choices([hubs[:1], hubs, articles], [2, 2, 6] if referrer else [6, 2, 2])[0]
        start_time = self.clock.get_time()
        self.tabs[-1].enter_site(ORIGIN + self.generator.choice(paths), referrer)
        self._add_view("entry", start_time, referrer)

    def _follow_link(self, in_new_tab):
        tab = self.tabs[-1]
        parent_url, point = tab.get_url(), self._hover_link()
        start_time = self.clock.get_time()
        if in_new_tab:
            self.tabs.append(tab.open_link_in_tab(point))
            self.tabs[-1].activate()
        else:
            tab.click_link(point)
        self._add_view("tab" if in_new_tab else "click", start_time, parent_url)

    def _go_back(self):
        """Press Back, or close a tab that has no earlier page."""
        self.tabs[-1].move_mouse(EMPTY_POSITION)
        start_time = self.clock.get_time()
        if self.tabs[-1].history_depth:
            self.tabs[-1].go_back()
        else:
            self.tabs.pop().page.close()
            self.tabs[-1].activate()
        self._add_view("back", start_time, None)

    def _hover_link(self):
        """Rest the mouse on a random link to another page, and return its position."""
        tab, parameters = self.tabs[-1], self.application.page_parameters
        page = normalize_page(tab.get_url(), parameters)
        prefers_content = self.generator.random() < CONTENT_LINK_PROBABILITY
        links = list(enumerate(tab.list_links()))
        self.generator.shuffle(links)
        for index, link in sorted(links, key=lambda item: item[1]["is_content"] != prefers_content):
            if self.application.is_excluded(link["url"]) or normalize_page(link["url"], parameters) == page:
                continue
            if point := tab.hover_link(index, self.generator.uniform(0.2, 0.6)):
                return point
        raise RuntimeError(f"{page} has no link to follow")

    def _add_view(self, action, start_time, parent_url):
        self._wait_until_idle()
        view = View(self.visitor.number, round(start_time, 3), action, self.tabs[-1].get_url(), parent_url)
        self.views.append(view)

    def _stay_on_page(self):
        self._skip_time(min(60, 3 + self.generator.lognormvariate(2.4, 0.9)))

    def _skip_time(self, seconds):
        """Advance the virtual clock by `seconds`, stopping at each timer so that its requests are on time."""
        end_time = self.clock.get_time() + seconds
        while (remaining := end_time - self.clock.get_time()) > 0:
            delay = (
                min(tab.evaluate("window.virtualClock?.getNextDelay() ?? 1e9") for tab in self.tabs) / 1000
            )
            step = max(0, min(delay, remaining))
            self.clock.skip_time(step)
            for tab in self.tabs:
                tab.evaluate(f"window.virtualClock?.advance({round(step * 1000)})")
            if delay <= remaining:
                self._wait_until_idle()

    def _wait_until_idle(self):
        """Wait for the page's scripts and for the requests that they make."""
        log_path, previous_size = self.nginx.log_paths["combined"], None
        while previous_size != (previous_size := log_path.stat().st_size):
            self.tabs[-1].wait_for_renderer()
            self.nginx.wait_until_idle()

    def _choose_weighted(self, weights):
        return self.generator.choices(list(weights), weights.values())[0]
