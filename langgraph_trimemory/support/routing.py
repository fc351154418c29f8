"""The `route` node: is the message an answer to an open question, a correction, or a new request?

An answer is recognised by rule. Anything else is a change of subject, which drops the open questions. Only an
enquiry about the same refund leaves them open, and they are then asked again.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.support.answers import Answers
from langgraph_trimemory.support.reading import with_request
from langgraph_trimemory.support.record import LONGEST_MESSAGE, CaseRecord
from langgraph_trimemory.support.shop.interface import Order, ShopError
from langgraph_trimemory.support.small_talk import asks_for_orders, stock_reply
from langgraph_trimemory.support.state import State, Who, open_cases, who
from langgraph_trimemory.support.understanding import billing, language
from langgraph_trimemory.support.understanding.classifier import OTHER
from langgraph_trimemory.support.understanding.intents import Examples
from langgraph_trimemory.support.understanding.model import Model
from langgraph_trimemory.support.understanding.reader import ADDRESS_CHANGE, Reader
from langgraph_trimemory.support.understanding.request import Request
from langgraph_trimemory.support.understanding.wishes import EXCHANGE, HUMAN, UNCLEAR, VAGUE, Wish
from langgraph_trimemory.support.workflows.case import Setting
from langgraph_trimemory.support.workflows.paying import PAYING_WORKFLOWS
from langgraph_trimemory.support.workflows.workflow import Catalogue

_ASIDES = {"refund_status", "refund_policy", "history", "refund_cancel"}
_QUIET = {"intent": HUMAN, "quiet": True, "open": [], "guess": None, "last": None, "misses": 0}


class Routing:
    def __init__(self, setting: Setting, catalogue: Catalogue, examples: Examples, model: Model | None) -> None:
        self._setting, self._catalogue, self._examples, self._model = setting, catalogue, examples, model
        self._answers = Answers(setting.shop, catalogue, setting.engine)

    def route(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        """Decide which cases run in this turn."""
        caller = who(self._setting.backend, config)
        waiting = [record for record in open_cases(state) if self._catalogue.is_for_shop(record)]
        text = str(state["messages"][-1].text)
        presence = self._setting.ledger.presence(*caller)
        if presence == "taken":
            return dict(_QUIET)
        reader = self._reader(text, caller, state)
        last = CaseRecord.model_validate(state["last"]) if state.get("last") else None
        answered, wishes = self._understand(text, waiting, last, state, caller, reader)
        disputed = not answered and not state["learned"] and self._disputes(text, wishes, last, reader)
        if answered:
            wishes = [each for each in wishes if each.intent not in VAGUE]
        elif disputed:
            # A request in new words is looked at again. To an objection, the same rules would be no answer.
            heard = {"history"} if language.objects(text) else self._catalogue.by_intent.keys()
            wishes = [each for each in wishes if each.intent in heard] or [Wish(OTHER, text, is_problem=True)]
            waiting = []
        elif _tries_to_answer(text, waiting) and all(each.intent in VAGUE for each in wishes):
            wishes = [Wish(UNCLEAR, "")]
        elif not all(each.intent in _ASIDES for each in wishes):
            waiting = []

        new = [self._open(each, text, caller) for each in wishes if each.intent in self._catalogue.by_intent]
        new = [self._with_context(record, state, reader) for record in new]
        queue = [*([answered] if answered else []), *new]
        if presence == "shared" and not (queue or waiting):  # it adds to what the person has
            return dict(_QUIET)
        intent = self._catalogue.of(queue[0]).intent if queue else wishes[0].intent
        if not (language.declines_refund(text) or intent == "refund_cancel" or language.is_no(text)):
            queue[:0] = self._unfinished(caller, queue)
        unsure = next((each for each in wishes if each.intent == UNCLEAR and each.hints), None)
        return {
            "intent": intent,
            "queue": [record.dump() for record in queue],
            "open": [record.dump() for record in waiting if not self._has_ended(record)],
            "guess": unsure and {"intent": unsure.hints[0], "text": unsure.text},
            "offer": {"text": text} if disputed or any(each.is_problem for each in wishes) else None,
            "last": None,
            "misses": state.get("misses", 0) if intent in VAGUE else 0,
        }

    def _reader(self, text: str, caller: Who, state: State) -> Reader:
        orders: Sequence[Order] = []
        if not stock_reply(text):  # a greeting must not wait for the shop
            with suppress(ShopError):  # a case meets the same failure, where it is handled
                orders = self._setting.shop.orders(caller.user_id)
        return Reader(orders, self._setting.engine.encoder, state.get("order_id"))

    def _has_ended(self, record: CaseRecord) -> bool:
        """Return whether the case was finished elsewhere, so that its question no longer stands."""
        if not record.durable:
            return False
        return all(each.case_id != record.case_id for each in self._setting.ledger.cases("unfinished", record.user_id))

    def _understand(
        self, text: str, waiting: list[CaseRecord], last: CaseRecord | None, state: State, caller: Who, reader: Reader
    ) -> tuple[CaseRecord | None, list[Wish]]:
        """The case that the text answers or corrects, and the new requests. A corrected case leaves `waiting`."""
        if len(text) > LONGEST_MESSAGE:
            return None, [Wish(UNCLEAR, "")]
        answered, rest = self._answers.by_rule(text, waiting)
        wishes = self._wishes(rest, state, caller, reader) if rest is not None else []
        if answered or language.is_yes(text):
            return answered or self._answers.in_words(text, wishes, waiting, reader), wishes
        asked = [record for record in waiting if record.question and record.question.asked]
        for record in asked or ([last] if last else []):
            if corrected := self._answers.correction(text, wishes, record, reader):
                waiting[:] = [each for each in waiting if each is not record]
                if record.durable and record.question and language.says_meant(text):  # it waits for an approval
                    self._setting.ledger.withdraw(caller.user_id, record.case_id)
                return corrected, []
        answered = self._answers.in_words(text, wishes, waiting, reader)
        return answered, [] if answered else wishes

    def _disputes(self, text: str, wishes: list[Wish], last: CaseRecord | None, reader: Reader) -> bool:
        """Whether the customer will not leave it at a refusal."""
        intents, objects = {each.intent for each in wishes}, language.objects(text)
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
        return all(each.order_id == last.order_id for each in reader.named(text).orders)

    def _wishes(self, text: str, state: State, caller: Who, reader: Reader) -> list[Wish]:
        topic, guess = state.get("topic"), state.get("guess")
        if not language.plain(text):
            return [Wish(UNCLEAR, "")]
        if guess and language.is_yes(text):
            return [Wish(guess["intent"], guess["text"], is_earlier=True)]
        if guess and language.is_no(text):
            return [Wish(OTHER if guess["intent"] == HUMAN else UNCLEAR, text)]
        if language.is_yes(text):
            is_repeated = topic == "refund" and not state.get("open") and (state.get("last") or {}).get("durable")
            return [Wish("refund_status" if is_repeated else OTHER, text)]
        if language.is_no(text) and (state.get("open") or not language.asks_to_cancel(text)):
            return [Wish(OTHER, text)]
        if language.is_no(text) and topic == "refund":  # "cancel it"
            return [Wish("refund_cancel", text)]
        wishes = self._read(text, topic, state, caller, reader)
        is_of_details = wishes[0].intent in (*VAGUE, ADDRESS_CHANGE, EXCHANGE) and billing.corrects(text)
        if topic == "invoice" and not state.get("open") and is_of_details:
            return [Wish("invoice", text)]
        if guess and guess["intent"] == HUMAN and language.accepts(text) and wishes[0].intent in (*VAGUE, HUMAN):
            return [Wish(HUMAN, f"{guess['text']}\n{text}", is_earlier=True)]
        if language.declines_refund(text):
            return self._without_refund(text, wishes, state, caller, reader)
        again, is_vague = language.same_again(text), wishes[0].intent in (*VAGUE, EXCHANGE)
        if topic == "order_status" and is_vague and len(text.split()) <= 4 and not language.complains(text):
            again = again or text  # "the lamp one"
        intent = "refund_request" if topic == "refund" else str(topic)
        if again and intent in self._catalogue.startable:
            is_bare = is_vague or not language.asks_for_something(again)
            if is_bare and not any(clause.actions for clause in reader.message(again).clauses) and reader.named(again):
                return [Wish(intent, again)]
        if guess and guess["intent"] == HUMAN and _only_adds(text, wishes[0]):  # so the offer stands
            return [Wish(OTHER, text, is_problem=True)]
        return wishes

    def _without_refund(self, text: str, wishes: list[Wish], state: State, caller: Who, reader: Reader) -> list[Wish]:
        """Return what else a message asks for that declines a refund, which also takes back any that was asked for."""
        unrelated = {*self._catalogue.startable} - {*_ASIDES, "refund_request", "order_cancel"}
        others = [each for each in wishes if each.intent in unrelated]
        rest = " ".join(clause for clause in language.clauses(text) if not language.declines_refund(clause))
        if all(each.intent == "order_status" for each in others) and language.asks_for_something(rest):
            read = self._examples.read(reader.message(rest), "order_status")
            message = reader.message(text)
            names = [message.text[word.start : word.end] for word in message.words if word.is_id]
            names += [message.words[mention.last].text for mention in message.mentions]
            others = [each._replace(hints=names) for each in read if each.intent in unrelated]
        under_way = [each for status, each in self._setting.ledger.of_user(caller.user_id) if status != "done"]
        return [Wish("refund_cancel", text), *others] if state.get("open") or under_way or not others else others

    def _read(self, text: str, topic: str | None, state: State, caller: Who, reader: Reader) -> list[Wish]:
        messages = state["messages"]
        if self._model:
            try:
                asking = messages[-1].model_copy(update={"content": text})
                return self._model.read([*messages[:-1], asking], reader, _open_request(state))
            except Exception as error:  # recorded, and the examples then do the model's work
                self._setting.backend.failures.record_once(caller.thread_id, error, messages, caller.user_id)
        if stock_reply(text):
            return [Wish(OTHER, text)]
        wishes = self._examples.read(reader.message(text), topic)
        if asks_for_orders(text) and all(each.intent in (*VAGUE, "order_status") for each in wishes):
            return [Wish(OTHER, text)]
        first = wishes[0]
        if first.intent in VAGUE and self._speaks_of_open_return(text, caller, reader):
            return [Wish("refund_status", text)]
        if first.intent == OTHER and not first.is_chat and reader.named(text).orders and not language.praises(text):
            return [first._replace(is_problem=True)]  # whatever else it says of a purchase, only a person can act on
        return wishes

    def _speaks_of_open_return(self, text: str, caller: Who, reader: Reader) -> bool:
        if not any(clause.does("return") for clause in reader.message(text).clauses):
            return False
        return any(status == "returning" for status, _ in self._setting.ledger.of_user(caller.user_id))

    def _open(self, wish: Wish, message: str, caller: Who) -> CaseRecord:
        record = self._catalogue.open(
            wish.intent,
            **caller._asdict(),
            text=wish.text,
            message="" if wish.is_earlier or message == wish.text else message,
            hints=list(wish.hints),
            data=dict(wish.data),
            request=Request(intent=wish.intent),
        )
        if wish.request:
            with_request(record, wish.request)
        return record

    def _with_context(self, record: CaseRecord, state: State, reader: Reader) -> CaseRecord:
        """After "the socks have holes" and the offer of a person, "just refund them" is about the socks."""
        guess, so_far = state.get("guess"), _open_request(state)
        if record.workflow == EXCHANGE and so_far and so_far.order_id and not reader.named(record.text):
            with_request(record, so_far.model_copy(update={"intent": EXCHANGE}))  # "I'd rather exchange it"
        if not guess or guess["intent"] != HUMAN or record.workflow not in (*PAYING_WORKFLOWS, EXCHANGE):
            return record
        if record.order_id or reader.named(record.text):
            return record
        return record.model_copy(update={"text": f"{guess['text']}\n{record.text}", "message": ""})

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


def _open_request(state: State) -> Request | None:
    """Return the request of the case whose question the customer was last asked."""
    asked = [record for record in open_cases(state) if record.question and record.question.asked]
    return asked[0].request if asked else None


def _tries_to_answer(text: str, waiting: list[CaseRecord]) -> bool:
    """Return whether a message that was not understood is meant for the open question, which is then asked again."""
    asks_which = any(record.question and record.question.kind == "order" for record in waiting)
    return bool(waiting) and (language.leans_yes(text) or (asks_which and language.points_at_something(text)))


def _only_adds(text: str, wish: Wish) -> bool:
    """Whether the text says more about a problem, and asks for nothing. A date alone reads like a delivery's."""
    if wish.is_chat or stock_reply(text) or language.is_question(text):
        return False
    return wish.intent in VAGUE or (wish.intent == "order_status" and not language.asks_for_something(text))
