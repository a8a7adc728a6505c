"""Drives the page, as a report or as the explorer, and reads what it shows."""

from contextlib import contextmanager

LIBRARY_LABELS = {
    "Left": "(left)",
    "Turned back": "(turned back)",
    "Outside": "(entered)",
    "Direct or unknown": "(entered)",
}
PHONE = {"viewport": {"width": 340, "height": 700}, "has_touch": True}


@contextmanager
def open_page(browser, url, **context_options):
    """Yield the page, which must raise no error and request nothing outside `url`."""
    context_options.setdefault("viewport", {"width": 1280, "height": 900})
    base_url = url.partition("#")[0]
    with browser.new_context(**context_options) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(60_000)  # The first request may compile kernels.
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda message: "status of 4" in message.text or errors.append(message.text))
        page.on("request", lambda request: request.url.startswith(base_url) or errors.append(request.url))
        page.goto(url)
        wait_for_screen(page)
        yield page
        assert errors == []


def wait_for_screen(page):
    page.wait_for_selector("main:not([aria-busy]) > :not(noscript, :has(progress))")


def go_to(page, fragment):
    page.evaluate("fragment => { location.hash = fragment; }", fragment)
    wait_for_screen(page)


def click_role(page, role, name):
    page.get_by_role(role, name=name, exact=isinstance(name, str)).first.click()
    wait_for_screen(page)


def pick_option(page, picker_id, text):
    page.locator(f"#{picker_id}").fill(text)
    page.keyboard.press("Enter")
    wait_for_screen(page)


def iter_screens(page):
    """Open each screen, and yield its title. None may fail or show a missing value."""
    titles = page.locator("nav a").all_inner_texts()
    assert titles
    for title in reversed(titles):
        page.locator("nav").get_by_text(title, exact=True).click()
        wait_for_screen(page)
        assert page.locator("h1").inner_text() == title, page.inner_text("main")
        text = page.inner_text("main")
        assert [word for word in ("NaN", "undefined", "null", "Infinity", "[object") if word in text] == []
        yield title


def parse_int(text):
    return int(text.replace(",", ""))


def get_panel(page, title):
    return page.get_by_role("region", name=title, exact=True)


def read_bars(scope):
    script = "rows => rows.map(row => [...row.children].map(cell => cell.textContent.replace(/→$/, '')))"
    rows = scope.locator(".bars li").evaluate_all(script)
    return {LIBRARY_LABELS.get(label, label): parse_int(count) for label, count, _ in rows}


def read_figures(page):
    labels, values = (page.locator(f".figure {part}").all_inner_texts() for part in ("dt", ".value"))
    return dict(zip(labels, values, strict=True))


def read_cells(scope):
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return scope.locator("tbody tr").evaluate_all(script)


def read_flow_labels(page, step):
    """Return the count of each node in a column, as it is shown."""
    nodes = page.locator(".step").nth(step).locator(".node")
    pairs = (
        label.rsplit(": ", 1) for label in nodes.evaluate_all("nodes => nodes.map(node => node.ariaLabel)")
    )
    return {LIBRARY_LABELS.get(name, name): amounts.split()[0] for name, amounts in pairs}


def read_flow_column(page, step):
    return {name: parse_int(count) for name, count in read_flow_labels(page, step).items()}
