"""The sizes of a language model, and the settings of the engine's three paths."""

from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Literal, Self, get_args

from langgraph_trimemory.errors import InvalidInputError

SearchMode = Literal["hidden", "bag", "hybrid"]


def whole_number(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InvalidInputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


@dataclass(frozen=True)
class TRNConfig:
    """`max_seq_len` records the length to train on. No model limits its input to it."""

    vocab_size: int = 256
    d_model: int = 128
    n_oscillators: int = 64
    n_layers: int = 2
    d_ff: int = 512
    max_seq_len: int = 1024

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            object.__setattr__(self, name, whole_number(name, value))

    @classmethod
    def toy(cls) -> Self:
        return cls()

    @classmethod
    def trn_100m(cls) -> Self:
        return cls(32000, d_model=512, n_oscillators=256, n_layers=8, d_ff=2048, max_seq_len=2048)

    @classmethod
    def trn_400m(cls) -> Self:
        return cls(32000, d_model=1024, n_oscillators=512, n_layers=16, d_ff=4096, max_seq_len=4096)

    @classmethod
    def trn_1b(cls) -> Self:
        return cls(32000, d_model=2048, n_oscillators=512, n_layers=24, d_ff=8192, max_seq_len=4096)


@dataclass(frozen=True)
class PathSettings:
    """The arguments of `TriMemoryEngine`, checked."""

    window_size: int
    chunk_size: int
    max_retrieval_chunks: int
    enable_trn: bool
    enable_retrieval: bool
    search_mode: SearchMode

    def __post_init__(self) -> None:
        for name in ("window_size", "chunk_size", "max_retrieval_chunks"):
            object.__setattr__(self, name, whole_number(name, getattr(self, name)))
        for name in ("enable_trn", "enable_retrieval"):
            if getattr(self, name) not in (True, False):
                raise InvalidInputError(f"{name} must be True or False, not {getattr(self, name)!r}.")
            object.__setattr__(self, name, bool(getattr(self, name)))
        if self.enable_retrieval and self.chunk_size > self.window_size:
            raise InvalidInputError(
                f"chunk_size ({self.chunk_size}) cannot exceed window_size ({self.window_size}), because "
                "chunks are cut from the window. Use smaller chunks or a larger window."
            )
        if self.search_mode not in get_args(SearchMode):
            raise InvalidInputError(f"search_mode must be 'hidden', 'bag' or 'hybrid', not {self.search_mode!r}.")
