"""A model of a web server that serves a directory of static files."""

from collections import Counter, defaultdict
from urllib.parse import unquote

import polars as pl

from footpath.ingest.requests.kinds import is_view
from footpath.links.site import Url, format_example_pages
from footpath.options.reading import ReadOptions
from footpath.runtime.progress import logger
from footpath.urls.page_names import PageNaming

_OUTSIDE_ROOT = "/outside"  # Matches no file, because file names are relative.


class StaticHost:
    """Maps URLs to files, and records the URLs that have none."""

    def __init__(self, root_path: str, file_names: list[str], hosts: set[str]) -> None:
        """`file_names` are relative to the URL path `root_path`. `hosts` are the site's own host names."""
        self._root_path = unquote(root_path)
        self._file_names = set(file_names)
        self._hosts = hosts
        self._targets_by_file: dict[str, set[str]] = defaultdict(set)
        self._missing_paths: set[str] = set()
        # For each external host, the number of its URLs that match a file minus the number that do not.
        self._external_host_scores: Counter[str] = Counter()

    def resolve_url(self, url: Url) -> str | None:
        """Return the request target of `url` after any redirect, or None if `url` is external."""
        path, separator, query = url.target.partition("?")
        decoded_path = unquote(path, errors="surrogateescape")
        is_under_root = f"{decoded_path}/".startswith(self._root_path)
        name = decoded_path[len(self._root_path) :] if is_under_root else _OUTSIDE_ROOT
        file_name = self._find_file(name)
        if url.host not in self._hosts:
            # Every host has a home page, so a match of the root is no evidence.
            self._external_host_scores[url.host] += bool(name) if file_name else -1
            return None
        if not file_name:
            self._missing_paths.add(path)
            return url.target
        if file_name not in (name, f"{name}.html"):  # A directory redirects to its trailing slash.
            path = path.rstrip("/") + "/"
        target = path + separator + query
        self._targets_by_file[file_name] |= {path, target}
        return target

    def get_targets(self, file_name: str, default_target: str) -> list[str]:
        """Return the request targets that resolved to `file_name`, or `default_target` if none did."""
        return list(self._targets_by_file.get(file_name, [default_target]))

    def log_warnings(self, read_options: ReadOptions) -> None:
        """Warn if the resolved URLs suggest that `--base-url` or `--site` is missing."""
        missing_paths = pl.Series(sorted(self._missing_paths), dtype=pl.String)
        missing_pages = missing_paths.filter(is_view(missing_paths, read_options))
        if len(missing_pages):
            logger.warning(
                f"Linked to, but not in the directory ({len(missing_pages):,}): %s. "
                "The links are kept. If the directory is not the site's root, give --base-url.",
                format_example_pages(missing_pages, PageNaming.from_options(read_options)),
            )
        scores = self._external_host_scores
        host = max(sorted(scores), key=scores.__getitem__, default=None)
        if host and scores[host] > 0:
            logger.warning("Links to %s match files in the directory. To keep them, give it as --site.", host)

    def _find_file(self, name: str) -> str | None:
        if name in self._file_names:
            return name
        index_stem = f"{name.rstrip('/')}/index".lstrip("/")
        candidates = (f"{index_stem}.html", f"{index_stem}.htm", f"{name}.html")
        return next((candidate for candidate in candidates if candidate in self._file_names), None)
