"""All that a language model remembers of the tokens it has read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from langgraph_trimemory.errors import InvalidInputError

Layout = dict[str, tuple[tuple[int, ...], torch.dtype]]  # each tensor's shape for one sequence, and its type


@dataclass(frozen=True, eq=False, repr=False)
class State:
    """A value of fixed size. No model changes one, so it can be continued many times, by many threads."""

    positions: tuple[int, ...]  # how many tokens each row has read
    tensors: dict[str, Tensor]  # rows first

    def __repr__(self) -> str:
        return f"State(positions={self.positions}, nbytes={self.nbytes})"

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.tensors.values())

    @classmethod
    def stack(cls, states: Sequence[Self]) -> Self:
        """One batch from states of one model. Their histories may differ in length."""
        if not states or any(layout_of(state) != layout_of(states[0]) for state in states):
            raise InvalidInputError("State.stack needs one state or more, all from the same model.")
        tensors = {name: torch.cat([state.tensors[name] for state in states]) for name in states[0].tensors}
        return cls(tuple(position for state in states for position in state.positions), tensors)

    def unstack(self) -> list[Self]:
        """Each row as a state that shares no memory with the others."""
        return [
            type(self)((position,), {name: rows[row : row + 1].clone() for name, rows in self.tensors.items()})
            for row, position in enumerate(self.positions)
        ]

    def to(self, device: str | torch.device) -> Self:
        return type(self)(self.positions, {name: tensor.to(device) for name, tensor in self.tensors.items()})


def layout_of(state: State) -> Layout:
    return {name: (tensor.shape[1:], tensor.dtype) for name, tensor in state.tensors.items()}


def blank_state(layout: Layout, batch: int, device: torch.device) -> State:
    tensors = {name: torch.zeros(batch, *shape, dtype=dtype, device=device) for name, (shape, dtype) in layout.items()}
    return State((0,) * batch, tensors)


def check_state(state: object, layout: Layout) -> None:
    if not isinstance(state, State):
        raise InvalidInputError(
            f'state must be the "state" of an earlier output, or None, not a {type(state).__name__}.'
        )
    if layout_of(state) != layout:
        raise InvalidInputError(
            "The state comes from a model of other sizes, paths or precision. Continue it with that model, or "
            "start again with state=None."
        )


def check_batch(state: State, ids: Tensor) -> None:
    batch, device = len(ids), ids.device
    if len(state.positions) != batch:
        raise InvalidInputError(
            f"The state holds {len(state.positions)} sequences but the batch has {batch}. Pass one row for each."
        )
    if (found := next(iter(state.tensors.values())).device) != device:
        raise InvalidInputError(f"The state is on {found} and the model on {device}. Use state.to('{device}').")
