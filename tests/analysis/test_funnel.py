from collections import Counter
from itertools import pairwise, product
from math import inf
from statistics import median

import pytest

import footpath
from tests.analysis.browsing import build_traffic, generate_visits, list_visits

STEPS = ["/shop/*", "/cart", "/paid"]


@pytest.fixture
def shop():
    return build_traffic(
        "/shop/a@10 /cart@100 /paid",
        "/ /shop/b@20 /help@10 /cart /shipping",
        "/shop/a /shop/b /about",
        "/ /shop/a /news<-/",
        "/cart /shop/a",
        "/paid",
    )


def test_steps_count_in_order_with_other_pages_between(shop):
    assert shop.funnel(STEPS).rows() == [
        (1, "/shop/*", 5, 1, None, None, 3, "(left) 33%, (turned back) 33%, /about 33%"),
        (2, "/cart", 2, 0.4, 0.4, 20, 1, "/shipping 100%"),
        (3, "/paid", 1, 0.2, 0.5, 100, None, None),
    ]


def test_dropouts_are_listed_by_destination(shop):
    assert shop.funnel(STEPS, dropouts=True).rows() == [
        (1, "(left)", 1, 1 / 3),
        (1, "(turned back)", 1, 1 / 3),
        (1, "/about", 1, 1 / 3),
        (2, "/shipping", 1, 1),
    ]


def test_a_step_that_nobody_reaches_has_no_rates_after_it(shop):
    rows = shop.funnel(["/paid", "/cart", "/help"]).select("visits", "conversion").rows()
    assert rows == [(2, None), (0, 0), (0, None)]


def test_a_funnel_ends_with_the_visit():
    traffic = build_traffic("/a@3600 /b")
    assert traffic.funnel(["/a", "/b"])["visits"].to_list() == [1, 0]
    assert traffic.funnel(["/a", "/b"], split="stay:2h")["visits"].to_list() == [1, 1]


@pytest.mark.parametrize("seed", range(20))
def test_a_funnel_equals_the_reference(seed):
    traffic, steps = build_traffic(*generate_visits(seed, "abc")), ["/a", "/b", "/b", "/a"]
    visit_counts, delays, dropouts = Counter(), [[] for _ in steps], Counter()
    for visit in list_visits(traffic):
        step_times = []
        for view in visit:
            step = len(step_times)
            if step < len(steps) and view.page == steps[step]:
                visit_counts[step] += 1
                if step_times:
                    delays[step].append(view.seconds - step_times[-1])
                step_times.append(view.seconds)
        completed = len(step_times)
        if 0 < completed < len(steps):
            last = max(index for index, view in enumerate(visit) if view.page == steps[completed - 1])
            turned_back = last + 1 < len(visit) and visit[last + 1].parent is not None
            clicks = (view.page for view in visit if view.parent == last)
            dropouts[completed, next(clicks, "(turned back)" if turned_back else "(left)")] += 1
    expected = [
        (visit_counts[step], median(values) if values else None) for step, values in enumerate(delays)
    ]
    assert traffic.funnel(steps).select("visits", "median_seconds").rows() == expected
    dropout_rows = traffic.funnel(steps, dropouts=True).rows()
    assert {(step, page): count for step, page, count, _ in dropout_rows} == dropouts


def count_completed_steps(visit, steps, order, time_limit):
    """Try every assignment of the views in `visit` to the first steps."""

    def is_valid(indices):
        times = [visit[index].seconds for index in indices]
        gaps = [later - earlier for earlier, later in pairwise(indices)]
        is_ordered = {"sequential": all(gap > 0 for gap in gaps), "strict": set(gaps) <= {1}, "any": True}
        return is_ordered[order] and max(times) - min(times) <= time_limit

    matches = [[index for index, view in enumerate(visit) if view.page == step] for step in steps]
    return sum(any(map(is_valid, product(*matches[: count + 1]))) for count in range(len(steps)))


@pytest.mark.parametrize("order", ["sequential", "strict", "any"])
@pytest.mark.parametrize("time_limit", [0, 30, 150, None])
def test_orders_and_time_limits_equal_an_exhaustive_search(order, time_limit):
    traffic = build_traffic(*(visit for seed in range(12) for visit in generate_visits(seed, "abc")))
    steps, within = ["/a", "/b", "/c", "/a"], None if time_limit is None else f"{time_limit}s"
    limit = inf if time_limit is None else time_limit
    counts = [count_completed_steps(visit, steps, order, limit) for visit in list_visits(traffic)]
    funnel = traffic.funnel(steps, order=order, within=within)
    assert funnel["visits"].to_list() == [sum(count > index for count in counts) for index in range(4)]
    dropouts = traffic.funnel(steps, order=order, within=within, dropouts=True)
    assert dropouts["visits"].sum() == sum(0 < count < 4 for count in counts)


def test_a_later_attempt_can_meet_the_time_limit():
    funnel = build_traffic("/a@600 /x@10 /a@20 /b").funnel(["/a", "/b"], within="1m")
    assert funnel.select("visits", "median_seconds").rows() == [(1, None), (1, 20)]


def test_a_strict_dropout_went_to_the_page_that_interrupted_it():
    funnel = build_traffic("/a /b /x /b /c").funnel(["/a", "/b", "/c"], order="strict")
    assert funnel["went_to"].to_list() == [None, "/x 100%", None]


@pytest.mark.parametrize("dropouts", [False, True])
def test_a_funnel_by_a_key_equals_the_filtered_funnels(dropouts):
    traffic, steps = build_traffic(*generate_visits(3, "abc", 80)), ["/a", "/b", "/c"]
    groups = traffic.funnel(steps, by="exit", dropouts=dropouts).partition_by("value", as_dict=True)
    assert len(groups) == 3
    for (value,), rows in groups.items():
        expected = traffic.filter(exit=value).funnel(steps, dropouts=dropouts)
        assert rows.select(expected.columns).equals(expected)


def test_a_step_has_the_name_that_was_counted():
    traffic = footpath.read(sample=True, group="/shop/*/*")
    steps = ["/shop/vegetables/tomato", "https://seeds.example/basket?utm_source=x", "/checkout/*"]
    assert traffic.funnel(steps)["page"].to_list() == ["/shop/*/*", "/basket", "/checkout/*"]


@pytest.mark.parametrize("arguments", [{"order": "loose"}, {"within": "10"}, {"by": "page"}])
def test_invalid_options_are_usage_errors(shop, arguments):
    with pytest.raises(footpath.UsageError):
        shop.funnel(STEPS, **arguments)
