"""Serves skills as MCP tools, and a call that has not ended as a task under its run's id."""

from contextlib import suppress

from skillyard_core.catalog.views import input_schema
from skillyard_core.errors import Conflict, Forbidden, InvalidInput, NeedsConnection, NotFound, NotStarted, Throttled
from skillyard_core.kinds.builtin.model import CALL_SKILL, LOAD_SKILL
from skillyard_core.runs import views
from skillyard_core.runs.model import Call, Run, Status
from skillyard_core.skills.model import RISK_SCORES, Kind, Skill
from skillyard_functions.router.mcp import results
from skillyard_functions.router.mcp.protocol import (
    Json,
    RpcError,
    check_argument_headers,
    missing_capability,
    names_headers,
)
from skillyard_functions.router.mcp.requests import DEPLOYED_TTL_MS, McpRequest, list_page

TASKS_EXTENSION = "io.modelcontextprotocol/tasks"
REFUSAL_KEY = "skillyard/refusal"

_POLL_MS = 1_000
_POLL_FOR_A_PERSON_MS = 5_000


def list_tools(request: McpRequest) -> Json:
    skills = (skill for skill in request.platform.catalog.pinned(request.principal) if skill.is_tool)
    groups = ((skill.name, [_tool(request, skill)]) for skill in skills)
    return list_page(request, "tools", groups, DEPLOYED_TTL_MS)


def call_tool(request: McpRequest) -> Json:
    name, arguments = request.text("name"), request.mapping("arguments")
    has_output_schema = False

    def check(call: Call) -> None:
        nonlocal has_output_schema
        if call.skill.name == name:  # and not reached through call_skill
            _require_tool(call)
            has_output_schema = _output_schema(request, call.skill) is not None
            if request.modern and names_headers(call.skill.input_schema):
                _check_headers(request, call.skill, arguments)

    try:
        run = results.call_or_answer(request, name, arguments, check)
    except (InvalidInput, Forbidden, Conflict, NotFound, Throttled, NotStarted) as refusal:
        request.sender.identify()  # a refusal of the key itself is not for the model
        if refusal.code == "skill_not_found":
            # Raises if the tool itself is unknown. A wrong name in its arguments is for the model to mend.
            request.platform.catalog.get(request.principal, name)
        if isinstance(refusal, NeedsConnection):
            about = {"code": refusal.code, "connect_url": refusal.connect_url}
            return results.refusal(refusal.message) | {"_meta": {REFUSAL_KEY: about}}
        opening = "The arguments are not valid. " if isinstance(refusal, InvalidInput) else ""
        return results.refusal(opening + refusal.message)
    if question := results.question(request, run):
        return question
    if not run.finished and request.declares(TASKS_EXTENSION):
        return {"resultType": "task", **_task(request, run)}
    return results.of_run(request, run, has_output_schema=has_output_schema)


def _check_headers(request: McpRequest, skill: Skill, arguments: Json) -> None:
    """Holds the headers to the schema that was listed, whichever of its names an argument came under."""
    from skillyard_core.skills.fitting import aliases

    listed = {own: alias for alias, own in aliases(skill.input_schema).items()}
    as_listed = {listed.get(name, name): value for name, value in arguments.items()}
    check_argument_headers(input_schema(skill), as_listed, request.headers)


def _require_tool(call: Call) -> None:
    """Refuses what is not a tool, unless it needs approval: that can be had only by a call, whatever its kind."""
    if not (call.skill.is_tool or call.hold):
        how = f"Read it with {LOAD_SKILL.name}." if call.skill.origin is None else f"Use {call.skill.origin.method}."
        raise Conflict(f"`{call.skill.name}` is not a tool. {how}", code="not_a_tool")


def _tool(request: McpRequest, skill: Skill) -> Json:
    output_schema = _output_schema(request, skill)
    return {
        "name": skill.name,
        **({"title": skill.title} if skill.title else {}),
        "description": skill.description,
        "inputSchema": input_schema(skill),
        **({"outputSchema": output_schema} if output_schema else {}),
        "annotations": _annotations(request, skill),
    }


def _output_schema(request: McpRequest, skill: Skill) -> Json | None:
    """Returns a typed skill's output schema, or an upstream's. A manifest's outputs are prose, which holds nothing."""
    if skill.output_schema:  # only an object becomes structured content
        return skill.output_schema if skill.output_schema.get("type") == "object" else None
    schema = skill.origin.output_schema if skill.origin else None
    return schema if schema and (request.modern or schema.get("type") == "object") else None


def _annotations(request: McpRequest, skill: Skill) -> Json:
    """Derives the hints from the risk. An upstream's own can make a client more careful, and never less."""
    if skill.name == CALL_SKILL.name:
        return {"readOnlyHint": False, "destructiveHint": True, "openWorldHint": True}
    own = skill.origin.annotations if skill.origin else {}
    writes = skill.writes
    reads = skill.min_score == 0 and not writes and own.get("readOnlyHint") is not False
    destroys = skill.min_score >= RISK_SCORES["high"] or writes or own.get("destructiveHint") is True
    return {
        "openWorldHint": skill.kind in (Kind.CODE, Kind.MCP, Kind.API),
        **own,
        "readOnlyHint": reads and not destroys,
        "destructiveHint": destroys,
    }


def get_task(request: McpRequest) -> Json:
    run = _task_run(request)
    task = _task(request, run)
    if run.question:
        return task | {"inputRequests": run.question.requests}
    if task["status"] != "completed":
        return task
    try:
        return task | {"result": {"resultType": "complete", **results.of_run(request, run)}}
    except RpcError as error:
        return task | {"status": "failed", "error": error.response(None)["error"]}


def update_task(request: McpRequest) -> Json:
    """Answers a task's question. Answers to one that is no longer open are dropped, as the extension asks."""
    run, dialogue = _task_run(request), results.dialogue(request)
    asked = run.question.requests if run.question else {}
    if run.request_state and (not asked or asked.keys() & (dialogue.responses or {}).keys()):
        request.platform.resuming.answer(request.sender.credential, run.request_state, dialogue, skill=run.skill)
    return {}


def cancel_task(request: McpRequest) -> Json:
    """Cancels a run that has not started. Any other goes on, and the next `tasks/get` says so."""
    id = _task_id(request)
    with suppress(Conflict):
        request.platform.runs.cancel(request.principal, id)
    return {}


def _task_id(request: McpRequest) -> str:
    if not request.declares(TASKS_EXTENSION):
        raise missing_capability(
            f"Declare the extension {TASKS_EXTENSION} to use tasks.", {"extensions": {TASKS_EXTENSION: {}}}
        )
    return request.text("taskId")


def _task_run(request: McpRequest) -> Run:
    return request.platform.runs.get(request.principal, _task_id(request))


def _task(request: McpRequest, run: Run) -> Json:
    decided_at = run.approval.decision.at if run.approval and run.approval.decision else None
    task = {
        "taskId": run.id,
        "status": _task_status(run),
        "createdAt": views.time(run.created_at),
        "lastUpdatedAt": views.time(run.finished_at or run.started_at or decided_at or run.created_at),
        "ttlMs": None,  # runs are kept
    }
    if run.finished:
        return task
    poll_ms = _POLL_FOR_A_PERSON_MS if run.status is Status.PENDING_APPROVAL else _POLL_MS
    return task | {"statusMessage": results.progress(run, request.platform.links), "pollIntervalMs": poll_ms}


def _task_status(run: Run) -> str:
    """Maps a run's status. A denial or a skill's failure is `completed`: `failed` is for the protocol's errors."""
    if run.status in (Status.CANCELLED, Status.INPUT_REQUIRED):
        return run.status.value
    return "completed" if run.finished else "working"
