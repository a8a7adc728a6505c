"""The options of `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated

from footpath.options.analysis import check_share
from footpath.options.declaration import Option, Table
from footpath.options.paths import (
    LIMIT_NAMES,
    METHOD_LIMITS,
    METHOD_NAMES,
    MethodKeywords,
    MethodOptions,
    PathOptions,
    normalize_method_name,
)
from footpath.options.validation import Range


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions(MethodOptions):
    """Keyword arguments of `Traffic.evaluate`, and flags of `footpath evaluate`."""

    truth: Annotated[
        Table | None,
        Option("A table of views with their true parents or visits. Default: the log's referrers.", "FILE"),
    ] = None
    method: Annotated[
        Sequence[str],
        Option("A method to score, or several joined by commas. Default: all that the log allows.", "NAME"),
    ] = ()
    split: Annotated[
        Sequence[str], Option("Where visits end, with a row for each. Default: each method's own.", "RULE")
    ] = ()
    hide_referrers: Annotated[bool, Option("Hide the referrers from the methods even with --truth.")] = False
    whole_visits: Annotated[bool, Option("Take each true visit as one path, Back pages included.")] = False
    support: Annotated[
        float, Option("The support at which maximal patterns are compared.", "SHARE", check_share)
    ] = 0.01
    weight: Annotated[
        float, Option("The weight n of extra pages against missed ones in S′.", "N", Range(0, 1))
    ] = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        names = (normalize_method_name(name) for argument in self.method for name in argument.split(","))
        object.__setattr__(self, "method", tuple(dict.fromkeys(names)))
        object.__setattr__(self, "split", tuple(dict.fromkeys(self.split)))
        methods = tuple(self.method) or METHOD_NAMES
        self.check_limits_apply(methods)
        self.build_runs(methods)  # So that a malformed split or limit fails before any work.

    def build_runs(self, methods: Sequence[str]) -> list[PathOptions]:
        """Return the options of each of `methods` under each split. A limit goes to the methods that have it."""
        runs = []
        for method in methods:
            unused_limits = set(LIMIT_NAMES) - METHOD_LIMITS.get(method, {}).keys()
            if method not in METHOD_LIMITS:
                unused_limits.add("extend")
            names = [field.name for field in fields(MethodOptions) if field.name not in unused_limits]
            values = {name: getattr(self, name) for name in names}
            runs += [PathOptions(method=method, split=split, **values) for split in self.split or (None,)]
        return runs


class EvaluationKeywords(MethodKeywords, total=False):
    """The fields of `EvaluationOptions` other than `truth`, which is a named parameter of `evaluate`."""

    method: Sequence[str]
    split: Sequence[str]
    hide_referrers: bool
    whole_visits: bool
    support: float
    weight: float
