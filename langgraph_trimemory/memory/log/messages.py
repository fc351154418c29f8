"""The table of logged messages, `agent_memory_messages`. A message in it changes only by being removed."""

import re
from collections.abc import Sequence, Set
from datetime import datetime
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from pydantic import SkipValidation

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.memory.identity import Space, space_of
from langgraph_trimemory.memory.log.codec import Codec, message_from_json, message_to_json
from langgraph_trimemory.memory.log.placeholders import is_placeholder
from langgraph_trimemory.memory.log.standing import USER, Standing, Visibility, decide_standing
from langgraph_trimemory.memory.values import Record
from langgraph_trimemory.stored_names import stored_in
from langgraph_trimemory.text.pieces import Span

_COLUMNS = "id, session_id, user_id, run_id, turn, message, metadata, created_at, parent_id, live, scope"
_ROW_ID = re.compile("log:([0-9]{1,18})")
_STANDING = "author, visibility, deleted, derived_from, concealed, member"


@stored_in("memory.log")
class Entry(Record):
    """One message in the log."""

    id: int
    session_id: str
    user_id: str | None  # in a shared thread, the member who wrote it, or whose turn it answers
    run_id: str | None
    turn: int | None
    message: BaseMessage
    metadata: dict[Any, Any] | None
    created_at: datetime  # when the log first saw it
    parent_id: int | None
    live: bool  # False on an abandoned fork
    scope: str | None = None

    @property
    def message_id(self) -> str:
        """The id that a `Hit` of it has, and that `memory.delete` takes."""
        return row_id(self.id)

    @property
    def deleted(self) -> bool:
        """Whether only a mark is left, of a message that was deleted or has expired."""
        return is_placeholder(self.message)


class LogEntry(Entry):
    """An entry as this package reads it, with what was decided of it. Its `user_id` is always its thread's owner."""

    standing: SkipValidation[Standing]

    @property
    def deleted(self) -> bool:
        return self.standing.is_deleted

    @property
    def space(self) -> Space | None:
        """The space that owns it, if one does."""
        return space_of(self.user_id)

    def public(self) -> Entry:
        """Return the entry as applications are given it."""
        fields = {name: getattr(self, name) for name in Entry.model_fields}
        fields["user_id"] = self.standing.member or self.space or self.user_id
        return Entry.model_construct(**fields)


class NewRow(NamedTuple):
    """The columns of a row that is about to be added."""

    session_id: str
    user_id: str | None
    run_id: str | None
    turn: int
    message: str
    metadata: str | None
    created_at: str
    parent_id: int | None
    batch: str
    scope: str | None
    task: str | None = None
    awaited_at: str | None = None


class Link(NamedTuple):
    """What a thread's tree is built from."""

    id: int
    batch: str
    parent_id: int | None
    turn: int | None
    message: str


class Origin(NamedTuple):
    """When and in which scope a message was said. One that moves to a new row keeps its standing too."""

    created_at: str
    scope: str | None
    standing: Standing | None = None


class Provenance(NamedTuple):
    """How a row came to be written."""

    created_at: str
    task: str | None  # of the graph that logged it
    awaited_at: str | None  # when a call set out to answer it, unless that call has failed


def row_id(row: int) -> str:
    """Return the id of a logged message, which no other message in the database ever has."""
    return f"log:{row}"


def row_of(id_: str) -> int | None:
    """Return the row that an id of `row_id`'s names, or None for any other id."""
    found = _ROW_ID.fullmatch(id_)
    return int(found[1]) if found else None


def insert(tx: Transaction, row: NewRow, standing: Standing) -> int:
    """Add a live row, and return its id."""
    values = (*row, *_packed(standing))
    columns = f"{', '.join(row._fields)}, {_STANDING}, live"
    sql = f"INSERT INTO agent_memory_messages ({columns}) VALUES ({marks(values)}, 1) RETURNING id"
    [(number,)] = tx.all(sql, values)
    return int(number)


def set_live(tx: Transaction, ids: Sequence[int], live: bool) -> None:
    for batch in batches(ids):
        tx.execute(f"UPDATE agent_memory_messages SET live = ? WHERE id IN ({marks(batch)})", (int(live), *batch))


def set_awaited(tx: Transaction, row: int, awaited_at: str | None) -> None:
    tx.execute("UPDATE agent_memory_messages SET awaited_at = ? WHERE id = ?", (awaited_at, row))


def set_standing(tx: Transaction, row: int, standing: Standing) -> None:
    sql = f"UPDATE agent_memory_messages SET ({_STANDING}) = (?, ?, ?, ?, ?, ?) WHERE id = ?"
    tx.execute(sql, (*_packed(standing), row))


def replace(tx: Transaction, codec: Codec, entry: LogEntry, rest: BaseMessage) -> None:
    """Store what a removal has left of the message. The application's metadata goes too, as it may repeat it."""
    standing = entry.standing._replace(concealed=_moved(entry.standing.concealed, entry.message.text, rest.text))
    if is_placeholder(rest):
        standing = Standing(standing.author, Visibility.THREAD, is_deleted=True, member=standing.member)
    stored = codec.dumps(message_to_json(rest), strict=False)
    values = (stored, None, *_packed(standing))
    sql = f"UPDATE agent_memory_messages SET (message, metadata, {_STANDING}) = ({marks(values)}) WHERE id = ?"
    tx.execute(sql, (*values, entry.id))


def adopt(tx: Transaction, thread_id: str, user_id: str) -> None:
    tx.execute("UPDATE agent_memory_messages SET user_id = ? WHERE session_id = ?", (user_id, thread_id))


def erase(tx: Transaction, thread_ids: Sequence[str]) -> int:
    sql = "DELETE FROM agent_memory_messages WHERE session_id IN"
    return sum(tx.execute(f"{sql} ({marks(batch)})", batch) for batch in batches(thread_ids))


def of_thread(tx: Transaction, codec: Codec, thread_id: str, *, forks: bool) -> list[LogEntry]:
    return _select(tx, codec, f"session_id = ?{'' if forks else ' AND live = 1'} ORDER BY id", [thread_id])


def of_member(tx: Transaction, codec: Codec, user_id: str) -> list[LogEntry]:
    """Return the rows of the user's turns in all shared threads, oldest first."""
    return _select(tx, codec, "member = ? ORDER BY id", [user_id])


def members(tx: Transaction, thread_id: str, first: int) -> dict[int, str]:
    """Return the member in whose turn each row of a shared thread was written, from the row `first` on."""
    sql = "SELECT id, member FROM agent_memory_messages WHERE session_id = ? AND id >= ? AND member IS NOT NULL"
    return dict(tx.all(sql, (thread_id, first)))


def forget_member(tx: Transaction, space: Space, user_id: str) -> None:
    tx.execute("UPDATE agent_memory_messages SET member = NULL WHERE member = ? AND user_id = ?", (user_id, space))


def latest(tx: Transaction, codec: Codec, thread_id: str, count: int) -> list[LogEntry]:
    """Return the newest live rows, oldest first."""
    return _select(tx, codec, "session_id = ? AND live = 1 ORDER BY id DESC LIMIT ?", [thread_id, count])[::-1]


def first_of_user(tx: Transaction, codec: Codec, thread_id: str) -> list[LogEntry]:
    """Return the first message that the thread's own user wrote, if there is one."""
    where = "session_id = ? AND (author = ? OR (author IS NULL AND turn = 1)) ORDER BY id LIMIT 1"
    return _select(tx, codec, where, [thread_id, USER])


def by_id(tx: Transaction, codec: Codec, ids: Sequence[int]) -> list[LogEntry]:
    """Return those of the rows that still exist, oldest first."""
    entries = []
    for batch in batches(sorted(ids)):
        entries += _select(tx, codec, f"id IN ({marks(batch)}) ORDER BY id", batch)
    return entries


def existing(tx: Transaction, ids: Sequence[int]) -> set[int]:
    sql = "SELECT id FROM agent_memory_messages WHERE id IN"
    return {row for batch in batches(ids) for (row,) in tx.all(f"{sql} ({marks(batch)})", batch)}


def origins(tx: Transaction, ids: Sequence[int]) -> dict[int, Origin]:
    sql = f"SELECT id, created_at, scope, {_STANDING} FROM agent_memory_messages WHERE id IN"
    found = {}
    for batch in batches(ids):
        for row, created_at, scope, *standing in tx.all(f"{sql} ({marks(batch)})", batch):
            found[row] = Origin(created_at, scope, _unpacked(*standing))
    return found


def derived_from(tx: Transaction, thread_ids: Sequence[str], sources: Set[str]) -> list[int]:
    """Return the rows of the replies, in these threads, whose prompts quoted any of these messages and notes."""
    sql = "SELECT id, derived_from FROM agent_memory_messages WHERE derived_from IS NOT NULL AND session_id IN"
    rows = []
    for batch in batches(thread_ids):
        for row, quoted in tx.all(f"{sql} ({marks(batch)})", batch):
            if not sources.isdisjoint(quoted.split()):
                rows.append(row)
    return rows


def provenances(tx: Transaction, ids: Sequence[int]) -> dict[int, Provenance]:
    sql = f"SELECT id, {', '.join(Provenance._fields)} FROM agent_memory_messages WHERE id IN"
    rows = [row for batch in batches(ids) for row in tx.all(f"{sql} ({marks(batch)})", batch)]
    return {row[0]: Provenance(*row[1:]) for row in rows}


def after(tx: Transaction, codec: Codec, thread_id: str, row: int) -> list[LogEntry]:
    """Return all the rows that follow this one, abandoned or not."""
    return _select(tx, codec, "session_id = ? AND id > ? ORDER BY id", [thread_id, row])


def page(tx: Transaction, codec: Codec, thread_id: str, after: int, size: int) -> list[LogEntry]:
    """Return the rows that follow the id `after`, abandoned or not."""
    return _select(tx, codec, "session_id = ? AND id > ? ORDER BY id LIMIT ?", [thread_id, after, size])


def scopes(tx: Transaction, user_id: str) -> set[str]:
    sql = "SELECT DISTINCT scope FROM agent_memory_messages WHERE user_id = ? AND scope IS NOT NULL"
    return {scope for (scope,) in tx.all(sql, (user_id,))}


def links(tx: Transaction, thread_id: str, first: int, limit: int = 1 << 62) -> list[Link]:
    """Return the thread's rows from the id `first` on."""
    sql = f"SELECT {', '.join(Link._fields)} FROM agent_memory_messages WHERE session_id = ? AND id >= ?"
    return list(map(Link._make, tx.all(f"{sql} ORDER BY id LIMIT ?", (thread_id, first, limit))))


def live_row_from_end(tx: Transaction, thread_id: str, steps: int) -> int | None:
    """Return the live row that many steps before the newest, if there are so many."""
    sql = "SELECT id FROM agent_memory_messages WHERE session_id = ? AND live = 1 ORDER BY id DESC LIMIT 1 OFFSET ?"
    row = tx.one(sql, (thread_id, steps))
    return row[0] if row else None


def ids_between(tx: Transaction, thread_id: str, after: int, last: int) -> list[int]:
    sql = "SELECT id FROM agent_memory_messages WHERE session_id = ? AND id > ? AND id <= ?"
    return [row for (row,) in tx.all(sql, (thread_id, after, last))]


def in_scope(tx: Transaction, user_id: str, scope: str) -> list[tuple[int, str]]:
    """Return the id and the thread of each of the scope's rows."""
    return tx.all("SELECT id, session_id FROM agent_memory_messages WHERE user_id = ? AND scope = ?", (user_id, scope))


def newest(tx: Transaction) -> str | None:
    """Return the message that was logged last, by anyone, as it is stored."""
    row = tx.one("SELECT message FROM agent_memory_messages ORDER BY id DESC LIMIT 1")
    return row[0] if row else None


def abandoned(tx: Transaction, thread_ids: Sequence[str]) -> set[int]:
    sql = "SELECT id FROM agent_memory_messages WHERE live = 0 AND session_id IN"
    return {row for batch in batches(thread_ids) for (row,) in tx.all(f"{sql} ({marks(batch)})", batch)}


def usage(tx: Transaction, thread_id: str) -> tuple[int, int]:
    """Return the number of the thread's live messages, and the bytes of all."""
    sql = "SELECT SUM(live), SUM(LENGTH(CAST(message AS TEXT))) FROM agent_memory_messages WHERE session_id = ?"
    [(count, size)] = tx.all(sql, (thread_id,))
    return int(count or 0), int(size or 0)


def _select(tx: Transaction, codec: Codec, where: str, params: Sequence[object]) -> list[LogEntry]:
    entries = []
    for columns in tx.all(f"SELECT {_COLUMNS}, {_STANDING} FROM agent_memory_messages WHERE {where}", params):
        row, thread_id, user_id, run_id, turn, stored, metadata, created_at, parent_id, live, scope, *standing = columns
        message = message_from_json(codec.loads(stored))
        entry = LogEntry(
            id=row,
            session_id=thread_id,
            user_id=user_id,
            run_id=run_id,
            turn=turn,
            message=message,
            metadata=metadata and codec.loads(metadata),
            created_at=datetime.fromisoformat(created_at),
            parent_id=parent_id,
            live=live,
            scope=scope,
            standing=_unpacked(*standing) or decide_standing(message),
        )
        entries.append(entry)
    return entries


def _moved(spans: Sequence[Span], before: str, after: str) -> tuple[Span, ...]:
    """Return where these parts of a text stand after a deletion, if they still do."""
    starts = ((after.find(before[start:stop]), stop - start) for start, stop in spans)
    return tuple((start, start + length) for start, length in starts if start >= 0)


def _packed(standing: Standing) -> tuple[str, str, int, str | None, str | None, str | None]:
    quoted = " ".join(standing.derived_from) or None
    concealed = " ".join(f"{start} {stop}" for start, stop in standing.concealed) or None
    return standing.author, standing.visibility.value, int(standing.is_deleted), quoted, concealed, standing.member


def _unpacked(
    author: str | None, visibility: str, deleted: int, quoted: str | None, concealed: str | None, member: str | None
) -> Standing | None:
    """Return None for a row of release 0.2.0 or earlier."""
    if author is None:
        return None
    edges = list(map(int, (concealed or "").split()))
    spans = tuple(zip(edges[::2], edges[1::2], strict=True))
    return Standing(author, Visibility(visibility), bool(deleted), tuple((quoted or "").split()), spans, member)
