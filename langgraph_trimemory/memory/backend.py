"""The working parts behind a `TriMemory`, which the chat layer, the support agent and the command build on.

`TriMemory` is the promise to applications. Nothing here is, so it can change from one release to the next.
"""

from collections.abc import Sequence

from langchain_core.language_models import BaseChatModel
from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import TriMemorySaver
from langgraph_trimemory.db import Database
from langgraph_trimemory.memory.authentication import Authentication
from langgraph_trimemory.memory.checkpointer import OwnedSaver
from langgraph_trimemory.memory.control.removal import Holders, Remover
from langgraph_trimemory.memory.derived.backlog import Backlog
from langgraph_trimemory.memory.derived.index.chunk_store import ChunkStore
from langgraph_trimemory.memory.derived.index.index_store import IndexStore
from langgraph_trimemory.memory.derived.index.indexes import IndexCache
from langgraph_trimemory.memory.derived.index.logged_index import Sources
from langgraph_trimemory.memory.derived.notes import tables as note_tables
from langgraph_trimemory.memory.derived.notes.store import NoteStore
from langgraph_trimemory.memory.derived.profile.learning import Learner
from langgraph_trimemory.memory.derived.profile.slots import Slots
from langgraph_trimemory.memory.derived.profile.sources import Source, came_from
from langgraph_trimemory.memory.derived.records import UserRecords
from langgraph_trimemory.memory.episodes import Episodes
from langgraph_trimemory.memory.log import failures, messages, tombstones, withheld
from langgraph_trimemory.memory.log.codec import Codec
from langgraph_trimemory.memory.log.log import Log
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.missed import Missed
from langgraph_trimemory.memory.owners import Owners
from langgraph_trimemory.memory.policies.policies import Policies
from langgraph_trimemory.memory.policies.tables import PolicyTables
from langgraph_trimemory.memory.recall.archive import Stores
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.memory.undoing import Undoing
from langgraph_trimemory.store import TriMemoryStore


class Backend:
    def __init__(
        self,
        db: Database,
        serde: SerializerProtocol | None,
        extractor: BaseChatModel | None,
        engine: Engine,
        authentication: Authentication,
    ) -> None:
        self.db = db
        self.engine = engine
        self.authentication = authentication
        self.serde = serde or TriMemorySaver.serde
        self.codec = codec = Codec(self.serde)
        adopters = [messages.adopt, failures.adopt, note_tables.adopt, tombstones.adopt, withheld.adopt]
        self.owners = owners = Owners(db, adopters)
        self.records = TriMemoryStore(db)  # our own records never expire, and are not sent to an embedder
        self.user_records = UserRecords(db, self.records, codec)
        self.slots = Slots(self.user_records, owners)
        self.log = Log(db, owners, codec, self.unlearn)
        self.withheld = withheld.Withheld(db, owners, codec, self.log)
        self.failures = failures.Failures(db, owners, codec, self.log.tombstones)
        sources = Sources(db, owners, self.log, ChunkStore(db, owners, self.serde), IndexStore(self.serde))
        self.indexes = IndexCache(sources)
        self.notes = NoteStore(sources, note_tables.NoteTables(self.serde))
        self.stores = Stores(self.indexes, self.notes, Backlog(self.indexes, self.notes))
        self.learner = Learner(self.slots, self.notes, self.log, owners, extractor)
        self.missed = Missed(owners, self.log, self.withheld, self.learner.observe_logged)
        self.remover = Remover(Holders(self.serde, codec, self.indexes, self.notes, self.slots, self.failures))
        undoing = Undoing(self.log, self.remover)
        self.checkpointer = OwnedSaver(
            db, serde, authentication, owners, self.failures, self.log.tombstones, self.withheld, undoing
        )
        self._policy_tables = PolicyTables(db)

    def unlearn(self, user_id: str, entries: Sequence[LogEntry]) -> None:
        """Take out of the profile what came from these messages."""
        sources = [Source(entry.message.text, {entry.message_id, entry.message.id}) for entry in entries]
        self.slots.unlearn(user_id, came_from(sources))

    def engine_for(self, given: object) -> Engine:
        """The engine that a caller chose, or else the memory's."""
        return self.engine if given is None else Engine(given)

    def episodes(self, engine: Engine) -> Episodes:
        return Episodes(self.user_records, self.owners, engine)

    def policies(self, engine: Engine) -> Policies:
        return Policies(self._policy_tables, engine)
