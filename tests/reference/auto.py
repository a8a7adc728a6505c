"""Reference versions of components of `auto`, and the baseline that it must beat."""

import numpy as np


def find_latest_linking_parents(visits, pages, links):
    """Return, for each view, the latest earlier view of its visit whose page links to it, or None."""
    parents = []
    for view, page in enumerate(pages):
        earlier = view - 1
        while earlier >= 0 and visits[earlier] == visits[view] and (pages[earlier], page) not in links:
            earlier -= 1
        parents.append(earlier if earlier >= 0 and visits[earlier] == visits[view] else None)
    return parents


def list_candidate_parents(pages, view, links, observed_parent, max_rank, max_distance):
    """Return the earlier views of one visit that may be the parent of `view`, latest first."""
    in_range = range(view - 1, max(view - max_distance, 0) - 1, -1)
    latest = [earlier for earlier in in_range if pages[earlier] not in pages[earlier + 1 : view]]
    near, far = latest[: max_rank - 1], latest[max_rank - 1 :]
    linking = [earlier for earlier in latest if (pages[earlier], pages[view]) in links]
    if observed_parent is not None and observed_parent not in near:
        return [*near, observed_parent]
    return near + (linking[:1] if linking and linking[0] in far else far[:1])


def compute_calibration_error(confidence, is_correct):
    """Return the mean gap between confidence and the accuracy, over ten bins of confidence."""
    confidence, is_correct = np.asarray(confidence), np.asarray(is_correct)
    return np.abs(np.bincount((confidence * 9.99).astype(int), confidence - is_correct)).sum() / len(
        is_correct
    )
