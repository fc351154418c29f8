"""The ways to a person: asking for one, and asking for what only a person can do."""

from typing import NoReturn

from langgraph_trimemory.support.understanding.classifier import phrases
from langgraph_trimemory.support.workflows.case import Case
from langgraph_trimemory.support.workflows.claims import item_names
from langgraph_trimemory.support.workflows.workflow import DefaultWorkflow


def call_a_person(case: Case) -> None:
    case.hand_over("The customer asks for a person")


def pass_on_change(case: Case) -> NoReturn:
    """Give a person an exchange, or a change of items or of payment, with the order and the items filled in."""
    order, request = case.order(), case.request()
    items = dict.fromkeys(request.choices, 1) | request.items
    if not items and request.doubt == "part":  # "take the lamp off my order"
        items = dict.fromkeys(request.named, 1)
    what = f"{item_names(order, items)} in {order.order_id}" if items else f"{order.order_id} ({order.title})"
    for other in case.other_cases():
        is_ours = (other.status, other.thread_id, other.order_id) == ("handed_over", case.thread_id, order.order_id)
        if is_ours and items.keys() <= other.data.get("items", {}).keys():
            case.say(f"A person has your request about {order.order_id}, and will see this too.")
            case.stop()
    case.data["items"] = items
    case.say(f"Our team will take care of your change to {what}.", f"{what}:")
    case.hand_over(f"Exchange or change {what}", shares_thread=True)


HUMAN = DefaultWorkflow("human", 0, [call_a_person], examples=phrases("human"), description="talk to a person")
EXCHANGE = DefaultWorkflow(
    "exchange",
    0,
    [pass_on_change],
    examples=phrases("exchange"),
    description="exchange an item, or change an order's items or payment",
)
