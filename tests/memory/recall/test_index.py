"""The stored index is a cache of the log: whatever happens, a search finds what one on a fresh index would."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from random import Random

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from benchmarks import generated
from langgraph_trimemory import TriMemory
from langgraph_trimemory.memory.derived.index import encoding, logged_index
from langgraph_trimemory.memory.derived.index.describing import term_keys
from langgraph_trimemory.memory.derived.projections import Projections
from langgraph_trimemory.memory.derived.reading import Pace, Reading, Whose
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.retrievers import Engine, default_encoder
from tests.chat.test_prompt import DOG, calls, small_talk
from tests.chat.test_with_memory import prompt
from tests.databases import count, dump
from tests.release.write_fixtures import FIXTURES
from tests.support.desk import USER


@pytest.fixture
def encoded(monkeypatch):
    """The texts that the encoder is given, with nothing cached in this process."""
    encoding.by_text.clear()
    texts, encode = [], default_encoder().encode
    monkeypatch.setattr(default_encoder(), "encode", lambda batch: texts.extend(batch) or encode(batch))
    return texts


def index_of(memory, user="u", retriever=None):
    backend, allowance = memory._backend, encoding.Allowance(logged=True)
    reading = Reading(backend.sources, Whose(user, None), Engine(retriever), Pace.SEARCH, allowance)
    backend.projections.catch_up(reading, only=[backend.indexes])
    return backend.indexes.current(reading)[0]


@pytest.mark.parametrize("encrypted", [False, True])
def test_a_cold_turn_and_an_edit_read_few_messages(database_url, encrypting, encrypted, monkeypatch):
    serde = encrypting if encrypted else None
    with TriMemory(database_url, serde=serde) as memory:
        memory.sessions.append("old", [*DOG, *small_talk(1200)], user_id="u")
        prompt(memory, "Hello")
    read, by_id = [], messages.by_id
    monkeypatch.setattr(messages, "by_id", lambda tx, codec, ids: read.extend(ids) or by_id(tx, codec, ids))
    with TriMemory(database_url, serde=serde) as memory:
        for question in ("What is my dog called?", "My dog's name?"):
            assert "Biscotti" in prompt(memory, [HumanMessage(question, id="edited")], "another")
        assert len(read) < 300
        assert ("speakers" in dump(memory)) != encrypted


@pytest.mark.parametrize("seed", range(2))
def test_two_workers_indexes_hold_just_the_live_messages_through_any_changes(database_url, seed, monkeypatch):
    monkeypatch.setattr(logged_index, "_TAIL", 5)
    monkeypatch.setattr(logged_index, "_LARGEST_SEGMENT", 24)
    random, histories = Random(seed), {name: [[]] for name in "abc"}
    with TriMemory(database_url) as one, TriMemory(database_url) as other:
        for step in range(70):
            memory, name = random.choice([one, other]), random.choice("abc")
            action = random.choices(["grow", "edit", "return", "clear", "forget"], [12, 4, 3, 1, 0.3])[0]
            history = random.choice(histories[name]) if action == "return" else histories[name][-1]
            if action == "edit":
                history = history[: random.randint(min(2, len(history)), len(history))]
            if action in ("grow", "edit"):
                history = [*history, HumanMessage(generated.line(random), id=f"{step}"), AIMessage(f"Fine, {step}.")]
            if action == "clear":
                memory.sessions.clear(name)
            elif action == "forget":
                memory.forget("u")
            else:
                # A thread is at times written before anyone claims it.
                memory._backend.log.align(name, history, user_id="u" if random.random() < 0.8 else None)
                histories[name].append(history)
            live = sorted(entry.id for each in one.threads("u") for entry in one.sessions.entries(each))
            assert index_of(random.choice([one, other])).columns.message.tolist() == live

        one.sessions.append("d", small_talk(12), user_id="u")
        kept = one.search("u", "what did my cousin say about the garden?")
        with one._db.write() as tx:
            assert tx.execute("DELETE FROM trimemory_indexes") == 1
        with TriMemory(database_url) as fresh:
            assert kept == fresh.search("u", "what did my cousin say about the garden?") != []


def test_workers_that_index_at_once_store_one_index(database_url):
    with TriMemory(database_url) as memory:
        memory.sessions.append("old", [*DOG, *small_talk(200)], user_id="u")

        def ask(_):
            with TriMemory(database_url) as worker:
                return worker.search("u", "What is my dog called?")[0].text

        with ThreadPoolExecutor(3) as pool:
            assert set(pool.map(ask, range(3))) == {DOG[0].text}
        assert (len(index_of(memory)), count(memory, "trimemory_segments")) == (202, 1)


@pytest.mark.parametrize("damage", ["DELETE FROM trimemory_segments", "UPDATE trimemory_segments SET data = ?"])
def test_a_damaged_index_is_built_again_with_a_warning(memory, database_url, damage, caplog):
    memory.sessions.append("old", [*DOG, *small_talk(100)], user_id="u")
    index_of(memory)
    with memory._db.write() as tx:
        tx.execute(damage, [b"junk"] * damage.count("?"))
    for _ in ("builds it", "reads it"):
        with TriMemory(database_url) as restarted:
            assert restarted.search("u", "What is my dog called?")[0].text == DOG[0].text
    assert caplog.text.count("built again") == 1


def test_clearing_and_forgetting_leave_nothing_in_the_stored_index(memory):
    memory.sessions.append("kept", small_talk(70), user_id="u")
    memory.sessions.append("gone", [HumanMessage("My password is zanzibar", name="Ferelith")], user_id="u")
    prompt(memory, "A thread that is searched alone", "kept", None, record=False)
    index_of(memory)
    assert "Ferelith" in dump(memory)
    memory.sessions.clear("gone")
    assert "Ferelith" not in dump(memory)
    [segment, _] = index_of(memory).segments
    assert (len(segment), term_keys(["zanzibar"])[0] in segment.keywords.terms) == (70, False)
    assert count(memory, "trimemory_indexes") == 2
    memory.forget("u")
    assert (count(memory, "trimemory_indexes"), count(memory, "trimemory_segments")) == (0, 0)


def test_an_index_of_what_was_erased_meanwhile_is_not_stored(memory, database_url, monkeypatch):
    memory.sessions.append("old", small_talk(100), user_id="u")
    segment_of = logged_index.segment_of

    def erase_then_describe(passages, width):
        if passages:
            with TriMemory(database_url) as other:
                other.forget("u")
        return segment_of(passages, width)

    monkeypatch.setattr(logged_index, "segment_of", erase_then_describe)
    assert memory.search("u", "what about the garden?") == []
    assert [count(memory, f"trimemory_{table}") for table in ("segments", "chunks", "users")] == [0, 0, 0]


def test_the_cap_bounds_what_a_worker_holds(scratch):
    capped, sizes = replace(Engine().retriever, capacity=100), []
    scratch.sessions.append("first", DOG, user_id="u")
    for thread in range(4):
        scratch.sessions.append(str(thread), [HumanMessage(f"ok thanks {thread} {n}") for n in range(150)], user_id="u")
        sizes.append(index_of(scratch, retriever=capped).nbytes)
    assert len(index_of(scratch, retriever=capped)) <= 100
    assert max(sizes) < 1.2 * min(sizes)
    assert "Biscotti" in prompt(scratch, "What is my dog called?", engine=capped)


def test_a_turn_encodes_little_of_a_burst_of_tool_results_and_later_searches_the_rest(scratch, encoded, monkeypatch):
    monkeypatch.setattr(Projections, "finish_later", lambda *_: None)
    random = Random(0)
    results = [json.dumps([generated.line(random) for _ in range(45)]) for _ in range(16)]
    results[3] = results[3].replace('", "', '", "the vault code is 7719", "', 1)
    scratch.sessions.append("old", [HumanMessage("Read them"), *calls(*results)], user_id="u")
    assert "7719" in prompt(scratch, "What is the vault code?")
    assert any("7719" in text for text in encoded)
    assert sum(map(len, encoded)) < 9000 < sum(map(len, results)) / 3
    assert index_of(scratch).columns.unread.any()
    assert not [index_of(scratch) for _ in range(4)][-1].columns.unread.any()


def test_a_turn_indexes_a_bounded_amount_of_bulk_and_all_that_was_said_after_it(scratch, monkeypatch):
    monkeypatch.setattr(logged_index, "_BULKY_CHARACTERS", 50)
    results = [ToolMessage(f"Result {n} is here. " * 4, tool_call_id=str(n)) for n in range(3)]
    scratch.sessions.append("old", [*results, *DOG], user_id="u")
    assert [len(index_of(scratch)) for _ in range(4)] == [3, 4, 5, 5]


def test_a_database_of_the_first_release_is_indexed_from_its_chunks(tmp_path, encoded, monkeypatch):
    monkeypatch.setattr(logged_index, "_TAIL", 1)
    (path := tmp_path / "a.db").write_bytes(gzip.decompress((FIXTURES / "0.1.0/memory.db.gz").read_bytes()))
    with TriMemory(path) as memory:
        with memory._db.read() as tx:
            stored = memory._backend.log.by_id([row for (row,) in tx.all("SELECT entry_id FROM trimemory_chunks")])
        assert any("Biscotti" in hit.text for hit in memory.search(USER, "Which name has my dog?", limit=2))
        assert count(memory, "trimemory_segments") == 1
    assert len(stored) > 5
    assert not {entry.message.text for entry in stored}.intersection(encoded)
