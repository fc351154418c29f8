import contextlib
import io
import json
import os
import runpy
import shutil
import subprocess
import sys
import time

import httpx
import pytest

from langgraph_trimemory import TriMemory
from langgraph_trimemory.engine import TriMemoryEngine
from tests import ROOT
from tests.postgres import free_port

EXAMPLES = ROOT / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, openai_server):
    """Runs an example as a script, and returns what it prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", openai_server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        with contextlib.redirect_stdout(io.StringIO()) as output:
            try:
                runpy.run_path(str(EXAMPLES / name), run_name="__main__")
            except SystemExit as ended:
                if ended.code:
                    raise
        return output.getvalue()

    return run


def test_checkpointer_swap(run):
    assert [run("checkpointer_swap.py") for _ in range(2)] == ["That makes 2 messages.\n", "That makes 4 messages.\n"]


def test_assistant(run, openai_server):
    for text in ("My dog is called Biscotti", "What is my dog called?"):
        output = run("assistant.py", "openai:gpt-4o-mini", text)
    assert "'recalled': ['" in output
    assert "Biscotti" in openai_server.requests[-1]["messages"][0]["content"]


def test_limits(run, openai_server):
    assert run("limits.py", "openai:gpt-4o-mini").splitlines() == [
        "The limit on steps stopped it after 3 calls.",
        "The limit on spending stopped it after 1 calls.",
    ]
    assert len(openai_server.requests) == 4


def test_own_shop(run):
    output = run("own_shop.py")
    assert ("Your service is booked for Tuesday." in output, "I have refunded 899.90 EUR for B-17" in output) == (
        True,
        True,
    )


def test_train_engine(run, tmp_path):
    (tmp_path / "text.txt").write_text(
        "the quick brown fox jumps over the lazy dog\n" * 20, encoding="utf-16", newline="\r\n"
    )
    assert "jumps over the lazy dog\nthe quick" in run("train_engine.py", "text.txt", "--steps", 40, "--save", "engine")
    assert TriMemoryEngine.load(tmp_path / "engine").enable_retrieval


def test_postgres_workers(postgres_url):
    done = subprocess.run(
        [sys.executable, EXAMPLES / "postgres_workers.py", postgres_url], capture_output=True, text=True, check=True
    )
    (first, asked), (second, paid), (_, again) = (line.split(": ", 1) for line in done.stdout.splitlines())
    assert (first != second, "Shall I refund" in asked, "I have refunded" in paid, again) == (True, True, True, paid)


DELTA_GRAPH = """
from typing import Annotated, TypedDict

from langgraph.channels import DeltaChannel
from langgraph.graph import START, StateGraph


def extend(held, writes):
    return [*held, *(entry for write in writes for entry in write)]


class State(TypedDict):
    log: Annotated[list, DeltaChannel(extend)]


def count(state):
    return {"log": [len(state["log"])]}


graph = StateGraph(State).add_node(count).add_edge(START, "count").compile()
"""


@contextlib.contextmanager
def langgraph_dev(folder, database):
    """A client of the server that `folder` describes."""
    port, log_file = free_port(), folder.parent / "log"
    settings = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "TRIMEMORY_DB": str(database)}
    command = [sys.executable, "-m", "langgraph_cli", "dev", "--no-browser", "--no-reload", "--port", str(port)]
    with (
        log_file.open("w") as log,
        subprocess.Popen(command, cwd=folder, env=os.environ | settings, stdout=log, stderr=log) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        try:
            deadline = time.monotonic() + 120
            while True:
                assert server.poll() is None, log_file.read_text()[-3000:]
                assert time.monotonic() < deadline
                with contextlib.suppress(httpx.ConnectError):
                    client.get("/ok")
                    break
                time.sleep(0.2)
            yield client
        finally:
            server.terminate()


def run_on(client, thread_id, graph, given):
    request = {"assistant_id": graph, "input": given, "context": {"user_id": "u_001"}}
    return client.post(f"/threads/{thread_id}/runs/wait", json=request).raise_for_status().json()


def test_langgraph_dev_serves_the_agent_and_a_pruned_delta_channel_with_our_checkpointer_and_store(tmp_path):
    folder = shutil.copytree(EXAMPLES / "server", tmp_path / "server")
    (folder / "delta.py").write_text(DELTA_GRAPH)
    settings = json.loads((folder / "langgraph.json").read_text())
    settings["graphs"]["delta"] = "./delta.py:graph"
    (folder / "langgraph.json").write_text(json.dumps(settings))

    with langgraph_dev(folder, tmp_path / "a.db") as client, TriMemory(tmp_path / "a.db") as memory:
        refund, delta = (client.post("/threads", json={}).json()["thread_id"] for _ in range(2))
        for text in ("Can I get a refund for ORD-1001?", "yes"):
            state = run_on(client, refund, "support", {"messages": [{"role": "user", "content": text}]})
            assert "messages" in state, state
        assert "I have refunded 299 USD" in state["messages"][-1]["content"]
        client.put("/store/items", json={"namespace": ["notes"], "key": "k", "value": {"n": 1}}).raise_for_status()
        assert len(memory.checkpointer.get({"configurable": {"thread_id": refund}})["channel_values"]["messages"]) == 4
        assert (memory.threads("u_001"), memory.store.get(("notes",), "k").value) == ([refund], {"n": 1})

        for entry in "abc":
            run_on(client, delta, "delta", {"log": [entry]})
        memory.checkpointer.prune([delta])
        assert client.get(f"/threads/{delta}/state").json()["values"] == {"log": ["a", 1, "b", 3, "c", 5]}
        assert len(client.post(f"/threads/{delta}/history", json={}).json()) == 1
        assert run_on(client, delta, "delta", {"log": ["d"]}) == {"log": ["a", 1, "b", 3, "c", 5, "d", 7]}
