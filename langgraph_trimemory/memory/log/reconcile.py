"""What a call's messages mean for a thread's log: which are known, which are new, and which rows they abandon.

Only an edit abandons a turn. What was written at the same moment as the call stays live, on a branch beside the call's.
If a later history has the messages of both branches, those of one move to the place that it gives them.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage, ToolMessage

from langgraph_trimemory.memory.log import messages as table
from langgraph_trimemory.memory.log.alignment import Tree
from langgraph_trimemory.memory.log.concurrency import Writer
from langgraph_trimemory.memory.log.limits import broken_limit, notice_for
from langgraph_trimemory.memory.log.marks import Mark, mark, rewritten
from langgraph_trimemory.memory.log.resent import Placed, place, with_placeholders
from langgraph_trimemory.memory.log.tombstones import Tombstone, Tombstones
from langgraph_trimemory.memory.log.trees import CachedTree
from langgraph_trimemory.memory.owners import LockedThread

logger = logging.getLogger(__name__)


class Changes(NamedTuple):
    """What a call asks of the log. A message is named by its index in the call."""

    messages: list[BaseMessage]  # with a placeholder in place of each that was removed, or was too large
    known: dict[int, int | None]  # the rows of those that need no new one
    unknown: list[int]
    parent: int | None  # the row under which those go
    returned: dict[int, Tombstone]  # those among them that were removed
    revived: list[int]  # the abandoned rows that the history has gone back to
    abandoned: list[int]  # the live rows that it has edited away, or has at another place
    rewritten: int | None  # the one among them that is a last reply, and has come back with its id and other words


def reconcile(
    thread: LockedThread,
    cached: CachedTree,
    tombstones: Tombstones,
    messages: Sequence[BaseMessage],
    marks: Mapping[int, Mark],
    writer: Writer,
) -> Changes:
    """Compare the messages with the log, and write nothing. `marks` are those of the messages that may be logged."""
    placed = place(thread, cached, messages, marks)
    if notices := _notices(messages, marks, placed):
        messages = [notices.get(index, message) for index, message in enumerate(messages)]
        marks = {index: mark(notices[index]) if index in notices else each for index, each in marks.items()}
        placed = place(thread, cached, messages, marks)
        if notices.keys() & placed.unknown:
            logger.warning("An earlier message of thread %r is too large, so a notice stands for it.", thread.id)
    tree, parent = cached.tree, placed.parent
    unknown = [marks[index] for index in placed.unknown]
    revived = tree.abandoned_path(parent)
    fork = tree.parent(revived[0]) if revived else parent

    abandoned: list[int]
    if not placed.known and not unknown:
        abandoned = []
    elif _interrupts(thread, tree, placed, unknown, writer):
        parent, abandoned = tree.before_turn(parent), []
    else:
        rivals = tree.live_children(fork)
        if isinstance(messages[max(marks)], ToolMessage) and not any(each.human for each in unknown):
            # The call only goes on with its own turn, however many others were taken while its tool ran.
            rivals = [row for row in rivals if not tree.is_human(row)]
        successors = [*map(tree.mark, revived), *unknown]
        abandoned = _edited(thread, tree, rivals, successors[0].id if successors else None, writer)
        abandoned += _moved(tree, fork, unknown, abandoned)

    former_keys = {key for row in abandoned for key in tree.former_keys(row)}
    sent, returned = with_placeholders(thread, cached.removed, tombstones, messages, marks, placed, former_keys)
    last_reply = _rewritten(tree, abandoned, unknown)
    return Changes(sent, placed.known, placed.unknown, parent, returned, revived, abandoned, last_reply)


def _notices(messages: Sequence[BaseMessage], marks: Mapping[int, Mark], placed: Placed) -> dict[int, BaseMessage]:
    """Return a notice for each message of an earlier turn that is past the log's limits, and so has no row."""
    known = placed.known
    rowless = [index for index in marks if not known.get(index)]
    current_turn = max((index for index in rowless if marks[index].human), default=0)
    earlier = [index for index in rowless if index < current_turn]
    return {index: notice_for(messages[index]) for index in earlier if broken_limit(messages[index])}


def _interrupts(thread: LockedThread, tree: Tree, placed: Placed, unknown: Sequence[Mark], writer: Writer) -> bool:
    """Return whether a turn comes with no history while the thread's last one waits for its reply."""
    if placed.known or not unknown[0].human or tree.tip is None or placed.parent != tree.tip:
        return False
    return writer.finds_waiting(table.provenances(thread.tx, [tree.tip])[tree.tip])


def _edited(thread: LockedThread, tree: Tree, rivals: list[int], successor_id: str | None, writer: Writer) -> list[int]:
    """Return the rows that an edit abandons. `rivals` start the live branches at the place where the call goes on."""
    for row in rivals:
        if successor_id is not None and tree.mark(row).id == successor_id:
            branch = tree.live_branch(row)
            return branch if _is_members_own(thread, tree, branch) else []
    branches = [tree.live_branch(row) for row in rivals]
    branches = [branch for branch in branches if not _is_concurrent(thread, tree, branch, writer)]
    branches = [branch for branch in branches if _is_members_own(thread, tree, branch)]
    # A branch that ended before the user last spoke on another is not the one that the caller holds.
    last_spoken = max((row for branch in branches for row in branch if tree.is_human(row)), default=0)
    return [row for branch in branches if max(branch) >= last_spoken for row in branch]


def _is_members_own(thread: LockedThread, tree: Tree, branch: Sequence[int]) -> bool:
    """Return whether nobody else speaks on the branch. A member's client may simply not have seen the others' turns."""
    if thread.member is None:
        return True
    origins = table.origins(thread.tx, [row for row in branch if tree.is_human(row)])
    return all(origin.standing and origin.standing.member == thread.member for origin in origins.values())


def _is_concurrent(thread: LockedThread, tree: Tree, branch: Sequence[int], writer: Writer) -> bool:
    """Return whether the branch's first turn was still being written, as far as the call could know."""
    first_turn = [row for row in branch if tree.turn(row) == tree.turn(branch[0])]
    for row, provenance in table.provenances(thread.tx, first_turn).items():
        is_answered = not all(map(tree.is_human, tree.live_children(row)))
        if not is_answered and writer.finds_waiting(provenance):
            return True
        if not tree.is_human(row) and writer.has_missed(provenance):
            return True
    return False


def _moved(tree: Tree, fork: int | None, unknown: Sequence[Mark], edited: Collection[int]) -> list[int]:
    """Return the rows at the ends of other live branches whose messages this history has taken in."""
    if unknown and unknown[-1].human:  # the user may always say a thing again
        unknown = unknown[:-1]
    ids = {each.id for each in unknown} - {None}
    keys = {each.key for each in unknown}
    gone, moved = set(edited), []
    ends = sorted(tree.leaves) if unknown else []
    while ends:
        row = ends.pop()
        if row == fork or row in gone or not gone.issuperset(tree.live_children(row)):
            continue
        # Equal words in an earlier turn may be chance.
        has_its_words = tree.turn(row) >= tree.turn(fork) and any(tree.has_key(row, key) for key in keys)
        if has_its_words or tree.mark(row).id in ids:
            gone.add(row)
            moved.append(row)
            if (parent := tree.parent(row)) is not None:
                ends.append(parent)
    return moved


def _rewritten(tree: Tree, abandoned: Collection[int], unknown: Sequence[Mark]) -> int | None:
    """Return the row that alone ended a branch, if the call has a message with its id and other words."""
    ends = {row: tree.mark(row) for row in tree.leaves.intersection(abandoned) if tree.parent(row) not in abandoned}
    for row in rewritten(ends, unknown):
        is_original = any(each.id == ends[row].id and each.key in tree.former_keys(row) for each in unknown)
        if not is_original:  # a deleted message that comes again differs from its placeholder
            return row
    return None
