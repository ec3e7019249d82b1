"""What the REST routes' queries, bodies and lists have in common."""

from collections.abc import Callable
from typing import Generic, NotRequired, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from skillyard_core import limits
from skillyard_core.paging import Page, Paging

T = TypeVar("T")
V = TypeVar("V")


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class Query(BaseModel):
    model_config = ConfigDict(defer_build=True)


class AsAgent(Query):
    agent: str | None = Field(None, description="The agent that a personal key acts as; by default the first")


class Paged(Query):
    model_config = ConfigDict(extra="forbid")  # a mistyped filter would otherwise look as if it held

    limit: int = Field(limits.PAGE_ITEMS, ge=1, le=limits.MAX_PAGE_ITEMS)
    cursor: str | None = Field(None, max_length=256, description="The `next_cursor` of the page before")

    @property
    def paging(self) -> Paging:
        return Paging(self.limit, self.cursor)


class Items(TypedDict, Generic[V]):
    items: list[V]
    next_cursor: str | None
    damaged: NotRequired[list[str]]  # the ids of records that cannot be read, if there are any


def items(page: Page[T], view: Callable[[T], V]) -> Items[V]:
    shown: Items[V] = {"items": [view(item) for item in page.items], "next_cursor": page.next_cursor}
    if page.damaged:
        shown["damaged"] = page.damaged
    return shown
