"""The frozen text encoder that stands where a trained engine has its embedding table.

Any Hugging Face encoder with a fast tokenizer and mean pooling will do. This module has what does not depend on the
runtime. `search/onnx_encoder.py` runs the model on onnxruntime, and `engine/torch_encoder.py` on torch.
"""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.errors import TriMemoryError
from langgraph_trimemory.search.vectors import Floats, unit

if TYPE_CHECKING:
    from tokenizers import Tokenizer

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ENCODER_VARIABLE = "TRIMEMORY_ENCODER"

_MAX_TOKENS = 384
_MAX_CHARACTERS = 16 * _MAX_TOKENS  # spares the tokenizer the text that it would cut anyway
_ONE_LANGUAGE = 100_000  # tokens; English encoders have 30,000 to 50,000, and multilingual ones 120,000 or more
_BATCH_TOKENS = 1024  # padding included; larger batches fall out of a CPU's cache


class EncoderError(TriMemoryError):
    def __init__(self, name: str, cause: object) -> None:
        super().__init__(name, str(cause).strip().partition("\n")[0])

    def __str__(self) -> str:
        return (
            f"Cannot load the encoder {self.args[0]!r}: {self.args[1]}\nTo use a local copy, run "
            f"`hf download {DEFAULT_ENCODER} --local-dir FOLDER` on a machine that reaches huggingface.co, "
            f"and set {ENCODER_VARIABLE}=FOLDER."
        )


class Encoded(NamedTuple):
    """One text as the encoder reads it. Special and unknown tokens are left out."""

    ids: NDArray[np.int32]  # [t]
    states: Floats  # [t, d]
    vector: Floats  # [d], unit length
    known: float  # the share of the text's tokens that the vocabulary has


class Encoder(ABC):
    """Turns texts into token states, reading at most the first 384 tokens of each. Threads may share one."""

    def __init__(self, name: str, tokenizer: "Tokenizer", longest: int, padding: int, embeddings: Floats) -> None:
        """`embeddings` [vocabulary, d] is the model's table, which alone tells trained encoders apart."""
        self.name = name
        self.vocabulary, self.width = map(int, embeddings.shape)
        self.fingerprint = hashlib.sha256(embeddings[::16].astype("<f4").tobytes()).hexdigest()[:16]
        self.is_multilingual = self.vocabulary > _ONE_LANGUAGE
        self._padding = padding
        self._special = np.array([id_ for id_, token in tokenizer.get_added_tokens_decoder().items() if token.special])
        self._tokenizer = tokenizer
        tokenizer.no_padding()
        tokenizer.enable_truncation(min(_MAX_TOKENS, longest))

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        tokenized = [self._tokenizer.encode(_readable(text)) for text in texts]
        encoded: dict[int, Encoded] = {}
        for batch in _batches([len(tokens) for tokens in tokenized]):
            hidden = self._run(*self._padded([tokenized[index].ids for index in batch]))
            for index, padded in zip(batch, hidden, strict=True):
                ids = np.array(tokenized[index].ids, np.int32)
                states = padded[: len(ids)]
                kept = ~np.isin(ids, self._special)
                written = len(ids) - sum(tokenized[index].special_tokens_mask)
                known = int(kept.sum()) / max(written, 1)
                encoded[index] = Encoded(ids[kept], states[kept], unit(states.mean(0)), known)
        return [encoded[index] for index in range(len(texts))]

    def embed(self, texts: Sequence[str]) -> Floats:
        """One unit vector for each text: [n, d]."""
        vectors = [text.vector for text in self.encode(texts)]
        return np.array(vectors, dtype=np.float32).reshape(len(texts), self.width)

    def tokenize(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(_readable(text), add_special_tokens=False).ids
        return ids

    def token_starts(self, text: str) -> list[int]:
        """Where in the text each token that `encode` keeps begins."""
        tokens, special = self._tokenizer.encode(_readable(text)), set(self._special.tolist())
        # Some tokenizers count the space before a word as part of it.
        starts = [start + text[start:stop].startswith(" ") for start, stop in tokens.offsets]
        return [start for start, id_ in zip(starts, tokens.ids, strict=True) if id_ not in special]

    def spell(self, ids: Sequence[int]) -> list[str]:
        """The vocabulary's entry for each token id."""
        return [self._tokenizer.id_to_token(token) or "" for token in ids]

    @abstractmethod
    def _run(self, ids: NDArray[np.int64], mask: NDArray[np.int64]) -> Floats:
        """The last hidden states [b, t, d] of `ids` [b, t], of which `mask` is 0 at the padding."""

    def _padded(self, rows: list[list[int]]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        ids = np.full((len(rows), max(map(len, rows))), self._padding, np.int64)
        mask = np.zeros_like(ids)
        for index, row in enumerate(rows):
            ids[index, : len(row)] = row
            mask[index, : len(row)] = 1
        return ids, mask


def encoder_name(name: str | os.PathLike[str] | None = None) -> str:
    """The model or folder that is named, else TRIMEMORY_ENCODER, else the default."""
    return os.fspath(name or os.environ.get(ENCODER_VARIABLE) or DEFAULT_ENCODER)


def is_folder(name: str) -> bool:
    """Whether the name is meant as a path, so that the hub is not asked for it."""
    return Path(name).exists() or Path(name).is_absolute() or name.startswith(".")


def _readable(text: str) -> str:
    """The tokenizer refuses lone surrogates."""
    return text[:_MAX_CHARACTERS].encode(errors="replace").decode()


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Group indices by length, so that little of a batch is padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        too_large = (len(batch) + 1) * lengths[index] > _BATCH_TOKENS
        if batch and (too_large or lengths[index] > 2 * lengths[batch[0]] + 8):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
