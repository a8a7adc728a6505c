"""Converts an Apache `LogFormat` directive or an nginx `log_format` directive to a registry entry."""

import json
import re
import shlex
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from footpath.ingest.formats import registry
from footpath.ingest.formats.entries import KeyMap, LogFormat
from footpath.ingest.parsing.fields import COOKIE_PREFIX
from footpath.ingest.parsing.templates import find_field_names, format_placeholder
from footpath.runtime.errors import UsageError

# An Apache specifier may have a list of statuses, and `<` or `>`, before its argument and letter.
_APACHE_SPECIFIER = re.compile(
    r"%[<>]?(?:!?\d{3}(?:,\d{3})*)?[<>]?(?:\{(?P<argument>[^}]*)\})?[<>]?(?P<letter>\^t[io]|[A-Za-z%])"
)
_NGINX_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
_DIRECTIVE_START = re.compile(r"(?i)(?:LogFormat|CustomLog)\s")
# A comment, a string in either kind of quotes, the end of the directive, or a bare word.
_NGINX_TOKEN = re.compile(r"""#.*|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|;|[^\s;]+""")
_QUOTED_APACHE_STRING = re.compile(r'".*\\".*"( \w+)?')  # With an optional nickname.

# The template for each simple argument of `%{...}t`.
_APACHE_TIME_TEMPLATES = {
    "": "[${time}]",
    "%z": "${zone}",
    **dict.fromkeys(("msec_frac", "usec_frac"), "${_}"),
    **dict.fromkeys(("sec", "msec", "usec", "%s", "%T", "%H:%M:%S"), "${time}"),
    **dict.fromkeys(("%F", "%Y-%m-%d", "%d/%b/%Y"), "${date}"),
}
_STRFTIME_DATETIME = re.compile(
    r"(?P<prefix>[^%]*)(?:%(?:-?d|e)/%[bBh]/%Y.|%Y.%m.%d.|%F.)(?:%T|%H:%M:%S)(?: ?%z|Z)?(?P<suffix>[^%]*)"
)
# Minimum lengths, which keep a space inside a timestamp from ending it.
_DATETIME_LENGTH, _DATETIME_WITH_OFFSET_LENGTH, _OFFSET_LENGTH = 19, 23, 5

# Patterns of adjacent fields that are parsed as one field, and their replacements.
_FIELD_MERGES = (
    (r"(\$\{\??target\})(?:\$\{_\}|\?)?\$\{query\}", r"\1"),
    (r"(?:\$\{_\}://)?\$\{\??host\}(?::\$\{_\})?(\$\{\??target\})", r"\1"),
    (r"\$\{\??client\}:\$\{_\}", "${client_and_port}"),
    (r"(\$\{\??host\}):\$\{_\}", r"\1"),
    (r"\$\{date\}[T:_]\$\{time\}", f"${{time:{_DATETIME_LENGTH}}}"),
    (r"(\$\{time(?::\d+)?\})(?:[.,]\$\{_\})?Z", r"\1"),
    (r"\$\{time\}\$\{_\}", "${time}"),  # Seconds since 1970, and their fraction.
    (
        r"\$\{time:(\d+)\}(?:[.,]\$\{_\})? ?\$\{zone\}",
        lambda match: format_placeholder(f"time:{int(match[1]) + _OFFSET_LENGTH}"),
    ),
    (r"(?:\$\{_\})+", "${_}"),
)
# A format needs one field of each group.
_REQUIRED_FIELDS = (("time",), ("request", "target"), ("client", "client_and_port", "forwarded", "user"))


def parse_directive(directive: str) -> LogFormat:
    """Return the format that `directive` defines. It is a whole configuration line, or its format string."""
    template = _convert_to_template(_extract_format_string(directive))
    _validate_template(template, directive)
    has_local_time = _has_local_time(directive)
    if template.startswith("{"):
        return LogFormat(name=directive, json_keys=_parse_json_keys(template), has_local_time=has_local_time)
    return LogFormat(
        name=directive,
        templates=(template,),
        has_local_time=has_local_time,
        # Without `escape=`, nginx writes the empty `$args` in `$uri$is_args$args` as a dash.
        has_dash_for_empty_query=bool(re.search(r"is_args\}?\$", directive)) and "escape=" not in directive,
    )


def _extract_format_string(directive: str) -> str:
    """Return the format string of `directive`, without the keyword, name, quoting and escapes."""
    text = re.sub(r"\A(?:\s*#.*\n)+", "", directive).strip().replace("\\\n", "")
    if re.match(r"log_format\s|'", text):
        text = _join_nginx_strings(text)
    elif _DIRECTIVE_START.match(text) or _QUOTED_APACHE_STRING.fullmatch(text):
        try:
            tokens = shlex.split(text)
        except ValueError as error:
            raise UsageError(f"--format cannot be parsed: {str(error).lower()}") from None
        text = max(tokens, key=lambda token: token.count("%"))
    return text.replace('\\"', '"').replace("\\t", "\t").removesuffix("\\n")


def _join_nginx_strings(directive: str) -> str:
    """Return the strings of an nginx `directive`, which may lack its keyword and name, as one string."""
    tokens = [token for token in _NGINX_TOKEN.findall(directive) if not token.startswith("#")]
    strings = []
    for token in takewhile(";".__ne__, tokens[2:] if tokens[0] == "log_format" else tokens):
        if token[0] in "'\"":
            if len(token) < 2 or token[-1] != token[0]:
                raise UsageError("--format cannot be parsed: no closing quotation")
            strings.append(token[1:-1].replace("\\'", "'"))
        elif not token.startswith("escape="):
            strings.append(token)
    return "".join(strings)


def _convert_to_template(format_string: str) -> str:
    if _NGINX_VARIABLE.search(format_string):
        template = _NGINX_VARIABLE.sub(_convert_nginx_variable, format_string)
    else:
        template = _APACHE_SPECIFIER.sub(_convert_apache_specifier, format_string)
    for pattern, replacement in _FIELD_MERGES:
        template = re.sub(pattern, replacement, template)
    if re.search(r"\$\{?request_uri\b", format_string):  # It has the query, and `$args` may be rewritten.
        template = template.replace("${query}", "${_}")
    return template


def _validate_template(template: str, directive: str) -> None:
    field_names = find_field_names(template)
    for alternatives in _REQUIRED_FIELDS:
        if field_names.isdisjoint(alternatives):
            raise UsageError(f"--format has no {alternatives[0]} field, which is required: {directive}")
    if re.search(r"\$\{[^}]*\}\$\{", template):
        raise UsageError(f"--format has two fields with no delimiter between them: {directive}")


def _convert_nginx_variable(match: re.Match[str]) -> str:
    variable = match[1] or match[2]
    if variable in registry.NGINX_VARIABLES:
        name = registry.NGINX_VARIABLES[variable]
    elif variable.startswith("http_"):
        name = registry.REQUEST_HEADERS.get(variable.removeprefix("http_").replace("_", "-"), "_")
    elif variable.startswith("cookie_"):
        name = COOKIE_PREFIX + variable.removeprefix("cookie_")
    else:
        name = (
            "list" if variable.startswith("upstream_") else "_"
        )  # It has one value for each upstream server.
    return _format_field(name, f"${variable}")


def _convert_apache_specifier(specifier: re.Match[str]) -> str:
    argument = specifier["argument"] or ""
    match specifier["letter"]:
        case "%":
            return "%"
        case "t":
            return _convert_apache_time(re.sub("^(begin|end):?", "", argument))
        case "i":
            name = registry.REQUEST_HEADERS.get(argument.lower(), "_")
        case "o":
            name = registry.APACHE_RESPONSE_HEADERS.get(argument.lower(), "_")
        case "T":
            name = f"response_{argument or 's'}"
        case "C":
            name = COOKIE_PREFIX + argument
        case letter:
            name = registry.APACHE_DIRECTIVES.get(letter, "_")
    return _format_field(name, specifier[0].replace(argument, argument.lower()))


def _format_field(name: str, directive: str) -> str:
    """Return the placeholder for the field `name`, as a fallback if other directives are better for it."""
    return format_placeholder(f"?{name}" if directive in registry.FALLBACK_DIRECTIVES else name)


def _convert_apache_time(time_format: str) -> str:
    """Return the template for `%{time_format}t`."""
    if time_format in _APACHE_TIME_TEMPLATES:
        return _APACHE_TIME_TEMPLATES[time_format]
    if match := _STRFTIME_DATETIME.fullmatch(time_format):
        min_length = _DATETIME_WITH_OFFSET_LENGTH if "%z" in time_format else _DATETIME_LENGTH
        return match["prefix"] + format_placeholder(f"time:{min_length}") + match["suffix"]
    raise UsageError(f"--format has the unsupported time format {time_format}; use %t, ISO 8601 or Unix time")


def _has_local_time(directive: str) -> bool:
    """Return whether `directive` logs the server's local time without its UTC offset."""
    specifiers = _APACHE_SPECIFIER.finditer(directive)
    time_formats = " ".join(match["argument"] or "" for match in specifiers if match["letter"] == "t")
    has_zone = re.search("%z|Z", time_formats) or "}tZ" in directive
    return bool(re.search("%[TH]", time_formats)) and not has_zone


def _parse_json_keys(template: str) -> KeyMap:
    """Return the keys of a `template` that writes a JSON object."""
    # A placeholder for a number has no quotes, which the JSON parser needs.
    document = re.sub(r'(?<!\\)("\s*:\s*)(\$\{[^}]*\})', r'\1"\2"', template)
    try:
        values = sorted(_iter_json_values(json.loads(document), ""), key=lambda item: "${?" in item[1])
    except json.JSONDecodeError as error:
        raise UsageError(f"--format starts with {{ but is not valid JSON: {error.msg}") from None
    json_keys = tuple(
        (key_path, field_names.pop())
        for key_path, value in values
        if len(field_names := find_field_names(value) - {"_"}) == 1
    )
    if not json_keys:
        raise UsageError("--format is JSON, but none of its keys holds exactly one field")
    return json_keys


def _iter_json_values(value: Any, key_path: str) -> Iterator[tuple[str, str]]:
    """Yield the key path and text of each string in `value`."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _iter_json_values(child, f"{key_path}.{key}" if key_path else key)
    elif isinstance(value, str):
        yield key_path, value
