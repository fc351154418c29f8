"""The `route` node: is the message an answer to an open question, a correction, or a new request?

An answer is recognised by rule. Anything else is a change of subject, which drops the open questions. Only an
enquiry about the same refund leaves them open, and they are then asked again.
"""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.support.answers import Answers
from langgraph_trimemory.support.record import LONGEST_MESSAGE, CaseRecord
from langgraph_trimemory.support.small_talk import asks_for_orders, stock_reply
from langgraph_trimemory.support.state import State, Who, open_cases, who
from langgraph_trimemory.support.understanding import billing, language
from langgraph_trimemory.support.understanding.classifier import OTHER
from langgraph_trimemory.support.understanding.requests import HUMAN, UNCLEAR, VAGUE, Examples, Model, Request
from langgraph_trimemory.support.understanding.titles import praises, without_titles
from langgraph_trimemory.support.workflows.case import Setting
from langgraph_trimemory.support.workflows.paying import PAYING_WORKFLOWS
from langgraph_trimemory.support.workflows.workflow import Catalogue

_ASIDES = {"refund_status", "refund_policy", "history", "refund_cancel"}


class Routing:
    def __init__(self, setting: Setting, catalogue: Catalogue, examples: Examples, model: Model | None) -> None:
        self._setting, self._catalogue, self._examples, self._model = setting, catalogue, examples, model
        self._answers = Answers(setting.shop, catalogue, setting.engine)

    def route(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        """Decide which cases run in this turn."""
        caller = who(self._setting.backend, config)
        waiting = [record for record in open_cases(state) if self._catalogue.is_for_shop(record)]
        text = str(state["messages"][-1].text)
        if self._setting.ledger.is_with_person(*caller):
            return {"intent": HUMAN, "quiet": True, "open": [], "guess": None, "last": None, "misses": 0}
        last = CaseRecord.model_validate(state["last"]) if state.get("last") else None
        answered, requests = self._understand(text, waiting, last, state, caller)
        disputed = not answered and not state["learned"] and self._disputes(text, requests, last)
        if answered:
            requests = [each for each in requests if each.intent not in VAGUE]
        elif disputed:
            # A request in new words is looked at again. To an objection, the same rules would be no answer.
            heard = {"history"} if language.objects(text) else self._catalogue.by_intent.keys()
            requests = [each for each in requests if each.intent in heard] or [Request(OTHER, text, is_problem=True)]
            waiting = []
        elif waiting and language.leans_yes(text) and all(each.intent in VAGUE for each in requests):
            requests = [Request(UNCLEAR, "")]
        elif not all(each.intent in _ASIDES for each in requests):
            waiting = []

        new = [self._open(each, text, caller) for each in requests if each.intent in self._catalogue.by_intent]
        new = [self._with_context(record, state) for record in new]
        queue = [*([answered] if answered else []), *new]
        intent = self._catalogue.of(queue[0]).intent if queue else requests[0].intent
        if not (language.declines_refund(text) or intent == "refund_cancel" or language.is_no(text)):
            queue[:0] = self._unfinished(caller, queue)
        unsure = next((each for each in requests if each.intent == UNCLEAR and each.hints), None)
        return {
            "intent": intent,
            "queue": [record.dump() for record in queue],
            "open": [record.dump() for record in waiting if not self._has_ended(record)],
            "guess": unsure and {"intent": unsure.hints[0], "text": unsure.text},
            "offer": {"text": text} if disputed or any(each.is_problem for each in requests) else None,
            "last": None,
            "misses": state.get("misses", 0) if intent in VAGUE else 0,
        }

    def _has_ended(self, record: CaseRecord) -> bool:
        """Return whether the case was finished elsewhere, so that its question no longer stands."""
        if not record.durable:
            return False
        return all(each.case_id != record.case_id for each in self._setting.ledger.cases("unfinished", record.user_id))

    def _understand(
        self, text: str, waiting: list[CaseRecord], last: CaseRecord | None, state: State, caller: Who
    ) -> tuple[CaseRecord | None, list[Request]]:
        """The case that the text answers or corrects, and the new requests. A corrected case leaves `waiting`."""
        if len(text) > LONGEST_MESSAGE:
            return None, [Request(UNCLEAR, "")]
        answered, rest = self._answers.by_rule(text, waiting)
        requests = self._requests(rest, state, caller) if rest is not None else []
        if answered or language.is_yes(text):
            return answered or self._answers.in_words(text, requests, waiting), requests
        asked = [record for record in waiting if record.question and record.question.asked]
        for record in asked or ([last] if last else []):
            if corrected := self._answers.correction(text, requests, record):
                waiting[:] = [each for each in waiting if each is not record]
                if record.durable and record.question and language.says_meant(text):  # it waits for an approval
                    self._setting.ledger.withdraw(caller.user_id, record.case_id)
                return corrected, []
        answered = self._answers.in_words(text, requests, waiting)
        return answered, [] if answered else requests

    def _disputes(self, text: str, requests: list[Request], last: CaseRecord | None) -> bool:
        """Whether the customer will not leave it at a refusal."""
        intents, objects = {each.intent for each in requests}, language.objects(text)
        if intents == {"history"}:
            return objects
        if last is None:
            return False
        is_refusal = last.ending is not None and last.ending.outcome in ("refused", "declined")
        if not (is_refusal or (last.workflow == "history" and objects)):
            return False
        if intents <= VAGUE:
            is_aside = language.asks_for_a_fact(text) or stock_reply(text) or asks_for_orders(text)
            insists = objects or not (is_aside or language.is_no(text) or language.accepts(text))
        elif intents <= _ASIDES or (last.workflow == "history" and intents <= {"refund_request", "order_cancel"}):
            insists = objects
        else:
            is_again = intents == {"order_cancel" if last.workflow == "order_cancel" else "refund_request"}
            insists = is_again and text != last.text
        if not insists:
            return False
        return all(each.order_id == last.order_id for each in self._answers.named(last.user_id, text).orders)

    def _requests(self, text: str, state: State, caller: Who) -> list[Request]:
        topic, guess = state.get("topic"), state.get("guess")
        if not language.plain(text):
            return [Request(UNCLEAR, "")]
        if guess and language.is_yes(text):
            return [Request(guess["intent"], guess["text"], is_earlier=True)]
        if guess and language.is_no(text):
            return [Request(OTHER if guess["intent"] == HUMAN else UNCLEAR, text)]
        if language.is_yes(text):
            return [Request("refund_status" if topic == "refund" and not state.get("open") else OTHER, text)]
        if language.is_no(text) and (state.get("open") or not language.asks_to_cancel(text)):
            return [Request(OTHER, text)]
        if language.is_no(text) and topic == "refund":  # "cancel it"
            return [Request("refund_cancel", text)]
        requests = self._read(text, topic, state["messages"], caller)
        if topic == "invoice" and not state.get("open") and requests[0].intent in VAGUE and billing.corrects(text):
            return [Request("invoice", text)]
        if guess and guess["intent"] == HUMAN and language.accepts(text) and requests[0].intent in (*VAGUE, HUMAN):
            return [Request(HUMAN, f"{guess['text']}\n{text}", is_earlier=True)]
        if language.declines_refund(text):
            unrelated = {*self._catalogue.by_intent} - {*_ASIDES, "refund_request", "order_cancel"}
            return [Request("refund_cancel", text), *(each for each in requests if each.intent in unrelated)]
        again, is_vague = language.same_again(text), requests[0].intent in VAGUE
        if topic == "order_status" and is_vague and len(text.split()) <= 4 and not language.complains(text):
            again = again or text  # "the lamp one"
        intent = "refund_request" if topic == "refund" else str(topic)
        if again and intent in self._catalogue.by_intent:
            is_bare = is_vague or not language.asks_for_something(again)
            if is_bare and self._answers.named(caller.user_id, again):
                return [Request(intent, again)]
        if guess and guess["intent"] == HUMAN and _only_adds(text, requests[0]):  # so the offer stands
            return [Request(OTHER, text, is_problem=True)]
        return requests

    def _read(self, text: str, topic: str | None, messages: Sequence[BaseMessage], caller: Who) -> list[Request]:
        if self._model:
            try:
                return self._model.read([*messages[:-1], messages[-1].model_copy(update={"content": text})])
            except Exception as error:  # recorded, and the examples then do the model's work
                self._setting.backend.failures.record_once(caller.thread_id, error, messages, caller.user_id)
        if stock_reply(text):
            return [Request(OTHER, text)]
        requests = self._examples.read(text, topic)
        if asks_for_orders(text) and all(each.intent in (*VAGUE, "order_status") for each in requests):
            return [Request(OTHER, text)]
        if requests[0].intent in VAGUE and not requests[0].is_chat:
            return [self._read_as_about_order(requests[0], topic, caller)]
        return requests

    def _read_as_about_order(self, request: Request, topic: str | None, caller: Who) -> Request:
        """A product's name can outweigh the rest of a short message, so the message is read again without it."""
        orders = self._answers.named(caller.user_id, request.text).orders
        if not orders or praises(request.text):
            return request
        intent = self._examples.read(without_titles(request.text, orders), topic)[0].intent
        if intent not in VAGUE:
            return Request(intent, request.text)
        # Whatever else it says of their purchase, only a person can act on.
        return request._replace(is_problem=request.intent == OTHER)

    def _open(self, request: Request, message: str, caller: Who) -> CaseRecord:
        return self._catalogue.open(
            request.intent,
            **caller._asdict(),
            text=request.text,
            message="" if request.is_earlier or message == request.text else message,
            hints=list(request.hints),
            data=dict(request.data),
        )

    def _with_context(self, record: CaseRecord, state: State) -> CaseRecord:
        """After "the socks have holes" and the offer of a person, "just refund them" is about the socks."""
        guess = state.get("guess")
        if not guess or guess["intent"] != HUMAN or record.workflow not in PAYING_WORKFLOWS:
            return record
        if self._answers.named(record.user_id, record.text):
            return record
        earlier = guess["text"]
        return record.model_copy(update={"message": earlier, "corrections": record.words, "hints": [earlier]})

    def _unfinished(self, caller: Who, queue: list[CaseRecord]) -> list[CaseRecord]:
        """Return the confirmed cases that a crash or an outage cut short, which any message takes up again.

        Another thread's case may be running just now. Its outcome must not read as the answer to a yes given here.
        """
        queued = {record.case_id for record in queue}
        confirmed_orders = {record.order_id for record in queue if True in record.answers}
        unfinished = []
        for record in self._setting.ledger.cases("unfinished", caller.user_id):
            is_rival = record.thread_id != caller.thread_id and record.order_id in confirmed_orders
            if record.case_id not in queued and not is_rival and self._catalogue.can_run(record):
                unfinished.append(record.model_copy(update={"question": None}))
        return unfinished


def _only_adds(text: str, request: Request) -> bool:
    """Whether the text says more about a problem, and asks for nothing. A date alone reads like a delivery's."""
    if request.is_chat or stock_reply(text) or language.is_question(text):
        return False
    return request.intent in VAGUE or (request.intent == "order_status" and not language.asks_for_something(text))
