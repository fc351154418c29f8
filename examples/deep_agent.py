"""A deepagents agent with a sub-agent, on this package's checkpointer, store and middleware.

    pip install deepagents langchain-anthropic
    python examples/deep_agent.py anthropic:MODEL "Plan a garden, and keep your notes in /notes/"

However many steps it takes, each prompt stays within the budget, and grows from the one before so that it is cached.
Its files are in the store, apart for each user.
"""

import sys

from deepagents import create_deep_agent
from deepagents.backends import StoreBackend
from langchain.chat_models import init_chat_model
from langgraph.config import get_config

from langgraph_trimemory import TriMemory, TriMemoryMiddleware

BUDGET = 16_000  # deepagents' own instructions and tools take some thousands of it


def build(model, memory: TriMemory):
    # A sub-agent recalls what the user has said. Its task and its steps are never logged as the user's.
    checker = {
        "name": "checker",
        "description": "Reads a file and reports its faults.",
        "system_prompt": "Check the file that you are given.",
        "middleware": [TriMemoryMiddleware(memory=memory, token_budget=BUDGET)],
    }
    return create_deep_agent(
        model,
        subagents=[checker],
        middleware=[TriMemoryMiddleware(memory=memory, token_budget=BUDGET)],
        backend=StoreBackend(namespace=lambda runtime: ("files", get_config()["configurable"]["user_id"])),
        checkpointer=memory.checkpointer,
        store=memory.store,
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with TriMemory("agent.db") as memory:
        config = {"configurable": {"thread_id": "garden", "user_id": "ana"}}
        print(
            build(init_chat_model(sys.argv[1]), memory).invoke({"messages": sys.argv[2]}, config)["messages"][-1].text
        )
