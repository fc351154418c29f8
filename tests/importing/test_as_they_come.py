"""Branches, filler, marks and pages, which real exports have and tidy samples lack."""

import json
from random import Random

import pytest

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.importing import import_memory
from langgraph_trimemory.importing.exports import chatgpt as chatgpt_reader
from langgraph_trimemory.importing.exports import claude as claude_reader
from tests.importing.samples import at, chatgpt, claude, logged, mem0, notes

ROOT = "00000000-0000-4000-8000-000000000000"
FILLER = "\n```\nThis block is not supported on your current device yet.\n```\n"


def tree(*rows, **fields):
    """A conversation of Claude's, from rows of a message's text, which is also its id, and its parent."""
    messages, senders = [], {}
    for minute, (text, parent) in enumerate(rows):
        senders[text] = "assistant" if senders.get(parent) == "human" else "human"
        message = {"uuid": text, "text": text, "sender": senders[text], "parent_message_uuid": parent}
        messages.append({**message, "created_at": at(minute).isoformat()})
    return {"uuid": "c", "chat_messages": messages, **fields}


def read(reader, conversation):
    return [each.message.text for each in reader.read_conversation(conversation).messages]


OPENING = [("Hi", ROOT), ("Hello", "Hi"), ("I am allergic to peanuts.", "Hello"), ("Oh", "I am allergic to peanuts.")]
EDIT = [("I am allergic to shellfish.", "Hello"), ("Noted", "I am allergic to shellfish.")]


def test_a_branch_that_was_edited_away_in_claude_is_not_recalled(scratch, bring):
    bring(scratch, [tree(*OPENING)])
    for user in ("ana", "bo"):  # one had the older export, and one had not
        bring(scratch, [tree(*OPENING, *EDIT)], user)
        assert logged(scratch, user) == {"c": ["Hi", "Hello", "I am allergic to shellfish.", "Noted"]}
        assert notes(scratch, user) == ["I am allergic to shellfish."]
        assert not any("peanuts" in hit.text for hit in scratch.search(user, "allergic to peanuts"))


@pytest.mark.parametrize(
    ("conversation", "expected"),
    [
        (tree(("a", ROOT), ("b", "a"), ("retry", "a")), "a retry"),
        (tree(("a", ROOT), ("b", "a"), ("A", ROOT), ("B", "A")), "A B"),
        (tree(("a", None), ("b", "a"), ("A", None), ("B", "A")), "A B"),
        (tree(("a", ROOT), ("b", "a"), ("A", ROOT), ("B", "A"), ("back", "b")), "a b back"),
        (tree(("a", ROOT), ("b", "a"), ("retry", "a"), current_leaf_message_uuid="b"), "a b"),
        (tree(("a", ROOT), ("b", "a"), ("c", "not exported"), ("d", "c")), "a b c d"),
        (tree(("a", None), ("b", None), ("c", None)), "a b c"),
    ],
)
def test_claudes_current_branch_is_found(conversation, expected):
    assert read(claude_reader, conversation) == expected.split()


def test_the_order_in_which_claude_lists_its_messages_does_not_matter():
    conversation = tree(*OPENING, *EDIT, ("Again", "I am allergic to shellfish."))
    for seed in range(20):
        Random(seed).shuffle(conversation["chat_messages"])
        assert read(claude_reader, conversation) == ["Hi", "Hello", "I am allergic to shellfish.", "Again"]


@pytest.mark.parametrize("rows", [[("a", "b"), ("b", "a")], [("a", "b"), ("b", "a"), ("c", "b")]])
def test_a_circle_of_parents_is_reported(rows, scratch, bring):
    [fault] = bring(scratch, [tree(*rows), claude("other", "Hi")]).skipped
    assert ("own ancestor" in fault, logged(scratch)) == (True, {"other": ["Hi"]})


THINKING, TOOL = {"type": "thinking", "thinking": "They may be lying."}, {"type": "tool_use", "name": "search"}


def said(text):
    return {"type": "text", "text": text}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (
            {"text": f"They may be lying.Wait.{FILLER}Yes.", "content": [THINKING, said("Wait."), TOOL, said("Yes.")]},
            ["Wait.\nYes."],
        ),
        ({"text": f"They may be lying.{FILLER}", "content": [THINKING, TOOL]}, []),
        ({"text": f"Wait.{FILLER}{FILLER}Run:\n```\nls\n```", "content": []}, ["Wait.\n\nRun:\n```\nls\n```"]),
        ({"content": [said("This block is not supported on your current device yet."), said("Yes.")]}, ["Yes."]),
        ({"text": "<antThinking>They may\nbe lying.</antThinking>\n\nYes."}, ["Yes."]),
    ],
)
def test_claudes_thinking_and_filler_are_left_out(reply, expected):
    question = f"Why do I see this?{FILLER}"
    conversation = claude("c", {"text": question, "content": [said(question)]}, reply)
    assert read(claude_reader, conversation) == [question, *expected]


def mark(*parts):
    return "\ue200" + "\ue202".join(parts) + "\ue201"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("It is due in May【3:0†source】【3:1†lease (2).pdf】.", "It is due in May."),
        ("See 【11†L4-L9】 and :contentReference[oaicite:0]{index=0} more", "See and more"),
        ("【重要】会議は明日です【4†source】。", "【重要】会議は明日です。"),
        ("Visit " + mark("entity", '["city","Lisbon","capital of Portugal"]') + ".", "Visit Lisbon."),
        ("**" + mark("entity", '["people", "Zo\\u00eb \\"Z\\" Roe", 0]') + "**", '**Zoë "Z" Roe**'),
        ("Hear " + mark("entity", '["song","The "Real" One","1999"]'), 'Hear The "Real" One'),
        ("Buy the " + mark("product_entity", '["turn0product1","Kettle 2"]'), "Buy the Kettle 2"),
        ("Read " + mark("url", "the manual", "turn0search1") + " first", "Read the manual first"),
        ("See " + mark("link_title", "Opening hours", "turn0search4") + mark("genui"), "See Opening hours"),
        (mark("image_group", '{"query":["heron"]}') + "A heron " + mark("cite", "a", "b") + "flies", "A heron flies"),
        ("\ue203It is tall.\ue204 \ue200cite\ue202turn0sea", "It is tall."),
    ],
)
def test_of_chatgpts_marks_only_the_names_stay(written, shown):
    question = "What does 【3:0†source】 mean?"
    assert read(chatgpt_reader, chatgpt("c", question, written)) == [question, shown]


def page(number, **fields):
    links = {"next": "?page=2" if number == 1 else None, "previous": "?page=1" if number == 2 else None}
    return {"results": [mem0(f"{number}{n}", f"Owns boat {number}{n}") for n in range(2)], **links, **fields}


@pytest.mark.parametrize(
    ("pages", "warning"),
    [
        ([page(1, count=4)], "2 of 4 memories"),
        ([page(2, count=4)], "2 of 4 memories"),
        ([page(1, count=4), page(1, count=4)], "2 of 4 memories"),
        ([page(1)], "another page"),
        ([page(1, count=4), page(2, count=4)], None),
        ([page(1, count=2, next=None)], None),
    ],
)
def test_one_page_of_mem0_is_imported_and_said_to_be_only_that(pages, warning, scratch, tmp_path):
    path = tmp_path / "pages.json"
    path.write_text("\n".join(map(json.dumps, pages)))
    report = import_memory(path, scratch)
    assert set(notes(scratch)) == {each["memory"] for one in pages for each in one["results"]}
    assert [warning in line for line in report.skipped] == ([True] if warning else [])


@pytest.mark.parametrize("confidence", [float("nan"), "nan", float("inf"), -0.5, 95])
def test_a_confidence_that_is_none_is_refused_by_its_place(confidence, scratch, bring):
    scratch.profile.set("ana", "city", "Lima", scope="work")
    exported = scratch.export("ana")
    exported["scopes"]["work"]["profile"]["city"]["history"][0]["confidence"] = confidence
    with TriMemory(":memory:") as other:
        for restore in (other.restore, lambda value: bring(other, value)):
            with pytest.raises(TriMemoryError, match=r"scopes\.work\.profile\.city.*confidence must be from 0 to 1"):
                restore(exported)
        assert other.users() == []
