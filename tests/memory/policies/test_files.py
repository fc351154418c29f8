import json
from datetime import date

import pytest
import yaml

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.text.dates import read_date
from tests.memory.policies.test_policies import doc

RECORDS = [
    doc("010", "Café rules: first line.\nSecond line.", rules={"limit": 40, "open": True, "rate": 1.5}),
    doc("B", "More: text.", "Team", "2026-01-25", amends="010", scope="NO"),
]
FORMS = {
    "a.json": json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "wrapped.JSON": json.dumps({"Documents": RECORDS}),
    "a.jsonl": "\n" + "\n\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS) + "\n\n",
    "upper.txt": json.dumps(
        [
            {name.upper().replace("_", " "): value for name, value in record.items()} | {"STATUS": "Approved "}
            for record in RECORDS
        ]
    ),
    "a.yaml": yaml.safe_dump(RECORDS, allow_unicode=True),
    "unquoted.yml": yaml.safe_dump_all(RECORDS)
    .replace("'010'", "010")
    .replace("'NO'", "NO")
    .replace("'2026-01-25'", "25 Jan 2026"),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_gives_the_same_documents_however_it_was_saved(scratch, tmp_path, name):
    expected = scratch.policies.add(RECORDS)
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"):
        for newline in ("\n", "\r\n", "\r"):
            (tmp_path / name).write_text(FORMS[name], encoding=encoding, newline=newline)
            assert scratch.policies.add_file(tmp_path / name) == expected


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("Refunds up to £500 need no approval.", "cp1252"),
        ("Remboursé à la caisse, déjà très sûr.", "cp1252"),
        ("Devolución en 14 días, señor.", "cp1252"),
        ("返金は14日以内です。", "utf-8"),
        ("é", "utf-8"),
        ("€", "utf-8"),
        ("iPhoneを", "utf-8"),
        ("Возврат в течение 14 дней.", "cp1251"),
        ("返金は14日以内です。", "cp932"),
    ],
)
def test_a_few_letters_outside_ascii_are_read_as_they_were_written(scratch, tmp_path, content, encoding):
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(doc("A", content), allow_unicode=True), encoding=encoding)
    assert scratch.policies.add_file(tmp_path / "a.yaml")[0].content == content


@pytest.mark.parametrize(
    "text",
    "2026-01-25|2026/1/25|20260125|2026-01-25T09:00:00Z|25/01/2026|1/25/2026|25.1.2026|Sunday, 25th of January 2026|"
    "JAN 25, 2026|25-Jan-2026|2026年1月25日|1/25/2026 12:00 AM".split("|"),
)
def test_a_date_that_has_one_reading_is_read(text):
    assert read_date(text) == date(2026, 1, 25)


def test_wide_letters_and_split_accents_mean_what_the_plain_ones_do(scratch):
    typed = doc("Ｂ", "Cafe\u0301 rules.", status="ａｐｐｒｏｖｅｄ", supersedes="Ａ", rules={"Ｌｉｍｉｔ": 5})
    scratch.policies.add([doc("A", "Old rules.", rules={"limit": 9}), typed])
    packet = scratch.policies.rules(["limit"])
    assert ([each.content for each in packet.in_force], packet.facts["limit"].value) == (["Café rules."], 5)


@pytest.mark.parametrize(("other", "agrees"), [("40", True), (" 40.0", True), ("41", False), ("forty", False)])
def test_a_number_saved_as_text_agrees_with_that_number(scratch, other, agrees):
    scratch.policies.add([doc("A", "One.", rules={"limit": 40}), doc("B", "Two.", rules={"limit": other})])
    packet = scratch.policies.rules(["limit"])
    assert ("limit" in packet.facts, not packet.conflicts, "overridden" in packet.render()) == (agrees, agrees, False)


@pytest.mark.parametrize("word", ["Nan", "sNaN", "Infinity"])
def test_a_word_that_also_names_a_special_number_agrees_with_itself(scratch, word):
    scratch.policies.add([doc(name, "One.", rules={"contact": word}) for name in "AB"])
    packet = scratch.policies.rules(["contact"])
    assert (packet.facts["contact"].value, packet.conflicts, "overridden" in packet.render()) == (word, [], False)


def test_a_lone_nan_is_no_conflict(scratch):
    scratch.policies.add([doc("A", "One.", rules={"limit": float("nan")})])
    packet = scratch.policies.rules(["limit"])
    assert (list(packet.facts), packet.conflicts, "overridden" in packet.render()) == (["limit"], [], False)


def with_second(**changes):
    return json.dumps([RECORDS[0], {name: value for name, value in (RECORDS[1] | changes).items() if value is not ...}])


BOMB = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{', '.join([f'*{a}'] * 9)}]\n" for a, b in zip("abcdefghi", "bcdefghij", strict=True)
)
FAULTS = {
    "ambiguous": (
        "a.json",
        with_second(effective_date="01/02/2026"),
        r"record 2 \(B\): effective_date: '01/02/2026' is ambiguous",
    ),
    "no such day": ("a.json", with_second(expires="2026-02-30"), "record 2 .*not a day"),
    "short year": ("a.json", with_second(expires="25/01/26"), "record 2 .*not a whole date"),
    "missing": ("a.json", with_second(authority=...), r"record 2 \(B\): authority is missing"),
    "undated": ("a.json", with_second(effective_date=None), "record 2 .*effective_date is missing"),
    "status": ("a.json", with_second(status="final"), "record 2 .*status: .*'approved'"),
    "misspelt": ("a.json", with_second(supercedes="010"), "record 2 .*Write 'supersedes'"),
    "cycle": ("a.json", with_second(supersedes="b"), "record 2: .*cycle, B -> B"),
    "same id": ("a.json", with_second(doc_id="010"), "record 2: .*also that of .*record 1"),
    "broken line": ("a.jsonl", json.dumps(RECORDS[0]) + "\n{oops}\n", "line 2: this is not valid JSON"),
    "tab": ("a.yaml", "- doc_id: A\n\ttitle: x", "line 2: this is not valid YAML"),
    "twice": ("a.yaml", "doc_id: A\nstatus: draft\nstatus: approved", "'status' is given twice in A"),
    "empty": ("a.json", "\n", "holds no document"),
    "prose": ("a.yaml", "Just a note.", "record 1: a document is a set of named fields"),
    "deep JSON": ("a.json", "[" * 100_000, "nested"),
    "deep YAML": ("a.yaml", "- " * 100_000, "nested"),
    "aliases": ("a.yaml", BOMB, "aliases"),
    "large": ("a.json", " " * (21 << 20), "larger than 20 MB"),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_names_the_file_and_the_cause_and_loads_nothing(scratch, tmp_path, kind):
    name, text, cause = FAULTS[kind]
    (tmp_path / name).write_text(text)
    with pytest.raises(TriMemoryError, match=f"{name}.*{cause}"):
        scratch.policies.add_file(tmp_path / name)
    assert scratch.policies.documents() == []
