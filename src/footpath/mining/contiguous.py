"""Contiguous patterns: the result of the thesis's Sequential Apriori (Tıknaz, 2013, section 3.2).

Every step of a frequent pattern is frequent. So each round counts the steps, and encodes every sequence as
the IDs of its frequent steps. The steps of the encoded sequences are patterns of three pages, and so on.
Short sequences drop out within a few rounds. Long, repeated ones would take one round for each page, so a
suffix automaton counts the remainder in one pass.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from footpath.mining.automaton import PatternGroups, find_frequent_groups
from footpath.mining.counts import COUNT_COLUMNS, count_pages, count_steps, sum_frequent, sum_top
from footpath.mining.sequences import (
    Corpus,
    Patterns,
    Sequences,
    check_result_size,
    compute_min_count,
    concat_sequences,
    index_slices,
)
from footpath.mining.steps import decode_steps, encode_steps, index_steps
from footpath.model.link_graph import LinkGraph, find_links
from footpath.runtime.arrays import Int32Array, Int64Array, compute_offsets, pack_pairs, unpack_pairs
from footpath.runtime.execution import ExecutionContext
from footpath.runtime.spill import SpillStore

# Rounds continue while each retains less than this share of its input, so their total time is linear.
MAX_RETAINED_SHARE = 0.75
# Rounds stop at this many elements: their automaton fits in the CPU cache, and is faster than more rounds.
AUTOMATON_INPUT_SIZE = 150_000


def mine_maximal_patterns(
    offsets: Int64Array,
    page: Int32Array,
    support: float,
    *,
    count_floor: int = 1,
    links: LinkGraph | None = None,
) -> Patterns:
    """Return the maximal frequent patterns of the sequences page[offsets[s] : offsets[s + 1]].

    The other parameters are those of `mine_frequent_patterns`.
    """
    context = ExecutionContext()  # One part runs on the calling thread.
    corpus = _build_corpus([Sequences.from_visits(offsets, page)], context)
    patterns, _ = mine_frequent_patterns(corpus, support, context, count_floor=count_floor, links=links)
    return patterns


def mine_frequent_patterns(
    corpus: Corpus,
    support: float,
    context: ExecutionContext,
    *,
    maximal_only: bool = True,
    count_floor: int = 1,
    links: LinkGraph | None = None,
) -> tuple[Patterns, int]:
    """Return the frequent patterns of `corpus`, and its number of sequences.

    A pattern is frequent if the share `support` of the sequences contain it, and at least `count_floor` do.
    With `links`, every step of a pattern must be a link. `context` runs the rounds and stores their output.
    """
    part_sizes, page_counts, step_counts = zip(
        *corpus(lambda part: (len(part.visit), count_pages(part), _count_linked_steps(part, links))),
        strict=True,
    )
    sequence_count = sum(part_sizes)
    min_count = max(compute_min_count(support, sequence_count), count_floor)
    select_frequent = partial(sum_frequent, column="sequence_count", min_count=min_count)

    # rounds[r] has the frequent patterns of r + 1 pages. Each key packs two IDs of rounds[r - 1].
    rounds = [select_frequent(page_counts), select_frequent(step_counts).sort("key")]
    previous_size = np.inf
    while True:
        steps = index_steps(rounds[-1]["key"])
        encoded_parts = corpus(partial(_encode_and_store, steps=steps, spill_store=context.spill_store))
        corpus = _build_corpus(encoded_parts, context)
        rounds.append(select_frequent(corpus(count_steps)).sort("key"))
        size = sum(len(part.page) for part in encoded_parts)
        if rounds[-1].is_empty() or not AUTOMATON_INPUT_SIZE < size < MAX_RETAINED_SHARE * previous_size:
            break
        previous_size = size

    remainder = concat_sequences(encoded_parts if len(rounds[-1]) else [encoded_parts[0].copy_first(0)])
    groups = find_frequent_groups(remainder, min_count)
    # `groups` includes the patterns of the last round, which only shows which of the previous are maximal.
    step_rounds = rounds[1:-1]
    output_rounds = [rounds[0].with_columns(id="key"), *(rows.with_row_index("id") for rows in step_rounds)]
    if maximal_only:
        groups = groups._replace(min_length=groups.max_length).filter(groups.is_maximal)
        output_rounds = [
            _drop_extended(rows, next_round)
            for rows, next_round in zip(output_rounds, rounds[1:], strict=True)
        ]
    step_keys = [rows["key"] for rows in step_rounds]
    return _decode_patterns(output_rounds, step_keys, groups, remainder.page), sequence_count


def mine_top_patterns(
    corpus: Corpus, top: int, page_names: pl.Series, links: LinkGraph | None = None
) -> tuple[Patterns, int]:
    """Return a superset of the `top` patterns of two or more pages, and the number of sequences in `corpus`.

    Patterns rank by visit count, then sequence count, then shortest first, then by `page_names`. No pattern
    outranks its own steps, so only the `top` steps are extended. With `links`, every step must be a link.
    """
    part_sizes, step_counts = zip(
        *corpus(lambda part: (len(part.visit), _count_linked_steps(part, links))), strict=True
    )
    steps = sum_top(step_counts, "visit_count", top)
    source_name, target_name = (pl.lit(page_names.gather(pages)) for pages in unpack_pairs(steps["key"]))
    ranking = ["visit_count", "sequence_count", source_name, target_name]
    steps = steps.top_k(top, by=ranking, reverse=[False, False, True, True]).sort("key").with_row_index("id")
    encoded = concat_sequences(corpus(partial(encode_steps, steps=index_steps(steps["key"]))))
    groups = _select_top_groups(find_frequent_groups(encoded, min_count=1), top)
    no_pages = steps.clear()
    return _decode_patterns([no_pages, steps], [steps["key"]], groups, encoded.page), sum(part_sizes)


def _build_corpus(parts: list[Sequences], context: ExecutionContext) -> Corpus:
    def map_parts[Result](function: Callable[[Sequences], Result]) -> list[Result]:
        return context.map_parallel(function, parts)

    return map_parts


def _encode_and_store(sequences: Sequences, steps: LinkGraph, spill_store: SpillStore) -> Sequences:
    return Sequences._make(map(spill_store.put_array, encode_steps(sequences, steps)))


def _count_linked_steps(sequences: Sequences, links: LinkGraph | None) -> pl.DataFrame:
    """Return the counts of the steps in `sequences`; with `links`, only of the steps that are links."""
    steps = count_steps(sequences)
    return steps if links is None else steps.filter(find_links(links, *unpack_pairs(steps["key"])) >= 0)


def _drop_extended(rows: pl.DataFrame, next_round: pl.DataFrame) -> pl.DataFrame:
    """Return the `rows` that are neither the prefix nor the suffix of a pattern in `next_round`."""
    extended_ids = np.concatenate(unpack_pairs(next_round["key"]))
    return rows.filter(~np.isin(rows["id"].to_numpy(), extended_ids))


def _select_top_groups(groups: PatternGroups, top: int) -> PatternGroups:
    """Trim `groups` to the `top` patterns, and those that tie with the last on both counts and on length."""
    pattern_counts = groups.pattern_count
    if pattern_counts.sum() <= top:
        return groups
    scores = pack_pairs(groups.visit_count, groups.sequence_count)
    order = np.argsort(-scores)
    min_score = scores[order[np.searchsorted(compute_offsets(pattern_counts[order]), top) - 1]]
    tied = groups.filter(scores == min_score)

    def count_tied_patterns(max_length: int) -> int:
        return int(np.maximum(np.minimum(tied.max_length, max_length) - tied.min_length + 1, 0).sum())

    # The shortest of the tied patterns fill the ranks that those with higher scores leave.
    open_ranks = top - pattern_counts[scores > min_score].sum()
    length_limit = bisect_left(range(tied.max_length.max()), open_ranks, key=count_tied_patterns)
    max_length = np.where(scores == min_score, np.minimum(groups.max_length, length_limit), groups.max_length)
    is_selected = (scores >= min_score) & (max_length >= groups.min_length)
    return groups._replace(max_length=max_length).filter(is_selected)


def _decode_patterns(
    rounds: list[pl.DataFrame], step_keys: list[pl.Series], groups: PatternGroups, encoded_ids: Int32Array
) -> Patterns:
    """Return the patterns of `rounds` and of `groups` as page IDs.

    `rounds[r]` has the `id` and counts of patterns of r + 1 pages. `step_keys[r]` decodes the IDs of round
    r + 1 to those of round r. `groups` are slices of `encoded_ids`, which are IDs of the last round.
    """
    pattern_counts = groups.pattern_count
    mean_lengths = (groups.max_length + groups.min_length) / 2 + len(step_keys)
    pages_in_rounds = sum(length * len(rows) for length, rows in enumerate(rounds, 1))
    check_result_size(float((pattern_counts * mean_lengths).sum()) + pages_in_rounds)

    _, lengths = index_slices(groups.min_length, pattern_counts)
    offsets, indices = index_slices(np.repeat(groups.end, pattern_counts) - lengths, lengths)
    ids = encoded_ids[indices]
    for rows, keys in zip(reversed(rounds), [*reversed(step_keys), None], strict=True):
        # Prepend this round's patterns, which are one ID each, and decode all to the previous round's IDs.
        ids = np.concatenate([rows["id"].cast(pl.Int32).to_numpy(), ids])
        offsets = np.concatenate([np.arange(len(rows)), offsets + len(rows)])
        if keys is not None:
            offsets, ids = decode_steps(offsets, ids, keys)
    counts = pl.concat(rows.select(COUNT_COLUMNS) for rows in rounds)
    return Patterns(
        offsets,
        ids,
        sequence_count=np.append(counts["sequence_count"], np.repeat(groups.sequence_count, pattern_counts)),
        visit_count=np.append(counts["visit_count"], np.repeat(groups.visit_count, pattern_counts)),
    )
