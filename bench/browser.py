"""Scores every method against the tracker, on logs that Chromium and nginx produce."""

import footpath
from bench.publish import publish_table
from bench.timing import create_temporary_directory
from tests.tracker.journeys import record_browser_traffic

SEED = 2  # The tests use another seed.
VISITOR_COUNT = 40


def count_actions(journeys):
    """Yield each action with its count, and the number of times that it caused a request."""
    steps = [step for journey in journeys for step in journey]
    for action in ("click", "new tab", "type", "back", "forward", "reload"):
        was_requested = [step.was_requested for step in steps if step.action == action]
        yield action, len(was_requested), sum(was_requested)


def score_methods(directory):
    """Yield a table row for each method, from the two logs in `directory`."""
    links = directory / "links.csv"
    combined, common = (
        footpath.read(directory / name).evaluate(links=links).rows_by_key("method", named=True, unique=True)
        for name in ("combined.log", "common.log")
    )
    for method in combined:
        values = [
            scores.get(method, {}).get(metric)
            for scores in (combined, common)
            for metric in ("parent_accuracy", "accuracy")
        ]
        yield f"`{method}`", *("" if value is None else f"{value:.3f}" for value in values)


def main():
    with create_temporary_directory() as directory:
        recording = record_browser_traffic(directory, SEED, VISITOR_COUNT)
        header = ["action", "pages shown", "requested from the server"]
        publish_table("browser.md", "showings", header, count_actions(recording.journeys))
        header = ["method", "combined: parents", "combined: paths", "common: parents", "common: paths"]
        publish_table("browser.md", "scores", header, score_methods(recording.directory))


if __name__ == "__main__":
    main()
