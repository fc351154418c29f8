"""Turning a source's statements into a user's notes."""

from dataclasses import replace

from langgraph_trimemory.importing.ledger import Ledger, StatementState, digest, is_older
from langgraph_trimemory.importing.records import Statement
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.log.passages import USER, Passage
from langgraph_trimemory.memory.memory import TriMemory, backend_of


class NoteWriter:
    """A text is brought once. If the user then deletes or corrects its note, that stands."""

    def __init__(self, memory: TriMemory, user_id: str, source: str) -> None:
        self._memory, self._backend = memory, backend_of(memory)
        self._user_id, self._source = user_id, source
        self._ledger = Ledger(self._backend, user_id)
        self._note_ids = {}  # by the digest of the text
        for note in self._backend.notes.stored(user_id):
            if note.message is None and note.scope is None:
                self._note_ids[digest(note.text)] = note.id

    def write(self, statement: Statement) -> int:
        """Returns the number of notes added. Those of an earlier version that this one lacks are deleted."""
        key = f"{self._source}:{statement.id}"
        texts = {digest(text): text for text in statement.texts}
        state = self._ledger.statement(key)
        if is_older(statement.updated_at, state.updated_at):
            return 0
        for outdated in set(state.digests) - texts.keys():
            if note_id := self._note_ids.pop(outdated, None):
                self._memory.delete(self._user_id, note_id)

        added, date = 0, statement.created_at or values.now()
        with self._backend.owners.writing(self._user_id) as tx:
            state = self._ledger.statement(key)  # another import may have come first
            for name, text in texts.items():
                if name not in state.digests and name not in self._note_ids:
                    note = Noted(text, statement.kind, "", 1.0, date, author="application")
                    note = replace(note, number=self._backend.notes.tables.insert(tx, self._user_id, note))
                    said = Passage(text, USER, None, date, note.id)
                    self._backend.learner.observe(self._user_id, said, extract=False)
                    self._note_ids[name] = note.id
                    added += 1
            self._ledger.put_statement(key, StatementState(updated_at=statement.updated_at, digests=list(texts)))
        return added
