import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.memory.sessions import messages, trees
from tests.chat.test_with_memory import prompt
from tests.databases import count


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
