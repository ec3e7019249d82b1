"""Runs a code skill in its own function."""

from skillyard import _wire
from skillyard_core.kinds.contract import FunctionKind
from skillyard_core.runs.model import Call, Run
from skillyard_core.skills.model import Kind


class CodeKind(FunctionKind):
    name = Kind.CODE

    def request(self, run: Run, call: Call, upload: _wire.Upload) -> tuple[str, _wire.Invocation]:
        principal, caller = call.principal, run.caller
        persona = principal.acting_agent().persona
        return self._names.skill_function(run.skill), {
            "run_id": run.id,
            "input": run.input,
            "caller": {
                "agent": caller.agent,
                "person": caller.person,
                "space": caller.space,
                "roles": list(principal.roles),
            },
            "agent_persona": {
                "display_name": persona.display_name,
                "title": persona.title,
                "email_signature": persona.email_signature,
            }
            if persona
            else None,
            "self_email": principal.deployment.settings.self_email,
            "terms": call.skill.terms,
            "digest": run.digest,
            "approved": run.approval is not None,
            "upload": upload,
        }
