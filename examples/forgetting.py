"""An assistant that can forget something, once its user has approved the deletion.

python forgetting.py openai:gpt-4o-mini "I have diabetes"
python forgetting.py openai:gpt-4o-mini "Forget that I have diabetes"
"""

import sys
from uuid import uuid4

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.types import Command

from langgraph_trimemory import TriMemory, TriMemoryMiddleware

USER = "ana"


def texts_by_id(memory: TriMemory) -> dict[str, str]:
    """The user is shown what the memory holds under an id, and not what the model says that it holds."""
    texts = {note.id: note.text for note in memory.notes.list(USER)}
    for thread_id in memory.threads(USER):
        texts |= {entry.message_id: entry.message.text for entry in memory.sessions.entries(thread_id)}
    return texts


def decide(text: str | None) -> dict[str, str]:
    is_approved = text is not None and input(f"Delete {text!r} for good? [y/N] ").strip().lower() == "y"
    return {"type": "approve" if is_approved else "reject"}


if len(sys.argv) != 3:
    sys.exit(__doc__)
model, request = sys.argv[1:]
with TriMemory("assistant.db") as memory:
    approval = HumanInTheLoopMiddleware({"forget_memory": {"allowed_decisions": ["approve", "reject"]}})
    agent = create_agent(
        model,
        memory.tools(),
        middleware=[approval, TriMemoryMiddleware(memory=memory)],
        checkpointer=memory.checkpointer,
    )
    config = {"configurable": {"thread_id": str(uuid4()), "user_id": USER}}
    state = agent.invoke({"messages": [("user", request)]}, config)
    while "__interrupt__" in state:
        texts, calls = texts_by_id(memory), state["__interrupt__"][0].value["action_requests"]
        decisions = [decide(texts.get(call["args"].get("id"))) for call in calls]
        state = agent.invoke(Command(resume={"decisions": decisions}), config)
    print(state["messages"][-1].text)
