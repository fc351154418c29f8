"""All that a search is made with. It holds no state of any conversation."""

from dataclasses import dataclass

from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.search.gate import Gate

DEFAULT_CAPACITY = 100_000


@dataclass(frozen=True, eq=False)
class Retriever:
    encoder: Encoder
    gate: Gate
    capacity: int = DEFAULT_CAPACITY  # the most chunks in one index
    use_resonance: bool = True
    use_archive: bool = True

    @property
    def index_name(self) -> str:
        """Retrievers with the same name build the same index, wherever their files lie."""
        return f"{self.encoder.fingerprint}/{self.gate.fingerprint}/{self.capacity}"
