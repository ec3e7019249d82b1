"""Cuts a long list into pages that fit a response."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic_core import to_json

from skillyard_core import limits

T = TypeVar("T")

# Lambda answers with at most 6 MB, and escaping can triple a body.
_PAGE_BYTES = limits.MIB


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next_cursor: str | None = None


@dataclass(frozen=True)
class Paging:
    limit: int = limits.PAGE_ITEMS
    cursor: str | None = None


def page_of(
    items: Iterable[T],
    limit: int,
    cursor_of: Callable[[T], str],
    *,
    keep: Callable[[T], bool] = lambda _: True,
    most_read: int | None = None,
    most_bytes: int = _PAGE_BYTES,
) -> Page[T]:
    """Cuts off the next page. It may be short, or with `most_read` even empty, and still have a next one."""
    kept: list[T] = []
    size, cursor = 0, None
    for read, item in enumerate(items):
        if read == most_read:
            return Page(kept, cursor)
        if keep(item):
            size += len(to_json(item))
            if len(kept) == limit or (kept and size > most_bytes):
                return Page(kept, cursor)
            kept.append(item)
        cursor = cursor_of(item)
    return Page(kept)
