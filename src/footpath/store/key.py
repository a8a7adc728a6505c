"""A store's secret key, with which visitor IDs and line hashes are encrypted."""

import hashlib
import os
import secrets
from pathlib import Path

from footpath.runtime.atomic import open_atomic
from footpath.runtime.errors import InputError
from footpath.runtime.progress import logger

_KEY_SIZE = 32
_CHECKSUM_LENGTH = 16


def load_key(path: Path, expected_checksum: str | None) -> bytes:
    """Return the key in `path`. A new store has no `expected_checksum`, and its key is created if missing."""
    if not path.exists():
        if expected_checksum is not None:
            raise InputError(
                str(path), "the store's key is missing, and logs cannot be added without it; see --key"
            )
        _create_key(path)
    try:
        key = bytes.fromhex(path.read_text("ascii"))
    except ValueError:
        key = b""
    if len(key) != _KEY_SIZE or expected_checksum not in (None, compute_key_checksum(key)):
        raise InputError(str(path), "this is not the store's key")
    return key


def compute_key_checksum(key: bytes) -> str:
    """Return the manifest's `key_check` for `key`."""
    return hashlib.sha256(key).hexdigest()[:_CHECKSUM_LENGTH]


def _create_key(path: Path) -> None:
    previous_umask = os.umask(0o077)
    try:
        with open_atomic(path, durable=True) as file:
            file.write(secrets.token_hex(_KEY_SIZE).encode() + b"\n")
    finally:
        os.umask(previous_umask)
    logger.info("Wrote the store's key to %s. Keep it private; it is needed only to add logs.", path)
