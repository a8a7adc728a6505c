"""Names the source of a visit and its channel, from a referring host or from a `utm_source` tag."""

import polars as pl

from footpath.urls.hosts import get_site_names, is_search_engine

CHANNELS = ("direct", "search", "social", "ai", "email", "paid", "referral", "internal")

# By channel and source name: domains, each with its subdomains, then the IDs of Android apps and the usual
# `utm_source` values. `*` stands for any country's suffix. The longest matching domain wins.
_KNOWN_SOURCES = {
    "ai": {
        "ChatGPT": "chatgpt.com chat.openai.com com.openai.chatgpt openai",
        "Claude": "claude.ai com.anthropic.claude",
        "Copilot": "copilot.microsoft.com copilot.com copilot.cloud.microsoft edgeservices.bing.com",
        "DeepSeek": "chat.deepseek.com",
        "Duck.ai": "duck.ai",
        "Gemini": "gemini.google.com bard.google.com",
        "Grok": "grok.com",
        "Kimi": "kimi.com kimi.moonshot.cn",
        "Meta AI": "meta.ai",
        "Mistral": "chat.mistral.ai",
        "NotebookLM": "notebooklm.google.com",
        "Perplexity": "perplexity.ai ai.perplexity.app.android",
        "Phind": "phind.com",
        "Poe": "poe.com",
        "Qwen": "chat.qwen.ai",
        "You.com": "you.com",
    },
    "email": {
        "Fastmail": "app.fastmail.com",
        "Gmail": "mail.google.com com.google.android.gm",
        "Mailchimp": "mailchi.mp list-manage.com campaign-archive.com",
        "Outlook": "outlook.live.com outlook.office.com outlook.office365.com mail.live.com",
        "Proton Mail": "mail.proton.me",
        "Yahoo Mail": "mail.yahoo.*",
    },
    "search": {
        "Baidu": "baidu.com",
        "Bing": "bing.com",
        "Brave": "search.brave.com",
        "DuckDuckGo": "duckduckgo.com",
        "Ecosia": "ecosia.org",
        "Google": "google.* com.google.android.googlequicksearchbox adwords",
        "Kagi": "kagi.com",
        "Naver": "search.naver.com",
        "Qwant": "qwant.com",
        "Seznam": "search.seznam.cz",
        "Sogou": "sogou.com",
        "Startpage": "startpage.com",
        "Yahoo": "search.yahoo.*",
        "Yandex": "yandex.* ya.ru",
    },
    "social": {
        "Bluesky": "bsky.app",
        "Discord": "discord.com discordapp.com",
        "Facebook": "facebook.com fb.me messenger.com com.facebook.katana fb",
        "Hacker News": "news.ycombinator.com hackernews hn",
        "Instagram": "instagram.com com.instagram.android ig",
        "LinkedIn": "linkedin.com lnkd.in com.linkedin.android",
        "Lobsters": "lobste.rs",
        "Mastodon": "mastodon.social mastodon.online",
        "Pinterest": "pinterest.* pin.it com.pinterest",
        "Quora": "quora.com",
        "Reddit": "reddit.com redd.it com.reddit.frontpage",
        "Slack": "app.slack.com com.slack",
        "Snapchat": "snapchat.com",
        "Telegram": "t.me web.telegram.org org.telegram.messenger",
        "Threads": "threads.net threads.com",
        "TikTok": "tiktok.com",
        "Tumblr": "tumblr.com",
        "VK": "vk.com vk.ru",
        "Weibo": "weibo.com weibo.cn",
        "WhatsApp": "whatsapp.com wa.me com.whatsapp",
        "X": "x.com twitter.com t.co com.twitter.android twitter",
        "YouTube": "youtube.com youtu.be com.google.android.youtube",
        "Zhihu": "zhihu.com",
    },
}
_ROWS = [
    (key, name, channel)
    for channel, sources in _KNOWN_SOURCES.items()
    for name, keys in sources.items()
    for key in {name.lower(), *keys.split()}
]
_NAME_BY_KEY = {key: name for key, name, _ in _ROWS}
_CHANNEL_BY_NAME = {name: channel for _, name, channel in _ROWS}
_COUNTRY_SUFFIX = r"\.(?:com?\.[a-z]{2}|com|[a-z]{2})$"
_MAX_DOMAIN_LABELS = 4
# Other services of a search engine's company, whose pages link to a site as any other page does.
_OTHER_SERVICE = (
    r"^(?:accounts?|login|pay|docs|drive|sites|groups|calendar|meet|chat|classroom|keep|play|support"
    r"|developers|cloud|tieba|baike|zhidao|blog|cafe|finance|news)\."
)
_EMAIL_SOURCE = r"^(?:web)?mail\.|(?:^|[ _-])(?:e-?mail|newsletter)s?(?:$|[ _-])"


def classify_sources(sources: pl.Series) -> pl.DataFrame:
    """Return the `source_name` and `channel` of each of `sources`, which are hosts or `utm_source` values.

    An unknown source keeps its own name, without `www.`, and has the channel `referral`.
    """
    key, known_name = pl.col("key"), pl.col("known_name")
    # A bare word is a tag, so the last label of a host is never looked up alone.
    domains = [
        key.str.extract(rf"(?:^|\.)((?:[^.]+\.){{{label_count - 1}}}[^.]+)$")
        for label_count in range(_MAX_DOMAIN_LABELS, 1, -1)
    ]
    brand_key = key.str.replace(_COUNTRY_SUFFIX, ".*")
    brands = [brand_key.str.extract(rf"(?:^|\.)((?:[^.]+\.){{{count}}}\*)$") for count in (2, 1)]
    names = (name.replace_strict(_NAME_BY_KEY, default=None) for name in [key, *domains, *brands])
    frame = pl.DataFrame({"key": sources.str.to_lowercase()}).with_columns(known_name=pl.coalesce(names))
    known_channel = known_name.replace_strict(_CHANNEL_BY_NAME, default=None)
    is_email = key.str.contains(_EMAIL_SOURCE)
    is_other_service = key.str.contains(_OTHER_SERVICE) | is_email
    frame = frame.with_columns(pl.when((known_channel != "search") | ~is_other_service).then(known_name))
    return frame.select(
        source_name=known_name.fill_null(get_site_names(sources)),
        channel=pl.coalesce(
            known_channel,
            pl.when(is_email).then(pl.lit("email")),
            pl.when(is_search_engine(frame["key"]) & ~is_other_service).then(pl.lit("search")),
            pl.when(key.is_not_null()).then(pl.lit("referral")),
        ),
    )
