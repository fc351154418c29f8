import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.memory import OwnershipError
from tests.graphs import echo_graph, say, texts, thread


@dataclass
class Context:
    user_id: str


def test_a_thread_is_refused_to_any_other_user(memory):
    graph, theirs = echo_graph(memory.checkpointer), thread(user_id="bob")
    graph.invoke({"messages": [("user", "mine")]}, thread(), context=Context("ana"))
    for attempt in (
        lambda: say(graph, "hi", theirs),
        lambda: graph.get_state(theirs),
        lambda: list(graph.get_state_history(theirs)),
        lambda: graph.update_state(theirs, {"messages": []}),
        lambda: memory.sessions.append("t", [("user", "hi")], user_id="bob"),
    ):
        with pytest.raises(OwnershipError):
            attempt()
    assert list(memory.checkpointer.list({"configurable": {"user_id": "bob"}})) == []
    assert texts(graph, thread(user_id="ana")) == ["mine", "re: mine"]
    assert (memory.users(), memory.sessions.errors("t")) == (["ana"], [])


def test_a_bare_saver_refuses_nobody(saver):
    for user in ("ana", "bob"):
        say(echo_graph(saver), user, thread(user_id=user))
    assert texts(echo_graph(saver))[::2] == ["ana", "bob"]


def test_two_different_user_ids_are_an_error(scratch):
    with pytest.raises(TriMemoryError, match="one place"):
        echo_graph(scratch.checkpointer).invoke({"messages": []}, thread(user_id="bob"), context=Context("ana"))


def test_of_users_who_race_for_a_thread_one_wins(memory):
    start = threading.Barrier(6)

    def claim(user):
        start.wait()
        return say(echo_graph(memory.checkpointer), user, thread(user_id=user))

    with ThreadPoolExecutor(6) as pool:
        results = {user: pool.submit(claim, user) for user in "abcdef"}
    [winner] = [user for user, result in results.items() if not isinstance(result.exception(), OwnershipError)]
    assert texts(echo_graph(memory.checkpointer)) == [winner, f"re: {winner}"]


def test_a_users_checkpoints_are_listed_without_reading_anyone_elses(memory):
    for name, user in [("a", "ana"), ("b", "bob"), ("c", "ana"), ("a", "ana"), ("d", "bob")]:
        say(echo_graph(memory.checkpointer), "hi", thread(name, user_id=user))
    everyones = [saved.config for saved in memory.checkpointer.list(None)]
    hers = [config for config in everyones if config["configurable"]["thread_id"] in "ac"]
    with memory._db.write() as tx:
        others = "SELECT thread FROM trimemory_threads WHERE thread_id IN ('b', 'd')"
        tx.execute(f"UPDATE trimemory_checkpoints SET body = ? WHERE thread IN ({others})", (b"unreadable",))
    for limit in (1, 4, None):
        listed = memory.checkpointer.list({"configurable": {"user_id": "ana"}}, limit=limit)
        assert [saved.config for saved in listed] == hers[:limit]


async def test_a_copy_keeps_its_owner_and_cannot_land_on_anothers_thread(memory):
    say(echo_graph(memory.checkpointer), "hi", thread(user_id="ana"))
    await memory.checkpointer.acopy_thread("t", "copy")
    assert memory.threads("ana") == ["t", "copy"]
    memory.sessions.append("bob's", [], user_id="bob")
    with pytest.raises(OwnershipError):
        memory.checkpointer.copy_thread("t", "bob's")
