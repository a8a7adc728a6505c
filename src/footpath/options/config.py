"""`footpath.toml`: defaults for the options that every command shares."""

import difflib
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

from footpath.options.declaration import FilePath
from footpath.options.goals import GoalOptions
from footpath.options.paths import PathOptions
from footpath.options.reading import ReadOptions
from footpath.options.validation import validate_type
from footpath.runtime.errors import InputError, UsageError
from footpath.runtime.remote import is_url

DEFAULT_CONFIG = "footpath.toml"
_FIELDS = {
    field.name: field
    for field in fields(ReadOptions) + fields(PathOptions) + fields(GoalOptions)
    if field.name != "config"
}
_PATH_OPTIONS = ("links", "train", "geoip")  # Relative to the config file.


def read_config(path: FilePath | None) -> dict[str, Any]:
    """Return the options in the file at `path`, by their library names, or none if `path` is None."""
    validate_type("config", path, FilePath | None)
    if path is None:
        return {}
    try:
        table = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(str(path), f"it cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise InputError(str(path), f"it is not TOML: {error}") from None

    values = {key.lower().replace("-", "_"): value for key, value in table.items()}
    for name, value in values.items():
        try:
            _check_entry(name, value)
        except UsageError as error:
            raise InputError(str(path), str(error)) from None
        if name in _PATH_OPTIONS and not is_url(value):
            values[name] = str(Path(path).parent / Path(value).expanduser())
    return values


def _check_entry(name: str, value: object) -> None:
    if name not in _FIELDS:
        suggestions = difflib.get_close_matches(name, _FIELDS, 1)
        raise UsageError(f"there is no option {name}" + (f"; is it {suggestions[0]}?" if suggestions else ""))
    if _FIELDS[name].default == () and isinstance(value, str):
        return
    validate_type(name, value, str if name in (*_PATH_OPTIONS, "cluster") else _FIELDS[name].type)
