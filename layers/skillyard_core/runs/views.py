"""A run as outsiders see it, in every protocol. A key that is published here stays."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from typing_extensions import TypedDict

from skillyard_core.runs.model import Approval, Run, Verdict
from skillyard_core.skills.model import Kind, RiskLevel

RunStatus = Literal[
    "pending_approval",
    "running",
    "input_required",
    "succeeded",
    "failed",
    "denied",
    "expired",
    "cancelled",
    "stale",
    "unknown",
]


@dataclass(frozen=True)
class Links:
    url: str

    def approval(self, run: Run) -> str:
        return f"{self.url}/approvals/{run.id}"


class CallerView(TypedDict):
    agent: str
    person: str | None
    space: str | None


class ApprovalView(TypedDict):
    url: str
    expires_at: str
    why: str
    description: str
    risk: RiskLevel | int
    approvers: list[str]
    decision: Verdict | None
    decided_by: str | None
    decided_at: str | None
    reason: str | None


class QuestionView(TypedDict):
    requests: dict[str, Any]
    state: str
    expires_at: str


class RunView(TypedDict):
    id: str
    skill: str
    kind: Kind
    version: int
    status: RunStatus
    result: dict[str, Any] | None
    approval: ApprovalView | None
    input_required: QuestionView | None
    caller: CallerView
    input: dict[str, Any]
    created_at: str
    started_at: str | None
    finished_at: str | None


def run(run: Run, links: Links) -> RunView:
    status: Any = run.shown_status.value
    return {
        "id": run.id,
        "skill": run.skill,
        "kind": run.kind,
        "version": run.version,
        "status": status,
        "result": run.result,
        "approval": _approval(run.approval, links.approval(run)) if run.approval else None,
        "input_required": _question(run),
        "caller": {"agent": run.caller.agent, "person": run.caller.person, "space": run.caller.space},
        "input": run.input,
        "created_at": time(run.created_at),
        "started_at": maybe_time(run.started_at),
        "finished_at": maybe_time(run.finished_at),
    }


def time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def maybe_time(moment: datetime | None) -> str | None:
    return time(moment) if moment else None


def _question(run: Run) -> QuestionView | None:
    if not (run.question and run.request_state):
        return None
    return {"requests": run.question.requests, "state": run.request_state, "expires_at": time(run.question.expires_at)}


def _approval(approval: Approval, url: str) -> ApprovalView:
    decision = approval.decision
    return {
        "url": url,
        "expires_at": time(approval.expires_at),
        "why": approval.reason,
        "description": approval.description,
        "risk": approval.risk,
        "approvers": [*approval.deciders.roles, *approval.deciders.people],
        "decision": decision.verdict if decision else None,
        "decided_by": decision.by if decision else None,
        "decided_at": time(decision.at) if decision else None,
        "reason": decision.reason if decision else None,
    }
