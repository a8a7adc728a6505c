"""Logs that real nginx and Apache write, read with no options and with their directives as `--format`."""

import http.client
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.tracker.servers import require_program, wait_until

pytestmark = pytest.mark.slow

AGENT = 'Mozilla/5.0 (Tab 10" \\ caf\xe9)'
COMMON = '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent'
NGINX_JSON = (
    '{"time":"$time_iso8601","remote_addr":"$remote_addr","request":"$request","status":$status,'
    '"http_referer":"$http_referer","http_user_agent":"$http_user_agent"}'
)
COMBINED = r"%h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\""
# By name: the directive, and whether the format is detected without it.
FORMATS = {
    "nginx": {
        "main": (
            f"""log_format main '{COMMON} "$http_referer" '\n '"$http_user_agent" "$http_x_forwarded_for"';""",
            True,
        ),
        "host": (
            f"""log_format host '$host {COMMON} "$http_referer" "$http_user_agent" $request_time';""",
            True,
        ),
        "json": (f"log_format json escape=json '{NGINX_JSON}';", True),
        "unescaped": (f"log_format unescaped '{NGINX_JSON}';", True),
        "custom": (
            """log_format custom '$msec|$remote_addr|$status|$uri$is_args$args|"$http_referer"';""",
            False,
        ),
    },
    "apache": {
        "combined": (f'LogFormat "{COMBINED}" combined', True),
        "vhost": (f'LogFormat "%v:%p {COMBINED}" vhost', True),
        "proxied": (rf'LogFormat "{COMBINED} \"%{{X-Forwarded-For}}i\" %D" proxied', True),
        "custom": (
            r'LogFormat "%{%F %T}t.%{msec_frac}t %{%z}t\t%a\t%m\t%U%q\t%>s\t%{Referer}i" custom',
            False,
        ),
    },
}
NGINX_CONFIG = """daemon off; master_process off; pid {server_root}/pid; events {{}}
http {{
    client_body_temp_path {server_root}; proxy_temp_path {server_root}; fastcgi_temp_path {server_root};
    uwsgi_temp_path {server_root}; scgi_temp_path {server_root};
    {log_directives}
    server {{ listen 127.0.0.1:{port}; root {server_root}; }}
}}"""
APACHE_CONFIG = """LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
ServerName www.example.com
Listen 127.0.0.1:{port}
PidFile {server_root}/pid
ErrorLog {server_root}/errors
DocumentRoot {server_root}
{log_directives}
"""
SERVERS = {
    "nginx": (NGINX_CONFIG, "access_log {0}/{1}.log {1};", "nginx -e stderr -c"),
    "apache": (APACHE_CONFIG, "CustomLog {0}/{1}.log {1}", "apache2 -X -f"),
}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_server(server, server_root):
    template, access_log, command = SERVERS[server]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log_directives = "\n".join(
        f"{directive}\n{access_log.format(server_root, name)}"
        for name, (directive, _) in FORMATS[server].items()
    )
    (server_root / "config").write_text(
        template.format(server_root=server_root, port=port, log_directives=log_directives)
    )
    program, *arguments = command.split()
    with subprocess.Popen(
        [require_program(program), *arguments, server_root / "config"],
        env={"TZ": "XXX-5:30"},
        start_new_session=True,
    ) as process:
        try:
            wait_until(lambda: is_listening(port), server)
            yield port
        finally:
            process.kill()


@pytest.mark.parametrize("server", SERVERS)
def test_logs_of_a_real_server(server, read):
    with tempfile.TemporaryDirectory() as directory:
        (server_root := Path(directory)).chmod(0o755)
        for name in ("a.html", "b c.html", "é.html", "s.css"):
            (server_root / name).write_text("text")
        with run_server(server, server_root) as port:
            connection = http.client.HTTPConnection("127.0.0.1", port)
            for target in ("/a.html?q=%22", "/s.css", "/b%20c.html", "/gone", "/%C3%A9.html?p=2"):
                headers = {"Host": "www.example.com", "User-Agent": AGENT, "X-Forwarded-For": "198.51.100.7"}
                headers["Referer"] = (
                    "http://www.example.com/a.html" if target[1] != "a" else 'http://x.example/"'
                )
                connection.request("GET", target, headers=headers)
                connection.getresponse().read()
            connection.close()
            log_paths = [server_root / f"{name}.log" for name in FORMATS[server]]
            wait_until(lambda: all(b"p=2" in path.read_bytes() for path in log_paths), "the logs")
        for name, (directive, is_detected) in FORMATS[server].items():
            path = server_root / f"{name}.log"
            for log_format in (directive, None) if is_detected else (directive,):
                result = read(path, format=log_format, keep_addresses=True)
                assert result.pages == ["/a.html", "/b%20c.html", "/%C3%A9.html?p=2"], name
                assert result.views["parent"].to_list() == [None, 0, 0], name
                assert result.views["address"][0] == (
                    "198.51.100.7" if name in ("main", "proxied") else "127.0.0.1"
                )
                assert abs(result.views["time"][0].timestamp() - path.stat().st_mtime) < 600, name
