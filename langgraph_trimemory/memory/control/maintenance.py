"""The record of work on the whole database that no transaction can hold: a scrub that is due, an upgrade that is done.

Each piece of work is one name in `trimemory_chores`. No name holds a user's id or words.
"""

from langgraph_trimemory.db import Transaction


def recorded(tx: Transaction, prefix: str) -> list[str]:
    """Return the recorded names that start with the prefix."""
    rows = tx.all("SELECT name FROM trimemory_chores")
    return [name for (name,) in rows if name.startswith(prefix)]


def record(tx: Transaction, name: str) -> bool:
    """Record the name, and return whether it is new."""
    return tx.execute("INSERT INTO trimemory_chores VALUES (?) ON CONFLICT DO NOTHING", (name,)) > 0


def discard(tx: Transaction, names: list[str]) -> None:
    """Take the names out of the record."""
    tx.executemany("DELETE FROM trimemory_chores WHERE name = ?", [(name,) for name in sorted(names)])
