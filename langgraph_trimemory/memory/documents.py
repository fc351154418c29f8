"""`memory.documents`: an owner's documents as applications use them."""

import builtins
import mimetypes
import os
from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path, PurePath

from langchain_core.documents import Document

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control.receipt import leave_no_trace
from langgraph_trimemory.memory.derived.documents import formats
from langgraph_trimemory.memory.derived.documents.formats import Content, UnreadableError, best_title
from langgraph_trimemory.memory.derived.documents.projection import StoredDocument
from langgraph_trimemory.memory.derived.reading import Pace, Reading, Whose
from langgraph_trimemory.memory.identity import identifier, optional_identifier, scope_of
from langgraph_trimemory.memory.log.documents import NewDocument, Section, added_thread, sections_of

Source = str | bytes | os.PathLike[str] | Document | Sequence[Document]

_ENCODED_AT_ONCE = 250_000  # characters, about 20 seconds. The meaning of a longer document is read in the background
_OTHER_IDS = ("log:", "note:", "attached:")  # how the other ids that `memory.delete` takes start
_SUFFIXES = (".pdf", ".md", ".txt", ".html", ".htm")


class Documents:
    """Holds the texts that an owner's prompts may quote. A document is data: it writes no note, profile or wish."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def add(
        self, user_id: str, source: Source, *, title: str | None = None, id: str | None = None, scope: str | None = None
    ) -> StoredDocument:
        """Keep a document for the user, in the place of any with the same id. Adding the same again changes nothing.

        `source` is text, Markdown or HTML, the `Path` or the bytes of such a file or of a PDF, a LangChain `Document`,
        or a list of those that are the pages of one.
        """
        user, scope, backend = identifier(user_id, "user_id"), scope_of(scope), self._backend
        if title is not None and not isinstance(title, str):
            raise InvalidInputError(f"title must be text, not a {type(title).__name__}.")
        id_ = optional_identifier(source.id if id is None and isinstance(source, Document) else id, "id")
        if id_ and id_.startswith(_OTHER_IDS):
            raise InvalidInputError(f"The id {id_!r} could be taken for a message's or a note's. Choose another.")
        with backend.owners.guard(user):  # the user may be erased while a long file is read
            content = read_source(source)
            title, sections = best_title(title, content.title), sections_of(content.pages)
            id_ = id_ or f"document:{blake2b(ascii((title, sections, scope)).encode(), digest_size=8).hexdigest()}"
            document = NewDocument(added_thread(user, id_), id_, title, sections, values.now(), scope)
            with backend.owners.writing(user), backend.remover.removing(user) as removal:
                stored = backend.documents.replace(removal.loss, document)
        if removal.has_removed:
            leave_no_trace(backend, removal)
        whose = Whose(user, None, scope)
        if stored.characters <= _ENCODED_AT_ONCE or backend.db.is_borrowed:
            backend.projections.catch_up(Reading(backend.sources, whose, backend.engine, Pace.ALL))
        else:
            backend.projections.finish_later(backend.sources, whose, backend.engine)
        return stored

    def list(self, user_id: str) -> builtins.list[StoredDocument]:
        """Return the user's documents of every scope, oldest first. Attachments that were never read are read now."""
        user, backend = identifier(user_id, "user_id"), self._backend
        reading = Reading(backend.sources, Whose(user, None), backend.engine, Pace.SEARCH)
        backend.projections.catch_up(reading, only=[backend.documents])
        return backend.documents.listed(user)

    aadd = in_thread(add)
    alist = in_thread(list)


def read_source(source: object) -> Content:
    """Return the pages and the title of what `add` was given, or raise an error that names it and the cause."""
    name = os.fspath(source) if isinstance(source, os.PathLike) else "the document"
    try:
        if isinstance(source, os.PathLike):
            return _read_file(Path(source))
        if isinstance(source, str) and source.lower().endswith(_SUFFIXES) and os.path.isfile(source):  # noqa: PTH113
            raise UnreadableError(f"{source!r} names a file, but a string is the text itself. Pass a pathlib.Path")
        if isinstance(source, str | bytes):
            return formats.read(source)
        pages = [source] if isinstance(source, Document) else source
        if isinstance(pages, Sequence) and all(isinstance(page, Document) for page in pages):
            return _read_pages(pages)
    except UnreadableError as error:
        raise InvalidInputError(f"Cannot add {name}: {error}.") from error.__cause__
    raise InvalidInputError(
        f"A document is text, bytes, a Path or a LangChain Document, not a {type(source).__name__}."
    )


def _read_file(path: Path) -> Content:
    try:
        with path.open("rb") as file:
            data = file.read(formats.LARGEST_FILE + 1)
    except OSError as error:
        raise UnreadableError(error.strerror) from None
    content = formats.read(data, mimetypes.guess_type(path.name)[0])
    return content._replace(title=best_title(content.title, path.name))


def _read_pages(documents: Sequence[Document]) -> Content:
    """Return what a LangChain loader gave for one file. The PDF loaders count their pages from 0."""
    if len({str(each.metadata.get("source")) for each in documents}) > 1:
        raise UnreadableError("its pages come from several sources. Add each source by itself")
    first = documents[0].metadata if documents else {}
    counts_from_zero = first.get("page") == 0 or "total_pages" in first or "page_label" in first
    pages = []
    for each in documents:
        number = each.metadata.get("page_number")
        if type(each.metadata.get("page")) is int:
            number = each.metadata["page"] + counts_from_zero
        pages.append(Section(each.page_content, number if type(number) is int else None))
    title = best_title(first.get("title"), PurePath(str(first.get("source", ""))).name)
    return formats.checked(Content(pages, title))
