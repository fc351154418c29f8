"""How one message searches the past.

Cheap scores (keywords, one vector per chunk) pick a shortlist. There each token of the message takes its best
cosine among a chunk's tokens, and rare tokens count most. Every score is in standard deviations over the
past, so that they can be added, and so that one set of weights serves every encoder.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from langgraph_trimemory.engine.chunks import Chunk, Past, token_ids, token_owners, token_signs

_SHORTLIST = 128
_SAMPLE = 48  # chunks spread over the past, which show what an ordinary match is
_TOKEN_SHARE, _KEYWORD_SHARE, _VECTOR_SHARE = 0.625, 0.25, 0.125
_KEYWORD_CEILING = 12.0  # a word that only one chunk holds would else be worth the square root of n
_LEADS, _LEAD_SHARE = 3, 0.2  # the best matches also look for chunks like themselves


class Query(NamedTuple):
    """A message that searches, with what its text says about each of the n past chunks."""

    chunks: list[Chunk]
    from_user: bool
    keywords: Tensor  # [n], on any scale
    prior: Tensor  # [n], in standard deviations: the speaker and the date that it names
    spent: list[int]  # token ids that `prior` has already accounted for


class Matches(NamedTuple):
    scores: Tensor  # [n], in standard deviations
    similarity: Tensor  # [n], the weighted mean of the best cosines; 0 off the shortlist


def standardise(scores: Tensor) -> Tensor:
    return (scores - scores.mean()) / (scores.std(correction=0) + 1e-6)


def search(query: Query, signs: Tensor, shares: Tensor, past: Past, vectors: Tensor, first: Tensor) -> Matches:
    """Match the query's tokens `signs` [t, d], of which the gate sent `shares` [t] to the archive.

    `vectors` are `past.vectors()`. Only the chunks in the mask `first` [n] compete for the shortlist.
    """
    keywords = _KEYWORD_CEILING * torch.tanh(standardise(query.keywords) / _KEYWORD_CEILING)
    if not len(signs):
        return Matches(keywords, torch.zeros(len(past)))
    meaning = standardise(vectors @ F.normalize(signs.mean(0), dim=0))

    promise = (keywords + meaning + query.prior).masked_fill(~first, -torch.inf)
    shortlist = promise.topk(min(_SHORTLIST, len(past))).indices
    sample = torch.linspace(0, len(past) - 1, min(_SAMPLE, len(past))).round().long()
    scored = torch.cat([shortlist, sample]).unique()
    similarity = torch.zeros(len(past))
    similarity[scored] = _best_cosines(signs, [past.chunks[i] for i in scored.tolist()]) @ _weights(query, shares, past)

    usual = similarity[sample][past.known[sample] > 0]
    tokens = (0.7 * meaning + 0.2 * keywords).clamp(max=1)  # an estimate, for what was not scored
    if len(usual) > 1:
        tokens[scored] = (similarity[scored] - usual.mean()) / usual.std().clamp(min=0.02)

    # Where the encoder cannot read the script of either text, keywords take over its share.
    known = past.known.clamp(max=sum(chunk.known for chunk in query.chunks) / len(query.chunks)) ** 2
    scores = known * (_TOKEN_SHARE * tokens + _VECTOR_SHARE * meaning)
    scores += (1 - known * (1 - _KEYWORD_SHARE)) * keywords

    leads = (scores + query.prior).masked_fill(~first, -torch.inf).topk(min(_LEADS, len(past))).indices
    centre = vectors.mean(0)
    alike = standardise(vectors @ (vectors[leads].mean(0) - centre))
    return Matches(scores + _LEAD_SHARE * known * alike, similarity)


def _weights(query: Query, shares: Tensor, past: Past) -> Tensor:
    """How much each token of the query counts: [t], summing to 1."""
    ids = token_ids(query.chunks)
    holders = past.frequency[ids]
    rarity = np.log1p((len(past) - holders + 0.5) / (holders + 0.5)) ** 2 * ~np.isin(ids, query.spent)
    return F.normalize(torch.from_numpy(rarity).float() * shares, p=1, dim=0)


def _best_cosines(signs: Tensor, chunks: list[Chunk]) -> Tensor:
    """For each chunk, the best cosine that each of the tokens `signs` [t, d] finds in it: [n, t]."""
    width = signs.shape[1]
    products = token_signs(chunks, width) @ signs.T
    owners = token_owners(chunks)[:, None].expand_as(products)
    return torch.zeros(len(chunks), len(signs)).scatter_reduce_(0, owners, products, "amax") / width
