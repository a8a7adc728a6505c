"""What a terminal shows: readable page names, and commands in groups."""

import io
import sys

import pytest

from footpath.cli.main import COMMAND_GROUPS, COMMANDS
from footpath.cli.output import decode_for_terminal
from tests.tables import make_view_table

ENCODED_PAGE = "/%D0%BA%D0%BD%D0%B8%D0%B3%D0%B8"


class Terminal(io.TextIOWrapper):
    def __init__(self, encoding="utf-8"):
        super().__init__(io.BytesIO(), encoding, write_through=True)

    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (ENCODED_PAGE, "/книги"),
        ("/caf%c3%a9%20%2F", "/café%20%2F"),
        ("/%D9%85%E2%80%8C%F0%9F%8C%B1", "/م\u200c🌱"),
    ],
)
def test_non_ascii_characters_are_decoded(name, expected):
    assert decode_for_terminal(name, Terminal()) == expected


# ESC, newline, CSI, bidirectional controls, a line separator, a zero-width space, and invalid UTF-8.
@pytest.mark.parametrize(
    "code",
    ["%1B", "%0A", "%C2%9B", "%E2%80%AE", "%E2%81%A7", "%D8%9C", "%E2%80%A8", "%E2%80%8B", "%E9", "%C0%9B"],
)
def test_control_characters_stay_encoded(code):
    assert decode_for_terminal(f"/%C3%A9{code}x", Terminal()) == f"/é{code}x"


def test_characters_that_the_terminal_cannot_encode_stay_encoded():
    assert decode_for_terminal(f"{ENCODED_PAGE}%C3%A9", Terminal("latin-1")) == f"{ENCODED_PAGE}é"


@pytest.mark.parametrize("command", [["summary"], ["paths"], ["breakdown", "--by", "page"]])
def test_only_a_terminal_gets_decoded_names(cli, tmp_path, monkeypatch, command):
    make_view_table((1, 0, ENCODED_PAGE)).write_csv(tmp_path / "views.csv")
    assert ENCODED_PAGE in cli(*command, tmp_path / "views.csv").out
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal := Terminal())
        assert cli(*command, tmp_path / "views.csv").status == 0
    assert "/книги" in terminal.buffer.getvalue().decode()


def test_a_terminal_shows_each_interval_beside_its_rate(cli, tmp_path, monkeypatch):
    make_view_table((1, 0, "/"), (1, 1, "/a"), (2, 0, "/")).write_csv(tmp_path / "views.csv")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal := Terminal())
        cli("breakdown", tmp_path / "views.csv", "--by", "entry", "--goal", "/a")
    assert terminal.buffer.getvalue().decode().splitlines()[1].split() == [
        "/",
        "2",
        "2",
        "1",
        "50.0%",
        "(9.5-90.5)",
    ]


def test_help_lists_every_command_in_a_group(cli):
    assert set(COMMANDS) <= {name for names in COMMAND_GROUPS.values() for name in names}
    text = cli("--help").out
    assert text.index("Overview") < text.index("summary") < text.index("Research") < text.index("simulate")
