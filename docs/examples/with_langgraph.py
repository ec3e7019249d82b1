"""A LangGraph agent that exits while a person decides. Start it with a request, and later with none.

MODEL=bedrock_converse:MODEL_ID python with_langgraph.py "Tell ada@example.com that the build is green"
"""

import os
import sys

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver

from skillyard_client.langgraph import SkillTools


def main(request: str | None, model: BaseChatModel | str) -> None:
    with SqliteSaver.from_conn_string("paused.db") as saver:
        skills = SkillTools(pause=True)
        agent = create_agent(model, system_prompt="Be brief.", middleware=[skills.middleware()], checkpointer=saver)

        thread: RunnableConfig = {"configurable": {"thread_id": "example"}}
        state = agent.invoke({"messages": [HumanMessage(request)]} if request else None, thread)

    for interrupt in state.get("__interrupt__", ()):
        print("Waiting:", interrupt.value["url"])
    if "__interrupt__" not in state:
        print(state["messages"][-1].text)


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]), os.environ["MODEL"])
