"""Records one application: its logs in both formats, and the visitors' true views.

The logs are re-timed, because visitors stay up to a minute on a page and a recording cannot wait that long.
nginx logs `$msec`, and a virtual clock maps it to the time that is written. The clock stretches only the idle time
between actions. Hovers, page loads and their sub-requests keep their real durations. `clock.js` advances `Date` and
the timers of each tab's top document by the same amounts, so polling keeps its period. The HTTP cache ages in real
time. Visitors are recorded one after another, and each starts in an interval of its own.
"""

import re
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from playwright.sync_api import Error

from bench.applications.browser import launch_chromium, open_profile
from bench.applications.nginx import run_nginx
from bench.applications.recordings import save_recording
from bench.applications.registry import APPLICATIONS
from bench.applications.visitors import Visit, generate_visitors


def retime_log(text, clocks):
    """Return the lines of the visitors in `clocks`, without their prefix and timed by each one's `VirtualClock`."""
    lines = []
    for raw_line in text.splitlines():
        real_time, visitor_number, line = raw_line.split(" ", 2)
        if not visitor_number.isdigit():
            raise ValueError(f"request has no visitor cookie: {raw_line}")
        if int(visitor_number) not in clocks:
            continue
        time = datetime.fromtimestamp(clocks[int(visitor_number)].convert_time(float(real_time)), UTC)
        lines.append(re.sub(r"\[.*?\]", f"[{time:%d/%b/%Y:%H:%M:%S %z}]", line, count=1))
    return lines


def record_application(name, output_directory, build_directory, visitor_count=40, seed=1):
    """Record application `name` into `output_directory`, and return the `Recording`."""
    application = APPLICATIONS[name]
    visitors = generate_visitors(visitor_count, f"{name} {seed}")
    views, clocks = [], {}
    with (
        tempfile.TemporaryDirectory() as temp_directory,
        application.serve(build_directory.resolve() / name, Path(temp_directory)) as locations,
        run_nginx(Path(temp_directory), locations, visitors) as nginx,
        launch_chromium(nginx) as browser,
    ):
        for visitor in visitors:
            with open_profile(browser, visitor.number) as tab:
                visit = Visit(visitor, tab, application, nginx)
                try:
                    visit.perform_actions()
                except (Error, TimeoutError) as error:
                    # The truth of an interrupted visit is unknown, so its requests are omitted too.
                    print(f"{name}: omitted visitor {visitor.number}: {error}", file=sys.stderr)
                    continue
            views += visit.views
            clocks[visitor.number] = visit.clock
        logs = {
            log_format: retime_log(path.read_text(), clocks) for log_format, path in nginx.log_paths.items()
        }
    return save_recording(name, output_directory, logs, views)
