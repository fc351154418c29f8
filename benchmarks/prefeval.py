"""Whether a preference from long ago reaches a request that does not name it: PrefEval (CC BY-NC 4.0), in 1,024 tokens.

A user's history is the filler's turns, with the user's items spread evenly through all but the last 16. DATA is JSON
with `filler`, a list of pairs of texts, and `users`, each a list of items with a `question`, a `preference`, its
`turns`, and the sentences `stated_evidence` and `implied_evidence`.
"""

import json
from collections import Counter
from pathlib import Path
from statistics import mean

import click
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately

from benchmarks import encodings, locomo, recall, report
from langgraph_trimemory import TriMemory

BUDGET = 1024
MODES = ["stated", "implied"]
_LAST_TURNS = 16


def conversation(filler: list[list[str]], items: list[dict], mode: str) -> locomo.Conversation:
    places = {number * (len(filler) - _LAST_TURNS) // len(items): item for number, item in enumerate(items)}
    turns = []
    for place, turn in enumerate(filler):
        if item := places.get(place):
            turns += [[item["preference"], "Noted."]] if mode == "stated" else item["turns"]
        turns.append(turn)
    history = [message for said, reply in turns for message in (HumanMessage(said), AIMessage(reply))]
    questions = [locomo.Question(item["question"], item[f"{mode}_evidence"], mode, []) for item in items]
    return locomo.Conversation(history, questions)


def score(conversations: list[locomo.Conversation], method: recall.Method) -> float:
    hits = []
    for each in conversations:
        for question in each.questions:
            prompt, _ = method(each, [HumanMessage(question.text)])
            fits = count_tokens_approximately(prompt) <= BUDGET
            hits.append(fits and any(question.answer in message.text for message in prompt))
    return mean(hits)


def notes_in(filler: list[list[str]]) -> Counter:
    """The filler is real people's chats, in which there is next to nothing to note."""
    with TriMemory(":memory:") as memory:
        memory.sessions.append("filler", [HumanMessage(said) for said, _ in filler], user_id="u")
        return Counter(note.kind for note in memory.notes.list("u"))


@click.command(help=__doc__)
@locomo.data_argument
@encodings.cache_option
def main(data: Path, cache: Path | None) -> None:
    try:
        given = json.loads(data.read_bytes())
        by_mode = [[conversation(given["filler"], items, mode) for items in given["users"]] for mode in MODES]
    except (KeyError, TypeError, ValueError) as error:
        raise click.ClickException(f"{data} is not in the format that --help describes: {error!r}") from error
    methods = {
        "BM25": recall.baseline(BUDGET, recall.bm25),
        "One vector a message": recall.baseline(BUDGET, recall.one_vector),
        "TriMemoryChatModel": recall.wrapped(BUDGET),
    }
    with encodings.kept_in(cache):
        rows = [[name, *(f"{score(each, method):.2f}" for each in by_mode)] for name, method in methods.items()]
        report.print_table(f"{BUDGET:,} tokens", ["", *MODES], rows)
        click.echo(f"\nNotes in the filler's {len(given['filler'])} user messages: {dict(notes_in(given['filler']))}")


if __name__ == "__main__":
    main()
