"""Why some words that a person expected in a prompt are there, or are not."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

from langgraph_trimemory.chat import stored
from langgraph_trimemory.chat.excerpt import Excerpt, around, of_entry
from langgraph_trimemory.errors import NotFoundError
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.derived.profile.blacklist import Blacklist
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.passages import USER, logged_passage
from langgraph_trimemory.memory.recall.quotes import GAP, Quote
from langgraph_trimemory.memory.recall.ranking import Ranking
from langgraph_trimemory.text.keywords import content_words
from langgraph_trimemory.text.matches import exact_spans, nearest_span, spellings
from langgraph_trimemory.text.pieces import Span

_EXPLAINED = 5  # messages and notes that hold the words asked about
_LEAST_SHARE = 0.5  # of those words, in a text that has not the very ones


class Expected(NamedTuple):
    """A message or a note that was asked about."""

    source: LogEntry | Noted
    excerpt: Excerpt
    spans: Sequence[Span] = ()  # where it has the words, unless it was named by its id
    is_exact: bool = True

    def shown(self) -> Excerpt:
        """Return it for a reader, who needs of a long text the part that was asked about."""
        text = around(self.excerpt.text, self.spans) if self.spans else self.excerpt.text
        return self.excerpt.model_copy(update={"text": text})


def expected(backend: Backend, owners: Sequence[str], wanted: str) -> list[Expected]:
    """Return what has this id, or else the newest that hold these words, or else those with words most like them."""
    entries = sorted((entry for owner in owners for entry in stored.logged(backend, owner)), key=lambda entry: entry.id)
    texts = [Expected(entry, of_entry(entry)) for entry in entries]
    texts += [Expected(note, stored.of_note(note)) for owner in owners for note in stored.written_notes(backend, owner)]
    found = [each for each in texts if wanted in (each.excerpt.id, each.excerpt.message_id)]
    found = found or _holding(texts, wanted) or _nearest(texts, wanted)
    if not found:
        raise NotFoundError(
            f"No message or note of this user's has the id {wanted!r}, or words like these. "
            "Try other words, or find it with a search, which goes by meaning."
        )
    return found[-_EXPLAINED:]


def _holding(texts: Sequence[Expected], words: str) -> list[Expected]:
    """Return those that have the very words."""
    found = []
    for each in texts:
        if spans := exact_spans(words, each.excerpt.text):
            found.append(each._replace(spans=spans))
    return found


def _nearest(texts: Sequence[Expected], words: str) -> list[Expected]:
    """Return those that have the most of the words, in any order, form and spelling."""
    terms = [set(content_words(each.excerpt.text)) for each in texts]
    wanted = spellings(words, set().union(*terms))
    counts = [sum(not its.isdisjoint(word) for word in wanted) for its in terms]
    least = max([1, _LEAST_SHARE * len(wanted), *counts])
    nearest = [each for each, count in zip(texts, counts, strict=True) if count >= least][-_EXPLAINED:]
    return [each._replace(spans=[nearest_span(wanted, each.excerpt.text)], is_exact=False) for each in nearest]


@dataclass(frozen=True)
class Outcome:
    """What became of a question: its search, and what its prompt holds."""

    ranking: Ranking
    scope: str | None
    blacklist: Blacklist
    quotes: Sequence[Quote]  # as the prompt has them, for this turn or an earlier one
    recalled: Collection[int]  # the keys of those that this question chose
    window: Collection[int]  # the keys of the messages that the prompt holds whole

    def reason(self, asked: Expected) -> str:
        """Say why the words are in the prompt, or are not."""
        source = asked.source
        reason = self._of_note(source) if isinstance(source, Noted) else self._of_message(source, asked.spans)
        return reason if asked.is_exact else f"Nothing has those very words, and this is the nearest. {reason}"

    def _of_message(self, entry: LogEntry, spans: Sequence[Span]) -> str:
        passage = logged_passage(entry)
        if entry.id in self.window:
            return "It is in the window, so it needs no recall."
        if not entry.live:
            return "It is on a branch that an edit or a regeneration abandoned."
        if entry.deleted:
            return "It was deleted, or has expired."
        if entry.scope not in (None, self.scope):
            return f"It is in the scope {entry.scope!r}, and the question is not."
        if spans and all(_overlaps(span, passage.concealed) for span in spans):
            return "These words were corrected, or repeat what was corrected or deleted, so no prompt quotes them."
        if quotes := [quote for quote in self.quotes if quote.key == entry.id]:
            return self._of_quoted(quotes, spans)
        if not passage.is_recalled:
            return "It is about the memory itself, such as a search's results, and those are never recalled."
        if not self.blacklist.allows(passage.text, own_words=passage.role == USER):
            return self._ban()
        return self.ranking.why_not(entry.id)

    def _of_quoted(self, quotes: Sequence[Quote], spans: Sequence[Span]) -> str:
        """Say whether the quoted pieces of a message are those that were asked about."""
        quote = reduce(Quote.joined, quotes)
        words = [quote.passage.text[start:stop] for start, stop in spans]
        if words and not _holds(quote, words):
            if _holds(replace(quote, is_masked=False), words):
                return "It was recalled, but these words hold a credential, which is masked."
            return "Another piece of it was recalled, without these words. A closer question or more room may add them."
        if quote.key not in self.recalled:
            return "An earlier turn recalled it, and the prompt still holds that."
        if not words and GAP in quote.text:
            return "A part of it was recalled."
        return "It was recalled."

    def _of_note(self, note: Noted) -> str:
        if -note.number in self.recalled:
            return "It was recalled."
        if any(quote.key == -note.number for quote in self.quotes):
            return "An earlier turn recalled it, and the prompt still holds that."
        if note.scope not in (None, self.scope):
            return f"It is in the scope {note.scope!r}, and the question is not."
        if note.has_ended(values.now()):
            return "The note has ended."
        index = self.ranking.notes.index
        if any(each.number == note.number and index.is_superseded(each) for each in index.unsorted):
            return "A later note has superseded it."
        if not self.blacklist.allows(note.text, own_words=True):
            return self._ban()
        return "The note is not near enough to the question, or nearer ones took the room."

    def _ban(self) -> str:
        return f"The user asked not to hear about: {', '.join(self.blacklist.topics)}."


def _holds(quote: Quote, words: Sequence[str]) -> bool:
    return any(exact_spans(each, quote.words) for each in words)


def _overlaps(span: Span, others: Sequence[Span]) -> bool:
    return any(start < span[1] and span[0] < stop for start, stop in others)
