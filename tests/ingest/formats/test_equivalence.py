"""A seeded log gives the same views in every format, wrapper and quoting."""

import json
import random
import re
from datetime import timedelta

import pytest

from footpath.ingest.formats import registry
from footpath.ingest.parsing import json_records
from tests.ingest.formats.examples import (
    FORMAT_NAMES,
    FORMATS_WITHOUT_REFERRERS,
    LINE_NUMBER,
    W3C_TEMPLATES,
    WRAPPERS,
    render_log,
)
from tests.logs import SITE, USER_AGENT
from tests.tables import NOON

PAGES = ["/", "/about", "/docs/start.html", "/caf%C3%A9", "/a,b", "/it's", "/x=1", "/index.php?p=12"]
DOCUMENTS = {
    "array": json.dumps,
    "indented array": lambda records: json.dumps(records, indent=2),
    "indented objects": lambda records: "\r\n".join(json.dumps(record, indent="\t") for record in records),
    "adjacent objects": lambda records: "".join(map(json.dumps, records)),
    "batch": lambda records: json.dumps({"records": records}, indent=1),
    "batches": lambda records: "\n".join(
        json.dumps({"records": records[start : start + 3]}) for start in range(0, len(records), 3)
    ),
    "arrays": lambda records: "".join(
        json.dumps(records[start : start + 4]) for start in range(0, len(records), 4)
    ),
}


def generate_log(rng, network=0):
    """Return requests in order of time, and the views among them: client, time, page and parent page."""
    requests, views = [], []
    for number in range(1, rng.randint(3, 7)):
        client = rng.choice([f"198.{51 + network}.{number}.7", f"2001:db8:{network + 1}:{number}::7"])
        seconds, parent = rng.randrange(600), None
        for page in rng.sample(PAGES, rng.randint(2, 5)):
            referrer = SITE + parent if parent else rng.choice(["", "https://www.google.com/"])
            requests.append((client, seconds, page, referrer, rng.choice([200, 200, 304])))
            requests.append((client, seconds + 1, "/s.css", SITE + page, 200))
            if parent is None and rng.random() < 0.6:
                requests.append((client, seconds + 9, "/gone", SITE + page, rng.choice([404, 500])))
            views.append((client, NOON + timedelta(seconds=seconds), page, parent))
            seconds, parent = seconds + rng.randint(20, 200), page
    return sorted(requests, key=lambda request: request[1]), sorted(views)


def assert_views(result, expected_views, name, header_count=0):
    rows = result.views["address", "time", "page"].rows()
    assert sorted(rows) == [view[:3] for view in expected_views]
    if name not in FORMATS_WITHOUT_REFERRERS:
        parents = [None if index is None else result.pages[index] for index in result.views["parent"]]
        assert sorted((*row, parent) for row, parent in zip(rows, parents, strict=True)) == expected_views
    # In a wrapper, a `#Fields` line is another message.
    other_counts = [count for reason, count in result.dropped.items() if reason not in ("asset", "error")]
    assert sum(other_counts) == header_count


@pytest.mark.parametrize("name", FORMAT_NAMES)
def test_format_in_every_wrapper(read, log, caplog, name):
    rng, paths, expected_views = random.Random(name), [], []
    for index, wrap_line in enumerate(WRAPPERS.values()):  # Each file has its own wrapper and visitors.
        requests, views = generate_log(rng, index)
        agent_suffix = (
            "" if name.startswith("haproxy") else rng.choice(["", " [FBAN/FBIOS;FBAV/1.0]", " {x}, é"])
        )
        lines = map(wrap_line, render_log(name, requests, USER_AGENT + agent_suffix))
        paths.append(
            log(
                [line.replace(LINE_NUMBER, str(number)) for number, line in enumerate(lines, 1)],
                f"{index}.log",
            )
        )
        expected_views += views
    result = read(paths, keep_addresses=True)
    assert_views(result, sorted(expected_views), name, header_count=len(paths) * (name in W3C_TEMPLATES))
    assert "--format" not in caplog.text


@pytest.mark.parametrize("document", DOCUMENTS)
def test_json_documents(read, monkeypatch, document):
    rng = random.Random(document)
    for name in rng.sample([name for name in FORMAT_NAMES if name.startswith("json: ")], 4):
        monkeypatch.setattr(json_records, "READ_SIZE", rng.choice([7, 100, 1 << 20]))
        requests, expected_views = generate_log(rng)
        records = list(map(json.loads, render_log(name, requests, USER_AGENT + ' "}],{\\')))
        records = [{**record, "padding": "x" * 2000} for record in records]  # The file exceeds its head.
        result = read(DOCUMENTS[document](records).encode(), keep_addresses=True)
        assert_views(result, expected_views, name)
        assert result.clickstream.drop_counts.lines == len(requests)


def test_every_signature_matches_an_example():
    requests, _ = generate_log(random.Random(0))
    lines = [render_log(name, requests)[-1] for name in FORMAT_NAMES]
    for entry in registry.LOG_FORMATS:
        assert any(re.search(entry.signature, line) for line in lines), entry.name
