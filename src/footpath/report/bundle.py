"""Joins ES modules into one script, which an offline file can inline and its security policy can hash.

Only named imports and exported declarations are supported, and eslint.config.js rejects other module syntax.
"""

import posixpath
import re
from collections.abc import Callable
from graphlib import TopologicalSorter

_IMPORT = re.compile(r'^import \{([^}]*)\} from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|class|const) (\w+))", re.MULTILINE)


def bundle_modules(entry_path: str, read_source: Callable[[str], str]) -> str:
    """Return the module at `entry_path` after its dependencies, each in its own function scope."""
    scripts: dict[str, str] = {}
    dependencies: dict[str, list[str]] = {}

    def add_module(path: str) -> None:
        dependencies[path] = []

        def replace_import(match: re.Match[str]) -> str:
            imported_path = posixpath.normpath(posixpath.join(posixpath.dirname(path), match[2]))
            dependencies[path].append(imported_path)
            if imported_path not in dependencies:
                add_module(imported_path)
            return f'const {{{match[1].replace(" as ", ": ")}}} = modules["{imported_path}"];'

        source = _IMPORT.sub(replace_import, read_source(path))
        exports = ", ".join(name for _, name in _EXPORT.findall(source))
        body = _EXPORT.sub(r"\1", source)
        scripts[path] = f'modules["{path}"] = (() => {{\n{body}return {{ {exports} }};\n}})();\n'

    add_module(entry_path)
    ordered_scripts = (scripts[path] for path in TopologicalSorter(dependencies).static_order())
    return '"use strict";\nconst modules = {};\n' + "".join(ordered_scripts)
