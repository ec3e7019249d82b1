"""What passes between a client and an upstream server: content, questions, prompts, resources and completion."""

import json

import mcp_types
import pytest

from skillyard_core.identity.model import Credential
from tests.api.bridge import SERVER, real_bridge
from tests.api.yard import ok
from tests.later import a_release_ahead
from tests.mcp_clients import LATEST, REVISIONS, WITH_TASKS, Wire, fault, official, words

MORE_FILES = {
    "servers/fixture.py": SERVER,
    "config/skills.yaml": """\
mcp_servers:
  - {name: up, command: python, args: [servers/fixture.py], prefix: "", action_risk: none, expose: [prompts, resources]}
""",
    "config/skillyard.yaml": """\
skills:
  test_audio_content: {approval: always}
  test_streaming_elicitation: {approval: always}
  test_held: {approval: always}
""",
}
ASKING = "test_input_required_result_"
FORMS = {"elicitation": {"form": {}}}
ADA = {"user_name": {"action": "accept", "content": {"name": "Ada"}}}


@pytest.fixture(scope="module", autouse=True)
def _bridge(_module_yard):
    with real_bridge(_module_yard):
        yield


@pytest.fixture
def asker(yard):
    return Wire(yard.agent, capabilities=FORMS)


@pytest.mark.anyio
@pytest.mark.parametrize("revision", REVISIONS)
async def test_every_kind_of_content_reaches_the_official_client(yard, revision):
    async with official(yard, revision) as client:
        mixed, link, structured, failed = [
            await client.call_tool(f"test_{name}")
            for name in ("multiple_content_types", "link", "structured", "error_handling")
        ]

    assert [block.type for block in mixed.content] == ["text", "image", "resource"]
    assert link.content[0].type == ("text" if revision == REVISIONS[-1] else "resource_link")
    assert (structured.structured_content, mixed.structured_content) == ({"sum": 3}, None)
    assert (failed.is_error, words(failed)) == (True, "It failed, as it should.")


def test_a_tool_is_listed_with_its_own_schemas_and_a_prompt_is_no_tool(wire):
    tools = wire.tools()

    assert tools["test_structured"]["outputSchema"]["required"] == ["sum"]
    schema = tools["json_schema_2020_12_tool"]["inputSchema"]
    assert ({"$schema", "$defs", "if"} <= set(schema), "allOf" in schema) == (True, False)
    assert schema["description"] == "Give one of these sets of inputs: phone; email."
    assert wire.call("json_schema_2020_12_tool")["isError"]  # the `allOf` still holds
    assert tools.keys().isdisjoint({"test_simple_prompt", "up__read_resource", "up__complete"})
    assert "Use prompts/get" in words(wire.call("test_simple_prompt"))


@pytest.mark.anyio
async def test_a_waiting_tool_with_an_output_schema_does_not_break_the_client(yard):
    async with official(yard) as client:
        waiting = await client.call_tool("test_held")

    assert (waiting.is_error, waiting.meta["skillyard/run"]["approval"]["url"] in words(waiting)) == (True, True)


def test_media_that_was_waited_for_arrives_as_media(yard, wire):
    run = wire.call("test_audio_content")["structuredContent"]
    ok(yard.decide(run))

    about, sound = wire.call("get_run", {"id": run["id"]})["content"]

    assert (json.loads(about["text"])["status"], sound["type"]) == ("succeeded", "audio")
    assert sound["data"] not in about["text"]


@pytest.mark.anyio
async def test_the_official_client_answers_two_rounds_of_questions_within_one_run(yard):
    asked = []

    async def fill_in(_context, params):
        asked.append(params.message)
        return mcp_types.ElicitResult(action="accept", content={"name": "Ada", "color": "teal"})

    async with official(yard, elicitation_callback=fill_in) as client:
        result = await client.call_tool(f"{ASKING}multi_round")

    assert (asked, "teal" in words(result)) == (["Fill in name.", "Fill in color."], True)
    runs = ok(yard.admin.get("/v1/runs"))["items"]
    assert [run["status"] for run in runs if run["skill"] == f"{ASKING}multi_round"] == ["succeeded"]


def test_a_state_serves_once_for_its_own_caller_and_tool(yard, asker):
    name = f"{ASKING}elicitation"
    state = asker.call(name)["requestState"]
    answer = {"name": name, "requestState": state, "inputResponses": ADA}
    stranger = Wire(yard.client(yard.key(agent="assistant")), capabilities=FORMS)

    assert stranger.error("tools/call", **answer) == (200, -32602)
    assert asker.error("tools/call", **answer | {"name": "echo"}) == (200, -32602)
    assert asker.error("tools/call", **answer | {"requestState": state + "x"}) == (200, -32602)
    assert asker.error("tools/call", **answer | {"inputResponses": {"user_name": 7}}) == (200, -32602)
    assert "Ada" in words(asker.result("tools/call", **answer))
    assert asker.error("tools/call", **answer) == (200, -32602)


def test_a_question_comes_through_call_skill_too(asker):
    wrapped = {"name": f"{ASKING}elicitation"}
    state = asker.call("call_skill", wrapped)["requestState"]

    assert "Ada" in words(asker.call("call_skill", wrapped, requestState=state, inputResponses=ADA))


def test_a_question_can_be_seen_and_answered_as_a_task(yard):
    tasks = Wire(yard.agent, capabilities=FORMS | WITH_TASKS)
    id = tasks.call(f"{ASKING}elicitation")["requestState"].partition(".")[0]

    asking = tasks.result("tasks/get", taskId=id)
    tasks.result("tasks/update", taskId=id, inputResponses=ADA)

    assert (asking["status"], list(asking["inputRequests"])) == ("input_required", ["user_name"])
    assert "Ada" in words(tasks.result("tasks/get", taskId=id)["result"])


def test_a_client_that_cannot_answer_is_told_so(yard, wire):
    older = Wire(yard.agent, "2025-11-25").call(f"{ASKING}elicitation")
    lacking = wire.post("tools/call", {"name": "test_missing_capability"})

    assert (older["isError"], LATEST in words(older)) == (True, True)
    assert fault(lacking) == (400, -32021)
    assert lacking.json()["error"]["data"] == {"requiredCapabilities": {"sampling": {}}}


def test_an_approved_call_that_asks_for_more_fails(yard, asker):
    run = asker.call("test_streaming_elicitation")["structuredContent"]

    ok(yard.decide(run))

    assert yard.run(run)["status"] == "failed"


@pytest.mark.anyio
@pytest.mark.parametrize("revision", REVISIONS[:2])
async def test_prompts_resources_and_completion_pass_through(yard, revision):
    name = "test_prompt_with_arguments"
    async with official(yard, revision) as client:
        prompts = {prompt.name for prompt in (await client.list_prompts()).prompts}
        prompt = await client.get_prompt(name, {"arg1": "salt", "arg2": "pepper"})
        resources = {resource.uri for resource in (await client.list_resources()).resources}
        (template,) = (await client.list_resource_templates()).resource_templates
        record = await client.read_resource(template.uri_template.format(id=7))
        suggested = await client.complete(mcp_types.PromptReference(name=name), {"name": "arg1", "value": "par"})

    assert {name, "SearchDatabase"} <= prompts
    assert {"test://static-text", "skill://release/SKILL.md"} <= resources
    assert (prompt.messages[0].content.text, record.contents[0].text) == ("salt and pepper", '{"id": "7"}')
    assert suggested.completion.values == ["parcel", "parrot"]


def test_a_resource_that_the_upstream_lacks_is_not_found_in_each_revisions_code(yard, wire):
    assert wire.error("resources/read", uri="test://absent") == (200, -32602)
    assert Wire(yard.agent, "2025-11-25").error("resources/read", uri="test://absent") == (200, -32002)


def test_an_agent_that_may_not_use_the_server_gets_nothing_of_it(yard):
    narrow = Wire(yard.client(yard.key(agent="narrow")))

    assert narrow.result("prompts/list")["prompts"] == narrow.result("resources/list")["resources"] == []
    assert narrow.error("resources/read", uri="test://static-text") == (200, -32602)
    assert narrow.error("prompts/get", name="test_simple_prompt") == (200, -32602)


def test_a_bridge_and_the_platform_may_each_be_a_release_ahead(yard, asker, monkeypatch):
    function = yard.platform.stores.names.bridge_function("up")
    theirs = (
        "input",
        "capabilities",
        "responses",
        "fixed",
        "data",
        "requests",
        "tools",
        "prompts",
        "resources",
        "templates",
        "tokens",
    )
    monkeypatch.setitem(yard.functions, function, a_release_ahead(yard.functions[function], but=theirs))

    (server,) = yard.platform.servers.sync(yard.platform.access.identify(Credential.of(yard.admin_key)))
    state = asker.call(f"{ASKING}elicitation")["requestState"]

    assert server.health.condition == "healthy"
    assert "Ada" in words(asker.call(f"{ASKING}elicitation", requestState=state, inputResponses=ADA))
