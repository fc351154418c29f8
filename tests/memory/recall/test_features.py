"""A ranking is its table of features and the weights, and the benchmark drops one of them at a time."""

import numpy as np
import pytest
from langchain_core.messages import AIMessage, HumanMessage

from benchmarks import features, locomo, recall
from langgraph_trimemory.memory.log.passages import passage_of
from langgraph_trimemory.memory.recall.conversation import Conversation
from langgraph_trimemory.memory.recall.recall import recall as rank
from langgraph_trimemory.search.features import WEIGHTS, weigh
from tests import ROOT
from tests.chat.test_prompt import ask, fact, small_talk

DOG = "What is my dog called?"


def ranking(history, question):
    passages = [passage_of(message) for message in [*history, HumanMessage(question)]]
    return rank(None, recall.chosen_retriever(), Conversation(passages, [None] * len(passages), len(history)))


@pytest.mark.parametrize(
    "question", [DOG, "Are you sure?", "What was the link?", "What keeps coming up?", "What did we discuss in March?"]
)
def test_the_order_is_that_of_the_weighted_features(question):
    history = [*fact("My dog is called Biscotti", "2026-03-04"), *fact("The link is example.org/z9."), *small_talk(60)]
    found = ranking([*history, HumanMessage(DOG), AIMessage("Beats me.")], question)
    order, count = found.selected.order, len(found.archive.index)
    assert len(order) > 1
    assert (np.diff(weigh(found.selected.features, count)[order]) < 1e-4).all()
    assert weigh(found.scored.features, count)[order] == pytest.approx(found.scored.scores[order], abs=1e-4)


def test_of_the_like_things_of_one_month_that_of_the_named_day_comes_first():
    dinners = {1: "soup", 7: "pasta", 13: "rice", 19: "salad", 25: "curry"}
    history = []
    for day, dish in dinners.items():
        history += [*small_talk(20, day), *fact(f"I had {dish} for dinner", f"2025-07-{day:02}")]
    for day, dish in dinners.items():
        _, report = ask([*history, *small_talk(40)], f"What did I have for dinner on {day} July?")
        assert dish in report["recalled"][0]


def test_the_benchmark_sees_what_a_feature_earns_and_leaves_the_weights_as_they_were():
    answer = HumanMessage("The second, in the end")
    history = [*small_talk(100), AIMessage("Which of the two sofas did you order?"), answer, *small_talk(201, 1)[1:]]
    conversation = locomo.Conversation(history, [locomo.Question("Which sofa did I order?", "", 4, [answer])])
    before = dict(WEIGHTS)
    results = features.measure(features.Task([conversation], recall.found, 200), ["tokens", "after_match", "month"])
    assert results[0].score == 1
    assert (features.cell(results, "after_match"), features.cell(results, "month")) == ("-1.000", "")
    assert before == WEIGHTS


def test_the_docs_give_every_feature_with_its_weight():
    page = (ROOT / "docs/benchmarks.md").read_text()
    assert [name for name, weight in WEIGHTS.items() if f"| `{name}` | {weight:g} |" not in page] == []
