"""What `embeddings=` earns: the share of LoCoMo's evidence in the prompt, without them and with a local model's.

Each conversation is one thread of a user's, and each question is asked in a new one. The last column counts the hits
of `memory.search` for questions that have nothing to do with any conversation.
"""

from functools import lru_cache
from pathlib import Path
from statistics import mean
from unittest import mock

import click
from langchain_core.embeddings import Embeddings

from benchmarks import locomo, recall, report
from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel
from langgraph_trimemory.search.features import WEIGHTS

BUDGET = 1024
UNRELATED = [
    "How do quarks bind?",
    "What is the capital of Mongolia?",
    "Convert 30 psi to bar.",
    "Why does this SQL join return duplicates?",
    "When was the Treaty of Westphalia signed?",
]


class Local(Embeddings):
    """A Hugging Face encoder with mean pooling. E5's models want to be told which side a text is on."""

    def __init__(self, model: str) -> None:
        from langgraph_trimemory.engine.torch_encoder import load_torch_encoder

        self.model, self._embed = model, lru_cache(None)(load_torch_encoder(model).embed)
        self._query, self._passage = ("query: ", "passage: ") if "e5" in model else ("", "")

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._embed(tuple(self._passage + text for text in texts)).tolist()

    def embed_query(self, text: str) -> list[float]:
        return self._embed((self._query + text,))[0].tolist()


def measure(conversations: list[locomo.Conversation], embeddings: Embeddings | None, weights: list[float]) -> list:
    """Return the mean score under each of these weights of the feature, and the mean number of stray hits."""
    scores, strays = {weight: [] for weight in weights}, []
    for conversation in conversations:
        with TriMemory(":memory:", embeddings=embeddings) as memory:
            memory.sessions.append("past", conversation.history, user_id="u")
            memory.catch_up()
            model = TriMemoryChatModel(spy := Spy(), memory=memory, record=False, token_budget=BUDGET)
            for weight in weights:
                with mock.patch.dict(WEIGHTS, embedding=weight):
                    for question in conversation.questions:
                        model.invoke(question.text, {"configurable": {"user_id": "u"}})
                        scores[weight].append(recall.found(question, spy.prompt, BUDGET))
            strays += [len(memory.search("u", question)) for question in UNRELATED]
    return [*(f"{mean(theirs):.3f}" for theirs in scores.values()), f"{mean(strays):.1f}"]


@click.command(help=__doc__)
@locomo.data_argument
@click.argument("models", nargs=-1, required=True)
@click.option("--weight", "weights", type=float, multiple=True, help="Try these weights of the feature.")
def main(data: Path, models: tuple[str, ...], weights: tuple[float, ...]) -> None:
    conversations, tried = locomo.load(data), list(weights) or [WEIGHTS["embedding"]]
    without, strays = measure(conversations, None, [0])
    rows = [["None", *[without] * len(tried), strays]]
    rows += [[name, *measure(conversations, Local(name), tried)] for name in models]
    report.print_table(f"LoCoMo, {BUDGET:,} tokens", ["Embeddings", *map(str, tried), "Stray hits"], rows)


if __name__ == "__main__":
    main()
