"""A recording's files: NAME/combined.log.gz, NAME/recommended.log.gz and the truth, NAME/views.jsonl.gz."""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

RECORDINGS_DIRECTORY = Path(__file__).parents[2] / "tests" / "applications" / "recordings"
LOG_FORMATS = ("combined", "recommended")

# Visitor n makes all its requests in the nth interval after START_TIME, so a view's time identifies its visitor.
START_TIME = datetime(2027, 1, 5, 1, tzinfo=UTC).timestamp()
VISITOR_INTERVAL_SECONDS = 1800


class View(NamedTuple):
    visitor: int
    time: float  # Virtual seconds since 1970, at the start of the action.
    action: str  # "entry", "click", "tab" (a click that opens a tab) or "back" (also by closing a tab).
    url: str
    parent_url: str | None  # The page that has the link, or an entry's referrer.

    @property
    def is_click(self):
        return self.action in ("click", "tab")


class Recording(NamedTuple):
    name: str
    directory: Path
    views: list[View]

    def get_log_path(self, log_format):
        return self.directory / f"{log_format}.log.gz"

    def read_lines(self, log_format):
        return _read_lines(self.get_log_path(log_format))


def get_visitor_number(time):
    return int((time.timestamp() - START_TIME) // VISITOR_INTERVAL_SECONDS)


def list_recordings(directory=RECORDINGS_DIRECTORY):
    return sorted(path.parent.name for path in directory.glob("*/views.jsonl.gz"))


def load_recording(name, directory=RECORDINGS_DIRECTORY):
    views = [View(**json.loads(line)) for line in _read_lines(directory / name / "views.jsonl.gz")]
    return Recording(name, directory / name, views)


def save_recording(name, directory, logs, views):
    """Write `logs`, the lines of each format, and the true `views`. Return the `Recording`."""
    recording = Recording(name, directory / name, views)
    recording.directory.mkdir(parents=True, exist_ok=True)
    for log_format, lines in logs.items():
        _write_lines(recording.get_log_path(log_format), lines)
    _write_lines(recording.directory / "views.jsonl.gz", [json.dumps(view._asdict()) for view in views])
    return recording


def _read_lines(path):
    return gzip.decompress(path.read_bytes()).decode().splitlines()


def _write_lines(path, lines):
    path.write_bytes(gzip.compress("".join(f"{line}\n" for line in lines).encode(), compresslevel=9, mtime=0))
