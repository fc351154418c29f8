import gzip
import json
import tracemalloc
import zipfile

import pytest

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.importing import import_memory
from langgraph_trimemory.importing.exports import streaming
from tests import ROOT
from tests.importing.samples import chatgpt, claude, logged, node, saved, zipped

A, B = chatgpt("a", "Café ☕ 😀"), chatgpt("b", "Two")
BOTH = {"a": ["Café ☕ 😀"], "b": ["Two"]}
TEXT = json.dumps([A, B], ensure_ascii=False)
SHARDS = {"conversations-000.json": [A], "conversations-001.json": [B], "conversations-002.json": [], "user.json": {}}


def written(path, data):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def in_folder(folder, members):
    for name, value in members.items():
        saved(folder / name, value)
    return folder


FORMS = {
    "zip": lambda path: zipped(path, {"conversations.json": TEXT, "shared_conversations.json": "[1]"}),
    "zip of shards": lambda path: zipped(path, SHARDS),
    "zipped by macOS": lambda path: zipped(path, {"x/conversations.json": TEXT, "__MACOSX/x/._conversations.json": ""}),
    "zip of a renamed file": lambda path: zipped(path, {"mine.json": TEXT, "__MACOSX/._mine.json": ""}),
    "folder of shards": lambda path: in_folder(path, SHARDS),
    "folder in a folder": lambda path: in_folder(path / "export", SHARDS).parent,
    "byte-order mark": lambda path: written(path, TEXT.encode("utf-8-sig")),
    "UTF-16": lambda path: written(path, TEXT.encode("utf-16")),
    "JSON Lines": lambda path: written(path, f"{json.dumps(A)}\r\n{json.dumps(B)}\r\n"),
    "inside an object": lambda path: saved(path, {"conversations": [A, B]}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_an_export_gives_the_same(form, scratch, tmp_path):
    report = import_memory(FORMS[form](tmp_path / "download"), scratch, user_id="ana")
    assert (logged(scratch), report.skipped) == (BOTH, [])


REFUSED = {
    "not understood": lambda path: saved(path, [{"role": "user", "content": "Hi"}]),
    "not understood: it": lambda path: saved(path, {"name": "Ana"}),
    "holds no message": lambda path: saved(path, []),
    "holds no message or": lambda path: saved(path, [chatgpt("c", node("user", "Hi", kind="something_new"))]),
    "first fault.*current_node": lambda path: saved(path, [{**A, "current_node": None}]),
    "not a whole export": lambda path: saved(path, {"user_id": "ana", "threads": 3}),
    "not valid JSON": lambda path: written(path, "<html>"),
    "is empty": lambda path: written(path, ""),
    "cut short": lambda path: written(path, TEXT[:-30]),
    "not text": lambda path: written(path, b"\x89PNG\r\n\x1a\n"),
    "nested more than 500": lambda path: written(path, "[" * 1_000_000),
    "number that is too large": lambda path: written(path, f"[{'1' * 5000}]"),
    "no conversations.json": lambda path: zipped(path, {"a.json": "[]", "b.json": "[]"}),
    "two people": lambda path: zipped(path, {"a/conversations.json": TEXT, "b/conversations.json": TEXT}),
    "001.json.*not understood": lambda path: zipped(path, {**SHARDS, "conversations-001.json": [{"a": 1}]}),
    "mix chatgpt with claude": lambda path: zipped(path, {**SHARDS, "conversations-001.json": [claude("c", "Hi")]}),
    "damaged": lambda path: written(path, zipped(path, SHARDS).read_bytes()[:-40]),
    "would unpack to 20 MB": lambda path: zipped(path, {"conversations.json": TEXT + " " * (20 << 20)}),
    "unusual compression": lambda path: zipped(path, SHARDS, zipfile.ZIP_BZIP2),
    "No such file": lambda path: path.with_suffix(".zip"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_cannot_be_imported_is_refused_by_name_and_changes_nothing(cause, scratch, tmp_path):
    with pytest.raises(TriMemoryError, match=cause) as raised:
        import_memory(REFUSED[cause](tmp_path / "download"), scratch, user_id="ana")
    assert ("download" in str(raised.value), scratch.users()) == (True, [])


def test_a_broken_conversation_is_skipped_and_reported(scratch, bring):
    circle = chatgpt("circle", "One", "Two")
    circle["mapping"]["circle-0"]["parent"] = "circle-1"
    broken = [
        (None, "not an object"),
        (circle, "('About circle', 'circle'): its node 'circle-1' is its own ancestor"),
        ({**chatgpt("lost", "Hi"), "current_node": "gone"}, "lacks the node 'gone'"),
        ({"id": "bare"}, "`current_node`"),
        (chatgpt("nobody", node("user", "secret", author=None)), "`author`"),
        (chatgpt("late", node("user", "secret", create_time=1e30)), "`create_time`"),
        (chatgpt("long", "word " * 900_000), "4,000,000 characters"),
    ]
    report = bring(scratch, [*(record for record, _ in broken), A, B])
    assert logged(scratch) == BOTH
    for number, (fault, (_, cause)) in enumerate(zip(report.skipped, broken, strict=True), 1):
        assert (f"export.json, record {number}" in fault, cause in fault, "secret" in fault) == (True, True, False)


@pytest.mark.parametrize("block", [1, 7, 1000])
def test_half_an_emoji_or_a_nan_costs_nothing_else(block, scratch, bring, monkeypatch):
    monkeypatch.setattr(streaming, "_BLOCK", block)
    bring(scratch, [{**claude("c", 'a\ud83dé b\udc00 😀 \\ud83d "q": NaN \x00'), "score": float("nan")}])
    assert logged(scratch) == {"c": ['a\ufffdé b\ufffd 😀 \\ud83d "q": NaN \x00']}


def test_past_the_limit_a_record_is_skipped_and_a_single_text_refused(scratch, bring, monkeypatch):
    monkeypatch.setattr(streaming, "_BLOCK", 100)
    monkeypatch.setattr(streaming, "_LARGEST", 2000)
    with pytest.raises(TriMemoryError, match="single text"):
        bring(scratch, [A, chatgpt("c", '"x' * 3000)])
    [fault] = bring(scratch, [A, chatgpt("c", *["Hi"] * 50), B]).skipped
    assert ("record 2: it is larger" in fault, logged(scratch)) == (True, BOTH)


def test_memory_does_not_follow_the_size_of_the_file(scratch, tmp_path, bring):
    bring(scratch, [A])  # loads the encoder
    path = saved(tmp_path / "large.json", [chatgpt(f"c{n}", "Hi", node("tool", "x" * 300_000)) for n in range(100)])
    tracemalloc.start()
    try:
        assert import_memory(path, scratch, user_id="ana").added["conversations"] == 100
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 2


def test_an_export_of_the_first_release_is_told_and_restored(scratch, tmp_path):
    exported = json.loads(gzip.decompress((ROOT / "tests/release/fixtures/0.1.0/memory.json.gz").read_bytes()))[0]
    report = import_memory(saved(tmp_path / "old.json", exported), scratch)
    assert (report.source, set(scratch.threads("u_001"))) == ("trimemory", set(exported["threads"]))
