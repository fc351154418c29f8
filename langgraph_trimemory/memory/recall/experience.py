"""What earlier runs with tools tell of a request: the run that is most like it, and the steps that such runs shared.

Only runs that ended before the request count. So each turn of a prompt gets the same lines when it is made again.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from langgraph_trimemory.memory.derived.episodes.episode import Episode
from langgraph_trimemory.memory.derived.episodes.outline import asks
from langgraph_trimemory.memory.derived.episodes.projection import without_repeats
from langgraph_trimemory.memory.derived.episodes.run import Run, shared_steps
from langgraph_trimemory.memory.derived.index.encoding import encode_texts
from langgraph_trimemory.memory.derived.reading import Pace, Reading, Whose
from langgraph_trimemory.memory.log.passages import USER, Passage
from langgraph_trimemory.memory.recall.archive import Stores, reading_of
from langgraph_trimemory.memory.recall.conversation import Conversation
from langgraph_trimemory.memory.recall.recall import leaning
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.search.chunks import Chunk, mean_signs
from langgraph_trimemory.search.matching import READABLE
from langgraph_trimemory.search.vectors import Floats, unit
from langgraph_trimemory.text.keywords import content_words

_COMPARED = 200  # the newest runs before the request
_LOADED = 300  # so a prompt can be made again though a hundred runs have ended since
_NEAR = 40  # messages before the request, among which a run needs no retelling
_ALIKE = 0.4  # the likeness from which two requests are alike
_NAMES_TOOL = 0.15  # added if the request has a word from the name of one of the run's tools
_KEYWORDS = 0.5  # the weight of shared words, beside the likeness, in the order of like runs
_PIECES = 2  # of each message, from its start


@dataclass(frozen=True)
class _Gist:
    """What a request is compared by."""

    vector: Floats | None
    words: frozenset[str]

    def likeness(self, other: "_Gist") -> float:
        if self.vector is not None and other.vector is not None:
            return float(self.vector @ other.vector)
        return 2 * len(self.words & other.words) / max(len(self.words) + len(other.words), 1)


_gists: WeakKeyDictionary[Run, dict[str, list[_Gist]]] = WeakKeyDictionary()  # by encoder, while the run is cached


def experience(
    stores: Stores, engine: Engine, conversation: Conversation, allows: Callable[[str], bool]
) -> dict[str, Episode]:
    """Return at most two lines for the question, each with the episode that it tells of, if the caller `allows` it."""
    if conversation.user_id is None or conversation.passages[conversation.question].role != USER:
        return {}
    reading = reading_of(stores, engine, conversation)
    if conversation.shared.runs is None:
        stores.projections.catch_up(reading, only=[stores.runs])
        conversation.shared.runs = stores.runs.current(reading, _LOADED)
    alike = _alike(reading, conversation.passages[conversation.question], _candidates(conversation))
    alike = [run for run in alike if allows(run.request)]
    if not alike or _only_answers(engine, conversation):
        return {}
    recurring = _recurring(alike)
    calls = stores.runs.calls_of([alike[0], *recurring[:1]])
    episode = alike[0].episode(calls)
    lines = {f"{episode.created_at:%Y-%m-%d}, {episode.outcome}. {episode.summary}": episode}
    if recurring:
        count = len(alike) if len(recurring) == len(alike) else f"{len(recurring)} of {len(alike)}"
        shared = f"{count} like requests took the same steps: {shared_steps(recurring, calls)}."
        lines[shared] = recurring[0].episode(calls)
    return {line: its for line, its in lines.items() if allows(line)}


def runs_in_view(stores: Stores, engine: Engine, user_id: str, scope: str | None, limit: int) -> list[Run]:
    """Read the user's new messages, and of their newest runs, return those that the scope sees."""
    reading = Reading(stores.sources, Whose(user_id, None), engine, Pace.ALL)
    stores.projections.catch_up(reading, only=[stores.runs])
    return [run for run in without_repeats(stores.runs.current(reading, limit)) if run.scope in (None, scope)]


def _candidates(conversation: Conversation) -> list[Run]:
    """Return the runs that the question may be told of, newest first."""
    question, rows = conversation.question, conversation.rows
    near = set(rows[max(question - _NEAR, 0) : question + 1])
    earlier = []
    for run in conversation.shared.runs or ():
        if run.scope in (None, conversation.scope) and run.end <= (rows[question] or run.end):
            earlier.append(run)
    return [run for run in without_repeats(earlier[:_COMPARED]) if run.end not in near]


def _alike(reading: Reading, question: Passage, runs: Sequence[Run]) -> list[Run]:
    """Return the runs whose request is like the question, the most alike first, and among equals the newest."""
    if not runs or not question.spans:
        return []
    encoder = reading.engine.retriever.encoder
    pieces = [question.piece(part) for part in range(len(question.spans))[:_PIECES]]
    asked = _gist(encoder.width, list(encode_texts(encoder, pieces).values()), [question])
    _read_requests(reading, [run for run in runs if encoder.fingerprint not in _gists.get(run, {})])
    likeness, shared = {}, {}
    for run in runs:
        if gists := _gists.get(run, {}).get(encoder.fingerprint):
            shared[run] = asked.words & (gists[0].words | run.tool_words)
            likeness[run] = max(map(asked.likeness, gists)) + _NAMES_TOOL * bool(asked.words & run.tool_words)

    # Where all requests are about flights, "cancel" tells more than "flight".
    counts = Counter(word for words in shared.values() for word in words)
    rarity = {word: math.log1p(len(shared) / (counts[word] or 1)) for word in sorted(asked.words)}
    scores = {}
    for run in likeness:
        if likeness[run] >= _ALIKE:
            share = math.fsum(rarity[word] for word in shared[run]) / (sum(rarity.values()) or 1)
            scores[run] = round(likeness[run] + _KEYWORDS * share, 1)
    return sorted(scores, key=lambda run: -scores[run])


def _only_answers(engine: Engine, conversation: Conversation) -> bool:
    """Return whether the message, such as "Yes, please", just answers a question, and so is like no other request."""
    passages, question = conversation.passages, conversation.question
    if question == 0 or not asks(passages[question - 1].text):
        return False
    return leaning(engine.retriever, passages[question]) >= 1


def _read_requests(reading: Reading, runs: Sequence[Run]) -> None:
    """Note the gist of each run's requests together, and of the last alone, since those before may be small talk.

    A run whose requests wait in a backlog to be encoded has none yet.
    """
    if not runs:
        return
    encoder = reading.engine.retriever.encoder
    encoded = reading.encodings({row: passage for run in runs for row, passage in run.requests.items()})
    for run in runs:
        new = {row: passage for row, passage in run.requests.items() if row not in encoded}
        if not new or reading.allowance.take_all(new.values()):
            encoded |= reading.encode(new)
            gists = []
            for rows in (list(run.requests), list(run.requests)[-1:]):
                chunks = [chunk for row in rows for chunk in encoded[row][:_PIECES]]
                gists.append(_gist(encoder.width, chunks, [run.requests[row] for row in rows]))
            _gists.setdefault(run, {})[encoder.fingerprint] = gists


def _gist(width: int, chunks: Sequence[Chunk], passages: Sequence[Passage]) -> _Gist:
    words = frozenset(word for passage in passages for word in content_words(passage.text[:1000]))
    read = [chunk for chunk in chunks if chunk.length]
    if not read or min(chunk.known for chunk in read) < READABLE:
        return _Gist(None, words)
    lengths = np.array([chunk.length for chunk in read], np.float32)
    return _Gist(unit(lengths @ mean_signs(read, width)), words)


def _recurring(alike: Sequence[Run]) -> list[Run]:
    """Return the runs that took the most usual way, in their order, if at least two did, and a third of all."""
    counts = Counter(run.procedure for run in alike if run.procedure)
    for procedure, count in counts.most_common(1):
        if count >= max(2, len(alike) / 3):
            return [run for run in alike if run.procedure == procedure]
    return []
