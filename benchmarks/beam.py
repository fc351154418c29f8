"""The share of BEAM's evidence that reaches the prompt: long chats with an assistant (arXiv 2510.27246).

An evidence message is cut into slices of 50 letters and digits, and scores the share of them that are in the prompt,
where seven count as all. A prompt over the budget scores 0. DATA is a JSON list of chats, each with `messages`
of `id`, `role`, `date` and `content`, and `questions` of `kind`, `question` and the `evidence`'s ids.
"""

import json
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean

import click
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately

from benchmarks import encodings, locomo, recall, report

BUDGETS = [1024, 2048]
_SLICE, _ENOUGH = 50, 7


def load(path: Path) -> list[locomo.Conversation]:
    try:
        return list(map(_conversation, json.loads(path.read_bytes())))
    except (KeyError, TypeError, ValueError) as error:
        raise click.ClickException(f"{path} is not in the format that --help describes: {error!r}") from error


def _conversation(chat: dict) -> locomo.Conversation:
    messages = {
        each["id"]: (HumanMessage if each["role"] == "user" else AIMessage)(
            each["content"], id=str(each["id"]), response_metadata={"created_at": each["date"]}
        )
        for each in chat["messages"]
    }
    questions = [
        locomo.Question(each["question"], "", each["kind"], [messages[key] for key in each["evidence"]])
        for each in chat["questions"]
    ]
    return locomo.Conversation(list(messages.values()), questions)


def quoted_share(evidence: str, prompt: str) -> float:
    letters = _letters(evidence)
    slices = [letters[start : start + _SLICE] for start in range(0, len(letters), _SLICE)]
    return min(sum(each in prompt for each in slices) / min(len(slices), _ENOUGH), 1)


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text)


def found(question: locomo.Question, prompt: list[BaseMessage], budget: int) -> float:
    """Return the share of the question's evidence that the prompt quotes, or 0 if that is over the budget."""
    if count_tokens_approximately(prompt) > budget:
        return 0
    text = _letters("".join(message.text for message in prompt))
    return mean(quoted_share(message.text, text) for message in question.evidence)


def score(conversations: list[locomo.Conversation], method: recall.Method, budget: int) -> dict[str, float]:
    """Return the mean score over all questions, and for each kind."""
    scores = defaultdict(list)
    for conversation in conversations:
        for question in conversation.questions:
            prompt, _ = method(conversation, [HumanMessage(question.text)])
            share = found(question, prompt, budget)
            scores["all"].append(share)
            scores[question.category].append(share)
    return {kind: mean(shares) for kind, shares in scores.items()}


@click.command(help=__doc__)
@locomo.data_argument
@encodings.cache_option
def main(data: Path, cache: Path | None) -> None:
    conversations, engine = load(data), recall.chosen_retriever()
    methods = {
        "BM25": lambda budget: recall.baseline(budget, recall.bm25),
        "One vector a message": lambda budget: recall.baseline(budget, recall.one_vector),
        "TriMemoryChatModel": recall.wrapped,
        "Without resonance": lambda budget: recall.wrapped(budget, replace(engine, use_resonance=False)),
        "Without the archive": lambda budget: recall.wrapped(budget, replace(engine, use_archive=False)),
    }
    with encodings.kept_in(cache):
        for budget in BUDGETS:
            results = {name: score(conversations, make(budget), budget) for name, make in methods.items()}
            kinds = list(results["BM25"])
            rows = [[kind.replace("_", " "), *(f"{each[kind]:.3f}" for each in results.values())] for kind in kinds]
            report.print_table(f"{budget:,} tokens", ["", *results], rows)


if __name__ == "__main__":
    main()
