"""Reference implementations of the scores."""

from collections import Counter
from math import sqrt
from statistics import mean


def compute_exact_score(predicted, true):
    """Return precision, recall and accuracy for two lists of hashable items."""
    match_count = (Counter(predicted) & Counter(true)).total()
    precision, recall = match_count / len(predicted), match_count / len(true)
    return precision, recall, sqrt(precision * recall)


def compute_jaccard(first, second):
    return len(first & second) / len(first | second)


def compute_similarity(predicted, true, weight):
    """Return S, d, d′ and S′ for two lists of (visitor, set of pages)."""
    scores = []
    for visitor, true_pages in true:
        candidates = [pages for other_visitor, pages in predicted if other_visitor == visitor]
        ranks = [(compute_jaccard(true_pages, pages), len(true_pages & pages)) for pages in candidates]
        best_pages = candidates[ranks.index(max(ranks))]
        extra = len(best_pages - true_pages) / len(best_pages)
        missed = len(true_pages - best_pages) / len(true_pages)
        weighted = 1 - extra**weight * missed ** (1 - weight)
        scores.append((compute_jaccard(true_pages, best_pages), extra, missed, weighted))
    return tuple(map(mean, zip(*scores, strict=True)))
