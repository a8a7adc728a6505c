"""Reads the members of zip and tar archives into memory.

A compressed tar has no random access, and each log is opened several times. So one pass recompresses each
member separately with zstd, which takes about as much memory as the archive takes on disk.
"""

import io
import re
from collections.abc import Iterator
from contextlib import closing
from typing import IO, Any, Literal, cast
lazy import tarfile
lazy import zipfile
lazy from compression import zstd

from footpath.ingest.files import FileReader, InputFile, open_file, select_visible_paths
from footpath.runtime.errors import FootpathError, InputError, LimitError

MAX_EXPANSION_RATIO = 500  # Logs compress 10 to 50 times, and deflate at most 1,032 times.
MIN_EXPANSION_LIMIT = 256 * 10**6  # Bytes to which an archive of any size may expand.
MAX_RESIDENT_BYTES = 2 * 10**9  # Of one archive's recompressed members.
MAX_MEMBERS = 100_000
_MAX_TAR_HEADER_BYTES = 1 << 20  # tarfile reads an extended header into memory whole.
_READ_SIZE = 1 << 20
_TAR_READ_SIZE = 1 << 14  # tarfile discards an incomplete read, so this much of a truncated member is lost.
_ADVICE = "Unpack the archive, and name its directory."
# Office Open XML and OpenDocument files are zip archives, whose first member identifies them.
_WORKBOOK_SIGNATURE = re.compile(
    rb"(?s)PK\x03\x04.{26}(?:\[Content_Types\]|_rels/|docProps/|xl/|mimetypeapplication/vnd\.oasis\.opendocument\.s)"
)

type ArchiveFormat = Literal["zip", "tar"]


def is_workbook(head: bytes) -> bool:
    """Return whether a file that starts with `head` is a spreadsheet's workbook."""
    return bool(_WORKBOOK_SIGNATURE.match(head))


def detect_archive_format(head: bytes) -> ArchiveFormat | None:
    """Return the format of an archive whose decompressed content starts with `head`, or None."""
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return None if is_workbook(head) else "zip"
    return "tar" if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257] else None


def check_expansion(label: str, archive_size: int, expanded_size: int) -> None:
    """Raise `LimitError` if the archive `label` of `archive_size` bytes may not expand to `expanded_size`."""
    if expanded_size > (limit := max(MIN_EXPANSION_LIMIT, MAX_EXPANSION_RATIO * archive_size)):
        raise LimitError(f"{label} expands to at least {expanded_size:,} bytes", limit, _ADVICE)


def read_members(
    reader: FileReader, head: bytes, archive_format: ArchiveFormat, allow_truncated: bool
) -> list[InputFile]:
    """Return the files in the archive that `reader` has open, and from which `head` has already been read."""
    loader, label = _MemberLoader(reader, allow_truncated), reader.file.label
    try:
        members = list(
            loader.iter_zip_members() if archive_format == "zip" else loader.iter_tar_members(head)
        )
    except FootpathError:
        raise
    except Exception as error:  # Each container and decompressor has its own exception classes.
        raise InputError(label, f"the archive is damaged or unsupported: {error}") from error
    visible_paths = select_visible_paths(path for path, _ in members)
    if not visible_paths:
        raise InputError(label, "the archive has no files")
    return [file for path, file in members if path in visible_paths]


class _TarStream:
    """The decompressed content of a tar archive, of which tarfile may read only up to `max_position`."""

    def __init__(self, reader: FileReader, head: bytes) -> None:
        self._reader, self._head = reader, io.BytesIO(head)
        self.position, self.max_position = 0, _MAX_TAR_HEADER_BYTES
        self.is_exhausted = False

    def read(self, size: int) -> bytes:
        if self.position > self.max_position:
            cause = f"the archive has over {_MAX_TAR_HEADER_BYTES:,} bytes of headers or padding in a row"
            raise InputError(self._reader.file.label, f"{cause}. {_ADVICE}")
        chunk = self._head.read(size) or (b"" if self._reader.is_truncated else self._reader.read(size))
        self.position += len(chunk)
        self.is_exhausted = not chunk
        return chunk


class _TarMemberStream(io.RawIOBase):
    """One member of a streamed tar archive. It raises `EOFError` where the archive is truncated."""

    def __init__(self, member: Any) -> None:
        self._member = member

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._member.raw.readinto(memoryview(buffer)[:_TAR_READ_SIZE]))
        except tarfile.ReadError:
            raise EOFError from None


class _MemberLoader:
    """Loads the members of one archive, and enforces the limits on their total."""

    def __init__(self, reader: FileReader, allow_truncated: bool) -> None:
        self._reader, self._label, self._allow_truncated = reader, reader.file.label, allow_truncated
        self._expanded_size = self._resident_size = 0

    def iter_zip_members(self) -> Iterator[tuple[str, InputFile]]:
        if self._reader.file.is_stream or self._reader.is_compressed:
            raise InputError(self._label, "a zip archive must be a file, and not piped or compressed again")
        with open_file(self._reader.file) as file, zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            self._check_limits(sum(entry.file_size for entry in entries), len(entries))
            for entry in entries:
                if entry.flag_bits & 1:
                    raise InputError(self._label, f"the archive is encrypted. {_ADVICE}")
                if not entry.is_dir():
                    yield entry.filename, self._load_member(entry.filename, archive.open(entry))

    def iter_tar_members(self, head: bytes) -> Iterator[tuple[str, InputFile]]:
        stream, declared_size = _TarStream(self._reader, head), 0
        with tarfile.open(
            fileobj=cast(IO[bytes], stream), mode="r|", encoding="utf-8", errors="backslashreplace"
        ) as archive:
            for count, entry in enumerate(archive, 1):
                declared_size += entry.size + entry.offset_data - entry.offset
                # A pipe's limit depends on bytes that are still unread, so only their actual size counts.
                self._check_limits(stream.position if self._reader.file.is_stream else declared_size, count)
                stream.max_position = entry.offset_data + entry.size + _MAX_TAR_HEADER_BYTES
                if entry.isfile():
                    member = cast(IO[bytes], _TarMemberStream(archive.extractfile(entry)))
                    yield entry.name, self._load_member(entry.name, member)
                if stream.is_exhausted:
                    break
        # tarfile also stops, without an error, at a header that is missing or invalid.
        if stream.is_exhausted and not self._allow_truncated:
            raise InputError(
                self._label, "the archive is truncated; --allow-truncated reads its complete lines"
            )
        while chunk := stream.read(_READ_SIZE):
            if chunk.strip(b"\0"):
                raise InputError(self._label, "the archive is damaged: data follows its last valid member")

    def _load_member(self, path: str, stream: IO[bytes]) -> InputFile:
        """Return the member at `path` as a file in memory. It is decompressed first, if it is compressed."""
        file = InputFile(f"{self._label}/{path.removeprefix('./')}", None, in_directory=True)
        compressor, parts, previous_chunk = zstd.ZstdCompressor(level=1), [], b""
        with closing(FileReader(file, self._allow_truncated, stream=stream)) as reader:
            while not reader.is_truncated and (chunk := reader.read(_READ_SIZE)):
                parts.append(compressor.compress(previous_chunk))
                previous_chunk = chunk
                self._expanded_size += len(chunk)
                self._resident_size += len(parts[-1])
                self._check_limits(self._expanded_size)
        if reader.is_truncated:
            previous_chunk = previous_chunk[: previous_chunk.rfind(b"\n") + 1]
        parts.append(compressor.compress(previous_chunk, compressor.FLUSH_FRAME))
        self._resident_size += len(parts[-1])
        content = b"".join(parts)
        return file._replace(size=len(content), content=content)

    def _check_limits(self, expanded_size: int, member_count: int = 0) -> None:
        # The size of a pipe is unknown, so its limit grows as it is read.
        archive_size = self._reader.file.size or self._reader.bytes_read
        check_expansion(self._label, archive_size, expanded_size)
        if member_count > MAX_MEMBERS:
            raise LimitError(f"{self._label} has at least {member_count:,} members", MAX_MEMBERS, _ADVICE)
        if self._resident_size > MAX_RESIDENT_BYTES:
            raise LimitError(
                f"{self._label} needs at least {self._resident_size:,} bytes of memory",
                MAX_RESIDENT_BYTES,
                _ADVICE,
            )
