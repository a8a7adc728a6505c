"""Access to files at URLs such as `s3://bucket/key`, through fsspec."""

import fnmatch
import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from footpath.runtime.errors import FootpathError, InputError, UsageError

_BLOCK_SIZE = 1 << 23
_HEAD_BLOCK_SIZE = 1 << 16


def is_url(name: str | os.PathLike[str]) -> bool:
    """Return whether `name` is a URL rather than a local path."""
    return "://" in os.fspath(name)


def get_file_system(url: str) -> tuple[Any, str]:
    """Return the fsspec file system of `url`, and the path within it."""
    try:
        import fsspec

        return cast(tuple[Any, str], fsspec.url_to_fs(url, use_listings_cache=False))
    except ImportError as error:
        raise UsageError(
            f"{url} needs footpath's `cluster` extra, or its own fsspec package: {error}"
        ) from None
    except ValueError as error:
        raise UsageError(f"{url}: {error}") from None


@contextmanager
def translate_remote_errors(url: str) -> Iterator[None]:
    """Convert any exception to an `InputError` that names `url`. Each file system has its own classes."""
    try:
        yield
    except FootpathError:
        raise
    except FileNotFoundError:
        raise InputError(url, "there is no such file") from None
    except Exception as error:
        raise InputError(url, f"the file cannot be accessed: {error}") from error


def get_remote_info(url: str) -> dict[str, Any] | None:
    """Return the fsspec `info` of `url`, or None if the server reports "not found". Raise on other errors.

    Use this instead of fsspec's `isfile`, `isdir` and `exists`, which can return False on any error.
    """
    with translate_remote_errors(url):
        system, path = get_file_system(url)
        try:
            return cast(dict[str, Any], system.info(path))
        except FileNotFoundError, NotADirectoryError:  # The latter for a file:// URL under a regular file.
            return None


def list_remote_files(url: str) -> tuple[dict[str, dict[str, Any]], str | None]:
    """Return the `info` of each file that `url` names or matches, by URL, and the URL of the directory that
    was searched, which is None if `url` names a file.

    fsspec's `glob` and `find` silently omit directories whose listing fails, so they are not used.
    """
    info = get_remote_info(url)
    root = None
    with translate_remote_errors(url):
        system, path = get_file_system(url)
        if info is not None and info["type"] == "directory":
            root = path
            entries = list(_match_entries(system, root, ["**"]))
        elif info is not None:
            entries = [info]
        elif glob.has_magic(path):
            segments = path.split("/")
            index = next(index for index, segment in enumerate(segments) if glob.has_magic(segment))
            root = "/".join(segments[:index])
            entries = list(_match_entries(system, root, segments[index:]))
        else:
            entries = []
        infos = {system.unstrip_protocol(entry["name"]): entry for entry in entries}
    return infos, None if root is None else system.unstrip_protocol(root).rstrip("/") + "/"


def _match_entries(system: Any, directory: str, segments: list[str]) -> Iterator[dict[str, Any]]:
    """Yield the files under `directory` that match the glob `segments`, one for each path component.

    A directory that matches the last segment gives all of its files.
    """
    pattern, *remaining = segments
    if pattern == "**" and remaining:
        yield from _match_entries(system, directory, remaining)
    for entry in _list_directory(system, directory, prefix=re.split(r"[*?[]", pattern)[0]):
        name = entry["name"].rstrip("/")
        if name == directory.rstrip("/") or not fnmatch.fnmatchcase(name.rpartition("/")[2], pattern):
            continue
        if entry["type"] == "directory":
            yield from _match_entries(system, name, segments if pattern == "**" else remaining or ["**"])
        elif entry["type"] == "file" and not remaining:
            yield entry


def _list_directory(system: Any, directory: str, prefix: str) -> list[dict[str, Any]]:
    """Return the entries of `directory`. S3 filters them by the name `prefix` on the server."""
    try:
        if prefix and "s3" in system.protocol:  # With these arguments, s3fs propagates listing errors.
            return list(
                system.find(directory, maxdepth=1, withdirs=True, detail=True, prefix=prefix).values()
            )
        return list(system.ls(directory, detail=True))
    except FileNotFoundError:
        return []


def remove_url(url: str) -> None:
    """Delete the remote file `url`."""
    with translate_remote_errors(url):
        system, path = get_file_system(url)
        system.rm_file(path)


def open_url(url: str, head_only: bool = False) -> IO[bytes]:
    """Open `url` for reading. `head_only` reduces the read-ahead."""
    with translate_remote_errors(url):
        system, path = get_file_system(url)
        return cast(
            IO[bytes], system.open(path, "rb", block_size=_HEAD_BLOCK_SIZE if head_only else _BLOCK_SIZE)
        )


@contextmanager
def open_local_copy(url: str) -> Iterator[IO[bytes]]:
    """Download `url`, and yield a temporary file with its content."""
    with tempfile.TemporaryFile() as local_copy:
        with open_url(url) as file, translate_remote_errors(url):
            shutil.copyfileobj(file, local_copy, _BLOCK_SIZE)
        local_copy.seek(0)
        yield local_copy


@contextmanager
def open_remote_atomic(url: str) -> Iterator[IO[bytes]]:
    """Yield a temporary file, and upload it to `url` on success. Object stores publish uploads atomically."""
    system, path = get_file_system(url)
    with tempfile.TemporaryFile() as temporary_file:
        yield temporary_file
        temporary_file.seek(0)
        with (
            translate_remote_errors(url),
            system.transaction,
            system.open(path, "wb", block_size=_BLOCK_SIZE) as file,
        ):
            shutil.copyfileobj(temporary_file, file, _BLOCK_SIZE)
