"""Pages for runs, each with its timeline, and for approvals: the inbox, and where a person decides."""

from dataclasses import dataclass

from skillyard.policies import AffectedSkill, Change
from skillyard_core.errors import InvalidInput
from skillyard_core.kinds.taught.changes import DiffLine, diff
from skillyard_core.paging import Paging
from skillyard_core.runs.model import REASON_LENGTH, Choice, Run, Status
from skillyard_functions.router.http import Reply, Routes
from skillyard_functions.router.pages.rendering import redirect
from skillyard_functions.router.pages.requests import PageRequest

routes = Routes()


_VERDICTS: dict[str, Choice] = {"approve": "approve", "deny": "deny"}


@dataclass(frozen=True)
class TaughtChange:
    """What the approval page shows of a change to taught skills."""

    change: Change
    skills: list[tuple[AffectedSkill, list[DiffLine] | None]]  # each with its difference from the live version


@routes.add("GET", "/console/runs/{id}")
def show_run(request: PageRequest, id: str) -> Reply:
    return run_page(request, request.platform.runs.get(request.principal, id))


def run_page(request: PageRequest, run: Run) -> Reply:
    return request.show("console/run.html", run=run, names=request.platform.statistics.names([run]))


@routes.add("POST", "/console/runs/{id}/cancel")
def cancel_run(request: PageRequest, id: str) -> Reply:
    with request.form.attempt():
        run = request.platform.runs.cancel(request.principal, id)
        return redirect(f"/console/runs/{run.id}")
    return show_run(request, id)


@routes.add("GET", "/approvals")
def list_approvals(request: PageRequest) -> Reply:
    waiting = request.asked("show") != "all"
    page = request.platform.approvals.list(request.principal, request.paging, status="pending" if waiting else None)
    return request.show_list("inbox.html", page, waiting=waiting, names=request.platform.statistics.names(page.items))


@routes.add("GET", "/approvals/{id}")
def show_approval(request: PageRequest, id: str) -> Reply:
    approvals, principal = request.platform.approvals, request.principal
    run = approvals.get(principal, id)
    waits = run.status is Status.PENDING_APPROVAL
    return request.show(
        "approval.html",
        run=run,
        card=_taught_change(request, run),
        refusal=approvals.refusal(principal, run) if waits else None,
        following=[] if waits else approvals.list(principal, Paging(1), status="pending").items,
        names=request.platform.statistics.names([run]),
        reason_length=REASON_LENGTH,
    )


@routes.add("POST", "/approvals/{id}")
def decide(request: PageRequest, id: str) -> Reply:
    form = request.form
    with form.attempt():
        verdict, reason = _VERDICTS.get(form.get("decision")), form.word("reason")
        if verdict is None:
            raise InvalidInput.of("decision", "press Approve or Deny")
        if reason and len(reason) > REASON_LENGTH:
            raise InvalidInput.of("reason", f"must be at most {REASON_LENGTH:,} characters")
        run = request.platform.approvals.decide(request.principal, id, verdict, reason)
        return redirect(f"/approvals/{run.id}")
    return show_approval(request, id)


def _taught_change(request: PageRequest, run: Run) -> TaughtChange | None:
    change = request.platform.taught.reviews.card(request.principal, run)
    if change is None:
        return None

    def difference(skill: AffectedSkill) -> list[DiffLine] | None:
        comparable = change.action != "remove" and skill.content and skill.live_content
        return diff(skill.live_content, skill.content) if comparable else None

    return TaughtChange(change, [(skill, difference(skill)) for skill in change.skills])
