"""A waiting call ends as soon as it is outdated, and by nothing else."""

from skillyard_core.aws.names import OPEN_INDEX
from tests.api.cloud import aws_error
from tests.api.yard import code_skill, ok, refusal

SERVERS = "mcp_servers:\n  - {name: up, url: 'https://up.test/mcp', action_risk: high}\n"
IMPORTING = "from _shared import {}\ndef execute(ctx): ...\n"


def test_a_deploy_ends_the_calls_that_it_outdates_and_their_agent_is_told(yard):
    files = {"skills/_shared/money.py": "RATE = 1", "skills/_shared/dates.py": "DAYS = 7"}
    files |= code_skill("pay", "high", handler=IMPORTING.format("money"))
    files |= code_skill("book", "high", handler=IMPORTING.format("dates"))
    yard.deploy(files | code_skill("gone", "high") | code_skill("unpinned", "high"))
    runs = [yard.call(name) for name in ("pay", "gone", "unpinned", "book")]
    ok(yard.admin.post("/v1/skills/book/disable"))

    pins = {"agents/assistant.yaml": "name: assistant\npinned_skills: [pay, gone, book]\n"}
    yard.deploy({"skills/_shared/money.py": "RATE = 2", **dict.fromkeys(code_skill("gone")), **pins})

    assert [yard.run(run)["status"] for run in runs] == ["stale", "stale", "stale", "pending_approval"]
    told = yard.call("get_run", {"id": runs[0]["id"]})["result"]["data"]["result"]["error"]
    assert told.startswith("`pay` has changed since approval was asked for. Nothing ran.")
    assert refusal(yard.decide(runs[0])) == (409, "already_decided")
    assert len(yard.cloud.machine.running) == 1
    ok(yard.admin.post("/v1/skills/book/enable"))
    ok(yard.decide(runs[3]))
    assert yard.run(runs[3])["status"] == "succeeded"


def test_what_a_deploy_could_not_end_the_sweep_does(yard):
    def down(service, operation, request, send):
        if request.get("IndexName") == OPEN_INDEX:
            raise aws_error("InternalServerError", 500)
        return send()

    run = yard.call("pay")
    yard.cloud.hooks.append(down)
    yard.deploy(code_skill("pay", "high", handler="def execute(ctx): return 2\n"))
    yard.cloud.hooks.clear()
    assert yard.run(run)["status"] == "pending_approval"
    yard.sweep()
    assert (yard.run(run)["status"], yard.cloud.machine.running) == ("stale", [])


def test_a_discovery_ends_the_calls_of_a_tool_that_changed_and_an_outage_ends_none(yard):
    def offering(**descriptions):
        tools = [{"name": n, "description": d, "inputSchema": {"type": "object"}} for n, d in descriptions.items()]
        yard.functions[yard.platform.stores.names.bridge_function("up")] = lambda _: {"offer": {"tools": tools}}

    def after_discovery(**descriptions):
        offering(**descriptions)
        ok(yard.admin.post("/v1/servers/sync"))
        return [yard.run(run)["status"] for run in runs]

    offering(buy="Buys.", sell="Sells.")
    yard.deploy({"config/skills.yaml": SERVERS})
    runs = [yard.call("up__buy"), yard.call("up__sell")]
    assert after_discovery() == ["pending_approval"] * 2
    assert after_discovery(buy="Buys twice.", sell="Sells.") == ["stale", "pending_approval"]
