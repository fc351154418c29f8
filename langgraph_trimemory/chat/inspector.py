"""Seeing recall at work: what each turn of a thread recalled, and what a new question would."""

from datetime import datetime

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.chat.caller import Caller
from langgraph_trimemory.chat.explanation import Explanation, explanation
from langgraph_trimemory.chat.prompt.builder import DEFAULT_BUDGET
from langgraph_trimemory.chat.transcript import TranscriptPage, transcript_page
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.identity import identifier, optional_identifier
from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.memory.owners import threads_of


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

    def transcript(self, user_id: str, thread_id: str, *, page: int | str = 1, page_size: int = 50) -> TranscriptPage:
        """Return a page of the thread, with what was recalled for each turn on it.

        `page` is its number, or the id of a message on it. A number past the end gives the last page.
        """
        user = identifier(user_id, "user_id")
        if not isinstance(page, str):
            _check_positive(page, "page")
        _check_positive(page_size, "page_size")
        return transcript_page(self._backend, user, self._own_thread(user, thread_id), page, page_size)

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
        if not isinstance(question, str) or not question.strip():
            raise InvalidInputError("question must be text that is not blank.")
        thread = None if thread_id is None else self._own_thread(user, thread_id)
        caller = Caller(user, thread, scope=optional_identifier(scope, "scope"))
        return explanation(self._backend, caller, question, token_budget, optional_identifier(why, "why"))

    aactivity = in_thread(activity)
    atranscript = in_thread(transcript)
    aexplain = in_thread(explain)

    def _own_thread(self, user_id: str, thread_id: object) -> str:
        """Return the id if the thread is the user's. Another user's is as unknown as one that does not exist."""
        thread = identifier(thread_id, "thread_id")
        if self._backend.owners.owner(thread) != user_id:
            raise InvalidInputError(f"{user_id!r} has no thread {thread!r}. Choose one of their threads.")
        return thread


def _check_positive(value: object, name: str) -> None:
    """Raise unless the value is a whole number above 0."""
    if type(value) is not int or value < 1:
        raise InvalidInputError(f"{name} must be a whole number above 0, not {value!r}.")
