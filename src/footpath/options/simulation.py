"""The options of the simulator."""

from dataclasses import dataclass
from math import inf
from typing import Annotated, TypedDict

from footpath.options.declaration import Option, Options
from footpath.options.validation import Range
from footpath.runtime.durations import DAY, SECOND, parse_duration
from footpath.runtime.errors import UsageError

MAX_REQUESTS = 30_000_000  # A log of about 7 GB.
_MAX_DAYS = 3650


def parse_seconds(duration: str) -> float:
    """Return the seconds in a simulated `duration` such as `7d`."""
    microseconds = parse_duration(duration)
    if microseconds > _MAX_DAYS * DAY:
        raise UsageError(f"{duration} is too long to simulate: the maximum is {_MAX_DAYS}d")
    return microseconds / SECOND


def _declare_number(help: str, minimum: float, maximum: float = inf) -> Option:
    return Option(help, check=Range(minimum, maximum))


def _declare_duration(help: str) -> Option:
    return Option(help, "TIME", lambda _, duration: parse_seconds(duration))


@dataclass(frozen=True, kw_only=True)
class SimulationOptions(Options):
    """Keyword arguments of `footpath.simulate`. The defaults give the thesis's simulator."""

    seed: Annotated[int, _declare_number("The same seed and options give the same files. Default: 0.", 0)] = 0
    visitors: Annotated[int, _declare_number("The number of visitors.", 1, MAX_REQUESTS)] = 1000
    pages: Annotated[int, _declare_number("The number of pages on the site.", 1, 1_000_000)] = 300
    links_per_page: Annotated[float, _declare_number("The mean number of links on a page.", 0)] = 15
    link_exponent: Annotated[
        float, _declare_number("The exponent of the power law of links from and to a page.", 2, 100)
    ] = 2.5
    go_on: Annotated[float, _declare_number("The probability p that a step follows a link.", 0, 1)] = 0.85
    stp_nip: Annotated[float, _declare_number("STP ÷ NIP: the odds of leaving to typing a URL.", 0, 1e9)] = 1
    lpp_lcp: Annotated[
        float,
        _declare_number("LPP ÷ LCP: the odds of a link on an earlier page to one on this page.", 0, 1e9),
    ] = 1
    recency: Annotated[
        float, _declare_number("How likely Back is to stop at a page, against the page after it.", 0.01, 1)
    ] = 0.5
    mean_stay: Annotated[str, _declare_duration("The mean time on a page.")] = "2.2m"
    max_stay: Annotated[
        str | None, _declare_duration("Stays are shorter than this. Default: 10m, or none with heavy tails.")
    ] = None
    max_duration: Annotated[
        str | None, _declare_duration("Visits are shorter than this. Default: 30m, or none with heavy tails.")
    ] = None
    period: Annotated[str, _declare_duration("The time over which visitors first arrive.")] = "7d"

    tabs: Annotated[
        float, _declare_number("The probability that a link opens in a background tab.", 0, 1)
    ] = 0
    shared_addresses: Annotated[
        float, _declare_number("The share of visitors on shared IP addresses.", 0, 1)
    ] = 0
    per_address: Annotated[int, _declare_number("The visitors on each shared address.", 2, MAX_REQUESTS)] = 4
    returning: Annotated[float, _declare_number("The probability of returning after a visit.", 0, 0.99)] = 0
    return_after: Annotated[str, _declare_duration("The mean time away, beyond the first half hour.")] = "1d"
    heavy_tails: Annotated[
        bool, Option("Draw stays from a log-normal, not an exponential, distribution.")
    ] = False
    stay_sigma: Annotated[float, _declare_number("The σ of that log-normal distribution.", 0.1, 3)] = 1.5
    assets: Annotated[
        int, _declare_number("The styles, scripts and images that each page loads.", 0, 100)
    ] = 0
    robots: Annotated[int, _declare_number("The number of robots that crawl the site.", 0, 100_000)] = 0
    missing_referrers: Annotated[float, _declare_number("The share of clicks without a referrer.", 0, 1)] = 0
    ai_robots: Annotated[int, _declare_number("The number of AI crawlers, beside --robots.", 0, 100_000)] = 0
    referrals: Annotated[
        float, _declare_number("The share of visits from search, social, AI or a campaign.", 0, 1)
    ] = 0
    search_terms: Annotated[
        int, _declare_number("Make /page/1 a site search with this many distinct terms.", 0, 1_000_000)
    ] = 0
    forms: Annotated[float, _declare_number("The share of views on which a form is submitted.", 0, 1)] = 0
    errors: Annotated[
        float, _declare_number("The share of views on which a broken link is clicked.", 0, 1)
    ] = 0
    response_times: Annotated[bool, Option("End each line with the response time in seconds.")] = False
    changed_links: Annotated[
        int, _declare_number("The number of links that lose clicks halfway through the period.", 0, 1_000_000)
    ] = 0
    click_loss: Annotated[
        float, _declare_number("The share of their clicks that those links lose.", 0, 1)
    ] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 < parse_seconds(self.mean_stay) < self.stay_limit / 2:
            raise UsageError("--mean-stay must be over a second, and under half of --max-stay")

    @property
    def stay_limit(self) -> float:
        """`max_stay` or its default, in seconds."""
        return self._parse_limit(self.max_stay, "10m")

    @property
    def duration_limit(self) -> float:
        """`max_duration` or its default, in seconds."""
        return self._parse_limit(self.max_duration, "30m")

    def _parse_limit(self, limit: str | None, thesis_limit: str) -> float:
        return inf if limit is None and self.heavy_tails else parse_seconds(limit or thesis_limit)


class SimulationKeywords(TypedDict, total=False):
    """The fields of `SimulationOptions`, for editors and type checkers. A test keeps the two equal."""

    seed: int
    visitors: int
    pages: int
    links_per_page: float
    link_exponent: float
    go_on: float
    stp_nip: float
    lpp_lcp: float
    recency: float
    mean_stay: str
    max_stay: str | None
    max_duration: str | None
    period: str
    tabs: float
    shared_addresses: float
    per_address: int
    returning: float
    return_after: str
    heavy_tails: bool
    stay_sigma: float
    assets: int
    robots: int
    missing_referrers: float
    ai_robots: int
    referrals: float
    search_terms: int
    forms: float
    errors: float
    response_times: bool
    changed_links: int
    click_loss: float
