"""How an option is declared: a field or parameter annotated with `Annotated[type, Option(...)]`.

The annotation gives the library its validation, and the command line its flag.
"""

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, Protocol, get_origin, runtime_checkable

lazy import polars as pl

from footpath.options.validation import validate_type
from footpath.runtime.errors import ChoiceError


@runtime_checkable
class ArrowStream(Protocol):
    """A data frame of any library that exports an Arrow stream."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


# An alias is evaluated only on demand, so an annotation that uses these does not import Polars.
type AnyDataFrame = pl.DataFrame | pl.LazyFrame | ArrowStream
type FilePath = str | os.PathLike[str]
type Table = FilePath | AnyDataFrame
type Logs = Table | Sequence[FilePath]

# Takes an option's name and value, and raises `UsageError` if the value cannot be used.
type Check = Callable[[str, Any], object]


@dataclass(frozen=True)
class Option:
    """Makes a field or parameter a flag, whose type is the first member of the annotation's union."""

    help: str
    metavar: str | None = None
    check: Check | None = None  # Applied to any given value but None.
    flag: str | None = None  # Default: the name, with `-` for `_`.


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base of the options classes. Constructing one validates every field."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.default == () and isinstance(value, str | None):
                value = () if value is None else (value,)
            if value is not field.default:
                value = validate_option(field.name, value, field.type)
            object.__setattr__(self, field.name, value)


def build_options[T: Options](options_class: type[T], values: Mapping[str, Any]) -> T:
    """Return `options_class(**values)`, with `UsageError` for an unknown name."""
    names = [field.name for field in fields(options_class)]
    for name in values:
        if name not in names:
            raise ChoiceError("option", name, names)
    return options_class(**values)


def select_options(options_class: type[Options], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the items of `values` that are fields of `options_class`."""
    return {field.name: values[field.name] for field in fields(options_class) if field.name in values}


def get_option(annotation: Any) -> Option | None:
    """Return the `Option` in `annotation`, if it has one."""
    return annotation.__metadata__[0] if get_origin(annotation) is Annotated else None


def validate_option(name: str, value: object, annotation: Any) -> Any:
    """Return `value` converted to the type in `annotation`, after applying its `Option.check`."""
    value = validate_type(name, value, annotation)
    if value is not None and (option := get_option(annotation)) and option.check:
        option.check(name, value)
    return value


def validate_arguments[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Apply `validate_option` to the named parameters of `function` on each call."""

    @functools.wraps(function)
    def call_validated(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        call = inspect.signature(function).bind(*args, **kwargs)
        for name, value in call.arguments.items():
            parameter = call.signature.parameters[name]
            if parameter.kind != parameter.VAR_KEYWORD and parameter.annotation is not parameter.empty:
                call.arguments[name] = validate_option(name, value, parameter.annotation)
        return function(*call.args, **call.kwargs)

    return call_validated
