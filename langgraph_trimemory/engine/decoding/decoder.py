"""Drawing tokens for some rows. One decoder serves group after group, so its memory is taken only once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn

from langgraph_trimemory.engine.decoding.affine import Affine, normalizing
from langgraph_trimemory.engine.decoding.stacks import Stack
from langgraph_trimemory.engine.layers.linear import Linear
from langgraph_trimemory.engine.state import State


class Decoder:
    """Holds a copy of the state of `rows` sequences, and the newest token of each, which that state has not read."""

    @torch.inference_mode()
    def __init__(
        self, embedding: Tensor, layers: Callable[[Tensor], Stack], norm: nn.LayerNorm, head: Linear, rows: int
    ) -> None:
        self.rows = rows
        self._embedding = embedding.detach()
        self._x = embedding.new_empty(rows, embedding.shape[1])
        self._layers = layers(self._x)
        self._norm = normalizing(norm, self._x)
        self._logits = embedding.new_empty(rows, len(embedding))
        self._head = Affine(head.weight, head.bias, self._logits)
        self._positions: list[int] = []
        self._unread = embedding.new_zeros(rows, 1, dtype=torch.long)

    def continue_from(self, state: State, newest: Tensor, count: int, choose: Callable[[Tensor], Tensor]) -> Tensor:
        """Return the tokens [B, count] that follow the state and then `newest` [B, 1]."""
        tokens = [newest[:, :0]]
        with self._running():
            self._layers.load(state)
            self._positions, self._unread = list(state.positions), newest
            for _ in range(count):
                self._read()
                self._head.apply(self._norm())
                self._unread = choose(self._logits)
                tokens.append(self._unread)
        return torch.cat(tokens, 1)

    def finish(self) -> State:
        """Read the last token that was drawn, and return the state."""
        with self._running():
            self._read()
        tensors: dict[str, Tensor] = {}
        for path in self._layers.paths:  # out here, because a tensor from inference mode cannot be trained on
            tensors |= path.tensors()
        return State(tuple(self._positions), tensors)

    def _read(self) -> None:
        torch.index_select(self._embedding, 0, self._unread[:, 0], out=self._x)
        self._layers.advance(self._unread, self._positions)
        self._positions = [position + 1 for position in self._positions]

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Compute with no gradients, and in the model's own precision, which is that of the buffers."""
        device = self._x.device.type
        uncast = torch.autocast(device, enabled=False) if torch.amp.is_autocast_available(device) else nullcontext()
        with torch.inference_mode(), uncast:
            yield
