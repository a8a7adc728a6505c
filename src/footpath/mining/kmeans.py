"""k-means (Lloyd, 1982) with greedy k-means++ seeding, on page sets represented as unit vectors."""

import numpy as np

from footpath.mining.sequences import Sequences
from footpath.runtime.arrays import Float64Array, Int64Array, expand_offsets
from footpath.runtime.jit import kernel

_RESTART_COUNT = 4
_CANDIDATES_PER_CENTROID = 12
_MAX_ITERATIONS = 50
_EPSILON = 1e-9
_MIN_MERGE_SIMILARITY = 0.6  # The cosine similarity of two centroids.
_MAX_SQUARED_DISTANCE = 2.0  # That between disjoint sets.


def fit_centroids(
    sets: Sequences, page_count: int, cluster_count: int, *, merge_similar: bool = False
) -> Float64Array:
    """Return the centroids with the lowest inertia of several seeded runs, as rows of `page_count` weights.

    There are fewer than `cluster_count` if `sets` has fewer distinct sets, or if `merge_similar` merges some.
    """
    if not len(sets.visit):
        return np.zeros((1, page_count))
    rng = np.random.default_rng(0)
    fits = [
        _refine_centroids(sets, _seed_centroids(sets, page_count, cluster_count, rng))
        for _ in range(_RESTART_COUNT)
    ]
    centroids, _ = min(fits, key=lambda fit: fit[1])
    return _merge_similar_centroids(sets, centroids) if merge_similar else centroids


def assign_clusters(sets: Sequences, centroids: Float64Array) -> tuple[Int64Array, Float64Array]:
    """Return the index of the nearest of `centroids` to each of `sets`, and the squared distance to it."""
    labels = np.empty(len(sets.visit), np.int64)
    squared_distances = np.empty(len(sets.visit))
    weights = np.array(centroids.T, order="C").ravel()
    squared_norms = (centroids**2).sum(axis=1)
    _fill_labels(sets, weights, squared_norms, np.empty(len(centroids)), labels, squared_distances)
    return labels, squared_distances


def _seed_centroids(
    sets: Sequences, page_count: int, cluster_count: int, rng: np.random.Generator
) -> Float64Array:
    """Choose each centroid as the best of several sets, sampled by squared distance to the earlier ones."""
    centroids = np.zeros((cluster_count, page_count))
    squared_distances = np.full(len(sets.visit), _MAX_SQUARED_DISTANCE)
    for cluster in range(cluster_count):
        if squared_distances.max() < _EPSILON:
            return centroids[:cluster]
        probabilities = squared_distances / squared_distances.sum()
        sampled_rows = rng.choice(len(probabilities), _CANDIDATES_PER_CENTROID, p=probabilities)
        candidates = np.zeros((_CANDIDATES_PER_CENTROID, page_count))
        for candidate, row in zip(candidates, sampled_rows, strict=True):
            pages = sets.page[sets.offsets[row] : sets.offsets[row + 1]]
            candidate[pages] = len(pages) ** -0.5
        candidate_distances = [
            np.minimum(squared_distances, assign_clusters(sets, candidate[None])[1])
            for candidate in candidates
        ]
        best = np.sum(candidate_distances, axis=1).argmin()
        centroids[cluster], squared_distances = candidates[best], candidate_distances[best]
    return centroids


def _refine_centroids(sets: Sequences, centroids: Float64Array) -> tuple[Float64Array, float]:
    """Run Lloyd's iterations until no label changes. Return the new `centroids` and their inertia."""
    cluster_count, page_count = centroids.shape
    set_indices = expand_offsets(sets.offsets)
    weights = (np.diff(sets.offsets) ** -0.5)[set_indices]
    labels, squared_distances = assign_clusters(sets, centroids)
    for _ in range(_MAX_ITERATIONS):
        cells = labels[set_indices] * page_count + sets.page
        sums = np.bincount(cells, weights, cluster_count * page_count).reshape(cluster_count, page_count)
        centroids = sums / np.maximum(np.bincount(labels, minlength=cluster_count), 1)[:, None]
        previous_labels = labels
        labels, squared_distances = assign_clusters(sets, centroids)
        if np.array_equal(previous_labels, labels):
            break
    return centroids, float(squared_distances.sum())


def _merge_similar_centroids(sets: Sequences, centroids: Float64Array) -> Float64Array:
    """Merge the most similar two `centroids` and refine, until no pair reaches `_MIN_MERGE_SIMILARITY`."""
    while True:
        unit_vectors = centroids / np.maximum(np.linalg.norm(centroids, axis=1, keepdims=True), _EPSILON)
        similarities = np.triu(unit_vectors @ unit_vectors.T, 1)
        if similarities.max() < _MIN_MERGE_SIMILARITY:
            return centroids
        first, second = divmod(int(similarities.argmax()), len(centroids))
        centroids[first] = (centroids[first] + centroids[second]) / 2
        centroids, _ = _refine_centroids(sets, np.delete(centroids, second, axis=0))


@kernel
def _fill_labels(
    sets: Sequences,
    weights: Float64Array,
    squared_norms: Float64Array,
    dot_products: Float64Array,
    labels: Int64Array,
    squared_distances: Float64Array,
) -> None:
    """Fill `labels` and `squared_distances`. `weights` is the centroid matrix, flattened by page."""
    cluster_count = len(squared_norms)
    for row in range(len(labels)):
        start, end = sets.offsets[row], sets.offsets[row + 1]
        for cluster in range(cluster_count):
            dot_products[cluster] = 0
        for index in range(start, end):
            for cluster in range(cluster_count):
                dot_products[cluster] += weights[sets.page[index] * cluster_count + cluster]
        # |x - c|² = 1 + |c|² - 2 x·c, where each non-zero element of x is 1 / √(set size).
        scale = 2 / np.sqrt(end - start)
        nearest, min_distance = 0, np.inf
        for cluster in range(cluster_count):
            distance = 1 + squared_norms[cluster] - scale * dot_products[cluster]
            if distance < min_distance:
                nearest, min_distance = cluster, distance
        labels[row], squared_distances[row] = nearest, max(min_distance, 0.0)
