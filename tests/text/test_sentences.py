"""Where a sentence ends. A rule that is cut in two says something else, so a doubt is settled for the longer one."""

from random import Random

import pytest

from langgraph_trimemory.text.sentences import own_spans, sentence_spans


@pytest.mark.parametrize(
    "sentences",
    [
        ["Use ISO dates, e.g. 2026-01-31, in reports.", "Thanks."],
        ["use metric, i.e. km and kg.", "im vegan.", "also never use tabs"],
        ["I work at Acme Inc. in St. Louis.", "My son J. R. is allergic to peanuts."],
        ["We deploy to the U.S. region first.", "Compare it vs. last year, in approx. 200 words."],
        ["Book nothing before 9 a.m. or after 5 p.m.", "Always ask Dr. Silva."],
        ["Check the error handling and\nthe logging,\n  and then the tests.", "Is that clear?"],
        ["Run `git commit -m 'Done. Really.'` last.", 'End with "Any questions?"', "That is all."],
        ['We have 27" screens.', "I'm allergic to nuts.", 'Mine is a 24" one.'],
        ["我住在北京。", "我对花生过敏！"],
    ],
)
def test_a_sentence_goes_on_after_an_abbreviation_a_wrapped_line_or_a_short_quotation(sentences):
    text = " ".join(sentences)
    assert [text[start:stop] for start, stop in own_spans(text)] == sentences


@pytest.mark.parametrize("marks", [("", ""), ("- ", "- "), ("1. ", "2. "), ("  1) ", "  2) ")])
@pytest.mark.parametrize("items", [["use tabs", "no semicolons"], ["Use tabs", "No semicolons."]])
def test_each_item_of_a_list_is_a_sentence_without_its_mark(marks, items):
    text = "\n".join(mark + item for mark, item in zip(marks, items, strict=True))
    assert [text[start:stop] for start, stop in sentence_spans(text)] == items


def test_the_sentences_of_any_text_are_in_order_and_hold_all_its_letters():
    random, parts = Random(0), [*"aA .!?\"'`:,-\n\r\t\u2028。é\ud800", "e.g.", "1.", "Dr."]
    for _ in range(3000):
        text = "".join(random.choices(parts, k=random.randrange(30)))
        spans = sentence_spans(text)
        edges = [edge for span in spans for edge in span]
        assert edges == sorted(edges)
        assert [each for start, stop in spans for each in text[start:stop] if each.isalpha()] == [
            each for each in text if each.isalpha()
        ]
        assert all(0 <= start < stop <= len(text) for start, stop in own_spans(text))
