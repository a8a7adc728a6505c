"""A real Dask scheduler, worker processes and an S3 server, all on loopback."""

import gzip
import os
import signal
import socket
import subprocess
import sys
import threading
import zipfile
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import fsspec
import pytest
from distributed import Client, LocalCluster

import footpath
from footpath.ingest.executors import cluster as cluster_executor
from tests.logs import make_line, make_mixed_log
from tests.tracker.servers import require_program, wait_until

pytestmark = pytest.mark.slow

LINES = [
    line.replace("GET /p3 ", f"GET /search?q=t{index % 7} ").replace(
        "GET /p4 ", f"GET /p4?utm_source=s{index % 5} "
    )
    for index, line in enumerate(make_mixed_log(4000, 5))
]


def find_free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [item.getsockname()[1] for item in sockets]
    for item in sockets:
        item.close()
    return ports


def start_local_cluster(**options):
    return LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", **options
    )


@pytest.fixture(scope="module")
def cluster():
    with start_local_cluster() as running_cluster:
        yield running_cluster


@pytest.fixture
def logs(log, monkeypatch, use_small_partitions):
    use_small_partitions(lines=2000, rows=2000)
    monkeypatch.setattr(cluster_executor, "MAX_TASK_BYTES", 200_000)
    third = len(LINES) // 3
    compressed = gzip.compress("".join(f"{text}\n" for text in LINES[: third + 50]).encode())
    tracker_request = make_line("/px.gif?_vID=1&_ssID=1&_url=/a", 99_000)
    return [log(compressed, "logs/access.1.gz"), log([*LINES[third:], tracker_request], "logs/access.log")]


@pytest.mark.parametrize(
    "arguments",
    [
        ("views", "--keep-addresses"),
        ("visits",),
        ("paths", "--exclude", "/p1"),
        ("patterns",),
        ("views", "--tracked"),
        ("why",),
        ("errors",),
        ("searches",),
        ("robots", "--pages"),
    ],
)
def test_cluster_output_equals_local_output(cli, cluster, logs, tmp_path, arguments):
    local_output, cluster_output = tmp_path / "local.parquet", tmp_path / "cluster.parquet"
    assert cli(*arguments, *logs, "-o", local_output).status == 0
    result = cli(*arguments, *logs, "-o", cluster_output, "--cluster", cluster.scheduler_address)
    assert result.status == 0, result.err
    assert cluster_output.read_bytes() == local_output.read_bytes()


def test_cluster_store_equals_local_store(cluster, logs, tmp_path):
    with Client(cluster, set_as_default=False) as client:
        for name, options in (("local", {}), ("cluster", {"cluster": client})):
            for path in logs:
                footpath.save(path, tmp_path / name, tmp_path / "key", **options)
    files = list((tmp_path / "local").glob("[!.]*"))
    assert len(files) == 7  # The manifest, and three files for each append.
    for file in files:
        assert (tmp_path / "cluster" / file.name).read_bytes() == file.read_bytes(), file.name


@pytest.mark.parametrize("task", ["scan", "profile"])
def test_result_is_unchanged_when_worker_is_killed(logs, task):
    expected = footpath.read(logs).views()
    with start_local_cluster() as cluster, Client(cluster, set_as_default=False) as client:
        pids, killed_pids = client.run(os.getpid), []

        def kill_worker_with_result():
            def find_workers_with_result():
                return [
                    worker
                    for worker, credentials in client.has_what().items()
                    if any(task in str(key) for key in credentials)
                ]

            killed_pids.append(pids[wait_until(find_workers_with_result, f"a {task} to end", 300)[0]])
            os.kill(killed_pids[0], signal.SIGKILL)

        (thread := threading.Thread(target=kill_worker_with_result)).start()
        actual = footpath.read(logs, cluster=client).views()
        assert killed_pids
        thread.join()
    assert actual.equals(expected)


def test_cluster_errors_are_reported_without_traceback(cli, cluster, log):
    damaged = log(gzip.compress("".join(f"{text}\n" for text in LINES).encode())[:-999], "truncated.gz")
    result = cli("views", damaged, "--cluster", cluster.scheduler_address)
    assert (result.status, "truncated.gz: the archive is truncated" in result.err) == (1, True)
    result = cli("views", log(LINES[:9]), "--cluster", f"tcp://127.0.0.1:{find_free_ports(1)[0]}")
    assert (result.status, "Traceback" in result.err) == (1, False)


@pytest.fixture
def s3(tmp_path):
    """Yield a SeaweedFS server's file system, and the environment that points fsspec at it."""
    services = ("master", "volume", "filer", "s3")
    ports = find_free_ports(2 * len(services))
    flags = [f"-{name}.port{kind}={ports.pop()}" for name in services for kind in ("", ".grpc")]
    endpoint = "http://127.0.0.1:" + flags[-2].partition("=")[2]
    (data_directory := tmp_path / "weed").mkdir()
    command = [
        require_program("weed"),
        "server",
        f"-dir={data_directory}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-s3",
        *flags,
    ]
    command += [
        "-s3.port.iceberg=0",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
        "-volume.minFreeSpace=0",
    ]
    credentials = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with subprocess.Popen(command, cwd=data_directory, env=credentials, stderr=subprocess.DEVNULL) as server:
        try:
            system = fsspec.filesystem("s3", endpoint_url=endpoint, key="test", secret="test")

            def is_ready():
                try:
                    system.makedirs("site", exist_ok=True)
                    system.pipe("site/ready", b"1")
                except Exception:
                    return False
                return True

            wait_until(is_ready, "the S3 server", 120)
            yield system, credentials | {"AWS_ENDPOINT_URL": endpoint, "AWS_DEFAULT_REGION": "us-east-1"}
        finally:
            server.kill()


def test_s3_supports_logs_outputs_and_stores(cli, s3, logs, tmp_path):
    system, environment = s3
    for path in logs:
        system.put(str(path), f"site/logs/{path.name}")

    def run_command(*arguments):
        command = [sys.executable, "-m", "footpath", *map(str, arguments)]
        return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)

    cli("visits", *logs, "-o", expected := tmp_path / "visits.parquet")
    with start_local_cluster(env=environment) as cluster:
        result = run_command(
            "visits",
            "s3://site/logs",
            "-o",
            "s3://site/visits.parquet",
            "--cluster",
            cluster.scheduler_address,
        )
    assert result.returncode == 0, result.stderr
    assert system.cat("site/visits.parquet") == expected.read_bytes()
    assert (
        run_command(
            "store", "s3://site/logs/access*", "-o", "s3://site/store", "--key", tmp_path / "key"
        ).returncode
        == 0
    )
    assert run_command("visits", "s3://site/store").stdout == cli("visits", *logs).out != ""
    system.pipe("site/logs/access.log", logs[1].read_bytes() + f"{make_line('/new', 99_500)}\n".encode())
    result = run_command("store", "s3://site/logs", "-o", "s3://site/store", "--key", tmp_path / "key")
    assert "from 1 lines" in result.stderr
    assert "s3://site/nothing: there is no such file" in run_command("visits", "s3://site/nothing").stderr


class FaultInjectingHandler(BaseHTTPRequestHandler):
    """Forward requests to `server.upstream`; return 403 if they match `server.fault` (method, substring)."""

    def forward_request(self):
        method, substring = self.server.fault
        if self.command == method and substring in unquote(self.path):
            self.server.fault_count += 1
            status, headers, body = 403, [], b""
            if method != "HEAD":
                body = b"<Error><Code>AccessDenied</Code><Message>injected fault</Message></Error>"
        else:
            with closing(HTTPConnection(self.server.upstream)) as connection:
                content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                connection.request(self.command, self.path, content, dict(self.headers))
                response = connection.getresponse()
                status, headers, body = response.status, response.getheaders(), response.read()
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_GET = do_PUT = do_POST = forward_request  # noqa: N815
    protocol_version = "HTTP/1.1"  # The S3 client waits for "100 Continue".


@pytest.fixture
def s3_proxy(s3):
    """Yield a loopback proxy in front of the S3 server."""
    with ThreadingHTTPServer(("127.0.0.1", 0), FaultInjectingHandler) as proxy:
        proxy.upstream = s3[1]["AWS_ENDPOINT_URL"].removeprefix("http://")
        proxy.fault, proxy.fault_count = (None, ""), 0
        threading.Thread(target=proxy.serve_forever).start()
        yield proxy
        proxy.shutdown()


def test_failed_s3_request_is_not_treated_as_not_found(cli, s3, s3_proxy, log, tmp_path, monkeypatch):
    system, environment = s3
    for name, value in (
        environment | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3_proxy.server_port}"}
    ).items():
        monkeypatch.setenv(name, value)
    for index, name in enumerate(("a/access.log", "b/access.log", "b/old/access.log")):
        system.pipe(f"site/logs/{name}", f"{make_line(f'/page{index}', index)}\n".encode())
    store_arguments = ("-o", "s3://site/store", "--key", tmp_path / "key")
    result = cli("store", log(LINES[:50]), *store_arguments)
    assert result.status == 0, result.err
    expected_files = system.cat("site/store", recursive=True, on_error="omit")
    assert len(expected_files) == 4
    for pattern, view_count in {
        "": 3,
        "/**": 3,
        "/**/*.log": 3,
        "/*/acc*": 2,
        "/b/*": 2,
        "/a/access.log": 1,
    }.items():
        assert len(footpath.read(f"s3://site/logs{pattern}").views()) == view_count, pattern

    for fault, arguments in (
        (("HEAD", "footpath.json"), ("store", log(LINES[50:99]), *store_arguments)),
        (("HEAD", "footpath.json"), ("views", "s3://site/store")),
        (("HEAD", "a/access.log"), ("views", "s3://site/logs/a/access.log")),
        (("GET", "prefix=logs/b/"), ("views", "s3://site/logs/*/access.log")),
        (("GET", "prefix=logs/b/"), ("views", "s3://site/logs/*/*")),
        (("GET", "prefix=logs/b/old/"), ("views", "s3://site/logs")),
    ):
        s3_proxy.fault, s3_proxy.fault_count = fault, 0
        result = cli(*arguments)
        assert s3_proxy.fault_count > 0, arguments
        assert (result.status, "cannot be accessed" in result.err) == (1, True), (arguments, result.err)
    system.invalidate_cache()
    assert system.cat("site/store", recursive=True, on_error="omit") == expected_files


def test_cluster_reads_archives_and_request_tables(cli, cluster, log, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "logs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(log(LINES[:500]), "access.log")
        archive.writestr("requests.csv", "ip,time,url,status\n192.0.2.9,2025-03-10 12:00,/table,200\n")
    result = cli("views", path, "--keep-robots", "--cluster", cluster.scheduler_address)
    assert result.out == cli("views", path, "--keep-robots").out
    assert "/table" in result.out
