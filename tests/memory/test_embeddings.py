import json
import sqlite3
import threading
from collections import Counter
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest
from langchain.agents.middleware import PIIMiddleware
from langchain_core.embeddings import Embeddings
from langchain_core.messages import HumanMessage

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryError
from langgraph_trimemory.memory.derived.embeddings import embedder
from langgraph_trimemory.memory.derived.reading import Whose
from langgraph_trimemory.memory.log.messages import row_id
from langgraph_trimemory.memory.retrievers import default_encoder
from tests.cli.test_commands import as_json, run
from tests.databases import count
from tests.loopback import Handler, serve
from tests.memory.control.talk import Scripted, agent, ana, asked, tell
from tests.papers import clauses

ALLERGY, KEY, BIKE = "我对花生过敏。", "备用钥匙在花盆下面。", "自行车在地下室。"
ENGLISH = {
    ALLERGY: "I am allergic to peanuts.",
    KEY: "The spare key is under the flowerpot.",
    BIKE: "The bicycle is in the cellar.",
}
ASKS = "Which food am I allergic to?"
TABLE = "trimemory_embeddings"


class Bilingual(Embeddings):
    """The real encoder behind a phrase book, so that it reads three sentences which the memory's own cannot."""

    def __init__(self, model="one", offset=0.0):
        self.model, self.offset, self.before = model, offset, lambda texts: None
        self.batches, self.queries = [], []

    @property
    def texts(self):
        return [text for batch in self.batches for text in batch]

    def embed_documents(self, texts):
        self.before(texts)
        self.batches.append(texts)
        return self._vectors(texts)

    def embed_query(self, text):
        self.queries.append(text)
        return self._vectors([text])[0]

    def _vectors(self, texts):
        return (default_encoder().embed([ENGLISH.get(text, text) for text in texts]) + self.offset).tolist()


@pytest.fixture
def service():
    return Bilingual()


@pytest.fixture
def embedded(service):
    with TriMemory(":memory:", embeddings=service) as memory:
        yield memory


def settle(memory):
    """Wait for the background, without doing its work as `catch_up` would."""
    memory._backend.embeddings.wait([Whose("ana", None)])


@pytest.mark.parametrize("offset", [0, 0.08], ids=["spread", "all cosines above 0.7"])
def test_messages_documents_and_notes_are_ranked_by_them(scratch, offset):
    with TriMemory(":memory:", embeddings=Bilingual(offset=offset)) as memory:
        for each in (scratch, memory):
            each.sessions.append("t", [*clauses(10), ALLERGY, *clauses(10, 10)], user_id="ana")
            each.documents.add("ana", KEY, title="Flat")
            each.notes.add("ana", BIKE)
        found = [memory.search("ana", question)[0].text for question in (ASKS, "Where is the extra key?")]
        assert (found, scratch.search("ana", ASKS)) == ([ALLERGY, KEY], [])
        assert (ALLERGY in asked(memory, ASKS), ALLERGY in asked(memory, ASKS, "ben")) == (True, False)
        noted = [BIKE in each.tools()[0].invoke({"query": "Where is my bike?"}, ana()) for each in (scratch, memory)]
        assert (noted, memory.search("ana", "How do quarks bind?")) == ([False, True], [])


async def test_what_a_turn_says_is_embedded_off_its_path_and_serves_a_follow_up(embedded, service):
    may_answer = threading.Event()
    service.before = lambda texts: may_answer.wait()
    model = TriMemoryChatModel(spy := Spy(), memory=embedded)
    await model.ainvoke(ALLERGY, ana("first"))
    await model.ainvoke([HumanMessage([{"type": "text-plain", "text": KEY}])], ana("second"))
    assert service.batches == []
    may_answer.set()
    settle(embedded)
    await model.ainvoke([ASKS, ("ai", "Beats me."), "Are you sure?"], ana("third"))
    assert (ALLERGY in spy.text, KEY in service.texts) == (True, True)


def test_each_text_is_embedded_once_in_batches_until_the_model_changes(database_url, encrypting):
    def opened(service):
        with TriMemory(database_url, embeddings=service, serde=encrypting) as memory:
            if not memory.users():
                memory.sessions.append("t", [ALLERGY, "I live in Oslo.", *["Go on.", ("ai", "Ok.")] * 9], user_id="ana")
                memory.documents.add("ana", "\n".join(f"## Part\n{each}" for each in clauses(66)), scope="work")
            memory.catch_up()
            assert memory.search("ana", ASKS)[0].text == ALLERGY
            assert {kind for (kind,) in memory._db.query(f"SELECT type FROM {TABLE}")} == {"msgpack+aes"}
        return service

    first = opened(Bilingual())
    assert (set(Counter(first.texts).values()), list(map(len, first.batches))) == ({1}, [64, 6])
    assert opened(Bilingual(offset=1e-4)).texts == []
    for changed in (Bilingual("two"), Bilingual(offset=0.05)):  # by its name, or only by what it answers
        assert sorted(opened(changed).texts) == sorted(first.texts)


@pytest.mark.parametrize("how", ["delete", "expire", "thread", "forget"])
def test_vectors_go_with_their_text_even_through_a_memory_that_has_no_embeddings(memory, database_url, service, how):
    with TriMemory(database_url, embeddings=service) as other:
        [row] = other.sessions.append("t", ["I live in Oslo. Is it going to rain?"], user_id="ana")
        other.sessions.append("b", [KEY], user_id="ben")
        other.catch_up()
        export = json.loads(json.dumps(other.export("ana")))
        receipt = {
            "delete": lambda: memory.delete("ana", row_id(row)),
            "expire": lambda: memory.expire(timedelta(0), user_id="ana"),
            "thread": lambda: memory.delete_thread("ana", "t"),
            "forget": lambda: memory.forget("ana"),
        }[how]()
        assert (receipt.removed["embeddings"], other.search("ana", "Oslo")) == (2, [])  # the message, and its note
        assert count(memory, TABLE) == 1
        if how == "forget":
            other.restore(export)
            other.catch_up()
            assert count(memory, TABLE) == 3


def test_what_is_left_of_a_message_and_a_corrected_note_are_embedded_again(embedded, service):
    embedded.sessions.append("t", ["I live in Oslo. Is it going to rain?"], user_id="ana")
    added = embedded.notes.add("ana", KEY)
    embedded.catch_up()
    embedded.delete("ana", next(note.id for note in embedded.notes.list("ana") if note.message_id))
    embedded.notes.update("ana", added.id, BIKE)
    embedded.catch_up()
    assert (sorted(service.batches[-1]), count(embedded, TABLE)) == (["[deleted] Is it going to rain?", BIKE], 2)
    assert embedded.delete("ana", added.id).removed["embeddings"] == 1


def test_an_erasure_while_the_service_is_at_work_wins(embedded, service):
    embedded.sessions.append("t", [ALLERGY], user_id="ana")
    embedded.notes.add("ana", KEY)
    service.before = lambda texts: embedded.forget("ana")
    embedded.catch_up("ana")
    assert (len(service.texts), count(embedded, TABLE), embedded.users()) == (2, 0, [])


def test_nothing_incognito_or_masked_is_sent(embedded, service):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    model, secret = TriMemoryChatModel(Spy(), memory=embedded), HumanMessage("Where can I treat my zanzibar?")
    tell(embedded, f"My token is {token}, for the deployment.", "first")
    embedded.notes.add("ana", f"The token is {token}.")
    history = [secret, model.invoke([secret], ana(incognito=True))]
    model.invoke([*history, "Are you sure?"], ana())
    model.invoke([secret.text, ("ai", history[1].text), "Are you sure?"], ana("as text"))
    TriMemoryChatModel(Spy(), memory=embedded, record=False).invoke([secret], ana("side"))
    tell(embedded, f"Is {token} the token for the deployment?", "asks")

    class Embedding(PIIMiddleware):
        def after_model(self, state, runtime):
            embedded.search("ana", "mail")  # which embeds all that it may, before the reply is redacted
            return super().after_model(state, runtime)

    guard = Embedding("email", apply_to_output=True)
    agent(embedded, Scripted(reply="Ask ben@example.com."), middleware=[guard]).invoke({"messages": ["Who?"]}, ana("p"))
    embedded.catch_up()
    sent = " ".join(service.texts + service.queries)
    assert [word for word in ("zanzibar", token[:12], "ben@") if word in sent] == []
    assert "My token is [secret], for the deployment." in service.texts


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "failed with ConnectionError"),
        ([np.nan] * 384, "finite numbers"),
        ([1.0], "1 dimensions in place of 384"),
    ],
)
def test_recall_goes_on_without_a_service_that_fails_and_says_so(embedded, service, monkeypatch, caplog, answer, cause):
    def fail(text):
        if answer is None:
            raise ConnectionError(f"Cannot send {text}")
        return answer

    def fail_unless_sample(text):
        return Bilingual().embed_query(text) if text == embedder._SAMPLE else fail(text)

    embedded.warm_up()
    embedded.sessions.append("old", [ALLERGY, "My dog is called Biscotti."], user_id="ana")
    model = TriMemoryChatModel(spy := Spy(), memory=embedded)
    monkeypatch.setattr(embedder, "_REST", 0)
    with monkeypatch.context() as broken:
        broken.setattr(service, "embed_query", fail_unless_sample)
        broken.setattr(service, "embed_documents", lambda texts: list(map(fail, texts)))
        broken.setattr(embedded._backend.embeddings, "start", lambda *arguments: None)  # so the turn meets it first
        report = model.invoke("What is my dog called?", ana()).response_metadata["trimemory"]
        assert ("Biscotti" in spy.text, cause in report["degraded"], cause in caplog.text) == (True, True, True)
        embedded.catch_up()
    assert "Cannot send" not in caplog.text
    embedded.catch_up()
    report = model.invoke(ASKS, ana("later")).response_metadata["trimemory"]
    assert (ALLERGY in spy.text, "degraded" in report) == (True, False)


def test_a_service_that_hangs_holds_up_one_turn_and_not_the_next_nor_closing(service, monkeypatch):
    began, ended, calls = threading.Event(), threading.Event(), []
    monkeypatch.setattr(embedder, "_QUERY_SECONDS", 0.3)
    with TriMemory(":memory:", embeddings=service) as memory:
        memory.sessions.append("old", ["My dog is called Biscotti."], user_id="ana")
        memory.catch_up()
        service.before = lambda texts: (began.set(), ended.wait())
        service.embed_query = lambda text: (calls.append(text), ended.wait())
        memory.sessions.append("old", [ALLERGY], user_id="ana")
        model = TriMemoryChatModel(spy := Spy(), memory=memory, record=False)
        monkeypatch.setattr(memory._backend.embeddings, "start", lambda *arguments: None)
        for _ in range(2):
            report = model.invoke("What is my dog called?", ana()).response_metadata["trimemory"]
            assert ("did not answer" in report["degraded"], "Biscotti" in spy.text, len(calls)) == (True, True, 1)
        monkeypatch.undo()
        del service.embed_query
        model.invoke("Hi", ana())
        assert began.wait(30)  # so the memory is closed while the background waits for the service
    ended.set()


def test_a_lent_connection_and_a_thread_that_is_claimed_later_need_no_background(service):
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        memory = TriMemory(connection, embeddings=service)
        memory.sessions.append("t", [ALLERGY])
        memory.catch_up()
        memory.sessions.append("t", [KEY], user_id="ana")
        assert (KEY in tell(memory, "Where is the extra key?", "next"), service.texts.count(ALLERGY)) == (True, 1)
        memory.forget("ana")
        assert count(memory, TABLE) == 0


def test_the_command_uses_those_that_the_environment_names(tmp_path, monkeypatch, service):
    class Provider(Handler):
        def do_POST(self):  # noqa: N802
            request = json.loads(self.body())
            self.send(200, {"embedding": service.embed_query(request["inputText"])})

    database = tmp_path / "agent.db"
    with TriMemory(database) as memory:
        memory.sessions.append("t", [ALLERGY, KEY], user_id="ana")
    with serve(Provider) as provider:
        monkeypatch.setenv("AWS_ENDPOINT_URL", provider.url)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"):
            monkeypatch.setenv(name, "test")
        monkeypatch.setenv("TRIMEMORY_EMBEDDINGS", "bedrock:amazon.titan-embed-text-v2:0")
        assert [hit["text"] for hit in as_json("search", "ana", ASKS, "--db", database)] == [ALLERGY]
    monkeypatch.setenv("TRIMEMORY_EMBEDDINGS", "nobody:knows")
    assert "TRIMEMORY_EMBEDDINGS" in run("users", "--db", database, code=1).output
    with pytest.raises(TriMemoryError, match="embeddings must be a LangChain Embeddings, not a str"):
        TriMemory(":memory:", embeddings="openai:text-embedding-3-small")
