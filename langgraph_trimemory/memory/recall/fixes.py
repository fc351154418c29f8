"""Finding what fixed an error before: the calls that followed it, up to the one that made the failed step succeed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langgraph_trimemory.memory.log.standing import ASSISTANT, USER
from langgraph_trimemory.memory.recall.retries import Retry, retry_of
from langgraph_trimemory.memory.recall.steps import Event, Gap, Said, Step, Work

_MOST_STEPS, _MOST_TURNS = 40, 2  # after a failure, within which it must have been fixed


class Fix(NamedTuple):
    """A failed step, and what followed it."""

    failed: Step
    path: Sequence[Step | Said]  # it ends with the step that succeeded
    reply: Said | None  # which closed the run

    @property
    def has_change(self) -> bool:
        """Whether it shows something that was done, and not just that the same call worked later."""
        for event in self.path:
            is_other = isinstance(event, Step) and event.attempt.digest != self.failed.attempt.digest
            if isinstance(event, Step) and is_other and (event is self.path[-1] or not event.attempt.only_looks):
                return True
        return False


def fixes_of(error: tuple[str, ...], works: Sequence[Work]) -> list[Fix]:
    """Return each fix of the error that has these words. Those that show a change come first, and the newest first."""
    fixes = [fix for work in works for fix in _fixes_in(work.events, error)]
    return sorted(fixes, key=lambda fix: (fix.has_change, fix.failed.result), reverse=True)


def _fixes_in(events: Sequence[Event], error: tuple[str, ...]) -> Iterator[Fix]:
    """Yield the fixes in one thread. Where the error came again before it was fixed, the fix is from the first time."""
    covered = -1
    for at, event in enumerate(events):
        if at > covered and isinstance(event, Step) and event.error == error:
            end = _recovery(event, events, at + 1)
            if end is not None:
                covered = end
                yield Fix(event, _path(event, events[at + 1 : end + 1]), _closing_reply(events, end + 1))


def _recovery(failed: Step, events: Sequence[Event], start: int) -> int | None:
    """Return the position of the step that made the failed one succeed, if there is one.

    The surest retry counts. So `chmod +x run.sh` ends a fix only if `./run.sh` is not run again.
    """
    best, end, steps, turns = Retry.NO, None, 0, 0
    for at in range(start, len(events)):
        event = events[at]
        steps += isinstance(event, Step)
        turns += isinstance(event, Said) and event.role == USER
        if isinstance(event, Gap) or steps > _MOST_STEPS or turns > _MOST_TURNS:
            break
        if isinstance(event, Said) and end is not None:
            break
        if not isinstance(event, Step) or event.round == failed.round:
            continue
        retry = retry_of(failed.attempt, failed.error or (), event.attempt)
        if event.error is not None and retry >= best:  # whatever seemed to work before this has not
            best, end = Retry.NO, None
        elif event.error is None and retry > best:
            best, end = retry, at
        if best is Retry.SAME:
            break
    return end


def _path(failed: Step, events: Sequence[Event]) -> list[Step | Said]:
    """Return the calls that were made knowing of the failure, and what the user said meanwhile."""
    path: list[Step | Said] = []
    for event in events:
        is_later_step = isinstance(event, Step) and event.round > failed.round
        if not isinstance(event, Gap) and (is_later_step or (isinstance(event, Said) and event.role == USER)):
            path.append(event)
    return path


def _closing_reply(events: Sequence[Event], start: int) -> Said | None:
    """Return the reply that ends the turn, unless the user spoke first or it may not be quoted."""
    for at in range(start, len(events)):
        event = events[at]
        if not isinstance(event, Step):
            return event if isinstance(event, Said) and event.role == ASSISTANT else None
    return None
