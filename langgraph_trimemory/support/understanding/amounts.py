"""The sums of money and the shares in a clause."""

import re
from collections.abc import Sequence
from decimal import ROUND_UP, Context, Decimal
from typing import NamedTuple

from langgraph_trimemory.memory.policies.numbers import read_number
from langgraph_trimemory.support.understanding.words import Word

_CURRENCIES = {
    r"\$|dollars?|bucks": "USD CAD AUD NZD SGD HKD MXN CLP",
    r"€|euros?": "EUR",
    r"£|pounds?|quid": "GBP",
    r"¥|yen|円|yuan|元": "JPY CNY",
    r"₹|rupees?|rs": "INR",
    r"kr|kronor|kroner": "SEK NOK DKK",
    r"pesos?": "MXN CLP ARS COP PHP",
    r"cents?|pence": "",  # never the order's unit
}
# Other currencies' codes are words too, such as ALL, TRY and CUP. They count only as the order's own.
_CODES = "USD CAD AUD NZD SGD HKD MXN CLP EUR GBP JPY CNY INR SEK NOK DKK CHF PLN BRL ZAR KRW"
CURRENCY = rf"(?<![a-z])(?:{'|'.join([*_CURRENCIES, *_CODES.casefold().split()])})(?![a-z])|[$€£¥₹]"

_IS_CURRENCY = re.compile(CURRENCY)
_FRACTIONS = {"half": 2, "1/2": 2, "third": 3, "1/3": 3, "quarter": 4, "1/4": 4}
_VAGUE_SHARES = frozenset("thirds quarters fifth tenth 2/3 3/4 tenner fiver".split())
_TIMES = frozenset("hour day week month year time way".split())
_PAID = frozenset("paid cost costs spent charged worth bought was were sells".split())
_UP = Context(prec=15, rounding=ROUND_UP)  # so that a third of 210, rounded down to the cent, is 70


class Figure(NamedTuple):
    """A sum, or a share of a price. With neither, it is one that could not be read, such as "twenty euros"."""

    amount: Decimal | None = None
    share: Decimal | None = None
    is_paid: bool = False  # it is told as what something cost


def names_currency(unit: str, currency: str) -> bool:
    """Return whether a code, a sign or a word, such as "€" or "euros", can stand for the currency."""
    unit = unit.casefold()
    if unit == currency.casefold():
        return True
    return any(re.fullmatch(names, unit) and currency.upper() in codes.split() for names, codes in _CURRENCIES.items())


def is_money(word: Word) -> bool:
    """Return whether the word is a figure, a share, or the name of a currency."""
    is_share = word.text in _FRACTIONS or word.text == "percent"
    return word.text[0].isdigit() or is_share or _is_unit(word, "")


def figures_in(words: Sequence[Word], currency: str) -> list[Figure]:
    """Return the figures among a clause's words, of which those that describe or count an item are left out."""
    figures = []
    for at, word in enumerate(words):
        before, after = words[:at], words[at + 1 :]
        if word.text in _VAGUE_SHARES:
            figures.append(Figure())
        elif word.text in _FRACTIONS:
            is_ordinal = word.text == "third" and not (before and before[-1].text in ("a", "one"))
            if not is_ordinal and not _TIMES.intersection(each.stem for each in after[:2]):
                figures.append(Figure(share=_UP.divide(1, _FRACTIONS[word.text])))
        elif word.text[0].isdigit():
            figures += _number(word, before, after, currency)
        elif word.text == "percent" or (word.text.isalpha() and _is_unit(word, "")):
            beside_a_number = any(each.text[0].isdigit() for each in [*before[-1:], *after[:1]])
            if before and not beside_a_number and before[-1].text not in ("every", "in", "my", "the"):
                figures.append(Figure())
    return figures


def _number(word: Word, before: Sequence[Word], after: Sequence[Word], currency: str) -> list[Figure]:
    value = read_number(word.text)
    if after and after[0].text in ("%", "percent"):
        if value is None:
            return [Figure()]
        return [Figure(share=value / 100)] if value < 100 else []
    units = [each for each in [*before[-1:], *after[:1]] if _is_unit(each, currency)]
    is_paid = bool(_PAID.intersection(each.text for each in before))
    if not units:
        measures = bool(after) and after[0].is_content and after[0].stem not in ("refund", "more", "less", "extra")
        is_labelled = bool(before) and before[-1].text in (
            "size",
            "number",
            "code",
            "zip",
            "model",
            "on",
            "in",
            "since",
        )
        if measures or is_labelled or "/" in word.text:
            return []
    if value is None or not all(names_currency(unit.text, currency) for unit in units):
        return [Figure(is_paid=is_paid)]
    return [Figure(amount=value, is_paid=is_paid)]


def _is_unit(word: Word, currency: str) -> bool:
    return word.text == currency.casefold() or bool(_IS_CURRENCY.fullmatch(word.text))
