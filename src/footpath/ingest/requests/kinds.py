"""The prior kind of a request, from its URL and from the headers that some servers log.

`ingest.learning` revises the kinds PAGE and ENDPOINT from evidence in the log.
"""

import re

import numpy as np
import polars as pl

from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import BoolArray, UInt8Array, build_lookup_table
from footpath.urls.columns import transform_matching
from footpath.urls.page_names import PageNaming, split_targets

PAGE, DOCUMENT, AUDIO, LOGIN, ADMIN = range(5)
STYLE, SCRIPT, MEDIA, ICON, ROBOTS_TXT, MACHINE, PROBE, BACKGROUND, TRACKER = range(5, 14)
PAGE_DATA = 14
ENDPOINT = 15  # Like MACHINE, but some sites have pages with such names.
NAVIGATION, SCRIPTED, FRAME = range(16, 19)  # Only headers show these.
IS_NAVIGABLE = build_lookup_table(PAGE, DOCUMENT, AUDIO, LOGIN, ADMIN)
PREFETCH_FLAG = 0x80  # Combined with the kind that a request's headers show.


def _match_extension(extensions: str) -> str:
    return rf"\.(?:{'|'.join(extensions.split())})$"


def _match_segment(names: str) -> str:
    return rf"/(?:{'|'.join(names.split())})(?:/|$)"


def _match_parameter(names: str) -> str:
    return rf"(?:^|&)(?:{'|'.join(names.split())})(?:[=&]|$)"


# Java frameworks serve resources through the servlet that has the pages' extension, as in faces.js.xhtml.
_SERVLET_SUFFIX = r"\.([a-zA-Z0-9]{2,11})\.(?:xhtml|jsf|faces|seam)$"
# The first rule that matches the path, in any letter case, decides.
_BY_PATH = (
    (PAGE, r"^/wiki/(?:[^/]+\.js|[^/:]+:[^/]+)$|/(?:tags?|topics?|category)/[^/]+\.js$"),
    (ICON, r"/(?:favicon|apple-touch-icon)[^/]*$"),
    (STYLE, _match_extension("css") + r"|/load-styles\.php$"),
    (SCRIPT, _match_extension("js mjs wasm") + r"|/(?:load(?:-scripts)?\.php|(?:web|script)resource\.axd)$"),
    (
        MEDIA,
        _match_extension(
            "png jpe?g gif svgz? webp avif ico bmp tiff? xbm apng heic jxl cur htc woff2? ttf otf eot map"
        ),
    ),
    (MEDIA, _match_extension("mp4 m4v m4s webm ogv mov mpe?g flv swf m3u8 mpd ts vtt glb gltf pbf mvt")),
    (MEDIA, r"/_(?:next|vercel)/(?:image|static/)|^/cdn-cgi/|/(?:tim)?thumb\.php$|/rails/active_storage/"),
    (ROBOTS_TXT, r"^/robots\.txt$"),
    (MACHINE, r"/\.well-known/|^/(?:ads|app-ads|humans|security|llms)\.txt$"),
    (
        PROBE,
        r"^/\.|/\.(?:git|svn|ht[ap]|aws|ssh|env|ds_store)|/phpinfo\.php$|/wp-config|/vendor/phpunit/|"
        + _match_extension("bak old swp env"),
    ),
    (BACKGROUND, r"/(?:admin-ajax|async-upload|matomo|piwik)\.php$|[/.]ajax\.php$"),
    (BACKGROUND, _match_segment(r"ajax socket\.io sockjs signalr _blazor livewire")),
    (
        MACHINE,
        _match_extension("xml xsl rss rdf atom json jsonld webmanifest xml\\.gz ics")
        + r"|/sitemap[^/]*\.txt$",
    ),
    (
        MACHINE,
        r"/(?:xmlrpc|wp-cron|cron|api|feed|rss|wp-trackback|wp-(?:rss2?|atom|rdf|commentsrss2))\.php(?:/|$)",
    ),
    (MACHINE, r"/(?:feed|rss2?|atom|trackback)/(?:rss2?|atom|rdf)/?$|/info/refs$|/git-upload-pack$"),
    (
        MACHINE,
        _match_segment("wp-json oembed") + r"|^/(?:healthz|livez|readyz|server-status|nginx_status)/?$",
    ),
    (ENDPOINT, r"/(?:feed|rss2?|atom|trackback)/?$|/graphql(?:/|$)|^/api/[^.]*$|/api/v[0-9]+/[^.]*$"),
    (ENDPOINT, r"^/(?:health[-_]?check|metrics)/?$"),
    (LOGIN, r"/(?:wp-login|log[-_]?[io]n|sign[-_]?in)(?:\.[a-z]{2,4})?/?$|^/administrator/(?:index\.php)?$"),
    (
        ADMIN,
        _match_segment("wp-admin phpmyadmin")
        + r"|^/(?:admin|administrator|ghost|typo3|umbraco)(?:/|\.php|$)",
    ),
    (AUDIO, _match_extension("mp3 m4a ogg opus flac wav aac")),
    (
        DOCUMENT,
        _match_extension(
            "pdf docx? xlsx? pptx? ppsx? od[tsp] rtf txt csv epub ps zip rar 7z gz tgz bz2 xz tar"
        ),
    ),
    (DOCUMENT, _match_extension("exe msi dmg pkg deb rpm apk iso jar")),
)
_BY_QUERY = (
    (
        BACKGROUND,
        _match_parameter("relatedposts infinity wc-ajax ajax _ajax _wrapper_format wordfence_[a-z]+"),
    ),
    (BACKGROUND, r"(?:^|&)callback=(?:jQuery|jsonp)|(?:^|&)_=[0-9]{13}(?:&|$)"),
    (MACHINE, _match_parameter("feed flav rest_route rsd") + r"|(?:^|&)format=(?:feed|rss|atom|json)(?:&|$)"),
    (STYLE, _match_parameter("custom-css sccss")),
)
# The response's type, or else the Sec-Fetch-Dest header.
_BY_CONTENT = (
    (STYLE, r"^(?:style|text/css)"),
    (SCRIPT, r"script|worker"),
    (MEDIA, r"^(?:image|font|video|track)"),
    (MACHINE, r"^(?:manifest|(?:application|text)/(?:(?:rss|atom)\+)?xml)"),
    (BACKGROUND, r"^(?:report|text/event-stream|text/x-component)|json"),
    (NAVIGATION, r"^document"),
    (SCRIPTED, r"^empty"),
    (FRAME, r"^(?:i?frame|fencedframe|embed|object)"),
)


def is_tracker_request(targets: pl.Series) -> pl.Series:
    """Return whether each target is a request of the tracker."""
    return targets.str.contains(r"/px\.gif\?.*_vID")


def classify_targets(path: pl.Series, query: pl.Series) -> UInt8Array:
    """Return the kind of each target."""
    path = transform_matching(path, _SERVLET_SUFFIX, lambda paths: paths.str.replace(_SERVLET_SUFFIX, ".$1"))
    kinds = _apply_first_rule(path, _BY_PATH)
    if query.count():
        by_query = _apply_first_rule(query, _BY_QUERY)
        kinds = np.where((by_query != PAGE) & (IS_NAVIGABLE[kinds] | (kinds == ENDPOINT)), by_query, kinds)
    return kinds


def classify_headers(texts: pl.Series) -> UInt8Array:
    """Return the kind that each `purpose?content` shows, with `PREFETCH_FLAG` added if the purpose says so."""
    purpose, content = texts.str.splitn("?", 2).struct.unnest()
    kinds = _apply_first_rule(content, _BY_CONTENT)
    is_prefetch = purpose.str.contains("(?i)prefetch|prerender|preview").to_numpy()
    kinds[is_prefetch] |= PREFETCH_FLAG
    return kinds


def is_viewable(kinds: UInt8Array, keep_admin: bool) -> BoolArray:
    """Return whether a request of each kind can be a view."""
    return np.asarray(IS_NAVIGABLE[kinds] & (keep_admin | (kinds != ADMIN)))


def is_view(targets: pl.Series, options: ReadOptions) -> pl.Series:
    """Return whether a person's request for each target would be a view."""
    kinds = classify_targets(*split_targets(targets, PageNaming.from_options(options)))
    return pl.Series(is_viewable(kinds, options.keep_admin))


def _apply_first_rule(texts: pl.Series, rules: tuple[tuple[int, str], ...]) -> UInt8Array:
    """Most texts are pages and match no rule, so one pass over all rules excludes them first."""
    kinds = np.zeros(len(texts), np.uint8)
    rows = texts.str.contains(_ignore_case("|".join(rule for _, rule in rules))).arg_true()
    for kind, rule in rules:
        if not len(rows):
            break
        is_match = texts.gather(rows).str.contains(_ignore_case(rule))
        kinds[rows.filter(is_match).to_numpy()] = kind
        rows = rows.filter(~is_match)
    return kinds


def _ignore_case(rule: str) -> str:
    """Unicode case folding compiles slowly, so it is off except in negated classes, which require Unicode."""
    return "(?i-u:" + re.sub(r"\[\^.*?\]", r"(?u-i:\g<0>)", rule) + ")"
