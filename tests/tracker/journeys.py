"""A generated site, and visitors who follow a seeded script through it in a real browser."""

import random
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import footpath
from footpath.tracker.install import format_script_tag
from tests.tracker.browser import Tab, launch_chromium, open_visitor_tab
from tests.tracker.servers import serve_site, wait_until

# Pages stay in the browser's cache, as static files do, except those that imitate dynamic pages.
SECTIONS = ("guide", "blog", "shop", "news", "account")
NGINX_RULES = """
location /news/ { add_header Cache-Control no-cache; }
location /account/ { add_header Cache-Control no-store; }
location /old/ { rewrite ^/old(/.*) $1 permanent; }
location /go/ { rewrite ^/go(/.*) $1 redirect; }
"""
ACTIONS = {"click": 52, "back": 18, "forward": 4, "new tab": 9, "switch tab": 8, "reload": 4, "type": 5}


class Step(NamedTuple):
    """One display of a page."""

    action: str
    page: str
    parent: int | None = None  # The step that first showed the page on which the link was clicked.
    repeats: int | None = None  # The step whose page Back, Forward or a reload showed again.
    was_requested: bool = False  # Whether the server saw a request for the page.


def generate_site(seed, pages_per_section=24):
    """Return each page's links, as a dict from the `href` to the page that it resolves to."""
    rng = random.Random(seed)
    sections = {name: [f"/{name}/{n}.html" for n in range(pages_per_section)] for name in SECTIONS}
    all_pages = [page for pages in sections.values() for page in pages]
    targets = {"/": [f"/{name}/" for name in SECTIONS]}
    for name, pages in sections.items():
        targets[f"/{name}/"] = ["/", *pages[:8]]
        for page in pages:
            targets[page] = [f"/{name}/", *rng.sample(pages, 3), *rng.sample(all_pages, 2)]

    def choose_href(source, target):
        relative = "../" * (source.count("/") - 1) + target[1:] or "./"
        hrefs = [target] * 3 + [relative] * 3 + [f"{target}#top", f"{target}?utm_source=menu"]
        return rng.choice([*hrefs, f"/old{target}", f"/go{target}", target.rstrip("/") or "/"])

    return {
        source: {
            choose_href(source, target): target for target in dict.fromkeys(linked_pages) if target != source
        }
        for source, linked_pages in targets.items()
    }


def build_site_files(site):
    files = {"style.css": "a { display: block }", "favicon.ico": "x"}
    for page, links in site.items():
        body = "".join(f'<a href="{href}">{target}</a>' for href, target in links.items())
        script_tag = format_script_tag(consent=False)
        head = f'<title>{page}</title><link rel="stylesheet" href="/style.css">{script_tag}'
        files[page[1:] + "index.html" * page.endswith("/")] = f"<!doctype html>{head}{body}"
    locations = "".join(f"<url><loc>{page}</loc></url>" for page in site)
    return files | {"sitemap.xml": f"<urlset>{locations}</urlset>"}


@dataclass
class _Window:
    tab: Tab
    history: list = field(default_factory=list)  # Indices of steps.
    history_index: int = -1


class Recording(NamedTuple):
    """Each visitor's steps, and a directory with combined.log, common.log and links.csv."""

    journeys: list[list[Step]]
    directory: Path


def record_browser_traffic(output_directory, seed, visitors, step_count=25):
    """Serve a site with nginx, send visitors through it one after another, and then crawl it."""
    site = generate_site(seed)
    with serve_site(build_site_files(site), NGINX_RULES) as server:
        with launch_chromium() as browser:
            journeys = [
                run_journey(browser, server, site, f"{seed} {n}", step_count) for n in range(visitors)
            ]
        for name in ("combined.log", "common.log"):
            shutil.copy(server.directory / name, output_directory)
        footpath.site_links(server.url, rate=1000).write_csv(output_directory / "links.csv")
    return Recording(journeys, output_directory)


def run_journey(browser, server, site, seed, step_count):
    """Take one visitor through `step_count` steps, and return them."""
    rng = random.Random(seed)
    steps = []
    with open_visitor_tab(browser, server) as first_tab:
        windows = [window := _Window(first_tab)]
        while len(steps) < step_count:
            action = rng.choices(list(ACTIONS), list(ACTIONS.values()))[0] if steps else "type"
            first_line, parent, repeats = len(server.read_log_lines()), None, None
            current_step = window.history[window.history_index] if steps else None
            if action == "switch tab":
                window = rng.choice(windows)
                continue
            if action in ("back", "forward", "reload"):
                delta = {"back": -1, "forward": 1, "reload": 0}[action]
                if not 0 <= window.history_index + delta < len(window.history):
                    continue
                window.tab.traverse_history(delta) if delta else window.tab.reload()
                window.history_index += delta
                page = steps[repeats := window.history[window.history_index]].page
            else:
                target_window = window
                if action == "type":
                    pages = [page for page in site if not steps or page != steps[current_step].page]
                    window.tab.navigate(
                        page := "/" if not steps and rng.random() < 0.5 else rng.choice(pages)
                    )
                else:
                    href, page = _choose_link(site[steps[current_step].page], steps, rng)
                    parent = current_step
                    if action == "click":
                        window.tab.click(href)
                    else:
                        windows.append(target_window := _Window(window.tab.open_in_new_tab(href)))
                target_window.history_index += 1
                target_window.history[target_window.history_index :] = [len(steps)]
            steps.append(Step(action, page, parent, repeats, _was_requested(server, first_line, page)))
    return steps


def _choose_link(links, steps, rng):
    """People prefer pages that they have not seen, and sometimes go to one again."""
    visited_pages = {step.page for step in steps}
    return rng.choices(list(links.items()), [1 if page in visited_pages else 5 for page in links.values()])[0]


def _was_requested(server, first_line, page):
    wait_until(
        lambda: any("px.gif" in line for line in server.read_log_lines()[first_line:]),
        "the tracker's request",
    )
    return any(line.split()[6].partition("?")[0] == page for line in server.read_log_lines()[first_line:])
