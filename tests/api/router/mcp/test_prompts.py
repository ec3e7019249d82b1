"""Prompt skills, as tools and as prompts."""

import pytest

from tests.api.yard import ok
from tests.mcp_clients import REVISIONS, Wire, official, words

MORE_FILES = {
    "prompts/legal/skills.md": "## Skill: Waiver\n\n### Core Instructions\nWaive it all.\n",
    "config/skillyard.yaml": "skills:\n  legal__*:\n    approval: always\n",
}
INTERVIEW = "Interview_a_guest"


@pytest.mark.anyio
@pytest.mark.parametrize("revision", REVISIONS)
async def test_a_default_is_rendered_as_a_tool_and_as_a_prompt(yard, revision):
    async with official(yard, revision) as client:
        listed = {prompt.name: prompt for prompt in (await client.list_prompts()).prompts}
        tool = await client.call_tool("SearchDatabase", {"search_query": "owls"})
        prompt = await client.get_prompt("SearchDatabase", {"search_query": "owls"})

    assert words(tool) == "Look up owls with limit 10."
    assert [(message.role, message.content.text) for message in prompt.messages] == [("user", words(tool))]
    assert [(argument.name, argument.required) for argument in listed["SearchDatabase"].arguments] == [
        ("search_query", True),
        ("limit", False),
    ]


def test_roles_are_kept_and_a_system_message_is_marked(wire):
    messages = wire.result("prompts/get", name=INTERVIEW, arguments={"guest": "Ada", "brief": "true"})["messages"]

    assert [(each["role"], each["content"]["text"], each["content"].get("_meta")) for each in messages] == [
        ("user", "You host a radio show.", {"skillyard/role": "system"}),
        ("user", "Welcome Ada in one line.", None),
        ("assistant", "Good evening.", None),
    ]


def test_a_missing_argument_is_named(wire):
    error = wire.post("prompts/get", {"name": INTERVIEW}).json()["error"]

    assert (error["code"], error["message"]) == (-32602, "guest: is required")


@pytest.mark.parametrize(
    ("name", "arguments"), [("echo", {}), ("release", {}), ("call_skill", {"name": "echo"}), ("absent", {})]
)
def test_getting_a_prompt_runs_no_other_kind_of_skill(yard, wire, name, arguments):
    assert wire.error("prompts/get", name=name, arguments=arguments) == (200, -32602)
    assert yard.invocations == []


def test_an_agent_has_only_its_own_prompts(yard):
    narrow = Wire(yard.client(yard.key(agent="narrow")))
    asked = {"ref": {"type": "ref/prompt", "name": "SearchDatabase"}, "argument": {"name": "limit", "value": ""}}

    assert narrow.result("prompts/list")["prompts"] == []
    assert narrow.error("prompts/get", name="SearchDatabase", arguments={"search_query": "x"}) == (200, -32602)
    assert narrow.error("completion/complete", **asked) == (200, -32602)


def test_a_prompt_that_needs_approval_gives_the_link_and_not_its_text(yard, wire):
    reply = wire.post("prompts/get", {"name": "legal__Waiver"})
    run = reply.json()["error"]["data"]["run"]

    assert run["approval"]["url"] in reply.json()["error"]["message"]
    assert "Waive it all" not in reply.text
    ok(yard.decide(run))
    assert "Waive it all" in words(wire.call("get_run", {"id": run["id"]}))


@pytest.mark.parametrize(
    ("prompt", "name", "typed", "values"),
    [
        (INTERVIEW, "brief", "", ["true", "false"]),
        (INTERVIEW, "brief", "T", ["true"]),
        (INTERVIEW, "guest", "", []),
        ("SearchDatabase", "limit", "1", ["10"]),
    ],
)
def test_completion_offers_the_values_that_a_prompt_is_known_to_take(wire, prompt, name, typed, values):
    asked = {"ref": {"type": "ref/prompt", "name": prompt}, "argument": {"name": name, "value": typed}}

    assert wire.result("completion/complete", **asked)["completion"]["values"] == values
