"""The cases are model-written."""

from random import Random

import pytest

from langgraph_trimemory import TriMemory, TriMemoryError

AUTHORITIES = ["Board", "Director", "Team"]


def doc(doc_id, content, authority="Board", effective_date="2025-01-01", status="approved", **fields):
    title = content.split(":")[0]
    return dict(
        doc_id=doc_id,
        title=title,
        content=content,
        authority=authority,
        effective_date=effective_date,
        status=status,
        **fields,
    )


DOCUMENTS = [
    doc(
        "PW-1",
        "Passwords: at least 8 characters.",
        effective_date="2020-01-01",
        status="superseded",
        rules={"length": 8},
    ),
    doc("PW-2", "Passwords: at least 12 characters.", supersedes="PW-1", rules={"length": 12}),
    doc(
        "PW-3",
        "Passwords: at least 20 characters.",
        effective_date=None,
        status="draft",
        supersedes="PW-2",
        rules={"length": 20},
    ),
    doc("USB-1", "Memory sticks: may be used freely.", effective_date="2020-01-01", rules={"sticks": True}),
    doc("USB-2", "Removable media: not permitted.", supersedes=["usb-1"], rules={"sticks": False}),
    doc("PET-1", "Dogs in the office: welcome if vaccinated and on a lead."),
    doc("TRIP-1", "Travel expenses: 120 a night for hotels and 30 a day for meals.", rules={"hotel": 120, "meals": 30}),
    doc("TRIP-A", "Hotel limit: raised to 150.", "Director", "2025-06-01", amends="TRIP-1", rules={"hotel": 150}),
    doc("BUY-1", "Purchasing: orders above 5000 need a signature.", rules={"signature": 5000}),
    doc(
        "BUY-T",
        "Spending freeze: the limit is 500.",
        "Director",
        "2026-01-01",
        "temporary",
        expires="2026-03-31",
        amends="BUY-1",
        rules={"signature": 500},
    ),
    doc("MAIL-2", "Email provider: everyone uses the new mailbox service."),
    doc(
        "NOTE-9", "Changeover: under MAIL-2, the old system stays readable until spring.", "Team", expires="2026-03-31"
    ),
    doc("LEAVE-1", "Annual leave: 25 days of holiday.", rules={"leave": 25}),
    doc(
        "MEMO-4",
        "Holiday allowance: annual leave is 40 days of holiday for us.",
        "Team",
        "2025-09-01",
        rules={"leave": 40},
    ),
    doc("BACKUP-1", "Backups: are taken daily.", rules={"backup": "daily"}),
    doc(
        "EXC-3",
        "Exception: the archive server may go weekly.",
        "Director",
        amends="BACKUP-1",
        scope="archive",
        rules={"backup": "weekly"},
    ),
    doc("LOG-EU", "Log retention: 30 days.", scope={"region": "EU"}, rules={"retention": 30}),
    doc("LOG-US", "Log retention: 90 days.", scope={"region": "US"}, rules={"retention": 90}),
    doc("DESK-1", "Remote work: two days a week from home.", "Director", rules={"remote": 2}),
    doc("DESK-2", "Remote work: three days a week from home.", "director", "2025-05-01", rules={"remote": 3}),
]
TODAY = "2026-02-01"
CASES = {
    "current value": ("How long must a password be?", TODAY, None, "PW-2", {"length": 12}),
    "past value": ("How long must a password be?", "2024-01-01", None, "PW-1", {"length": 8}),
    "negative": ("Can I use a memory stick?", TODAY, None, "USB-2", {"sticks": False}),
    "conditions": ("May I bring my puppy along?", TODAY, None, "PET-1", {}),
    "amended": ("What can I claim for a hotel?", TODAY, None, "TRIP-A TRIP-1", {"hotel": 150, "meals": 30}),
    "not yet amended": ("What can I claim for a hotel?", "31 May 2025", None, "TRIP-1", {"hotel": 120, "meals": 30}),
    "temporary": ("When does a purchase need a signature?", "2026-03-31", None, "BUY-T BUY-1", {"signature": 500}),
    "lapsed": ("When does a purchase need a signature?", "2026-04-01", None, "BUY-1", {"signature": 5000}),
    "transition": ("Which email provider do we use?", TODAY, None, "MAIL-2 NOTE-9", {}),
    "authority": ("What is the holiday allowance?", TODAY, None, "LEAVE-1 MEMO-4", {"leave": 25}),
    "rule": ("How often are backups taken?", TODAY, None, "BACKUP-1", {"backup": "daily"}),
    "exception": ("How often are backups taken?", TODAY, "Archive", "EXC-3 BACKUP-1", {"backup": "weekly"}),
    "scope": ("How long do we keep logs?", TODAY, {"region": "us"}, "LOG-US", {"retention": 90}),
    "nothing": ("Who won the cup final?", TODAY, None, "", {}),
}


@pytest.fixture(scope="module")
def policies():
    with TriMemory(":memory:") as memory:
        memory.policies.add(DOCUMENTS, AUTHORITIES)
        yield memory.policies


@pytest.mark.parametrize("kind", CASES)
def test_the_packet_holds_what_is_in_force(policies, kind):
    query, day, scope, expected, facts = CASES[kind]
    packet = policies.resolve(query, day, scope)
    assert [document.doc_id for document in packet.in_force] == expected.split()
    assert {rule: fact.value for rule, fact in packet.facts.items()} == facts
    assert packet.conflicts == []


def test_each_rejection_has_its_reason_and_each_line_its_source(policies):
    packet = policies.resolve("password length", TODAY)
    assert [(each.doc_id, each.reason) for each in packet.rejected] == [
        ("PW-1", "it is superseded by PW-2"),
        ("PW-3", "it is a draft"),
    ]
    assert packet.render().startswith("length = 12 [PW-2]\n[PW-2] Passwords (Board; from 2025-01-01): ")
    assert "20" not in packet.render().replace("2025", "")
    assert all(len(packet.render("", limit)) <= limit for limit in range(0, 300, 7))


def test_equal_authorities_that_disagree_are_a_conflict(policies):
    packet = policies.resolve("remote work", TODAY)
    assert [(each.rule, each.values) for each in packet.conflicts] == [("remote", {"DESK-1": 2, "DESK-2": 3})]
    assert packet.facts == {}


def test_the_order_of_adding_never_matters_and_other_processes_see_it(policies, memory, database_url):
    memory.policies.add([], AUTHORITIES)
    assert memory.policies.resolve("password").in_force == []
    with TriMemory(database_url) as other:
        for document in Random(0).sample(DOCUMENTS, len(DOCUMENTS)):
            other.policies.add([document])
    for query, day, scope, *_ in CASES.values():
        assert memory.policies.resolve(query, day, scope) == policies.resolve(query, day, scope)


def test_an_amendment_falls_with_its_base(scratch):
    scratch.policies.add(
        [
            *DOCUMENTS,
            doc("TRIP-2", "Travel expenses: 99.", "Team", "2026-01-01", supersedes="TRIP-1", rules={"hotel": 99}),
        ],
        AUTHORITIES,
    )
    assert scratch.policies.rules(["hotel"], TODAY).facts["hotel"].doc_id == "TRIP-2"


def test_a_cycle_through_stored_documents_adds_nothing(memory):
    memory.policies.add([doc("A", "a", amends="B")])
    with pytest.raises(TriMemoryError, match=r"Document 2: .*cycle, (A -> B -> A|B -> A -> B)"):
        memory.policies.add([doc("C", "c"), doc("B", "b", supersedes="A")], AUTHORITIES)
    assert ([each.doc_id for each in memory.policies.documents()], memory.policies.authorities()) == (["A"], [])
