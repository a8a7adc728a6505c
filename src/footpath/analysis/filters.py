"""Selects whole visits by their attributes, their pages, or a Polars expression."""

import difflib
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby

import numpy as np
import polars as pl

from footpath.analysis.page_lookup import resolve_pages, suggest_names
from footpath.options.filters import Condition, parse_condition
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.paths.tables import iter_visit_batches
from footpath.runtime.arrays import BoolArray, compute_offsets
from footpath.runtime.errors import UsageError
from footpath.urls.view_filter import parse_time
from footpath.visits.attributes import ATTRIBUTES, mark_visits_with_views

_TIME_KEYS = ("start", "end")
_ID_KEYS = ("visit", "visitor", "address")
_ORDERED_KEYS = ("views", *_TIME_KEYS)
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

type _Masks = list[BoolArray]  # For each part, a flag for each visit.


def filter_visits(reconstruction: Reconstruction, conditions: Sequence[str]) -> Reconstruction:
    """Return the visits of `reconstruction` that meet `conditions`, which are values of `--filter`."""
    return VisitFilter.parse(conditions)(reconstruction)


def list_filter_keys(reconstruction: Reconstruction) -> list[str]:
    """Return `page`, and the attributes that the log has."""
    return ["page", *reconstruction.attributes.list_keys()]


def check_attribute_key(reconstruction: Reconstruction, key: str, other_keys: Iterable[str] = ()) -> None:
    """Raise `UsageError` unless `key` is one of `other_keys`, or an attribute that the log has."""
    keys = [*ATTRIBUTES, *other_keys]
    if key not in keys:
        nearest = difflib.get_close_matches(key.removeprefix("utm_"), keys, 1)
        hint = f" (did you mean {nearest[0]}?)" if nearest else ""
        raise UsageError(f"unknown key {key!r}{hint}; choose from {', '.join(keys)}")
    if key in ATTRIBUTES and not reconstruction.attributes.has_key(key):
        raise UsageError(f"no visit has a value for {key}, which needs {ATTRIBUTES[key].requirement}")


@dataclass(frozen=True)
class VisitFilter:
    """A visit must meet all conditions, except that those with `=` and the same key are alternatives."""

    conditions: tuple[Condition, ...]
    expression: _Expression | None = None

    @classmethod
    def parse(cls, conditions: Iterable[object], values: Mapping[str, object] | None = None) -> VisitFilter:
        """Return the filter for the arguments of `Traffic.filter`."""
        parsed, expressions = [], []
        for condition in conditions:
            if isinstance(condition, pl.Expr):
                expressions.append(condition)
            elif isinstance(condition, str):
                parsed.append(parse_condition(condition))
            else:
                raise UsageError(f"a filter must be a string or a Polars expression, not {condition!r}")
        for key, value in (values or {}).items():
            is_list = isinstance(value, Iterable) and not isinstance(value, str)
            if not (alternatives := [*value] if isinstance(value, Iterable) and is_list else [value]):
                raise UsageError(f"{key} must have at least one value, not {value!r}")
            parsed += [Condition(key, "=", "" if item is None else str(item)) for item in alternatives]
        expression = _Expression(reduce(operator.and_, expressions)) if expressions else None
        return cls(tuple(sorted(parsed)), expression)

    def __call__(self, reconstruction: Reconstruction) -> Reconstruction:
        """Return the visits of `reconstruction` that pass."""
        masks = self.compute_masks(reconstruction)
        return reconstruction if masks is None else reconstruction.select_visits(masks)

    def compute_masks(self, reconstruction: Reconstruction) -> _Masks | None:
        """Return which visits of each part pass, or None if there is no condition."""
        masks = [_evaluate_expression(reconstruction, self.expression.value)] if self.expression else []
        for (key, relation), group in groupby(self.conditions, lambda condition: condition[:2]):
            check_attribute_key(reconstruction, key, ("page", *_TIME_KEYS, *_ID_KEYS))
            values = [condition.value for condition in group]
            if relation in _COMPARISONS:
                masks += [_compare_values(reconstruction, key, relation, value) for value in values]
            else:
                matches = _match_values(reconstruction, key, values)
                masks.append(matches if relation == "=" else [~mask for mask in matches])
        return [reduce(operator.and_, part) for part in zip(*masks, strict=True)] if masks else None


@dataclass(frozen=True, eq=False)
class _Expression:
    """Makes a Polars expression hashable, by identity."""

    value: pl.Expr


def _match_values(reconstruction: Reconstruction, key: str, values: Sequence[str]) -> _Masks:
    """Return which visits have any of `values` for `key`."""

    def match_any(match: Callable[[str], BoolArray]) -> BoolArray:
        return reduce(operator.or_, map(match, values))

    clickstream = reconstruction.clickstream
    if key == "page":
        is_match = match_any(lambda value: resolve_pages(value, clickstream))

        def match_part(part: Part) -> BoolArray:
            return mark_visits_with_views(part, is_match.take(part.views.page))

        return reconstruction.map_visits(match_part)
    if key in _TIME_KEYS:
        periods = (_parse_period(reconstruction, key, value) for value in values)
        is_in_period = (pl.col(key).dt.epoch("us").is_between(*period) for period in periods)
        return _evaluate_expression(reconstruction, pl.any_horizontal(is_in_period))
    if key in _ID_KEYS:
        if key == "address" and clickstream.ip_addresses is None:
            raise UsageError("a filter on address needs a log that is read with --keep-addresses")
        return _evaluate_expression(reconstruction, pl.col(key).cast(pl.String).is_in(values))
    dictionary = reconstruction.attributes.get_values(key).dictionary
    if ATTRIBUTES[key].holds_pages:
        is_match = np.append(False, match_any(lambda value: resolve_pages(value, clickstream)))
    else:
        is_match = match_any(lambda value: _match_dictionary(dictionary, key, value))
    return _look_up_codes(reconstruction, key, is_match)


def _match_dictionary(dictionary: pl.Series, key: str, value: str) -> BoolArray:
    """Match `value` exactly if possible, or else without case and with `*` for any text. Empty is null."""
    if not value:
        return dictionary.is_null().to_numpy()
    if dictionary.dtype.is_integer():
        return dictionary.eq_missing(_parse_integer(key, value)).to_numpy()
    names = dictionary.cast(pl.String)
    is_match = names.eq_missing(value)
    if not is_match.any():
        is_match = _match_wildcards(names.str.to_lowercase(), value.lower())
    if not is_match.any():
        nearest = ", ".join(suggest_names(value, names.drop_nulls()))
        raise UsageError(f"no {key} matches {value!r}; the nearest are {nearest}")
    return is_match.to_numpy()


def _match_wildcards(names: pl.Series, pattern: str) -> pl.Series:
    regex = "(?s)^" + ".*".join(map(pl.escape_regex, pattern.split("*"))) + "$"
    return names.str.contains(regex, strict=False).fill_null(False)  # A regex that is too long gives null.


def _compare_values(reconstruction: Reconstruction, key: str, relation: str, value: str) -> _Masks:
    if key not in _ORDERED_KEYS:
        raise UsageError(f"{relation} applies to {', '.join(_ORDERED_KEYS)}; {key} takes = or !=")
    compare = _COMPARISONS[relation]
    if key in _TIME_KEYS:
        first, last = _parse_period(reconstruction, key, value)
        bound = first if relation in ("<", ">=") else last
        return _evaluate_expression(reconstruction, compare(pl.col(key).dt.epoch("us"), bound))
    is_match = compare(reconstruction.attributes.get_values(key).dictionary, _parse_integer(key, value))
    return _look_up_codes(reconstruction, key, is_match.fill_null(False).to_numpy())


def _look_up_codes(reconstruction: Reconstruction, key: str, is_match: BoolArray) -> _Masks:
    values = reconstruction.attributes.get_values(key)
    return reconstruction.map_visits(lambda part: is_match.take(values.get_codes(part)))


def _parse_integer(key: str, value: str) -> int:
    if not value.isdecimal() or len(value) > 18:
        raise UsageError(f"{key} takes a whole number, not {value!r}")
    return int(value)


def _parse_period(reconstruction: Reconstruction, key: str, value: str) -> tuple[int, int]:
    """Return the first and the last microsecond of `value`, which is a day or an instant."""
    timezone = reconstruction.clickstream.options.timezone
    first = parse_time(value, timezone, key)
    return first, max(first, parse_time(value, timezone, key, is_end_of_day=True) - 1)


def _evaluate_expression(reconstruction: Reconstruction, expression: pl.Expr) -> _Masks:
    """Evaluate `expression` on the whole `visits` table, because it may aggregate. Null is false."""
    names = list(dict.fromkeys(expression.meta.root_names()))
    for name in names:
        if name not in ATTRIBUTES:
            check_attribute_key(reconstruction, name, (*_TIME_KEYS, *_ID_KEYS))
    # A selector, such as `pl.all()`, names no columns.
    has_selector = expression.meta.has_multiple_outputs() or not names
    keys = [key for key in ATTRIBUTES if has_selector or key in names]
    try:
        batches = iter_visit_batches(reconstruction, keys)
        visits = pl.concat(batch if has_selector else batch.select(names) for batch in batches)
        result = visits.with_columns(expression.alias("is_match"))["is_match"]
    except pl.exceptions.PolarsError as error:
        raise UsageError(f"the filter {expression} fails: {str(error).splitlines()[0]}") from None
    if result.dtype != pl.Boolean:
        raise UsageError(f"the filter {expression} must be Boolean, not {result.dtype}")
    offsets = compute_offsets(np.array([len(part.visits.offsets) - 1 for part in reconstruction.parts]))
    return np.split(result.fill_null(False).to_numpy(), offsets[1:-1])
