"""A case's request, brought up to date with what the customer has said since it was last read."""

from langgraph_trimemory.support.record import CaseRecord
from langgraph_trimemory.support.understanding.reader import Reader
from langgraph_trimemory.support.understanding.request import Request


def requests_of(record: CaseRecord, reader: Reader) -> list[Request]:
    """Return one request for each order that the case's words name, or one with no order if they name none."""
    requests = [record.request or Request(order_id=record.order_id)]
    for text in [record.text, *record.corrections][record.read :]:
        requests = reader.update(requests[0], text)
    first = requests[0]
    if first.order_id is None and first.doubt is None:
        for hint in record.hints:
            targets = reader.named(hint).targets
            if len(targets) == 1:
                return [reader.placed(first, targets[0].order)]
    return requests


def with_request(record: CaseRecord, request: Request) -> None:
    """Make the request the case's own, as the reading of all its words."""
    record.request, record.order_id, record.read = request, request.order_id, len(record.words)
