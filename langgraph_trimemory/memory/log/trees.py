"""Each recent thread's tree, kept in this process so that only the rows that others have added are read.

Of a long thread only the end is read, which is where nearly every call belongs. The whole of it is read when a
call's messages are not found there.
"""

from collections.abc import Sequence

from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.alignment import Placement, Tree
from langgraph_trimemory.memory.log.codec import Codec, message_from_json
from langgraph_trimemory.memory.log.marks import Mark, mark
from langgraph_trimemory.memory.log.tombstones import Removed
from langgraph_trimemory.memory.owners import LockedThread

_END_ROWS = 500  # of the live branch, beyond twice what the call has given


class CachedTree:
    """A thread's tree, or its end. Use it only while the thread is locked."""

    def __init__(self, codec: Codec, removed: Removed) -> None:
        self._codec = codec
        self.removed = removed  # after the next removal, the tree is out of date
        self.tree = Tree()
        self.last = (0, "")  # the newest row's id and batch; a rollback can give its id to another row
        self.updated_at: str | None = None  # the thread's, as this tree last left it
        self._opening: Mark | None = None  # the thread's first message, if the tree starts after it

    def refresh(self, thread: LockedThread, given: int) -> None:
        """Catch up with the log, for a call that has `given` that many messages."""
        if self.updated_at is not None and self.updated_at == thread.updated_at and thread.tip == self.tree.tip:
            return
        links = messages.links(thread.tx, thread.id, self.last[0]) if len(self.tree) else []
        if links and (links[0].id, links[0].batch) == self.last:
            # One branch with nothing abandoned cannot change unless its tip does.
            is_plain = len(self.tree.leaves) == 1 and not self.tree.abandoned
            if len(links) > 1 or thread.tip != self.tree.tip or not is_plain:
                self._add(thread, links[1:])
            if thread.tip in self.tree:
                return
        self._read(thread, messages.live_row_from_end(thread.tx, thread.id, 2 * given + _END_ROWS))
        if thread.tip not in self.tree:  # the end that was read is that of another live branch
            self.read_whole(thread)

    def place(self, thread: LockedThread, given: Sequence[Mark]) -> Placement:
        placement = self.tree.place(given)
        if self._opening is None:
            return placement
        is_found = bool(placement.rows) and 2 * len(given) < len(self.tree.live)
        is_new = len(given) == 1 and (given[0].id is None or given[0].id != self._opening.id)
        if placement.parent is not None and (is_found or is_new):
            return placement
        self._read(thread, None)
        return self.tree.place(given)

    def read_whole(self, thread: LockedThread) -> None:
        if self._opening:
            self._read(thread, None)

    def holds(self, thread: LockedThread, row: int) -> bool:
        if row not in self.tree:
            self.read_whole(thread)
        return row in self.tree

    def _read(self, thread: LockedThread, first: int | None) -> None:
        """Start afresh from the live row `first`, or from the beginning."""
        links = messages.links(thread.tx, thread.id, first or 0)
        self.tree, self._opening, self.last = Tree(), None, (0, "")
        if first is not None:
            root = self._mark(links[0])
            self.tree = Tree(turns_before=(links[0].turn or 0) - root.human)
            self._opening = self._mark(messages.links(thread.tx, thread.id, 0, 1)[0])
            self.tree.add(first, None, root, self._former_keys(first))
            self.last = (first, links.pop(0).batch)
        self._add(thread, links)

    def _add(self, thread: LockedThread, links: list[messages.Link]) -> None:
        """Add these rows, and read which rows are abandoned by now."""
        for link in links:
            # A tree of the end has no place for a branch that left before it.
            if self._opening is None or link.parent_id in self.tree:
                self.tree.add(link.id, link.parent_id, self._mark(link), self._former_keys(link.id))
            self.last = (link.id, link.batch)
        if len(self.tree):
            self.tree.set_abandoned(messages.abandoned(thread.tx, [thread.id]))
        self.tree.tip = thread.tip

    def _former_keys(self, row: int) -> tuple[int, ...]:
        return tuple(tombstone.key for tombstone in self.removed.of_row(row))

    def _mark(self, link: messages.Link) -> Mark:
        return mark(message_from_json(self._codec.loads(link.message)))
