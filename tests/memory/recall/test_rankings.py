"""What a few generated conversations recall is pinned, so that no change of ranking goes unnoticed.

After a change that is meant, and that the benchmarks bear out, write the file again with
`python -m tests.memory.recall.test_rankings`.
"""

import json
from pathlib import Path

import pytest

from benchmarks import generated, recall

PINNED = Path(__file__).with_name("rankings.json")
CASES = {
    "short messages": (generated.short_messages, "direct"),
    "a follow-up": (generated.short_messages, "follow-up"),
    "chinese": (generated.chinese, "direct"),
}


def rankings(kind, mode):
    """For each question, the ids of the first five messages recalled."""
    conversation, method = generated.conversation(kind, seed=7, turns=20), recall.wrapped(400)
    for _ in range(3):  # one call encodes only so much of what tools have written
        method(conversation, recall.ending(mode, conversation.questions, 0))
    ranked = {}
    for number, question in enumerate(conversation.questions):
        _, recalled = method(conversation, recall.ending(mode, conversation.questions, number))
        ranked[question.text] = recalled[:5]
    return ranked


@pytest.mark.parametrize("case", CASES)
def test_the_best_match_is_the_pinned_one_and_so_are_most_of_the_next(case):
    """Near ties further down may swap, as they do between two processors."""
    pinned, found = json.loads(PINNED.read_bytes())[case], rankings(*CASES[case])
    assert {question: ids[:1] for question, ids in found.items()} == {
        question: ids[:1] for question, ids in pinned.items()
    }
    shared = sum(len(set(found[question]) & set(ids)) for question, ids in pinned.items())
    assert shared >= 0.85 * sum(map(len, pinned.values()))


if __name__ == "__main__":
    PINNED.write_text(json.dumps({case: rankings(*how) for case, how in CASES.items()}, indent=1) + "\n")
