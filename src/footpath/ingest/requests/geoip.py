"""Looks up the countries of IP addresses in a local MaxMind DB file."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl
lazy import maxminddb

from footpath.options.declaration import FilePath
from footpath.runtime.errors import InputError

_MAX_CACHED_ADDRESSES = 1 << 16


class CountryDatabase:
    """A country or city database in the layout of MaxMind, DB-IP or IPinfo."""

    def __init__(self, path: FilePath) -> None:
        self._path = str(path)
        try:
            self._reader = maxminddb.open_database(Path(path).expanduser())
        except OSError as error:
            raise InputError(self._path, f"it cannot be read: {error.strerror}") from None
        except maxminddb.InvalidDatabaseError, ValueError:
            raise InputError(self._path, "--geoip needs a file in the MaxMind DB format (.mmdb)") from None
        self._get_country = lru_cache(_MAX_CACHED_ADDRESSES)(self._read_country)

    def find_countries(self, ip_addresses: pl.Series) -> pl.Series:
        """Return the country code of each of `ip_addresses`, or null."""
        return pl.Series(values=[*map(self._get_country, ip_addresses)], dtype=pl.String)

    def _read_country(self, ip_address: str) -> str | None:
        try:
            record: Any = self._reader.get(ip_address)
        except ValueError:  # A host name, or an IPv6 address in an IPv4 database.
            return None
        except maxminddb.InvalidDatabaseError as error:
            raise InputError(self._path, f"the database is damaged: {error}") from None
        country = (record.get("country_code") or record.get("country")) if isinstance(record, dict) else None
        code = country.get("iso_code") if isinstance(country, dict) else country
        return code if isinstance(code, str) else None
