"""Masks page names. What only resembles a token is kept if enough unrelated visitors requested it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array
from footpath.runtime.hashing import hash_strings
from footpath.urls.columns import replace_rows
from footpath.urls.masking.rules import ANY_TRIGGER, CERTAIN_RULES, UNCERTAIN_RULES, apply_rules
from footpath.urls.masking.tokens import TOKEN_TRIGGER, find_tokens
from footpath.urls.url_patterns import match_pages

# One person may use a phone, a laptop and two networks, or forward a link.
MIN_PUBLIC_VISITORS = 5
PLACEHOLDER = ":(?:token|email|address|phone)"  # A regex for what masking writes.


class MaskCandidates(NamedTuple):
    """The names that masking may change. Each field has an item for each of them."""

    rows: Int32Array
    public_names: pl.Series  # With only the certain rules applied.
    private_names: pl.Series
    keys: Int64Array  # A hash of the uncertain text, by which visitors are counted; 0 if there is none.

    @classmethod
    def concat(cls, batches: Sequence[MaskCandidates]) -> MaskCandidates:
        rows, public_names, private_names, keys = zip(*batches, strict=True)
        return cls(
            np.concatenate(rows), pl.concat(public_names), pl.concat(private_names), np.concatenate(keys)
        )

    def find_public(self, name_count: int, views: Iterable[tuple[Int32Array, Int64Array]]) -> BoolArray:
        """Return which candidates are public. Each item of `views` has rows of names, and their visitors."""
        keys_by_row = np.zeros(name_count, np.int64)
        keys_by_row[self.rows] = self.keys
        batches = []
        for rows, visitors in views if self.keys.any() else ():
            indices = np.flatnonzero(keys := keys_by_row[rows])
            batches.append(pl.DataFrame({"key": keys[indices], "visitor": visitors[indices]}))
        if not batches:
            return np.zeros(len(self.rows), np.bool_)
        pairs = pl.concat(batches)
        # Most tokens have too few views to be public, which a sort shows faster than a grouping.
        keys, distance = np.sort(pairs["key"].to_numpy()), MIN_PUBLIC_VISITORS - 1
        frequent_keys = pl.Series(keys[distance:][keys[distance:] == keys[:-distance]]).unique()
        counts = pairs.filter(pl.col("key").is_in(frequent_keys.implode())).group_by("key").n_unique()
        public_keys = counts.filter(pl.col("visitor") >= MIN_PUBLIC_VISITORS)["key"]
        return pl.Series(self.keys).is_in(public_keys.implode()).to_numpy()

    def apply(self, names: pl.Series, is_public: BoolArray | pl.Series) -> pl.Series:
        """Return `names` with each candidate replaced by its public or private name."""
        masked = self.public_names.zip_with(pl.Series(is_public), self.private_names)
        return replace_rows(names, pl.Series(self.rows), masked)


def find_mask_candidates(names: pl.Series, exempt_patterns: Sequence[str] = ()) -> MaskCandidates:
    """Return the `names` that may hold personal data, except those that match `exempt_patterns`."""
    if names.is_empty():  # Saves compiling the triggers.
        return MaskCandidates(np.empty(0, np.int32), names, names, np.empty(0, np.int64))
    matching_rows = names.str.contains(f"{TOKEN_TRIGGER}|{ANY_TRIGGER}").arg_true()
    if len(matching_rows) < len(names):
        names = names.gather(matching_rows)
    public_names = private_names = names
    keys, is_candidate = np.zeros(len(names), np.int64), np.zeros(len(names), np.bool_)
    if len(names) and len(rows := names.str.contains(ANY_TRIGGER).arg_true()):
        matches = names.gather(rows)
        certain = apply_rules(matches, CERTAIN_RULES)
        uncertain = apply_rules(certain, UNCERTAIN_RULES)
        public_names, private_names = replace_rows(names, rows, certain), replace_rows(names, rows, uncertain)
        is_candidate[rows.to_numpy()] = (uncertain != matches).to_numpy()
        keys[rows.to_numpy()] = hash_strings(certain) * (uncertain != certain).to_numpy()
    tokens = find_tokens(private_names)
    private_names = replace_rows(private_names, tokens.rows, tokens.masked)
    is_candidate[tokens.rows.to_numpy()] = True
    keys[tokens.rows.to_numpy()] ^= tokens.keys
    indices = np.flatnonzero(is_candidate).astype(np.int32)
    if exempt_patterns:
        indices = indices[~match_pages(names.gather(indices), exempt_patterns).to_numpy()]
    if len(indices) < len(names):
        public_names, private_names = public_names.gather(indices), private_names.gather(indices)
    return MaskCandidates(
        matching_rows.to_numpy()[indices].astype(np.int32), public_names, private_names, keys[indices]
    )


def mask_pages(
    names: pl.Series, view_pages: Int32Array, view_visitors: Int64Array, exempt_patterns: Sequence[str] = ()
) -> pl.Series:
    """Return `names` masked, given each view's row in `names` and its visitor. Names may become equal."""
    candidates = find_mask_candidates(names, exempt_patterns)
    return candidates.apply(names, candidates.find_public(len(names), [(view_pages, view_visitors)]))


def mask_like_pages(names: pl.Series, pages: pl.Series, exempt_patterns: Sequence[str] = ()) -> pl.Series:
    """Return `names` masked in agreement with the already masked `pages`, which may have host prefixes."""
    candidates = find_mask_candidates(names, exempt_patterns)
    if not len(candidates.rows):
        return names
    is_public = candidates.public_names.is_in(pages.implode())
    if not pages.head(1).str.starts_with("/").all():
        is_public |= candidates.public_names.is_in(pages.str.replace("^[^/]*", "").implode())
    return candidates.apply(names, is_public)


def mask_public_pages(names: pl.Series, exempt_patterns: Sequence[str] = ()) -> pl.Series:
    """Return `names` masked as if many people had requested each, as suits the pages that a site links to."""
    candidates = find_mask_candidates(names, exempt_patterns)
    return candidates.apply(names, np.ones(len(candidates.rows), np.bool_))


def mask_secrets(names: pl.Series, exempt_patterns: Sequence[str] = ()) -> pl.Series:
    """Return `names` masked without evidence, so that everything that resembles a token is masked."""
    candidates = find_mask_candidates(names, exempt_patterns)
    return candidates.apply(names, np.zeros(len(candidates.rows), np.bool_))
