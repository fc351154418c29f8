"""Bringing a thread's log up to date with a conversation from elsewhere.

If the source has moved to another branch, the log follows it and abandons the old one. If the thread has also gone on
here, nothing is abandoned, and the new messages are added at its end.
"""

from collections.abc import Mapping

from langchain_core.messages import HumanMessage

from langgraph_trimemory.importing.ledger import Ledger, ThreadState, is_older
from langgraph_trimemory.importing.records import Conversation
from langgraph_trimemory.memory.backend import Backend

RUN_ID = "import"  # tells an imported message from one that was said here


def log_conversation(
    backend: Backend, user_id: str, thread_id: str, conversation: Conversation, metadata: Mapping[str, object]
) -> int:
    """Log what follows the last message that is known already, all or nothing. Returns how many messages that is.

    A deleted message keeps its id in the log, so it counts as known.
    """
    ledger = Ledger(backend, user_id)
    ids = [each.message.id for each in conversation.messages]
    with backend.owners.writing_thread(thread_id, user_id):
        state = ledger.thread(thread_id)
        if state.last_id == ids[-1] or is_older(conversation.updated_at, state.updated_at):
            return 0
        entries = backend.log.entries(thread_id, forks=True)
        logged = {entry.message.id: entry for entry in entries}
        known = [at for at, name in enumerate(ids) if name in logged or name == state.last_id]
        new = conversation.messages[known[-1] + 1 :] if known else conversation.messages

        fork = logged.get(ids[known[-1]]) if known else None
        was_cleared = bool(known) and fork is None
        went_on_here = any(entry.live and entry.run_id != RUN_ID for entry in entries)
        is_only_shorter = not new and fork is not None and fork.live
        if not (was_cleared or went_on_here or is_only_shorter):
            # This abandons what was edited away in the source, and takes back a branch that the user returned to.
            backend.log.rewind(thread_id, fork.id if fork else None, user_id=user_id)

        rows = backend.log.append(
            thread_id,
            [each.message for each in new],
            user_id=user_id,
            run_id=RUN_ID,
            turn=None,
            metadata=metadata,
            dates=[each.date for each in new],
            scope=conversation.scope or "",
        )
        spoken = [row for row, each in zip(rows, new, strict=True) if isinstance(each.message, HumanMessage)]
        state = ThreadState(updated_at=conversation.updated_at, last_id=ids[-1], unlearned=state.unlearned + spoken)
        ledger.put_thread(thread_id, state)
    return len(rows)
