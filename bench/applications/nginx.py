"""nginx on loopback, in front of an application. It logs each request once in each format.

It serves TLS, because browsers send `Sec-Fetch-*` headers and a search engine's referrer only to secure origins.
"""

import base64
import hashlib
import time
from contextlib import contextmanager
from typing import NamedTuple

import httpx
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from bench.applications.content import HOST
from bench.applications.processes import find_free_port, is_listening, run_command, run_server, wait_until

# All connections come from one Chromium on loopback, so a cookie selects the address and agent that are logged.
# Each line starts with `$msec` and that cookie, which `recorder.retime_log` removes.
CONFIGURATION = """
daemon off; master_process off; pid {directory}/nginx.pid; error_log {directory}/error.log;
events {{}}
http {{
    include /etc/nginx/mime.types;
    client_body_temp_path {directory}; proxy_temp_path {directory}; fastcgi_temp_path {directory};
    uwsgi_temp_path {directory}; scgi_temp_path {directory};
    map $cookie_visitor $visitor_address {{ {addresses} }}
    map $cookie_visitor $visitor_agent {{ {agents} }}
    log_format timed_combined '$msec $cookie_visitor '
        '$visitor_address - $remote_user [$time_local] "$request" $status $body_bytes_sent '
        '"$http_referer" "$visitor_agent"';
    log_format timed_recommended '$msec $cookie_visitor '
        '$host $visitor_address - $remote_user [$time_local] "$request" $status $body_bytes_sent '
        '"$http_referer" "$visitor_agent" "$http_x_forwarded_for" "$http_sec_purpose" "$http_sec_fetch_dest"';
    server {{
        listen 127.0.0.1:{port} ssl http2;
        ssl_certificate {directory}/certificate.pem; ssl_certificate_key {directory}/key.pem;
        access_log {directory}/combined.log timed_combined;
        access_log {directory}/recommended.log timed_recommended;
        proxy_set_header Host $host; proxy_set_header X-Forwarded-Proto https;
        proxy_buffer_size 32k; proxy_buffers 8 32k;
        location = /favicon.ico {{ empty_gif; expires 30d; }}
        {locations}
    }}
    server {{ listen 127.0.0.1:{status_port}; access_log off; location / {{ stub_status; }} }}
}}
"""
QUIET_SECONDS = 0.3


class Nginx(NamedTuple):
    port: int
    public_key_hash: str
    log_paths: dict
    status_client: httpx.Client

    def wait_until_idle(self):
        """Return when no request has been in progress or logged for `QUIET_SECONDS`."""
        last_size, last_activity = None, 0

        def is_idle():
            nonlocal last_size, last_activity
            size = self.log_paths["combined"].stat().st_size
            # The status request is itself the one that is being written.
            if size != last_size or "Writing: 1 " not in self.status_client.get("/").text:
                last_size, last_activity = size, time.monotonic()
            return time.monotonic() - last_activity >= QUIET_SECONDS

        wait_until(is_idle, "nginx to finish its requests")


def create_certificate(directory):
    """Write a self-signed certificate and its key, and return the hash by which Chromium can trust it."""
    command = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={HOST}"
    outputs = ["-keyout", "key.pem", "-out", "certificate.pem"]
    run_command("openssl", *command.split(), *outputs, cwd=directory, capture_output=True)
    public_key = x509.load_pem_x509_certificate((directory / "certificate.pem").read_bytes()).public_key()
    digest = hashlib.sha256(public_key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    return base64.b64encode(digest).decode()


@contextmanager
def run_nginx(directory, locations, visitors):
    """Yield an `Nginx` that serves the `location` blocks in `locations` and keeps its files in `directory`."""
    public_key_hash = create_certificate(directory)
    port, status_port = find_free_port(), find_free_port()
    (path := directory / "nginx.conf").write_text(
        CONFIGURATION.format(
            directory=directory,
            port=port,
            status_port=status_port,
            locations=locations,
            addresses=" ".join(f"{visitor.number} {visitor.ip_address};" for visitor in visitors),
            agents=" ".join(f'{visitor.number} "{visitor.agent}";' for visitor in visitors),
        )
    )
    with (
        run_server("nginx", "-e", "stderr", "-c", path, is_ready=lambda: is_listening(status_port)),
        httpx.Client(base_url=f"http://127.0.0.1:{status_port}", trust_env=False, timeout=60) as client,
    ):
        log_paths = {name: directory / f"{name}.log" for name in ("combined", "recommended")}
        yield Nginx(port, public_key_hash, log_paths, client)
