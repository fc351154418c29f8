"""The `route` node: is the message an answer to an open question, or a new request?

An answer is recognised by rule. Anything else is a change of subject, which drops the open questions. Only an
enquiry about the same refund leaves them open, and they are then asked again.
"""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.support.record import CaseRecord
from langgraph_trimemory.support.shop.interface import ShopError
from langgraph_trimemory.support.state import State, Who, open_cases, who
from langgraph_trimemory.support.understanding import language
from langgraph_trimemory.support.understanding.billing import answered_details, labelled_details
from langgraph_trimemory.support.understanding.classifier import OTHER
from langgraph_trimemory.support.understanding.references import find_orders
from langgraph_trimemory.support.understanding.requests import UNCLEAR, Examples, Model, Request
from langgraph_trimemory.support.workflows.case import Setting
from langgraph_trimemory.support.workflows.workflow import Catalogue, step_names

LONGEST_MESSAGE = 4000  # characters

_ASIDES = {"refund_status", "refund_policy", "history", "refund_cancel"}


class Routing:
    def __init__(self, setting: Setting, catalogue: Catalogue, model: Model | None) -> None:
        self._setting, self._catalogue, self._model = setting, catalogue, model
        self._examples = Examples(catalogue.by_intent, setting.engine)

    def route(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        """Decide which cases run in this turn."""
        caller, waiting = who(config), open_cases(state)
        text = str(state["messages"][-1].text)
        answered, requests = None, [Request(UNCLEAR, "")]
        if len(text) <= LONGEST_MESSAGE:
            answered, rest = self._answer_by_rule(text, waiting)
            requests = self._requests(rest, state, caller) if rest is not None else []
        if (
            not answered
            and len(text) <= LONGEST_MESSAGE
            and (answered := self._answer_in_words(text, requests, waiting))
        ):
            requests = []
        if answered:
            requests = [each for each in requests if each.intent not in (OTHER, UNCLEAR)]
        elif waiting and language.leans_yes(text) and all(each.intent in (OTHER, UNCLEAR) for each in requests):
            requests = [Request(UNCLEAR, "")]
        elif not all(each.intent in _ASIDES for each in requests):
            waiting = []

        new = [self._open(each, caller) for each in requests if each.intent in self._catalogue.by_intent]
        queue = [*([answered] if answered else []), *new]
        intent = self._catalogue.of(queue[0]).intent if queue else requests[0].intent
        if not (language.declines_refund(text) or intent == "refund_cancel" or language.is_no(text)):
            queue[:0] = self._unfinished(caller, queue)
        unsure = next((each for each in requests if each.intent == UNCLEAR and each.hints), None)
        return {
            "intent": intent,
            "queue": [record.dump() for record in queue],
            "open": [record.dump() for record in waiting],
            "guess": unsure and {"intent": unsure.hints[0], "text": unsure.text},
        }

    def _answer_by_rule(self, text: str, waiting: list[CaseRecord]) -> tuple[CaseRecord | None, str | None]:
        """The case that the text says yes or no to, and what else the text holds."""
        asked = [(record, record.question) for record in waiting if record.question and record.question.asked]
        for record, question in sorted(asked, key=lambda pair: pair[1].kind != "confirm"):
            rest = language.after_yes(text)
            is_yes = language.is_yes(text, record.order_id, question.amount)
            if question.kind == "confirm":
                if is_yes or (rest and self._is_other_business(rest)):
                    return _answered(record, True), None if is_yes else rest
                if language.is_no(text):
                    return _answered(record, False), None
            elif question.kind == "retry" and (is_yes or language.asks_to_retry(text)):
                return _answered(record), None
            elif question.kind == "order" and is_yes and question.text.startswith("Do "):  # one order was offered
                return _answered(record.model_copy(update={"text": "the first order", "hints": []})), None
        return None, text

    def _is_other_business(self, rest: str) -> bool:
        """After "yes, ...", a doubt or a refund request makes the yes unsafe. An invoice request does not."""
        intents = {each.intent for each in self._examples.read(rest, "refund")}
        return not intents & {OTHER, UNCLEAR, "refund_request", "refund_cancel"}

    def _answer_in_words(self, text: str, requests: list[Request], waiting: list[CaseRecord]) -> CaseRecord | None:
        for record in waiting:
            own = (
                {OTHER, UNCLEAR, self._catalogue.of(record).intent}
                if record.question and record.question.kind in ("order", "text")
                else set()
            )
            if not record.question or not own or language.drops_question(text):
                continue
            is_reply = all(each.intent in own for each in requests)
            if record.question.kind == "order":
                bare = len(text.split()) <= 3 and not re.search("invoice|refund", text, re.IGNORECASE)
                if (is_reply or bare) and self._names_an_order(record.user_id, text):
                    return _answered(
                        record.model_copy(
                            update={
                                "text": f"{text}\n{record.text}" if labelled_details(record.text) else text,
                                "hints": [],
                            }
                        )
                    )
            elif record.workflow == "invoice":
                plain_reply = all(each.intent in (OTHER, UNCLEAR) for each in requests)
                if (is_reply and labelled_details(text)) or (plain_reply and answered_details(text, {})):
                    return _answered(record, text)
            elif is_reply and not language.is_question(text):
                return _answered(record, text)
        return None

    def _names_an_order(self, user_id: str, text: str) -> bool:
        try:
            return bool(find_orders(text, self._setting.shop.orders(user_id)))
        except ShopError:
            return True  # the case meets the same failure, where it is handled

    def _requests(self, text: str, state: State, caller: Who) -> list[Request]:
        topic, guess = state.get("topic"), state.get("guess")
        if not language.plain(text):
            return [Request(UNCLEAR, "")]
        if language.is_yes(text):
            if guess:
                return [Request(guess["intent"], guess["text"])]
            return [Request("refund_status" if topic == "refund" and not state.get("open") else OTHER, text)]
        requests = self._read(text, topic, state["messages"], caller)
        if language.declines_refund(text):
            others = [
                each
                for each in requests
                if each.intent not in (OTHER, UNCLEAR, "history") and not each.intent.startswith("refund")
            ]
            return [Request("refund_cancel", text), *others]
        again = language.same_again(text) if requests[0].intent in (OTHER, UNCLEAR) else None
        intent = "refund_request" if topic == "refund" else str(topic)
        if again and intent in self._catalogue.by_intent and self._names_an_order(caller.user_id, again):
            return [Request(intent, again)]
        return requests

    def _read(self, text: str, topic: str | None, messages: Sequence[BaseMessage], caller: Who) -> list[Request]:
        if self._model:
            try:
                return self._model.read([*messages[:-1], messages[-1].model_copy(update={"content": text})])
            except Exception as error:  # recorded, and the examples then do the model's work
                self._setting.backend.failures.record_once(caller.thread_id, error, messages, caller.user_id)
        return self._examples.read(text, topic)

    def _open(self, request: Request, caller: Who) -> CaseRecord:
        workflow = self._catalogue.by_intent[request.intent]
        return CaseRecord(
            **caller._asdict(),
            workflow=workflow.name,
            version=workflow.version,
            step=step_names(workflow)[0],
            text=request.text,
            hints=list(request.hints),
            data=dict(request.data),
        )

    def _unfinished(self, caller: Who, queue: list[CaseRecord]) -> list[CaseRecord]:
        """Confirmed cases that a crash or an outage cut short. Any message of the customer's takes them up again."""
        queued = {record.case_id for record in queue}
        return [
            record.model_copy(update={"question": None})
            for record in self._setting.ledger.cases("unfinished", caller.user_id)
            if record.case_id not in queued and (record.workflow, record.version) in self._catalogue.loaded
        ]


def _answered(record: CaseRecord, *answer: str | bool) -> CaseRecord:
    return record.model_copy(update={"question": None, "answers": [*record.answers, *answer]})
