"""Debian's WordPress and MediaWiki, installed into a temporary directory and run by PHP-FPM.

They need the packages php-fpm, php-mysql, php-sqlite3, mariadb-server, wordpress, wordpress-theme-twentytwentythree
and mediawiki. Neither has URL rewriting, so on both the query chooses the page.
"""

import getpass
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from bench.applications.content import ORIGIN, generate_content, write_static_files
from bench.applications.node import SITES_DIRECTORY
from bench.applications.processes import run_command, run_server

MEDIAWIKI_DIRECTORY = Path("/usr/share/mediawiki")
# Without these functions, no update check or other outgoing request is possible.
PHP_OPTIONS = [
    *("-d", "allow_url_fopen=0"),
    *("-d", "disable_functions=curl_exec,curl_multi_exec,fsockopen,stream_socket_client,mail"),
]
FPM_CONFIGURATION = """
[global]
error_log = {directory}/fpm.log
[site]
listen = {directory}/fpm.sock
pm = static
pm.max_children = 2
clear_env = no
"""
LOCATIONS = r"""
root {root}; index index.php;
location ~ \.php$ {{
    include /etc/nginx/fastcgi.conf; fastcgi_param SERVER_PORT 443; fastcgi_param HTTP_HOST $host;
    fastcgi_pass unix:{directory}/fpm.sock;
}}
"""


@contextmanager
def run_php_fpm(directory, document_root, **options):
    """Serve `document_root`, and yield the nginx directives for it."""
    (path := directory / "fpm.conf").write_text(FPM_CONFIGURATION.format(directory=directory))
    program = min(Path("/usr/sbin").glob("php-fpm*"), default="php-fpm")  # Debian appends the version.
    arguments = [*PHP_OPTIONS, "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", path]
    with run_server(str(program), *arguments, is_ready=(directory / "fpm.sock").exists, **options):
        yield LOCATIONS.format(root=document_root, directory=directory)


@contextmanager
def run_mariadb(directory):
    """Run an empty database server on the Unix socket `directory`/mariadb.sock."""
    socket_path = directory / "mariadb.sock"
    options = ["--no-defaults", f"--datadir={directory / 'database'}", f"--user={getpass.getuser()}"]
    run_command("mariadb-install-db", *options, stdout=subprocess.DEVNULL)
    options += [
        f"--socket={socket_path}",
        "--skip-networking",
        "--skip-grant-tables",
        "--log-error=error.log",
    ]
    with run_server("mariadbd", *options, "--innodb-flush-log-at-trx-commit=0", is_ready=socket_path.exists):
        run_command("mariadb", "--no-defaults", f"--socket={socket_path}", "-e", "CREATE DATABASE wordpress")
        yield


@contextmanager
def serve_wordpress(build_directory, temp_directory):
    root = temp_directory / "wordpress"
    # Browsers cache a file for a fraction of its age, so the copy keeps the modification times.
    run_command("cp", "--recursive", "--dereference", "--preserve=timestamps", "/usr/share/wordpress", root)
    shutil.copy(SITES_DIRECTORY / "wordpress" / "wp-config.php", root)
    write_static_files(root / "wp-content" / "uploads")
    with run_mariadb(temp_directory):
        script_path = SITES_DIRECTORY / "wordpress" / "install.php"
        run_command(
            "php", *PHP_OPTIONS, script_path, ORIGIN, cwd=root, input=json.dumps(generate_content()).encode()
        )
        with run_php_fpm(temp_directory, root) as locations:
            yield locations


def generate_wiki_pages():
    """Return the wikitext of each page by its title."""

    def format_links(links, prefix=""):
        return "".join(f"* [[{prefix}{link['title']}]]\n" for link in links)

    content = generate_content()
    pages = {"Main Page": format_links(content["topics"], ":Category:") + format_links(content["featured"])}
    for title in ("About", "General disclaimer", "Privacy policy"):  # The footer links to them.
        pages[f"Project:{title}"] = f"{title} of this wiki."
    for topic in content["topics"]:
        pages[f"Category:{topic['title']}"] = f"Articles on {topic['slug']}."
    for article in content["articles"]:
        pages[article["title"]] = (
            f"{article['text']}\n== See also ==\n{format_links(article['related'])}[[Category:{article['topic']}]]"
        )
    return pages


@contextmanager
def serve_mediawiki(build_directory, temp_directory):
    def run_script(name, *arguments, **options):
        script_path = MEDIAWIKI_DIRECTORY / "maintenance" / name
        run_command("php", *PHP_OPTIONS, script_path, *arguments, stdout=subprocess.DEVNULL, **options)

    run_script(
        "install.php",
        *("--dbtype", "sqlite", "--dbpath", temp_directory / "database", "--confpath", temp_directory),
        *("--server", ORIGIN, "--scriptpath", "", "--pass", os.urandom(12).hex(), "Garden", "Admin"),
    )
    settings_path = temp_directory / "LocalSettings.php"
    with settings_path.open("a") as settings:
        settings.write(f"$wgPingback = false;\n$wgCacheDirectory = '{temp_directory}/cache';\n")
        # The default under PHP-FPM. The import must use it too, because it caches the pages' links.
        settings.write("$wgUsePathInfo = false;\n")
    environment = os.environ | {"MW_CONFIG_FILE": str(settings_path)}

    (page_directory := temp_directory / "pages").mkdir()
    for title, text in generate_wiki_pages().items():
        (page_directory / f"{title}.txt").write_text(text)
    run_script(
        "importTextFiles.php", "--overwrite", "--rc", *sorted(page_directory.iterdir()), env=environment
    )
    run_script("runJobs.php", env=environment)
    with run_php_fpm(temp_directory, MEDIAWIKI_DIRECTORY, env=environment) as locations:
        yield locations
