"""Writing to the tree of one thread that is locked: adding rows, abandoning them, and taking them back."""

from collections.abc import Sequence
from secrets import token_hex
from typing import NamedTuple

from langgraph_trimemory.compat.tasks import current_task
from langgraph_trimemory.memory.log import messages as table
from langgraph_trimemory.memory.log.marks import Mark
from langgraph_trimemory.memory.log.messages import Origin
from langgraph_trimemory.memory.log.standing import Standing
from langgraph_trimemory.memory.log.trees import CachedTree
from langgraph_trimemory.memory.owners import LockedThread


class Unsaved(NamedTuple):
    """A message that is ready for its row."""

    message: str
    mark: Mark
    origin: Origin
    standing: Standing
    awaited_at: str | None = None


class Branches:
    """Changes a thread's rows and its tree together, and notes what it has changed."""

    def __init__(self, thread: LockedThread, cached: CachedTree) -> None:
        self.thread, self.cached = thread, cached
        self.left: set[int] = set()  # the rows that were live, and are abandoned now
        self.joined: set[int] = set()  # and the reverse
        self.added: dict[int, Mark] = {}

    def change(self, *, abandoned: Sequence[int] = (), revived: Sequence[int] = ()) -> None:
        """Abandon some rows and make others live again. Each row that stays live must keep a live parent."""
        if not abandoned and not revived:
            return
        tx = self.thread.tx
        table.set_live(tx, abandoned, False)
        table.set_live(tx, revived, True)
        self.thread.set_tip(table.live_row_from_end(tx, self.thread.id, 0), new_epoch=True)
        tree = self.cached.tree
        tree.set_abandoned(tree.abandoned.union(abandoned).difference(revived))
        tree.tip = self.thread.tip
        self.left.update(abandoned)
        self.joined.update(revived)

    def extend(
        self,
        parent: int | None,
        rows: Sequence[Unsaved],
        run_id: object,
        turn: int | None = None,
        metadata: str | None = None,
    ) -> list[int]:
        """Add the rows, one after another, under `parent`. Return their ids."""
        thread, tree = self.thread, self.cached.tree
        batch, task, ids = token_hex(8), current_task(), []
        for unsaved in rows:
            new = table.NewRow(
                session_id=thread.id,
                user_id=thread.owner,
                run_id=None if run_id is None else str(run_id),
                turn=tree.turn(parent) + unsaved.mark.human if turn is None else turn,
                message=unsaved.message,
                metadata=metadata,
                created_at=unsaved.origin.created_at,
                parent_id=parent,
                batch=batch,
                scope=unsaved.origin.scope,
                task=task,
                awaited_at=unsaved.awaited_at,
            )
            row = table.insert(thread.tx, new, unsaved.standing)
            tree.add(row, parent, unsaved.mark)
            self.added[row] = unsaved.mark
            ids.append(row)
            parent = row
        if ids:
            self.cached.last = (ids[-1], batch)
            tree.tip = ids[-1]
            thread.set_tip(ids[-1])
        return ids

    def origins_left(self) -> dict[int, list[Origin]]:
        """Return the origins of the rows that were just abandoned, by their message's key, latest first."""
        origins: dict[int, list[Origin]] = {}
        for row, origin in sorted(table.origins(self.thread.tx, list(self.left)).items(), reverse=True):
            origins.setdefault(self.cached.tree.mark(row).key, []).append(origin)
        return origins

    def unsaid(self) -> list[int]:
        """Return all the rows of the user's messages that were abandoned, and have no new row that is live."""
        tree = self.cached.tree
        again = {tree.mark(row).key for row in (*self.added, *self.joined) if row not in self.left}
        keys = {tree.mark(row).key for row in self.left if tree.is_human(row)} - again
        return [row for key in keys for row in tree.abandoned_with(key)]
