"""Compares `auto` with the papers' methods and a latest-link baseline, and `--split auto` with Dh2."""

import logging
import sys
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

import footpath
from bench.papers import split_training_visits
from bench.publish import publish_table
from bench.timing import TRUTH_DIRECTORY
from footpath.ingest.tables.views import read_labeled_views
from footpath.runtime.durations import format_duration
from footpath.visits.auto import learn_stay_limit
from tests.reference.auto import compute_calibration_error, find_latest_linking_parents


class Condition(NamedTuple):
    """The evidence that the methods are given."""

    referrer_fraction: float = 0
    link_fraction: float = 0
    has_training: bool = False  # If so, every second visitor is training data, and the rest are the log.


LINK_METHODS = ["navigation", "smart-sra", "complete-sra", "lsra-time", "lsra-node", "lsra-hybrid"]
ODDS = (0.25, 1, 4)
FIRST_SEED = 100  # The model was developed on lower seeds.
CONDITIONS = {
    "links": Condition(link_fraction=1),
    "links, `--train`": Condition(link_fraction=1, has_training=True),
    "80% of links": Condition(link_fraction=0.8),
    "links, half of referrers": Condition(referrer_fraction=0.5, link_fraction=1),
    "half of referrers": Condition(referrer_fraction=0.5),
    "`--train`": Condition(has_training=True),
    "nothing": Condition(),
}


def load_real_site(name):
    """Return the truth and the links of a real data set."""
    truth = pl.read_csv(TRUTH_DIRECTORY / f"{name}.csv.gz", try_parse_dates=True)
    return truth, pl.read_csv(TRUTH_DIRECTORY / f"{name}-links.csv.gz")


def simulate_sites(links_per_page):
    """Return the truth and the links of a simulation for each pair of `ODDS`."""
    simulations = (
        footpath.simulate(seed=seed, links_per_page=links_per_page, stp_nip=stp_nip, lpp_lcp=lpp_lcp)
        for seed, (stp_nip, lpp_lcp) in enumerate(product(ODDS, ODDS), FIRST_SEED)
    )
    return [(simulation.truth, simulation.links) for simulation in simulations]


def read_with_referrers(truth, parents):
    """Return the traffic of `truth`, with the pages of the rows `parents` as its referrers."""
    referrers = truth["page"].gather(pl.Series(parents, dtype=pl.Int64))
    return footpath.read(truth.select("visitor", "time", "page", referrer=referrers))


def score_methods(truth, links, condition):
    """Return a row of scores for each method that applies under `condition`."""
    options = (
        {"links": links.sample(fraction=condition.link_fraction, seed=0)} if condition.link_fraction else {}
    )
    if condition.has_training:
        is_training = pl.col("visitor").rank("dense") % 2 == 0
        options["train"], truth = truth.filter(is_training), truth.filter(~is_training)
    truth = truth.sort("visitor", "time", maintain_order=True)
    parents = pl.Series(read_labeled_views(truth).parent).replace(-1, None)
    is_hidden = pl.Series(np.random.default_rng(0).random(len(truth)) >= condition.referrer_fraction)
    is_hidden |= parents.is_null()
    traffic = read_with_referrers(truth, parents.set(is_hidden, None))
    methods = ["auto", "time"]
    if condition.link_fraction or condition.referrer_fraction:
        methods += LINK_METHODS
    if condition.referrer_fraction:
        methods.append("referrer")
    scores = traffic.evaluate(truth=truth, method=methods, **options)

    views = traffic.views(**options).with_columns(is_correct=pl.col("parent").eq_missing(parents))
    inferred = views.filter(is_hidden, ~pl.col("visit").is_first_distinct())
    calibration_error = compute_calibration_error(inferred["confidence"], inferred["is_correct"])
    scores = scores.with_columns(calibration=calibration_error)
    if condition.link_fraction:
        link_set = set(options["links"].rows())
        baseline_parents = find_latest_linking_parents(list(views["visit"]), list(views["page"]), link_set)
        baseline_parents = pl.Series(baseline_parents, dtype=pl.Int64).zip_with(is_hidden, parents)
        baseline = read_with_referrers(truth, baseline_parents).evaluate(truth=truth, method="referrer")
        scores = pl.concat([scores, baseline.with_columns(method=pl.lit("latest"))], how="diagonal")
    return scores


def build_accuracy_cells(sites, condition):
    scores = pl.concat(score_methods(truth, links, condition) for truth, links in sites)
    means = (
        scores.group_by("method").agg(pl.mean("accuracy", "pattern_accuracy", "calibration")).sort("method")
    )
    auto, baseline = (means.filter(method=name) for name in ("auto", "latest"))
    paper_methods = means.filter(~pl.col("method").is_in(["auto", "latest"]))

    def format_best_method(metric):
        row = paper_methods.row(paper_methods[metric].arg_max(), named=True)
        return f"{row[metric]:.3f} `{row['method']}`"

    return [
        f"**{auto['accuracy'].item():.3f}**",
        f"{baseline['accuracy'].item():.3f}" if len(baseline) else "",
        format_best_method("accuracy"),
        f"**{auto['pattern_accuracy'].item():.3f}**",
        format_best_method("pattern_accuracy"),
        f"{auto['calibration'].item():.3f}",
    ]


def build_split_cells(truth):
    """Train Dh2 as its paper does, and score each split rule on the remaining visits."""
    train, test = split_training_visits(truth)
    traffic = footpath.read(test)
    scores = traffic.evaluate(truth=test, train=train, method="time", split=["auto", "stay:2sd", "stay:30m"])
    stay_limit = format_duration(learn_stay_limit(traffic._clickstream))
    return [stay_limit, *(f"{similarity:.3f}" for similarity in scores["similarity"])]


def main():
    if not TRUTH_DIRECTORY.is_dir():
        sys.exit(f"{TRUTH_DIRECTORY} is missing. Set FOOTPATH_SHARED.")
    logging.getLogger("footpath").setLevel(logging.ERROR)
    university_truth, university_links = load_real_site("university")
    datasets = {
        "university": [(university_truth, university_links)],
        "Wikispeedia": [load_real_site("wikispeedia")],
        "simulated, 5 links": simulate_sites(5),
        "simulated, 15 links": simulate_sites(15),
    }
    header = ["data", "given", "paths: `auto`", "latest link", "best paper method"]
    header += ["patterns: `auto`", "best paper method", "calibration error"]
    rows = [
        [name, condition_name, *build_accuracy_cells(sites, condition)]
        for (name, sites), (condition_name, condition) in product(datasets.items(), CONDITIONS.items())
    ]
    publish_table("auto.md", "accuracy", header, rows)

    options = {"seed": FIRST_SEED, "visitors": 3000, "returning": 0.5}
    truths = {
        "university": university_truth,
        "simulated, back after a day": footpath.simulate(**options).truth,
        "simulated, back after an hour": footpath.simulate(**options, return_after="1h").truth,
        "simulated, heavy-tailed stays": footpath.simulate(**options, heavy_tails=True).truth,
    }
    header = ["data", "limit learned", "S: `auto`", "Dh2 (`stay:2sd`)", "`stay:30m`"]
    publish_table(
        "auto.md", "split", header, [[name, *build_split_cells(truth)] for name, truth in truths.items()]
    )


if __name__ == "__main__":
    main()
