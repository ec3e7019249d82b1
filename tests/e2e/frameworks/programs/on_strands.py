"""Strands, with a scripted model."""

import json

import script
from strands import Agent
from strands.models import Model

from skillyard_client.strands import SkillTools


class Scripted(Model):
    update_config = structured_output = None

    def get_config(self):
        return {}

    async def stream(self, messages, tool_specs=None, system_prompt=None, **_):
        blocks = [block for message in messages for block in message["content"]]
        results = [shown(block["toolResult"]["content"]) for block in blocks if "toolResult" in block]
        calls = script.next_calls(system_prompt, [tool["name"] for tool in tool_specs], results)
        yield {"messageStart": {"role": "assistant"}}
        for id, name, input in calls:
            yield {"contentBlockStart": {"start": {"toolUse": {"toolUseId": id, "name": name}}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(input)}}}}
            yield {"contentBlockStop": {}}
        if not calls:
            yield {"contentBlockDelta": {"delta": {"text": "Done."}}}
            yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if calls else "end_turn"}}


def shown(parts):
    return " ".join(part.get("text") or f"image/{part['image']['format']}" for part in parts)


def waiting():
    Agent(Scripted(), plugins=[SkillTools(on_wait=script.tell).plugin()], callback_handler=None)("Go.")


def plain_mcp():
    from strands.tools.mcp import MCPClient

    Agent(Scripted(), tools=[MCPClient(url=script.MCP_URL, headers=script.MCP_HEADERS)], callback_handler=None)("Go.")


script.run(Scripted(), waiting=waiting, plain_mcp=plain_mcp)
