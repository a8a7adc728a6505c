"""Measures the wall time and peak memory of commands, and the time of function calls."""

import os
import subprocess
import sys
import tempfile
import timeit
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

PROJECT_ROOT = Path(__file__).parent.parent
SHARED_DIRECTORY = Path(os.environ.get("FOOTPATH_SHARED", PROJECT_ROOT.parent / "shared"))
LOG_DIRECTORY = SHARED_DIRECTORY / "data" / "logs"
TRUTH_DIRECTORY = SHARED_DIRECTORY / "data" / "truth"
# Generated inputs are cached here between runs, because large ones take minutes to generate.
SCRATCH_DIRECTORY = Path(os.environ.get("FOOTPATH_SCRATCH", Path(tempfile.gettempdir()) / "footpath-bench"))
FOOTPATH = [sys.executable, "-m", "footpath"]

# A child process inherits its parent's peak memory, so each command is started by this small launcher.
_LAUNCHER = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
sys.exit(status)
"""


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float  # Resident memory.


class CommandError(RuntimeError):
    """A measured command exited with a nonzero status."""


def measure_command(command):
    """Run `command` once, and discard its standard output."""
    result = subprocess.run(
        [sys.executable, "-Sc", _LAUNCHER, *map(str, command)], capture_output=True, text=True
    )
    if result.returncode:
        raise CommandError(f"{command} exited with status {result.returncode}:\n{result.stderr}")
    return Measurement(*map(float, result.stdout.split()))


def measure_fastest_run(command, rounds):
    """Return the fastest of `rounds` runs of `command`."""
    return min(measure_command(command) for _ in range(rounds))


def compare_commands(commands, rounds=3):
    """Return the fastest run of each command, by name. Runs are interleaved, so that noise affects all alike."""
    measurements = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            measurements[name].append(measure_command(command))
    return {name: min(runs) for name, runs in measurements.items()}


def time_call(function, rounds=1):
    """Return the seconds of the fastest of `rounds` calls of `function`."""
    return min(timeit.repeat(function, number=1, repeat=rounds))


@contextmanager
def create_temporary_directory():
    """Yield the path of a temporary directory inside `SCRATCH_DIRECTORY`."""
    SCRATCH_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH_DIRECTORY) as name:
        yield Path(name)
