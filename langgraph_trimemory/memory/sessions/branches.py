"""Writing to the tree of one thread that is locked: moving the end of its live branch, and adding rows there."""

from collections.abc import Sequence
from secrets import token_hex
from typing import NamedTuple

from langgraph_trimemory.memory.owners import LockedThread
from langgraph_trimemory.memory.sessions import messages as table
from langgraph_trimemory.memory.sessions.marks import Mark
from langgraph_trimemory.memory.sessions.messages import Origin
from langgraph_trimemory.memory.sessions.trees import CachedTree


class Unsaved(NamedTuple):
    message: str
    mark: Mark
    origin: Origin
    answers: int | None = None


class Branches:
    def __init__(self, thread: LockedThread, cached: CachedTree) -> None:
        self.thread, self.cached = thread, cached
        self.left: set[int] = set()  # the rows that were live, and are abandoned now
        self.joined: set[int] = set()  # and the reverse
        self.added: dict[int, Mark] = {}

    def move(self, tip: int | None) -> None:
        """End the live branch at `tip`."""
        left, joined = self.cached.tree.move(tip)
        table.set_live(self.thread.tx, left, False)
        table.set_live(self.thread.tx, joined, True)
        if left or joined:
            self.thread.set_tip(tip, new_epoch=True)
        self.left, self.joined = self.left.union(left).difference(joined), self.joined.union(joined).difference(left)

    def extend(
        self, rows: Sequence[Unsaved], run_id: object, turn: int | None = None, metadata: str | None = None
    ) -> list[int]:
        """Add the rows after the tip. Returns their ids."""
        thread, tree = self.thread, self.cached.tree
        batch, run = token_hex(8), None if run_id is None else str(run_id)
        parent, ids = tree.tip, []
        for message, its_mark, (created_at, scope), answers in rows:
            its_turn = tree.turn(parent) + its_mark.human if turn is None else turn
            new = table.NewRow(
                thread.id, thread.owner, run, its_turn, message, metadata, created_at, parent, batch, scope, answers
            )
            row = table.insert(thread.tx, new)
            tree.add(row, parent, its_mark, answers)
            self.added[row] = its_mark
            ids.append(row)
            parent = row
        if ids:
            self.cached.last = (ids[-1], batch)
            tree.move(parent)
            thread.set_tip(parent)
        return ids

    def origins_left(self) -> dict[int, list[Origin]]:
        """Of the rows that were just abandoned, by their message's key, latest first."""
        origins: dict[int, list[Origin]] = {}
        for row, origin in sorted(table.origins(self.thread.tx, list(self.left)).items(), reverse=True):
            origins.setdefault(self.cached.tree.key(row), []).append(origin)
        return origins

    def unsaid(self) -> list[int]:
        """All the rows of the user's messages that were abandoned, and have no new row on the live branch."""
        tree = self.cached.tree
        again = {tree.key(row) for row in (*self.added, *self.joined) if row not in self.left}
        keys = {tree.key(row) for row in self.left if tree.is_human(row)} - again
        return [row for key in keys for row in tree.abandoned_with(key)]
