"""The way to a person."""

from langgraph_trimemory.support.understanding.classifier import phrases
from langgraph_trimemory.support.workflows.case import Case
from langgraph_trimemory.support.workflows.workflow import DefaultWorkflow


def call_a_person(case: Case) -> None:
    case.hand_over("The customer asks for a person")


HUMAN = DefaultWorkflow("human", 0, [call_a_person], examples=phrases("human"), description="talk to a person")
