"""The business's policy documents, which all users share."""

import logging
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, cast

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.errors import InvalidInputError, NotFoundError
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.identity import identifier
from langgraph_trimemory.memory.policies.documents import PolicyDocument, fold, labels, read_documents
from langgraph_trimemory.memory.policies.files import read_file
from langgraph_trimemory.memory.policies.packet import CompactMemoryPacket
from langgraph_trimemory.memory.policies.refund_rules import doubts_about
from langgraph_trimemory.memory.policies.rulebook import Rulebook
from langgraph_trimemory.memory.policies.tables import PolicyTables
from langgraph_trimemory.memory.relevance import relevance
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.text.dates import read_date

logger = logging.getLogger(__name__)

Scope = str | Sequence[str] | Mapping[str, str] | None

_RELEVANT = 0.6  # of the best document's score


class Policies:
    """Holds a business's documents, and tells which of their rules are in force."""

    def __init__(self, tables: PolicyTables, engine: Engine) -> None:
        self._tables = tables
        self._engine = engine

    def add(
        self, documents: Iterable[PolicyDocument | Mapping[str, Any]], authorities: Sequence[str] | None = None
    ) -> list[PolicyDocument]:
        """Add all of the documents or none. One with a known `doc_id` replaces the earlier one.

        `authorities`, highest first, replaces the ranking. An authority that it leaves out ranks last.
        """
        given = [documents] if isinstance(documents, Mapping | PolicyDocument) else documents
        return self._add([(f"Document {n}", each) for n, each in enumerate(given, 1)], authorities)

    def add_file(self, path: str | os.PathLike[str], authorities: Sequence[str] | None = None) -> list[PolicyDocument]:
        """Do as `add` does, with the documents of a JSON, JSON Lines or YAML file."""
        file = read_file(Path(path))
        return self._add(file.records, authorities or file.authorities)

    def delete(self, doc_id: str) -> PolicyDocument:
        """Remove a document and return it. Whatever it superseded or amended holds again as it is written."""
        key = fold(identifier(doc_id, "doc_id"))
        deleted = self._tables.delete(key)
        if deleted is None:
            raise NotFoundError(f"No policy has the doc_id {doc_id!r}. `memory.policies.documents` lists them.")
        for document in self.documents():
            if key in map(fold, document.amends):
                logger.warning(
                    "%s amends %s, which was deleted, and now stands alone.", document.doc_id, deleted.doc_id
                )
        return deleted

    def resolve(self, query: str, as_of: date | str | None = None, scope: Scope = None) -> CompactMemoryPacket:
        """Return what is in force about the query on a day, today in UTC by default, and why the rest is not."""
        book = self._tables.read()
        texts = [" ".join([each.title, each.title, *each.rules, each.content]) for each in book.documents.values()]
        scores = dict(zip(book.documents, relevance(query, texts, self._engine.encoder) if texts else [], strict=True))
        return _packet(book, {key: score for key, score in scores.items() if score >= _RELEVANT}, as_of, scope)

    def rules(
        self, names: Collection[str], as_of: date | str | None = None, scope: Scope = None
    ) -> CompactMemoryPacket:
        """Do as `resolve` does, for code that knows the rules that it needs and must not depend on a search."""
        book = self._tables.read()
        naming = {key: 1.0 for key, document in book.documents.items() if document.rules.keys() & set(names)}
        return _packet(book, naming, as_of, scope)

    def documents(self) -> list[PolicyDocument]:
        return [document for _, document in sorted(self._tables.read().documents.items())]

    def authorities(self) -> list[str]:
        return list(self._tables.read().authorities)

    aadd = in_thread(add)
    aadd_file = in_thread(add_file)
    adelete = in_thread(delete)
    aresolve = in_thread(resolve)
    arules = in_thread(rules)
    adocuments = in_thread(documents)
    aauthorities = in_thread(authorities)

    def _add(self, given: list[tuple[str, object]], authorities: Sequence[str] | None) -> list[PolicyDocument]:
        if authorities is not None and not _is_ranking(authorities):
            raise InvalidInputError("authorities must be a list of different names, highest first.")
        read = read_documents(given)
        new = {key: document for key, (_, document) in read.items()}
        self._tables.write(new, {key: place for key, (place, _) in read.items()}, authorities)
        for document in new.values():
            for doubt in doubts_about(document):
                logger.warning("%s", doubt)
        return list(new.values())


def _is_ranking(names: object) -> bool:
    return isinstance(names, list | tuple) and len({fold(n) for n in names if isinstance(n, str)}) == len(names)


def _packet(book: Rulebook, scores: Mapping[str, float], as_of: date | str | None, scope: Scope) -> CompactMemoryPacket:
    try:
        day = read_date(as_of or values.now())
    except ValueError as error:
        raise InvalidInputError(f"as_of: {error}.") from None
    packet = book.packet(scores, day, {fold(str(label)) for label in cast(list[object], labels(scope))})
    return packet.model_copy(deep=True)  # the book is cached, and its documents' rules can be edited
