"""Runs and changes in the one shape that the audit log shows."""

from typing import Any

from typing_extensions import TypedDict

from skillyard_core.audit.model import Event
from skillyard_core.runs.model import Run
from skillyard_core.runs.views import maybe_time, time


class ActorView(TypedDict):
    """Who did it. With neither a person nor a key, it is someone with AWS credentials."""

    person: str | None
    agent: str | None
    space: str | None
    key_id: str | None


class Record(TypedDict):
    id: str
    at: str
    actor: ActorView
    action: str
    target: str
    details: dict[str, Any]


def record(entry: Run | Event) -> Record:
    return _of_run(entry) if isinstance(entry, Run) else _of_event(entry)


def _of_event(event: Event) -> Record:
    agent, space = (event.details.get(key) if event.action.startswith("call.") else None for key in ("agent", "space"))
    return {
        "id": event.id,
        "at": time(event.at),
        "actor": {"person": event.actor.person, "agent": agent, "space": space, "key_id": event.actor.key_id},
        "action": event.action,
        "target": event.target,
        "details": event.details,
    }


def _of_run(run: Run) -> Record:
    caller, decision = run.caller, run.approval.decision if run.approval else None
    details: dict[str, Any] = {
        "version": run.version,
        "digest": run.digest,
        "input": run.input,
        "verdict": run.verdict,
        "started_at": maybe_time(run.started_at),
        "finished_at": maybe_time(run.finished_at),
    }
    if run.damaged:
        details["damaged"] = True
    if run.judgement:
        details |= {
            "rules": run.judgement.rules,
            "rules_version": run.judgement.version,
        }
    if run.requested_input is not None:
        details["requested_input"] = run.requested_input
    if run.approval and run.approval.votes:
        details["voters"] = [vote.by for vote in run.approval.votes]
    if decision:
        details |= {
            "decision": decision.verdict,
            "decided_by": decision.by,
            "decided_with": decision.key_id,
            "decided_at": time(decision.at),
            "reason": None if run.approval and run.approval.private else decision.reason,
        }
    return {
        "id": run.id,
        "at": time(run.created_at),
        "actor": {"person": caller.person, "agent": caller.agent, "space": caller.space, "key_id": run.key_id},
        "action": f"run.{run.shown_status}",
        "target": run.skill,
        "details": details,
    }
