"""Trains the head that compares two notes, on the pairs of `note_examples.py`."""

import random
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from langgraph_trimemory.engine.training.note_examples import Pair
from langgraph_trimemory.search.chunks import Chunk, token_signs
from langgraph_trimemory.search.note_head import LABELS, NoteHead
from langgraph_trimemory.search.pair_head import BY_MEANING, CUES, RELATIONS, VIEWS, PairHead, hashed_words

_TOKEN_HIDDEN, _HIDDEN = 48, 64
_STEPS, _LEARNING_RATE, _WEIGHT_DECAY, _DROPOUT = 9000, 6e-3, 0.1, 0.3
# So many pairs of each set make a batch, or the generated ones would swamp the written.
_BATCH = {"blocks": 36, "attributes": 40, "naming": 20, "orders": 16}
_SIGN_SCALE, _COSINE_SCALE = 0.1, 4.0  # so that one learning rate suits all inputs


class TrainedPairHead(nn.Module):
    """`search.pair_head.PairHead` in torch, with dropout."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.tokens = nn.Linear(width, _TOKEN_HIDDEN)
        self.scores = nn.Linear(2 * _TOKEN_HIDDEN, VIEWS + CUES)
        self.hidden = nn.Linear(VIEWS + 1 + CUES + 2 * (CUES + len(LABELS)), _HIDDEN)
        self.relations = nn.Linear(_HIDDEN, len(RELATIONS))

    def forward(self, earlier: Sequence[Chunk], later: Sequence[Chunk], labels: Tensor) -> Tensor:
        """Return the logits [n, relations]. `labels` [2, n, labels] are those of the earlier and of the later."""
        (first_views, first_cues), (second_views, second_cues) = self._traits(earlier), self._traits(later)
        cosines = _COSINE_SCALE * ((first_views * second_views).sum(2) - 0.5)
        same_label = (labels[0] * labels[1]).sum(1, keepdim=True)
        features = torch.cat(
            [cosines, same_label, first_cues * second_cues, first_cues, labels[0], second_cues, labels[1]], 1
        )
        logits: Tensor = self.relations(F.relu(self.hidden(features)))
        return logits

    def served(self) -> PairHead:
        """Return the head in numpy, with the scales folded into its weights."""
        hidden = self.hidden.weight.detach().clone()
        hidden[:, :VIEWS] *= _COSINE_SCALE
        weights = [
            _SIGN_SCALE * self.tokens.weight,
            self.tokens.bias,
            self.scores.weight,
            self.scores.bias,
            hidden,
            self.hidden.bias - 0.5 * hidden[:, :VIEWS].sum(1),
            self.relations.weight,
            self.relations.bias,
        ]
        return PairHead(*(weight.detach().numpy() for weight in weights))

    def _traits(self, sentences: Sequence[Chunk]) -> tuple[Tensor, Tensor]:
        """Return the views [n, VIEWS, d] and the cues [n, CUES]."""
        width, lengths = self.tokens.in_features, [sentence.length for sentence in sentences]
        signs, words = (
            pad_sequence(list(torch.from_numpy(read(sentences, width)).split(lengths)), batch_first=True)
            for read in (token_signs, hashed_words)
        )
        kept = F.dropout(torch.ones(len(sentences), 1, signs.shape[2]), _DROPOUT, self.training)
        is_padding = signs[:, :, :1] == 0
        tokens = F.relu(self.tokens(_SIGN_SCALE * kept * signs)).masked_fill(is_padding, 0)
        tokens = torch.cat([tokens, tokens.amax(1, keepdim=True).expand_as(tokens)], 2)
        scores = torch.tanh(self.scores(tokens)).masked_fill(is_padding, -1)  # the padding counts for nothing
        weights = (1 + scores[:, :, :VIEWS]).transpose(1, 2)
        views = torch.cat([weights[:, :BY_MEANING] @ signs, weights[:, BY_MEANING:] @ words], 1)
        return F.normalize(views, dim=2), scores[:, :, VIEWS:].amax(1)


def train_pair_head(
    pairs: Mapping[str, Sequence[Pair]], tokens: Mapping[str, Chunk], notes: NoteHead, seed: int, steps: int = _STEPS
) -> TrainedPairHead:
    """Train on each set of pairs. `tokens` has each sentence that the encoder can read, and `notes` labels them."""
    chance, readable = random.Random(seed), {}
    for name, theirs in pairs.items():
        readable[name] = [pair for pair in theirs if pair.earlier.text in tokens and pair.later.text in tokens]
    texts = {sentence.text for theirs in readable.values() for pair in theirs for sentence in pair[:2]}
    labels = {text: torch.from_numpy(notes([tokens[text]]).labels[0]) for text in texts}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        head = TrainedPairHead(notes.hidden_weight.shape[1])
        optimiser = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=steps)
        for _ in range(steps):
            batch = [pair for name, theirs in readable.items() for pair in chance.choices(theirs, k=_BATCH[name])]
            earlier, later = [pair.earlier.text for pair in batch], [pair.later.text for pair in batch]
            both = torch.stack([labels[text] for text in earlier + later]).view(2, len(batch), -1)
            logits = head([tokens[text] for text in earlier], [tokens[text] for text in later], both)
            loss = F.cross_entropy(logits, torch.tensor([RELATIONS.index(pair.relation) for pair in batch]))
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
    return head.eval()
