"""Reading of tables: CSV dialects, column names, time formats and errors."""

import gzip
from datetime import timedelta
from uuid import UUID

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import footpath
from footpath.ingest.tables.reader import read_links
from footpath.ingest.tables.views import read_labeled_views
from tests.logs import make_line, make_mixed_log
from tests.tables import NOON, make_view_table

UNAMBIGUOUS_DAY_MINUTES = 15 * 24 * 60  # Until the 25th, a number that cannot be a month.
VIEWS = make_view_table(
    ("ann", 0, "/a"),
    ("ann", 1.5, "/b,c"),
    ("bob", UNAMBIGUOUS_DAY_MINUTES, "=1+1"),
    ("bob", UNAMBIGUOUS_DAY_MINUTES + 70, "/é"),
)
EXPECTED = footpath.read(VIEWS).views()


def make_csv_lines(header="visitor,time,page", time_format="%Y-%m-%dT%H:%M:%SZ", separator=","):
    format_time = time_format if callable(time_format) else lambda time: time.strftime(time_format)
    rows = [(visitor, format_time(time), page) for visitor, time, page in VIEWS.rows()]
    quoted = [[f'"{cell}"' if separator in cell else cell for cell in row] for row in rows]
    return [header.replace(",", separator), *(separator.join(row) for row in quoted)]


@pytest.mark.parametrize(
    "lines",
    [
        make_csv_lines(),
        make_csv_lines("user_id,timestamp,url"),
        make_csv_lines("\ufeff User ID ,Time (UTC),PAGE"),
        *(make_csv_lines(separator=separator) for separator in ";\t|"),
        [f"{row}\r" for row in make_csv_lines()],
        ["\r".join(make_csv_lines())],
        ["Views in March, by page", "", *make_csv_lines()],
        ["sep=;", *make_csv_lines(separator=";")],
        [*make_csv_lines()[:2], "", ",,", *make_csv_lines()[2:], " "],
        [*make_csv_lines()[:3], make_csv_lines()[0], *make_csv_lines()[3:]],
        [f",{row},," for row in make_csv_lines()],
    ],
)
def test_csv_dialects_are_equivalent(log, lines):
    assert_frame_equal(footpath.read(log(lines)).views(), EXPECTED)


@pytest.mark.parametrize(
    "time_format",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%d %H:%M:%S.000 UTC",
        "%Y/%m/%d %H:%M:%S",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M%S",
        "%d/%m/%Y %H:%M:%S",
        "%d.%m.%y %H:%M:%S",
        "%-m/%-d/%Y %-I:%M:%S %p",
        "%d-%b-%Y %H:%M:%S",
        "%B %-d, %Y %I:%M:%S %p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%d/%b/%Y:%H:%M:%S +0000",
        lambda time: (time + timedelta(hours=5.5)).strftime("%Y-%m-%dT%H:%M:%S+05:30"),
        lambda time: (time - timedelta(hours=4)).strftime("%Y-%m-%d %H:%M:%S-04"),
        *(lambda time, unit=unit: str(int(time.timestamp()) * unit) for unit in (1, 10**3, 10**6, 10**9)),
        lambda time: f"{time.timestamp():.3f}",
        lambda time: f"{time.timestamp() / 86400 + 25569:.7f}",
    ],
)
def test_time_formats_are_equivalent(log, time_format):
    assert_frame_equal(footpath.read(log(make_csv_lines(time_format=time_format))).views(), EXPECTED)


def test_date_and_time_columns_are_combined(log):
    traffic = footpath.read(
        log(["visitor,date,time,page", "ann,2025-03-10,13:00,/a"]), timezone="Europe/Berlin"
    )
    assert traffic.views()["time"].to_list() == [NOON]


def test_ambiguous_date_requires_date_order(log):
    path = log(["visitor,time,page", "ann,03/03/2025 12:00,/a", "ann,03/04/2025 12:00,/a"])
    with pytest.raises(
        footpath.InputError, match=r"line 3: 03/04/2025 12:00 may be day first .* --date-order"
    ):
        footpath.read(path)
    assert [
        footpath.read(path, date_order=date_order).views()["time"][1].month for date_order in ("dmy", "mdy")
    ] == [4, 3]


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
def test_views_output_round_trips(cli, log, tmp_path, extension):
    output_path = tmp_path / f"views.{extension}"
    assert cli("views", log(make_csv_lines()), "-o", output_path).status == 0
    for path in (output_path, log(gzip.compress(output_path.read_bytes()), "compressed")):
        views = footpath.read(path).views()
        assert_frame_equal(views.drop("confidence", "referrer"), EXPECTED.drop("confidence", "referrer"))


@pytest.mark.parametrize("is_sample", [True, False])
def test_views_round_trip_keeps_parents_and_sources(log, is_sample):
    traffic = footpath.read(sample=True) if is_sample else footpath.read(log(make_mixed_log(200, 3)))
    copy = footpath.read(traffic.views())
    assert copy.views()["parent"].to_list() == traffic.views()["parent"].to_list()
    assert copy.visits()["source"].to_list() == traffic.visits()["source"].to_list()


def test_columns_option_maps_custom_names(cli, log):
    path = log(make_csv_lines("who,when,what"))
    assert (
        cli("views", path, "--columns", "visitor=who,time=when,page=what").out
        == cli("views", log(make_csv_lines(), "b")).out
    )


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (
            make_csv_lines("who,time,page"),
            "no visitor column (found: who, time, page); specify it with --columns",
        ),
        ([*make_csv_lines(), "ann,soon,/a"], "line 6: 'soon' is not a time"),
        (["Title", *make_csv_lines(), "ann,2025-03-10,"], "line 7: the page is missing"),
        ([*make_csv_lines(), "ann,2025-03-10,/a,b"], "line 6: the row has more cells"),
        ("\n".join(make_csv_lines()).encode("cp1252"), "line 5: the text is not UTF-8"),
    ],
)
def test_invalid_table_error_names_line_and_cause(cli, log, lines, cause):
    result = cli("views", log(lines))
    assert result.status == 1
    assert cause in result.err


def test_unused_custom_column_causes_warning(cli, log):
    assert (
        "referrer=came_from matches no column"
        in cli("views", log(make_csv_lines()), "--columns", "referrer=came_from").err
    )


@pytest.mark.parametrize(
    ("null_value", "first_id"), [("", "0.0"), ("NA", "0"), ("NULL", "0E+00"), ("\\N", "0")]
)
def test_parent_ids_accept_null_and_float_formats(log, null_value, first_id):
    rows = [f"0,ann,2025-03-10 12:00,/a,{null_value}", f"1,ann,2025-03-10 12:01,/b,{first_id}"]
    assert read_labeled_views(log(["view,visitor,time,page,parent", *rows])).parent.tolist() == [-1, 0]


def test_auxiliary_tables_use_the_read_options(log):
    lines = [make_line("/a", 0), make_line("/b", 30), make_line("/c", 50)]
    truth = ["n,who,when,page,from", "0,0,10/03/2025 13:00:00,/a,", "1,0,10/03/2025 13:00:30,/b,0"]
    truth = log([*truth, "2,0,10/03/2025 13:00:50,/c,0"], "truth.csv")
    links = log(["a,b", "/a,/b", "/a,/c"], "links.csv")
    columns = "source=a,target=b,view=n,visitor=who,time=when,parent=from"
    traffic = footpath.read(log(lines), columns=columns, date_order="dmy", timezone="Europe/Berlin")
    assert traffic.evaluate(truth, links=links, method="auto")["accuracy"].to_list() == [1]
    with pytest.raises(footpath.InputError, match=r"no source column .* --columns source=NAME"):
        read_links(links)


def test_missing_view_id_error_names_line(log):
    rows = ["view,visitor,time,page,parent", ",ann,2025-03-10 12:00,/a,", "1,ann,2025-03-10 12:01,/b,0"]
    with pytest.raises(footpath.InputError, match="line 2: the view is missing"):
        read_labeled_views(log(rows))


def test_referrer_urls_resolve_to_pages_or_sources():
    rows = make_view_table(
        (1, 0, "/", "https://www.google.com/"),
        (1, 1, "/a", "https://example.com/"),
        (1, 2, "/b", "https://www.example.com/a?x=1"),
        (1, 3, "/c", "/a"),
    )
    traffic = footpath.read(rows)
    assert traffic.views(method="referrer")["parent"].to_list() == [None, 0, 1, 1]
    assert traffic.visits()["source"].to_list() == ["www.google.com"]


def test_table_rows_are_filtered_but_not_cleaned():
    rows = make_view_table((1, 0, "/a.css"), (1, 0, "/a.css"), (1, 5, "/x/1"), (1, 6, "/y"), (1, 99, "/late"))
    traffic = footpath.read(rows.lazy(), until="2025-03-10 13:00", exclude="/y", group="/x/*")
    assert traffic.views()["page"].to_list() == ["/a.css", "/a.css", "/x/*"]
    assert traffic._clickstream.drop_counts.dropped == {"outside the period": 1, "excluded page": 1}


def test_empty_table_has_typed_schema(log):
    assert footpath.read(log(make_csv_lines()[:1])).paths().schema["pages"] == pl.List(pl.String)


@pytest.mark.parametrize(
    ("texts", "months"),
    [
        (
            ["5. März 2025 um 9:07 Uhr", "Mo., 5. Mai 2025 09:07", "05.Okt.2025 9:07", "05-Mrz-25 9:07"],
            [3, 5, 10, 3],
        ),
        (["5 juin 2025 à 09:07", "mar. 5 juil. 2025 9h07", "05/août/2025:09:07:00 +0000"], [6, 7, 8]),
        (["5 de enero de 2025, 9:07", "5 dic 2025 09:07"], [1, 12]),
        (["5 марта 2025 г., 09:07"], [3]),
        (["5 marraskuuta 2025 klo 9.07"], [11]),
        (["2025-3-5 9:7:0", "2025- 4- 5  9:07", " 5/Jun/2025: 9:07:00", "5. 7. 2025 9:07"], [3, 4, 6, 7]),
        (["Wed Mar  5 09:07:00 2025", "Sat Apr  5 09:07:00 UTC 2025", "05MAY2025:09:07:00"], [3, 4, 5]),
        (["2025年3月5日 9:07", "2025-Apr-05 09:07"], [3, 4]),
        (["202503050907"], [3]),
        ([202503050907], [3]),
        ([20250305090700], [3]),
    ],
)
def test_month_names_and_padding(texts, months):
    views = footpath.read(pl.DataFrame({"visitor": range(len(texts)), "time": texts, "page": "/"})).views()
    assert views["time"].to_list() == [NOON.replace(month=month, day=5, hour=9, minute=7) for month in months]


@pytest.mark.parametrize("row", ["1.23457E+18,2025-03-10,/a", "ann,1.74161E+15,/a", "ann,2.02503E+11,/a"])
def test_rounded_numbers_are_refused(log, row):
    with pytest.raises(footpath.InputError, match=r"line 2: .* was rounded"):
        footpath.read(log(["visitor,time,page", row]))


def test_rows_without_a_visitor_are_counted(read):
    result = read([*make_csv_lines(), ",2025-03-10,/x", "NULL,2025-03-10,/x"])
    assert (len(result.views), result.dropped) == (4, {"no client": 2})


def test_workbook_with_a_title_and_other_sheets(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "views.xlsx") as workbook:
        workbook.add_worksheet().write(0, 0, "Notes")
        for part in VIEWS.with_columns(pl.col("time").dt.replace_time_zone(None)).iter_slices(2):
            sheet = workbook.add_worksheet()
            sheet.write(0, 0, "Views")
            for index, row in enumerate([part.columns, *part.rows()]):
                sheet.write_row(index + 2, 1, row, workbook.add_format({"num_format": "yyyy-mm-dd hh:mm"}))
                sheet.write_string(index + 2, 3, row[2])
    assert_frame_equal(footpath.read(tmp_path / "views.xlsx").views(), EXPECTED)


def test_full_urls_are_named_as_in_a_log(read):
    targets = [
        "/",
        "/a?utm_source=x",
        "/b?id=3&sort=up",
        "/%7Eann",
        "/reset/x7Kq9ZpL2mN8vB4tR6x7Kq9ZpL2",
        "/é",
    ]
    rows = [
        f"ann,{1741608000 + index},https://www.example.com{target}#top"
        for index, target in enumerate(targets)
    ]
    expected = read([make_line(target, 60 * index) for index, target in enumerate(targets)]).pages
    assert read(["visitor,time,url", *rows]).pages == expected


def test_full_urls_of_several_sites(read):
    urls = ["https://a.example/x", "http://www.a.example/#/inbox?key=1", "https://b.example/x"]
    lines = ["visitor,time,url", *(f"ann,{1741608000 + index},{url}" for index, url in enumerate(urls))]
    assert read(lines).pages == ["a.example/x", "a.example/#/inbox", "b.example/x"]
    assert read(lines, site="b.example")[1:3] == (["/x"], {"other site": 2})


def test_spellings_of_a_path_are_one_page():
    pages = ["/%E6%96%B0", "/新", "/新", "/%e6%96%b0", "/a%2Fb", "/a/b", "/é", "/é", "/e\u0301"]
    views = footpath.read(make_view_table(*((1, index, page) for index, page in enumerate(pages)))).views()
    assert views["page"].to_list() == ["/新"] * 4 + ["/a%2Fb", "/a/b"] + ["/é"] * 3


def test_pandas_frame_with_objects():
    table = VIEWS.to_pandas().assign(unused=[1, "a", {}, 2.5], visitor=[UUID(int=n) for n in (1, 1, 2, 2)])
    views = footpath.read(table.set_index("time")).views()
    assert views["visitor"][0] == str(UUID(int=1))
    assert_frame_equal(views.drop("visitor"), EXPECTED.drop("visitor"))


def test_visitor_written_as_a_float_is_the_same_visitor(read):
    lines = ["visitor,time,page", "7,2025-03-10,/a", "7.0,2025-03-11,/b"]
    assert read(lines).views["visitor"].to_list() == [7, 7]
