from dataclasses import replace
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import pytest

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.support import REFUND, Workflow
from tests.memory.policies.test_policies import doc
from tests.support.desk import USER, Desk
from tests.support.shop.test_money import waiting_case

ADDRESS = "Example Ltd, 1 Sample Street, Testville"


class Page(HTMLParser):
    """The tags and the text that a browser would find."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(("days", "progress", "eligible"), [(7, 19.9, True), (8, 0, False), (0, 20, False)])
def test_the_edges_of_eligibility(quick, days, progress, eligible):
    quick.sell(amount=50, days=days, progress=progress)
    assert ("not eligible" not in quick.say("Refund ORD-2001").text) == eligible


def test_an_order_is_refunded_once_and_its_status_follows(quick):
    assert "No refund has been paid" in quick.say("Where is my refund?").text
    quick.say("Refund ORD-1001", "yes")
    assert "already refunded" in quick.say("Refund ORD-1001", thread="b").text
    assert "3 to 7 business days" in quick.say("Where is my refund?", thread="c").text
    assert quick.outcomes == ["refunded"]


def test_an_amendment_flips_the_decision_from_its_date_and_a_draft_or_a_memo_does_not(desk):
    today, raised = datetime.now(UTC).date(), {"rules": {"max_progress": 40}}
    amendment = doc("A-1", "Refunds: up to 40%.", "Management", today + timedelta(1), amends="REFUND-POLICY", **raised)
    others = [
        doc("D", "Draft: 40%.", "Management", status="draft", amends="REFUND-POLICY", **raised),
        doc("M", "Memo: 40%.", "Team", **raised),
    ]
    desk.memory.policies.add([amendment, *others], ["Management", "Team"])
    assert "not eligible" in desk.say("Refund ORD-1002").text
    desk.memory.policies.add([amendment | {"effective_date": today}])
    desk.say("Refund ORD-1002", "yes")
    episode = desk.memory.episodes.latest(USER)
    assert (desk.paid, episode.policies, episode.workflow, episode.version) == (
        [("ORD-1002", "499")],
        ["A-1", "REFUND-POLICY"],
        "refund",
        1,
    )


def test_policies_in_conflict_decide_nothing(quick):
    quick.memory.policies.add([doc("RIVAL", "Refunds: 30 days.", "Management", rules={"refund_days": 30})])
    assert "problem on our side" in quick.say("Refund ORD-1001", "yes").text
    assert (quick.paid, "disagree on the rule refund_days" in quick.memory.sessions.errors("t")[0].error.message) == (
        [],
        True,
    )


def test_an_invoice_asks_once_is_numbered_in_sequence_and_is_sent_again(desk):
    assert "billing name and address" in desk.say("Invoice for ORD-1002").text
    assert "billing address" in desk.say("Example Ltd").text
    [first] = desk.say("1 Sample Street, Testville").documents
    assert desk.say("Please send the invoice for ORD-1002", thread="b").documents == [first]
    desk.say("Refund ORD-1001", "yes", thread="c")
    invoice, credit = desk.say("And the invoice please", thread="c").documents
    assert [
        "INV-000001" in first.content,
        "INV-000002" in invoice.content,
        "Example Ltd\n1 Sample" in invoice.content,
    ] == [True] * 3
    assert "-299 USD" in credit.content
    assert desk.outcomes == ["issued", "resent", "refunded", "issued"]


def test_a_customers_text_stays_text_in_an_invoice(quick):
    name = "<script>alert(1)</script> {title} & Co"
    [document] = quick.say("Invoice for ORD-1002", f"Name: {name}\nAddress: <img src=x> 1 Sample Street").documents
    page = Page(document.content)
    assert (name in page.text, page.tags & {"script", "img"}) == (True, set())


def test_a_case_finishes_under_the_version_that_it_began_on(desk):
    def audit(case):
        case.say("Audited.")

    case_id = waiting_case(desk)
    desk.say("Refund ORD-1001", thread="b")
    second = replace(REFUND, version=2, steps=[*REFUND.steps[:-1], audit, REFUND.steps[-1]])
    deployed = Desk(desk.memory, workflows=[second])
    deployed.agent.resolve(case_id, approved=True, by="sam")
    assert "Audited" not in deployed.say("yes", thread="b").text
    deployed.sell("ORD-3001", 50, "Workshop")
    deployed.say("Refund ORD-3001", thread="c")
    with pytest.raises(TriMemoryError, match=r"version 2 .* not loaded"):
        desk.say("yes", thread="c")
    assert "Audited" in deployed.say("yes", thread="c").text
    assert [episode.version for episode in desk.memory.episodes.search(USER, None)] == [2, 1, 1]
    with pytest.raises(TriMemoryError, match="never changes"):
        Desk(desk.memory, workflows=[replace(second, steps=REFUND.steps[:2])])


def test_each_layer_changes_an_answer(quick):
    memory, ask = quick.memory, quick.say
    # Short-term: the follow-up knows its subject.
    assert "refund arrives" in ask("Refund ORD-1001", "When will it arrive?").text
    memory.checkpointer.delete_thread("t")
    assert "refund" not in ask("When will it arrive?").text
    # Long-term: the style, and a topic to avoid.
    detailed = ask("Refund ORD-1002").text
    assert ("upgrades" in detailed, "upgrades" in ask("Stop mentioning upgrades", "Refund ORD-1002").text) == (
        True,
        False,
    )
    assert len(ask("Please answer briefly", "Refund ORD-1002").text) < len(detailed) / 2
    for key in ("style", "blacklist_topics"):
        memory.profile.delete(USER, key)
    assert ask("Refund ORD-1002").text == detailed
    # Episodic.
    assert "35%" in ask("Why was my refund refused?", thread="b").text
    for episode in memory.episodes.search(USER, None):
        memory.store.delete(("trimemory", "episodes", USER), episode.id)
    assert "no record" in ask("Why was my refund refused?", thread="c").text

    # Procedural: its steps are the graph's nodes.
    def wrap_it(case):
        case.say("It will be wrapped.")

    gifts = Desk(
        memory,
        workflows=[Workflow("gift", 1, [wrap_it], examples=["Gift wrap my order", "Can you wrap it as a present?"])],
    )
    assert (
        set(memory.procedures.get("refund").steps + memory.procedures.get("gift").steps)
        <= gifts.agent.graph.nodes.keys()
    )
    assert (
        gifts.say("Please gift wrap it", thread="d").text
        == "It will be wrapped."
        != ask("Please gift wrap it", thread="e").text
    )


def test_the_state_is_trimmed_and_the_log_is_not(scratch):
    desk = Desk(scratch, short_window=3)
    desk.say("one", "two", "Refund ORD-1001")
    layers = desk.agent.snapshot(USER, "t")
    assert list(layers) == ["short_term", "long_term", "episodic", "procedural"]
    assert (len(layers["short_term"]["messages"]), len(scratch.sessions.load("t"))) == (3, 6)
    with pytest.raises(TriMemoryError, match="another user"):
        desk.agent.snapshot("other", "t")


async def test_async_callers_and_the_graph_itself(quick):
    await quick.agent.achat("Refund ORD-1001", user_id=USER, thread_id="t")
    given = {"messages": [("user", "yes")], "open": [], "order_id": "ORD-1002"}  # only the messages are taken
    state = await quick.agent.graph.ainvoke(given, {"configurable": {"thread_id": "t"}}, context={"user_id": USER})
    assert "refunded 299 USD" in state["messages"][-1].text
