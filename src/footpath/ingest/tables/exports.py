"""Gives the event exports of GA4, PostHog and Matomo the columns of a table of views."""

import re
from collections.abc import Sequence

import polars as pl

from footpath.ingest.tables.headers import index_names
from footpath.ingest.tables.raw import WITHHELD_REFERRER, RawTable
from footpath.runtime.errors import InputError

NESTED_COLUMNS = ("event_params", "properties", "actionDetails")
# Columns that identify a header even if it has no visitor, time or page.
SIGNATURE_COLUMNS = ("idaction", "url_prefix", "idvisit")

_GA4_ORDER = ("batch_page_id", "batch_ordering_id", "batch_event_index")
_POSTHOG_PROPERTIES = (
    "$current_url",
    "$pathname",
    "$referrer",
    "$prev_pageview_pathname",
    "$session_id",
    "$anon_distinct_id",
)
JSON_KEYS = (
    *NESTED_COLUMNS,
    *("event_name", "event_timestamp", "user_pseudo_id", "user_id", *_GA4_ORDER),
    *("event", "timestamp", "distinct_id"),
    *("visitorId", "referrerUrl", "firstActionTimestamp"),
)
_EXPORT_KEY = re.compile(r'"(?:event_params|actionDetails|\$current_url|\$pathname|\$lib)\\?"\s*:')
_GA4_PARAMETERS = pl.List(pl.Struct({"key": pl.String, "value": pl.Struct({"string_value": pl.String})}))
_MATOMO_ACTION_FIELDS = ("type", "url", "timestamp")
# The API writes `actionDetails_0_url`, and the visits log writes `url (actionDetails 0)`.
_MATOMO_ACTION_COLUMN = re.compile(r"(?i)actionDetails_(\d+)_(\w+)|(\w+) \(actionDetails (\d+)\)")
_MATOMO_URL_PREFIXES = {"0": "http://", "1": "http://www.", "2": "https://", "3": "https://www."}
_MATOMO_PAGE_TYPE = "1"  # Of `log_action.type`.
_UTC_OFFSET_STEP = 900  # Seconds.
_PAGE_VIEW, _OTHER_EVENT = "page_view", "other"
_ORIGIN = r"^[^/]*//[^/?#]*"


def has_export_keys(text: str) -> bool:
    """Return whether the JSON `text` has a key that only an event export has."""
    return bool(_EXPORT_KEY.search(text))


def convert_exports(tables: Sequence[RawTable]) -> list[RawTable]:
    """Return `tables` with each export converted, and Matomo's lookup tables joined to its table of actions."""
    action_names, visits, others = [], [], []
    for table in tables:
        indices = index_names(table.names)
        if "servertime" not in indices and {"idaction", "name", "type"} <= indices.keys():
            action_names.append(_select_strings(table, "idaction", "name", "type", "urlprefix"))
        elif "servertime" not in indices and {"idvisit", "visitfirstactiontime"} <= indices.keys():
            visits.append(_select_strings(table, "idvisit", "refererurl"))
        else:
            others.append(table)
    if not others:
        raise InputError(
            tables[0].label, "a Matomo database export also needs its log_link_visit_action table"
        )
    converted = []
    for table in others:
        try:
            converted.append(_convert_export(table, action_names, visits))
        except pl.exceptions.PolarsError:  # Its message would quote the cell.
            cause = f"a cell of {' or '.join(NESTED_COLUMNS)} does not have the layout of its export"
            raise InputError(table.label, cause) from None
    return converted


def _convert_export(
    table: RawTable, action_names: list[pl.DataFrame], visits: list[pl.DataFrame]
) -> RawTable:
    indices = index_names(table.names)
    has_properties = any(name.startswith("properties") for name in indices)
    if {"eventname", "eventparams"} <= indices.keys():
        table = _convert_ga4(table)
    elif {"event", "distinctid"} <= indices.keys() and (has_properties or "$current_url" in table.names):
        table = _convert_posthog(table)
    elif "actiondetails" in indices or any(map(_MATOMO_ACTION_COLUMN.fullmatch, table.names)):
        table = _convert_matomo_visits(table)
    elif {"idvisitor", "servertime"} <= indices.keys() and indices.keys() & {"idactionurl", "urlprefix"}:
        table = _convert_matomo_actions(table, action_names, visits)
    else:
        return table
    return table._replace(is_event_export=True)


def _select_strings(table: RawTable, *names: str) -> pl.DataFrame:
    """Return the columns with the normalized `names` as strings. One that `table` lacks is null."""
    indices = index_names(table.names)
    return pl.DataFrame({name: table.get_strings(indices.get(name)) for name in names})


def _decode_nested(table: RawTable, name: str, dtype: pl.DataType) -> pl.Series:
    """Return the column `name`, which is nested or JSON text, as `dtype`. Other fields are discarded."""
    index = index_names(table.names)[name]
    column = table.columns[index]
    if column.dtype.is_nested():
        text = column.to_frame("value").to_struct().struct.json_encode()
    else:
        text = table.get_strings(index)
        text = text.zip_with(text.str.contains(r"^[\[{]"), pl.Series(["null"]))  # Such as a repeated header.
        # BigQuery's console wraps a cell in an object whose key is the column's name.
        text = text.str.replace(rf'(?s)^\{{\s*"{table.names[index]}":(.*)\}}$', "$1")
        text = '{"value":' + text + "}"
    return text.str.json_decode(pl.Struct({"value": dtype})).struct.field("value")


def _convert_ga4(table: RawTable) -> RawTable:
    """The events of one batch share a timestamp, so the batch columns order them."""
    parameters = _decode_nested(table, "eventparams", _GA4_PARAMETERS)

    def get_parameter(key: str) -> pl.Series:
        matches = parameters.list.filter(pl.element().struct["key"] == key)
        return matches.list.first().struct["value"].struct["string_value"]

    columns = {"page": get_parameter("page_location"), "referrer": get_parameter("page_referrer")}
    if (index := index_names(table.names).get("userpseudoid")) is not None:
        columns["visitor"] = table.columns[index]
    order = _select_strings(table, *(name.replace("_", "") for name in _GA4_ORDER)).cast(
        pl.Int64, strict=False
    )
    rows = order.select(pl.arg_sort_by(order.columns, maintain_order=True)).to_series()
    return table.prepend_columns(columns).take_rows(rows)


def _convert_posthog(table: RawTable) -> RawTable:
    indices = index_names(table.names)
    if "properties" in indices:
        dtype = pl.Struct(dict.fromkeys(_POSTHOG_PROPERTIES, pl.String))
        events = _decode_nested(table, "properties", dtype).struct.unnest()
    else:  # The app's CSV has a column for each property.
        events = pl.DataFrame(
            table.get_strings(indices.get(f"properties{key}", indices.get(key))).alias(name)
            for key, name in zip(index_names(_POSTHOG_PROPERTIES), _POSTHOG_PROPERTIES, strict=True)
        )
    events = events.hstack(_select_strings(table, "event", "distinctid", "timestamp"))
    # `$identify` gives a visitor a new ID in the middle of a visit.
    aliases = events.filter(pl.col("event") == "$identify").drop_nulls(["$anon_distinct_id", "distinctid"])
    aliases = aliases.unique("$anon_distinct_id", keep="first")
    url, referrer = pl.col("$current_url"), pl.col("$referrer").replace(["$direct", ""], [None])
    # `$referrer` can stay that of the first page for a whole session, as it does in a single-page application.
    is_inherited = (referrer.shift().eq_missing(referrer) & (pl.int_range(pl.len()) > 0)).over(
        "$session_id", "event", order_by="timestamp"
    )
    is_internal = referrer.str.extract(_ORIGIN, 0).eq_missing(url.str.extract(_ORIGIN, 0))
    columns = events.select(
        visitor=pl.col("distinctid").replace(aliases["$anon_distinct_id"], aliases["distinctid"]),
        page=pl.coalesce(url, "$pathname"),
        referrer=pl.coalesce(
            url.str.extract(_ORIGIN, 0).fill_null("") + pl.col("$prev_pageview_pathname"),
            pl.when(pl.col("$session_id").is_null() | is_internal | ~is_inherited)
            .then(referrer)
            .otherwise(pl.lit(WITHHELD_REFERRER)),
        ),
    )
    if not columns["page"].count():  # Another column may hold the page.
        columns = columns.drop("page")
    return table.prepend_columns(columns.to_dict())


def _convert_matomo_visits(table: RawTable) -> RawTable:
    """Return a row for each action of the visits that `Live.getLastVisitsDetails` gives."""
    if "actiondetails" in index_names(table.names):
        dtype = pl.List(pl.Struct(dict.fromkeys(_MATOMO_ACTION_FIELDS, pl.String)))
        lists = _decode_nested(table, "actiondetails", dtype).to_frame("action").with_row_index("row")
        actions = lists.explode("action", empty_as_null=True).unnest("action")
    else:
        indices = {
            (int(match[1] or match[4]), (match[2] or match[3]).lower()): index
            for index, name in enumerate(table.names)
            if (match := _MATOMO_ACTION_COLUMN.fullmatch(name))
        }
        actions = pl.concat(
            pl.DataFrame(
                {name: table.get_strings(indices.get((number, name))) for name in _MATOMO_ACTION_FIELDS}
            )
            .with_row_index("row")
            .filter(pl.col("type").is_not_null() | (number == 0))
            for number in sorted({number for number, _ in indices})
        ).sort("row", maintain_order=True)
    visits = _select_strings(table, "visitorid", "referrerurl", "firstactiontimestamp")
    actions = actions.hstack(visits[actions["row"]])
    # An action's timestamp is shifted to the site's time zone, whereas `firstActionTimestamp` is in UTC.
    time, start = (
        pl.col(name).cast(pl.Float64, strict=False) for name in ("timestamp", "firstactiontimestamp")
    )
    utc_offset = ((time.min().over("row") - start) / _UTC_OFFSET_STEP).round() * _UTC_OFFSET_STEP
    is_page_view = pl.col("type").str.strip_chars().str.to_lowercase().eq_missing("action")
    columns = actions.select(
        visitor="visitorid",
        time=time - utc_offset.fill_null(0),
        page="url",
        referrer=pl.when(is_page_view.cum_sum().over("row") == 1)
        .then("referrerurl")
        .otherwise(pl.lit(WITHHELD_REFERRER)),
        event=pl.when(is_page_view).then(pl.lit(_PAGE_VIEW)).otherwise(pl.lit(_OTHER_EVENT)),
    )
    visit_columns = [index for index, name in enumerate(table.names) if "actiondetails" not in name.lower()]
    table = table._replace(
        names=[table.names[index] for index in visit_columns],
        columns=[table.columns[index] for index in visit_columns],
    )
    return table.take_rows(actions["row"]).prepend_columns(columns.to_dict())


def _convert_matomo_actions(
    table: RawTable, action_names: list[pl.DataFrame], visits: list[pl.DataFrame]
) -> RawTable:
    """Convert `log_link_visit_action`, which SQL may have joined to `log_action` and `log_visit` already."""
    indices = index_names(table.names)
    actions = _select_strings(
        table, "idvisit", "servertime", "idactionurl", "name", "type", "urlprefix", "refererurl"
    )
    if "name" not in indices:
        if not action_names:
            raise InputError(table.label, "its URLs are in Matomo's log_action table; name that file too")
        names = pl.concat(action_names).unique("idaction")
        actions = actions.drop("name", "type", "urlprefix").join(
            names, left_on="idactionurl", right_on="idaction", how="left", maintain_order="left"
        )
    if visits:
        referrers = pl.concat(visits).unique("idvisit")
        actions = actions.drop("refererurl").join(referrers, "idvisit", "left", maintain_order="left")
    prefix = pl.col("urlprefix").replace_strict(_MATOMO_URL_PREFIXES, default="")
    is_page_view = pl.col("type").eq_missing(_MATOMO_PAGE_TYPE) if actions["type"].count() else prefix != ""
    is_entry = is_page_view.cum_sum().over("idvisit", order_by="servertime") == 1
    columns = actions.select(
        page=prefix + pl.col("name"),
        referrer=pl.when(is_entry).then("refererurl").otherwise(pl.lit(WITHHELD_REFERRER)),
        event=pl.when(is_page_view).then(pl.lit(_PAGE_VIEW)).otherwise(pl.lit(_OTHER_EVENT)),
        # The database's times are in UTC, whatever `--timezone` says.
        time=pl.col("servertime").str.replace(r"(:\d\d(?:\.\d+)?)$", "${1}Z"),
    )
    if actions["servertime"].str.contains(r"[+-]\d\d:\d\d$").any():
        columns = columns.with_columns(time=actions["servertime"])
    return table.prepend_columns({"visitor": table.columns[indices["idvisitor"]], **columns.to_dict()})
