"""Gives a deployment's skills to LangGraph, and to LangChain's `create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from langchain_core.messages import SystemMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.types import interrupt

from skillyard_client._adapter import Adapter, ToolCall, Waiting
from skillyard_client._replies import Reply

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware

__all__ = ["SkillTools", "Waiting"]


class SkillTools(Adapter):
    """`create_agent(model, middleware=[skills.middleware()])`, or `tools` and `prompt` for a graph of your own.

    A pause is an interrupt, whose value is a `Waiting`. Invoke the same thread with None to go on.
    """

    def tools(self) -> list[BaseTool]:
        return [
            _SkillTool(name=each["name"], description=each["description"], args_schema=each["input_schema"], via=self)
            for each in self.client.tools()
        ]

    def middleware(self) -> "AgentMiddleware":
        """Adds the tools, and before each turn adds `prompt` to the system prompt. It needs `langchain`."""
        from langchain.agents.middleware import AgentMiddleware, ModelRequest

        def with_prompt(request: ModelRequest) -> ModelRequest:
            if not (text := self.prompt()):
                return request
            if (own := request.system_message) is None or isinstance(own.content, str):
                return request.override(system_message=SystemMessage(f"{own.text}\n\n{text}" if own else text))
            return request.override(system_message=SystemMessage([*own.content, {"type": "text", "text": text}]))

        class Skillyard(AgentMiddleware):
            tools = self.tools()

            def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], Any]) -> Any:
                return handler(with_prompt(request))

            async def awrap_model_call(
                self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[Any]]
            ) -> Any:
                return await handler(await asyncio.to_thread(with_prompt, request))

        return Skillyard()


class _SkillTool(BaseTool):
    via: Adapter

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[tuple[str, ...], dict[str, Any]]:
        """Keeps the input whole. Spread out, one named `config` or `self` would meet LangChain's own arguments."""
        return (), {"input": tool_input, "call_id": tool_call_id}

    def _run(self, input: dict[str, Any], call_id: str | None, config: RunnableConfig) -> Any:
        return self._message(self.via._make(self._call(input, call_id, config)), call_id)

    async def _arun(self, input: dict[str, Any], call_id: str | None, config: RunnableConfig) -> Any:
        return self._message(await self.via._make_async(self._call(input, call_id, config)), call_id)

    def _call(self, input: dict[str, Any], call_id: str | None, config: RunnableConfig) -> ToolCall:
        if call_id is None and self.via._pause:
            raise ValueError("To pause, invoke the tool with the model's whole tool call, which has its id.")
        thread = config.get("configurable", {}).get("thread_id")
        return self.via._tool_call(self.name, input, call_id or uuid4().hex, thread)

    def _message(self, outcome: Reply | Waiting, call_id: str | None) -> Any:
        while not isinstance(outcome, Reply):
            interrupt(outcome)  # it returns once for each earlier resumption, and then raises
        if call_id is None:
            return outcome.text
        images = [{"type": "image", "base64": each.base64, "mime_type": each.media_type} for each in outcome.images]
        content: Any = [{"type": "text", "text": outcome.text}, *images] if images else outcome.text
        status = "error" if outcome.failed else "success"
        return ToolMessage(content, tool_call_id=call_id, name=self.name, status=status)
