from langgraph_trimemory.lru import Lru


def test_the_values_that_were_used_least_lately_make_room():
    cache = Lru(10)
    for key in "abc":
        cache.put(key, key.upper(), 3)
    cache.get("a")
    cache.put("d", "D", 4)
    assert cache.get_many("abcd") == {"a": "A", "c": "C", "d": "D"}
    assert cache.weight == 10


def test_a_value_that_has_outgrown_the_cache_does_not_leave_its_older_self():
    cache = Lru(10)
    cache.put("a", "old", 3)
    cache.put("b", "other", 3)
    cache.put("a", "new", 11)
    assert cache.get_many("ab") == {"b": "other"}
