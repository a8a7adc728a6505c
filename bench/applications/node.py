"""Sites in JavaScript frameworks, built from `sites/` with the frameworks' defaults and run by Node.js."""

import hashlib
import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from bench.applications.content import generate_content, write_static_files
from bench.applications.processes import find_free_port, is_listening, run_command, run_server

SITES_DIRECTORY = Path(__file__).with_name("sites")
ENVIRONMENT = {"NEXT_TELEMETRY_DISABLED": "1", "NUXT_TELEMETRY_DISABLED": "1", "DO_NOT_TRACK": "1"}


def build_site(name, build_directory, static_directory):
    """Copy `sites/name` into `build_directory`, install its packages and build it, unless that is up to date."""
    source_directory, content = SITES_DIRECTORY / name, json.dumps(generate_content())
    sources = [path.read_bytes() for path in sorted(source_directory.rglob("*")) if path.is_file()]
    digest = hashlib.sha256(b"".join([content.encode(), *sources])).hexdigest()
    digest_path = build_directory / ".source-digest"
    if digest_path.exists() and digest_path.read_text() == digest:
        return
    shutil.copytree(source_directory, build_directory, dirs_exist_ok=True)
    (build_directory / "content.json").write_text(content)
    write_static_files(build_directory / static_directory)
    options = {"cwd": build_directory, "env": os.environ | ENVIRONMENT}
    run_command("npm", "install", "--no-audit", "--no-fund", "--no-update-notifier", **options)
    run_command("npm", "run", "build", "--if-present", "--no-update-notifier", **options)
    digest_path.write_text(digest)


@contextmanager
def run_node(build_directory, *arguments):
    port = find_free_port()
    environment = (
        os.environ | ENVIRONMENT | {"HOST": "127.0.0.1", "PORT": str(port), "NODE_ENV": "production"}
    )
    with run_server(
        "node", *arguments, is_ready=lambda: is_listening(port), cwd=build_directory, env=environment
    ):
        yield f"location / {{ proxy_pass http://127.0.0.1:{port}; }}"


def serve_sveltekit(build_directory, temp_directory):
    build_site("sveltekit", build_directory, "static")
    return run_node(build_directory, "build")


def serve_nextjs(build_directory, temp_directory):
    build_site("nextjs", build_directory, "public")
    return run_node(build_directory, "node_modules/next/dist/bin/next", "start", "--hostname", "127.0.0.1")


def serve_nuxt(build_directory, temp_directory):
    build_site("nuxt", build_directory, "public")
    return run_node(build_directory, ".output/server/index.mjs")
