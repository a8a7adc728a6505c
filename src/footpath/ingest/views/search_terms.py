"""Adds the columns that depend on the site's search parameters, which are known only after learning."""

from collections.abc import Sequence

import numpy as np

from footpath.ingest.learning.learner import LearnedSite
from footpath.ingest.learning.relabeling import SEARCH
from footpath.ingest.requests.optional_columns import encode_strings, select_groups
from footpath.ingest.requests.string_attributes import StringPools
from footpath.ingest.views.partition_views import PartitionViews
from footpath.model.columns import SEARCH_PARAMETER
from footpath.runtime.execution import ExecutionContext
from footpath.urls.page_names import extract_search_parameters


def add_search_columns(
    partitions: Sequence[PartitionViews], site: LearnedSite, pools: StringPools, context: ExecutionContext
) -> None:
    """Replace the `url` array, which `partitions` have if the site has searches, by the columns' value IDs."""
    if "url" not in partitions[0].arrays:
        return
    urls, groups = pools.urls.to_series(), select_groups([SEARCH_PARAMETER])
    is_search = site.model.url_kinds == SEARCH

    def add_columns(partition: PartitionViews) -> None:
        url_ids = partition.arrays.pop("url")
        rows = np.flatnonzero(is_search.take(url_ids, mode="clip") & (url_ids >= 0))
        search_ids, indices = np.unique(url_ids[rows], return_inverse=True)
        paths, queries = urls.gather(search_ids).str.splitn("?", 2).struct.unnest()
        parameters = extract_search_parameters(paths, queries, site.profile.search_parameters)
        value_ids = encode_strings(SEARCH_PARAMETER, parameters, groups, pools.optional_values)
        for group, group_ids in zip(groups, value_ids.T, strict=True):
            view_ids = np.zeros(len(url_ids), np.int32)
            view_ids[rows] = group_ids[indices]
            partition.arrays[group.name] = context.spill_store.put_array(view_ids)

    context.map_parallel(add_columns, partitions)
