"""Association rules (Agrawal and Srikant, 1994): visits with the antecedent tend to have the consequent."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from footpath.mining.levels import Level
from footpath.runtime.arrays import BoolArray, Int64Array, compute_offsets
from footpath.runtime.errors import LimitError

MAX_CANDIDATE_RULES = 10_000_000
_MAX_DENOMINATOR = 10**9  # Keeps the product of a visit count and a confidence's numerator within int64.


class Rules(NamedTuple):
    """Each field is the index of a page set in the concatenated levels, as `list_patterns` orders them."""

    antecedent: Int64Array
    consequent: Int64Array
    union: Int64Array


def generate_rules(levels: list[Level], min_confidence: float, *, minimal_only: bool = False) -> Rules:
    """Return each split of a set in `levels` into an antecedent and a consequent that meets `min_confidence`.

    A minimal rule has a one-page consequent, and loses confidence if any page of its antecedent is removed.
    """
    candidate_count = sum(len(level.page) * (2**size - 2) for size, level in enumerate(levels, 1))
    if candidate_count > MAX_CANDIDATE_RULES:
        cause = f"the frequent sets give {candidate_count:,} rules to try"
        raise LimitError(cause, MAX_CANDIDATE_RULES, "Raise --support.")
    level_offsets = compute_offsets(np.array([len(level.page) for level in levels]))
    all_sets = _concat_levels(levels, level_offsets)
    min_union_counts = _compute_min_union_counts(all_sets.visit_count, min_confidence)

    level_rules = []
    # subset_ids[s, c] is the ID of the subset of set s whose pages are the bits of c.
    subset_ids = np.zeros((1, 1), np.int64)
    for level_offset, level in zip(level_offsets, levels, strict=False):
        without_last_page = subset_ids[level.parent]
        with_last_page = all_sets.find_rows(without_last_page, level.page[:, None]) + 1
        subset_ids = np.hstack([without_last_page, with_last_page])
        proper_subsets = subset_ids[:, 1:-1] - 1  # The complement of column c is column -1 - c.
        is_rule = level.visit_count[:, None] >= min_union_counts[proper_subsets]
        if minimal_only:
            is_rule &= _mark_minimal_antecedents(all_sets.visit_count[subset_ids - 1])[:, 1:-1]
        rows, columns = np.nonzero(is_rule)
        antecedents, consequents = proper_subsets[rows, columns], proper_subsets[rows, -1 - columns]
        level_rules.append(Rules(antecedents, consequents, rows + level_offset))
    return Rules._make(np.concatenate(column) for column in zip(*level_rules, strict=True))


def _concat_levels(levels: list[Level], level_offsets: Int64Array) -> Level:
    """Return all sets as one level. Its `parent` is a set ID: a row plus one, or 0 for the empty set."""
    first_parent_ids = [0, *(level_offsets + 1)]
    return Level(
        np.concatenate(
            [level.parent + first for level, first in zip(levels, first_parent_ids, strict=False)]
        ),
        np.concatenate([level.page for level in levels]),
        np.concatenate([level.visit_count for level in levels]),
    )


def _mark_minimal_antecedents(counts: Int64Array) -> BoolArray:
    """Return whether each subset is the antecedent of a minimal rule.

    `counts[s, c]` is the visit count of the subset of set s whose pages are the bits of c.
    """
    union = counts.shape[1] - 1
    page_bits = [1 << position for position in range(union.bit_length())]
    is_minimal = np.zeros(counts.shape, np.bool_)
    for consequent in page_bits:
        antecedent = union ^ consequent
        smaller_antecedents = [antecedent ^ bit for bit in page_bits if bit not in (consequent, antecedent)]
        smaller_unions = [subset | consequent for subset in smaller_antecedents]
        # The confidences are cross-multiplied, so that the comparison is exact.
        confidence = counts[:, [union]] * counts[:, smaller_antecedents]
        smaller_confidence = counts[:, smaller_unions] * counts[:, [antecedent]]
        is_minimal[:, antecedent] = (confidence > smaller_confidence).all(axis=1)
    return is_minimal


def _compute_min_union_counts(antecedent_counts: Int64Array, min_confidence: float) -> Int64Array:
    """Return the ceiling of `antecedent_counts` times `min_confidence`, in exact integer arithmetic."""
    fraction = Fraction(str(min_confidence)).limit_denominator(_MAX_DENOMINATOR)
    return -(-antecedent_counts * fraction.numerator // fraction.denominator)
