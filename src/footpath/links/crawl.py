"""Extracts the links of a live site by a breadth-first crawl from a start page and the sitemaps."""

from collections import Counter, defaultdict, deque
from contextlib import suppress
from math import inf

import polars as pl

from footpath.ingest.requests.kinds import is_view
from footpath.links.fetching import DeadlineExceededError, Fetcher, Response
from footpath.links.markup import parse_document, resolve_reference
from footpath.links.site import Url, add_www_variants, build_page_links, format_example_pages
from footpath.links.site_client import DeadLinkError, FetchError, SiteClient
from footpath.links.sitemaps import parse_sitemap
from footpath.options.links import LinkOptions
from footpath.options.reading import ReadOptions
from footpath.runtime.durations import SECOND, parse_duration
from footpath.runtime.errors import InputError, UsageError
from footpath.runtime.progress import logger, track_progress
from footpath.urls.page_names import PageNaming, normalize_pages

MAX_QUERIES_PER_PAGE = 20  # Enough for pagination, and a bound on faceted search and calendars.
MAX_CONSECUTIVE_FAILURES = 5
MAX_SITEMAPS = 100
MAX_DISCOVERED_URLS = 2_000_000  # Each one takes memory, whether or not it is fetched.
MAX_TARGET_LENGTH = 2000
_URLS_PER_PROGRESS_MESSAGE = 500
_MAX_SITEMAP_BYTES = 50 * 2**20  # The limit of the sitemap protocol.


def crawl_site_links(url: str, options: LinkOptions, read_options: ReadOptions) -> pl.DataFrame:
    """Return a row for each link of the site at `url`, and log a warning about the URLs that were skipped."""
    start_url = resolve_reference(url, "")
    if start_url is None:
        raise UsageError(f"{url!r} is not a valid URL")
    timeout = parse_duration(options.timeout) / SECOND
    total_timeout = parse_duration(options.max_time) / SECOND
    limits = {
        "--rate": options.rate,
        "--max-pages": options.max_pages,
        "--max-depth": options.max_depth,
        "--max-megabytes": options.max_megabytes,
        "--timeout": timeout,
        "--max-time": total_timeout,
    }
    for flag, limit in limits.items():
        if not 0 < limit < inf:
            raise UsageError(f"{flag} must be a number above 0")
    with Fetcher(1 / options.rate, timeout, total_timeout) as fetcher:
        crawler = _Crawler(Url.parse(start_url), fetcher, options, read_options)
        crawler.crawl_site()
    return crawler.build_links()


class _Crawler:
    """Identifies a page by its request target, whichever of the site's host names a link uses."""

    def __init__(
        self, start_url: Url, fetcher: Fetcher, options: LinkOptions, read_options: ReadOptions
    ) -> None:
        self._start_url = start_url
        self._options = options
        self._read_options = read_options
        self._naming = PageNaming.from_options(read_options)
        hosts = add_www_variants([start_url.host, *read_options.site])
        self._client = SiteClient(fetcher, hosts, start_url.port)
        self._queue = deque([(start_url, 0)])  # Each URL with its depth in clicks.
        self._target_ids = {start_url.target: 0}  # Every discovered target.
        self._targets_per_page: Counter[str] = Counter()
        self._outlinks: dict[str, list[int]] = {}  # The target IDs that each parsed page links to.
        self._final_targets: dict[str, str | None] = {}  # After redirects. None for a dead link.
        self._skipped_by_reason: dict[str, list[str]] = defaultdict(list)

    def crawl_site(self) -> None:
        """Fetch pages until the queue is empty or a limit is reached."""
        fetch_count, reported_fraction = 0, 0.0
        try:
            with track_progress("Crawling", 1) as advance:
                while self._queue and not (stop_reason := self._get_stop_reason(fetch_count)):
                    self._crawl_page(*self._queue[0])
                    self._queue.popleft()  # Only now, so that a URL interrupted by the deadline is reported.
                    fetch_count += 1
                    if fetch_count == 1:
                        self._read_sitemaps()
                    fraction = fetch_count / min(fetch_count + len(self._queue), self._options.max_pages)
                    advance(fraction - reported_fraction)  # Negative when a page adds many URLs.
                    reported_fraction = fraction
                    if fetch_count % _URLS_PER_PROGRESS_MESSAGE == 0:
                        logger.info(f"URLs fetched: {fetch_count:,}; queued: {len(self._queue):,}.")
        except DeadlineExceededError:
            stop_reason = f"at the limit of {self._options.max_time} (--max-time)"
        if self._queue:
            self._skipped_by_reason[f"Not read, {stop_reason}"] = [url.target for url, _ in self._queue]

    def build_links(self) -> pl.DataFrame:
        """Return the links that the crawl found, and log the skipped URLs."""
        if not self._outlinks:
            cause = next(iter(self._skipped_by_reason), "It is not an HTML page")
            raise InputError(f"{self._start_url.origin}/", f"no page could be crawled. {cause}.")
        logger.info(f"Pages crawled: {len(self._outlinks):,}.")
        for reason, targets in self._skipped_by_reason.items():
            logger.warning(
                "%s", f"{reason} ({len(targets):,}): {format_example_pages(targets, self._naming)}."
            )
        final_targets = [self._final_targets.get(target, target) for target in self._target_ids]
        source_ids = [self._target_ids[target] for target in self._outlinks]
        pairs = pl.DataFrame(
            {"source": source_ids, "target": list(self._outlinks.values())},
            schema={"source": pl.UInt32, "target": pl.List(pl.UInt32)},
        ).explode("target", empty_as_null=False)
        return build_page_links(
            pl.Series(final_targets, dtype=pl.String), pairs, source_ids, self._read_options
        )

    def _get_stop_reason(self, fetch_count: int) -> str | None:
        if fetch_count >= self._options.max_pages:
            return f"at the limit of {self._options.max_pages:,} pages (--max-pages)"
        if len(self._target_ids) >= MAX_DISCOVERED_URLS:
            return f"at the limit of {MAX_DISCOVERED_URLS:,} discovered URLs"
        if self._client.consecutive_failures >= MAX_CONSECUTIVE_FAILURES:
            return f"after {MAX_CONSECUTIVE_FAILURES} consecutive failed requests"
        return None

    def _crawl_page(self, url: Url, depth: int) -> None:
        """Fetch `url`, record its links, and enqueue the new ones."""
        if url.target in self._final_targets:  # Already fetched at the end of a redirect.
            return
        max_bytes = round(self._options.max_megabytes * 10**6)
        chain = [url]
        try:
            response = self._client.follow_redirects(
                chain, max_bytes, html_only=True, skip_targets=self._final_targets
            )
        except FetchError as error:
            self._skipped_by_reason[str(error)].append(url.target)
            self._final_targets[url.target] = None if isinstance(error, DeadLinkError) else chain[-1].target
            return
        final_url = chain[-1]
        self._final_targets[url.target] = self._final_targets.setdefault(final_url.target, final_url.target)
        if response is None or not response.body:
            return
        if response.is_truncated:
            reason = f"Read only up to {self._options.max_megabytes:g} MB (--max-megabytes)"
            self._skipped_by_reason[reason].append(final_url.target)
        document = parse_document(_decode_body(response), str(final_url))
        targets = self._client.resolve_internal_targets(document.base_url, document.references)
        self._target_ids.setdefault(final_url.target, len(self._target_ids))
        self._enqueue_targets(final_url, targets, depth + 1)
        self._outlinks[final_url.target] = [self._target_ids[target] for target in targets]

    def _enqueue_targets(self, source_url: Url, targets: list[str], depth: int) -> None:
        """Assign IDs to the new `targets`, and enqueue those that are pages and within the limits."""
        new_targets = pl.Series([target for target in targets if target not in self._target_ids])
        if new_targets.is_empty():
            return
        pages = normalize_pages(new_targets, self._naming)
        page_mask = is_view(new_targets, self._read_options)
        for target, page, is_page in zip(new_targets, pages, page_mask, strict=True):
            self._target_ids[target] = len(self._target_ids)
            self._targets_per_page[page] += 1
            if not is_page:
                continue
            if skip_reason := self._get_skip_reason(target, page, depth):
                self._skipped_by_reason[f"Not read, {skip_reason}"].append(target)
            else:
                self._queue.append((source_url.with_target(target), depth))

    def _get_skip_reason(self, target: str, page: str, depth: int) -> str | None:
        if depth > self._options.max_depth:
            return f"over {self._options.max_depth} clicks deep (--max-depth)"
        if self._targets_per_page[page] > MAX_QUERIES_PER_PAGE:
            return f"after {MAX_QUERIES_PER_PAGE} queries of the same page"
        if len(target) > MAX_TARGET_LENGTH:
            return f"over {MAX_TARGET_LENGTH:,} characters long"
        return None

    def _read_sitemaps(self) -> None:
        """Enqueue the pages in the sitemaps of the origin at which the start page's redirects ended."""
        client = self._client
        robots_url, declared_urls = client.get_declared_sitemaps()
        external_count = sum(not client.resolve_internal_url(str(robots_url), url) for url in declared_urls)
        if external_count:
            logger.warning(f"Sitemaps on other hosts are not read ({external_count:,}).")
        sitemaps = client.resolve_internal_targets(str(robots_url), declared_urls) or ["/sitemap.xml"]
        for index, sitemap in enumerate(sitemaps):  # A sitemap index appends to the list.
            if index >= MAX_SITEMAPS or self._get_stop_reason(len(self._queue)):
                self._skipped_by_reason["Sitemap not read, at a limit"] = sitemaps[index:]
                break
            try:
                page_targets, nested_sitemaps = self._fetch_sitemap(robots_url.with_target(sitemap))
            except FetchError as error:
                is_undeclared = index == 0 and not declared_urls
                if not (is_undeclared and isinstance(error, DeadLinkError)):  # /sitemap.xml is optional.
                    self._skipped_by_reason[f"Sitemap not read. {error}"].append(sitemap)
                continue
            self._enqueue_targets(robots_url, page_targets, 0)
            listed_sitemaps = set(sitemaps)
            sitemaps += [target for target in nested_sitemaps if target not in listed_sitemaps]

    def _fetch_sitemap(self, url: Url) -> tuple[list[str], list[str]]:
        """Return the targets of the pages and of the other sitemaps that the sitemap at `url` lists."""
        chain = [url]
        response = self._client.follow_redirects(chain, _MAX_SITEMAP_BYTES)
        assert response
        try:
            page_urls, sitemap_urls = parse_sitemap(response.body)
        except ValueError as error:
            raise FetchError(str(error)) from None
        return (
            self._client.resolve_internal_targets(str(chain[-1]), page_urls),
            self._client.resolve_internal_targets(str(chain[-1]), sitemap_urls),
        )


def _decode_body(response: Response) -> bytes | str:
    """Apply the charset of the Content-Type header, which overrides the one that the parser would detect."""
    if response.charset:
        with suppress(LookupError, ValueError):
            return response.body.decode(response.charset, "replace")
    return response.body
