"""A full disk, an interrupt or a kill leaves the earlier files unchanged, and the next run works."""

import resource
import signal
import subprocess
import sys

import pytest

import footpath
from tests.logs import make_line, make_mixed_log, make_people_log

pytestmark = pytest.mark.slow

# Takes part of a file name and a signal, which it sends to itself before that file is renamed into place.
SIGNALING_SCRIPT = """
import os, sys
from contextlib import contextmanager
from footpath.cli.main import main
from footpath.runtime import atomic

name, signal_number, open_local_atomic = sys.argv.pop(1), int(sys.argv.pop(1)), atomic.open_local_atomic

@contextmanager
def open_and_signal(path):
    with open_local_atomic(path) as file:
        yield file
        file.flush()
        if name in path:
            os.kill(os.getpid(), signal_number)

atomic.open_local_atomic = open_and_signal
main()
"""


def run_process(*arguments, script=None, max_file_size=None):
    def configure_child():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if max_file_size:  # Writing then fails midway, as on a full disk.
            resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))

    entry_point = ["-c", script] if script else ["-m", "footpath"]
    command = [sys.executable, *entry_point, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=configure_child)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
def test_disk_full_while_writing_output(cli, log, tmp_path, extension):
    path, output = log(make_mixed_log(3000, 1)), log(b"before", f"views.{extension}")
    cli("views", path)  # So that the child has no kernel to compile and save.
    expected = read_files(tmp_path)
    result = run_process("views", path, "-o", output, max_file_size=20_000)
    assert (result.returncode, read_files(tmp_path)) == (1, expected)
    assert result.stderr.splitlines()[-1].startswith(f"footpath: {output}: cannot be written")


def test_disk_full_while_spilling(cli, log):
    cli("visits", path := log(make_mixed_log(3000, 1)))
    result = run_process("visits", path, "--memory", "1MB", max_file_size=20_000)
    assert result.returncode == 1 and "TMPDIR" in result.stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_while_writing_output(log, tmp_path, signal_number):
    path, output = log(make_people_log(9)), log(b"before", "views.csv")
    expected = read_files(tmp_path)
    result = run_process(
        "views.csv", int(signal_number), "views", path, "-o", output, script=SIGNALING_SCRIPT
    )
    assert result.returncode in (-signal_number, 128 + signal_number)
    assert read_files(tmp_path) == expected
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("name", ["views-", "visitors-", "footpath.json"])
@pytest.mark.parametrize("is_new", [False, True])
def test_kill_while_appending_to_store(read, log, tmp_path, name, is_new):
    store = tmp_path / "store"
    new_log = log([make_line("/more", 9000, referrer="https://www.bing.com/")], "more.log")
    if not is_new:
        footpath.save(log(make_people_log(9)), store)
    result = run_process(name, int(signal.SIGKILL), "store", new_log, "-o", store, script=SIGNALING_SCRIPT)
    assert result.returncode == -signal.SIGKILL
    if (store / "footpath.json").exists():
        assert "/more" not in read(store).pages
    footpath.save(new_log, store)
    assert len(read(store).views) == (1 if is_new else 28)


def test_closed_pipe_is_not_an_error(log):
    command = [sys.executable, "-m", "footpath", "views", log(make_mixed_log(5000, 1))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"view,")
        process.stdout.close()
        assert b"rror" not in process.stderr.read()
