"""Trains the heads that read notes, on the examples of `note_examples.py`.

Every sentence is learned as it reads alone. Some are learned again among others, as they stand in the stored chunks of
a message.
"""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from langgraph_trimemory.engine.training.note_examples import (
    Sentence,
    pair_examples,
    sentence_examples,
    trade_sentences,
)
from langgraph_trimemory.engine.training.pairs import train_pair_head
from langgraph_trimemory.search.chunks import Chunk, mean_signs, token_ids, token_signs, tokens_within
from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.search.gate import Gate
from langgraph_trimemory.search.note_head import GRAM_BUCKETS, KIND_OF_LABEL, KINDS, LABELS, SPANS, NoteHead, gram_keys
from langgraph_trimemory.search.vectors import Floats, unit

Track = Callable[[range], Iterable[int]]  # shows the progress through some batches

_HIDDEN = 128
_EPOCHS, _BATCH, _LEARNING_RATE, _WEIGHT_DECAY, _SMOOTHING = 8, 96, 4e-3, 0.1, 0.03
_DROPOUT, _SIGN_DROPOUT, _TOKEN_DROPOUT = 0.3, 0.35, 0.1
_SIGN_SCALE, _GRAM_SCALE = 0.25, 5.0  # so that one learning rate suits both inputs
_ENCODED_AT_ONCE = 256
_AMONG_OTHERS, _IN_A_MESSAGE = 0.3, 3  # the share of sentences that are also read in a message, and its sentences
_LENGTH_JITTER = 6  # tokens by which the sentences of a batch may differ
_TRADE_DECAY = 2e-5
_READABLE = 0.8
_LABEL_NAMES = [f"{kind}_{subject}" for kind, subject in LABELS]


class Example(NamedTuple):
    """An encoded sentence, with its places in LABELS and SPANS."""

    tokens: Chunk
    label: int
    span: int


class TrainedHead(nn.Module):
    """`search.note_head.NoteHead` in torch, with dropout."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, _HIDDEN)
        self.context = nn.Linear(3 * _HIDDEN, _HIDDEN)
        self.labels = nn.Linear(3 * _HIDDEN, len(LABELS))
        self.spans = nn.Linear(3 * _HIDDEN, len(SPANS))
        self.grams = nn.Parameter(torch.zeros(GRAM_BUCKETS, len(KINDS)))

    def forward(self, sentences: Sequence[Chunk]) -> tuple[Tensor, Tensor]:
        """Return the logits of the labels [n, labels] and of the spans [n, spans]."""
        flat = torch.from_numpy(token_signs(sentences, self.hidden.in_features))
        signs = pad_sequence(list(flat.split([sentence.length for sentence in sentences])), batch_first=True)
        is_token = signs[:, :, :1].abs()  # [n, t, 1]; 0 at the padding
        # Whole dimensions and whole tokens are dropped, or the head learns the subjects of its text by heart.
        signs = signs * F.dropout(torch.ones_like(signs[:, :1]), _SIGN_DROPOUT, self.training)
        hidden = F.relu(self.hidden(_SIGN_SCALE * signs)) * F.dropout(is_token, _TOKEN_DROPOUT, self.training)
        padded = F.pad(hidden, (0, 0, 1, 1))
        hidden = hidden + F.relu(self.context(torch.cat([padded[:, :-2], hidden, padded[:, 2:]], 2))) * is_token
        pooled = torch.cat([hidden.sum(1) / is_token.sum(1), hidden.amax(1), hidden[:, 0]], 1)
        pooled = F.dropout(pooled, _DROPOUT, self.training)

        keys = [torch.from_numpy(gram_keys(token_ids([sentence]))) for sentence in sentences]
        counts = torch.tensor(list(map(len, keys)))
        grams = F.dropout(self.grams[torch.cat(keys)], _DROPOUT, self.training)
        by_grams = torch.zeros(len(keys), len(KINDS)).index_add(0, torch.repeat_interleave(counts), grams)
        by_grams = _GRAM_SCALE * by_grams / counts[:, None].sqrt()
        return self.labels(pooled) + by_grams[:, KIND_OF_LABEL], self.spans(pooled)

    def served(self) -> NoteHead:
        """Return the head in numpy, with the scales folded into its weights."""
        weights = [_SIGN_SCALE * self.hidden.weight, self.hidden.bias]
        for layer in (self.context, self.labels, self.spans):
            weights += [layer.weight, layer.bias]
        return NoteHead(*(weight.detach().numpy() for weight in (*weights, _GRAM_SCALE * self.grams)))


def with_heads(gate: Gate, encoder: Encoder, seed: int, track: Track = iter) -> Gate:
    """Return the gate with a head that reads a sentence, one that compares two, and one that tells trades apart."""
    sentences, pairs = sentence_examples(seed), pair_examples(seed)
    texts = [sentence.text for sentence in sentences]
    for theirs in pairs.values():
        texts += [sentence.text for pair in theirs for sentence in (pair.earlier, pair.later)]
    tokens = encode_readable(encoder, texts, track)
    examples = alone(sentences, tokens) + _among_others(encoder, sentences, seed, track)
    notes = train_head(examples, encoder.width, seed).served()
    pair_head = train_pair_head(pairs, tokens, notes, seed).served()
    return replace(gate, notes=notes, pairs=pair_head, trades=train_trades(tokens, encoder.width))


def encode_readable(encoder: Encoder, texts: Sequence[str], track: Track = iter) -> dict[str, Chunk]:
    """Return the tokens of each text that the encoder can read."""
    distinct, tokens = sorted(dict.fromkeys(texts), key=len), {}
    for start in track(range(0, len(distinct), _ENCODED_AT_ONCE)):
        batch = distinct[start : start + _ENCODED_AT_ONCE]
        for text, encoded in zip(batch, encoder.encode(batch), strict=True):
            if len(encoded.ids) and encoded.known > _READABLE:
                tokens[text] = Chunk.pack(encoded)
    return tokens


def alone(sentences: Sequence[Sentence], tokens: Mapping[str, Chunk]) -> list[Example]:
    """Return an example for each sentence that has tokens."""
    return [_example(sentence, tokens[sentence.text]) for sentence in sentences if sentence.text in tokens]


def train_head(examples: Sequence[Example], width: int, seed: int) -> TrainedHead:
    """Train on the label, again on its kind, which is what matters most, and for a note on its span."""
    kinds, batches = torch.from_numpy(KIND_OF_LABEL), _batches(examples, random.Random(seed))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        head = TrainedHead(width)
        optimiser = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=len(batches))
        for batch in batches:
            labels = torch.tensor([example.label for example in batch])
            spans = torch.tensor([example.span for example in batch])
            label_logits, span_logits = head([example.tokens for example in batch])
            by_kind = torch.zeros(len(batch), len(KINDS)).index_add(1, kinds, label_logits.softmax(1))
            loss = F.cross_entropy(label_logits, labels, label_smoothing=_SMOOTHING)
            loss += F.nll_loss((by_kind + 1e-8).log(), kinds[labels])
            loss += (F.cross_entropy(span_logits, spans, reduction="none") * (kinds[labels] > 0)).mean()
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
    return head.eval()


def train_trades(tokens: Mapping[str, Chunk], width: int) -> Floats:
    """Return the weights [1 + trades, d] of a logistic regression from a sentence's vector to its trade, or to none."""
    by_trade = [[tokens[text] for text in texts if text in tokens] for texts in trade_sentences()]
    vectors = torch.from_numpy(unit(mean_signs([chunk for chunks in by_trade for chunk in chunks], width)))
    counts = torch.tensor(list(map(len, by_trade)))
    trades, weight = torch.repeat_interleave(counts), torch.zeros(len(counts), width, requires_grad=True)
    optimiser = torch.optim.LBFGS([weight], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = F.cross_entropy(vectors @ weight.T, trades, 1 / counts.sqrt()) + _TRADE_DECAY * weight.square().sum()
        torch.autograd.backward(total)
        return total

    optimiser.step(loss)
    return weight.detach().numpy()


def _among_others(encoder: Encoder, sentences: Sequence[Sentence], seed: int, track: Track) -> list[Example]:
    """Join some sentences into messages at random, and return each with the tokens that it has there."""
    whole = [sentence for sentence in sentences if sentence.text.isascii() and sentence.text[-1] in ".?!"]
    chosen = random.Random(seed).sample(whole, int(_AMONG_OTHERS * len(whole)))
    groups = [chosen[start : start + _IN_A_MESSAGE] for start in range(0, len(chosen), _IN_A_MESSAGE)]
    messages = [" ".join(sentence.text for sentence in group) for group in groups]
    tokens, examples = encode_readable(encoder, messages, track), []
    for group, message in zip(groups, messages, strict=True):
        if message not in tokens:
            continue
        spans, start = [], 0
        for sentence in group:
            spans.append((start, start + len(sentence.text)))
            start += len(sentence.text) + 1
        for sentence, theirs in zip(group, tokens_within(encoder, message, tokens[message], spans), strict=True):
            if theirs.length:
                examples.append(_example(sentence, theirs))
    return examples


def _example(sentence: Sentence, tokens: Chunk) -> Example:
    return Example(tokens, _LABEL_NAMES.index(sentence.label), SPANS.index(sentence.span))


def _batches(examples: Sequence[Example], chance: random.Random) -> list[Sequence[Example]]:
    """Return the batches of every epoch. Each has sentences of about one length, so that little of it is padding."""
    batches: list[Sequence[Example]] = []
    for _ in range(_EPOCHS):
        ordered = sorted(examples, key=lambda example: example.tokens.length + _LENGTH_JITTER * chance.random())
        epoch = [ordered[start : start + _BATCH] for start in range(0, len(ordered), _BATCH)]
        chance.shuffle(epoch)
        batches += epoch
    return batches
