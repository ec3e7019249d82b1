"""An OpenAI Agents SDK agent that exits while a person decides. Start it with a request, and later with none.

python with_openai_agents.py "Tell ada@example.com that the build is green"
"""

import asyncio
import sys
from pathlib import Path

from agents import Agent, Model, Runner, RunState
from skillyard_client.openai_agents import SkillTools

SAVED = Path("paused.json")


async def main(request: str | None, model: Model | None = None) -> None:
    skills = SkillTools(pause=True, on_wait=lambda call: print("Waiting:", call["url"]))
    agent = Agent(name="Assistant", model=model, tools=skills.tools(), instructions=skills.instructions("Be brief."))

    if request:
        result = await Runner.run(agent, request)
    else:
        state = await RunState.from_string(agent, SAVED.read_text(encoding="utf-8"))
        result = await Runner.run(agent, await skills.resume(state))

    if result.interruptions:
        SAVED.write_text(result.to_state().to_string(), encoding="utf-8")
    else:
        print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main(" ".join(sys.argv[1:])))
