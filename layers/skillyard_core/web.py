"""HTTP to systems outside AWS: which URLs are safe, and one request with no redirect or second try."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from skillyard_core import limits
from skillyard_core.errors import Unavailable

# Its messages quote the URL, and Slack's is a secret.
logging.getLogger("urllib3").setLevel(logging.ERROR)


def is_safe_url(url: str) -> bool:
    """Accepts HTTPS, or plain HTTP that stays on the machine, with no password in it."""
    try:
        parts = urlsplit(url)
        if not parts.hostname or "@" in parts.netloc or parts.port == 0 or " " in url or not url.isprintable():
            return False
        if parts.scheme == "http":
            return parts.hostname == "localhost" or ip_address(parts.hostname).is_loopback
    except ValueError:
        return False
    return parts.scheme == "https"


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


def exchange(system: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Answer:
    """Sends one request, a POST if there is a body.

    Nothing is pooled: a connection does not survive a frozen Lambda.
    """
    import urllib3  # `check` needs only the function above

    try:
        with urllib3.PoolManager(timeout=urllib3.Timeout(connect=3, read=5), retries=False) as pool:
            response = pool.request(
                "GET" if body is None else "POST",
                url,
                body=body,
                headers={"user-agent": "Skillyard", **headers},
                redirect=False,
                preload_content=False,
            )
            with response:
                return Answer(response.status, response.read(limits.MIB))
    except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
        raise Unavailable(f"Skillyard could not reach {system} ({type(error).__name__}).") from None
