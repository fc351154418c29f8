"""The working parts behind a `TriMemory`, which the chat layer, the support agent and the command build on.

`TriMemory` is the promise to applications. Nothing here is, so it can change from one release to the next.
"""

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import TriMemorySaver
from langgraph_trimemory.db import Database
from langgraph_trimemory.memory.authentication import Authentication
from langgraph_trimemory.memory.checkpointer import OwnedSaver
from langgraph_trimemory.memory.control.removal import Holders, Remover
from langgraph_trimemory.memory.derived.documents.projection import DocumentProjection
from langgraph_trimemory.memory.derived.embeddings.embedder import Embedder
from langgraph_trimemory.memory.derived.embeddings.projection import EmbeddingProjection
from langgraph_trimemory.memory.derived.episodes.added import AddedEpisodes
from langgraph_trimemory.memory.derived.episodes.projection import RunProjection
from langgraph_trimemory.memory.derived.index.chunk_store import ChunkStore
from langgraph_trimemory.memory.derived.index.index_store import IndexStore
from langgraph_trimemory.memory.derived.index.indexes import Chunks, IndexCache
from langgraph_trimemory.memory.derived.languages import LanguageWatch
from langgraph_trimemory.memory.derived.notes import tables as note_tables
from langgraph_trimemory.memory.derived.notes.projection import NoteProjection
from langgraph_trimemory.memory.derived.notes.store import NoteStore
from langgraph_trimemory.memory.derived.profile.learning import Learner
from langgraph_trimemory.memory.derived.profile.projection import ProfileProjection
from langgraph_trimemory.memory.derived.profile.slots import Slots
from langgraph_trimemory.memory.derived.projections import Projections
from langgraph_trimemory.memory.derived.reading import Sources
from langgraph_trimemory.memory.derived.records import UserRecords
from langgraph_trimemory.memory.derived.worker import worker
from langgraph_trimemory.memory.episodes import Episodes
from langgraph_trimemory.memory.log import failures, messages, tombstones, withheld
from langgraph_trimemory.memory.log.codec import Codec
from langgraph_trimemory.memory.log.echoes import Echoes
from langgraph_trimemory.memory.log.log import Log
from langgraph_trimemory.memory.log.missed import Missed
from langgraph_trimemory.memory.owners import Owners
from langgraph_trimemory.memory.policies.policies import Policies
from langgraph_trimemory.memory.policies.tables import PolicyTables
from langgraph_trimemory.memory.recall.archive import Stores
from langgraph_trimemory.memory.recall.views import JoinedViews
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.memory.undoing import Undoing
from langgraph_trimemory.store import TriMemoryStore
from langgraph_trimemory.telemetry import watch_backlog


class Backend:
    def __init__(
        self,
        db: Database,
        serde: SerializerProtocol | None,
        extractor: BaseChatModel | None,
        engine: Engine,
        authentication: Authentication,
        masks_secrets: bool,
        embeddings: Embeddings | None,
    ) -> None:
        self.db = db
        self.engine = engine
        self.authentication = authentication
        self.masks_secrets = masks_secrets
        self.serde = serde or TriMemorySaver.serde
        self.codec = codec = Codec(self.serde)
        self.projections = projections = Projections()
        adopters = [messages.adopt, failures.adopt, projections.adopt, tombstones.adopt, withheld.adopt]
        self.owners = owners = Owners(db, adopters)
        self.records = TriMemoryStore(db)  # our own records never expire, and are not sent to an embedder
        self.user_records = UserRecords(db, self.records, codec)
        self.slots = Slots(self.user_records, owners)
        profile = ProfileProjection(self.user_records, self.slots)
        self.log = Log(db, owners, codec, profile.unlearn)
        self.withheld = withheld.Withheld(db, owners, codec, self.log)
        self.failures = failures.Failures(db, owners, codec, self.log.tombstones)
        self.sources = sources = Sources(db, owners, codec, ChunkStore(db, self.serde))
        self.indexes = indexes = IndexCache(IndexStore(self.serde))
        self.notes = NoteStore(sources, note_tables.NoteTables(self.serde))
        languages = LanguageWatch() if embeddings is None else None  # embeddings are one of the ways out
        notes = NoteProjection(sources, self.notes, projections, languages, masks_secrets=masks_secrets)
        self.note_projection = notes
        self.runs = RunProjection(sources)
        self.echoes = Echoes(owners, codec)
        self.documents = DocumentProjection(sources, self.echoes)
        projections.register(self.documents)
        projections.register(indexes, notes, profile, AddedEpisodes(self.user_records), self.runs, Chunks(indexes))
        embedder = None if embeddings is None else Embedder(db, embeddings)
        self.embeddings = EmbeddingProjection(
            sources, self.serde, self.notes, self.documents, embedder, masks_secrets=masks_secrets
        )
        projections.register(self.embeddings)
        self.stores = Stores(sources, projections, indexes, self.notes, self.runs, self.embeddings, JoinedViews())
        self.learner = Learner(self.slots, self.notes, self.log, owners, extractor, masks_secrets=masks_secrets)
        self.missed = Missed(owners, self.log, self.withheld, self.learner.observe_logged)
        watch_backlog(self.missed, "missed_turns")
        watch_backlog(worker, "users")
        holders = Holders(db, self.serde, codec, owners, self.log, self.failures, self.echoes, projections, notes)
        self.remover = Remover(holders)
        undoing = Undoing(self.log, self.remover)
        self.checkpointer = OwnedSaver(
            db, serde, authentication, owners, self.failures, self.log.tombstones, self.withheld, undoing
        )
        self._policy_tables = PolicyTables(db)

    def engine_for(self, given: object) -> Engine:
        """The engine that a caller chose, or else the memory's."""
        return self.engine if given is None else Engine(given)

    def episodes(self, engine: Engine) -> Episodes:
        """Return the episodes that were added, without those that are derived from runs."""
        return Episodes(self.user_records, self.owners, engine)

    def policies(self, engine: Engine) -> Policies:
        return Policies(self._policy_tables, engine)
