"""Tells the author of a handler that cannot load. It works beside the redeploys, so that none waits for it."""

import json
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread

from skillyard_cli.aws.account import aws_errors
from skillyard_cli.aws.deployment import Deployment
from skillyard_cli.local.screen import say
from skillyard_core.aws.clients import Invoked
from skillyard_core.errors import SkillyardError
from skillyard_core.kinds.code.loading import fault_of, request
from skillyard_core.project.model import Project
from skillyard_core.skills.model import Skill

# Each leaves a warm process on this machine, so a large project has only those tried that were edited last.
MOST_TRIED = 10


class Trials:
    def __init__(self) -> None:
        self._builds: dict[str, object] = {}
        self._waiting: SimpleQueue[tuple[Deployment, Skill]] = SimpleQueue()
        Thread(target=self._work, daemon=True).start()

    def follow(self, project: Project, deployment: Deployment) -> None:
        """Has the skills load that this deploy changed."""
        skills = {skill.name: skill for skill in project.release.skills if skill.name in project.code}
        builds: dict[str, object] = {
            name: (skill.digest, project.code[name].memory_mb) for name, skill in skills.items()
        }
        changed = [name for name in skills if builds[name] != self._builds.get(name)]
        self._builds = builds
        for name in sorted(changed, key=lambda name: _edited(project, name), reverse=True)[:MOST_TRIED]:
            self._waiting.put((deployment, skills[name]))

    def _work(self) -> None:
        while True:
            deployment, skill = self._waiting.get()
            with suppress(SkillyardError), aws_errors():  # a later edit has replaced it, or the emulator is stopping
                # Twice, since a redeploy may stop the function while it loads.
                if _fault(deployment, skill) and (fault := _fault(deployment, skill)):
                    say(f"{fault}\nIts calls fail until that is mended, and a deploy to AWS would fail.")


def _fault(deployment: Deployment, skill: Skill) -> str | None:
    reply = deployment.account.client("lambda").invoke(
        FunctionName=deployment.names.skill_function(skill.name), Payload=json.dumps(request(skill))
    )
    return fault_of(skill, Invoked(reply["Payload"].read(), "FunctionError" in reply))


def _edited(project: Project, name: str) -> float:
    with suppress(OSError):
        return max(path.stat().st_mtime for path in project.code[name].files.values())
    return 0
