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
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately

from benchmarks import encodings, locomo, recall, report
from langgraph_trimemory import TriMemory

BUDGET = 1024
MODES = ["stated", "implied"]
_LAST_TURNS = 16


def load(path: Path) -> tuple[list[list[str]], dict[str, list[locomo.Conversation]]]:
    """Return the filler, and for each mode a conversation for each user."""
    try:
        given = json.loads(path.read_bytes())
        filler = given["filler"]
        return filler, {mode: [conversation(filler, items, mode) for items in given["users"]] for mode in MODES}
    except (KeyError, TypeError, ValueError) as error:
        raise click.ClickException(f"{path} is not in the format that --help describes: {error!r}") from error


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


def found(question: locomo.Question, prompt: list[BaseMessage], budget: int) -> bool:
    """Return whether the prompt holds the preference, and is within the budget."""
    fits = count_tokens_approximately(prompt) <= budget
    return fits and any(question.answer in message.text for message in prompt)


def score(conversations: list[locomo.Conversation], method: recall.Method) -> float:
    hits = []
    for each in conversations:
        for question in each.questions:
            prompt, _ = method(each, [HumanMessage(question.text)])
            hits.append(found(question, prompt, BUDGET))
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
    filler, by_mode = load(data)
    methods = {
        "BM25": recall.baseline(BUDGET, recall.bm25),
        "One vector a message": recall.baseline(BUDGET, recall.one_vector),
        "TriMemoryChatModel": recall.wrapped(BUDGET),
    }
    with encodings.kept_in(cache):
        rows = [
            [name, *(f"{score(each, method):.2f}" for each in by_mode.values())] for name, method in methods.items()
        ]
        report.print_table(f"{BUDGET:,} tokens", ["", *MODES], rows)
        click.echo(f"\nNotes in the filler's {len(filler)} user messages: {dict(notes_in(filler))}")


if __name__ == "__main__":
    main()
