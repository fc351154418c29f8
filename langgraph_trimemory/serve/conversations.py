"""A user's threads as a person would list them, without those on which the support agent's cases wait."""

from datetime import datetime

from langgraph_trimemory.chat import Inspector

_OF_A_CASE = "case:"


def conversations(inspector: Inspector, user_id: str) -> dict[str, datetime]:
    """Return when each of the user's conversations was last written to, the latest first."""
    found = {}
    for thread_id, updated_at in inspector.activity(user_id).items():
        if not is_internal(inspector, user_id, thread_id):
            found[thread_id] = updated_at
    return found


def is_internal(inspector: Inspector, user_id: str, thread_id: str) -> bool:
    """Return whether this thread of the user's is a case's. A conversation with such a name has messages."""
    return thread_id.startswith(_OF_A_CASE) and not inspector.transcript(user_id, thread_id, page_size=1).total
