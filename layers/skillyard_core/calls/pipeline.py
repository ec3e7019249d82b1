"""The one path that every call takes, whatever its kind and whether it came by REST, MCP or a page."""

import hmac
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from skillyard_core import limits
from skillyard_core.catalog.service import Catalog
from skillyard_core.clock import Clock
from skillyard_core.errors import (
    Conflict,
    InvalidInput,
    Malformed,
    NotFound,
    NotStarted,
    SkillyardError,
    Stale,
    Superseded,
    Throttled,
    Unauthenticated,
    Unavailable,
)
from skillyard_core.gate import model as gate
from skillyard_core.identity.access import Access
from skillyard_core.identity.model import Credential, Principal, Snapshot, identify
from skillyard_core.identity.store import Directory
from skillyard_core.ids import digest_of
from skillyard_core.kinds.contract import SkillKind
from skillyard_core.runs.lifecycle import Lifecycle
from skillyard_core.runs.model import Call, Dialogue, Idempotency, Outcome, Run, Status, failure, invalid_state
from skillyard_core.runs.store import Ledger
from skillyard_core.runs.views import Links
from skillyard_core.secrets.store import StoredSecrets
from skillyard_core.skills.model import FORWARDING_SKILL, Entry, Skill

log = logging.getLogger("skillyard.calls")


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """Takes calls through their steps. A refusal raises, and leaves no run. A skill's own failure is a finished run."""

    kinds: Sequence[SkillKind]
    access: Access
    catalog: Catalog
    secrets: StoredSecrets
    directory: Directory
    ledger: Ledger
    lifecycle: Lifecycle
    links: Links
    clock: Clock

    def call(
        self,
        credential: Credential,
        name: str,
        given: object,
        *,
        idempotency_key: str | None = None,
        dialogue: Dialogue | None = None,
        check: Callable[[Call], None] | None = None,
    ) -> Run:
        """Takes a new call through the eight steps below. `check` may refuse it for a reason of its protocol."""
        now, idempotency = self.clock.now(), _idempotency(idempotency_key, name, given)
        try:
            call = replace(self._admit(credential, name, given), dialogue=dialogue)
        except (NotFound, Conflict, InvalidInput):
            # Someone who retries must learn what their first try did, even if the skill has changed since.
            if idempotency and (first := self.ledger.replay(self.access.identify(credential).caller, idempotency, now)):
                return self._rejoin(first, now)
            raise
        if check:
            check(call)
        return self._start(call, idempotency, now)

    # The eight steps. The first five only read, so they can be repeated.

    def _screen(self, credential: Credential, name: str, given: object, snapshot: Snapshot) -> Call:
        principal = identify(credential, snapshot, self.clock.now())  # 1. identify
        name, given = self._forwarded(principal, name, given)
        entry = self._resolve(principal, name, snapshot)  # 2. resolve
        skill = gate.authorise(principal, name, entry)  # 3. authorise
        accepted = self._validate(principal, skill, given)  # 4. validate
        return self._judge(Call(principal=principal, skill=skill, input=accepted))  # 5. judge

    def _start(self, call: Call, idempotency: Idempotency | None, now: datetime) -> Run:
        new = self._ask(call, call.hold, now) if call.hold else call.start(now)
        run = self.ledger.open(new, idempotency, call.proposal)  # 6. record
        while run.id != new.id and self._end_if_orphaned(run, call, idempotency):
            run = self.ledger.open(new, idempotency, call.proposal)
        if run.id != new.id:
            return self._rejoin(run, now)
        if run.status is Status.PENDING_APPROVAL:
            self._await_decision(run)  # and `run_approved` takes it from there
        if run.status is not Status.RUNNING:
            return run
        return self._execute(run, call, undo=lambda refusal: self._fail_unstarted(run, refusal, idempotency))

    def _execute(self, run: Run, call: Call, *, undo: Callable[[SkillyardError], object]) -> Run:
        try:
            outcome = self._kind(call.skill).execute(run, call)  # 7. execute
        except (Throttled, NotStarted) as refusal:
            with suppress(Conflict, Unavailable):
                undo(refusal)
            raise
        return (
            self.lifecycle.finish(run, outcome) if outcome else run
        )  # 8. finish, now or when the outcome is collected

    # A run that rested comes back here. Its caller is judged again, and it ends `stale` if anything has moved.

    def run_approved(self, run: Run) -> None:
        """Claims and executes an approved run, as its original caller."""
        try:
            call = self._readmit_approved(run)
        except Stale as stale:
            self.lifecycle.withdraw(run, Outcome.ended(Status.STALE, f"{stale.message.rstrip('.')}. Nothing ran."))
            return
        claimed = self.lifecycle.save(run, run.claim(self.clock.now()))
        self._execute(claimed, call, undo=lambda _: self.lifecycle.save(claimed, claimed.release()))

    def answer(
        self,
        credential: Credential,
        state: str,
        dialogue: Dialogue,
        *,
        skill: str | None = None,
        run_id: str | None = None,
    ) -> Run:
        """Goes on with a run whose upstream server asked a question. `skill` and `run_id` are what the caller named."""
        caller = self.access.identify(credential).caller
        run = self.ledger.get(state.partition(".")[0]) if state.isascii() else None
        if not (run and run.question and run.caller == caller and hmac.compare_digest(state, run.request_state or "")):
            raise invalid_state()
        if skill not in (None, run.skill) or run_id not in (None, run.id):
            raise invalid_state()
        try:
            call = self._readmit_answered(credential, run)
        except Stale as stale:
            outcome = Outcome.ended(Status.STALE, f"{stale.message} The answer was not sent.")
            return self._use_state(run, lambda now: run.withdraw(outcome, now))
        claimed = self._use_state(run, run.resume)
        call = replace(call, dialogue=replace(dialogue, upstream_state=run.question.upstream_state))
        return self._execute(claimed, call, undo=lambda _: self.lifecycle.save(claimed, run))

    def _readmit_approved(self, run: Run) -> Call:
        snapshot = self.access.read(run.credential, run.skill)
        with _stale_if_refused("The call is no longer allowed. "):
            principal = identify(run.credential, snapshot, self.clock.now())
            skill = gate.authorise(principal, run.skill, self._resolve(principal, run.skill, snapshot))
        if principal.caller != run.caller:
            raise Stale("The key no longer stands for the caller who asked.")
        if skill.digest != run.digest:
            raise Stale(f"`{run.skill}` has changed since approval was asked for.")
        with _stale_if_refused():
            return self._kind(skill).resume(Call(principal=principal, skill=skill, input=run.input), run)

    def _readmit_answered(self, credential: Credential, run: Run) -> Call:
        with _stale_if_refused("The call is no longer allowed. "):
            call = self._admit(credential, run.skill, run.input)
        if call.skill.digest != run.digest:
            raise Stale(f"`{run.skill}` has changed since it asked.")
        if call.hold:
            raise Stale(f"The call would now need approval. {call.hold.reason}")
        return call

    def _use_state(self, run: Run, step: Callable[[datetime], Run]) -> Run:
        try:
            return self.lifecycle.save(run, step(self.clock.now()))
        except Conflict:  # another answer came first, or the time is up
            raise invalid_state() from None

    # The steps in detail.

    def _admit(self, credential: Credential, name: str, given: object) -> Call:
        """Screens a call. What was read a moment ago can only let a harmless one through; all else reads afresh."""
        target = _target(name, given)
        cached = self.access.cached(credential, target)
        if cached and (cached.entry is None or cached.entry.skill.harmless):
            with suppress(SkillyardError):
                return self._screen(credential, name, given, cached)
        return self._screen(credential, name, given, self.access.read(credential, target))

    def _forwarded(self, principal: Principal, name: str, given: object) -> tuple[str, object]:
        """Replaces a call of `call_skill` by the call that it holds, so that no rule can be got round."""
        if name != FORWARDING_SKILL:
            return name, given
        skill = gate.authorise(principal, name, self.catalog.caller_skill(principal, name))
        held = self._validate(principal, skill, given)
        if held["name"] == FORWARDING_SKILL:
            raise InvalidInput.of("name", f"name the skill to call, not {FORWARDING_SKILL} itself")
        return held["name"], held.get("input", {})

    def _resolve(self, principal: Principal, name: str, snapshot: Snapshot) -> Entry | None:
        entry = snapshot.entry or self.catalog.caller_skill(principal, name)
        if entry and snapshot.cached and not entry.skill.harmless:  # a caller's own skill, which `_admit` cannot see
            raise Superseded("This skill is judged only on what holds now.")
        if entry and entry.missing_secrets and not snapshot.cached:  # one may have been put into the vault by hand
            return replace(entry, missing_secrets=self.secrets.missing(entry.missing_secrets))
        return entry

    def _validate(self, principal: Principal, skill: Skill, given: object) -> dict[str, Any]:
        return self._kind(skill).validate(skill, given, principal.deployment.settings.timezone)

    def _judge(self, call: Call) -> Call:
        call = self._kind(call.skill).review(call)
        return replace(call, hold=call.hold or gate.hold(call.principal, call.skill))

    def _ask(self, call: Call, hold: gate.Hold, now: datetime) -> Run:
        """Makes the run that waits, or one that has failed if nobody could ever decide it."""
        run, deciders = call.ask(hold, self._kind(call.skill).describe(call), now), hold.deciders
        oidc = call.principal.deployment.settings.oidc  # who is in a group is known only when they sign in
        unlisted = not deciders.countable or (oidc and oidc.gives_any(deciders.roles))
        if unlisted or self.directory.anyone(deciders.people, deciders.roles, deciders.excluded):
            return run
        besides = f", other than {deciders.excluded}" if deciders.excluded else ""
        error = f"{hold.reason} It would be decided by {deciders}{besides}, but there is no such person."
        return replace(run.withdraw(Outcome.of(failure("no_approver", error)), now), approval=None)

    def _await_decision(self, run: Run) -> None:
        about = {"run_id": run.id, "skill": run.skill, "url": self.links.approval(run)}
        log.info("approval requested", extra=about | {"metric": "ApprovalsRequested"})
        self.lifecycle.start_waiting(run)

    def _fail_unstarted(self, run: Run, refusal: SkillyardError, idempotency: Idempotency | None) -> None:
        """Ends a run that never began, and frees its key, so that the same request may be sent again."""
        ended = run.finish(Outcome.of(failure(refusal.code, refusal.message)), self.clock.now())
        self.ledger.save(run, ended, freeing=idempotency)

    def _end_if_orphaned(self, run: Run, call: Call, idempotency: Idempotency | None) -> bool:
        """Ends a waiting run that could never start, since the key that asked for it no longer works."""
        if run.status not in (Status.PENDING_APPROVAL, Status.APPROVED) or run.key_id == call.principal.key.id:
            return False
        with suppress(Unauthenticated):
            self.access.identify(run.credential)
            return False
        outcome = Outcome.ended(
            Status.STALE, "Its key no longer works, and it was asked again with another. Nothing ran."
        )
        with suppress(Superseded):  # it has moved, so it is looked at again
            self.lifecycle.save(run, run.withdraw(outcome, self.clock.now()), freeing=idempotency)
        return True

    def _rejoin(self, run: Run, asked_at: datetime) -> Run:
        """Answers a repeated call with its first run."""
        if run.status is Status.PENDING_APPROVAL:
            return self.lifecycle.refresh(run)
        spent = (self.clock.now() - asked_at).total_seconds()
        return self.lifecycle.wait(run, limits.WAIT_SECONDS - spent)

    def _kind(self, skill: Skill) -> SkillKind:
        return next(kind for kind in self.kinds if kind.name == skill.served_by)


@contextmanager
def _stale_if_refused(opening: str = "") -> Iterator[None]:
    """Turns a refusal into `Stale`. An outage says nothing about the call, and passes."""
    try:
        yield
    except Unavailable:
        raise
    except SkillyardError as refusal:
        raise Stale(opening + refusal.message) from None


def _target(name: str, given: object) -> str:
    held = given.get("name") if name == FORWARDING_SKILL and isinstance(given, dict) else None
    return held if isinstance(held, str) else name


def _idempotency(key: str | None, name: str, given: object) -> Idempotency | None:
    if key is None:
        return None
    if not 0 < len(key) <= limits.IDEMPOTENCY_KEY_LENGTH:
        raise Malformed(f"An idempotency key has 1 to {limits.IDEMPOTENCY_KEY_LENGTH} characters.")
    return Idempotency(key, digest_of([name, given]))
