"""Shows a run to those who may see it, and cancels one."""

from collections.abc import Iterable

from skillyard_core.clock import Clock
from skillyard_core.gate.judge import Judge
from skillyard_core.identity.model import Principal
from skillyard_core.runs.lifecycle import Lifecycle, no_such_run
from skillyard_core.runs.model import Outcome, Run, Status
from skillyard_core.runs.store import Ledger


class Runs:
    def __init__(self, ledger: Ledger, lifecycle: Lifecycle, judge: Judge, clock: Clock) -> None:
        self._ledger = ledger
        self._lifecycle = lifecycle
        self._judge = judge
        self._clock = clock

    def get(self, principal: Principal, id: str, wait: float = 0) -> Run:
        run = self._lifecycle.wait(self.stored(principal, id), wait)
        note_given(self._judge, principal, [run])
        return run

    def cancel(self, principal: Principal, id: str) -> Run:
        by = principal.caller.agent if principal.is_agent else principal.person_id
        outcome = Outcome.ended(Status.CANCELLED, f"Cancelled by {by}. Nothing ran.")
        run = self._lifecycle.refresh(self.stored(principal, id))
        return self._lifecycle.change(
            run, lambda run: run if run.status is Status.CANCELLED else run.withdraw(outcome, self._clock.now())
        )

    def stored(self, principal: Principal, id: str) -> Run:
        """Gives the run as the ledger has it, and collects no late result."""
        run = self._lifecycle.load(id)
        if not run.visible_to(principal):
            raise no_such_run()
        return run


def note_given(judge: Judge, principal: Principal, runs: Iterable[Run]) -> None:
    """An agent that reads a result again has been given it again, however long ago the skill ran."""
    if principal.is_agent and principal.deployment.settings.rules:
        judge.note_given(principal, {run.skill for run in runs if run.has_output})
