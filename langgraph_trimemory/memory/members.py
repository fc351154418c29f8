"""Who belongs to each space, in `trimemory_members`, and so whose memory a call draws on.

Nothing here is cached, so a member who leaves is out on every worker at once.
"""

from typing import NamedTuple

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.memory.identity import OwnershipError, Space, space_of


class Audience(NamedTuple):
    """Whose memory a call may draw on, given who reads its reply."""

    owner: str | None  # the space of a shared thread, and otherwise the user
    spaces: tuple[Space, ...] = ()  # those that a private thread draws on as well


def audience_of(tx: Transaction, user_id: str | None, thread_id: str | None, named: Space | None) -> Audience:
    """Return the audience of a call in this thread that names this space, or refuse a user who is no member."""
    rows = tx.all(
        "SELECT thread.user_id, space FROM (SELECT 1) AS one "
        "LEFT JOIN trimemory_sessions AS thread ON session_id = ? "
        "LEFT JOIN trimemory_members AS member ON member.user_id = ? ORDER BY space",
        (thread_id or "", user_id or ""),
    )
    spaces = tuple(filter(None, (space_of(space) for _, space in rows)))
    shared = space_of(rows[0][0]) or named
    if shared is None:
        return Audience(user_id, spaces)
    if shared not in spaces and shared != user_id:  # an inspection may be of the space itself
        raise no_member(user_id)
    if named and rows[0][0] not in (None, named):
        raise OwnershipError(f"Thread {thread_id!r} does not belong to {named!r}. Start a new thread for that space.")
    return Audience(shared)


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


def of_space(tx: Transaction, space: Space) -> list[str]:
    sql = "SELECT user_id FROM trimemory_members WHERE space = ? ORDER BY user_id"
    return [user_id for (user_id,) in tx.all(sql, (space,))]
