"""`--split`: the rules as a user writes them, before any limit is learned."""

import re
from dataclasses import dataclass
from typing import Any

from footpath.runtime.durations import parse_duration
from footpath.runtime.errors import ChoiceError, UsageError

DEFAULT_SPLIT = "stay:30m"  # As in analytics tools.
THESIS_SPLIT = "stay:10m+duration:30m"
FREQUENT_SUPPORT = 0.001  # The paper gives none.

_MAX_DEVIATIONS = 5
_RULE_EXAMPLES = (
    "stay:30m",
    "stay:2sd",
    "duration:30m",
    "duration:1sd",
    "closest",
    "frequent",
    "frequent-untimed",
    "auto",
)
_NUMBER_PATTERN = r"(?:\d+\.?\d*|\.\d+)"


@dataclass(frozen=True)
class Deviations:
    """The limit μ + λσ."""

    count: float  # λ


@dataclass(frozen=True)
class SplitRules:
    """The parsed value of `--split`. Fixed limits are in microseconds."""

    stay: int | Deviations | None = None
    duration: int | Deviations | None = None
    closest: bool = False
    frequent: float | None = None  # The support.
    is_untimed: bool = False  # Whether frequent runs ignore the time limits.
    auto: bool = False

    @property
    def needs_training(self) -> bool:
        """Whether a rule is learned from labeled visits."""
        return self.frequent is not None or Deviations in (type(self.stay), type(self.duration))

    def check_training(self, has_training_data: bool) -> None:
        """Raise `UsageError` if a rule needs training data and there is none."""
        if self.needs_training and not has_training_data:
            raise UsageError(
                "frequent, and limits such as stay:2sd, learn from known visits: give --train FILE"
            )


def parse_rules(text: str) -> SplitRules:
    """Return the rules in `text`, such as `stay:10m+duration:1sd+closest`."""
    rules: dict[str, Any] = {}
    for rule in str(text).lower().split("+"):
        name, colon, value = (token.strip() for token in rule.partition(":"))
        if name == "frequent-untimed":
            name, rules["is_untimed"] = "frequent", True
        if name in rules:
            raise UsageError(f"--split has two {name} rules")
        if name in ("stay", "duration"):
            rules[name] = _parse_limit(name, value)
        elif name == "frequent":
            rules[name] = _parse_support(value) if colon else FREQUENT_SUPPORT
        elif name in ("closest", "auto") and not colon:
            rules[name] = True
        else:
            raise ChoiceError("split rule", rule.strip(), _RULE_EXAMPLES)
    if {"auto", "stay"} <= rules.keys():
        raise UsageError("--split auto learns the stay limit, so it cannot have a stay rule beside it")
    if not rules.keys() & {"stay", "duration", "auto"}:
        raise UsageError(f"--split {text} needs a stay or duration rule beside it, as in {text}+stay:10m")
    return SplitRules(**rules)


def _parse_limit(name: str, text: str) -> int | Deviations:
    if not text:
        raise UsageError(f"the {name} rule needs a limit, as in {name}:30m or {name}:2sd")
    if not text.endswith("sd"):
        return parse_duration(text)
    if not re.fullmatch(_NUMBER_PATTERN, text[:-2]) or float(text[:-2]) > _MAX_DEVIATIONS:
        raise UsageError(
            f"in {name}:{text}, the number of standard deviations must be from 0 to {_MAX_DEVIATIONS}"
        )
    return Deviations(float(text[:-2]))


def _parse_support(text: str) -> float:
    if not re.fullmatch(rf"{_NUMBER_PATTERN}(e-\d+)?", text) or not 0 < float(text) <= 1:
        raise UsageError(f"in frequent:{text}, the support must be over 0 and at most 1")
    return float(text)
