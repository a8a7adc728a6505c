"""Classifies User-Agent strings as browsers, declared robots or other programs."""

import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from footpath.runtime.arrays import UInt8Array, build_lookup_table

# An UNKNOWN agent may be an in-app browser's, so its visitor is judged by behaviour.
BROWSER, ANDROID_CHROME, FIREFOX, BLANK, PROGRAM, DECLARED, UNKNOWN = range(7)
IS_ROBOT = build_lookup_table(PROGRAM, DECLARED)

# Words with which unlisted robots identify themselves. "Cubot" is exempt: it is a phone brand.
_ROBOT_WORDS = (
    r"(?:[^uU ]|[^cC ][uU]|^| )(?:bot|Bot|BOT)(?:[^a-zA-Z]|$)|[cC]rawl|[sS]pider|[sS]craper|[mM]onitor|[fF]etcher"
    r"|[sS]canner|[cC]hecker|[hH]eadless|Lighthouse|[pP]review|https?:|www\.|@[a-z]+\.[a-z]"
)
_BROWSERS = (
    r'^\\?["\']?(?:Mozilla/|Opera|Lynx/|w3m/|E?Links[ /]|Dillo/|NetSurf/|UCWEB|MQQBrowser|BlackBerry|Nokia|SAMSUNG'
    r"|DoCoMo|NCSA.Mosaic)"
)
# HTTP libraries, which display no page.
_PROGRAMS = (
    r"^Mozilla/[0-9.]+ \(compatible;? ?\)$|PowerShell|WinHttp|Indy Library"
    r"|^(?:Java|Dalvik|Dart|Ruby|node|PHP|Python|Postman|WordPress)"
)
# The list of crawlers names some apps for their link previews, although people also browse in them.
_WEB_VIEWS = r"; wv\)|FBAN/|FB_IAB/|MetaIAB"
_ANDROID_CHROME = r"^Mozilla/5\.0 \(Linux; Android 10; K\) .*\) Chrome/[0-9.]+ (?:Mobile )?Safari/537\.36$"


def decode_agents(agents: pl.Series) -> pl.Series:
    """Return `agents` with their spaces restored."""
    decoded = agents.str.replace_many(["%2520", "%20", "+"], [" "] * 3)  # W3C logs encode spaces.
    return agents.zip_with(agents.str.contains(" ", literal=True), decoded)


def classify_agents(agents: pl.Series) -> UInt8Array:
    """Return the class of each agent. An empty one, from a format without agents, counts as a browser."""
    agents = decode_agents(agents)
    names, patterns = _load_robot_patterns()
    is_listed = agents.str.contains(patterns) | agents.str.contains_any(names)
    is_declared = agents.str.contains(_ROBOT_WORDS) | (is_listed & ~agents.str.contains(_WEB_VIEWS))
    is_browser = agents.str.contains(_BROWSERS) & ~is_listed
    length = agents.str.len_bytes().to_numpy()
    is_firefox = is_browser & agents.str.contains("Firefox/", literal=True)
    conditions = [
        length == 0,
        length == 1,
        is_declared.to_numpy(),
        agents.str.contains(_PROGRAMS).to_numpy(),
        is_firefox.to_numpy(),
        agents.str.contains(_ANDROID_CHROME).to_numpy(),
        is_browser.to_numpy(),
    ]
    return np.select(
        conditions, [BROWSER, BLANK, DECLARED, PROGRAM, FIREFOX, ANDROID_CHROME, BROWSER], UNKNOWN
    ).astype(np.uint8)


@cache
def load_robot_list() -> list[dict[str, Any]]:
    """Return the entries of the crawler-user-agents package.

    Importing it would decode them in the locale's encoding, which fails under ASCII.
    """
    package = find_spec("crawleruseragents")
    assert package and package.origin
    return list(json.loads(Path(package.origin).with_name("crawler-user-agents.json").read_bytes()))


@cache
def _load_robot_patterns() -> tuple[list[str], str]:
    """Return the list's literal patterns, which compile far faster as literals, and a regex of the rest."""
    literal = re.compile(r"(?:[^\\.\[\]()|^$*+?{}]|\\\W)+")
    patterns = [robot["pattern"] for robot in load_robot_list()]
    names = [re.sub(r"\\(\W)", r"\1", pattern) for pattern in patterns if literal.fullmatch(pattern)]
    return names, "|".join(pattern for pattern in patterns if not literal.fullmatch(pattern))
