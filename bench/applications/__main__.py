"""The `record` and `score` commands."""

import argparse
from pathlib import Path

from bench.applications.recordings import LOG_FORMATS, RECORDINGS_DIRECTORY, list_recordings, load_recording
from bench.applications.registry import APPLICATIONS
from bench.applications.scoring import score_clicks
lazy from bench.applications.recorder import record_application


def print_scores(names, directory):
    print(
        f"{'application':<12} {'format':<12} {'true':>5} {'found':>5} {'precision':>9} {'recall':>6} {'F1':>5}"
    )
    for name in names:
        for log_format in LOG_FORMATS:
            score = score_clicks(load_recording(name, directory), log_format)
            print(
                f"{name:<12} {log_format:<12} {score.expected_count:>5} {score.actual_count:>5} "
                f"{score.precision:>9.2f} {score.recall:>6.2f} {score.f1:>5.2f}"
            )


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.applications", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    record = commands.add_parser("record", help="record each application's logs and true views")
    score = commands.add_parser("score", help="print F1 on clicks for each recording and log format")
    for command in (record, score):
        command.add_argument("names", nargs="*", metavar="NAME", choices=APPLICATIONS, help="%(choices)s")
        command.add_argument("--directory", type=Path, default=RECORDINGS_DIRECTORY, help="of the recordings")
    record.add_argument("--visitors", type=int, default=40)
    record.add_argument("--seed", type=int, default=1, help="of the visitors' actions")
    record.add_argument(
        "--build-directory",
        type=Path,
        default=Path.home() / ".cache" / "footpath-applications",
        help="keeps npm packages and builds between runs (default: %(default)s)",
    )
    arguments = parser.parse_args()

    if arguments.command == "score":
        print_scores(arguments.names or list_recordings(arguments.directory), arguments.directory)
        return
    for name in arguments.names or APPLICATIONS:
        recording = record_application(
            name, arguments.directory, arguments.build_directory, arguments.visitors, arguments.seed
        )
        print(f"{name}: {len(recording.views)} views, {len(recording.read_lines('combined'))} requests")


if __name__ == "__main__":
    main()
