"""One registry entry is enough to support a format, a wrapper or an optional column."""

import json
import os
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

import footpath
from footpath.ingest.formats import registry
from footpath.ingest.formats.entries import Escape, JsonEnvelope, LinePrefix, LogFormat, build_key_map
from footpath.ingest.parsing.fields import FIELD_NAMES
from footpath.ingest.parsing.templates import find_field_names
from tests.ingest.formats.examples import TEXT_TEMPLATES, assert_example_views, render_lines
from tests.tables import NOON

ROUTER_FORMAT = LogFormat(
    name="router",
    signature=r" router> |\"routerId\"",
    templates=('${time} router> path="${target}" ip=${client} code=${status} from=${referrer}',),
    json_keys=build_key_map(time="at", target="http.path", client="peer", status="result", referrer="from"),
    escapes=(Escape("target", b"%25", b"%"),),
    has_other_messages=True,
)
ROUTER_TEMPLATES = {
    "text": '{iso}Z router> path="{target}" ip={client} code={status} from={referrer}',
    # `url` and `status` are keys of other formats, which must not apply.
    "json": '{{"routerId":1,"url":"/x","status":500,"at":{epoch},"http":{{"path":"{target}"}},'
    '"peer":"{client}","result":{status},"from":"{referrer}"}}',
}


def register_entry(monkeypatch, table_name, entry):
    monkeypatch.setattr(registry, table_name, (*getattr(registry, table_name), entry))


def test_entries_have_unique_names_and_valid_fields():
    names = [name for entry in registry.LOG_FORMATS for name in (entry.name, *entry.aliases)]
    assert len(set(names)) == len(names) > 0
    field_names = {name.partition(":")[0] for name in registry.NGINX_VARIABLES.values()}
    for table in (registry.REQUEST_HEADERS, registry.APACHE_DIRECTIVES, registry.APACHE_RESPONSE_HEADERS):
        field_names.update(table.values())
    for entry in registry.LOG_FORMATS:
        field_names.update(*map(find_field_names, entry.templates), entry.w3c_columns.values())
        field_names.update(
            name for _, name in (*entry.json_keys, *entry.json_fallback_keys, *entry.logfmt_keys)
        )
        field_names.update(escape.field_name for escape in entry.escapes)
    assert field_names - set(FIELD_NAMES) == {"_", "any", "list", "optional"}


@pytest.mark.parametrize("log_format", [None, "router"])
@pytest.mark.parametrize("syntax", ROUTER_TEMPLATES)
def test_format_with_signature(read, monkeypatch, syntax, log_format):
    register_entry(monkeypatch, "LOG_FORMATS", ROUTER_FORMAT)
    lines = render_lines(ROUTER_TEMPLATES[syntax])
    lines = [line.replace("%", "%25") for line in lines]  # The router escapes targets twice.
    result = read([*lines, '{"message":"restarting"}'], format=log_format, keep_addresses=True)
    assert_example_views(result)
    assert result.dropped["other message"] == 1


def test_format_with_signature_is_not_tried_on_other_files(read, monkeypatch):
    entry = LogFormat(
        name="pipes", signature="^CDN", templates=("${_}|${time}|${client}|${target}|${method}",)
    )
    register_entry(monkeypatch, "LOG_FORMATS", entry)
    assert read(["CDN|1741608000|192.0.2.1|/a|GET"]).pages == ["/a"]
    with pytest.raises(footpath.InputError):
        read(["other|1741608000|192.0.2.1|/a|GET"])


def test_w3c_format(read, monkeypatch):
    entry = LogFormat(
        name="edge", w3c_signature="x-edge-page", w3c_columns={"x-edge-page": "target"}, has_local_time=True
    )
    register_entry(monkeypatch, "LOG_FORMATS", entry)
    lines = ["#Fields: date time c-ip x-edge-page", "2025-03-10 12:00:00 192.0.2.1 /a"]
    result = read(lines, timezone="Europe/Berlin")
    assert result.views["time", "page"].rows() == [(NOON - timedelta(hours=1), "/a")]


def test_line_prefix_and_json_envelope(read, monkeypatch):
    register_entry(monkeypatch, "JSON_ENVELOPES", JsonEnvelope("collector", r'\{"event":', "event.text"))
    register_entry(monkeypatch, "LINE_PREFIXES", LinePrefix("shard", r"shard \d+>", "shard ${_}>"))
    lines = [
        json.dumps({"event": {"text": f"shard 7>{line}"}}) for line in render_lines(TEXT_TEMPLATES["alb"])
    ]
    assert_example_views(read(lines, keep_addresses=True), has_referrers=False)


OPTIONAL_COLUMN_SCRIPT = """
import numpy as np

from footpath.ingest.formats.detection import detect_layout
from footpath.ingest.parsing import interning, lines, values
from footpath.options.reading import ReadOptions
from footpath.runtime.intrinsics import pad_buffer

def parse_column(content, directive):
    layout = detect_layout(content, ReadOptions(format=directive))
    text, batch, interner = pad_buffer(content), lines.allocate_lines(2), interning.StringInterner(2)
    line_count, _ = lines.find_lines(text, 0, len(content), batch)
    layout.parse_lines(text, batch, line_count, values.allocate_values(2), values.allocate_line_counts())
    string_ids = np.full((interning.COLUMN_COUNT, 2), -1, np.int32)
    interner.intern_batch(text, batch, line_count, len(content), string_ids, 0)
    strings = interning.decode_lines(interner.take_new_strings(interning.OPTIONAL_DICTIONARIES[0]))
    return layout.has_field("cipher"), strings.gather(string_ids[interning.OPTIONAL_COLUMNS[0]]).to_list()

content = b"1741608000 192.0.2.1 /a AES\\n1741608001 192.0.2.1 /b CHACHA"
assert parse_column(content, "$msec $remote_addr $uri $ssl_cipher") == (True, ["AES", "CHACHA"])
assert parse_column(content, "$msec $remote_addr $uri $pid") == (False, ["", ""])
"""


@pytest.mark.slow
def test_optional_column(tmp_path):
    # Kernels compile the column registry in, so the test edits a copy of the package.
    package = tmp_path / "footpath"
    shutil.copytree(Path(footpath.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    columns_path, registry_start = package / "model/columns.py", "VIEW_COLUMNS: tuple[ViewColumn, ...] = ("
    column = 'ViewColumn("cipher", pl.String, {"cipher": lambda strings: strings}),'
    columns_path.write_text(columns_path.read_text().replace(registry_start, registry_start + column))
    with (package / "ingest/formats/registry.py").open("a") as module:
        print('NGINX_VARIABLES["ssl_cipher"] = "cipher"', file=module)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    # With `-c`, the working directory comes first on the import path.
    subprocess.run([sys.executable, "-c", OPTIONAL_COLUMN_SCRIPT], cwd=tmp_path, env=environment, check=True)
