"""Measures start-up time: imports, and the one-time compilation."""

import sys
import tempfile
from pathlib import Path

from bench.logs import write_small_log
from bench.publish import publish_table
from bench.speed.runs import build_command
from bench.timing import FOOTPATH, SCRATCH_DIRECTORY, compare_commands, measure_command

BASELINE_SCRIPT = """
import numba, numpy, polars

@numba.njit(cache=True)
def get_first(values):
    return values[0]

get_first(numpy.ones(1))
"""


def main():
    log = write_small_log()
    report = [*FOOTPATH, "report", log, "-o", SCRATCH_DIRECTORY / "report.html"]
    with tempfile.TemporaryDirectory() as directory:
        (baseline_path := Path(directory, "baseline.py")).write_text(BASELINE_SCRIPT)
        commands = {
            "`footpath --help`": [*FOOTPATH, "--help"],
            "a script that imports Numba and Polars and calls one cached kernel": [
                sys.executable,
                baseline_path,
            ],
            "`summary` of 10,000 lines": build_command("summary", log),
            "`report` of 10,000 lines": report,
        }
        runs = compare_commands(commands, rounds=5)
        for name, command in (("summary", build_command("summary", log)), ("report", report)):
            cold_command = ["env", f"NUMBA_CACHE_DIR={directory}/{name}", *command]
            runs[f"the first `{name}` after installing, which compiles"] = measure_command(cold_command)
    rows = [(name, f"{run.seconds:.2f} s") for name, run in runs.items()]
    publish_table("speed.md", "start", ["run", "time"], rows)
