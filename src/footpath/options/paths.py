"""The options that decide how views become visits and paths."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Annotated, NamedTuple, TypedDict

from footpath.options.declaration import Option, Options, Table
from footpath.options.filters import check_conditions
from footpath.options.split import parse_rules
from footpath.options.validation import Range, format_flag
from footpath.runtime.durations import MAX_DURATION, parse_duration
from footpath.runtime.errors import ChoiceError, UsageError

METHOD_NAMES = (
    "auto",
    "referrer",
    "time",
    "navigation",
    "smart-sra",
    "complete-sra",
    "lsra-time",
    "lsra-node",
    "lsra-hybrid",
)

# The limits that each limited method has, with the thesis's values as defaults.
METHOD_LIMITS = {
    "lsra-time": {"max_gap": "4m"},
    "lsra-node": {"max_nodes": "n/2"},
    "lsra-hybrid": {"max_gap": "4m", "max_nodes": "length+1", "max_skipped": "n/2", "max_waited": "10m"},
}
LIMIT_NAMES = tuple(METHOD_LIMITS["lsra-hybrid"])
EXTENSION_MODES = ("all", "newest")

_COUNT_LIMIT = re.compile(
    r"(?P<number>\d{1,9})"
    r"|(?P<variable>n|length)(?:/(?P<divisor>\d{1,4}(?:\.\d{1,3})?))?(?:\+(?P<addend>\d{1,9}))?"
)


class CountLimit(NamedTuple):
    """The limit (per_view × n + per_length × length + constant) ÷ divisor, in integers to be exact.

    The default is larger than any count.
    """

    per_view: int = 0
    per_length: int = 0
    constant: int = 2**40
    divisor: int = 1


class Limits(NamedTuple):
    """A sequence is extended only if each of these measures stays under its limit. Times are microseconds."""

    gap: int = MAX_DURATION
    nodes: CountLimit = CountLimit()
    skipped: CountLimit = CountLimit()
    waited: int = MAX_DURATION


@dataclass(frozen=True, kw_only=True)
class MethodOptions(Options):
    """The inputs and limits of path methods, whether one is run or several are compared."""

    links: Annotated[Table | None, Option("The site's links: a table of source and target.", "FILE")] = None
    train: Annotated[Table | None, Option("A table of views with their true parents or visits.", "FILE")] = (
        None
    )
    max_gap: Annotated[
        str | None, Option("lsra-time, lsra-hybrid: a step takes less than this. Default: 4m.", "TIME")
    ] = None
    max_nodes: Annotated[
        str | int | None,
        Option(
            "lsra-node, lsra-hybrid: a step spans fewer views than this: a number, n/K, length/K or length+1."
            " Defaults: n/2 and length+1.",
            "LIMIT",
        ),
    ] = None
    max_skipped: Annotated[
        str | int | None, Option("lsra-hybrid: a path skips fewer views than this. Default: n/2.", "LIMIT")
    ] = None
    max_waited: Annotated[
        str | None,
        Option("lsra-hybrid: the steps that skip take less than this in all. Default: 10m.", "TIME"),
    ] = None
    extend: Annotated[
        str | None,
        Option("lsra methods: a view extends all eligible sequences, or the newest. Default: all.", "MODE"),
    ] = None
    max_listed: Annotated[
        int | None,
        Option(
            "Refuse to list paths of more pages than this in all. Default: 20 million, or 5 for each view.",
            "PAGES",
            Range(1),
        ),
    ] = None

    def check_limits_apply(self, methods: tuple[str, ...]) -> None:
        """Raise `UsageError` if a limit is set that none of `methods` has."""
        if self.extend not in (None, *EXTENSION_MODES):
            raise ChoiceError("--extend mode", str(self.extend), EXTENSION_MODES)
        if self.extend is not None and METHOD_LIMITS.keys().isdisjoint(methods):
            raise UsageError(f"--extend needs --method {' or '.join(METHOD_LIMITS)}")
        for name in LIMIT_NAMES:
            limited_methods = [method for method, limits in METHOD_LIMITS.items() if name in limits]
            if getattr(self, name) is not None and set(methods).isdisjoint(limited_methods):
                raise UsageError(f"{format_flag(name)} needs --method {' or '.join(limited_methods)}")


@dataclass(frozen=True, kw_only=True)
class PathOptions(MethodOptions):
    """Keyword arguments of the methods of `Traffic`, and flags of the commands of the same names."""

    split: Annotated[
        str | None,
        Option(
            "Where visits end: stay:LIMIT, duration:LIMIT, closest, frequent or auto, joined by +."
            " Default: stay:30m, or stay:10m+duration:30m for the thesis's methods.",
            "RULE",
        ),
    ] = None
    method: Annotated[str, Option(f"How paths are found: {', '.join(METHOD_NAMES)}.", "NAME")] = "auto"
    filter: Annotated[
        Sequence[str],
        Option(
            "Keep only such visits: device=mobile, channel!=direct, page=/blog/**, views>3.",
            "KEY=VALUE",
            check_conditions,
        ),
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "method", normalize_method_name(self.method))
        if self.split is not None:
            parse_rules(self.split).check_training(self.train is not None)
        self.check_limits_apply((self.method,))
        _ = self.limits  # Parsed now, so that a malformed limit fails before any work.

    @cached_property
    def limits(self) -> Limits:
        """The method's limits on extending a sequence."""
        limits = {}
        for name, default in METHOD_LIMITS.get(self.method, {}).items():
            value = getattr(self, name)
            parse = parse_duration if name in ("max_gap", "max_waited") else _parse_count_limit
            limits[name.removeprefix("max_")] = parse(default if value is None else str(value))
        return Limits._make(limits.get(name, default) for name, default in Limits._field_defaults.items())


class MethodKeywords(TypedDict, total=False):
    """The fields of `MethodOptions`, for editors and type checkers. A test keeps the two equal."""

    links: Table | None
    train: Table | None
    max_gap: str | None
    max_nodes: str | int | None
    max_skipped: str | int | None
    max_waited: str | None
    extend: str | None
    max_listed: int | None


class PathKeywords(MethodKeywords, total=False):
    """The fields of `PathOptions`."""

    split: str | None
    method: str
    filter: Sequence[str]


def normalize_method_name(text: str) -> str:
    """Return the entry of `METHOD_NAMES` that `text` names, ignoring case and surrounding spaces."""
    if (name := text.strip().lower()) not in METHOD_NAMES:
        raise ChoiceError("method", text, METHOD_NAMES)
    return name


def _parse_count_limit(text: str) -> CountLimit:
    """Parse a limit such as `12`, `n/2` or `length+1`."""
    match = _COUNT_LIMIT.fullmatch(text.strip().lower().replace(" ", ""))
    if not match or not (divisor := Fraction(match["divisor"] or 1)):
        raise UsageError(f"{text!r} is not a limit on views: give a whole number, n/K, length/K or length+1")
    return CountLimit(
        per_view=divisor.denominator if match["variable"] == "n" else 0,
        per_length=divisor.denominator if match["variable"] == "length" else 0,
        constant=int(match["number"] or match["addend"] or 0) * divisor.numerator,
        divisor=divisor.numerator,
    )
