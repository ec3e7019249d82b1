"""Pydantic AI, with a scripted model."""

import script
from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from skillyard_client.pydantic_ai import SkillTools


def answer(messages, info):
    parts = [part for message in messages for part in message.parts]
    results = [shown(part) for part in parts if part.part_kind in ("tool-return", "retry-prompt")]
    calls = script.next_calls(info.instructions, [tool.name for tool in info.function_tools], results)
    return ModelResponse([ToolCallPart(name, input, id) for id, name, input in calls] or [TextPart("Done.")])


def shown(part):
    if part.part_kind == "retry-prompt":
        return part.model_response()
    return " ".join([part.model_response_str(), *(file.media_type for file in part.files)])


def waiting():
    Agent(FunctionModel(answer), toolsets=[SkillTools(on_wait=script.tell)]).run_sync("Go.")


def plain_mcp():
    from pydantic_ai.mcp import MCPToolset

    Agent(FunctionModel(answer), toolsets=[MCPToolset(script.MCP_URL, headers=script.MCP_HEADERS)]).run_sync("Go.")


script.run(FunctionModel(answer), waiting=waiting, plain_mcp=plain_mcp)
