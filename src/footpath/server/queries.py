"""The parameters of each API resource. msgspec validates them, and enforces the limits on a request's cost."""

from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from footpath.report.rankings import DEFAULT_RANKING_ROWS
from footpath.runtime.errors import ChoiceError, UsageError

MAX_FLOW_STEPS = 100
MAX_FUNNEL_STEPS = 12
MAX_TABLE_ROWS = 1000
_MAX_FILTERS = 20

Text = Annotated[str, Meta(min_length=1, max_length=4000)]
# A date or a time in the site's zone. A relative time, such as `7d`, could not be cached.
LocalTime = Annotated[str, Meta(pattern=r"^[12]\d{3}-\d\d-\d\d(T\d\d:\d\d(:\d\d)?)?$")]
Steps = Annotated[tuple[Text, ...], Meta(max_length=MAX_FUNNEL_STEPS)]
Top = Annotated[int, Meta(ge=1, le=MAX_TABLE_ROWS)]


class ScopeQuery(msgspec.Struct, frozen=True, kw_only=True):
    """Selects the visits that start from `since` to `until` and match `filter`, and a baseline for them."""

    filter: Annotated[tuple[Text, ...], Meta(max_length=_MAX_FILTERS)] = ()
    since: LocalTime | None = None
    until: LocalTime | None = None
    compare: Text | None = None  # `previous`, `others`, or a filter.


class RankingQuery(ScopeQuery, frozen=True, kw_only=True):
    by: Text
    top: Top = DEFAULT_RANKING_ROWS


class PageQuery(ScopeQuery, frozen=True, kw_only=True):
    page: Text


class DistanceQuery(PageQuery, frozen=True, kw_only=True):
    to: Text


class PatternQuery(ScopeQuery, frozen=True, kw_only=True):
    gaps: bool = False


class FlowQuery(ScopeQuery, frozen=True, kw_only=True):
    page: Text | None = None
    to: Text | None = None
    by: Literal["page", "section"] = "page"
    direction: Literal["forward", "back"] = "forward"
    steps: Annotated[int, Meta(ge=1, le=MAX_FLOW_STEPS)] = 4
    # `STEP:PAGE`, the page that later steps flow from.
    follow: Annotated[
        tuple[Annotated[str, Meta(pattern=r"^[0-9]{1,3}:", max_length=4000)], ...],
        Meta(max_length=MAX_FLOW_STEPS),
    ] = ()
    # `STEP:COUNT`, the number of pages to name, up to 199.
    branches: Annotated[
        tuple[Annotated[str, Meta(pattern=r"^[0-9]{1,3}:1?[0-9]{1,2}$")], ...],
        Meta(max_length=MAX_FLOW_STEPS),
    ] = ()


class GoalQuery(ScopeQuery, frozen=True, kw_only=True):
    goal: Steps = ()


class BreakdownQuery(GoalQuery, frozen=True, kw_only=True):
    by: Text
    top: Top = MAX_TABLE_ROWS


class StepQuery(ScopeQuery, frozen=True, kw_only=True):
    step: Steps = ()
    order: Literal["sequential", "strict", "any"] = "sequential"
    within: Annotated[str, Meta(pattern=r"^[0-9]{1,6}[smhd]$")] | None = None


class FunnelQuery(StepQuery, frozen=True, kw_only=True):
    by: Text | None = None


class ReportQuery(StepQuery, frozen=True, kw_only=True):
    goal: Steps = ()
    fragment: Annotated[str, Meta(pattern="^(#|$)", max_length=16_000)] = ""


def parse_query[Query: ScopeQuery](query_type: type[Query], items: Iterable[tuple[str, str]]) -> Query:
    """Return the query for a URL's parameter `items`. Raise `UsageError` for an unknown or invalid one."""
    fields = {field.name: field for field in msgspec.structs.fields(query_type)}
    values: dict[str, str | tuple[str, ...]] = {}
    for name, value in items:
        if name not in fields:
            raise ChoiceError("parameter", name[:100], fields)
        if fields[name].default == ():
            values[name] = (*values.get(name, ()), value)
        elif name in values:
            raise UsageError(f"the parameter {name} is given more than once")
        else:
            values[name] = value
    try:
        return msgspec.convert(values, query_type, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"invalid parameter: {error}") from None
