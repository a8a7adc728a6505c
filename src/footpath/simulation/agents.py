"""The agents of Tıknaz's thesis (section 3.3): visitors who follow links, go Back, type URLs and leave."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.model.link_graph import LinkGraph, has_link
from footpath.options.simulation import MAX_REQUESTS, SimulationOptions, parse_seconds
from footpath.runtime.arrays import Int32Array, Int64Array
from footpath.runtime.errors import LimitError
from footpath.runtime.jit import inlined, kernel
from footpath.simulation.site import Site, draw_kernel_seed, draw_popular_page

_VIEWS_PER_BATCH = 1 << 18
_STAY_QUANTILE_COUNT = 4096
_BISECTION_STEPS = 50
_MAX_TAB_DELAY_SECONDS = 8  # From opening a background tab to the next click.


class _Behavior(NamedTuple):
    """The parameters of an agent."""

    click_probability: float  # The thesis's p.
    back_probability: float  # Given that the agent clicks.
    exit_probability: float  # Given that the agent does not click.
    recency: float  # The probability of going Back to a view, relative to the view after it.
    tab_probability: float
    max_duration_seconds: float


class _ViewBuffer(NamedTuple):
    """The output columns of `_simulate_batch`."""

    visit: Int32Array
    second: Int64Array  # Since the start of the visit.
    page: Int32Array
    parent_distance: Int32Array  # The row of the view minus the row of its parent, or 0 without a parent.


def simulate_visits(
    visit_count: int, site: Site, options: SimulationOptions, rng: np.random.Generator
) -> pl.DataFrame:
    """Return the views of `visit_count` visits, ordered by visit and time, with the columns of `_ViewBuffer`."""
    behavior = _Behavior(  # `float` prevents a second compilation for options that are given as integers.
        click_probability=float(options.go_on),
        back_probability=options.lpp_lcp / (1 + options.lpp_lcp),
        exit_probability=options.stp_nip / (1 + options.stp_nip),
        recency=float(options.recency),
        tab_probability=float(options.tabs),
        max_duration_seconds=float(options.duration_limit),
    )
    stays = compute_stay_quantiles(options)
    last_visit = np.full(options.pages, -1, np.int32)
    tab_queue = np.empty(options.pages, np.int64)
    capacity = _VIEWS_PER_BATCH + options.pages  # The last visit of a batch views each page at most once.
    batches = []
    next_visit = request_count = 0
    while next_visit < visit_count:
        buffer = _ViewBuffer(
            visit=np.empty(capacity, np.int32),
            second=np.empty(capacity, np.int64),
            page=np.empty(capacity, np.int32),
            parent_distance=np.empty(capacity, np.int32),
        )
        view_count = _simulate_batch(
            draw_kernel_seed(rng),
            next_visit,
            visit_count,
            site,
            behavior,
            stays,
            last_visit,
            tab_queue,
            buffer,
        )
        batches.append(pl.DataFrame(buffer._asdict()).head(view_count))
        next_visit = int(buffer.visit[view_count - 1]) + 1
        request_count += view_count * (1 + options.assets)
        check_request_count(request_count * visit_count / next_visit)
    return pl.concat(batches, rechunk=True)


def check_request_count(estimated_count: float) -> None:
    """Raise `LimitError` if a simulation of `estimated_count` requests would not fit in memory."""
    if estimated_count > MAX_REQUESTS:
        problem = f"the log would have about {estimated_count:,.0f} lines"
        raise LimitError(problem, MAX_REQUESTS, "Simulate fewer --visitors, in several runs if necessary.")


def compute_stay_quantiles(options: SimulationOptions) -> Int64Array:
    """Return equally likely stays in whole seconds, below `options.stay_limit` and averaging `mean_stay`."""
    probabilities = (np.arange(_STAY_QUANTILE_COUNT) + 0.5) / _STAY_QUANTILE_COUNT
    if options.heavy_tails:
        normal_quantiles = np.array([NormalDist().inv_cdf(probability) for probability in probabilities])
        unit_quantiles = np.exp(options.stay_sigma * normal_quantiles)
    else:
        unit_quantiles = -np.log1p(-probabilities)
    mean_stay = parse_seconds(options.mean_stay)
    # Truncating the tail lowers the mean, so bisect for the scale that restores it.
    low, high = 0.0, 100 * mean_stay
    for _ in range(_BISECTION_STEPS):
        scale = (low + high) / 2
        stays = np.maximum((unit_quantiles * scale).round(), 1)
        stays = stays[stays < options.stay_limit]
        if len(stays) and stays.mean() < mean_stay:
            low = scale
        else:
            high = scale
    return np.asarray(stays, np.int64)


@inlined
def _draw_index(count: int) -> int:
    """Draw uniformly from `range(count)`. The result is 0 if `count` is 0."""
    return int(np.random.random() * count)


@inlined
def _draw_linked_page(links: LinkGraph, source: int, last_visit: Int32Array, visit: int) -> int:
    """Draw a page that `source` links to and `visit` has not viewed. Return -1 if there is none."""
    candidate_count = 0
    for link in range(links.offsets[source], links.offsets[source + 1]):
        candidate_count += last_visit[links.targets[link]] != visit
    skip_count = _draw_index(candidate_count)
    for link in range(links.offsets[source], links.offsets[source + 1]):
        if last_visit[links.targets[link]] != visit:
            if skip_count == 0:
                return int(links.targets[link])
            skip_count -= 1
    return -1


@inlined
def _draw_typed_page(site: Site, current_page: int, last_visit: Int32Array, visit: int) -> int:
    """Draw a page that `current_page` does not link to and `visit` has not viewed, or return -1."""
    page_count = len(last_visit)
    # Rejection sampling first, then a linear scan in case very few candidates remain.
    for attempt in range(2 * page_count):
        page = draw_popular_page(site.popularity_cdf) if attempt < page_count else attempt - page_count
        if last_visit[page] != visit and not has_link(site.links, current_page, page):
            return page
    return -1


@inlined
def _draw_earlier_row(first_row: int, end_row: int, current_row: int, recency: float) -> int:
    """Draw a row of the visit other than `current_row`. Each is `recency` times as likely as the next."""
    candidate_count = end_row - first_row - 1
    if recency < 1:  # The inverse CDF of a truncated geometric distribution.
        steps = int(np.log1p(-np.random.random() * (1 - recency**candidate_count)) / np.log(recency))
    else:
        steps = _draw_index(candidate_count)
    row = end_row - 1 - min(steps, candidate_count - 1)
    return row - 1 if row <= current_row else row


@kernel
def _simulate_batch(
    seed: int,
    first_visit: int,
    visit_count: int,
    site: Site,
    behavior: _Behavior,
    stays: Int64Array,
    last_visit: Int32Array,
    tab_queue: Int64Array,
    views: _ViewBuffer,
) -> int:
    """Write whole visits into `views`, from `first_visit` until the batch is full. Return the row count.

    `last_visit[page]` is the latest visit that viewed the page. `tab_queue` is scratch space for the rows
    of a visit's background tabs. The order of the random draws determines the output for a seed.
    """
    np.random.seed(seed)
    end_row = 0
    for visit in range(first_visit, visit_count):
        if end_row >= _VIEWS_PER_BATCH:
            break
        first_row = current_row = end_row
        second = queue_head = queue_tail = 0
        page, parent_row = draw_popular_page(site.popularity_cdf), -1
        while page >= 0 and (end_row == first_row or second < behavior.max_duration_seconds):
            # Record the view, which opens in a background tab or replaces the current page.
            views.visit[end_row] = last_visit[page] = visit
            views.second[end_row], views.page[end_row] = second, page
            views.parent_distance[end_row] = end_row - parent_row if parent_row >= 0 else 0
            if parent_row >= 0 and np.random.random() < behavior.tab_probability:
                tab_queue[queue_tail] = end_row
                queue_tail += 1
                second += min(1 + _draw_index(_MAX_TAB_DELAY_SECONDS), stays[-1])
                current_row, is_background = parent_row, True
            else:
                second += stays[_draw_index(len(stays))]
                current_row, is_background = end_row, False
            end_row += 1

            # Switch to the oldest unread tab, unless the agent is still opening tabs.
            will_click = np.random.random() < behavior.click_probability
            if queue_head < queue_tail and not (will_click and is_background):
                current_row = tab_queue[queue_head]
                queue_head += 1
                if is_background:
                    second = views.second[end_row - 1] + stays[_draw_index(len(stays))]
                    is_background = False

            # Choose the next page: a link on an earlier page, a link on this page, or a typed URL.
            page, parent_row = -1, -1
            if will_click:
                can_go_back = end_row - first_row > 1 and not is_background
                if can_go_back and np.random.random() < behavior.back_probability:
                    parent_row = _draw_earlier_row(first_row, end_row, current_row, behavior.recency)
                    page = _draw_linked_page(site.links, views.page[parent_row], last_visit, visit)
                if page < 0:
                    parent_row = current_row
                    page = _draw_linked_page(site.links, views.page[parent_row], last_visit, visit)
            if page < 0 and np.random.random() >= behavior.exit_probability:
                page, parent_row = _draw_typed_page(site, views.page[current_row], last_visit, visit), -1
    return end_row
