"""Judges a call by a project's files, for `skillyard.testing`. It needs the platform, which no skill's layer holds."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from skillyard._files import File


def judge(
    project: str | os.PathLike[str],
    skill: str,
    input: Mapping[str, Any] | None = None,
    *,
    agent: str | None = None,
    person: str | None = None,
    roles: Iterable[str] = (),
    space: str | None = None,
    attributes: Mapping[str, Any] | None = None,
    now: datetime | None = None,
    after: Iterable[str] = (),
    known: Iterable[str] = (),
    used: Mapping[str, float] | None = None,
    autonomy: int | None = None,
    stage: str | None = None,
) -> dict[str, Any]:
    """Gives the `verdict`, `rules`, `reasons` and `needs` that a deployment of the project's folder would.

    `after` names the skills whose results the caller has just been given, `known` the addresses and identities in the
    directory, and `used` how much of each limit is gone. Raises `ValueError` if the project has errors, or if the call
    would be refused before it is judged, as for an input that does not fit.
    """
    from skillyard_core.errors import SkillyardError
    from skillyard_core.identity.model import Person, folded_address
    from skillyard_core.project.simulation import Simulation, sound_release
    from skillyard_core.runs.views import dry_run

    now = now or datetime.now(UTC)
    if now.tzinfo is None:
        raise ValueError("`now` needs a time zone.")
    if (roles or attributes) and person is None:
        person = "someone"
    addresses = {spelling for each in _listed(known) for spelling in (each, folded_address(each))}
    acted_for = Person(id=person, roles=_listed(roles), attributes=dict(attributes or {})) if person else None
    try:
        simulation = Simulation(sound_release(Path(project), stage), addresses, autonomy, used=used or {})
        principal = simulation.principal(agent, acted_for, space, now)
        for name in _listed(after):
            simulation.note_given(principal, name, now)
        ruling = simulation.judge(principal, skill, json.loads(json.dumps(dict(input or {}), default=_url)), now)
    except SkillyardError as refusal:
        raise ValueError(refusal.message) from None
    return dict(dry_run(ruling.judgement, ruling.hold))


def _url(file: object) -> str:
    """Lets the input of `run_skill` be judged too: a rule sees a file as its address."""
    if not isinstance(file, File):
        raise ValueError(f"The input holds a {type(file).__name__}, which is not JSON.")
    return f"/v1/files/fil_test/{quote(file.name, safe='')}"


def _listed(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
