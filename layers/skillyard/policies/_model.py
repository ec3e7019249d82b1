"""What a policy is given, and what it answers."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Mode = Literal["always", "on-demand", "deferred"]
Action = Literal["create", "publish", "rollback", "set_mode", "remove"]
EventKind = Literal["saved", "published", "rolled_back", "mode_changed", "removed", "imported"]

HOOKS = ("scopes", "approval_request", "approval_response", "validate", "on_change", "repository")


@dataclass(frozen=True, kw_only=True)
class Principal:
    """Who asks for a change, or answers for one. With no `person` it is a runtime principal, such as a schedule."""

    agent: str | None = None
    person: str | None = None
    roles: tuple[str, ...] = ()
    space: str | None = None  # where the request comes from
    spaces: tuple[str, ...] = ()  # all that the person is known to belong to
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Scope:
    """A set of skills, and whom they are for. `namespace` and `key` together say where they are kept."""

    name: str
    key: str
    label: str
    shared: bool = False
    read_only: bool = False
    load_prefix: str | None = None
    owner: str | None = None  # deleting this person erases the scope's skills
    namespace: str = ""  # the agent's; Skillyard fills it in


@dataclass(frozen=True, kw_only=True)
class Content:
    name: str
    description: str
    instructions: str
    mode: Mode

    @property
    def checksum(self) -> str:
        """Hashes the text alone, in the same way as eve."""
        fields = {"name": self.name, "description": self.description, "markdown": self.instructions}
        return hashlib.sha256(json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()).hexdigest()


@dataclass(frozen=True, kw_only=True)
class AffectedSkill:
    """One skill of a change: the version that it is about, and the state that the skill was in before."""

    id: str | None  # None for a skill that does not exist yet
    name: str
    version: int
    mode: Mode
    checksum: str
    live_version: int | None = None
    live_mode: Mode | None = None
    latest_version: int = 0
    warnings: tuple[str, ...] = ()
    content: Content | None = None
    live_content: Content | None = None


@dataclass(frozen=True, kw_only=True)
class Change:
    action: Action
    scope: Scope
    caller: Principal
    alters_live: bool  # whether the model would be told something else afterwards
    skills: tuple[AffectedSkill, ...]
    max_card_characters: int = 3_000


@dataclass(frozen=True, kw_only=True)
class Response:
    """Someone wants to see or decide a change. It comes without texts, and without the caller's directory entry."""

    change: Change
    principal: Principal


@dataclass(frozen=True, kw_only=True)
class ChangeEvent:
    """A change that was made. It may be delivered twice, with the same `id`."""

    id: str
    at: datetime
    kind: EventKind
    scope: Scope
    skills: tuple[AffectedSkill, ...]
    actor: str | None = None  # a person's id
    agent: str | None = None
    approved_by: str | None = None


@dataclass(frozen=True, kw_only=True)
class Validation:
    """What a validator found.

    An error refuses the change. A warning is shown to whoever decides, and keeps a first version in draft.
    """

    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ruling:
    verdict: Literal["allow", "ask", "deny"]
    reason: str = ""


def allow() -> Ruling:
    return Ruling("allow")


def ask(reason: str = "This change needs approval.") -> Ruling:
    return Ruling("ask", reason)


def deny(reason: str) -> Ruling:
    return Ruling("deny", reason)
