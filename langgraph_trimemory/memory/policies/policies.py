"""The business's policy documents, which all users share."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from secrets import token_hex
from typing import Any, cast

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.db import Database
from langgraph_trimemory.db.escaping import escape
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.policies.documents import PolicyDocument, fold, labels, read_documents, refuse_cycles
from langgraph_trimemory.memory.policies.files import read_file
from langgraph_trimemory.memory.policies.packet import CompactMemoryPacket
from langgraph_trimemory.memory.policies.rules import Rulebook
from langgraph_trimemory.memory.relevance import relevance
from langgraph_trimemory.store import records
from langgraph_trimemory.text.dates import read_date

Scope = str | Sequence[str] | Mapping[str, str] | None

_RELEVANT = 0.6  # of the best document's score


class Policies:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._cached = ("", Rulebook({}, []))

    def add(
        self, documents: Iterable[PolicyDocument | Mapping[str, Any]], authorities: Sequence[str] | None = None
    ) -> list[PolicyDocument]:
        """Add all of the documents or none. One with a known `doc_id` replaces the earlier one.

        `authorities`, highest first, replaces the ranking. An authority that it leaves out ranks last.
        """
        given = [documents] if isinstance(documents, Mapping | PolicyDocument) else documents
        return self._add([(f"Document {n}", each) for n, each in enumerate(given, 1)], authorities)

    def add_file(self, path: str | os.PathLike[str], authorities: Sequence[str] | None = None) -> list[PolicyDocument]:
        """`add` for a JSON, JSON Lines or YAML file."""
        file = read_file(Path(path))
        return self._add(file.records, authorities or file.authorities)

    def resolve(self, query: str, as_of: date | str | None = None, scope: Scope = None) -> CompactMemoryPacket:
        """What is in force about the query on a day, today in UTC by default, and why the rest is not."""
        book = self._book()
        texts = [" ".join([each.title, each.title, *each.rules, each.content]) for each in book.documents.values()]
        scores = dict(zip(book.documents, relevance(query, texts), strict=True))
        return _packet(book, {key: score for key, score in scores.items() if score >= _RELEVANT}, as_of, scope)

    def rules(
        self, names: Collection[str], as_of: date | str | None = None, scope: Scope = None
    ) -> CompactMemoryPacket:
        """`resolve` for code, which knows the rules that it needs and must not depend on a search."""
        book = self._book()
        naming = {key: 1.0 for key, document in book.documents.items() if document.rules.keys() & set(names)}
        return _packet(book, naming, as_of, scope)

    def documents(self) -> list[PolicyDocument]:
        return [document for _, document in sorted(self._book().documents.items())]

    def authorities(self) -> list[str]:
        return list(self._book().authorities)

    aadd = in_thread(add)
    aadd_file = in_thread(add_file)
    aresolve = in_thread(resolve)
    arules = in_thread(rules)
    adocuments = in_thread(documents)
    aauthorities = in_thread(authorities)

    def _add(self, given: list[tuple[str, object]], authorities: Sequence[str] | None) -> list[PolicyDocument]:
        if authorities is not None and (
            not isinstance(authorities, list | tuple)
            or len({fold(name) for name in authorities if isinstance(name, str)}) < len(authorities)
        ):
            raise InvalidInputError("authorities must be a list of different names, highest first.")
        read = read_documents(given)
        new = {key: document for key, (_, document) in read.items()}
        with self._db.write() as tx:
            tx.lock("policies")
            book = self._book()
            refuse_cycles(book.documents | new, {key: place for key, (place, _) in read.items()})
            tx.executemany(
                "INSERT INTO trimemory_policies VALUES (?, ?) "
                "ON CONFLICT (doc_id) DO UPDATE SET document = excluded.document",
                [(escape(key), records.dumps(each.model_dump(), each.doc_id)) for key, each in new.items()],
            )
            ranking = records.dumps(book.authorities if authorities is None else authorities, "authorities")
            tx.execute("DELETE FROM trimemory_policy_state")
            tx.execute("INSERT INTO trimemory_policy_state VALUES (?, ?)", (token_hex(8), ranking))
        return list(new.values())

    def _book(self) -> Rulebook:
        cached_revision, book = self._cached
        with self._db.read() as tx:
            revision, ranking = tx.one("SELECT revision, authorities FROM trimemory_policy_state") or ("", "[]")
            if revision != cached_revision:
                rows = tx.all("SELECT document FROM trimemory_policies")
                documents = (PolicyDocument.model_validate(records.loads(text)) for (text,) in rows)
                book = Rulebook({fold(each.doc_id): each for each in documents}, records.loads(ranking))
                self._cached = (revision, book)
        return book


def _packet(
    book: Rulebook, relevant: Mapping[str, float], as_of: date | str | None, scope: Scope
) -> CompactMemoryPacket:
    try:
        day = read_date(as_of or values.now())
    except ValueError as error:
        raise InvalidInputError(f"as_of: {error}.") from None
    packet = book.packet(relevant, day, {fold(str(label)) for label in cast(list[object], labels(scope))})
    return packet.model_copy(deep=True)  # the book is cached, and its documents' rules can be edited
