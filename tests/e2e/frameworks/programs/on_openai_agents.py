"""The OpenAI Agents SDK, with a scripted model."""

import json

import script
from agents.mcp import MCPServerStreamableHttp
from agents.testing import assistant_message, function_call

from agents import Agent, Model, ModelResponse, Runner, Usage
from skillyard_client.openai_agents import SkillTools


class Scripted(Model):
    async def get_response(self, system_instructions, input, model_settings, tools, *_, **__):
        outputs = [item["output"] for item in input if item.get("type") == "function_call_output"]
        results = [each if isinstance(each, str) else shown(each) for each in outputs]
        calls = script.next_calls(system_instructions, [tool.name for tool in tools], results)
        output = [function_call(name, json.dumps(input), call_id=id) for id, name, input in calls]
        return ModelResponse(output or [assistant_message("Done.")], Usage(), None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


def shown(parts):
    return " ".join(part.get("text") or part["image_url"].partition(";")[0].removeprefix("data:") for part in parts)


def waiting():
    skills = SkillTools(on_wait=script.tell)
    agent = Agent(name="Assistant", model=Scripted(), tools=skills.tools(), instructions=skills.instructions())
    Runner.run_sync(agent, "Go.")


async def plain_mcp():
    async with MCPServerStreamableHttp({"url": script.MCP_URL, "headers": script.MCP_HEADERS}) as server:
        await Runner.run(Agent(name="Assistant", model=Scripted(), mcp_servers=[server]), "Go.")


script.run(Scripted(), waiting=waiting, plain_mcp=plain_mcp)
