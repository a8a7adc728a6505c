"""The results of the analysis commands as rows for the report's script, with indices for page names."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

import polars as pl

from footpath.analysis.detours import compute_detours
from footpath.analysis.funnel import compute_funnel
from footpath.analysis.patterns import compute_patterns
from footpath.analysis.prediction import compute_hit_rates
from footpath.analysis.prefetch import compute_prefetch_candidates, format_speculation_rules
from footpath.analysis.prefetch_safety import explain_missing_evidence
from footpath.analysis.rules import compute_rules
from footpath.analysis.segments import compute_segments
from footpath.options.analysis import DEFAULT_TOP
from footpath.paths.reconstruction import Reconstruction
from footpath.report.examples import Pattern, encode_example, find_examples
from footpath.report.names import MAX_NAME_LENGTH, NameTable, Rows
from footpath.report.sampling import Forest
from footpath.runtime.errors import LimitError

MAX_CONTIGUOUS_PATTERNS = 200
MAX_GAPPED_PATTERNS = 50
MAX_ROWS = {"patterns": MAX_CONTIGUOUS_PATTERNS, "gapped": MAX_GAPPED_PATTERNS, "rules": DEFAULT_TOP}
_MAX_DROPOUTS_PER_STEP = 5
_SUGGESTED_STEP_COUNT = 3
_ORDER_DESCRIPTIONS = {
    "sequential": "in order, with anything in between",
    "strict": "in order, with nothing in between",
    "any": "in any order",
}


class BackgroundAnalyses(NamedTuple):
    """The analyses that use a single core, and so run while the other cores compute the rest."""

    rules: Future[pl.DataFrame]
    gapped_patterns: Future[pl.DataFrame]


def start_background_analyses(reconstruction: Reconstruction, executor: Executor) -> BackgroundAnalyses:
    return BackgroundAnalyses(
        executor.submit(compute_rules, reconstruction),
        executor.submit(compute_patterns, reconstruction, gaps=True, top=MAX_GAPPED_PATTERNS),
    )


def build_analysis_data(
    reconstruction: Reconstruction,
    background: BackgroundAnalyses,
    funnel_steps: Sequence[str],
    sample: Forest,
    names: NameTable,
    **funnel_options: Any,
) -> dict[str, Any]:
    """Return the data of every analysis. One that exceeds its limit has no rows, and a message in `refused`."""
    limit_errors = {}

    def run_within_limit(key: str, compute: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        try:
            return compute()
        except LimitError as error:
            limit_errors[key] = str(error)
            return pl.DataFrame(schema={"pages": pl.List(pl.String)})

    contiguous = run_within_limit(
        "patterns", lambda: compute_patterns(reconstruction, top=MAX_CONTIGUOUS_PATTERNS)
    )
    funnel = build_funnel_data(
        reconstruction, funnel_steps or suggest_funnel_steps(contiguous), names, **funnel_options
    )
    data: dict[str, Any] = {
        "funnel": funnel | {"suggested": not funnel_steps},
        "hit_rate": compute_hit_rates(reconstruction).to_dicts(),
        "detours": names.encode_rows(compute_detours(reconstruction)),
        "prefetch": build_prefetch_data(reconstruction, names),
        "segments": names.encode_rows(compute_segments(reconstruction)),
        "rules": names.encode_rows(run_within_limit("rules", background.rules.result)),
    }
    gapped = run_within_limit("gapped", background.gapped_patterns.result)
    patterns = build_pattern_data(reconstruction, contiguous, gapped, sample, names)
    data |= patterns
    truncated = [key for key, max_rows in MAX_ROWS.items() if len(data[key]) >= max_rows]
    return data | {"refused": limit_errors, "truncated": truncated}


def build_pattern_data(
    reconstruction: Reconstruction,
    contiguous: pl.DataFrame,
    gapped: pl.DataFrame,
    sample: Forest,
    names: NameTable,
) -> dict[str, Rows]:
    """Return the rows of the `contiguous` and the `gapped` patterns, each with its example visits."""
    pages = reconstruction.clickstream.pages
    page_lists = pl.concat([contiguous["pages"], gapped["pages"]])
    page_ids = pages.is_in(page_lists.explode().implode()).arg_true()
    id_by_name = dict(zip(pages.gather(page_ids), page_ids, strict=True))
    patterns = [
        Pattern([id_by_name[name] for name in page_list], allows_gaps=index >= len(contiguous))
        for index, page_list in enumerate(page_lists.to_list())
    ]
    rows = names.encode_rows(contiguous) + names.encode_rows(gapped)
    for row, examples in zip(rows, find_examples(reconstruction, patterns, sample), strict=True):
        row["examples"] = [encode_example(example, pages, names) for example in examples]
    return {"patterns": rows[: len(contiguous)], "gapped": rows[len(contiguous) :]}


def suggest_funnel_steps(patterns: pl.DataFrame) -> list[str]:
    """Return the most frequent pattern of `_SUGGESTED_STEP_COUNT` or more distinct pages, else the longest."""
    candidates = [pages for pages in patterns["pages"].to_list() if len(set(pages)) == len(pages)]
    return max(candidates, key=lambda pages: min(len(pages), _SUGGESTED_STEP_COUNT), default=[])


def build_funnel_data(
    reconstruction: Reconstruction,
    steps: Sequence[str],
    names: NameTable,
    order: str = "sequential",
    within: str | None = None,
) -> dict[str, Any]:
    """Return the funnel's `steps`, their most frequent `dropouts`, and the `rule` in words."""
    if not steps:
        return {"steps": [], "dropouts": []}
    funnel = compute_funnel(reconstruction, steps, order=order, within=within)
    dropouts = funnel.dropouts.filter(pl.int_range(pl.len()).over("step") < _MAX_DROPOUTS_PER_STEP)
    return {
        "steps": names.encode_rows(funnel.steps.drop("went_to")),
        "dropouts": names.encode_rows(dropouts),
        "rule": f"Steps count {_ORDER_DESCRIPTIONS[order]}, within {within or 'one visit'}.",
    }


def build_prefetch_data(reconstruction: Reconstruction, names: NameTable) -> dict[str, Any]:
    """Omit the candidates whose URL would be masked or truncated, since it would load the wrong page."""
    candidates = compute_prefetch_candidates(reconstruction)
    url = pl.col("url")
    candidates = candidates.filter(
        url == names.mask_names(candidates["url"]), url.str.len_chars() <= MAX_NAME_LENGTH
    )
    return {
        "rows": names.encode_rows(candidates),
        "rules": format_speculation_rules(candidates),
        "empty_reason": explain_missing_evidence(reconstruction.clickstream),
    }
