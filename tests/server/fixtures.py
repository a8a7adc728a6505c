"""An explorer on a free loopback port."""

from contextlib import contextmanager

from footpath.library import open_log_reader
from footpath.options.server import ServerOptions
from footpath.server.loader import Loader
from footpath.server.runner import run_server


@contextmanager
def run_explorer(logs=(), allow_host=(), is_loaded=True, **options):
    """Yield the URL and the loader. The log is polled only when the test calls `refresh`."""
    loader = Loader(lambda: open_log_reader(logs, **options))
    with run_server(loader, ServerOptions(port=0, allow_host=allow_host)) as url:
        if is_loaded:
            loader.load()
        yield url, loader
