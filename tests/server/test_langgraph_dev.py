"""The server's example under `langgraph dev`, with its own auth handler."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from langgraph_trimemory import TriMemory
from tests import ROOT
from tests.postgres import free_port

GRAPHS = ("middleware", "wrapper", "tools", "desk", "delta")
TOKENS = {"token of ana": "u_001", "token of eve": "eve"}
QUESTION = "What is my dog called?"


class Server:
    def __init__(self, client, memory, log_file):
        self.client, self.memory, self.log_file = client, memory, log_file

    def send(self, who, method, path, body=None):
        return self.client.request(method, path, json=body, headers={"Authorization": f"Bearer token of {who}"})

    def new_thread(self, who):
        return self.send(who, "POST", "/threads", {}).raise_for_status().json()["thread_id"]

    def run(self, who, graph, given, thread_id=None, **more):
        body = {"assistant_id": graph, "input": given, **more}
        path = f"/threads/{thread_id or self.new_thread(who)}/runs/wait"
        return self.send(who, "POST", path, body).raise_for_status().json()

    def say(self, who, graph, text, thread_id=None, **more):
        """The reply, or the run's error."""
        state = self.run(who, graph, {"messages": [{"role": "user", "content": text}]}, thread_id, **more)
        return str(state["__error__"]) if "__error__" in state else state["messages"][-1]["content"]


@contextlib.contextmanager
def langgraph_dev(scratch, identity="authenticated", without=()):
    """`without` are the settings to take out of the example's langgraph.json."""
    folder = shutil.copytree(ROOT / "examples/server", scratch / "server")
    shutil.copy(Path(__file__).with_name("graphs.py"), folder)
    settings = json.loads((folder / "langgraph.json").read_text())
    settings["graphs"] |= {name: f"./graphs.py:{name}" for name in GRAPHS}
    (folder / "langgraph.json").write_text(json.dumps({key: settings[key] for key in settings.keys() - set(without)}))

    port, log_file, database = free_port(), scratch / "log", scratch / "a.db"
    variables = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    variables |= {"TRIMEMORY_DB": str(database), "API_TOKENS": json.dumps(TOKENS), "IDENTITY": identity}
    command = [sys.executable, "-m", "langgraph_cli", "dev", "--no-browser", "--no-reload", "--port", str(port)]
    with (
        TriMemory(database) as memory,
        log_file.open("w") as log,
        subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=log, stderr=log) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        try:
            memory.sessions.append("earlier", ["My dog is called Biscotti"], user_id="u_001")
            deadline = time.monotonic() + 120
            while True:
                assert process.poll() is None, log_file.read_text()[-3000:]
                assert time.monotonic() < deadline
                with contextlib.suppress(httpx.ConnectError):
                    client.get("/ok")
                    break
                time.sleep(0.2)
            yield Server(client, memory, log_file)
        finally:
            process.terminate()


def test_the_example_serves_each_signed_in_user_their_own(tmp_path):
    with langgraph_dev(tmp_path) as server:
        memory, refund = server.memory, server.new_thread("ana")
        assert server.send("nobody", "POST", "/threads", {}).status_code == 401
        server.say("ana", "support", "Can I get a refund for ORD-1001?", refund)
        assert "I have refunded 299 USD" in server.say("ana", "support", "yes", refund)
        assert len(memory.checkpointer.get({"configurable": {"thread_id": refund}})["channel_values"]["messages"]) == 4
        assert memory.threads("u_001") == ["earlier", refund]
        assert len(server.send("ana", "GET", f"/threads/{refund}/state").json()["values"]["messages"]) == 4
        assert server.send("eve", "GET", f"/threads/{refund}/state").status_code == 404

        item = {"namespace": ["users", "u_001"], "key": "k", "value": {"n": 1}}
        assert [server.send(who, "PUT", "/store/items", item).status_code for who in ("eve", "ana")] == [403, 204]
        assert memory.store.get(("users", "u_001"), "k").value == {"n": 1}
        for prefix in ([], ["trimemory"]):
            assert server.send("eve", "POST", "/store/items/search", {"namespace_prefix": prefix}).status_code == 403

        # The checkpointer alone refuses this run: its graph uses no other part of the memory.
        assert "OwnershipError" in str(server.run("eve", "delta", {"log": ["a"]}, context={"user_id": "u_001"}))
        delta = server.new_thread("ana")
        for entry in "abc":
            server.run("ana", "delta", {"log": [entry]}, delta)
        memory.checkpointer.prune([delta])
        assert server.send("ana", "GET", f"/threads/{delta}/state").json()["values"] == {
            "log": ["a", 1, "b", 3, "c", 5]
        }
        assert len(server.send("ana", "POST", f"/threads/{delta}/history", {}).json()) == 1
        assert server.run("ana", "delta", {"log": ["d"]}, delta) == {"log": ["a", 1, "b", 3, "c", 5, "d", 7]}


def test_each_layer_refuses_a_client_that_names_another_user(tmp_path):
    """On the server's own checkpointer, so that ours does not refuse first."""
    forged = {"user_id": "u_001", "langgraph_auth_user_id": "u_001"}
    with langgraph_dev(tmp_path, without=["checkpointer"]) as server:
        for graph in ("middleware", "wrapper", "tools", "desk"):
            assert "Biscotti" in server.say("ana", graph, QUESTION), graph
            assert "Biscotti" not in server.say("eve", graph, QUESTION, context={"user_id": "eve"}), graph
            for claim in ({"context": forged}, {"config": {"configurable": forged}}):
                assert "OwnershipError" in server.say("eve", graph, QUESTION, **claim), graph


@pytest.mark.parametrize("without", [["auth"], ["auth", "checkpointer"]], ids=["our checkpointer", "the server's"])
def test_a_server_that_signs_nobody_in_is_refused(tmp_path, without):
    with langgraph_dev(tmp_path, without=without) as server:
        for graph in ("middleware", "wrapper", "tools", "desk"):
            assert "OwnershipError" in server.say("eve", graph, QUESTION, context={"user_id": "u_001"}), graph


def test_by_default_the_user_id_is_trusted_with_one_warning(tmp_path):
    with langgraph_dev(tmp_path, identity="given", without=["checkpointer"]) as server:
        for _ in range(2):
            assert "Biscotti" in server.say("eve", "middleware", QUESTION, context={"user_id": "u_001"})
    assert server.log_file.read_text().count("is not that of the user who is signed in") == 1
