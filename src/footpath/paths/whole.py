"""The `time` method (TO; thesis 2.2.1): a visit is one path."""

import numpy as np

from footpath.options.split import THESIS_SPLIT
from footpath.paths.method import Parents
from footpath.paths.trees import TreeMethod
from footpath.visits.split import Visits


class WholeVisit(TreeMethod):
    """The parent of each view is the previous view of its visit."""

    default_split = THESIS_SPLIT

    def find_parents(self, visits: Visits) -> Parents:
        parent = np.arange(-1, len(visits.views.page) - 1, dtype=np.int32)
        parent[visits.offsets[:-1]] = -1
        return Parents.from_rows(parent)
