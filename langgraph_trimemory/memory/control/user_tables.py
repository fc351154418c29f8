"""The tables of the layers above this one that hold something of a user's.

Each one's migration registers it in `trimemory_user_tables`, so that export, erasure and the rest cover it without
that layer being loaded.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from string import Template
from typing import Any, NamedTuple

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.memory.derived.projection import Restoration
from langgraph_trimemory.memory.log.codec import Codec, is_sealed
from langgraph_trimemory.memory.log.redaction import Redaction
from langgraph_trimemory.memory.values import timestamp


class UserTable(NamedTuple):
    """One registered table, with what each kind of control does to a user's rows in it."""

    table_name: str
    user_column: str
    exported: str  # column names, with commas between
    blanked: str | None  # the column that erasure empties in a row that it keeps
    kept_because: str | None  # None if erasure deletes the rows
    sealed: str | None  # the columns that hold the user's words, with commas between
    open_when: str | None  # a condition that holds while a row is in use
    dated_by: str | None  # the column by which a row that is not in use expires
    log_column: str | None  # the column that holds a row of the log, which a restoring numbers anew
    defaults: str | None  # JSON: a template over the other columns, for each column that an old export lacks
    state_key: str | None  # the key under which a graph's state lists the rows that wait for the user

    @property
    def name(self) -> str:
        """The name under which receipts and exports list the table."""
        return self.table_name.removeprefix("trimemory_")

    def export(self, tx: Transaction, codec: Codec, user_id: str) -> list[dict[str, Any]]:
        """Return the user's rows, with their words decrypted."""
        rows = tx.all(f"SELECT {self.exported} {self._theirs} ORDER BY 1", (user_id,))
        named = [dict(zip(_names(self.exported), row, strict=True)) for row in rows]
        return [self._with_words(row, codec.unseal) for row in named]

    def restore(self, restoration: Restoration, codec: Codec, exported: Mapping[str, Any]) -> int:
        """Insert an exported row. Return 1, or 0 if a row with its key is there already or its message is not."""
        row = dict(exported)
        for name, template in json.loads(self.defaults or "{}").items():
            row.setdefault(name, Template(template).safe_substitute(exported))
        if self.log_column:
            row[self.log_column] = restoration.rows.get(row.get(self.log_column, 0))
            if row[self.log_column] is None:
                return 0
        known = {name: row[name] for name in _names(self.exported) if name in row}
        columns = {**self._with_words(known, codec.seal), self.user_column: restoration.user_id}
        values = list(columns.values())
        sql = f"INSERT INTO {self.table_name} ({', '.join(columns)}) VALUES ({marks(values)}) ON CONFLICT DO NOTHING"
        return restoration.tx.execute(sql, values)

    def erase(self, tx: Transaction, user_id: str) -> int:
        """Delete or blank the user's rows, and return how many there were."""
        if self.kept_because is None:
            return tx.execute(f"DELETE {self._theirs}", (user_id,))
        if self.blanked:
            tx.execute(f"UPDATE {self.table_name} SET {self.blanked} = NULL WHERE {self.user_column} = ?", (user_id,))
        return int(tx.all(f"SELECT COUNT(*) {self._theirs}", (user_id,))[0][0])

    def expire(self, tx: Transaction, user_id: str, before: datetime) -> int:
        """Delete the user's older rows that are not in use, and return their number."""
        if self.dated_by is None:
            return 0
        sql = f"DELETE {self._theirs} AND {self.dated_by} < ? AND NOT ({self.open_when})"
        return tx.execute(sql, (user_id, timestamp(before)))

    def erase_closed(self, tx: Transaction, codec: Codec, user_id: str, thread_id: str) -> int:
        """Delete the rows that name this thread and are not in use, and return their number."""
        if self.open_when is None:
            return 0
        key, words = _names(self.exported)[0], _names(self.sealed)[0]
        erased = 0
        for name, stored in tx.all(f"SELECT {key}, {words} {self._theirs} AND NOT ({self.open_when})", (user_id,)):
            if json.loads(codec.unseal(stored))["thread_id"] == thread_id:
                erased += tx.execute(f"DELETE {self._theirs} AND {key} = ?", (user_id, name))
        return erased

    def erase_pointers(self, tx: Transaction, user_id: str, log_rows: Sequence[int]) -> None:
        """Delete the rows that point at these rows of the log."""
        if self.log_column:
            for batch in batches(log_rows):
                tx.execute(f"DELETE {self._theirs} AND {self.log_column} IN ({marks(batch)})", (user_id, *batch))

    def open_threads(self, tx: Transaction, codec: Codec, user_id: str) -> set[str]:
        """Return the threads that rows in use name, as the `thread_id` of their first sealed column's JSON."""
        if self.open_when is None:
            return set()
        rows = tx.all(f"SELECT {_names(self.sealed)[0]} {self._theirs} AND ({self.open_when})", (user_id,))
        return {json.loads(codec.unseal(stored))["thread_id"] for (stored,) in rows}

    def is_open_in(self, state: Mapping[str, Any]) -> bool:
        """Return whether a graph's state lists rows of this table, which are known by its first column."""
        listed = state.get(self.state_key) if self.state_key else None
        key = _names(self.exported)[0]
        return isinstance(listed, list) and any(isinstance(row, dict) and key in row for row in listed)

    def redact(self, tx: Transaction, codec: Codec, user_id: str, redaction: Redaction) -> int:
        """Apply the redaction to the user's words, and count the changes. Payment records stay as they are."""
        if self.kept_because:
            return 0

        def redacted(stored: str) -> str:
            text = codec.unseal(stored)
            try:
                value = json.loads(text)
            except ValueError:
                new = redaction(text)
                return stored if new is text else codec.seal(new)
            new = redaction(value)
            return stored if new is value else codec.seal(json.dumps(new, ensure_ascii=False))

        return self._rewrite(tx, user_id, redacted)

    def seal(self, tx: Transaction, codec: Codec, user_id: str) -> None:
        """Encrypt those of the user's words that are still readable."""
        self._rewrite(tx, user_id, lambda stored: stored if is_sealed(stored) else codec.seal(stored))

    @property
    def _theirs(self) -> str:
        return f"FROM {self.table_name} WHERE {self.user_column} = ?"

    def _with_words(self, row: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
        """Return the row with `change` applied to each column that holds the user's words."""
        changed = dict(row)
        for name in _names(self.sealed):
            if row.get(name) is not None:
                changed[name] = change(row[name])
        return changed

    def _rewrite(self, tx: Transaction, user_id: str, change: Callable[[str], str]) -> int:
        """Apply `change` to each stored value that holds the user's words, and count those that it changes."""
        changed = 0
        for column in _names(self.sealed):
            sql = f"UPDATE {self.table_name} SET {column} = ? WHERE {self.user_column} = ? AND {column} = ?"
            for (stored,) in tx.all(f"SELECT {column} {self._theirs} AND {column} IS NOT NULL", (user_id,)):
                new = change(stored)
                if new != stored:
                    changed += tx.execute(sql, (new, user_id, stored))
        return changed


def user_tables(tx: Transaction) -> list[UserTable]:
    """Return the registered tables, in the order of their names."""
    sql = f"SELECT {', '.join(UserTable._fields)} FROM trimemory_user_tables ORDER BY table_name"
    return list(map(UserTable._make, tx.all(sql)))


def _names(columns: str | None) -> list[str]:
    return columns.split(", ") if columns else []
