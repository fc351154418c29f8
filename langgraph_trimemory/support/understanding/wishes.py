"""The things that one message asks for. Each may start a case."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from langgraph_trimemory.support.understanding.classifier import OTHER
from langgraph_trimemory.support.understanding.request import Request

UNCLEAR = "unclear"
HUMAN = "human"
EXCHANGE = "exchange"
VAGUE = frozenset({OTHER, UNCLEAR})  # the intents that start no workflow
MOST_WISHES = 8


class Wish(NamedTuple):
    """An intent, with the part of a message that has it."""

    intent: str
    text: str
    hints: Sequence[str] = ()
    data: Mapping[str, Any] = {}
    request: Request | None = None  # a model's reading of the text, checked against the customer's orders
    is_problem: bool = False  # no workflow handles it, so a person is offered
    is_chat: bool = False  # it is much like the examples of talk that needs nothing done
    is_earlier: bool = False  # it is from an earlier message, and this one only says yes to it
