"""HTML for notebooks: a summary as static tables, and the report in a frame."""

from dataclasses import dataclass, field
from html import escape
from urllib.parse import urlencode

from footpath.analysis.page_lookup import find_counted_name, resolve_pages
from footpath.analysis.summary import compute_summary
from footpath.paths.reconstruction import Reconstruction
from footpath.report.contents import build_report_data, build_summary_data
from footpath.report.document import render_page
from footpath.report.names import NameTable
from footpath.report.rankings import build_ranking, list_keys
from footpath.report.timeline import list_first_and_last_day
from footpath.runtime.errors import UsageError

_RANKING_TITLES = {"source_name": "Source", "entry": "Entry", "exit": "Exit"}
_RANKING_ROWS = 5
_FRAME_HEIGHT = 900


@dataclass(frozen=True)
class ReportFrame:
    """A report that a notebook displays."""

    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        # The sandbox gives the page no access to the notebook's origin.
        return (
            f'<iframe srcdoc="{escape(self.html)}" sandbox="allow-scripts allow-downloads" title="footpath" '
            f'style="width: 100%; height: {_FRAME_HEIGHT}px; border: 0"></iframe>'
        )


def build_flow_frame(
    reconstruction: Reconstruction, page: str | None, is_backward: bool, filters: list[str]
) -> ReportFrame:
    """Return the report, opened at the flow from `page` or, if `is_backward`, to it."""
    clickstream, parameters = reconstruction.clickstream, {"direction": "back"} if is_backward else {}
    if page is not None:
        page = find_counted_name(page, resolve_pages(page, clickstream), clickstream.pages)
    data = build_report_data(reconstruction, (), filters=filters)
    if page is not None:
        names = NameTable(clickstream)
        parameters["page"] = name = names.inline_names([names.intern_name(page)])[0]
        if name not in data["names"][: data["pages"]["count"]]:
            if name not in data["sections"]["names"]:
                raise UsageError(f"page must be a viewed page or a section such as /docs/**, not {page!r}")
            parameters["by"] = "section"
    return ReportFrame(render_page(data, f"#flow?{urlencode(parameters)}"))


def render_summary(reconstruction: Reconstruction) -> str:
    """Return the totals and the top sources, entries and exits. Notebooks get shared, so names are masked."""
    summary, names = (
        compute_summary(reconstruction, 1, include_paths=False),
        NameTable(reconstruction.clickstream),
    )
    tables = [
        _render_table(
            "Total",
            "",
            [
                (key.title(), build_summary_data(summary)[key])
                for key in ("visitors", "visits", "views", "clicks", "lines")
            ],
        )
    ]
    for key in (key for key in _RANKING_TITLES if key in list_keys(reconstruction)):
        rows = names.inline_names(build_ranking(reconstruction, key, _RANKING_ROWS, names, is_published=True))
        tables.append(
            _render_table(
                _RANKING_TITLES[key],
                "Visits",
                [(row["value"] or "Direct or none", row["visits"]) for row in rows],
            )
        )
    title = " ".join(
        [*build_summary_data(summary)["sites"][:1], " to ".join(list_first_and_last_day(summary))]
    )
    notices = "".join(f"<p>{escape(notice)}</p>" for notice in summary["notices"])
    style = "display: flex; flex-wrap: wrap; gap: 2em; align-items: start"
    # The classes stop MathJax from reading a `$` in a page name as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(title)}</b></p>{notices}'
        f'<div style="{style}">{"".join(tables)}</div></div>'
    )


def _render_table(name_title: str, count_title: str, rows: list[tuple[str, int]]) -> str:
    body = "".join(
        f'<tr><td style="text-align: left">{escape(name)}</td><td>{count:,}</td></tr>' for name, count in rows
    )
    return (
        f'<table><tr><th style="text-align: left">{name_title}</th><th>{count_title}</th></tr>{body}</table>'
    )
