"""Tries a live deployment as an agent would. It calls nothing that has a side effect, and leaves only records."""

import secrets
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import httpx

from skillyard.client import ApiError, Client, Me, Run
from skillyard_cli.connections import LOOPBACK
from skillyard_cli.doctor.findings import Finding, Verdicts, findings_of
from skillyard_core.errors import SkillyardError
from skillyard_core.skills.model import SMOKE_SKILL, SMOKE_SPACE

_HARMLESS_SKILL, _ITS_INPUT = "convert-time", {"to_timezone": "UTC"}
_SECRET = "skillyard_smoke_test"
_KEY_LIFE = timedelta(minutes=15)  # in case this process dies before it revokes the key
_WORKFLOW_SECONDS = 45
_MCP_REVISION = "2025-06-18"


def smoke_test(admin: Client, me: Me) -> Iterator[Finding]:
    key = admin.keys.create(agent=me["agents"][0], space=SMOKE_SPACE, expires_at=datetime.now(UTC) + _KEY_LIFE)
    try:
        with Client(admin.url, key["key"]) as agent:
            steps: dict[str, Callable[[], Verdicts]] = {
                "call": partial(_call, agent),
                "secret": partial(_secret, admin),
                "approval": partial(_approval, admin, agent),
                "mcp": partial(_mcp, admin.url, key["key"]),
            }
            for name, step in steps.items():
                yield from findings_of(f"smoke {name}", step)
    finally:
        admin.keys.revoke(key["id"])


def _call(agent: Client) -> Verdicts:
    usable = next((skill for skill in agent.skills.list(kind="code") if skill["name"] == _HARMLESS_SKILL), None)
    if not usable or usable["min_score"] or usable["always_needs_approval"] or usable.get("state") != "enabled":
        _require_success(agent.call("load_skill"))
        untried = f"but no skill's function: that takes the starter's {_HARMLESS_SKILL}. Try one with `skillyard call`."
        yield "warning", f"A built-in skill ran, {untried}"
        return
    started = time.monotonic()
    run = agent.call(_HARMLESS_SKILL, _ITS_INPUT)
    _require_success(run if run["result"] else agent.runs.wait(run["id"], timeout=_WORKFLOW_SECONDS))
    yield "ok", f"{_HARMLESS_SKILL} ran in its own function, in {time.monotonic() - started:.1f} s."


def _secret(admin: Client) -> Verdicts:
    admin.secrets.put(_SECRET, secrets.token_hex(16))
    try:
        found = any(secret["key"] == _SECRET and secret["present"] for secret in admin.secrets.list())
    finally:
        admin.secrets.delete(_SECRET)
    if not found:
        raise SkillyardError("A secret was stored, but the vault does not have it. Read `skillyard logs router`.")
    yield "ok", "A secret was stored, found and deleted."


def _approval(admin: Client, agent: Client) -> Verdicts:
    run = agent.call(SMOKE_SKILL, {"token": secrets.token_hex(8)})  # or two tests at once would share an approval
    id = run["id"]
    if run["status"] != "pending_approval":
        _require_success(run)
        raise SkillyardError(f"{id} ran without waiting for approval. Read `skillyard logs {id}`.")
    try:
        _require_refusal(agent, id)
        admin.approvals.approve(id, reason="skillyard doctor --smoke")
        run = agent.runs.wait(id, timeout=_WORKFLOW_SECONDS)
    finally:
        if run["status"] == "pending_approval" and agent.runs.get(id)["status"] == "pending_approval":
            agent.runs.cancel(id)
    _require_success(run)
    yield "ok", "A call waited, its agent could not approve it, you could, and the workflow ran it."


def _require_refusal(agent: Client, id: str) -> None:
    try:
        agent.approvals.approve(id)
    except ApiError as error:
        if error.status == httpx.codes.FORBIDDEN:
            return
        raise
    raise SkillyardError(f"An agent's key approved {id}. Revoke your agents' keys, and report this.")


def _mcp(url: str, key: str) -> Verdicts:
    headers = {"Authorization": f"Bearer {key}", "Accept": "application/json, text/event-stream"}
    client = {"name": "skillyard-doctor", "version": "1"}
    with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=httpx.URL(url).host not in LOOPBACK) as http:
        _rpc(http, "initialize", protocolVersion=_MCP_REVISION, capabilities={}, clientInfo=client)
        http.headers["MCP-Protocol-Version"] = _MCP_REVISION
        tools = _rpc(http, "tools/list")["tools"]
        if _rpc(http, "tools/call", name="load_skill", arguments={}).get("isError"):
            raise SkillyardError("A built-in tool failed over MCP. Read `skillyard logs router`.")
    yield "ok", f"{url}/mcp listed {len(tools)} tools, and ran one."


def _rpc(http: httpx.Client, method: str, **params: Any) -> Any:
    try:
        reply = http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    except httpx.HTTPError as error:
        raise SkillyardError(f"{method} got no answer: {error}") from error
    try:
        return reply.json()["result"]
    except (ValueError, LookupError):
        answer = f"{reply.status_code} {reply.text[:200]}"
        raise SkillyardError(f"{method} was answered with {answer}. Read `skillyard logs router`.") from None


def _require_success(run: Run) -> None:
    result, id = run["result"], run["id"]
    if result is None:
        raise SkillyardError(f"{id} has not ended after {_WORKFLOW_SECONDS} s. Read `skillyard logs {id}`.")
    if not result["success"]:
        raise SkillyardError(f"{id} ended as {run['status']}: {result.get('error')} Read `skillyard logs {id}`.")
