"""Every kind of skill is shown to models in one dialect, and is called under either of an input's names."""

import json

from tests.api.yard import code_skill, ok
from tests.mcp_clients import fault, words

INPUTS = {"ids[]": {"type": "array"}, "the zone?": {"type": "string", "x-mcp-header": "Zone"}}
MORE_FILES = {
    **code_skill("lookup", inputs=INPUTS),
    "prompts/skills.md": """## Skill: greet\n\n<!-- VALIDATION_METADATA: [{"name": "prénom"}] -->

### Core Instructions\n```text\nHello {{ prénom }}.\n```\n""",
}


def test_a_manifests_odd_names_are_plain_on_every_surface(yard, wire):
    listed = wire.tools()["lookup"]["inputSchema"]
    found = wire.call("search_skills", {"query": "lookup"})["structuredContent"]["results"][0]
    described = ok(yard.agent.get("/v1/skills/lookup"))

    assert (list(listed["properties"]), listed["properties"]["ids"]["items"]) == (["ids", "the_zone"], {})
    assert listed == found["input_schema"] == described["input_schema"]
    assert list(described["declared_schema"]["properties"]) == ["ids[]", "the zone"]
    assert "declared_schema" not in ok(yard.agent.get("/v1/skills/echo"))


def test_the_skill_gets_its_own_names_whichever_the_caller_used(yard, wire):
    for name in ("ids", "ids[]"):
        assert yard.call("lookup", {name: [1]})["result"]["data"] == {"ids[]": [1]}
        assert json.loads(words(wire.call("call_skill", {"name": "lookup", "input": {name: [1]}}))) == {"ids[]": [1]}
    assert list(wire.tools()["greet"]["inputSchema"]["properties"]) == ["prenom"]
    assert words(wire.call("greet", {"prenom": "Ada"})) == words(wire.call("greet", {"prénom": "Ada"})) == "Hello Ada."


def test_a_header_is_held_to_its_argument_under_either_name(wire):
    for name in ("the_zone", "the zone"):
        call = {"name": "lookup", "arguments": {"ids": [], name: "north"}}
        assert not wire.post("tools/call", call, {"mcp-param-zone": "north"}).json()["result"]["isError"]
        assert fault(wire.post("tools/call", call, {"mcp-param-zone": "south"})) == (400, -32020)
