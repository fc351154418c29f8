import json

import pytest

from langgraph_trimemory import Space, TriMemory, TriMemoryError, prepare_turn
from langgraph_trimemory.chat import Inspector
from tests.databases import count, dump
from tests.memory.spaces.team import join, private, say, shared
from tests.memory.test_embeddings import ALLERGY, ASKS, KEY, TABLE, Bilingual
from tests.papers import ASKS_OF_PETS, PETS, lease

ACME = Space("acme")
ATTACHED = [{"type": "text", "text": "Have a look."}, {"type": "text-plain", "text": PETS, "title": "Lease"}]


def test_a_spaces_document_reaches_its_members_for_as_long_as_they_are(memory):
    join(memory, "ana")
    memory.documents.add(ACME, PETS, title="Lease", id="lease")
    memory.documents.add("ana", "My own dog costs 99 euros a month.", title="Diary")
    prompt = say(memory, shared("ana"), ASKS_OF_PETS)
    assert (f'> document "Lease" in acme: {PETS}' in prompt, "Diary" in prompt) == (True, False)
    assert PETS in say(memory, private("ana"), ASKS_OF_PETS, ("search_memory", {"query": ASKS_OF_PETS}))
    assert PETS not in say(memory, private("eve"), ASKS_OF_PETS)
    assert Inspector(memory).explain("ana", ASKS_OF_PETS, why="surcharge").why[0][1] == "It was recalled."
    with pytest.raises(TriMemoryError, match="Nothing with the id"):
        memory.delete("ana", "lease")

    exported = json.loads(json.dumps(memory.export(ACME)))
    assert (memory.forget(ACME).removed["documents"], "surcharge" in dump(memory)) == (1, False)
    assert PETS not in say(memory, private("ana"), ASKS_OF_PETS)
    memory.restore(exported)
    assert PETS in say(memory, private("ana"), ASKS_OF_PETS)
    memory.spaces.leave("acme", "ana")
    assert PETS not in say(memory, private("ana"), ASKS_OF_PETS)


@pytest.mark.parametrize("how", ["document", "hit", "forget"])
def test_an_attachment_in_a_shared_thread_stays_its_members(scratch, how):
    join(scratch, "ana", "ben")
    say(scratch, shared("ben"), ATTACHED)
    assert f'> document "Lease" (from ben) in acme: {PETS}' in say(scratch, private("ana"), ASKS_OF_PETS)
    hit = next(each for each in scratch.search("ana", ASKS_OF_PETS) if each.title)
    id_ = hit.document_id if how == "document" else hit.id
    with pytest.raises(TriMemoryError, match="Nothing with the id"):
        scratch.delete("ana", id_)
    assert PETS in json.dumps(scratch.export("ben"))
    receipt = scratch.forget("ben") if how == "forget" else scratch.delete("ben", id_)
    assert (receipt.removed["documents"], scratch.documents.list(ACME), "surcharge" in dump(scratch)) == (1, [], False)
    assert PETS not in say(scratch, private("ana"), ASKS_OF_PETS)


def test_an_excerpt_keeps_its_speaker(scratch):
    join(scratch, "ana")
    said = f"{lease(100)}\n{ASKS_OF_PETS}"
    [sent] = prepare_turn([said], shared("ana"), memory=scratch, overflow="excerpt", token_budget=1024).messages
    prompt = sent.text
    assert ("[From ana]" in prompt, PETS in prompt, "left out" in prompt) == (True, True, True)


def test_a_space_is_embedded_once_for_all_its_members():
    with TriMemory(":memory:", embeddings=(service := Bilingual())) as memory:
        join(memory, "ana", "ben")
        say(memory, shared("ben"), ALLERGY)
        memory.documents.add(ACME, KEY, title="Office")
        for config in (private("ana"), private("ben"), shared("ana", "other")):
            assert KEY in say(memory, config, "Where is the extra key?")
        assert [memory.search(user, ASKS)[0].text for user in ("ana", ACME)] == [ALLERGY, ALLERGY]
        say(memory, shared("ana", "aside", incognito=True), "Is the wombat near the key?")
        memory.catch_up()
        assert "wombat" not in str([*service.texts, *service.queries])
        assert (service.texts.count(KEY), service.texts.count(ALLERGY)) == (1, 1)
        for owner in ("ana", "ben", ACME):
            memory.forget(owner)
        assert count(memory, TABLE) == 0
