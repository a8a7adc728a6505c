"""Refuses an output that would replace one of the inputs."""

import glob
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from footpath.ingest.files import STANDARD_INPUT, InputFile, list_files
from footpath.ingest.sources.inspection import inspect_file
from footpath.ingest.sources.table_sources import is_request_source
from footpath.options.declaration import FilePath
from footpath.options.reading import ReadOptions
from footpath.runtime.errors import InputError, UsageError
from footpath.runtime.remote import get_file_system, is_url

_FILE_OPTIONS = ("config", "links", "train", "truth", "geoip")
_STORE_FILE_PATTERNS = ("footpath.json", "*-[0-9]*.parquet", "lines-[0-9]*.bin")

type _FileIdentity = tuple[int, int] | str  # A device and inode, or a canonical URL.


@dataclass(frozen=True)
class InputPaths:
    """The files, directories, globs and URLs that a call reads. Local ones are absolute."""

    logs: tuple[str, ...] = ()
    stores: tuple[str, ...] = ()
    auxiliary: tuple[str, ...] = ()

    @classmethod
    def from_logs(cls, logs: object, store: str | None = None) -> InputPaths:
        """Return the paths in `logs`, which is one input or a list, or else those of the `store` that it names."""
        if store is None:
            return cls(logs=tuple(_resolve_names(*(logs if isinstance(logs, list | tuple) else [logs]))))
        default_key = None if is_url(store) else f"{Path(store).resolve()}.key"
        return cls(stores=tuple(_resolve_names(store)), auxiliary=tuple(_resolve_names(default_key)))

    def add_options(self, options: Mapping[str, Any]) -> InputPaths:
        """Return these paths and the files that `options` name."""
        names = _resolve_names(*(options.get(name) for name in _FILE_OPTIONS))
        return replace(self, auxiliary=(*self.auxiliary, *names))

    def check_output(self, output: FilePath, options: ReadOptions) -> None:
        """Raise `UsageError` if `output` is an input under any name, such as a symlink or a hard link."""
        if (identity := _identify_file(os.fspath(output))) is None:
            return
        logs = _list_candidates(self.logs, identity)
        store_globs = tuple(
            f"{name.rstrip('/') if is_url(name) else glob.escape(name)}/*" for name in self.stores
        )
        store_files = [file for file in _list_candidates(store_globs, identity) if _is_store_file(file.name)]
        for file in (*store_files, *_list_candidates(self.auxiliary, identity)):
            if _identify_file(file.name) == identity:
                raise _build_error(output, file)
        for file in logs:
            if _identify_file(file.name) == identity and _is_read(file, logs, options):
                raise _build_error(output, file)


def check_key_path(key: FilePath, store: FilePath) -> None:
    """Raise `UsageError` if writing to `store` would overwrite `key`."""
    key_path = Path(key).expanduser().resolve()
    if key_path.parent == Path(store).expanduser().resolve() and _is_store_file(key_path.name):
        raise UsageError(f"the store {store} would overwrite its key {key}; keep --key outside the store")


def _build_error(output: FilePath, file: InputFile) -> UsageError:
    return UsageError(f"the output {output} would overwrite the input {file.label}; choose another output")


def _is_store_file(name: str) -> bool:
    return any(map(PurePath(name).match, _STORE_FILE_PATTERNS))


def _resolve_names(*inputs: object) -> Iterator[str]:
    """Yield names that stay valid if the working directory changes. Data frames have none."""
    for name in (os.fspath(path) for path in inputs if isinstance(path, str | os.PathLike)):
        if name == STANDARD_INPUT or is_url(name):
            yield name
        elif (path := Path(os.path.expanduser(name))).exists():  # noqa: PTH111
            yield str(path.absolute())
        else:
            yield str(Path(glob.escape(str(Path.cwd())), path))


def _is_remote(name: str) -> bool:
    """Whether `name` is a URL other than a `file://` one."""
    return is_url(name) and not getattr(get_file_system(name)[0], "local_file", False)


def _identify_file(name: str) -> _FileIdentity | None:
    """Return None for a local name that is absent or not a regular file, which writing does not destroy."""
    if is_url(name):
        file_system, path = get_file_system(name)
        return str(file_system.unstrip_protocol(path)) if _is_remote(name) else _identify_file(path)
    try:
        status = os.stat(0 if name == STANDARD_INPUT else name)  # noqa: PTH116
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _list_candidates(names: tuple[str, ...], identity: _FileIdentity) -> list[InputFile]:
    """Return the files of `names`. Remote ones are listed only if `identity` is remote too."""
    files: list[InputFile] = []
    for name in names:
        if not _is_remote(name):
            with suppress(InputError):  # An absent input cannot be overwritten.
                files += list_files([name])
        elif isinstance(identity, str):
            files += list_files([name])  # A failed request must not pass for an absent input.
    return files


def _is_read(file: InputFile, logs: list[InputFile], options: ReadOptions) -> bool:
    """Whether `file` is read. A directory of `logs` may also hold an earlier output, which is skipped."""
    if not file.in_directory:
        return True
    source = inspect_file(file, options)
    if not source.is_table:
        return not (source.non_log_description or source.is_empty)
    has_logs = any(log.size is None or inspect_file(log, options).first_request for log in logs)
    return not has_logs or is_request_source(source, options)
