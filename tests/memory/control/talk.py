"""Clients that talk to a model with memory in the ways that applications do, and all that they could get to see."""

import json

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemoryChatModel, TriMemoryMiddleware
from tests.graphs import thread

DOOR = "The door code is zanzibar"


class Scripted(Spy):
    """Each step of its script is a text, a tool's name and arguments, or a function from the prompt to either."""

    script: list = []
    prompts: list = []

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.prompt = messages
        self.prompts.append(self.text + "".join(str(getattr(each, "tool_calls", "")) for each in messages))
        step = self.script.pop(0) if self.script else self.reply
        step = step(messages) if callable(step) else step
        if isinstance(step, tuple):
            call = {"name": step[0], "args": step[1], "id": f"call {id(self)} {len(self.prompts)}"}
            step = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=AIMessage(step) if isinstance(step, str) else step)])


def agent(memory, llm, tools=(), middleware=(), *, wrapper=False, **options):
    options.setdefault("checkpointer", memory.checkpointer)
    if wrapper:
        return create_agent(TriMemoryChatModel(llm, memory=memory), tools, middleware=middleware, **options)
    return create_agent(llm, tools, middleware=[*middleware, TriMemoryMiddleware(memory=memory)], **options)


def ana(name="t", **more):
    return thread(name, user_id="ana", **more)


def tell(memory, text, name="t", reply="Noted.", **more):
    """One turn of an agent on the memory's checkpointer. Returns the prompt."""
    llm = Scripted(reply=reply)
    agent(memory, llm).invoke({"messages": [HumanMessage(text)]}, ana(name, **more))
    return llm.text


def asked(memory, question, user="ana", **more):
    """The prompt that a question gets in a new thread. Nothing is logged."""
    TriMemoryChatModel(spy := Spy(), memory=memory, record=False).invoke(question, thread("new", user_id=user, **more))
    return spy.text


def exported(memory, user="ana"):
    return json.dumps(memory.export(user)).lower()


def delete_hit(memory, query, user="ana", **options):
    return memory.delete(user, memory.search(user, query, **options)[0].id)
