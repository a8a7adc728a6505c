"""Two server-rendered sites: one that uses Turbo, and one with frames, fragments, polling and an image script."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import jinja2

from bench.applications.content import generate_content, render_image, write_static_files
from bench.applications.node import SITES_DIRECTORY, build_site

HTML_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Cache-Control": "max-age=0, private, must-revalidate",
}
IMAGE_HEADERS = {"Content-Type": "image/svg+xml", "Cache-Control": "max-age=86400"}
TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(SITES_DIRECTORY), autoescape=True)


@contextmanager
def run_http_server(render_response):
    """Serve `render_response(path, query)`, which returns headers and a body, and yield its `location` block."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            headers, body = render_response(url.path, dict(parse_qsl(url.query)))
            self.send_response(200)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *arguments):
            """nginx writes the log."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"location / {{ proxy_pass http://127.0.0.1:{server.server_port}; }}"
        finally:
            server.shutdown()


def find_item(collection, key, value):
    return next((item for item in generate_content()[collection] if str(item[key]) == value), None)


def render_turbo_response(path, query):
    slug = path.rpartition("/")[2]
    items = {"topic": find_item("topics", "slug", slug), "article": find_item("articles", "slug", slug)}
    return HTML_HEADERS, TEMPLATES.get_template("turbo/page.html").render(
        generate_content(), path=path, **items
    )


def render_frames_response(path, query):
    if path == "/thumb.php":
        return IMAGE_HEADERS, render_image(int(query["photo"]))
    items = {
        "topic": find_item("topics", "id", query.get("cat")),
        "article": find_item("articles", "id", query.get("id") or query.get("item")),
    }
    is_page = path in ("/", "/about.php", "/list.php", "/item.php")
    template = TEMPLATES.get_template("frames/page.html" if is_page else "frames/embedded.html")
    return HTML_HEADERS, template.render(generate_content(), path=path, query=query, **items)


def format_static_location(directory):
    return rf"location ~ \.(css|svg)$ {{ root {directory}; expires 7d; }}"


@contextmanager
def serve_turbo(build_directory, temp_directory):
    build_site("turbo", build_directory, "public")
    script_path = build_directory / "node_modules/@hotwired/turbo/dist/turbo.es2017-esm.js"
    with run_http_server(render_turbo_response) as location:
        yield f"""{location} {format_static_location(build_directory / "public")}
            location = /assets/turbo.js {{ alias {script_path}; expires 1y; }}"""


@contextmanager
def serve_frames(build_directory, temp_directory):
    write_static_files(temp_directory / "public")
    with run_http_server(render_frames_response) as location:
        yield f"{location} {format_static_location(temp_directory / 'public')}"
