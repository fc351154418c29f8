"""Scoring a text against example phrases, with no language model.

This is kernel ridge regression, fitted in a fraction of a second on the encoder's vectors. The kernel adds the
likeness of meaning to the overlap of character 4-grams, which survives typing errors and rare words.
"""

import re
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.support.understanding.spelling import Speller

OTHER = "other"
PROBLEM = "other_problem"  # no workflow handles it, but a person could

_YIELDING = ("exchange", "address_change")  # subjects for which businesses have long had workflows of their own

_SHARPNESS = 2.0  # how fast likeness falls with the cosine
_SPELLING = 0.3  # the weight of the 4-grams
_RIDGE = 0.4
_CLAIMED = 0.5  # the cosine at which a business's own example displaces one of ours for "other"
_CLOSE = 0.55  # the cosine from which a business's example, if it is the closest of all, decides

_ORDER_ID = re.compile(r"\b(?:(?:my |the )?order )?(?!inv-)[a-z]{1,5}-\d{2,}\b", re.IGNORECASE)

Examples = tuple[tuple[str, tuple[str, ...]], ...]
Matrix = NDArray[np.float32]


def phrases(name: str) -> tuple[str, ...]:
    """The examples in phrases/NAME.txt."""
    lines = (files(__package__) / "phrases" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return tuple(line for line in lines if line and not line.startswith("#"))


class IntentClassifier:
    """Gives each label a score, near 1 for a text like its examples and near 0 for one unlike them."""

    def __init__(self, examples: Examples, added: frozenset[str], encoder: Encoder) -> None:
        """`added` are the labels of a business's own workflows, whose subjects the examples for "other" may cover."""
        self._encoder = encoder
        self.labels = [label for label, _ in examples]
        texts = np.array([text for _, group in examples for text in group], dtype=object)
        labels = np.array([label for label, group in examples for _ in group])
        vectors = np.concatenate([_embed_examples(group, encoder) for _, group in examples])  # [n, d]
        claimed = (vectors @ vectors[np.isin(labels, list(added))].T >= _CLAIMED).any(axis=1)
        kept = ~(claimed & np.isin(labels, [OTHER, PROBLEM, *_YIELDING]) & ~np.isin(labels, list(added)))
        texts, labels, self._vectors = texts[kept], labels[kept], vectors[kept]
        self._example_labels, self._is_added = labels, np.isin(labels, list(added))
        self._speller = Speller(texts, encoder)

        counts = Counter(gram for text in texts for gram in _grams(text))
        self._columns = {gram: column for column, gram in enumerate(counts)}
        self._rarity = (1 + np.log(len(texts) / np.array(list(counts.values())))).astype(np.float32)
        self._spellings = self._spell(list(texts))  # [n, grams]
        kernel = self._kernel(self._vectors, self._spellings) + _RIDGE * np.eye(len(texts))
        self._weights = np.linalg.solve(kernel, labels[:, None] == np.array(self.labels))  # [n, labels]

    def score(self, texts: Sequence[str]) -> list[dict[str, float]]:
        texts = [self._speller.mend(text) for text in texts]
        vectors = _embed(texts, self._encoder)
        scores = self._kernel(vectors, self._spell(texts)) @ self._weights
        # A few examples of a business's cannot outvote our many, so the nearest example of all is asked too.
        cosines = vectors @ self._vectors.T + 1e-4 * self._is_added  # [texts, n]; a tie is theirs
        for row, likeness in zip(scores, cosines, strict=True):
            nearest = likeness.argmax()
            if self._is_added[nearest] and likeness[nearest] >= _CLOSE:
                row[self.labels.index(self._example_labels[nearest])] = max(row.max(), 0) + likeness[nearest]
        return [dict(zip(self.labels, row, strict=True)) for row in scores.tolist()]

    def _kernel(self, vectors: Matrix, spellings: Matrix) -> Matrix:
        meaning = np.exp(_SHARPNESS * (vectors @ self._vectors.T - 1))
        return np.asarray(meaning + _SPELLING * (spellings @ self._spellings.T), dtype=np.float32)

    def _spell(self, texts: Sequence[str]) -> Matrix:
        rows = np.zeros((len(texts), len(self._columns)), dtype=np.float32)
        for row, text in zip(rows, texts, strict=True):
            columns = [self._columns[gram] for gram in _grams(text) if gram in self._columns]
            row[columns] = self._rarity[columns]
        rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-6)
        return rows


_fitting = threading.Lock()
_fit = lru_cache(maxsize=8)(IntentClassifier)


def fitted_classifier(
    examples: Mapping[str, tuple[str, ...]], added: frozenset[str], encoder: Encoder
) -> IntentClassifier:
    """The process's classifier for these examples, so that agents share it."""
    with _fitting:
        return _fit(tuple(examples.items()), added, encoder)


def _grams(text: str) -> set[str]:
    words = (f" {word} " for word in re.findall(r"[^\W\d]+", text.casefold()))
    return {word[start : start + 4] for word in words for start in range(max(1, len(word) - 3))}


def _embed(texts: Sequence[str], encoder: Encoder) -> Matrix:
    """No id may sway the result, or any text with one would be closest to the examples that have one."""
    return encoder.embed([re.sub(r"\d{3,}", "1000", _ORDER_ID.sub("my order", text)) for text in texts])


_embed_examples = lru_cache(maxsize=64)(_embed)
