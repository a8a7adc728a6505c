"""Checks the type and range of a value, so that no unusable one reaches a kernel.

msgspec is used because it imports in a tenth of the time of pydantic, which the library does not otherwise load.
"""

import io
import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, timedelta, tzinfo
from math import inf
from numbers import Integral, Real
from types import NoneType
from typing import Annotated, Any, TypeAliasType, Union, get_args, get_origin

lazy import msgspec
lazy import numpy as np

from footpath.runtime.errors import UsageError

_TYPE_DESCRIPTIONS: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a string",
    date: "a date",
    os.PathLike: "a path",
    Mapping: "a mapping of strings",
}
# By name, because these classes are not imported here.
_CLASS_DESCRIPTIONS = {"DataFrame": "a data frame", "DaskClient": "a Dask client"}


@dataclass(frozen=True)
class Range:
    """An `Option.check` for a number from `minimum` to `maximum`, inclusive."""

    minimum: float
    maximum: float = inf

    def __call__(self, name: str, value: float) -> None:
        if not self.minimum <= value <= self.maximum:
            bounds = f"from {self.minimum} to {self.maximum:,}"
            if self.maximum == inf:
                bounds = f"at least {self.minimum}"
            raise UsageError(f"{format_flag(name)} must be {bounds}, not {value!r}")


def list_strings(value: Sequence[str] | str) -> Sequence[str]:
    """Return the values of an option that takes one string or several."""
    return [value] if isinstance(value, str) else value


def format_flag(name: str) -> str:
    """Return the command-line flag of the option `name`."""
    return "--" + name.replace("_", "-")


def validate_type(name: str, value: object, annotation: Any) -> Any:
    """Return `value` as `annotation`: NumPy scalars as Python's, zones and durations as text, iterables as tuples.

    Raises `UsageError` with `name` and `value` if it has another type.
    """
    try:
        return _convert_value(value, annotation)
    except TypeError:
        raise UsageError(f"{name} must be {_describe_type(annotation)}, not {reprlib.repr(value)}") from None


def iter_union_members(annotation: Any) -> Iterator[Any]:
    """Yield the types that `annotation` allows, evaluating each alias only when it is reached."""
    if isinstance(annotation, TypeAliasType):
        yield from iter_union_members(annotation.__value__)
    elif get_origin(annotation) is Annotated:
        yield from iter_union_members(annotation.__origin__)
    elif get_origin(annotation) is Union:
        for member in get_args(annotation):
            yield from iter_union_members(member)
    else:
        yield annotation


def _convert_value(value: object, annotation: Any) -> Any:
    """msgspec takes no union that has an arbitrary class, so the members are tried in order."""
    for member in iter_union_members(annotation):
        origin = get_origin(member) or member
        if origin in (bool, int, float, str, NoneType, Mapping):
            with suppress(msgspec.ValidationError, OverflowError):
                return msgspec.convert(_convert_scalar(value), member)
        elif origin is Sequence:
            if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | io.IOBase):
                return tuple(_convert_value(item, get_args(member)[0]) for item in value)
        elif isinstance(value, origin):
            return value
    raise TypeError


def _convert_scalar(value: object) -> object:
    if isinstance(value, str):
        return value
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, tzinfo):  # A `ZoneInfo` has a key. A fixed offset has no name, and stays invalid.
        return "UTC" if value is UTC else getattr(value, "key", None) or value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    return float(value) if isinstance(value, Real) else value


def _describe_type(annotation: Any) -> str:
    """Return the values that `annotation` allows, as a phrase for an error message."""
    phrases = []
    for member in iter_union_members(annotation):
        origin = get_origin(member) or member
        if origin is Sequence:
            phrases.append(f"a list (each item {_describe_type(get_args(member)[0])})")
        elif phrase := _TYPE_DESCRIPTIONS.get(origin) or _CLASS_DESCRIPTIONS.get(origin.__name__):
            phrases.append(phrase)
    return " or ".join(phrases)
