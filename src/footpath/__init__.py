"""See how people move through a website, from its access logs."""

from footpath.runtime.errors import FootpathError, InputError, LimitError, UsageError

# Lazy, so that `footpath --help` loads neither Numba nor Polars.
lazy from footpath.library import read, save, serve, why
lazy from footpath.links.sources import site_links
lazy from footpath.simulation.simulator import simulate
lazy from footpath.traffic import Traffic

__all__ = [
    "FootpathError",
    "InputError",
    "LimitError",
    "Traffic",
    "UsageError",
    "read",
    "save",
    "serve",
    "simulate",
    "site_links",
    "why",
]
