"""Whether a person has dealt with an order. They may have promised or paid what the shop's records do not show."""

from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.support.record import CaseRecord
from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.transcript import transcript
from langgraph_trimemory.support.understanding.reader import Reader
from langgraph_trimemory.support.understanding.wishes import EXCHANGE

_READ_LINES = 30  # the last of a conversation


def concerns(record: CaseRecord, order: Order, backend: Backend, reader: Reader) -> bool:
    """Return whether a person decided this case on the order, or spoke of the order after taking it over.

    What a person wrote or noted in a conversation that names no order may be about any that was placed before it.
    """
    if not record.is_handed_over:
        return record.decision is not None and record.order_id == order.order_id
    if record.order_id == order.order_id:
        return True
    ended_at = record.ending.at if record.ending else None
    said, has_spoken = [], False
    for line in transcript(backend, record.threads):
        # Beside an exchange the agent goes on answering, so the customer's other requests there are not the person's.
        is_theirs = line.role == "staff" or (line.role == "customer" and (has_spoken or record.workflow != EXCHANGE))
        if is_theirs and record.opened_at <= line.created_at <= (ended_at or line.created_at):
            said.append(line.text)
            has_spoken = has_spoken or line.role == "staff"
    if record.decision and record.decision.note:
        said.append(record.decision.note)
        has_spoken = True
    named = [each for text in said[-_READ_LINES:] for each in reader.named(text).orders]
    if named or record.order_id:
        return order in named
    return has_spoken and order.purchased_at <= record.opened_at
