"""A removal that is stopped between its commit and its scrub is finished by running it again."""

import signal
import subprocess
import sys
from datetime import timedelta

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.db import Database, StorageError
from tests import ROOT
from tests.databases import count
from tests.memory.control.talk import DOOR, Scripted, agent, ana

KILLED_AT_THE_SCRUB = """
import os, signal, sys
from langgraph_trimemory import TriMemory
from langgraph_trimemory.db import Database
from tests.memory.control.test_scrubbing import remove

Database.scrub = lambda self, rewrite: os.kill(os.getpid(), signal.SIGKILL)
remove(TriMemory(sys.argv[1]), sys.argv[2])
"""


def forgetting_graph(memory, how, is_resumed):
    call = {"name": "forget_memory", "args": {"id": "log:1"}, "id": "1"}
    request = AIMessage("I will forget zanzibar.", tool_calls=[call])
    if how == "agent":
        return agent(memory, Scripted(script=[] if is_resumed else [request]), memory.tools())
    steps = [("model", lambda state: {"messages": [request]}), ("tools", ToolNode(memory.tools()))]
    return StateGraph(MessagesState).add_sequence(steps).add_edge(START, "model").compile(memory.checkpointer)


def remove(memory, how, is_resumed=False):
    if how == "delete":
        assert memory.delete("ana", "log:1").kept == {}
    elif how == "expire":
        assert memory.expire(timedelta(0)).kept == {}
    else:
        graph = forgetting_graph(memory, how, is_resumed)
        given = None if is_resumed else {"messages": ["Forget zanzibar"]}
        messages = graph.invoke(given, ana("later"), durability="sync")["messages"]
        assert messages[2].text.startswith("Deleted from memory.")


def is_in_files(folder):
    """It looks from another process, because to close a file would drop this one's locks on it."""
    return subprocess.run(["grep", "-rq", "zanzibar", folder], check=False).returncode == 0


@pytest.mark.parametrize("how", ["delete", "expire", "agent", "tool node"])
def test_a_killed_removal_is_finished_by_running_it_again(tmp_path, how):
    path = tmp_path / "a.db"
    with TriMemory(path) as server:
        server.sessions.append("t", [DOOR], user_id="ana")
        killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_SCRUB, path, how], cwd=ROOT, check=False)
        assert killed.returncode == -signal.SIGKILL
        assert DOOR not in str(server.sessions.load("t"))
        assert is_in_files(tmp_path)
        remove(server, how, is_resumed=True)
        assert not is_in_files(tmp_path)
        assert count(server, "trimemory_chores") == 0


@pytest.mark.parametrize("kind", ["message", "note", "episode"])
def test_only_the_same_request_is_known_again_and_only_until_it_is_finished(memory, monkeypatch, caplog, kind):
    def on_a_full_disk(self, **options):
        raise StorageError("The disk is full.")

    memory.sessions.append("t", [DOOR], user_id="ana")
    memory.sessions.append("b", ["Hello"], user_id="ben")
    ids = {"message": "log:1", "note": memory.notes.add("ana", DOOR).id}
    ids["episode"] = memory.episodes.add("ana", topic="door", summary=DOOR).id
    with monkeypatch.context() as patched:
        patched.setattr(Database, "scrub", on_a_full_disk)
        assert "full" in memory.delete("ana", ids[kind]).kept["files"].reason
    assert "not finished" in caplog.text

    for user, id_ in [("ben", ids[kind]), ("ana", "log:99")]:
        with pytest.raises(TriMemoryError, match="Nothing with the id"):
            memory.delete(user, id_)
    receipt = memory.delete("ana", ids[kind])
    assert (any(receipt.removed.values()), receipt.kept) == (False, {})
    with pytest.raises(TriMemoryError, match="deleted already"):
        memory.delete("ana", ids[kind])
