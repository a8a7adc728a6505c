"""Counts lines by drop reason, and records the reasons of the lines that `why` asks about."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from footpath.model import drop_reasons
from footpath.model.clickstream import DropCounts
from footpath.runtime.arrays import Int64Array, UInt8Array

COUNTED_LATER = drop_reasons.CODE_COUNT - 1  # In place of a drop reason: a later stage counts the line.


class LineTrace(NamedTuple):
    """The lines whose drop reasons are to be recorded."""

    sample_count: int  # The first lines with each reason.
    line_positions: Int64Array


@dataclass
class DropCounter:
    """Line counts by drop reason. The count for `VIEW` is unused: views are the lines that remain."""

    lines: int = 0
    counts: Int64Array = field(default_factory=lambda: np.zeros(drop_reasons.CODE_COUNT, np.int64))
    traced_lines: dict[int, int] = field(default_factory=dict)  # From line position to drop reason.

    def add_reasons(self, reasons: UInt8Array) -> None:
        self.counts += np.bincount(reasons, minlength=drop_reasons.CODE_COUNT)

    def trace_lines(
        self, trace: LineTrace, line_positions: Int64Array, reasons: UInt8Array, include_views: bool = False
    ) -> None:
        """Record the lines that `trace` selects. Only the last stage knows the views, and includes them."""
        for reason in np.flatnonzero(np.bincount(reasons)[:COUNTED_LATER]).tolist():
            if include_views or reason != drop_reasons.VIEW:
                positions = line_positions[reasons == reason]
                samples = np.sort(positions)[: trace.sample_count]
                requested = positions[np.isin(positions, trace.line_positions)]
                self.traced_lines |= dict.fromkeys([*samples.tolist(), *requested.tolist()], reason)

    def merge(self, other: DropCounter) -> None:
        self.lines += other.lines
        self.counts += other.counts
        self.traced_lines |= other.traced_lines

    def to_drop_counts(self) -> DropCounts:
        dropped = {
            name: int(self.counts[code])
            for code, name in enumerate(drop_reasons.NAMES)
            if self.counts[code] and code != drop_reasons.VIEW
        }
        return DropCounts(self.lines, drop_reasons.sort_by_count(dropped))
