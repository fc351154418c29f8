"""The notes' table. All that a note says goes through the serializer, so an encrypting one covers it."""

import json
import secrets
from base64 import b64decode, b64encode
from collections.abc import Sequence
from datetime import datetime

from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import blobs
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.db.driver import Row
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.identity import space_of

_SEALED = ("text", "kind", "subject", "confidence", "encoder", "scope", "is_verbatim", "author", "heads")
_SURE_IN_FIRST_RELEASE = {"instruction": 0.7, "fact": 0.7, "preference": 0.6}  # of notes, which was 0.2.0


class NoteTables:
    """A user's notes, or with no user, those of one thread. Whoever writes holds that user's or thread's lock."""

    def __init__(self, serde: SerializerProtocol) -> None:
        self._serde = serde

    def signature(self, tx: Transaction, user_id: str | None, thread_id: str | None) -> Row | None:
        """It changes whenever the notes do."""
        where, whose = _whose(user_id, thread_id)
        return tx.one(f"SELECT COUNT(*), SUM(stamp) FROM trimemory_notes WHERE {where}", whose)

    def stamps(self, tx: Transaction, user_id: str | None, thread_id: str | None) -> dict[int, int]:
        where, whose = _whose(user_id, thread_id)
        return dict(tx.all(f"SELECT id, stamp FROM trimemory_notes WHERE {where}", whose))

    def read(self, tx: Transaction, numbers: Sequence[int]) -> list[Noted]:
        sql = "SELECT id, user_id, session_id, entry_id, type, data FROM trimemory_notes WHERE id IN"
        return [self._unpack(row) for batch in batches(numbers) for row in tx.all(f"{sql} ({marks(batch)})", batch)]

    def insert(self, tx: Transaction, user_id: str | None, note: Noted) -> int:
        """Returns its number. A sentence that is noted already keeps its row, which is returned."""
        place = (note.message, None if note.message is None else note.span[0])
        row = tx.one(
            "INSERT INTO trimemory_notes (user_id, session_id, entry_id, start, stamp, type, data) "
            "VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id",
            (user_id, note.thread_id, *place, *self._pack(note)),
        )
        [(number,)] = [row] if row else tx.all("SELECT id FROM trimemory_notes WHERE entry_id = ? AND start = ?", place)
        return int(number)

    def replace(self, tx: Transaction, note: Noted, stamp: int | None = None) -> None:
        """With a `stamp`, only if the note has not changed since it had that one."""
        sql = "UPDATE trimemory_notes SET stamp = ?, type = ?, data = ? WHERE id = ? AND stamp = COALESCE(?, stamp)"
        tx.execute(sql, (*self._pack(note), note.number, stamp))

    def of_messages(self, tx: Transaction, rows: Sequence[int]) -> list[Noted]:
        sql = "SELECT id, user_id, session_id, entry_id, type, data FROM trimemory_notes WHERE entry_id IN"
        return [self._unpack(row) for batch in batches(rows) for row in tx.all(f"{sql} ({marks(batch)})", batch)]

    def move(self, tx: Transaction, notes: Sequence[Noted]) -> None:
        """Store notes whose place has changed: to another span of their message, or to no message."""
        sql = "UPDATE trimemory_notes SET session_id = ?, entry_id = ?, start = ? WHERE id = ?"
        tx.executemany(sql, [(None, None, None, note.number) for note in notes])  # one may take another's start
        for note in notes:
            self.replace(tx, note)
            if note.message is not None:
                tx.execute(sql, (note.thread_id, note.message, note.span[0], note.number))

    def delete(self, tx: Transaction, notes: Sequence[Noted]) -> None:
        tx.executemany("DELETE FROM trimemory_notes WHERE id = ?", [(note.number,) for note in notes])

    def _pack(self, note: Noted) -> tuple[int, str, bytes]:
        """A new stamp, and the serializer's output."""
        fields = {name: getattr(note, name) for name in _SEALED}
        fields["created_at"] = note.created_at and note.created_at.isoformat()
        fields["until"] = note.until and note.until.isoformat()
        fields |= {"span": note.span, "vector": b64encode(note.vector).decode()}
        fields |= {"is_reflected": note.is_reflected, "replaces": note.replaces, "ends": note.ends}
        fields |= {"traits": b64encode(note.traits).decode(), "member": note.member}
        return secrets.randbits(36), *self._serde.dumps_typed(json.dumps(fields).encode())

    def _unpack(self, row: Row) -> Noted:
        number, owner, thread_id, message, kind, data = row
        fields = json.loads(blobs.load(self._serde, (kind, data)))
        fields.setdefault("author", "user" if message and fields["is_verbatim"] else "application")  # of an older note
        if "heads" not in fields:  # release 0.2.0 stored it, and what it was unsure of must not become sure
            fields |= {"heads": "", "until": None, "traits": ""}
            if fields["confidence"] < _SURE_IN_FIRST_RELEASE[fields["kind"]]:
                fields["confidence"] /= 2
        return Noted(
            **{name: fields[name] for name in _SEALED},
            created_at=fields["created_at"] and datetime.fromisoformat(fields["created_at"]),
            until=fields["until"] and datetime.fromisoformat(fields["until"]),
            vector=b64decode(fields["vector"]),
            traits=b64decode(fields["traits"]),
            is_reflected=fields.get("is_reflected", False),
            replaces=tuple(fields.get("replaces", ())),
            ends=tuple(fields.get("ends", ())),
            message=message,
            span=(fields["span"][0], fields["span"][1]),
            thread_id=thread_id,
            number=number,
            space=space_of(owner),
            member=fields.get("member"),
        )


def adopt(tx: Transaction, thread_id: str, user_id: str) -> None:
    tx.execute("UPDATE trimemory_notes SET user_id = ? WHERE session_id = ?", (user_id, thread_id))


def erase(tx: Transaction, user_id: str) -> int:
    return tx.execute("DELETE FROM trimemory_notes WHERE user_id = ?", (user_id,))


def _whose(user_id: str | None, thread_id: str | None) -> tuple[str, Row]:
    return ("session_id = ?", (thread_id,)) if user_id is None else ("user_id = ?", (user_id,))
