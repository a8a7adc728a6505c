"""The size of the response is parsed from every format that logs it."""

import pytest

from footpath.ingest.formats.detection import detect_layout
from footpath.ingest.parsing.lines import allocate_lines, find_lines
from footpath.ingest.parsing.values import allocate_line_counts, allocate_values
from footpath.options.reading import ReadOptions
from footpath.runtime.intrinsics import pad_buffer
from tests.ingest.formats.examples import TEXT_TEMPLATES, render_lines


def parse_sizes(lines, **options):
    content = "\n".join(lines).encode()
    text, batch, values = pad_buffer(content), allocate_lines(len(lines)), allocate_values(len(lines))
    line_count, _ = find_lines(text, 0, len(content), batch)
    layout = detect_layout(content, ReadOptions(**options))
    layout.parse_lines(text, batch, line_count, values, allocate_line_counts())
    return values.size[batch.drop_reason == 0].tolist()


@pytest.mark.parametrize(
    "name", [name for name in TEXT_TEMPLATES if name not in ("logfmt", "heroku reordered")]
)
def test_size_in_text_formats(name):
    expected = {"alb": 366, "elb": 366, "haproxy": 2750}.get(name.split()[0], 512)
    assert parse_sizes(render_lines(TEXT_TEMPLATES[name])) == [expected] * 6


def test_size_is_zero_if_absent_and_saturates():
    lines = [f"1741608000 192.0.2.1 /a {size}" for size in ("-", 0, 17, 2**31, "9" * 30)]
    sizes = parse_sizes(lines, format="$msec $remote_addr $uri $bytes_sent")
    assert sizes == [0, 0, 17, 2**31 - 1, 2**31 - 1]
    assert parse_sizes(lines, format="$msec $remote_addr $uri $pid") == [0] * 5
