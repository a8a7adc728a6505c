"""The device type, browser family and operating system of User-Agent strings.

Only families are reported, so product tokens suffice. A full parser such as ua-parser takes longer to load its
rules than footpath takes to read a small log.
"""

import polars as pl

# In each table, the first name with a token in the agent applies.
_BROWSERS = {
    "Facebook": "FBAN/ FBAV/ FB_IAB/",
    "Instagram": "Instagram",
    "LinkedIn": "LinkedInApp",
    "TikTok": "musical_ly BytedanceWebview",
    "WeChat": "MicroMessenger/",
    "Google App": "GSA/",
    "Edge": "Edg/ Edge/ EdgA/ EdgiOS/",
    "Opera": "OPR/ OPiOS/ OPT/ OPX/ Opera",
    "Samsung Internet": "SamsungBrowser/",
    "Yandex Browser": "YaBrowser/ YaSearchBrowser/",
    "DuckDuckGo": "DuckDuckGo/ Ddg/",
    "Vivaldi": "Vivaldi/",
    "Brave": "Brave",
    "UC Browser": "UCBrowser UCWEB",
    "QQ Browser": "QQBrowser/",
    "Huawei Browser": "HuaweiBrowser/",
    "Mi Browser": "MiuiBrowser/",
    "Whale": "Whale/",
    "Silk": "Silk/",
    "Internet Explorer": "MSIE Trident/",
    "Firefox": "Firefox/ FxiOS/ Iceweasel/",
    "Chrome": "Chrome/ CriOS/ Chromium/",
    "Android Browser": "Android",
    "Safari": "Safari/ iPhone iPad",
}
_SYSTEMS = {
    "Windows Phone": "IEMobile WPDesktop",
    "HarmonyOS": "HarmonyOS OpenHarmony",
    "Android": "Android",
    "iOS": "iPhone iPad iPod CriOS/ FxiOS/ EdgiOS/",
    "Windows": "Windows Win98 Win95 WinNT",
    "ChromeOS": "CrOS",
    "macOS": "Macintosh Mac_PowerPC",
    "BlackBerry": "BlackBerry BB10",
    "KaiOS": "KAIOS/",
    "BSD": "FreeBSD OpenBSD NetBSD",
    "Linux": "Linux Ubuntu",
}
# Android tablets are the Android devices without `Mobile`.
_DEVICE_RULES = (
    ("tablet", "iPad Kindle Silk/ PlayBook Tablet;"),
    ("mobile", "Mobi iPhone iPod BlackBerry MIDP Symbian UCWEB Mini/"),
    ("tablet", "Android"),
    ("desktop", "Windows Win98 Win95 WinNT Macintosh Mac_PowerPC CrOS X11 Linux"),
)


def parse_browsers(agents: pl.Series) -> pl.Series:
    """Return the browser family of each of `agents`, or null."""
    return _apply_first_rule(agents, tuple(_BROWSERS.items()))


def parse_systems(agents: pl.Series) -> pl.Series:
    """Return the operating system of each of `agents`, or null."""
    return _apply_first_rule(agents, tuple(_SYSTEMS.items()))


def parse_devices(agents: pl.Series) -> pl.Series:
    """Return `desktop`, `mobile`, `tablet` or null for each of `agents`."""
    return _apply_first_rule(agents, _DEVICE_RULES)


def _apply_first_rule(agents: pl.Series, rules: tuple[tuple[str, str], ...]) -> pl.Series:
    """Each rule is a name and its tokens. All tokens are searched for in one pass."""
    rule_by_token = {token: index for index, (_, tokens) in enumerate(rules) for token in tokens.split()}
    matches = agents.str.extract_many(list(rule_by_token), overlapping=True)
    rule_indices = matches.cast(pl.List(pl.Enum(list(rule_by_token)))).to_physical().list.min()
    return pl.Series([rules[index][0] for index in rule_by_token.values()]).gather(rule_indices)
