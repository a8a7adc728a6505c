"""The defaults and checks of the options that several analyses share."""

from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Annotated

from footpath.options.declaration import FilePath, Option
from footpath.options.validation import format_flag
from footpath.runtime.atomic import check_output_directory
from footpath.runtime.durations import parse_duration
from footpath.runtime.errors import UsageError

DEFAULT_TOP = 100
DEFAULT_CONFIDENCE = 0.1
DEFAULT_GLANCE = "2m"
DEFAULT_PROBABILITY = 0.1
DEFAULT_SEGMENTS = 8
MAX_SEGMENTS = 100


def check_share(name: str, share: object, *, or_zero: bool = False) -> None:
    """Raise `UsageError` unless `share` is a number in (0, 1], or in [0, 1] with `or_zero`."""
    if not isinstance(share, Real) or not (0 < float(share) <= 1 or (or_zero and share == 0)):
        raise UsageError(
            f"{format_flag(name)} is a share between 0 and 1, such as 0.01 for 1%, not {share!r}"
        )


def check_share_or_zero(name: str, share: float) -> None:
    check_share(name, share, or_zero=True)


def check_count(name: str, count: int, maximum: int = 2**31 - 1) -> None:
    """Raise `UsageError` unless `count` is from 1 to `maximum`."""
    if not 1 <= count <= maximum:
        raise UsageError(f"{format_flag(name)} is a whole number from 1 to {maximum:,}, not {count!r}")


def check_segment_count(name: str, count: int) -> None:
    check_count(name, count, MAX_SEGMENTS)


def check_duration(name: str, duration: str) -> None:
    parse_duration(duration)


def check_listing(support: float | None, include_all: bool) -> None:
    """Raise `UsageError` if all frequent patterns are requested without a `support`."""
    if include_all and support is None:
        raise UsageError("--all lists every frequent pattern, so it needs --support, such as 0.01")


def check_steps(name: str, steps: Sequence[str]) -> None:
    """Raise `UsageError` unless `steps` has at least two pages."""
    if len(steps) < 2:
        raise UsageError("a funnel needs two or more steps: --step /cart --step /checkout")


def check_optional_steps(name: str, steps: Sequence[str]) -> None:
    if steps:
        check_steps(name, steps)


def check_report_path(path: FilePath) -> None:
    """Raise an error unless `path` names an HTML file in an existing directory."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"the report is an HTML file, so its name must end in .html, unlike {str(path)!r}")
    check_output_directory(path)


Support = Annotated[
    float | None, Option("List what at least this share contains, such as 0.01.", "SHARE", check_share)
]
Top = Annotated[int, Option("List only the first N.", "N", check_count)]
MaxRows = Annotated[int | None, Option("List only the first N. Default: all.", "N", check_count)]
TopOrAll = Annotated[
    int | None,
    Option(f"List only the first N. Default: {DEFAULT_TOP}, or all with --support.", "N", check_count),
]
