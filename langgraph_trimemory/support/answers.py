"""Whether a message answers an open question, or corrects the last request, rather than starting something new."""

import re
from collections.abc import Sequence
from decimal import Decimal

from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.support.reading import with_request
from langgraph_trimemory.support.record import CaseRecord, Question
from langgraph_trimemory.support.shop.guarded import GuardedShop
from langgraph_trimemory.support.shop.interface import Order, ShopError
from langgraph_trimemory.support.understanding import language
from langgraph_trimemory.support.understanding.billing import answered_details, labelled_details
from langgraph_trimemory.support.understanding.consent import Offer, consents, split_off_invoice
from langgraph_trimemory.support.understanding.items import ANYTHING
from langgraph_trimemory.support.understanding.message import Message
from langgraph_trimemory.support.understanding.reader import ADDRESS_CHANGE, Reader
from langgraph_trimemory.support.understanding.request import Request
from langgraph_trimemory.support.understanding.wishes import EXCHANGE, VAGUE, Wish
from langgraph_trimemory.support.understanding.words import ADDING, FUNCTION_WORDS, NARROWING, stems
from langgraph_trimemory.support.workflows.paying import PAYING_WORKFLOWS
from langgraph_trimemory.support.workflows.workflow import Catalogue

_BARE = 3  # words


class Answers:
    """Each method returns the case as it is to run next, or None."""

    def __init__(self, shop: GuardedShop, catalogue: Catalogue, engine: Engine) -> None:
        self._shop, self._catalogue, self._engine = shop, catalogue, engine

    def by_rule(self, text: str, waiting: Sequence[CaseRecord]) -> tuple[CaseRecord | None, str | None]:
        """The case that the text says yes or no to, and what else the text holds."""
        asked = [(record, record.question) for record in waiting if record.question and record.question.asked]
        for record, question in sorted(asked, key=lambda pair: pair[1].kind != "confirm"):
            if question.kind == "confirm":
                answer, request = split_off_invoice(text)
                if self._consents(answer, record, question):
                    return _answered(record, True), request
                if language.is_no(text):
                    return _answered(record, False), None
            elif question.kind == "retry":
                if language.asks_to_retry(text) or self._consents(text, record, question):
                    return _answered(record), None
            elif question.kind == "order" and question.text.startswith("Do ") and language.is_yes(text):
                return _pointed(record, "the first order"), None  # only one was offered
        return None, text

    def correction(self, text: str, wishes: Sequence[Wish], record: CaseRecord, reader: Reader) -> CaseRecord | None:
        """The same request from its first step, for the order, the part of it or the address that the text names."""
        if record.order_id is None or not self._catalogue.can_run(record):
            return None
        if record.durable and record.question and record.question.kind != "approval":
            return None
        kind = record.question and record.question.kind
        is_confirming = kind == "confirm"
        if is_confirming and record.workflow in PAYING_WORKFLOWS and _keeps_it(reader.message(text)):
            return _answered(record, False)
        if kind in ("text", "detail"):
            corrects = language.says_meant(text)
        else:
            corrects = language.corrects(text) or (is_confirming and len(text.split()) <= _BARE)
        if not (corrects or is_confirming) or language.declines_refund(text):
            return None
        before = record.request if record.request and record.request.order_id else Request(order_id=record.order_id)
        by_model = self._read_by_model(wishes, record)
        after = [by_model] if by_model else reader.update(before, text)
        is_another = [each.order_id for each in after] != [record.order_id]
        has_parts = record.workflow in (*PAYING_WORKFLOWS, ADDRESS_CHANGE)
        is_changed = has_parts and (is_another or after[0].terms() != before.terms())
        message = reader.message(text)
        revises = is_changed and (not is_another or len(after) > 1 or message.has(ADDING | NARROWING))
        foreign = self._foreign(text, wishes, record, reader)
        keeps_the_order = not {EXCHANGE, ADDRESS_CHANGE}.isdisjoint(foreign)  # so "oops" must not make it a refund
        if foreign and (language.asks_for_something(text) or keeps_the_order or not (corrects or revises)):
            return None
        is_repeated = has_parts and not is_another and all(each.intent in self._own(record) for each in wishes)
        if revises or is_repeated or (corrects and (is_changed or reader.named(text))):
            return self._restarted(record, text, before, by_model)
        return None

    def in_words(
        self, text: str, wishes: Sequence[Wish], waiting: Sequence[CaseRecord], reader: Reader
    ) -> CaseRecord | None:
        """The case whose question the text answers in words of its own."""
        if language.drops_question(text):
            return None
        intents = {each.intent for each in wishes}
        for record in sorted(waiting, key=lambda record: not (record.question and record.question.asked)):
            if record.question is None or record.question.kind not in ("order", "detail", "text"):
                continue
            foreign = self._foreign(text, wishes, record, reader)
            # "It never arrived" reads like a request, but after "what went wrong?" it is the answer.
            only_tells = not language.asks_for_something(text)
            if record.question.kind == "text":
                if record.workflow == "invoice":
                    is_bare = intents <= {*VAGUE, ADDRESS_CHANGE}
                    details = answered_details(text, {}) if is_bare else labelled_details(text)
                    if details and foreign <= {ADDRESS_CHANGE}:
                        return _answered(record, text)
                elif only_tells or (not foreign and not _only_asks(text, wishes)):
                    return _answered(record, text)
            elif not foreign or (only_tells and not _acts(text, reader)):
                by_model = self._read_by_model(wishes, record)
                if by_model or self._answers_request(text, wishes, record, reader):
                    return _pointed(record, text, by_model)
        return None

    def _answers_request(self, text: str, wishes: Sequence[Wish], record: CaseRecord, reader: Reader) -> bool:
        """Return whether the text says which order or what of it is meant, or that the customer cannot tell."""
        if record.question and record.question.kind == "detail":
            return not _only_asks(text, wishes) or reader.message(text).names_something
        before = record.request or Request()
        after = reader.update(before, text)[0]
        return (
            bool(after.order_id or reader.named(text))
            or after.choices != before.choices
            or language.does_not_know(text)
        )

    def _own(self, record: CaseRecord) -> set[str]:
        """Return the intents of the case: its workflow's, and the one that it began with."""
        own = {self._catalogue.of(record).intent}
        if record.request and record.request.intent:
            own.add(record.request.intent)
        return own

    def _foreign(self, text: str, wishes: Sequence[Wish], record: CaseRecord, reader: Reader) -> set[str]:
        """Return the text's intents that are not the case's. "The blue one" only looks like a wish for an exchange."""
        foreign = {each.intent for each in wishes} - VAGUE - self._own(record)
        is_terse = len(text.split()) <= 2 * _BARE and not _acts(text, reader) and not language.asks_for_something(text)
        return foreign - {EXCHANGE} if is_terse else foreign

    def _read_by_model(self, wishes: Sequence[Wish], record: CaseRecord) -> Request | None:
        return wishes[0].request if len(wishes) == 1 and wishes[0].intent in self._own(record) else None

    def _consents(self, text: str, record: CaseRecord, question: Question) -> bool:
        """Return whether the text says yes to the question, and names nothing that the question was not about."""
        if text in record.words and question.kind == "confirm" and not language.is_yes(text):
            return False  # the request was sent twice, before its sender could have read the offer
        amount = None if question.amount is None else Decimal(question.amount)
        offer = Offer(record.order_id, amount, record.data.get("currency"), workflow=record.workflow)
        if address := record.data.get("address"):
            text = re.sub(rf"(?:to )?{re.escape(address)}", "", text, flags=re.IGNORECASE)
        if not language.is_yes(text) and record.order_id is not None:
            try:
                offered, others = _titles(record, self._shop.orders(record.user_id))
            except ShopError:
                return False  # the message is then read as a request, which meets the failure where it is handled
            if _words_of(others).difference(_words_of(offered)).intersection(stems(text)):
                return False
            offer = offer._replace(titles=offered)
        return consents(text, offer, self._engine.encoder)

    def _restarted(self, record: CaseRecord, text: str, before: Request, by_model: Request | None) -> CaseRecord:
        """Open the request anew under the intent that it began with, since another order may need another workflow."""
        fields = record.model_dump(include={"user_id", "thread_id", "text", "message", "hints", "read"})
        intent = before.intent if before.intent in self._catalogue.by_intent else self._catalogue.of(record).intent
        restarted = self._catalogue.open(intent, **fields, corrections=record.corrections, request=before)
        return _pointed(restarted, text, by_model)


def _titles(record: CaseRecord, orders: Sequence[Order]) -> tuple[list[str], list[str]]:
    """Return the titles that name just what the case offers, and all the customer's others.

    To name one of several things on offer may be to ask for that one alone.
    """
    offered: list[str] = []
    others: list[str] = []
    for order in orders:
        is_ours = order.order_id == record.order_id
        item_ids = list(record.data.get("items") or [item.item_id for item in order.items])
        is_all_of_it = is_ours and not record.data.get("items") and " and " not in order.title
        (offered if is_all_of_it else others).append(order.title)
        for item in order.items:
            (offered if is_ours and item_ids == [item.item_id] else others).append(item.title)
    return offered, others


def _words_of(titles: Sequence[str]) -> set[str]:
    return set(stems(" ".join(titles))) - ANYTHING - FUNCTION_WORDS


def _acts(text: str, reader: Reader) -> bool:
    """Return whether the text has a verb that asks for something to be done with an order."""
    has_verb = any(clause.actions.keys() and not clause.does("keep") for clause in reader.message(text).clauses)
    return has_verb or bool(re.search("invoice|track", text.casefold()))


def _keeps_it(message: Message) -> bool:
    """Return whether the message only says that the customer keeps what was offered."""
    actions = {action for clause in message.clauses for action in clause.actions.values()}
    is_about_the_offer = message.has({"it", "them", "everything"}) and not message.has({"else", "rest", "other"})
    return actions == {"keep"} and is_about_the_offer and not message.names_something


def _only_asks(text: str, wishes: Sequence[Wish]) -> bool:
    """Whether the text is a question that tells nothing. "Why does it leak?" tells what is wrong."""
    is_idle = all(each.intent in VAGUE and not each.is_problem for each in wishes)
    return is_idle and language.opens_with_question(text)


def _answered(record: CaseRecord, *answer: str | bool) -> CaseRecord:
    return record.model_copy(update={"question": None, "answers": [*record.answers, *answer]})


def _pointed(record: CaseRecord, text: str, by_model: Request | None = None) -> CaseRecord:
    """Return the case with one more message, which may name another order, for its request to take in."""
    pointed = record.model_copy(update={"question": None, "order_id": None, "corrections": [*record.corrections, text]})
    if by_model:
        with_request(pointed, by_model)
    return pointed
