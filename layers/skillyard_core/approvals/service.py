"""Shows a person what waits for them, and records their decision."""

import logging
from collections.abc import Callable
from dataclasses import replace

from skillyard.policies import Change
from skillyard_core.clock import Clock
from skillyard_core.errors import Forbidden, NotFound
from skillyard_core.gate import model as gate
from skillyard_core.identity.model import Principal
from skillyard_core.paging import Page, Paging, page_of
from skillyard_core.runs.lifecycle import Lifecycle
from skillyard_core.runs.model import Approval, Decision, Run, Status, Verdict
from skillyard_core.runs.service import MOST_READ
from skillyard_core.runs.store import Ledger
from skillyard_core.skills.store import SkillStore

log = logging.getLogger("skillyard.approvals")


class Approvals:
    def __init__(
        self,
        ledger: Ledger,
        lifecycle: Lifecycle,
        skills: SkillStore,
        clock: Clock,
        change_refusal: Callable[[Principal, Change], str | None],
    ) -> None:
        """`change_refusal` says why a person may not decide a change to stored skills."""
        self._ledger = ledger
        self._lifecycle = lifecycle
        self._skills = skills
        self._clock = clock
        self._change_refusal = change_refusal

    def list(self, principal: Principal, paging: Paging, *, status: str | None = None) -> Page[Run]:
        """Lists what this person may decide, or might have. `status` is `pending`, or a run's."""
        principal.decider()
        pending, now = status in ("pending", Status.PENDING_APPROVAL), self._clock.now()

        def keep(run: Run) -> bool:
            wanted = run.waits(now) if pending else status in (None, run.shown_status)
            return wanted and self._concerns(principal, run)

        runs = self._ledger.approvals(paging.cursor, pending=pending)
        return page_of(runs, paging.limit, lambda run: run.id, keep=keep, most_read=MOST_READ)

    def get(self, principal: Principal, id: str) -> Run:
        """Gives an approval to its deciders, to the person for whom it was asked, and to admins unless personal."""
        run = self._load(principal, id)
        if not (run.visible_to(principal) or self._concerns(principal, run)):
            raise _no_such_approval()
        return self._lifecycle.refresh(run)

    def refusal(self, principal: Principal, run: Run) -> str | None:
        """Why this person may not decide. The rules that held when it was asked bind, and so do today's."""
        if run.approval is None:
            raise _no_such_approval()
        deciders, change = _deciders(principal, run, run.approval), run.approval.change
        if not deciders.by_policy and (refusal := deciders.refusal(principal)):
            return refusal
        if run.approval.private and run.named_a_predecessor_of(principal.decider()):
            return "This concerns someone who had your id before you."
        if change:
            return self._change_refusal(principal, change)
        skill = self._skills.get([run.skill]).get(run.skill)
        excluded = run.caller.person if principal.deployment.settings.approvals.second_person else None
        return gate.deciders_of(skill, excluded).refusal(principal) if skill else None

    def decide(self, principal: Principal, id: str, verdict: Verdict, reason: str | None = None) -> Run:
        run = self._load(principal, id)
        if refusal := self.refusal(principal, run):
            hidden = run.approval and run.approval.private and not run.visible_to(principal)
            raise _no_such_approval() if hidden else Forbidden(refusal, code="not_an_approver")
        person = principal.decider()
        decision = Decision(
            verdict=verdict,
            by=person.id,
            key_id=principal.key.id,
            at=self._clock.now(),
            reason=reason or None,
            roles=principal.roles,
            attested_roles=tuple(role for role in principal.roles if role not in person.roles),
            space=principal.space,
        )
        tried: list[Decision] = []

        def step(run: Run) -> Run:
            if run.approval and run.approval.decision in tried:
                return run  # our write went through, and only its reply was lost
            tried.append(replace(decision, at=self._clock.now()))
            return run.decide(tried[-1])

        decided = self._lifecycle.change(self._lifecycle.refresh(run), step)
        log.info("approval decided", extra={"run_id": id, "decision": verdict, "by": person.id})
        return decided

    def _concerns(self, principal: Principal, run: Run) -> bool:
        """Whether they may decide it, or might have. A project's policy is asked only about what still waits."""
        approval = run.approval
        if approval is None or not approval.deciders.by_policy:
            return approval is not None and _deciders(principal, run, approval).refusal(principal) is None
        if run.status is Status.PENDING_APPROVAL:
            return self.refusal(principal, run) is None
        decision, person = approval.decision, principal.decider()
        return decision is not None and decision.by == person.id and person.existed_at(decision.at)

    def _load(self, principal: Principal, id: str) -> Run:
        principal.decider()
        run = self._ledger.get(id)
        if run is None or run.approval is None:
            raise _no_such_approval()
        return run


def _deciders(principal: Principal, run: Run, approval: Approval) -> gate.Deciders:
    """Who may decide. Being named does not pass on with an id."""
    person, deciders = principal.decider(), approval.deciders
    if run.named_a_predecessor_of(person):
        return replace(deciders, people=tuple(id for id in deciders.people if id != person.id))
    return deciders


def _no_such_approval() -> NotFound:
    return NotFound("There is no such approval for this person.", code="approval_not_found")
