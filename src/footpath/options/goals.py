"""The options of goals, funnels and comparisons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from footpath.options.declaration import Option, Options
from footpath.runtime.durations import parse_duration
from footpath.runtime.errors import ChoiceError, UsageError

STEP_ORDERS = ("sequential", "strict", "any")
DEFAULT_FALSE_DISCOVERY_RATE = 0.05

Goals = Annotated[
    Sequence[str] | str | None,
    Option("A page that visits should reach, such as /thanks, or a form: 'POST /contact'.", "STEP"),
]


@dataclass(frozen=True, kw_only=True)
class GoalOptions(Options):
    """The config file's default for the `goal` parameter of the methods that have one."""

    goal: Sequence[str] = ()


def check_step_order(name: str, order: str) -> None:
    if order not in STEP_ORDERS:
        raise ChoiceError(name, order, STEP_ORDERS)


def check_period(name: str, duration: str) -> None:
    if not parse_duration(duration):
        raise UsageError(f"--{name} must be longer than 0, such as 7d")


def check_comparison(arguments: Mapping[str, Any]) -> None:
    """Raise `UsageError` unless `arguments` define the two sides of a comparison in exactly one way."""
    if sum(bool(arguments.get(name)) for name in ("at", "last", "cohort")) != 1:
        raise UsageError("give one of --at 2025-03-10, --last 7d and --cohort device=mobile")
    if arguments.get("baseline") and not arguments.get("cohort"):
        raise UsageError("--baseline names the visits to compare a --cohort with, so it needs --cohort")
