"""An import from start to end: tell what the source is, check it, bring it over, and make it ready for recall."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from langgraph_trimemory.db import Database, Target
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.importing import chats, databases, learning
from langgraph_trimemory.importing.exports.files import find_files, is_export
from langgraph_trimemory.importing.exports.reading import Export, our_own, survey
from langgraph_trimemory.importing.report import ImportReport, Progress, no_progress
from langgraph_trimemory.memory.control.export_format import read_export
from langgraph_trimemory.memory.identity import optional_identifier
from langgraph_trimemory.memory.memory import TriMemory, backend_of
from langgraph_trimemory.search.encoder import EncoderError


def import_memory(
    source: Target, memory: TriMemory, *, user_id: str | None = None, progress: Progress | None = None
) -> ImportReport:
    """Bring an export of ChatGPT, Claude, Mem0 or TriMemory, or a database of LangGraph's, into the memory.

    The format is told from the content. A source that is not understood is refused, and nothing is written. A second
    run adds only what is new. `progress` is told the name of a step, and how much of how much is done.

    An export that is older than one already imported changes nothing that the newer one has brought.
    """
    backend_of(memory)  # refuse a wrong argument before a long read
    with checked_source(source, user_id, progress or no_progress) as import_into:
        return import_into(memory)


@contextmanager
def checked_source(
    source: Target, user_id: str | None, progress: Progress
) -> Iterator[Callable[[TriMemory], ImportReport]]:
    """Gives the function that imports it. So the command makes no target for a source that is refused."""
    user = optional_identifier(user_id, "user_id")
    path = Path(os.path.expanduser(source)) if isinstance(source, str | os.PathLike) and source else None  # noqa: PTH111
    if path is None or not is_export(path):
        with databases.open_source(source) as database:
            yield partial(_import_database, database, user, progress)
        return
    files = find_files(path)
    if exported := our_own(files):
        owner = _owner_of(exported, files[0].name, user)
        yield partial(_restore, exported, owner, progress)
    else:
        export = survey(files, progress)
        chats.check_user(export, user)
        yield partial(_import_export, export, user, progress)


def _owner_of(exported: dict[str, Any], name: str, user_id: str | None) -> str:
    """Refuses an export that is damaged, or that is another user's."""
    try:
        owner = read_export(exported).owner
    except InvalidInputError as error:
        raise InvalidInputError(f"{name}: {error}") from None
    if user_id not in (None, owner):
        raise InvalidInputError(f"{name} is the memory of {owner!r}, not of {user_id!r}. Name that user, or nobody.")
    return owner


def _import_database(source: Database, user_id: str | None, progress: Progress, memory: TriMemory) -> ImportReport:
    backend = backend_of(memory)
    report, users = databases.copy_database(source, backend, user_id, progress)
    for user in users:
        learning.fill_profile(backend, user, progress)
    return _ready_for_recall(memory, users, report, progress)


def _import_export(export: Export, user_id: str | None, progress: Progress, memory: TriMemory) -> ImportReport:
    with backend_of(memory).owners.guard(user_id):  # an erasure of the user ends the import
        if export.format.name == "mem0" or user_id is None:
            report = chats.import_statements(export, memory, user_id, progress)
        else:
            report = chats.import_conversations(export, memory, user_id, progress)
        return _ready_for_recall(memory, [user_id] if user_id else sorted(export.users), report, progress)


def _restore(exported: dict[str, Any], user_id: str, progress: Progress, memory: TriMemory) -> ImportReport:
    report = ImportReport("trimemory")
    report.added.update(memory.restore(exported))
    return _ready_for_recall(memory, [user_id], report, progress)


def _ready_for_recall(
    memory: TriMemory, users: Iterable[str], report: ImportReport, progress: Progress
) -> ImportReport:
    backend = backend_of(memory)
    try:
        for user in users:
            report.added["notes"] += learning.find_notes(backend, user, progress)
            learning.build_index(backend, user, progress)
    except EncoderError as error:
        report.skipped.append(f"All is stored, but the index was not built. Run the import again to build it. {error}")
    report.added, report.left_out = dict(report.added), dict(report.left_out)
    return report
