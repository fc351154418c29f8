"""Whether a rule of work from long ago reaches a request for code: MemoryCode (arXiv 2502.13791), in 2,048 tokens.

A request is a hit if a sentence that states its rule is in the prompt. A rule that was changed *misleads* if
the prompt has only an outdated form. DATA is a JSON list of dialogues, each with `messages` of `role`, `date` and
`content`, and `questions` of `request` and the lists of sentences `evidence` and `outdated`.
"""

import json
import re
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import click
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately

from benchmarks import encodings, locomo, recall, report

BUDGET = 2048


class Request(NamedTuple):
    text: str
    evidence: list[str]
    outdated: list[str]


class Dialogue(NamedTuple):
    history: list[BaseMessage]
    requests: list[Request]


def load(path: Path) -> list[Dialogue]:
    try:
        return list(map(_dialogue, json.loads(path.read_bytes())))
    except (KeyError, TypeError, ValueError) as error:
        raise click.ClickException(f"{path} is not in the format that --help describes: {error!r}") from error


def _dialogue(given: dict) -> Dialogue:
    history = []
    for message in given["messages"]:
        kind = HumanMessage if message["role"] == "user" else AIMessage
        history.append(kind(message["content"], response_metadata={"created_at": message["date"]}))
    requests = [Request(each["request"], each["evidence"], each["outdated"]) for each in given["questions"]]
    return Dialogue(history, requests)


def holds(prompt: list[BaseMessage], sentences: list[str]) -> bool:
    """Return whether any of the sentences is in the prompt, by their letters, digits and underscores."""
    text = re.sub(r"\W", "", "".join(message.text for message in prompt))
    return any(re.sub(r"\W", "", sentence) in text for sentence in sentences)


def score(dialogues: list[Dialogue], method: recall.Method) -> tuple[float, float]:
    """Return the share of hits, and the share of the changed rules that mislead. A prompt over the budget is a miss."""
    hits, misled = [], []
    for dialogue in dialogues:
        conversation = locomo.Conversation(dialogue.history, [])
        for request in dialogue.requests:
            prompt, _ = method(conversation, [HumanMessage(request.text)])
            is_hit = holds(prompt, request.evidence) and count_tokens_approximately(prompt) <= BUDGET
            hits.append(is_hit)
            if request.outdated:
                misled.append(not is_hit and holds(prompt, request.outdated))
    return mean(hits), mean(misled or [0])


@click.command(help=__doc__)
@locomo.data_argument
@encodings.cache_option
def main(data: Path, cache: Path | None) -> None:
    dialogues = load(data)
    methods = {
        "BM25": recall.baseline(BUDGET, recall.bm25),
        "One vector a message": recall.baseline(BUDGET, recall.one_vector),
        "TriMemoryChatModel": recall.wrapped(BUDGET),
    }
    with encodings.kept_in(cache):
        rows = [[name, *(f"{share:.2f}" for share in score(dialogues, method))] for name, method in methods.items()]
    title = f"{sum(len(each.requests) for each in dialogues)} requests, {BUDGET:,} tokens"
    report.print_table(title, ["", "The rule is in the prompt", "Misled"], rows)


if __name__ == "__main__":
    main()
