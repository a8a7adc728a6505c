"""Link lookup by page ID."""

import numpy as np
import pytest

from footpath.model.link_graph import build_link_graph, find_links


@pytest.mark.parametrize("degree", [0, 1, 10, 64, 65, 129, 700])
def test_find_links_returns_indices_at_any_degree(degree):
    rng, page_count = np.random.default_rng(degree), 700
    pairs = sorted(
        (source, int(target)) for source in (0, 2) for target in rng.permutation(page_count)[:degree]
    )
    links = build_link_graph(*np.array(pairs, np.int32).reshape(-1, 2).T, page_count)
    indices = {pair: index for index, pair in enumerate(pairs)}
    queries = [
        (source, target) for source in (-1, 0, 1, 2, page_count) for target in range(-1, page_count + 1)
    ]
    actual = find_links(links, *np.array(queries, np.int32).T.copy())
    assert actual.tolist() == [indices.get(pair, -1) for pair in queries]
