import math
import time
from datetime import UTC, datetime
from random import Random

import pytest
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from langgraph_trimemory import TriMemoryError, TriMemoryStore
from langgraph_trimemory.store import records
from tests.databases import count

NS = ("docs",)
ITEMS = {
    "nine": {"n": 9, "day": "2025-12-31", "flag": 1, "tags": ["x"], "text": "100%_!"},
    "ten": {"n": 10, "day": "2026-01-01", "flag": True, "tags": ["x", "y"], "owner": {"role": "admin", "id": 1}},
    "other": {"名": 1, "big": 9007199254740993, "day": 5, "text": 'nul\x00 "q" \\'},
}


def keys(items):
    return [item.key for item in items]


@pytest.fixture
def clock(monkeypatch):
    """Call it to move the store's time on by some minutes."""
    now = [records.now()]
    monkeypatch.setattr(records, "now", lambda: now[0])
    return lambda minutes: now.__setitem__(0, now[0] + int(minutes * 60e6))


def test_filters(store):
    store.batch([PutOp(NS, key, value) for key, value in ITEMS.items()])
    for wanted, expected in [
        ({"n": {"$gt": 9}}, ["ten"]),
        ({"n": {"$gte": 9, "$lt": 10}}, ["nine"]),
        ({"n": {"$ne": 9}}, ["other", "ten"]),
        ({"n": 9.0}, ["nine"]),
        ({"n": None}, ["other"]),
        ({"day": {"$gte": "2026-01-01"}}, ["ten"]),
        ({"tags": {"$eq": ["x", "y"]}}, ["ten"]),
        ({"tags": ["x"]}, ["nine"]),
        ({"owner": {"role": "admin"}}, ["ten"]),
        ({"owner": {"role": "ADMIN"}}, []),
        ({"owner.role": "admin"}, ["ten"]),
        ({"名": 1}, ["other"]),
        ({"big": 9007199254740993}, ["other"]),
        ({"big": 9007199254740992}, []),
        ({"flag": True}, ["ten"]),
        ({"flag": 1}, ["nine"]),
        ({"text": "100%_!"}, ["nine"]),
        ({"text": 'nul\x00 "q" \\'}, ["other"]),
        ({"'; DROP TABLE trimemory_store; --": "x"}, []),
    ]:
        assert keys(store.search(NS, filter=wanted)) == expected, wanted
    with pytest.raises(TriMemoryError, match=r"\$like"):
        store.search(("empty",), filter={"n": {"$like": 1}})


def test_namespaces_that_look_alike_are_separate(store):
    names = ["a_b", "a-b", "a_bc", "A_B", "a%", "a_b/", "退"]
    for name in names:
        store.put((name, "inner"), "k", {"name": name})
    assert [[item.value["name"] for item in store.search((name,))] for name in names] == [[n] for n in names]
    assert len(store.search(())) == len(names)


def test_namespaces_are_listed_as_langgraph_lists_them(store):
    random, reference = Random(0), InMemoryStore()
    for _ in range(30):
        namespace = tuple(random.choices(["a", "b", "a-b"], k=random.randint(1, 4)))
        for each in (store, reference):
            each.put(namespace, "k", {})
    for _ in range(60):
        ends = {end: tuple(random.choices(["a", "b", "*"], k=random.randint(0, 3))) for end in ("prefix", "suffix")}
        options = {**ends, "max_depth": random.choice([None, 1, 2]), "limit": 5, "offset": random.randint(0, 2)}
        assert store.list_namespaces(**options) == reference.list_namespaces(**options)


def test_an_update_keeps_the_time_of_creation(store, clock):
    store.put(NS, "k", {"n": 1})
    first = store.get(NS, "k")
    clock(1)
    store.put(NS, "k", {"n": 2})
    second = store.get(NS, "k")
    assert second.created_at == first.created_at
    assert (second.updated_at - first.updated_at).total_seconds() == 60
    assert abs(datetime.now(UTC) - first.created_at).total_seconds() < 3600


async def test_what_postgresql_would_reject_keeps_its_value(store):
    await store.aput(("\ud800",), "nul\x00", {"text": "\x00\ud800\uffff", "nan": math.nan, "big": 10**30})
    assert repr((await store.aget(("\ud800",), "nul\x00")).value) == repr(
        {"text": "\x00\ud800\uffff", "nan": math.nan, "big": 10**30}
    )


def test_keywords_rank_when_there_is_no_index(store):
    texts = {"zh": "我想申请退款", "both": "Refunds for a late parcel", "one": "The parcel came", "none": "Hello"}
    store.batch([PutOp(NS, key, {"text": text}) for key, text in texts.items()])
    store.put(NS, "hidden", {"text": "refund"}, index=False)
    assert keys(store.search(NS, query="退款")) == ["zh"]
    assert keys(store.search(NS, query="parcel refund %")) == ["both", "one"]
    assert keys(store.search(NS, query="parcel", filter={"text": texts["both"]})) == ["both"]
    assert keys(store.search(NS, query="text")) == []


def test_an_expired_item_is_invisible_and_stays_so(database_url, clock):
    with TriMemoryStore(database_url, ttl={"default_ttl": 10, "omit_expired": False}) as store:
        for key in ("read", "peeked", "left"):
            store.put((key,), key, {"text": "word"})
        store.put(("kept",), "kept", {"text": "word"}, ttl=None)
        clock(6)
        store.get(("read",), "read")
        store.search(("peeked",), refresh_ttl=False)
        clock(6)
        assert store.get(("left",), "left") is None
        assert keys(store.search(())) == keys(store.search((), query="word")) == ["kept", "read"]
        assert store.list_namespaces() == [("kept",), ("read",)]
        assert store.sweep_ttl() == 2
        assert count(store, "trimemory_namespaces") == 2


async def test_the_sweeper_deletes_in_the_background(store):
    store.put(NS, "k", {}, ttl=1e-5)
    await store.start_ttl_sweeper(sweep_interval_minutes=1e-4)
    deadline = time.monotonic() + 30
    while count(store, "trimemory_store") and time.monotonic() < deadline:
        time.sleep(0.01)
    assert count(store, "trimemory_store") == 0
    assert await store.stop_ttl_sweeper()


def test_a_large_batch_is_all_or_nothing(store):
    puts = [PutOp(NS, str(n), {"n": n}) for n in range(20_000)]
    with pytest.raises(TriMemoryError, match="'bad' must be made of JSON"):
        store.batch([*puts[:100], PutOp(NS, "bad", {"n": object()})])
    assert count(store, "trimemory_store") == 0
    store.batch(puts)
    assert count(store, "trimemory_store") == 20_000
    assert keys(store.search(NS, filter={"n": {"$gte": 19_999}})) == ["19999"]


def test_a_batch_that_fails_in_the_database_leaves_nothing(postgres_url):
    with TriMemoryStore(postgres_url) as store:
        with pytest.raises(TriMemoryError, match="shorter"):
            store.batch([PutOp(NS, "fine", {}), PutOp(NS, Random(0).randbytes(4000).hex(), {})])
        assert store.search(NS) == []


def test_a_batch_reads_before_it_writes_and_its_last_put_wins(store):
    results = store.batch([PutOp(NS, "k", {"n": 1}), GetOp(NS, "k"), PutOp(NS, "k", {"n": 2}), SearchOp(NS)])
    assert results == [None, None, None, []]
    assert store.get(NS, "k").value == {"n": 2}


def test_mistakes_are_named(store):
    deep = {}
    for _ in range(300):
        deep = {"in": deep}
    with pytest.raises(TriMemoryError, match="nested"):
        store.put(NS, "k", deep)
    with pytest.raises(TriMemoryError, match="tuple"):
        store.put("docs", "k", {})
    with pytest.raises(TriMemoryError, match="limit"):
        store.search(NS, limit=-1)
    with pytest.raises(InvalidNamespaceError):
        store.batch([PutOp(("a.b",), "k", {})])


def test_a_korean_noun_of_one_syllable_is_found_also_as_the_first_release_indexed_it(store):
    for key, text in {"new": "차는 지하에 세웠어요", "old": "차를 팔았어요", "other": "차례가 왔어요"}.items():
        store.put(NS, key, {"text": text})
    with store._db.write() as tx:
        assert tx.execute("UPDATE trimemory_store SET terms = REPLACE(terms, ' 차 ', '') WHERE key = 'old'") == 1
    assert {item.key for item in store.search(NS, query="차")} == {"new", "old"}
