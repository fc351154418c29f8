"""A program that holds a conversation on libraries in whose source one name is replaced by another.

`python -m tests.compat.moved_library OLD NEW` stands for an upgrade: the libraries work as before, under the new name.
"""

import linecache
import re
import sys
from importlib.machinery import SourceFileLoader

LIBRARY = re.compile(r"(langgraph|langchain|langchain_core|deepagents)(\.|$)")


def replace_on_import(old, new):
    get_code = SourceFileLoader.get_code

    def get_changed_code(loader, name):
        if LIBRARY.match(name):
            changed, count = re.subn(old, new, loader.get_source(name))
            if count:
                linecache.cache[loader.path] = (len(changed), None, changed.splitlines(keepends=True), loader.path)
                return loader.source_to_code(changed, loader.path)
        return get_code(loader, name)

    SourceFileLoader.get_code = get_changed_code


def converse():
    """Hold a turn that needs every private name, and print what the log then has."""
    from langchain.agents import create_agent
    from langchain.agents.middleware import PIIMiddleware, before_agent

    from benchmarks.spy import Spy
    from langgraph_trimemory import TriMemory, TriMemoryChatModel

    @before_agent
    def remind(state, runtime):
        return {"messages": ["Be polite."]}

    with TriMemory(":memory:") as memory:
        model = TriMemoryChatModel(Spy(reply="Ask ana@example.com."), memory=memory)
        middleware = [remind, PIIMiddleware("email", apply_to_output=True)]
        agent = create_agent(model, middleware=middleware, checkpointer=memory.checkpointer)
        agent.invoke({"messages": ["Whom do I ask?"]}, {"configurable": {"thread_id": "t"}}, context={"user_id": "u"})
        print(memory.sessions.load("t")[-1].text)


if __name__ == "__main__":
    old, new, *also_imported = sys.argv[1:]
    replace_on_import(old, new)
    for module in also_imported:
        __import__(module)
    converse()
