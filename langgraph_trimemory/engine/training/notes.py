"""Trains the head that finds notes, on the model-written sentences in `note_sentences/`.

Each file is one label. Every sentence is learned twice: read alone, and read among others, as it stands in the
stored chunks of a message.
"""

import random
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from langgraph_trimemory.search.chunks import Chunk, token_ids, token_signs, tokens_within
from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.search.note_head import GRAM_BUCKETS, KIND_OF_LABEL, KINDS, LABELS, NoteHead, gram_keys

_HIDDEN = 128
_EPOCHS, _BATCH, _LEARNING_RATE, _WEIGHT_DECAY, _DROPOUT = 10, 64, 5e-3, 0.1, 0.3
_SIGN_SCALE, _GRAM_SCALE = 0.25, 8.0  # so that one learning rate suits both inputs
_ENCODED_AT_ONCE = 256


class Sentence(NamedTuple):
    text: str
    label: int  # in LABELS


class Example(NamedTuple):
    tokens: Chunk
    label: int


class TrainedHead(nn.Module):
    """`search.note_head.NoteHead` in torch, with dropout."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, _HIDDEN)
        self.labels = nn.Linear(3 * _HIDDEN, len(LABELS))
        self.grams = nn.Parameter(torch.zeros(GRAM_BUCKETS, len(KINDS)))

    def forward(self, sentences: Sequence[Chunk]) -> Tensor:
        """The logits [n, labels]."""
        lengths = [sentence.length for sentence in sentences]
        signs = torch.from_numpy(token_signs(sentences, self.hidden.in_features))
        hidden = pad_sequence(list(F.relu(self.hidden(_SIGN_SCALE * signs)).split(lengths)), batch_first=True)
        pooled = torch.cat([hidden.sum(1) / torch.tensor(lengths)[:, None], hidden.amax(1), hidden[:, 0]], 1)

        keys = [torch.from_numpy(gram_keys(token_ids([sentence]))) for sentence in sentences]
        counts = torch.tensor(list(map(len, keys)))
        grams = F.dropout(self.grams[torch.cat(keys)], _DROPOUT, self.training)
        by_grams = torch.zeros(len(keys), len(KINDS)).index_add(0, torch.repeat_interleave(counts), grams)
        by_grams = _GRAM_SCALE * by_grams / counts[:, None].sqrt()
        logits: Tensor = self.labels(F.dropout(pooled, _DROPOUT, self.training))
        return logits + by_grams[:, KIND_OF_LABEL]

    def served(self) -> NoteHead:
        weights = [
            _SIGN_SCALE * self.hidden.weight,
            self.hidden.bias,
            self.labels.weight,
            self.labels.bias,
            _GRAM_SCALE * self.grams,
        ]
        return NoteHead(*(weight.detach().numpy() for weight in weights))


def read_sentences() -> list[Sentence]:
    sentences = []
    for label, (kind, subject) in enumerate(LABELS):
        file = Path(__file__).with_name("note_sentences") / f"{kind}_{subject}.txt"
        sentences += [Sentence(line, label) for line in file.read_text(encoding="utf-8").splitlines()]
    return sentences


def encode_examples(
    encoder: Encoder, sentences: Sequence[Sentence], seed: int, track: Callable[[range], Iterable[int]] = iter
) -> list[Example]:
    """Each sentence that the encoder can read: alone, and then among others."""
    chance = random.Random(seed)
    neighbours = [_ended(each.text) for each in sentences if each.text.isascii() and KIND_OF_LABEL[each.label] == 0]
    examples = []
    for start in track(range(0, len(sentences), _ENCODED_AT_ONCE)):
        batch, texts, spans = sentences[start : start + _ENCODED_AT_ONCE], [], []
        for sentence in batch:
            before, after = chance.choice([(0, 1), (1, 0), (1, 1), (2, 0), (0, 2)])
            opening = "".join(f"{text} " for text in chance.sample(neighbours, before))
            ended = _ended(sentence.text)
            texts += [sentence.text, " ".join([opening + ended, *chance.sample(neighbours, after)])]
            spans += [(0, len(sentence.text)), (len(opening), len(opening) + len(ended))]
        for number, (text, span, encoded) in enumerate(zip(texts, spans, encoder.encode(texts), strict=True)):
            [tokens] = tokens_within(encoder, text, Chunk.pack(encoded), [span])
            if tokens.length and encoded.known > 0.8:
                examples.append(Example(tokens, batch[number // 2].label))
    return examples


def train_head(examples: Sequence[Example], width: int, seed: int) -> TrainedHead:
    """The loss is on the label, and again on its kind, which is what matters most."""
    kinds, chance = torch.from_numpy(KIND_OF_LABEL), random.Random(seed)
    steps = _EPOCHS * len(examples) // _BATCH
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        head = TrainedHead(width)
        optimiser = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=steps)
        for _ in range(steps):
            batch = chance.sample(examples, _BATCH)
            labels = torch.tensor([example.label for example in batch])
            logits = head([example.tokens for example in batch])
            by_kind = torch.zeros(_BATCH, len(KINDS)).index_add(1, kinds, logits.softmax(1))
            loss = F.cross_entropy(logits, labels) + F.nll_loss((by_kind + 1e-8).log(), kinds[labels])
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
    return head.eval()


def _ended(sentence: str) -> str:
    return sentence if sentence[-1] in ".?!。？！" else f"{sentence}."
