"""The package as users install it: built, outside the checkout, and with an empty kernel cache."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
def test_the_wheel_runs_from_a_directory_that_cannot_hold_a_cache(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    installed = tmp_path / "installed"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    for module in installed.rglob("__init__.py"):  # Permissions would not stop root.
        module.with_name("__pycache__").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
    environment |= {"PYTHONPATH": str(installed), "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def run_python(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )

    assert run_python("-c", "import footpath; print(footpath.__file__)").stdout.startswith(str(installed))
    first, second = (
        run_python("-m", "footpath", "report", "--sample", "-o", "report.html") for _ in range(2)
    )
    assert ("Compiling" in first.stderr, "Compiling" in second.stderr) == (True, False)
    assert "/checkout/thanks" in run_python("-m", "footpath", "paths", "--sample").stdout
    assert (tmp_path / "report.html").stat().st_size > 100_000
    run_python("-m", "footpath", "tracker", "-o", "site")
    assert (tmp_path / "site" / "footpath.js").exists()


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "footpath", "report", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in imports}
    assert "typer" in imported
    assert not imported & {"numba", "numpy", "polars", "httpx", "jinja2", "distributed"}
