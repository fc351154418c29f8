"""Whether a message answers an open question, or corrects the last request, rather than starting something new."""

import re
from collections.abc import Sequence
from decimal import Decimal

from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.support.record import CaseRecord, Question
from langgraph_trimemory.support.shop.guarded import GuardedShop
from langgraph_trimemory.support.shop.interface import Order, ShopError
from langgraph_trimemory.support.understanding import language
from langgraph_trimemory.support.understanding.billing import answered_details, labelled_details
from langgraph_trimemory.support.understanding.consent import Offer, consents, split_off_invoice
from langgraph_trimemory.support.understanding.portions import hints_at_part
from langgraph_trimemory.support.understanding.references import Reference, find_orders
from langgraph_trimemory.support.understanding.requests import VAGUE, Request
from langgraph_trimemory.support.understanding.titles import GENERIC
from langgraph_trimemory.support.workflows.paying import PAYING_WORKFLOWS
from langgraph_trimemory.support.workflows.workflow import Catalogue
from langgraph_trimemory.text.keywords import keywords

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

    def correction(self, text: str, requests: Sequence[Request], record: CaseRecord) -> CaseRecord | None:
        """The same request from its first step, for the order or the part of it that the text now names."""
        if record.order_id is None or not self._catalogue.can_run(record):
            return None
        if record.durable and record.question and record.question.kind != "approval":
            return None
        own = self._catalogue.of(record).intent
        intents = {each.intent for each in requests}
        is_confirming = record.question is not None and record.question.kind == "confirm"
        if record.question and record.question.kind == "text":
            corrects = language.says_meant(text)
        else:
            corrects = language.corrects(text) or (is_confirming and len(text.split()) <= _BARE)
        narrows = is_confirming and hints_at_part(text)  # "yes, but only the scarf"
        if intents - VAGUE - {own} and (language.asks_for_something(text) or not (corrects or narrows)):
            return None
        if not (corrects or is_confirming) or language.declines_refund(text):
            return None
        named = self.named(record.user_id, text, record.order_id)
        is_another = bool(named) and [order.order_id for order in named.orders] != [record.order_id]
        if corrects and named:
            return self._restarted(record, text, order_id=None if is_another else record.order_id)
        is_about_money = record.workflow in PAYING_WORKFLOWS and (hints_at_part(text) or intents == {own})
        if is_about_money and not is_another:
            return self._restarted(record, text, order_id=record.order_id)
        return None

    def in_words(self, text: str, requests: Sequence[Request], waiting: Sequence[CaseRecord]) -> CaseRecord | None:
        if language.drops_question(text):
            return None
        intents = {each.intent for each in requests}
        for record in waiting:
            if record.question is None or record.question.kind not in ("order", "text"):
                continue
            is_reply = intents <= {*VAGUE, self._catalogue.of(record).intent}
            # "It never arrived" reads like a request, but after "what went wrong?" it is the answer.
            only_tells = not language.asks_for_something(text)
            if record.question.kind == "order":
                is_bare = len(text.split()) <= _BARE and not re.search("invoice|refund|cancel|track", text.casefold())
                if (is_reply or is_bare or only_tells) and self.named(record.user_id, text):
                    return _pointed(record, text)
            elif record.workflow == "invoice":
                if (is_reply and labelled_details(text)) or (intents <= VAGUE and answered_details(text, {})):
                    return _answered(record, text)
            elif only_tells or (is_reply and not _only_asks(text, requests)):
                return _answered(record, text)
        return None

    def named(self, user_id: str, text: str, current: str | None = None) -> Reference:
        try:
            return find_orders(text, self._shop.orders(user_id), current)
        except ShopError:
            return Reference([], vague=True)  # the case meets the same failure, where it is handled

    def _consents(self, text: str, record: CaseRecord, question: Question) -> bool:
        """Return whether the text says yes to the question, and names nothing that the question was not about."""
        if text in record.words and question.kind == "confirm" and not language.is_yes(text):
            return False  # the request was sent twice, before its sender could have read the offer
        amount = None if question.amount is None else Decimal(question.amount)
        offer = Offer(record.order_id, amount, record.data.get("currency"), cancels=record.workflow == "order_cancel")
        if not language.is_yes(text) and record.order_id is not None:
            try:
                offered, others = _titles(record, self._shop.orders(record.user_id))
            except ShopError:
                return False  # the message is then read as a request, which meets the failure where it is handled
            if _words_of(others).difference(_words_of(offered)).intersection(keywords(text)):
                return False
            offer = offer._replace(titles=offered)
        return consents(text, offer, self._engine.encoder)

    def _restarted(self, record: CaseRecord, text: str, order_id: str | None) -> CaseRecord:
        request = record.model_dump(include={"user_id", "thread_id", "text", "message", "hints"})
        corrections = [*record.corrections, text]
        return self._catalogue.open(
            self._catalogue.of(record).intent, **request, corrections=corrections, order_id=order_id
        )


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
    return set(keywords(" ".join(titles))) - GENERIC


def _only_asks(text: str, requests: Sequence[Request]) -> bool:
    """Whether the text is a question that tells nothing. "Why does it leak?" tells what is wrong."""
    is_idle = all(each.intent in VAGUE and not each.is_problem for each in requests)
    return is_idle and language.opens_with_question(text)


def _answered(record: CaseRecord, *answer: str | bool) -> CaseRecord:
    return record.model_copy(update={"question": None, "answers": [*record.answers, *answer]})


def _pointed(record: CaseRecord, text: str) -> CaseRecord:
    return record.model_copy(update={"question": None, "corrections": [*record.corrections, text]})
