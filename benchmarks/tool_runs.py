"""Runs of agents that use tools: tau-bench's recorded ones, and model-written ones of four other kinds.

A written run looks something up, does unrelated work until that has left any small window, and then makes a call that
needs it. Each takes a seed, so its values and the place of the needed one differ from run to run.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from random import Random
from typing import NamedTuple

import click
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages

_VALUE = re.compile(r"(?=.*\d)[\w-]{6,}")
_NOUNS = "invoice ledger session cache quota tenant report webhook upload coupon audit locale queue token batch".split()
_VERBS = "load parse merge render verify rotate flush resolve export retry".split()
_GOODS = "kettle lamp backpack headphones blender tent keyboard jacket monitor skillet drone scarf".split()
_CITIES = "Lisbon Osaka Denver Nairobi Tallinn Quito Perth Leeds Pune Lyon Accra Bergen Austin Cork Graz Hue".split()


class Run(NamedTuple):
    messages: list[BaseMessage]
    needs: Mapping[int, list[str]]  # by the index of a reply, the values that its calls take from the history


def text_of(message: BaseMessage) -> str:
    """Return the message's text, with the arguments of its calls."""
    arguments = [json.dumps(call["args"], ensure_ascii=False) for call in getattr(message, "tool_calls", ())]
    return " ".join([message.text, *arguments])


def tau_bench(path: Path) -> list[Run]:
    """Read lists of messages in OpenAI's format, or the publishers' files, which have each under "traj"."""
    try:
        recorded = [each["traj"] if isinstance(each, dict) else each for each in json.loads(path.read_bytes())]
        runs = [convert_to_messages([each for each in run if each["role"] != "system"]) for run in recorded]
    except (KeyError, TypeError, ValueError) as error:
        raise click.ClickException(f"{path} does not hold tau-bench's trajectories: {error!r}") from error
    return [Run(messages, _needs(messages)) for messages in runs]


def _needs(messages: list[BaseMessage]) -> dict[int, list[str]]:
    needs, history = {}, ""
    for index, message in enumerate(messages):
        strings = _strings([call["args"] for call in getattr(message, "tool_calls", ())])
        if values := [value for value in strings if _VALUE.fullmatch(value) and value in history]:
            needs[index] = values
        history += f"\n{text_of(message)}"
    return needs


def _strings(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [each for part in (value.values() if isinstance(value, dict) else value) for each in _strings(part)]
    return [value] if isinstance(value, str) else []


class _Script:
    """Writes a run down, a message at a time."""

    def __init__(self, request: str) -> None:
        self.run = Run([HumanMessage(request)], {})

    def call(self, tool: str, arguments: dict, result: str, needs: list[str] | None = None) -> None:
        messages = self.run.messages
        if needs:
            self.run.needs[len(messages)] = needs
        call = {"name": tool, "args": arguments, "id": f"call_{len(messages)}"}
        messages += [AIMessage("", tool_calls=[call]), ToolMessage(result, tool_call_id=call["id"])]

    def talk(self, reply: str, answer: str) -> None:
        self.run.messages.extend([AIMessage(reply), HumanMessage(answer)])


def orders(seed: int) -> Run:
    """Ids in indented JSON. The customer names an item in words, and ends with a bare yes."""
    random = Random(seed)
    goods = random.sample(_GOODS, 12)
    customer, card = f"cus_{random.getrandbits(40):x}", f"pm_{random.getrandbits(40):x}"
    script = _Script("Hello, something that I bought from you has broken. I am mika@example.com.")
    account = {"customer": customer, "tier": "gold", "wallet": [{"method": card, "brand": "visa", "default": True}]}
    script.call("find_customer", {"email": "mika@example.com"}, json.dumps(account, indent=2))
    bought = []
    for page in range(6):
        order = {"order": f"ORD-{random.randrange(10**6, 10**7)}", "state": "delivered", "lines": []}
        for name in goods[2 * page : 2 * page + 2]:
            line = {"title": name, "sku": f"SKU{random.randrange(10**7, 10**8)}", "cents": random.randrange(900, 30000)}
            order["lines"].append(line)
            bought.append((name, order["order"], line["sku"]))
        order["tracking"] = [
            {"at": f"2026-03-{day:02}T{random.randrange(24):02}:15:00Z", "depot": city, "event": "scanned in transit"}
            for day, city in enumerate(random.sample(_CITIES, 14), 1 + page)
        ]
        script.call("list_orders", {"page": page}, json.dumps(order, indent=2))
    name, order_id, sku = random.choice(bought[:8])
    script.talk("I see six orders. Which item has broken?", f"The {name}.")
    script.talk("I am sorry to hear it. Shall I refund it to your usual card?", "Yes, go ahead.")
    needs = [customer, order_id, sku, card]
    script.call("refund", dict(zip(("customer", "order", "sku", "method"), needs, strict=True)), "Refunded.", needs)
    return script.run


def coding(seed: int) -> Run:
    """A path and a line number from a traceback, after a listing and many other files."""
    random = Random(seed)
    paths = [f"src/{folder}/{name}.py" for folder in random.sample(_NOUNS, 5) for name in random.sample(_NOUNS, 8)]
    script = _Script("The nightly job crashes. Find out why, and fix it without touching the tests.")
    script.call("shell", {"command": "git ls-files"}, "\n".join(paths))
    *others, faulty = random.sample(paths, 11)
    line, test = random.randrange(100, 900), f"test_{random.choice(_VERBS)}_keeps_{random.choice(_NOUNS)}_order"
    passed = [f"tests/test_{noun}.py {'.' * random.randrange(3, 30)}" for noun in _NOUNS]
    failure = [
        "Traceback (most recent call last):",
        f'  File "{faulty}", line {line}, in {random.choice(_VERBS)}_all',
        "    total += row.amount",
        "TypeError: unsupported operand type(s) for +=: 'int' and 'NoneType'",
        f"FAILED tests/test_nightly.py::{test} - TypeError",
    ]
    script.call("shell", {"command": "pytest"}, "\n".join([*passed, *failure, "1 failed, 212 passed in 9.41s"]))
    for path in others:
        script.call("read_file", {"path": path}, _source(random))
    edit = {"path": faulty, "line": line, "text": "    total += row.amount or 0"}
    script.call("edit_file", edit, "Edited.", [f'{faulty}", line {line}'])
    script.call("shell", {"command": f"pytest -k {test}"}, "1 passed", [test])
    return script.run


def _source(random: Random) -> str:
    lines = []
    for _ in range(9):
        verb, noun, other = random.choice(_VERBS), *random.sample(_NOUNS, 2)
        lines += [f"def {verb}_{noun}({other}, limit={random.randrange(500)}):", f'    """Look at each {noun}."""']
        lines += [f"    rows = store.{random.choice(_VERBS)}_{other}({other}.key)", "    return rows[:limit]", ""]
    return "\n".join(f"{number:4}\t{line}" for number, line in enumerate(lines, 1))


def tables(seed: int) -> Run:
    """Figures from two rows of padded tables, which the user asks for after several more queries."""
    random = Random(seed)
    script = _Script("Pull last year's numbers for each of our shops, one measure at a time.")
    figures = {}
    measures = random.sample(["revenue", "payroll", "rent", "refunds", "marketing", "freight", "energy", "repairs"], 8)
    for measure in measures:
        rows = [f"| {'shop':12} | {'first half':>14} | {'second half':>14} | {measure + ' total':>18} |"]
        for city in _CITIES:
            first, second = random.uniform(1e4, 9e5), random.uniform(1e4, 9e5)
            figures[measure, city] = f"{first + second:,.2f}"
            rows.append(f"| {city:12} | {first:14,.2f} | {second:14,.2f} | {figures[measure, city]:>18} |")
        script.call("sql", {"query": f"SELECT * FROM yearly_{measure}"}, "\n".join(rows))
    for measure in measures:
        script.call("sql", {"query": f"EXPLAIN yearly_{measure}"}, "Seq Scan, then Sort, then Aggregate.\n" * 30)
    city, (one, other) = random.choice(_CITIES), random.sample(measures[:6], 2)
    script.talk("I have all eight measures.", f"What is {one} as a share of {other} in {city}?")
    needs = [figures[one, city], figures[other, city]]
    script.call("calculate", {"expression": " / ".join(needs)}, "0.5", needs)
    return script.run


def operations(seed: int) -> Run:
    """A name in plain command output and an id in the user's words, under pages of logs that are full of other ids."""
    random = Random(seed)
    services = random.sample(_NOUNS, 10)
    pods = {service: f"{service}-{random.getrandbits(36):x}" for service in services}
    sick, ticket = random.choice(services), f"INC-{random.randrange(10**4, 10**5)}"
    script = _Script(f"Customers see errors since noon. This is incident {ticket}, so please look into it.")
    rows = [f"{pod:28}{'CrashLoopBackOff' if name == sick else 'Running':20}3d4h" for name, pod in pods.items()]
    script.call("kubectl", {"args": "get pods"}, "\n".join([f"{'NAME':28}{'STATUS':20}AGE", *rows]))
    script.talk("One pod keeps crashing. I will read the gateway's logs first.", "OK.")
    for page in range(10):
        lines = [
            f"12:{page:02}:{second:02} INFO request={random.getrandbits(48):x} took {random.randrange(900)}ms"
            for second in range(40)
        ]
        script.call("logs", {"source": "gateway", "page": page}, "\n".join(lines))
    script.talk("The gateway is healthy. May I restart the one that crashes?", "Do it.")
    script.call("restart", {"pod": pods[sick], "ticket": ticket}, "Restarted.", [pods[sick], ticket])
    return script.run


KINDS = (orders, coding, tables, operations)
