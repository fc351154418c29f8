"""After the messages are logged: the profile, the notes and the index. Each step takes up where a last run stopped."""

from langgraph_trimemory.db.database import batches
from langgraph_trimemory.importing.ledger import Ledger
from langgraph_trimemory.importing.report import Progress
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.reading import Pace, Reading, Whose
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
    """Read the user's messages for notes, and return the number found."""
    known = {note.number for note in backend.notes.stored(user_id)}
    threads = list(heads(backend.db.lookups, user_id, None))
    for done, thread_id in enumerate(threads, 1):
        reading = Reading(backend.sources, Whose(None, thread_id), backend.engine, Pace.ALL)
        backend.projections.catch_up(reading, only=[backend.note_projection])
        progress("Finding notes", done, len(threads))
    return sum(note.is_sure and note.number not in known for note in backend.notes.stored(user_id))


def build_index(backend: Backend, user_id: str, progress: Progress) -> None:
    """Do all that the user's next turns would otherwise find waiting."""
    progress(_INDEXING, 0, 1)
    for scope in (None, *sorted(messages.scopes(backend.db.lookups, user_id))):
        reading = Reading(backend.sources, Whose(user_id, None, scope), backend.engine, Pace.ALL)
        reading.refresh()
        total = 1 + sum(map(len, reading.rows_past({}).values()))  # the added notes count as one
        for _ in backend.projections.steps(reading):
            progress(_INDEXING, min(reading.encoded_count, total - 1), total)
        backend.notes.current(reading)  # encodes the added notes
        progress(_INDEXING, total, total)
