"""Decides which requests the server answers."""

import ipaddress
import secrets
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

TOKEN_HEADER = "X-Footpath-Token"
# The page's own Content Security Policy is in its HTML, which cannot forbid framing.
SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def parse_ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


@dataclass(frozen=True)
class AccessPolicy:
    allowed_hosts: frozenset[str]  # Lower-case names, in addition to `localhost` and IP addresses.
    token: str | None

    @classmethod
    def create(cls, bound_address: str, allowed_hosts: frozenset[str], token: str | None) -> AccessPolicy:
        """Generate a token if none is given and other machines can connect, directly or through a proxy."""
        if not token and (allowed_hosts or not ipaddress.ip_address(bound_address).is_loopback):
            token = secrets.token_urlsafe(24)
        return cls(allowed_hosts, token or None)

    def check_host(self, headers: Headers) -> None:
        """Refuse an unknown name, which another site may have pointed at this machine (DNS rebinding)."""
        try:
            host = urlsplit(f"//{headers.get('Host', '')}").hostname or ""
        except ValueError:
            host = ""
        ip_address = parse_ip_address(host)
        is_allowed_address = ip_address is not None and (ip_address.is_loopback or self.token is not None)
        if not (is_allowed_address or host == "localhost" or host in self.allowed_hosts):
            raise HTTPException(
                400, "the Host header is not allowed; start the server with --allow-host NAME"
            )

    def check_api_access(self, headers: Headers) -> None:
        """Refuse a request that another site made, or that lacks the token."""
        if headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            raise HTTPException(403, "the API does not answer requests from other sites")
        given_token = unquote(headers.get(TOKEN_HEADER, ""))
        if self.token is not None and not secrets.compare_digest(given_token.encode(), self.token.encode()):
            raise HTTPException(401, f"the {TOKEN_HEADER} header is missing or wrong")
