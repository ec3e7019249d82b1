"""Which changes of a run are told to channels, and which channels hear of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from skillyard_core.deployment.model import Channel
from skillyard_core.runs.model import Approval, Run, Status

Receipt = Literal["sent", "postponed"]


class Topic(StrEnum):
    REQUESTED = "approval.requested"
    FINISHED = "approval.finished"


@dataclass(frozen=True)
class Notification:
    topic: Topic
    run: Run
    approval: Approval

    @property
    def id(self) -> str:
        """Identifies the delivery, and is the same however often it is sent."""
        return f"{self.run.id}-{self.topic.name.lower()}"

    def audience(self, channels: Sequence[Channel]) -> list[Channel]:
        """Picks the channels that hear of a run. A personal change names none, and so reaches none."""
        named = self.approval.notify
        return [channel for channel in channels if (channel.default if named is None else channel.name in named)]


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """One notification for one channel. It holds only names, so no queue ever holds a run's input."""

    run_id: str
    topic: Topic
    channel: str


def notification_of(before: Run | None, after: Run) -> Notification | None:
    if after.approval is None:
        return None
    if before is None:
        return Notification(Topic.REQUESTED, after, after.approval) if after.status is Status.PENDING_APPROVAL else None
    return Notification(Topic.FINISHED, after, after.approval) if after.finished and not before.finished else None
