"""Fetches a client's metadata document. A stranger chooses its address, so only the public internet is reached."""

import socket
import ssl
from contextlib import closing
from functools import partial
from http.client import HTTPConnection, HTTPException
from ipaddress import IPv4Address, IPv4Network
from urllib.parse import urlsplit

from skillyard_core import limits
from skillyard_core.grants.clients import OAuthError
from skillyard_core.web import response_within

_PROTOCOL_ASSIGNMENTS = IPv4Network("192.0.0.0/24")  # not public, though some releases of Python say so


def fetch(url: str) -> bytes:
    """Follows no redirect, and reads one byte past the limit at most."""
    parts = urlsplit(url)
    host, target = parts.hostname or "", url.removeprefix(f"https://{parts.netloc}")
    try:
        # To the very address that was checked: asked again, a hostile name server would give another.
        address = _public_address(host), parts.port or 443
        with (
            socket.create_connection(address, limits.CLIENT_DOCUMENT_SECONDS) as plain,
            ssl.create_default_context().wrap_socket(plain, server_hostname=host) as secured,
        ):
            return _get(secured, parts.netloc, target)
    except (OSError, HTTPException, ValueError) as error:
        raise _refusal(f"could not be fetched from {host} ({type(error).__name__})") from None


def _public_address(host: str) -> str:
    found = socket.getaddrinfo(host, None, socket.AF_INET, socket.SOCK_STREAM)  # Lambda's way out is IPv4
    addresses = [IPv4Address(each[4][0]) for each in found]
    if any(not each.is_global or each.is_multicast or each in _PROTOCOL_ASSIGNMENTS for each in addresses):
        raise _refusal(f"must be on the public internet, and {host} is not")
    return str(addresses[0])


def _get(secured: ssl.SSLSocket, host: str, target: str) -> bytes:
    with closing(HTTPConnection("")) as connection:
        connection.sock = secured
        connection.response_class = partial(response_within, limits.CLIENT_DOCUMENT_SECONDS)  # type: ignore[assignment]
        headers = {"Host": host, "Accept": "application/json", "User-Agent": "Skillyard"}
        connection.request("GET", target, headers=headers)
        with connection.getresponse() as response:
            if response.status != 200:
                raise _refusal(f"is not at its address, where {host} answers {response.status}")
            return response.read(limits.CLIENT_METADATA_BYTES + 1)


def _refusal(why: str) -> OAuthError:
    return OAuthError(f"The client's document {why}.", code="invalid_client")
