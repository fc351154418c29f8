"""Only an edit abandons a turn: what was written at the same moment is kept."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from threading import Barrier

import pytest
from langchain.agents.middleware import PIIMiddleware, before_model
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from langgraph_trimemory import TriMemory, TriMemoryChatModel
from langgraph_trimemory.memory.log import concurrency, trees
from tests.graphs import one_node
from tests.memory.control.talk import Scripted, agent, ana, asked, tell
from tests.memory.log.overlap import PATIENCE, overlapping

PEANUTS, SHELLFISH = ALLERGIES = ["I'm allergic to peanuts.", "I'm allergic to shellfish."]
OPENING = [HumanMessage("Hello"), AIMessage("Noted.")]


def logged(memory):
    return [message.text for message in memory.sessions.load("t")]


def allergies(memory):
    """Those that a question in another thread recalls."""
    prompt = asked(memory, "What am I allergic to?")
    return [text for text in ALLERGIES if text in prompt]


def elsewhere(function, *arguments):
    """Call it outside the run that this code is part of."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


class Client:
    """One way to talk in the thread. With no checkpointer, it goes on from the call that ended last."""

    def __init__(self, memory, kind):
        self.memory, self.history = memory, []
        self.layer, _, saver = kind.partition(", ")
        self.saver = {"ours": memory.checkpointer, "another": InMemorySaver(), "": None}[saver]

    def runnable(self, llm):
        model = TriMemoryChatModel(llm, memory=self.memory)
        if self.layer == "agent":
            return agent(self.memory, llm, checkpointer=self.saver)
        if self.layer == "graph":
            return one_node(MessagesState, lambda state: {"messages": model.invoke(state["messages"])}, self.saver)
        return model

    def input(self, text):
        messages = [*([] if self.saver or self.layer == "newest" else self.history), HumanMessage(text)]
        return {"messages": messages} if self.layer in ("agent", "graph") else messages

    def say(self, text, llm=None, **options):
        given = self.input(text)
        output = self.runnable(llm or Scripted()).invoke(given, ana(), **options)
        self.history = output["messages"] if isinstance(output, dict) else [*given, output]


KINDS = ["wrapper", "newest", "graph, ours", "graph, another", "agent", "agent, ours"]


@pytest.mark.parametrize("kind", KINDS)
async def test_two_async_turns_at_once_are_both_kept(memory, kind):
    client, both = Client(memory, kind), Barrier(2, timeout=PATIENCE)
    client.say("Hello")

    def reply(messages):
        both.wait()
        return "Noted."

    runnable = client.runnable(Scripted(script=[reply, reply]))
    await asyncio.gather(*(runnable.ainvoke(client.input(text), ana()) for text in ALLERGIES))
    assert allergies(memory) == ALLERGIES
    assert sorted(note.text for note in memory.notes.list("ana")) == ALLERGIES
    assert logged(memory).count("Noted.") == 3


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
@pytest.mark.parametrize("opening", [[], ["Hello"]])
@pytest.mark.parametrize("kind", KINDS)
def test_they_stay_after_later_turns_and_an_edit_of_one_of_those(scratch, kind, opening, order):
    client = Client(scratch, kind)
    for text in opening:
        client.say(text)
    options = {"durability": "exit"} if client.saver else {}  # so that neither run reads the other's message
    overlapping([partial(client.say, text, **options) for text in ALLERGIES], order)
    client.say("Thanks")
    client.say("Goodbye")
    if kind in ("wrapper", "agent"):
        del client.history[-2:]
        client.say("Goodbye", Scripted(reply="Bye."))
    said = [text for text in logged(scratch) if text not in ("Noted.", "Bye.")]
    assert sorted(said) == sorted([*opening, *ALLERGIES, "Reply 0", "Reply 1", "Thanks", "Goodbye"])
    assert allergies(scratch) == ALLERGIES


def test_a_run_keeps_the_turn_that_another_took_after_it_had_read_the_thread(memory):
    @before_model
    def overtaken(state, runtime):
        elsewhere(tell, memory, PEANUTS)

    tell(memory, "Hello")
    agent(memory, Scripted(), middleware=[overtaken]).invoke({"messages": [SHELLFISH]}, ana(), durability="exit")
    tell(memory, "Thanks")
    assert logged(memory)[::2] == ["Hello", *ALLERGIES, "Thanks"]


def test_a_call_keeps_the_turn_that_ended_after_it_began(scratch):
    model, began = TriMemoryChatModel(Scripted(), memory=scratch), datetime.now(UTC)
    model.invoke([*OPENING, HumanMessage(PEANUTS)], ana())
    scratch._backend.log.align("t", [*OPENING, HumanMessage(SHELLFISH)], user_id="ana", began=began)
    assert allergies(scratch) == ALLERGIES


def test_a_turn_that_was_taken_while_a_tool_ran_is_kept_beside_the_tools_turn(scratch):
    model = TriMemoryChatModel(Scripted(script=[("look", {})]), memory=scratch)
    history = [*OPENING, HumanMessage(f"Call me Ana. {PEANUTS}")]
    call = model.invoke(history, ana())
    model.invoke([*OPENING, HumanMessage(SHELLFISH)], ana())
    model.invoke([*history, call, ToolMessage("Found.", tool_call_id=call.tool_calls[0]["id"])], ana())
    assert allergies(scratch) == ALLERGIES
    assert scratch.profile.get("ana")["name"].value == "Ana"


def test_a_result_that_ends_a_run_is_logged_though_another_turn_came_between(scratch):
    @tool(return_direct=True)
    def look() -> str:
        """Look it up."""
        elsewhere(tell, scratch, SHELLFISH)
        return "Found."

    agent(scratch, Scripted(script=[("look", {})]), [look]).invoke({"messages": [PEANUTS]}, ana(), durability="sync")
    assert logged(scratch) == [PEANUTS, "", SHELLFISH, "Noted.", "Found."]


def test_a_redacted_reply_does_not_take_the_turn_that_overtook_it_along(scratch):
    def run(text, llm):
        guard = PIIMiddleware("email", apply_to_output=True)
        agent(scratch, llm, middleware=[guard]).invoke({"messages": [text]}, ana(), durability="sync")

    overlapping([partial(run, text) for text in ALLERGIES], [1, 0], ["Ask ana@example.com", "Noted."])
    assert logged(scratch) == [*ALLERGIES, "Noted.", "Ask [REDACTED_EMAIL]"]


def two_nodes(memory, saver, replies, *, nested=False):
    """A graph in which a node for each reply calls the model in the same step."""
    builder = StateGraph(MessagesState)
    for name, reply in replies.items():
        model = TriMemoryChatModel(Scripted(script=reply), memory=memory)

        def node(state, model=model):
            return {"messages": model.invoke(state["messages"])}

        builder.add_node(name, one_node(MessagesState, node, None) if nested else node).add_edge(START, name)
    return builder.compile(saver)


@pytest.mark.parametrize("how", ["overlapping", "one after the other", "in subgraphs"])
@pytest.mark.parametrize("has_saver", [False, True])
def test_the_replies_of_parallel_nodes_are_both_kept(memory, has_saver, how):
    both = Barrier(2 if how == "overlapping" else 1, timeout=PATIENCE)

    def reply(text, messages):
        both.wait()
        return text

    replies = {name: [partial(reply, f"{name} {turn}") for turn in (1, 2)] for name in ("poet", "critic")}
    graph = two_nodes(memory, memory.checkpointer if has_saver else None, replies, nested=how == "in subgraphs")
    config, history = {**ana(), "max_concurrency": both.parties}, []
    for text in ("One", "Two"):
        history = graph.invoke({"messages": [*history, text]}, config, durability="exit" if has_saver else None)
        history = history["messages"]
        assert sorted(logged(memory)) == sorted(message.text for message in history)
    assert logged(memory)[:4] == [message.text for message in history[:4]]


def test_to_replay_a_step_abandons_both_of_its_replies(scratch):
    graph = two_nodes(scratch, scratch.checkpointer, {"poet": ["poet 1", "poet 2"], "critic": ["critic 1", "critic 2"]})
    graph.invoke({"messages": ["One"]}, ana())
    [before] = [state for state in graph.get_state_history(ana()) if len(state.next) == 2]
    graph.invoke(None, {"configurable": ana()["configurable"] | before.config["configurable"]})
    assert sorted(logged(scratch)) == ["One", "critic 2", "poet 2"]


def test_a_node_that_asks_again_abandons_its_earlier_replies(scratch):
    model = TriMemoryChatModel(Scripted(script=["First", "Second", "Third", "Fourth"]), memory=scratch)

    def node(state):
        replies = [model.invoke(state["messages"]) for _ in range(2)]
        interrupt("Send it?")
        return {"messages": replies[-1]}

    graph = one_node(MessagesState, node, scratch.checkpointer)
    graph.invoke({"messages": ["One"]}, ana())
    graph.invoke(Command(resume=True), ana())
    assert logged(scratch) == ["One", "Fourth"]


@pytest.mark.parametrize("error", [TimeoutError, KeyboardInterrupt])
def test_a_turn_whose_call_failed_or_was_stopped_can_be_edited(memory, error):
    def fail(messages):
        raise error

    model = TriMemoryChatModel(Scripted(script=[fail]), memory=memory)
    with pytest.raises(error):
        model.invoke([*OPENING, HumanMessage(PEANUTS)], ana())
    model.invoke([*OPENING, HumanMessage(SHELLFISH)], ana())
    assert allergies(memory) == [SHELLFISH]


def test_so_can_one_whose_process_died(scratch, monkeypatch):
    monkeypatch.setattr(concurrency, "_LONGEST_WAIT", timedelta(0))
    for text in ALLERGIES:
        scratch._backend.log.align("t", [*OPENING, HumanMessage(text)], user_id="ana")
    assert allergies(scratch) == [SHELLFISH]


def test_an_edit_under_the_same_id_abandons_a_turn_that_waits_for_its_reply(memory):
    def call(text, llm):
        TriMemoryChatModel(llm, memory=memory).invoke([*OPENING, HumanMessage(text, id="allergy")], ana())

    overlapping([partial(call, text) for text in ALLERGIES], [1, 0])
    assert logged(memory)[2:] == [SHELLFISH, "Reply 1"]
    assert allergies(memory) == [SHELLFISH]


def test_to_undo_one_of_two_turns_leaves_the_other(scratch):
    client = Client(scratch, "agent, ours")
    client.say("Hello")
    overlapping([partial(client.say, text, durability="exit") for text in ALLERGIES], [0, 1])
    undone = [RemoveMessage(message.id) for message in client.history[-2:]]
    client.runnable(Scripted()).update_state(ana(), {"messages": undone})
    assert allergies(scratch) == [PEANUTS]


def test_a_late_reply_that_release_0_2_logged_goes_on_beside_the_turn_that_overtook_it(database_url):
    with TriMemory(database_url) as memory:
        peanuts, *_, late = memory.sessions.append("t", [*ALLERGIES, ("ai", "Noted."), ("ai", "Late.")], user_id="ana")
        with memory._db.write() as tx:
            tx.execute("UPDATE agent_memory_messages SET answers = ? WHERE id = ?", (peanuts, late))
            for column in ("task", "awaited_at"):
                tx.execute(f"ALTER TABLE agent_memory_messages DROP COLUMN {column}")
            tx.execute("DELETE FROM trimemory_migrations WHERE version = 12")
    with TriMemory(database_url) as memory:
        TriMemoryChatModel(Scripted(), memory=memory).invoke([PEANUTS, ("ai", "Late."), "Thanks"], ana())
        assert logged(memory) == [*ALLERGIES, "Noted.", "Late.", "Thanks", "Noted."]


@pytest.mark.parametrize("end_rows", range(4))
def test_both_turns_outlast_an_export_and_a_worker_that_reads_only_the_end(scratch, tmp_path, monkeypatch, end_rows):
    monkeypatch.setattr(trees, "_END_ROWS", end_rows)
    client = Client(scratch, "wrapper")
    client.say("Hello")
    overlapping([partial(client.say, text) for text in ALLERGIES], [1, 0])
    client.say("Thanks")
    with TriMemory(tmp_path / "restored.db") as restored:
        restored.restore(scratch.export("ana"))
        Client(restored, "newest").say("Goodbye")
        assert logged(restored) == [*logged(scratch), "Goodbye", "Noted."]
