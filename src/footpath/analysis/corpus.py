"""Adapts a `Reconstruction` to the `Corpus` that the miners take."""

from collections.abc import Callable

import numpy as np

from footpath.mining.sequences import Corpus, Sequences
from footpath.paths.method import Paths
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import expand_offsets


def build_path_corpus(reconstruction: Reconstruction) -> Corpus:
    """Return a corpus with one sequence for each path of `reconstruction`."""

    def map_parts[Result](function: Callable[[Sequences], Result]) -> list[Result]:
        return reconstruction.map_paths(lambda part, paths: function(_build_path_sequences(part, paths)))

    return map_parts


def build_visit_corpus(reconstruction: Reconstruction) -> Corpus:
    """Return a corpus with one sequence for each visit of `reconstruction`: its pages in time order."""

    def map_parts[Result](function: Callable[[Sequences], Result]) -> list[Result]:
        return reconstruction.map_visits(
            lambda part: function(Sequences.from_visits(part.visits.offsets, part.views.page))
        )

    return map_parts


def _build_path_sequences(part: Part, paths: Paths) -> Sequences:
    first_views = paths.rows[paths.offsets[:-1]]
    visits = expand_offsets(part.visits.offsets)[first_views]
    return Sequences(paths.offsets, part.views.page[paths.rows], visits.astype(np.int64))
