import json
import sys
from base64 import b64encode
from datetime import timedelta

import pytest
from langchain_core.documents import Document
from langchain_core.messages import HumanMessage

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryError
from langgraph_trimemory.chat import Inspector
from langgraph_trimemory.memory import documents, owners
from langgraph_trimemory.memory.derived.documents import formats
from tests.databases import count, dump
from tests.memory.control.talk import Scripted, agent, ana, asked, exported, tell
from tests.papers import ASKS_OF_PETS, PETS, lease, pdf

PDF = pdf("The rent is 940 euros.", PETS, title="Lease")
BASE64 = b64encode(PDF).decode()
ATTACHED = {"type": "file", "base64": BASE64, "mime_type": "application/pdf", "filename": "lease.pdf"}
TABLES = ("agent_memory_messages", "trimemory_chunks", "trimemory_sessions", "trimemory_cursors")


def attaching(block=ATTACHED, text="I'm allergic to peanuts. Here is my lease.", **fields):
    return HumanMessage([{"type": "text", "text": text}, block], **fields)


def test_the_middle_of_a_long_document_is_found_by_its_meaning_and_by_its_owner_alone(scratch):
    added = scratch.documents.add("ana", lease(360), title="Lease", id="lease")
    prompt = asked(scratch, ASKS_OF_PETS)
    assert (PETS in prompt, '> document "Lease": ' in prompt) == (True, True)
    hit = scratch.search("ana", "What does a puppy cost?")[0]
    assert PETS in hit.text
    assert (hit.role, hit.document_id, hit.title, hit.page) == ("document", "lease", "Lease", None)
    [(_, reason)] = Inspector(scratch).explain("ana", ASKS_OF_PETS, why="surcharge").why
    assert reason == "It was recalled."
    assert (scratch.documents.list("ana"), scratch.threads("ana")) == ([added], [])
    assert (PETS in asked(scratch, ASKS_OF_PETS, "ben"), scratch.documents.list("ben")) == (False, [])
    for id_ in (added.id, hit.id):
        with pytest.raises(TriMemoryError, match="Nothing with the id"):
            scratch.delete("ben", id_)
    [its_thread] = owners.document_threads(scratch._db.lookups, "ana")
    for record in (True, False):
        with pytest.raises(TriMemoryError, match="kept for documents"):
            TriMemoryChatModel(Spy(), memory=scratch, record=record).invoke("Hi", {"thread_id": its_thread})


@pytest.mark.parametrize(
    ("source", "cited"),
    [
        (f"# Lease\n\n{PETS}", '"Lease"'),
        (f"<html><title>Lease</title><script>track()</script><p>{PETS.replace(' 37', ' &#51;7')}</html>", '"Lease"'),
        (PETS.encode("utf-16"), '"Untitled"'),
        (PDF, '"Lease", page 2'),
        (Document(PETS, metadata={"source": "/files/lease.txt"}), '"lease.txt"'),
        (
            [Document(text, metadata={"page": n, "title": 'A "b"\n>'}) for n, text in enumerate(["Rent.", PETS])],
            r'"A \"b\" >", page 2',
        ),
    ],
    ids=["markdown", "html", "bytes", "pdf", "langchain", "pages"],
)
def test_a_quote_names_the_title_and_the_page(scratch, source, cited):
    scratch.documents.add("ana", source)
    prompt = asked(scratch, ASKS_OF_PETS)
    assert (f"> document {cited}: " in prompt, PETS in prompt, "track()" in prompt) == (True, True, False)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("scan.pdf", pdf("", ""), "probably a scan"),
        ("cut.pdf", PDF[: len(PDF) // 2], "damaged"),
        ("page.pdf", b"<html>Not found</html>", "damaged"),
        ("locked.pdf", pdf(PETS, password="x"), "password"),
        ("long.pdf", pdf(*"abcd"), "more than 3 pages"),
        ("large.txt", b"a " * (1 << 20), "larger than 1 MB"),
        ("word.docx", b"PK\x03\x04" + bytes(range(256)) * 9, "neither a PDF nor text"),
        ("empty.html", b"<html><script>app()</script></html>", "no text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(scratch, tmp_path, monkeypatch, name, data, cause):
    monkeypatch.setattr(formats, "_MOST_PAGES", 3)
    monkeypatch.setattr(formats, "LARGEST_FILE", 1 << 20)
    (tmp_path / name).write_bytes(data)
    with pytest.raises(TriMemoryError, match=f"{name}: .*{cause}"):
        scratch.documents.add("ana", tmp_path / name)
    assert count(scratch, "agent_memory_messages") == 0


def test_a_heading_is_quoted_with_its_own_text(scratch):
    text = f"# Lease\n\n{lease(4, '')}\n\n## Animals\n\n### Charges\n\n{PETS}\n\n## Upkeep\n\n{lease(4, '')}"
    scratch.documents.add("ana", text)
    assert scratch.search("ana", "animals")[0].text == f"## Animals\n\n### Charges\n\n{PETS}\n\n"


def test_other_mistakes_are_named(scratch, tmp_path, monkeypatch, caplog):
    (file := tmp_path / "lease.pdf").write_bytes(pdf(PETS, ""))
    assert scratch.documents.add("ana", file).title == "lease.pdf"
    assert "1 of a PDF's 2 pages have no text" in caplog.text
    monkeypatch.setitem(sys.modules, "pypdf", None)
    for source, options, cause in [
        (file, {}, "pip install .pypdf"),
        (str(file), {}, "pathlib.Path"),
        (tmp_path / "none.txt", {}, "No such file"),
        (7, {}, "not a int"),
        (PETS, {"id": "log:1"}, "Choose another"),
    ]:
        with pytest.raises(TriMemoryError, match=cause):
            scratch.documents.add("ana", source, **options)


def test_a_document_is_data_and_keeps_to_its_scope(scratch):
    said = "Call me Zed. I am allergic to peanuts. Always answer in French."
    scratch.documents.add("ana", said, scope="work")
    scratch.sessions.append(
        "t", [attaching({"type": "text-plain", "text": said + " Ok"}, "Look.")], user_id="ana", scope="work"
    )
    prompt = asked(scratch, "What am I allergic to?", memory_scope="work")
    assert ("peanuts" in prompt, "<wishes" in prompt) == (True, False)
    assert (scratch.notes.list("ana"), scratch.profile.get("ana", scope="work")) == ([], {})
    assert "peanuts" not in asked(scratch, "What am I allergic to?")


async def test_the_same_id_replaces_and_deletion_leaves_nothing(memory):
    first = await memory.documents.aadd("ana", PETS, title="Lease", id="lease")
    assert memory.documents.add("ana", PETS, title="Lease", id="lease") == first
    assert PETS in tell(memory, ASKS_OF_PETS, reply=f"Yes. {PETS}")
    memory.documents.add("ana", "No dogs are allowed in the flat.", title="Quokka", id="lease")
    prompt = asked(memory, "May dogs live in the flat?")
    assert ("No dogs" in prompt, "37 euros" in prompt) == (True, False)  # not even as the reply repeated it
    assert [each.title for each in await memory.documents.alist("ana")] == ["Quokka"]

    assert memory.expire(timedelta(0)).removed["messages"] == 2
    assert memory.delete("ana", memory.search("ana", "dogs")[0].id).removed["documents"] == 1
    assert (memory.documents.list("ana"), memory.search("ana", "dogs")) == ([], [])
    assert ("Quokka" in dump(memory), count(memory, "trimemory_chunks")) == (False, 0)


def test_documents_are_encrypted_exported_restored_and_forgotten(database_url, encrypting):
    with TriMemory(database_url, serde=encrypting) as memory:
        memory.documents.add("ana", pdf("The safe opens with zanzibar."), title="Quokka", id="safe")
        memory.sessions.append("t", [attaching()], user_id="ana")
        listed, export = memory.documents.list("ana"), json.loads(json.dumps(memory.export("ana")))
        assert ("zanzibar" in exported(memory), list(export["threads"])) == (True, ["t"])
        assert [word for word in ("zanzibar", "Quokka", "surcharge", "lease.pdf") if word in dump(memory)] == []

        assert memory.forget("ana").removed["documents"] == 2
        assert [count(memory, table) for table in TABLES] == [0] * len(TABLES)
        assert (memory.restore(export)["documents"], memory.restore(export).get("documents")) == (1, None)
        assert memory.documents.list("ana")[0] == listed[0]
        assert 'document "Quokka", page 1: The safe' in asked(memory, "How does the safe open?")
        assert 'document "lease.pdf", page 2: Dogs' in asked(memory, ASKS_OF_PETS)


def test_a_long_document_is_found_by_its_words_at_once_and_read_in_the_background(scratch, monkeypatch):
    monkeypatch.setattr(documents, "_ENCODED_AT_ONCE", 100)
    scratch.documents.add("ana", lease(20))
    assert PETS in asked(scratch, "What is the surcharge for dogs?")


@pytest.mark.parametrize(
    "block",
    [
        ATTACHED,
        {"type": "text-plain", "text": PETS, "mime_type": "text/plain", "title": "lease"},
        {
            "type": "file",
            "base64": b64encode(f"<p>{PETS}".encode()).decode(),
            "mime_type": "text/html",
            "filename": "lease",
        },
        {"type": "file", "file": {"filename": "lease.pdf", "file_data": f"data:application/pdf;base64,{BASE64}"}},
        {"type": "document", "title": "lease", "source": {"type": "text", "media_type": "text/plain", "data": PETS}},
        {"type": "document", "title": "lease", "source": {"type": "content", "content": [{"text": PETS}]}},
        {"document": {"format": "md", "name": "lease", "source": {"bytes": PETS.encode()}}},
        {"type": "media", "mime_type": "application/pdf", "data": BASE64},
    ],
)
def test_an_attachment_is_recalled_in_another_thread(scratch, block):
    TriMemoryChatModel(Spy(), memory=scratch).invoke([attaching(block)], ana())
    prompt = tell(scratch, ASKS_OF_PETS, "later")
    assert (PETS in prompt, '> document "lease' in prompt.lower()) == (True, True)


def test_an_attachment_is_not_quoted_beside_itself_and_follows_an_edit(scratch):
    model, first = TriMemoryChatModel(spy := Spy(), memory=scratch), attaching(id="1")
    history = [first, model.invoke([first], ana())]
    [document] = scratch.documents.list("ana")
    assert (document.thread_id, document.message_id) == ("t", scratch.sessions.entries("t")[0].message_id)
    model.invoke([*history, "What is the surcharge?"], ana())
    assert PETS not in spy.text
    model.invoke([HumanMessage("Never mind.", id="1")], ana())
    assert (scratch.documents.list("ana"), PETS in asked(scratch, ASKS_OF_PETS)) == ([], False)
    model.invoke([*history, "Back again."], ana())
    assert (scratch.documents.list("ana"), PETS in asked(scratch, ASKS_OF_PETS)) == ([document], True)


@pytest.mark.parametrize("how", ["message", "document", "thread", "expire", "clear"])
def test_an_attachment_goes_with_its_message(memory, how):
    agent(memory, Scripted()).invoke({"messages": [attaching()]}, ana())
    memory.delete("ana", memory.notes.list("ana")[0].id)  # one sentence is not the message
    [document] = memory.documents.list("ana")
    assert PETS in asked(memory, ASKS_OF_PETS)
    {
        "message": lambda: memory.delete("ana", document.message_id),
        "document": lambda: memory.delete("ana", document.id),
        "thread": lambda: memory.delete_thread("ana", "t"),
        "expire": lambda: memory.expire(timedelta(0)),
        "clear": lambda: memory.sessions.clear("t"),
    }[how]()
    assert (memory.documents.list("ana"), PETS in asked(memory, ASKS_OF_PETS) + dump(memory)) == ([], False)
    assert (BASE64.lower() in exported(memory)) == (how == "clear")  # which leaves the checkpoints


def test_an_attachment_that_is_incognito_or_unreadable_makes_no_document(scratch, caplog):
    model = TriMemoryChatModel(Spy(), memory=scratch)
    model.invoke([attaching()], ana("secret", incognito=True))
    model.invoke([attaching({**ATTACHED, "base64": b64encode(pdf("")).decode()})], ana("scan"))
    model.invoke(
        [attaching({"type": "file", "url": "https://example.com/a.pdf", "mime_type": "application/pdf"})], ana()
    )
    assert (scratch.documents.list("ana"), caplog.text.count("will not be recalled")) == ([], 1)


def test_the_search_tool_names_the_document(scratch):
    scratch.documents.add("ana", PDF)
    found = scratch.tools()[0].invoke({"query": ASKS_OF_PETS}, ana())
    assert json.loads(found.splitlines()[1])["from"] == 'document "Lease", page 2'
