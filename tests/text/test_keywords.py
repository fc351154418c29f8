import pytest

from langgraph_trimemory.text.keywords import keywords


@pytest.mark.parametrize(
    "forms",
    [
        "refund Refunds refunded REFUNDING",
        "policy policies",
        "move moved moving moves",
        "ship shipped shipping",
        "call called calls",
        "class classes",
        "try tried tries",
        "dog dogs dog's dog’s",
        "café cafe CAFÉ cafe\u0301 ｃａｆｅ",
        "Straße STRASSE",
    ],
)
def test_the_forms_of_a_word_are_one_term(forms):
    terms = keywords(forms)
    assert len(terms) == len(forms.split())
    assert len(set(terms)) == 1


def test_unspaced_scripts_give_pairs():
    assert keywords("申请退款ORD-1001。猫") == ["申请", "请退", "退款", "ord", "1001", "猫"]
    assert keywords("我的猫", characters=True) == ["我的", "的猫", "我", "的", "猫"]


def test_vowel_signs_stay_in_their_word():
    assert keywords("हिंदी भाषा।") == ["हिंदी", "भाषा"]


def test_what_is_no_word_gives_no_term():
    assert keywords("_ % \x00 \ud800 😀 ...") == []
