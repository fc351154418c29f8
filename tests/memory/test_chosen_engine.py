"""Every layer that encodes uses the caller's engine."""

import pytest

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel
from langgraph_trimemory.engine import TriMemoryEngine
from langgraph_trimemory.memory import retrievers
from langgraph_trimemory.support import SupportAgent
from tests.chat.test_with_memory import prompt

POLICY = {
    "doc_id": "P",
    "title": "差旅",
    "content": "出差住宿每晚最多报销五百元。",
    "status": "approved",
    "authority": "CFO",
    "effective_date": "2020-01-01",
}


@pytest.fixture
def engine(monkeypatch):
    monkeypatch.setattr(retrievers, "_load_encoder", lambda name: pytest.fail("The default encoder was loaded."))
    monkeypatch.setattr(retrievers, "_default_retriever", lambda name: pytest.fail("The default gate was loaded."))
    return TriMemoryEngine.from_pretrained("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")


def fill(memory):
    memory.episodes.add("u", topic="доставка", summary="Потерянную посылку отправили повторно.")
    memory.policies.add([POLICY])
    return memory


def test_a_chat_models_engine_finds_episodes_and_policies_by_meaning_in_any_script(scratch, engine):
    assert "посылку" in prompt(fill(scratch), "What happened to my lost package?", engine=engine, record=False)
    assert "五百元" in prompt(scratch, "How much can I claim for a hotel night?", engine=engine, record=False)


def test_a_memorys_engine_serves_its_searches_and_its_chat_models(engine):
    with TriMemory(":memory:", engine=engine) as memory:
        prompt(fill(memory), "Мою собаку зовут Бискотти", "old")
        assert "Бискотти" in memory.search("u", "Как зовут моего пса?")[0].text
        assert len(memory.episodes.search("u", "Где мой пакет, который пропал?")) == 1


def test_the_support_agent_follows_its_models_engine(scratch, engine):
    agent = SupportAgent(scratch, model=TriMemoryChatModel(Spy(), engine=engine))
    assert agent.chat("I want a refund for ORD-1001", user_id="u_001", thread_id="t").intent == "refund_request"
