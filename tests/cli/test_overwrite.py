"""No command or library function replaces one of its inputs."""

import subprocess
import sys
from pathlib import Path

import pytest

import footpath

TABLE = "visitor,time,page\n1,2025-03-10 12:00,/\n1,2025-03-10 12:01,/a\n"
LOG = '203.0.113.5 - - [10/Mar/2025:12:00:00 +0000] "GET / HTTP/1.1" 200 512\n'
COMMANDS = ["views", "visits", "paths", "patterns", "next --hit-rate", "funnel --step / --step /a", "detours"]
COMMANDS += ["prefetch", "rules", "segments", "why", "links", "evaluate"]


@pytest.fixture(autouse=True)
def input_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("data/views.csv").write_text(TABLE)
    Path("access.log").write_text(LOG)


def assert_refused(cli, command, output):
    expected = Path(output.removeprefix("file://")).read_bytes()
    status, _, error = cli(*command.split(), "-o", output)
    assert status == 2 and "would overwrite the input" in error
    assert Path(output.removeprefix("file://")).read_bytes() == expected


@pytest.mark.parametrize("command", COMMANDS)
def test_every_table_command_refuses(cli, command):
    assert_refused(cli, f"{command} data/views.csv", "data/views.csv")


@pytest.mark.parametrize("name", ["data", "data/*.csv", "**/v*.csv", "./data/../data/views.csv"])
def test_input_in_directory_or_glob(cli, name):
    assert_refused(cli, f"views {name}", "data/views.csv")


@pytest.mark.parametrize("create_link", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize(("command", "output"), [("report", "out.html"), ("prefetch", "out.json")])
def test_output_linked_to_log(cli, create_link, command, output):
    create_link(Path(output), "access.log")
    assert_refused(cli, f"{command} access.log", output)
    assert_refused(cli, f"{command} .", output)


def test_file_url(cli):
    url = Path("data/views.csv").absolute().as_uri()
    assert_refused(cli, f"views {url}", "data/views.csv")
    assert_refused(cli, "views data", url)


def test_remote_url(cli):
    system = pytest.importorskip("fsspec").filesystem("memory")
    system.pipe("/overwrite/views.csv", TABLE.encode())
    status, _, error = cli("views", "memory://overwrite", "-o", "memory://overwrite/views.csv")
    assert status == 2 and "would overwrite" in error
    assert system.cat("/overwrite/views.csv") == TABLE.encode()


@pytest.mark.slow
def test_redirected_standard_input():
    with Path("data/views.csv").open() as file:
        command = [sys.executable, "-m", "footpath", "views", "-", "-o", "data/views.csv"]
        assert subprocess.run(command, stdin=file, capture_output=True).returncode == 2
    assert Path("data/views.csv").read_text() == TABLE


@pytest.mark.parametrize("option", ["--links", "--train", "--truth"])
def test_auxiliary_table(cli, option):
    assert_refused(cli, f"evaluate access.log {option} data/views.csv", "data/views.csv")


def test_config_and_the_files_that_it_names(cli):
    Path("footpath.toml").write_text('links = "data/views.csv"')
    Path("out.csv").symlink_to("footpath.toml")
    assert_refused(cli, "views access.log", "out.csv")
    assert_refused(cli, "views access.log", "data/views.csv")


def test_store_files_and_key(cli):
    footpath.save("access.log", "store")
    Path("key.csv").symlink_to("store.key")
    assert_refused(cli, "views store", "store/views-00001.parquet")
    assert_refused(cli, "prefetch store", "store/footpath.json")
    assert_refused(cli, "views store", "key.csv")
    with pytest.raises(footpath.UsageError, match="would overwrite its key"):
        footpath.save("access.log", "other", key="other/footpath.json")


def test_html_page_of_site(cli):
    Path("data/index.html").write_text('<a href="/a">A</a>')
    Path("links.csv").symlink_to("data/index.html")
    assert_refused(cli, "links data", "links.csv")


@pytest.mark.parametrize(("command", "output"), [("views", "views.csv"), ("report", "report.html")])
def test_earlier_output_beside_logs_is_replaced(cli, command, output):
    for _ in range(2):
        assert cli(command, ".", "-o", output).status == 0


def test_library_report_after_changing_directory(monkeypatch):
    Path("data/out.html").symlink_to("../access.log")
    traffic = footpath.read("access.*")
    monkeypatch.chdir("data")
    with pytest.raises(footpath.UsageError, match="would overwrite the input"):
        traffic.report("out.html")
    assert Path("out.html").read_text() == LOG


def test_report_over_its_own_log_in_a_directory(cli):
    Path("data/log.html").write_text(LOG)
    assert_refused(cli, "report data", "data/log.html")
