import pytest

from langgraph_trimemory import TriMemory
from langgraph_trimemory.memory import ErasedError
from langgraph_trimemory.memory.derived import cursors
from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.search.encoder import ENCODER_VARIABLE
from tests.databases import dump
from tests.importing.samples import at, branch, chatgpt, claude, logged, node, notes, settings

KEY = "The spare key is under the cracked flowerpot."
ALLERGY = "I am allergic to peanuts."
TRIP = chatgpt("trip", "Plan a trip to Lisbon", "Day one: the castle.", "Add a beach", "Try Cascais.")


@pytest.mark.parametrize("make", [chatgpt, claude])
def test_a_past_is_recalled_with_its_dates_by_its_user_alone(make, database_url, encrypting, bring):
    export = [make("new", "Call me Ana.", "Hello, Ana.", ALLERGY, days=30), make("old", "Call me Annie.", "Hi.", KEY)]
    with TriMemory(database_url, serde=encrypting if make is chatgpt else None) as memory:
        report = bring(memory, export)
        assert (report.source, report.skipped) == (make.__name__, [])
        assert (report.added["conversations"], report.added["messages"]) == (2, 6)
        stored = dump(memory)
        assert make is claude or not any(word in stored for word in ("flowerpot", "peanuts", "About old"))
        assert set(bring(memory, export).added.values()) == {0}
        assert dump(memory) == stored
        assert bring(memory, export[:1], "bo").added["messages"] == 3
        assert not set(memory.threads("ana")) & set(memory.threads("bo"))
        assert not any("flowerpot" in hit.text for hit in memory.search("bo", "Where is the spare key?"))

        name = memory.profile.get("ana")["name"]
        assert (name.value, name.updated_at) == ("Ana", at(days=30))
        [allergy] = [note for note in memory.notes.list("ana") if note.text == ALLERGY]
        assert allergy.created_at == at(2, days=30)
        hit = memory.search("ana", "Where do we hide the extra key?")[0]
        assert (hit.text, hit.role, hit.created_at) == (KEY, "user", at(2))


def test_a_large_import_leaves_nothing_for_the_first_turn_to_encode(scratch, bring):
    export = [chatgpt(f"c{n}", *(f"Item {n % 5}, line {line}." for line in range(60))) for n in range(10)]
    steps = {}
    bring(scratch, export, progress=lambda step, done, total: steps.update({step: (done, total)}))
    assert list(steps) == ["Checking", "Importing", "Filling the profile", "Finding notes", "Building the index"]
    assert all(done == total for done, total in steps.values())
    backend = backend_of(scratch)
    rows = [entry.id for name in scratch.threads("ana") for entry in scratch.sessions.entries(name)]
    assert len(backend.sources.chunks.load(backend.engine.encoder, rows)) == 600
    assert len(cursors.read(backend.db.lookups, "notes", scratch.threads("ana"))) == 10


def test_only_what_the_user_saw_in_chatgpt_is_taken(scratch, bring):
    image = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://1"}
    spoken = {"content_type": "audio_transcription", "text": "And aloud"}
    shown = chatgpt(
        "c",
        node("system", "You are ChatGPT"),
        node("user", "hidden", metadata={"is_visually_hidden_from_conversation": True}),
        node("user", image, "What is this?", spoken, kind="multimodal_text", metadata=None),
        node("assistant", "thinking", kind="thoughts"),
        node("assistant", "Thought for 4s", kind="reasoning_recap"),
        node("assistant", "search('bird')", recipient="web"),
        node("tool", "results"),
        node("assistant", ""),
        node("assistant", "A heron. \ue200cite\ue202turn0search1\ue201", create_time=None),
    )
    edited = branch(shown, "c-2", "away", node("assistant", "A stork."))
    private = chatgpt("private", settings(user_profile="I am a spy."), KEY, is_do_not_remember=True)
    report = bring(scratch, [{**edited, "current_node": "c-8"}, private, chatgpt("empty")])
    assert logged(scratch) == {"c": ["What is this?\nAnd aloud", "A heron."]}
    entries = scratch.sessions.entries(scratch.threads("ana")[0])
    assert [(entry.created_at, entry.metadata["title"]) for entry in entries] == [
        (at(2), "About c"),
        (at(7), "About c"),
    ]
    assert (notes(scratch), list(report.left_out.values())) == ([], [1, 1])


def test_claudes_text_blocks_stand_in_for_an_empty_text(scratch, bring):
    blocks = [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "A heron."}, {"type": "tool_use"}]
    bring(scratch, [claude("c", {"text": "What bird?", "content": blocks}, {"text": "", "content": blocks}, "")])
    assert logged(scratch) == {"c": ["What bird?", "A heron."]}


def test_the_newest_custom_instructions_become_notes(scratch, bring):
    wrapped = "The user provided the following information.\nUser profile:\n```I am a nurse.\nCall me Ana.```"
    old = chatgpt("old", settings(user_profile="I am a nurse.", user_instructions="Answer in French."))
    new = chatgpt("new", settings(user_profile=wrapped, user_instructions="Use metric units."), days=9)
    bring(scratch, [old])
    for export in ([new, old], [old, new], [old]):
        bring(scratch, export)
        assert [(note.text, note.kind, note.created_at) for note in scratch.notes.list("ana")] == [
            ("I am a nurse.", "fact", at()),
            ("Call me Ana.", "fact", at(days=9)),
            ("Use metric units.", "instruction", at(days=9)),
        ]
    assert scratch.profile.get("ana")["name"].value == "Ana"


def test_a_newer_export_adds_what_is_new_and_follows_the_branch(memory, bring):
    longer = branch(TRIP, "trip-3", "more", "And food?", "Sardines.", days=1)
    edited = branch(longer, "trip-1", "edit", KEY, "Noted.", days=2)
    restarted = branch(edited, "root", "again", "Plan a trip to Oslo", days=3)
    returned = {**restarted, "current_node": "more-1", "update_time": at(days=4).timestamp()}
    opening = ["Plan a trip to Lisbon", "Day one: the castle."]
    whole = [*opening, "Add a beach", "Try Cascais.", "And food?", "Sardines."]
    for export, added, expected in [
        (TRIP, 4, whole[:4]),
        (longer, 2, whole),
        (edited, 2, [*opening, KEY, "Noted."]),
        (longer, 0, [*opening, KEY, "Noted."]),  # an older export changes nothing
        (restarted, 1, ["Plan a trip to Oslo"]),
        (returned, 0, whole),
    ]:
        assert (bring(memory, [export]).added["messages"], logged(memory)["trip"]) == (added, expected)
        found = [hit.text for hit in memory.search("ana", "spare key flowerpot")]
        assert (KEY in found) == (KEY in expected)


def test_a_fact_goes_with_the_branch_that_was_edited_away(scratch, bring):
    first = chatgpt("c", "Hello", "Hi.", "Call me Annie.")
    bring(scratch, [first])
    bring(scratch, [branch(first, "c-1", "edit", "What is a heron?", days=1)])
    assert scratch.profile.get("ana") == {}


def test_what_was_said_here_is_never_abandoned(scratch, bring):
    bring(scratch, [TRIP])
    scratch.sessions.append(scratch.threads("ana")[0], [("user", "Said here")])
    bring(scratch, [branch(TRIP, "trip-1", "edit", "Add a museum", days=1)])
    assert logged(scratch)["trip"][-2:] == ["Said here", "Add a museum"]


def test_an_old_wish_does_not_displace_todays(scratch, bring):
    scratch.profile.observe("ana", "Call me Ana.")
    bring(scratch, [chatgpt("c", "Call me Annie.")])
    assert scratch.profile.get("ana")["name"].value == "Ana"


def test_what_was_removed_does_not_come_back(memory, bring):
    home = chatgpt("home", KEY, "Noted.", "Call me Ana.")
    bring(memory, [home, TRIP])
    memory.delete("ana", memory.search("ana", "Where is the spare key?")[0].id)
    memory.profile.delete("ana", "name")
    memory.sessions.clear("chatgpt:ana:trip")
    bring(memory, [home, TRIP])
    bring(memory, [branch(home, "home-2", "more", "Thanks", days=1), branch(TRIP, "trip-3", "more", "Food?", days=1)])
    assert "flowerpot" not in dump(memory)
    assert (logged(memory)["home"][-1], logged(memory)["trip"], memory.profile.get("ana")) == ("Thanks", ["Food?"], {})


@pytest.mark.parametrize("said_here", [[], ["Said here"]])
def test_a_conversation_that_was_marked_later_is_withdrawn(said_here, scratch, bring):
    bring(scratch, [chatgpt("c", KEY, "Noted.", ALLERGY)])
    scratch.sessions.append("chatgpt:ana:c", said_here)
    for _ in range(2):
        bring(scratch, [chatgpt("c", KEY, "Noted.", ALLERGY, is_do_not_remember=True)])
    assert ("flowerpot" in dump(scratch), notes(scratch), logged(scratch)["c"][3:]) == (False, [], said_here)


@pytest.mark.parametrize("last_step", ["Importing", "Filling the profile", "Finding notes"])
def test_an_import_that_was_cut_short_is_finished_by_the_next(last_step, scratch, bring):
    def stop(step, done, total):
        if step == last_step:
            raise KeyboardInterrupt

    export = [chatgpt("a", "Call me Ana."), chatgpt("b", ALLERGY)]
    with pytest.raises(KeyboardInterrupt):
        bring(scratch, export, progress=stop)
    bring(scratch, export)
    assert logged(scratch) == {"a": ["Call me Ana."], "b": [ALLERGY]}
    assert (scratch.profile.get("ana")["name"].value, notes(scratch).count(ALLERGY)) == ("Ana", 1)


def test_erasure_ends_an_import_and_a_later_one_starts_afresh(scratch, bring):
    export = [TRIP, chatgpt("c", KEY)]
    with pytest.raises(ErasedError):
        bring(scratch, export, "zelda", progress=lambda step, *_: step == "Importing" and scratch.forget("zelda"))
    assert "zelda" not in dump(scratch)
    assert bring(scratch, export, "zelda").added["messages"] == 5


def test_with_no_encoder_all_is_stored_and_the_report_says_what_is_left(scratch, bring, tmp_path, monkeypatch):
    monkeypatch.setenv(ENCODER_VARIABLE, str(tmp_path / "no-such-encoder"))
    [fault] = bring(scratch, [chatgpt("c", ALLERGY)]).skipped
    assert "index was not built" in fault
    monkeypatch.undo()
    assert bring(scratch, [chatgpt("c", ALLERGY)]).added == {"conversations": 0, "messages": 0, "notes": 1}
