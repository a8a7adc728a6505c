"""The tracker's two files, and the HTML and server configuration that install them on a site."""

import re
import string
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from footpath.runtime.atomic import open_atomic
from footpath.runtime.errors import ChoiceError, InputError, UsageError

PIXEL_GIF = bytes.fromhex(
    "47494638396101000100800000000000ffffff21f90401000000002c00000000010001000002024401003b"
)


class ServerSetup(NamedTuple):
    heading: str
    template: str  # For `str.format`, with the field `directory`.


# Each serves the directory at /footpath/, and disables caching of the pixel. nginx's exact locations also
# take precedence over the common rule that disables logging for images.
SERVERS = {
    "nginx": ServerSetup(
        "For nginx, in the site's server block:",
        """\
location = /footpath/footpath.js {{ alias "{directory}/footpath.js"; expires 1d; }}
location = /footpath/px.gif {{ alias "{directory}/px.gif"; expires epoch; }}""",
    ),
    "apache": ServerSetup(
        "For Apache, in the site's VirtualHost:",
        """\
Alias "/footpath/" "{directory}/"
<Directory "{directory}">
    Require all granted
    <IfModule mod_headers.c>
        Header set Cache-Control no-cache "expr=%{{REQUEST_URI}} =~ /gif$/"
    </IfModule>
</Directory>""",
    ),
    "caddy": ServerSetup(
        "For Caddy, in the site's block (without `log`, if it has one):",
        """\
log
handle_path /footpath/* {{
    root * "{directory}"
    header /px.gif Cache-Control no-cache
    file_server
}}""",
    ),
}

# These patterns minify footpath.js, and are not valid for JavaScript in general.
_COMMENT_LINE = r"(?m)^\s*//.*\n"
_DECLARED_IDENTIFIER = r"(?:(?<=const )|(?<=let )|(?=[\w, ]+\) =>))\b\w{3,}"
_REDUNDANT_SYNTAX = {r"(?<=[^\w$])\s+|\s+(?=[^\w$])": "", r"[;,]\}": "}", r"\((\w+)\)=>": r"\1=>"}
_SHORT_NAMES = string.ascii_uppercase + "ghijk"  # The script uses other lower-case letters itself.
_TOKEN = r'"[^"]*"|[\w$]+|\s+|.'


def build_script(parameters: Sequence[str]) -> str:
    """Return the minified script. Of a page's query, it sends only `parameters`."""
    for name in parameters:
        if not re.fullmatch(r"[\w.%-]+", name, re.ASCII):
            raise UsageError(f"{name!r} is not a valid query parameter name")
    source = files(__package__).joinpath("footpath.js").read_text("utf-8")
    parameter_pattern = "|".join(name.replace(".", "[.]") for name in parameters)
    return (
        _minify_script(source).replace("const ", "let ").replace("KEPT_PARAMETERS", parameter_pattern) + "\n"
    )


def write_tracker(directory: Path, parameters: Sequence[str]) -> None:
    """Write footpath.js and px.gif into `directory`, which is created if it does not exist."""
    contents = {"footpath.js": build_script(parameters).encode(), "px.gif": PIXEL_GIF}
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(str(directory), f"cannot create the directory: {error.strerror}") from error
    for name, content in contents.items():
        with open_atomic(directory / name) as file:
            file.write(content)


def format_script_tag(consent: bool) -> str:
    """Return the tag for each page. With `consent` it is not deferred, so that a banner can call the script."""
    return f'<script {"data-consent" if consent else "defer"} src="/footpath/footpath.js"></script>'


def format_server_config(server: str, directory: Path) -> str:
    """Return the configuration with which `server`, a key of `SERVERS`, serves `directory`."""
    if server not in SERVERS:
        raise ChoiceError("server", server, SERVERS)
    path = directory.resolve().as_posix()
    if re.search(r'["$\\{}*?\[\]]', path) or not path.isprintable():
        raise UsageError(f"the directory {path!r} contains a special character of server configuration files")
    return SERVERS[server].template.format(directory=path)


def format_instructions(directory: Path, servers: Sequence[str], consent: bool) -> str:
    """Return the installation steps for the pages and for each of `servers`."""
    steps = [("In the <head> of every page:", format_script_tag(consent))]
    if consent:
        steps.append(("When the visitor agrees (or with false, to stop and erase):", "footpathConsent(true)"))
    for server in servers:
        config = format_server_config(server, directory)
        steps.append((SERVERS[server].heading, config))
    steps.append(("Once the log has some visits:", "footpath paths access.log --tracked"))
    return "\n\n".join(f"{heading}\n\n{indent(code, '    ')}" for heading, code in steps)


def _minify_script(source: str) -> str:
    """Remove comments and redundant syntax from `source`, and rename its identifiers to single letters."""
    source = re.sub(_COMMENT_LINE, "", source)
    identifiers = dict.fromkeys(re.findall(_DECLARED_IDENTIFIER, source))
    short_names = dict(zip(identifiers, _SHORT_NAMES, strict=False))
    for pattern, replacement in _REDUNDANT_SYNTAX.items():
        source = re.sub(pattern, replacement, source)
    return "".join(short_names.get(token, token) for token in re.findall(_TOKEN, source))
