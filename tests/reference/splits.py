"""Reference versions of the split rules. Views are (time, page) pairs of one visitor, and a run is a list."""

from itertools import pairwise
from statistics import mean, stdev

from tests.reference.mining import mine_sequential_apriori, select_maximal_contiguous


def is_within_limits(run, stay, duration):
    times = [time for time, _ in run]
    return all(later - earlier < stay and later - times[0] < duration for earlier, later in pairwise(times))


def is_within_limits_between_segments(run, segments, stay, duration):
    """Like `is_within_limits`, but a gap inside one of `segments` is exempt from `stay`."""
    segment_starts = {id(segment[0]) for segment in segments}
    gaps = [later[0] - earlier[0] for earlier, later in pairwise(run) if id(later) in segment_starts]
    return all(gap < stay for gap in gaps) and run[-1][0] - run[0][0] < duration


def merge_greedily(segments, is_valid_visit):
    visits = []
    for segment in segments:
        if visits and is_valid_visit(visits[-1] + segment):
            visits[-1] = visits[-1] + segment
        else:
            visits.append(segment)
    return visits


def merge_closest(segments, is_valid_visit):
    visits = []
    while len(segments) >= 3:
        a, b, c, *rest = segments
        if not is_valid_visit(a + b):
            finished, segments = [a], [b, c, *rest]
        elif is_valid_visit(a + b + c):
            finished, segments = [], [a + b + c, *rest]
        elif is_valid_visit(b + c) and c[0][0] - b[-1][0] < b[0][0] - a[-1][0]:
            finished, segments = [a], [b, c, *rest]
        else:
            finished, segments = [a + b], [c, *rest]
        visits += finished
    return visits + merge_greedily(segments, is_valid_visit)


def cut_frequent_segments(views, labeled_visits, min_count, is_valid_visit):
    sequences = [
        sequence
        for sequence in select_maximal_contiguous(mine_sequential_apriori(labeled_visits, min_count))
        if len(sequence) > 1
    ]

    def is_frequent(run):
        pages = tuple(page for _, page in run)
        return any(
            sequence[first : first + len(pages)] == pages
            for sequence in sequences
            for first in range(len(sequence))
        )

    segments = []
    while views:
        sizes = [n for n in range(1, len(views) + 1) if is_frequent(views[:n]) and is_valid_visit(views[:n])]
        size = max(sizes, default=1)
        segments.append(views[:size])
        views = views[size:]
    return segments


def compute_dynamic_limit(intervals, deviation_count):
    trimmed = sorted(intervals)[1:-1]
    return mean(trimmed) + deviation_count * stdev(trimmed)
