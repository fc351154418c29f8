"""Telling what was written at the same moment as a call from what that call edits. No database here.

A history that lacks a logged turn has either edited that turn away or never had it. It never had it if the turn still
waits for its reply, if the reply was logged after the call began, or if a parallel node of the same graph wrote it.

If two turns ended together and the next call goes back to before both, it abandons both, unless an id names one.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from langgraph_trimemory.compat.tasks import are_parallel
from langgraph_trimemory.memory.log.messages import Provenance
from langgraph_trimemory.memory.values import timestamp

_LONGEST_WAIT = timedelta(minutes=10)  # for a reply. After that, the process which was to log it is taken for dead


class Writer(NamedTuple):
    """A call that writes to the log."""

    began: datetime  # it cannot know what was logged after this
    task: str | None

    def finds_waiting(self, row: Provenance) -> bool:
        """Return whether another call may yet answer this row, to which the log has no answer."""
        return row.awaited_at is not None and row.awaited_at > timestamp(self.began - _LONGEST_WAIT)

    def has_missed(self, row: Provenance) -> bool:
        """Return whether this row, a reply or a tool's result, was written where the call could not see it."""
        if self.task and row.task:
            if self.task == row.task:  # a node that runs again answers anew
                return False
            if are_parallel(self.task, row.task):
                return True
        return row.created_at > timestamp(self.began)
