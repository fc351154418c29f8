"""The ids of orders in a message, as people type them: "ord 1001", "#1001", "the one ending in 01"."""

import re
from collections.abc import Sequence

from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding.amounts import CURRENCY
from langgraph_trimemory.support.understanding.words import Word

_NUMBER = re.compile(
    r"(?<![\w.,/@-])(?P<mark>#\ ?|ord(?:er)?(?:\ (?:number|no|id))?[\W_]{0,3})?(?P<letters>[a-z]{1,5}-?)?"
    r"(?P<digits>\d+)(?![\w@]|[.,/-]\d)",
    re.IGNORECASE,
)
_ENDING = re.compile(r"\bend(?:s|ing)? (?:in|with) (\d{2,})\b", re.IGNORECASE)
# Around a number that is something else: a price, a measure, a year, or another thing's number.
_OTHER_BEFORE = re.compile(
    rf"(?:{CURRENCY}|\b(?:paid|pay|spent|costs?|charged|worth|owed?|me|(?<!status )of|was|in|since|zip|code|invoice))"
    r"(?: is)? ?$",
    re.IGNORECASE,
)
_OTHER_AFTER = re.compile(rf" ?(?:{CURRENCY}|%|percent|back\b|days?\b|hours?\b|times\b|-?pieces?\b)", re.IGNORECASE)


def id_pattern(order_id: str) -> str:
    """Match an id however its parts are joined: ORD-1001, ord 1001, ord#1001."""
    parts = re.findall(r"[^\W\d_]+|\d+", order_id.casefold())
    return r"(?<![a-z\d])" + r"[\W_]{0,3}".join(map(re.escape, parts or [order_id])) + r"(?![a-z\d])"


def full_ids(text: str, orders: Sequence[Order]) -> list[Word]:
    """Return the ids that are written out. One that is all digits could be any number, and is left out."""
    found: list[Word] = []
    for order in sorted(orders, key=lambda order: -len(order.order_id)):
        if order.order_id.lstrip("#").isdigit() or _number_of(order) not in text:
            continue
        for match in re.finditer(id_pattern(order.order_id), text, re.IGNORECASE):
            if _is_free(match, found):
                found.append(_id_word(match, order))
    return found


def shortened_ids(text: str, orders: Sequence[Order], taken: Sequence[Word]) -> list[Word]:
    """Return the numbers that stand for an order, outside the parts of the text that are `taken`.

    One that has the form of an id and is not the customer's has no `order`, whether or not it is another's.
    """
    found: list[Word] = []
    for match in _ENDING.finditer(text):
        fitting = [order for order in orders if order.order_id.endswith(match[1])]
        if len(fitting) == 1 and not re.search(r"card|visa|account", text[: match.start()][-20:], re.IGNORECASE):
            found.append(_id_word(match, fitting[0]))
    for match in _NUMBER.finditer(text):
        if not _is_free(match, [*taken, *found]):
            continue
        is_marked = bool(match["mark"] or match["letters"])
        if not is_marked and (_OTHER_BEFORE.search(text, 0, match.start()) or _OTHER_AFTER.match(text, match.end())):
            continue
        fitting = [order for order in orders if _fits(match, order)]
        is_alone = text.strip(" .!?") == match[0]
        if len(fitting) == 1 and (is_marked or is_alone or len(match["digits"]) > 2):
            found.append(_id_word(match, fitting[0]))
        elif not fitting and not _OTHER_AFTER.match(text, match.end()) and _looks_like_an_id(match, orders):
            found.append(_id_word(match, None))
    return found


def _fits(match: re.Match[str], order: Order) -> bool:
    """Under other letters, the same digits are another id."""
    return match["digits"] == _number_of(order) and not match["letters"]


def _looks_like_an_id(match: re.Match[str], orders: Sequence[Order]) -> bool:
    digits, letters = match["digits"], (match["letters"] or "").casefold()
    if letters.startswith("inv"):
        return False
    if len(digits) > 2 and (match["mark"] or letters.endswith("-")):
        return True
    for order in orders:
        if digits in order.title or digits == f"{order.amount:.0f}":
            return False
        if any(digits in f"{item.title} {item.item_id} {item.options}" for item in order.items):
            return False
    is_as_long = any(len(_number_of(order)) == len(digits) for order in orders)
    return is_as_long and (len(digits) > 3 or bool(match["mark"]) or letters.endswith("-"))


def _number_of(order: Order) -> str:
    numbers: list[str] = re.findall(r"\d+", order.order_id)
    return numbers[-1] if numbers else ""


def _is_free(match: re.Match[str], taken: Sequence[Word]) -> bool:
    return all(match.end() <= word.start or word.end <= match.start() for word in taken)


def _id_word(match: re.Match[str], order: Order | None) -> Word:
    return Word("order", "order", match.start(), match.end(), is_id=True, order=order)
