"""The workflow that sends an order to another address, for as long as it has not shipped."""

from typing import NoReturn

from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding import billing
from langgraph_trimemory.support.understanding.classifier import phrases
from langgraph_trimemory.support.workflows.case import Case
from langgraph_trimemory.support.workflows.invoice import forget_billing_address, remember_billing_address
from langgraph_trimemory.support.workflows.workflow import DefaultWorkflow


def read_address(case: Case) -> None:
    if billing.is_about_billing(case.text):
        remember_billing_address(case)
        if not billing.is_about_delivery(case.text):
            case.stop()
    elif billing.says_moved(case.text):
        forget_billing_address(case)
    order = case.order()
    if order.cancelled:
        case.say(f"{order.order_id} ({order.title}) is cancelled, so nothing will be sent.")
        case.stop()
    if order.shipped:
        _too_late(case, order)
    address = case.request().address
    if not case.shop.can_change_address:
        case.say(f"I can't change the address of {order.order_id} ({order.title}) myself.")
        case.hand_over(f"Send {order.order_id} to {address or 'another address'}", shares_thread=True)
    if address is None:
        case.ask_detail(f"Where should {order.order_id} go? Please give the whole address, with its town and postcode.")
        case.say("I could not read that as an address, so I have changed nothing.")
        case.offer_person()
        case.stop()
    case.data |= {"address": address, "title": order.title}


def confirm_address(case: Case) -> None:
    if not case.confirm(f"Shall I send {case.order_id} ({case.data['title']}) to {case.data['address']}?"):
        case.say(f"All right, {case.order_id} keeps its address.")
        case.stop()
    for other in case.other_cases():  # a retry of an earlier change must not undo this one
        if (other.workflow, other.order_id, other.status) == ("address_change", case.order_id, "unfinished"):
            case.withdraw(other)


def change_address(case: Case) -> None:
    order, address = case.order(), case.data["address"]
    key = f"address:{order.order_id}:{case.case_id}"
    if not case.shop.change_address(case.user_id, order.order_id, address, idempotency_key=key):
        _too_late(case, order)
    case.say(f"Done: {order.order_id} will go to {address}.")
    case.finish(
        "changed_address", f"The delivery address of {order.order_id} was changed.", {"order_id": case.order_id}
    )


ADDRESS_CHANGE = DefaultWorkflow(
    "address_change",
    0,
    [read_address, confirm_address, change_address],
    examples=phrases("address_change"),
    description="change an address",
)


def _too_late(case: Case, order: Order) -> NoReturn:
    state = "has been delivered" if order.delivered_on else "has shipped"
    case.say(f"I'm sorry: {order.order_id} ({order.title}) {state}, so I can no longer change its address.")
    case.offer_person()
    summary = f"The address of {order.order_id} could not be changed, because it had shipped."
    case.finish("refused", summary, {"order_id": order.order_id})
