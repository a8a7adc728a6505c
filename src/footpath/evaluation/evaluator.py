"""`evaluate`: runs path methods on the visitors that have ground truth, and scores the results."""

from dataclasses import replace
from math import nan

import numpy as np
import polars as pl

from footpath.evaluation.scores import ExactScore, SimilarityScore, compute_exact_score, compute_similarity
from footpath.evaluation.truth import PagePaths, build_truth_from_labels, build_truth_from_referrers
from footpath.links.referrers import build_link_table, extract_referrer_links
from footpath.mining.contiguous import mine_maximal_patterns
from footpath.mining.sequences import index_slices
from footpath.model.clickstream import NO_REFERRER, Clickstream, Views
from footpath.model.labeled_views import LabeledViews
from footpath.model.link_graph import index_links
from footpath.options.evaluation import EvaluationOptions
from footpath.options.paths import METHOD_NAMES, PathOptions
from footpath.paths.inputs import MethodInputs, load_labeled_views
from footpath.paths.linked import LinkMethod
from footpath.paths.method import Parents, Paths
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.paths.registry import METHODS
from footpath.paths.tables import build_lists
from footpath.runtime.arrays import Int32Array, compute_offsets, expand_offsets
from footpath.runtime.errors import InputError, LimitError, UsageError
from footpath.runtime.progress import logger, track_progress

_EXACT_METRICS = ("precision", "recall", "accuracy")
_SCHEMA = {
    "method": pl.String,
    **dict.fromkeys(_EXACT_METRICS, pl.Float64),
    **{f"pattern_{metric}": pl.Float64 for metric in _EXACT_METRICS},
    **dict.fromkeys(SimilarityScore._fields, pl.Float64),
    "parent_accuracy": pl.Float64,
    "paths": pl.Int64,
    "true_paths": pl.Int64,
    "split": pl.String,
}


def compute_scores(
    clickstream: Clickstream, options: EvaluationOptions, default_truth: LabeledViews | None = None
) -> pl.DataFrame:
    """Return a row for each method and split. A score that does not apply is null.

    The truth is `options.truth`, or else `default_truth`, or else the referrers.
    """
    evaluator = Evaluator(clickstream, options, default_truth)
    runs = options.build_runs(options.method or evaluator.list_applicable_methods())
    rows = []
    with track_progress("Scoring", len(runs)) as advance:
        for path_options in runs:
            rows.append(_score_run(evaluator, path_options, options))
            advance(1)
    return pl.DataFrame(rows, _SCHEMA).fill_nan(None)


class Evaluator:
    """Holds the ground truth, and a copy of the log without the evidence that would reveal it to a method."""

    def __init__(
        self, clickstream: Clickstream, options: EvaluationOptions, default_truth: LabeledViews | None = None
    ) -> None:
        truth = default_truth if options.truth is None else options.truth
        if truth is None and not clickstream.has_referrers:
            raise UsageError(
                "there is nothing to score against: this log has no referrers from the site's own pages."
                " Give --truth FILE, a table of views with their parents or visits."
            )
        hide_referrers = clickstream.has_referrers and (truth is None or options.hide_referrers)
        # Without --links, the even visitors' referrers supply the links, and only odd visitors are scored.
        hold_out = hide_referrers and options.links is None
        if truth is None:
            truth_name = "their referrers"
            self.truth = build_truth_from_referrers(clickstream, hold_out, options.whole_visits)
        else:
            labels = load_labeled_views(clickstream, truth)
            truth_name = labels.name
            self.truth = build_truth_from_labels(clickstream, labels, hold_out, options.whole_visits)
        if not len(self.truth.views.time):
            raise InputError(
                "the log", "it has too few visitors to take links from half of them; give --links"
            )

        self._clickstream, self._views = clickstream, self.truth.views
        if hide_referrers:
            self._clickstream = replace(clickstream, parts=[*map(_remove_referrers, clickstream.parts)])
            self._views = _remove_referrers(self._views)
        self._visitor = expand_offsets(self._views.visitor_offsets)
        self._inputs = MethodInputs.read(self._clickstream, options.links, options.train)
        user_links = self._inputs.links
        self._pattern_links = None if user_links is None else index_links(user_links, clickstream.pages)
        if hold_out:
            self._inputs = replace(self._inputs, links=_extract_even_visitor_links(clickstream))
        self._true_patterns_by_support: dict[float, pl.DataFrame] = {}
        logger.info(
            "Scoring %s views of %s visitors against %s%s%s.",
            f"{np.count_nonzero(self.truth.is_labeled):,}",
            f"{len(self._views.visitor_offsets) - 1:,}",
            truth_name,
            ", with referrers hidden" if hide_referrers else "",
            " and links taken from the other half of the visitors" if hold_out else "",
        )

    def list_applicable_methods(self) -> list[str]:
        """Return the methods whose required referrers or links are available."""
        if self._clickstream.has_referrers:
            return list(METHOD_NAMES)
        names = [name for name in METHOD_NAMES if name != "referrer"]
        if self._inputs.links is not None:
            return names
        logger.warning("Skipped the methods that follow links: give --links FILE to score them.")
        return [name for name in names if not issubclass(METHODS[name], LinkMethod)]

    def create_reconstruction(self, options: PathOptions) -> Reconstruction:
        """Return a reconstruction of the scored visitors, whose method learns from the whole log."""
        return Reconstruction(self._clickstream, options, self._inputs, self._views.split_into_parts())

    def list_predicted_paths(self, reconstruction: Reconstruction) -> PagePaths:
        """Return the paths of `reconstruction` that contain a labeled view."""

        def select_labeled_paths(part: Part, paths: Paths) -> Paths:
            rows = paths.rows + np.int32(part.first_view)
            starts, lengths = paths.offsets[:-1], np.diff(paths.offsets)
            has_label = np.logical_or.reduceat(self.truth.is_labeled[rows], starts)
            offsets, indices = index_slices(starts[has_label], lengths[has_label])
            return Paths(offsets, rows[indices])

        paths_by_part = reconstruction.map_paths(select_labeled_paths)
        offsets = compute_offsets(np.concatenate([np.diff(paths.offsets) for paths in paths_by_part]))
        rows = np.concatenate([paths.rows for paths in paths_by_part])
        return PagePaths(offsets, self._views.page[rows], self._visitor[rows[offsets[:-1]]])

    def score_paths(self, predicted: PagePaths) -> ExactScore:
        """Match the `predicted` paths with the true paths, as multisets within each visitor."""
        return compute_exact_score(_build_path_table(predicted), _build_path_table(self.truth.paths))

    def score_patterns(self, predicted: PagePaths, support: float) -> ExactScore:
        """Match the maximal patterns of the `predicted` paths with those of the true paths."""
        if support not in self._true_patterns_by_support:
            self._true_patterns_by_support[support] = self._mine_patterns(self.truth.paths, support)
        true_patterns = self._true_patterns_by_support[support]
        return compute_exact_score(self._mine_patterns(predicted, support), true_patterns)

    def score_visits(self, reconstruction: Reconstruction, weight: float) -> SimilarityScore:
        """Compare the predicted visits with the true visits, on the labeled views. `weight` is n in S′."""
        visit_ids = reconstruction.map_visits(
            lambda part: expand_offsets(part.visits.offsets) + part.first_visit
        )
        predicted_visit = np.concatenate(visit_ids, dtype=np.int64)
        mask = self.truth.is_labeled
        return compute_similarity(
            self._visitor[mask], self._views.page[mask], predicted_visit[mask], self.truth.visit[mask], weight
        )

    def score_parents(self, reconstruction: Reconstruction) -> float:
        """Return the fraction of labeled views whose parent is correct, or NaN if no parents are labeled.

        If the true parent is not logged, or the predicted parent is not labeled, their pages are compared.
        """
        truth, page = self.truth, self._views.page
        if truth.parent is None:
            return nan

        def get_parent_rows(part: Part, parents: Parents) -> Int32Array:
            return np.where(parents.parent < 0, -1, parents.parent + part.first_view)

        predicted = np.concatenate(reconstruction.map_parents(get_parent_rows))
        is_same_page = (predicted >= 0) & (truth.parent >= 0) & (page[predicted] == page[truth.parent])
        compare_pages = truth.has_substitute_parent | ~truth.is_labeled[predicted]
        is_correct = (predicted == truth.parent) | (compare_pages & is_same_page)
        return float(is_correct[truth.is_labeled].mean())

    def _mine_patterns(self, paths: PagePaths, support: float) -> pl.DataFrame:
        patterns = mine_maximal_patterns(paths.offsets, paths.page, support, links=self._pattern_links)
        return build_lists(patterns.offsets, pl.Series(patterns.page)).to_frame()


def _score_run(
    evaluator: Evaluator, path_options: PathOptions, options: EvaluationOptions
) -> dict[str, object]:
    """Return one row of `_SCHEMA`, without the path and pattern scores if there are too many paths to list."""
    reconstruction = evaluator.create_reconstruction(path_options)
    row: dict[str, object] = {
        "method": path_options.method,
        "split": reconstruction.split_rules,
        "true_paths": len(evaluator.truth.paths.visitor),
    }
    try:
        predicted = evaluator.list_predicted_paths(reconstruction)
        path_score = evaluator.score_paths(predicted)
        pattern_score = evaluator.score_patterns(predicted, options.support)
    except LimitError as error:
        message = "%s has no scores for paths: %s. --max-listed raises the limit."
        logger.warning(message, path_options.method, error.what)
    else:
        row["paths"] = path_score.predicted_count
        for metric in _EXACT_METRICS:
            row[metric] = getattr(path_score, metric)
            row[f"pattern_{metric}"] = getattr(pattern_score, metric)
    row |= evaluator.score_visits(reconstruction, options.weight)._asdict()
    row["parent_accuracy"] = evaluator.score_parents(reconstruction)
    return row


def _build_path_table(paths: PagePaths) -> pl.DataFrame:
    return pl.DataFrame(
        {"visitor": paths.visitor, "pages": build_lists(paths.offsets, pl.Series(paths.page))}
    )


def _remove_referrers(views: Views) -> Views:
    return views._replace(referrer=np.full(len(views.page), NO_REFERRER, np.int32))


def _extract_even_visitor_links(clickstream: Clickstream) -> pl.DataFrame:
    """Return the links in the referrers of the visitors with even IDs."""
    parts, first_visitor = [], 0
    for part in clickstream.parts:
        is_odd = (expand_offsets(part.visitor_offsets) + first_visitor % 2) % 2 == 1
        parts.append(part._replace(referrer=np.where(is_odd, NO_REFERRER, part.referrer)))
        first_visitor += len(part.visitor_offsets) - 1
    return build_link_table(extract_referrer_links(replace(clickstream, parts=parts)), clickstream.pages)
