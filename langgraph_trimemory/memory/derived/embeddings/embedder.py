"""The one way to the application's `Embeddings`: each call has a time limit, and its answer is checked."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from langchain_core.embeddings import Embeddings

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.db import Database
from langgraph_trimemory.db.deadline import DeadlineError, seconds_left, within
from langgraph_trimemory.errors import InvalidInputError, TriMemoryError
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.derived.embeddings import tables
from langgraph_trimemory.memory.derived.index.describing import hash_of
from langgraph_trimemory.search.vectors import Floats, unit

logger = logging.getLogger(__name__)

BATCH = 64  # texts in one call

_SAMPLE = "The quick brown fox jumps over the lazy dog."
_NAMING = ("model", "model_name", "model_id", "deployment", "dimensions", "size")  # as providers call these settings
_QUERY_SECONDS, _BATCH_SECONDS = 5, 120
_REST, _LONGEST_REST = 10, 60  # after a failure it is left alone for ten times as long as that took, up to a minute
_CACHE_BYTES = 16 << 20


class EmbeddingsError(TriMemoryError):
    """The embeddings gave no usable answer. The message quotes nothing of theirs, since that may quote a user."""


class Model(NamedTuple):
    """The model that answers at present."""

    number: int  # in this database
    sample: Floats  # its vector for a sentence that has to do with nothing


class Embedder:
    """Threads may share one."""

    def __init__(self, db: Database, embeddings: Embeddings) -> None:
        self._db, self._embeddings = db, embeddings
        self._model: Model | None = None
        self._queries: Lru[Floats] = erasable(Lru(_CACHE_BYTES))
        self._failure: str | None = None  # of the last call
        self._rests_until = 0.0
        self._closed: Future[None] = Future()

    @property
    def is_closed(self) -> bool:
        return self._closed.done()

    def model(self, *, is_urgent: bool) -> Model:
        """Return the model's identity. It is asked for once, and again after a failure."""
        model = self._model
        if model is None:
            [sample] = self._call(lambda: [self._embeddings.embed_query(_SAMPLE)], 1, None, is_urgent=is_urgent)
            name = _name_of(self._embeddings)
            number = tables.find_model(self._db.lookups, name, sample)
            if number is None:
                with self._db.write() as tx:
                    number = tables.add_model(tx, name, sample)
            model = self._model = Model(number, sample)
        return model

    def query(self, model: Model, text: str) -> Floats:
        """Return the unit vector of a question, for which someone is waiting."""
        key = (model.number, hash_of(text))
        vector = self._queries.get(key)
        if vector is None:
            [vector] = self._call(lambda: [self._embeddings.embed_query(text)], 1, model, is_urgent=True)
            self._queries.put(key, vector, 200 + vector.nbytes)
        return vector

    def documents(self, model: Model, texts: Sequence[str], *, is_urgent: bool) -> Floats:
        """Return the unit vectors of up to a batch of texts: [n, d]."""
        return self._call(lambda: self._embeddings.embed_documents(list(texts)), len(texts), model, is_urgent=is_urgent)

    def close(self) -> None:
        """Stop waiting for any call that is under way."""
        if not self.is_closed:
            self._closed.set_result(None)

    def _call(self, ask: Callable[[], object], count: int, model: Model | None, *, is_urgent: bool) -> Floats:
        """Return `count` unit vectors. An urgent call is not even tried just after a slow failure."""
        start, failure = time.monotonic(), self._failure
        if is_urgent and failure and start < self._rests_until:
            raise EmbeddingsError(failure)
        seconds = patience() if is_urgent else _BATCH_SECONDS
        try:
            vectors = _checked(within(seconds, ask, self._closed), count, model)
        except Exception as error:
            took = time.monotonic() - start
            failure = f"The embeddings {_described(error, seconds)}, so recall goes on without them."
            if failure != self._failure and not self.is_closed:
                logger.warning("%s What is missing will be embedded once they answer.", failure)
            self._failure, self._model = failure, None
            if is_urgent:
                self._rests_until = start + took + min(_REST * took, _LONGEST_REST)
            raise EmbeddingsError(failure) from error
        if model is not None:
            self._failure = None
        return vectors


def patience() -> float:
    """Return the seconds that a turn or a search may wait. Half of any `memory_timeout` is left for the rest."""
    return seconds_left(2 * _QUERY_SECONDS) / 2


def check_embeddings(embeddings: object) -> None:
    if embeddings is not None and not isinstance(embeddings, Embeddings):
        raise InvalidInputError(
            f"embeddings must be a LangChain Embeddings, not a {type(embeddings).__name__}. "
            "`langchain.embeddings.init_embeddings` makes one from a name."
        )


def _name_of(embeddings: Embeddings) -> str:
    """Return the class with the settings that choose its model."""
    settings = {name: getattr(embeddings, name, None) for name in _NAMING}
    named = [f"{name}={value}" for name, value in settings.items() if isinstance(value, str | int)]
    return " ".join([type(embeddings).__name__, *named])


def _checked(answer: object, count: int, model: Model | None) -> Floats:
    """Return the answer as unit vectors, unless it is anything but one vector of the model's for each text."""
    vectors: Floats = np.zeros(0, np.float32)
    with suppress(TypeError, ValueError):
        vectors = np.asarray(answer, np.float32)
    if vectors.ndim != 2 or len(vectors) != count or not vectors.size or not np.isfinite(vectors).all():
        raise EmbeddingsError("did not give one vector of finite numbers for each text")
    if model and vectors.shape[1] != len(model.sample):
        raise EmbeddingsError(f"gave {vectors.shape[1]} dimensions in place of {len(model.sample)}")
    return unit(vectors)


def _described(error: Exception, seconds: float) -> str:
    if isinstance(error, DeadlineError):
        return f"did not answer in {seconds:.1f} seconds"
    return str(error) if isinstance(error, EmbeddingsError) else f"failed with {type(error).__name__}"
