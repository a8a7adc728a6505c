import os
import random
from urllib.parse import urljoin

import polars as pl
import pytest

import footpath
from footpath.links import directory
from footpath.links.site import add_index_file_links


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def extract_links(root, files, **options):
    return set(footpath.site_links(write_files(root, files), **options).iter_rows())


@pytest.mark.parametrize(
    ("markup", "target"),
    [
        ('<a href="b.html">', "/docs/b.html"),
        ("<A HREF=b.html#part>", "/docs/b.html"),
        ('<a href=" \n../../../b.html ">', "/b.html"),
        ('<a href="..\\b.html">', "/b.html"),
        ('<a href="..">', "/"),
        ('<a href="index.html">', "/docs/"),
        ('<a href="/docs">', "/docs/"),
        ('<a href="/docs/index.html?p=3">', "/docs/?p=3"),
        ('<a href="b.html?utm_source=x&amp;token=secret">', "/docs/b.html"),
        ('<a href="/café menu.html">', "/caf%C3%A9%20menu.html"),
        ('<a href="/%7Eann/;jsessionid=9F2C">', "/~ann/"),
        ('<a href="/guide.pdf">', "/guide.pdf"),
        ('<a href="b.html"></a><base target=_top><base href="/other/"><base href="/not/">', "/other/b.html"),
        ('<base href="/other/"><a href="#top">', "/other/"),
        ('<map><area href="b.html"></map>', "/docs/b.html"),
        ('<iframe src="b.html"></iframe>', "/docs/b.html"),
        ('<frameset><frame src="b.html"></frameset>', "/docs/b.html"),
        ("<meta http-equiv=Refresh content=\"0; URL='b.html'\">", "/docs/b.html"),
        ('<table><a href="b.html"><td></div></html><p <', "/docs/b.html"),
        ('<meta charset=latin1><a href="/é.html">'.encode("latin1"), "/%C3%A9.html"),
        ('<a href="b.html">'.encode("utf-16"), "/docs/b.html"),
        ('<a href="#top"><a href=""><a name=x><a href="a.html">', None),
        ('<a href="mailto:a@example.com"><a href="javascript:go()"><a href="http://[">', None),
        ('<a href="https://example.org/b.html"><a href="//example.org/b.html">', None),
        ('<a href="photo.jpg"><link href="b.html"><img src="b.html">', None),
        ("<!-- <a href=b.html> --><script>'<a href=b.html>'</script><textarea><a href=b.html>", None),
        (bytes(range(256)) * 9, None),
        ("", None),
    ],
)
def test_references_resolve_as_in_a_browser(tmp_path, markup, target):
    files = {"docs/a.html": markup, "docs/index.html": ""}
    assert extract_links(tmp_path, files) == ({("/docs/a.html", target)} if target else set())


def test_bulk_resolution_matches_urljoin(tmp_path, monkeypatch):
    monkeypatch.setattr(directory, "FILES_PER_BATCH", 7)
    rng = random.Random(1)
    names = {"".join(rng.choices(["a/", "b/"], k=rng.randrange(4))) + f"{index}.html" for index in range(60)}
    prefixes = ["", "./", "../", "../../", "../../../../../", "/", "a/../", "./../", "../b/../../"]
    pages = {name: [f"{rng.choice(prefixes)}{rng.randrange(4)}.html" for _ in range(9)] for name in names}
    expected = {
        (f"/{name}", urljoin(f"http://h/{name}", reference).removeprefix("http://h"))
        for name, references in pages.items()
        for reference in references
    }
    files = {
        name: "".join(f"<a href={reference}>" for reference in references)
        for name, references in pages.items()
    }
    assert extract_links(tmp_path, files) == {
        (source, target) for source, target in expected if source != target
    }


def test_file_is_named_by_the_targets_that_link_to_it(tmp_path):
    files = {
        "index.html": "<a href=/about>",
        "about.html": "<a href=#top><a href=/>",
        "a b#.html": "<a href=/>",
    }
    assert extract_links(tmp_path, files) == {("/", "/about"), ("/about", "/"), ("/a%20b%23.html", "/")}


def test_absolute_links_need_site_option_or_canonical_host(tmp_path, caplog):
    files = {"index.html": '<a href="https://www.example.com/a.html">', "a.html": ""}
    assert extract_links(tmp_path, files) == set()
    assert "Links to www.example.com match files in the directory" in caplog.text
    assert extract_links(tmp_path, files, site="example.com") == {("/", "/a.html")}
    canonical_files = {
        name: f'<link rel=canonical href="https://example.com/{name}">{html}' for name, html in files.items()
    }
    assert extract_links(tmp_path, canonical_files) == {("/", "/a.html")}


def test_base_of_one_page_does_not_set_the_site_host(tmp_path):
    files = {"index.html": '<base href="https://example.org/"><a href=a.html>', "a.html": "", "b.html": ""}
    assert extract_links(tmp_path, files) == set()


def test_base_url_below_the_root(tmp_path, caplog):
    files = {"index.html": "<a href=a.html><a href=/shop/>", "a.html": "<a href=/docs>"}
    expected = {("/docs/", "/docs/a.html"), ("/docs/", "/shop/"), ("/docs/a.html", "/docs/")}
    assert extract_links(tmp_path, files, base_url="/docs") == expected
    assert "Linked to, but not in the directory (1): /shop/" in caplog.text


def test_read_options_group_and_exclude_pages(tmp_path):
    files = {
        "index.html": "<a href=/shop/1><a href=/shop/2><a href=/drafts/a><a href=/wp-admin/><a href=/feed/>"
    }
    (config := tmp_path / "footpath.toml").write_text('group = "/shop/*"')
    assert extract_links(tmp_path, files, config=config, exclude="/drafts/**") == {("/", "/shop/*")}


def test_hidden_and_special_files_are_skipped(tmp_path):
    write_files(tmp_path, {".git/a.html": "<a href=/>"})
    (tmp_path / "gone.html").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(".")
    os.mkfifo(tmp_path / "pipe.html")
    assert extract_links(tmp_path, {os.fsdecode(b"caf\xe9.html"): "<a href=/>"}) == {("/caf%E9.html", "/")}


def test_directory_links_are_copied_to_logged_index_files():
    links = pl.DataFrame(
        [("/", "/a/"), ("/a/", "/b/"), ("/b/index.html", "/")], ["source", "target"], orient="row"
    )
    pages = pl.Series(["/", "/index.html", "/a/index.html", "/b/index.html"])
    assert set(add_index_file_links(links, pages).iter_rows()) - set(links.iter_rows()) == {
        ("/index.html", "/a/"),
        ("/index.html", "/a/index.html"),
        ("/", "/a/index.html"),
        ("/a/index.html", "/b/"),
        ("/b/index.html", "/index.html"),
    }


def test_links_command(tmp_path, cli, monkeypatch):
    write_files(tmp_path, {"index.html": "<a href='a.html?q=1'>", "a.html": "x" * 99})
    assert cli("links", tmp_path, "--keep-query", "q").out == "source,target\n/,/a.html?q=1\n"
    assert cli("links", tmp_path, "--base-url", "docs").status == 2
    assert cli("links", tmp_path, tmp_path).status == 2
    monkeypatch.setattr(directory, "MAX_FILE_BYTES", 50)
    result = cli("links", tmp_path)
    assert result.status == 1
    assert "a.html: it is over the limit" in result.err


def test_directory_without_html_is_rejected(tmp_path):
    with pytest.raises(footpath.InputError, match="no HTML file"):
        footpath.site_links(tmp_path)
    with pytest.raises(footpath.InputError, match="neither a directory nor a URL"):
        footpath.site_links(tmp_path / "absent")
