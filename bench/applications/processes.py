"""Starts and stops the programs that a recording needs."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager


def find_program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if path is None:
        raise FileNotFoundError(f"{name} is not installed")
    return path


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, description, timeout=90):
    """Poll `condition` and return its first true result, or raise after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {timeout} s waiting for {description}")
        time.sleep(0.04)
    return result


def run_command(program, *arguments, **options):
    subprocess.run([find_program(program), *map(str, arguments)], check=True, **options)


@contextmanager
def run_server(program, *arguments, is_ready, **options):
    """Run `program` for the duration of the block, which starts when `is_ready()` is true."""
    with subprocess.Popen([find_program(program), *map(str, arguments)], **options) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_ready(), f"{program} to start")
            if process.poll() is not None:
                raise RuntimeError(f"{program} exited with status {process.returncode}")
            yield
        finally:
            process.terminate()
