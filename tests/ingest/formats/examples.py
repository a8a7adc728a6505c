"""One sequence of requests, written in every supported format."""

import json
from datetime import timedelta

from tests.ingest.formats import hosting_examples
from tests.logs import SITE, USER_AGENT
from tests.tables import NOON

# Client, seconds after noon, target, referrer and status.
REQUESTS = [
    ("198.51.100.7", 0, "/a?utm_source=x", "https://www.google.com/", 200),
    ("198.51.100.7", 1, "/s.css", SITE + "/a", 200),
    ("2001:db8::7", 5, "/caf%C3%A9?p=12", "", 200),
    ("198.51.100.7", 30, "/b", SITE + "/a", 200),
    ("198.51.100.7", 40, "/gone", SITE + "/b", 404),
    ("198.51.100.7", 50, "/c", SITE + "/a", 304),
]
EXPECTED_PAGES = ["/a", "/b", "/c", "/caf%C3%A9?p=12"]
HOST = hosting_examples.HOST
LINE_NUMBER = "424242"  # In a wrapper's prefix.
NCSA_SUFFIX = '[{common_time} +0000] "GET {target} HTTP/1.1" {status} 512 "{referrer}" "{agent}"'
ELB_TEMPLATE = '{iso}.000000Z app/lb/50dc {client}:2817 10.0.0.1:80 0.000 0.001 0.000 {status} {status} 34 366 "GET https://www.example.com:443{target} HTTP/1.1" "{agent}" - -'  # noqa: E501
TEXT_TEMPLATES = {
    "combined": "{client} - - " + NCSA_SUFFIX,
    "vhost": "www.example.com:443 {client} - - " + NCSA_SUFFIX,
    "nginx main": "10.0.0.5 - - " + NCSA_SUFFIX + ' "{client}"',
    "timings": "{client} - - " + NCSA_SUFFIX + ' rt=0.004 uct="0.001" host=www.example.com',
    "traefik": "{client} - - " + NCSA_SUFFIX + ' 7 "web@docker" "http://172.17.0.3:80" 2ms',
    "ingress": "{client} - - "
    + NCSA_SUFFIX
    + " 489 0.003 [default-web-8080] [] 172.17.0.5:8080 59 0.003 200 529a00",
    "proxy manager": '[{common_time} +0000] - {status} {status} - GET https www.example.com "{target}" '
    "[Client {client}] "
    '[Length 512] [Gzip -] [Sent-to 192.0.2.50] "{agent}" "{referrer}"',
    "s3": "79a59df9 www.example.com [{common_time} +0000] {client} - 3E57427F WEBSITE.GET.OBJECT key "
    '"GET {target} HTTP/1.1" '
    '{status} - 512 512 7 6 "{referrer}" "{agent}" - s9lzHY= - - - www.example.com -',
    "alb": "https "
    + ELB_TEMPLATE
    + ' arn:aws:x "Root=1-58" "www.example.com" "-" 0 {iso}Z "forward" "-" "-"',
    "elb": ELB_TEMPLATE,
    "haproxy": "{client}:33317 [{common_time}.000] http-in static/srv1 10/0/30/69/109 {status} "
    "2750 - - ---- 1/1/1/1/0 0/0 "
    '"GET {target} HTTP/1.1"',
    "haproxy with headers": "{client}:33317 [{common_time}.000] http-in static/srv1 10/0/30/69/109 {status} "
    "2750 - - ---- "
    '1/1/1/1/0 0/0 {{www.example.com|{bare_referrer}|{agent}}} "GET {target} HTTP/1.1"',
    "referrer without quotes": "{client} - - " + NCSA_SUFFIX.replace('"{referrer}"', "{referrer}"),
    "agent without quotes": "{client} - - "
    + NCSA_SUFFIX.replace('"{referrer}" "{agent}"', "{referrer} {agent}"),
    "host and client": "www.example.com {client} " + NCSA_SUFFIX,
    "client and host": "{client} www.example.com " + NCSA_SUFFIX,
    **hosting_examples.TEXT_TEMPLATES,
}
FORMATS_WITHOUT_REFERRERS = ("alb", "elb", "haproxy", *hosting_examples.FORMATS_WITHOUT_REFERRERS)
W3C_TEMPLATES = {
    "iis": (
        "date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent) cs(Referer) "
        "sc-status sc-substatus sc-win32-status time-taken",
        "{date} {time_of_day} 10.0.0.1 GET {path} {query} 443 - {client} {plus_agent} {referrer} {status} 0 0 15",
    ),
    "cloudfront": (
        "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) "
        "cs(User-Agent) cs-uri-query cs(Cookie) x-host-header",
        "{date}\t{time_of_day}\tLAX1\t392\t{client}\tGET\td111.cloudfront.net\t{double_escaped_path}\t{status}\t{referrer}\t{escaped_agent}\t"
        "{query}\t-\twww.example.com",
    ),
    "app service w3c": (
        "date time s-sitename cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent) "
        "cs(Cookie) cs(Referer) cs-host sc-status sc-substatus sc-win32-status sc-bytes cs-bytes time-taken",
        hosting_examples.APP_SERVICE_ROW,
    ),
    "cloudfront v2 w3c": (
        "timestamp(ms) x-edge-location c-ip cs-method cs-uri-stem cs-uri-query sc-status cs(Referer) cs(User-Agent)",
        "{epoch}000\tLAX1\t{client}\tGET\t{double_escaped_path}\t{query}\t{status}\t{referrer}\t{escaped_agent}",
    ),
}
JSON_BUILDERS = {
    "caddy": lambda request: {
        "level": "info",
        "ts": request["epoch"] + 0.0,
        "logger": "http.log.access",
        "request": {
            "remote_ip": "10.0.0.5",
            "client_ip": request["client"],
            "method": "GET",
            "host": HOST,
            "uri": request["target"],
            "headers": {
                "User-Agent": [USER_AGENT],
                **({"Referer": [request["referrer"]]} if request["bare_referrer"] else {}),
            },
        },
        "status": request["status"],
        "resp_headers": {"Server": ["Caddy"], "Content-Type": ["text/html; charset=utf-8"]},
    },
    "traefik": lambda request: {
        "ClientAddr": "10.0.0.5:4711",
        "ClientHost": request["client"],
        "DownstreamStatus": request["status"],
        "OriginStatus": 0,
        "RequestHost": HOST,
        "RequestMethod": "GET",
        "RequestPath": request["target"],
        "StartUTC": request["iso"] + ".000000001Z",
        "request_Referer": request["bare_referrer"],
        "request_User-Agent": USER_AGENT,
        "time": "2031-01-01T00:00:00Z",
    },
    "nginx": lambda request: {
        "time_local": request["common_time"] + " +0000",
        "remote_addr": request["client"],
        "request": f"GET {request['target']} HTTP/1.1",
        "status": str(request["status"]),
        "http_referer": request["bare_referrer"],
        "http_user_agent": USER_AGENT + ' "é"',
    },
    "cloudflare": lambda request: {
        "ClientIP": request["client"],
        "ClientRequestHost": HOST,
        "ClientRequestMethod": "GET",
        "ClientRequestReferer": request["bare_referrer"],
        "ClientRequestURI": request["target"],
        "ClientRequestUserAgent": USER_AGENT,
        "EdgeResponseStatus": request["status"],
        "EdgeStartTimestamp": request["epoch"] * 10**9,
    },
    **hosting_examples.JSON_BUILDERS,
}
FORMAT_NAMES = [*TEXT_TEMPLATES, *W3C_TEMPLATES, *(f"json: {name}" for name in JSON_BUILDERS)]
FORMATS_WITHOUT_REFERRERS += tuple(f"json: {name}" for name in FORMATS_WITHOUT_REFERRERS)
WRAPPERS = {
    "bare": lambda line: line,
    "syslog": lambda line: f"Mar 10 12:00:02 192.0.2.200 nginx[7]: {line}",
    "rsyslog": lambda line: f"2025-03-10T12:00:02.123456+00:00 web1 nginx: {line}",
    "compose": lambda line: f"\x1b[36mweb.1  |\x1b[0m {line}",
    "docker": lambda line: json.dumps(
        {"log": line + "\n", "stream": "stdout", "time": "2031-01-01T00:00:00Z"}
    ),
    "kubernetes": lambda line: f"2031-01-01T00:00:00.123456789Z stdout F {line}",
    "kubectl": lambda line: f"[pod/web-7d4b9/nginx] {line}",
    "rfc 5424": lambda line: f'99 <190>1 2025-03-10T12:00:02Z web1 nginx 7 - [a@1 b="c"] {line}',
    "journald": lambda line: json.dumps(
        {"__REALTIME_TIMESTAMP": "1924992000000000", "_EXE": "/usr/sbin/nginx", "MESSAGE": line}
    ),
    "cloudwatch": lambda line: json.dumps({"timestamp": 1924992000000, "message": line}),
    "cloud logging": lambda line: json.dumps({"textPayload": line, "timestamp": "2031-01-01T00:00:00Z"}),
    "grep -n": lambda line: f"{LINE_NUMBER}:{line}",
    "grep -H": lambda line: f"/var/log/nginx/access.log.1:{line}",
    "grep -Hn": lambda line: f"C:\\my logs\\access.log:{LINE_NUMBER}:{line}",
    "cat -n": lambda line: f"    {LINE_NUMBER}\t{line}",
    "csv quoting": lambda line: '"' + line.replace('"', '""') + '"',
    "json quoting": lambda line: json.dumps(line, ensure_ascii=False),
}


def iter_requests(requests=REQUESTS, agent=USER_AGENT):
    """Yield the values of each request, in each notation that a template uses."""
    for client, seconds, target, referrer, status in requests:
        time = NOON + timedelta(seconds=seconds)
        path, _, query = target.partition("?")
        yield {
            "client": client,
            "client_and_port": f"[{client}]:{50000 + seconds}"
            if ":" in client
            else f"{client}:{50000 + seconds}",
            "arr_query": f"{query}&X-ARR-LOG-ID=aa4d225f-{seconds}".lstrip("&"),
            "target": target,
            "status": status,
            "path": path,
            "double_escaped_path": path.replace("%", "%25"),
            "query": query or "-",
            "referrer": referrer or "-",
            "bare_referrer": referrer,
            "agent": agent,
            "plus_agent": agent.replace(" ", "+"),
            "escaped_agent": agent.replace(" ", "%20"),
            "common_time": f"{time:%d/%b/%Y:%H:%M:%S}",
            "iso": f"{time:%Y-%m-%dT%H:%M:%S}",
            "date": f"{time:%Y-%m-%d}",
            "time_of_day": f"{time:%H:%M:%S}",
            "epoch": int(time.timestamp()),
        }


def render_lines(template):
    return [template.format(**request) for request in iter_requests()]


def render_log(name, requests=REQUESTS, agent=USER_AGENT):
    """Return the lines of `requests` in the format `name`, one of `FORMAT_NAMES`."""
    values = list(iter_requests(requests, agent))
    if name.startswith("json: "):
        return [json.dumps(JSON_BUILDERS[name.removeprefix("json: ")](request)) for request in values]
    header, template = W3C_TEMPLATES.get(name) or (None, TEXT_TEMPLATES[name])
    return [f"#Fields: {header}"] * bool(header) + [template.format(**request) for request in values]


def render_json_lines(name):
    return [json.dumps(JSON_BUILDERS[name](request)) for request in iter_requests()]


def assert_example_views(result, has_referrers=True):
    assert result.pages == EXPECTED_PAGES
    assert [(time - NOON).total_seconds() for time in result.views["time"]] == [0, 30, 50, 5]
    assert result.views["address"].to_list() == ["198.51.100.7"] * 3 + ["2001:db8::7"]
    assert result.views["parent"].to_list() == ([None, 0, 0, None] if has_referrers else [None] * 4)
    assert (result.dropped["asset"], result.dropped["error"]) == (1, 1)
