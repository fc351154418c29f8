import pytest

from langgraph_trimemory import TriMemory, TriMemoryError


async def test_what_a_deleted_policy_superseded_holds_again_on_every_worker(memory, database_url):
    old = {"doc_id": "RET-1", "title": "Returns", "content": "Goods may be returned.", "rules": {"days": 30}}
    old |= {"status": "approved", "authority": "Board", "effective_date": "2020-01-01"}
    memory.policies.add([old, {**old, "doc_id": "RET-2", "rules": {"days": 14}, "supersedes": ["RET-1"]}])
    with TriMemory(database_url) as other:
        assert other.policies.rules(["days"]).facts["days"].value == 14
        assert (await memory.policies.adelete("ret-2")).doc_id == "RET-2"
        assert other.policies.rules(["days"]).facts["days"].value == 30
    with pytest.raises(TriMemoryError, match="No policy has the doc_id 'RET-2'"):
        memory.policies.delete("RET-2")
