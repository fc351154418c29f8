"""A message in clauses, with the orders, the items and the addresses that it names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Literal

from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding.addresses import find_addresses
from langgraph_trimemory.support.understanding.billing import buyers_reference
from langgraph_trimemory.support.understanding.items import Mention, find_mentions, mark_titles
from langgraph_trimemory.support.understanding.order_ids import full_ids, shortened_ids
from langgraph_trimemory.support.understanding.words import (
    ARTICLES,
    CONJUNCTIONS,
    EXCLUDING,
    PRONOUNS,
    Word,
    normalised,
    stems,
    texts,
    words_of,
)

Action = Literal["refund", "return", "cancel", "exchange", "change", "keep"]

_ACTIONS: dict[str, Action] = {
    **dict.fromkeys("refund refunds refunded refunding reimburse reimbursed reimbursement repay".split(), "refund"),
    **dict.fromkeys("return returns returning returned".split(), "return"),
    **dict.fromkeys("cancel cancelled canceled cancelling canceling cancellation".split(), "cancel"),
    **dict.fromkeys(
        "exchange exchanged exchanging swap swapped swapping replace replaced replacing replacement trade traded "
        "substitute".split(),
        "exchange",
    ),
    **dict.fromkeys("change changed changing modify modified switch switched upgrade upgraded amend".split(), "change"),
    **dict.fromkeys("keep keeping".split(), "keep"),
}
_DROPPING = frozenset("drop skip forget scratch exclude omit remove leave".split())
_SENDING = frozenset("send sending sent ship shipping mail post give giving take taking go going goes bring".split())
_UNCHANGED = frozenset("rate rates mind minds heart".split())  # "exchange rate", "changed my mind"
_MONEY = frozenset("money cash payment amount funds".split())
_NOT_KEEPING = frozenset("me on short brief waiting".split())  # "keep me posted", "keep it short"
_LEADING_TO_VERB = frozenset(stems("longer look ask interested plan go try get give issue full"))
_MOST_CLAUSES = 24
ADDRESS = "new address"  # stands for a postal address among the words


@dataclass
class Clause:
    """A piece of a message that can ask for something, or tell something, by itself."""

    first: int  # the place of its first word
    words: list[Word]
    sentence: int
    mentions: list[Mention] = field(default_factory=list)
    actions: dict[int, Action] = field(default_factory=dict)  # by the verb's place in the message
    refused: dict[int, Action] = field(default_factory=dict)  # those that are negated

    @property
    def ids(self) -> list[Word]:
        return [word for word in self.words if word.is_id]

    @property
    def names_something(self) -> bool:
        return bool(self.mentions or self.ids)

    @property
    def excludes(self) -> bool:
        """Whether it opens by leaving something out: "not the lamp", "apart from the socks"."""
        opening = self.words[1:] if self.words[0].text in ("but", "and") else self.words
        is_all_but = self.words[0].text == "but" and self.words[0].stem == "except"
        return is_all_but or (bool(opening) and _opens_exclusion(opening, 0))

    @property
    def drops(self) -> bool:
        """Whether it takes an item out of what was asked for: "skip the lamp", "leave the socks out"."""
        if not self.mentions or self.actions or any(word.is_negation and word.text != "no" for word in self.words):
            return False
        mention = self.mentions[0]
        before = [word.text for word in self.words[: mention.last - self.first] if word.text not in ARTICLES]
        after = texts(self.words[mention.last + 1 - self.first :][:1])
        is_imperative = not texts(self.words[: mention.first - self.first]) & {"i", "it", "they"}
        return is_imperative and bool(_DROPPING.intersection(before) or ("take" in before and after & {"off", "out"}))

    def does(self, *actions: Action) -> bool:
        return any(action in actions for action in self.actions.values())


@dataclass
class Message:
    """A customer's message, as far as it can be read without knowing what it asks for."""

    text: str  # normalised
    words: list[Word]
    clauses: list[Clause]

    @property
    def mentions(self) -> list[Mention]:
        return [mention for clause in self.clauses for mention in clause.mentions]

    @property
    def names_something(self) -> bool:
        return any(clause.names_something for clause in self.clauses)

    @property
    def is_about_goods(self) -> bool:
        """Whether it names one of the customer's orders or items, or a postal address."""
        return bool(self.mentions) or any(word.order or word.text == ADDRESS for word in self.words)

    def has(self, spellings: frozenset[str] | set[str]) -> bool:
        return not texts(self.words).isdisjoint(spellings)

    def quote(self, clauses: Sequence[Clause]) -> str:
        """Return the customer's own words for these clauses, with the punctuation that follows each."""
        pieces = []
        for clause in clauses:
            following = clause.first + len(clause.words)
            end = self.words[following].start if following < len(self.words) else len(self.text)
            pieces.append(self.text[clause.words[0].start if clause.first else 0 : end])
        return "".join(pieces).strip()

    def masked(self, clauses: Sequence[Clause]) -> str:
        """Return the clauses with "item" for each thing and "order" for each id, since a name sways the encoder."""
        pieces: list[str] = []
        for clause in clauses:
            named = {at: mention for mention in clause.mentions for at in range(mention.first, mention.last + 1)}
            for at, word in enumerate(clause.words, clause.first):
                pieces.append(word.mark[:1] + " " if word.mark and pieces else " ")
                before = self.words[at - 1].text if at else ""
                if word.is_id:
                    pieces.append({"order": "", "my": "order", "the": "order"}.get(before, "my order"))
                elif at not in named or not _hides(self.words, named[at], at):
                    pieces.append(word.text)
                elif at == named[at].last:
                    pieces.append("item")
        following = clauses[-1].first + len(clauses[-1].words)
        ending = self.words[following].mark if following < len(self.words) else self.text[self.words[-1].end :]
        return " ".join("".join(pieces).split()) + ("?" if "?" in ending else "")


def read_message(text: str, orders: Sequence[Order], encoder: Encoder) -> Message:
    """Return the message in clauses. `orders` are the customer's own."""
    text = normalised(text)
    units = full_ids(text, orders)
    for address in find_addresses(text, units):
        if address.is_postal:
            units.append(Word(ADDRESS, "address", address.start, address.end))
    for word in shortened_ids(text, orders, units):
        if word.order or text[word.start : word.end] not in buyers_reference(text):
            units.append(word)
    words = words_of(text, units)
    mark_titles(words, orders)
    actions = _actions(words, encoder)
    mentions = find_mentions(words, orders, encoder, verbs={*actions, *_places(words, ADDRESS)})
    clauses = _clauses(words, actions)
    for clause in clauses:
        places = range(clause.first, clause.first + len(clause.words))
        clause.mentions = [mention for mention in mentions if mention.last in places]
        for at in sorted(actions.keys() & places):
            is_negated = clause.excludes or _is_negated(words, clause.first, at, actions)
            (clause.refused if is_negated else clause.actions)[at] = actions[at]
    return Message(text, words, clauses)


def _places(words: Sequence[Word], spelling: str) -> list[int]:
    return [at for at, word in enumerate(words) if word.text == spelling]


def _hides(words: Sequence[Word], mention: Mention, at: int) -> bool:
    """A word that opens a clause, with no article before it, may be a verb: "track kettle"."""
    has_article = mention.first > 0 and not words[mention.first].mark
    return at == mention.last or has_article or words[at].is_title


def _actions(words: Sequence[Word], encoder: Encoder) -> dict[int, Action]:
    """Return the verbs, and their nouns, that say what is to be done with goods or money."""
    actions: dict[int, Action] = {}
    for at, word in enumerate(words):
        before, after = words[max(at - 8, 0) : at], [each.text for each in words[at + 1 : at + 3]]
        action = None if word.is_title else _ACTIONS.get(word.text) or _misspelt_action(word, encoder)
        if word.text == "back" and not word.is_title:
            is_money = any(each.text in _MONEY or each.text[0].isdigit() for each in before[-2:])
            senders = [place for place in range(max(at - 8, 0), at) if words[place].text in _SENDING]
            if is_money or texts(before[-4:]) & {"pay", "paid", "half", "third", "%", "percent"}:
                action = "refund"
            elif senders and not any(each.mark for each in words[senders[-1] + 1 : at + 1]):
                actions[senders[-1]] = "return"
        elif word.text == "return" and before and before[-1].text == "in":
            action = None
        elif action == "return" and (_MONEY.intersection(after) or _MONEY.intersection(texts(before[-1:]))):
            action = "refund"
        elif action == "keep" and (_NOT_KEEPING.intersection(after) or (after and after[0].endswith("ing"))):
            action = "keep" if after[0] in ARTICLES or after[0] == "everything" else None
        elif action in ("exchange", "change") and (_UNCHANGED.intersection(after) or after[:1] == ["type"]):
            action = None
        elif word.text == "switch" and before and before[-1].text not in ("to", "please", "you", "i", "and", "also"):
            action = action if word.mark and after and after[0] in ARTICLES else None  # the noun
        if action:
            actions[at] = action
    return actions


def _misspelt_action(word: Word, encoder: Encoder) -> Action | None:
    if not 4 < len(word.text) < 12 or len(encoder.tokenize(word.text)) == 1:
        return None
    close = get_close_matches(word.text, ["refund", "return", "cancel", "exchange", "replace"], 1, 0.8)
    return _ACTIONS[close[0]] if close else None


def _is_negated(words: Sequence[Word], first: int, at: int, actions: dict[int, Action]) -> bool:
    """Return whether a negation governs the verb. "Why can't I return it" and "it's not working refund it" ask."""
    if texts(words[first:at]) & {"why", "if", "unless"}:
        return False
    for place in range(at - 1, max(first, at - 7) - 1, -1):
        word = words[place]
        if word.is_negation:
            is_an_answer = word.text == "no" and place == 0 and words[1].text not in ("longer", "need")
            is_an_answer = is_an_answer and at + 1 < len(words) and bool(words[1].mark or not words[at + 1].mark)
            is_unable = word.text in ("can't", "cannot", "couldn't", "haven't", "hasn't") and actions[at] != "keep"
            return not (is_an_answer and words[at + 1].text not in ("needed", "thanks", "please")) and not is_unable
        leads_to_verb = word.stem in _LEADING_TO_VERB
        if word.text in ("just", "please") or (word.is_content and not leads_to_verb and place not in actions):
            return False
    return False


def _opens_exclusion(words: Sequence[Word], at: int) -> bool:
    word, following = words[at], words[at + 1] if at + 1 < len(words) else None
    if word.is_title or following is None:
        return False
    if word.text == "not":
        is_of_a_verb = at > 0 and not word.mark and words[at - 1].text in ("is", "are", "was", "do", "did", "it's")
        return not is_of_a_verb and (following.text in (*ARTICLES, "all", "everything") or following.is_id)
    pair = f"{word.text} {following.text}"
    return word.text in EXCLUDING - {"without"} or pair in ("apart from", "other than", "instead of", "rather than")


def _clauses(words: list[Word], actions: dict[int, Action]) -> list[Clause]:
    clauses: list[Clause] = []
    depth = sentence = 0
    for at, word in enumerate(words):
        depth = max(depth + sum(map(word.mark.count, "({")) - sum(map(word.mark.count, ")}")), 0)
        ends_sentence = bool(set(word.mark) & set(".!?。！？"))
        if ends_sentence:
            depth, sentence = 0, sentence + 1
        if word.text == "but" and at and texts(words[max(at - 3, 0) : at]) & {"all", "everything"} and not word.mark:
            word.stem = "except"
        if not clauses or (len(clauses) < _MOST_CLAUSES and not depth and _begins(words, at, clauses[-1], actions)):
            clauses.append(Clause(at, [], sentence))
        clauses[-1].words.append(word)
    return clauses


def _begins(words: Sequence[Word], at: int, clause: Clause, actions: dict[int, Action]) -> bool:
    """Return whether the word begins a new clause, after the one that has been read so far."""
    word = words[at]
    if word.is_title and words[at - 1].is_title and not word.mark:
        return False
    if set(word.mark) & set(".,;:!?\n-–—。，！？"):
        return True
    if all(each.text in CONJUNCTIONS for each in clause.words):
        return False
    if word.text in CONJUNCTIONS - {"or"} or word.text == "+" or _opens_exclusion(words, at):
        return True
    has_acted = any(place in actions for place in range(clause.first, at))
    if word.text in PRONOUNS and word.text.startswith("i") and word.text[:2] != "it":
        return has_acted and any(place in actions for place in range(at, at + 5))
    return False
