"""Selects sample lines from the head of a file, and parses them with a candidate layout."""

import codecs
import re
from collections.abc import Sequence
from typing import NamedTuple

from footpath.ingest.formats.layouts import Layout
from footpath.ingest.parsing.lines import IS_PARSED, LineBatch, allocate_lines, find_lines
from footpath.ingest.parsing.values import allocate_line_counts, allocate_values
from footpath.runtime.arrays import UInt8Array
from footpath.runtime.intrinsics import pad_buffer

_SAMPLE_LINE_COUNT = 24
_MAX_SAMPLE_LINE_LENGTH = 1 << 14
REQUEST_MARKER = re.compile(rb'GET|POST|HEAD|HTTP/|["=]/|["|]http')


class SampleBatch(NamedTuple):
    """The arguments with which the kernels scan a sample."""

    text: UInt8Array
    lines: LineBatch
    line_count: int

    def get_values(self, field: int) -> list[str]:
        """Return each line's value of `field`, which is empty for a line that was dropped."""
        bounds = self.lines.bounds[: self.line_count, field]
        return [self.text[start:end].tobytes().decode("latin-1") for start, end in bounds]


def select_sample(head: bytes) -> list[bytes]:
    """Return evenly spaced lines of `head` that resemble requests, and the first prefetch if there is one."""
    stride = len(head) // _SAMPLE_LINE_COUNT + 1
    overlap = len("HTTP/") - 1  # A marker may cross the end of its stride.
    matches = (
        REQUEST_MARKER.search(head, start, start + stride + overlap) for start in range(0, len(head), stride)
    )
    positions = [match.start() for match in matches if match]
    if (prefetch_position := head.find(b'"prefetch')) >= 0:
        positions.append(prefetch_position)
    lines = []
    for start in sorted({head.rfind(b"\n", 0, position) + 1 for position in positions}):
        end = head.find(b"\n", start)
        lines.append(head[start : end if end >= 0 else None].lstrip(b"\0").removeprefix(codecs.BOM_UTF8))
    return [line for line in lines if len(line) < _MAX_SAMPLE_LINE_LENGTH]


def build_batch(sample: Sequence[bytes]) -> SampleBatch:
    """Return `sample` as a batch of lines that are not yet scanned."""
    content = b"\n".join(sample)
    text, lines = pad_buffer(content), allocate_lines(len(sample))
    return SampleBatch(text, lines, find_lines(text, 0, len(content), lines)[0])


def parse_sample(layout: Layout, sample: Sequence[bytes]) -> SampleBatch:
    """Return `sample` as `layout` parses it."""
    batch = build_batch(sample)
    layout.parse_lines(*batch, allocate_values(len(sample)), allocate_line_counts())
    return batch


def count_parsed_lines(layout: Layout, sample: Sequence[bytes]) -> int:
    """Return how many lines of `sample` fit `layout`."""
    _, lines, line_count = parse_sample(layout, sample)
    return int(IS_PARSED[lines.drop_reason[:line_count]].sum())
