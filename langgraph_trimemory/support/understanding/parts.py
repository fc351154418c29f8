"""Parting a message about the customer's goods into the things that it asks for.

A clause asks for something by its verb, such as "cancel" or "swap", or else by its likeness to the examples. The
clauses around it go with it. One that names nothing belongs to its neighbour: "and get the blue one instead" makes a
return an exchange.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.support.understanding import billing, language
from langgraph_trimemory.support.understanding.classifier import OTHER, PROBLEM, fitted_classifier, phrases
from langgraph_trimemory.support.understanding.message import ADDRESS, Clause, Message
from langgraph_trimemory.support.understanding.reader import ADDRESS_CHANGE
from langgraph_trimemory.support.understanding.stances import is_only_a_name
from langgraph_trimemory.support.understanding.wishes import EXCHANGE, HUMAN, MOST_WISHES, Wish
from langgraph_trimemory.support.understanding.words import ARTICLES, CONJUNCTIONS, COPULAS, texts

REFUND, CANCEL = "refund_request", "order_cancel"
ENQUIRIES = ("refund_status", "refund_policy", "history", "refund_cancel")
ABOUT_ONE_REFUND = {REFUND, CANCEL, *ENQUIRIES}

Scores = dict[str, float]

_SURE = 0.45  # the score at which a clause with no verb of ours asks for something
_SUBSTITUTE, _REASON = 0.15, -0.15  # the lead of "substitute" that makes an exchange, and the one that rules it out
_REMEDIES = (EXCHANGE, CANCEL, REFUND, *ENQUIRIES)  # of two in one request, the earlier counts
_ADDRESS_WORDS = {"address", "destination", "postcode", "zip", ADDRESS}
_INDEFINITE = {"a", "an", "another", "one", "some"}
_INVOICE_WORDS = {"invoice", "invoices", "receipt"}


@dataclass
class _Part:
    """The clauses that make one request."""

    intent: str
    clauses: list[Clause]

    @property
    def names_something(self) -> bool:
        return any(clause.names_something for clause in self.clauses)

    @property
    def ids(self) -> set[str]:
        return {word.order.order_id for clause in self.clauses for word in clause.ids if word.order}


def wishes_in(message: Message, score: Callable[[Sequence[str]], list[Scores]], encoder: Encoder) -> list[Wish]:
    """Return what the message asks for, which may be nothing. `score` rates texts for each intent."""
    clauses = message.clauses
    intents = []
    for clause, scores in zip(clauses, score([message.masked([each]) for each in clauses]), strict=True):
        intents.append(_by_verb(message, clause, scores) or _by_meaning(message, clause, scores))
    if any(clause.does("refund", "return", "cancel") for clause in clauses):
        intents = _beside_giving_back(message, intents, encoder)
    starts = {}
    for at, intent in enumerate(intents):
        if intent and not _is_a_circumstance(message.quote([clauses[at]]), intent, intents):
            starts[at] = intent
    parts = _joined(_cut(clauses, starts))
    if len(parts) == 1:
        return [Wish(parts[0].intent, message.text)]
    return [Wish(part.intent, message.quote(part.clauses), [message.text]) for part in parts[:MOST_WISHES]]


def _beside_giving_back(message: Message, intents: list[str | None], encoder: Encoder) -> list[str | None]:
    """Return the clauses' intents, in a message that returns, refunds or cancels something.

    There, "it is the wrong size" is only the reason, while "and get size 10" turns it all into an exchange. The
    examples in `phrases/beside_*.txt` tell the two apart.
    """
    examples = {name: phrases(f"beside_{name}") for name in ("substitute", "reason")}
    classifier = fitted_classifier(examples, frozenset(), encoder)
    is_cancelled = any(clause.does("cancel") for clause in message.clauses)
    settled = []
    for clause, intent in zip(message.clauses, intents, strict=True):
        rated = classifier.score([message.masked([piece]) for piece in [clause, *_tail(clause)]])
        lead = max(scores["substitute"] - scores["reason"] for scores in rated)
        is_plain_exchange = clause.does("exchange") or (clause.does("change") and clause.names_something)
        if _states_a_fact(message, clause):
            intent = None if intent == EXCHANGE else intent
        elif intent in (None, CANCEL, REFUND, "order_status") and lead >= _SUBSTITUTE and _can_wish(message, clause):
            intent = EXCHANGE
        elif intent == EXCHANGE and lead <= _REASON and not is_plain_exchange:
            intent = (CANCEL if is_cancelled else REFUND) if clause.does("refund", "return", "cancel") else None
        elif intent == CANCEL and not is_cancelled:
            intent = REFUND  # which cancels whatever has not shipped
        settled.append(intent)
    return settled


def _tail(clause: Clause) -> list[Clause]:
    """Return what follows the thing that goes back, if anything does. The verb would outweigh "for a manual one"."""
    if not (clause.actions and clause.mentions):
        return []
    first = clause.mentions[0].last + 1
    words = clause.words[first - clause.first :]
    while words and (words[0].is_id or words[0].text in ("back", "from", "order")):
        first, words = first + 1, words[1:]
    return [Clause(first, words, clause.sentence, clause.mentions[1:])] if len(words) > 2 else []


def _states_a_fact(message: Message, clause: Clause) -> bool:
    """Return whether the clause says how a thing that was bought is, and not how it should be."""
    if clause.actions or not clause.mentions:
        return False
    mention = clause.mentions[0]
    before = message.words[clause.first : mention.first]
    after = clause.words[mention.last + 1 - clause.first :]
    is_subject = texts(before) <= ARTICLES | CONJUNCTIONS
    return is_subject and bool(after) and after[0].text in COPULAS


def _can_wish(message: Message, clause: Clause) -> bool:
    """Return whether the clause does more than name, describe, keep or refuse something."""
    if is_only_a_name(message, clause) or clause.excludes or clause.refused or clause.does("keep"):
        return False
    describes = [word.text for word in clause.words[:2]] == ["the", "one"]
    return not describes and not any(word.is_negation for word in clause.words[:4])


def _is_a_circumstance(quoted: str, intent: str, intents: Sequence[str | None]) -> bool:
    """Return whether a clause that reads like a request only gives the reason or the details of another."""
    if intent in ("order_status", HUMAN):  # "it never came", "the seller won't answer"
        is_beside_a_remedy = not {*ABOUT_ONE_REFUND, EXCHANGE, ADDRESS_CHANGE}.isdisjoint(intents)
        return is_beside_a_remedy and not language.asks_for_something(quoted)
    return intent == ADDRESS_CHANGE and "invoice" in intents and not billing.is_about_delivery(quoted)


def _by_verb(message: Message, clause: Clause, scores: Scores) -> str | None:
    """Return the intent that the clause's verb stands for. The examples tell a request from a question about one."""
    words = texts(clause.words)
    if not clause.actions or words & _INVOICE_WORDS:
        return None
    if clause.does("exchange", "change"):
        is_of_address = words & _ADDRESS_WORDS or scores.get(ADDRESS_CHANGE, 0) > max(scores.get(EXCHANGE, 0), _SURE)
        if is_of_address and not words & {"payment", "card"}:
            return ADDRESS_CHANGE
        is_of_goods = clause.does("exchange") or clause.names_something or scores.get(EXCHANGE, 0) >= _SURE / 2
        if is_of_goods and not message.has(_INVOICE_WORDS):
            return EXCHANGE
    if not clause.does("cancel", "return", "refund"):
        return None
    asked = CANCEL if clause.does("cancel") else REFUND
    best = max([asked, EXCHANGE, *ENQUIRIES], key=lambda intent: scores.get(intent, 0))
    if scores.get(best, 0) < _SURE or (language.asks_for_refund(message.masked([clause])) and best != EXCHANGE):
        return asked
    return best


def _by_meaning(message: Message, clause: Clause, scores: Scores) -> str | None:
    best = max(scores, key=scores.__getitem__)
    if texts(clause.words) & _INVOICE_WORDS and scores.get("invoice", 0) >= _SURE / 2:
        return "invoice"
    if best in (OTHER, PROBLEM) or scores[best] < _SURE or clause.refused or clause.excludes or clause.does("keep"):
        return None
    is_idle = is_only_a_name(message, clause) or not any(word.is_content for word in clause.words)
    return None if is_idle and not language.is_question(message.quote([clause])) else best


def _cut(clauses: Sequence[Clause], starts: dict[int, str]) -> list[_Part]:
    """Give each clause to one of those that ask for something."""
    places = list(starts)
    edges = [0, *(_edge(clauses, before, at) for before, at in pairwise(places)), len(clauses)]
    return [_Part(starts[at], list(clauses[edges[n] : edges[n + 1]])) for n, at in enumerate(places)]


def _edge(clauses: Sequence[Clause], before: int, at: int) -> int:
    """Return where the request of the clause `at` begins, given that the clause `before` has the previous one."""
    sentence = clauses[at].sentence
    if clauses[before].sentence == sentence:
        lead_in = clauses[at - 1]  # "..., and for order 7, change the address"
        opens_with_order = lead_in.ids and not lead_in.mentions and texts(lead_in.words[:2]) & {"for", "on", "in"}
        is_pointed_at = lead_in.names_something and not clauses[at].names_something and lead_in.words[0].text == "and"
        is_pointed_at = is_pointed_at and bool(texts(clauses[at].words) & {"it"})  # "and the lamp is dim, swap it"
        return at - 1 if at - 1 > before and (opens_with_order or is_pointed_at) else at
    later = [place for place in range(before + 1, len(clauses)) if clauses[place].sentence > clauses[before].sentence]
    if not any(clauses[place].names_something for place in later if clauses[place].sentence == sentence):
        naming = [clauses[place].sentence for place in later if place < at and clauses[place].names_something]
        sentence = naming[-1] if naming else sentence  # "The lamp is dim. Please swap it."
    return next(place for place in later if clauses[place].sentence == sentence)


def _joined(parts: list[_Part]) -> list[_Part]:
    """Join the neighbours that are one request."""
    joined: list[_Part] = []
    for part in parts:
        earlier = joined[-1] if joined else None
        intent = _shared_intent(earlier, part) if earlier else None
        if earlier and intent:
            joined[-1] = _Part(intent, earlier.clauses + part.clauses)
        else:
            joined.append(part)
    return joined


def _shared_intent(first: _Part, second: _Part) -> str | None:
    """Return what two parts ask for together, or None if they ask for different things."""
    if first.intent == second.intent:
        is_of_other_orders = first.ids and second.ids and first.ids.isdisjoint(second.ids)
        return None if is_of_other_orders else first.intent
    if first.intent not in _REMEDIES or second.intent not in _REMEDIES:
        return None
    are_both_named = first.names_something and second.names_something
    if are_both_named and not (_name_the_same(first, second) or _only_names_a_substitute(second)):
        return None
    if {first.intent, second.intent} == {REFUND, "refund_status"} and _only_tells(first):
        return second.intent  # "I returned the lamp. Where is my refund?"
    return min(first.intent, second.intent, key=_REMEDIES.index)


def _name_the_same(first: _Part, second: _Part) -> bool:
    """Return whether the second part names nothing but what the first does: "return the lamp, get a white lamp"."""
    titles = []
    for part in (first, second):
        titles.append({thing.title for clause in part.clauses for each in clause.mentions for thing in each.things})
    return second.ids <= first.ids and titles[1] <= titles[0]


def _only_names_a_substitute(part: _Part) -> bool:
    """Return whether an exchange says what is wanted, and not what goes back: "and replace it with a kettle"."""
    if part.intent != EXCHANGE or part.ids:
        return False
    for clause in part.clauses:
        for mention in clause.mentions:
            before = texts(clause.words[: max(mention.first - clause.first, 0)])
            is_substitute = before & _INDEFINITE if not clause.actions else before & {"it", "them", "that", "one"}
            if mention.is_literal and not is_substitute:
                return False
    return True


def _only_tells(part: _Part) -> bool:
    """Return whether its verbs are all in the past."""
    verbs = [clause.words[at - clause.first].text for clause in part.clauses for at in clause.actions]
    return bool(verbs) and all(verb.endswith("ed") or verb == "sent" for verb in verbs)
