"""Who belongs to each space, in `trimemory_members`.

Nothing here is cached, so a member who leaves is out on every worker at once.
"""

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.memory.identity import OwnershipError, Space, space_of

OF_USER = (
    "SELECT space, user_id FROM trimemory_members WHERE user_id = ?"  # a subquery, which saves a turn a round trip
)


def no_member(user_id: str | None) -> OwnershipError:
    """Return the error for an outsider. It does not tell them which space a thread belongs to."""
    if user_id is None:
        return OwnershipError("A call in a shared thread needs the user_id of a member of its space.")
    return OwnershipError(f"{user_id!r} is no member of this thread's space. `memory.spaces.join` adds one.")


def add(tx: Transaction, space: Space, user_id: str) -> None:
    tx.execute("INSERT INTO trimemory_members VALUES (?, ?) ON CONFLICT DO NOTHING", (space, user_id))


def remove(tx: Transaction, space: Space, user_id: str) -> None:
    tx.execute("DELETE FROM trimemory_members WHERE space = ? AND user_id = ?", (space, user_id))


def erase(tx: Transaction, owner: str) -> int:
    """End each membership of a user, or in a space, and count them."""
    return tx.execute("DELETE FROM trimemory_members WHERE space = ? OR user_id = ?", (owner, owner))


def spaces_of(tx: Transaction, user_id: str) -> list[Space]:
    rows = tx.all(f"{OF_USER} ORDER BY space", (user_id,))
    return list(filter(None, (space_of(space) for space, _ in rows)))


def of_space(tx: Transaction, space: Space) -> list[str]:
    sql = "SELECT user_id FROM trimemory_members WHERE space = ? ORDER BY user_id"
    return [user_id for (user_id,) in tx.all(sql, (space,))]
