"""A Pydantic AI agent that exits while a person decides. Start it with a request, and later with none.

MODEL=bedrock:MODEL_ID python with_pydantic_ai.py "Tell ada@example.com that the build is green"
"""

import asyncio
import os
import sys
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_ai import Agent, DeferredToolRequests, ModelMessage
from pydantic_ai.models import Model

from skillyard_client.pydantic_ai import SkillTools

SAVED, PAUSED = Path("paused.json"), TypeAdapter(tuple[list[ModelMessage], DeferredToolRequests])


async def main(request: str | None, model: Model | str) -> None:
    skills = SkillTools(pause=True, on_wait=lambda call: print("Waiting:", call["url"]))
    agent = Agent(model, instructions="Be brief.", toolsets=[skills], output_type=[str, DeferredToolRequests])

    if request:
        turn = await agent.run(request)
    else:
        messages, requests = PAUSED.validate_json(SAVED.read_bytes())
        if (results := await skills.resume(requests)) is None:
            return
        turn = await agent.run(message_history=messages, deferred_tool_results=results)

    if isinstance(turn.output, DeferredToolRequests):
        SAVED.write_bytes(PAUSED.dump_json((turn.all_messages(), turn.output)))
    else:
        print(turn.output)


if __name__ == "__main__":
    asyncio.run(main(" ".join(sys.argv[1:]), os.environ["MODEL"]))
