"""What a handler is given."""

from collections.abc import Callable, Mapping
from typing import Any

from skillyard._contacts import Contacts
from skillyard._log import Logger
from skillyard._record import Record


class UndeclaredConnectionError(Exception):
    """The handler asked for the token of a connection that its manifest does not list."""


class Caller(Record):
    """An agent, and the person and space it acts for, if any. `roles` are the person's."""

    agent: str = "default"
    person: str | None = None
    roles: tuple[str, ...] = ()
    space: str | None = None


class Persona(Record):
    """How the calling agent presents itself."""

    display_name: str | None = None
    title: str | None = None
    email_signature: str | None = None


class SkillContext(Record):
    """One call of a skill. Skillyard makes it; in a test, `skillyard.testing.run_skill` does."""

    input: dict[str, Any]
    run_id: str
    caller: Caller
    agent_persona: Persona | None
    self_email: str | None
    contacts: Contacts | None
    config: dict[str, Any] = {}  # noqa: RUF012 (a record copies its defaults)
    log: Logger
    _read_secret: Callable[[str], str]
    _tokens: Mapping[str, str] = {}

    def secret(self, key: str) -> str:
        """A secret that the manifest declares. Raises `MissingSecretError` if the vault has no value for it."""
        return self._read_secret(key)

    def token(self, connection: str) -> str:
        """The access token of a connection that the manifest declares: the caller's own, or the deployment's."""
        if connection not in self._tokens:
            raise UndeclaredConnectionError(
                f"The connection '{connection}' is not declared. Add it to \"connections\" in the manifest."
            )
        return self._tokens[connection]
