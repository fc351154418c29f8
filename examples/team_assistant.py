"""A team's assistant, which knows the handbook and what was said in the team's threads.

python team_assistant.py openai:gpt-4o-mini
python team_assistant.py openai:gpt-4o-mini handbook.pdf
"""

import sys
from pathlib import Path

from langchain.agents import create_agent

from langgraph_trimemory import Space, TriMemory, TriMemoryMiddleware

HANDBOOK = """# Handbook

## Holidays
Everyone has 28 days of paid leave a year. Ask your lead two weeks ahead.

## Travel
Take the train for trips under five hours. Hotels may cost up to 140 euros a night.
"""

if len(sys.argv) < 2:
    sys.exit(__doc__)
model, *files = sys.argv[1:]
with TriMemory(":memory:") as memory:  # a file's name or a PostgreSQL URL keeps it
    for member in ("ana", "ben"):
        memory.spaces.join("acme", member)
    memory.documents.add(Space("acme"), Path(files[0]) if files else HANDBOOK, id="handbook")
    memory.notes.add(Space("acme"), "Name the source of each rule that you cite.", kind="instruction")
    agent = create_agent(
        model,
        middleware=[TriMemoryMiddleware(memory=memory, overflow="excerpt")],
        checkpointer=memory.checkpointer,
    )

    def ask(user_id: str, thread_id: str, text: str, space: str | None = None) -> None:
        """Take one turn, in a private thread unless it names a space."""
        config = {"configurable": {"thread_id": thread_id, "user_id": user_id, "memory_space": space}}
        reply = agent.invoke({"messages": [("user", text)]}, config)["messages"][-1]
        print(f"{user_id} in {thread_id}: {text}\n  {reply.text}")

    ask("ben", "standup", "We decided to hold the offsite in Lisbon.", space="acme")
    # Her own thread draws on the space, and gives it nothing.
    ask("ana", "ana's trip", "I am afraid of flying. How much may I spend on a hotel?")
    ask("ana", "planning", "How should we travel to the offsite?", space="acme")
