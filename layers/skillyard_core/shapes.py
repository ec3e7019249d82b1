"""Turns JSON from a store or another function into our own types, and back.

A field that a type does not have is left out, since whoever wrote it may be a release ahead.
"""

from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


def build(kind: type[T], data: object) -> T:
    """Makes a `kind` of parsed JSON. Raises pydantic's `ValidationError` if that does not fit."""
    value: T = adapter(kind).validate_python(data)  # type: ignore[arg-type]
    return value


@cache
def adapter(kind: type) -> TypeAdapter[Any]:
    """Gives the reader and writer of a type. Each is made once, since making it is slow."""
    return TypeAdapter(kind)
