"""One state of the log, with the selections of visits that requests make from it."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from footpath.analysis.filters import VisitFilter, check_attribute_key
from footpath.analysis.page_lookup import UnknownPageError, resolve_pages, suggest_names
from footpath.analysis.summary import Summary, compute_summary
from footpath.options.filters import Condition, parse_condition
from footpath.options.reading import ReadOptions
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.report.labels import Labels, label_sections
from footpath.report.names import MAX_NAME_LENGTH, NameTable, format_values
from footpath.report.rankings import PAGE_KEYS, list_keys
from footpath.runtime.arrays import BoolArray
from footpath.runtime.errors import ChoiceError, UsageError
from footpath.server.cache import LruCache
from footpath.server.queries import ScopeQuery
from footpath.urls.view_filter import ViewFilter

_MAX_CACHED_SELECTIONS = 4  # Each holds up to 30 bytes a view.
_MAX_CACHED_RESPONSES = 64
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Scope(NamedTuple):
    """The visits that start in [`start`, `end`) and match `filters` or, if `is_inverted`, do not."""

    filters: tuple[str, ...]
    start: int  # In microseconds since 1970.
    end: int
    is_inverted: bool = False


class Selection:
    """The visits of a `Scope`."""

    def __init__(self, reconstruction: Reconstruction, scope: Scope) -> None:
        self.reconstruction, self.scope = reconstruction, scope
        self._summary = LruCache[Summary](1)

    @property
    def summary(self) -> Summary:
        return self._summary.get_or_create(
            None, lambda: compute_summary(self.reconstruction, 1, include_paths=False)
        )


class Snapshot:
    """Immutable, so a request in progress is unaffected when the log grows."""

    def __init__(self, reconstruction: Reconstruction, version: int) -> None:
        self.clickstream, self.version = reconstruction.clickstream, version
        self.responses = LruCache[bytes](_MAX_CACHED_RESPONSES)
        self._selections = LruCache[Selection](_MAX_CACHED_SELECTIONS)
        times = [views.time for views in self.clickstream.iter_parts() if len(views.time)]
        first_time = min((int(time.min()) for time in times), default=0)
        last_time = max((int(time.max()) for time in times), default=0)
        self.all_visits = Selection(reconstruction, Scope((), first_time, last_time + 1))
        _ = self.all_visits.summary  # Finds all parents now, and not during the first request.
        self._aliases = _find_aliases(reconstruction)
        self._page_by_alias = {alias: page for page, alias in self._aliases.items()}

    @cached_property
    def sections(self) -> Labels:
        return label_sections(self.clickstream.pages, self.all_visits.reconstruction.views_per_page)

    def create_name_table(self) -> NameTable:
        return NameTable(self.clickstream, aliases=self._aliases)

    def get_original_name(self, display_name: str) -> str:
        """Return the page that was masked or truncated to `display_name`, or else `display_name` itself."""
        return self._page_by_alias.get(display_name, display_name)

    def list_original_names(self, display_names: Sequence[str]) -> list[str]:
        return [self.get_original_name(name) for name in display_names]

    def check_key(self, key: str) -> None:
        """Raise `UsageError` unless visits can be ranked by `key`."""
        if key not in (keys := list_keys(self.all_visits.reconstruction)):
            raise ChoiceError("key", key, keys)

    def resolve_pages(self, query: str) -> BoolArray:
        """Return a mask of the page IDs that match `query`: a display name, a pattern or a URL."""
        return resolve_pages(self.get_original_name(query), self.clickstream)

    def mask_error(self, error: UnknownPageError) -> UnknownPageError:
        """Return `error` with display names as its suggestions."""
        return type(error)(error.given, [self._aliases.get(page, page) for page in error.nearest])

    def select(self, query: ScopeQuery) -> Selection:
        """Return the visits that `query` selects."""
        return self._select_scope(self._parse_scope(query))

    def select_baseline(self, query: ScopeQuery) -> Selection | None:
        """Return the visits that `query.compare` names, or None if it is absent."""
        scope = self._parse_scope(query)
        match query.compare:
            case None:
                return None
            case "previous":
                if query.since is None:
                    raise UsageError(
                        "a comparison with the previous period needs a period: choose one with since"
                    )
                return self._select_scope(
                    scope._replace(start=self._find_previous_start(scope), end=scope.start)
                )
            case "others":
                if not scope.filters:
                    raise UsageError("a comparison with all other visits needs a filter")
                return self._select_scope(scope._replace(is_inverted=True))
            case cohort:
                # The cohort replaces the filters on its key, so that `device=mobile` is compared with desktops.
                filters = [
                    other
                    for other in scope.filters
                    if parse_condition(other).key != parse_condition(cohort).key
                ]
                return self._select_scope(scope._replace(filters=(*filters, cohort)))

    def _parse_scope(self, query: ScopeQuery) -> Scope:
        options = ReadOptions(
            since=query.since, until=query.until, timezone=self.clickstream.options.timezone
        )
        period, log_scope = ViewFilter.from_options(options), self.all_visits.scope
        start = period.since if query.since else min(log_scope.start, period.until - 1)
        end = period.until if query.until else max(log_scope.end, period.since + 1)
        return Scope(tuple(sorted(query.filter)), start, end)

    def _find_previous_start(self, scope: Scope) -> int:
        """Subtract the period's length in local time, so that days stay whole across a clock change."""
        zone = ZoneInfo(self.clickstream.options.timezone)
        start, end = ((_EPOCH + time * _MICROSECOND).astimezone(zone) for time in (scope.start, scope.end))
        if (length := end - start) >= start - datetime(2, 1, 1, tzinfo=UTC):
            raise UsageError("the period is too long to have a previous one")
        return (start - length - _EPOCH) // _MICROSECOND

    def _select_scope(self, scope: Scope) -> Selection:
        if scope == self.all_visits.scope:
            return self.all_visits
        return self._selections.get_or_create(scope, lambda: self._create_selection(scope))

    def _create_selection(self, scope: Scope) -> Selection:
        reconstruction = self.all_visits.reconstruction
        filter_masks = self._match_filters(scope.filters)

        def match_visits(part: Part) -> BoolArray:
            start_time = part.views.time[part.visits.offsets[:-1]]
            is_in_period: BoolArray = (start_time >= scope.start) & (start_time < scope.end)
            if filter_masks is None:
                return is_in_period
            mask = filter_masks[part.index]
            return is_in_period & (~mask if scope.is_inverted else mask)

        return Selection(reconstruction.select_visits(reconstruction.map_visits(match_visits)), scope)

    def _match_filters(self, filters: Sequence[str]) -> list[BoolArray] | None:
        conditions = [original for text in filters for original in self._unmask(parse_condition(text))]
        return VisitFilter(tuple(sorted(conditions))).compute_masks(self.all_visits.reconstruction)

    def _unmask(self, condition: Condition) -> list[Condition]:
        """Return the conditions on the log's own values that `condition`, on a displayed value, stands for."""
        key, value, reconstruction = condition.key, condition.value, self.all_visits.reconstruction
        # The keys for single visitors are excluded, since the explorer shows nothing that identifies one.
        check_attribute_key(reconstruction, key, ["page"])
        if key in PAGE_KEYS:
            return [condition._replace(value=self.get_original_name(value))]
        originals = reconstruction.attributes.get_values(key).dictionary.drop_nulls().cast(pl.String)
        displayed = format_values(originals)
        if not value or displayed.equals(originals):
            return [condition]
        if value not in displayed:  # The library's message would suggest unmasked values.
            raise UsageError(
                f"no {key} matches {value!r}; the nearest are {', '.join(suggest_names(value, displayed.unique()))}"
            )
        return [condition._replace(value=original) for original in originals.filter(displayed == value)]


def _find_aliases(reconstruction: Reconstruction) -> dict[str, str]:
    """Return the display name of each page that is masked or truncated."""
    clickstream = reconstruction.clickstream
    names, pages = NameTable(clickstream), clickstream.pages
    masked_pages = names.mask_names(pages)
    is_changed = (pages != masked_pages) | (pages.str.len_chars() > MAX_NAME_LENGTH)
    # A page that already has another's masked name keeps it, and the other gets a suffix.
    candidates = pl.DataFrame({"is_changed": is_changed, "page": pages}).filter(
        is_changed | pages.is_in(masked_pages.filter(is_changed).implode())
    )
    ordered_pages = candidates.sort("is_changed", "page")["page"]
    return dict(zip(ordered_pages, names.format_names(ordered_pages), strict=True))
