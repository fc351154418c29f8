"""Choosing what the work still needs, of the messages that a compaction drops or clips.

An agent's next call repeats values that it has seen: an id, a path, a line number, a figure. So a fragment is worth the
values that it adds to the prompt, and more if it shares keywords with the newest messages. The best for their length
are taken until the room is full. This needs neither the encoder nor a database.

The choice is for the work as it stands at the compaction. A later question about something else depends on recall.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from langgraph_trimemory.chat.prompt.block import extracts_block
from langgraph_trimemory.chat.prompt.counting import count_text
from langgraph_trimemory.chat.prompt.extracts import Extract, extract, source_of
from langgraph_trimemory.chat.prompt.fragments import Fragment, Fragmented, condensed, fragmented, letters_of
from langgraph_trimemory.chat.prompt.history import History, Window
from langgraph_trimemory.chat.prompt.identifiers import values_in, worth_of_values
from langgraph_trimemory.memory.derived.profile.blacklist import Blacklist
from langgraph_trimemory.memory.log.passages import ASSISTANT, TOOL, USER, passage_of
from langgraph_trimemory.text import bm25
from langgraph_trimemory.text.keywords import content_words
from langgraph_trimemory.text.pieces import Span

# How much is read: the newest messages whole, and once those characters are spent, the start of each older one.
_MESSAGES, _CHARACTERS, _START_CHARACTERS = 400, 200_000, 2000

_CUES = 8  # the newest messages, whose keywords say what the work is about
_CUE_DECAY, _RESULT_CUE, _VALUE_CUE = 0.8, 0.2, 2.0  # the weight of each older one, of a result, and of an id
_FAILURE_CUES = dict.fromkeys(content_words("error exception failed traceback"), 0.5)  # what went wrong always matters
_MATCHED = 6  # keywords of a fragment that count, so that many weak ones do not outweigh a telling one
_GOOD_MATCH = 4.0  # the score of a rare keyword in the request. Where all are weaker, none counts as the best
_CALL_MATCH = 0.7  # the weight of a match in the call that gave a result
_RELEVANCE = 8.0  # how many times more the best match is worth
_HALF_LIFE = 100  # messages
_BARE_CALL = 0.3  # the weight of a reply that only calls tools, since a call is shown with its result in any case
# What words are worth, where a new id is worth 1: the user's, any others, and those among the very best matches.
_USERS_WORDS, _ANY_WORDS, _BEST_WORDS = 0.5, 0.03, 0.5

_OVERHEAD = 10  # tokens that any fragment costs beside its text and its source
_LEAST_WORTH = 0.006  # for each token
_MISSES = 20  # fragments that do not fit, after which the room counts as full


@dataclass(frozen=True)
class _Candidate:
    """A fragment of a message that the window does not hold whole."""

    index: int  # of the message
    fragment: Fragment
    head: Span
    words: float  # what it is worth with no new value
    weight: float  # its relevance and its recency, for each token


class Keeper:
    """Chooses extracts from what one window leaves out."""

    def __init__(self, history: History, window: Window, blacklist: Blacklist) -> None:
        self._history, self._window, self._blacklist = history, window, blacklist

    def choose(self, room: float, quoted: str = "") -> list[Extract]:
        """Return the extracts that fit in `room` tokens, oldest first. `quoted` is what the prompt recalls as well."""
        chosen = self._best(room - count_text(extracts_block([]), self._history.counter) - 1, quoted)
        extracts = self._joined(chosen)
        while extracts and self.tokens_of(extracts) > room:  # the whole has proved larger than its parts
            chosen.pop()
            extracts = self._joined(chosen)
        return extracts

    def tokens_of(self, extracts: Sequence[Extract]) -> int:
        """Count the tokens that the extracts add to a prompt."""
        if not extracts:
            return 0
        return math.ceil(count_text(extracts_block([each.entry for each in extracts]), self._history.counter)) + 1

    def _best(self, room: float, quoted: str) -> list[_Candidate]:
        """Take the candidate of most worth until the room is full, and return those taken, best first."""
        history, candidates = self._history, self._candidates
        if room <= 0 or not candidates:
            return []
        texts = [passage_of(message).text for message in history.render(self._window, len(history), {})]
        worth = _Worth(history, candidates, self._values, "\n".join([*texts, quoted]))
        queue = [(-worth.of(candidate), place) for place, candidate in enumerate(candidates)]
        heapq.heapify(queue)
        chosen: list[_Candidate] = []
        costs: dict[int, float] = {}  # of each message's extract so far
        misses = 0
        while queue and misses < _MISSES and -queue[0][0] >= _LEAST_WORTH:
            queued, place = heapq.heappop(queue)
            candidate = candidates[place]
            if worth.of(candidate) < -queued:  # others have brought some of its values since
                heapq.heappush(queue, (-worth.of(candidate), place))
                continue
            if worth.is_shown(candidate.index, candidate.fragment.span):
                continue
            (wider,) = self._joined([*(each for each in chosen if each.index == candidate.index), candidate])
            price = count_text(f"> {wider.entry}\n", history.counter) - costs.get(candidate.index, 0)
            if price > room:
                misses += 1
                continue
            room -= price
            costs[candidate.index] = costs.get(candidate.index, 0) + price
            worth.take(candidate, wider.source)
            chosen.append(candidate)
            if wider.repeats_call(history):
                room += costs.pop(candidate.index - 1, 0)
                chosen = [each for each in chosen if each.index != candidate.index - 1]
        return chosen

    def _joined(self, chosen: Sequence[_Candidate]) -> list[Extract]:
        """Join the fragments of each message into one extract."""
        spans: dict[int, list[Span]] = {}
        for candidate in chosen:
            spans.setdefault(candidate.index, [candidate.head]).append(candidate.fragment.span)
        return [extract(self._history, index, spans[index]) for index in sorted(spans)]

    @cached_property
    def _left_out(self) -> dict[int, Fragmented]:
        """The messages that are dropped or clipped, in fragments, by index."""
        history, messages = self._history, {}
        whole, unread = set(history.whole(self._window)), _CHARACTERS
        for index in reversed(history.spoken[-_MESSAGES:]):
            passage = history.passages[index]
            if index not in whole and passage.is_recalled and passage.text.strip():
                messages[index] = fragmented(passage.text, max(unread, _START_CHARACTERS))
                unread -= len(passage.text)
        return messages

    @cached_property
    def _values(self) -> dict[str, float]:
        """What each value in those messages is worth."""
        spoken: set[str] = set()
        for passage in self._history.passages[-_MESSAGES:]:
            if passage.role != TOOL:
                spoken.update(value[0] for value in values_in(passage.text[:_START_CHARACTERS]))
        worth: dict[str, float] = {}
        for message in self._left_out.values():
            values = {value for fragment in message.fragments for value in fragment.values}
            for value, its_worth in worth_of_values(values, spoken).items():
                worth[value] = max(worth.get(value, 0), its_worth)
        return worth

    @cached_property
    def _candidates(self) -> list[_Candidate]:
        """The fragments that keep clear of the banned topics, each with its weight."""
        history, candidates = self._history, []
        for index, relevance in _relevance(history, self._left_out).items():
            passage, source = history.passages[index], source_of(history, index)
            text, (fragments, head) = condensed(passage.text), self._left_out[index]
            head = head if passage.role == TOOL else (0, 0)
            recency = 0.5 ** ((len(history) - index) / _HALF_LIFE)
            if passage.role == ASSISTANT and not history.messages[index].text:
                recency *= _BARE_CALL
            for fragment, match in zip(fragments, relevance, strict=True):
                shown = f"{source} {text[: head[1]]} {text[fragment.span[0] : fragment.span[1]]}"
                if self._blacklist.allows(shown, own_words=passage.role == USER):
                    weight = recency * (1 + _RELEVANCE * match) / (len(shown) / 4 + _OVERHEAD)
                    words = _USERS_WORDS if passage.role == USER else _ANY_WORDS + _BEST_WORDS * match**4
                    candidates.append(_Candidate(index, fragment, head, words, weight))
        return candidates


class _Worth:
    """What each candidate would add to the prompt, which falls as others are taken."""

    def __init__(
        self, history: History, candidates: Sequence[_Candidate], values: Mapping[str, float], shown: str
    ) -> None:
        self._history, self._shown = history, letters_of(shown)
        self._taken: Counter[int] = Counter()  # fragments, by message
        self._lacking = dict(values)
        named = {value[0] for value in values_in(shown)}
        for candidate in candidates:
            for value, context in candidate.fragment.values.items():
                if value in named and value in self._lacking and self.is_shown(candidate.index, context):
                    del self._lacking[value]

    def of(self, candidate: _Candidate) -> float:
        """Return the candidate's worth for each token. It falls with each fragment taken of the same message."""
        values = sum(self._lacking.get(value, 0) for value in candidate.fragment.values)
        return (candidate.words + values) * candidate.weight / math.sqrt(1 + self._taken[candidate.index])

    def is_shown(self, index: int, span: Span) -> bool:
        """Return whether the prompt had this span of the message already, such as in a quote or a clipped result."""
        return letters_of(condensed(self._history.passages[index].text)[span[0] : span[1]]) in self._shown

    def take(self, candidate: _Candidate, source: str) -> None:
        """Count the values in the candidate and in its source as shown."""
        self._taken[candidate.index] += 1
        for value in (*candidate.fragment.values, *(each[0] for each in values_in(source))):
            self._lacking.pop(value, None)


def _relevance(history: History, messages: Mapping[int, Fragmented]) -> dict[int, list[float]]:
    """Return how well each fragment matches the newest messages, as a share of the best match in the same role.

    A result also matches by its call: all of it matters if that names the order that is being talked about.
    """
    cues = _cues(history)
    calls: dict[int, set[str]] = {}  # the keywords of each result's call
    holders: Counter[str] = Counter()
    for index, message in messages.items():
        is_result = history.passages[index].role == TOOL
        calls[index] = set(content_words(source_of(history, index))) if is_result else set()
        for fragment in message.fragments:
            holders.update(cues.keys() & (fragment.keywords | calls[index]))
    total = sum(len(message.fragments) for message in messages.values())
    rarities = bm25.rarity([holders[keyword] for keyword in cues], total)
    scores = {keyword: cues[keyword] * rarity for keyword, rarity in zip(cues, rarities.tolist(), strict=True)}

    def match(keywords: Iterable[str]) -> float:
        return sum(sorted(scores[keyword] for keyword in scores.keys() & keywords)[-_MATCHED:])

    matches: dict[int, list[float]] = {}
    best: dict[str, float] = {}
    for index, message in messages.items():
        role = history.passages[index].role
        by_call = _CALL_MATCH * match(calls[index])
        matches[index] = [by_call + match(fragment.keywords) for fragment in message.fragments]
        best[role] = max(best.get(role, 0), *matches[index])
    for index, theirs in matches.items():
        matches[index] = [each / max(best[history.passages[index].role], _GOOD_MATCH) for each in theirs]
    return matches


def _cues(history: History) -> dict[str, float]:
    """Return the keywords of the request and of the newest messages, each with its weight."""
    weights = {index: _CUE_DECAY**age for age, index in enumerate(reversed(history.spoken[-_CUES:]))}
    weights[history.question or 0] = 1
    cues = dict(_FAILURE_CUES)
    for index, weight in weights.items():
        passage = history.passages[index]
        if passage.role == TOOL:
            weight *= _RESULT_CUE
        for keyword in content_words(passage.text[:_START_CHARACTERS]):
            is_plain = keyword.isalpha() or keyword.isdigit()
            cues[keyword] = max(cues.get(keyword, 0), weight if is_plain else _VALUE_CUE * weight)
    return cues
