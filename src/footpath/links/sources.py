"""`site_links`: extracts links from a directory of HTML or a live site, according to the source."""

import os
import re
from dataclasses import fields
from pathlib import Path
from typing import Unpack

import polars as pl

from footpath.options import build_options
from footpath.options.config import read_config
from footpath.options.declaration import select_options, validate_arguments
from footpath.options.links import LinkKeywords, LinkOptions
from footpath.options.reading import ReadOptions
from footpath.runtime.errors import InputError
lazy from footpath.links.crawl import crawl_site_links
lazy from footpath.links.directory import HTML_EXTENSIONS, extract_directory_links, iter_file_names

_LOG_NAME_PATTERN = re.compile(r"(?:^|[._-])log(?:[._-]\d|\.gz$|$)")


@validate_arguments
def site_links(
    source: str | os.PathLike[str], /, *, isolated_pages: bool = False, **options: Unpack[LinkKeywords]
) -> pl.DataFrame:
    """Return a row per link in a directory of HTML, or on the site at a URL: source, target.

    With `isolated_pages`, each page that is in no link has a link to itself, as in `footpath links`.
    `options` are those of `LinkOptions`, and those of `footpath.read` that name pages or the site.
    """
    read_option_names = {field.name for field in fields(ReadOptions)}
    read_values = {name: value for name, value in options.items() if name in read_option_names}
    link_values = {name: value for name, value in options.items() if name not in read_option_names}
    config_values = select_options(ReadOptions, read_config(options.get("config")))
    read_options = build_options(ReadOptions, config_values | read_values)
    link_options = build_options(LinkOptions, link_values)
    if is_url(source):
        links = crawl_site_links(str(source), link_options, read_options)
    elif Path(source).is_dir():
        links = extract_directory_links(Path(source), link_options.base_url, read_options)
    else:
        raise InputError(
            str(source), "it is neither a directory nor a URL that starts with http:// or https://"
        )
    return links if isolated_pages else links.filter(pl.col("source") != pl.col("target"))


def is_url(source: object) -> bool:
    """Return whether `source` is an HTTP(S) URL."""
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def is_site(source: str) -> bool:
    """Return whether `source` is a URL or a directory of HTML. A directory of logs may contain a report."""
    if is_url(source):
        return True
    directory = Path(source)
    if not directory.is_dir():
        return False
    if (directory / "index.html").exists():
        return True
    names = [name.lower() for name in iter_file_names(directory)]
    has_html = any(name.endswith(HTML_EXTENSIONS) for name in names)
    return has_html and not any(map(_LOG_NAME_PATTERN.search, names))
