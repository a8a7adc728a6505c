"""Requests as hosting platforms log them. The layouts follow each vendor's reference."""

import json

HOST = "www.example.com"
_ENVOY_START = '[{iso}.000Z] "GET {target} HTTP/1.1" {status} - '
_ENVOY_END = '0 512 3 2 "{client}" "{agent}" "cc21d9b0-cf5c" "www.example.com" "10.0.2.1:80"'
_ISTIO_ADDRESSES = " outbound|80||web.default.svc.cluster.local 10.0.0.7:38902 10.0.0.7:8080 "
_HEROKU_PAIRS = (
    'at=info method=GET path="{target}" host=www.example.com request_id=6903a168-b79b fwd="{client}" '
    "dyno=web.1 connect=0ms service=3ms status={status} bytes=512 protocol=https"
)
_CLOUDFRONT_ROW = (
    "{date}\t{time_of_day}\tFRA56-P1\t512\t{client}\tGET\td111.cloudfront.net\t{double_escaped_path}\t{status}\t"
    "{referrer}\t{escaped_agent}\t{query}\t-\tHit\tid==\twww.example.com\thttps\t99\t0.003\t-\tTLSv1.3"
)
APP_SERVICE_ROW = (
    "{date} {time_of_day} SITE GET {path} {arr_query} 443 - {client} {plus_agent} - {referrer} www.example.com "
    "{status} 0 0 512 1386 3"
)
TEXT_TEMPLATES = {
    "envoy": _ENVOY_START + _ENVOY_END,
    "envoy with referrer": _ENVOY_START + _ENVOY_END.replace('"{agent}"', '"{referrer}" "{agent}"'),
    "istio": _ENVOY_START
    + 'via_upstream - "-" '
    + _ENVOY_END
    + _ISTIO_ADDRESSES
    + "10.0.0.1:51761 - default",
    "istio without forwarded-for": _ENVOY_START
    + 'via_upstream - "-" '
    + _ENVOY_END.replace("{client}", "-")
    + _ISTIO_ADDRESSES
    + "{client_and_port} - default",
    "istio 1.6": _ENVOY_START + '"-" "-" ' + _ENVOY_END + _ISTIO_ADDRESSES + "10.0.0.1:51761 - default",
    "heroku": "{iso}.000000+00:00 heroku[router]: " + _HEROKU_PAIRS,
    "heroku drain": "241 <158>1 {iso}.000000+00:00 host heroku router - " + _HEROKU_PAIRS,
    "heroku reordered": '{iso}+00:00 d.9173ea1f heroku router - - at=error code=H18 desc="a b=c" status={status} '
    'fwd="10.1.2.3, {client}" dyno= path={target} method=GET host=www.example.com',
    "logfmt": 'time={iso}Z level=info status={status} method=GET uri="{target}" remote_addr={client} '
    'referer="{bare_referrer}" user_agent="{agent}"',
    "bunny": "HIT|{status}|{epoch}000|512|390|{client}|{referrer}|https://www.example.com{target}|WA|{agent}|322b68|DE",
    "cloudfront plain": _CLOUDFRONT_ROW,
    "cloudfront v2 plain": "{epoch}\tE2EXAMPLE\t" + _CLOUDFRONT_ROW,
    "app service without header": APP_SERVICE_ROW,
}
FORMATS_WITHOUT_REFERRERS = (
    *(name for name in TEXT_TEMPLATES if name.startswith(("istio", "heroku"))),
    *("envoy", "istio json", "envoy gateway", "application gateway", "application gateway v1"),
)


def flatten_keys(document, prefix=""):
    """Return `document` with dotted keys in place of nesting."""
    flat = {}
    for key, value in document.items():
        flat |= flatten_keys(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def build_google_entry(request):
    return {
        "httpRequest": {
            "latency": "0.003s",
            **({"referer": request["bare_referrer"]} if request["bare_referrer"] else {}),
            "remoteIp": request["client"],
            "requestMethod": "GET",
            "requestUrl": f"https://{HOST}{request['target']}",
            "responseSize": "512",
            "serverIp": "10.0.0.9",
            "status": request["status"],
            "userAgent": request["agent"],
        },
        "receiveTimestamp": "2031-01-01T00:00:00Z",
        "resource": {"labels": {"url_map_name": "web"}, "type": "http_load_balancer"},
        "timestamp": request["iso"] + ".000000Z",
    }


def build_front_door_properties(request):
    return {
        "trackingReference": "20250310T120000Z-1",
        "httpMethod": "GET",
        "requestUri": f"https://{HOST}:443{request['target']}",
        "responseBytes": "512",
        "userAgent": request["agent"],
        "clientIp": request["client"],
        "socketIp": "203.0.113.99",
        "timeTaken": "0.003",
        "httpStatusCode": str(request["status"]),
        "referer": request["bare_referrer"],
        "originUrl": "https://origin.example.net:443/x",
    }


def build_app_service_properties(request):
    return {
        "CsMethod": "GET",
        "CsUriStem": request["path"],
        "CsUriQuery": request["arr_query"],
        "CIp": request["client"],
        "UserAgent": request["plus_agent"],
        "CsHost": HOST,
        "ScStatus": request["status"],
        "ScBytes": 512,
        "TimeTaken": 3,
        "Cookie": "-",
        "Referer": request["referrer"],
    }


def build_azure_record(request, category, properties):
    return {"time": request["iso"] + ".0000000Z", "category": category, "properties": properties}


def build_ecs_document(request):
    return {
        "@timestamp": request["iso"] + ".000Z",
        "message": "GET /original/line",
        "host": {"name": "web1"},
        "source": {"ip": request["client"], "geo": {"country_iso_code": "DE"}},
        "event": {"duration": 3_000_000},
        "http": {
            "request": {"method": "GET", "referrer": request["referrer"]},
            "response": {"status_code": request["status"], "body": {"bytes": 512}},
        },
        "url": {"path": request["path"], "query": request["query"], "domain": HOST},
        "user_agent": {"name": "Chrome", "original": request["agent"]},
    }


def build_envoy_entry(request, target_key, host_key, agent_key):
    return {
        "start_time": request["iso"] + ".000Z",
        "method": "GET",
        target_key: request["target"],
        "response_code": request["status"],
        "response_flags": "-",
        "bytes_sent": 512,
        "duration": 3,
        "x_forwarded_for": None,
        agent_key: request["agent"],
        host_key: HOST,
        "upstream_host": "10.0.2.1:80",
        "downstream_remote_address": request["client_and_port"],
    }


JSON_BUILDERS = {
    "google load balancer": build_google_entry,
    "cloud run": lambda request: build_google_entry(request) | {"textPayload": "The request was aborted"},
    "front door": lambda request: build_azure_record(
        request, "FrontDoorAccessLog", build_front_door_properties(request)
    ),
    "front door in log analytics": lambda request: {
        "TimeGenerated": request["iso"] + "Z",
        "Category": "FrontDoorAccessLog",
        **{f"{name}_s": value for name, value in build_front_door_properties(request).items()},
    },
    "application gateway": lambda request: {
        "timeStamp": request["iso"] + "+00:00",
        "category": "ApplicationGatewayAccessLog",
        "properties": {
            "clientIP": request["client"],
            "httpMethod": "GET",
            "originalRequestUriWithArgs": request["target"],
            "requestUri": "/rewritten",
            "userAgent": request["agent"],
            "httpStatus": request["status"],
            "serverStatus": "200",
            "originalHost": HOST,
            "host": "10.0.0.9:80",
        },
    },
    "application gateway v1": lambda request: build_azure_record(
        request,
        "ApplicationGatewayAccessLog",
        {
            "clientIP": request["client"],
            "httpMethod": "GET",
            "requestUri": request["path"],
            "requestQuery": "X-AzureApplicationGateway-CACHE-HIT=0&SERVER-ROUTED=10.0.0.9&SERVER-STATUS=200&"
            f"X-AzureApplicationGateway-LOG-ID={request['epoch']}&{request['query'].strip('-')}",
            "userAgent": request["plus_agent"],
            "httpStatus": request["status"],
            "host": HOST,
        },
    ),
    "app service": lambda request: build_azure_record(
        request, "AppServiceHTTPLogs", build_app_service_properties(request)
    ),
    "app service with a string": lambda request: build_azure_record(
        request, "AppServiceHTTPLogs", json.dumps(build_app_service_properties(request))
    ),
    "vercel": lambda request: {
        "timestamp": request["epoch"] * 1000 + 70,
        "source": "lambda",
        "host": "app-abc.vercel.app",
        "path": "/[slug]",
        "message": "GET /[slug]",
        "proxy": {
            "timestamp": request["epoch"] * 1000,
            "method": "GET",
            "host": HOST,
            "path": request["target"],
            "userAgent": [request["agent"]],
            "referer": request["bare_referrer"],
            "statusCode": request["status"],
            "clientIp": request["client"],
        },
    },
    "bunny json": lambda request: {
        "PullZoneId": 390,
        "Country": "DE",
        "RemoteIp": request["client"],
        "Timestamp": request["epoch"] * 1000,
        "Host": HOST,
        "PathAndQuery": request["target"],
        "Status": request["status"],
        "Referer": request["referrer"],
        "UserAgent": request["agent"],
    },
    "istio json": lambda request: build_envoy_entry(request, "path", "authority", "user_agent"),
    "envoy gateway": lambda request: build_envoy_entry(
        request, "x-envoy-origin-path", ":authority", "user-agent"
    ),
    "ecs": build_ecs_document,
    "ecs flat": lambda request: flatten_keys(build_ecs_document(request)),
    "ecs half flat": lambda request: {
        key: flatten_keys(value) if isinstance(value, dict) else value
        for key, value in build_ecs_document(request).items()
    },
    "ecs export": lambda request: {"_index": "logs", "_source": build_ecs_document(request)},
    "cloudfront v2": lambda request: {
        "timestamp(ms)": f"{request['epoch']}000",
        "date": request["date"],
        "c-ip": request["client"],
        "cs-method": "GET",
        "cs(Host)": "d111.cloudfront.net",
        "cs-uri-stem": request["double_escaped_path"],
        "cs-uri-query": request["query"],
        "sc-status": str(request["status"]),
        "cs(Referer)": request["referrer"],
        "cs(User-Agent)": request["escaped_agent"],
        "x-host-header": HOST,
    },
    "unlisted keys": lambda request: {
        "loggedAt": request["iso"] + "Z",
        "upstream_status": 200,
        "req": {
            "verb": "GET",
            "originalUrl": request["target"],
            "peerAddress": request["client"],
            "headers": {"referer": request["bare_referrer"], "browser": request["agent"]},
        },
        "res": {"bytes": 200, "statusCode": request["status"]},
    },
}
