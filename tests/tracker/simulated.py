"""Simulated visitors as a log in which some of them run the tracker."""

import polars as pl

from tests.tracker.log_lines import AGENT, SITE

_ESCAPED_SITE = "https%3A%2F%2Fexample.com"


def write_tracked_log(path, truth, tracked_every=1, combined=True, assets=0, thesis_format=False):
    """Write the views of `simulate().truth`. With `tracked_every=None`, no visitor is tracked."""
    visitor, page, parent = pl.col("visitor"), pl.col("page"), pl.col("parent")
    views = truth.with_columns(parent_page=page.gather(parent))
    parent_page = pl.col("parent_page")

    def make_token(number, length):
        return number.hash().cast(pl.String).str.zfill(20).str.tail(length)

    def encode_url(column):
        return (_ESCAPED_SITE + column.str.replace_all("/", "%2F")).fill_null("")

    def build_line_columns(target, referrer):
        client = pl.format("11.{}.{}.{}", visitor // 65536, visitor // 256 % 256, visitor % 256)
        timestamp = pl.col("time").dt.strftime("%d/%b/%Y:%H:%M:%S +0000")
        line = pl.format('{} - - [{}] "GET {} HTTP/1.1" 200 512', client, timestamp, target)
        combined_fields = pl.format(f' "{{}}" "{AGENT}"', (SITE + referrer).fill_null("-"))
        return "time", "view", (line + combined_fields if combined else line).alias("line")

    id_parameters = {"_vID": make_token(visitor, 20), "_ssID": make_token(pl.col("visit"), 10)}
    url_parameters = {"_url": encode_url(page), "_rf": encode_url(parent_page)}
    if thesis_format:
        query = {"_sID": SITE + page, **id_parameters, **url_parameters, "_tt": pl.lit("A%20page")}
    else:
        query = {
            "_k": pl.lit("n"),
            **id_parameters,
            "_n": pl.int_range(pl.len()).over("visit") + 1,
            **url_parameters,
        }
        query |= {
            "_p": pl.when(parent >= 0).then(make_token(parent, 10)).otherwise(pl.lit("")),
            "_h": make_token(pl.col("view"), 8),
        }
    query["_rnd"] = make_token(pl.col("view"), 10)
    pixel_target = "/footpath/px.gif?" + pl.concat_str(
        [pl.format(f"{key}={{}}", value) for key, value in query.items()], separator="&"
    )

    line_tables = [views.select(*build_line_columns(page, parent_page))]
    line_tables += [
        views.select(*build_line_columns(pl.lit(f"/static/{n}.{'css' if n % 2 else 'js'}"), page))
        for n in range(assets)
    ]
    if tracked_every:
        line_tables.append(
            views.select(*build_line_columns(pixel_target, pl.lit(None, pl.String))).filter(
                views["visitor"] % tracked_every == 0
            )
        )
    all_lines = pl.concat(line_tables).sort("time", "view", maintain_order=True)
    all_lines.select("line").write_csv(path, include_header=False, quote_style="never")
    return path
