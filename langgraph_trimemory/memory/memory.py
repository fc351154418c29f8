"""All the layers, on one database."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.store.base import IndexConfig, TTLConfig

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.checkpoint import TriMemorySaver
from langgraph_trimemory.db import Database, Target, connect
from langgraph_trimemory.db.drop_in import Closing
from langgraph_trimemory.db.escaping import unescape
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.checkpointer import OwnedSaver
from langgraph_trimemory.memory.control import erasure
from langgraph_trimemory.memory.control.export import export_user
from langgraph_trimemory.memory.episodes import Episodes
from langgraph_trimemory.memory.identity import identifier
from langgraph_trimemory.memory.owners import Owners
from langgraph_trimemory.memory.policies.policies import Policies
from langgraph_trimemory.memory.procedures import Procedures
from langgraph_trimemory.memory.profile.profile import Profile
from langgraph_trimemory.memory.relevance import forget_texts
from langgraph_trimemory.memory.sessions.codec import Codec
from langgraph_trimemory.memory.sessions.log import Log
from langgraph_trimemory.memory.sessions.sessions import Sessions
from langgraph_trimemory.store import TriMemoryStore


class TriMemory(Closing):
    """A checkpointer, a store, a session log, profiles, episodes, procedures and policies.

    `conn` is what `TriMemorySaver` takes. `serde` covers checkpoints, the log, errors and encoded chunks; values
    in the store stay readable. `index` and `ttl` apply to what the application puts in `store`. `extractor` is a
    chat model that learns open-ended facts, at the cost of one call for each user message.
    """

    def __init__(
        self,
        conn: Target,
        *,
        serde: SerializerProtocol | None = None,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
        extractor: BaseChatModel | None = None,
    ) -> None:
        if extractor is not None and not hasattr(extractor, "with_structured_output"):
            raise InvalidInputError(f"extractor must be a chat model, not a {type(extractor).__name__}.")
        self._db = db = connect(conn)
        self._owns_db = not isinstance(conn, Database)
        self._serde = serde or TriMemorySaver.serde
        self._owners = owners = Owners(db)
        codec = Codec(self._serde)
        self._log = Log(db, owners, codec)
        self._records = TriMemoryStore(db)  # our own records never expire, and are not sent to an embedder
        self.sessions = Sessions(db, owners, self._log, codec)
        self.checkpointer: TriMemorySaver = OwnedSaver(db, serde, owners, self.sessions)
        self.store = TriMemoryStore(db, index=index, ttl=ttl)
        self.profile = Profile(self._records, owners, extractor)
        self.episodes = Episodes(self._records, owners)
        self.procedures = Procedures(self._records)
        self.policies = Policies(db)

    def users(self) -> list[str]:
        """Everyone of whom something is remembered."""
        with self._db.read() as tx:
            return [unescape(row[0]) for row in tx.all("SELECT user_id FROM trimemory_users ORDER BY user_id")]

    def threads(self, user_id: str) -> list[str]:
        """The threads that the user owns, oldest first."""
        with self._db.read() as tx:
            return list(map(unescape, erasure.owned_threads(tx, identifier(user_id, "user_id"))))

    def export(self, user_id: str) -> dict[str, Any]:
        """All that is stored of the user, ready for `json.dump`."""
        return export_user(self, identifier(user_id, "user_id"))

    def forget(self, user_id: str) -> erasure.Receipt:
        """Erase the user, all or nothing. On SQLite this rewrites the file, so that no trace stays in it."""
        receipt = erasure.forget(self._db, self._log, identifier(user_id, "user_id"))
        self.checkpointer._threads.cache.clear()
        forget_texts()
        return receipt

    def close(self) -> None:
        self.store.close()
        if self._owns_db:
            self._db.close()

    def __repr__(self) -> str:
        return f"TriMemory({self._db.name!r})"

    ausers = in_thread(users)
    athreads = in_thread(threads)
    aexport = in_thread(export)
    aforget = in_thread(forget)
