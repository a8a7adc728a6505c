"""The accuracy of the analyses, and the time of each relative to `visits`.

`python -m bench.answers` rewrites the tables in docs/next.md, docs/detours.md and docs/answers.md.
"""

from statistics import median

import footpath
from bench.mining import load_real_views
from bench.planting import simulate_detour
from bench.publish import publish_table
from bench.timing import FOOTPATH, LOG_DIRECTORY, compare_commands, create_temporary_directory

SITE_COUNT = 20
VISITOR_COUNT = 5000
SIMULATIONS = {"300 pages": {"pages": 300}, "1,000,000 pages": {"pages": 1_000_000, "links_per_page": 8}}
COMMANDS = [
    "visits",
    "patterns",
    "patterns --support 0.00001",
    "patterns --gaps",
    "next --page /",
    "next --hit-rate",
    "funnel --step / --step /page/1*",
    "funnel --step / --step /page/1* --by channel --within 10m --order any",
    "breakdown --by channel --goal /page/1*",
    "breakdown --by page --goal /page/1*",
    "compare --last 3d",
    "detours",
    "prefetch",
    "rules",
    "segments",
]


def benchmark_hit_rates():
    datasets = {
        "university": load_real_views("university"),
        "Wikispeedia": load_real_views("wikispeedia"),
        "WordPress blogs": LOG_DIRECTORY / "wordpress-2016.log.gz",
        "simulated": footpath.simulate(visitors=20_000).views,
    }
    results = {name: footpath.read(views).hit_rate() for name, views in datasets.items()}
    rows = [
        (name, f"{result['clicks'][0]:,}", *(f"{rate:.1%}" for rate in result["hit_rate"]))
        for name, result in results.items()
    ]
    models = [f"{model}, given {given}" for model, given in results["simulated"]["model", "given"].rows()]
    publish_table("next.md", "hit rates", ["data", "later clicks", *models], rows)


def score_planted_detours(detour_count, has_referrers):
    """Return a table row on how highly `detours` ranks a detour that `detour_count` visitors take."""
    ranks, visit_counts = [], []
    for seed in range(SITE_COUNT):
        planted = simulate_detour(VISITOR_COUNT, detour_count, seed)
        views, links = (
            (planted.views, None) if has_referrers else (planted.views.drop("referrer"), planted.links)
        )
        detours = footpath.read(views).detours(links=links).with_row_index("rank", 1)
        matches = detours.filter(source=planted.source, target=planted.target)
        ranks += matches["rank"].to_list()
        visit_counts.append(matches["visits"].sum())
    hits = (f"{sum(rank <= max_rank for rank in ranks)} of {SITE_COUNT}" for max_rank in (1, 10))
    return "referrers" if has_referrers else "links only", detour_count, *hits, f"{median(visit_counts):g}"


def benchmark_detours():
    header = ["evidence", "visits planted", "first", "in the first ten", "visits counted"]
    rows = [
        score_planted_detours(count, has_referrers)
        for has_referrers in (True, False)
        for count in (10, 25, 50)
    ]
    publish_table("detours.md", "planted", header, rows)


def time_commands(simulation_options):
    """Return a table cell for each of `COMMANDS` on one simulated log."""
    with create_temporary_directory() as directory:
        footpath.simulate(directory, visitors=150_000, assets=2, **simulation_options)
        arguments = [directory / "access.log", "-o", directory / "answer.parquet"]
        commands = {command: [*FOOTPATH, *command.split(), *arguments] for command in COMMANDS}
        runs = compare_commands(commands, rounds=2)
    return [f"{run.seconds:.1f} s ({run.seconds / runs['visits'].seconds:.2f})" for run in runs.values()]


def main():
    benchmark_hit_rates()
    benchmark_detours()
    rows = zip(
        (f"`{command}`" for command in COMMANDS), *map(time_commands, SIMULATIONS.values()), strict=True
    )
    publish_table("answers.md", "times", ["command", *SIMULATIONS], rows)


if __name__ == "__main__":
    main()
