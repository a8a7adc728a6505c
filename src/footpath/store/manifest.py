"""A store's manifest, `footpath.json`, which references all its other files."""

import json
import os
import shlex
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from footpath.options.reading import ReadOptions
from footpath.runtime.atomic import open_atomic
from footpath.runtime.errors import InputError, UsageError
from footpath.runtime.remote import get_remote_info, is_url, open_url
from footpath.urls.hosts import parse_site_option

FORMAT = 1
MANIFEST_NAME = "footpath.json"
# The options that determine which lines are views. They are fixed when a store is created.
_CLEANING_OPTIONS = (
    "site",
    "rewrite",
    "keep_query",
    "keep_admin",
    "keep_robots",
    "keep_addresses",
    "keep_unmasked",
    "visitor",
    "kind",
    "page_query",
    "search_query",
    "aliases",
    "prefetching",
    "no_recovery",
    "no_learning",
)


@dataclass
class Manifest:
    """The content of `footpath.json`. The field names are its JSON keys, and must not change."""

    settings: dict[str, Any]  # The values of `_CLEANING_OPTIONS`.
    key_check: str
    format: int = FORMAT
    segments: list[dict[str, int]] = field(default_factory=list)  # The row counts of each append's tables.
    files: list[dict[str, Any]] = field(default_factory=list)  # One entry per log; see `fingerprints`.
    lines: int = 0
    dropped: dict[str, int] = field(default_factory=dict)  # Line counts by drop reason.
    sites: list[str] = field(default_factory=list)
    several_sites: bool = False
    asset_hosts: list[str] = field(default_factory=list)  # The hosts whose human visitors load assets.
    visitor_key: str = "address and agent"
    estimated: bool = False  # Whether a proxy hid the visitors' IP addresses.
    notices: list[str] = field(default_factory=list)
    decisions: list[list[Any]] = field(default_factory=list)  # The fields of each learned `Decision`.
    alias_mode: str = "none"

    def __post_init__(self) -> None:
        self.settings = extract_settings(ReadOptions()) | self.settings  # Earlier releases had fewer options.

    def write(self, store: str) -> None:
        """Replace the manifest of `store` atomically."""
        with open_atomic(join_store_path(store, MANIFEST_NAME), durable=True) as file:
            file.write(json.dumps(asdict(self), indent=1).encode())

    def apply_settings(self, options: ReadOptions, store: str) -> ReadOptions:
        """Return `options` with the store's `settings`. Raise `UsageError` if a non-default option conflicts."""
        requested, defaults = extract_settings(options), extract_settings(ReadOptions())
        if set(parse_site_option(requested["site"])) == set(parse_site_option(self.settings["site"])):
            requested["site"] = self.settings["site"]  # They may differ by a scheme or a "www." prefix.
        for name in _CLEANING_OPTIONS:
            if requested[name] not in (defaults[name], self.settings[name]):
                setting = _describe_setting(name, self.settings[name])
                raise UsageError(
                    f"{store} was cleaned {setting}, which is final; create a new store from the logs"
                )
        return replace(options, **self.settings)


def extract_settings(options: ReadOptions) -> dict[str, Any]:
    """Return the cleaning options in canonical JSON form. Lists of rules keep their order."""
    settings = {name: getattr(options, name) for name in _CLEANING_OPTIONS}
    for name in ("site", "keep_query"):
        settings[name] = sorted({item.strip() for items in settings[name] for item in items.split(",")})
    return {name: list(value) if isinstance(value, tuple) else value for name, value in settings.items()}


def join_store_path(store: str, name: str) -> str:
    """Return the path or URL of the file `name` in `store`."""
    return f"{store.rstrip('/')}/{name}"


def get_segment_path(store: str, table: str, segment_index: int) -> str:
    """Return the path or URL of a segment's `table`, which is "views" or "visitors"."""
    return join_store_path(store, f"{table}-{segment_index + 1:05}.parquet")


def is_store(path: object) -> bool:
    """Return whether `path` is a directory or URL with a manifest. A failed remote request raises `InputError`."""
    if not isinstance(path, str | os.PathLike):
        return False
    manifest_path = join_store_path(os.fspath(path), MANIFEST_NAME)
    if not is_url(manifest_path):
        return os.path.isfile(os.path.expanduser(manifest_path))  # noqa: PTH111, PTH113
    info = get_remote_info(manifest_path)
    return info is not None and info["type"] == "file"


def read_manifest(store: str) -> Manifest:
    """Return the manifest of `store`. Raise `InputError` if it is damaged or in a later format."""
    path = join_store_path(store, MANIFEST_NAME)
    try:
        with open_url(path) if is_url(path) else Path(path).open("rb") as file:
            content = json.load(file)
        if content["format"] > FORMAT:
            raise InputError(
                store, f"the store is in format {content['format']}, which needs a later footpath"
            )
        return Manifest(**content)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(path, f"the store is damaged: {error}") from None


def _describe_setting(name: str, value: list[str] | str | bool) -> str:
    """Return a setting as command-line arguments, such as "with --site a.example" or "without --keep-robots"."""
    flag = "--" + name.replace("_", "-")
    if not value:
        return f"without {flag}"
    if isinstance(value, bool):
        return f"with {flag}"
    items = value if isinstance(value, list) else [value]
    return "with " + " ".join(f"{flag} {shlex.quote(item)}" for item in items)
