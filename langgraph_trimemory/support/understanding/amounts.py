"""The sums of money, shares and counts in a customer's message."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import ROUND_UP, Context, Decimal

from langgraph_trimemory.memory.policies.numbers import read_number
from langgraph_trimemory.support.shop.interface import Order

_DOLLARS = "USD CAD AUD NZD SGD HKD MXN"
_CURRENCIES = {
    r"\$|dollars?|bucks": _DOLLARS,
    r"€|euros?": "EUR",
    r"£|pounds?|quid": "GBP",
    r"¥|yen|円|yuan|元": "JPY CNY",
    r"₹|rupees?|rs": "INR",
    r"kr|kronor|kroner": "SEK NOK DKK",
    r"cents?|pence": "",  # never the order's unit
}
_CODES = f"{_DOLLARS} EUR GBP JPY CNY INR SEK NOK DKK CHF PLN BRL ZAR KRW"
CURRENCY = rf"(?<![a-z])(?:{'|'.join([*_CURRENCIES, *_CODES.casefold().split()])})(?![a-z])|[$€£¥₹]"
UNIT = rf"(?:{CURRENCY}|%|percent)"

_NUMBER_WORDS = "one two three four five six seven eight nine ten".split()
_SPELT = (
    rf"\b(?:{'|'.join(_NUMBER_WORDS)}|eleven|twelve|\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|few)"
)
_FIGURE = r"(?<![\w#/.,-])\d+(?:[.,']\d+)*k?"
_SUM = re.compile(
    rf"(?P<before>{CURRENCY}) ?(?P<figure>\d+(?:[.,']\d+)*k?)|(?P<bare>{_FIGURE}) ?(?P<after>{CURRENCY})?"
)
_SPELT_SUM = re.compile(rf"{_SPELT} (?:{CURRENCY}|per ?cent)|\b(?:tenner|fiver)\b")
_PERCENT = re.compile(r"(\d+(?:[.,]\d+)?) ?(?:%|per ?cent)")
_FRACTION = re.compile(
    r"\b(half|1/2|la mitad|moitié|hälfte)\b(?! (?:an? )?(?:hour|day|week|year|way))|\ba (third|quarter)\b(?! time)"
)
_OTHER_FRACTION = re.compile(r"\b(?:thirds|quarters|a (?:fifth|tenth))\b|(?<![\d/])[1-4]/[3-5](?![\d/])")
_PROGRESS = re.compile(
    r"\b(?:done|did|complet\w+|finish\w+|watch\w+|progress|through|used|read|seen|sure|cotton|battery)\b"
)
_ASKS = re.compile(
    r"\b(?:re?f[a-z]{1,3}d\w*|reimburs\w*|back|want|give me|pay me|send me|owe|just|only|make it|meant?)\b"
)
_TELLS = re.compile(r"\b(?:paid|costs?|spent|charged|worth|(?<!the )price|now|dropped|sale|was|were|off)\b")
_LEADS_TO_SUM = re.compile(r"(?:re?f[a-z]{1,3}d\w*|reimburse|want|or|get|just|only|me|it|back|of|meant?|like) $")
_ENDS_SUM = re.compile(r"$|(?:back|refund\w*|please|pls|for|of|on|from|to|instead|only|or|is|would|will)\b")
# Around a number with no currency, which is then a price or a difference: "it's 120 now", "20 too much".
_LEADS_TO_PRICE = re.compile(r"\b(?:paid|costs?|charged(?: me)?|(?:sells|selling) for|down to|it'?s|they'?re|now) $")
_ENDS_PRICE = re.compile(r"$|(?:now|today|instead|elsewhere|but|and|at|in|on|for|when)\b")
_COMPARES = re.compile(r"(?:more|less|extra|too much|over|above|off)\b(?! (?:days?|weeks?|months?|times?)\b)")
_UP = Context(prec=15, rounding=ROUND_UP)  # so that a third of 210, rounded down to the cent, is 70


@dataclass
class Sums:
    asked: list[Decimal] = field(default_factory=list)  # "refund 20 euros"
    mentioned: list[Decimal] = field(default_factory=list)  # "it now costs 20 euros"
    shares: list[Decimal] = field(default_factory=list)  # below 1: "half", "30%"
    unreadable: bool = False  # "twenty euros", or a sum in another currency than the order's


def mentions_a_sum(phrase: str) -> bool:
    signs = (_SPELT_SUM, _PERCENT, _FRACTION, _OTHER_FRACTION)
    return any(sign.search(phrase) for sign in signs) or any(_is_money(each, False) for each in _SUM.finditer(phrase))


def names_currency(unit: str, currency: str) -> bool:
    """Return whether a code, a sign or a word, such as "€" or "euros", can stand for the currency."""
    unit = unit.casefold()
    if unit == currency.casefold():
        return True
    return any(re.fullmatch(names, unit) and currency.upper() in codes.split() for names, codes in _CURRENCIES.items())


def read_sums(phrases: Sequence[str], order: Order, *, is_answer: bool) -> Sums:
    """`phrases` are in lower case, and hold no order's id."""
    sums = Sums()
    for phrase in phrases:
        is_short = len(phrase.split()) <= 3
        is_request = is_answer or ((is_short or bool(_ASKS.search(phrase))) and not _TELLS.search(phrase))
        if not _PROGRESS.search(phrase) or re.search(r"refund|back", phrase):
            _add_shares(sums, phrase, order, is_request)
        sums.unreadable |= bool(_SPELT_SUM.search(phrase))
        for found in _SUM.finditer(_PERCENT.sub("", phrase)):
            if not _is_money(found, is_answer) or found[0].strip() in order.title.casefold().split():
                continue
            amount = read_number(found["figure"] or found["bare"])
            if amount is None or (amount != order.amount and not _is_in(found, order.currency)):
                sums.unreadable = True
            elif amount not in sums.asked:
                (sums.asked if is_request else sums.mentioned).append(amount)
    return sums


def read_count(phrase: str, most: int, title: str = "") -> int | None:
    """How many of an item the phrase asks for, of the `most` that were bought. None if it does not say."""
    words = [
        word for word in re.findall(r"\w+", _SUM.sub(_unless_priced, phrase)) if word not in title.casefold().split()
    ]
    for word in words:
        if word in ("all", "both"):
            return most if word == "all" else 2
        if word in ("a", "an", "single") and "refund" not in words[words.index(word) :][:3]:
            return 1
        if word in _NUMBER_WORDS or (word.isdecimal() and len(word) < 7):
            count = int(word) if word.isdecimal() else _NUMBER_WORDS.index(word) + 1
            return count if 0 < count <= most else None
    return None


def _add_shares(sums: Sums, phrase: str, order: Order, is_request: bool) -> None:
    shares = [
        Decimal(found[1].replace(",", ".")) / 100 for found in _PERCENT.finditer(phrase) if found[0] not in order.title
    ]
    for found in _FRACTION.finditer(phrase):
        if found[0] not in order.title.casefold():
            shares.append(_UP.divide(1, {"third": 3, "quarter": 4}.get(found[2], 2)))
    shares = [share for share in shares if share < 1]
    if _OTHER_FRACTION.search(phrase) or (shares and (not is_request or _PROGRESS.search(phrase))):
        sums.unreadable = True
    sums.shares += shares


def _is_money(found: re.Match[str], is_answer: bool) -> bool:
    """A number with no currency is money only where it stands as the thing that is asked for, or as a price."""
    if found["before"] or found["after"]:
        return True
    before, after = found.string[: found.start()], found.string[found.end() :]
    if _COMPARES.match(after) or (_LEADS_TO_PRICE.search(before) and _ENDS_PRICE.match(after)):
        return True
    is_asked = is_answer or not before or _LEADS_TO_SUM.search(before) or after.startswith(("back", "refund"))
    return bool(is_asked and _ENDS_SUM.match(after) and not re.match(r"of (?:the|them|my)\b(?! order)", after))


def _is_in(found: re.Match[str], currency: str) -> bool:
    unit = found["before"] or found["after"]
    return unit is None or names_currency(unit, currency)


def _unless_priced(found: re.Match[str]) -> str:
    return " " if found["before"] or found["after"] else found[0]
