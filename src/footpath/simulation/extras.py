"""What a log has beside plain views: referrals, campaign tags, search terms, form submissions and errors."""

import numpy as np
import polars as pl

from footpath.options.simulation import SimulationOptions

SEARCH_PAGE = 1
# The referrer, the landing URL's query and the relative frequency of each kind of referral.
_REFERRALS = pl.DataFrame(
    [
        ("https://www.google.com/", None, 50),
        ("https://www.bing.com/", None, 6),
        ("https://www.reddit.com/", None, 8),
        ("https://blog.example.org/", None, 8),
        ("https://chatgpt.com/", "utm_source=chatgpt.com", 6),
        ("https://www.perplexity.ai/", None, 2),
        ("https://www.google.com/", "utm_source=google&utm_medium=cpc&utm_campaign=brand", 10),
        (None, "utm_source=newsletter&utm_medium=email&utm_campaign=spring", 10),
    ],
    ["source", "query", "weight"],
    orient="row",
)
_MAX_EVENT_DELAY_SECONDS = 20


def add_extras(
    views: pl.DataFrame, pages: pl.Series, options: SimulationOptions, rng: np.random.Generator
) -> pl.DataFrame:
    """Return the requests for `views`, which have the columns `visit`, `visitor`, `second`, `page` and `referrer`.

    With any of these options, the result has the columns `request` and `source`, which replace the request line
    and the referrer unless they are null, and `has_assets`.
    """
    if not (options.referrals or options.search_terms or options.forms or options.errors):
        return views.drop("visit")

    def draw_mask(probability: float) -> pl.Expr:
        return pl.lit(pl.Series(rng.random(len(views)) < probability))

    def draw_indices(weights: np.ndarray) -> pl.Series:
        return pl.Series(rng.choice(len(weights), len(views), p=weights / weights.sum()))

    page, referrals = pl.col("page"), _REFERRALS[draw_indices(_REFERRALS["weight"].to_numpy())]
    is_referred = pl.col("visit").is_first_distinct() & draw_mask(options.referrals)
    terms = draw_indices(1 / np.arange(1, max(options.search_terms, 1) + 1))
    search = pl.when((page == SEARCH_PAGE) & (options.search_terms > 0)).then(pl.format("q=term+{}", terms))
    query = pl.concat_str(
        search, pl.when(is_referred).then(referrals["query"]), separator="&", ignore_nulls=True
    )
    name = pl.lit(pages).gather(page)
    view_requests = views.with_columns(
        request=pl.when(query != "").then(_format_request("GET", name + "?" + query, 200)),
        source=pl.when(is_referred).then(referrals["source"]),
        has_assets=True,
    )

    # An event comes before the next view, so that it does not change the order of the views.
    stay = (pl.col("second").shift(-1) - pl.col("second")).over("visit")
    event_requests = [
        view_requests.with_columns(
            second=pl.col("second")
            + (stay // 2).clip(0, _MAX_EVENT_DELAY_SECONDS).fill_null(_MAX_EVENT_DELAY_SECONDS),
            referrer=page,
            request=request,
            source=pl.lit(None, pl.String),
            has_assets=False,
        ).filter(draw_mask(probability))
        for request, probability in (
            (_format_request("POST", name, 200), options.forms),
            (_format_request("GET", pl.format("/missing/{}", page), 404), options.errors),
        )
    ]
    return pl.concat([view_requests, *event_requests], how="vertical_relaxed").drop("visit")


def _format_request(method: str, target: pl.Expr, status: int) -> pl.Expr:
    return f'"{method} ' + target + f' HTTP/1.1" {status}'
