"""An inverted index: for each term, the chunks that hold it, and how often."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.search.vectors import Ints, Mask


class Postings(NamedTuple):
    terms: NDArray[np.uint32]  # [u], ascending
    offsets: NDArray[np.uint32]  # [u + 1]: where each term's holders start
    holders: NDArray[np.unsignedinteger[Any]]  # [p], in the smallest type that fits
    counts: NDArray[np.uint8]  # [p]

    @classmethod
    def of(cls, terms: Ints, lengths: Ints) -> "Postings":
        """From the terms of all the chunks end to end, and how many each chunk has."""
        holders = np.repeat(np.arange(len(lengths)), lengths)
        keys, counts = np.unique(_keys(terms, holders), return_counts=True)
        return _from_keys(keys, counts.clip(max=255))

    @classmethod
    def joined(cls, parts: Sequence["Postings"], firsts: Sequence[int]) -> "Postings":
        """The parts as one, with each part's chunks numbered from its entry in `firsts`."""
        keys = np.concatenate([part.keys() + np.uint64(first) for part, first in zip(parts, firsts, strict=True)])
        order = np.argsort(keys, kind="stable")
        return _from_keys(keys[order], np.concatenate([part.counts for part in parts])[order])

    def renumbered(self, kept: Mask, numbers: Ints) -> "Postings":
        """Only the chunks in the mask `kept`, each under its entry in `numbers`, which must keep their order."""
        wanted = kept[self.holders]
        keys = _keys(self._term_of_each()[wanted], numbers[self.holders[wanted]])
        return _from_keys(keys, self.counts[wanted])

    def ranges(self, terms: Ints) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """Return where each term starts in `holders` and `counts`, and where it stops."""
        wanted = terms.astype(np.uint32)
        first, last = self.terms.searchsorted(wanted, "left"), self.terms.searchsorted(wanted, "right")
        return self.offsets[first], self.offsets[last]

    def keys(self) -> NDArray[np.uint64]:
        return _keys(self._term_of_each(), self.holders)

    def _term_of_each(self) -> NDArray[np.uint32]:
        return np.repeat(self.terms, np.diff(self.offsets))


def _keys(terms: NDArray[Any], holders: NDArray[Any]) -> NDArray[np.uint64]:
    """One number for each pair, which sorts by term and then by holder."""
    return np.asarray(terms.astype(np.uint64) << np.uint64(32) | holders.astype(np.uint64), np.uint64)


def _from_keys(keys: NDArray[np.uint64], counts: NDArray[Any]) -> Postings:
    terms, holders = (keys >> np.uint64(32)).astype(np.uint32), keys.astype(np.uint32)
    is_first = np.ones(len(terms), bool)
    is_first[1:] = terms[1:] != terms[:-1]
    offsets = np.append(np.flatnonzero(is_first), len(terms)).astype(np.uint32)
    smallest = np.min_scalar_type(holders.max(initial=0))
    return Postings(terms[is_first], offsets, holders.astype(smallest), counts.astype(np.uint8))
