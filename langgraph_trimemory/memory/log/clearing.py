"""Emptying a thread's log for good: its state still holds the messages, and must not bring them back."""

from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.log import Log
from langgraph_trimemory.memory.log.marks import mark
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.tombstones import Reason, Tombstone
from langgraph_trimemory.memory.owners import LockedThread


def empty_log(log: Log, thread: LockedThread) -> list[LogEntry]:
    """Delete the thread's rows, and return them. What was derived from them is for the caller to remove."""
    entries = log.entries(thread.id, forks=True)
    messages.erase(thread.tx, [thread.id])
    if entries:
        log.tombstones.add(thread, [Tombstone(*mark(entry.message)[:2], None, Reason.CLEARED) for entry in entries])
    thread.set_tip(None, new_epoch=True)
    log.drop_cached([thread.id])
    return entries
