import zlib
from contextlib import suppress
from random import Random

import numpy as np
import pytest
import torch
from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore

from langgraph_trimemory import TriMemoryError, TriMemoryStore
from langgraph_trimemory.store import tables
from tests.databases import count
from tests.store.test_store import NS, keys


def embed(texts):
    """Unrelated vectors for different texts."""
    return [np.random.default_rng(zlib.crc32(text.encode())).normal(size=8).tolist() for text in texts]


INDEX = {"dims": 8, "embed": embed, "fields": ["t"]}


@pytest.fixture
def indexed(database_url):
    with TriMemoryStore(database_url, index=INDEX) as store:
        yield store


@pytest.mark.parametrize("changes_kept", [2, 256])
def test_results_equal_langgraphs_while_another_process_writes(indexed, database_url, monkeypatch, changes_kept):
    monkeypatch.setattr(tables, "_CHANGES_KEPT", changes_kept)
    monkeypatch.setattr("langgraph_trimemory.store.vectors._SMALL_BLOCK", 100)
    monkeypatch.setattr("langgraph_trimemory.store.reading._MOST_PROBED", 10)
    random, reference = Random(0), InMemoryStore(index=INDEX)
    with TriMemoryStore(database_url, index=INDEX) as other:
        for step in range(150):
            namespace, key = ("docs", random.choice("ab")), str(random.randrange(25))
            value = None if random.random() < 0.2 else {"t": f"text {step}", "group": step % 5}
            for store in (random.choice([indexed, other]), reference):
                store.batch([PutOp(namespace, key, value)])
            prefix, wanted = random.choice([NS, namespace]), random.choice([None, {"group": 1}])
            ours, theirs = (s.search(prefix, query=key, filter=wanted, limit=3) for s in (indexed, reference))
            assert [item.value for item in ours] == [item.value for item in theirs]
            assert [item.score for item in ours] == pytest.approx([item.score for item in theirs], abs=1e-5)
    assert count(indexed, "trimemory_vector_changes") <= 2 * changes_kept


def test_a_search_after_a_write_reads_only_what_changed(indexed, database_url, monkeypatch):
    indexed.batch([PutOp(NS, str(n), {"t": str(n)}) for n in range(20)])
    indexed.search(NS, query="0")
    monkeypatch.delattr(tables, "vector_ids")
    with TriMemoryStore(database_url, index=INDEX) as other:
        other.put((*NS, "new"), "added", {"t": "a"})
        other.put(NS, "1", {"t": "replaced twice"})
        other.put(NS, "1", {"t": "b"})
        other.delete(NS, "2")
    assert [keys(indexed.search(NS, query=text, limit=1)) for text in "ab"] == [["added"], ["1"]]
    assert len(indexed.search(NS, query="2", limit=99)) == 20
    assert indexed.search(NS, query="1", limit=1)[0].score < 0.99


def test_a_search_inside_a_write_that_is_undone_leaves_no_mark(indexed):
    indexed.batch([PutOp(NS, str(n), {"t": str(n)}) for n in range(20)])
    indexed.search(NS, query="0")
    with suppress(KeyError), indexed._db.write():
        indexed.put(NS, "1", {"t": "undone"})
        assert keys(indexed.search(NS, query="undone", limit=1)) == ["1"]
        raise KeyError
    assert keys(indexed.search(NS, query="1", limit=1)) == ["1"]
    assert indexed.search(NS, query="undone", limit=1)[0].score < 0.99


def test_an_emptied_namespace_leaves_no_row_and_starts_afresh(indexed):
    indexed.put(NS, "old", {"t": "old"})
    indexed.search(NS, query="old")
    indexed.delete(NS, "old")
    assert [count(indexed, f"trimemory_{table}") for table in ("namespaces", "vector_changes")] == [0, 0]
    indexed.put(NS, "old", {"t": "new"})
    assert indexed.search(NS, query="old")[0].score < 0.99


@pytest.mark.parametrize("index", [INDEX, None])
def test_pages_never_overlap_even_on_ties(database_url, index):
    with TriMemoryStore(database_url, index=index) as store:
        store.batch([PutOp(NS, str(n), {"t": f"word {n % 2}"}) for n in range(50)])
        pages = [keys(store.search(NS, query="word", limit=5, offset=offset)) for offset in (0, 5, 10, 20)]
    assert len({key for page in pages for key in page}) == 20


def test_an_old_vector_is_gone(indexed):
    indexed.batch([PutOp(NS, key, {"t": key}) for key in ("kept", "unindexed", "deleted", "expired")])
    assert len(indexed.search(NS, query="x")) == 4
    indexed.put(NS, "unindexed", {"t": "unindexed"}, index=False)
    indexed.delete(NS, "deleted")
    indexed.put(NS, "expired", {"t": "expired"}, ttl=-1)
    assert keys(indexed.search(NS, query="x")) == ["kept"]
    indexed.sweep_ttl()
    assert count(indexed, "trimemory_vectors") == 1


async def test_only_the_named_fields_are_embedded_and_the_best_counts(database_url):
    seen = []

    async def spy(texts):
        seen.extend(texts)
        return embed(texts)

    async with TriMemoryStore(database_url, index={**INDEX, "embed": spy}) as store:
        await store.aput(NS, "a", {"t": "title", "u": "unseen"})
        await store.aput(NS, "b", {"t": "unseen", "parts": ["one", "two"]}, index=["parts[*]"])
        assert seen == ["title", "one", "two"]
        found = await store.asearch(NS, query="two")
    assert keys(found) == ["b", "a"]
    assert found[0].score == pytest.approx(1)


def test_vectors_of_another_size_are_named(indexed, database_url):
    indexed.put(NS, "k", {"t": "text"})
    with TriMemoryStore(database_url, index={"dims": 4, "embed": embed}) as wrong:
        with pytest.raises(TriMemoryError, match="`dims` is 4"):
            wrong.put(NS, "k", {"t": "text"})
        wrong.index_config["dims"], wrong.embeddings.func = 2, lambda texts: [[1, 0] for _ in texts]
        with pytest.raises(TriMemoryError, match="8 dimensions"):
            wrong.search(NS, query="text")


@pytest.mark.parametrize("kind", [np.array, torch.tensor, tuple])
async def test_embed_may_return_an_array(kind):
    with TriMemoryStore(":memory:", index=INDEX | {"embed": lambda texts: kind(embed(texts))}) as store:
        store.put(("docs",), "a", {"t": "a"})
        await store.aput(("docs",), "b", {"t": "b"})
        found = [*store.search(("docs",), query="a", limit=1), *await store.asearch(("docs",), query="b", limit=1)]
    assert [(item.key, item.score) for item in found] == [("a", pytest.approx(1)), ("b", pytest.approx(1))]
