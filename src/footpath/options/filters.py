"""The syntax of `--filter`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from footpath.options.validation import list_strings
from footpath.runtime.errors import UsageError

_CONDITION = re.compile(r"\s*(\w+)\s*(!=|>=|<=|==?|>|<)\s*(.*?)\s*", re.DOTALL)


class Condition(NamedTuple):
    key: str
    operator: str  # =, !=, <, <=, > or >=.
    value: str  # Empty for null.


def parse_condition(text: str) -> Condition:
    """Parse `KEY=VALUE`, `KEY!=VALUE` or a comparison such as `views>3`."""
    # Polars rejects lone surrogates.
    if not (match := _CONDITION.fullmatch(text.encode(errors="replace").decode())):
        raise UsageError(f"a filter is KEY=VALUE or KEY!=VALUE, such as device=mobile, not {text!r}")
    key, operator, value = match.groups()
    return Condition(key.lower(), operator.replace("==", "="), value)


def check_conditions(_name: str, conditions: Sequence[str] | str) -> None:
    """An `Option.check` for the syntax of `conditions`. Keys and values depend on the log."""
    for condition in list_strings(conditions):
        parse_condition(condition)
