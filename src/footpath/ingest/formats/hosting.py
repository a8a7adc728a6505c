"""The registry's entries for hosting platforms, CDNs, service proxies and log schemas."""

from footpath.ingest.formats.entries import Escape, KeyMap, LogFormat, build_key_map, prefix_keys
from footpath.ingest.formats.inference import infer_envoy_template


def _build_azure_keys(**names: str) -> KeyMap:
    """Return the keys for properties as diagnostic settings write them, and as Log Analytics exports them."""
    keys = build_key_map(**names)
    return (
        *build_key_map(time="time timeStamp TimeGenerated", embedded="properties"),
        *prefix_keys(keys, "properties.", ""),
        *((name + type_suffix, field_name) for name, field_name in keys for type_suffix in ("_s", "_d")),
    )


_ENVOY_START = '[${time}] "${request}" ${status} ${_} '
_ENVOY_END = '${_} ${size} ${response_ms} ${_} "${forwarded}" "${agent}" "${_}" "${host}"'
_ISTIO_END = _ENVOY_END + '${optional} "${_}" ${_} ${_} ${_} ${client}'
_ECS_KEYS = build_key_map(
    client="client.ip source.ip client.address source.address",
    time="@timestamp",
    method="http.request.method",
    target="url.original url.full url.path",
    query="url.query",
    status="http.response.status_code",
    size="http.response.body.bytes http.response.bytes",
    host="url.domain destination.domain",
    referrer="http.request.referrer",
    agent="user_agent.original",
    user="user.name",
    forwarded="network.forwarded_ip",
    content="http.response.mime_type",
    response_ns="event.duration",
    country="client.geo.country_iso_code source.geo.country_iso_code",
)

HOSTING_FORMATS = (
    LogFormat(
        name="google-cloud",  # Cloud Logging's `LogEntry`. App Engine has a payload of its own.
        aliases=("gcp", "cloud-run"),
        signature=r'"http_?[rR]equest(?:"\s*:\s*\{|\.)|appengine\.logging\.v1\.RequestLog',
        json_keys=build_key_map(
            client="httpRequest.remoteIp http_request.remote_ip protoPayload.ip",
            time="timestamp time",
            method="httpRequest.requestMethod http_request.request_method protoPayload.method",
            target="httpRequest.requestUrl http_request.request_url protoPayload.resource",
            status="httpRequest.status http_request.status protoPayload.status",
            size="httpRequest.responseSize http_request.response_size protoPayload.responseSize",
            host="protoPayload.host",
            response_s="httpRequest.latency http_request.latency protoPayload.latency",
            country="jsonPayload.securityPolicyRequestData.remoteIpInfo.regionCode",
            referrer="httpRequest.referer http_request.referer protoPayload.referrer",
            agent="httpRequest.userAgent http_request.user_agent protoPayload.userAgent",
        ),
        requires_status=True,
    ),
    LogFormat(
        name="azure-front-door",
        signature=r'(?i)FrontDoor\w*Log|AzureCdnAccessLog|"trackingReference|"properties".*"httpStatusCode\\?"',
        json_keys=_build_azure_keys(
            client="clientIp socketIp",
            method="httpMethod",
            target="requestUri",
            status="httpStatusCode httpStatusDetails",
            size="responseBytes",
            response_s="timeTaken",
            referrer="referer referrer",
            agent="userAgent",
        ),
        requires_status=True,  # The firewall logs the same requests without one.
    ),
    LogFormat(
        name="azure-application-gateway",
        signature=r'(?i)ApplicationGateway(?:Access|Firewall)|AG[WC]AccessLogs|"originalRequestUriWithArgs|'
        r'TrafficControllerAccessLog|"properties".*"httpStatus\\?"',
        json_keys=_build_azure_keys(
            client="clientIp",
            method="httpMethod",
            target="originalRequestUriWithArgs requestUri",
            query="requestQuery",
            status="httpStatus httpStatusCode",
            size="sentBytes responseBodyBytes",
            host="originalHost host hostName",
            referrer="referer referrer",
            agent="userAgent",
        ),
        json_marker='(?i)"originalRequestUriWithArgs',  # Only version 2 logs its duration in seconds.
        json_marked_keys=build_key_map(response_s="properties.timeTaken timeTaken timeTaken_d"),
        requires_status=True,
    ),
    LogFormat(
        name="azure-app-service",
        signature=r'(?i:"CsUriStem\\?")|^[\d-]{10} [\d:]{8} \S+ [A-Z]+ \S+ \S+ \d+(?: \S+){6}(?: \d+){6}$',
        templates=(  # For W3C rows without their `#Fields` line, as the log stream gives them.
            "${date} ${time} ${_} ${method} ${target} ${query} ${_} ${user} ${client} ${agent} ${cookies} "
            "${referrer} ${host} ${status} ${_} ${_} ${size} ${_} ${response_ms}",
        ),
        follows_headers=True,
        escapes=(Escape("target", b"+", b" "),),
        json_keys=_build_azure_keys(
            client="CIp",
            method="CsMethod",
            target="CsUriStem",
            query="CsUriQuery",
            status="ScStatus",
            size="ScBytes",
            response_ms="TimeTaken",
            host="CsHost",
            referrer="Referer",
            agent="UserAgent",
            user="CsUsername",
            cookies="Cookie",
        ),
        requires_status=True,
    ),
    LogFormat(
        name="vercel",  # Outside `proxy`, the path and host are those of the function that answered.
        signature=r'"proxy"\s*:\s*\{.*"(?:clientIp|userAgent)"|"proxy\.clientIp"',
        json_keys=build_key_map(
            client="proxy.clientIp",
            time="proxy.timestamp timestamp",
            method="proxy.method",
            target="proxy.path",
            status="proxy.statusCode statusCode",
            size="proxy.responseByteSize",
            host="proxy.host",
            referrer="proxy.referer",
            agent="proxy.userAgent",
        ),
        requires_status=True,
    ),
    LogFormat(
        name="heroku",  # The router's lines. Their time is in the prefix of the command or the drain.
        signature=r"fwd=.* dyno=|dyno=.* fwd=",
        logfmt_keys=build_key_map(
            client="fwd",
            method="method",
            target="path",
            status="status",
            size="bytes",
            host="host",
            response_ms="service",
        ),
        requires_status=True,
    ),
    LogFormat(
        name="bunny",
        signature=r'^[A-Z_-]*\|\d{1,3}\|\d{10,13}\||(?i:"PullZoneId")',
        templates=(
            "${_}|${status}|${time}|${size}|${_}|${client}|${referrer}|${target}|${_}|${agent}|${_}|${country}|",
        ),
        json_keys=build_key_map(  # Log forwarding, and version 2 of the logging API.
            client="RemoteIp",
            time="Timestamp",
            method="Method",
            target="PathAndQuery url path",
            status="Status statusCode",
            size="BytesSent",
            country="Country countryCode",
            host="Host",
            referrer="Referer",
            agent="UserAgent",
        ),
    ),
    LogFormat(
        name="envoy",
        aliases=("istio",),
        signature=r'^\[\d{4}-\d\d-\d\dT[^\]]*\] "[^"]*" \d+ [A-Z,-]+ |'
        r'"(?:response_flags|downstream_remote_address|upstream_cluster|:?authority)"\s*:',
        templates=(
            _ENVOY_START + '${_} ${_} "${_}" ' + _ISTIO_END,
            _ENVOY_START + _ENVOY_END,
        ),
        infer_template=infer_envoy_template,
        json_keys=build_key_map(  # Istio, Envoy Gateway and Contour.
            client="downstream_remote_address downstream_remote_address_without_port",
            time="start_time",
            target="x-envoy-origin-path x-envoy-original-path original_path path :path",
            method=":method",
            status="response_code",
            response_ms="duration",
            host="authority :authority",
        ),
        has_default_keys=True,
        has_other_messages=True,  # The proxy writes its own messages to the same stream.
    ),
    LogFormat(
        name="ecs",  # Elastic Common Schema. An export from Elasticsearch has each document in `_source`.
        signature=r'"(?:url|user_agent)"\s*:\s*\{|"url\.(?:original|full|path)"\s*:',
        json_keys=prefix_keys(_ECS_KEYS, "", "_source."),
        json_header_prefixes=("http.request.headers.",),
        has_default_keys=True,
    ),
)
