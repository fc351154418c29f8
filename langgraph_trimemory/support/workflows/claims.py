"""From the customer's words to an amount: all that is left of an order, some of its items, or a sum that they name."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple, NoReturn

from langgraph_trimemory.support.payments import Balance
from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding.amounts import read_count
from langgraph_trimemory.support.understanding.portions import Portion, read_portion
from langgraph_trimemory.support.understanding.references import find_orders, id_pattern
from langgraph_trimemory.support.wording import counted, listing, money
from langgraph_trimemory.support.workflows.case import Case

ONLY_PART = "only_part"  # in `case.data`: a model read the request as one for less than all

_LISTED_ITEMS = 12


class Claim(NamedTuple):
    amount: Decimal
    what: str  # completes "20 EUR for ..."
    items: Mapping[str, int] = {}
    needs_person: str | None = None  # why, as the start of a sentence


def read_claim(case: Case, order: Order) -> Claim:
    """Asks if it is not clear. If it is not for the agent to pay, the case ends with the offer of a person."""
    balance = case.balance()
    portion = _portion(case, order, balance)
    if portion.kind == "not_money":
        _refer(case, "I can only pay money back. Store credit, a voucher or an exchange needs a person.")
    if portion.kind == "whole" or (portion.kind == "amount" and portion.amount >= balance.left):
        return Claim(balance.left, f"the rest of {order.order_id}" if balance.refunds else order.order_id)
    if not case.shop.can_refund_in_part:
        _refer(case, f"I can only refund a whole order, so a part of {order.order_id} needs a person.")
    if portion.kind == "amount":
        reason = "An amount that is not the price of an item needs approval from a person"
        return Claim(portion.amount, f"part of {order.order_id}", needs_person=reason)
    if portion.kind != "items":
        _refer(case, f"I could not tell what you would like refunded of {order.order_id}, and I don't want to guess.")
    return _claim_items(case, order, balance, portion.items)


def asks_for_whole(case: Case, order: Order) -> bool:
    """Whether nothing in the customer's words points to a part of the order."""
    portion = read_portion(case.words, order, case.shop.orders(case.user_id))
    if portion is None:
        return not case.data.get(ONLY_PART)
    return portion.kind == "whole" or portion.items == {item.item_id: item.quantity for item in order.items} != {}


def _portion(case: Case, order: Order, balance: Balance) -> Portion:
    orders = case.shop.orders(case.user_id)
    portion = read_portion(case.words, order, orders)
    if portion is None:
        is_plain = len(order.items) < 2 or any(_names_the_order(text, order) for text in case.words)
        portion = Portion("whole" if is_plain and not case.data.get(ONLY_PART) else "unclear")
    if portion.kind == "unclear" or (portion.kind == "part" and case.shop.can_refund_in_part):
        answer = case.ask(_question(case, order, balance))
        portion = read_portion([answer], order, orders, is_answer=True) or Portion("unclear")
    if portion.kind == "count" and case.shop.can_refund_in_part:
        [item] = [item for item in order.items if item.item_id in portion.items]
        left = balance.items_left.get(item.item_id, 0)
        count = 1
        if left > 1:
            answer = case.ask(f"How many of the {counted(left, item.title)} would you like refunded?")
            count = read_count(answer.casefold(), left) or 0
        portion = Portion("items", {item.item_id: count}) if count else Portion("unclear")
    return portion


def _names_the_order(text: str, order: Order) -> bool:
    """As a whole: by its id or its own title, or as "my order"."""
    by_name = find_orders(text, [order.model_copy(update={"items": ()})]).orders
    return bool(by_name or re.search(rf"\b(?:order|purchase|full)\b|{id_pattern(order.order_id)}", text.casefold()))


def _question(case: Case, order: Order, balance: Balance) -> str:
    opening = f"What would you like refunded of {order.order_id} ({order.title})?"
    items = [item for item in order.items if item.item_id in balance.items_left][:_LISTED_ITEMS]
    if not case.shop.can_refund_in_part:
        return f'{opening} Say "all of it", or tell me which part.'
    if not items:
        return f'{opening} Give me an amount, or say "all of it".'
    names = [f"{item.title} ({money(item.price, order.currency)})" for item in items]
    return f'{opening} It has {listing(names)}. Name the items or an amount, or say "all of it".'


def _claim_items(case: Case, order: Order, balance: Balance, asked: Mapping[str, int]) -> Claim:
    counts, names, amount = {}, [], Decimal(0)
    for item in order.items:
        count = min(asked.get(item.item_id, 0), balance.items_left.get(item.item_id, 0))
        if count:
            counts[item.item_id] = count
            names.append(counted(count, item.title))
            amount += item.price * count
        elif item.item_id in asked:
            case.say(f"I have already refunded {item.title} in {order.order_id}.")
    if not counts:
        case.stop()
    reason = None
    if not balance.itemized:
        reason = "An earlier refund on this order may cover that, which a person has to check"
    elif sum(item.price * item.quantity for item in order.items) > order.amount:
        reason = "The order had a discount, which a person has to share out"
    return Claim(min(amount, balance.left), f"{listing(names)} in {order.order_id}", counts, reason)


def _refer(case: Case, reason: str) -> NoReturn:
    case.say(f"{reason} Nothing has been paid.")
    case.offer_person()
    case.stop()
