"""Masks what has a known syntax: e-mail and IP addresses, credentials, and phone and card numbers.

Each rule has a cheap trigger, so that its larger regexes are compiled only if some text needs them.
Polars has no lookaround, so the characters around a match are captured and written back.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from footpath.urls.columns import replace_rows, transform_matching
from footpath.urls.masking.tokens import find_tokens


class Rule(NamedTuple):
    trigger: str  # A regex that matches every text that `mask` changes.
    mask: Callable[[pl.Series], pl.Series]


def apply_rules(texts: pl.Series, rules: Sequence[Rule]) -> pl.Series:
    """Return `texts` after each of `rules` in turn."""
    for rule in rules:
        texts = transform_matching(texts, rule.trigger, rule.mask)
    return texts


def _match_any(words: str) -> str:
    return f"(?i-u:{'|'.join(words.split())})"


def _match_escaped(character: str) -> str:
    """Return a regex for `character`, also percent-encoded any number of times."""
    return f"(?:{pl.escape_regex(character)}|%(?:25)*(?i-u:{ord(character):02X}))"


def _replace_all(pattern: str, replacement: str, texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(pattern, replacement)


def _replace_delimited(pattern: str, replacement: str, texts: pl.Series) -> pl.Series:
    """Two matches may share a delimiter, which one pass consumes."""
    return texts.str.replace_all(pattern, replacement).str.replace_all(pattern, replacement)


_COLON, _EQUALS, _PLUS = map(_match_escaped, ":=+")
_ESCAPE = "%(?:25)*[0-9A-Fa-f]{2}"
_START, _END = f"(^|{_ESCAPE}|[^0-9A-Za-z%])", "($|[^0-9A-Za-z])"

# E-mail addresses.
_GAP = r"(?:[ +_-]|%20)"
_OPEN, _CLOSE = r"(?:[(\[{]|%28|%5b|%7b)", r"(?:[)\]}]|%29|%5d|%7d)"
_AT_SIGN = r"@|%(?:25)*40|%ef%bc%a0|&#0*64;|&#x40;|%26%230*64%3b|(?:\\|%5c|%)u0040"
_AT_WORD = rf"{_OPEN}at{_CLOSE}|--at--|__at__"
_DOT_WORD = rf"{_GAP}*{_OPEN}dot{_CLOSE}{_GAP}*|{_GAP}+dot{_GAP}+"
_LOCAL_PART = r'[^/=&?\s"<>,;]+'
_LABEL = r"(?:[0-9A-Za-z-]|%(?:25)*[89A-Fa-f][0-9A-Fa-f]|[^\x00-\x7f])+"
_TOP_LABEL = r"(?:(?:xn--[0-9a-z-]+|[A-Za-z]{2,})|(?:%(?:25)*[89A-Fa-f][0-9A-Fa-f]|[^\x00-\x7f]){2,})"
_DOT = rf"(?i-u:\.|%(?:25)*2e|{_DOT_WORD})"
_EMAIL = (
    rf"{_LOCAL_PART}(?i-u:{_AT_SIGN}|＠|{_GAP}*(?:{_AT_WORD}){_GAP}*)(?:{_LABEL}{_DOT})+{_TOP_LABEL}"
    # A bare "at" is common in titles, so it needs a spelled dot or a well-known suffix.
    rf"|{_LOCAL_PART}(?i-u:{_GAP}at{_GAP}|\.at\.){_LABEL}(?i-u:(?:{_DOT_WORD})[a-z]+|\.(?:com|org|net|edu|de|fr|co\.uk)\b)"
)
# As in react@18.2.0.html and logo@2x.png.
_PACKAGE_VERSION = r"(@|%40)((?:v?[0-9]+(?:\.[0-9x]+)+|[1-4]x\.|(?:latest|next)\.(?:html?|js)\b))"
_GUARD = "\x00"  # Inserted into text that the next regex must not match.


def _mask_emails(texts: pl.Series) -> pl.Series:
    guarded = texts.str.replace_all(_PACKAGE_VERSION, f"${{1}}{_GUARD}$2")
    return guarded.str.replace_all(_EMAIL, ":email").str.replace_all(_GUARD, "", literal=True)


# IP addresses.
_OCTET = "(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"
_SMALL = "(?:3[01]|[12]?[0-9])"
_VERSION = rf"(?:{_SMALL}\.{_SMALL}\.{_SMALL}\.[0-9]{{1,3}}|[0-9]{{1,3}}\.0\.0\.0)"
_VERSION_WORD = _match_any(
    "docs? documentation manuals? guides? reference javadoc releases? versions? changelogs? downloads? "
    "packages? tags? builds? firmware patch updates? dist"
)
_ADDRESS_WORD = _match_any("ip ips ipv4 addr address host whois lookup user talk client contributions")
_IPV4 = r"(?:\.|%(?:25)*2[Ee]|\[\.\]|%5B\.%5D)".join([_OCTET] * 4)
_GROUP = "[0-9A-Fa-f]{1,4}"
_GROUPS = f"{_GROUP}(?:{_COLON}{_GROUP})*"
# A compressed address starts with four digits, unlike a C++ name such as Face::add.
_IPV6 = (
    rf"{_GROUP}(?:{_COLON}{_GROUP}){{7}}|[23][0-9A-Fa-f]{{3}}(?:[_-]{_GROUP}){{2,6}}--{_GROUP}(?:-{_GROUP})*"
    rf"|2[0-9a-f]{{3}}(?:-{_GROUP}){{2}}(?:-[0-9a-f]*[a-f][0-9a-f]*|-{_GROUP}){{5}}"
    rf"|(?:[0-9][0-9A-Fa-f]{{3}}|[Ff][C-Fc-f][0-9A-Fa-f]{{2}})(?:{_COLON}{_GROUP})*{_COLON}{{2}}(?:{_GROUPS})?"
    rf"|{_COLON}{{2}}(?:[Ff]{{4}}{_COLON}{_GROUPS}|1)"
)


def _mask_ipv4_addresses(keep_any_version: bool, texts: pl.Series) -> pl.Series:
    """Four small numbers are a version after a word such as docs. Elsewhere they may be either."""
    context = rf"(?:(?:^|[^A-Za-z]){_VERSION_WORD}[/_=-](?:[^?]*[/_-])?|[/_=-][vV])"
    if keep_any_version:
        texts = texts.str.replace_all(rf"((?:^|[^A-Za-z]){_ADDRESS_WORD}[/_=:-]){_IPV4}\b", "$1:address")
        context = "(?:^|[^0-9.])"
    texts = texts.str.replace_all(rf"({context})({_VERSION})($|[^0-9])", f"${{1}}{_GUARD}$2$3")
    pattern = rf"(^|{_ESCAPE}|[^0-9.%{_GUARD}]|(?:^|[^0-9])\.){_IPV4}($|[^0-9.]|\.(?:$|[^0-9]))"
    return _replace_delimited(pattern, "${1}:address$2", texts).str.replace_all(_GUARD, "", literal=True)


def _mask_dashed_addresses(texts: pl.Series) -> pl.Series:
    """Dates and scores have this form too, but no number from 100 to 255."""
    large = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9])"
    quads = ("[_-]".join(large if index == other else _OCTET for other in range(4)) for index in range(4))
    start = rf"(^|{_ESCAPE}|[^0-9%_-]|[^0-9][_-]|ec2-)"
    return texts.str.replace_all(rf"{start}(?:{'|'.join(quads)})($|[^0-9_-]|[_-][^0-9])", "${1}:address$2")


# Credentials.
_SECRET_NAME = _match_any(
    "pass(?:word|wd|wort|phrase|code)? pwd? secret token api[_-]?key access[_-]?key auth(?:orization)? "
    "signature sig otp pin jwt nonce sess(?:ion)?[_-]?id credentials? senha contrasena"
)
_SECRET_WORD = _match_any(
    "reset confirm(?:ation|er|ar)? verif(?:y|ication|icar) activat(?:e|ion) validate tokens? invit(?:e|ation)s? "
    "unsubscribe magic otp 2fa secret recover passwor[dt] bestaetigen aktivieren restablecer"
)
_SECRET_CONTEXT = (
    rf"{_SECRET_WORD}(?i-u:[_-]?(?:e?mail|account|link|code|key|user|phone))?(?:\.[a-z]{{2,4}})?[/?]"
)
_LOGIN_QUERY = (
    rf"{_match_any('log[_-]?[io]n sign[_-]?(?:in|on|up) auth(?:enticate)? register')}(?:\.[a-z]+)?/?\?"
)


def _mask_secret_parameters(texts: pl.Series) -> pl.Series:
    name = rf"(?:(?:^|{_ESCAPE}|[^A-Za-z]){_SECRET_NAME}|(?i-u:passw(?:or)?d|token|secret))[0-9]?"
    return texts.str.replace_all(rf"({name}{_EQUALS})[^&\s]+", "$1:token")


def _mask_after_secret_word(texts: pl.Series) -> pl.Series:
    pattern = rf"(?s)^(.*?(?:^|[^A-Za-z]|(?i-u:e?mail|account)){_SECRET_CONTEXT})(.*)"
    head, tail = texts.str.extract_groups(pattern).struct.unnest()
    # The question mark tells the kernel that a slash belongs to a value.
    is_query = head.str.ends_with("?")
    head, tail = head.str.strip_suffix("?"), ("?" + tail).zip_with(is_query, tail)
    tokens = find_tokens(tail, is_expected=True)
    return replace_rows(texts, tokens.rows, head.gather(tokens.rows) + tokens.masked)


def _mask_login_values(texts: pl.Series) -> pl.Series:
    """A login form that is sent by GET may give its fields any names."""
    path, query = texts.str.splitn("?", 2).struct.unnest()
    return path + ("?" + query.str.replace_all("=[^&]+", "=:token")).fill_null("")


# Phone and card numbers.
_NUMBER_GAP = r"(?:[ ().+-]|%2[089B])"
_PHONE_WORD = _match_any("phone tel sms call mobile msisdn whatsapp fax")
_PHONE = (
    rf"(?:{_PLUS}[1-9](?:{_NUMBER_GAP}{{0,2}}[0-9]){{7,14}}|(?:\(|%28)?[2-9][0-9]{{2}}(?:\)|%29|[ .-]){_NUMBER_GAP}?"
    rf"[0-9]{{3}}[ .-][0-9]{{4}}|0[0-9]{{2,4}}(?:[ -]|%20)?[0-9]{{3}}(?:[ -]|%20)?[0-9]{{4,5}})"
)
_CARD = (
    rf"[2-6][0-9]{{3}}(?:[0-9]{{11,12}}|(?:{_NUMBER_GAP}[0-9]{{4}}){{3}}"
    rf"|{_NUMBER_GAP}[0-9]{{6}}{_NUMBER_GAP}[0-9]{{5}})"
)
_NUMBER_START = r"(^|[/=:,\s]|%20|[A-Za-z][_-])"
_NUMBER_END = r"($|[/?&,\s]|[._-][A-Za-z]|%20)"


def _mask_numbers(texts: pl.Series) -> pl.Series:
    texts = _replace_delimited(f"{_NUMBER_START}{_CARD}{_NUMBER_END}", "${1}:token$2", texts)
    texts = _replace_delimited(f"{_NUMBER_START}{_PHONE}{_NUMBER_END}", "${1}:phone$2", texts)
    named_number = rf"((?:^|[^A-Za-z]){_PHONE_WORD}[/=:])[0-9](?:{_NUMBER_GAP}?[0-9]){{7,14}}{_NUMBER_END}"
    return texts.str.replace_all(named_number, "${1}:phone$2")


_DOTTED_QUAD = r"[0-9](?:(?:\.|%(?:25)*2[Ee]|\[\.\]|%5B\.%5D)[0-9]{1,3}){3}"

# These apply however many people request a page.
CERTAIN_RULES = (
    Rule("://[^/]*@", partial(_replace_all, r"://[^/\s]*@", "://")),
    Rule(rf"{_SECRET_NAME}[0-9]?{_EQUALS}", _mask_secret_parameters),
    Rule(
        rf"(?i-u:{_AT_SIGN}|{_AT_WORD}|(?:[ +_.-]|%20)at(?:[ +_.-]|%20)[0-9a-z-]+(?:\.|{_DOT_WORD}))|＠",
        _mask_emails,
    ),
    Rule(_DOTTED_QUAD, partial(_mask_ipv4_addresses, True)),
    Rule(
        rf"{_COLON}(?:{_GROUP})?{_COLON}|[0-9a-f]--[0-9a-f]|(?:-{_GROUP}){{7}}",
        partial(_replace_delimited, f"{_START}(?:{_IPV6}){_END}", "${1}:address$2"),
    ),
    Rule("[0-9](?:[_-][0-9]{1,3}){3}(?:$|[^0-9a-f])", _mask_dashed_addresses),
    # ASP.NET's cookieless session and authentication tickets.
    Rule(
        r"(?:\(|%28)[A-Z](?:\(|%28)", partial(_replace_all, r"(?:\(|%28)[A-Z](?:\(|%28)[^/]{16,}", ":token")
    ),
    Rule(_LOGIN_QUERY, _mask_login_values),
    Rule(_SECRET_CONTEXT, _mask_after_secret_word),
)
# These also match some names of public pages.
UNCERTAIN_RULES = (
    Rule(_DOTTED_QUAD, partial(_mask_ipv4_addresses, False)),
    Rule(
        rf"{_NUMBER_START}(?:{_CARD}|{_PHONE}){_NUMBER_END}|{_PHONE_WORD}[/=:][0-9]",
        _mask_numbers,
    ),
    # `p` selects a page on some sites, and holds the password on others.
    Rule(
        "[?&]p=[0-9a-z/._-]*[^0-9a-z/._&-]|[?&]p=[a-z]+[0-9]",
        partial(
            _replace_all, r"([?&]p=)(?:[^&]*[!$*@%^][^&]*|[A-Za-z]+[0-9][0-9A-Za-z]*(&|$))", "$1:token$2"
        ),
    ),
)
ANY_TRIGGER = "|".join(dict.fromkeys(rule.trigger for rule in (*CERTAIN_RULES, *UNCERTAIN_RULES)))
