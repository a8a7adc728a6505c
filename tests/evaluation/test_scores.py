import random
from math import isnan

import polars as pl
import pytest

from footpath.evaluation.scores import ExactScore, compute_exact_score, compute_similarity
from tests.reference import scores as reference


def test_precision_recall_and_accuracy():
    score = ExactScore(predicted_count=8, true_count=2, match_count=2)
    assert (score.precision, score.recall, score.accuracy) == (0.25, 1, 0.5)
    assert ExactScore(0, 2, 0).accuracy == 0
    assert isnan(ExactScore(0, 0, 0).accuracy)


@pytest.mark.parametrize("seed", range(5))
def test_paths_match_as_multisets_within_a_visitor(seed):
    rng = random.Random(seed)
    predicted, true = (
        [(rng.randrange(4), tuple(rng.choices(range(2), k=rng.randint(1, 3)))) for _ in range(size)]
        for size in (60, 45)
    )
    score = compute_exact_score(
        *(pl.DataFrame(rows, ["visitor", "pages"], orient="row") for rows in (predicted, true))
    )
    assert (score.precision, score.recall, score.accuracy) == pytest.approx(
        reference.compute_exact_score(predicted, true)
    )


@pytest.mark.parametrize("weight", [1, 0.5, 0])
@pytest.mark.parametrize("seed", range(5))
def test_similarity_matches_reference(seed, weight):
    rng = random.Random(seed)
    views = pl.DataFrame(
        [[rng.randrange(size) for size in (8, 4, 4, 9)] for _ in range(150)],
        ["visitor", "predicted", "true", "page"],
        orient="row",
    )
    views = views.with_columns(pl.col("predicted", "true") + 4 * pl.col("visitor"))
    page_sets = [
        [(visitor, set(pages)) for visitor, _, pages in views.group_by("visitor", column).agg("page").rows()]
        for column in ("predicted", "true")
    ]
    columns = (views[name].to_numpy() for name in ("visitor", "page", "predicted", "true"))
    assert compute_similarity(*columns, weight) == pytest.approx(
        reference.compute_similarity(*page_sets, weight)
    )
