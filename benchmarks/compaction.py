"""Whether the next tool call has all its values in the prompt, beside LangChain's two ways to shorten a history.

DATA is tau-bench's recorded runs. Each call whose history is over the budget counts. A value is present if one of its
earlier mentions is in the prompt with 20 letters or digits on either side, and a prompt over the budget scores 0.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from uuid import uuid4

import click
from langchain.agents.middleware import ClearToolUsesEdit
from langchain_core.messages import BaseMessage, trim_messages
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, ChatResult

from benchmarks import locomo, report, tool_runs
from benchmarks.spy import Spy
from benchmarks.tool_runs import Run, text_of
from langgraph_trimemory import TriMemory, TriMemoryChatModel

CONTEXT = 20
SEEDS = 10

Prompts = Iterator[tuple[int, list[BaseMessage]]]  # each with the index of the reply that it is for
Method = Callable[[Run, int], Prompts]


class Actor(Spy):
    """Gives the reply that the run has next."""

    line: BaseMessage | None = None

    def _generate(self, messages, stop=None, run_manager=None, **kwargs) -> ChatResult:
        self.prompt = messages
        return ChatResult(generations=[ChatGeneration(message=self.line.model_copy(deep=True))])


def scored_calls(run: Run, budget: int) -> list[int]:
    return [index for index in run.needs if count_tokens_approximately(run.messages[:index]) > budget]


def at_once(run: Run, budget: int) -> Prompts:
    """Send each history whole, with no record of an earlier prompt."""
    for index in scored_calls(run, budget):
        TriMemoryChatModel(spy := Spy(), token_budget=budget).invoke(run.messages[:index])
        yield index, spy.prompt


def step_by_step(run: Run, budget: int, memory: TriMemory | None = None) -> Prompts:
    """Play the run from its start, as an agent does, so that each prompt grows from the one before."""
    actor, history, scored = Actor(), [], scored_calls(run, budget)
    model = TriMemoryChatModel(actor, token_budget=budget, memory=memory)
    config = {"configurable": {"thread_id": str(uuid4()), "user_id": str(uuid4())}}
    for index, message in enumerate(run.messages[: max(scored, default=-1) + 1]):
        actor.line = message
        history.append(model.invoke(history, config) if message.type == "ai" else message)
        if index in scored:
            yield index, actor.prompt


def with_memory(run: Run, budget: int) -> Prompts:
    with TriMemory(":memory:") as memory:
        yield from step_by_step(run, budget, memory)


def trimmed(run: Run, budget: int) -> Prompts:
    for index in scored_calls(run, budget):
        yield index, trim_messages(run.messages[:index], max_tokens=budget, token_counter=count_tokens_approximately)


def edited(run: Run, budget: int, keep: int) -> Prompts:
    """Apply the edit that `ContextEditingMiddleware` makes, which clears all results but the last `keep`."""
    for index in scored_calls(run, budget):
        prompt = [message.model_copy(deep=True) for message in run.messages[:index]]
        ClearToolUsesEdit(trigger=budget, keep=keep).apply(prompt, count_tokens=count_tokens_approximately)
        yield index, prompt


METHODS: dict[str, Method] = {
    "Ours, the history at once": at_once,
    "Ours, step by step": step_by_step,
    "The same, with `memory`": with_memory,
    "`trim_messages`": trimmed,
    "`ContextEditingMiddleware`": partial(edited, keep=3),
    "The same, with `keep=1`": partial(edited, keep=1),
}


def letters(text: str) -> str:
    return re.sub(r"\W", "", text)


def missing(values: Sequence[str], history: Sequence[BaseMessage], prompt: Sequence[BaseMessage]) -> list[str]:
    """Return the values of which the prompt has no mention in its context."""
    sent = letters("".join(map(text_of, prompt)))
    texts = [letters(text_of(message)) for message in history]

    def is_present(value: str) -> bool:
        mentions = ((text, found) for text in texts for found in re.finditer(letters(value), text))
        return any(text[max(found.start() - CONTEXT, 0) : found.end() + CONTEXT] in sent for text, found in mentions)

    return [value for value in values if not is_present(value)]


def score(runs: Sequence[Run], method: Method, budget: int) -> float:
    """Return the share of the calls that have all their values, in a prompt within the budget."""
    hits = []
    for run in runs:
        for index, prompt in method(run, budget):
            fits = count_tokens_approximately(prompt) <= budget
            hits.append(fits and not missing(run.needs[index], run.messages[:index], prompt))
    return sum(hits) / len(hits)


@click.command(help=__doc__)
@locomo.data_argument
@click.option("--budget", "budgets", multiple=True, type=int, default=[2048, 4096], show_default=True)
def main(data: Path, budgets: Sequence[int]) -> None:
    sets = {"tau-bench": tool_runs.tau_bench(data)}
    sets |= {kind.__name__: [kind(seed) for seed in range(SEEDS)] for kind in tool_runs.KINDS}
    for budget in budgets:
        calls = {name: sum(len(scored_calls(run, budget)) for run in runs) for name, runs in sets.items()}
        names = [name for name in sets if calls[name]]
        rows = [
            [label, *(f"{score(sets[name], method, budget):.2f}" for name in names)]
            for label, method in METHODS.items()
        ]
        report.print_table(f"{budget:,} tokens", ["", *names], [*rows, ["Calls", *(calls[name] for name in names)]])


if __name__ == "__main__":
    main()
