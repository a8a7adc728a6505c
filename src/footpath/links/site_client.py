"""Fetches the URLs of one site: follows redirects within the site, and obeys its robots.txt."""

from collections.abc import Container, Iterable
from http import HTTPStatus

from protego import Protego

from footpath.links.fetching import ROBOT_NAME, Fetcher, RequestError, Response
from footpath.links.markup import resolve_reference
from footpath.links.site import Url

MAX_REDIRECTS = 10
_MAX_ROBOTS_TXT_BYTES = 512 * 1024  # RFC 9309, section 2.5.
_OVERLOAD_STATUSES = (
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)


class FetchError(Exception):
    """A URL was not fetched. The message gives the reason, and is shown to the user."""


class DeadLinkError(FetchError):
    """A URL leads to no page of the site, so the links to it are dropped."""


class SiteClient:
    """Sends requests only to `hosts` on `port`, except where robots.txt redirects."""

    def __init__(self, fetcher: Fetcher, hosts: set[str], port: str) -> None:
        self.consecutive_failures = 0  # Requests without a response, or whose status indicates overload.
        self._fetcher = fetcher
        self._hosts = hosts
        self._port = port
        self._rules_by_url: dict[Url, Protego] = {}  # Both are keyed by the URL of a robots.txt.
        self._errors_by_url: dict[Url, str] = {}
        self._last_robots_url: Url | None = None

    def resolve_internal_url(self, base_url: str, reference: str) -> Url | None:
        """Return the URL of `reference`, or None if it is invalid or external."""
        absolute_url = resolve_reference(base_url, reference)
        if absolute_url is None:
            return None
        url = Url.parse(absolute_url)
        return url if url.host in self._hosts and url.port == self._port else None

    def resolve_internal_targets(self, base_url: str, references: Iterable[str | None]) -> list[str]:
        """Return the distinct request targets of the internal `references`, in order."""
        urls = (self.resolve_internal_url(base_url, text) for text in dict.fromkeys(references) if text)
        return list(dict.fromkeys(url.target for url in urls if url))

    def follow_redirects(
        self, chain: list[Url], max_bytes: int, html_only: bool = False, skip_targets: Container[str] = ()
    ) -> Response | None:
        """Fetch the URL in `chain`, append each redirect to `chain`, and return the final response.

        Return None on reaching one of `skip_targets`. Raise `FetchError` if there is no successful response.
        """
        while len(chain) <= MAX_REDIRECTS + 1:
            url = chain[-1]
            if url.target in skip_targets:
                return None
            if not self._load_robots_rules(url).can_fetch(str(url), ROBOT_NAME):
                raise FetchError("Forbidden by robots.txt")
            response = self._fetch_url(url, max_bytes, html_only)
            if response.location is None:
                if response.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                    raise DeadLinkError("Not found")
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    raise FetchError(f"Failed with status {response.status}")
                return response
            chain.append(self._resolve_redirect(url, response.location))
        raise DeadLinkError(f"Redirected in a loop, or over {MAX_REDIRECTS} times")

    def get_declared_sitemaps(self) -> tuple[Url, list[str]]:
        """Return the URL of the last robots.txt that was requested, and the sitemap URLs that it lists."""
        robots_url = self._last_robots_url
        assert robots_url, "`follow_redirects` must be called first"
        rules = self._rules_by_url.get(robots_url)
        return robots_url, [] if rules is None else list(rules.sitemaps)

    def _resolve_redirect(self, url: Url, location: str) -> Url:
        if next_url := self.resolve_internal_url(str(url), location):
            return next_url
        raise DeadLinkError("Redirected off the site")

    def _fetch_url(self, url: Url, max_bytes: int, html_only: bool = False) -> Response:
        self.consecutive_failures += 1
        try:
            response = self._fetcher.fetch_url(str(url), max_bytes, html_only)
        except RequestError as error:
            raise FetchError(f"Failed with {error}") from None
        if response.status not in _OVERLOAD_STATUSES:
            self.consecutive_failures = 0
        return response

    def _load_robots_rules(self, url: Url) -> Protego:
        """Return the rules for the origin of `url`, which are fetched once."""
        robots_url = url.with_target("/robots.txt")
        if robots_url not in self._rules_by_url and robots_url not in self._errors_by_url:
            self._last_robots_url = robots_url
            try:
                self._rules_by_url[robots_url] = self._fetch_robots_rules(robots_url)
            except FetchError as error:
                self._errors_by_url[robots_url] = f"Cannot read robots.txt. {error}"
        if robots_url in self._errors_by_url:  # RFC 9309, section 2.3.1.4: everything is then disallowed.
            raise FetchError(self._errors_by_url[robots_url])
        return self._rules_by_url[robots_url]

    def _fetch_robots_rules(self, url: Url) -> Protego:
        for _ in range(MAX_REDIRECTS + 1):
            response = self._fetch_url(url, _MAX_ROBOTS_TXT_BYTES)
            if response.location is None:
                break
            # RFC 9309, section 2.3.1.2: the redirect is followed even to another host.
            if (location := resolve_reference(str(url), response.location)) is None:
                raise FetchError("Redirected to an invalid URL")
            url = Url.parse(location)
        is_server_error = response.status >= HTTPStatus.INTERNAL_SERVER_ERROR
        if is_server_error or response.status == HTTPStatus.TOO_MANY_REQUESTS:
            raise FetchError(f"Failed with status {response.status}")
        rules = Protego.parse(response.body.decode("utf-8-sig", "replace"))
        self._fetcher.interval = max(self._fetcher.interval, rules.crawl_delay(ROBOT_NAME) or 0)
        return rules
