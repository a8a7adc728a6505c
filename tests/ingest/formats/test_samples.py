"""Compares the values parsed from other tools' sample logs with the values that those tools expect."""

import json
from datetime import datetime

import pytest

from footpath.ingest.files import list_files
from footpath.ingest.parsing import interning
from footpath.ingest.sources.blocks import BlockQueue, ByteRange
from footpath.ingest.sources.duplicates import FingerprintMatcher
from footpath.ingest.sources.inspection import inspect_file
from footpath.ingest.sources.scanner import RequestScanner
from footpath.options.reading import ReadOptions

pytestmark = pytest.mark.slow

FILEBEAT_DIRECTORIES = (
    "filebeat/apache/access",
    "filebeat/nginx/access",
    "filebeat/nginx/ingress_controller",
    "filebeat/iis/access",
    "filebeat/traefik/access",
    "filebeat-aws/aws/elb",
    "filebeat-aws/aws/s3access",
)
NON_HTTP_LOG_NAMES = ("tcp", "ssl")
CLIENT_KEYS = ("source.address", "source.ip", "client.ip", "network.forwarded_ip")


def scan_requests(path):
    """Return each request's time, status and client, by the offset of its line."""
    source = inspect_file(*list_files([path]), ReadOptions())
    scanner = RequestScanner(FingerprintMatcher([]), "UTC")
    [batch] = scanner.iter_batches(BlockQueue([ByteRange(source)], False, lambda _: None))
    clients = interning.decode_lines(scanner.interner.take_new_strings(interning.CLIENT_DICTIONARY))
    client_ids = batch.string_ids[interning.CLIENT_COLUMN]
    return {
        int(position): (batch.time[row], batch.status[row], clients[int(client_ids[row])])
        for row, position in enumerate(batch.line_position)
        if not batch.drop_reason[row]
    }


@pytest.mark.parametrize("directory", FILEBEAT_DIRECTORIES)
def test_filebeat_samples(data, directory):
    compared_count = 0
    for path in (data / "formats" / directory / "test").glob("*.log"):
        if any(name in path.name for name in NON_HTTP_LOG_NAMES):
            continue
        requests = scan_requests(path)
        for expected in json.loads(path.with_name(path.name + "-expected.json").read_text()):
            if expected.get("http.request.method") != "GET" or not expected.get("url.original"):
                continue
            time, status, client = requests[expected["log.offset"]]
            expected_milliseconds = round(datetime.fromisoformat(expected["@timestamp"]).timestamp() * 1000)
            assert time // 1000 == expected_milliseconds, path
            assert status == expected.get("http.response.status_code", 0), path
            assert client in [expected.get(key) for key in CLIENT_KEYS], path
            compared_count += 1
    assert compared_count


def test_matomo_samples(data, read):
    paths = [path for path in (data / "formats" / "matomo").glob("*.log*") if "custom_regex" not in path.name]
    assert paths
    assert not [path.name for path in paths if "unreadable line" in read(path).dropped]
