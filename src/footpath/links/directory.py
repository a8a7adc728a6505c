"""Extracts the links of a directory of HTML files, as a static web server would serve it."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched
from math import ceil
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import polars as pl

from footpath.links.markup import find_canonical_url, parse_document, resolve_reference
from footpath.links.references import DocumentBatch, resolve_batches
from footpath.links.site import Url, add_www_variants, build_page_links
from footpath.links.static_host import StaticHost
from footpath.options.reading import ReadOptions
from footpath.runtime.errors import InputError, UsageError
from footpath.runtime.memory import create_execution_context

HTML_EXTENSIONS = (".html", ".htm", ".xhtml", ".shtml")
MAX_FILE_BYTES = 100_000_000  # The parser needs about ten times as much memory.
FILES_PER_BATCH = 250  # The unit of work of one thread.
_PLACEHOLDER_ORIGIN = "http://directory.invalid/"
_CANONICAL_SAMPLE_SIZE = 20
_SAFE_PATH_CHARACTERS = "/!$&'()*+,:=@[]|"  # Browsers do not percent-encode these in a path.
# O_NONBLOCK prevents a named pipe from blocking `open`.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


class _HtmlFile(NamedTuple):
    name: str  # Relative to the directory.
    path: str
    target: str  # The request target of its full name.
    url: str


def iter_file_names(directory: Path) -> Iterator[str]:
    """Yield each file's path relative to `directory`, with forward slashes. Skip hidden subdirectories."""

    def raise_input_error(error: OSError) -> None:
        raise InputError(error.filename, f"cannot be read: {error.strerror}")

    root = f"{directory}{os.sep}"
    for parent, subdirectories, names in os.walk(root, onerror=raise_input_error):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        relative_parent = parent[len(root) :].replace(os.sep, "/")
        prefix = f"{relative_parent}/" if relative_parent else ""
        yield from (prefix + name for name in names)


def extract_directory_links(directory: Path, base_url: str | None, read_options: ReadOptions) -> pl.DataFrame:
    """Return a row for each link in `directory`, which is served at `base_url`.

    An absolute link is kept if its host is that of `base_url` or is in `read_options.site`. Without `site`,
    the host of the pages' canonical URLs is used.
    """
    root_url = _parse_base_url(base_url)
    file_names = sorted(iter_file_names(directory))
    files = _list_html_files(str(directory), file_names, root_url)
    if not files:
        raise InputError(str(directory), "there is no HTML file in this directory")

    context = create_execution_context(read_options.memory)
    file_batches = list(batched(files, FILES_PER_BATCH, strict=False))
    urls, pairs = resolve_batches(context.map_parallel(_parse_files, file_batches, "Reading HTML"))

    hosts = add_www_variants([root_url.host, *(read_options.site or _find_canonical_hosts(files))])
    server = StaticHost(root_url.target, file_names, hosts)
    target_by_url = {url: server.resolve_url(Url.parse(url)) for url in set(urls) if url}
    server.log_warnings(read_options)

    # A file is a source under every target that links use for it, such as /about for about.html.
    targets = [url and target_by_url[url] for url in urls]
    source_documents, single_targets = [], []  # A file with several targets is linked to, so not isolated.
    for document, file in enumerate(files):
        file_targets = server.get_targets(file.name, file.target)
        if len(file_targets) == 1:
            single_targets.append(len(targets))
        targets += file_targets
        source_documents += [document] * len(file_targets)
    sources = pl.DataFrame({"document": source_documents}, {"document": pl.UInt32})
    pairs = pairs.join(sources.with_row_index("source", len(urls)), on="document")
    return build_page_links(pl.Series(targets, dtype=pl.String), pairs, single_targets, read_options)


def _parse_base_url(base_url: str | None) -> Url:
    root_url = resolve_reference(_PLACEHOLDER_ORIGIN, (base_url or "").rstrip("/") + "/")
    if root_url is None or (base_url and not re.match(r"/|https?://", base_url)):
        raise UsageError(f"--base-url must be an absolute path, such as /docs/, or a URL, not {base_url!r}")
    return Url.parse(root_url)


def _list_html_files(directory: str, file_names: list[str], root_url: Url) -> list[_HtmlFile]:
    files = []
    for name in file_names:
        if name.lower().endswith(HTML_EXTENSIONS):
            target = root_url.target + quote(os.fsencode(name), _SAFE_PATH_CHARACTERS)
            files.append(_HtmlFile(name, f"{directory}/{name}", target, root_url.origin + target))
    return files


def _parse_files(files: Sequence[_HtmlFile]) -> DocumentBatch:
    documents = [parse_document(_read_file(file.path), file.url) for file in files]
    references = [reference for document in documents for reference in document.references]
    return DocumentBatch(
        base_urls=[document.base_url for document in documents],
        has_other_base=[
            document.base_url != file.url for document, file in zip(documents, files, strict=True)
        ],
        reference_counts=[len(document.references) for document in documents],
        references=pl.Series(references, dtype=pl.String),
    )


def _read_file(path: str) -> bytes:
    """Read with system calls, because a file object would add half the parsing time of a small page."""
    try:
        descriptor = os.open(path, _OPEN_FLAGS)
    except FileNotFoundError:  # A dangling symbolic link.
        return b""
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error
    try:
        if (size := os.fstat(descriptor).st_size) > MAX_FILE_BYTES:
            raise InputError(path, f"it is over the limit of {MAX_FILE_BYTES // 10**6} MB for one page")
        return os.read(descriptor, size)
    finally:
        os.close(descriptor)


def _find_canonical_hosts(files: list[_HtmlFile]) -> list[str]:
    """Return the host in the canonical URLs of over half of a sample of `files`, or an empty list."""
    sample = files[:: ceil(len(files) / _CANONICAL_SAMPLE_SIZE)]
    hosts = Counter(Url.parse(find_canonical_url(_read_file(file.path), file.url)).host for file in sample)
    return [host for host, file_count in hosts.items() if 2 * file_count > len(sample)]
