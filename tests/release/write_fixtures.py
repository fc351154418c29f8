"""Writes this release's fixtures: `python -m tests.release.write_fixtures`. Those of earlier releases never change."""

import gzip
import json
import tempfile
from importlib.metadata import version
from pathlib import Path

import torch
from langchain_core.messages import HumanMessage

from langgraph_trimemory import TriMemory
from langgraph_trimemory.engine import AgentMemory, TriMemoryEngine, TRNConfig
from langgraph_trimemory.memory.control.export import jsonable
from tests.checkpoint.test_contract import put
from tests.graphs import delta_graph, echo_graph, say, thread
from tests.memory.policies.test_policies import AUTHORITIES, DOCUMENTS
from tests.store.test_vectors import INDEX
from tests.support.desk import USER, Desk

FIXTURES = Path(__file__).with_name("fixtures")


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


if __name__ == "__main__":
    folder = FIXTURES / version("langgraph-trimemory")
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        with TriMemory(path := Path(scratch, "memory.db"), index=INDEX) as memory:
            fill(memory)
            (folder / "memory.json.gz").write_bytes(gzip.compress(json.dumps(contents(memory)).encode()))
        (folder / "memory.db.gz").write_bytes(gzip.compress(path.read_bytes()))
    torch.manual_seed(0)
    small = TriMemoryEngine(TRNConfig(32, 8, 4, 2, 8), 8, 4, 3)
    small.save(folder / "engine.safetensors")
    logits = {}
    for name, agent in {"engine": AgentMemory(small), "toy": AgentMemory(TRNConfig.toy())}.items():
        agent.add_tokens(list(range(30)) * 2)
        agent.save(folder / f"{name}.state.safetensors")
        logits[name] = agent.model([1], state=agent._state)["logits"][0, 0, :8].tolist()
    (folder / "logits.json").write_text(json.dumps(logits))
