"""`identity=`, in one process. tests/server runs it under LangGraph's server."""

import pytest
from langgraph.graph import MessagesState

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryError
from langgraph_trimemory.memory import OwnershipError
from tests.graphs import echo_graph, one_node, say, thread
from tests.support.desk import USER, Desk
from tests.support.shop.test_money import waiting_case


@pytest.fixture
def guarded():
    with TriMemory(":memory:", identity="authenticated") as memory:
        yield memory


def signed_in(user, name="t", **more):
    return thread(name, langgraph_auth_user_id=user, **more)


def test_a_thread_belongs_to_whoever_was_signed_in(guarded):
    graph = echo_graph(guarded.checkpointer)
    say(graph, "hello", signed_in("ana"))
    assert guarded.threads("ana") == ["t"]
    for config in (signed_in("eve"), signed_in("eve", user_id="ana"), thread("t", user_id="ana")):
        with pytest.raises(OwnershipError):
            graph.get_state(config)
        with pytest.raises(OwnershipError):
            list(graph.get_state_history(config))
    for config in (thread("t"), signed_in("")):
        with pytest.raises(OwnershipError, match="Nobody is signed in"):
            say(graph, "hello", config)
    assert len(graph.get_state(thread("t")).values["messages"]) == 2


def test_a_node_that_makes_its_own_config_cannot_change_the_user(guarded):
    model, desk = TriMemoryChatModel(Spy(), memory=guarded), Desk(guarded)
    for call in (lambda: model.invoke("Hello", thread("x", user_id=USER)), lambda: desk.say("Hello", thread="y")):
        graph = one_node(MessagesState, lambda state, call=call: call() and {}, None)
        with pytest.raises(OwnershipError, match="signed in"):
            graph.invoke({"messages": []}, signed_in("eve"))
        graph.invoke({"messages": []}, signed_in(USER))
    assert guarded.threads(USER) == ["x", "y"]


def test_the_applications_own_calls_name_their_user(guarded):
    desk = Desk(guarded)
    assert desk.agent.resolve(waiting_case(desk), approved=True, by="sam") == "refunded"
    assert guarded.search(USER, "Refund ORD-2001")


def test_the_default_trusts_the_user_id_and_warns_once(scratch):
    model = TriMemoryChatModel(Spy(), memory=scratch)
    model.invoke("Hello", signed_in("ana", "a", user_id="ana"))
    with pytest.warns(UserWarning, match='identity="authenticated"'):
        model.invoke("Hello", signed_in("backend", "b", user_id="ana"))
    model.invoke("Hello", signed_in("backend", "c", user_id="ben"))
    assert (scratch.threads("ana"), scratch.threads("ben")) == (["a", "b"], ["c"])


def test_an_unknown_identity_is_refused():
    with pytest.raises(TriMemoryError, match='"given" or "authenticated"'):
        TriMemory(":memory:", identity="auth")
