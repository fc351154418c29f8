"""What `TriMemoryEngine` and `TRNModel` have in common: token ids in, logits and the next state out.

A model defines `_advance`, which reads one piece of input from a state. Training and reading a prompt both go
through it. Decoding takes the same weights through `decoding/`.
"""

import math
import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple, Self, TypedDict

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from langgraph_trimemory.engine.config import TRNConfig, whole_number
from langgraph_trimemory.engine.decoding.decoder import Decoder, Step
from langgraph_trimemory.engine.layers.linear import Linear, uniform
from langgraph_trimemory.engine.models import files
from langgraph_trimemory.engine.models.bare import bare
from langgraph_trimemory.engine.models.tokens import IGNORED, Ids, Sampler, as_batch
from langgraph_trimemory.engine.state import Layout, State, blank_state, check_batch, check_state
from langgraph_trimemory.errors import InvalidInputError

_PIECE = 256  # tokens read at once; bounds the working memory, and the keys that attention masks out
# Of state, decoded together on a CPU. More makes the products no faster.
_GROUP_BYTES = 512 << 20
_SUMMARY = {"resonance": "trn_state_bytes", "window": "kv_window_bytes", "archive": "retrieval_bytes"}


class Output(TypedDict):
    logits: Tensor  # [B, T, V]
    loss: Tensor | None
    gates: Tensor  # [B, T, L, 3], in the order of `PATHS`
    state: State


class PieceOutput(NamedTuple):
    hidden: Tensor  # [B, T, d]
    gates: Tensor  # [B, T, L, 3]
    state: State


class LanguageModel(nn.Module, ABC):
    def __init__(self, config: TRNConfig, generator: torch.Generator | None = None) -> None:
        if not isinstance(config, TRNConfig):
            raise InvalidInputError(
                f"config must be a TRNConfig, such as TRNConfig.toy(), not a {type(config).__name__}."
            )
        super().__init__()
        self.config = config
        self.embedding = uniform((config.vocab_size, config.d_model), 0.3, generator)
        self.norm = nn.LayerNorm(config.d_model)
        self.head = Linear(config.d_model, config.vocab_size, generator)

    def forward(self, ids: Ids, labels: Ids | None = None, state: State | None = None) -> Output:
        """Read `ids` [B, T], from `state` or from the start.

        The loss is the mean cross-entropy of `logits[:, t]` against `labels[:, t + 1]`, over the labels that are
        not -100, and 0 if there is none. The state returned is detached, so gradients stop between calls.
        """
        ids, state = self._start(ids, state)
        if labels is not None:
            labels = as_batch(labels, self.config.vocab_size, "labels").to(ids.device)
            if labels.shape != ids.shape:
                raise InvalidInputError(
                    f"labels must have the shape of ids, {list(ids.shape)}, not {list(labels.shape)}. "
                    "The model shifts them itself."
                )
        logits, gates = [], []
        for piece in self._pieces(ids, state):
            logits.append(self._logits(piece.hidden))
            gates.append(piece.gates)
            state = piece.state
        if torch.is_grad_enabled():
            state = State(state.positions, {name: tensor.detach() for name, tensor in state.tensors.items()})
        joined = torch.cat(logits, 1)
        loss = None if labels is None else _loss(joined, labels)
        return {"logits": joined, "loss": loss, "gates": torch.cat(gates, 1), "state": state}

    def generate(
        self,
        prompt: Ids,
        max_new_tokens: int = 128,
        *,
        temperature: float = 0.0,
        top_k: int | None = None,
        generator: torch.Generator | None = None,
        state: State | None = None,
    ) -> Tensor:
        """The tokens [B, max_new_tokens] that follow `prompt` [B, T]: the likeliest, unless given a temperature."""
        groups = self._generate(prompt, max_new_tokens, Sampler(temperature, top_k, generator), state)
        return torch.cat([tokens for tokens, _ in groups])

    def memory_summary(self) -> dict[str, int]:
        """The bytes of one sequence's state, which are the same after any number of tokens."""
        summary = dict.fromkeys(_SUMMARY.values(), 0)
        for name, (shape, dtype) in self._layout().items():
            summary[_SUMMARY[name.partition(".")[0]]] += math.prod(shape) * dtype.itemsize
        return summary

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the sizes, the settings and the weights to one safetensors file."""
        files.write(path, "model", self._description(), self.state_dict())

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, device: str | torch.device = "cpu") -> Self:
        description, weights = files.read(path, "model")
        if description["architecture"] != cls._ARCHITECTURE:
            found = description["architecture"]
            raise InvalidInputError(f"{os.fspath(path)} holds a {found}. Open it with {found}.load.")
        with torch.device("meta"):
            model = cls(TRNConfig(**description["config"]), **description["settings"])
        model.load_state_dict(weights, assign=True)
        return model.to(device)

    def save_state(self, state: State, path: str | os.PathLike[str]) -> None:
        """Write `state` to a safetensors file that only a model with these weights will load."""
        check_state(state, self._layout())
        files.write(path, "state", {"model": self._fingerprint(), "positions": state.positions}, state.tensors)

    def load_state(self, path: str | os.PathLike[str]) -> State:
        fingerprint = self._fingerprint()
        details, tensors = files.read(path, "state")
        if details["model"] != fingerprint:
            raise InvalidInputError(
                f"{os.fspath(path)} does not match this model: it was saved with other weights, sizes or settings. "
                "Load it into the model that wrote it, or read the tokens again."
            )
        return State(tuple(details["positions"]), tensors).to(self.embedding.device)

    _ARCHITECTURE: str

    @abstractmethod
    def _advance(
        self, x: Tensor, ids: Tensor, positions: tuple[int, ...], held: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The last layer's `x` [B·T, d] and the gates [B·T, L, 3]. Replaces the entries of `held`."""

    @abstractmethod
    def _steps(self, x: Tensor, ids: Tensor) -> list[Step]:
        """Return the layers as steps of decoding, which change `x` [B, d] in place for the tokens in `ids` [B, 1]."""

    @abstractmethod
    def _layout(self) -> Layout: ...

    def _settings(self) -> dict[str, Any]:
        """The constructor's arguments after the config."""
        return {}

    def _description(self) -> dict[str, Any]:
        settings = self._settings()
        return {"architecture": self._ARCHITECTURE, "config": asdict(self.config), "settings": settings}

    def _fingerprint(self) -> str:
        description = self._description()
        del description["config"]["max_seq_len"]  # it changes no result
        return files.digest(description, self.state_dict())

    def _resonance_layout(self) -> Layout:
        dtype = torch.promote_types(self.embedding.dtype, torch.float32).to_complex()
        return {f"resonance.{n}": ((self.config.n_oscillators,), dtype) for n in range(self.config.n_layers)}

    def _start(self, ids: Ids, state: State | None) -> tuple[Tensor, State]:
        """The caller's input, checked and on the model's device."""
        layout = self._layout()
        ids = as_batch(ids, self.config.vocab_size).to(self.embedding.device)
        if state is None:
            return ids, blank_state(layout, len(ids), ids.device)
        check_state(state, layout)
        check_batch(state, ids)
        return ids, state

    def _pieces(self, ids: Tensor, state: State) -> Iterator[PieceOutput]:
        for part in ids.split(_PIECE, 1):
            piece = self._piece(part, state)
            state = piece.state
            yield piece

    def _piece(self, ids: Tensor, state: State) -> PieceOutput:
        held = dict(state.tensors)
        x, gates = self._advance(F.embedding(ids.flatten(), self.embedding), ids, state.positions, held)
        positions = tuple(position + ids.shape[1] for position in state.positions)
        return PieceOutput(x.unflatten(0, ids.shape), gates.unflatten(0, ids.shape), State(positions, held))

    def _logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.head(self.norm(hidden.flatten(0, -2)))
        return logits.view(*hidden.shape[:-1], -1)

    @torch.no_grad()
    def _read(self, ids: Ids, state: State | None) -> PieceOutput:
        """The last piece of `ids`. It computes no logits and keeps no earlier piece, so memory stays flat."""
        return deque(bare(self)._pieces(*self._start(ids, state)), maxlen=1)[0]

    def _generate(
        self, prompt: Ids, count: int, sampler: Sampler, state: State | None
    ) -> Iterator[tuple[Tensor, Decoder]]:
        """Yield the new tokens of each group of rows, with a decoder that can give its state until the next starts."""
        count = whole_number("max_new_tokens", count, least=0)
        ids, state = self._start(prompt, state)
        groups = math.ceil(state.nbytes / _GROUP_BYTES) if ids.is_cpu else 1
        size = math.ceil(len(ids) / groups)
        decoder = None
        for start in range(0, len(ids), size):
            rows = slice(start, start + size)
            group = State(state.positions[rows], {name: tensor[rows] for name, tensor in state.tensors.items()})
            if ids.shape[1] > 1:
                group = self._read(ids[rows, :-1], group).state
            if decoder is None or decoder.rows != len(group.positions):
                decoder = Decoder(self.embedding, self._steps, self.norm, self.head, len(group.positions))
            yield decoder.continue_from(group, ids[rows, -1:], count, sampler), decoder


def _loss(logits: Tensor, labels: Tensor) -> Tensor:
    targets = F.pad(labels[:, 1:], (0, 1), value=IGNORED).flatten()
    logits = logits.flatten(0, 1).to(torch.promote_types(logits.dtype, torch.float32))
    total = F.cross_entropy(logits, targets, ignore_index=IGNORED, reduction="sum")
    return total / (targets != IGNORED).sum().clamp_min(1)
