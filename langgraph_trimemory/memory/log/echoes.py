"""Keeping what a user has corrected or deleted out of later prompts, where the assistant has repeated it.

A reply derives from the turns before it in its thread, and from all that its prompt quoted. Where such a reply has a
sentence with the words that were taken back, that sentence is concealed. It stays in its thread, and a search still
finds it, so that it can be deleted too.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.memory.log import messages as table
from langgraph_trimemory.memory.log.codec import Codec
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.passages import logged_passage
from langgraph_trimemory.memory.log.standing import ASSISTANT, REQUESTERS, USER
from langgraph_trimemory.memory.owners import Owners, threads_of
from langgraph_trimemory.text.keywords import content_words
from langgraph_trimemory.text.pieces import Span
from langgraph_trimemory.text.sentences import sentence_spans

# The share of a sentence's words that an echo has. The direct answer needs fewer, as it can hardly mean anything else.
_IN_ANSWER, _ELSEWHERE = 0.5, 0.65


class Retraction(NamedTuple):
    """Words that no longer hold, or are no longer to be known."""

    text: str
    id: str  # of their message or note
    entry: LogEntry | None = None


class Echoes:
    """Conceals parts of logged messages."""

    def __init__(self, owners: Owners, codec: Codec) -> None:
        self._owners, self._codec = owners, codec

    def conceal(self, entry: LogEntry, spans: Iterable[Span]) -> None:
        """Keep these parts of the message out of every prompt."""
        with self._owners.locked(entry.session_id) as thread:
            concealed = tuple(sorted({*entry.standing.concealed, *spans}))
            table.set_standing(thread.tx, entry.id, entry.standing._replace(concealed=concealed))
            thread.note_change()

    def conceal_echoes(self, tx: Transaction, user_id: str, retractions: Sequence[Retraction]) -> None:
        """Conceal each sentence that repeats these words, in the replies that derive from them at any remove."""
        threads = [thread.thread_id for thread in threads_of(tx, user_id)]
        statements = [words for each in retractions for words in _statements(each.text)]
        sources = {each.id for each in retractions}
        said = [each.entry for each in retractions if each.entry]
        seen: set[int] = set()
        while statements and sources:
            following, answers = self._following(tx, said)
            quoting = table.by_id(tx, self._codec, table.derived_from(tx, threads, sources))
            said = []
            for reply in {entry.id: entry for entry in (*following, *quoting) if entry.id not in seen}.values():
                seen.add(reply.id)
                if spans := _echoes_in(reply, statements, _IN_ANSWER if reply.id in answers else _ELSEWHERE):
                    self.conceal(reply, spans)
                    said.append(reply)
            sources = {reply.message_id for reply in said}

    def _following(self, tx: Transaction, said: Sequence[LogEntry]) -> tuple[list[LogEntry], set[int]]:
        """Return what follows these messages in their threads, and the rows that are in a user's own turn."""
        following: list[LogEntry] = []
        answers: set[int] = set()
        for thread_id in {entry.session_id for entry in said}:
            theirs = [entry for entry in said if entry.session_id == thread_id]
            answers.update(entry.id for entry in theirs if entry.standing.author == USER)
            for entry in table.after(tx, self._codec, thread_id, min(entry.id for entry in theirs)):
                following.append(entry)
                if entry.parent_id in answers and entry.standing.author not in REQUESTERS:
                    answers.add(entry.id)
        return following, answers


def _statements(text: str) -> list[set[str]]:
    """Return the content words of each sentence that has any."""
    sentences = (set(content_words(text[start:stop])) for start, stop in sentence_spans(text))
    return [words for words in sentences if words]


def _echoes_in(reply: LogEntry, statements: Collection[set[str]], share: float) -> list[Span]:
    """Return the reply's sentences that have this share of the words of any statement."""
    if reply.standing.author != ASSISTANT or reply.deleted:
        return []
    text, spans = logged_passage(reply).text, []
    for start, stop in sentence_spans(text):
        words = set(content_words(text[start:stop]))
        if any(len(words & statement) >= share * len(statement) for statement in statements):
            spans.append((start, stop))
    return spans
