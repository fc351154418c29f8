"""A stored message or note, or what was quoted of one, for a person to read."""

import json
from datetime import UTC, datetime

from langchain_core.messages import AIMessage

from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.own_tools import NAMES
from langgraph_trimemory.memory.log.passages import Passage, logged_passage, row_id
from langgraph_trimemory.memory.recall.conversation import UNLOGGED
from langgraph_trimemory.memory.recall.quotes import Quote
from langgraph_trimemory.memory.values import Record


class Excerpt(Record):
    """A message or a note, whole or as far as a prompt quoted it."""

    id: str | None  # as a reply's report lists it under "recalled"
    message_id: str | None  # the id that `memory.delete` takes. None for a note that is no message's sentence
    thread_id: str | None
    role: str  # "user", "assistant", "tool", "application", "note" or "document"
    speaker: str  # the message's name, or else its role. Of a document, its title and page
    created_at: datetime | None
    text: str
    scope: str | None
    space: str | None = None  # the name of the space that it belongs to
    deleted: bool = False  # only a mark is left of it
    note: str | None = None  # the kind of note for which it was quoted
    score: float | None = None  # only an explanation has scores


def of_entry(entry: LogEntry) -> Excerpt:
    """Return the whole of a logged message."""
    passage = logged_passage(entry)
    # Recall leaves the calls of the memory's own tools out of a message's text, but a reader needs them.
    calls = entry.message.tool_calls if isinstance(entry.message, AIMessage) else []
    own = [
        f"[called {call['name']} {json.dumps(call['args'], ensure_ascii=False)}]"
        for call in calls
        if call["name"] in NAMES
    ]
    text = " ".join(filter(None, [passage.text, *own]))
    return _excerpt(entry.id, passage, text).model_copy(update={"deleted": entry.deleted})


def of_quote(quote: Quote, score: float | None = None) -> Excerpt:
    """Return what was quoted of a message or a note."""
    return _excerpt(quote.key, quote.passage, quote.text).model_copy(update={"note": quote.note, "score": score})


def _excerpt(key: int, passage: Passage, text: str) -> Excerpt:
    """Return this text with the passage's ids, speaker and date."""
    said_at = passage.created_at
    return Excerpt.model_construct(  # validation would refuse a lone surrogate
        id=passage.id,
        message_id=row_id(key) if 0 < key < UNLOGGED else None,
        thread_id=passage.citation.thread_id if passage.citation else passage.thread_id,
        role=passage.role,
        speaker=passage.speaker,
        created_at=said_at.replace(tzinfo=said_at.tzinfo or UTC) if said_at else None,
        text=text,
        scope=passage.scope,
        space=passage.space and passage.space.name,
    )
