"""Resolves the references of many documents at once, so that a menu on every page is resolved only once.

A reference depends on only a prefix of its base URL, here called its anchor: `/a` on the site's root,
`../a` on the parent directory, and `?page=2` on the whole URL. Each distinct pair of anchor and reference
is resolved once.
"""

import re
from typing import NamedTuple

import polars as pl

from footpath.links.markup import resolve_reference

_ROOT_LEVEL = 2**31  # Greater than any directory depth, to which it is clipped.


class DocumentBatch(NamedTuple):
    """The references of consecutive documents. The lists have an item for each document."""

    base_urls: list[str]
    has_other_base: list[bool]  # Whether the base URL differs from the document's own URL.
    reference_counts: list[int]
    references: pl.Series


class _Anchors(NamedTuple):
    """The anchor of document d at a level is `urls[chains[chain_starts[d] + level]]`.

    Level 0 is the base URL, level 1 is its directory, and level `root_levels[d]` is the site's root.
    """

    urls: pl.Series
    chains: pl.Series
    chain_starts: pl.Series
    root_levels: pl.Series


def resolve_batches(batches: list[DocumentBatch]) -> tuple[list[str | None], pl.DataFrame]:
    """Return the resolved URLs, and a row for each reference: its `document`, and its `target` in the URLs."""
    document, references = _collect_references(batches)
    distinct_references, reference_ids = _factorize(references)
    levels, suffixes = _split_references(distinct_references)
    distinct_suffixes, suffix_ids = _factorize(suffixes)

    anchors = _build_anchors([url for batch in batches for url in batch.base_urls])
    level = levels.gather(reference_ids).clip(upper_bound=anchors.root_levels.gather(document))
    anchor_ids = anchors.chains.gather(anchors.chain_starts.gather(document) + level)
    radix = len(distinct_suffixes)
    keys, target = _factorize(anchor_ids * radix + suffix_ids.gather(reference_ids))
    anchor_urls = anchors.urls.gather(keys // radix).to_list()
    anchored_references = distinct_suffixes.gather(keys % radix).to_list()
    urls = list(map(resolve_reference, anchor_urls, anchored_references, strict=True))
    return urls, pl.DataFrame({"document": document, "target": target})


def _collect_references(batches: list[DocumentBatch]) -> tuple[pl.Series, pl.Series]:
    """Return the document index and the text of each reference that can lead to another page."""
    counts = pl.Series([count for batch in batches for count in batch.reference_counts])
    document = pl.int_range(len(counts), dtype=pl.UInt32, eager=True).repeat_by(counts)
    document = document.explode(empty_as_null=False)
    references = pl.concat(batch.references for batch in batches)
    has_other_base = pl.Series([flag for batch in batches for flag in batch.has_other_base]).gather(document)
    refers_to_base = (references == "") | references.str.starts_with("#")
    leaves_page = references.is_not_null() & (has_other_base | ~refers_to_base)
    return document.filter(leaves_page), references.filter(leaves_page)


def _split_references(references: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the level of each reference's anchor, and the reference relative to that anchor."""
    references = references.str.splitn("#", 2).struct[0]
    without_parents = references.str.replace(r"^(?:\.\./)+", "")
    parent_count = (references.str.len_bytes() - without_parents.str.len_bytes()) // len("../")
    is_relative_path = references.str.contains(r"^[\w.%-][^:]*$")
    is_absolute = references.str.contains(r"^(?:/|https?://)")
    levels = (parent_count + 1).zip_with(is_relative_path, is_absolute.cast(pl.UInt32) * _ROOT_LEVEL)
    return levels, ("./" + without_parents).zip_with(is_relative_path, references)


def _build_anchors(base_urls: list[str]) -> _Anchors:
    anchor_ids: dict[str, int] = {}
    ancestors: dict[str, list[int]] = {}  # For each directory, the IDs of itself, its parent, and so on.
    chains: list[int] = []
    chain_starts, root_levels = [], []
    for base_url in base_urls:
        directory = base_url[: base_url.partition("?")[0].rfind("/") + 1]
        if directory not in ancestors:
            prefix_ends = [slash.end() for slash in re.finditer("/", directory)][2:]  # After the "//".
            ancestors[directory] = [
                anchor_ids.setdefault(directory[:end], len(anchor_ids)) for end in reversed(prefix_ends)
            ]
        chain_starts.append(len(chains))
        root_levels.append(len(ancestors[directory]))
        chains += [anchor_ids.setdefault(base_url, len(anchor_ids)), *ancestors[directory]]
    return _Anchors(
        pl.Series(list(anchor_ids)), pl.Series(chains), pl.Series(chain_starts), pl.Series(root_levels)
    )


def _factorize(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the distinct `values`, and the index of each value among them."""
    distinct = values.unique()
    indices = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
    return distinct, values.replace_strict(distinct, indices).cast(pl.UInt32)
