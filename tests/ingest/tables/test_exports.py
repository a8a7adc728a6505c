"""The event exports of GA4, PostHog and Matomo, in the layouts that their documentation gives."""

import io
import json
from datetime import UTC, datetime

import polars as pl
import pytest

import footpath
from tests.tables import NOON

START = int(NOON.timestamp())
SITE, GOOGLE = "https://www.example.com", "https://www.google.com/"
# The visitor, seconds after noon, whether it is a page view, the URL and the referrer.
EVENTS = [
    ("a1", 0, True, f"{SITE}/?utm_source=x", GOOGLE),
    ("a1", 10, False, f"{SITE}/?utm_source=x", GOOGLE),
    ("a1", 20, True, f"{SITE}/pricing#plans", f"{SITE}/"),
    ("b2", 60, True, f"{SITE}/pricing", None),
]


def format_time(seconds, time_format="%Y-%m-%dT%H:%M:%S.000Z"):
    return datetime.fromtimestamp(START + seconds, UTC).strftime(time_format)


def encode_records(records, kind):
    if kind == "jsonl":
        return "\n".join(map(json.dumps, records)).encode()
    if kind in ("json", "api"):
        return json.dumps(
            records if kind == "json" else {"next": None, "results": records}, indent=2
        ).encode()
    if kind != "parquet":
        records = [
            {
                key: json.dumps(value) if isinstance(value, dict | list) else value
                for key, value in record.items()
            }
            for record in records
        ]
    table = pl.DataFrame(records)
    if "parquet" in kind:
        table.write_parquet(content := io.BytesIO())
        return content.getvalue()
    return table.write_csv().encode("utf-16" if kind == "utf-16" else "utf-8")


def check_views(logs, **options):
    traffic = footpath.read(logs, **options)
    views = traffic.views().select("visitor", pl.col("time").dt.epoch("s") - START, "page", "parent")
    assert views.rows() == [("a1", 0, "/", None), ("a1", 20, "/pricing", 0), ("b2", 60, "/pricing", None)]
    assert traffic.visits()["source"].to_list() == ["www.google.com", None]
    assert traffic._clickstream.drop_counts.dropped == {"other event": 1}


def make_ga4_records(events=EVENTS):
    return [
        {
            "event_date": "20250310",
            "event_timestamp": str((START + seconds) * 10**6),
            "event_name": "page_view" if is_view else "scroll",
            "event_params": [
                {"key": "ga_session_id", "value": {"string_value": None, "int_value": "1741608000"}},
                {"key": "page_location", "value": {"string_value": url, "int_value": None}},
                {"key": "page_referrer", "value": {"string_value": referrer, "int_value": None}},
            ][: 3 if referrer else 2],
            "user_id": None if seconds else "ann",
            "user_pseudo_id": visitor,
            "device": {"category": "desktop"},
        }
        for visitor, seconds, is_view, url, referrer in events
    ]


@pytest.mark.parametrize("kind", ["jsonl", "json", "parquet", "csv"])
def test_ga4_export(log, kind):
    check_views(log(encode_records(make_ga4_records(), kind)))


def test_ga4_frames():
    table = pl.DataFrame(make_ga4_records())
    check_views(table)
    check_views(table.to_pandas())


def test_flattened_ga4_export(log):
    rows = [
        f"{'page_view' if is_view else 'scroll'},{(START + seconds) * 10**6},,{visitor},{url},{referrer or ''}"
        for visitor, seconds, is_view, url, referrer in EVENTS
    ]
    check_views(log(["event_name,event_timestamp,user_id,user_pseudo_id,page_location,page_referrer", *rows]))


def test_ga4_batch_is_ordered_and_rows_without_a_visitor_are_counted(read):
    records = make_ga4_records(
        [(visitor, 0, True, f"{SITE}/{page}", None) for visitor, page in ["ab", "aa", "ac"]]
    )
    for record, index in zip(records, (2, 1, 3), strict=True):
        record["batch_event_index"] = index
    del records[2]["user_pseudo_id"]
    result = read(encode_records(records, "jsonl"))
    assert (result.pages, result.dropped) == (["/a", "/b"], {"no client": 1})


def make_posthog_records():
    return [
        {
            "event": "$pageview" if is_view else "$pageleave",
            "properties": {
                "$current_url": url,
                "$referrer": referrer or "$direct",
                "$raw_user_agent": "Mozilla/5.0",
            },
            "distinct_id": visitor,
            "timestamp": format_time(seconds),
            "created_at": format_time(9999),
        }
        for visitor, seconds, is_view, url, referrer in EVENTS
    ]


@pytest.mark.parametrize("kind", ["jsonl", "api", "parquet", "parquet with JSON text", "csv"])
def test_posthog_export(log, kind):
    check_views(log(encode_records(make_posthog_records(), kind)))


@pytest.mark.parametrize("prefix", ["", "*."])
def test_posthog_export_with_a_column_for_each_property(log, prefix):
    records = make_posthog_records()
    for record in records:
        record |= {f"properties.{key}": value for key, value in record.pop("properties").items()}
    check_views(log(encode_records([{prefix + key: row[key] for key in row} for row in records], "csv")))


def test_posthog_visit_continues_after_identify_and_an_inherited_referrer(log):
    records = make_posthog_records()
    for record in records[:3]:
        record["properties"] |= {"$referrer": GOOGLE, "$session_id": "s"}
    records[0]["distinct_id"] = records[1]["properties"]["$anon_distinct_id"] = "anonymous"
    records[1]["event"] = "$identify"
    check_views(log(encode_records(records, "jsonl")))


def make_matomo_visits():
    """Return visits of a site in UTC+2, to whose zone Matomo shifts the timestamps of actions."""
    return [
        {
            "idSite": 1,
            "idVisit": index,
            "visitIp": "203.0.113.0",
            "visitorId": events[0][0],
            "actionDetails": [
                {"type": "action" if is_view else "event", "url": url, "timestamp": START + seconds + 7200}
                for _, seconds, is_view, url, _ in events
            ],
            "firstActionTimestamp": START + events[0][1],
            "referrerUrl": events[0][4],
        }
        for index, events in enumerate([EVENTS[:3], EVENTS[3:]])
    ]


def test_matomo_visits_in_json(log):
    check_views(log(encode_records(make_matomo_visits(), "json")))


@pytest.mark.parametrize("template", ["actionDetails_{0}_{1}", "{1} (actionDetails {0})"])
def test_matomo_visits_in_csv(log, template):
    visits = make_matomo_visits()
    for visit in visits:
        for index, action in enumerate(visit.pop("actionDetails")):
            visit |= {template.format(index, key): value for key, value in action.items()}
    check_views(log(encode_records(visits, "utf-16")))


def test_matomo_log_tables(log, tmp_path):
    tables = {
        "log_link_visit_action": [
            {
                "idlink_va": index,
                "idvisitor": visitor,
                "idvisit": int(visitor[1]),
                "server_time": format_time(seconds, "%Y-%m-%d %H:%M:%S"),
                "idaction_url": index,
            }
            for index, (visitor, seconds, *_) in enumerate(EVENTS)
        ],
        "log_action": [
            {
                "idaction": index,
                "name": url.removeprefix("https://www."),
                "type": 1 if is_view else 10,
                "url_prefix": 3,
            }
            for index, (_, _, is_view, url, _) in enumerate(EVENTS)
        ],
        "log_visit": [
            {"idvisit": index, "idvisitor": visitor, "visit_first_action_time": "", "referer_url": referrer}
            for index, visitor, referrer in [(1, "a1", GOOGLE), (2, "b2", None)]
        ],
    }
    paths = [log(encode_records(records, "csv"), f"matomo/{name}.csv") for name, records in tables.items()]
    check_views(tmp_path / "matomo", timezone="Asia/Tokyo")
    actions, names, visits = map(pl.DataFrame, tables.values())
    check_views(visits.join(actions, "idvisit").join(names, left_on="idaction_url", right_on="idaction"))
    with pytest.raises(footpath.InputError, match="log_action table"):
        footpath.read(paths[0])
