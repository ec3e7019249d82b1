"""LangGraph, with a scripted model."""

import script
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

from skillyard_client.langgraph import SkillTools


class Scripted(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self.bind(tools=[convert_to_openai_tool(tool)["function"]["name"] for tool in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=()):
        prompt = "".join(each.text for each in messages if each.type == "system")
        results = [shown(each.content_blocks) for each in messages if each.type == "tool"]
        calls = [{"id": id, "name": name, "args": args} for id, name, args in script.next_calls(prompt, tools, results)]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("" if calls else "Done.", tool_calls=calls))])


def shown(blocks):
    return " ".join(block.get("text") or block["mime_type"] for block in blocks)


async def waiting():
    skills = SkillTools(on_wait=script.tell)
    await create_agent(Scripted(), middleware=[skills.middleware()]).ainvoke({"messages": "Go."})


async def plain_mcp():
    from langchain_mcp_adapters.client import MultiServerMCPClient

    server = {"transport": "streamable_http", "url": script.MCP_URL, "headers": script.MCP_HEADERS}
    tools = await MultiServerMCPClient({"skillyard": server}).get_tools()
    await create_agent(Scripted(), tools).ainvoke({"messages": "Go."})


script.run(Scripted(), waiting=waiting, plain_mcp=plain_mcp)
