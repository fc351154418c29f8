"""Messages that start no workflow and state no fact, but that every support desk gets."""

import re
from collections.abc import Sequence

from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding.language import plain
from langgraph_trimemory.support.wording import listing, money

OFFER = "I can help with orders, returns, refunds and invoices, or pass you to a person."

LISTED = 20  # orders
_HELLO = r"hi+|hello|hey|hiya|good (?:morning|afternoon|evening)"
_THANKS = r"(?:many )?thanks|thank you|thx|cheers"
_BYE = r"(?:good ?)?bye|see you|that's all|have a (?:good|nice) day"
_ABOUT = r"(?:who|what) are you|are you an? (?:bot|robot|human|ai|real person)|what (?:can|do) you do|help(?: me)?"
_PADDING = r"there|again|so much|very much|a lot|ok|okay|great|perfect|and|please|for (?:your|the) help|how are you"
_ONLY_SMALL_TALK = re.compile(rf"(?:(?:{_HELLO}|{_THANKS}|{_BYE}|{_ABOUT}|{_PADDING}) ){{1,8}}")
_REPLIES = {
    _BYE: "Goodbye.",
    _THANKS: "You're welcome.",
    _ABOUT: f"I'm an automated assistant. {OFFER}",
    _HELLO: f"Hello. {OFFER}",
}
_FOR_ORDERS = re.compile(
    r"\b(?:(?:list|show|see|what are)(?: me| all| of)* my (?:orders|purchases)"
    r"|(?:what|which) (?:orders|courses) (?:do|have|did) i|what (?:have|did) i (?:buy|bought|order|ordered)$)"
)


def stock_reply(text: str) -> str | None:
    words = plain(text)
    if not _ONLY_SMALL_TALK.fullmatch(f"{words} "):
        return None
    return next((reply for phrases, reply in _REPLIES.items() if re.search(rf"\b(?:{phrases})\b", words)), None)


def asks_for_orders(text: str) -> bool:
    return bool(_FOR_ORDERS.search(plain(text)))


def list_orders(orders: Sequence[Order]) -> str:
    if not orders:
        return "I can't find any orders on your account."
    names = [f"{each.order_id} ({each.title}, {money(each.amount, each.currency)})" for each in orders[-LISTED:]]
    return f"{f'Your latest {LISTED} orders' if orders[LISTED:] else 'Your orders'}: {listing(names)}."
