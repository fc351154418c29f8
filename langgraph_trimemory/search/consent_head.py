"""A small classifier over the encoder's token states, which says whether an answer that opens with a yes stays one.

A convolution reads each token with its two neighbours. The answer is the maximum and the mean of those, so that one
reservation counts however much thanks surrounds it. Hashed tokens and pairs of tokens add to the logit.
`engine/training/consent.py` trains the weights.
"""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from langgraph_trimemory.search.encoder import Encoded, Encoder
from langgraph_trimemory.search.note_head import gram_keys
from langgraph_trimemory.search.vectors import Floats, products

_SHIPPED = Path(__file__).with_name("weights") / "consent"


class ConsentHead(NamedTuple):
    """The weights, for one encoder."""

    hidden_weight: Floats  # [h, 3d]
    hidden_bias: Floats  # [h]
    pooled_weight: Floats  # [2, h]: of the maximum, and of the mean
    bias: Floats  # [1]
    grams: Floats  # [GRAM_BUCKETS]

    def __call__(self, answer: Encoded) -> float:
        """Return the log-odds that an answer of one token or more consents."""
        hidden = np.maximum(products(with_neighbours(answer.states), self.hidden_weight) + self.hidden_bias, 0)
        pooled = np.stack([hidden.max(0), hidden.mean(0)])
        return float((pooled * self.pooled_weight).sum() + self.bias[0] + self.grams[gram_keys(answer.ids)].sum())


def bare_words(text: str) -> str:
    """Return the text as the head reads it. Case and punctuation go, since many customers type neither."""
    return " ".join(re.findall(r"\w+(?:'\w+)?", text.casefold().replace("’", "'")))


def with_neighbours(states: Floats) -> Floats:
    """Put each token's state between those of the tokens before and after it: from [t, d] to [t, 3d]."""
    padded = np.pad(states, [(1, 1), (0, 0)])
    return np.concatenate([padded[:-2], padded[1:-1], padded[2:]], axis=1)


def save_consent_head(head: ConsentHead, encoder: Encoder) -> Path:
    """Write the head among those that ship, and return its path."""
    path = _SHIPPED / f"{Path(encoder.name).name}.safetensors"
    tensors = {name: weight.astype(np.float16) for name, weight in head._asdict().items()}
    save_file(tensors, path, {"encoder": encoder.name, "fingerprint": encoder.fingerprint})
    return path


@cache
def load_consent_head(encoder: Encoder) -> ConsentHead | None:
    """Return the head that ships for this encoder's weights, if there is one."""
    for path in sorted(_SHIPPED.glob("*.safetensors")):
        with safe_open(path, "np") as file:
            if file.metadata()["fingerprint"] == encoder.fingerprint:
                return ConsentHead._make(file.get_tensor(name).astype(np.float32) for name in ConsentHead._fields)
    return None
