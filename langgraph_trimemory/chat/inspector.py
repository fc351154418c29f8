"""Seeing recall at work: what each turn of a thread recalled, and what a new question would."""

from datetime import datetime
from functools import partial

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.chat import stored
from langgraph_trimemory.chat.caller import Caller
from langgraph_trimemory.chat.excerpt import Excerpt
from langgraph_trimemory.chat.explanation import Explanation, explanation
from langgraph_trimemory.chat.prompt.builder import DEFAULT_BUDGET
from langgraph_trimemory.chat.transcript import TranscriptPage, transcript_page
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.identity import identifier, optional_identifier
from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.memory.owners import threads_of
from langgraph_trimemory.text.matches import Repetitions, exact_spans


class Inspector:
    """Reads a memory as the chat layer does. It calls no model, and logs nothing."""

    def __init__(self, memory: TriMemory) -> None:
        self._backend = backend_of(memory)

    def activity(self, user_id: str) -> dict[str, datetime]:
        """Return when each of the user's threads was last written to, the latest first."""
        with self._backend.db.read() as tx:
            threads = threads_of(tx, identifier(user_id, "user_id"))
        threads.sort(key=lambda thread: str(thread.updated_at), reverse=True)
        return {thread.thread_id: datetime.fromisoformat(str(thread.updated_at)) for thread in threads}

    def transcript(
        self, user_id: str, thread_id: str, *, page: int | str = 1, page_size: int = 50, abandoned: bool = False
    ) -> TranscriptPage:
        """Return a page of the thread, with what was recalled for each turn on it.

        `page` is its number, or the id of a message on it. A number past the end gives the last page. With
        `abandoned`, the pages are of the messages that were edited away or regenerated.
        """
        user = identifier(user_id, "user_id")
        if not isinstance(page, str):
            _check_positive(page, "page")
        _check_positive(page_size, "page_size")
        return transcript_page(self._backend, user, self._own_thread(user, thread_id), page, page_size, abandoned)

    def explain(
        self,
        user_id: str,
        question: str,
        *,
        thread_id: str | None = None,
        scope: str | None = None,
        token_budget: int = DEFAULT_BUDGET,
        why: str | None = None,
    ) -> Explanation:
        """Return the gate and the prompt for a question that comes next in the thread, or first in a new one.

        `why` is the id of a message, or some of its words. The result then says why it was recalled, or was not.
        """
        user = identifier(user_id, "user_id")
        _check_words(question, "question")
        if why is not None:
            why = identifier(why, "why")
            _check_words(why, "why")
        thread = None if thread_id is None else self._own_thread(user, thread_id)
        caller = Caller(user, thread, scope=optional_identifier(scope, "scope"))
        return explanation(self._backend, caller, question, token_budget, why)

    def text_of(self, user_id: str, id: str) -> str | None:
        """Return the words of the message, the note or the error with this id, or None if the user has none."""
        return stored.text_of(self._backend, identifier(user_id, "user_id"), identifier(id, "id"))

    def occurrences(self, user_id: str, words: str, *, exact: bool = True) -> list[Excerpt]:
        """Return each place where the words stand, in any scope, also in errors and in messages that were edited away.

        Without `exact`, it is enough to have most of the words of one of their sentences, or a name or a code.
        """
        _check_words(words, "words")
        spans_in = partial(exact_spans, words) if exact else Repetitions(words).spans_in
        return stored.occurrences(self._backend, identifier(user_id, "user_id"), spans_in)

    aactivity = in_thread(activity)
    atranscript = in_thread(transcript)
    aexplain = in_thread(explain)
    atext_of = in_thread(text_of)
    aoccurrences = in_thread(occurrences)

    def _own_thread(self, user_id: str, thread_id: object) -> str:
        """Return the id if the thread is the user's. Another user's is as unknown as one that does not exist."""
        thread = identifier(thread_id, "thread_id")
        if self._backend.owners.owner(thread) != user_id:
            raise InvalidInputError(f"{user_id!r} has no thread {thread!r}. Choose one of their threads.")
        return thread


def _check_words(value: object, name: str) -> None:
    """Raise unless the value is text with something in it."""
    if not isinstance(value, str) or not value.strip():
        raise InvalidInputError(f"{name} must be text that is not blank.")


def _check_positive(value: object, name: str) -> None:
    """Raise unless the value is a whole number above 0."""
    if type(value) is not int or value < 1:
        raise InvalidInputError(f"{name} must be a whole number above 0, not {value!r}.")
