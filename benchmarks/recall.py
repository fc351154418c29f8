"""The share of LoCoMo's evidence that reaches the prompt, through TriMemoryChatModel and by three baselines.

A question scores the share of its evidence messages whose whole text is in the prompt, and 0 if the prompt is
over the budget. The baselines give 15% of the budget to the newest messages, and search with the last one.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import mean

import click
import numpy as np
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately
from rich.progress import track

from benchmarks import locomo, report
from benchmarks.spy import Spy
from langgraph_trimemory import TriMemoryChatModel
from langgraph_trimemory.memory.retrievers import Engine, default_encoder
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.text.bm25 import term_scores
from langgraph_trimemory.text.keywords import keywords

MODES = ["direct", "follow-up", "topic switch"]
# None of these is among the phrases that the gate is trained on.
SHRUGS = ["Hm, I can't say offhand.", "That one has slipped my mind.", "I'm drawing a blank.", "Beats me, honestly."]
NUDGES = [
    "Mind having another look?",
    "Surely you can do better.",
    "You sure? Go back and see.",
    "Please, one more go at it.",
    "Nothing at all on that?",
]

# From a history and the messages after it, the prompt, and the ids of what was recalled, best first.
Method = Callable[[locomo.Conversation, list[BaseMessage]], tuple[list[BaseMessage], list[str]]]


def ending(mode: str, questions: list[locomo.Question], index: int) -> list[BaseMessage]:
    question, shrug = HumanMessage(questions[index].text), AIMessage(SHRUGS[index % len(SHRUGS)])
    if mode == "follow-up":
        return [question, shrug, HumanMessage(NUDGES[index % len(NUDGES)])]
    other = HumanMessage(questions[(index + len(questions) // 2) % len(questions)].text)
    return [question] if mode == "direct" else [other, shrug, question]


def wrapped(budget: int, engine: Retriever | None = None) -> Method:
    model = TriMemoryChatModel(wrapped=(spy := Spy()), token_budget=budget, engine=engine)

    def method(conversation, tail):
        recalled = model.invoke(conversation.history + tail).response_metadata["trimemory"]["recalled"]
        return spy.prompt, recalled

    return method


def baseline(budget: int, scorer: Callable[[tuple[str, ...], str], np.ndarray] | None) -> Method:
    def method(conversation, tail):
        older, window = conversation.history + tail, []
        room, limit = budget, budget * (0.15 if scorer else 1)
        while (older and (cost := count_tokens_approximately(older[-1:])) <= limit - (budget - room)) or not window:
            window.insert(0, older.pop())
            room -= cost
        if not scorer:
            return window, [message.id for message in reversed(window)]
        lines = tuple(f"{message.name or message.type}: {message.text}" for message in conversation.history)
        order = [index for index in np.argsort(-scorer(lines, tail[-1].text)) if index < len(older)]
        ranked, text = [older[index] for index in order], ""
        for index in order[:200]:
            day = older[index].response_metadata.get("created_at", "")[:10]  # paid for once, as in our block
            line = f"{'' if day in text else day}\n{lines[index]}\n"
            text += line if len(text + line) <= 4 * (room - 5) else ""
        return [HumanMessage(text), *window], [message.id for message in ranked]

    return method


@cache
def _counts(texts: tuple[str, ...]) -> list[Counter]:
    return [Counter(keywords(text)) for text in texts]


def bm25(texts: tuple[str, ...], query: str) -> np.ndarray:
    lengths = np.array([counts.total() for counts in _counts(texts)])
    scores = np.zeros(len(texts))
    for term in set(keywords(query)):
        scores += term_scores([counts[term] for counts in _counts(texts)], lengths / lengths.mean(), len(texts))
    return scores


_embedded: dict[str, np.ndarray] = {}


@cache
def _vectors(texts: tuple[str, ...]) -> np.ndarray:
    new = [text for text in dict.fromkeys(texts) if text not in _embedded]
    _embedded.update(zip(new, default_encoder().embed(new), strict=True))
    return np.array([_embedded[text] for text in texts])


def one_vector(texts: tuple[str, ...], query: str) -> np.ndarray:
    return _vectors(texts) @ _vectors((query,))[0]


def chosen_retriever(encoder: str | None = None, gate: str | None = None) -> Retriever:
    """Return the default retriever, unless an encoder or a gate is named."""
    if not (encoder or gate):
        return Engine().retriever
    from langgraph_trimemory.engine import TriMemoryEngine

    return Engine(TriMemoryEngine.from_pretrained(encoder, gate=gate)).retriever


def fixed_mix(retriever: Retriever, window: float) -> Retriever:
    """Return the retriever with a gate that ignores the tokens."""
    bias = np.log([window, 1e-6, 1 - window], dtype=np.float32)
    return replace(retriever, gate=replace(retriever.gate, weight=0 * retriever.gate.weight, bias=bias))


def running(budget: int) -> Method:
    """Each question comes next in one thread, after the questions before it and what they recalled."""
    model, threads = TriMemoryChatModel(wrapped=(spy := Spy(reply=SHRUGS[0])), token_budget=budget), {}

    def method(conversation, tail):
        thread = threads.setdefault(id(conversation), list(conversation.history))
        thread += tail
        thread.append(model.invoke(thread))
        return spy.prompt, thread[-1].response_metadata["trimemory"]["recalled"]

    return method


def found(question: locomo.Question, prompt: list[BaseMessage], budget: int) -> float:
    """Return the share of the question's evidence that is whole in the prompt, or 0 if that is over the budget."""
    if count_tokens_approximately(prompt) > budget:
        return 0
    text = "\n".join(message.text for message in prompt)
    return mean(message.text in text for message in question.evidence)


def score(
    conversations: list[locomo.Conversation], method: Method, budget: int, mode: str
) -> list[tuple[int, float, float]]:
    """Return for each question its category, its score, and the share of its evidence among the first 10 recalled."""
    results = []
    for conversation in conversations:
        for index, question in enumerate(conversation.questions):
            prompt, recalled = method(conversation, ending(mode, conversation.questions, index))
            among_first = mean(message.id in recalled[:10] for message in question.evidence)
            results.append((question.category, found(question, prompt, budget), among_first))
    return results


def average(results: list[tuple[int, float, float]], column: int = 1, category: int | None = None) -> str:
    return f"{mean(row[column] for row in results if category in (None, row[0])):.3f}"


@click.command(help=__doc__)
@locomo.data_argument
@click.option("--full", is_flag=True, help="Add the other budgets, the categories and the ablation.")
@click.option("--encoder", help="Another encoder that has a gate.")
@click.option("--gate", help="A gate's file.")
@report.plot_option
def main(data: Path, full: bool, encoder: str | None, gate: str | None, plot: Path | None) -> None:
    conversations = locomo.load(data)
    engine = chosen_retriever(encoder, gate)
    methods = {
        "Newest messages": lambda budget: baseline(budget, None),
        "BM25": lambda budget: baseline(budget, bm25),
        "One vector a message": lambda budget: baseline(budget, one_vector),
        "TriMemoryChatModel": lambda budget: wrapped(budget, engine),
    }

    def by_mode(makers: dict[str, Callable[[int], Method]]) -> dict[str, list]:
        return {
            name: [score(conversations, make(2048), 2048, mode) for mode in MODES]
            for name, make in track(makers.items(), "Scoring", transient=True)
        }

    results = by_mode(methods)
    title = f"{sum(len(each.questions) for each in conversations)} questions, 2,048 tokens"
    rows = [[name, *map(average, modes), average(modes[0], 2)] for name, modes in results.items()]
    report.print_table(title, ["", *MODES, "direct, top 10"], rows)
    rows = [[f"{b:,}", average(score(conversations, running(b), b, "direct"))] for b in (2048, 8192)]
    report.print_table("Direct, in the middle of a running thread", ["Budget", "TriMemoryChatModel"], rows)
    if not (full or plot):
        return
    rows = [[name, *(average(modes[0], 1, kind) for kind in locomo.CATEGORIES)] for name, modes in results.items()]
    report.print_table("Direct, by category", ["", *locomo.CATEGORIES.values()], rows)
    budgets = [512, 1024, 2048, 4096]
    curves = {
        name: [average(results[name][0] if b == 2048 else score(conversations, make(b), b, "direct")) for b in budgets]
        for name, make in methods.items()
    }
    report.print_table("Direct, by budget", ["", *map(str, budgets)], [[name, *row] for name, row in curves.items()])
    engines = {
        "Without the archive": replace(engine, use_archive=False),
        "Without resonance": replace(engine, use_resonance=False),
        **{f"Fixed mix, window {share}": fixed_mix(engine, share) for share in (0.3, 0.5, 0.6, 0.7)},
    }
    ablation = by_mode({name: lambda budget, each=each: wrapped(budget, each) for name, each in engines.items()})
    report.print_table("Ablation", ["", *MODES], [[name, *map(average, modes)] for name, modes in ablation.items()])
    if plot:
        with report.figure(plot) as (panel,):
            for name, row in reversed(curves.items()):
                panel.plot(list(map(str, budgets)), list(map(float, row)), marker="o", label=name)
            panel.set(xlabel="tokens in the prompt", ylabel="share of LoCoMo's evidence", ylim=(0, 1))
            panel.legend(frameon=False, loc=(0.6, 0.22))


if __name__ == "__main__":
    main()
