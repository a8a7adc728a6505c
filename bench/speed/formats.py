"""Times the same traffic in each log format, compressed, and split into many files."""

import subprocess
import sys
import tempfile
from pathlib import Path

from bench.logs import (
    COMBINED_TEMPLATE,
    GB,
    LOG_GENERATORS,
    format_lines,
    generate_requests,
    write_cached_log,
    write_small_log,
)
from bench.publish import publish_table
from bench.speed.runs import (
    OUTPUT_PATH,
    build_command,
    format_ratio,
    format_seconds,
    use_temporary_log,
    warm_page_cache,
)
from bench.timing import compare_commands

COMBINED_SUFFIX = COMBINED_TEMPLATE.partition(" - - ")[2]
W3C_HEADER = "#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query sc-status cs(Referer) cs(User-Agent)"
TEXT_TEMPLATES = {
    "virtual hosts": "www.example.com:443 " + COMBINED_TEMPLATE,
    "nginx with forwarded-for": f'10.0.0.5 - - {COMBINED_SUFFIX} "{{address}}"',
    "Traefik": COMBINED_TEMPLATE + ' 7 "web@docker" "http://172.17.0.3:80" 2ms',
    "ingress-nginx": COMBINED_TEMPLATE
    + " 489 0.003 [default-web-8080] [] 172.17.0.5:8080 59 0.003 200 529a00",
    "Nginx Proxy Manager": '[{timestamp} +0000] - {status} {status} - GET https www.example.com "{target}" '
    '[Client {address}] [Length 512] [Gzip -] [Sent-to 192.0.2.50] "{agent}" "{referrer}"',
    "IIS": "{date} {time_of_day} {address} GET {target} - {status} {referrer} {encoded_agent}",
    "ALB": "https {iso_time}.000000Z app/lb/50dc {address}:2817 10.0.0.1:80 0.000 0.001 0.000 {status} {status} 34 366 "
    '"GET https://www.example.com:443{target} HTTP/1.1" "{agent}" - - arn:aws:x "Root=1-58" "www.example.com"',
    "S3": "79a59df9 www.example.com [{timestamp} +0000] {address} - 3E57427F WEBSITE.GET.OBJECT key "
    '"GET {target} HTTP/1.1" {status} - 512 512 7 6 "{referrer}" "{agent}" - s9lzHY= - - - www.example.com -',
    "HAProxy": "{address}:33317 [{timestamp}.000] http-in static/srv1 10/0/30/69/109 {status} 2750 - - ---- 1/1/1/1/0 "
    '0/0 {www.example.com|{referrer}|{agent}} "GET {target} HTTP/1.1"',
    "Combined in syslog": "Mar 10 12:00:02 web1 nginx[7]: " + COMBINED_TEMPLATE,
    "Envoy": '[{iso_time}.000Z] "GET {target} HTTP/1.1" {status} - 0 512 3 2 "{address}" "{agent}" '
    '"cc21d9b0-cf5c-432b-8c7e-98aeb7988cd2" "www.example.com" "10.0.2.1:80"',
    "Istio": '[{iso_time}.000Z] "GET {target} HTTP/1.1" {status} - via_upstream - "-" 0 512 3 2 "{address}" "{agent}" '
    '"cc21d9b0-cf5c-432b-8c7e-98aeb7988cd2" "www.example.com" "10.0.2.1:80" outbound|80||web.default.svc.cluster.local '
    "10.0.0.7:38902 10.0.0.7:8080 10.0.0.1:51761 - default",
    "Heroku": '{iso_time}.000000+00:00 heroku[router]: at=info method=GET path="{target}" host=www.example.com '
    'request_id=cc21d9b0-cf5c-432b-8c7e-98aeb7988cd2 fwd="{address}" dyno=web.1 connect=0ms service=3ms '
    "status={status} bytes=512 protocol=https",
    "Bunny": "HIT|{status}|{milliseconds}|512|390|{address}|{referrer}|https://www.example.com{target}|WA|{agent}|"
    "322b688bd63fb63f2babe9de30a5d262|DE",
}
GOOGLE_TEMPLATE = (
    '{"httpRequest":{"latency":"0.003s","referer":"{referrer}","remoteIp":"{address}","requestMethod":"GET",'
    '"requestUrl":"https://www.example.com{target}","responseSize":"512","status":{status},"userAgent":"{agent}"},'
    '"resource":{"type":"http_load_balancer"},"severity":"INFO","timestamp":"{iso_time}.000000Z"}'
)
FRONT_DOOR_TEMPLATE = (
    '{"time":"{iso_time}.0000000Z","category":"FrontDoorAccessLog","properties":{"httpMethod":"GET",'
    '"requestUri":"https://www.example.com:443{target}","responseBytes":"512","userAgent":"{agent}",'
    '"clientIp":"{address}","timeTaken":"0.003","httpStatusCode":"{status}","referer":"{referrer}"}}'
)
JSON_TEMPLATES = {
    "Google Cloud": GOOGLE_TEMPLATE,
    "Azure Front Door": FRONT_DOOR_TEMPLATE,
    "Azure Front Door in batches": '{"records":[' + FRONT_DOOR_TEMPLATE + "]}",
    "Azure Application Gateway": '{"timeStamp":"{iso_time}+00:00","category":"ApplicationGatewayAccessLog",'
    '"properties":{"clientIP":"{address}","httpMethod":"GET","originalRequestUriWithArgs":"{target}",'
    '"userAgent":"{agent}","httpStatus":{status},"sentBytes":512,"timeTaken":0.003,"originalHost":"www.example.com"}}',
    "Azure App Service": '{"time":"{iso_time}.0000000Z","category":"AppServiceHTTPLogs","properties":{"CsMethod":"GET",'
    '"CsUriStem":"{target}","CIp":"{address}","UserAgent":"{agent}","CsHost":"www.example.com","ScStatus":{status},'
    '"ScBytes":512,"TimeTaken":3,"Referer":"{referrer}"}}',
    "Vercel": '{"timestamp":{milliseconds},"source":"static","proxy":{"timestamp":{milliseconds},"method":"GET",'
    '"host":"www.example.com","path":"{target}","userAgent":["{agent}"],"referer":"{referrer}",'
    '"statusCode":{status},"clientIp":"{address}"}}',
    "Istio as JSON": '{"start_time":"{iso_time}.000Z","method":"GET","path":"{target}","response_code":{status},'
    '"response_flags":"-","bytes_sent":512,"duration":3,"x_forwarded_for":"{address}","user_agent":"{agent}",'
    '"authority":"www.example.com","downstream_remote_address":"10.0.0.1:51761"}',
    "ECS": '{"@timestamp":"{iso_time}.000Z","source":{"ip":"{address}"},"http":{"request":{"method":"GET",'
    '"referrer":"{referrer}"},"response":{"status_code":{status}}},"url":{"original":"{target}"},'
    '"user_agent":{"original":"{agent}"}}',
    "CloudFront v2": '{"timestamp(ms)":"{milliseconds}","x-edge-location":"FRA56-P1","sc-bytes":"512",'
    '"c-ip":"{address}","cs-method":"GET","cs-uri-stem":"{target}","sc-status":"{status}","cs(Referer)":"{referrer}",'
    '"cs(User-Agent)":"{encoded_agent}","x-host-header":"www.example.com"}',
    "Combined in journald's JSON": '{"__REALTIME_TIMESTAMP":"{milliseconds}000","_HOSTNAME":"web1",'
    '"SYSLOG_IDENTIFIER":"nginx","MESSAGE":"' + COMBINED_TEMPLATE.replace('"', '\\"') + '"}',
}
JSON_TEMPLATE = (
    '{"time":"{iso_time}Z","remote_addr":"{address}","request":"GET {target} HTTP/1.1","status":{status},'
    '"body_bytes_sent":5120,"http_referer":"{referrer}","http_user_agent":"{agent}"}'
)
DECOMPRESS_SCRIPT = """
import sys, xopen
with xopen.xopen(sys.argv[1], "rb", threads=0) as file:
    buffer = bytearray(1 << 20)
    while file.readinto(buffer):
        pass
"""
FILE_COUNT = 5000


def generate_formatted_log(name, template, size=GB):
    lines = format_lines(generate_requests(6, page_count=50_000), template)
    return write_cached_log(name.replace(" ", "-"), size, lines, header=W3C_HEADER if name == "IIS" else None)


def measure_format(name, template, peer_name, peer_log):
    """Compare a log in `template` with `peer_log`, which has as many bytes."""
    with use_temporary_log(generate_formatted_log(name, template, peer_log.stat().st_size)) as log:
        runs = compare_commands(
            {"footpath": build_command("visits", log), "peer": build_command("visits", peer_log)},
            rounds=2,
        )
    return (
        name,
        format_seconds(runs["footpath"]),
        peer_name,
        format_seconds(runs["peer"]),
        format_ratio(*runs.values()),
    )


def measure_json():
    with use_temporary_log(generate_formatted_log("json", JSON_TEMPLATE, 2 * GB)) as log:
        peer_command = [sys.executable, Path(__file__).with_name("duckdb_json.py"), log, OUTPUT_PATH]
        run, peer = compare_commands(
            {"footpath": build_command("visits", log), "peer": peer_command}
        ).values()
    return (
        "JSON, 2 GB",
        format_seconds(run),
        "DuckDB's `read_json`",
        format_seconds(peer),
        format_ratio(run, peer),
    )


def measure_gzip(directory):
    with (
        use_temporary_log(LOG_GENERATORS["wordpress"](2 * GB)) as log,
        (compressed_log := directory / "log.gz").open("wb") as file,
    ):
        subprocess.run(["gzip", "-c", log], stdout=file, check=True)
    commands = {
        "footpath": build_command("visits", compressed_log),
        "start": build_command("visits", write_small_log()),
    }
    peers = {
        "ISA-L, unpacking alone": [sys.executable, "-c", DECOMPRESS_SCRIPT, compressed_log],
        "`gzip -dc`": ["gzip", "-dc", compressed_log],
    }
    runs = compare_commands(commands | peers)
    run = runs["footpath"]._replace(seconds=runs["footpath"].seconds - runs["start"].seconds)
    name = "gzip, 2 GB unpacked, less start-up"
    return [
        (name, format_seconds(run), peer, format_seconds(runs[peer]), format_ratio(run, runs[peer]))
        for peer in peers
    ]


def measure_many_files(directory, combined_log):
    (directory := directory / "many").mkdir()
    subprocess.run(
        ["split", "-n", f"l/{FILE_COUNT}", "-d", "-a4", combined_log, directory / "access.log."], check=True
    )
    warm_page_cache(combined_log)
    run, peer = compare_commands(
        {"footpath": build_command("visits", directory), "peer": build_command("visits", combined_log)}
    ).values()
    return (
        f"{FILE_COUNT:,} files",
        format_seconds(run),
        "one file",
        format_seconds(peer),
        format_ratio(run, peer),
    )


def main():
    with (
        use_temporary_log(generate_formatted_log("combined", COMBINED_TEMPLATE)) as combined_log,
        tempfile.TemporaryDirectory() as directory,
    ):
        rows = [measure_format(*entry, "Combined", combined_log) for entry in TEXT_TEMPLATES.items()]
        with use_temporary_log(generate_formatted_log("json", JSON_TEMPLATE)) as json_log:
            rows += [measure_format(*entry, "nginx's JSON", json_log) for entry in JSON_TEMPLATES.items()]
        rows += [
            measure_json(),
            *measure_gzip(Path(directory)),
            measure_many_files(Path(directory), combined_log),
        ]
    publish_table("speed.md", "formats", ["input", "`visits`", "beside", "its time", "ratio"], rows)
