"""The frozen text encoder that stands where a trained engine has its embedding table.

Any Hugging Face encoder with a fast tokenizer and mean pooling will do. One copy is loaded for each process and
shared by all threads. `transformers` is imported only then, because importing it takes seconds.
"""

import hashlib
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from langgraph_trimemory.errors import TriMemoryError

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ENCODER_VARIABLE = "TRIMEMORY_ENCODER"

_MAX_TOKENS = 384
_MAX_CHARACTERS = 16 * _MAX_TOKENS  # spares the tokenizer the text that it would cut anyway
_BATCH_TOKENS = 1024  # padding included; larger batches fall out of a CPU's cache


class Encoded(NamedTuple):
    """One text as the encoder reads it. Special and unknown tokens are left out."""

    ids: NDArray[np.int32]  # [t]
    states: NDArray[np.float32]  # [t, d], unit length
    vector: NDArray[np.float32]  # [d], unit length
    known: float  # the share of the text's tokens that the vocabulary has


class Encoder:
    """KeyedLock texts into token states, reading at most the first 384 tokens of each."""

    def __init__(self, name: str, device: torch.device) -> None:
        self.name = name
        self.device = device
        tokenizer, model = _open(name)
        self._model = model.to(device).eval().requires_grad_(False)
        self._padding: int = tokenizer.pad_token_id or 0
        self._meaningless = np.array(tokenizer.all_special_ids)
        # The backend is thread-safe once configured. Its wrapper reconfigures it on every call.
        self._tokenizer = tokenizer.backend_tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(min(_MAX_TOKENS, tokenizer.model_max_length))
        self.width: int = model.config.hidden_size
        self.vocabulary: int = model.get_input_embeddings().num_embeddings
        self.fingerprint = _fingerprint(model)

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        tokenized = self._tokenizer.encode_batch([_readable(text) for text in texts])
        encoded: dict[int, Encoded] = {}
        for batch in _batches([len(tokens.ids) for tokens in tokenized]):
            for index, hidden in zip(batch, self._run([tokenized[i].ids for i in batch]), strict=True):
                ids = np.array(tokenized[index].ids, dtype=np.int32)
                kept = ~np.isin(ids, self._meaningless)
                written = len(ids) - sum(tokenized[index].special_tokens_mask)
                encoded[index] = Encoded(
                    ids=ids[kept],
                    states=F.normalize(hidden, dim=-1).numpy()[kept],
                    vector=F.normalize(hidden.mean(0), dim=-1).numpy(),
                    known=int(kept.sum()) / max(written, 1),
                )
        return [encoded[index] for index in range(len(texts))]

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector for each text: [n, d]."""
        vectors = [text.vector for text in self.encode(texts)]
        return np.array(vectors, dtype=np.float32).reshape(len(texts), self.width)

    def tokenize(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(_readable(text), add_special_tokens=False).ids
        return ids

    def spell(self, ids: Sequence[int]) -> list[str]:
        """The vocabulary's entry for each token id."""
        return [self._tokenizer.id_to_token(token) for token in ids]

    def _run(self, rows: list[list[int]]) -> list[torch.Tensor]:
        longest = max(map(len, rows))
        ids = torch.tensor([row + [self._padding] * (longest - len(row)) for row in rows])
        mask = torch.arange(longest) < torch.tensor([[len(row)] for row in rows])
        with torch.inference_mode():
            output = self._model(input_ids=ids.to(self.device), attention_mask=mask.long().to(self.device))
        hidden = output.last_hidden_state.cpu()
        return [states[: len(row)] for states, row in zip(hidden, rows, strict=True)]


_loaded: dict[tuple[str, torch.device], Encoder] = {}
_loading = threading.Lock()


def load_encoder(name: str | os.PathLike[str] | None = None, device: str | torch.device = "cpu") -> Encoder:
    """The process's copy of a model or a local folder: `name`, else TRIMEMORY_ENCODER, else the default."""
    key = (os.fspath(name or os.environ.get(ENCODER_VARIABLE) or DEFAULT_ENCODER), torch.device(device))
    with _loading:
        if key not in _loaded:
            _loaded[key] = Encoder(*key)
        return _loaded[key]


def _open(name: str) -> tuple[Any, Any]:
    """Prefer the copy on disk, so that only the first use needs the network."""
    from transformers.utils import logging

    showed_progress = logging.is_progress_bar_enabled()
    try:
        logging.disable_progress_bar()
        try:
            return _read(name, local_files_only=True)
        except (OSError, ValueError):
            if Path(name).exists() or Path(name).is_absolute() or name.startswith("."):
                raise
        finally:
            if showed_progress:
                logging.enable_progress_bar()
        print(f"Downloading the encoder {name}. This happens once.", file=sys.stderr)
        return _read(name, local_files_only=False)
    except Exception as error:  # the hub, the file formats and transformers share no base class
        cause = str(error).strip().partition("\n")[0]
        raise TriMemoryError(
            f"Cannot load the encoder {name!r}: {cause}\nTo use a local copy, run "
            f"`hf download {DEFAULT_ENCODER} --local-dir FOLDER` on a machine that reaches huggingface.co, "
            f"and set {ENCODER_VARIABLE}=FOLDER."
        ) from error


def _read(name: str, *, local_files_only: bool) -> tuple[Any, Any]:
    from transformers import AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(name, local_files_only=local_files_only, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name, local_files_only=local_files_only)
    # With its files missing, a tokenizer loads all the same, and reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise OSError("its tokenizer files are missing.")
    return tokenizer, model


def _fingerprint(model: Any) -> str:
    """Identify the weights wherever they are kept. The embedding table alone tells trained encoders apart."""
    table = model.get_input_embeddings().weight
    return hashlib.sha256(table[::16].cpu().numpy().astype("<f4").tobytes()).hexdigest()[:16]


def _readable(text: str) -> str:
    """The tokenizer refuses lone surrogates."""
    return text[:_MAX_CHARACTERS].encode(errors="replace").decode()


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Group indices by length, so that little of a batch is padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > _BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
