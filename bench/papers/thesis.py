"""Chapter 4 of Tıknaz (2013): the path methods on simulated and on real traffic."""

from dataclasses import replace
from itertools import product

import polars as pl

import footpath
from bench.papers import format_verdict, plots, publish_results, tracked_site
from bench.timing import TRUTH_DIRECTORY
from footpath.evaluation.evaluator import Evaluator
from footpath.options.evaluation import EvaluationOptions
from footpath.options.paths import EXTENSION_MODES, METHOD_LIMITS

THESIS_METHODS = ["time", "navigation", "smart-sra", "complete-sra", "lsra-node", "lsra-hybrid"]
TO, NO, SSRA, CSRA, LSRA1, LSRA2 = THESIS_METHODS
METHODS = [*THESIS_METHODS[:4], "lsra-time", *THESIS_METHODS[4:], "auto"]
NEWEST_METHODS = {f"{method} --extend newest": method for method in METHOD_LIMITS}
RATIOS = (0.25, 0.5, 1.0, 2.0, 4.0)
SUPPORTS = (0.01, 0.005, 0.001, 0.0005, 0.0001, 0.00001)
REAL_SUPPORTS = (0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
METRICS = ("precision", "recall", "accuracy")


def score_methods(views, truth, links, supports):
    """Return the scores of each method's paths, and of its patterns at each support."""
    options = EvaluationOptions(truth=truth, links=links, hide_referrers=True)
    evaluator, rows = Evaluator(footpath.read(views)._clickstream, options), []
    runs = {run.method: run for run in options.build_runs(METHODS)}
    runs |= {name: replace(runs[method], extend="newest") for name, method in NEWEST_METHODS.items()}
    for method, path_options in runs.items():
        predicted = evaluator.list_predicted_paths(evaluator.create_reconstruction(path_options))
        for support in (None, *supports):
            score = (
                evaluator.score_patterns(predicted, support) if support else evaluator.score_paths(predicted)
            )
            rows.append((method, support, *(getattr(score, name) for name in METRICS)))
    return pl.DataFrame(rows, ["method", "support", *METRICS], orient="row").fill_nan(0)


def select_reading(scores, extend):
    """Return the `scores` in which the `lsra-` methods are those of the mode `extend`."""
    if extend == "all":
        return scores.filter(pl.col("method").is_in(METHODS))
    scores = scores.filter(~pl.col("method").is_in(list(METHOD_LIMITS)))
    return scores.with_columns(pl.col("method").replace(NEWEST_METHODS))


def split_scores(scores):
    """Return the rows that score paths, and those that score patterns."""
    return scores.filter(pl.col("support").is_null()), scores.drop_nulls("support")


def average_by_method(scores, metric="accuracy"):
    return dict(scores.group_by("method").agg(pl.mean(metric)).rows())


def check_superiority(values, higher, lower):
    """Return whether each method in `higher` exceeds all in `lower`, and the deciding `values` as text."""
    best = max(lower, key=values.get)
    evidence = ", ".join(f"`{method}` {values[method]:.3f}" for method in higher)
    outcomes = [values[method] > values[best] for method in higher]
    return outcomes, f"{evidence} against `{best}` {values[best]:.3f}"


def list_other_methods(*methods):
    return [method for method in THESIS_METHODS if method not in methods]


def publish_scores(name, groups):
    columns = {
        f"{title} {score}": average_by_method(scores, score)
        for title, scores in groups.items()
        for score in METRICS
    }
    publish_results(
        name,
        ["method", *columns],
        [
            [f"`{method}`", *(column[method] for column in columns.values())]
            for method in [*METHODS, *NEWEST_METHODS]
        ],
    )


def run_simulated_experiments():
    grid = []
    for seed, (stp_nip, lpp_lcp) in enumerate(product(RATIOS, RATIOS)):
        simulation = footpath.simulate(seed=seed, stp_nip=stp_nip, lpp_lcp=lpp_lcp)
        scores = score_methods(simulation.views, simulation.truth, simulation.links, SUPPORTS)
        grid.append(scores.with_columns(stp_nip=stp_nip, lpp_lcp=lpp_lcp))
    paths, patterns = split_scores(pl.concat(grid))
    extreme_patterns = patterns.filter(stp_nip=4, lpp_lcp=4)

    publish_scores("simulated", {"path": paths, "pattern": patterns})
    by_support = [average_by_method(patterns.filter(support=support)) for support in SUPPORTS]
    header = ["method", *(f"{support:f}".rstrip("0") for support in SUPPORTS)]
    publish_results(
        "supports",
        header,
        [[f"`{method}`", *(column[method] for column in by_support)] for method in METHODS],
    )
    for name, scores in ("path", paths), ("pattern", patterns):
        axes = {"stp_nip": "STP ÷ NIP", "lpp_lcp": "LPP ÷ LCP"}
        panels = [(f"{name} accuracy", scores, column, label, "accuracy") for column, label in axes.items()]
        plots.plot_method_scores(f"{name}-grid", panels)
    plots.plot_method_scores(
        "supports",
        [(f"pattern {metric}", extreme_patterns, "support", "support", metric) for metric in METRICS],
    )

    readings = [check_simulated_claims(select_reading(pl.concat(grid), mode)) for mode in EXTENSION_MODES]
    rows = [
        [claim, *(f"{format_verdict(*claims[claim][0])}: {claims[claim][1]}" for claims in readings)]
        for claim in readings[0]
    ]
    header = ["the thesis says", *(f"`--extend {mode}`" for mode in EXTENSION_MODES)]
    publish_results("simulated claims", header, rows)


def check_simulated_claims(scores):
    """Return the outcomes and the deciding figures of each claim."""
    paths, patterns = split_scores(scores)
    extreme_patterns = patterns.filter(stp_nip=4, lpp_lcp=4)
    accuracy, precision, recall = (
        average_by_method(paths, name) for name in ("accuracy", "precision", "recall")
    )
    pattern_accuracy = average_by_method(patterns)
    cells = patterns.group_by("method", "stp_nip", "lpp_lcp").agg(pl.mean("accuracy"))
    accuracy_range = dict(cells.group_by("method").agg(pl.max("accuracy") - pl.min("accuracy")).rows())
    high, low = (
        average_by_method(extreme_patterns.filter(support=support), "precision")
        for support in (0.001, 0.00001)
    )
    precision_loss = {method: high[method] - low[method] for method in THESIS_METHODS}
    link_accuracies = [accuracy[method] for method in (SSRA, LSRA1, LSRA2)]
    return {
        "Paths: Smart-SRA and LSRA beat TO and NO": check_superiority(
            accuracy, [SSRA, LSRA1, LSRA2], [TO, NO]
        ),
        "Paths: their accuracy is near 50% (taken as 0.4 to 0.6)": (
            [0.4 <= value <= 0.6 for value in link_accuracies],
            f"{min(link_accuracies):.3f} to {max(link_accuracies):.3f}",
        ),
        "Paths: C-SRA has the best recall": check_superiority(recall, [CSRA], list_other_methods(CSRA)),
        "Paths: LSRA is more precise than C-SRA": check_superiority(precision, [LSRA1, LSRA2], [CSRA]),
        "Paths: LSRA-1 is more accurate than C-SRA": check_superiority(accuracy, [LSRA1], [CSRA]),
        "Paths: LSRA-1 is slightly more accurate than Smart-SRA": check_superiority(
            accuracy, [LSRA1], [SSRA]
        ),
        "Patterns at 4 and 4: as support falls from 0.001 to 0.00001, C-SRA, NO and TO lose more precision"
        " than Smart-SRA and LSRA": check_superiority(precision_loss, [CSRA, NO, TO], [SSRA, LSRA1, LSRA2]),
        "Patterns at 4 and 4: C-SRA and LSRA-1 have the best recall": check_superiority(
            average_by_method(extreme_patterns.filter(pl.col("support") <= 0.001), "recall"),
            [CSRA, LSRA1],
            list_other_methods(CSRA, LSRA1),
        ),
        "Patterns: link methods beat TO and NO": check_superiority(
            pattern_accuracy, list_other_methods(TO, NO), [TO, NO]
        ),
        "Patterns: LSRA-1 is slightly better than Smart-SRA": check_superiority(
            pattern_accuracy, [LSRA1], [SSRA]
        ),
        "Patterns: LSRA-1 is better than C-SRA": check_superiority(pattern_accuracy, [LSRA1], [CSRA]),
        "Patterns: Smart-SRA is better than LSRA-2": check_superiority(pattern_accuracy, [SSRA], [LSRA2]),
        "Patterns: the others vary more over the grid than LSRA and C-SRA (range of accuracy)": check_superiority(
            accuracy_range, [TO, NO, SSRA], [CSRA, LSRA1, LSRA2]
        ),
    }


def run_simulator_variants():
    """Vary the simulator parameters that the thesis does not specify."""
    even_stays = {"heavy_tails": True, "stay_sigma": 0.25, "max_stay": "10m", "max_duration": "30m"}
    variants = {
        "defaults": {},
        "even stays": even_stays,
        "5 links": {"links_per_page": 5},
        "50 links": {"links_per_page": 50},
        "p = 0.7": {"go_on": 0.7},
    }
    columns = []
    for options in variants.values():
        simulations = [
            footpath.simulate(seed=seed, stp_nip=stp_nip, lpp_lcp=lpp_lcp, **options)
            for seed, (stp_nip, lpp_lcp) in enumerate(product(RATIOS[::2], repeat=2))
        ]
        columns.append(
            average_by_method(
                pl.concat(
                    score_methods(simulation.views, simulation.truth, simulation.links, ())
                    for simulation in simulations
                )
            )
        )
    publish_results(
        "variants",
        ["method", *variants],
        [[f"`{method}`", *(column[method] for column in columns)] for method in METHODS],
    )


def run_real_experiments():
    results, panels = {}, []
    sites = {
        "11 real pages": tracked_site.load_undergraduate_views(),
        "11 simulated pages": tracked_site.simulate_views(),
    }
    for name, views in sites.items():
        truth, links = tracked_site.build_tracked_visits(views), tracked_site.build_complete_links(views)
        print(
            f"{name}: {len(views):,} logged views, {len(truth):,} tracked, {truth['visit'].n_unique():,} visits"
        )
        results[name] = score_methods(views, truth, links, REAL_SUPPORTS)
    for name in ("university", "wikispeedia"):
        truth = TRUTH_DIRECTORY / f"{name}.csv.gz"
        results[name] = score_methods(truth, truth, TRUTH_DIRECTORY / f"{name}-links.csv.gz", REAL_SUPPORTS)
        panels.append(
            (f"{name}: pattern accuracy", split_scores(results[name])[1], "support", "support", "accuracy")
        )
    plots.plot_method_scores("real-supports", panels)

    verdicts = {}
    for name, scores in results.items():
        paths, patterns = split_scores(scores)
        publish_scores(name, {"path": paths, "pattern": patterns.filter(support=0.01)})
        readings = [check_real_claims(select_reading(scores, mode)) for mode in EXTENSION_MODES]
        for claim in readings[0]:
            cell = " / ".join(format_verdict(*claims[claim][0]) for claims in readings)
            verdicts.setdefault(claim, []).append(cell)
    rows = [[claim, *cells] for claim, cells in verdicts.items()]
    publish_results("real claims", ["the thesis says", *results], rows)


def check_real_claims(scores):
    """Return the outcomes and the deciding figures of each claim."""
    paths, patterns = split_scores(scores)
    accuracy, precision, recall = (
        average_by_method(paths, score) for score in ("accuracy", "precision", "recall")
    )
    pattern_accuracy = average_by_method(patterns)
    return {
        "Smart-SRA has the best paths": check_superiority(accuracy, [SSRA], list_other_methods(SSRA)),
        "Smart-SRA has the best patterns, over all supports": check_superiority(
            pattern_accuracy, [SSRA], list_other_methods(SSRA)
        ),
        "LSRA-2 has better paths than LSRA-1": check_superiority(accuracy, [LSRA2], [LSRA1]),
        "LSRA-2 has better patterns than LSRA-1": check_superiority(pattern_accuracy, [LSRA2], [LSRA1]),
        "LSRA-2 is more precise than LSRA-1": check_superiority(precision, [LSRA2], [LSRA1]),
        "LSRA-1 has better recall than LSRA-2": check_superiority(recall, [LSRA1], [LSRA2]),
        "Both LSRAs are more precise than C-SRA": check_superiority(precision, [LSRA1, LSRA2], [CSRA]),
        "Both LSRAs are more accurate than C-SRA": check_superiority(accuracy, [LSRA1, LSRA2], [CSRA]),
        "LSRA-2's patterns beat all but Smart-SRA's": check_superiority(
            pattern_accuracy, [LSRA2], [TO, NO, CSRA]
        ),
    }
