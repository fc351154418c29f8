"""After the messages are logged: the profile, the notes and the index. Each step takes up where a last run stopped."""

import numpy as np

from langgraph_trimemory.db.database import batches
from langgraph_trimemory.importing.ledger import Ledger
from langgraph_trimemory.importing.report import Progress
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.index.encoding import Allowance
from langgraph_trimemory.memory.derived.index.logged_index import Whose
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.passages import USER, logged_passage
from langgraph_trimemory.memory.owners import heads

_PAGE = 200  # messages whose text is held at a time
_INDEXING = "Building the index"


def fill_profile(backend: Backend, user_id: str, progress: Progress) -> None:
    """In the order in which things were said, whatever the export's, so that the latest wish holds."""
    ledger = Ledger(backend, user_id)
    waiting = {name: state.unlearned for name, state in ledger.threads().items() if state.unlearned}
    with backend.db.read() as tx:
        origins = messages.origins(tx, [row for rows in waiting.values() for row in rows])
    rows = sorted(origins, key=lambda row: (origins[row].created_at, row))

    done, before = 0, None
    for page in batches(rows, _PAGE):
        entries = {entry.id: entry for entry in backend.log.by_id(page) if entry.live}
        for row in page:
            said = logged_passage(entries[row]) if row in entries else None
            if said and said.role == USER:
                earlier = before.text if before and before.thread_id == said.thread_id else ""
                backend.learner.observe(user_id, said, row=row, before=earlier, extract=False)
                before = said
        done += len(page)
        progress("Filling the profile", done, len(rows))

    with backend.owners.writing(user_id):
        for name, learned in waiting.items():
            state = ledger.thread(name)
            state.unlearned = sorted(set(state.unlearned).difference(learned))
            ledger.put_thread(name, state)


def find_notes(backend: Backend, user_id: str, progress: Progress) -> int:
    """Returns the number found."""
    known = {note.number for note in backend.notes.stored(user_id)}
    if backend.notes.is_behind(user_id):
        with backend.db.read() as tx:
            threads = list(heads(tx, user_id, None))
        for done, thread_id in enumerate(threads, 1):
            # Thread by thread, since one allowance covers only so many sentences.
            backend.notes.scan(backend.engine.retriever, None, thread_id, {}, Allowance.unlimited())
            progress("Finding notes", done, len(threads))
    return sum(note.is_sure and note.number not in known for note in backend.notes.stored(user_id))


def build_index(backend: Backend, user_id: str, progress: Progress) -> None:
    """Do what the user's next turns would, each for its allowance, until nothing is left for them."""
    retriever, no_terms = backend.engine.retriever, np.zeros(0, np.int64)
    progress(_INDEXING, 0, 1)
    backend.notes.current(retriever, Whose(user_id, None), {}, Allowance.unlimited())  # encodes the added notes
    with backend.db.read() as tx:
        scopes = sorted(messages.scopes(tx, user_id))
    for scope in (None, *scopes):
        whose, before = Whose(user_id, None, scope), None
        while True:
            index, _ = backend.indexes.current(retriever, whose, {}, no_terms, Allowance(logged=True))
            encoded = len(index) - int(index.columns.unread.sum())
            if (encoded, len(index)) == before:
                break
            before = (encoded, len(index))
            progress(_INDEXING, encoded + 1, len(index) + 1)  # the notes count as one
