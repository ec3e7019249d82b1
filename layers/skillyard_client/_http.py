"""Sends requests to the API, and turns whatever goes wrong into one of the client's errors.

A skill's own failure is not an error: it is a finished run.
"""

import json
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, ClassVar, TypeVar, cast
from urllib.parse import quote

import httpx

log = logging.getLogger("skillyard.client")

# The API answers within 30 s. The rest is for a slow network.
_TIMEOUT = httpx.Timeout(60, connect=10)
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_OF_EVERY_PROBLEM = ("type", "title", "status", "code", "detail", "errors")
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)

T = TypeVar("T")
Transport = httpx.BaseTransport | httpx.AsyncBaseTransport


class ClientError(Exception):
    """The base of the client's errors. It is raised itself when a request could not be made, so nothing was sent."""


class Unreachable(ClientError):
    """No answer came from Skillyard. If `sent`, the request may still have taken effect."""

    def __init__(self, message: str, sent: bool = True) -> None:
        super().__init__(message)
        self.sent = sent


class ApiError(ClientError):
    """Skillyard refused. `code` is stable, and `fields` says what is wrong with each part of a bad input.

    `details` has what else came with that code, such as a `connect_url`, and `retry_after` in seconds.
    """

    def __init__(
        self,
        message: str,
        status: int = 0,
        code: str = "",
        fields: Mapping[str, str] | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.fields = dict(fields or {})
        self.details = dict(details or {})


class Api(ABC):
    """One deployment, as one key sees it. The two subclasses differ only in how they wait."""

    awaited: ClassVar[bool]
    _kind: ClassVar[Callable[..., httpx.Client | httpx.AsyncClient]]

    def __init__(self, url: str, headers: Mapping[str, str | None], transport: Transport | None) -> None:
        address = _address(url)
        self.url = str(address).rstrip("/")
        self._http = type(self)._kind(
            base_url=address,
            headers=_headers(headers),
            timeout=_TIMEOUT,
            transport=transport,
            trust_env=address.host not in _LOOPBACK,  # a proxy has a loopback of its own
        )

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def _send(self, request: httpx.Request) -> httpx.Response: ...

    async def request(
        self,
        method: str,
        *path: str,
        query: Mapping[str, str | int | None] | None = None,
        body: Mapping[str, Any] | None = None,
        headers: Mapping[str, str | None] | None = None,
    ) -> Any:
        """Sends one request, once. `path` is the segments after /v1. A None in the query or headers is left out."""
        try:
            request = self._http.build_request(
                method,
                "/".join(["/v1", *map(_segment, path)]),
                params=given(**(query or {})),
                content=None if body is None else json.dumps(body, ensure_ascii=False, allow_nan=False).encode(),
                headers=_headers({"Content-Type": None if body is None else "application/json", **(headers or {})}),
            )
        except (ValueError, TypeError, RecursionError, httpx.InvalidURL) as error:
            raise ClientError(f"This request cannot be sent: {error}.") from error
        try:
            return self._answer(await self._send(request))
        except _NEVER_SENT as error:
            raise Unreachable(f"Cannot reach {self.url}: {error}.", sent=False) from error
        except httpx.HTTPError as error:
            raise Unreachable(f"No answer came from {self.url}: {str(error).rstrip('.')}.") from error

    async def transfer(self, method: str, url: str, **content: Any) -> bytes:
        """Sends a request to a presigned address. It carries none of the client's headers, and so no key."""
        request = httpx.Request(method, url, extensions={"timeout": _TIMEOUT.as_dict()}, **content)
        try:
            reply = await self._send(request)
        except httpx.HTTPError as error:
            raise Unreachable(f"No answer came from {request.url.host}: {str(error).rstrip('.')}.") from error
        if not reply.is_success:
            status = f"{reply.status_code} {reply.reason_phrase}"
            raise ApiError(f"The deployment's bucket answered {status}.", reply.status_code, "transfer_failed")
        return reply.content

    def _answer(self, reply: httpx.Response) -> Any:
        if reply.status_code == httpx.codes.NO_CONTENT:
            return None
        try:
            body = reply.json()
        except ValueError:
            body = None
        if isinstance(body, dict) and (reply.is_success or "download_url" in body):
            if "items" in body and body.get("damaged"):  # or a loop over the list would pass them in silence
                log.warning("These records are damaged, and cannot be read: %s", ", ".join(body["damaged"]))
            return body
        if isinstance(body, dict) and "code" in body and "detail" in body:
            fields = {each["field"]: each["message"] for each in body.get("errors", ())}
            details = {key: value for key, value in body.items() if key not in _OF_EVERY_PROBLEM}
            if (seconds := reply.headers.get("retry-after", "")).isdecimal():
                details["retry_after"] = int(seconds)
            raise ApiError(body["detail"], reply.status_code, body["code"], fields, details)
        if reply.status_code == httpx.codes.TOO_MANY_REQUESTS:  # the gateway's own
            raise ApiError("There are too many requests. Try again in a moment.", reply.status_code, "throttled")
        status = f"{reply.status_code} {reply.reason_phrase}"
        sent = reply.is_success or reply.is_server_error
        raise Unreachable(f"{self.url} answered {status}, and not as Skillyard does.", sent)


class BlockingApi(Api):
    awaited = False
    _kind = httpx.Client
    _http: httpx.Client

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self._http.close()

    async def _send(self, request: httpx.Request) -> httpx.Response:
        return self._http.send(request)


class AsyncApi(Api):
    awaited = True
    _kind = httpx.AsyncClient
    _http: httpx.AsyncClient

    async def sleep(self, seconds: float) -> None:
        import asyncio  # slow to import, and `Client` has no use for it

        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._http.aclose()

    async def _send(self, request: httpx.Request) -> httpx.Response:
        return await self._http.send(request)


def complete(steps: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that awaits only a `BlockingApi`, and so ends in its first step."""
    try:
        steps.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    steps.close()
    raise RuntimeError("A method of Client awaited something other than its own API.")


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url.strip())
    except (httpx.InvalidURL, ValueError):
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host or address.userinfo or address.query:
        raise ClientError("The URL must look like https://abc123.execute-api.eu-west-1.amazonaws.com.")
    return address


def _segment(name: str) -> str:
    # Each of these would lead to another route, here or at the gateway.
    if name in ("", ".", "..") or "/" in name:
        raise ValueError(f"{name!r} is not a name or an id")
    return quote(name, safe="")


def _headers(values: Mapping[str, str | None]) -> dict[bytes, bytes]:
    """Checks and encodes headers. The library's own complaint would quote the key."""
    present = given(**values)
    for name, value in present.items():
        if not value or not value.isprintable() or value != value.strip():
            raise ClientError(f"The value for the header {name} must be one line of text, with no space at its ends.")
    return {name.encode(): value.encode() for name, value in present.items()}
