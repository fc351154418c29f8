"""Members who talk in a space's threads and in their own."""

from langchain_core.messages import HumanMessage

from tests.graphs import thread
from tests.memory.control.talk import Scripted, agent

DOOR = "The office door code is zanzibar."
DIARY = "My diary password hint is quokka."


def join(memory, *users, space="acme"):
    for user in users:
        memory.spaces.join(space, user)


def shared(user, name="standup", space="acme", **more):
    return thread(name, user_id=user, memory_space=space, **more)


def private(user, name="own", **more):
    return thread(f"{user} {name}", user_id=user, **more)


def say(memory, config, text, *script, **options):
    """Take one turn of an agent with the memory's tools if it has a script. Return the last prompt."""
    llm = Scripted(reply="Noted.", script=list(script))
    agent(memory, llm, memory.tools() if script else (), **options).invoke({"messages": [HumanMessage(text)]}, config)
    return llm.text
