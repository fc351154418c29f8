"""Where a call's corpus comes from: the messages that it was given, or the session log.

Either way the corpus of the call before is kept, and only what is new is added to it. Nothing here imports
torch until there is something to search.
"""

from collections.abc import Collection, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from langgraph_trimemory.chat.passages import Passage, logged_passage
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.sessions.log import Cursor

if TYPE_CHECKING:
    from langgraph_trimemory.chat.corpus import Corpus
    from langgraph_trimemory.chat.encoding import Chunks
    from langgraph_trimemory.engine import TriMemoryEngine

_CACHE_BYTES = 512 << 20
_RECENT = 200  # passages


class Shelf(NamedTuple):
    """Passages in order, of which the corpus holds all but `waiting`."""

    passages: list[Passage]
    waiting: list[Passage]
    corpus: "Corpus | None"
    rows: dict[int | None, Passage]
    cursor: Cursor | None = None
    characters: int = 0


_EMPTY = Shelf([], [], None, {})
_given: Lru[Shelf] = Lru(_CACHE_BYTES)
_logged: WeakKeyDictionary[TriMemory, Lru[Shelf]] = WeakKeyDictionary()


@cache
def default_engine() -> "TriMemoryEngine":
    from langgraph_trimemory.engine import TriMemoryEngine

    return TriMemoryEngine.from_pretrained()


class Library:
    """What one call can recall. `passages` is all of it."""

    def __init__(self, engine: "TriMemoryEngine | None", memory: TriMemory | None, key: tuple[object, ...]) -> None:
        self._engine, self._memory = engine, memory
        self._cache = _given if memory is None else _logged.setdefault(memory, Lru(_CACHE_BYTES))
        self._key = (engine, *key)
        self.shelf = self._cache.get(self._key) or _EMPTY

    @classmethod
    def of_messages(cls, engine: "TriMemoryEngine | None", passages: list[Passage], thread_id: str | None) -> "Library":
        library = cls(engine, None, (thread_id, *passages[:3]))
        shelf = library.shelf if library.shelf.passages == passages[: len(library.shelf.passages)] else _EMPTY
        library._add(shelf, passages[len(shelf.passages) :], None)
        return library

    @classmethod
    def of_log(
        cls, engine: "TriMemoryEngine | None", memory: TriMemory, user_id: str | None, thread_id: str | None
    ) -> "Library":
        """The user's threads, or with no user, the one thread."""
        library = cls(engine, memory, (user_id,) if user_id else (None, thread_id))
        entries, cursor, restart = memory._log.changes(thread_id, user_id, library.shelf.cursor)
        library._add(_EMPTY if restart else library.shelf, list(map(logged_passage, entries)), cursor)
        return library

    @property
    def engine(self) -> "TriMemoryEngine":
        return self._engine or default_engine()

    def find(self, given: Sequence[Passage], thread_id: str | None) -> list[int | None]:
        """The rows of messages that were logged lately, by someone else than this call."""
        recent = self.shelf.passages[-len(given) - _RECENT :]
        rows = {(each.role, each.text): each.row for each in recent if each.thread_id == thread_id}
        return [rows.get((each.role, each.text)) for each in given]

    def open(self, queries: Sequence[Passage], held_back: Collection[Passage]) -> tuple["Corpus", "Chunks"]:
        """The corpus without what is held back, and the chunks of the queries. One batch encodes all that is new."""
        from langgraph_trimemory.chat.corpus import Corpus
        from langgraph_trimemory.chat.encoding import encode

        shelf = self.shelf
        corpus = shelf.corpus or Corpus.empty(self.engine._routing())
        known = {each: [corpus.pieces[at].chunk for at in corpus.places.get(each, ())] for each in queries}
        known = {passage: chunks for passage, chunks in known.items() if len(chunks) == len(passage.spans)}
        ready = [passage for passage in shelf.waiting if passage not in held_back]
        chunks = encode(corpus.router.encoder, ready + [each for each in queries if each not in known], self._memory)
        corpus = corpus.extended((passage, chunks[passage]) for passage in ready)
        self._keep(shelf._replace(corpus=corpus, waiting=[each for each in shelf.waiting if each in held_back]))
        return corpus, known | chunks

    def _add(self, shelf: Shelf, new: list[Passage], cursor: Cursor | None) -> None:
        rows = shelf.rows | {passage.row: passage for passage in new} if self._memory and new else shelf.rows
        characters = shelf.characters + sum(len(passage.text) + 500 for passage in new)
        self._keep(Shelf(shelf.passages + new, shelf.waiting + new, shelf.corpus, rows, cursor, characters))

    def _keep(self, shelf: Shelf) -> None:
        self.shelf = shelf
        weight = 1000 + shelf.characters + (shelf.corpus.weight if shelf.corpus else 0)
        self._cache.put(self._key, shelf, min(weight, _CACHE_BYTES))  # to drop a huge one would cost every turn
