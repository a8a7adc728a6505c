"""The commands that are not methods of `Traffic`: `serve`, `why`, `store`, `links`, `tracker` and `simulate`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from footpath.cli.flags import Command, Invocation, add_flags
from footpath.cli.output import (
    TableOutput,
    declare_output,
    emit_table,
    escape_control_characters,
    is_terminal,
)
from footpath.library import save, serve, why
from footpath.options.links import LinkOptions
from footpath.options.paths import PathOptions
from footpath.options.reading import ReadOptions
from footpath.options.server import ServerOptions
from footpath.options.simulation import SimulationOptions
from footpath.options.validation import format_flag
from footpath.runtime.errors import UsageError
from footpath.runtime.progress import logger
lazy from footpath.ingest.overwrite import InputPaths
lazy from footpath.links.directory import HTML_EXTENSIONS
lazy from footpath.links.sources import is_site, site_links
lazy from footpath.model.drop_reasons import DESCRIPTIONS
lazy from footpath.simulation.simulator import simulate
lazy from footpath.tracker.install import SERVERS, format_instructions, write_tracker
lazy from footpath.urls.page_names import PageNaming


@add_flags(serve, ServerOptions, ReadOptions, PathOptions)
def run_serve(invocation: Invocation) -> None:
    """Explore the logs live in a browser, with filters, dates and comparisons."""
    with suppress(KeyboardInterrupt):
        serve(invocation.logs, **invocation.arguments, **invocation.read_arguments)


@add_flags(why, ReadOptions)
def run_why(invocation: Invocation, output: TableOutput = None) -> None:
    """Say why a line was dropped, or show sample lines for each reason."""
    frame = why(invocation.logs, **invocation.arguments, **invocation.read_arguments)
    if not is_terminal(output):
        emit_table(frame, output)
        return
    previous_reason = None
    for reason, line_count, file, line_number, text in frame.iter_rows():
        if reason != previous_reason:
            typer.secho(f"\n{reason} ({line_count:,})", bold=True)
            print(DESCRIPTIONS[reason])
            previous_reason = reason
        print(escape_control_characters(f"  {file}:{line_number}: {text}"))


@add_flags(save, ReadOptions)
def run_store(
    invocation: Invocation,
    output: Annotated[str, declare_output("The directory to create or add to.", "STORE")],
) -> None:
    """Clean logs once and keep their views. Any command then takes the store instead of logs."""
    added = save(invocation.logs, output, **invocation.arguments, **invocation.read_arguments)
    if added["lines"]:
        logger.info(f"Added {added['views']:,} views from {added['lines']:,} lines to {output}.")
    else:
        logger.info(f"{output} has all of these lines already.")


@add_flags(
    LinkOptions,
    ReadOptions,
    logs_metavar="SOURCE...",
    logs_help="A directory of HTML, a URL to crawl, or logs.",
)
def run_links(invocation: Invocation, output: TableOutput = None) -> None:
    """List the links between the site's pages: from its HTML, or from the referrers in its logs."""
    sources = invocation.logs
    if not sources and not invocation.read_arguments.get("sample"):
        raise UsageError("name a directory of HTML, a URL to crawl, or some logs")
    if not any(map(is_site, sources)):
        if invocation.arguments:
            raise UsageError(
                f"{format_flag(next(iter(invocation.arguments)))} is for a directory of HTML or a URL"
            )
        emit_table(invocation.read_traffic().links(), output)
        return
    if len(sources) > 1:
        raise UsageError("give one directory of HTML or one URL, and no other source")
    if output is not None and Path(sources[0]).is_dir():
        pages = [path for path in Path(sources[0]).rglob("*") if path.name.lower().endswith(HTML_EXTENSIONS)]
        InputPaths.from_logs(pages).check_output(output, ReadOptions())
    links = site_links(sources[0], isolated_pages=True, **invocation.arguments, **invocation.read_arguments)
    emit_table(links, output)


def run_tracker(
    output: Annotated[str, declare_output("The directory for the two files.", "DIR")] = "footpath-tracker",
    server: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print the lines for only nginx, apache or caddy.")
    ] = None,
    consent: Annotated[
        bool, typer.Option("--consent", help="Store and send nothing until the visitor agrees.")
    ] = False,
    keep_query: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A query parameter that selects a page. May be repeated."),
    ] = None,
) -> None:
    """Write a script that records every view in your access log, and say how to add it."""
    directory = Path(output)
    instructions = format_instructions(directory, [server.lower()] if server else list(SERVERS), consent)
    write_tracker(directory, PageNaming.from_options(ReadOptions(keep_query=keep_query or ())).parameters)
    logger.info("Wrote footpath.js and px.gif to %s. The web server must be able to read them.\n", directory)
    print(instructions)


@add_flags(SimulationOptions)
def run_simulate(
    invocation: Invocation, output: Annotated[str, declare_output("The directory to write into.", "DIR")]
) -> None:
    """Simulate a site's visitors, and write access.log, links.csv and truth.csv."""
    view_count = len(simulate(output, **invocation.arguments).truth)
    logger.info("Wrote access.log, links.csv and truth.csv into %s: %s views.", output, f"{view_count:,}")


COMMANDS: dict[str, Command] = {
    "serve": run_serve,
    "why": run_why,
    "store": run_store,
    "links": run_links,
    "tracker": run_tracker,
    "simulate": run_simulate,
}
