"""Atomic file writes: a file appears complete or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from footpath.runtime.errors import InputError
from footpath.runtime.remote import is_url, open_remote_atomic


@contextmanager
def open_atomic(path: str | os.PathLike[str], durable: bool = False) -> Iterator[IO[bytes]]:
    """Yield a binary file that replaces `path`, which may be a URL, when the block ends without an error.

    If `durable`, the content is synced to disk first, so that it survives a power failure.
    """
    open_file = open_remote_atomic if is_url(path) else open_local_atomic
    try:
        with open_file(os.fspath(path)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
    except OSError as error:
        raise InputError(str(path), f"cannot be written: {error.strerror or error}") from error


@contextmanager
def open_local_atomic(path: str) -> Iterator[IO[bytes]]:
    """Yield a temporary file beside `path`, and rename it to `path`. A pipe or device is written directly."""
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as file:
            yield file
        return
    target = Path(path).resolve()
    temporary_path = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with _open_anonymous_file(target.parent) or temporary_path.open("xb") as file:
            yield file
            file.flush()
            if not temporary_path.exists():
                os.link(f"/proc/self/fd/{file.fileno()}", temporary_path, src_dir_fd=file.fileno())
        if target.exists():
            temporary_path.chmod(target.stat().st_mode)
        temporary_path.replace(target)
    finally:
        if temporary_path.exists():
            temporary_path.unlink()


def check_output_directory(path: str | os.PathLike[str]) -> None:
    """Raise `InputError` if `path` is local and its directory does not exist."""
    if not is_url(path) and not Path(path).parent.is_dir():
        raise InputError(str(path), "cannot be written: there is no such directory")


def _open_anonymous_file(directory: Path) -> IO[bytes] | None:
    """Return an `O_TMPFILE` file, which not even SIGKILL leaves behind, or None where that is unsupported."""
    with suppress(AttributeError, OSError):
        if Path("/proc/self/fd").is_dir():
            return os.fdopen(os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None
