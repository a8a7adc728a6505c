"""Real web servers on loopback, with the configuration that `footpath tracker` prints."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from footpath.tracker.install import format_server_config, write_tracker
from footpath.urls.page_names import PAGE_PARAMETERS

# Every browser connects from loopback, so each sends a distinct IP address in a cookie without a name.
NGINX_CONFIG = """
daemon off; master_process off; pid {directory}/pid; error_log {directory}/error.log;
events {{}}
http {{
    types {{ text/html html; text/css css; text/javascript js; image/gif gif; text/xml xml; }}
    client_body_temp_path {directory}; proxy_temp_path {directory}; fastcgi_temp_path {directory};
    uwsgi_temp_path {directory}; scgi_temp_path {directory};
    log_format common '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent';
    access_log {directory}/combined.log combined;
    access_log {directory}/common.log common;
    set_real_ip_from 127.0.0.1;
    real_ip_header Cookie;
    server {{
        listen 127.0.0.1:{port};
        root {directory}/site;
        location ~ \\.gif$ {{ access_log off; }}
        {rules}
        {tracker}
    }}
}}
"""
APACHE_CONFIG = """
LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule alias_module /usr/lib/apache2/modules/mod_alias.so
LoadModule headers_module /usr/lib/apache2/modules/mod_headers.so
ServerName localhost
Listen 127.0.0.1:{port}
PidFile {directory}/pid
ErrorLog {directory}/error.log
CustomLog {directory}/combined.log "%h %l %u %t \\"%r\\" %>s %b \\"%{{Referer}}i\\" \\"%{{User-Agent}}i\\""
DocumentRoot {directory}/site
<Directory />
    Require all denied
</Directory>
{tracker}
"""
CADDY_CONFIG = """
{{
    admin off
    log {{
        output file {directory}/combined.log
    }}
}}
http://127.0.0.1:{port} {{
    bind 127.0.0.1
    {tracker}
}}
"""
SERVER_SETUPS = {
    "nginx": (NGINX_CONFIG, "nginx -e stderr -c {config}"),
    "apache": (APACHE_CONFIG, "apache2 -X -f {config}"),
    "caddy": (CADDY_CONFIG, "caddy run --adapter caddyfile --config {config}"),
}


class RunningServer(NamedTuple):
    url: str
    directory: Path  # Contains site/, combined.log and, from nginx, common.log.

    def read_log_lines(self, substring=""):
        return [
            line for line in (self.directory / "combined.log").read_text().splitlines() if substring in line
        ]


def require_program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    return path or pytest.skip(f"{name} is not installed")


def wait_until(condition, description, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {description}"
        time.sleep(0.005)
    return result


@contextmanager
def serve_site(files, rules="", server="nginx"):
    """Serve the tracker and `files`, a dict from path to text, with modification times a month ago."""
    template, command = SERVER_SETUPS[server]
    name, *arguments = command.split()
    with tempfile.TemporaryDirectory() as temp_directory, socket.socket() as probe:
        directory = Path(temp_directory)
        directory.chmod(0o755)
        (directory / "site").mkdir()
        for path, text in files.items():
            (file := directory / "site" / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            os.utime(file, (time.time() - 30 * 86400,) * 2)
        write_tracker(directory / "tracker", PAGE_PARAMETERS)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        tracker = format_server_config(server, directory / "tracker")
        (config := directory / "config").write_text(
            template.format(directory=directory, port=port, rules=rules, tracker=tracker)
        )
        process = subprocess.Popen(
            [require_program(name), *(argument.format(config=config) for argument in arguments)],
            env={"HOME": temp_directory},
            start_new_session=True,  # Apache signals its whole group when it stops.
        )
        try:
            wait_until(lambda: process.poll() is not None or _is_listening(port), name)
            assert process.poll() is None, f"{name} did not start"
            yield RunningServer(f"http://127.0.0.1:{port}", directory)
        finally:
            process.terminate()
            process.wait()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
