"""The options of reading links from the site itself."""

from dataclasses import dataclass
from typing import Annotated

from footpath.options.declaration import Option, Options
from footpath.options.reading import ReadKeywords


@dataclass(frozen=True, kw_only=True)
class LinkOptions(Options):
    """Keyword arguments of `footpath.site_links`, and flags of `footpath links`."""

    base_url: Annotated[str | None, Option("Where a directory is served, such as /docs/.", "URL")] = None
    rate: Annotated[float, Option("The maximum number of requests a second in a crawl.", "N")] = 10
    max_pages: Annotated[int, Option("The maximum number of URLs to crawl.", "N")] = 10_000
    max_depth: Annotated[int, Option("The maximum number of clicks from the start or a sitemap.", "N")] = 100
    max_megabytes: Annotated[float, Option("How much of one page to read in a crawl.", "N")] = 10
    max_time: Annotated[str, Option("The timeout of a whole crawl.", "TIME")] = "20m"
    timeout: Annotated[str, Option("The timeout of one request.", "TIME")] = "10s"


class LinkKeywords(ReadKeywords, total=False):
    """The fields of `LinkOptions` and `ReadOptions`, for editors and type checkers."""

    base_url: str | None
    rate: float
    max_pages: int
    max_depth: int
    max_megabytes: float
    max_time: str
    timeout: str
