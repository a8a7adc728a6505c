"""The `auto` method: takes visits, referrers, links and training data, and infers each view's parent.

docs/auto.md describes the model.
"""

import numpy as np

from footpath.model.clickstream import WITHHELD
from footpath.model.link_graph import build_link_graph, index_links
from footpath.paths.auto.missing_data import estimate_missing_referrer_rates, find_evident_clicks
from footpath.paths.auto.model import ParentModel
from footpath.paths.auto.observations import ENTRY, build_observations, concat_observations
from footpath.paths.auto.sample import build_training_views, sample_visits
from footpath.paths.auto.url_relations import build_url_index
from footpath.paths.method import MethodContext, Parents
from footpath.paths.referrer import Referrer
from footpath.visits.split import Visits


class Auto(Referrer):
    """Trusts every referrer that names a page, and infers the other parents."""

    def __init__(self, context: MethodContext) -> None:
        super().__init__(context)
        clickstream = context.clickstream
        training_views, pages = build_training_views(context.train, clickstream.pages)
        if context.links is None:
            links = build_link_graph(np.empty(0, np.int32), np.empty(0, np.int32), len(pages))
        else:
            links = index_links(context.links, pages)
        sample = sample_visits(clickstream.parts, context.split)
        is_evident_click = find_evident_clicks(sample)
        rates = estimate_missing_referrer_rates(clickstream, sample, is_evident_click, links)
        self.missing_referrer_rates = rates
        self.model: ParentModel | None = None  # Not built if there is nothing to infer.
        if not any(rates) and not any((part.referrer == WITHHELD).any() for part in clickstream.iter_parts()):
            return

        training = build_observations(sample_visits([training_views], context.split), len(pages), rates)
        training.is_training[:] = True
        observations = concat_observations(build_observations(sample, len(pages), rates), training)
        if len(observations.page) == len(observations.visit_offsets) - 1:
            return  # Every visit has one view.
        views_per_page = np.bincount(training_views.page, minlength=len(pages))
        views_per_page[: len(clickstream.pages)] += clickstream.views_per_page
        is_evident_click = np.pad(is_evident_click, (0, len(training.page)))
        url_index = build_url_index(pages, views_per_page)
        self.model = ParentModel(observations, is_evident_click, url_index, links, clickstream.context)

    def find_parents(self, visits: Visits) -> Parents:
        if self.model is None:
            return super().find_parents(visits)
        page_count = len(self.context.clickstream.pages)
        observations = build_observations(visits, page_count, self.missing_referrer_rates)
        parents = Parents(observations.parent.copy(), np.ones(len(observations.parent), np.float32))
        for history_start, first, end in observations.iter_blocks():
            unresolved = first + np.flatnonzero(observations.parent[first:end] < ENTRY)
            if len(unresolved):
                inferred = self.model.infer_parents(observations.slice_views(history_start, end))
                parent = inferred.parent[unresolved - history_start]
                parents.parent[unresolved] = np.where(parent == ENTRY, ENTRY, parent + history_start)
                parents.confidence[unresolved] = inferred.confidence[unresolved - history_start]
        return parents
