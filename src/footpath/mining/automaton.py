"""Counts every contiguous pattern of some sequences in a suffix automaton (Blumer and others, 1985).

A sequence of n pages contains up to n²/2 patterns, but patterns with the same end positions have the same
counts and share one state, and there are at most 2n states. So long, repetitive sequences are cheap.
"""

from typing import NamedTuple

import numpy as np

from footpath.mining.counts import SUPPORT_COUNTER, count_once, hash_key
from footpath.mining.sequences import BREAK, Sequences
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, RecordArray, pack_pair
from footpath.runtime.jit import inlined, kernel

# A state's longest pattern is page[end - length : end]. `suffix_link` is the state of that pattern's longest
# suffix with more end positions. State 0 is the empty pattern.
_STATE = np.dtype([(name, np.int32) for name in ("length", "end", "suffix_link")])
# Row s of the edges is the first edge of state s; most states have no other. The rows after these direct rows
# are a hash table of the other edges, and `sibling` links the edges of one state. A row whose `target` is 0
# is empty. The table is not a `HashIndex`, because its rows are linked by index and so cannot be rehashed.
_EDGE = np.dtype([(name, np.int32) for name in ("source", "page", "target", "sibling")])
_MIN_HASHED_ROWS = 16
_GROWTH_FACTOR = 4


class PatternGroups(NamedTuple):
    """Patterns by state: group g is page[end[g] - n : end[g]] for n from min_length[g] to max_length[g]."""

    end: Int32Array
    min_length: Int32Array
    max_length: Int32Array
    sequence_count: Int32Array
    visit_count: Int32Array
    is_maximal: BoolArray  # Whether no frequent pattern contains the group's longest pattern.

    @property
    def pattern_count(self) -> Int32Array:
        """The number of patterns in each group."""
        return self.max_length - self.min_length + 1

    def filter(self, mask: BoolArray) -> PatternGroups:
        """Return the groups for which `mask` is true."""
        return PatternGroups._make(column[mask] for column in self)


def find_frequent_groups(sequences: Sequences, min_count: int) -> PatternGroups:
    """Return the patterns of two or more pages that occur in at least `min_count` of `sequences`."""
    states, edges, prefix_states = build_automaton(sequences)
    counters = np.zeros(len(states), SUPPORT_COUNTER)
    _count_states(sequences, prefix_states, states, counters)
    is_extended = np.zeros(len(states), np.bool_)
    _mark_extended_states(states, edges, counters, min_count, is_extended)
    frequent = np.flatnonzero((counters["sequence_count"] >= min_count) & (states["length"] >= 2))
    suffix_lengths = states["length"][states["suffix_link"][frequent]]
    return PatternGroups(
        end=states["end"][frequent],
        min_length=np.maximum(suffix_lengths + 1, 2),
        max_length=states["length"][frequent],
        sequence_count=counters["sequence_count"][frequent],
        visit_count=counters["visit_count"][frequent],
        is_maximal=~is_extended[frequent],
    )


def build_automaton(sequences: Sequences) -> tuple[RecordArray, RecordArray, Int32Array]:
    """Return the states, the edges, and the state reached after each element of `sequences.page`.

    The edges have `2 * len(sequences.page) + 1` direct rows.
    """
    page_count = len(sequences.page)
    states = np.empty(2 * page_count + 1, _STATE)
    prefix_states = np.empty(page_count, np.int32)
    hashed_rows = _MIN_HASHED_ROWS << (page_count // (2 * _MIN_HASHED_ROWS)).bit_length()
    while True:
        edges = np.zeros(len(states) + hashed_rows, _EDGE)
        if state_count := _fill_automaton(sequences.offsets, sequences.page, states, edges, prefix_states):
            return states[:state_count], edges, prefix_states
        hashed_rows *= _GROWTH_FACTOR


@inlined
def find_edge_slot(edges: RecordArray, direct_rows: int, state: int, page: int) -> int:
    """Return the row of `edges` with the edge from `state` on `page`, or the empty row where it belongs."""
    if not edges[state].target or edges[state].page == page:
        return state
    mask = len(edges) - direct_rows - 1
    slot = hash_key(pack_pair(state, page)) & mask
    while True:
        edge = edges[direct_rows + slot]
        if not edge.target or (edge.source == state and edge.page == page):
            return direct_rows + slot
        slot = (slot + 1) & mask


@inlined
def _insert_edge(edges: RecordArray, row: int, state: int, page: int, target: int) -> bool:
    """Write an edge to the empty `row`, and return whether that row is in the hash table."""
    edges[row].source, edges[row].page, edges[row].target = state, page, target
    if row != state:
        edges[row].sibling, edges[state].sibling = edges[state].sibling, row
    return row != state


@kernel
def _fill_automaton(
    offsets: Int64Array, pages: Int32Array, states: RecordArray, edges: RecordArray, prefix_states: Int32Array
) -> int:
    """Return the number of states, or 0 if the load factor of the hash table would exceed two thirds."""
    direct_rows = len(states)
    capacity = (len(edges) - direct_rows) * 2 // 3
    states[0].length, states[0].end, states[0].suffix_link = 0, 0, -1
    state_count = 1
    for sequence in range(len(offsets) - 1):
        last_state = 0
        for index in range(offsets[sequence], offsets[sequence + 1]):
            page = pages[index]
            if page == BREAK:
                prefix_states[index] = last_state = 0
                continue
            # Add an edge on `page` to each suffix that has none.
            state, new_state, row = last_state, 0, 0
            while state >= 0:
                row = find_edge_slot(edges, direct_rows, state, page)
                if edges[row].target:
                    break
                if not new_state:
                    new_state, state_count = state_count, state_count + 1
                    states[new_state].length = states[last_state].length + 1
                    states[new_state].end = index + 1
                capacity -= _insert_edge(edges, row, state, page, new_state)
                if capacity < 0:
                    return 0
                state = states[state].suffix_link
            target = edges[row].target if state >= 0 else 0
            # If only the shorter patterns of `target` end at `index`, move them to a clone of it.
            if target and states[target].length != states[state].length + 1:
                clone, state_count = state_count, state_count + 1
                states[clone].length, states[clone].end = states[state].length + 1, index + 1
                states[clone].suffix_link, states[target].suffix_link = states[target].suffix_link, clone
                row = target
                while row and edges[row].target:  # Copy the outgoing edges.
                    empty_row = find_edge_slot(edges, direct_rows, clone, edges[row].page)
                    capacity -= _insert_edge(edges, empty_row, clone, edges[row].page, edges[row].target)
                    if capacity < 0:
                        return 0
                    row = edges[row].sibling
                while state >= 0:  # Redirect the incoming edges.
                    row = find_edge_slot(edges, direct_rows, state, page)
                    if edges[row].target != target:
                        break
                    edges[row].target = clone
                    state = states[state].suffix_link
                target = clone
            if new_state:
                states[new_state].suffix_link = target
            prefix_states[index] = last_state = new_state or target
    return state_count


@kernel
def _count_states(
    sequences: Sequences, prefix_states: Int32Array, states: RecordArray, counters: RecordArray
) -> None:
    """Count each sequence once in every state whose patterns it contains."""
    for sequence in range(len(sequences.visit)):
        for index in range(sequences.offsets[sequence], sequences.offsets[sequence + 1]):
            state = prefix_states[index]
            while state and count_once(counters, state, sequence, sequences.visit[sequence]):
                state = states[state].suffix_link


@kernel
def _mark_extended_states(
    states: RecordArray, edges: RecordArray, counters: RecordArray, min_count: int, is_extended: BoolArray
) -> None:
    """Set `is_extended` for each state whose longest pattern is frequent with one more page at either end."""
    for state in range(1, len(states)):
        if counters[state].sequence_count >= min_count:
            is_extended[states[state].suffix_link] = True
            row = state
            while row and edges[row].target:
                is_extended[state] |= counters[edges[row].target].sequence_count >= min_count
                row = edges[row].sibling
