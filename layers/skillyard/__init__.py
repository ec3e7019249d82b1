"""The API for writing a skill: a handler's `execute` takes a `SkillContext`, and returns `ok(…)` or `fail(…)`."""

from typing import TYPE_CHECKING

from skillyard._contacts import Contact, Contacts
from skillyard._context import Caller, Persona, SkillContext
from skillyard._log import Logger
from skillyard._results import SkillResult, fail, ok
from skillyard._secrets import MissingSecretError

if TYPE_CHECKING:
    from skillyard._files import File

__all__ = [
    "Caller",
    "Contact",
    "Contacts",
    "File",
    "Logger",
    "MissingSecretError",
    "Persona",
    "SkillContext",
    "SkillResult",
    "fail",
    "ok",
]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports `File` on first use, so that a skill with no files does not pay for it."""
        if name != "File":
            raise AttributeError(f"module 'skillyard' has no attribute {name!r}")
        from skillyard._files import File

        return File
