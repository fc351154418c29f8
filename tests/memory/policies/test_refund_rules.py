"""A slip in a policy must never mean that more is paid unseen."""

import json
from decimal import Decimal

import pytest
from click.testing import CliRunner

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.cli.main import main
from langgraph_trimemory.memory.policies.numbers import read_number
from tests.support.desk import Desk

HEAD = (
    "doc_id: R\ntitle: Refunds\ncontent: Our rules.\nstatus: approved\nauthority: Board\neffective_date: 2020-01-01\n"
)
JSON = json.dumps({"doc_id": "R", "title": "T", "content": "C", "status": "draft", "authority": "A"}, indent=1)


def add(memory, tmp_path, *rules):
    (file := tmp_path / "policy.yaml").write_text(HEAD + "rules:\n" + "".join(f"  {rule}\n" for rule in rules))
    memory.policies.add_file(file)
    return file


@pytest.mark.parametrize(
    "rule",
    [
        "aproval_above: 1000", "approval_over: 1000", "approval_above:", "approval_above: ''", "approvalAbove: 1000",
        "approval_threshold: 1000", "manual_review_over: $1000", "max_auto_refund: 1000", "approval: {above: 1000}",
        "approval_above: a thousand", "approval_above: €1.000", "approval_above: no", "max_progres: 20",
    ],
)  # fmt: skip
def test_a_slip_is_reported_twice_and_sends_every_refund_to_a_person(scratch, tmp_path, caplog, rule):
    add(scratch, tmp_path, "refund_days: 14", rule)
    assert caplog.text.count("every refund goes to a person") == 1
    desk = Desk(scratch)
    assert caplog.text.count("Policy R: ") == 2
    desk.say("Refund ORD-1001", "yes")
    assert (desk.paid, [case.amount for case in desk.agent.pending()]) == ([], [299])


@pytest.mark.parametrize(
    ("rules", "is_paid"),
    [
        (["approval_above: 1,000"], False),
        (["approval_above: $1000", "approval_team: 2"], False),
        (["approval_above: 6 000 EUR"], True),
        (["approval_above: never"], True),
        (["approver: finance", "restocking_fee: 5", "max_progress:"], True),
    ],
)
def test_what_is_meant_is_not_doubted(scratch, tmp_path, caplog, rules, is_paid):
    add(scratch, tmp_path, "refund_days: 14 days", *rules)
    desk = Desk(scratch)
    desk.sell()
    desk.say("Refund ORD-2001", "yes", "Refund ORD-1001", "yes")
    assert ([amount for _, amount in desk.paid], caplog.text) == (["299", "5000"] if is_paid else ["299"], "")


def test_a_slip_counts_only_while_its_document_is_in_force_and_about_refunds(scratch):
    quick = Desk(scratch)
    fields = {"title": "T", "content": "C", "authority": "Management", "effective_date": "2020-01-02"}
    slip = {"doc_id": "A", "amends": "REFUND-POLICY", "rules": {"aproval_above": 100}, **fields}
    travel = {"doc_id": "TRAVEL", "status": "approved", "rules": {"approval_limit": 50}, **fields}
    quick.memory.policies.add([slip | {"status": "draft"}, travel])
    quick.sell(amount=50)
    quick.say("Refund ORD-1001", "yes")
    quick.memory.policies.add([slip | {"status": "approved"}])
    quick.say("Refund ORD-2001", "yes")
    assert (quick.paid, len(quick.agent.pending())) == ([("ORD-1001", "299")], 1)


def test_the_command_reports_a_slip_once(scratch, tmp_path):
    file = add(scratch, tmp_path, "aproval_above: 5")
    result = CliRunner().invoke(main, ["policies", "add", str(file), "--db", str(tmp_path / "a.db")])
    assert result.stderr.count("there is no rule 'aproval_above'. Write 'approval_above'") == 1


def test_numbers_are_read_as_people_mean_them():
    for text in (
        "1000",
        "1,000",
        "$1000",
        "US$ 1,000.00",
        "1.000,00 €",
        "1\u00a0000",
        "1'000",
        "1k",
        "EUR 1000",
        "１０００",
    ):
        assert read_number(text) == 1000, text
    assert [read_number(each) for each in ("12,50", "0.125", "1,00,000", "20%")] == [12.5, Decimal("0.125"), 100000, 20]
    for value in ("1.000", "1,0000", "1 mio", "5-10", "-3", "", True, float("inf"), [1]):
        assert read_number(value) is None, value


def test_a_thousands_comma_in_one_line_of_yaml(scratch, tmp_path):
    (file := tmp_path / "a.yaml").write_text(HEAD + "rules: {approval_above: 1,000, refund_days: 7}")
    assert scratch.policies.add_file(file)[0].rules == {"approval_above": "1,000", "refund_days": 7}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", f"```json\n{JSON}\n```", "line 1: this is a Markdown code fence"),
        ("a.yaml", f"```yaml\n{HEAD}```", "line 1: this is a Markdown code fence"),
        ("a.txt", f"Here it is:\n\n```\n{HEAD}```", "line 3: this is a Markdown code fence"),
        ("a.json", f"// ours\n{JSON}", "line 1: JSON allows no comments"),
        ("a.json", JSON.replace('"T",', '"T", /* short */'), "line 3: JSON allows no comments"),
        ("a.yaml", f"{HEAD}// ours\nscope: EU", "line 7: a comment in YAML starts with #"),
        ("a.json", JSON.replace(' "title"', '\u00a0"title"'), "line 3: there is a no-break space"),
        ("a.yaml", HEAD.replace("title: ", "title:\u00a0"), "line 2: there is a no-break space"),
        ("a.yaml", f"{HEAD}rules:\n\u00a0\u00a0refund_days: 7", "line 8: there is a no-break space"),
        ("a.json", JSON.replace('"T"', "“T”"), "line 3: JSON needs straight double quotes"),
        ("a.json", JSON.replace('"A"', '"A",'), "no comma before a closing bracket"),
        ("a.json", JSON.replace('"A"', '"A", "rules": {"approval_above": 1,000}'), "a number in JSON has no commas"),
        ("a.yaml", f"{HEAD}rules:\n\trefund_days: 7", "line 8: .* indented with a tab"),
        ("a.yaml", f"{HEAD}rules:\napproval_above: 7", "Move it under `rules`"),
    ],
)
def test_a_refused_file_names_the_real_cause(scratch, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(TriMemoryError, match=cause):
        scratch.policies.add_file(tmp_path / name)


def test_a_fence_or_a_no_break_space_in_a_value_is_kept(scratch, tmp_path):
    (file := tmp_path / "a.yaml").write_text(
        HEAD.replace("Our rules.", "|\n  14\u00a0days\n  ```\n  x\n  ```"), "utf-8"
    )
    assert scratch.policies.add_file(file)[0].content == "14\u00a0days\n```\nx\n```"
