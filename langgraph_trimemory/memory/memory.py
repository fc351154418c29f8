"""All the layers, on one database."""

from typing import TYPE_CHECKING, Any

from langchain_core.language_models import BaseChatModel
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.store.base import IndexConfig, TTLConfig

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.checkpoint import TriMemorySaver
from langgraph_trimemory.db import Database, Target, connect
from langgraph_trimemory.db.drop_in import Closing
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import owners
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control import erasure
from langgraph_trimemory.memory.control.export import export_user
from langgraph_trimemory.memory.identity import identifier, optional_identifier
from langgraph_trimemory.memory.notes.notes import Notes
from langgraph_trimemory.memory.procedures import Procedures
from langgraph_trimemory.memory.profile.profile import Profile
from langgraph_trimemory.memory.recall.search import Hit, Moment, read_filters, search
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.memory.sessions.sessions import Sessions
from langgraph_trimemory.store import TriMemoryStore

if TYPE_CHECKING:
    from langgraph_trimemory.engine import TriMemoryEngine


class TriMemory(Closing):
    """A checkpointer, a store, a session log, profiles, notes, episodes, procedures and policies.

    `conn` is what `TriMemorySaver` takes. `serde` covers checkpoints, the log, errors, notes and the search index;
    values in the store stay readable. `index` and `ttl` apply to what the application puts in `store`. `extractor`
    is a chat model that learns open-ended facts, at the cost of one call for each user message. `engine` is what
    searches run on, unless a chat model is given its own.
    """

    def __init__(
        self,
        conn: Target,
        *,
        serde: SerializerProtocol | None = None,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
        extractor: BaseChatModel | None = None,
        engine: "TriMemoryEngine | None" = None,
    ) -> None:
        if extractor is not None and not hasattr(extractor, "with_structured_output"):
            raise InvalidInputError(f"extractor must be a chat model, not a {type(extractor).__name__}.")
        chosen = Engine(engine)
        self._db = db = connect(conn)
        self._owns_db = not isinstance(conn, Database)
        self._backend = backend = Backend(db, serde, extractor, chosen)
        self.sessions = Sessions(backend.owners, backend.log, backend.failures, backend.indexes)
        self.checkpointer: TriMemorySaver = backend.checkpointer
        self.store = TriMemoryStore(db, index=index, ttl=ttl)
        self.profile = Profile(backend.slots, backend.learner)
        self.notes = Notes(backend.notes, backend.owners, chosen)
        self.episodes = backend.episodes(chosen)
        self.procedures = Procedures(backend.records)
        self.policies = backend.policies(chosen)

    def search(
        self,
        user_id: str,
        query: str,
        *,
        limit: int = 10,
        scope: str | None = None,
        thread_id: str | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> list[Hit]:
        """The user's messages that bear on the query, best first. If nothing does, there are none.

        `since` and `until` are inclusive, and in UTC unless they name a zone. A scope that holds nothing has no hits.
        """
        user = identifier(user_id, "user_id")
        if not isinstance(query, str) or not query.strip():
            raise InvalidInputError("query must be text that says what to look for.")
        if type(limit) is not int or limit < 1:
            raise InvalidInputError(f"limit must be a whole number above 0, not {limit!r}.")
        filters = read_filters(optional_identifier(thread_id, "thread_id"), since, until)
        if optional_identifier(scope, "scope") is not None or not self._backend.log.holds_more(user, None, []):
            return []
        return search(self._backend.stores, self._backend.engine.retriever, user, query, limit, filters)

    def users(self) -> list[str]:
        """Everyone of whom something is remembered."""
        with self._db.read() as tx:
            return owners.all_users(tx)

    def threads(self, user_id: str) -> list[str]:
        """The threads that the user owns, oldest first."""
        with self._db.read() as tx:
            return [thread.thread_id for thread in owners.threads_of(tx, identifier(user_id, "user_id"))]

    def export(self, user_id: str) -> dict[str, Any]:
        """All that is stored of the user, ready for `json.dump`."""
        return export_user(self._backend, identifier(user_id, "user_id"))

    def forget(self, user_id: str) -> erasure.Receipt:
        """Erase the user, all or nothing. On SQLite this rewrites the file, so that no trace stays in it."""
        return erasure.forget(self._backend, identifier(user_id, "user_id"))

    def close(self) -> None:
        self.store.close()
        if self._owns_db:
            self._db.close()

    def __repr__(self) -> str:
        return f"TriMemory({self._db.name!r})"

    asearch = in_thread(search)
    ausers = in_thread(users)
    athreads = in_thread(threads)
    aexport = in_thread(export)
    aforget = in_thread(forget)


def backend_of(memory: TriMemory) -> Backend:
    """For this package's own layers."""
    if not isinstance(memory, TriMemory):
        raise InvalidInputError(f"memory must be a TriMemory, not a {type(memory).__name__}.")
    return memory._backend
