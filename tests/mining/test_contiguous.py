import random
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from footpath.mining import contiguous
from footpath.mining.contiguous import mine_frequent_patterns, mine_maximal_patterns, mine_top_patterns
from footpath.mining.sequences import Sequences, compute_min_count
from footpath.model.link_graph import build_link_graph
from footpath.runtime.arrays import compute_offsets
from footpath.runtime.errors import LimitError, UsageError
from footpath.runtime.execution import ExecutionContext
from tests.reference.mining import mine_sequential_apriori, select_maximal_contiguous


def flatten_sequences(sequences):
    offsets = compute_offsets(np.array([len(sequence) for sequence in sequences], np.int64))
    return offsets, np.array([page for sequence in sequences for page in sequence], np.int32)


def build_corpus(*parts):
    """Each of `parts` is a list of visits, and each visit is a list of sequences."""
    part_sequences = [
        Sequences(
            *flatten_sequences([sequence for visit in part for sequence in visit]),
            np.array([index for index, visit in enumerate(part) for _ in visit], np.int64),
        )
        for part in parts
    ]
    return lambda function: [function(sequences) for sequences in part_sequences]


def get_counts(patterns, field="sequence_count"):
    keys = [tuple(patterns.page[start:end].tolist()) for start, end in pairwise(patterns.offsets)]
    assert len(set(keys)) == len(keys)
    return dict(zip(keys, getattr(patterns, field).tolist(), strict=True))


def generate_visits(rng, page_count):
    def generate_path():
        return rng.choices(range(page_count), k=rng.randint(0, rng.choice([3, 14])))

    return [[generate_path() for _ in range(rng.randint(1, 3))] for _ in range(rng.randint(0, 12))]


def count_visits_containing(pattern, visits):
    return sum(pattern in mine_sequential_apriori(visit, 1) for visit in visits)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ([[1, 2, 3, 6], [1, 2, 4, 5, 6]], {(1, 2): 2, (6,): 2}),
        ([[1, 2, 6], [1, 2, 3, 6], [1, 2, 4, 5, 6]], {(1, 2): 3, (6,): 3}),
        ([[1, 2, 3], [1, 2, 4, 5, 6]], {(1, 2): 2}),
    ],
)
def test_the_thesis_table_3_12(paths, expected):
    assert get_counts(mine_maximal_patterns(*flatten_sequences(paths), 0.6)) == expected


@pytest.mark.parametrize("seed", range(120))
def test_frequent_patterns_equal_the_reference(seed, monkeypatch):
    if seed % 2:  # Inputs this small would go to the automaton after one round.
        monkeypatch.setattr(contiguous, "AUTOMATON_INPUT_SIZE", 0)
        monkeypatch.setattr(contiguous, "MAX_RETAINED_SHARE", [0.75, 1][seed // 2 % 2])
    rng = random.Random(seed)
    page_count = rng.choice([1, 2, 3, 6, 30])
    visits = generate_visits(rng, page_count)
    paths = [path for visit in visits for path in visit]
    pairs = links = None
    if seed % 3 == 0:
        pairs = {(rng.randrange(page_count), rng.randrange(page_count)) for _ in range(page_count**2)}
        links = build_link_graph(*np.array(list(pairs), np.int32).T, page_count)
    support = rng.choice([0.00001, 0.1, 0.2, 0.5])
    corpus, context = build_corpus(visits[:4], visits[4:]), ExecutionContext()
    expected = mine_sequential_apriori(paths, compute_min_count(support, len(paths)), pairs)

    frequent, path_count = mine_frequent_patterns(corpus, support, context, maximal_only=False, links=links)
    maximal, _ = mine_frequent_patterns(corpus, support, context, links=links)
    assert path_count == len(paths)
    assert get_counts(frequent) == expected
    assert get_counts(maximal) == select_maximal_contiguous(expected)
    expected_visit_counts = {
        pattern: count_visits_containing(pattern, visits) for pattern in get_counts(maximal)
    }
    assert get_counts(maximal, "visit_count") == expected_visit_counts


@pytest.mark.parametrize("seed", range(60))
def test_top_patterns_include_the_highest_ranked(seed):
    rng = random.Random(seed)
    page_count, top = rng.choice([1, 2, 4, 9]), rng.choice([1, 3, 10, 40, 1000])
    visits, names = generate_visits(rng, page_count), rng.sample("abcdefghi", page_count)
    patterns_by_visit = [mine_sequential_apriori(visit, 1) for visit in visits]
    path_counts = mine_sequential_apriori([path for visit in visits for path in visit], 1)
    expected = [
        (pattern, sum(pattern in patterns for patterns in patterns_by_visit), path_count)
        for pattern, path_count in path_counts.items()
        if len(pattern) > 1
    ]

    def compute_rank(row):
        pattern, visit_count, path_count = row
        return -visit_count, -path_count, len(pattern), [names[page] for page in pattern]

    result, _ = mine_top_patterns(build_corpus(visits[:4], visits[4:]), top, pl.Series(names))
    visit_counts = get_counts(result, "visit_count")
    actual = [(pattern, visit_counts[pattern], count) for pattern, count in get_counts(result).items()]
    assert sorted(actual, key=compute_rank)[:top] == sorted(expected, key=compute_rank)[:top]


def test_support_is_compared_exactly():
    assert compute_min_count(0.07, 100) == 7
    assert compute_min_count(0.00001, 300_000) == 3
    assert compute_min_count(0.00001, 300_001) == 4


@pytest.mark.parametrize("support", [0, -1, 5, float("nan"), "0.1"])
def test_a_support_must_be_a_share(support):
    with pytest.raises(UsageError, match="share"):
        compute_min_count(support, 10)


@pytest.mark.parametrize("period", [1, 2, 50, 100_000])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_very_long_sequence_is_one_maximal_pattern(period, copies):
    sequence = [view % period for view in range(100_000)]
    assert get_counts(mine_maximal_patterns(*flatten_sequences([sequence] * copies), 1)) == {
        tuple(sequence): copies
    }
    with pytest.raises(LimitError, match="Raise --support"):
        mine_frequent_patterns(build_corpus([[sequence] * copies]), 1, ExecutionContext(), maximal_only=False)
