"""Whatever tools a server lists, the official clients take our list, and model APIs would take its schemas."""

import json
import re
from pathlib import Path
from random import Random

import pytest
from jsonschema import Draft202012Validator

from tests.api.yard import ok
from tests.e2e.mcp.key_proxy import key_proxy
from tests.e2e.mcp.npm import node
from tests.mcp_clients import REVISIONS, Wire, official
from tests.odd_schemas import chain, tool

pytestmark = pytest.mark.proof


def assert_arrays_have_items(schema):
    if isinstance(schema, dict):
        assert "array" not in schema.get("type", ()) or isinstance(schema["items"], dict)
        lists = (part for key in ("oneOf", "anyOf", "allOf", "prefixItems") for part in schema.get(key, ()))
        named = (part for key in ("properties", "$defs") for part in schema.get(key, {}).values())
        for part in (*lists, *named, schema.get("items"), schema.get("additionalProperties")):
            assert_arrays_have_items(part)


@pytest.mark.anyio
@pytest.mark.parametrize("seed", range(2))
async def test_any_tool_list_gives_one_that_the_official_clients_take(odd_yard, seed):
    random = Random(seed)
    with odd_yard("http") as yard:
        yard.server.tools = [tool(random, number) for number in range(300)]
        yard.server.tools += [{"name": f"chain{n}", "inputSchema": {}, "outputSchema": chain(n)} for n in (100, 3_000)]
        ok(yard.admin.post("/v1/servers/up/sync"))
        yard.clock.advance(5)
        tools = Wire(yard.agent).tools()
        with key_proxy(yard.agent) as proxy:
            script = Path(__file__).with_name("list_tools.mjs").read_text()
            ran = node("--input-type=module", "-", f"{proxy}/mcp", input=script)
        for revision in REVISIONS[:2]:
            async with official(yard, revision) as client:
                assert [each.name for each in (await client.list_tools()).tools] == list(tools)

    assert ran.returncode == 0, ran.stderr[-3_000:]
    assert json.loads(ran.stdout) == [list(tools)] * 3
    assert sum("outputSchema" in each for each in tools.values()) > 40
    for each in tools.values():
        schema = each["inputSchema"]
        Draft202012Validator.check_schema(schema)
        Draft202012Validator.check_schema(each.get("outputSchema", {}))
        assert schema.keys().isdisjoint({"oneOf", "anyOf", "allOf", "not", "enum", "const", "$ref"})
        assert all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in (each["name"], *schema["properties"]))
        assert_arrays_have_items(schema)
