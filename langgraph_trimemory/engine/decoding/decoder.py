"""Drawing tokens for some rows. One decoder serves group after group, so its memory is taken only once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Protocol

import torch
from torch import Tensor, nn

from langgraph_trimemory.engine.decoding.calls import linear_into, norm_of
from langgraph_trimemory.engine.layers.linear import Linear
from langgraph_trimemory.engine.state import State


class Step(Protocol):
    """A part of a model that works on the decoder's buffers, and holds its own part of the state."""

    def load(self, state: State) -> None:
        """Copy its part of the state."""

    def advance(self) -> None:
        """Take in one token of each row."""

    def tensors(self) -> dict[str, Tensor]:
        """Return a copy of its part of the state."""


StepsOf = Callable[[Tensor, Tensor], list[Step]]  # given the buffers `x` [B, d] and `ids` [B, 1]


class Decoder:
    """Holds a copy of the state of `rows` sequences, and the newest token of each, which that state has not read."""

    @torch.inference_mode()
    def __init__(self, embedding: Tensor, steps_of: StepsOf, norm: nn.LayerNorm, head: Linear, rows: int) -> None:
        self.rows = rows
        self._embedding = embedding.detach()
        self._x = embedding.new_empty(rows, embedding.shape[1])
        self._unread = embedding.new_zeros(rows, 1, dtype=torch.long)
        self._unread_ids = self._unread[:, 0]
        self._steps = steps_of(self._x, self._unread)
        self._norm = norm_of(norm, self._x)
        self._logits = embedding.new_empty(rows, len(embedding))
        self._head = linear_into(head, self._logits)
        self._positions: list[int] = []

    def continue_from(self, state: State, newest: Tensor, count: int, choose: Callable[[Tensor], Tensor]) -> Tensor:
        """Return the tokens [B, count] that follow the state and then `newest` [B, 1]."""
        tokens = [newest[:, :0]]
        with self._running():
            for step in self._steps:
                step.load(state)
            self._positions = list(state.positions)
            self._unread.copy_(newest)
            for _ in range(count):
                self._read()
                self._head(self._norm())
                tokens.append(choose(self._logits))
                self._unread.copy_(tokens[-1])
        return torch.cat(tokens, 1)

    def finish(self) -> State:
        """Read the last token that was drawn, and return the state."""
        with self._running():
            self._read()
        tensors: dict[str, Tensor] = {}
        for step in self._steps:  # out here, because a tensor from inference mode cannot be trained on
            tensors |= step.tensors()
        return State(tuple(self._positions), tensors)

    def _read(self) -> None:
        torch.index_select(self._embedding, 0, self._unread_ids, out=self._x)
        for step in self._steps:
            step.advance()
        self._positions = [position + 1 for position in self._positions]

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Compute with no gradients, and in the model's own precision, which is that of the buffers."""
        device = self._x.device.type
        uncast = torch.autocast(device, enabled=False) if torch.amp.is_autocast_available(device) else nullcontext()
        with torch.inference_mode(), uncast:
            yield
