"""The messages of one call, as a search needs to know them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo

from langgraph_trimemory.memory.derived.episodes.run import Run
from langgraph_trimemory.memory.derived.reading import Reading
from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.log.passages import ASSISTANT, SYSTEM, USER, Passage

# The keys of messages that have no row start here: after every row, and within what JavaScript holds exactly.
UNLOGGED = 1 << 52

_QUERIES = 5  # the newest message, and those before it that may search in its place
_LOOKED_BACK = 40  # messages


@dataclass
class Shared:
    """What one call reads once, however many of its questions search."""

    readings: dict[Space | None, Reading] = field(default_factory=dict)  # the owner's own is that of None
    runs: list[Run] | None = None


@dataclass(frozen=True)
class Conversation:
    """The messages of one call, whose they are, and which of them asks."""

    passages: Sequence[Passage]
    rows: Sequence[int | None]  # of each in the log
    question: int  # the index of the message that asks. It and all after it are the current turn
    user_id: str | None = None  # the owner, which in a shared thread is its space
    thread_id: str | None = None
    zone: tzinfo | None = None  # the user's, if it is not the process's
    scope: str | None = None
    new: Collection[int] | None = None  # the indexes of those just logged. None outside a turn, where a caller can wait
    spaces: Sequence[Space] = ()  # that a private thread draws on as well
    member: str | None = None  # who asks, if any space is drawn on
    is_withheld: bool = False  # the question was said incognito, so it must not leave the process
    shared: Shared = field(default_factory=Shared)  # also by the copies that stand for earlier questions

    def sees(self, owner: str | None, scope: str | None) -> bool:
        """Return whether it may recall what this owner has in this scope."""
        return owner is not None and owner in (self.user_id, *self.spaces) and scope in (None, self.scope)

    def key(self, index: int) -> int:
        """Return the key by which an index knows the message."""
        return self.rows[index] or UNLOGGED + index

    def queries(self) -> list[int]:
        """Return the indexes of the messages that may search, newest first."""
        queries = [self.question]
        for index in range(self.question - 1, max(self.question - _LOOKED_BACK, -1), -1):
            passage = self.passages[index]
            if passage.role in (USER, ASSISTANT) and passage.spans:
                queries.append(index)
        return queries[:_QUERIES]

    def unlogged(self) -> dict[int, Passage]:
        """Return, by key, the messages before the current turn that the log does not hold."""
        unlogged = {}
        for index, passage in enumerate(self.passages[: self.question]):
            if not self.rows[index] and passage.role != SYSTEM:
                unlogged[UNLOGGED + index] = passage
        return unlogged
