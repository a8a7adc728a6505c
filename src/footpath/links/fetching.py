"""An HTTP client with a rate limit, a deadline, and a size limit for each response."""

import asyncio
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from importlib.metadata import version
from typing import NamedTuple, Self

import httpx

from footpath.runtime.errors import UsageError

ROBOT_NAME = "footpath"
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW_BITS = 16 + zlib.MAX_WBITS
_MAX_GZIP_LAYERS = 2  # One for Content-Encoding, and one for a file such as sitemap.xml.gz.
_RETRY_AFTER_STATUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


class Response(NamedTuple):
    """The parts of an HTTP response that the crawler uses."""

    status: int
    location: str | None  # The Location header of a redirect.
    charset: str | None
    body: bytes  # Decompressed. Empty unless the status is 2xx and the content type was accepted.
    is_truncated: bool


class RequestError(Exception):
    """A request received no valid response. The message gives the cause."""


class DeadlineExceededError(Exception):
    """The time limit for all requests together was reached."""


class Fetcher:
    """Sends one request at a time, and does not follow redirects. All times are in seconds."""

    def __init__(self, interval: float, timeout: float, total_timeout: float) -> None:
        self.interval = interval  # The minimum time between the starts of two requests.
        self._timeout = timeout
        self._deadline = time.monotonic() + total_timeout
        self._request_start = self._retry_time = float("-inf")
        user_agent = f"{ROBOT_NAME}/{version('footpath')} (link crawler)"
        try:
            self._client = httpx.AsyncClient(
                headers={"User-Agent": user_agent, "Accept-Encoding": "gzip"}, timeout=None
            )
        except ImportError, ValueError, httpx.InvalidURL:  # The message could show the proxy's password.
            raise UsageError(
                "the proxy in ALL_PROXY, HTTP_PROXY or HTTPS_PROXY cannot be used; "
                "give an http:// or https:// URL, or install httpx[socks] for a socks5:// one"
            ) from None
        # Only an event loop can time out a response whose bytes keep arriving slowly. The loop has its own
        # thread, because the caller's thread may already run one, as in a notebook.
        self._executor = ThreadPoolExecutor(1)
        self._runner = asyncio.Runner()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        with self._executor:
            self._executor.submit(self._runner.run, self._client.aclose()).result()
            self._executor.submit(self._runner.close).result()

    def fetch_url(self, url: str, max_bytes: int, html_only: bool = False) -> Response:
        """GET `url`, and read up to `max_bytes` of its body. With `html_only`, skip a body of another type."""
        self._request_start = max(time.monotonic(), self._request_start + self.interval, self._retry_time)
        if self._request_start >= self._deadline:
            raise DeadlineExceededError
        time.sleep(max(self._request_start - time.monotonic(), 0))
        timeout = min(self._timeout, self._deadline - self._request_start)
        request = asyncio.wait_for(self._send_request(url, max_bytes, html_only), timeout)
        try:
            return self._executor.submit(self._runner.run, request).result()
        except TimeoutError:
            if timeout < self._timeout:
                raise DeadlineExceededError from None
            raise RequestError(f"a timeout after {self._timeout:g} s") from None
        except httpx.ConnectError as error:
            raise RequestError(f"a connection error ({error})") from None
        except httpx.HTTPError, httpx.InvalidURL, zlib.error:
            raise RequestError("an invalid response") from None

    async def _send_request(self, url: str, max_bytes: int, html_only: bool) -> Response:
        async with self._client.stream("GET", url) as response:
            headers = response.headers
            if response.status_code in _RETRY_AFTER_STATUSES:
                self._retry_time = time.monotonic() + _parse_retry_after(headers)
            is_html = "html" in headers.get("Content-Type", "text/html").lower()
            body = bytearray()
            if response.is_success and (is_html or not html_only):
                async for chunk in response.aiter_raw():  # httpx would decompress without a size limit.
                    body += chunk
                    if len(body) > max_bytes:
                        break
        is_truncated = len(body) > max_bytes
        for _ in range(_MAX_GZIP_LAYERS):
            if body.startswith(_GZIP_MAGIC):
                body = bytearray(zlib.decompressobj(_GZIP_WINDOW_BITS).decompress(body, max_bytes + 1))
                is_truncated |= len(body) > max_bytes
        location = headers["Location"] if response.has_redirect_location else None
        return Response(
            response.status_code, location, response.charset_encoding, bytes(body[:max_bytes]), is_truncated
        )


def _parse_retry_after(headers: httpx.Headers) -> float:
    """Return the seconds that Retry-After gives as a number or a date (RFC 9110, section 10.2.3), or 0."""
    if (value := headers.get("Retry-After", "")).isdecimal():
        return float(value)
    retry_time = _parse_http_date(value)
    # The server's own clock is the reference, since it may differ from this machine's.
    return retry_time - (_parse_http_date(headers.get("Date", "")) or time.time()) if retry_time else 0


def _parse_http_date(value: str) -> float | None:
    try:
        date = parsedate_to_datetime(value)
    except ValueError, OverflowError:
        return None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
