"""The commands that call a method of `Traffic`.

A method marked with `TableCommand` needs nothing here. The functions below are for other kinds of output.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import polars as pl

from footpath.cli.flags import Command, Invocation, add_flags
from footpath.cli.output import (
    TERMINAL_ROW_COUNT,
    TableOutput,
    check_table_path,
    declare_output,
    emit_table,
    is_terminal,
)
from footpath.options.analysis import check_report_path
from footpath.options.commands import TableCommand, find_table_commands
from footpath.options.config import DEFAULT_CONFIG
from footpath.options.evaluation import EvaluationOptions
from footpath.options.paths import PathOptions
from footpath.options.reading import ReadOptions
from footpath.runtime.atomic import check_output_directory, open_atomic
from footpath.runtime.errors import UsageError
from footpath.runtime.progress import logger
from footpath.traffic import Traffic
lazy from footpath.analysis.inspection import format_config
lazy from footpath.analysis.prefetch import format_speculation_rules
lazy from footpath.cli.summary import print_summary

_STREAMED_TABLES = {
    "views": "List page views, each with the view that it was reached from.",
    "visits": "List visits, each with its entry, exit and source.",
    "paths": "List paths: chains of pages, each reached from the one before.",
}
_TERMINAL_SCORES = ("precision", "recall", "accuracy", "pattern_accuracy", "similarity", "parent_accuracy")


def build_table_command(method: Callable[..., Any], declaration: TableCommand) -> Command:
    """Return the command that outputs the data frame of `method`."""

    @add_flags(method, ReadOptions, PathOptions)
    def run_method(invocation: Invocation, output: TableOutput = None) -> None:
        if declaration.check:
            declaration.check(invocation.arguments)
        frame = method(invocation.read_traffic(), **invocation.arguments)
        if frame.is_empty() and (notice := declaration.empty_notice):
            logger.info(notice if isinstance(notice, str) else notice(invocation.arguments))
        if declaration.hidden_columns and is_terminal(output):
            frame = frame.drop(declaration.hidden_columns(invocation.arguments), strict=False)
        emit_table(frame, output, declaration.list_separator)

    run_method.__doc__ = declaration.help
    return run_method


def _build_streaming_command(table: str, help: str) -> Command:
    @add_flags(ReadOptions, PathOptions)
    def stream_table(invocation: Invocation, output: TableOutput = None) -> None:
        emit_table(invocation.read_traffic().batches(table, **invocation.arguments), output)

    stream_table.__doc__ = help
    return stream_table


@add_flags(Traffic.report, ReadOptions, PathOptions)
def run_report(
    invocation: Invocation,
    output: Annotated[
        str, declare_output("The .html file to write.", check=check_report_path)
    ] = "report.html",
) -> None:
    """Write an interactive report of how people move, as one HTML file that works offline."""
    invocation.read_traffic().report(output, **invocation.arguments)
    logger.info("Wrote %s. Open it in a browser.", output)


@add_flags(Traffic.summary, ReadOptions, PathOptions)
def run_summary(
    invocation: Invocation,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
) -> None:
    """Show the totals, goals, top pages, sources, errors and robots, and the dropped lines."""
    summary = invocation.read_traffic().summary(**invocation.arguments)
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        print_summary(summary)


@add_flags(Traffic.next, ReadOptions, PathOptions, optional={"page"})
def run_next(
    invocation: Invocation,
    hit_rate: Annotated[
        bool, typer.Option("--hit-rate", help="Test how well earlier visits predict later clicks.")
    ] = False,
    output: TableOutput = None,
) -> None:
    """Show what follows and precedes a page or a path."""
    arguments = invocation.arguments
    if hit_rate == ("page" in arguments) or (hit_rate and "to" in arguments):
        raise UsageError("give either --page, perhaps with --to, or --hit-rate")
    if hit_rate:
        emit_table(invocation.read_traffic().hit_rate(**arguments), output)
        return
    frame = invocation.read_traffic().next(**arguments)
    if "to" not in arguments:
        emit_table(_limit_rows_per_direction(frame) if is_terminal(output) else frame, output)
        return
    emit_table(frame, output)
    if frame.is_empty():
        logger.info("Nobody reached %s by clicks from there.", arguments["to"])
    else:
        logger.info("Median clicks apart: %s.", frame.filter(frame["cumulative"] >= 0.5)["clicks"][0])


def _limit_rows_per_direction(frame: pl.DataFrame) -> pl.DataFrame:
    """A terminal shows only the first rows, which could otherwise all have one direction."""
    limited = frame.group_by("direction", maintain_order=True).head(TERMINAL_ROW_COUNT // 2)
    if len(limited) < len(frame):
        logger.info("%s of %s rows. For all, use -o FILE or a pipe.", len(limited), f"{len(frame):,}")
    return limited


def _is_json_path(path: str) -> bool:
    return Path(path).suffix.lower() == ".json"


def _check_prefetch_path(path: str) -> None:
    (check_output_directory if _is_json_path(path) else check_table_path)(path)


@add_flags(Traffic.prefetch, ReadOptions, PathOptions)
def run_prefetch(
    invocation: Invocation,
    output: Annotated[
        str | None,
        declare_output("Write .json rules, or a .csv, .jsonl or .parquet table.", check=_check_prefetch_path),
    ] = None,
) -> None:
    """Write Speculation Rules that make browsers load likely next pages early."""
    frame = invocation.read_traffic().prefetch(**invocation.arguments)
    if frame.is_empty():
        logger.info(
            "No likely next page is shown to be safe by arrivals from other sites. "
            "A longer log or a lower --probability may find some."
        )
    if output is not None and not _is_json_path(output):
        emit_table(frame, output)
        return
    rules = format_speculation_rules(frame, invocation.arguments.get("page"))
    if output is None:
        print(rules)
    else:
        with open_atomic(output) as file:
            file.write(f"{rules}\n".encode())


@add_flags(ReadOptions, EvaluationOptions)
def run_evaluate(invocation: Invocation, output: TableOutput = None) -> None:
    """Score the methods against true parents or visits, or against the log's own referrers."""
    scores = invocation.read_traffic().evaluate(**invocation.arguments)
    if is_terminal(output):
        has_several_splits = len(EvaluationOptions(**invocation.arguments).split) > 1
        scores = scores.select("method", *(["split"] if has_several_splits else []), *_TERMINAL_SCORES)
        scores = scores.rename({"pattern_accuracy": "patterns", "parent_accuracy": "parents"})
    emit_table(scores, output)


@add_flags(ReadOptions)
def run_inspect(
    invocation: Invocation,
    write: Annotated[
        bool, typer.Option("--write", help="Add the decisions to footpath.toml, which pins them.")
    ] = False,
    output: TableOutput = None,
) -> None:
    """Show what was learned about the site from its log: its hosts, its pages and its other requests."""
    decisions = invocation.read_traffic().inspect()
    if decisions.is_empty():
        logger.info("Nothing was learned beyond the built-in lists and the given options.")
    emit_table(decisions, output)
    if write:
        path = Path(invocation.config_path or DEFAULT_CONFIG)
        config_text = format_config(decisions, path.read_text("utf-8-sig") if path.exists() else "")
        with open_atomic(path) as file:
            file.write(config_text.encode())
        logger.info("Wrote %s. Commands that run beside it take their options from it.", path)


COMMANDS: dict[str, Command] = {
    "report": run_report,
    "summary": run_summary,
    **{table: _build_streaming_command(table, help) for table, help in _STREAMED_TABLES.items()},
    **{name: build_table_command(*marked) for name, marked in find_table_commands(Traffic).items()},
    "inspect": run_inspect,
    "next": run_next,
    "prefetch": run_prefetch,
    "evaluate": run_evaluate,
}
