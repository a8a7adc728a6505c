"""The page as one HTML document: the template with its styles, its scripts and, in a report, the data."""

import base64
import hashlib
import json
import re
from importlib.resources import files
from typing import Any

import ada_url
import jinja2

from footpath.report.bundle import bundle_modules

# In dependency order.
_D3_MODULES = ("array", "color", "format", "interpolate", "path", "scale", "selection", "shape", "axis")
_STYLESHEETS = ("base", "parts", "flow", "explorer")
_PUNYCODE_LABEL = re.compile(r"xn--[a-z0-9-]{1,59}")


def render_page(data: dict[str, Any] | None, fragment: str = "") -> str:
    """Return the report for `data`, or with None the explorer. It opens at `fragment` if its URL has none.

    The Content Security Policy allows only the page's own scripts, and in a report no request.
    """
    d3_source = "\n".join(_read_asset(f"d3/d3-{name}.min.js") for name in _D3_MODULES)
    scripts = [
        f"/* D3\n{_read_asset('d3/LICENSE')}*/\n{d3_source}",
        bundle_modules("script/main.js", _read_asset),
    ]
    template = jinja2.Environment(autoescape=True).from_string(_read_asset("report.html"))
    return template.render(
        sites=data["summary"]["sites"] if data else [],
        style="\n".join(_read_asset(f"style/{name}.css") for name in _STYLESHEETS),
        # No page name may close the element or open a comment.
        data=data and serialize_data(data).replace("<", "\\u003c"),
        fragment=fragment,
        scripts=scripts,
        hashes=[base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
    )


def serialize_data(data: dict[str, Any]) -> str:
    """Return `data` as JSON. If it has `xn--` hosts, add `unicode_labels`, since browsers cannot decode them."""

    def serialize(value: dict[str, Any]) -> str:
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)

    text = serialize(data)
    labels = {label: ada_url.idna_to_unicode(label) for label in sorted(set(_PUNYCODE_LABEL.findall(text)))}
    return serialize(data | {"unicode_labels": labels}) if labels else text


def _read_asset(path: str) -> str:
    return files("footpath.report").joinpath("page", path).read_text(encoding="utf-8")
