"""Lets one method serve `Client` and `AsyncClient`, with the right types in each.

A method is written as a coroutine. On a `Client`, all that it awaits blocks and never suspends, so it needs no loop.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Concatenate, Generic, NotRequired, ParamSpec, Protocol, TypedDict, TypeVar, cast, overload

from skillyard_client._http import Api, complete

_ITEMS_A_REQUEST = 200


class Blocking:
    """The mode of `Client`."""


class Awaited:
    """The mode of `AsyncClient`."""


Mode = TypeVar("Mode", Blocking, Awaited)
P = ParamSpec("P")
T = TypeVar("T")
Plain = TypeVar("Plain", covariant=True)
Async = TypeVar("Async", covariant=True)


class Resource(Generic[Mode]):
    """The routes under one path. `agent` is the one that an admin's key acts as."""

    def __init__(self, api: Api, agent: str | None) -> None:
        self._api = api
        self._agent = agent


class Page(TypedDict, Generic[T]):
    items: list[T]
    next_cursor: str | None
    damaged: NotRequired[list[str]]  # the ids of records that cannot be read, if there are any


class Listing(Generic[T]):
    """A list that comes in pages. Iterate over it for every item; no page is asked for before it is needed."""

    def __init__(self, api: Api, *path: str, **query: str | None) -> None:
        self._api, self._path, self._query = api, path, query

    def __iter__(self) -> Iterator[T]:
        page = complete(self._request(_ITEMS_A_REQUEST, None))
        yield from page["items"]
        while page["next_cursor"]:
            page = complete(self._request(_ITEMS_A_REQUEST, page["next_cursor"]))
            yield from page["items"]

    def page(self, limit: int, cursor: str | None = None) -> Page[T]:
        """The next `limit` items. Unlike one of the API's own pages, it is short only at the end of the list."""
        return complete(self._page(limit, cursor))

    async def _page(self, limit: int, cursor: str | None) -> Page[T]:
        items: list[T] = []
        damaged: list[str] = []
        while True:
            page = await self._request(min(limit - len(items), _ITEMS_A_REQUEST), cursor)
            items += page["items"]
            damaged += page.get("damaged", ())
            cursor = page["next_cursor"]
            if not cursor or len(items) >= limit:
                whole: Page[T] = {"items": items, "next_cursor": cursor}
                return {**whole, "damaged": damaged} if damaged else whole

    async def _request(self, limit: int, cursor: str | None) -> Page[T]:
        query = {**self._query, "limit": limit, "cursor": cursor}
        return cast(Page[T], await self._api.request("GET", *self._path, query=query))


class AsyncListing(Generic[T]):
    """A `Listing` for `async for`."""

    def __init__(self, listing: Listing[T]) -> None:
        self._listing = listing

    async def __aiter__(self) -> AsyncIterator[T]:
        cursor = None
        while True:
            page = await self._listing._request(_ITEMS_A_REQUEST, cursor)
            for item in page["items"]:
                yield item
            if not (cursor := page["next_cursor"]):
                return

    async def page(self, limit: int, cursor: str | None = None) -> Page[T]:
        """The next `limit` items. It is short only at the end of the list."""
        return await self._listing._page(limit, cursor)


class Method(Protocol[P, Plain, Async]):
    """A method as a type checker sees it: what it returns depends on the mode of its owner."""

    @overload
    def __get__(self, owner: Resource[Blocking], kind: type | None = None, /) -> Callable[P, Plain]: ...
    @overload
    def __get__(self, owner: Resource[Awaited], kind: type | None = None, /) -> Callable[P, Async]: ...
    @overload
    def __get__(self, owner: None, kind: type, /) -> Callable[..., Any]: ...


def route(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> Method[P, T, Coroutine[Any, Any, T]]:
    """Marks a coroutine that `Client` runs to its end, and that `AsyncClient` hands out to be awaited."""

    @wraps(method)
    def either(self: Resource[Any], /, *args: P.args, **kwargs: P.kwargs) -> Any:
        steps = method(self, *args, **kwargs)
        return steps if self._api.awaited else complete(steps)

    return cast(Any, either)  # type: ignore[no-any-return]


def paged(method: Callable[Concatenate[Any, P], Listing[T]]) -> Method[P, Listing[T], AsyncListing[T]]:
    """Marks a method that returns a `Listing`, which `AsyncClient` hands out as an `AsyncListing`."""

    @wraps(method)
    def either(self: Resource[Any], /, *args: P.args, **kwargs: P.kwargs) -> Any:
        listing = method(self, *args, **kwargs)
        return AsyncListing(listing) if self._api.awaited else listing

    return cast(Any, either)  # type: ignore[no-any-return]
