"""What callers and administrators ask about runs, and the audit log."""

from collections.abc import Iterable, Iterator

from skillyard_core.audit.model import Event
from skillyard_core.clock import Clock
from skillyard_core.errors import Forbidden
from skillyard_core.gate.judge import Judge
from skillyard_core.identity.model import Principal
from skillyard_core.paging import Damaged, Page, Paging, page_of
from skillyard_core.runs.lifecycle import Lifecycle, no_such_run
from skillyard_core.runs.model import Outcome, Run, Status
from skillyard_core.runs.store import Ledger

# A filter that matches little must not read the whole ledger in one request.
MOST_READ = 1_000


class Runs:
    def __init__(self, ledger: Ledger, lifecycle: Lifecycle, judge: Judge, clock: Clock) -> None:
        self._ledger = ledger
        self._lifecycle = lifecycle
        self._judge = judge
        self._clock = clock

    def get(self, principal: Principal, id: str, wait: float = 0) -> Run:
        run = self._lifecycle.wait(self._own(principal, id), wait)
        self._note_given(principal, [run])
        return run

    def cancel(self, principal: Principal, id: str) -> Run:
        by = principal.caller.agent if principal.is_agent else principal.person_id
        outcome = Outcome.ended(Status.CANCELLED, f"Cancelled by {by}. Nothing ran.")
        run = self._lifecycle.refresh(self._own(principal, id))
        return self._lifecycle.change(
            run, lambda run: run if run.status is Status.CANCELLED else run.withdraw(outcome, self._clock.now())
        )

    def list(
        self, principal: Principal, paging: Paging, *, skill: str | None = None, status: str | None = None
    ) -> Page[Run]:
        def keep(run: Run) -> bool:
            return run.visible_to(principal) and skill in (None, run.skill) and status in (None, run.shown_status)

        runs = self._candidates(principal, paging.cursor)
        page = page_of(runs, paging.limit, lambda run: run.id, keep=keep, most_read=MOST_READ)
        self._note_given(principal, page.items)
        return page

    def audit(self, principal: Principal, paging: Paging) -> Page[Run | Event]:
        principal.require_admin()
        return page_of(self._ledger.history(paging.cursor), paging.limit, lambda record: record.id)

    def _note_given(self, principal: Principal, runs: Iterable[Run]) -> None:
        """An agent that reads a result again has been given it again, however long ago the skill ran."""
        if principal.is_agent and principal.deployment.settings.rules:
            self._judge.note_given(principal, {run.skill for run in runs if run.has_output})

    def _own(self, principal: Principal, id: str) -> Run:
        run = self._lifecycle.load(id)
        if not run.visible_to(principal):
            raise no_such_run()
        return run

    def _candidates(self, principal: Principal, cursor: str | None) -> Iterator[Run | Damaged]:
        if principal.is_admin:
            return self._ledger.runs(cursor)
        if principal.is_agent or principal.is_personal:
            return self._ledger.runs(cursor, person=principal.person, agent=principal.key.grant.agent)
        raise Forbidden("A deciding delegate's key only relays decisions.")
