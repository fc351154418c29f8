"""The notes as a projection: found in the user's messages, and removed with their sentences."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import AwareDatetime, BaseModel

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.memory.derived.languages import LanguageWatch
from langgraph_trimemory.memory.derived.notes import tables
from langgraph_trimemory.memory.derived.notes.finding import find_notes
from langgraph_trimemory.memory.derived.notes.index import VITAL
from langgraph_trimemory.memory.derived.notes.note import Author, Kind, Noted, note_id
from langgraph_trimemory.memory.derived.notes.store import NoteStore
from langgraph_trimemory.memory.derived.projection import (
    CursorProjection,
    InView,
    Loss,
    Projection,
    Restoration,
    Source,
    is_before,
)
from langgraph_trimemory.memory.derived.reading import Reading, Sources, Whose
from langgraph_trimemory.memory.log.messages import LogEntry, row_id
from langgraph_trimemory.memory.log.passages import USER, Passage, logged_passage
from langgraph_trimemory.memory.log.standing import TEMPLATE
from langgraph_trimemory.memory.log.tombstones import Reason
from langgraph_trimemory.memory.values import Name
from langgraph_trimemory.text.credentials import find_credentials
from langgraph_trimemory.text.phrases import Phrases

_UNSURE_KEPT, _MOST_UNSURE = 1000, 1100  # of one owner. Room is made in bulk


class _Reflected(BaseModel):
    """What `reflect` has said of a note. Other notes are named by their ids."""

    subject: str
    replaces: list[str]
    ends: list[str]


class _ExportedNote(BaseModel):
    id: str
    text: str
    kind: Kind
    created_at: AwareDatetime
    scope: Name | None
    message_id: str | None
    author: Author | None = None
    span: tuple[int, int] | None = None
    until: AwareDatetime | None = None
    member: Name | None = None
    reflected: _Reflected | None = None


class ExportedNotes(BaseModel):
    """The notes' part of an export."""

    notes: list[_ExportedNote] = []


class NoteProjection(CursorProjection[list[Noted]]):
    """Keeps the notes in step with the log."""

    name = "notes"
    needs_encoder = True

    def __init__(
        self,
        sources: Sources,
        store: NoteStore,
        projections: Iterable[Projection],
        languages: LanguageWatch | None,
        *,
        masks_secrets: bool,
    ) -> None:
        self._sources, self._store, self._masks_secrets = sources, store, masks_secrets
        self._projections, self._languages = projections, languages

    def affordable(self, reading: Reading, entries: list[LogEntry]) -> list[LogEntry]:
        """Return each thread as far as its user's words can be encoded."""
        spoken = _spoken(entries)
        if not spoken:
            return entries
        if reading.engine.retriever.gate.notes is None:  # they wait for an engine that can find notes
            return []
        encoded = reading.encodings(spoken)
        taken, stalled = [], set()
        for entry in entries:
            is_new = entry.id in spoken and entry.id not in encoded
            if entry.session_id in stalled or (is_new and not reading.allowance.take_all([spoken[entry.id]])):
                stalled.add(entry.session_id)
            else:
                taken.append(entry)
        return taken

    def derive(self, reading: Reading, entries: list[LogEntry]) -> dict[int, list[Noted]]:
        spoken = _spoken(entries)
        if not spoken:
            return {}
        encoded = reading.encodings(spoken)
        encoded |= reading.encode({row: passage for row, passage in spoken.items() if row not in encoded})
        if self._languages:
            owner = reading.whose.user_id or reading.whose.thread_id
            self._languages.observe(reading.engine.retriever.encoder, owner, spoken.values())
        found: dict[int, list[Noted]] = {}
        for note in find_notes(reading.engine.retriever, spoken, encoded, reading.allowance):
            if not (self._masks_secrets and find_credentials(note.text)):
                found.setdefault(note.message or 0, []).append(note)
        if found:
            self._make_room(reading.whose)
        return found

    def store(self, tx: Transaction, owner: str | None, found: list[Noted]) -> None:
        for note in found:
            self._store.tables.insert(tx, owner, note)

    def export(self, user_id: str) -> dict[str, Any]:
        exported = []
        for note, shown in self._store.listed(user_id).items():
            exported.append({**dict(shown), "span": note.span})
            if note.is_reflected:
                replaces, ends = list(map(note_id, note.replaces)), list(map(note_id, note.ends))
                exported[-1]["reflected"] = _Reflected(subject=note.subject, replaces=replaces, ends=ends)
        return {"notes": exported}

    def restore(self, restoration: Restoration) -> None:
        """Store the exported notes. The unsure ones, which no export lists, are found in their messages again."""
        user_id, known = restoration.user_id, len(self._store.with_abandoned(restoration.user_id))
        old_rows = {row_id(row): row for row in restoration.rows}
        for each in ExportedNotes.model_validate(restoration.exported).notes:
            author = each.author or ("user" if each.message_id else "application")
            note = Noted(each.text, each.kind, "", 1.0, each.created_at, scope=each.scope, author=author)
            note = replace(note, until=each.until, member=each.member)
            if each.reflected:
                note = _with_reflection(note, each.reflected, restoration.ids)
            if each.message_id is None:
                restoration.ids[each.id] = self._store.add(user_id, note).id
            elif each.message_id in old_rows and each.span:
                old = old_rows[each.message_id]
                note = replace(note, message=restoration.rows[old], thread_id=restoration.threads[old])
                note = replace(note, span=each.span, is_verbatim=author == "user")
                number = self._store.tables.insert(restoration.tx, user_id, note)
                restoration.ids[each.id] = replace(note, number=number).id
        restoration.counts["notes"] += len(self._store.with_abandoned(user_id)) - known

    def remove(self, loss: Loss) -> None:
        self._follow_cuts(loss)
        if loss.owner is None or not loss.words:
            return
        # An extractor may have taken these from words that it had no row for.
        loose = [note for note in self._without_message(loss.owner) if note.author == "user"]
        texts = Phrases(note.text for note in loose)
        quoted = set()
        for source in loss.words:
            quoted |= texts.found_in(source.text)
        self._drop(loss, [note for note in loose if note.text in quoted])

    def erase(self, tx: Transaction, user_id: str, thread_ids: Sequence[str]) -> dict[str, int]:
        return {"notes": tables.erase(tx, user_id)}

    def delete(self, loss: Loss, user_id: str, id_: str, in_view: InView) -> Mapping[int, str] | None:
        """Delete a note. One that has a message goes with its sentence, which would otherwise still be quoted."""
        for note in self._store.with_abandoned(user_id):
            if note.id == id_ and in_view(note.scope):
                if note.message is None:
                    self._drop(loss, [note])
                    return {}
                [entry] = self._sources.entries([note.message])
                return {entry.id: logged_passage(entry).text[slice(*note.span)]}
        return None

    def expire(self, loss: Loss, user_id: str, cutoff: datetime) -> None:
        loose = [note for note in self._without_message(user_id) if note.author != "application"]
        self._drop(loss, [note for note in loose if is_before(note.created_at, cutoff)])

    def adopt(self, tx: Transaction, thread_id: str, user_id: str) -> None:
        tables.adopt(tx, thread_id, user_id)

    def remove_saved(self, loss: Loss, user_id: str, texts: set[str]) -> None:
        """Remove the notes with these texts that the assistant has saved."""
        notes = self._store.stored(user_id)
        self._drop(loss, [note for note in notes if note.author == "assistant" and note.text in texts])

    def remove_members(self, loss: Loss, space: str, user_id: str) -> None:
        """Remove all the notes that a member has in a space, even those that would outlive their messages."""
        self._drop(loss, [note for note in self._store.with_abandoned(space) if note.member == user_id])

    def _make_room(self, whose: Whose) -> None:
        """Drop the least likely of the unsure notes if there are too many. Their messages can still be found.

        They are most of the notes of a long log, and a turn that is new to the owner reads every note.
        """
        if len(self._unsure(whose)) <= _MOST_UNSURE:
            return
        with self._sources.owners.locked_archive(whose.user_id, whose.thread_id) as (tx, owner):
            likeliest_last = sorted(self._unsure(whose), key=lambda note: (note.subject in VITAL, note.confidence))
            loss = Loss(tx, owner)
            self._drop(loss, likeliest_last[:-_UNSURE_KEPT])
            for projection in self._projections:
                projection.remove(loss)

    def _unsure(self, whose: Whose) -> list[Noted]:
        notes = self._store.with_abandoned(whose.user_id, whose.thread_id)
        return [note for note in notes if not note.is_sure and note.message is not None]

    def _follow_cuts(self, loss: Loss) -> None:
        """Remove each note with its sentence, or move it along. The application's correction outlives its message."""
        gone, moved, taken = [], [], set()
        for note in self._store.tables.of_messages(loss.tx, list(loss.cuts)):
            cut = loss.cuts[note.message or 0]
            sentence = logged_passage(cut.entry).text[slice(*note.span)]
            start = cut.rest.find(sentence)
            if start >= 0 and (note.message, start) not in taken:
                taken.add((note.message, start))
                moved.append(replace(note, span=(start, start + len(sentence))))
            elif cut.reason in (Reason.DELETED, Reason.EXPIRED) and note.author == "application":
                moved.append(replace(note, message=None, span=(0, 0), thread_id=None))
            else:
                gone.append(note)
        self._drop(loss, gone)
        self._store.tables.move(loss.tx, moved)

    def _without_message(self, user_id: str) -> list[Noted]:
        return [note for note in self._store.with_abandoned(user_id) if note.message is None]

    def _drop(self, loss: Loss, notes: Sequence[Noted]) -> None:
        self._store.tables.delete(loss.tx, notes)
        for note in notes:
            loss.ids.append(note.id)
            if note.message is None:
                loss.words.append(Source(note.text, {note.id}))
        loss.counts["notes"] += sum(note.is_sure for note in notes)


def _with_reflection(note: Noted, reflected: _Reflected, new_ids: Mapping[str, str]) -> Noted:
    """Return the note linked to the older ones that it overturns, which were restored before it."""

    def numbers(old_ids: list[str]) -> tuple[int, ...]:
        return tuple(int(new_ids[each].partition(":")[2]) for each in old_ids if each in new_ids)

    note = replace(note, subject=reflected.subject, is_reflected=True)
    return replace(note, replaces=numbers(reflected.replaces), ends=numbers(reflected.ends))


def _spoken(entries: Sequence[LogEntry]) -> dict[int, Passage]:
    """Return those of the entries that have words of the user's, by row, if they may be recalled."""
    passages = {entry.id: logged_passage(entry) for entry in entries if entry.standing.author in (USER, TEMPLATE)}
    return {row: passage for row, passage in passages.items() if passage.spans}
