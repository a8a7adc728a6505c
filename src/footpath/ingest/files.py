"""Expansion of input paths, and a reader that decompresses files transparently."""

import glob
import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from xopen import xopen

from footpath.runtime.errors import InputError
from footpath.runtime.remote import is_url, list_remote_files, open_url
lazy from footpath.ingest.parsing.json_records import RecordStream

STANDARD_INPUT = "-"
# A decompressor discards its buffered output when the archive is truncated, so reads are kept small.
_TRUNCATED_READ_SIZE = 512
_SKIP_READ_SIZE = 1 << 20
_STORE_MANIFEST, _CONFIG_FILE = "footpath.json", "footpath.toml"
# pzstd starts with a skippable frame (RFC 8878, section 3.1.2), which xopen does not recognize.
_ZSTD_SKIPPABLE_FRAME = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")


class InputFile(NamedTuple):
    """A file's metadata at the time it was listed."""

    name: str
    size: int | None  # None for a stream.
    inode: int = 0
    in_directory: bool = False  # Whether a directory, glob or archive gave it, so that it need not be a log.
    version: str | None = None  # The modification time or ETag, if there is one.
    # Not None for JSON documents that are read as one record on each line: see `RecordStream`.
    json_batch_key: str | None = None
    content: bytes | None = None  # For a file that exists only in memory, such as an archive's member.

    @property
    def label(self) -> str:
        """The file's name in messages."""
        return "standard input" if self.name == STANDARD_INPUT else self.name

    @property
    def is_stream(self) -> bool:
        """Whether the file can be read only once, as a pipe can."""
        return self.size is None


class RotatedError(InputError):
    """A file was replaced or truncated after it was listed."""


def list_files(paths: Sequence[str | os.PathLike[str]]) -> list[InputFile]:
    """Expand `paths` (files, directories, glob patterns and URLs) to distinct files, sorted by name."""
    files_by_identity: dict[object, InputFile] = {}
    for path in (os.fspath(path_like) for path_like in paths):
        files = list(_iter_remote_files(path) if is_url(path) else _iter_local_files(path))
        if not files:
            cause = "the directory has no files" if Path(path).is_dir() else "there is no such file"
            raise InputError(path, cause)
        for identity, file in files:
            files_by_identity.setdefault(identity, file)
    return sorted(files_by_identity.values())


def _iter_local_files(pattern: str) -> Iterator[tuple[object, InputFile]]:
    """Yield each file that `pattern` names, with an identity that is equal for all links to it."""
    if pattern == STANDARD_INPUT:
        yield pattern, InputFile(pattern, None)
        return
    pattern = os.path.expanduser(pattern)  # noqa: PTH111
    is_glob = not Path(pattern).exists()
    for match in sorted(glob.glob(pattern, recursive=True)) if is_glob else [pattern]:  # noqa: PTH207
        is_directory = Path(match).is_dir()
        for path in _walk_directory(match) if is_directory else [match]:
            status = os.stat(path)  # noqa: PTH116
            is_regular = stat.S_ISREG(status.st_mode)
            size, version = (status.st_size, str(status.st_mtime_ns)) if is_regular else (None, None)
            identity = status.st_dev, status.st_ino or path
            yield identity, InputFile(path, size, status.st_ino, is_directory or is_glob, version)


def _walk_directory(directory: str) -> Iterator[str]:
    """Yield the files under `directory`, except hidden files, configuration files and stores."""
    entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    if any(entry.name == _STORE_MANIFEST for entry in entries):
        return
    for entry in entries:
        if _is_ignored(entry.name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _walk_directory(entry.path)
        elif entry.is_file():
            yield entry.path


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or name in (_CONFIG_FILE, "__MACOSX")


def select_visible_paths(paths: Iterable[str]) -> set[str]:
    """Return the relative `paths` that are not hidden, configuration files, or in a store's subdirectory."""
    parts = {path: PurePosixPath(path).parts for path in paths}
    stores = {names[:-1] for names in parts.values() if names[-1:] == (_STORE_MANIFEST,)}
    return {
        path
        for path, names in parts.items()
        if not any(_is_ignored(name) for name in names if name != "..")
        and not (stores and any(names[:depth] in stores for depth in range(1, len(names))))
    }


def _iter_remote_files(url: str) -> Iterator[tuple[object, InputFile]]:
    infos, root = list_remote_files(url)
    visible_paths = select_visible_paths(name.removeprefix(root or "") for name in infos)
    for name, info in infos.items():
        if root is None or name.removeprefix(root) in visible_paths:
            version = info.get("ETag") or info.get("etag")
            yield name, InputFile(name, info["size"], in_directory=root is not None, version=version)


class _CountingReader(io.RawIOBase):
    """Counts the bytes read from `file`. It has no `name`, so xopen detects compression from the content."""

    def __init__(self, file: Any) -> None:
        self.file, self.bytes_read = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return bool(self.file.seekable())

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self.file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        size: int = self.file.readinto(buffer)
        self.bytes_read += size
        return size


class FileReader:
    """Reads the decompressed content of `file`.

    With `allow_truncated`, a truncated archive sets `is_truncated` instead of raising `InputError`.
    `head_only` limits the read-ahead of a remote file. `stream` is the file's content, if it is already open.
    """

    def __init__(
        self,
        file: InputFile,
        allow_truncated: bool = False,
        head_only: bool = False,
        stream: IO[bytes] | None = None,
    ) -> None:
        self.file, self.is_truncated = file, False
        self._allow_truncated, self._is_member = allow_truncated, stream is not None
        self._raw = _CountingReader(stream or open_file(file, head_only))
        buffered = io.BufferedReader(self._raw)
        is_pzstd = _ZSTD_SKIPPABLE_FRAME.match(buffered.peek(4))
        self._stream: Any = xopen(buffered, "rb", threads=0, format="zst" if is_pzstd else None)
        self.is_compressed: bool = self._stream is not buffered
        if file.json_batch_key is not None:
            self.split_json_records(b"", file.json_batch_key)

    def split_json_records(self, head: bytes, batch_key: str) -> None:
        """From now on, return the records of `head`, which has been read, and then of the rest, as lines."""
        self.file = self.file._replace(json_batch_key=batch_key)
        self._stream = io.BufferedReader(RecordStream(self._stream, head, batch_key))
        self.is_compressed = True  # Offsets and the size are no longer those of the file.

    @property
    def bytes_read(self) -> int:
        """The number of bytes read from the file before decompression."""
        return self._raw.bytes_read

    def read_into(self, buffer: memoryview) -> int:
        """Read until `buffer` is full or the file ends. Return the number of bytes read."""
        size = 0
        try:
            if not (self._allow_truncated and (self.is_compressed or self._is_member)):
                return int(self._stream.readinto(buffer))
            while read_size := self._stream.readinto1(buffer[size : size + _TRUNCATED_READ_SIZE]):
                size += read_size
        except EOFError:
            if not self._allow_truncated:
                cause = "the archive is truncated; --allow-truncated reads its complete lines"
                raise InputError(self.file.label, cause) from None
            self.is_truncated = True
        except Exception as error:  # Each decompressor and file system has its own exception classes.
            cause = "the archive is damaged" if self.is_compressed else "cannot read the file"
            raise InputError(self.file.label, f"{cause}: {error}") from error
        return size

    def read(self, size: int) -> bytes:
        """Return the next `size` bytes, or fewer at the end of the file."""
        buffer = memoryview(bytearray(size))
        return bytes(buffer[: self.read_into(buffer)])

    def skip_to(self, offset: int) -> None:
        """Move to `offset` in the decompressed content. Call this before any read."""
        if offset and not self.is_compressed:
            self._stream.seek(offset)
            return
        while offset and (skipped := len(self.read(min(offset, _SKIP_READ_SIZE)))):
            offset -= skipped

    def close(self) -> None:
        if self.file.name != STANDARD_INPUT:
            self._raw.file.close()


def open_file(file: InputFile, head_only: bool = False) -> IO[bytes]:
    """Open `file` without decompressing it."""
    if file.content is not None:
        return io.BytesIO(file.content)
    if file.name == STANDARD_INPUT:
        return sys.stdin.buffer
    if is_url(file.name):
        return open_url(file.name, head_only)
    try:
        return _open_by_inode(file)
    except OSError as error:
        raise InputError(file.name, f"cannot read the file: {error.strerror}") from error


def _open_by_inode(file: InputFile) -> IO[bytes]:
    """Open `file`. If log rotation has renamed it, find it by inode in the same directory."""

    def iter_candidate_paths() -> Iterator[str]:
        yield file.name
        yield from (entry.path for entry in os.scandir(Path(file.name).parent) if entry.inode() == file.inode)

    for path in iter_candidate_paths():
        try:
            stream = io.FileIO(path)
        except FileNotFoundError:
            continue
        if os.fstat(stream.fileno()).st_ino == file.inode:
            return stream
        stream.close()
    raise RotatedError(file.name, "the file was replaced while it was being read")
