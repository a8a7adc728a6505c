"""`rules`: association rules between the pages of a visit."""

import numpy as np
import polars as pl

from footpath.analysis.corpus import build_visit_corpus
from footpath.mining.levels import list_patterns
from footpath.mining.rules import generate_rules
from footpath.mining.visits import mine_frequent_in_visits, mine_top_in_visits
from footpath.options.analysis import DEFAULT_CONFIDENCE, DEFAULT_TOP
from footpath.paths.reconstruction import Reconstruction
from footpath.paths.tables import build_page_lists

MIN_RULE_VISITS = 5  # Applies only without a support.
# Without a support, this many of the most frequent sets are mined for each requested rule.
_SETS_PER_RULE = 5


def compute_rules(
    reconstruction: Reconstruction,
    *,
    support: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    top: int | None = None,
) -> pl.DataFrame:
    """Return the `top` rules: antecedent, consequent, visits, support, confidence, lift.

    Rules must meet `confidence`, and rank by leverage: their visits beyond those expected by chance. Without
    `support`, only minimal rules are listed, because a few correlated pages give dozens of redundant ones,
    and each needs `MIN_RULE_VISITS` visits and a lift above 1.
    """
    corpus, page_names = build_visit_corpus(reconstruction), reconstruction.clickstream.pages
    if support is None:
        top = top or DEFAULT_TOP
        set_count = max(top, DEFAULT_TOP) * _SETS_PER_RULE
        result = mine_top_in_visits(corpus, page_names, set_count, as_sets=True)
    else:
        result = mine_frequent_in_visits(corpus, page_names, support, as_sets=True)
    rules = generate_rules(result.levels, confidence, minimal_only=support is None)
    sets, total_visits = list_patterns(result.levels), result.total_visits

    antecedent_visits = sets.visit_count[rules.antecedent]
    union_visits = sets.visit_count[rules.union]
    # Both are multiplied by `total_visits`, so that they are exact integers.
    observed = union_visits * total_visits
    expected = antecedent_visits * sets.visit_count[rules.consequent]
    # The last key is the primary one. Sets are indexed by length and then by name, which breaks ties.
    sort_keys = rules.consequent, rules.antecedent, rules.union, antecedent_visits, expected - observed
    rows = np.lexsort(sort_keys)
    if support is None:
        rows = rows[((union_visits >= MIN_RULE_VISITS) & (observed > expected))[rows]]
    rows = rows[:top]
    page_lists = build_page_lists(sets.offsets, sets.page, result.page_names)
    return pl.DataFrame(
        {
            "antecedent": page_lists.gather(rules.antecedent[rows]),
            "consequent": page_lists.gather(rules.consequent[rows]),
            "visits": union_visits[rows],
            "support": union_visits[rows] / total_visits,
            "confidence": union_visits[rows] / antecedent_visits[rows],
            "lift": observed[rows] / expected[rows],
        }
    )
