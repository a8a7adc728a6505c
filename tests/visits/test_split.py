import random
from functools import partial
from itertools import accumulate, pairwise, product
from math import ceil, inf

import polars as pl
import pytest

import footpath
from footpath.options.split import parse_rules
from footpath.runtime.durations import SECOND
from footpath.visits.auto import learn_stay_limit
from footpath.visits.labeled import Moments
from footpath.visits.split import learn_split
from tests.paths.helpers import make_clickstream
from tests.reference import splits as reference
from tests.tables import make_view_table


def get_visit_lengths(minutes, split, pages=None, **options):
    views = make_view_table(
        *((1, minute, page) for minute, page in zip(minutes, pages or "x" * len(minutes), strict=True))
    )
    return footpath.read(views).visits(split=split, **options)["views"].to_list()


def make_labeled_visits(*visits):
    """Return a table of visits, each a list of (minute, page), that all belong to one visitor."""
    views = make_view_table(*((1, *view) for visit in visits for view in visit))
    return views.with_columns(visit=pl.Series([n for n, visit in enumerate(visits) for _ in visit]))


def test_tables_2_18_and_2_19_of_the_thesis():
    assert get_visit_lengths([0, 3, 19, 25, 33, 34], "duration:30m") == [4, 2]
    assert get_visit_lengths([0, 3, 19, 25, 33, 34], "stay:10m") == [2, 4]


def test_limits_are_strict():
    assert get_visit_lengths([0, 10, 19.99], "stay:10m") == [1, 2]
    assert get_visit_lengths([0, 29.99, 30], "duration:30m") == [2, 1]
    assert get_visit_lengths([0, 30, 59.99], None) == [1, 2]


@pytest.mark.parametrize(
    ("mean", "deviation", "limits"),
    [
        (269, 558.7891, [269, 828, 1386, 1945, 2504, 3063]),
        (54, 199.2526, [54, 253, 453, 652, 851, 1050]),  # The paper misprints 851 as 854.
    ],
)
def test_table_2_of_gandhi_and_srivatsa_follows_from_table_1(mean, deviation, limits):
    moments = Moments(mean * SECOND, deviation * SECOND)
    assert [moments.compute_limit(count) / SECOND for count in range(6)] == pytest.approx(limits, abs=1)


def test_a_learned_limit_is_trimmed_strict_and_logged(caplog):
    train = make_labeled_visits(*([(0, "a"), (gap, "b")] for gap in (0, 2, 4, 6, 500)))  # μ = 4 and σ = 2.
    with caplog.at_level("INFO", "footpath"):
        assert get_visit_lengths([0, 7, 13.99], "stay:1.5sd", train=train) == [1, 2]
    assert "stay:1.5sd is 7 min, from 5 known gaps" in caplog.text
    assert get_visit_lengths([0, 3.99, 4], "duration:0sd", train=train) == [2, 1]


def test_without_a_visit_column_each_tree_is_a_labeled_visit():
    visits = [[(0, "a"), (gap, "b")] for gap in (1, 2, 4, 6, 500)]
    trees = make_labeled_visits(*visits).drop("visit").with_columns(view=pl.int_range(10))
    trees = trees.with_columns(parent=pl.when(pl.col("view") % 2 == 1).then(pl.col("view") - 1))
    assert get_visit_lengths([0, 6, 11.99], "stay:1sd", train=trees) == [1, 2]


def test_too_few_labeled_visits_are_refused():
    with pytest.raises(footpath.InputError, match="4 or more gaps within visits, and it has 1"):
        get_visit_lengths([0], "stay:1sd", train=make_labeled_visits([(0, "a"), (1, "b")]))


@pytest.mark.parametrize(
    ("minutes", "visits"),
    [
        ([0, 30, 31], [1, 2]),  # A+B does not fit.
        ([0, 10, 29], [3]),  # All three fit.
        ([0, 20, 30], [1, 2]),  # B is closer to C.
        ([0, 10, 30], [2, 1]),  # B is closer to A.
        ([0, 15, 30], [2, 1]),  # A tie.
    ],
)
def test_each_branch_of_closest(minutes, visits):
    assert get_visit_lengths(minutes, "closest+duration:30m") == visits


def test_a_frequent_run_is_not_cut():
    train = make_labeled_visits(*[[(0, "a"), (1, "b"), (2, "c")]] * 2, [(0, "x"), (1, "b")])
    assert get_visit_lengths([0, 25, 35], "duration:30m", "xbc") == [2, 1]
    assert get_visit_lengths([0, 25, 35], "frequent+duration:30m", "xbc", train=train) == [1, 2]
    assert get_visit_lengths([0, 25, 35], "frequent:0.7+duration:30m", "xbc", train=train) == [2, 1]


def test_auto_is_the_learned_stay_limit():
    views = footpath.simulate(visitors=3000, returning=0.5, mean_stay="10s").views
    traffic, clickstream = footpath.read(views), make_clickstream(views)
    stay = learn_stay_limit(clickstream)
    paths = traffic.paths(split="auto+duration:1m", method="smart-sra")
    assert learn_split(parse_rules("auto"), clickstream, None).stay == stay != 1800 * SECOND
    assert paths.equals(traffic.paths(split=f"stay:{stay / SECOND}s+duration:1m", method="smart-sra"))


def generate_views(rng, max_length, pages):
    gaps = rng.choices([0, 0, 1, 2, 3, 5, 5, 7, 10, 20], k=rng.randint(1, max_length))
    return [(minute, rng.choice(pages)) for minute in accumulate(gaps)]


RULES = [
    "+".join(filter(None, rules))
    for rules in product(
        ("", "stay:10m", "stay:0.5sd"),
        ("", "duration:20m", "duration:1sd"),
        ("", "closest"),
        ("", "frequent:0.1", "frequent-untimed:0.1"),
    )
    if any(rules[:2])
]


@pytest.mark.parametrize(("seed", "split"), list(enumerate(RULES)))
def test_every_combination_equals_the_reference(seed, split):
    rng = random.Random(seed)
    train = [generate_views(rng, 7, "abc") for _ in range(40)]
    visitors = [generate_views(rng, 25, "aaabbbcd") for _ in range(60)]
    gaps = [b - a for visit in train for (a, _), (b, _) in pairwise(visit)]
    limits = {
        "stay:10m": 10,
        "duration:20m": 20,
        "stay:0.5sd": reference.compute_dynamic_limit(gaps, 0.5),
        "duration:1sd": reference.compute_dynamic_limit([visit[-1][0] - visit[0][0] for visit in train], 1),
    }
    rule_limits = {rule.split(":")[0]: limit for rule, limit in limits.items() if rule in split}
    rule_limits = {"stay": inf, "duration": inf} | rule_limits
    is_valid_run = (
        (lambda _: True) if "untimed" in split else partial(reference.is_within_limits, **rule_limits)
    )

    expected = []
    for visitor, views in enumerate(visitors):
        segments = [[view] for view in views]
        if "frequent" in split:
            sequences = [[page for _, page in visit] for visit in train]
            segments = reference.cut_frequent_segments(views, sequences, ceil(len(train) / 10), is_valid_run)
        is_valid_visit = partial(
            reference.is_within_limits_between_segments, segments=segments, **rule_limits
        )
        merge = reference.merge_closest if "closest" in split else reference.merge_greedily
        expected += [(visitor, len(visit)) for visit in merge(segments, is_valid_visit)]

    traffic = footpath.read(
        make_view_table(*((n, *view) for n, views in enumerate(visitors) for view in views))
    )
    assert (
        traffic.visits(split=split, train=make_labeled_visits(*train)).select("visitor", "views").rows()
        == expected
    )
