"""Choosing a hint for each result that has just failed: the best earlier fix of its error that may be shown."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.chat.prompt.hints import Hint, Source, hint_of, sources_of, tokens_of_hints
from langgraph_trimemory.chat.prompt.history import History, Window
from langgraph_trimemory.chat.prompt.recalling import Recaller
from langgraph_trimemory.chat.prompt.record import HintRecord, LineRecord
from langgraph_trimemory.chat.prompt.tracing import traced_search
from langgraph_trimemory.memory.log.passages import ASSISTANT, TOOL, USER, Passage
from langgraph_trimemory.memory.log.placeholders import is_placeholder
from langgraph_trimemory.memory.log.tool_results import results_in
from langgraph_trimemory.memory.recall.fixes import Fix, fixes_of
from langgraph_trimemory.memory.recall.steps import Said, Step, Work
from langgraph_trimemory.text.error_messages import ErrorMessage, error_message

_SHARE, _MOST_TOKENS = 0.35, 500  # of the room for all the hints of one step, and the most for one hint
_MOST_HINTS = 3  # in one step
_TRIED = 5  # fixes of one error, of which the better ones may touch a banned topic
_WIDTHS = (400, 200, 120, 80)  # characters that are shown of each line
_LOOK, _FAILED_TRY, _WORDS, _CHANGE = range(4)  # what is on a fix's path, from the least important


class _Failure(NamedTuple):
    """A result that has just failed."""

    at: int  # the index of its message
    part: int
    error: ErrorMessage


class FixFinder:
    """Finds the hints for one call. If none of its newest results has failed, it reads nothing."""

    def __init__(self, history: History, recaller: Recaller, config: RunnableConfig, room: int) -> None:
        self._history, self._recaller, self._config, self._room = history, recaller, config, room

    def wanted(self, window: Window, held: Sequence[Hint] = ()) -> list[Hint]:
        """Return the hints whose fix is not in the prompt already, in its window or in a hint that it has `held`."""
        shown = set(map(self._recaller.conversation.key, self._history.whole(window))) if self._hints else set()
        told = {hint.record.error for hint in held}
        return [hint for hint in self._hints if hint.record.error not in told and not hint.record.keys <= shown]

    @cached_property
    def _hints(self) -> list[Hint]:
        """One hint for each error of the newest step that has been fixed before."""
        found: list[tuple[_Failure, list[Fix]]] = []
        failures = _newest_failures(self._history)
        if not failures:
            return []
        errors = [failure.error.text for failure in failures]
        with traced_search(self._config, "\n".join(errors)) as trace:
            works = [*self._recaller.logged_work(errors), *self._given_work()]
            for failure in failures:
                fixes = fixes_of(failure.error.words, works)
                if fixes and len(found) < _MOST_HINTS:
                    found.append((failure, fixes[:_TRIED]))
            hints = []
            for failure, fixes in found:
                tokens = min(_SHARE * self._room / len(found), _MOST_TOKENS)
                hint = next(filter(None, (self._hint(failure, fix, tokens) for fix in fixes)), None)
                if hint:
                    hints.append(hint)
            trace.quotes = [quote for hint in hints for quote in hint.quotes]
        return hints

    def _given_work(self) -> list[Work]:
        """Return the work in the call's own messages, unless the log has all of them."""
        history, conversation = self._history, self._recaller.conversation
        if all(conversation.rows[index] for index in history.spoken):
            return []
        work = Work()
        for index in history.spoken:
            message, passage = history.messages[index], history.passages[index]
            is_result_of_memory = passage.role == TOOL and not passage.is_recalled and not is_placeholder(message)
            if not is_result_of_memory:
                work.add(conversation.key(index), message, passage.role, is_hidden=not passage.is_recalled)
        return [work]

    def _hint(self, failure: _Failure, fix: Fix, tokens: float) -> Hint | None:
        """Return the fullest hint of this fix within so many tokens, or None if it cannot or may not be shown."""
        conversation = self._recaller.conversation
        keys = {line.key for line in _lines(fix, fix.path, fix.reply)}
        sources = sources_of(keys, self._history, conversation, self._recaller.backend)
        reply = fix.reply if fix.reply and self._may_quote(sources.get(fix.reply.key)) else None
        for path, width in _ever_shorter(fix):
            lines, left_out = _lines(fix, path, reply), len(fix.path) - len(path)
            record = HintRecord(at=failure.at, part=failure.part, lines=lines, width=width, left_out=left_out)
            hint = hint_of(record, sources, conversation.zone)
            if hint is None:
                return None
            if tokens_of_hints([hint], self._history) <= tokens:
                return hint if all(map(self._allows, (quote.passage for quote in hint.quotes))) else None
        return None

    def _may_quote(self, source: Source | None) -> bool:
        return source is not None and bool(source.passage.text.strip()) and self._allows(source.passage)

    def _allows(self, passage: Passage) -> bool:
        return self._recaller.blacklist.allows(passage.text, own_words=passage.role == USER)


def _newest_failures(history: History) -> list[_Failure]:
    """Return the failures since the last reply. Of those with the same error, only the last is returned."""
    failures: dict[tuple[str, ...], _Failure] = {}
    for index in reversed(history.spoken):
        passage = history.passages[index]
        if passage.role == ASSISTANT:
            break
        if passage.role == TOOL and passage.is_recalled:
            for part, result in reversed(list(enumerate(results_in(history.messages[index])))):
                error = error_message(result.text) if result.has_failed else None
                if error and error.words:
                    failures.setdefault(error.words, _Failure(index, part, error))
    return list(reversed(failures.values()))


def _ever_shorter(fix: Fix) -> Iterator[tuple[list[Step | Said], int]]:
    """Yield what to show of the fix's path, and how wide. Looks go first, then failed tries, then the oldest calls."""
    path = list(fix.path)
    for width in _WIDTHS[:2]:
        yield list(path), width
    for spared in sorted(fix.path[:-1], key=_importance):
        if _importance(spared) == _CHANGE:
            yield from ((list(path), width) for width in _WIDTHS[2:])
            if len(path) == 2:  # without its last change, it would show no fix
                return
        path.remove(spared)
        yield list(path), _WIDTHS[1]
    yield from ((path, width) for width in _WIDTHS[2:])


def _importance(event: Step | Said) -> int:
    if isinstance(event, Said):
        return _WORDS
    if event.attempt.only_looks:
        return _LOOK
    return _CHANGE if event.error is None else _FAILED_TRY


def _lines(fix: Fix, path: Sequence[Step | Said], reply: Said | None) -> list[LineRecord]:
    """Return the references to the failed call, its error, this part of the path, and the reply."""
    lines = [LineRecord("failed", *fix.failed.call), LineRecord("error", *fix.failed.result)]
    for event in (*path, reply):
        if isinstance(event, Step):
            lines.append(LineRecord("worked" if event.error is None else "failed", *event.call))
        elif event is not None:
            lines.append(LineRecord("said", event.key, 0))
    return lines
