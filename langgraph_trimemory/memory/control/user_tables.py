"""The tables of the layers above this one that hold something of a user's.

Each one's migration registers it in `trimemory_user_tables`, so that export, erasure and the rest cover it without
that layer being loaded.
"""

import json
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import marks
from langgraph_trimemory.memory.sessions.codec import Codec, is_sealed
from langgraph_trimemory.memory.sessions.redaction import Redaction
from langgraph_trimemory.memory.values import timestamp


class UserTable(NamedTuple):
    table_name: str
    user_column: str
    exported: str  # column names, with commas between
    blanked: str | None  # the column that erasure empties in a row that it keeps
    kept_because: str | None  # None if erasure deletes the rows
    sealed: str | None  # the columns that hold the user's words, with commas between
    open_when: str | None  # a condition that holds while a row is in use
    dated_by: str | None  # the column by which a row that is not in use expires

    @property
    def name(self) -> str:
        return self.table_name.removeprefix("trimemory_")

    def export(self, tx: Transaction, codec: Codec, user_id: str) -> list[dict[str, Any]]:
        rows = tx.all(f"SELECT {self.exported} {self._theirs} ORDER BY 1", (user_id,))
        named = [dict(zip(_names(self.exported), row, strict=True)) for row in rows]
        return [self._with_words(row, codec.unseal) for row in named]

    def restore(self, tx: Transaction, codec: Codec, user_id: str, row: Mapping[str, Any]) -> int:
        """Returns 0 if a row with its key is there already."""
        known = {name: row[name] for name in _names(self.exported) if name in row}
        columns = {**self._with_words(known, codec.seal), self.user_column: user_id}
        values = list(columns.values())
        sql = f"INSERT INTO {self.table_name} ({', '.join(columns)}) VALUES ({marks(values)}) ON CONFLICT DO NOTHING"
        return tx.execute(sql, values)

    def erase(self, tx: Transaction, user_id: str) -> int:
        """Returns how many rows the user had, whether they are deleted or kept."""
        if self.kept_because is None:
            return tx.execute(f"DELETE {self._theirs}", (user_id,))
        if self.blanked:
            tx.execute(f"UPDATE {self.table_name} SET {self.blanked} = NULL WHERE {self.user_column} = ?", (user_id,))
        return int(tx.all(f"SELECT COUNT(*) {self._theirs}", (user_id,))[0][0])

    def expire(self, tx: Transaction, user_id: str, before: datetime) -> int:
        if self.dated_by is None:
            return 0
        sql = f"DELETE {self._theirs} AND {self.dated_by} < ? AND NOT ({self.open_when})"
        return tx.execute(sql, (user_id, timestamp(before)))

    def open_threads(self, tx: Transaction, codec: Codec, user_id: str) -> set[str]:
        """The threads that rows in use name, as the `thread_id` of their first sealed column's JSON."""
        if self.open_when is None:
            return set()
        rows = tx.all(f"SELECT {_names(self.sealed)[0]} {self._theirs} AND ({self.open_when})", (user_id,))
        return {json.loads(codec.unseal(stored))["thread_id"] for (stored,) in rows}

    def redact(self, tx: Transaction, codec: Codec, user_id: str, redaction: Redaction) -> int:
        """Payment records stay as they are."""

        def redacted(stored: str) -> str:
            text = codec.unseal(stored)
            try:
                value = json.loads(text)
            except ValueError:
                return stored if (new := redaction(text)) is text else codec.seal(new)
            return stored if (new := redaction(value)) is value else codec.seal(json.dumps(new, ensure_ascii=False))

        return 0 if self.kept_because else self._rewrite(tx, user_id, redacted)

    def seal(self, tx: Transaction, codec: Codec, user_id: str) -> None:
        self._rewrite(tx, user_id, lambda stored: stored if is_sealed(stored) else codec.seal(stored))

    @property
    def _theirs(self) -> str:
        return f"FROM {self.table_name} WHERE {self.user_column} = ?"

    def _with_words(self, row: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
        return row | {name: change(row[name]) for name in _names(self.sealed) if row.get(name) is not None}

    def _rewrite(self, tx: Transaction, user_id: str, change: Callable[[str], str]) -> int:
        changed = 0
        for column in _names(self.sealed):
            sql = f"UPDATE {self.table_name} SET {column} = ? WHERE {self.user_column} = ? AND {column} = ?"
            for (stored,) in tx.all(f"SELECT {column} {self._theirs} AND {column} IS NOT NULL", (user_id,)):
                if (new := change(stored)) != stored:
                    changed += tx.execute(sql, (new, user_id, stored))
        return changed


def user_tables(tx: Transaction) -> list[UserTable]:
    sql = f"SELECT {', '.join(UserTable._fields)} FROM trimemory_user_tables ORDER BY table_name"
    return list(map(UserTable._make, tx.all(sql)))


def _names(columns: str | None) -> list[str]:
    return columns.split(", ") if columns else []
