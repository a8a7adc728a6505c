"""Reference implementations of the miners. Sequences are lists of pages, and patterns are tuples."""

from collections import Counter


def mine_sequential_apriori(sequences, min_count, links=None):
    """Return each frequent contiguous pattern's count, one length at a time (thesis, section 3.2)."""
    frequent, length = {}, 1
    sequences = [tuple(sequence) for sequence in sequences]
    while True:
        counts = Counter()
        for sequence in sequences:
            candidates = {sequence[start : start + length] for start in range(len(sequence) - length + 1)}
            counts.update(
                pattern
                for pattern in candidates
                if length == 1 or (pattern[:-1] in frequent and (links is None or pattern[-2:] in links))
            )
        level = {pattern: count for pattern, count in counts.items() if count >= min_count}
        if not level:
            return frequent
        frequent |= level
        length += 1


def select_maximal_contiguous(frequent):
    """Return the items of `frequent` whose pattern is not a contiguous part of another."""
    contained = {part for pattern in frequent for part in (pattern[1:], pattern[:-1])}
    return {pattern: count for pattern, count in frequent.items() if pattern not in contained}


def contains_subsequence(sequence, pattern):
    remaining = iter(sequence)
    return all(page in remaining for page in pattern)


def mine_gsp(sequences, min_count):
    """Return the count of each frequent pattern with gaps, one length at a time."""
    frequent, level = {}, [()]
    pages = {page for sequence in sequences for page in sequence}
    while level:
        candidates = [(*pattern, page) for pattern in level for page in pages]
        counts = {
            candidate: sum(contains_subsequence(sequence, candidate) for sequence in sequences)
            for candidate in candidates
        }
        level = [pattern for pattern, count in counts.items() if count >= min_count]
        frequent |= {pattern: counts[pattern] for pattern in level}
    return frequent


def select_maximal_with_gaps(frequent):
    """Return the items of `frequent` whose pattern is not a subsequence of another."""
    return {
        pattern: count
        for pattern, count in frequent.items()
        if not any(other != pattern and contains_subsequence(other, pattern) for other in frequent)
    }
