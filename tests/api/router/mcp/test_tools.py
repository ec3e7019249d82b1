"""Skills as tools: what is listed, and what a call gives."""

import json

import pytest
from mcp import MCPError

from tests.api.cloud import aws_error
from tests.api.yard import ok
from tests.mcp_clients import REVISIONS, Wire, official, words


@pytest.mark.anyio
@pytest.mark.parametrize("revision", [*REVISIONS, "2024-11-05"])
async def test_the_official_client_lists_and_calls_in_every_revision_that_it_speaks(yard, revision):
    async with official(yard, revision) as client:
        tools = (await client.list_tools()).tools
        result = await client.call_tool("echo", {"text": "größer 👋"})
        routed = await client.call_tool("route", {"region": " Zürich"})
        with pytest.raises(MCPError, match="no skill `absent`") as unknown:
            await client.call_tool("absent")

        assert client.protocol_version == (revision if revision in REVISIONS else "2025-11-25")
    assert {"echo", "SearchDatabase", "get_run"} <= {tool.name for tool in tools}
    assert (result.is_error, result.structured_content) == (False, {"text": "größer 👋"})
    assert json.loads(words(result)) == result.structured_content
    assert routed.structured_content == {"region": " Zürich"}
    assert unknown.value.code == -32602


def test_an_agent_lists_its_pins_and_its_builtins_and_can_call_no_other(yard):
    narrow = Wire(yard.client(yard.key(agent="narrow")))

    assert list(narrow.tools()) == ["echo", "get_run", "load_skill"]
    assert narrow.error("tools/call", name="note") == narrow.error("tools/call", name="call_skill") == (200, -32602)


def test_every_tool_has_a_shape_that_model_apis_take(wire):
    tools = wire.tools()

    assert len(tools) > 10
    for name, tool in tools.items():
        assert len(name) <= 64
        assert tool["description"]
        assert (tool["inputSchema"]["type"], type(tool["inputSchema"]["properties"])) == ("object", dict)


def test_annotations_follow_the_risk(wire):
    hints = {
        name: (tool["annotations"]["readOnlyHint"], tool["annotations"]["destructiveHint"])
        for name, tool in wire.tools().items()
    }

    assert hints["echo"] == hints["SearchDatabase"] == hints["get_run"] == (True, False)
    assert hints["note"] == (False, False)
    assert hints["pay"] == hints["call_skill"] == hints["skills__publish"] == (False, True)


def test_instructions_are_not_a_tool_and_a_call_is_told_how_to_read_them(wire):
    refused = wire.call("release")

    assert "release" not in wire.tools()
    assert refused["isError"]
    assert "load_skill" in words(refused)
    assert wire.call("load_skill", {"name": "release"})["structuredContent"]["instructions"] == "Tag, then ship."


def test_bad_arguments_are_a_result_that_names_the_field(yard, wire):
    result = wire.call("echo", {"txet": "hello"})

    assert result["isError"]
    assert "txet: is not a known input" in words(result)
    assert yard.invocations == []


@pytest.mark.parametrize("params", [{}, {"name": 7}, {"name": "echo", "arguments": []}])
def test_a_call_of_the_wrong_shape_is_a_protocol_error(yard, params):
    assert Wire(yard.agent, "2025-11-25").error("tools/call", **params) == (200, -32602)


def test_a_skills_failure_is_a_result_with_its_run(yard, wire):
    yard.behaviours["echo"] = lambda _: {"success": False, "error": "The printer is on fire.", "code": "skill_failed"}

    result = wire.call("echo")

    assert (result["isError"], words(result)) == (True, "The printer is on fire.")
    assert yard.run(result["_meta"]["skillyard/run"])["status"] == "failed"


@pytest.mark.parametrize(("data", "text"), [("plain", "plain"), ([1, "é"], '[1,"é"]'), (None, "null"), (0, "0")])
def test_data_that_is_no_object_is_text_alone(yard, wire, data, text):
    yard.behaviours["echo"] = lambda _: {"success": True, "data": data}

    result = wire.call("echo")

    assert (words(result), result["isError"], "structuredContent" in result) == (text, False, False)


def test_a_result_that_was_cut_says_so(yard, wire):
    yard.behaviours["echo"] = lambda _: {"success": True, "data": {"text": "x" * 300_000}}

    first, note = wire.call("echo")["content"]

    assert first["text"].startswith('{"text":"xxx')
    assert len(first["text"]) <= 200_000
    assert "first part" in note["text"]


def test_an_elevated_skill_is_hidden_from_and_refused_to_one_who_is_no_ceo(yard, wire):
    clerk = Wire(yard.client(yard.key(agent="assistant", person=yard.person())))

    assert "board" in wire.tools()
    assert "board" not in clerk.tools()
    for result in (clerk.call("board"), clerk.call("call_skill", {"name": "board"})):
        assert (result["isError"], "`ceo`" in words(result)) == (True, True)
    assert yard.invocations == []


def test_a_disabled_skill_leaves_the_list_and_a_call_says_why(yard, wire):
    ok(yard.admin.post("/v1/skills/note/disable"))
    listed, result = wire.tools(), wire.call("note")
    ok(yard.admin.post("/v1/skills/note/enable"))

    assert "note" not in listed
    assert (result["isError"], "disabled" in words(result), yard.invocations) == (True, True, [])


def test_call_skill_tells_the_model_of_a_name_that_it_got_wrong(wire):
    result = wire.call("call_skill", {"name": "absent"})

    assert (result["isError"], "no skill `absent`" in words(result)) == (True, True)


def test_a_throttled_call_is_a_result_that_the_model_can_read(yard, wire):
    def throttle(service, _operation, _request, send):
        if service == "lambda":
            raise aws_error("TooManyRequestsException", 429)
        return send()

    yard.cloud.hooks.append(throttle)
    result = wire.call("echo")

    assert (result["isError"], "again" in words(result)) == (True, True)


def test_a_warm_call_makes_one_invoke_and_three_dynamodb_requests(yard, wire):
    wire.call("note")
    yard.clock.advance(60)
    yard.cloud.requests.clear()

    wire.call("note")

    assert sorted(service for service, _ in yard.cloud.requests) == ["dynamodb"] * 3 + ["lambda"]
