import pytest

from langgraph_trimemory import TriMemory
from langgraph_trimemory.support import LocalShop
from tests.cli.test_commands import as_json, run
from tests.support.desk import USER, Desk


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with TriMemory(tmp_path / "trimemory.db") as memory:
        yield Desk(memory, shop=LocalShop)


def test_an_approver_reads_the_case_and_approves_less_with_a_note(desk):
    desk.sell()
    desk.say("Refund ORD-2001, the \x1b[31mteacher left", "yes")
    [case] = as_json("approvals")
    assert "Reason: Refund ORD-2001, the \\x1b[31mteacher left" in run("approvals").stdout
    assert "Shall I refund" in " ".join(run("approvals", "--show", case["case_id"]).stdout.split())
    assert "cannot be approved" in run("approvals", "--approve", case["case_id"], "--amount", "6000", code=1).stderr
    assert "two ways" in run("approvals", "--approve", case["case_id"], "--amount", "1.200", code=1).stderr
    run("approvals", "--approve", case["case_id"], "--amount", "1200,50", "--note", "attended", "--by", "sam")
    assert [str(each.amount) for each in desk.shop.list_refunds(USER, "ORD-2001")] == ["1200.50"]
    desk.say("Refund the rest of ORD-2001", "yes")
    assert "attended" in run("approvals", "--show", as_json("approvals")[0]["case_id"]).stdout


def test_a_person_writes_to_the_customer_and_closes_the_conversation(desk):
    desk.say("I want to talk to a human")
    [case] = as_json("approvals")
    run("approvals", "--write", case["case_id"], "How can I help?", "--by", "sam")
    assert desk.say("hello").text == "How can I help?"
    assert as_json("approvals", "--close", case["case_id"], "--by", "sam")["outcome"] == "closed"
    assert (desk.say("hello").text[:6], run("approvals").stdout) == ("Hello.", "Nothing waits for a person.\n")


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("--approve a --close a", 2, "only one of"),
        ("--decline a --amount 5", 2, "goes with --approve"),
        ("--note hm", 2, "--note goes with"),
        ("--show a", 1, "no pending case"),
    ],
)
def test_mistakes_are_named(desk, arguments, code, cause):
    assert cause in run("approvals", *arguments.split(), code=code).stderr
