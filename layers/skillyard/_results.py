"""What a handler returns."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from skillyard._record import Record

if TYPE_CHECKING:
    from skillyard._files import File


class SkillResult(Record):
    """A handler's answer. Make one with `ok` or `fail`. Skillyard sets `code` and `truncated`; a handler cannot."""

    success: bool
    data: Any = None
    error: str | None = None
    code: str | None = None
    truncated: bool = False
    files: "tuple[File, ...]" = ()


def ok(data: Any = None, *, files: "Iterable[File]" = ()) -> SkillResult:
    """A success. `data` is any JSON value, and the caller gets a link to each of the `files`."""
    return SkillResult(success=True, data=data, files=tuple(files))


def fail(error: str) -> SkillResult:
    """A failure. The agent reads `error`, so say what went wrong and what might work."""
    return SkillResult(success=False, error=error, code="skill_failed")
