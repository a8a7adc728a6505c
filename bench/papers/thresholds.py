"""Tables 1 to 7 of Gandhi and Srivatsa, with each referrer tree of the university set as a true visit."""

from functools import cache
from statistics import mean

import polars as pl

import footpath
from bench.papers import format_verdict, plots, publish_results, split_training_visits
from bench.timing import TRUTH_DIRECTORY
from footpath.evaluation.evaluator import Evaluator
from footpath.ingest.tables.views import read_labeled_views
from footpath.options.evaluation import EvaluationOptions
from footpath.options.paths import PathOptions
from footpath.runtime.durations import SECOND
from footpath.visits.labeled import compute_durations, compute_stays, compute_trimmed_moments

TRAINING_OFFSETS = (0, 20)
DEVIATIONS = range(6)
RULES = {
    "Fh1": "duration:30m",
    "Fh2": "stay:10m",
    "Dh1": "duration:{}sd",
    "Dh2": "stay:{}sd",
    "Mh2": "closest",
    "MFS": "frequent",
    "untimed MFS": "frequent-untimed",
}
# Each dynamic heuristic, with the λ that the paper finds best and uses in its tables 6 and 7.
DYNAMIC_HEURISTICS = {"Dh1": 1, "Dh2": 2, "Dh1 + Dh2": 2, "Mh2 + Dh1": 1, "Mh2 + Dh1 + Dh2": 2}
FIXED_HEURISTICS = ("Fh1", "Fh2", "Fh1 + Fh2")
PAPER_HEURISTICS = [name for fixed in FIXED_HEURISTICS for name in (fixed, f"MFS + {fixed}")]
PAPER_HEURISTICS += DYNAMIC_HEURISTICS
HEURISTICS = [*PAPER_HEURISTICS, *(f"untimed MFS + {fixed}" for fixed in FIXED_HEURISTICS)]
# The paper's S in test 1. Its table 7 has the dynamic rows under the wrong names, so those are from table 3.
PAPER_SIMILARITY = dict(
    zip(
        PAPER_HEURISTICS,
        (0.7649, 0.7541, 0.7925, 0.7852, 0.7926, 0.7847, 0.7858, 0.8045, 0.8044, 0.7956, 0.8044),
        strict=True,
    )
)


class Experiment:
    """One of the paper's tests: the rules learn from the training visits, and are scored on the others."""

    def __init__(self, offset):
        views = pl.read_csv(TRUTH_DIRECTORY / "university.csv.gz", try_parse_dates=True)
        self.train, test_views = split_training_visits(views, offset)
        labels = read_labeled_views(self.train)
        self._evaluator = Evaluator(
            footpath.read(test_views)._clickstream, EvaluationOptions(truth=test_views, train=self.train)
        )
        self.intervals = {"stay": compute_stays(labels), "visit": compute_durations(labels)}
        self.moments = {
            name: compute_trimmed_moments(intervals, "", name) for name, intervals in self.intervals.items()
        }
        self.score_heuristic = cache(self._score_heuristic)

    def _score_heuristic(self, heuristic, deviations=None, weight=1.0):
        split = "+".join(RULES[name] for name in heuristic.split(" + "))
        split = split.replace(
            "{}", str(DYNAMIC_HEURISTICS.get(heuristic) if deviations is None else deviations)
        )
        options = PathOptions(split=split, method="time", train=self.train)
        return self._evaluator.score_visits(self._evaluator.create_reconstruction(options), weight)

    def compute_similarity_curves(self):
        return {
            name: [self.score_heuristic(name, deviations).similarity for deviations in DEVIATIONS]
            for name in DYNAMIC_HEURISTICS
        }

    def find_closest_weight(self, heuristic):
        scores = {n / 10: self.score_heuristic(heuristic, weight=n / 10) for n in range(11)}
        return min(scores, key=lambda n: abs(scores[n].weighted_similarity - scores[n].similarity))


def run_real_experiments():
    experiments = {f"test {number}": Experiment(offset) for number, offset in enumerate(TRAINING_OFFSETS, 1)}

    def publish_by_experiment(name, row_title, columns, rows, get_cells, decimals=4):
        header = [row_title, *(f"{title}: {column}" for title in experiments for column in columns)]
        lines = [
            [row, *(cell for experiment in experiments.values() for cell in get_cells(experiment, row))]
            for row in rows
        ]
        publish_results(name, header, lines, decimals)

    def get_statistics(experiment, name):
        intervals = experiment.intervals[name]
        return len(intervals), *(seconds / SECOND for seconds in (*experiment.moments[name], intervals.max()))

    def get_limits(experiment, deviations):
        return [experiment.moments[name].compute_limit(deviations) / SECOND for name in ("visit", "stay")]

    def get_weighted_scores(experiment, name):
        weight = experiment.find_closest_weight(name)
        score = experiment.score_heuristic(name, weight=weight)
        return score.similarity, score.weighted_similarity, f"{weight:.1f}"

    publish_by_experiment(
        "table 1", "seconds", ("N", "μ", "σ", "max"), ("stay", "visit"), get_statistics, decimals=0
    )
    publish_by_experiment("table 2", "λ", ("Dh1", "Dh2"), DEVIATIONS, get_limits, decimals=0)
    curves = {title: experiment.compute_similarity_curves() for title, experiment in experiments.items()}
    for number, rows in enumerate(curves.values(), 3):
        header = ["heuristic", *(f"λ = {deviations}" for deviations in DEVIATIONS)]
        publish_results(f"table {number}", header, [[name, *scores] for name, scores in rows.items()], 4)
    plots.plot_similarity_curves("deviations", curves)
    publish_by_experiment("table 5", "heuristic", ("S", "S′", "n"), FIXED_HEURISTICS, get_weighted_scores)
    publish_by_experiment(
        "table 6",
        "heuristic",
        ("d", "d′"),
        HEURISTICS,
        lambda experiment, name: experiment.score_heuristic(name)[1:3],
    )
    similarities = {
        name: [experiment.score_heuristic(name).similarity for experiment in experiments.values()]
        for name in HEURISTICS
    }
    rows = [
        [name, *scores, mean(scores), PAPER_SIMILARITY[name.removeprefix("untimed ")]]
        for name, scores in similarities.items()
    ]
    publish_results("table 7", ["heuristic", *experiments, "mean", "the paper's test 1"], rows, 4)
    _publish_claims(list(experiments.values()), list(curves.values()), similarities)


def _publish_claims(experiments, curves, similarities):
    def format_means(*names):
        return ", ".join(f"{name} {mean(similarities[name]):.4f}" for name in names)

    def check_better(higher, lower):
        return format_means(higher, lower), format_verdict(
            *(
                higher_score > lower_score
                for higher_score, lower_score in zip(similarities[higher], similarities[lower], strict=True)
            )
        )

    def check_similar(first, second):
        return format_means(first, second), format_verdict(
            abs(mean(similarities[first]) - mean(similarities[second])) < 0.005
        )

    def check_best_deviations(name):
        best = [rows[name].index(max(rows[name])) for rows in curves]
        return f"λ = {best[0]} and {best[1]}", format_verdict(
            *(deviations == DYNAMIC_HEURISTICS[name] for deviations in best)
        )

    closest_weights = [
        experiment.find_closest_weight(name) for experiment in experiments for name in FIXED_HEURISTICS
    ]
    scores = [experiment.score_heuristic(name) for experiment in experiments for name in HEURISTICS]
    runner_up = max((name for name in HEURISTICS if name != "Dh2"), key=lambda name: mean(similarities[name]))
    claims = {
        "Dh1 is best at λ = 1": check_best_deviations("Dh1"),
        "Dh2 is best at λ = 2": check_best_deviations("Dh2"),
        "Dh2 is the best heuristic": check_better("Dh2", runner_up),
        "Dh1 beats Fh1": check_better("Dh1", "Fh1"),
        "Dh2 beats Fh2": check_better("Dh2", "Fh2"),
        "Dh1 + Dh2 beats Fh1 + Fh2": check_better("Dh1 + Dh2", "Fh1 + Fh2"),
        "Mh2 changes little beside Dh1 (taken as under 0.005)": check_similar("Dh1", "Mh2 + Dh1"),
        "Mh2 changes little beside Dh1 + Dh2": check_similar("Dh1 + Dh2", "Mh2 + Dh1 + Dh2"),
        "MFS slightly lowers the S of Fh1": check_better("Fh1", "MFS + Fh1"),
        "MFS slightly lowers the S of Fh2": check_better("Fh2", "MFS + Fh2"),
        "MFS slightly lowers the S of Fh1 (untimed)": check_better("Fh1", "untimed MFS + Fh1"),
        "MFS slightly lowers the S of Fh2 (untimed)": check_better("Fh2", "untimed MFS + Fh2"),
        "S′ is closest to S at n = 1": (
            f"n = {', '.join(f'{n:.1f}' for n in sorted(set(closest_weights)))}",
            format_verdict(*(n == 1 for n in closest_weights)),
        ),
        "d′ is very small beside d (taken as under a fifth)": (
            f"at most {max(score.missed / score.extra for score in scores):.2f} of d",
            format_verdict(*(score.missed < score.extra / 5 for score in scores)),
        ),
    }
    rows = [[claim, *result] for claim, result in claims.items()]
    publish_results("threshold claims", ["the paper says", "deciding figures", "verdict"], rows)
