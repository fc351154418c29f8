"""Documents as the log holds them: each is a thread of its owner's, with a row for each section of its text.

So the index, recall and encryption treat a document like all else that was said. No call may name such a thread, and
no list of threads shows one.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from hashlib import blake2b
from secrets import token_hex
from typing import NamedTuple

from langchain_core.messages import BaseMessage, ChatMessage

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches
from langgraph_trimemory.memory import owners
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.codec import Codec, message_to_json
from langgraph_trimemory.memory.log.standing import DOCUMENT, Standing, Visibility
from langgraph_trimemory.memory.values import timestamp
from langgraph_trimemory.text.pieces import piece_spans

_ATTACHED = f"{owners.DOCUMENT_THREAD}attached:"
_CITATION = "trimemory_citation"  # in a section's `response_metadata`
_PIECES = 12  # in a section. The encoder reads only the ends of a much longer message
_HEADINGS = re.compile(r"(?:^#{1,6} .*\n+)+", re.MULTILINE)  # of Markdown, which HTML has become too
_SHORTEST_CHAPTER = 60  # characters


class Section(NamedTuple):
    """Some of a document's text, all from one page."""

    text: str
    page: int | None = None


class Citation(NamedTuple):
    """Where a section is from."""

    document_id: str
    title: str
    characters: int  # of the whole document
    pages: int | None = None
    page: int | None = None
    thread_id: str | None = None  # of the message to which it was attached
    member: str | None = None  # who attached it, if that thread is shared


class NewDocument(NamedTuple):
    """A document that is about to be logged."""

    thread_id: str
    id: str
    title: str
    sections: Sequence[Section]
    created_at: datetime
    scope: str | None
    attached_in: str | None = None  # its message's thread
    member: str | None = None  # who attached it, if that thread is shared


def sections_of(pages: Iterable[Section]) -> list[Section]:
    """Cut the pages at their headings and at the ends of sentences, into sections that the encoder reads whole."""
    sections = []
    for text, page in pages:
        for chapter in _chapters(text):
            for spans in batches(piece_spans(chapter), _PIECES):
                sections.append(Section(chapter[spans[0][0] : spans[-1][1]], page))
    return sections


def _chapters(text: str) -> Iterator[str]:
    """Yield the text in parts that start at its headings, so that a heading is found with what it is about."""
    start = 0
    for heading in _HEADINGS.finditer(text):
        if heading.start() - start >= _SHORTEST_CHAPTER:
            yield text[start : heading.start()]
            start = heading.start()
    yield text[start:]


def added_thread(owner: str, document_id: str) -> str:
    """Return the thread of the document that the application has added under this id."""
    return owners.DOCUMENT_THREAD + blake2b(ascii((owner, document_id)).encode(), digest_size=16).hexdigest()


def attached_thread(row: int, place: int) -> str:
    """Return the thread of one of the attachments of a logged message."""
    return f"{_ATTACHED}{row}:{place}"


def attached_to(thread_id: str) -> int | None:
    """Return the row of the message whose attachment this thread holds, if it holds one."""
    if not thread_id.startswith(_ATTACHED):
        return None
    return int(thread_id.removeprefix(_ATTACHED).partition(":")[0])


def cited(title: str, page: int | None, member: str | None = None) -> str:
    """Return how a quote names its source, and any member who attached it. No title can pass for anything else."""
    name = f"{DOCUMENT} {json.dumps(title, ensure_ascii=False)}"
    if page is not None:
        name += f", page {page}"
    return f"{name} (from {member})" if member else name


def citation_of(section: BaseMessage) -> Citation:
    return Citation(*section.response_metadata[_CITATION])


def write(tx: Transaction, codec: Codec, owner: str, document: NewDocument, *, live: bool = True) -> list[int]:
    """Log the document, and return the rows of its sections. The caller holds the owner's lock."""
    sections, created_at, batch = document.sections, timestamp(document.created_at), token_hex(8)
    characters = sum(len(section.text) for section in sections)
    pages = max(section.page or 0 for section in sections) or None
    standing = Standing(DOCUMENT, Visibility.RECALLABLE, is_deleted=False)
    rows: list[int] = []
    for text, page in sections:
        citation = Citation(document.id, document.title, characters, pages, page, document.attached_in, document.member)
        message = ChatMessage(role=DOCUMENT, content=text, response_metadata={_CITATION: citation})
        stored, parent = codec.dumps(message_to_json(message), strict=True), rows[-1] if rows else None
        row = messages.NewRow(
            document.thread_id, owner, None, 0, stored, None, created_at, parent, batch, document.scope
        )
        rows.append(messages.insert(tx, row, standing))
    if not live:
        messages.set_live(tx, rows, False)
    owners.add_document_thread(tx, document.thread_id, owner).set_tip(rows[-1])
    return rows


def follow_edit(thread: owners.LockedThread, abandoned: Collection[int], revived: Collection[int]) -> None:
    """Abandon or revive the attachments of these rows together with them."""
    if thread.owner is None or not (abandoned or revived):
        return
    for thread_id in owners.document_threads(thread.tx, thread.owner):
        row = attached_to(thread_id)
        if row in abandoned or row in revived:
            sections = [link.id for link in messages.links(thread.tx, thread_id, 0)]
            messages.set_live(thread.tx, sections, row in revived)
            owners.LockedThread(thread.tx, thread_id, thread.owner, None, None, None).note_change()
