"""The applications that can be recorded, and the truth about their URLs."""

import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote, unquote

from bench.applications import node, php, rendered
from bench.applications.content import generate_content


class Application(NamedTuple):
    # Takes a persistent build directory and a temporary one, and yields nginx `location` blocks while it serves.
    serve: Callable
    # The URLs of entry pages, as templates over the fields of a topic or an article.
    topic_url: str = "/topics/{slug}"
    article_url: str = "/articles/{slug}"
    # The query parameters that choose the page.
    page_parameters: tuple[str, ...] = ()
    # Matches the decoded links that visitors do not follow, such as feeds and login forms.
    excluded_links: str | None = None

    def list_entries(self):
        """Return the URLs of the hubs, with the home page first, and those of the articles."""

        def format_urls(template, items):
            return [
                template.format(**item, wiki_title=quote(item["title"].replace(" ", "_"))) for item in items
            ]

        content = generate_content()
        hubs = ["/", *format_urls(self.topic_url, content["topics"])]
        return hubs, format_urls(self.article_url, content["articles"])

    def is_excluded(self, url):
        return bool(self.excluded_links and re.search(self.excluded_links, unquote(url)))


APPLICATIONS = {
    "frames": Application(rendered.serve_frames, "/list.php?cat={id}", "/item.php?id={id}", ("cat", "id")),
    "turbo": Application(rendered.serve_turbo),
    "sveltekit": Application(node.serve_sveltekit),
    "nextjs": Application(node.serve_nextjs),
    "nuxt": Application(node.serve_nuxt),
    "wordpress": Application(
        php.serve_wordpress,
        "/?cat={id}",
        "/?p={id}",
        ("p", "page_id", "cat", "author", "paged"),
        r"wp-login|wp-admin|feed=|replytocom",
    ),
    "mediawiki": Application(
        php.serve_mediawiki,
        "/index.php?title=Category:{wiki_title}",
        "/index.php?title={wiki_title}",
        ("title", "action", "oldid", "diff"),
        r"Special:(?!RecentChanges$|WhatLinksHere/[^&]*$|SpecialPages$)|redlink=|feed=|action=(?!history$|info$)|"
        r"api\.php|index\.php\?title=Special:\w+&",
    ),
}
