"""Binds the socket, and runs the HTTP server beside the loader."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

import uvicorn

from footpath.options.server import ServerOptions
from footpath.runtime.errors import UsageError
from footpath.server.app import create_app
from footpath.server.loader import Loader
from footpath.server.security import AccessPolicy, parse_ip_address

TOKEN_VARIABLE = "FOOTPATH_TOKEN"
_SHUTDOWN_TIMEOUT_SECONDS = 2


@contextmanager
def run_server(loader: Loader, options: ServerOptions) -> Iterator[str]:
    """Serve on a background thread, and yield the URL to open, which includes the token if there is one."""
    with _bind_socket(options) as listener:
        address, port = listener.getsockname()[:2]
        allowed_hosts = {host.lower() for host in options.allow_host}
        if options.host != "localhost" and parse_ip_address(options.host) is None:
            allowed_hosts.add(options.host.lower())
        policy = AccessPolicy.create(address, frozenset(allowed_hosts), os.environ.get(TOKEN_VARIABLE))
        config = uvicorn.Config(
            create_app(loader, policy),
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="footpath-server", daemon=True)
        thread.start()
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(options.host, options.host)
        fragment = f"#overview?token={quote(policy.token, safe='')}" if policy.token else ""
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}/{fragment}"
        finally:
            server.should_exit = True
            thread.join()


def _bind_socket(options: ServerOptions) -> socket.socket:
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        return socket.create_server((options.host, options.port), family=family)
    except (OSError, TypeError) as error:  # A host name that cannot be encoded raises `TypeError`.
        raise UsageError(
            f"cannot listen on --host {options.host} --port {options.port}: {error}. --port 0 chooses a free port"
        ) from None
