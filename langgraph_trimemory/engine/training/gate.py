"""Trains the chat gate for an encoder, on messages generated from `gate_phrases.yaml`, and on `note_sentences/`.

A message has one label, and the loss is on the mean of its tokens' weights, which is what a search uses.
"""

import random
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
import yaml
from torch import Tensor
from torch.nn import functional as F

from langgraph_trimemory.engine.layers.gate import Gate
from langgraph_trimemory.engine.training.note_examples import general_sentences
from langgraph_trimemory.search import gate as served
from langgraph_trimemory.search.chunks import Chunk, mean_signs, token_counts, token_signs
from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.search.gate import PATHS

_TARGETS = {
    "kv": (1.0, 0.0, 0.0),
    "mixed": (0.5, 0.0, 0.5),
    "trn": (0.0, 1.0, 0.0),
    "course": (0.0, 0.5, 0.5),
    "ret": (0.0, 0.0, 1.0),
}
_HELD_OUT = 0.15  # of the phrases, with every message made from them
_WEIGHT_DECAY = 0.002
_KV_WEIGHT = 1.6  # of a follow-up in the loss: there are fewer ways to name nothing than to name something
_COMMONPLACE = 4  # directions
_VARIANTS, _OPEN_VARIANTS = 12, 120  # messages from a phrase with slots, and from one that takes any word
_NAME_A_SUBJECT = ("none_task", "none_question", "none_passing", "preference_any")
_SELF_CONTAINED = 35  # characters
_NUDGE = 22
_BATCH = 256
_ALL_PATHS = torch.ones(len(PATHS), dtype=torch.bool)


class Example(NamedTuple):
    text: str
    label: str
    held_out: bool


def generate_examples(encoder: Encoder, seed: int) -> list[Example]:
    phrases: dict[str, Any] = yaml.safe_load(Path(__file__).with_name("gate_phrases.yaml").read_bytes())
    slots = {name: _split(values) for name, values in phrases["slots"].items()}
    slots["word"] = _words(encoder)
    openers = _split(phrases["openers"])
    chance = random.Random(seed)
    examples = []
    for label in _TARGETS:
        for phrase in _split(phrases[label]):
            held_out = chance.random() < _HELD_OUT
            for _ in range(_OPEN_VARIANTS if "{word}" in phrase else _VARIANTS if "{" in phrase else _VARIANTS // 2):
                text = re.sub(r"\{(\w+)\}", lambda slot: chance.choice(slots[slot[1]]), phrase)
                if text.isascii() and chance.random() < 0.3:
                    text = f"{chance.choice(openers)} {text}"
                if chance.random() < 0.25:
                    text = text.lower().rstrip("?.!？。") or text
                examples.append(Example(text, label, held_out))
    for sentence in general_sentences():  # they are longer and less regular than the phrases
        if sentence.label in _NAME_A_SUBJECT and len(sentence.text) > _SELF_CONTAINED:
            examples.append(Example(sentence.text, "ret", chance.random() < _HELD_OUT))
        elif sentence.label == "none_chat" and len(sentence.text) < _NUDGE:
            examples.append(Example(sentence.text, "kv", chance.random() < _HELD_OUT))
    return list(dict.fromkeys(examples))


def train_gate(
    encoder: Encoder,
    examples: Sequence[Example],
    track: Callable[[range], Iterable[int]] = iter,
) -> tuple[served.Gate, dict[str, float]]:
    """A gate trained on all the examples.

    With it comes, for each path, the weight that a gate trained without the held-out phrases gives it on its own.
    """
    chunks = [
        Chunk.pack(encoded)
        for start in track(range(0, len(examples), _BATCH))
        for encoded in encoder.encode([example.text for example in examples[start : start + _BATCH]])
    ]
    read = [(example, chunk) for example, chunk in zip(examples, chunks, strict=True) if chunk.length]
    trial = _fit([pair for pair in read if not pair[0].held_out], encoder.width)
    report = {}
    for index, name in enumerate(PATHS):
        unseen = [chunk for example, chunk in read if example.held_out and example.label == name]
        weights = _mean_weights(trial, *_tokens(unseen, encoder.width))
        report[name] = float(weights[:, index].mean())
    vectors = F.normalize(torch.from_numpy(mean_signs([chunk for _, chunk in read], encoder.width)), dim=-1)
    commonplace = torch.linalg.svd(vectors, full_matrices=False).Vh[:_COMMONPLACE]
    linear = _fit(read, encoder.width).linear
    return served.Gate(linear.weight.numpy(), linear.bias.numpy(), commonplace.numpy()), report


def _words(encoder: Encoder) -> list[str]:
    """Whole words in Latin letters, but not the commonest, which come first and name nothing."""
    entries = encoder.spell(range(encoder.vocabulary))
    marked = [entry[1:] for entry in entries if entry[:1] in ("▁", "Ġ")]  # some tokenizers mark a word's start
    return [word for word in marked or entries if re.fullmatch("[a-z]{4,}", word)][500:12_000]


def _split(phrases: str) -> list[str]:
    return [phrase.strip() for phrase in phrases.split("|")]


def _tokens(chunks: Sequence[Chunk], width: int) -> tuple[Tensor, Tensor]:
    """The chunks' tokens end to end [t, d], and the index of each one's chunk [t]."""
    owners = torch.repeat_interleave(torch.from_numpy(token_counts(chunks)))
    return torch.from_numpy(token_signs(chunks, width)), owners


def _mean_weights(gate: Gate, signs: Tensor, owners: Tensor) -> Tensor:
    lengths = owners.bincount()
    sums = torch.zeros(len(lengths), len(PATHS)).index_add(0, owners, gate(signs, _ALL_PATHS))
    return sums / lengths[:, None]


def _fit(pairs: Sequence[tuple[Example, Chunk]], width: int) -> Gate:
    """Full batches from a start at zero: nothing here is random."""
    chunks = [chunk for _, chunk in pairs]
    signs, owners = _tokens(chunks, width)
    targets = torch.tensor([_TARGETS[example.label] for example, _ in pairs])
    weights = torch.tensor([_KV_WEIGHT if example.label == "kv" else 1.0 for example, _ in pairs])
    gate = Gate(width)
    for parameter in gate.parameters():
        torch.nn.init.zeros_(parameter)
    optimiser = torch.optim.LBFGS(gate.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        surprise = (
            -(targets * _mean_weights(gate, signs, owners).clamp(min=1e-9).log()).sum(1) @ weights / weights.sum()
        )
        total = surprise + _WEIGHT_DECAY * gate.linear.weight.square().sum()
        torch.autograd.backward(total)
        return total

    optimiser.step(loss)
    return gate.requires_grad_(False)
