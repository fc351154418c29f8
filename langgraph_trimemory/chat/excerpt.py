"""A stored text, such as a message or a note, or what was quoted of one, for a person to read."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice
from typing import Literal

from langchain_core.messages import AIMessage

from langgraph_trimemory.chat.prompt.background import episode_line, fact_line
from langgraph_trimemory.memory import Episode, Fact, PolicyDocument
from langgraph_trimemory.memory.log.failures import FailedRun
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.own_tools import NAMES
from langgraph_trimemory.memory.log.passages import Passage, logged_passage, row_id
from langgraph_trimemory.memory.recall.conversation import UNLOGGED
from langgraph_trimemory.memory.recall.quotes import Quote
from langgraph_trimemory.memory.values import Record
from langgraph_trimemory.text.pieces import Span

_SHORT, _BESIDE = 300, 80  # characters
_SPANS = 3

# What is "reworded" is given as it reads now. What is "retracted" is given as it was, and no prompt quotes it any more.
Change = Literal["reworded", "retracted"] | None


class Excerpt(Record):
    """Something stored, whole or in part. Beside messages, `role` may be "fact", "episode", "policy" or "error"."""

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
    live: bool = True  # False on a branch that an edit or a regeneration abandoned
    change: Change = None  # since the turn that was shown it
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
    return _excerpt(entry.id, passage, text).model_copy(update={"deleted": entry.deleted, "live": entry.live})


def of_quote(quote: Quote, score: float | None = None) -> Excerpt:
    """Return what was quoted of a message or a note."""
    return _excerpt(quote.key, quote.passage, quote.text).model_copy(update={"note": quote.note, "score": score})


def of_fact(fact: Fact) -> Excerpt:
    """Return a fact as a prompt spells it. Its key is its id."""
    return _other("fact", fact.key, fact_line(fact), fact.updated_at, scope=fact.scope)


def of_episode(episode: Episode) -> Excerpt:
    """Return an episode as a prompt spells it."""
    return _other("episode", episode.id, episode_line(episode), episode.created_at, episode.thread, episode.scope)


def of_policy(document: PolicyDocument) -> Excerpt:
    """Return the whole of a policy, of which a prompt has the rules and some sentences."""
    return _other("policy", document.doc_id, f"[{document.doc_id}] {document.title}: {document.content}", None)


def of_failure(run: FailedRun) -> Excerpt:
    """Return all the text of a failed run: the error, its stack, and the messages that the run was working on."""
    error = run.error
    texts = [error.stack] if error.message in error.stack else [error.message, error.stack]
    text = "\n".join([*texts, *(message.text for message in run.messages)]).strip()
    return _other("error", run.error_id, text, run.created_at, run.session_id)


def around(text: str, spans: Iterable[Span]) -> str:
    """Return a short text whole, and of a long one the first few of these spans with some words on either side."""
    if len(text) <= _SHORT:
        return text
    wider = [(max(start - _BESIDE, 0), min(stop + _BESIDE, len(text))) for start, stop in islice(spans, _SPANS)]
    return Quote(0, Passage(text, "", None, None, None), frozenset(wider or [(0, _SHORT)]), 0.0).text


def _other(
    role: str, id_: str, text: str, created_at: datetime | None, thread_id: str | None = None, scope: str | None = None
) -> Excerpt:
    """Return the excerpt of something that is neither a message nor a note."""
    return _excerpt(0, Passage(text, role, None, created_at, id_, thread_id, scope=scope), text)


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
