"""The nodes that run cases: one for each step of each workflow, and those between them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.constants import END
from langgraph.errors import NodeError
from langgraph.types import Command, interrupt

from langgraph_trimemory.db import StorageError
from langgraph_trimemory.memory import ErasedError, OwnershipError
from langgraph_trimemory.memory.derived.profile.extraction import STYLE
from langgraph_trimemory.support.record import CaseRecord, Ending, Question
from langgraph_trimemory.support.state import State, current, open_cases, who
from langgraph_trimemory.support.understanding.classifier import OTHER
from langgraph_trimemory.support.understanding.wishes import UNCLEAR
from langgraph_trimemory.support.workflows.case import Case, Effects, Halt, Setting
from langgraph_trimemory.support.workflows.workflow import Catalogue, Workflow

CASE = "trimemory_case"  # in `configurable`, on a case's own thread

_TOPICS = {"refund_status": "refund", "refund_policy": "refund", "refund_cancel": "refund", "history": "refund"}
_TOPICS |= {"return": "refund"}
_NAMES = {"order_cancel": "the cancellation", "order_status": "the delivery check", "human": "the hand-over"}
_CARRIED = {"user_id", "thread_id", "text", "message", "corrections", "order_id", "request", "read", "doubted"}
_TRY_AGAIN = Question(kind="retry", text="Shall I try again?")


class Steps:
    def __init__(self, setting: Setting, catalogue: Catalogue, start_waiting: Callable[[CaseRecord], object]) -> None:
        self._setting, self._catalogue, self._start_waiting = setting, catalogue, start_waiting

    def dispatch(self, state: State, config: RunnableConfig) -> Command[str]:
        """Go to the step at which the next case stands."""
        if state["queue"]:
            record = current(state)
            return Command(goto=self._catalogue.node(self._catalogue.of(record), record.step))
        if CASE in config["configurable"]:
            return Command(goto=END)
        return Command(goto={OTHER: "answer", UNCLEAR: "clarify"}.get(state["intent"], "reply"))

    def node(
        self, workflow: Workflow, step: Callable[[Case], object], following: str | None
    ) -> Callable[..., Command[str]]:
        def run(state: State) -> Command[str]:
            record, effects = current(state), Effects()
            others = [each for each in open_cases(state) if each.case_id != record.case_id]
            closed = self._catch_up(record)
            case = Case(
                record, self._setting, effects, concise=state["concise"], focus=state.get("order_id"), others=others
            )
            confirmed = True in record.answers
            with suppress(Halt):
                if closed:
                    case.say(closed)
                    case.stop()
                step(case)
            goes_on = following is not None and not (record.question or effects.stopped)
            if goes_on:
                record.step, record.answers = str(following), []
                if (confirmed or record.durable) and not self._setting.ledger.save(record, "unfinished"):
                    goes_on, effects.stopped = False, True  # it was withdrawn, or finished by another worker
                    case.say(self._catch_up(record))
            if not (goes_on or record.question or effects.stopped):
                record.ending = Ending(outcome="done", summary=" ".join(effects.said) or f"{workflow.name} was done.")
            return Command(
                update=self._apply(effects, record, state),
                goto=self._catalogue.node(workflow, record.step) if goes_on else "write_episode",
            )

        return run

    def on_error(self, state: State, error: NodeError, config: RunnableConfig) -> Command[str]:
        """Log the failure, own up to it, and keep the case."""
        if isinstance(error.error, ErasedError | OwnershipError | StorageError):
            raise error.error
        caller, record = who(self._setting.backend, config), current(state)
        self._setting.backend.failures.record_once(caller.thread_id, error.error, state["messages"], caller.user_id)
        about = _NAMES.get(record.workflow, f"the {record.workflow.replace('_', ' ')}") + (
            f" for {record.order_id}" if record.order_id else ""
        )
        said = f"I'm sorry, I could not complete {about}, because of a problem on our side."
        if record.durable and record.workflow == "address_change":
            said += " I can't confirm that the address was changed. The request stays open."
        elif record.durable:
            said += " I can't confirm that anything was paid. The request stays open, and will never be paid twice."
        record.question = _TRY_AGAIN
        update = {"queue": [record.dump(), *state["queue"][1:]], "said": [*state["said"], said]}
        return Command(update=update | {"offer": {"text": record.text}}, goto="write_episode")

    def write_episode(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        """Put the case away: as an episode, as an open question, or in a person's hands."""
        record, ledger = current(state), self._setting.ledger
        said, waiting = state["said"], open_cases(state)
        subject = (record.workflow, record.order_id)
        waiting = [
            each for each in waiting if each.case_id != record.case_id and (each.workflow, each.order_id) != subject
        ]
        is_enquiry = record.workflow in _TOPICS and record.workflow != "return"
        if is_enquiry and record.order_id:  # "yes" must not go to an order that is no longer in view
            waiting = waiting if any(each.order_id == record.order_id for each in waiting) else []
        is_own_thread = CASE in config["configurable"]  # where nobody reads what is said
        if record.question is None:
            with self._setting.backend.owners.writing(record.user_id):
                if record.ending:
                    record.add_episode(self._setting.memory, record.ending, _topic(record))
                if record.durable and ledger.save(record, "done") and is_own_thread:
                    ledger.post(record, "notice", " ".join(said))
        elif record.is_handed_over:
            if ledger.hand_over(record) and is_own_thread:
                ledger.post(record, "unread", " ".join(said))
        elif record.question.kind == "approval":
            if ledger.hand_over(record):
                if is_own_thread and record.goods:
                    ledger.post(record, "notice", " ".join(said))
                self._start_waiting(record)
        elif record.question.kind == "goods":
            if ledger.save(record, "returning") and is_own_thread and said:
                ledger.post(record, "notice", " ".join(said))
        else:  # a case that the customer has just answered keeps its turn
            waiting.insert(0 if record.corrections else len(waiting), record)
        return {
            "queue": state["queue"][1:],
            "open": [each.dump() for each in waiting],
            "order_id": record.order_id or state.get("order_id"),
            "topic": _topic(record),
            "last": record.dump(),
        }

    def await_decision(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        """Pause a case's own thread. Resuming it only wakes it: the decision is read from the ledger."""
        caller = who(self._setting.backend, config)
        while True:
            status, record = self._setting.ledger.get(config["configurable"][CASE])
            if record.user_id != caller.user_id:
                raise OwnershipError(f"Case {record.case_id} belongs to another user than {caller.user_id!r}.")
            if status != "waiting":
                break
            interrupt(
                {
                    "case_id": record.case_id,
                    "order_id": record.order_id,
                    "amount": record.question and record.question.amount,
                }
            )
        style = self._setting.memory.profile.get(caller.user_id).get(STYLE)
        record.question = None
        queue = [record.dump()] if status == "unfinished" else []
        return {"queue": queue, "said": [], "documents": [], "concise": bool(style and style.value == "concise")}

    def _apply(self, effects: Effects, record: CaseRecord, state: State) -> dict[str, Any]:
        queue = [record, *effects.siblings]
        if effects.next_intent:
            request = record.model_dump(include=_CARRIED)
            queue.insert(1, self._catalogue.open(effects.next_intent, **request))
        update: dict[str, Any] = {
            "queue": [each.dump() for each in queue] + state["queue"][1:],
            "open": [each for each in state.get("open", []) if each["case_id"] not in effects.dropped],
            "said": [*state["said"], *effects.said],
            "documents": [*state["documents"], *(each.model_dump() for each in effects.documents)],
        }
        is_lost = record.question is not None and record.question.kind == "order" and bool(record.corrections)
        if effects.offers_person or is_lost:
            update["offer"] = {"text": "\n".join(record.words)}
        return update

    def _catch_up(self, record: CaseRecord) -> str:
        """Take in what happened to the case elsewhere since this thread saw it. Says how it ended, if it has."""
        if not record.durable:
            return ""
        status, stored = self._setting.ledger.get(record.case_id)
        record.decision = stored.decision or record.decision
        record.goods = stored.goods or record.goods
        if status != "done":
            return ""
        return "That request is closed already." + (f" {stored.ending.summary}" if stored.ending else "")


def _topic(record: CaseRecord) -> str:
    return _TOPICS.get(record.workflow, record.workflow)
