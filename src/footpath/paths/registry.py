"""The path methods, by the names that `--method` takes."""

from footpath.paths.auto import Auto
from footpath.paths.complete import CompleteSra
from footpath.paths.method import Method, MethodContext
from footpath.paths.navigation import Navigation
from footpath.paths.newest import NewestSra
from footpath.paths.referrer import Referrer
from footpath.paths.smart import SmartSra
from footpath.paths.whole import WholeVisit

METHODS: dict[str, type[Method]] = {
    "auto": Auto,
    "referrer": Referrer,
    "time": WholeVisit,
    "navigation": Navigation,
    "smart-sra": SmartSra,
    "complete-sra": CompleteSra,
    "lsra-time": CompleteSra,  # The three differ from it only in `PathOptions.limits`.
    "lsra-node": CompleteSra,
    "lsra-hybrid": CompleteSra,
}


def create_path_method(context: MethodContext) -> Method:
    """Return the method that `context.options` select."""
    options = context.options
    return (NewestSra if options.extend == "newest" else METHODS[options.method])(context)
