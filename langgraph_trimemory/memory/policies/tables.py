"""The policies' two tables, and this process's copy of what they hold."""

from collections.abc import Mapping, Sequence
from secrets import token_hex

from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.memory.policies.documents import PolicyDocument, fold, refuse_cycles
from langgraph_trimemory.memory.policies.rulebook import Rulebook
from langgraph_trimemory.store import records


class PolicyTables:
    """Stores the documents, and reads them again only when their revision has changed."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._cached = ("", Rulebook({}, []))

    def read(self) -> Rulebook:
        cached_revision, book = self._cached
        if _state(self._db.lookups)[0] != cached_revision:
            with self._db.read() as tx:
                revision, ranking = _state(tx)
                rows = tx.all("SELECT document FROM trimemory_policies")
            documents = (PolicyDocument.model_validate(records.loads(text)) for (text,) in rows)
            book = Rulebook({fold(each.doc_id): each for each in documents}, records.loads(ranking))
            self._cached = (revision, book)
        return book

    def write(
        self, new: Mapping[str, PolicyDocument], places: Mapping[str, str], authorities: Sequence[str] | None
    ) -> None:
        """Store the documents unless their links form a cycle. `places` says where each came from, for errors."""
        with self._db.write() as tx:
            tx.lock("policies")
            book = self.read()
            refuse_cycles({**book.documents, **new}, places)
            tx.executemany(
                "INSERT INTO trimemory_policies VALUES (?, ?) "
                "ON CONFLICT (doc_id) DO UPDATE SET document = excluded.document",
                [(key, records.dumps(each.model_dump(), each.doc_id)) for key, each in new.items()],
            )
            ranking = records.dumps(book.authorities if authorities is None else authorities, "authorities")
            tx.execute("DELETE FROM trimemory_policy_state")
            tx.execute("INSERT INTO trimemory_policy_state VALUES (?, ?)", (token_hex(8), ranking))

    def delete(self, key: str) -> PolicyDocument | None:
        """Delete the document with this folded id and return it, or None if there is none."""
        with self._db.write() as tx:
            tx.lock("policies")
            document = self.read().documents.get(key)
            if document is not None:
                tx.execute("DELETE FROM trimemory_policies WHERE doc_id = ?", (key,))
                tx.execute("UPDATE trimemory_policy_state SET revision = ?", (token_hex(8),))
            return document


def _state(tx: Transaction) -> tuple[str, str]:
    """Return the revision, and the ranking of the authorities as JSON."""
    revision, ranking = tx.one("SELECT revision, authorities FROM trimemory_policy_state") or ("", "[]")
    return revision, ranking
