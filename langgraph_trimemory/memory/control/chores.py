"""Work on the whole database that has begun or is done, by name, in `trimemory_chores`. It names no user."""

from langgraph_trimemory.db import Transaction


def is_noted(tx: Transaction, name: str) -> bool:
    return tx.one("SELECT 1 FROM trimemory_chores WHERE name = ?", (name,)) is not None


def note(tx: Transaction, name: str) -> None:
    tx.execute("INSERT INTO trimemory_chores VALUES (?) ON CONFLICT DO NOTHING", (name,))


def strike(tx: Transaction, name: str) -> None:
    tx.execute("DELETE FROM trimemory_chores WHERE name = ?", (name,))
