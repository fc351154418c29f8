"""The documents as a projection. An attachment becomes one and goes with its message. An added one goes by its id."""

import logging
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import AwareDatetime, BaseModel, Field

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.memory import owners
from langgraph_trimemory.memory.derived import cursors
from langgraph_trimemory.memory.derived.documents.attachments import attachments_of
from langgraph_trimemory.memory.derived.documents.formats import UnreadableError
from langgraph_trimemory.memory.derived.index import chunk_store
from langgraph_trimemory.memory.derived.projection import CursorProjection, InView, Loss, Restoration
from langgraph_trimemory.memory.derived.reading import Pace, Reading, Sources
from langgraph_trimemory.memory.log import documents, messages
from langgraph_trimemory.memory.log.documents import NewDocument, Section, attached_to, citation_of
from langgraph_trimemory.memory.log.echoes import Echoes, Retraction
from langgraph_trimemory.memory.log.messages import LogEntry, row_id
from langgraph_trimemory.memory.log.passages import logged_passage
from langgraph_trimemory.memory.log.standing import REQUESTERS
from langgraph_trimemory.memory.log.tombstones import Reason
from langgraph_trimemory.memory.values import Name, Record
from langgraph_trimemory.text.sentences import sentence_spans

logger = logging.getLogger(__name__)

DOCUMENTS = "documents"  # their key in an export and in a receipt

_READ_IN_A_TURN = 500_000  # bytes of one message's attachments. Larger ones are left to the background


class StoredDocument(Record):
    """A document that can be recalled."""

    id: str  # which `memory.delete` takes
    title: str
    created_at: datetime
    scope: str | None
    characters: int
    pages: int | None  # None unless it has pages, as a PDF does
    message_id: str | None  # of the message to which it was attached. None if the application added it
    thread_id: str | None  # of that message


class _ExportedSection(BaseModel):
    id: str
    page: int | None
    text: Name


class _ExportedDocument(BaseModel):
    id: Name
    title: Name
    created_at: AwareDatetime
    scope: Name | None
    sections: list[_ExportedSection] = Field(min_length=1)


class _ExportedDocuments(BaseModel):
    documents: list[_ExportedDocument] = []


class _Attached(NamedTuple):
    documents: list[NewDocument]
    is_live: bool


class DocumentProjection(CursorProjection[_Attached]):
    """It comes first among the projections, since the others read and remove the rows that it adds and takes."""

    name = DOCUMENTS
    adds_rows = True

    def __init__(self, sources: Sources, echoes: Echoes) -> None:
        self._sources, self._codec, self._echoes = sources, sources.codec, echoes

    def listed(self, user_id: str) -> list[StoredDocument]:
        """Return the owner's documents, oldest first, less the attachments of abandoned messages."""
        with self._sources.db.read() as tx:
            openings = [self._opening(tx, thread_id) for thread_id in owners.document_threads(tx, user_id)]
        return [described(entry) for entry in sorted(openings, key=lambda entry: entry.id) if entry.live]

    def is_wanted(self, reading: Reading) -> bool:
        """A thread's attachments wait until it has an owner."""
        return reading.whose.user_id is not None

    def affordable(self, reading: Reading, entries: list[LogEntry]) -> list[LogEntry]:
        """Return each thread up to a message whose attachments would hold up a turn."""
        if reading.pace is not Pace.TURN:
            return entries
        taken, stalled = [], set()
        for entry in entries:
            if sum(len(each.data) for each in attachments_of(entry.message)) > _READ_IN_A_TURN:
                stalled.add(entry.session_id)
                reading.allowance.is_behind = True
            if entry.session_id not in stalled:
                taken.append(entry)
        return taken

    def derive(self, reading: Reading, entries: list[LogEntry]) -> dict[int, _Attached]:
        found = {}
        for entry in entries:
            if entry.standing.author in REQUESTERS and (attached := _attached_documents(entry)):
                found[entry.id] = _Attached(attached, entry.live)
        return found

    def store(self, tx: Transaction, owner: str | None, found: _Attached) -> None:
        known = owners.document_threads(tx, str(owner))
        for document in found.documents:
            if document.thread_id not in known:
                documents.write(tx, self._codec, str(owner), document, live=found.is_live)

    def export(self, user_id: str) -> dict[str, Any]:
        """Return the added documents. An attachment is exported with its message, and is read again from that."""
        exported = []
        for document in self.listed(user_id):
            if document.message_id is None:
                entries = self._sections(self._sources.db.lookups, documents.added_thread(user_id, document.id))
                sections = [
                    {"id": entry.message_id, "page": citation_of(entry.message).page, "text": entry.message.content}
                    for entry in entries
                ]
                fields = {name: getattr(document, name) for name in ("id", "title", "created_at", "scope")}
                exported.append({**fields, "sections": sections})
        return {DOCUMENTS: exported} if exported else {}

    def restore(self, restoration: Restoration) -> None:
        tx, owner = restoration.tx, restoration.user_id
        known = set(owners.document_threads(tx, owner))
        for each in _ExportedDocuments.model_validate(restoration.exported).documents:
            thread_id = documents.added_thread(owner, each.id)
            if thread_id in known:
                continue
            known.add(thread_id)
            sections = [Section(section.text, section.page) for section in each.sections]
            document = NewDocument(thread_id, each.id, each.title, sections, each.created_at, each.scope)
            for section, row in zip(each.sections, documents.write(tx, self._codec, owner, document), strict=True):
                restoration.ids[section.id] = row_id(row)
            restoration.counts[DOCUMENTS] += 1

    def remove(self, loss: Loss) -> None:
        """Remove the attachments of the messages that have gone. One that only lost a sentence keeps them."""
        gone = {row: cut for row, cut in loss.cuts.items() if not cut.rest and attachments_of(cut.entry.message)}
        if loss.owner is None or not gone:
            return
        for thread_id in owners.document_threads(loss.tx, loss.owner):
            if cut := gone.get(attached_to(thread_id) or 0):
                sections = self._drop(loss, thread_id, cut.reason)
                if cut.reason == Reason.DELETED:
                    self._conceal_echoes(loss, sections, message=cut.entry)

    def erase(self, tx: Transaction, user_id: str, thread_ids: Sequence[str]) -> dict[str, int]:
        theirs = owners.document_threads(tx, user_id)
        chunk_store.erase(tx, theirs)
        _erase_threads(tx, theirs)
        return {DOCUMENTS: len(theirs)} if theirs else {}

    def delete(self, loss: Loss, user_id: str, id_: str, in_view: InView) -> Mapping[int, str] | None:
        """Delete the document with this id, or with this section. An attachment takes its message, which holds it."""
        opening = self._named(loss.tx, user_id, id_)
        if opening is None or not in_view(opening.scope):
            return None
        if row := attached_to(opening.session_id):
            return {row: ""}
        self._conceal_echoes(loss, self._drop(loss, opening.session_id, Reason.DELETED))
        return {}

    def message_with(self, owner: str, id_: str) -> int | None:
        """Return the row of the message whose attachment has this id, or a section with it."""
        opening = self._named(self._sources.db.lookups, owner, id_)
        return attached_to(opening.session_id) if opening else None

    def replace(self, loss: Loss, document: NewDocument) -> StoredDocument:
        """Log an added document in the place of any with its id. If that one is the very same, it stays."""
        tx, owner = loss.tx, str(loss.owner)
        old = self._sections(tx, document.thread_id)
        if not old or not _is_same(old, document):
            if old:
                text = "".join(section.text for section in document.sections)
                self._conceal_echoes(loss, self._drop(loss, document.thread_id, Reason.DELETED), set(_sentences(text)))
            documents.write(tx, self._codec, owner, document)
        return described(self._opening(tx, document.thread_id))

    def _named(self, tx: Transaction, user_id: str, id_: str) -> LogEntry | None:
        """Return a section of the owner's document that has this id, or that has a section with it."""
        theirs = owners.document_threads(tx, user_id)
        for thread_id in theirs:
            is_attachment = attached_to(thread_id) is not None and id_ == _attachment_id(thread_id)
            if is_attachment or thread_id == documents.added_thread(user_id, id_):
                return self._opening(tx, thread_id)
        row = messages.row_of(id_)
        entries = messages.by_id(tx, self._codec, [row] if row and theirs else [])
        return next((entry for entry in entries if entry.session_id in theirs), None)

    def _drop(self, loss: Loss, thread_id: str, reason: Reason) -> list[LogEntry]:
        """Delete the document's rows and return them. No placeholder or tombstone is needed, as no client has them."""
        sections = self._sections(loss.tx, thread_id)
        for entry in sections:
            loss.cut(entry, "", reason)
        _erase_threads(loss.tx, [thread_id])
        loss.counts[DOCUMENTS] += sections[0].live
        return sections

    def _conceal_echoes(
        self, loss: Loss, sections: Sequence[LogEntry], kept: Collection[str] = (), message: LogEntry | None = None
    ) -> None:
        """Keep out of prompts what replies have repeated of these sections, but for the sentences that are `kept`."""
        retractions = [] if message is None else [Retraction("", message.message_id, message)]
        for entry in sections:
            gone = [sentence for sentence in _sentences(entry.message.text) if sentence not in kept]
            retractions.append(Retraction("\n".join(gone), entry.message_id))
        self._echoes.conceal_echoes(loss.tx, str(loss.owner), retractions)

    def _sections(self, tx: Transaction, thread_id: str) -> list[LogEntry]:
        return messages.of_thread(tx, self._codec, thread_id, forks=True)

    def _opening(self, tx: Transaction, thread_id: str) -> LogEntry:
        return messages.page(tx, self._codec, thread_id, 0, 1)[0]


def described(section: LogEntry) -> StoredDocument:
    """Return the document of which this is a section."""
    citation, row = citation_of(section.message), attached_to(section.session_id)
    return StoredDocument.model_construct(
        id=citation.document_id,
        title=citation.title,
        created_at=section.created_at,
        scope=section.scope,
        characters=citation.characters,
        pages=citation.pages,
        message_id=row_id(row) if row else None,
        thread_id=citation.thread_id,
    )


def _attached_documents(entry: LogEntry) -> list[NewDocument]:
    """Return the message's attachments as documents. One that cannot be read must not fail the conversation."""
    found = []
    for attachment in attachments_of(entry.message):
        try:
            content = attachment.read()
        except UnreadableError as error:
            logger.warning("An attachment of message %s will not be recalled: %s.", entry.message_id, error)
            continue
        thread_id = documents.attached_thread(entry.id, attachment.place)
        sections = documents.sections_of(content.pages)
        said_at = logged_passage(entry).created_at or entry.created_at
        id_ = _attachment_id(thread_id)
        document = NewDocument(thread_id, id_, content.title, sections, said_at, entry.scope, entry.session_id)
        found.append(document._replace(member=entry.standing.member))
    return found


def _attachment_id(thread_id: str) -> str:
    return thread_id.removeprefix(owners.DOCUMENT_THREAD)


def _is_same(old: Sequence[LogEntry], new: NewDocument) -> bool:
    sections = [Section(entry.message.text, citation_of(entry.message).page) for entry in old]
    return (sections, citation_of(old[0].message).title, old[0].scope) == (list(new.sections), new.title, new.scope)


def _sentences(text: str) -> list[str]:
    return [text[start:stop] for start, stop in sentence_spans(text)]


def _erase_threads(tx: Transaction, thread_ids: Sequence[str]) -> None:
    messages.erase(tx, thread_ids)
    cursors.erase(tx, thread_ids)
    owners.erase_document_threads(tx, thread_ids)
