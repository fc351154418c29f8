"""The server's example under `langgraph dev`, with its own auth handler."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import httpx
import pytest
from langchain_core.language_models import FakeListChatModel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import NotFoundError

from langgraph_trimemory import Space, TriMemory, TriMemoryChatModel
from tests import ROOT
from tests.databases import dump
from tests.loopback import OpenAI, serve
from tests.postgres import free_port
from tests.serve.test_mcp import call, over_http

GRAPHS = ("middleware", "wrapper", "tools", "desk", "delta")
TOKENS = {"token of ana": "u_001", "token of eve": "eve", "token of bo": "bo", "token of cy": "cy"}
TOKENS |= {"token of di": "di", "token of ed": "ed"}
QUESTION = "What is my dog called?"


def signed_in(who):
    return {"Authorization": f"Bearer token of {who}"}


class Server:
    def __init__(self, client, memory, log_file):
        self.client, self.memory, self.log_file = client, memory, log_file

    def send(self, who, method, path, body=None):
        return self.client.request(method, path, json=body, headers=signed_in(who))

    def sdk(self, who):
        return get_sync_client(url=str(self.client.base_url), api_key=None, headers=signed_in(who))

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
def langgraph_dev(scratch, identity="authenticated", without=(), **variables):
    """`without` are the settings to take out of the example's langgraph.json."""
    folder = shutil.copytree(ROOT / "examples/server", scratch / "server")
    shutil.copy(Path(__file__).with_name("graphs.py"), folder)
    if identity == "given":  # a client may then write in the name of any user, whose thread it becomes
        with (folder / "storage.py").open("a") as storage:
            storage.write("\nis_anothers = lambda thread_id, user_id: False\n")
    settings = json.loads((folder / "langgraph.json").read_text())
    settings["graphs"] |= {name: f"./graphs.py:{name}" for name in GRAPHS}
    (folder / "langgraph.json").write_text(json.dumps({key: settings[key] for key in settings.keys() - set(without)}))

    port, log_file, database = free_port(), scratch / "log", scratch / "a.db"
    variables |= {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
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


@pytest.fixture(scope="module")
def model():
    with serve(OpenAI) as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, model):
    """The template as it is. Each test has users of its own."""
    with langgraph_dev(
        tmp_path_factory.mktemp("server"), OPENAI_BASE_URL=model.url, OPENAI_API_KEY="unused"
    ) as running:
        yield running


def ask(client, model, text):
    """Say it to the assistant in a new thread. Return the thread's id, and the prompt that the model was sent."""
    thread_id = client.threads.create()["thread_id"]
    client.runs.wait(thread_id, "assistant", input={"messages": [{"role": "user", "content": text}]})
    return thread_id, json.dumps(model.requests[-1]["messages"])


def test_the_assistant_remembers_until_the_thread_is_deleted_through_the_server(server, model):
    with server.sdk("bo") as bo, server.sdk("eve") as eve:
        told, _ = ask(bo, model, "My dog is called Pretzel.")
        asked, prompt = ask(bo, model, QUESTION)
        assert ("Pretzel" in prompt, "Pretzel" in ask(eve, model, QUESTION)[1]) == (True, False)

        update = {"messages": [{"role": "ai", "content": "Edited by hand."}]}
        bo.threads.update_state(told, update)
        assert bo.threads.get_state(told)["values"]["messages"][-1]["content"] == "Edited by hand."
        assert "assistant" in [each["graph_id"] for each in bo.assistants.search()]
        bo.assistants.create("assistant", name="Bo's own")
        assert "Bo's own" in [each["name"] for each in bo.assistants.search(limit=100)]
        assert "Bo's own" not in [each["name"] for each in eve.assistants.search(limit=100)]
        assert bo.threads.get_history(told)[0]["values"]["messages"][-1]["content"] == "Edited by hand."
        for attempt in (lambda: eve.threads.update_state(told, update), lambda: eve.threads.delete(told)):
            with pytest.raises(NotFoundError):
                attempt()
        assert [note["text"] for note in server.send("bo", "GET", "/memory/notes").json()] == [
            "My dog is called Pretzel."
        ]

        bo.threads.delete(told)
        assert (server.memory.threads("bo"), server.send("bo", "GET", "/memory/notes").json()) == ([asked], [])
        assert "Pretzel" not in ask(bo, model, QUESTION)[1]
        assert "Pretzel" not in dump(server.memory)

        # The server deletes the thread of a stateless run too, but nobody has asked for that to be forgotten.
        bo.runs.wait(None, "assistant", input={"messages": ["I am allergic to peanuts."]})
        assert "peanuts" in ask(bo, model, "Suggest a snack")[1]


async def test_the_mounted_api_is_the_signed_in_users_and_deletes_the_servers_copies_too(server, model):
    assert server.send("nobody", "GET", "/memory/notes").status_code == 401
    assert "/notes" in server.send("cy", "GET", "/memory/openapi.json").json()["paths"]
    async with over_http(f"{server.client.base_url}/memory/mcp", signed_in("cy")) as client:
        await call(client, "save_memory", text="The user's cat is called Miso.")
    with server.sdk("cy") as cy, server.sdk("eve") as eve:
        first, prompt = ask(cy, model, "What is my cat called?")
        assert ("Miso" in prompt, server.send("eve", "GET", "/memory/search?query=cat").json()["notes"]) == (True, [])
        others = {ask(cy, model, "I'm allergic to kiwis.")[0], *(cy.threads.create()["thread_id"] for _ in range(11))}
        eves = eve.threads.create()["thread_id"]

        statuses = [server.send(who, "DELETE", f"/memory/threads/{first}").status_code for who in ("eve", "cy")]
        assert (statuses, {thread["thread_id"] for thread in cy.threads.search(limit=50)}) == ([404, 200], others)
        assert server.send("cy", "DELETE", "/memory/me").status_code == 200
        assert (cy.threads.search(), eve.threads.get(eves)["thread_id"]) == ([], eves)
        assert ("cy" in server.memory.users(), "kiwis" in dump(server.memory)) == (False, False)


def test_a_member_deletes_only_their_own_turns_of_a_shared_thread(server):
    memory, shared = server.memory, {"config": {"configurable": {"memory_space": "acme"}}}
    elsewhere = TriMemoryChatModel(FakeListChatModel(responses=["Noted."]), memory=memory)
    for member in ("di", "ed"):
        memory.spaces.join("acme", member)
    threads = {name: server.new_thread("di") for name in ("heron", "otter", "ferret", "gecko")}
    for name, thread_id in threads.items():
        server.say("di", "assistant", f"One of our servers is called {name}.", thread_id, **shared)
    for name, word in (("otter", "walrus"), ("ferret", "zebra")):
        elsewhere.invoke(
            f"A printer is called {word}.", {"configurable": {"thread_id": threads[name], "user_id": "ed"}}
        )

    search = "/memory/search?query=server called heron"
    hit = server.send("ed", "GET", search).json()["messages"][0]
    assert (hit["space"], hit["member"], server.send("eve", "GET", search).json()["messages"]) == ("acme", "di", [])
    for path in (f"/memory/memories/{hit['id']}", f"/memory/threads/{hit['thread_id']}"):
        assert server.send("ed", "DELETE", path).status_code == 404

    def left():
        stored = dump(memory)
        return [word for word in (*threads, "walrus", "zebra") if word in stored]

    for name in ("heron", "otter"):
        server.send("di", "DELETE", f"/threads/{threads[name]}").raise_for_status()
    assert left() == ["ferret", "gecko", "walrus", "zebra"]
    server.send("di", "DELETE", "/memory/me").raise_for_status()
    assert left() == ["walrus", "zebra"]
    assert memory.threads(Space("acme")) == [threads["otter"], threads["ferret"]]


def test_a_thread_of_the_server_with_the_id_of_anothers_conversation_reads_and_deletes_nothing(server):
    thread_id = str(uuid.uuid4())
    graph = StateGraph(MessagesState).add_node("node", lambda state: {}).add_edge(START, "node")
    with server.sdk("ed") as ed:
        ed.threads.create(thread_id=thread_id, graph_id="assistant")
        config = {"configurable": {"thread_id": thread_id, "user_id": "imported"}}
        graph.compile(server.memory.checkpointer).invoke({"messages": ["I grew up in Tartu."]}, config)
        threads = ed.threads
        for attempt in (threads.get_state, threads.get_history, threads.copy, threads.delete):
            with pytest.raises(NotFoundError):
                attempt(thread_id)
        with pytest.raises(NotFoundError):
            threads.create(thread_id=thread_id, if_exists="do_nothing")
    assert server.send("ed", "DELETE", "/memory/me").status_code == 200
    assert server.memory.checkpointer.get(config)["channel_values"]["messages"][0].text == "I grew up in Tartu."


def test_the_example_serves_each_signed_in_user_their_own(server):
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
    assert server.send("ana", "GET", f"/threads/{delta}/state").json()["values"] == {"log": ["a", 1, "b", 3, "c", 5]}
    assert len(server.send("ana", "POST", f"/threads/{delta}/history", {}).json()) == 1
    assert server.run("ana", "delta", {"log": ["d"]}, delta) == {"log": ["a", 1, "b", 3, "c", 5, "d", 7]}


def test_each_layer_refuses_a_client_that_names_another_user(tmp_path):
    """On the server's own checkpointer, so that ours does not refuse first."""
    forged = {"user_id": "u_001", "langgraph_auth_user_id": "u_001"}
    with langgraph_dev(tmp_path, without=["checkpointer", "http"]) as server:
        for graph in ("middleware", "wrapper", "tools", "desk"):
            assert "Biscotti" in server.say("ana", graph, QUESTION), graph
            assert "Biscotti" not in server.say("eve", graph, QUESTION, context={"user_id": "eve"}), graph
            for claim in ({"context": forged}, {"config": {"configurable": forged}}):
                assert "OwnershipError" in server.say("eve", graph, QUESTION, **claim), graph


@pytest.mark.parametrize("without", [["auth"], ["auth", "checkpointer"]], ids=["our checkpointer", "the server's"])
def test_a_server_that_signs_nobody_in_is_refused(tmp_path, without):
    with langgraph_dev(tmp_path, without=[*without, "http"]) as server:
        for graph in ("middleware", "wrapper", "tools", "desk"):
            assert "OwnershipError" in server.say("eve", graph, QUESTION, context={"user_id": "u_001"}), graph


def test_by_default_the_user_id_is_trusted_with_one_warning(tmp_path):
    with langgraph_dev(tmp_path, identity="given", without=["checkpointer", "http"]) as server:
        for _ in range(2):
            assert "Biscotti" in server.say("eve", "middleware", QUESTION, context={"user_id": "u_001"})
    assert server.log_file.read_text().count("is not that of the user who is signed in") == 1
