"""One stream of tokens and its state, for callers who would rather not pass the state around."""

import os
from collections.abc import Sequence
from typing import Any

import torch

from langgraph_trimemory.engine.config import TRNConfig
from langgraph_trimemory.engine.models.language import LanguageModel
from langgraph_trimemory.engine.models.tokens import Ids, Sampler
from langgraph_trimemory.engine.models.trn import TRNModel
from langgraph_trimemory.engine.state import State, blank_state
from langgraph_trimemory.errors import InvalidInputError


class AgentMemory:
    """What one agent has read, in a fixed number of bytes. A call that fails leaves it as it was.

    `model` is a `TRNModel` or a `TriMemoryEngine`, which any number of agents may share. A config stands for an
    untrained `TRNModel` with seed 0, so that another process can load what this one saves. `device` moves the model.
    Use an agent from one thread at a time.
    """

    def __init__(self, model: TRNConfig | LanguageModel, device: str | torch.device | None = None) -> None:
        if isinstance(model, TRNConfig):
            model = TRNModel(model, seed=0)
        if not isinstance(model, LanguageModel):
            raise InvalidInputError(
                f"AgentMemory needs a TRNConfig, a TRNModel or a TriMemoryEngine, not a {type(model).__name__}."
            )
        self.model = model if device is None else model.to(device)
        self.reset()

    def reset(self) -> None:
        """Forget every token."""
        self._state = blank_state(self.model._layout(), 1, self.model.embedding.device)

    def add_tokens(self, ids: Ids) -> None:
        self._state = self.model._read(ids, self._here()).state

    def generate(
        self,
        prompt: Ids,
        max_new_tokens: int = 128,
        *,
        temperature: float = 0.0,
        top_k: int | None = None,
        generator: torch.Generator | None = None,
    ) -> list[int]:
        """Add `prompt`, then add and return the tokens that the model continues it with."""
        sampler = Sampler(temperature, top_k, generator)
        [(tokens, decoder)] = self.model._generate(prompt, max_new_tokens, sampler, self._here())
        self._state = decoder.finish()
        return tokens[0].tolist()

    @staticmethod
    def generate_batch(
        agents: Sequence["AgentMemory"],
        prompts: Ids,
        max_new_tokens: int = 128,
        *,
        temperature: float = 0.0,
        top_k: int | None = None,
        generator: torch.Generator | None = None,
    ) -> list[list[int]]:
        """`generate` for agents of one model at once. Their histories may differ in length, their prompts not."""
        if len({id(agent.model) for agent in agents}) != 1 or len(set(agents)) != len(agents):
            raise InvalidInputError("generate_batch needs one agent or more, each once, that share one model.")
        state = State.stack([agent._here() for agent in agents])
        sampler = Sampler(temperature, top_k, generator)
        tokens: list[list[int]] = []
        rows: list[State] = []
        for new, decoder in agents[0].model._generate(prompts, max_new_tokens, sampler, state):
            tokens += new.tolist()
            rows += decoder.finish().unstack()
        for agent, row in zip(agents, rows, strict=True):
            agent._state = row
        return tokens

    def get_state(self) -> dict[str, Any]:
        """The number of tokens read, as "position", and a copy of each of the state's tensors, by name."""
        tensors = {name: tensor[0].clone() for name, tensor in self._state.tensors.items()}
        return {"position": self._state.positions[0], **tensors}

    def state_size_bytes(self) -> int:
        return self._state.nbytes

    def save(self, path: str | os.PathLike[str]) -> None:
        self.model.save_state(self._state, path)

    def load(self, path: str | os.PathLike[str]) -> None:
        state = self.model.load_state(path)
        if len(state.positions) != 1:
            raise InvalidInputError(
                f"{os.fspath(path)} holds {len(state.positions)} sequences and an agent has one. "
                "Open it with the model's load_state."
            )
        self._state = state

    def _here(self) -> State:
        """The state, on whichever device the shared model has been moved to."""
        return self._state.to(self.model.embedding.device)
