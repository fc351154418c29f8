from random import Random

import pytest

from langgraph_trimemory.text.phrases import Phrases


@pytest.mark.parametrize("count", [5, 500])
def test_it_finds_just_the_phrases_that_a_text_holds(count):
    random = Random(count)
    phrases = ["".join(random.choices("ab", k=random.randint(8, 20))) for _ in range(count)]
    finder = Phrases(phrases)
    for _ in range(50):
        text = "".join(random.choices(phrases, k=3))
        assert finder.found_in(text) == {phrase for phrase in phrases if phrase in text}
