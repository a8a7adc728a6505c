"""Chromium with its caches enabled, driven by mouse events and the history buttons."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count

from playwright.sync_api import Error, sync_playwright

from tests.tracker.servers import require_program, wait_until

AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0 Safari/537.36"
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_ip_addresses = (f"2001:db8::{n:x}" for n in count(1))


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=require_program("chromium"),
            args=[*OFFLINE_FLAGS, f"--user-agent={AGENT}"],
            ignore_default_args=["--disable-back-forward-cache"],
        )
        yield browser
        browser.close()


@contextmanager
def open_without_debugger(url):
    """Open a page with no debugger attached, since one turns prerendering off."""
    sandbox_flags = ["--no-sandbox"] * (os.geteuid() == 0)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [
            "--headless",
            *OFFLINE_FLAGS,
            *sandbox_flags,
            f"--user-agent={AGENT}",
            f"--user-data-dir={profile}",
        ]
        with subprocess.Popen(
            [require_program("chromium"), *flags, url], stderr=subprocess.DEVNULL
        ) as process:
            try:
                yield
            finally:
                process.terminate()


@contextmanager
def open_visitor_tab(browser, server, init_script=None):
    """Yield an empty tab of a new browser profile, with a distinct IP address."""
    context = browser.new_context(no_viewport=True)
    context.add_cookies([{"name": "", "value": next(_ip_addresses), "url": server.url}])
    if init_script:
        context.add_init_script(init_script)
    yield Tab(context.new_page(), server)
    context.close()


class Tab:
    """Uses the DevTools protocol, since Playwright loses track of a page that Back restores."""

    def __init__(self, page, server):
        self.page, self.server = page, server
        self._session = page.context.new_cdp_session(page)

    def evaluate(self, code):
        reply = self._session.send("Runtime.evaluate", {"expression": code, "returnByValue": True})
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def open_tab(self):
        return Tab(self.page.context.new_page(), self.server)

    def navigate(self, path):
        with self._expect_navigation():
            self._session.send("Page.navigate", {"url": self.server.url + path, "transitionType": "typed"})

    def click(self, href):
        with self._expect_navigation():
            self.press_link(href)

    def open_in_new_tab(self, href, button="middle"):
        with self.page.context.expect_page() as new_page:
            self.press_link(href, button)
        tab = Tab(new_page.value, self.server)
        wait_until(tab._get_location, "the new tab")
        return tab

    def press_link(self, href, button="left"):
        self._session.send("Page.bringToFront")
        link = f"document.querySelector({json.dumps(f'a[href={json.dumps(href)}]')})"
        x, y = self.evaluate(f"(box => [box.x + 3, box.y + box.height / 2])({link}.getClientRects()[0])")
        for event_type in ("mousePressed", "mouseReleased"):
            event = {"type": event_type, "x": x, "y": y, "button": button, "clickCount": 1}
            self._session.send("Input.dispatchMouseEvent", event)

    def traverse_history(self, delta):
        """Go Back if `delta` is -1, or Forward if it is 1."""
        history = self._session.send("Page.getNavigationHistory")
        entry = history["entries"][history["currentIndex"] + delta]
        with self._expect_navigation():
            self._session.send("Page.navigateToHistoryEntry", {"entryId": entry["id"]})

    def reload(self):
        with self._expect_navigation():
            self._session.send("Page.reload")

    @contextmanager
    def _expect_navigation(self):
        self._session.send("Page.bringToFront")
        before = self._get_location()
        yield
        wait_until(lambda: self._get_location() not in (None, before), "the next page")

    def _get_location(self):
        """Return a string that identifies the loaded document and history entry, or None while loading."""
        code = "document.readyState == 'complete' && location.host && performance.timeOrigin + location.href"
        try:
            return self.evaluate(code) or None
        except Error:  # Between two documents.
            return None
