"""Which of a customer's own orders a message points at: by id, by title, or by place ("my other order")."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding.titles import Phrase, matching, phrases_of, title_words

_CURRENCY = r"(?:[$€£¥₹]|usd|eur|gbp|jpy|cad|aud|chf|inr)"
_UNIT = r"(?:dollars?|bucks|euros?|pounds?|quid|yen|rupees?|cents?|percent|days?|hours?|minutes?|times)"
# Numbers that are something else: an amount, a measure, a date, or another document's number.
_NOT_AN_ID = re.compile(
    rf"""(?<![a-z]){_CURRENCY}\ ?\d[\d,.]*
    | (?<![\w#-])\d[\d,.]*\ ?(?:[%円元]|{_CURRENCY}(?![a-z\d])|{_UNIT}\b)
    | (?<![\w#-])\d{{1,3}}(?:,\d{{3}})+\b | \b\d+\.\d{{1,2}}\b
    | \b(?:paid|pay|spent|costs?|charged|worth|owed?|price|amount|sum|total|me)(?:\ (?:me|of|was|is|about|back))*\ \d+\b
    | \b(?:refund|reimbursement|rebate|compensation|payment|charge)\ of\ \d+\b
    | (?<![\w#-])\d+\ back\b
    | \b\d{{4}}-\d\d-\d\d\b | \b\d+/\d+/\d+\b | \b(?:in|since|from|year)\ (?:[a-z]+\ )?20\d\d\b
    | \binv-?\d+""",
    re.VERBOSE,
)
_NUMBER = re.compile(
    r"(?<![a-z\d])(?P<mark>#\ ?|ord(?:er)?(?:\ (?:number|no|id))?[\W_]{0,3}|[a-z]{2,5}-)?(?P<digits>\d+)(?![a-z\d])"
)
_EXCLUDED = re.compile(r"\b(?:not|except|instead of|rather than|keep|keeping)(?: (?:for|the|my|order))* #?$")
_THING = r"(?:one|order|course|purchase|item)"
_OTHER = re.compile(rf"\b(?:other|another|different|wrong) {_THING}\b|\bnot (?:that|this) {_THING}\b|\bthe other\W*$")
_ALL = re.compile(rf"\bboth\b|\ball (?:of )?(?:my |the )?(?:them|{_THING}s)\b")
_PLACES = {"first": 0, "1st": 0, "oldest": 0, "second": 1, "2nd": 1, "third": 2, "3rd": 2}
_PLACES |= {"last": -1, "latest": -1, "newest": -1, "recent": -1}
_PLACE = re.compile(rf"\b({'|'.join(_PLACES)})(?: {_THING}\b|\W*$)")


class Reference(NamedTuple):
    orders: list[Order]
    unknown: bool = False  # it names an order that is not this customer's, whether or not it exists
    vague: bool = False  # it means some other order than the one under discussion, without saying which

    def __bool__(self) -> bool:
        return bool(self.orders) or self.unknown or self.vague


def find_orders(text: str, orders: Sequence[Order], current: str | None = None) -> Reference:
    """`orders` are oldest first, and `current` is the id of the one under discussion."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    found = sorted(_by_id(text, orders), key=lambda pair: pair[0])
    wanted = [order for start, order in found if not _EXCLUDED.search(text[:start])]
    if wanted:
        own = {order.order_id: order for order in wanted if order is not None}
        return Reference(list(own.values()), unknown=None in wanted)
    excluded = [order for _, order in found if order is not None]
    candidates, phrases = [order for order in orders if order not in excluded], phrases_of(text)
    if titled := _by_title([each for each in phrases if not each.is_kept], candidates):
        return Reference(titled)
    if titled := _by_title([each for each in phrases if not each.is_left_out], candidates):
        return Reference(titled)
    left_out = _by_title(phrases, candidates)
    if any(len(order.items) > 1 or " and " in order.title for order in left_out):  # "everything except the jacket"
        return Reference(left_out)
    excluded += left_out
    if excluded or _OTHER.search(text):
        rest = [order for order in orders if order not in excluded and (excluded or order.order_id != current)]
        return Reference(rest) if len(rest) == 1 and len(orders) > 1 else Reference([], vague=True)
    if _ALL.search(text):
        return Reference(list(orders)) if "both" not in text or len(orders) == 2 else Reference([], vague=True)
    if (place := _PLACE.search(text)) and -len(orders) <= _PLACES[place[1]] < len(orders):
        return Reference([orders[_PLACES[place[1]]]])
    return Reference([])


def id_pattern(order_id: str) -> str:
    """Match an id however its parts are joined: ORD-1001, ord 1001, ord#1001."""
    parts = re.findall(r"[^\W\d_]+|\d+", order_id.casefold())
    return r"(?<![a-z\d])" + r"[\W_]{0,3}".join(map(re.escape, parts or [order_id])) + r"(?![a-z\d])"


def _by_id(text: str, orders: Sequence[Order]) -> Iterator[tuple[int, Order | None]]:
    """Where each id stands, with its order, or None if the customer has none by that id."""

    def blank(match: re.Match[str]) -> str:
        return " " * len(match[0])

    for order in sorted(orders, key=lambda order: -len(order.order_id)):
        if not order.order_id.isdigit() and (match := re.search(pattern := id_pattern(order.order_id), text)):
            yield match.start(), order
            text = re.sub(pattern, blank, text)
    numbers = [(re.findall(r"\d+", order.order_id) or [""])[-1] for order in orders]
    prices = {f"{order.amount:.0f}" for order in orders}
    titles = {word for order in orders for word in re.findall(r"\d+", order.title)}
    for match in _NUMBER.finditer(_NOT_AN_ID.sub(blank, text)):
        digits, mark = match["digits"], match["mark"] or ""
        fitting = [order for order, number in zip(orders, numbers, strict=True) if number == digits]
        # Under another prefix, the same digits are another id.
        if len(fitting) == 1 and not (mark.endswith("-") and not mark.startswith("ord")):
            if mark or len(digits) > 2 or text.strip(" .!?") == digits:
                yield match.start(), fitting[0]
        elif len(fitting) > 1 or digits in titles:
            continue
        elif mark or (len(digits) > 3 and len(digits) in map(len, numbers) and digits not in prices):
            yield match.start(), None


def _by_title(phrases: Sequence[Phrase], orders: Sequence[Order]) -> list[Order]:
    """The orders with a word in the phrases that no other order's title or items have."""
    said = frozenset[str]().union(*(phrase.words for phrase in phrases))
    return [orders[index] for index in matching(said, [title_words(order) for order in orders])]
