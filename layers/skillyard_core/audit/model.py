"""The record of a change. A run is its own record, and needs none of these."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from skillyard_core.ids import new_id

SLACK_USER = "slack:"  # starts what stands for a key's id where somebody acted in Slack


@dataclass(frozen=True)
class Actor:
    """Who made a change. With neither a person nor a key, it is someone with AWS credentials, such as a deploy."""

    person: str | None = None
    key_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class Event:
    id: str
    at: datetime
    actor: Actor
    action: str
    target: str
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, actor: Actor, action: str, target: str, now: datetime, **details: Any) -> "Event":
        return cls(id=new_id("evt", now), at=now, actor=actor, action=action, target=target, details=details)
