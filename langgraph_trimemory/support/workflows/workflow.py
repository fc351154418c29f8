"""Workflows: named, versioned lists of steps. The code is the source of truth, and memory keeps the record."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from inspect import iscoroutinefunction
from typing import Any, ClassVar

from langgraph_trimemory.errors import InvalidInputError, TriMemoryError
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.support.record import CaseRecord, ShopKind
from langgraph_trimemory.support.workflows.case import Case

_NAME = re.compile(r"[^\W\d][\w-]*")
# The graph's own nodes, which a step's node must not displace.
_RESERVED = {
    "log_message",
    "learn",
    "route",
    "dispatch",
    "clarify",
    "answer",
    "write_episode",
    "reply",
    "await_decision",
}


@dataclass(frozen=True)
class Workflow:
    """Steps that run in order, each a node of the graph. A step is a named function that takes the `Case`.

    `examples` are messages that should start it. `description` completes "Would you like to ...?". `intent` is what
    `reply.intent` reports, by default the name. A later version inherits whichever of these three it leaves out.
    """

    name: str
    version: int
    steps: Sequence[Callable[[Case], object]]
    _: KW_ONLY
    examples: Sequence[str] = ()
    description: str = ""
    intent: str = ""

    _FIRST_VERSION: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not _NAME.fullmatch(self.name):
            raise InvalidInputError(f"A workflow's name is one word, such as 'exchange', not {self.name!r}.")
        if type(self.version) is not int or self.version < self._FIRST_VERSION:
            raise InvalidInputError(
                f"The version of {self.name!r} must be a whole number from 1, not {self.version!r}."
            )
        if isinstance(self.examples, str) or not all(isinstance(text, str) for text in self.examples):
            raise InvalidInputError(f"The examples of {self.name!r} must be a list of strings.")
        object.__setattr__(self, "steps", tuple(self.steps))
        object.__setattr__(self, "examples", tuple(self.examples))
        for step in self.steps:
            if not callable(step) or not _NAME.fullmatch(getattr(step, "__name__", "")) or iscoroutinefunction(step):
                raise InvalidInputError(f"Each step of {self.name!r} must be a plain `def` function, not {step!r}.")
        if not self.steps or len(set(step_names(self))) < len(self.steps):
            raise InvalidInputError(f"The workflow {self.name!r} needs at least one step, each with its own name.")


class DefaultWorkflow(Workflow):
    """A built-in workflow whose name or intent a business may use for one of its own, which then takes its place.

    Its version is 0, so that it never shares a version with theirs. One with no examples is reached only from
    another workflow.
    """

    _FIRST_VERSION: ClassVar[int] = 0


class VersionError(TriMemoryError):
    """A case belongs to a version of its workflow that this agent was not given."""


class OtherShopError(TriMemoryError):
    """A case belongs to another shop than this agent's."""


class Catalogue:
    """The cases that an agent can run: those of its shop, on the workflows that it has loaded.

    New cases start on the highest version, and open ones keep theirs.
    """

    def __init__(self, memory: TriMemory, workflows: Iterable[Workflow], shop: ShopKind) -> None:
        self._shop = shop
        self.loaded: dict[tuple[str, int], Workflow] = {}
        newest: dict[str, Workflow] = {}
        for workflow in sorted(workflows, key=lambda workflow: workflow.version):
            earlier = newest.get(workflow.name, workflow)
            newest[workflow.name] = self.loaded[workflow.name, workflow.version] = replace(
                workflow,
                examples=workflow.examples or earlier.examples,
                description=workflow.description or earlier.description or f"start: {workflow.name}",
                intent=workflow.intent or earlier.intent or workflow.name,
            )
            if earlier.version == workflow.version and step_names(earlier) != step_names(workflow):
                raise InvalidInputError(
                    f"Version {workflow.version} of {workflow.name!r} already has other steps. Use a new version."
                )
        offered = [workflow for workflow in newest.values() if workflow.version]
        taken = {workflow.intent for workflow in offered}
        offered += [workflow for workflow in newest.values() if not workflow.version and workflow.intent not in taken]
        self.by_intent = {workflow.intent: workflow for workflow in offered}
        self.startable = {workflow.intent: workflow for workflow in offered if workflow.examples}
        for workflow in offered:
            if not workflow.examples and workflow.version:
                raise InvalidInputError(f"No message can start {workflow.name!r}. Give it examples=[...].")
            if self.by_intent[workflow.intent] is not workflow or workflow.intent in ("other", "unclear"):
                raise InvalidInputError(f"The intent {workflow.intent!r} is taken. Give {workflow.name!r} another.")
        self.procedures = {
            key: memory.procedures.register(*key, step_names(workflow), description=workflow.description)
            for key, workflow in self.loaded.items()
        }
        self._uses = Counter(step for workflow in self.loaded.values() for step in step_names(workflow))

    def node(self, workflow: Workflow, step: str) -> str:
        """A node has its step's name, with the workflow and version in front where that alone is ambiguous."""
        return (
            step if self._uses[step] == 1 and step not in _RESERVED else f"{workflow.name}.v{workflow.version}.{step}"
        )

    def open(self, intent: str, **fields: Any) -> CaseRecord:
        """A new case, at the first step of the intent's workflow."""
        if intent not in self.by_intent:
            raise InvalidInputError(f"No workflow has the intent {intent!r}. Choose one of {sorted(self.by_intent)}.")
        workflow = self.by_intent[intent]
        first = step_names(workflow)[0]
        return CaseRecord(workflow=workflow.name, version=workflow.version, step=first, shop=self._shop, **fields)

    def is_for_shop(self, record: CaseRecord) -> bool:
        return record.shop in (None, self._shop)

    def can_run(self, record: CaseRecord) -> bool:
        return self.is_for_shop(record) and (record.workflow, record.version) in self.loaded

    def of(self, record: CaseRecord) -> Workflow:
        """LangGraph would resume past a missing node in silence, so this is checked before every resumption."""
        if not self.is_for_shop(record):
            theirs = "the local shop" if record.shop == "local" else "the application's own shop"
            raise OtherShopError(f"Case {record.case_id} belongs to {theirs}. Use an agent that has that shop.")
        if (record.workflow, record.version) not in self.loaded:
            raise VersionError(
                f"Case {record.case_id} began on version {record.version} of the workflow {record.workflow!r}, which "
                "is not loaded. Keep that version in SupportAgent(workflows=...) until its cases are finished."
            )
        return self.loaded[record.workflow, record.version]


def step_names(workflow: Workflow) -> list[str]:
    return [step.__name__ for step in workflow.steps]
