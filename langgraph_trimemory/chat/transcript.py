"""A page of a thread, with what each reply's prompt had recalled.

A reply's report names what was recalled, and its record says which pieces the turn added to the prompt. Neither holds
any text, so the quotes are looked up anew. What has changed since is marked, and what was deleted is only counted.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from pydantic import BaseModel, ValidationError

from langgraph_trimemory.chat.excerpt import Change, Excerpt, of_entry, of_quote
from langgraph_trimemory.chat.prompt.additions import look_up, quotes_of
from langgraph_trimemory.chat.prompt.recalling import REPORT
from langgraph_trimemory.chat.prompt.record import PromptRecord, SourceRecord, record_of
from langgraph_trimemory.chat.turn_background import BackgroundReader
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.index.describing import microseconds
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.passages import TOOL, logged_passage, row_id
from langgraph_trimemory.memory.log.placeholders import DELETED_SENTENCE
from langgraph_trimemory.memory.owners import threads_of
from langgraph_trimemory.memory.recall.conversation import Conversation
from langgraph_trimemory.memory.recall.quotes import Quote, written_quote
from langgraph_trimemory.memory.values import Record

_LAST_ROW = 2**63 - 1
_LOOKED_BACK = 2000  # messages before a page, at most, whose quotes its prompts may still have held


class TurnRecall(Record):
    """What was recalled for one turn."""

    gate: dict[str, float]
    quotes: list[Excerpt]
    missing: int  # how many more quotes, facts, episodes and policies there were, which memory no longer holds
    background: list[Excerpt] | None = []  # facts, episodes and policies. None if the reply does not say which


class TranscriptPage(Record):
    """Some messages of a thread, oldest first."""

    messages: list[Excerpt]
    recalls: dict[str, TurnRecall]  # by the `message_id` of the turn's first reply
    page: int  # from 1
    pages: int
    total: int  # messages on all of the pages
    abandoned: int = 0  # the thread's messages that were edited away or regenerated


class _Report(BaseModel):
    """The part of a reply's report that a transcript shows."""

    gate: dict[str, float]
    recalled: list[str]


def transcript_page(
    backend: Backend, user_id: str, thread_id: str, page: int | str, size: int, of_abandoned: bool
) -> TranscriptPage:
    """Return the page that has this number, or that holds the message with this id."""
    with backend.db.read() as tx:
        abandoned = messages.abandoned(tx, [thread_id])
        rows = sorted(abandoned if of_abandoned else set(messages.ids_between(tx, thread_id, 0, _LAST_ROW)) - abandoned)
        pages = max(math.ceil(len(rows) / size), 1)
        number = _page_of(page, rows, size) if isinstance(page, str) else min(page, pages)
        start = (number - 1) * size
        entries = backend.log.by_id(rows[start : start + size])
        records = filter(None, (record_of(entry.message) for entry in entries))
        reach = 1 + max(map(_since_compaction, records), default=0)
        earlier = backend.log.by_id(rows[max(start - reach, 0) : start])

    reader = _RecallReader(backend, user_id, [*earlier, *entries])
    recalls = {}
    for index, entry in enumerate(entries, len(earlier)):
        if not of_abandoned and (recalled := reader.recall_of(index)):
            recalls[row_id(entry.id)] = recalled
    return TranscriptPage.model_construct(
        messages=[of_entry(entry) for entry in entries],
        recalls=recalls,
        page=number,
        pages=pages,
        total=len(rows),
        abandoned=len(abandoned),
    )


def _page_of(message_id: str, rows: Sequence[int], size: int) -> int:
    """Return the number of the page that holds the message."""
    for position, row in enumerate(rows):
        if row_id(row) == message_id:
            return position // size + 1
    raise InvalidInputError(f"The thread has no message {message_id!r}. It may have been edited away, or have expired.")


def _since_compaction(record: PromptRecord) -> int:
    """Return how many messages before a reply its prompt was built afresh. All quoted since was still in it."""
    return min(max(record.given - record.window.length, 0), _LOOKED_BACK)


class _RecallReader:
    """Finds what the replies among some consecutive entries had recalled."""

    def __init__(self, backend: Backend, user_id: str, entries: list[LogEntry]) -> None:
        self._backend, self._user_id, self._entries = backend, user_id, entries
        self._background = BackgroundReader(backend, user_id)
        self._records = [record_of(entry.message) for entry in entries]
        self._added = [self._added_by(entry, record) for entry, record in zip(entries, self._records, strict=True)]

    def recall_of(self, index: int) -> TurnRecall | None:
        """Return what was recalled for the entry at this index, if it is the first reply of its turn."""
        try:
            report = _Report.model_validate(self._entries[index].message.response_metadata[REPORT])
        except (KeyError, ValidationError):
            return None
        record = self._records[index]
        follows_tool = index > 0 and logged_passage(self._entries[index - 1]).role == TOOL
        added = record.added if record else None
        has_recalled = added is not None and bool(added.quotes or added.wishes or added.background)
        if follows_tool and not has_recalled:  # a later step repeats the report of the turn's first
            return None

        names = list(dict.fromkeys(report.recalled))
        quotes = []
        if names:
            known = self._in_prompt(index, record) if record else self._whole_messages
            quotes = [known[name] for name in names if name in known]
            if record is None:
                quotes = [_marked(quote, self._entries[index].created_at) for quote in quotes]
        background, gone = self._background_of(index, record) if record else ([], 0)
        missing = len(names) - len(quotes) + gone
        return TurnRecall.model_construct(gate=report.gate, quotes=quotes, missing=missing, background=background)

    def _background_of(self, index: int, record: PromptRecord) -> tuple[list[Excerpt] | None, int]:
        """Return the background that the reply's prompt held, for its own turn or an earlier one, and what is gone."""
        references: list[SourceRecord] = []
        for each in self._records[max(index - _since_compaction(record), 0) : index + 1]:
            if each and each.added:
                if each.added.background and not each.added.sources:  # as release 0.2.0 wrote it
                    return None, 0
                references += each.added.sources
        return self._background.look_up(references, self._entries[index].scope)

    def _in_prompt(self, index: int, record: PromptRecord) -> dict[str | None, Excerpt]:
        """Return all that the reply's prompt quoted, for its own turn or an earlier one, by id."""
        quotes: dict[int, Quote] = {}
        changes: dict[int, Change] = {}
        for added in self._added[max(index - _since_compaction(record), 0) : index + 1]:
            for quote, change in added:
                quotes[quote.key] = quotes.get(quote.key, quote).joined(quote)
                changes[quote.key] = changes.get(quote.key) or change
        return {
            quote.passage.id: of_quote(quote).model_copy(update={"change": changes[key]})
            for key, quote in quotes.items()
        }

    def _added_by(self, entry: LogEntry, record: PromptRecord | None) -> list[tuple[Quote, Change]]:
        """Return the wishes and quotes that this reply's own call added to the prompt, and what became of each."""
        if record is None or record.added is None:
            return []
        keys = {reference[0] for reference in (*record.added.quotes, *record.added.wishes)}
        spaces = self._backend.owners.audience(self._user_id, None, None).spaces
        conversation = Conversation([], [], 0, self._user_id, entry.session_id, scope=entry.scope, spaces=spaces)
        passages = look_up(keys, conversation, self._backend)
        wishes = [replace(quote, note="instruction") for quote in quotes_of(record.added.wishes, passages)]
        quotes = [*wishes, *quotes_of(record.added.quotes, passages)]
        cuts = {cut[0]: cut[1:] for cut in record.added.cut if cut}
        return [_as_quoted(quote, cuts.get(quote.key, []), entry.created_at) for quote in quotes]

    @cached_property
    def _whole_messages(self) -> dict[str | None, Excerpt]:
        """All of the user's messages and notes, for replies with no record: the support agent's, and 0.1.0's."""
        with self._backend.db.read() as tx:
            threads = [thread.thread_id for thread in threads_of(tx, self._user_id)]
            entries = [entry for thread_id in threads for entry in self._backend.log.entries(thread_id)]
        excerpts = [of_entry(entry) for entry in entries if not entry.deleted]
        excerpts += [of_quote(written_quote(note)) for note in self._backend.notes.stored(self._user_id)]
        return {excerpt.id: excerpt for excerpt in excerpts}


def _as_quoted(quote: Quote, cut: Sequence[int], replied_at: datetime) -> tuple[Quote, Change]:
    """Return the quote as the turn had it, or whole if those words are gone, and what has happened to it since.

    `cut` is the length that its message had then, and the edges of what was concealed, if it had lost a part already.
    """
    passage = quote.passage
    if quote.key < 0:  # a note, which is dated anew when it is corrected
        is_corrected = microseconds(passage.created_at) > microseconds(replied_at)
        return quote.whole(), "reworded" if is_corrected else None
    if DELETED_SENTENCE in passage.text and list(cut[:1]) != [len(passage.text)]:
        return quote.whole(), "reworded"
    concealed = tuple(zip(cut[1::2], cut[2::2], strict=False))
    then = replace(quote, passage=replace(passage, concealed=concealed))
    return then, None if then.words == quote.words else "retracted"


def _marked(whole: Excerpt, replied_at: datetime) -> Excerpt:
    """Mark a note that was corrected since, or a message that has lost a sentence, for a reply with no record."""
    is_corrected = whole.message_id is None and microseconds(whole.created_at) > microseconds(replied_at)
    return whole.model_copy(update={"change": "reworded"}) if is_corrected or DELETED_SENTENCE in whole.text else whole
