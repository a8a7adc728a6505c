"""Times each library call after one `read`, and prints JSON. Usage: python calls.py LOG PAGE PAGE [--keep-robots]"""

import json
import sys
import tempfile
import time
from collections import deque

import footpath

log, *pages = sys.argv[1:4]
seconds_by_call = {}


def record_call(name, call):
    start_time = time.perf_counter()
    try:
        result = call()
    except footpath.FootpathError:
        seconds_by_call[name] = None
        return None
    seconds_by_call[name] = time.perf_counter() - start_time
    return result


traffic = record_call("read", lambda: footpath.read(log, keep_robots="--keep-robots" in sys.argv))
for table in ("views", "visits", "paths"):
    record_call(table, lambda table=table: deque(traffic.batches(table), maxlen=0))
for name in ("summary", "patterns", "links", "detours", "prefetch", "rules", "segments"):
    record_call(name, getattr(traffic, name))
record_call("next", lambda: traffic.next(pages[0]))
record_call("funnel", lambda: traffic.funnel(pages))
record_call("evaluate", lambda: traffic.evaluate(method="time"))
with tempfile.TemporaryDirectory() as directory:
    record_call("report", lambda: traffic.report(f"{directory}/report.html"))
print(json.dumps(seconds_by_call))
