"""Synthetic tasks for the engine, and the short training run that they share.

A task draws one fresh sequence and the positions of its answers. A model sees only the tokens: the answers are
the labels, and nothing tells it where a fact stands or which chunk to keep.
"""

from collections import defaultdict
from collections.abc import Callable
from random import Random
from typing import NamedTuple

import torch

from langgraph_trimemory.engine import TriMemoryEngine, TRNConfig, TRNModel

CONFIG = TRNConfig(vocab_size=96, d_model=64, n_oscillators=32, n_layers=2, d_ff=128, max_seq_len=128)
WINDOW, CHUNK, CAPACITY = 16, 8, 6
GAP = CONFIG.n_layers * WINDOW  # filler that the stacked windows cannot see across
BATCH, RATE = 16, 5e-3

# The roles are dealt out at random, so the size of an id says nothing about its worth.
_ids = Random(0).sample(range(CONFIG.vocab_size), CONFIG.vocab_size)
KEYS, VALUES, SYMBOLS, FILLER = _ids[:16], _ids[16:32], _ids[32:40], _ids[40:72]
RECENT = _ids[72:88]
NOTE, ASK_RECENT, ASK_PATTERN, BEAT, ASK_PHASE, COPY = _ids[88:94]

ENGINES = {
    "A: window": {"enable_trn": False, "enable_retrieval": False},
    "B: + resonance": {"enable_retrieval": False},
    "C: + archive": {"enable_trn": False},
    "D: all three": {},
    "D, bag search": {"search_mode": "bag"},
    "D, hybrid search": {"search_mode": "hybrid"},
}


class Sample(NamedTuple):
    tokens: list[int]
    answers: dict[int, str]  # the kind of question that the token at each position answers


Task = Callable[[Random, int], Sample]  # the second argument multiplies the length


def separate(random: Random, scale: int) -> Sample:
    """Four facts, then a block with a pattern, then filler, a recent value and the questions."""
    return _mixed(random, scale, interleave=False)


def interleaved(random: Random, scale: int) -> Sample:
    """The same, but the facts and the pattern's symbols are shuffled together."""
    return _mixed(random, scale, interleave=True)


def _mixed(random: Random, scale: int, *, interleave: bool) -> Sample:
    facts = [[key, random.choice(VALUES)] for key in random.sample(KEYS, 4)]
    pattern, recent = random.choice(SYMBOLS), random.choice(RECENT)
    others = [symbol for symbol in SYMBOLS if symbol != pattern]
    symbols = [pattern] * 12 * scale + random.sample(others * 2 * scale, 12 * scale)
    story = facts + [[token] for token in random.choices(FILLER, k=32 * scale - 8)]
    block = [[symbol] for symbol in symbols]
    past = _shuffled(random, story + block) if interleave else _shuffled(random, story) + _shuffled(random, block)
    questions = [(fact, "Old fact") for fact in facts]
    questions += [([ASK_RECENT, recent], "Recent"), ([ASK_PATTERN, pattern], "Pattern")]
    random.shuffle(questions)
    filler = random.choices(FILLER, k=(GAP + 14) * scale - 14)  # the ending's 14 tokens do not stretch
    return _ask([*past, *filler, NOTE, recent], questions)


def period(random: Random, scale: int) -> Sample:
    """A beat on every 8th token, then filler of varying length. Where in its cycle does the question fall?"""
    tokens = random.choices(FILLER, k=(48 + GAP) * scale)
    phase, beats = random.randrange(8), random.randint(3, 6)
    for beat in range(beats * scale):
        tokens[phase + 8 * beat] = BEAT
    return _ask(tokens, [([ASK_PHASE, SYMBOLS[(len(tokens) - phase) % 8]], "Period")])


def needle(random: Random, scale: int) -> Sample:
    """Four key-value pairs anywhere in a haystack of other values. One key is asked for after the filler."""
    facts = [[key, random.choice(VALUES)] for key in random.sample(KEYS, 4)]
    haystack = _shuffled(random, facts + [[token] for token in random.choices(VALUES, k=64 * scale - 8)])
    return _ask(haystack + random.choices(VALUES, k=GAP * scale), [(fact, "Needle") for fact in facts])


def selective_copy(random: Random, scale: int) -> Sample:
    """Six distinct keys scattered in filler, to be repeated in order after the filler."""
    tokens, keys = random.choices(FILLER, k=(48 + GAP) * scale), random.sample(KEYS, 6)
    for place, key in zip(sorted(random.sample(range(1, 48 * scale), 6)), keys, strict=True):
        tokens[place] = key
    tokens[0] = COPY
    return Sample([*tokens, COPY, *keys], {len(tokens) + 1 + index: "Copy" for index in range(6)})


def _shuffled(random: Random, parts: list[list[int]]) -> list[int]:
    return [token for part in random.sample(parts, len(parts)) for token in part]


def _ask(tokens: list[int], questions: list[tuple[list[int], str]]) -> Sample:
    answers = {len(tokens) + 2 * index + 1: kind for index, (_, kind) in enumerate(questions)}
    return Sample(tokens + [token for pair, _ in questions for token in pair], answers)


def build(name: str) -> TRNModel | TriMemoryEngine:
    if name == "TRNModel":
        return TRNModel(CONFIG)
    return TriMemoryEngine(CONFIG, WINDOW, CHUNK, CAPACITY, **ENGINES[name])


def train(model: TRNModel | TriMemoryEngine, task: Task, random: Random, steps: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), RATE, betas=(0.9, 0.98), fused=True)
    for step in range(steps):
        # Warm up over the first tenth of the steps, and cool down over the last third.
        optimizer.param_groups[0]["lr"] = RATE * min(1, 10 * (step + 1) / steps, 3 * (steps - step) / steps)
        samples = [task(random, 1) for _ in range(BATCH)]
        labels = [[token if at in answers else -100 for at, token in enumerate(tokens)] for tokens, answers in samples]
        model([sample.tokens for sample in samples], labels=labels)["loss"].backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def score(model: TRNModel | TriMemoryEngine, task: Task, random: Random, scale: int, count: int) -> dict[str, float]:
    """The accuracy on each kind of question, over the whole vocabulary, in `count` new sequences."""
    marks = defaultdict(list)
    for _ in range(count // BATCH):
        samples = [task(random, scale) for _ in range(BATCH)]
        guesses = model([sample.tokens for sample in samples])["logits"].argmax(-1).tolist()
        for (tokens, answers), row in zip(samples, guesses, strict=True):
            for at, kind in answers.items():
                marks[kind].append(row[at - 1] == tokens[at])
    return {kind: sum(hits) / len(hits) for kind, hits in marks.items()}
