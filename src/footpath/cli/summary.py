"""The summary as text for a terminal."""

import sys
from collections.abc import Iterable, Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from footpath.cli.output import decode_for_terminal, escape_control_characters
lazy from footpath.analysis.summary import FullSummary

_MAX_PATH_STEPS = 8
_MAX_SITES = 3
_MAX_MINOR_ROWS = 5  # In the sections after the paths, each of which has a command that lists all rows.
_ATTRIBUTE_HEADINGS = {
    "channel": "Channels",
    "campaign": "Campaigns",
    "device": "Devices",
    "browser": "Browsers",
    "country": "Countries",
}
_PIPE_WIDTH = 100_000  # So that no row is wrapped on its way to a file or to grep.


def print_summary(summary: FullSummary) -> None:
    """Print the totals, the rankings and the dropped lines."""
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as captured:
        console.print(Group(*_iter_sections(summary)))
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _iter_sections(summary: FullSummary) -> Iterator[RenderableType]:
    yield Text(_escape_cell(_format_title(summary)), "bold")
    yield Text()
    yield _build_totals_table(summary)
    visits = summary["visits"]
    yield from _iter_ranking("Goals", _list_goals(summary), visits, keep_zeros=True)
    yield from _iter_ranking("Entries", [(row["page"], row["visits"]) for row in summary["entries"]], visits)
    yield from _iter_ranking("Exits", [(row["page"], row["visits"]) for row in summary["exits"]], visits)
    if summary["direct_visits"] < visits:
        yield from _iter_ranking("Sources", _list_sources(summary), visits)
    elif visits:
        yield Text.assemble(("\nSources", "bold"), "\n  No visit began with a referrer.")
    paths = [(_format_path(row["pages"]), row["count"]) for row in summary["paths"]]
    yield from _iter_ranking("Paths of two or more pages, from first to last", paths, None)
    yield from _iter_minor_sections(summary)
    if summary["dropped"]:
        lines = summary["lines"]
        yield Text(f"\nLeft out: {lines - summary['views']:,} of {_format_count(lines, 'line')}", "bold")
        yield _build_dropped_table(summary)


def _list_goals(summary: FullSummary) -> list[tuple[str, int]]:
    return [(row["goal"], row["conversions"]) for row in summary["goals"] if row["conversions"] is not None]


def _iter_minor_sections(summary: FullSummary) -> Iterator[RenderableType]:
    for key, heading in _ATTRIBUTE_HEADINGS.items():
        rows = [(row["value"], row["visits"]) for row in summary["attributes"].get(key, ()) if row["value"]]
        if key != "channel":
            rows = rows[:_MAX_MINOR_ROWS]
        elif summary["direct_visits"] == summary["visits"] and len(rows) == 1:
            continue
        yield from _iter_ranking(heading, rows, summary["visits"])
    errors = [
        (
            f"{row['status']} {row['page']}" + (f", from {row['referrer']}" if row["referrer"] else ""),
            row["visitors"],
        )
        for row in summary["errors"] or ()
    ]
    searches = [
        (f"{row['term']} ({row['no_click_rate']:.0%} without a click)", row["visitors"])
        for row in summary["searches"]
    ]
    robots = [
        (
            f"{row['name']} ({row['category']})" + _format_referrals(row["source_name"], row["visits"]),
            row["requests"],
        )
        for row in summary["robots"] or ()
        if row["pages"] is not None  # Undeclared robots are listed with the dropped lines.
    ]
    sections = {
        "Errors, by visitors": errors,
        "Searches, by visitors": searches,
        "Robots, by requests": robots,
    }
    for heading, rows in sections.items():
        yield from _iter_ranking(heading, rows[:_MAX_MINOR_ROWS], None)


def _format_referrals(source_name: str | None, visit_count: int) -> str:
    return f"; {source_name} sent {_format_count(visit_count, 'visit')}" if source_name else ""


def _format_title(summary: FullSummary) -> str:
    if summary["start"] is None or summary["end"] is None:
        return "No page views"
    zone = ZoneInfo(summary["timezone"])
    start, end = (
        datetime.fromisoformat(time).astimezone(zone) for time in (summary["start"], summary["end"])
    )
    period = f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} {zone.key}"
    sites = ", ".join(summary["sites"][:_MAX_SITES])
    hidden_site_count = len(summary["sites"]) - _MAX_SITES
    if hidden_site_count > 0:
        sites += f" and {hidden_site_count} more"
    return f"{sites}, {period}" if sites else period


def _build_totals_table(summary: FullSummary) -> Table:
    table = _create_grid("", "bold", "")
    estimate = "an estimate; " if summary["estimated"] else ""
    visits, clicks, confidence = summary["visits"], summary["clicks"], summary["inferred_confidence"]

    def add_total(name: str, count: int, note: str) -> None:
        table.add_row(name, f"{count:,}", Text(note if count else ""))

    add_total("Visitors", summary["visitors"], f"{estimate}told apart by {summary['visitor_key']}")
    add_total(
        "Visits",
        visits,
        f"{estimate}{_format_share(summary['single_view_visits'], visits)} saw one page only",
    )
    add_total("Views", summary["views"], f"of {_format_count(summary['pages'], 'page')}")
    add_total(
        "Clicks",
        clicks,
        f"{_format_share(summary['clicks_after_back'], clicks)} made after going Back or in another tab\n"
        f"{_format_share(summary['clicks_read'], clicks)} read from referrers, "
        f"{_format_share(summary['clicks_inferred'], clicks)} inferred"
        + ("" if confidence is None else f", of which about {confidence:.0%} should be right"),
    )
    return table


def _build_dropped_table(summary: FullSummary) -> Table:
    table = _create_grid("", "dim", "")
    width = max(map(len, summary["dropped"]))
    for reason, lines in summary["dropped"].items():
        description = Table.grid(padding=(0, 2))
        description.add_row(reason.ljust(width), Text(summary["reasons"][reason], "dim"))
        description.columns[0].no_wrap = True
        table.add_row(f"{lines:>9,}", f"{_format_share(lines, summary['lines']):>5}", description)
    return table


def _list_sources(summary: FullSummary) -> list[tuple[str, int]]:
    rows = [(row["source"], row["visits"]) for row in summary["sources"]]
    rows += [("(direct or unknown)", summary["direct_visits"])]
    rows += [("(this site, after a break)", summary["resumed_visits"])]
    return sorted(rows, key=lambda row: -row[1])


def _format_path(pages: list[str]) -> str:
    if len(pages) > _MAX_PATH_STEPS:
        pages = [*pages[: _MAX_PATH_STEPS - 2], f"({len(pages) - _MAX_PATH_STEPS + 1:,} more)", pages[-1]]
    return " > ".join(pages)


def _iter_ranking(
    heading: str, rows: Iterable[tuple[str, int]], total: int | None, *, keep_zeros: bool = False
) -> Iterator[RenderableType]:
    table = _create_grid("", "dim", "")
    for name, count in rows:
        if count or keep_zeros:
            table.add_row(
                f"{count:>9,}", f"{_format_share(count, total) if total else '':>5}", Text(_escape_cell(name))
            )
    if table.row_count:
        yield Text(f"\n{heading}", "bold")
        yield table


def _create_grid(first_style: str, second_style: str, third_style: str) -> Table:
    """Return a table without lines whose three columns have these styles. Only the last one wraps."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style=first_style, no_wrap=True)
    table.add_column(style=second_style, no_wrap=True, justify="right")
    table.add_column(style=third_style, overflow="fold")
    return table


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _format_share(count: int, total: int) -> str:
    """Return a percentage that reads 0% only for none, and 100% only for all."""
    percent = round(100 * count / max(total, 1))
    if percent == 0 and count:
        return "<1%"
    return ">99%" if percent == 100 and count < total else f"{percent}%"


def _escape_cell(text: str) -> str:
    """Return `text` with control characters and newlines escaped, so that it stays in one cell."""
    return decode_for_terminal(escape_control_characters(text).replace("\n", r"\n"), sys.stdout)
