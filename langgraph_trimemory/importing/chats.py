"""Importing an export of ChatGPT, Claude or Mem0, once it has been checked."""

from urllib.parse import quote

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.importing.exports.reading import Export
from langgraph_trimemory.importing.learning import fill_profile
from langgraph_trimemory.importing.ledger import is_older
from langgraph_trimemory.importing.notes import NoteWriter
from langgraph_trimemory.importing.records import Conversation, Statement
from langgraph_trimemory.importing.report import ImportReport, Progress
from langgraph_trimemory.importing.threads import RUN_ID, log_conversation
from langgraph_trimemory.memory.log.messages import row_id
from langgraph_trimemory.memory.memory import TriMemory, backend_of

_NAMED = 5  # users in an error message


def check_user(export: Export, user_id: str | None) -> None:
    """Refuse where it would be a guess whose the export is."""
    name = export.files[0].name
    if user_id is None and not export.users:
        raise InvalidInputError(f"{name} does not say whose it is. Name the user: --user, or `user_id=` in Python.")
    if user_id is not None and len(export.users) > 1 and user_id not in export.users:
        named = ", ".join(map(repr, sorted(export.users)[:_NAMED]))
        raise InvalidInputError(
            f"{name} holds the memories of {len(export.users):,} users, such as {named}, and none of {user_id!r}. "
            "Name one of them, or name nobody to give each their own."
        )


def import_conversations(export: Export, memory: TriMemory, user_id: str, progress: Progress) -> ImportReport:
    backend = backend_of(memory)
    report = ImportReport(export.format.name, skipped=export.skipped)
    report.added.update({"conversations": 0, "messages": 0, "notes": 0})
    settings: dict[str, Statement] = {}
    for conversation in export.records(progress):
        assert isinstance(conversation, Conversation)
        # With the user in it, since two users may import the same file.
        thread_id = f"{export.format.name}:{quote(user_id, safe='@', errors='surrogatepass')}:{conversation.id}"
        if conversation.is_private:
            report.left_out["conversations that are marked not to be remembered"] += 1
            _withdraw(memory, user_id, thread_id)
        elif conversation.messages:
            metadata = {"source": export.format.name, "title": conversation.title}
            logged = log_conversation(backend, user_id, thread_id, conversation, metadata)
            report.added["conversations"] += logged > 0
            report.added["messages"] += logged
        else:
            report.left_out["conversations with no text"] += 1
        for setting in conversation.settings:
            if setting.id not in settings or is_older(settings[setting.id].updated_at, setting.updated_at):
                settings[setting.id] = setting
    fill_profile(backend, user_id, progress)
    writer = NoteWriter(memory, user_id, export.format.name)
    report.added["notes"] += sum(map(writer.write, settings.values()))
    return report


def import_statements(export: Export, memory: TriMemory, user_id: str | None, progress: Progress) -> ImportReport:
    """With no user, each goes to the one that it names. A file of one user may be given to another name."""
    report = ImportReport(export.format.name, skipped=export.skipped)
    report.added["notes"] = 0
    writers: dict[str, NoteWriter] = {}
    for statement in export.records(progress):
        assert isinstance(statement, Statement)
        owner = user_id if user_id and len(export.users) <= 1 else statement.user_id
        if owner is None:
            report.left_out["memories that name no user"] += 1
        elif user_id not in (None, owner):
            report.left_out["memories of other users"] += 1
        else:
            if owner not in writers:
                writers[owner] = NoteWriter(memory, owner, export.format.name)
            report.added["notes"] += writers[owner].write(statement)
    return report


def _withdraw(memory: TriMemory, user_id: str, thread_id: str) -> None:
    """Remove what was imported of a conversation before the user marked it. What they have said here since stays."""
    entries = memory.sessions.entries(thread_id, forks=True)
    imported = [entry for entry in entries if entry.run_id == RUN_ID and entry.user_id == user_id]
    if imported and len(imported) == len(entries):
        memory.sessions.clear(thread_id)
    else:
        for entry in imported:
            if not backend_of(memory).log.by_id([entry.id])[0].deleted:  # a message takes its copies with it
                memory.delete(user_id, row_id(entry.id))
