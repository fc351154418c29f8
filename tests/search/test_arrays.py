"""The packed arithmetic gives what the plain one would."""

import math
from dataclasses import replace

import numpy as np
import pytest
from langchain_core.messages import HumanMessage

from langgraph_trimemory.memory.derived.index.describing import segment_of, term_keys
from langgraph_trimemory.memory.log.passages import passage_of
from langgraph_trimemory.search import resonance
from langgraph_trimemory.search.chunks import Chunk, mean_signs
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.postings import Postings
from langgraph_trimemory.search.segments import Segment
from langgraph_trimemory.search.vectors import hamming, pack_signs, sign_cosines, unit, unpack_signs


@pytest.mark.parametrize("width", [384, 100])
def test_counting_bits_gives_the_products_of_signs(width):
    vectors = np.random.default_rng(0).normal(size=(50, width)).astype(np.float32)
    words, signs = pack_signs(vectors), np.sign(vectors)
    assert (unpack_signs(words, width) == signs).all()
    assert (width - 2 * hamming(words, words).astype(int) == signs @ signs.T).all()
    assert sign_cosines(words, vectors[0]) == pytest.approx(unit(signs) @ unit(vectors[0]), abs=0.04)


def segment(texts):
    return segment_of({key: passage_of(HumanMessage(text)) for key, text in texts.items()}, 384)


def test_the_carry_is_the_recurrence_and_stops_at_the_end_of_a_conversation():
    passages = {key: replace(passage_of(HumanMessage("fox")), thread_id=thread) for key, thread in enumerate("aaaaab")}
    carried = resonance.neighbours(np.array([0, 0, 2.5, 0, 0, 0]), ChunkIndex.of([segment_of(passages, 384)]))
    assert carried["before_match"] == pytest.approx([0.6 * 2, 2, 0, 0, 0, 0])
    assert carried["after_match"] == pytest.approx([0, 0, 0, 2, 0.6 * 2, 0])


def test_an_index_scores_by_bm25_however_its_segments_were_put_together():
    first, second = segment({1: "fox fox dog", 2: "a dead fox"}), segment({3: "cat", 4: "dog"})
    ways = [
        ChunkIndex.of([second, first], dead=[2]),
        ChunkIndex.of([first], dead=[2]).extended(second),
        ChunkIndex.of([Segment.unpack(Segment.joined([first, second]).without(np.arange(4) == 1).pack())]),
    ]
    fox = math.log(1 + 2.5 / 1.5) * 2 / (2 + 1.2 * (0.25 + 0.75 * 3 / (5 / 3)))
    for index in ways:
        assert index.columns.message.tolist() == [1, 3, 4]
        assert index.keyword_scores(term_keys(["fox", "absent"])) == pytest.approx([fox, 0, 0])


def test_a_dead_chunk_holds_no_token():
    first = replace(segment({1: "a", 2: "b"}), tokens=Postings.of(np.array([7, 7, 8, 7, 9]), np.array([3, 2])))
    second = replace(segment({3: "c"}), tokens=Postings.of(np.array([7]), np.array([1])))
    asked = np.array([9, 7, 5, 8, 7])
    assert ChunkIndex.of([first, second]).token_holders(asked).tolist() == [1, 3, 0, 1, 3]
    assert ChunkIndex.of([first, second], dead=[2]).token_holders(asked).tolist() == [0, 2, 0, 1, 2]


def test_each_chunks_original_is_the_first_that_says_the_same():
    random = np.random.default_rng(0)
    said = random.integers(-15, 15, 300) << 40 | random.integers(0, 8, 300)  # many differ only in their high bits
    chunks = segment(dict.fromkeys(range(300), "a"))
    index = ChunkIndex.of([replace(chunks, columns=chunks.columns._replace(said=said))])
    assert index.originals.tolist() == [said.tolist().index(each) for each in said]


@pytest.mark.parametrize("longest", [255, 256, 384])
@pytest.mark.parametrize("width", [384, 20])
def test_mean_signs_are_the_means_of_each_chunks_own_tokens(width, longest):
    random = np.random.default_rng(0)
    states = [random.normal(size=(length, width)) for length in [0, 1, longest, 0, *random.integers(0, 40, 60)]]
    states[2] = np.abs(states[2])  # the highest count that there can be
    chunks = [Chunk(bytes(4 * len(each)), np.packbits(each > 0, axis=1).tobytes()) for each in states]
    expected = [np.sign(each).sum(0) / max(len(each), 1) for each in states]
    np.testing.assert_allclose(mean_signs(chunks, width), expected, atol=1e-6)
