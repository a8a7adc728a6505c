"""Chromium with its HTTP cache and back/forward cache on, driven by mouse events."""

import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Error, sync_playwright

from bench.applications.content import HOST, ORIGIN
from bench.applications.processes import find_program, wait_until

# Returns the visible links to other documents of the site, in document order.
LIST_LINKS = """(window.listedLinks = [...document.querySelectorAll("a[href]")].filter(link =>
    link.origin == location.origin && !link.hash && !link.target && link.href != location.href
    && link.checkVisibility({visibilityProperty: true, opacityProperty: true})
    && link.getBoundingClientRect().height > 4
)).map(link => ({url: link.href, is_content: !!link.closest("main, #mw-content-text")}))"""
# Returns a point at which the link receives mouse events, or null if another element covers it.
SCROLL_TO_LINK = """(link => {{
    link.scrollIntoView({{block: "nearest", behavior: "instant"}});
    const box = link.getClientRects()[0], point = box && [box.x + box.width / 2, box.y + box.height / 2];
    return point && link.contains(document.elementFromPoint(...point)) ? point : null;
}})(listedLinks[{index}])"""
WAIT_FOR_RENDERER = "new Promise(resolve => requestIdleCallback(() => resolve(true), {timeout: 900}))"


@contextmanager
def launch_chromium(nginx):
    """Yield a browser that resolves `HOST` to `nginx`, and no other host name."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_program("chromium"),
            args=[
                "--disable-gpu",
                "--disable-quic",
                "--no-proxy-server",
                f"--host-resolver-rules=MAP {HOST} 127.0.0.1:{nginx.port}, MAP * ~NOTFOUND",
                # Ignoring certificate errors in general would turn the HTTP cache off.
                f"--ignore-certificate-errors-spki-list={nginx.public_key_hash}",
                # Some frameworks do not prefetch for a headless agent.
                "--user-agent=Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/156.0.0.0 Safari/537.36",
                "--window-size=1280,900",
            ],
            ignore_default_args=["--disable-back-forward-cache"],
        )
        yield browser
        browser.close()


@contextmanager
def open_profile(browser, visitor_number):
    """Yield the first `Tab` of a profile with empty caches."""
    with browser.new_context(no_viewport=True) as context:
        context.set_default_timeout(90_000)
        context.add_cookies([{"name": "visitor", "value": str(visitor_number), "url": ORIGIN}])
        context.add_init_script(path=Path(__file__).with_name("clock.js"))
        yield Tab(context.new_page())


class Tab:
    """Uses the DevTools protocol, because Playwright loses track of a page that Back restores."""

    def __init__(self, page):
        self.page = page
        self.session = page.context.new_cdp_session(page)
        self.history_depth = 0

    def evaluate(self, expression):
        parameters = {"expression": expression, "returnByValue": True, "awaitPromise": True}
        reply = self.session.send("Runtime.evaluate", parameters)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression} failed: {reply['exceptionDetails']}")
        return reply["result"].get("value")

    def get_url(self):
        """Return the URL of the loaded page, or None during a load."""
        try:
            url = self.evaluate("document.readyState == 'complete' && location.href")
        except Error:  # The document was replaced during the call.
            return None
        return url if url and url.startswith(ORIGIN) else None

    def wait_for_renderer(self):
        self.evaluate(WAIT_FOR_RENDERER)

    def activate(self):
        self.session.send("Page.bringToFront")

    def list_links(self):
        return self.evaluate(LIST_LINKS)

    def enter_site(self, url, referrer):
        source = {"referrer": referrer, "transitionType": "link"} if referrer else {"transitionType": "typed"}
        with self._expect_navigation():
            self.session.send("Page.navigate", {"url": url, **source})

    def hover_link(self, index, seconds):
        """Rest the mouse on link `index` of `list_links()`. Return its position, or None if it is covered."""
        if point := self.evaluate(SCROLL_TO_LINK.format(index=index)):
            self.move_mouse(point)
            time.sleep(seconds)
        return point

    def move_mouse(self, point):
        self.session.send("Input.dispatchMouseEvent", {"type": "mouseMoved", "x": point[0], "y": point[1]})

    def click_link(self, point):
        with self._expect_navigation():
            self._press_button(point, "left")
        self.history_depth += 1

    def open_link_in_tab(self, point):
        with self.page.context.expect_page() as opened:
            self._press_button(point, "middle")
        tab = Tab(opened.value)
        wait_until(tab.get_url, "the new tab to load")
        return tab

    def go_back(self):
        history = self.session.send("Page.getNavigationHistory")
        entry = history["entries"][history["currentIndex"] - 1]
        with self._expect_navigation():
            self.session.send("Page.navigateToHistoryEntry", {"entryId": entry["id"]})
        self.history_depth -= 1

    def _press_button(self, point, button):
        for event_type in ("mousePressed", "mouseReleased"):
            event = {"type": event_type, "x": point[0], "y": point[1], "button": button, "clickCount": 1}
            self.session.send("Input.dispatchMouseEvent", event)

    @contextmanager
    def _expect_navigation(self):
        previous_url = self.get_url()
        yield
        wait_until(lambda: self.get_url() not in (None, previous_url), f"a navigation from {previous_url}")
