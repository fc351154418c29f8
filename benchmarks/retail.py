"""Whether SupportAgent, with no model, does what tau-bench's retail customers want.

Give it a JSON file of tau-bench's retail `tasks` and `orders`. A scripted customer asks for each task's actions in each
wording of `retail_wordings.yaml`, answers questions truthfully, and agrees to whatever is offered. A task with several
actions is played twice: one request after another, and all in one message. Every second task is held out.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import click
import yaml
from rich.progress import track

from benchmarks import report
from langgraph_trimemory import TriMemory
from langgraph_trimemory.support import LineItem, LocalShop, Order, SupportAgent

WORDINGS = yaml.safe_load(Path(__file__).with_name("retail_wordings.yaml").read_text(encoding="utf-8"))
KINDS = {
    "cancel_pending_order": "cancel",
    "return_delivered_order_items": "return",
    "modify_pending_order_address": "address",
    "exchange_delivered_order_items": "exchange",
    "modify_pending_order_items": "exchange",
    "modify_pending_order_payment": "payment",
}
FOR_A_PERSON = ("exchange", "payment")
OUTCOMES = ("right", "handed over", "dead end", "wrong")
POLICY = {
    "doc_id": "RETAIL",
    "title": "Refund policy",
    "content": "Goods can be returned within 30 days.",
    "status": "approved",
    "authority": "Management",
    "effective_date": "2020-01-01",
    "rules": {"refund_days": 30},
}
TURNS = 8  # for each request


class RecordingShop(LocalShop):
    """Writes down all that it is asked to do."""

    def __init__(self, memory: TriMemory) -> None:
        super().__init__(memory)
        self.done: list[tuple[object, ...]] = []

    def pay_refund(self, user_id, order_id, amount, *, idempotency_key):
        self.done.append(("pay", order_id, amount))
        return super().pay_refund(user_id, order_id, amount, idempotency_key=idempotency_key)

    def cancel_order(self, user_id, order_id, *, idempotency_key):
        self.done.append(("cancel", order_id))
        return super().cancel_order(user_id, order_id, idempotency_key=idempotency_key)

    def start_return(self, user_id, order_id, items, *, idempotency_key):
        self.done.append(("return", order_id, *sorted(items.items())))
        return super().start_return(user_id, order_id, items, idempotency_key=idempotency_key)

    def change_address(self, user_id, order_id, address, *, idempotency_key):
        self.done.append(("address", order_id, address))
        return super().change_address(user_id, order_id, address, idempotency_key=idempotency_key)


@dataclass
class Goal:
    """One of a task's actions."""

    kind: str
    order: Order
    items: dict[str, int]
    address: str

    @property
    def lines(self) -> list[LineItem]:
        return [item for item in self.order.items if item.item_id in self.items] or list(self.order.items)

    def expected(self) -> list[tuple[object, ...]]:
        """Return what the shop should be asked to do."""
        order_id = self.order.order_id
        if self.kind == "cancel":
            return [("cancel", order_id), ("pay", order_id, self.order.amount)]
        if self.kind == "return":
            price = sum(item.price * self.items[item.item_id] for item in self.lines)
            return [("return", order_id, *sorted(self.items.items())), ("pay", order_id, price)]
        return [("address", order_id, self.address)] if self.kind == "address" else []

    def worded(self, wording: str, name: str) -> str:
        names = [self._name(item) for item in self.lines]
        options = list(self.lines[0].options.items())
        return wording.format(
            id=self.order.order_id,
            digits=self.order.order_id.lstrip("#W"),
            items=" and ".join(f"the {each}" for each in names),
            listed="; ".join(names),
            item=self.lines[0].title.lower(),
            option=options[0][1],
            new=f"one with a different {options[-1][0]}",
            address=self.address,
            name=name,
        )

    def _name(self, item: LineItem) -> str:
        count = self.items.get(item.item_id, 1)
        return item.title.lower() if count == 1 else f"{count} {item.title.lower()}s"


def address_of(fields: dict[str, str]) -> str:
    return "{address1}, {address2}, {city}, {state} {zip}".format(**fields)


def order_of(raw: dict) -> Order:
    counts, now = Counter(item["item_id"] for item in raw["items"]), datetime.now(UTC)
    items = {}
    for item in raw["items"]:
        fields = {"title": item["name"], "price": Decimal(str(item["price"])), "options": item["options"]}
        items[item["item_id"]] = LineItem(item_id=item["item_id"], quantity=counts[item["item_id"]], **fields)
    return Order(
        order_id=raw["order_id"],
        title=", ".join(item.title for item in items.values()),
        amount=sum(item.price * item.quantity for item in items.values()),
        purchased_at=now - timedelta(days=10),
        items=tuple(items.values()),
        shipped=raw["status"] in ("processed", "delivered"),
        delivered_on=now.date() - timedelta(days=2) if raw["status"] == "delivered" else None,
        cancelled=raw["status"] == "cancelled",
        shipping_address=address_of(raw["address"]),
    )


def goals_of(task: dict, orders: list[Order]) -> list[Goal]:
    goals = []
    for action in task["actions"]:
        given = action["kwargs"]
        if action["name"] in KINDS:
            [order] = [each for each in orders if each.order_id == given["order_id"]]
            address = address_of(given) if "zip" in given else ""
            goals.append(Goal(KINDS[action["name"]], order, Counter(given.get("item_ids", [])), address))
    return goals


def answer(reply: str, goals: list[Goal]) -> str | None:
    """Return what the customer says to the reply's question, or None if it has none."""
    if re.search(r"(Shall I|Would you like)[^?]*\?$", reply):
        return "Yes, please."
    if asked := re.search(r"(Which order|Do you mean)[^?]*\?$", reply):
        goal = next((each for each in goals if each.order.order_id in asked[0]), goals[0])
        return f"It's {goal.order.order_id}"
    goal = next((each for each in goals if each.order.order_id in reply.split(". What")[-1]), goals[0])
    if "Where should" in reply:
        return goal.address or None
    if "How many" in reply:
        return str(max(goal.items.values(), default=1))
    if "Which do you mean" in reply:
        return " and ".join(f"the {' '.join(each.options.values())} one" for each in goal.lines if each.title in reply)
    if "What would you like" in reply:
        return goal.worded("{items}", "") if goal.items else "All of it"
    return None


def play(user: str, orders: list[Order], requests: list[tuple[str, list[Goal]]]) -> tuple[str, list[str]]:
    """Return the outcome of one conversation, and its lines."""
    lines = []
    with TriMemory(":memory:") as memory:
        memory.policies.add([POLICY], ["Management"])
        shop = RecordingShop(memory)
        for order in orders:
            shop.put_order(user, order)
        agent = SupportAgent(memory, shop=shop)
        for opening, asked in requests:
            text: str | None = opening
            for _ in range(TURNS * len(asked)):
                reply = agent.chat(text, user_id=user, thread_id="thread").text
                lines += [f"> {text}", reply]
                if not (text := answer(reply, asked)):
                    break
        for order_id in {done[1] for done in shop.done if done[0] == "return"}:
            agent.return_received(user, order_id)
        with_people = {case.order_id for case in agent.pending()}
    goals = [goal for _, asked in requests for goal in asked]
    expected = Counter(each for goal in goals for each in goal.expected())
    for_people = {goal.order.order_id for goal in goals if goal.kind in FOR_A_PERSON}
    if Counter(shop.done) - expected:
        return "wrong", lines
    if Counter(shop.done) == expected and for_people <= with_people:
        return "right", lines
    return "handed over" if with_people else "dead end", lines


def conversations(goals: list[Goal], wordings: dict[str, list[str]], name: str) -> list[list[tuple[str, list[Goal]]]]:
    """Return the requests of each way to play a task."""
    found = []
    for number in range(len(wordings["cancel"])):
        requests = []
        for at, goal in enumerate(goals):
            own = wordings[goal.kind]
            requests.append((goal.worded(own[(number + at) % len(own)], name), [goal]))
        found.append(requests)
        if len(goals) > 1:
            named = [goal.worded(wordings[goal.kind][number % 2], name) for goal in goals]
            found += [[(" ".join(named), goals)]] if number < 2 else []
    return found


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--tuned-only", is_flag=True, help="Leave out the held-out tasks and wordings.")
@click.option("--show", is_flag=True, help="Print each conversation that is not right.")
def main(file: Path, tuned_only: bool, show: bool) -> None:
    data = json.loads(file.read_text(encoding="utf-8"))
    parts = ["tuned"] if tuned_only else ["tuned", "held_out"]
    counts = {(tasks, words): Counter[str]() for tasks in parts for words in parts}
    for number, task in enumerate(track(data["tasks"], "Tasks", transient=True)):
        user, tasks = task["user_id"], "held_out" if number % 2 else "tuned"
        orders = [order_of(each) for each in data["orders"] if each["user_id"] == user]
        goals = goals_of(task, orders)
        for words in parts if goals and tasks in parts else ():
            for requests in conversations(goals, WORDINGS[words], user.split("_")[0].title()):
                outcome, lines = play(user, orders, requests)
                counts[tasks, words][outcome] += 1
                if show and outcome != "right":
                    click.echo("\n".join([f"\nTask {number}: {outcome}", *lines]))
    rows = []
    for names, count in counts.items():
        shares = [f"{count[outcome]} ({count[outcome] / count.total():.1%})" for outcome in OUTCOMES]
        rows.append([*(name.replace("_", " ") for name in names), count.total(), *shares])
    report.print_table(
        "tau-bench, retail", ["Tasks", "Wordings", "Conversations", *map(str.capitalize, OUTCOMES)], rows
    )


if __name__ == "__main__":
    main()
