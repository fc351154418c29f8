"""What a message asks for, by the workflows' example phrases. This can start a case, and no more."""

from collections.abc import Mapping, Sequence

from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.support.understanding import language
from langgraph_trimemory.support.understanding.classifier import OTHER, PROBLEM, fitted_classifier, phrases
from langgraph_trimemory.support.understanding.message import Message
from langgraph_trimemory.support.understanding.parts import ABOUT_ONE_REFUND, CANCEL, REFUND, wishes_in
from langgraph_trimemory.support.understanding.reader import ADDRESS_CHANGE
from langgraph_trimemory.support.understanding.wishes import HUMAN, MOST_WISHES, UNCLEAR, VAGUE, Wish
from langgraph_trimemory.support.workflows.workflow import Workflow

_SURE, _UNSURE = 0.35, 0.2  # the score at which a message starts a workflow, and at which the agent asks
_SURE_OF_A_CLAUSE = 0.45
# Phrases that name nothing, with what they mean under each topic. None is a conversation that has no topic.
_FOLLOW_UPS: dict[str, dict[str | None, str]] = {
    "follow_up_status": {
        "refund": "refund_status",
        "order_cancel": "refund_status",
        "order_status": "order_status",
        None: "order_status",
    },
    "follow_up_why": {"refund": "history", "order_cancel": "history"},
    "follow_up_cancel": {"refund": "refund_cancel", "order_status": "order_cancel", None: "order_cancel"},
    "follow_up_again": {"invoice": "invoice"},
}


class Examples:
    def __init__(self, workflows: Mapping[str, Workflow], added: frozenset[str], engine: Engine) -> None:
        """`added` are the intents whose examples are a business's own."""
        self._engine, self._added = engine, added
        self._examples = {name: phrases(name) for name in (*_FOLLOW_UPS, OTHER, PROBLEM)}
        self._examples |= {intent: tuple(workflow.examples) for intent, workflow in workflows.items()}

    def read(self, message: Message, topic: str | None) -> list[Wish]:
        """Return what the message asks for. An `UNCLEAR` wish has the likeliest intent as its hint."""
        wishes = self._read(message, topic)
        has_verb = any(clause.does("cancel", "refund", "return") for clause in message.clauses)
        if has_verb or not message.has({"address"}) or ADDRESS_CHANGE not in self._examples:
            return wishes
        # A mistake in an address reads much like an order made by mistake. Only a verb may undo the order then.
        undoing = {CANCEL, REFUND} - self._added
        return [each._replace(intent=ADDRESS_CHANGE) if each.intent in undoing else each for each in wishes]

    def _read(self, message: Message, topic: str | None) -> list[Wish]:
        text = message.text
        wishes = self._read_whole(text, topic)
        is_ours = self._added.isdisjoint(each.intent for each in wishes)
        if not is_ours or not message.words or language.declines_person(text):
            return wishes
        intents = {each.intent for each in wishes}
        may_be_an_exchange = any(clause.does("exchange", "return") for clause in message.clauses)
        if message.is_about_goods or (may_be_an_exchange and intents & {"refund_request", "order_cancel"}):
            if found := wishes_in(message, lambda texts: self._scores(texts, topic), self._engine.encoder):
                return found
            # A product's name can outweigh the rest of a short message, so it is read again without the name.
            masked = self._read_whole(message.masked(message.clauses), topic)[0]
            if intents <= VAGUE and not wishes[0].is_chat and masked.intent not in VAGUE:
                return [Wish(masked.intent, text)]
        return wishes

    def _scores(self, texts: Sequence[str], topic: str | None) -> list[dict[str, float]]:
        classifier = fitted_classifier(self._examples, self._added, self._engine.encoder)
        scores = classifier.score(texts)
        return [_merged(each, topic, text, self._added) for each, text in zip(scores, texts, strict=True)]

    def _read_whole(self, text: str, topic: str | None) -> list[Wish]:
        parts = language.clauses(text)
        if any(map(language.declines_person, parts)):  # the encoder would miss the negation
            rest = ", ".join(part for part in parts if not language.declines_person(part))
            return self._read_whole(rest, topic) if rest else [Wish(OTHER, text, is_chat=True)]
        scores = self._scores([text, *parts] if parts[1:] else [text], topic)
        (intent, score), *clauses = (max(each.items(), key=lambda pair: pair[1]) for each in scores)
        starts = []
        for at, (found, sure) in enumerate(clauses):
            # "It never came" and "the seller won't answer" are reasons for a request, and not requests.
            only_tells = found in ("order_status", HUMAN) and not language.asks_for_something(parts[at])
            if found not in (OTHER, PROBLEM) and sure >= _SURE_OF_A_CLAUSE and not only_tells:
                starts.append((at, found))
        if requests := _several(text, parts, starts):
            return requests
        # The reason, or what is to be kept, may outweigh the request in the whole text's vector.
        is_outweighed = intent == "refund_cancel" or any(found == "refund_request" for _, found in starts)
        if is_outweighed and intent not in self._added and language.asks_for_refund(text):
            return [Wish("refund_request", text)]
        if intent not in (OTHER, PROBLEM) and score >= _SURE:
            return [Wish(intent, text)]
        if starts:
            return [Wish(starts[-1][1], text)]
        if intent not in (OTHER, PROBLEM) and score >= _UNSURE:
            return [Wish(UNCLEAR, text, [intent])]
        is_problem = any(found == PROBLEM and sure >= _UNSURE for found, sure in [(intent, score), *clauses])
        is_chat = intent == OTHER and score >= _SURE_OF_A_CLAUSE
        return [Wish(OTHER, text, is_problem=is_problem or language.complains(text), is_chat=is_chat)]


def _several(text: str, parts: list[str], starts: list[tuple[int, str]]) -> list[Wish]:
    """One request for each subject, if the text has several. `starts` are the clauses that ask for something."""
    firsts: list[tuple[int, str]] = []
    for at, intent in starts:
        if not firsts or _family(firsts[-1][1]) != _family(intent):
            firsts.append((at, intent))
    if len(firsts) < 2:
        return []
    edges = [0, *(at for at, _ in firsts[1:]), len(parts)]
    requests = [Wish(intent, " ".join(parts[edges[n] : edges[n + 1]]), [text]) for n, (_, intent) in enumerate(firsts)]
    return requests[:MOST_WISHES]


def _merged(scores: dict[str, float], topic: str | None, text: str, added: frozenset[str]) -> dict[str, float]:
    """Return the score of each intent, with those of follow-ups and of mere reasons added to what they stand for."""
    merged = {label: score for label, score in scores.items() if label not in _FOLLOW_UPS}
    for label, meanings in _FOLLOW_UPS.items():
        merged[meanings.get(topic, OTHER)] += max(scores[label], 0)
    if language.mentions_refund(text):  # a late order, or a wish to cancel, is then only the reason
        reasons = {"order_status", "order_cancel"}
        about_money = max(["refund_request", "refund_status"], key=lambda intent: merged.get(intent, -1))
        if language.demands_new_refund(text):
            about_money = "refund_request"
            reasons.add("refund_status")
        for intent in (reasons & merged.keys()) - added if about_money in merged else ():
            merged[about_money] += max(merged.pop(intent), 0)
    return merged


def _family(intent: str) -> str:
    """Clauses about one refund are one request, however each of them reads alone."""
    return "refund" if intent in ABOUT_ONE_REFUND else intent
