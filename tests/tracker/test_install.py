import httpx
import pytest

from footpath.tracker.install import PIXEL_GIF, SERVERS
from tests.tracker.servers import serve_site, wait_until


def test_the_command_writes_a_small_script_and_says_how_to_add_it(cli, tmp_path):
    result = cli("tracker", "-o", tmp_path / "new" / "tracker", "--keep-query", "lang,q")
    script = (tmp_path / "new/tracker/footpath.js").read_bytes()
    assert len(script) < 2000
    assert b"|lang|q)" in script
    assert (tmp_path / "new/tracker/px.gif").read_bytes() == PIXEL_GIF
    assert all(text in result.out for text in ("<script defer", "For nginx", "For Apache", "For Caddy"))


def test_server_and_consent_options_change_the_instructions(cli, tmp_path):
    output = cli("tracker", "-o", tmp_path, "--server", "Caddy", "--consent").out
    assert "data-consent" in output
    assert "footpathConsent(true)" in output
    assert "nginx" not in output


@pytest.mark.parametrize(
    ("directory", "options"), [("a", ["--server", "iis"]), ("a", ["--keep-query", 'x");go("']), ('a"b', [])]
)
def test_nothing_is_written_after_a_usage_error(cli, tmp_path, directory, options):
    assert cli("tracker", "-o", tmp_path / directory, *options).status == 2
    assert not list(tmp_path.iterdir())


def test_output_directory_that_is_a_file_is_an_error(cli, tmp_path):
    (tmp_path / "file").touch()
    result = cli("tracker", "-o", tmp_path / "file")
    assert result.status == 1
    assert "cannot create the directory" in result.err


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.slow
def test_printed_config_makes_a_real_server_log_the_pixel(server):
    with serve_site({}, server=server) as site:
        script = httpx.get(f"{site.url}/footpath/footpath.js")
        pixel = httpx.get(f"{site.url}/footpath/px.gif?_vID=1")
        assert wait_until(lambda: site.read_log_lines("px.gif?_vID=1"), "the log line")
    assert "footpathConsent" in script.text
    assert "no-cache" not in script.headers.get("Cache-Control", "")
    assert (pixel.content, pixel.headers["Cache-Control"]) == (PIXEL_GIF, "no-cache")
