"""Writes this release's fixtures: `python -m tests.release.write_fixtures`. Those of earlier releases never change."""

import gzip
import json
import tempfile
from pathlib import Path

import torch
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from benchmarks.spy import Spy
from langgraph_trimemory import Space, TriMemory, TriMemoryChatModel
from langgraph_trimemory.engine import AgentMemory, TriMemoryEngine, TRNConfig
from langgraph_trimemory.memory.control.export import jsonable
from tests.checkpoint.test_contract import put
from tests.graphs import delta_graph, echo_graph, say, thread
from tests.memory.policies.test_policies import AUTHORITIES, DOCUMENTS
from tests.memory.test_embeddings import Bilingual
from tests.release import VERSION
from tests.store.test_vectors import INDEX
from tests.support.desk import USER, Desk
from tests.support.desk import items as line_items
from tests.support.goods import GoodsDesk

FIXTURES = Path(__file__).with_name("fixtures")
SECRET = "The door code is zanzibar"
TEAM, UNSAID, WITHDRAWN = Space("acme"), "I have diabetes.", "I am moving to Oslo"


def encrypted(path, **options):
    return TriMemory(path, serde=EncryptedSerializer.from_pycryptodome_aes(key=b"sixteen byte key"), **options)


def contents(memory):
    """All that the public methods can read, but for what depends on the day."""
    exported = memory.export(USER)
    del exported["exported_at"]
    items = [[item.namespace, item.key, item.value, item.created_at] for item in memory.store.search((), limit=999)]
    return jsonable(
        [
            exported,
            list(memory.checkpointer.list(None)),
            items,
            memory.policies.documents(),
            memory.policies.authorities(),
        ]
    )


def fill(memory):
    desk = Desk(memory)
    desk.sell()
    desk.say("Call me Ana. My dog is called Biscotti", "Invoice for 1002", "Example Ltd, 1 Sample Street", thread="a")
    desk.say("What is my dog called?", "Refund ORD-2001", "yes", thread="b")
    memory.sessions.record_error("a", ValueError("nul\x00"), [("user", "hi")])
    memory.policies.add(DOCUMENTS[:3], [*AUTHORITIES, "Management"])
    say(echo_graph(memory.checkpointer), "pause", thread("paused"))
    for turn in range(4):
        delta_graph(memory.checkpointer).invoke({"log": [turn]}, thread("delta"))
    memory.checkpointer.prune(["delta"])
    shapes = {
        "pages": [HumanMessage(str(n)) for n in range(20)],
        "slices": list(range(200)),
        "table": dict.fromkeys(map(str, range(40)), 1),
    }
    put(memory.checkpointer, thread("shapes"), shapes)
    for word in ("alpha", "beta"):
        memory.store.put(("docs",), word, {"t": word})


def fill_encrypted(memory):
    """Notes, an index, a scope, a deletion, a partial refund and a conversation that a person has."""
    model = TriMemoryChatModel(Spy(), memory=memory)
    memory.sessions.append("garden", [f"Garden bed {n} needs water" for n in range(70)], user_id=USER)
    model.invoke([SECRET, ("ai", "Noted."), "I'm allergic to peanuts."], thread("chat", user_id=USER))
    model.invoke("I have panic attacks", thread("couch", user_id=USER, memory_scope="therapy"))
    memory.notes.add(USER, "Give prices in euros.", kind="instruction")
    memory.delete(USER, memory.search(USER, SECRET)[0].id)
    desk = Desk(memory)
    desk.sell(amount=210, title="Winter set", items=line_items(jacket=190, socks=20))
    desk.say("Refund just the socks", "yes", thread="socks")
    desk.say("I want to talk to a person", thread="help")
    desk.agent.write(desk.agent.pending()[0].case_id, "How can I help?", by="sam")


def fill_shared(memory):
    """A space with a document, own embeddings, a corrected note, a tool run, what was withheld, and an open return."""
    model = TriMemoryChatModel(Spy(), memory=memory)
    for member in ("cy", "ben"):
        memory.spaces.join("acme", member)
    model.invoke("The staging server is called heron.", thread("standup", user_id="ben", memory_space="acme"))
    memory.documents.add(TEAM, "Holidays are booked four weeks ahead.", title="Handbook", id="handbook")
    model.invoke("I'm allergic to peanuts.", thread("diet", user_id="cy"))
    memory.notes.update("cy", memory.notes.list("cy")[0].id, "I'm allergic to walnuts.")
    call = AIMessage("", tool_calls=[{"name": "deploy", "args": {"service": "billing"}, "id": "1"}])
    run = ["Deploy the billing service.", call, ToolMessage("ok", tool_call_id="1"), ("ai", "It is live.")]
    memory.sessions.append("run", run, user_id="cy")
    model.invoke(UNSAID, thread("hidden", user_id="cy", incognito=True))
    model.invoke(WITHDRAWN, thread("gone", user_id="cy"))
    memory.delete_thread("cy", "gone")
    GoodsDesk(memory).stock().say("I want to return the lamp", "yes")
    memory.catch_up()


if __name__ == "__main__":
    folder = FIXTURES / VERSION
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        with TriMemory(path := Path(scratch, "memory.db"), index=INDEX) as memory:
            fill(memory)
            (folder / "memory.json.gz").write_bytes(gzip.compress(json.dumps(contents(memory)).encode()))
        (folder / "memory.db.gz").write_bytes(gzip.compress(path.read_bytes()))
        with encrypted(path := Path(scratch, "encrypted.db")) as memory:
            fill_encrypted(memory)
            (folder / "encrypted.json.gz").write_bytes(gzip.compress(json.dumps(memory.export(USER)).encode()))
        (folder / "encrypted.db.gz").write_bytes(gzip.compress(path.read_bytes()))
        with encrypted(path := Path(scratch, "shared.db"), embeddings=Bilingual()) as memory:
            fill_shared(memory)
            exports = [memory.export("cy"), memory.export(TEAM)]
            (folder / "shared.json.gz").write_bytes(gzip.compress(json.dumps(exports).encode()))
        (folder / "shared.db.gz").write_bytes(gzip.compress(path.read_bytes()))
    torch.manual_seed(0)
    small = TriMemoryEngine(TRNConfig(32, 8, 4, 2, 8), 8, 4, 3)
    small.save(folder / "engine.safetensors")
    logits = {}
    for name, agent in {"engine": AgentMemory(small), "toy": AgentMemory(TRNConfig.toy())}.items():
        agent.add_tokens(list(range(30)) * 2)
        agent.save(folder / f"{name}.state.safetensors")
        logits[name] = agent.model([1], state=agent._state)["logits"][0, 0, :8].tolist()
    (folder / "logits.json").write_text(json.dumps(logits))
