"""The list of a memory's projections, and the one loop that brings them up to date with the log.

A turn runs the loop within its allowance. What that leaves, after an import, an upgrade or a burst from tools, goes to
the background or to `catch_up`, which run the same loop to its end.
"""

from collections.abc import Iterator, Sequence

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.memory.derived.projection import Projection
from langgraph_trimemory.memory.derived.reading import Pace, Reading, Sources, Whose
from langgraph_trimemory.memory.derived.worker import worker
from langgraph_trimemory.memory.retrievers import Engine


class Projections:
    """They are in the order of what a prompt would miss most, which is also that in which a removal reaches them."""

    def __init__(self) -> None:
        self._all: list[Projection] = []

    def __iter__(self) -> Iterator[Projection]:
        return iter(self._all)

    def register(self, *projections: Projection) -> None:
        """Add these to the end of the list."""
        self._all += projections

    def catch_up(self, reading: Reading, only: Sequence[Projection] | None = None) -> None:
        """Do now what the reading allows, for all the projections or `only` for some."""
        for _ in self.steps(reading, only):
            pass
        if reading.pace is Pace.TURN and reading.allowance.is_behind:
            self.finish_later(reading.sources, reading.whose, reading.engine)

    def finish_later(self, sources: Sources, whose: Whose, engine: Engine) -> None:
        """Leave all that waits to the background thread."""
        reading = Reading(sources, whose, engine, Pace.BACKGROUND)
        worker.submit(self, _job_name(whose), self.steps(reading))

    def is_under_way(self, whose: Whose) -> bool:
        """Return whether the background is at work on this owner."""
        return worker.has(self, _job_name(whose))

    def stop(self) -> None:
        """Drop the work that the background has yet to do."""
        worker.cancel(self)

    def steps(self, reading: Reading, only: Sequence[Projection] | None = None) -> Iterator[None]:
        """Run the loop, and yield after each step. It may be stopped there, and any process can go on."""
        while True:
            reading.was_overtaken = False
            if reading.is_thorough or not reading.heads:
                reading.refresh()
            for projection in self if only is None else only:
                for _ in projection.catch_up(reading):
                    if reading.is_thorough:
                        reading.save()
                    yield
            reading.save()
            if not (reading.was_overtaken and reading.is_thorough):
                return

    def adopt(self, tx: Transaction, thread_id: str, user_id: str) -> None:
        """Give the user all that was made of a thread that had no owner."""
        for projection in self:
            projection.adopt(tx, thread_id, user_id)


def _job_name(whose: Whose) -> Whose:
    return whose._replace(thread_id=None) if whose.user_id else whose
