"""A cached kernel is reused, and is compiled again when a module that it imports changes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import footpath

KERNEL = """
from footpath.limits import (
    LIMIT,
)
from footpath.runtime.jit import kernel

@kernel
def get_limit():
    return LIMIT
"""
SCRIPT = (
    "from footpath.example import get_limit; print(get_limit(), sum(get_limit.stats.cache_hits.values()))"
)


@pytest.mark.slow
def test_editing_an_imported_module_invalidates_the_cache(tmp_path):
    package = tmp_path / "footpath"
    shutil.copytree(Path(footpath.__file__).parent / "runtime", package / "runtime")
    (package / "__init__.py").touch()
    (package / "example.py").write_text(KERNEL)
    (package / "limits.py").write_text("from footpath.base import BASE\nLIMIT = BASE + 1\n")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
    environment |= {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}

    def run_with_base(base):
        (package / "base.py").write_text(f"BASE = {base}\n")
        command = [sys.executable, "-c", SCRIPT]
        output = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, check=True
        ).stdout
        return tuple(map(int, output.split()))

    assert [run_with_base(base) for base in (1, 1, 2)] == [(2, 0), (2, 1), (3, 0)]
