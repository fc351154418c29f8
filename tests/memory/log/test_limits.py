import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.memory.log import messages, trees
from langgraph_trimemory.memory.log.limits import TOO_LARGE
from tests.chat.test_with_memory import prompt
from tests.databases import count
from tests.memory.control.talk import Scripted, agent, ana, exported


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"in": value}
    return HumanMessage([{"type": "data", "value": value}])


def picture(size):
    return HumanMessage([{"type": "image", "base64": "A" * size, "mime_type": "image/png"}])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: HumanMessage("word " * 10_000_000), "40,000,000 characters"),
        (lambda: HumanMessage("word " * 900_000), "4,000,000 characters of text"),
        (lambda: picture(41_000_000), "with its attachments"),
        (lambda: nested(300), "200 levels"),
        (lambda: nested(20_000), "200 levels"),
    ],
)
def test_a_message_past_a_limit_is_refused_and_nothing_is_logged(scratch, make, cause):
    with pytest.raises(TriMemoryError, match=cause):
        prompt(scratch, [HumanMessage("Hello"), AIMessage("Hi"), make()])
    with pytest.raises(TriMemoryError, match=cause):
        scratch.sessions.append("t", [HumanMessage("Hello"), make()])
    assert (count(scratch, "agent_memory_messages"), count(scratch, "agent_memory_errors")) == (0, 0)


def test_a_large_picture_and_deep_data_within_the_limits_are_logged(scratch):
    given = [picture(20_000_000), nested(150)]
    scratch.sessions.append("t", given)
    assert scratch.sessions.load("t") == given


def turns(first, last):
    return [(AIMessage if n % 2 else HumanMessage)(f"message {n}", id=f"m{n}") for n in range(first, last)]


@pytest.mark.parametrize(
    ("given", "live", "reads_all"),
    [
        (turns(196, 201), turns(0, 201), False),
        (turns(200, 201), turns(0, 201), False),
        (turns(190, 193), turns(0, 193), False),
        (turns(0, 3), turns(0, 3), True),
        ([*turns(10, 12), *turns(200, 201)], [*turns(0, 12), *turns(200, 201)], True),
        ([HumanMessage("edited", id="m0")], [HumanMessage("edited", id="m0")], True),
    ],
)
def test_a_cold_call_reads_the_end_of_a_long_thread_unless_it_belongs_earlier(
    tmp_path, monkeypatch, given, live, reads_all
):
    monkeypatch.setattr(trees, "_END_ROWS", 20)
    with TriMemory(tmp_path / "a.db") as memory:
        memory.sessions.append("t", turns(0, 200))
    read, links = [], messages.links
    monkeypatch.setattr(messages, "links", lambda *arguments: read.extend(links(*arguments)) or links(*arguments))
    with TriMemory(tmp_path / "a.db") as memory:
        memory._backend.log.align("t", given, user_id=None)
        assert memory.sessions.load("t") == live
        assert memory.sessions.entries("t")[-1].turn == (len(live) + 1) // 2
    assert (len(read) > 50) == reads_all


TOO_LONG = "zanzibar " * 450_000


def block(graph):
    """Leave a message past the limit in the thread's state, and return the id that the error names."""
    graph.invoke({"messages": ["Hello"]}, ana())
    with pytest.raises(TriMemoryError, match="characters of text") as refusal:
        graph.invoke({"messages": [TOO_LONG]}, ana())
    message_id = graph.get_state(ana()).values["messages"][-1].id
    assert message_id in str(refusal.value)
    return message_id


@pytest.mark.parametrize("wrapper", [False, True])
@pytest.mark.parametrize("saver", ["ours", "another"])
def test_a_thread_goes_on_after_a_message_that_was_refused(memory, saver, wrapper):
    checkpointer = memory.checkpointer if saver == "ours" else InMemorySaver()
    graph = agent(memory, llm := Scripted(), wrapper=wrapper, checkpointer=checkpointer)
    block(graph)
    for text in ("Sorry", "Bye"):
        graph.invoke({"messages": [text]}, ana())
        assert "zanzibar" not in llm.text
    logged = [entry.message.text for entry in memory.sessions.entries("t", forks=True)]
    assert logged == ["Hello", "Noted.", TOO_LARGE, "Sorry", "Noted.", "Bye", "Noted."]
    assert memory.search("ana", TOO_LARGE) == []


def test_it_goes_on_after_a_tools_result_that_was_refused(scratch):
    def read() -> str:
        """Read the file."""
        return TOO_LONG

    graph = agent(scratch, llm := Scripted(script=[("read", {})]), [read])
    with pytest.raises(TriMemoryError, match="A tool message"):
        graph.invoke({"messages": ["Read it"]}, ana())
    graph.invoke({"messages": ["Never mind"]}, ana())
    _, call, result, _ = llm.prompt
    assert (result.text, result.tool_call_id) == (TOO_LARGE, call.tool_calls[0]["id"])


@pytest.mark.parametrize("meanwhile", ["nothing", "a turn", "a removal from the state"])
def test_a_message_that_was_refused_can_be_deleted_by_its_id(memory, meanwhile):
    graph = agent(memory, Scripted())
    message_id = block(graph)
    if meanwhile == "a turn":
        graph.invoke({"messages": ["Sorry"]}, ana())
    elif meanwhile == "a removal from the state":
        graph.update_state(ana(), {"messages": [RemoveMessage(message_id)]})
    with pytest.raises(TriMemoryError, match="Nothing with the id"):
        memory.delete("ben", message_id)
    assert memory.delete("ana", message_id).removed["messages"] == 1
    assert "zanzibar" not in exported(memory)
    state = graph.invoke({"messages": ["Bye"]}, ana())
    logged = [entry.message.text for entry in memory.sessions.entries("t", forks=True)]
    assert logged == [message.text for message in state["messages"]]
    with pytest.raises(TriMemoryError, match="Nothing with the id"):
        memory.delete("ana", message_id)
