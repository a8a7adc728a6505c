"""The supported log formats, and every mapping from a server's own names to field names.

To support a format, add a `LogFormat` to `LOG_FORMATS`. The field names are those of `parsing.fields`, which
include `model.columns.OPTIONAL_FIELD_NAMES`.
"""

import re
from functools import partial

from footpath.ingest.formats.entries import (
    Escape,
    JsonEnvelope,
    LinePrefix,
    LineQuoting,
    LogFormat,
    build_key_map,
)
from footpath.ingest.formats.hosting import HOSTING_FORMATS
from footpath.ingest.formats.inference import infer_haproxy_template, infer_ncsa_template

# Header names are in lower case. The table applies to directives, W3C columns and JSON keys alike.
REQUEST_HEADERS = {
    "referer": "referrer",
    "referrer": "referrer",
    "user-agent": "agent",
    "host": "host",
    "x-forwarded-for": "forwarded",
    "cf-connecting-ip": "forwarded",
    "true-client-ip": "forwarded",
    "fastly-client-ip": "forwarded",
    "x-real-ip": "forwarded",
    "sec-purpose": "purpose",
    "x-sec-purpose": "purpose",  # Turbo's, because a script cannot set a `Sec-` header.
    "purpose": "purpose",
    "x-moz": "purpose",
    "sec-fetch-dest": "content",
    "cookie": "cookies",
    "cf-ipcountry": "country",
    "cloudfront-viewer-country": "country",
    "x-vercel-ip-country": "country",
}

# The letters of Apache's `LogFormat`, except times, request headers and cookies.
APACHE_DIRECTIVES = {
    "a": "client",
    "B": "size",
    "b": "size",
    "D": "response_us",
    "h": "client",
    "m": "method",
    "O": "size",
    "q": "query",
    "r": "request",
    "s": "status",
    "U": "target",
    "u": "user",
    "V": "host",
    "v": "host",
}
APACHE_RESPONSE_HEADERS = {"content-type": "content"}

# The variables of nginx's `log_format`, except request headers and cookies.
NGINX_VARIABLES = {
    "remote_addr": "client",
    "proxy_protocol_addr": "forwarded",
    "proxy_add_x_forwarded_for": "forwarded",
    "remote_user": "user",
    "time_local": "time:21",  # The minimum length includes the space before the offset.
    "time_iso8601": "time",
    "msec": "time",
    "request": "request",
    "request_method": "method",
    "request_uri": "target",
    "uri": "target",
    "document_uri": "target",
    "args": "query",
    "query_string": "query",
    "status": "status",
    "body_bytes_sent": "size",
    "bytes_sent": "size",
    "host": "host",
    "server_name": "host",
    "sent_http_content_type": "content",
    "uid_got": "user",
    "request_time": "response_s",
    "geoip_country_code": "country",
    "geoip2_data_country_code": "country",
}

# If a format has several directives for one field, these are used only where the others are empty: they give
# the proxy, the internal URL or status, the configured host name, or a size that includes headers.
FALLBACK_DIRECTIVES = {
    *("%{c}a", "%h", "%{c}h", "%s", "%<s", "%v", "%O", "%{content-type}o"),
    *("$uri", "$document_uri", "$server_name", "$bytes_sent", "$sent_http_content_type"),
}

W3C_LOCAL_TIME_COLUMN = "time-local"
_W3C_COLUMNS = {
    "date": "date",
    "time": "time",
    "date-local": "date",
    W3C_LOCAL_TIME_COLUMN: "time",
    "c-ip": "client",
    "cs-username": "user",
    "cs-method": "method",
    "cs-uri-stem": "target",
    "cs-uri": "target",
    "cs-uri-query": "query",
    "sc-status": "status",
    "c-status": "status",
    "sc-bytes": "size",
    "sc-content-type": "content",
    "cs-host": "host",
    "s-xff": "forwarded",
}
_CLOUDFRONT_COLUMNS = {
    "x-host-header": "host",
    "timestamp(ms)": "time",
    "timestamp": "time",
    "time-taken": "response_s",
    "c-country": "country",
}
_CLOUDFRONT_KEYS = (  # The keys are the W3C column names.
    *_W3C_COLUMNS.items(),
    *_CLOUDFRONT_COLUMNS.items(),
    *((f"cs({header})", field_name) for header, field_name in REQUEST_HEADERS.items()),
    *REQUEST_HEADERS.items(),
)
_CLOUDFRONT_ROW = (
    "${date} ${time} ${_} ${size} ${client} ${method} ${host} ${target} ${status} ${referrer} ${agent} "
    "${query}${optional} ${cookies} ${_} ${_} ${host} ${_} ${_} ${response_s} ${forwarded} "
)

# Common is Combined without its optional end.
_NCSA_SUFFIX = '[${time}] "${request}" ${status} ${size}${optional} "${referrer}" "${agent}"'
_ELB_TEMPLATE = (
    "${time} ${_} ${client_and_port} ${_} ${_} ${response_s} ${_} ${status} ${_} ${_} ${size} "
    '"${request}"${optional} "${agent}"'
)
_HAPROXY_PREFIX = "${client_and_port} [${time}] ${_} ${_} ${response_ms} ${status} ${size} "
_PROXY_MANAGER_SUFFIX = (
    '${status} - ${method} ${_} ${host} "${target}" [Client ${client}] [Length ${size}] '
    '${any}] "${agent}" "${referrer}"'
)
_IIS_REQUEST = "${method} ${target} ${query} ${_} ${user} ${client}"
# IIS's default columns, with and without the referrer. They are also tried after any `#Fields` line.
W3C_FALLBACK_TEMPLATES = (
    "${date} ${time} ${_} "
    + _IIS_REQUEST
    + " ${agent} ${referrer} ${status}${optional} ${_} ${_} ${_} ${forwarded}",
    "${date} ${time} ${_} " + _IIS_REQUEST + " ${agent} ${status}",
)

# Earlier entries take precedence, for templates and for JSON keys.
LOG_FORMATS = (
    LogFormat(
        name="combined",
        aliases=("common",),
        templates=("${client} - ${user} " + _NCSA_SUFFIX,),
        infer_template=infer_ncsa_template,
    ),
    LogFormat(
        name="vhost_combined",
        templates=(
            '"${forwarded}" ${client} - ${user} ' + _NCSA_SUFFIX,
            "${host} ${client} - ${user} " + _NCSA_SUFFIX,
            "${host} ${forwarded} ${client} - ${user} " + _NCSA_SUFFIX,
            "${forwarded} ${client} - ${user} " + _NCSA_SUFFIX,
            "${client} ${host} ${_} " + _NCSA_SUFFIX,
        ),
    ),
    LogFormat(name="ingress-nginx"),  # Combined with additional columns, which are inferred.
    LogFormat(name="alb", templates=("${_} " + _ELB_TEMPLATE,)),
    LogFormat(name="elb", templates=(_ELB_TEMPLATE,)),
    LogFormat(
        name="s3",
        templates=(
            '${_} ${host} [${time}] ${client} ${_} ${_} ${_} ${_} "${request}" ${status} '
            '${_} ${size} ${_} ${response_ms} ${_} "${referrer}" "${agent}"',
        ),
    ),
    LogFormat(
        name="haproxy",
        templates=(
            _HAPROXY_PREFIX + '${any} "${request}"',
            '${client_and_port} [${time}] ${_} ${_} ${host} ${_} ${status} ${size} ${any} "${request}"',
        ),
        infer_template=partial(infer_haproxy_template, _HAPROXY_PREFIX),
        has_local_time=True,
    ),
    LogFormat(
        name="nginx-proxy-manager",
        templates=("[${time}] ${_} ${list} " + _PROXY_MANAGER_SUFFIX, "[${time}] " + _PROXY_MANAGER_SUFFIX),
    ),
    LogFormat(name="w3c", w3c_columns=_W3C_COLUMNS, w3c_superseded_columns={"cs-uri": "cs-uri-stem"}),
    LogFormat(
        name="cloudfront",
        signature=r'"cs[-_]uri[-_]stem"|:\d\d\s[A-Z]{3}\d+(?:-[A-Z]\d+)?\s\d+\s[\da-f.:]+\s',
        templates=tuple(  # The default columns without a header. Version 2 may start with two more.
            (prefix + _CLOUDFRONT_ROW).replace(" ", separator)
            for separator in "\t "
            for prefix in ("", "${_} ${_} ")
        ),
        json_keys=(  # Parquet and Athena spell the names with underscores.
            *_CLOUDFRONT_KEYS,
            *((re.sub(r"[-(]", "_", key).rstrip(")"), field_name) for key, field_name in _CLOUDFRONT_KEYS),
        ),
        follows_headers=True,
        w3c_signature="x-edge-location",
        w3c_columns=_CLOUDFRONT_COLUMNS,
        w3c_superseded_columns={
            "cs(host)": "x-host-header",  # `cs(Host)` is the distribution's domain.
            "timestamp": "time",
            "timestamp(ms)": "time",
        },
        w3c_separator="\t",
        escapes=tuple(Escape(field_name, b"%25", b"%") for field_name in ("target", "query", "referrer")),
    ),
    LogFormat(
        name="iis",
        templates=(  # For rows without their `#Fields` line. The last template has all of IIS's columns.
            *W3C_FALLBACK_TEMPLATES,
            "${date} ${time} ${_} ${_} ${_} "
            + _IIS_REQUEST
            + " ${_} ${agent} ${cookies} ${referrer} ${host} ${status}"
            + "${optional} ${_} ${_} ${size} ${_} ${response_ms} ${forwarded}",
        ),
        w3c_signature="sc-substatus",
        w3c_columns={"time-taken": "response_ms"},  # The W3C draft and CloudFront have seconds.
        follows_headers=True,
        escapes=(Escape("target", b"+", b" "),),
    ),
    LogFormat(
        name="caddy",
        json_keys=build_key_map(
            client="request.client_ip request.remote_ip",
            time="ts",
            method="request.method",
            target="request.uri",
            host="request.host",
            size="size",
        ),
        json_header_prefixes=("request.headers.",),
        json_marker=r'"resp_headers"|"http\.log\.access',
        json_marked_keys=build_key_map(response_s="duration"),
        json_fallback_keys=build_key_map(
            client="request.remote_addr", status="status", content="resp_headers.Content-Type"
        ),
    ),
    LogFormat(
        name="traefik",  # Its text format is Combined with additional columns, which are inferred.
        json_keys=build_key_map(
            client="ClientHost",
            time="StartUTC StartLocal",
            method="RequestMethod",
            target="RequestPath",
            status="DownstreamStatus",
            size="DownstreamContentSize",
            host="RequestHost",
        ),
        json_header_prefixes=("request_",),
        json_marker='"DownstreamStatus"',
        json_marked_keys=build_key_map(response_ns="Duration"),
        json_fallback_keys=build_key_map(client="ClientAddr", content="downstream_Content-Type"),
    ),
    LogFormat(
        name="cloudflare",
        json_keys=build_key_map(
            client="ClientIP",
            time="EdgeStartTimestamp",
            method="ClientRequestMethod",
            target="ClientRequestURI ClientRequestPath",
            status="EdgeResponseStatus",
            size="EdgeResponseBodyBytes EdgeResponseBytes",
            host="ClientRequestHost",
            referrer="ClientRequestReferer",
            agent="ClientRequestUserAgent",
            response_ms="EdgeTimeToFirstByteMs",
            country="ClientCountry",
        ),
        json_header_prefixes=("RequestHeaders.",),
        json_fallback_keys=build_key_map(time="EdgeEndTimestamp", content="EdgeResponseContentType"),
    ),
    LogFormat(
        name="json",  # The names of nginx's variables, and their common synonyms.
        json_keys=build_key_map(
            client="remote_addr client_ip remote_ip",
            time="time_iso8601 time_local msec timestamp @timestamp time datetime date",
            method="request_method method http_method",
            target="request_uri url uri path",
            request="request request_line",
            query="args query_string query",
            status="status status_code statusCode response_status response_code http_status code",
            size="body_bytes_sent bytes_sent response_size response_bytes bytes",
            host="http_host vhost host server_name",
            agent="useragent agent ua",
            user="user_id ClientUsername remote_user user",
            forwarded="forwarded_for xff",
            response_s="request_time",
            response_ms="response_ms response_time_ms request_time_ms duration_ms",
            country="country country_code geoip_country_code geoip2_data_country_code",
        ),
        json_header_prefixes=("http_", ""),
        json_fallback_keys=build_key_map(
            client="remoteAddr remote_address remoteIP ip client remote", content="sent_http_content_type"
        ),
    ),
    *HOSTING_FORMATS,
)

# A line may have several prefixes, in this order.
LINE_PREFIXES = (
    LinePrefix("Windows drive", r"[A-Za-z]:(?=\\)", "${_}:"),
    LinePrefix(
        "grep -H",  # Not an IP address, a timestamp, or a host with its port.
        r"(?![\da-fA-F]*:|[\d.]+:|\d{4}-\d\d-\d\dT\d\d:|\d+/\w+/\d{4}:|<)"
        r'(?:[^\s:"\[{|]+|[^:"\[{|]*log[^\s:"|]*|\(standard input\)):(?!\d{1,5}[\s|,;]|//|\s)',
        "${_}:",
    ),
    LinePrefix("grep -n", r"(?![23]\d{3}:[\da-f]*:[\da-f:]*[\s,]|\d\d:\d\d:\d\d[\s.,|])\d{1,9}:", "${_}:"),
    LinePrefix("cat -n", r"\d{1,8}\t", "${_}\t"),
    LinePrefix("kubectl logs --prefix", r"\[pod/\S+\] ", "${_} "),
    LinePrefix("syslog over TCP (RFC 6587)", r"\d+ (?=<\d+>)", "${_} "),
    LinePrefix("Docker Compose", r"(?:\x1b?\[[0-9;]*m)*[\w.-]+\s*\|(?:\x1b\[[0-9;]*m)* ", "${_}|${_} "),
    LinePrefix("syslog (RFC 5424)", r"<\d+>1 (?:\S+ ){5}- ", "${_} " * 7),
    LinePrefix("syslog with structured data", r"<\d+>1 (?:\S+ ){5}\[.*?\] ", "${_} " * 6 + "[${any}] "),
    LinePrefix(
        "syslog (RFC 3164)",
        r"(?:<\d+>)?(?:[A-Z][a-z]{2} [ \d]\d [\d:.]+|\d{4}-\d\d-\d\dT\S+) (?:\S+ )?[\w./@-]+(?:\[[\w.-]+\])?: ",
        "${any}: ",
    ),
    LinePrefix("Kubernetes", r"\d{4}-\d\d-\d\dT\S+ std(?:out|err) F ", "${_} " * 3),
    LinePrefix("docker logs --timestamps", r"\d{4}-\d\d-\d\dT[\d:]+\.\d{9}Z ", "${_} "),
)

JSON_ENVELOPES = (
    JsonEnvelope("Docker json-file, Fluent Bit", r'"log"\s*:\s*"', "log"),
    JsonEnvelope("journald, CloudWatch Logs, Filebeat", r'"(?:MESSAGE|message)"\s*:\s*"', "message"),
    JsonEnvelope("Google Cloud Logging", r'"textPayload"\s*:', "textPayload"),
    JsonEnvelope("Azure console logs", r'"resultDescription"\s*:', "resultDescription"),
)

LINE_QUOTINGS = (
    LineQuoting("CSV", r'"(?:[^"]*"")+[^"]*"$', doubles_quotes=True),
    LineQuoting("JSON string", r'"(?:[^"\\]|\\.)*"$', doubles_quotes=False),
)

# The key of the array in which a service delivers a batch of JSON records.
JSON_BATCH_KEYS = ("records", "Records", "data", "entries", "events", "logs", "value")
