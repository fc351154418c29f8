"""What each release stored opens whole, and can be gone on with."""

import gzip
import json

import pytest
from langgraph.types import Command

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel
from langgraph_trimemory.engine import AgentMemory, TriMemoryEngine, TRNConfig
from tests.graphs import delta_graph, echo_graph, thread
from tests.memory.test_embeddings import Bilingual
from tests.release.write_fixtures import FIXTURES, SECRET, UNSAID, WITHDRAWN, contents, encrypted
from tests.store.test_vectors import INDEX
from tests.support.desk import USER, Desk
from tests.support.goods import ANA, GoodsDesk

RELEASES = sorted(FIXTURES.iterdir())
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def holds(found, stored):
    """Equal, but for fields that a later release, ours or LangChain's, has added."""
    if isinstance(stored, dict):
        return all(name in found and holds(found[name], part) for name, part in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored))
    return found == stored


@each_release
def test_a_database(release, tmp_path):
    (path := tmp_path / "memory.db").write_bytes(gzip.decompress((release / "memory.db.gz").read_bytes()))
    with TriMemory(path, index=INDEX) as memory:
        assert holds(contents(memory), json.loads(gzip.decompress((release / "memory.json.gz").read_bytes())))
        assert (
            echo_graph(memory.checkpointer).invoke(Command(resume="on"), thread("paused"))["messages"][-1].text
            == "re: on"
        )
        assert delta_graph(memory.checkpointer).get_state(thread("delta")).values["log"][::2] == [0, 1, 2, 3]
        assert memory.store.search(("docs",), query="beta")[0].score == pytest.approx(1)
        desk = Desk(memory)
        assert "Biscotti" in desk.say("What is my dog called?", thread="new").text
        assert desk.agent.resolve(desk.agent.pending()[0].case_id, approved=True, by="sam") == "refunded"


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name)
@pytest.mark.parametrize("source", ["database", "export"])
def test_notes_scopes_deletions_and_cases_under_encryption(release, source, tmp_path):
    path, exported = tmp_path / "memory.db", json.loads(gzip.decompress((release / "encrypted.json.gz").read_bytes()))
    if source == "database":
        path.write_bytes(gzip.decompress((release / "encrypted.db.gz").read_bytes()))
    with encrypted(path) as memory:
        if source == "export":
            memory.restore(exported)
        else:
            assert holds(memory.export(USER) | {"exported_at": exported["exported_at"]}, exported)
        model = TriMemoryChatModel(spy := Spy(), memory=memory)
        model.invoke([SECRET, ("ai", "Noted."), "Suggest a snack for when I panic"], thread("chat", user_id=USER))
        assert ["zanzibar" in spy.text, "attacks" in spy.text, "in euros" in spy.text] == [False, False, True]
        assert memory.search(USER, "garden bed 7")[0].thread_id == "garden"
        assert memory.search(USER, "panic attacks", scope="therapy")[0].text == "I have panic attacks"
        desk = Desk(memory)
        assert desk.say("Hello?", thread="help").text == "How can I help?"
        assert [str(refund.amount) for refund in desk.shop.list_refunds(USER, "ORD-2001")] == ["20"]


@pytest.mark.parametrize("release", RELEASES[2:], ids=lambda folder: folder.name)
@pytest.mark.parametrize("source", ["database", "export"])
def test_spaces_documents_corrections_and_returns(release, source, tmp_path):
    path = tmp_path / "memory.db"
    if source == "database":
        path.write_bytes(gzip.decompress((release / "shared.db.gz").read_bytes()))
    with encrypted(path, embeddings=(service := Bilingual())) as memory:
        if source == "export":
            for exported in json.loads(gzip.decompress((release / "shared.json.gz").read_bytes())):
                memory.restore(exported)
        else:
            memory.catch_up()
            assert [text for text in service.texts if "heron" in text] == []  # its vector was stored
            assert GoodsDesk(memory).agent.return_received(ANA, "A-100") == "refunded"
        assert memory.search("cy", "What is the staging server called?")[0].member == "ben"
        assert memory.search("cy", "When do I book holidays?")[0].title == "Handbook"
        assert "deploy(billing)" in memory.episodes.search("cy", "the billing rollout")[0].summary
        model = TriMemoryChatModel(spy := Spy(), memory=memory)
        if source == "database":  # an export has no trace of a deleted thread
            model.invoke([WITHDRAWN, ("ai", "Noted."), "Hello"], thread("gone", user_id="cy"))
        model.invoke([UNSAID, ("ai", "Noted."), "Suggest a snack"], thread("hidden", user_id="cy"))
        assert ("walnuts" in spy.text, "peanuts" in spy.text) == (True, False)
        assert [word for word in ("diabetes", "Oslo") if word in json.dumps(memory.export("cy"))] == []


@each_release
@pytest.mark.parametrize("name", ["engine", "toy"])
def test_an_engines_weights_and_state(release, name):
    agent = AgentMemory(TriMemoryEngine.load(release / "engine.safetensors") if name == "engine" else TRNConfig.toy())
    agent.load(release / f"{name}.state.safetensors")
    logits = agent.model([1], state=agent._state)["logits"][0, 0, :8].tolist()
    assert logits == pytest.approx(json.loads((release / "logits.json").read_text())[name], abs=1e-4)
