"""Masks a raw log line of any format. A field is shown only if its name and its form are known to be safe."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from footpath.urls.masking.pages import mask_secrets
from footpath.urls.masking.text import mask_hosts, mask_text

_HIDDEN = "*"
_MAX_NESTING = 2  # Of lines inside a JSON string.

# The patterns are compiled on first use, by the cache of `re`. Key names are compared without punctuation.
_SAFE_KEY = (
    r"(?:http|request|req|response|resp|upstream|downstream|origin|client|edge|cs|sc|x)*"
    r"(?:time(?:stamp|local|iso8601|taken)?|ts|date(?:time)?|start(?:time|utc|local)?|(?:end|receive)timestamp|msec"
    r"|method|verb|status(?:code)?|proto(?:col)?|scheme|version|level|stream|ur[il](?:stem|query)?|path|original"
    r"|request(?:line)?|req|query(?:string)?|args|referr?er|(?:user)?agent|ua|(?:body)?bytes(?:sent)?|size|length"
    r"|duration|latency|contenttype|secfetch[a-z]+|(?:sec)?purpose|port|service|connect)"
)
_HOST_KEY = r"(?:http|request|req|client|cs|x)*(?:v?host(?:header)?|servername|domain|authority)"
_LINE_KEY = "log|message|msg|textpayload"
_DATE = r"[0-9]{1,4}[/.-](?:[0-9]{1,2}|[^\W\d_]{3,5}\.?)[/.-][0-9]{2,4}"
_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?(?:Z|UTC|GMT|[+-][0-9:]{2,5}))?"
_SAFE_VALUE = (
    rf"-?|{_DATE}(?:[T: ]{_CLOCK})?|{_CLOCK}|[+-]?[0-9]{{1,8}}(?:\.[0-9]+)?(?:[mun]?s)?|1[0-9]{{9}}\.[0-9]+"
    r"|GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|CONNECT|TRACE|PROPFIND|(?:HTTP/|TLSv)[0-9.]+|https?|HIT|MISS"
    r"|(?:text|image|application|font|video|audio)/[a-z.+-]+(?:; ?charset=[\w-]+)?|document|empty|prefetch"
    r"|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|:address|\*"
)
_IP_ADDRESS = (
    r"\[?(?:[0-9]{1,3}(?:\.[0-9x]{1,3}){3}|(?:[0-9A-Fa-f]{0,4}:){2,7}[0-9A-Fa-f.]*)\]?(?::[0-9]+)?,?"
)
_AGENT = (
    r"(?!Bearer|Basic)[A-Za-z][\w .+-]{0,40}/v?[0-9][0-9.]{0,14}(?:[ +;(%].*)?|.*(?i:bot|spider|crawler)\b.*"
)
_STRING = r'"(?:[^"\\]|\\.)*(?:"|\\?$)'


def mask_log_line(line: str, depth: int = 0) -> str:
    """Return `line` with `*` or a placeholder for each field that may be personal. It may be truncated."""
    if not re.search(r'[0-9=":@\t]', line):  # Prose or a header, which no format would log.
        return _mask_words(re.sub(r"(?i)\b(user(?:name)?|pass\w*|token|secret|basic) +\S+", r"\1 *", line))
    if match := re.search(r'\{\s*"', line):
        return _mask_fields(line[: match.start()]) + _mask_json(line[match.start() :], depth)
    if re.match(r"[\w.-]+:[^\t]*\t[\w.-]+:", line) and not re.match(_CLOCK, line):  # LTSV.
        return re.sub(r"([\w.-]+:)?([^\t]*)", _mask_labeled_field, line)
    # The client, ident and user of the Common Log Format, and the user that follows IIS's port.
    line = re.sub(r'\S+ \S+ [^\["]{1,80}? (\[\d+/\w+/)', r":address - * \1", line, count=1)
    return _mask_fields(re.sub(rf"( (?:80|443) )[^\s-]\S*( {_IP_ADDRESS} )", r"\1*\2", line))


def _mask_labeled_field(match: re.Match[str]) -> str:
    label, value = match[1] or "", match[2]
    return label + (_mask_value(value) if label == "host:" else _mask_named_value(label, value, _MAX_NESTING))


def _mask_json(text: str, depth: int) -> str:
    """A value belongs to the last key before it, so truncated documents need no special case."""
    key = ""

    def mask_item(match: re.Match[str]) -> str:
        nonlocal key
        if match[2]:
            key = match[1]
            return (key if re.fullmatch(r'"@?[A-Za-z_][\w.()-]{0,14}"', key) else _mask_words(key)) + match[2]
        if match[0] in ("true", "false", "null"):
            return match[0]
        return _mask_quoted(match[0], partial(_mask_named_value, key, depth=depth))

    return re.sub(rf'({_STRING})(\s*:)?|[^\s"{{}}\[\],:]+', mask_item, text)


def _mask_quoted(text: str, mask: Callable[[str], str]) -> str:
    if not text.startswith('"'):
        return mask(text)
    content = text[1:].removesuffix('"')
    unescaped = re.sub(r'\\(["/])', r"\1", content).replace(r"\u0026", "&").removesuffix(r"\n")
    return '"' + mask(unescaped).replace('"', r"\"") + text[1 + len(content) :]


def _mask_named_value(key: str, value: str, depth: int) -> str:
    key = re.sub("[^a-z0-9]", "", key.lower().rpartition(".")[2])
    if re.fullmatch(_LINE_KEY, key) and depth < _MAX_NESTING and re.search("HTTP/|status", value):
        return mask_log_line(value, depth + 1)
    if re.fullmatch(_HOST_KEY, key) and re.fullmatch(r"[\w.:\[\]-]+", value):
        return _mask_host(value)
    if not re.fullmatch(_SAFE_KEY, key):
        return value if value in ("", "-") else ":address" if re.fullmatch(_IP_ADDRESS, value) else _HIDDEN
    if key.endswith(("agent", "ua")):
        return _mask_agent(value)
    is_time = re.search("time|date|^ts$", key) and re.fullmatch(
        r"[0-9]{1,19}(?:\.[0-9]+)?|[\w ,:+/.-]{,20}\d:\d\d.{,12}", value
    )
    return value if is_time else _mask_value(value)


def _mask_fields(text: str) -> str:
    """Mask fields that white space, commas or bars separate. They may be quoted, bracketed or `key=value`."""

    def mask_field(match: re.Match[str]) -> str:
        if match["key"]:
            mask = partial(_mask_named_value, match["key"], depth=_MAX_NESTING)
            return _mask_words(match["key"]) + "=" + _mask_quoted(match["value"], mask)
        if match["bracketed"] is not None:
            return f"[{_mask_value(match['bracketed'])}]"
        return _mask_quoted(match[0], _mask_value)

    field = (
        rf'(?P<key>[A-Za-z_][\w.-]{{0,30}})=(?P<value>{_STRING}|\S*)|{_STRING}|\[(?P<bracketed>[^\]"]*)\](?!:)'
        r'|Mozilla/[^\s"]*|[^\s",|]+'
    )
    return re.sub(field, mask_field, text)


def _mask_value(value: str) -> str:
    """Return `value` if its form is safe, masked if it is a request, URL or agent, and otherwise `*`."""
    if re.fullmatch(_SAFE_VALUE, value):
        return value
    if re.fullmatch(_IP_ADDRESS, value):
        return ":address"
    if match := re.fullmatch(r"([A-Z]{3,9} )(.*?)( HTTP/[0-9.]*)?", value):
        return _mask_value(match[1][:-1]) + " " + _mask_url(match[2]) + (match[3] or "")
    return _mask_agent(value) if re.fullmatch(_AGENT, value) and "=" not in value[:20] else _mask_url(value)


def _mask_url(url: str) -> str:
    match = re.fullmatch(r"(?:([a-z-]+://)(?:[^/]*@)?([^/?#]*))?(/[^?;#]*)?(.*)", url, re.DOTALL)
    if not match or not (match[1] or match[3]):
        return _HIDDEN
    origin = match[1] + _mask_host(match[2]) if match[1] else ""
    path = re.sub("(=|%3[Dd]).*", r"\1*", match[3] or "", count=1)
    query = re.sub(r"([?&;#])(?:([A-Za-z_][\w.\[\]-]{0,14}=)?[^&]*)", r"\1\2*", match[4])
    return origin + mask_secrets(pl.Series([path])).item() + query  # type: ignore[no-any-return]


def _mask_agent(agent: str) -> str:
    """Product versions resemble IP addresses, so they are left out of the text that is masked."""
    parts = re.split(r"((?:(?<=[A-Za-z])/|rv:)[0-9]+(?:\.[0-9]+)+(?=$|[ +;)%]))", agent)
    parts[::2] = mask_text(pl.Series(parts[::2]))
    return "".join(parts)


def _mask_host(host: str) -> str:
    return mask_hosts(pl.Series([host])).item()  # type: ignore[no-any-return]


def _mask_words(text: str) -> str:
    return mask_text(pl.Series([text])).item()  # type: ignore[no-any-return]
