"""The memory layers, and the records that they return."""

from langgraph_trimemory.memory.control.receipt import Receipt
from langgraph_trimemory.memory.derived.documents.projection import StoredDocument
from langgraph_trimemory.memory.derived.episodes.episode import Episode
from langgraph_trimemory.memory.derived.notes.note import Note
from langgraph_trimemory.memory.derived.profile.slots import Fact
from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.log.failures import FailedRun
from langgraph_trimemory.memory.log.messages import Entry
from langgraph_trimemory.memory.memory import TriMemory
from langgraph_trimemory.memory.owners import ErasedError, OwnershipError
from langgraph_trimemory.memory.policies.documents import PolicyDocument
from langgraph_trimemory.memory.policies.packet import CompactMemoryPacket
from langgraph_trimemory.memory.procedures import Procedure
from langgraph_trimemory.memory.recall.search import Hit

__all__ = [
    "CompactMemoryPacket",
    "Entry",
    "Episode",
    "ErasedError",
    "Fact",
    "FailedRun",
    "Hit",
    "Note",
    "OwnershipError",
    "PolicyDocument",
    "Procedure",
    "Receipt",
    "Space",
    "StoredDocument",
    "TriMemory",
]
