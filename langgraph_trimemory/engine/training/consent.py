"""Trains the head that reads consent: `python -m langgraph_trimemory.engine.training.consent [ENCODER]`.

The model-written text is in `consent_answers/`. `yes.txt` and `no.txt` are whole answers to the offer of a refund, and
`harmless.txt` and `reservations.txt` are remarks that may follow a yes. Joining them teaches that one reservation
anywhere undoes a yes. Several small heads are trained apart and averaged, which steadies the rare high score for a no.
"""

import random
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from langgraph_trimemory.engine.torch_encoder import load_torch_encoder
from langgraph_trimemory.search.consent_head import ConsentHead, bare_words, save_consent_head, with_neighbours
from langgraph_trimemory.search.encoder import Encoded, Encoder
from langgraph_trimemory.search.note_head import GRAM_BUCKETS, gram_keys

_OPENINGS = ("yes", "yes please", "yeah", "yep", "sure", "go ahead", "please do", "absolutely", "that's right")
_JOINED = 4000  # answers of each of three kinds
_HEADS, _HIDDEN = 4, 96
_EPOCHS, _BATCH, _LEARNING_RATE, _WEIGHT_DECAY = 8, 64, 4e-3, 0.05
_STATE_DROPOUT, _POOLED_DROPOUT, _GRAM_DROPOUT = 0.15, 0.2, 0.3


class Example(NamedTuple):
    """An answer as the encoder read it."""

    tokens: Encoded
    consents: bool


class TrainedHead(nn.Module):
    """`search.consent_head.ConsentHead` in torch, with dropout."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(3 * width, _HIDDEN)
        self.logit = nn.Linear(2 * _HIDDEN, 1)
        self.grams = nn.Parameter(torch.zeros(GRAM_BUCKETS))

    def forward(self, answers: Sequence[Encoded]) -> Tensor:
        """Return the logits [n]."""
        lengths = torch.tensor([len(answer.ids) for answer in answers])
        states = torch.from_numpy(np.concatenate([with_neighbours(answer.states) for answer in answers]))  # [t, 3d]
        hidden = F.relu(self.hidden(F.dropout(states, _STATE_DROPOUT, self.training)))
        pooled = torch.cat([torch.segment_reduce(hidden, way, lengths=lengths) for way in ("max", "mean")], dim=1)

        keys = [gram_keys(answer.ids) for answer in answers]
        grams = F.dropout(self.grams[torch.from_numpy(np.concatenate(keys))], _GRAM_DROPOUT, self.training)
        by_grams = torch.segment_reduce(grams, "sum", lengths=torch.tensor(list(map(len, keys))))
        logits: Tensor = self.logit(F.dropout(pooled, _POOLED_DROPOUT, self.training))[:, 0]
        return logits + by_grams


def make_examples(encoder: Encoder, chance: random.Random) -> list[Example]:
    """Return the answers as they were written, and more that are joined from them."""
    yes, no, harmless, reservations = map(_lines, ("yes", "no", "harmless", "reservations"))
    consenting = [*yes, *(f"{chance.choice(_OPENINGS)} {remark}" for remark in harmless)]
    refusing = [*no, *(f"{chance.choice(_OPENINGS)} {remark}" for remark in reservations)]
    refusing += [*reservations]
    for _ in range(_JOINED):
        consenting.append(f"{chance.choice(yes)} {chance.choice(harmless)}")
        refusing.append(f"{chance.choice(yes)} {chance.choice(reservations)}")
        if chance.random() < 0.5:
            refusing.append(f"{chance.choice(no)} {chance.choice(harmless)}")
    encoded = encoder.encode([bare_words(text) for text in (*consenting, *refusing)])
    return [Example(tokens, number < len(consenting)) for number, tokens in enumerate(encoded)]


def train_head(examples: Sequence[Example], width: int, chance: random.Random) -> TrainedHead:
    head, steps = TrainedHead(width), _EPOCHS * len(examples) // _BATCH
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=steps)
    for _ in range(steps):
        batch = chance.sample(examples, _BATCH)
        labels = torch.tensor([float(example.consents) for example in batch])
        loss = F.binary_cross_entropy_with_logits(head([example.tokens for example in batch]), labels)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
    return head.eval()


def averaged(heads: Sequence[TrainedHead]) -> ConsentHead:
    """Return one head whose logit is the mean of theirs: their hidden units stand side by side."""
    weights = [
        torch.cat([head.hidden.weight for head in heads]),
        torch.cat([head.hidden.bias for head in heads]),
        torch.cat([head.logit.weight.view(2, -1) for head in heads], dim=1) / len(heads),
        torch.stack([head.logit.bias for head in heads]).mean(0),
        torch.stack([head.grams for head in heads]).mean(0),
    ]
    return ConsentHead._make(weight.detach().numpy() for weight in weights)


def _lines(name: str) -> list[str]:
    return (Path(__file__).with_name("consent_answers") / f"{name}.txt").read_text(encoding="utf-8").splitlines()


def main(encoder_name: str | None = None) -> None:
    encoder, chance = load_torch_encoder(encoder_name), random.Random(0)
    torch.manual_seed(0)
    examples = make_examples(encoder, chance)
    heads = [train_head(examples, encoder.width, chance) for _ in range(_HEADS)]
    print(f"Wrote {save_consent_head(averaged(heads), encoder)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
