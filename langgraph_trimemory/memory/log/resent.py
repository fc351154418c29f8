"""Placing a call's messages in a log from which some have been removed, so that none of those comes back.

The user may always say a thing again. So the message that ends a call is new, unless its id is a removed one's.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langgraph_trimemory.memory.log.marks import Mark, mark
from langgraph_trimemory.memory.log.redaction import DISTINCT
from langgraph_trimemory.memory.log.tombstones import NOTHING, Reason, Removed, Tombstone, Tombstones, current_turn
from langgraph_trimemory.memory.log.trees import CachedTree
from langgraph_trimemory.memory.owners import LockedThread


class Placed(NamedTuple):
    """Where a call's messages stand in the tree. Each is named by its index in the call."""

    known: dict[int, int | None]  # the rows of those that need no new one
    unknown: list[int]
    parent: int | None  # the row under which those go
    found: dict[int, Tombstone | None]  # the tombstones of the known ones, and of those that were cleared


def place(
    thread: LockedThread, cached: CachedTree, messages: Sequence[BaseMessage], marks: Mapping[int, Mark]
) -> Placed:
    """Find the messages in the tree. `marks` are those of the messages that may be logged."""
    removed = cached.removed
    indexes = list(marks)
    found: dict[int, Tombstone | None] = {}
    if removed:
        cleared = {indexes[at] for at in removed.cleared(list(marks.values()))}
        found = {index: removed.find(marks[index], is_old=True) for index in cleared}
        indexes = [index for index in indexes if index not in cleared]
    rows, parent = cached.place(thread, [marks[index] for index in indexes]) if indexes else ([], None)
    known = dict(zip(indexes, rows, strict=False))

    if removed:
        for index, row in known.items():
            found[index] = next((each for each in removed.of_row(row or 0) if each.key == marks[index].key), None)
        last = len(messages) - 1
        if known.get(last) and found[last] and marks[last].human and not removed.by_id(marks[last]):
            del known[last], found[last]
            parent = rows[-2] if len(rows) > 1 else cached.tree.tip
    unknown = [index for index in indexes if index not in known]
    return Placed(known, unknown, parent, found)


def with_placeholders(
    thread: LockedThread,
    removed: Removed,
    tombstones: Tombstones,
    messages: Sequence[BaseMessage],
    marks: Mapping[int, Mark],
    placed: Placed,
    former_keys: Collection[int],
) -> tuple[list[BaseMessage], dict[int, Tombstone]]:
    """Return the messages with a placeholder for each removed one, and the tombstones of those that need a new row.

    `former_keys` are those of the removed messages whose rows this call abandons.
    """
    # A history that arrives all at once may be an old one, even of another thread.
    earlier = _earlier_turns(placed.unknown, marks, is_continued=bool(placed.known))
    elsewhere = tombstones.deleted_by(thread.tx, thread.owner) if earlier and thread.owner else NOTHING
    earlier.update(index for index in placed.unknown if marks[index].key in former_keys and not marks[index].human)
    returned, sent = {}, _with_stand_ins(removed, messages, placed.found)
    for index in placed.unknown:
        for source in (removed, elsewhere):
            # Anyone may say "yes", so another thread's words count only if there are enough of them.
            is_old = index in earlier and (source is removed or len(messages[index].text) >= DISTINCT)
            if same := source.find(marks[index], is_old=is_old):
                returned[index] = same._replace(message_id=marks[index].id)
                sent[index] = source.stand_in(messages[index], same)
                break
    return sent, returned


def without_removed(removed: Removed, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Return the messages with a placeholder for each removed one, going by the tombstones alone."""
    if not removed:
        return list(messages)
    marks = list(map(mark, messages))
    current = current_turn(marks)
    found = {index: removed.find(each, is_old=index < current) for index, each in enumerate(marks)}
    return _with_stand_ins(removed, messages, found)


def _with_stand_ins(
    removed: Removed, messages: Sequence[BaseMessage], found: Mapping[int, Tombstone | None]
) -> list[BaseMessage]:
    """Replace those that have a tombstone. A turn that is still deleting things keeps its request and its search."""
    sent = list(messages)
    current = current_turn(list(map(mark, messages))) if any(found.values()) else 0
    for index, tombstone in found.items():
        if tombstone and not (tombstone.reason == Reason.REPEATED and index >= current):
            sent[index] = removed.stand_in(messages[index], tombstone)
    return sent


def _earlier_turns(unknown: list[int], marks: Mapping[int, Mark], *, is_continued: bool) -> set[int]:
    """Return those before the current turn, less any that only end the turn which the log has last."""
    turns = [at for at, index in enumerate(unknown) if marks[index].human]
    if not turns:
        return set()
    return set(unknown[turns[0] if is_continued else 0 : turns[-1]])
