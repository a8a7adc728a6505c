"""Relations between the URLs of two pages. People tend to click down, up and sideways among directories."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from footpath.runtime.arrays import Float64Array, Int32Array, Int64Array, UInt8Array
from footpath.runtime.jit import kernel

# From the loosest to the closest. A relation holds if its first key of the source page equals its second key
# of the target page.
RELATIONS = {
    "section": ("section", "section"),
    "subsection": ("subsection", "subsection"),
    "sibling": ("directory", "directory"),
    "up": ("directory", "stem"),
    "down": ("stem", "directory"),
    "alias": ("stem", "stem"),
}
_KEY_NAMES = ("section", "subsection", "directory", "stem")
_SOURCE_KEY_INDICES = np.array([_KEY_NAMES.index(source_key) for source_key, _ in RELATIONS.values()])
_TARGET_KEY_INDICES = np.array([_KEY_NAMES.index(target_key) for _, target_key in RELATIONS.values()])
_RELATION_COUNT = len(RELATIONS)
_BACKGROUND = _RELATION_COUNT  # The index of the mixture component that ignores URLs.


class UrlIndex(NamedTuple):
    """By page."""

    keys: NDArray[np.uint64]  # A hash for each of `_KEY_NAMES`.
    # For each relation: 1 ÷ the total popularity of the related pages, or 0 if there are none.
    normalizers: NDArray[np.float32]
    popularity: Float64Array  # The page's share of all views.


class Transitions(NamedTuple):
    """Steps from a source page to a target page."""

    source: Int32Array
    target: Int32Array
    relation_bits: UInt8Array  # From `compute_relation_bits`.


def build_url_index(pages: pl.Series, views_per_page: Int64Array) -> UrlIndex:
    """Return the URL keys and the popularity of `pages`."""
    # The stem is the path without an index file name, a trailing slash or an extension.
    stem = pl.col("page").str.replace(r"(/(index|default)(\.\w+)?|/|\.\w+)$", "")
    keys = (
        pl.DataFrame({"page": pages, "views": views_per_page})
        .select("views", stem=stem)
        .with_columns(
            section=pl.col("stem").str.extract(r"^([^/]*/?[^/]*)"),
            subsection=pl.col("stem").str.extract(r"^([^/]*/?[^/]*/?[^/]*)"),
            directory=pl.col("stem").str.replace(r"/?[^/]*$", ""),
        )
        .with_columns(pl.col(_KEY_NAMES).hash())
    )
    view_count = max(int(views_per_page.sum()), 1)
    normalizers = np.empty((len(pages), _RELATION_COUNT), np.float32)
    for relation, (source_key, target_key) in enumerate(RELATIONS.values()):
        groups = keys.group_by(key=target_key).agg(pl.sum("views"))
        group_views = pl.col(source_key).replace_strict(groups["key"], groups["views"], default=0)
        own_views = pl.col("views") * (pl.col(source_key) == pl.col(target_key))
        related_views = keys.select(group_views - own_views).to_series()
        normalizers[:, relation] = (view_count / related_views.replace(0, None)).fill_null(0).to_numpy()
    key_hashes = keys.select(_KEY_NAMES).to_numpy(order="c", writable=True)
    return UrlIndex(key_hashes, normalizers, views_per_page / view_count)


def compute_relation_bits(url_index: UrlIndex, source: Int32Array, target: Int32Array) -> UInt8Array:
    """Return, for each pair of pages, bit i set if relation i holds. No page is related to itself."""
    bits = np.empty(len(source), np.uint8)
    _fill_relation_bits(url_index.keys, source, target, bits)
    return bits


class UrlRelationModel:
    """A mixture for the target of a transition, with a component for each relation and a background one.

    Within a relation, targets are chosen by popularity. The methods take `background`: the probability of
    each transition's target if URLs did not matter.
    """

    def __init__(self, url_index: UrlIndex, related_share: float, prior_strength: float) -> None:
        """The prior gives `related_share` to the relations, and counts as `prior_strength` transitions."""
        self._url_index = url_index
        self._prior = np.array([related_share / _RELATION_COUNT] * _RELATION_COUNT + [1 - related_share])
        self._prior_strength = prior_strength
        self._weights = self._prior.copy()

    def compute_probabilities(self, transitions: Transitions, background: Float64Array) -> Float64Array:
        """Return the probability of each transition's target, given its source."""
        probabilities, _ = self._evaluate(transitions, background, np.empty(0))
        return probabilities

    def update_weights(
        self, transitions: Transitions, background: Float64Array, counts: Float64Array
    ) -> None:
        """Move the mixture weights towards those of the `transitions`, which occurred `counts` times."""
        _, (posterior_mass, prior_mass) = self._evaluate(transitions, background, counts)
        strength = self._prior_strength
        self._weights *= (posterior_mass + strength * self._prior) / (prior_mass + strength * self._weights)
        self._weights /= self._weights.sum()

    def _evaluate(
        self, transitions: Transitions, background: Float64Array, counts: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        probabilities, mass = np.empty(len(transitions.source)), np.zeros((2, _RELATION_COUNT + 1))
        _evaluate_mixture(
            self._url_index, self._weights, transitions, background, counts, probabilities, mass
        )
        return probabilities, mass


@kernel
def _fill_relation_bits(
    keys: NDArray[np.uint64], source: Int32Array, target: Int32Array, bits: UInt8Array
) -> None:
    for index in range(len(source)):
        pair_bits = 0
        for relation in range(_RELATION_COUNT):
            source_key = keys[source[index], _SOURCE_KEY_INDICES[relation]]
            target_key = keys[target[index], _TARGET_KEY_INDICES[relation]]
            pair_bits |= (source_key == target_key) << relation
        bits[index] = pair_bits if source[index] != target[index] else 0


@kernel
def _evaluate_mixture(
    url_index: UrlIndex,
    weights: Float64Array,
    transitions: Transitions,
    background: Float64Array,
    counts: Float64Array,
    probabilities: Float64Array,
    mass: Float64Array,
) -> None:
    """Fill `probabilities`. With `counts`, also sum each component's posterior and prior in the rows of `mass`."""
    for index in range(len(probabilities)):
        if len(counts) and not counts[index]:
            continue
        source, relation_bits = transitions.source[index], transitions.relation_bits[index]
        popularity = url_index.popularity[transitions.target[index]]
        available_weight, related_weight = weights[_BACKGROUND], 0.0  # A source may lack some relations.
        for relation in range(_RELATION_COUNT):
            normalizer = url_index.normalizers[source, relation]
            available_weight += weights[relation] * (normalizer > 0)
            related_weight += weights[relation] * normalizer * (relation_bits >> relation & 1)
        target_weight = weights[_BACKGROUND] * background[index] + related_weight * popularity
        probabilities[index] = target_weight / available_weight
        if len(counts):
            posterior_scale, prior_scale = counts[index] / target_weight, counts[index] / available_weight
            mass[0, _BACKGROUND] += weights[_BACKGROUND] * background[index] * posterior_scale
            mass[1, _BACKGROUND] += weights[_BACKGROUND] * prior_scale
            for relation in range(_RELATION_COUNT):
                normalizer, is_related = (
                    url_index.normalizers[source, relation],
                    relation_bits >> relation & 1,
                )
                mass[0, relation] += (
                    weights[relation] * normalizer * is_related * popularity * posterior_scale
                )
                mass[1, relation] += weights[relation] * (normalizer > 0) * prior_scale
