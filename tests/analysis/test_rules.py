from itertools import combinations

import pytest
from efficient_apriori import apriori

from footpath import LimitError
from tests.analysis.browsing import build_traffic, generate_visits, list_visits

# The thesis's table 2.2, with some rows out of order and pages repeated, which must not matter.
TABLE_2_2 = ["11 12 15", "14 12", "12 13 12", "11 13", "14 11 12", "11 12 14 16"]


def get_metrics(frame):
    """Return (visits, support, confidence, lift) by (antecedent, consequent)."""
    actual = {(*map(tuple, row[:2]),): row[2:] for row in frame.iter_rows()}
    assert len(actual) == len(frame)
    return actual


def get_set_counts(frame):
    return {
        " ".join(sorted(antecedent + consequent)): row[0]
        for (antecedent, consequent), row in get_metrics(frame).items()
    }


def test_the_thesis_tables_2_3_to_2_9():
    traffic = build_traffic(*TABLE_2_2)
    all_rules = traffic.rules(0.01, confidence=0)
    page_counts = {
        antecedent[0]: round(visits / confidence)
        for (antecedent, _), (visits, _, confidence, _) in get_metrics(all_rules).items()
        if len(antecedent) == 1
    }
    assert page_counts == {"11": 4, "12": 5, "13": 2, "14": 3, "15": 1, "16": 1}
    # The thesis gives 11 14 a count of 1, though two of its rows contain them.
    pairs = ["11 12", "11 13", "11 14", "12 13", "12 14", "13 14"]
    assert [get_set_counts(all_rules).get(pair, 0) for pair in pairs] == [3, 1, 2, 1, 3, 0]
    frequent = traffic.rules(0.33, confidence=0)
    assert get_set_counts(frequent) == {"11 12": 3, "11 14": 2, "12 14": 3, "11 12 14": 2}
    assert get_metrics(frequent)[("11", "12"), ("14",)] == pytest.approx((2, 2 / 6, 2 / 3, 4 / 3))


def assert_equal_to_efficient_apriori(traffic, support, confidence):
    visits = [tuple({view.page for view in visit}) for visit in list_visits(traffic)]
    _, rules = apriori(visits, min_support=support, min_confidence=confidence, max_length=100)
    actual = get_metrics(traffic.rules(support, confidence=confidence))
    assert actual.keys() == {(rule.lhs, rule.rhs) for rule in rules}
    for rule in rules:
        expected = rule.count_full, rule.support, rule.confidence, rule.lift
        assert actual[rule.lhs, rule.rhs] == pytest.approx(expected)
    return len(rules)


@pytest.mark.parametrize("seed", range(20))
def test_random_visits_give_the_rules_of_efficient_apriori(seed):
    traffic = build_traffic(*generate_visits(seed, "fedcba"))
    assert assert_equal_to_efficient_apriori(traffic, 0.11, [0, 0.5, 0.6][seed % 3])


@pytest.mark.slow
def test_real_visits_give_the_rules_of_efficient_apriori(university):
    assert assert_equal_to_efficient_apriori(university, 0.003, 0.2) > 100


def test_confidence_is_compared_exactly():
    traffic = build_traffic(*["/a /b"] * 7, *["/a"] * 93, "/c")
    assert len(traffic.rules(confidence=0.07)) == 2
    assert len(traffic.rules(confidence=0.0701)) == 1


def test_the_default_needs_five_visits_and_a_lift_above_one():
    traffic = build_traffic(*["/ /a /b"] * 5, *["/ /c /d"] * 4)
    assert get_set_counts(traffic.rules()) == {"/a /b": 5}
    assert get_set_counts(traffic.rules(0.1))["/c /d"] == 4


def test_the_default_ranks_by_leverage():
    traffic = build_traffic(*["/ /news"] * 20, *["/ /price /buy"] * 5, *["/"] * 20)
    assert traffic.rules(top=1).row(0) == (["/buy"], ["/price"], 5, 5 / 45, 1, 9)


@pytest.mark.parametrize("seed", range(10))
def test_the_default_lists_only_minimal_rules(seed):
    traffic = build_traffic(*[*generate_visits(seed), "/x /y /z", "/x", "/y"] * 5)
    all_rules = get_metrics(traffic.rules(0.001, confidence=0))
    expected = {
        (antecedent, consequent): row
        for (antecedent, consequent), row in all_rules.items()
        if len(consequent) == 1
        and row[0] >= 5
        and row[3] > 1
        and all(
            row[2] > all_rules[subset, consequent][2]
            for subset in combinations(antecedent, len(antecedent) - 1)
            if subset
        )
    }
    assert any(len(antecedent) > 1 for antecedent, _ in expected)
    assert get_metrics(traffic.rules(confidence=0, top=1000)) == expected


@pytest.mark.parametrize(("page_count", "cause"), [(16, "rules to try"), (60, "are frequent")])
def test_exponentially_many_rules_exceed_the_limit_only_with_a_support(page_count, cause):
    traffic = build_traffic(*[[f"/{page}" for page in range(page_count)]] * 5, "/other")
    with pytest.raises(LimitError, match=f"{cause}.*Raise --support"):
        traffic.rules(0.5)
    assert len(traffic.rules()) == 100
