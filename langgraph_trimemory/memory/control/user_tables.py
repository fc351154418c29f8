"""The tables of the layers above this one that hold something of a user's.

Each one's migration registers it in `trimemory_user_tables`, so that export and erasure cover it without that layer
being loaded.
"""

from typing import Any, NamedTuple

from langgraph_trimemory.db import Transaction


class UserTable(NamedTuple):
    table: str
    user_column: str
    exported: str  # column names, with commas between
    blanked: str | None  # the column that erasure empties in a row that it keeps
    kept_because: str | None  # None if erasure deletes the rows
    sealed: str | None  # the columns that hold the user's words, with commas between

    @property
    def name(self) -> str:
        return self.table.removeprefix("trimemory_")

    def export(self, tx: Transaction, user_id: str) -> list[dict[str, Any]]:
        rows = tx.all(f"SELECT {self.exported} FROM {self.table} WHERE {self.user_column} = ? ORDER BY 1", (user_id,))
        return [dict(zip(self.exported.split(", "), row, strict=True)) for row in rows]

    def erase(self, tx: Transaction, user_id: str) -> int:
        """Returns how many rows the user had, whether they are deleted or kept."""
        theirs = f"WHERE {self.user_column} = ?"
        if self.kept_because is None:
            return tx.execute(f"DELETE FROM {self.table} {theirs}", (user_id,))
        if self.blanked:
            tx.execute(f"UPDATE {self.table} SET {self.blanked} = NULL {theirs}", (user_id,))
        return int(tx.all(f"SELECT COUNT(*) FROM {self.table} {theirs}", (user_id,))[0][0])


def user_tables(tx: Transaction) -> list[UserTable]:
    return list(map(UserTable._make, tx.all("SELECT * FROM trimemory_user_tables ORDER BY table_name")))
