"""Writes this release's fixtures: `python -m tests.release.write_fixtures`. Those of earlier releases never change."""

import gzip
import json
import tempfile
from pathlib import Path

import torch
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel
from langgraph_trimemory.engine import AgentMemory, TriMemoryEngine, TRNConfig
from langgraph_trimemory.memory.control.export import jsonable
from tests.checkpoint.test_contract import put
from tests.graphs import delta_graph, echo_graph, say, thread
from tests.memory.policies.test_policies import AUTHORITIES, DOCUMENTS
from tests.release import VERSION
from tests.store.test_vectors import INDEX
from tests.support.desk import USER, Desk
from tests.support.desk import items as line_items

FIXTURES = Path(__file__).with_name("fixtures")
SECRET = "The door code is zanzibar"


def encrypted(path):
    return TriMemory(path, serde=EncryptedSerializer.from_pycryptodome_aes(key=b"sixteen byte key"))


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
    torch.manual_seed(0)
    small = TriMemoryEngine(TRNConfig(32, 8, 4, 2, 8), 8, 4, 3)
    small.save(folder / "engine.safetensors")
    logits = {}
    for name, agent in {"engine": AgentMemory(small), "toy": AgentMemory(TRNConfig.toy())}.items():
        agent.add_tokens(list(range(30)) * 2)
        agent.save(folder / f"{name}.state.safetensors")
        logits[name] = agent.model([1], state=agent._state)["logits"][0, 0, :8].tolist()
    (folder / "logits.json").write_text(json.dumps(logits))
