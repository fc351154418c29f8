from pathlib import Path

import numpy as np
import torch
import yaml

import benchmarks
from langgraph_trimemory.engine.training import note_examples, notes, pairs
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.text.sentences import own_spans


def test_the_served_head_gives_what_the_seeded_torch_head_does():
    sentences = note_examples.sentence_examples(seed=0)[::100]
    tokens = notes.encode_readable(Engine().encoder, [sentence.text for sentence in sentences])
    examples = notes.alone(sentences, tokens)
    head, again = (notes.train_head(examples, 384, seed=1) for _ in range(2))
    some = [example.tokens for example in examples[:30]]
    for logits, served, served_again in zip(head(some), head.served()(some), again.served()(some), strict=True):
        np.testing.assert_allclose(served, logits.softmax(1).detach().numpy(), atol=1e-4)
        np.testing.assert_allclose(served_again, served, atol=1e-3)


def test_the_served_pair_head_gives_what_the_torch_head_does():
    retriever = Engine().retriever
    sets = {name: theirs[:: len(theirs) // 10] for name, theirs in note_examples.pair_examples(seed=0).items()}
    some = [pair for theirs in sets.values() for pair in theirs]
    tokens = notes.encode_readable(retriever.encoder, [sentence.text for pair in some for sentence in pair[:2]])
    head = pairs.train_pair_head(sets, tokens, retriever.gate.notes, seed=1, steps=20)
    sides = [[tokens[pair[side].text] for pair in some] for side in (0, 1)]
    labels = np.array([retriever.gate.notes(side).labels for side in sides], np.float32)
    traits = [b"".join(map(head.served().traits, *side)) for side in zip(sides, labels, strict=True)]
    served = head.served()(*(np.frombuffer(side, np.int8).reshape(len(some), -1) for side in traits))
    np.testing.assert_allclose(served, head(*sides, torch.from_numpy(labels)).softmax(1).detach().numpy(), atol=0.02)


def test_no_held_out_sentence_is_trained_on():
    groups = yaml.safe_load(Path(benchmarks.__file__).with_name("held_out_cases.yaml").read_bytes()).values()
    messages = [message for group in groups for theirs in group.values() for message in theirs]
    held_out = {message[start:stop] for message in messages for start, stop in own_spans(message)}
    trained = {sentence.text for sentence in note_examples.sentence_examples(seed=0)}
    assert {text for text in held_out & trained if len(text.split()) > 3} == set()
