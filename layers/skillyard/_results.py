"""What a handler returns."""

from typing import Any

from skillyard._record import Record


class SkillResult(Record):
    """A handler's answer. Make one with `ok` or `fail`. Skillyard sets `code` and `truncated`; a handler cannot."""

    success: bool
    data: Any = None
    error: str | None = None
    code: str | None = None
    truncated: bool = False


def ok(data: Any = None) -> SkillResult:
    """A success. `data` is any JSON value."""
    return SkillResult(success=True, data=data)


def fail(error: str) -> SkillResult:
    """A failure. The agent reads `error`, so say what went wrong and what might work."""
    return SkillResult(success=False, error=error, code="skill_failed")
