"""Encodes sequences of pages as sequences of step IDs, and decodes them.

A step's key is its packed pair of pages, and its ID is its index in the sorted keys.
"""

import numpy as np
import polars as pl

from footpath.mining.sequences import BREAK, Sequences
from footpath.model.link_graph import LinkGraph, find_link
from footpath.runtime.arrays import Int32Array, Int64Array, compute_offsets, unpack_pairs
from footpath.runtime.jit import kernel


def index_steps(step_keys: pl.Series) -> LinkGraph:
    """Return a graph in which `find_link` gives the index of a step in the sorted `step_keys`."""
    sources, targets = unpack_pairs(step_keys)
    return LinkGraph(compute_offsets(np.bincount(sources)), targets)


def encode_steps(sequences: Sequences, steps: LinkGraph) -> Sequences:
    """Return the runs of two or more `steps` in `sequences`, with a `BREAK` between a sequence's runs."""
    output = Sequences.allocate_like(sequences)
    return output.copy_first(_write_step_runs(sequences, steps, output))


def decode_steps(
    offsets: Int64Array, step_ids: Int32Array, step_keys: pl.Series
) -> tuple[Int64Array, Int32Array]:
    """Return the offsets and pages of runs of `step_ids`. A run of n steps has n + 1 pages."""
    sources, targets = unpack_pairs(step_keys)
    starts = offsets[:-1]
    pages = np.insert(targets[step_ids], starts, sources[step_ids[starts]])
    return offsets + np.arange(len(offsets)), pages


@kernel
def _write_step_runs(sequences: Sequences, steps: LinkGraph, output: Sequences) -> int:
    """Fill `output`, omitting the sequences that have no run, and return its number of sequences."""
    sequence_count = end = 0
    for sequence in range(len(sequences.visit)):
        previous_step, run_length = BREAK, 0
        for index in range(sequences.offsets[sequence] + 1, sequences.offsets[sequence + 1]):
            step = find_link(steps, sequences.page[index - 1], sequences.page[index])
            run_length = 0 if step < 0 else run_length + 1
            if run_length == 2:
                if end > output.offsets[sequence_count]:
                    output.page[end] = BREAK
                    end += 1
                output.page[end] = previous_step
                end += 1
            if run_length >= 2:
                output.page[end] = step
                end += 1
            previous_step = step
        if end > output.offsets[sequence_count]:
            output.visit[sequence_count] = sequences.visit[sequence]
            sequence_count += 1
            output.offsets[sequence_count] = end
    return sequence_count
