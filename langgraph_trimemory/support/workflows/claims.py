"""From a request to an amount: all that is left of an order, some of its items, or a sum that the customer names."""

from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple, NoReturn

from langgraph_trimemory.support.payments import Balance
from langgraph_trimemory.support.shop.interface import LineItem, Order
from langgraph_trimemory.support.understanding.request import Request
from langgraph_trimemory.support.wording import counted, listing, money
from langgraph_trimemory.support.workflows.case import Case

_LISTED_ITEMS = 12


class Claim(NamedTuple):
    """What is to be paid back."""

    amount: Decimal
    what: str  # completes "20 EUR for ..."
    items: Mapping[str, int] = {}
    needs_person: str | None = None  # why, as the start of a sentence


def read_claim(case: Case, order: Order, balance: Balance, *, is_return: bool = False) -> Claim:
    """Asks if it is not clear. If it is not for the agent to pay, the case ends with the offer of a person."""
    request = case.request()
    if request.wants_credit and not is_return:
        _refer(case, "I can only pay money back. Store credit or a voucher needs a person.")
    if _is_for_all(request, order, balance):
        is_rest = balance.left < order.amount
        return Claim(balance.left, f"the rest of {order.order_id}" if is_rest else order.order_id)
    if not case.shop.can_refund_in_part and (request.items or request.amount is not None):
        _refer(case, f"I can only refund a whole order, so a part of {order.order_id} needs a person.")
    if request.doubt or not request.is_partial:
        case.ask_detail(_question(case, request, order, balance, "to return" if is_return else "refunded"))
        _refer(case, f"I could not tell which part of {order.order_id} you mean, and I don't want to guess.")
    if request.amount is not None:
        reason = "An amount that is not the price of an item needs approval from a person"
        return Claim(request.amount, f"part of {order.order_id}", needs_person=reason)
    return _claim_items(case, order, balance, request.items)


def asks_for_whole(case: Case, order: Order) -> bool:
    """Return whether nothing in the customer's words points to a part of the order."""
    request = case.request()
    if request.doubt or request.amount is not None:
        return False
    return not request.items or request.items == _all_items(order)


def item_names(order: Order, counts: Mapping[str, int]) -> str:
    """Return such as "2 × Mug and Tray"."""
    return listing(counted(counts[item.item_id], _name(item, order)) for item in order.items if item.item_id in counts)


def _is_for_all(request: Request, order: Order, balance: Balance) -> bool:
    if request.doubt:
        return False
    if request.amount is not None:
        return request.amount >= balance.left
    if request.items:  # all of them cost what the order did, whatever its discount
        is_priced_in = len(order.items) == 1 or _price(order, request.items) >= order.amount
        return request.items == _all_items(order) and is_priced_in and balance.left == order.amount
    return request.is_whole or len(order.items) < 2


def _question(case: Case, request: Request, order: Order, balance: Balance, done: str) -> str:
    listed = [item for item in order.items if item.item_id in request.choices]
    if request.doubt == "count":
        bought = sum(balance.items_left.get(item.item_id, 0) for item in listed) or listed[0].quantity
        return f"How many of the {counted(bought, listed[0].title)} would you like {done}?"
    if request.doubt == "item":
        return f"Which do you mean in {order.order_id}: {listing([_priced(item, order) for item in listed], 'or')}?"
    opening = f"What would you like {done} of {order.order_id} ({order.title})?"
    items = [item for item in order.items if item.item_id in balance.items_left][:_LISTED_ITEMS]
    if not case.shop.can_refund_in_part:
        return f'{opening} Say "all of it", or tell me which part.'
    if not items:
        return f'{opening} Give me an amount, or say "all of it".'
    wanted = "the items or an amount" if done == "refunded" else "the items"
    return f'{opening} It has {listing(_priced(item, order) for item in items)}. Name {wanted}, or say "all of it".'


def _claim_items(case: Case, order: Order, balance: Balance, asked: Mapping[str, int]) -> Claim:
    counts = dict(Counter(asked) & Counter(balance.items_left))
    if gone := {item_id: 1 for item_id in asked if item_id not in counts}:
        case.say(f"I have already refunded {item_names(order, gone)} in {order.order_id}.")
    if not counts:
        case.stop()
    reason = None
    if not balance.itemized:
        reason = "An earlier refund on this order may cover that, which a person has to check"
    elif _price(order, _all_items(order)) > order.amount:
        reason = "The order had a discount, which a person has to share out"
    amount = min(_price(order, counts), balance.left)
    return Claim(amount, f"{item_names(order, counts)} in {order.order_id}", counts, reason)


def _all_items(order: Order) -> dict[str, int]:
    return {item.item_id: item.quantity for item in order.items}


def _price(order: Order, counts: Mapping[str, int]) -> Decimal:
    return sum((item.price * counts.get(item.item_id, 0) for item in order.items), Decimal(0))


def _name(item: LineItem, order: Order) -> str:
    """Return the item's title, with the options that tell it from others of that title in the order."""
    namesakes = [other for other in order.items if other.title == item.title]
    telling = []
    for name, value in item.options.items():
        if any(other.options.get(name) != value for other in namesakes):
            telling.append(f"{name}: {value}")
    return f"{item.title} ({', '.join(telling)})" if telling else item.title


def _priced(item: LineItem, order: Order) -> str:
    name, price = _name(item, order), money(item.price, order.currency)
    return f"{name} ({price})" if name == item.title else f"{name} at {price}"


def _refer(case: Case, reason: str) -> NoReturn:
    case.say(f"{reason} Nothing has been paid.")
    case.offer_person()
    case.stop()
