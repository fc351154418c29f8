"""All the layers, on one database."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.store.base import IndexConfig, TTLConfig

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.checkpoint import TriMemorySaver
from langgraph_trimemory.db import Database, Target, connect
from langgraph_trimemory.db.drop_in import Closing
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import members, owners, reflection
from langgraph_trimemory.memory.authentication import Authentication, Mode
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control import deletion, erasure, expiry, restoring, thread_deletion
from langgraph_trimemory.memory.control.export import export_user
from langgraph_trimemory.memory.control.receipt import Receipt
from langgraph_trimemory.memory.control.sealing import seal_old_records
from langgraph_trimemory.memory.derived.embeddings.embedder import EmbeddingsError, check_embeddings
from langgraph_trimemory.memory.derived.reading import Pace, Reading, Whose
from langgraph_trimemory.memory.documents import Documents
from langgraph_trimemory.memory.episodes import Episodes
from langgraph_trimemory.memory.identity import Space, identifier, optional_identifier, person, scope_of
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.notes import Notes
from langgraph_trimemory.memory.procedures import Procedures
from langgraph_trimemory.memory.profile import Profile
from langgraph_trimemory.memory.recall.search import Hit, Moment, check_limit, check_query, hits, rank, read_filters
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.memory.sessions import Sessions
from langgraph_trimemory.memory.spaces import Spaces
from langgraph_trimemory.store import TriMemoryStore

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

    from langgraph_trimemory.engine import TriMemoryEngine


class TriMemory(Closing):
    """A checkpointer, a store, a session log, profiles, notes, documents, episodes, procedures and policies.

    `conn` is what `TriMemorySaver` takes. `serde` covers all that users say, and all that is made of it. What the
    application puts in `store` stays readable, and `index` and `ttl` apply to that alone. `extractor`
    is a chat model that learns open-ended facts, at the cost of one call for each user message. `engine` is what
    searches run on, unless a chat model is given its own. With `identity="authenticated"`, the user of a run is the
    one whom LangGraph's server has signed in, and no client can name another. With `mask_secrets`, a machine's
    credential makes no note, and is masked wherever another thread's prompt quotes it. `embeddings` is one more
    feature by which messages, documents and notes are ranked.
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
        identity: Mode = "given",
        mask_secrets: bool = True,
        embeddings: Embeddings | None = None,
    ) -> None:
        if extractor is not None and not hasattr(extractor, "with_structured_output"):
            raise InvalidInputError(f"extractor must be a chat model, not a {type(extractor).__name__}.")
        check_embeddings(embeddings)
        chosen, authentication = Engine(engine), Authentication(identity)
        self._db = db = connect(conn)
        self._owns_db = not isinstance(conn, Database)
        self._backend = backend = Backend(db, serde, extractor, chosen, authentication, mask_secrets, embeddings)
        self.sessions = Sessions(backend)
        self.checkpointer: TriMemorySaver = backend.checkpointer
        backend.checkpointer.delete_conversation = partial(thread_deletion.delete_for_server, backend)
        self.store = TriMemoryStore(db, index=index, ttl=ttl)
        self.profile = Profile(backend.slots, backend.learner)
        self.notes = Notes(backend)
        self.spaces = Spaces(backend)
        self.documents = Documents(backend)
        self.episodes = Episodes(backend.user_records, backend.owners, chosen, backend.stores)
        self.procedures = Procedures(backend.records)
        self.policies = backend.policies(chosen)
        if backend.codec.seals:
            seal_old_records(backend)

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
        """The messages of the user and of their spaces that bear on the query, best first. There may be none.

        `since` and `until` are inclusive, and in UTC unless they name a zone. A `scope` is searched together with the
        unscoped, but one in which nothing was ever stored has no hits.
        """
        user = identifier(user_id, "user_id")
        check_query(query)
        check_limit(limit)
        filters = read_filters(optional_identifier(thread_id, "thread_id"), since, until)
        whose, backend = Whose(user, None, scope_of(scope)), self._backend
        spaces = members.spaces_of(self._db.lookups, user)
        if scope and not any(whose.scope in self.scopes(owner) for owner in (user, *spaces)):
            return []
        if not any(backend.log.has_messages(owner) for owner in (user, *spaces)):
            return []
        return hits(rank(backend.stores, backend.engine.retriever, whose, query, filters, spaces), limit)

    def tools(self) -> "list[BaseTool]":
        """`search_memory`, `save_memory` and `forget_memory`, for an agent. The user and the scope are the run's."""
        from langgraph_trimemory.memory.tools import memory_tools

        return memory_tools(self._backend)

    def users(self) -> list[str]:
        """Everyone of whom something is remembered."""
        return [owner for owner in owners.all_owners(self._db.lookups) if not isinstance(owner, Space)]

    def threads(self, user_id: str) -> list[str]:
        """The threads that the user owns, oldest first."""
        with self._db.read() as tx:
            return [thread.thread_id for thread in owners.threads_of(tx, identifier(user_id, "user_id"))]

    def scopes(self, user_id: str) -> list[str]:
        """Those in which something of the user's is stored."""
        user, backend = identifier(user_id, "user_id"), self._backend
        with self._db.read() as tx:
            of_notes = {note.scope for note in backend.notes.stored(user) if note.scope}
            return sorted(messages.scopes(tx, user) | backend.user_records.scopes(user) | of_notes)

    def delete(self, user_id: str, id: str) -> Receipt:
        """Remove a message, a note, an episode or a document, and all that was derived from it. It does not come back.

        A message leaves a visible mark in its thread. A note takes its sentence out of its message. An id that is
        not this user's is an error, whether or not it is another's. What they have said in a space is theirs too.
        """
        user, id = identifier(user_id, "user_id"), identifier(id, "id")
        self._backend.missed.try_to_log(user)  # or it would be unknown now, and logged later
        return deletion.delete(self._backend, user, id)

    def delete_thread(self, user_id: str, thread_id: str) -> Receipt:
        """Remove a conversation: its log, its checkpoints, its errors, and all that was derived from them.

        A run that is under way cannot write it back. Another user's thread gets the same error as an unknown one.
        """
        user, thread = identifier(user_id, "user_id"), identifier(thread_id, "thread_id")
        self._backend.missed.try_to_log(user)
        return thread_deletion.delete_thread(self._backend, user, thread)

    def expire(self, older_than: timedelta, *, user_id: str | None = None, dry_run: bool = False) -> Receipt:
        """Delete the messages of that age, everyone's or one user's, and what came of them.

        Threads that wait for someone stay, and so does what the application set. A dry run only counts.
        """
        return expiry.expire(self._backend, older_than, optional_identifier(user_id, "user_id"), dry_run=dry_run)

    def restore(self, exported: Mapping[str, Any]) -> dict[str, int]:
        """The inverse of `export`, all or nothing. What is there already stays. Counts what was new, by kind."""
        return restoring.restore(self._backend, exported)

    def export(self, user_id: str) -> dict[str, Any]:
        """All that is stored of the user, ready for `json.dump`."""
        user = identifier(user_id, "user_id")
        self._backend.missed.try_to_log(user)
        return export_user(self._backend, user)

    def forget(self, user_id: str) -> Receipt:
        """Erase the user, all or nothing. On SQLite this rewrites the file, so that no trace stays in it."""
        user = identifier(user_id, "user_id")
        self._backend.missed.drop(user)
        return erasure.forget(self._backend, user)

    def reflect(self, user_id: str, llm: BaseChatModel) -> dict[str, int]:
        """Have a model read the user's new messages, and add, merge and end notes. Return how many of each.

        It costs one call for each batch of messages. After a failure or a crash, the next call goes on from there.
        """
        return reflection.reflect(self._backend, person(user_id), llm)

    def warm_up(self) -> None:
        """Connect, migrate, and download and load the encoder, so that no user's turn has to."""
        self._db.setup()
        self._backend.engine.retriever.encoder.encode(["Ready."])
        if embedder := self._backend.embeddings.embedder:
            with suppress(EmbeddingsError):  # it has been logged, and no turn depends on them
                embedder.model(is_urgent=False)

    def catch_up(self, user_id: str | None = None) -> None:
        """Finish all the work that waits, for everyone or for one user: log missed turns, index, and find notes."""
        user, backend = optional_identifier(user_id, "user_id"), self._backend
        for each in backend.missed.users() if user is None else [user]:
            backend.missed.log(each)
        archives = []
        for each in owners.all_owners(self._db.lookups) if user is None else [user]:
            archives += [Whose(each, None, scope) for scope in (None, *self.scopes(each))]
        if user is None:
            archives += [Whose(None, thread) for thread in owners.unowned_threads(self._db.lookups)]
        for whose in archives:
            if owners.heads(self._db.lookups, whose.user_id, whose.thread_id):
                backend.projections.catch_up(Reading(backend.sources, whose, backend.engine, Pace.ALL))

    def close(self) -> None:
        self._backend.missed.try_to_log()
        self._backend.projections.stop()
        self._backend.embeddings.stop()
        self.store.close()
        if self._owns_db:
            self._db.close()

    def __repr__(self) -> str:
        return f"TriMemory({self._db.name!r})"

    asearch = in_thread(search)
    ausers = in_thread(users)
    athreads = in_thread(threads)
    ascopes = in_thread(scopes)
    adelete = in_thread(delete)
    adelete_thread = in_thread(delete_thread)
    aexpire = in_thread(expire)
    arestore = in_thread(restore)
    aexport = in_thread(export)
    aforget = in_thread(forget)
    areflect = in_thread(reflect)
    awarm_up = in_thread(warm_up)
    acatch_up = in_thread(catch_up)


def backend_of(memory: TriMemory) -> Backend:
    """For this package's own layers."""
    if not isinstance(memory, TriMemory):
        raise InvalidInputError(f"memory must be a TriMemory, not a {type(memory).__name__}.")
    return memory._backend
