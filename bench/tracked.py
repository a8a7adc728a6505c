"""Times `footpath paths --tracked` relative to `footpath paths` on the same traffic with no tracker."""

import footpath
from bench.publish import format_relative_time, publish_table
from bench.timing import FOOTPATH, SCRATCH_DIRECTORY, compare_commands
from tests.tracker.simulated import write_tracked_log

VISITOR_COUNT = 90_000
LOG_OPTIONS = {"plain": {"tracked_every": None}, "ours": {}, "thesis": {"thesis_format": True}}


def measure_site(pages, assets):
    logs = {name: SCRATCH_DIRECTORY / f"tracked-{name}.log" for name in LOG_OPTIONS}
    truth = footpath.simulate(seed=1, visitors=VISITOR_COUNT, pages=pages).truth
    for name, options in LOG_OPTIONS.items():
        write_tracked_log(logs[name], truth, assets=assets, **options)
    paths_command = [*FOOTPATH, "paths", "-o", SCRATCH_DIRECTORY / "paths.parquet"]
    commands = {name: [*paths_command, log, *["--tracked"] * (name != "plain")] for name, log in logs.items()}
    runs = compare_commands(commands | {"no flag": [*paths_command, logs["ours"]]})
    sizes = " and ".join(f"{logs[name].stat().st_size / 1e6:.0f}" for name in ("plain", "ours"))
    for log in logs.values():
        log.unlink()
    baseline_seconds = runs.pop("plain").seconds
    ratios = (format_relative_time(run.seconds, baseline_seconds) for run in runs.values())
    return (
        f"{len(truth):,}",
        f"{truth['page'].n_unique():,}",
        assets,
        sizes,
        f"{baseline_seconds:.2f} s",
        *ratios,
    )


def main():
    SCRATCH_DIRECTORY.mkdir(exist_ok=True)
    header = ["views", "pages", "assets a view", "MB without and with the tracker", "no tracker"]
    header += ["`--tracked`", "the same, thesis's format", "tracked log without the flag"]
    publish_table(
        "tracker.md", "speed", header, [measure_site(300, 0), measure_site(300, 3), measure_site(200_000, 3)]
    )


if __name__ == "__main__":
    main()
