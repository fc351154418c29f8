"""A general assistant that remembers each user across threads and restarts.

python assistant.py openai:gpt-4o-mini "My dog is called Biscotti"
python assistant.py openai:gpt-4o-mini "What is my dog called?"
"""

import sys
from datetime import UTC, datetime
from uuid import uuid4

from langchain.agents import create_agent

from langgraph_trimemory import TriMemory, TriMemoryMiddleware


def current_time() -> str:
    """The date and time now, in UTC."""
    return datetime.now(UTC).isoformat()


if len(sys.argv) != 3:
    sys.exit(__doc__)
model, text = sys.argv[1:]
with TriMemory("assistant.db") as memory:
    agent = create_agent(
        model,
        [current_time],
        middleware=[TriMemoryMiddleware(memory=memory, token_budget=2048)],
        checkpointer=memory.checkpointer,
    )
    config = {"configurable": {"thread_id": str(uuid4()), "user_id": "ana"}}
    reply = agent.invoke({"messages": [("user", text)]}, config)["messages"][-1]
    print(reply.text)
    print(reply.response_metadata["trimemory"])
