"""Gives a deployment's skills to Pydantic AI."""

import asyncio
from base64 import b64decode
from dataclasses import asdict
from typing import Any
from uuid import uuid4

from pydantic_ai import (
    AbstractToolset,
    BinaryContent,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
    ToolDefinition,
    ToolsetTool,
)
from pydantic_core import SchemaValidator, core_schema

from skillyard_client._adapter import Adapter, ToolCall, Waiting
from skillyard_client._replies import Reply

__all__ = ["SkillTools", "Waiting"]

_CALL = "skillyard_call"
_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())  # the deployment checks the rest


class SkillTools(Adapter, AbstractToolset[Any]):
    """`Agent(model, toolsets=[skills])`. A pause is a deferred call, whose metadata is a `Waiting`."""

    @property
    def id(self) -> str:
        return "skillyard"

    async def get_instructions(self, ctx: RunContext[Any]) -> str | None:
        return await asyncio.to_thread(self.prompt) or None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        definitions = (
            ToolDefinition(
                name=each["name"], description=each["description"], parameters_json_schema=each["input_schema"]
            )
            for each in await asyncio.to_thread(list, self.client.tools())
        )
        return {
            each.name: ToolsetTool(toolset=self, tool_def=each, max_retries=ctx.max_retries, args_validator=_ANY_OBJECT)
            for each in definitions
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        call = self._tool_call(name, tool_args, ctx.tool_call_id or uuid4().hex, ctx.conversation_id)
        if isinstance(outcome := await self._make_async(call), Reply):
            return _returned(outcome)
        raise CallDeferred(metadata={**outcome, _CALL: asdict(call)})

    async def resume(self, requests: DeferredToolRequests) -> DeferredToolResults | None:
        """Gives the results with which a paused run goes on, or None while a call still waits.

        Deferred calls of other tools are left for you to add.
        """
        results = DeferredToolResults()
        for call_id, metadata in requests.metadata.items():
            if _CALL in metadata:
                if not isinstance(outcome := await self._make_async(ToolCall(**metadata[_CALL])), Reply):
                    return None
                results.calls[call_id] = _returned(outcome)
        return results


def _returned(reply: Reply) -> Any:
    images = [BinaryContent(b64decode(each.base64), media_type=each.media_type) for each in reply.images]
    return [reply.body, *images] if images else reply.body
