import polars as pl
import pytest

import footpath
from footpath.report.contents import build_report_data
from tests.logs import USER_AGENT, make_line, make_people_log

PRODUCT = "/product/0b9f6c1e-5a3d-4e7b-9c21-7f4d8a6b3e10"
FIRST, SECOND, UNSEEN = (
    f"/doc/{token}" for token in ("x7Kq9ZpL2mN8vB4tR6", "Zt4Wq8LxK2vN7mJ3pQ", "k9Xw2QzR7vL4nT8bJ5")
)
SIBLING_CLICKS = [
    make_line(FIRST, 0),
    make_line(SECOND, 20, referrer=FIRST),
    make_line(SECOND, 30, referrer=FIRST),  # A reload.
    make_line("/a", 40, referrer=FIRST),
    make_line("/b", 60, referrer=UNSEEN),
]


@pytest.fixture
def write_log(tmp_path):
    def write(lines, name="access.log"):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return write


def make_visitors(target, count, first=0):
    return [make_line(target, 100 * index, f"198.51.{index}.7") for index in range(first, first + count)]


def list_pages(source, **options):
    return sorted(set(footpath.read(source, **options).views()["page"]))


def test_a_token_is_public_once_five_unrelated_visitors_request_it(write_log):
    assert list_pages(write_log(make_visitors(PRODUCT, 4))) == ["/product/:token"]
    lines = [
        *make_visitors(PRODUCT, 4),
        make_line(f"{PRODUCT}/reviews"),
        make_line("/product/" + "7f" * 16, 60),
    ]
    assert list_pages(write_log(lines)) == [PRODUCT, f"{PRODUCT}/reviews", "/product/:token"]


def test_one_address_with_many_agents_is_no_evidence(write_log):
    lines = [make_line(PRODUCT, 100 * index, agent=f"{USER_AGENT} v{index}") for index in range(8)]
    assert list_pages(write_log(lines)) == ["/product/:token"]


def test_certain_rules_ignore_evidence(write_log):
    lines = make_visitors("/reset/x7Kq9ZpL2mN8vB4tR6", 9) + make_visitors("/u/ann@example.com", 9, first=9)
    assert list_pages(write_log(lines)) == ["/reset/:token", "/u/:email"]


def test_a_pattern_can_be_exempt(write_log):
    log = write_log([make_line(PRODUCT), make_line(FIRST, 60, referrer=PRODUCT)])
    assert list_pages(log, keep_unmasked=["/product/*"]) == ["/doc/:token", PRODUCT]


@pytest.mark.parametrize("is_stored", [False, True])
def test_masked_pages_stay_distinct_for_reloads_and_parents(write_log, tmp_path, is_stored):
    source = write_log(SIBLING_CLICKS)
    if is_stored:
        footpath.save(source, source := tmp_path / "store", site=["example.com"])
        stored = pl.read_parquet(source / "views-00001.parquet")
        assert set(stored["page"]) | set(stored["referrer"]) == {"/doc/:token", "/a", "/b", None}
    views = footpath.read(source, site=["example.com"]).views(method="referrer")
    assert views["page"].to_list() == ["/doc/:token", "/doc/:token", "/a", "/b"]
    first_view = views["view"][0]
    assert views["parent"].to_list() == [None, first_view, first_view, None]


def test_a_page_that_one_append_shows_to_be_public_is_so_in_all(write_log, tmp_path):
    footpath.save(write_log(make_visitors(PRODUCT, 1), "1.log"), tmp_path / "store")
    assert list_pages(tmp_path / "store") == ["/product/:token"]
    footpath.save(write_log(make_visitors(PRODUCT, 5, first=1), "2.log"), tmp_path / "store")
    assert list_pages(tmp_path / "store") == [PRODUCT]


def test_typed_urls_links_and_the_report_agree_with_masked_names(write_log):
    log = write_log([*make_visitors(PRODUCT, 5), *SIBLING_CLICKS])
    links = pl.DataFrame({"source": [PRODUCT, FIRST, "/a"], "target": [FIRST, "/a", "/s/Qm7Xz2Kp9Lw4Vt8Rb3"]})
    traffic = footpath.read(log, site=["example.com"])
    assert traffic._clickstream.normalize_pages(pl.Series([PRODUCT, SECOND])).to_list() == [
        PRODUCT,
        "/doc/:token",
    ]
    assert "/a" in traffic.next(f"https://www.example.com{FIRST}")["page"]
    data = str(build_report_data(traffic._reconstruct({"links": links}), ()))
    assert PRODUCT in data
    assert not [token for token in ("x7Kq9", "Zt4Wq", "k9Xw2", "Qm7Xz") if token in data]


@pytest.mark.parametrize(
    "command",
    ["summary", "views", "visits", "paths", "links", "inspect", "errors", "searches", "robots --pages"],
)
def test_no_command_prints_a_secret(cli, write_log, command):
    secret = "x7Kq9ZpL2mN8vB4tR6"
    lines = [
        *make_people_log(20),
        make_line(f"/doc/{secret}?utm_campaign={secret}", 0, referrer="http://anns-macbook.local/"),
        make_line("/search?q=ann%40example.com", 20, referrer=f"/doc/{secret}"),
        make_line("/s.css", 20, referrer="/search?q=ann%40example.com"),
        make_line(f"/gone/{secret}", 40, referrer=f"/doc/{secret}", status=404),
        make_line(f"/crawled/{secret}", client="192.0.2.9", agent="Googlebot/2.1"),
    ]
    result = cli(*command.split(), write_log(lines))
    assert result.status == 0
    assert not [text for text in (secret, "anns-", "ann@", "ann%40") if text in str(result)]
