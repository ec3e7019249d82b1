"""Keeps one session with a server from one invocation to the next. It sends each request once, and never again."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, get_args

import mcp_types as types
from mcp import ClientSession, MCPError
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.inbound import (
    MCP_METHOD_HEADER,
    MCP_NAME_HEADER,
    MCP_PROTOCOL_VERSION_HEADER,
    NAME_BEARING_METHODS,
    encode_header_value,
)
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from pydantic import ValidationError

from skillyard_core.skills.model import Method
from skillyard_functions.bridge.settings import Settings
from skillyard_functions.bridge.transports import HttpTransport, Lost, Transport, Unreachable

Json = dict[str, Any]

_CLIENT = {"name": "skillyard", "version": "1"}
_CLOSE_SECONDS = 3
_PING_SECONDS = 5
_CALLS = get_args(Method)


class Session:
    """An MCP session. The SDK shakes hands, but requests bypass its models, which fail a page for one odd entry."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self._closing = asyncio.Event()
        self._holder: asyncio.Task[None] | None = None

    async def open(self, *, probe: bool) -> None:
        """Connects, and with `probe` offers the newest revision first. Raises `Unreachable` or `Lost`."""
        ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._holder = holder = asyncio.create_task(self._hold(ready, probe))
        await asyncio.wait([ready, holder], return_when=asyncio.FIRST_COMPLETED)
        if not ready.done():
            error = _first(holder.exception())
            if isinstance(error, Unreachable):
                raise error
            raise self.transport.fault(error) or Unreachable(f"It does not shake hands as MCP asks: {_said(error)}")

    @property
    def revision(self) -> str:
        return self._sdk.protocol_version or ""

    @property
    def modern(self) -> bool:
        return self._sdk.discover_result is not None

    @property
    def capabilities(self) -> types.ServerCapabilities:
        return self._sdk.server_capabilities or types.ServerCapabilities()

    async def request(
        self, method: str, params: Json, *, capabilities: Json | None = None, headers: Mapping[str, str] | None = None
    ) -> Json:
        """Sends a request, and raises `MCPError` if the server refuses. If it is cancelled, the server is told."""
        sent = {MCP_PROTOCOL_VERSION_HEADER: self.revision}
        if self.modern:
            meta = {
                types.PROTOCOL_VERSION_META_KEY: self.revision,
                types.CLIENT_INFO_META_KEY: _CLIENT,
                types.CLIENT_CAPABILITIES_META_KEY: capabilities or {},
            }
            params, sent = params | {"_meta": meta}, sent | {MCP_METHOD_HEADER: method, **(headers or {})}
            if key := NAME_BEARING_METHODS.get(method):
                sent[MCP_NAME_HEADER] = encode_header_value(params[key])
        self.transport.begin(once=method in _CALLS)
        try:
            return await self._dispatcher.send_raw_request(method, params, {"headers": sent})
        except MCPError as error:
            raise self.transport.fault(error) or error from None

    async def answers(self, seconds: float) -> bool:
        """Asks whether the server lives and still knows this session, which a frozen Lambda could not notice."""
        try:
            async with asyncio.timeout(seconds):
                await self.request("server/discover" if self.modern else "ping", {})
        except MCPError as error:
            return error.code == types.METHOD_NOT_FOUND
        except (Unreachable, Lost, TimeoutError):
            return False
        return True

    async def close(self) -> None:
        if holder := self._holder:
            self._closing.set()
            if not hasattr(self, "_sdk"):
                holder.cancel()
            await asyncio.wait([holder], timeout=_CLOSE_SECONDS)
            holder.cancel()
            await asyncio.gather(holder, return_exceptions=True)

    async def _hold(self, ready: asyncio.Future[None], probe: bool) -> None:
        """Holds the connection open. The SDK's contexts must be left by the task that entered them."""
        async with self._connected() as session:
            await _shake_hands(session, probe)
            self._sdk = session
            ready.set_result(None)
            await self._closing.wait()

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[ClientSession]:
        async with self.transport.streams() as (incoming, outgoing):
            self._dispatcher: JSONRPCDispatcher = JSONRPCDispatcher(incoming, outgoing)
            client = types.Implementation.model_validate(_CLIENT)
            async with ClientSession(dispatcher=self._dispatcher, client_info=client) as session:
                yield session


async def _shake_hands(session: ClientSession, probe: bool) -> None:
    if probe:
        try:
            await session.discover()
        except ConnectionClosedError:
            raise
        except (MCPError, ValidationError, RuntimeError):
            pass  # older servers refuse the question in every way there is
        else:
            return
    try:
        await session.initialize()
    except MCPError as error:
        if error.code != types.UNSUPPORTED_PROTOCOL_VERSION:
            raise
        await session.discover()  # a new server that was too slow to answer the first time


def _first(error: BaseException | None) -> Exception:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error if isinstance(error, Exception) else Unreachable("The connection to it was closed.")


def _said(error: Exception) -> str:
    return "its answer is malformed." if isinstance(error, ValidationError) else str(error) or type(error).__name__


class SessionKeeper:
    """Keeps a warm bridge's session, and replaces one that has died, is another person's, or has old secrets."""

    def __init__(self, transport: Callable[[Settings], Transport]) -> None:
        self._transport = transport
        self._session: Session | None = None
        self._settings: Settings | None = None
        self._probe = True

    async def get(self, settings: Settings) -> Session:
        """Returns a session that works. It is tried first, since a call cannot be sent a second time."""
        session, unchanged, self._settings = self._session, settings == self._settings, settings
        if session and unchanged and (_is_stateless(session) or await session.answers(_PING_SECONDS)):
            return session
        try:
            return await self._open(settings, probe=self._probe)
        except Lost:
            if not self._probe:
                raise
        # Some older servers die of a method that they do not know.
        session = await self._open(settings, probe=False)
        self._probe = session.modern
        return session

    async def abandon_request(self) -> str:
        """Closes the session once the cancellation is out, since a frozen bridge would never send it."""
        if self._session:
            await self._session.answers(1)
        return await self.close()

    async def close(self) -> str:
        """Closes the session, and returns what a stdio server printed last, as a sentence to add to a reason."""
        session, self._session = self._session, None
        if session is None:
            return ""
        await session.close()
        return session.transport.last_output()

    async def _open(self, settings: Settings, *, probe: bool) -> Session:
        await self.close()
        self._session = Session(self._transport(settings))
        await self._session.open(probe=probe)
        return self._session


def _is_stateless(session: Session) -> bool:
    return session.modern and isinstance(session.transport, HttpTransport)
