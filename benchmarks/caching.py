"""Rejected requests, cache reads and billed input, beside a plain agent with caching.

Both agents run on real clients, against loopback mocks of the providers' documented rules, with thinking on. Ours has
`memory` and the default budget. DATA is LoCoMo, whose turns the user and the model take in order.
"""

import json
import tempfile
from contextlib import ExitStack
from itertools import accumulate, product
from pathlib import Path
from random import Random

import click
from langchain.agents import create_agent
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import HumanMessage, RemoveMessage
from langchain_core.tools import tool

from benchmarks import generated, locomo, report
from langgraph_trimemory import TriMemory, TriMemoryMiddleware
from tests.providers import PROVIDERS

TURNS, FROM_TURN, STEPS = 300, 100, 60
RESTART, EDIT, TWO_WORKERS = 120, 180, 220  # the turns at which those happen, or begin
SYSTEM = "You are a friend who listens well and remembers what you are told."
CONFIG = {"configurable": {"thread_id": "t", "user_id": "u"}, "recursion_limit": 1000}


def agent_on(provider, memory: TriMemory, ours: bool, tools=()):
    middleware = [AnthropicPromptCachingMiddleware(unsupported_model_behavior="ignore")]
    middleware += [TriMemoryMiddleware(memory=memory)] if ours else []
    return create_agent(
        provider.llm, tools, system_prompt=SYSTEM, middleware=middleware, checkpointer=memory.checkpointer
    )


def chat(name: str, texts: list[str], ours: bool, **client):
    with tempfile.TemporaryDirectory() as folder, PROVIDERS[name](**client) as provider, ExitStack() as stack:

        def worker():
            return agent_on(provider, stack.enter_context(TriMemory(Path(folder, "a.db"))), ours)

        workers, messages = [worker()], []
        for turn in range(TURNS):
            if turn == RESTART:
                workers = [worker()]
            if turn == TWO_WORKERS:
                workers.append(worker())
            undone = [RemoveMessage(message.id) for message in messages[-4:]] if turn == EDIT else []
            provider.script.append(texts[2 * turn + 1])
            given = {"messages": [*undone, HumanMessage(texts[2 * turn])]}
            messages = workers[turn % len(workers)].invoke(given, CONFIG)["messages"]
        return provider


def prose(random: Random, characters: int) -> str:
    return " ".join(f"{generated.line(random)}." for _ in range(characters // 20))[:characters]


def records(random: Random, characters: int) -> str:
    """Return JSON that is full of new ids, of which a compaction keeps as many as it may."""
    rows = []
    while len(json.dumps(rows)) < characters:
        rows.append({"id": f"note_{random.getrandbits(32):08x}", "text": generated.line(random)})
    return json.dumps(rows[:-1])


def tool_loop(name: str, characters: int, ours: bool, write=prose, **client):
    @tool
    def read_file(path: str) -> str:
        """Read a file."""
        return write(Random(path), characters)

    with TriMemory(":memory:") as memory, PROVIDERS[name](**client) as provider:
        provider.script += [[("read_file", {"path": f"notes/{step}.txt"})] for step in range(STEPS)]
        agent_on(provider, memory, ours, [read_file]).invoke({"messages": "Read all my notes, in order."}, CONFIG)
        return provider


def figures(provider, first: int = 0) -> list[str]:
    usage = provider.usage[first:]
    read = sum(each.cached for each in usage) / sum(each.input for each in usage)
    return [str(len(provider.rejected)), f"{read:.0%}", f"{sum(each.billed for each in usage) / len(usage):,.0f}"]


def break_even(ours: list[float], plain: list[float]) -> str:
    """The turn from which ours stays below."""
    last_above = max((turn for turn, (a, b) in enumerate(zip(ours, plain, strict=True), 1) if a >= b), default=0)
    return f"turn {last_above + 1}" if last_above < len(ours) else f"no turn up to {len(ours)}"


def smoothed(values: list[float], span: int = 20) -> list[float]:
    return [sum(values[max(end - span, 0) : end]) / min(end, span) for end in range(1, len(values) + 1)]


@click.command(help=__doc__)
@locomo.data_argument
@click.option("--provider", "name", default="claude", show_default=True, type=click.Choice(list(PROVIDERS)))
@click.option("--model", help="Such as claude-opus-4-6, which caches nothing under 4,096 tokens.")
@click.option("--reply-length", default=1, show_default=True, help="How many of LoCoMo's turns make one reply.")
@report.plot_option
def main(data: Path, name: str, model: str | None, reply_length: int, plot: Path | None) -> None:
    client = {"model": model} if model else {}
    longest_first = sorted(locomo.load(data), key=lambda conversation: -len(conversation.history))
    lines = [message.text for conversation in longest_first for message in conversation.history]
    texts = lines[: 2 * TURNS]
    for number in range(1, len(texts), 2):
        texts[number] = " ".join([texts[number], *Random(number).sample(lines, reply_length - 1)])
    ours, plain = (chat(name, texts, each, **client) for each in (True, False))
    rows = [[f"{TURNS} turns, from turn {FROM_TURN}", *figures(ours, FROM_TURN - 1), *figures(plain, FROM_TURN - 1)]]
    for write, characters in product((prose, records), (1000, 2000, 8000)):
        loops = (tool_loop(name, characters, each, write, **client) for each in (True, False))
        label = f"{STEPS} results of {characters:,} characters of {write.__name__}"
        rows.append([label, *(figure for loop in loops for figure in figures(loop))])
    header = ["", "Rejected", "From the cache", "Billed a call", "Plain: rejected", "From the cache", "Billed a call"]
    report.print_table(name, header, rows)

    billed = [[each.billed for each in provider.usage] for provider in (ours, plain)]
    click.echo(
        f"\nA turn costs less than with the whole history from {break_even(*map(smoothed, billed))} (mean of 20)."
    )
    click.echo(f"The whole thread does from {break_even(*(list(accumulate(each)) for each in billed))}.")
    if plot:
        with report.figure(plot) as (panel,):
            for label, each in zip(("TriMemoryMiddleware", "The whole history, cached"), billed, strict=True):
                panel.plot(range(1, TURNS + 1), smoothed(each), label=label)
            panel.set(xlabel="turn", ylabel="billed input tokens, mean of 20 turns", ylim=(0, None))
            panel.legend(frameon=False)


if __name__ == "__main__":
    main()
