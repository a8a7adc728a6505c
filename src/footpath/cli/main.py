"""The entry point: runs one command, and turns errors into messages and exit statuses."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Collection
from typing import Annotated
lazy from importlib.metadata import version

import typer

from footpath.cli import tool_commands, traffic_commands
from footpath.cli.output import decode_for_terminal, escape_control_characters
from footpath.runtime.errors import FootpathError, UsageError
from footpath.runtime.progress import logger

COMMANDS = traffic_commands.COMMANDS | tool_commands.COMMANDS
# The sections of `--help`, in order.
COMMAND_GROUPS = {
    "Overview": ("summary", "report", "serve"),
    "Audience and conversions": ("breakdown", "funnel", "compare", "segments"),
    "Navigation": ("patterns", "next", "rules", "detours", "prefetch"),
    "Errors, searches and robots": ("errors", "searches", "robots"),
    "Tables": ("views", "visits", "paths", "links"),
    "Checking and collecting data": ("inspect", "why", "store", "tracker"),
    "Research": ("simulate", "evaluate"),
}
_SIGNAL_STATUS_BASE = 128  # A shell reports death by signal N as this plus N.


def build_app(command_names: Collection[str]) -> typer.Typer:
    """Return a Typer application with the commands in `command_names`."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_accept_global_flags)
    groups = {name: group for group, names in COMMAND_GROUPS.items() for name in names}
    for name in dict.fromkeys([*groups, *command_names]):
        if name in command_names:
            app.command(name, rich_help_panel=groups.get(name))(COMMANDS[name])
    return app


def run(arguments: list[str]) -> int:
    """Run one command, and return its exit status: 0, 1 for bad input, or 2 for bad usage."""
    handler = _StandardErrorHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    # Typer converts the flags of every command that it has, which would slow a short run.
    app = build_app(arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS)
    try:
        app(arguments, prog_name="footpath")
    except SystemExit as system_exit:
        return int(system_exit.code or 0)
    except (FootpathError, OSError) as error:
        if isinstance(error, OSError) and "Broken pipe" in str(error):  # How Polars reports `| head`.
            return 0
        logger.error("footpath: %s", error)
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError:
        logger.error("footpath: there is not enough memory for this input")
        return 1
    finally:
        logger.removeHandler(handler)
    return 0


def main() -> None:
    """Configure the process, run the command in `sys.argv`, and exit."""
    if sys.getfilesystemencoding() == "ascii":  # Arguments, file names and output may all need more.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Importing Numba and Polars creates so many objects that garbage collection, at start and at exit,
    # would be a third of a short run.
    gc.set_threshold(1_000_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin while Python starts.
    # Exit by an exception, so that temporary files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_SIGNAL_STATUS_BASE + number))
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


class _StandardErrorHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(
            decode_for_terminal(escape_control_characters(record.getMessage()), sys.stderr), file=sys.stderr
        )


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"footpath {version('footpath')}")
        raise typer.Exit


def _accept_global_flags(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """See how people move through a website, from its access logs."""
