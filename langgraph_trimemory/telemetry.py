"""Metrics and spans for the application's own OpenTelemetry provider. Without the API or a provider, nothing happens.

Only numbers, and names from this package's code, are reported: no text, and no id of a user or a thread.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Literal, Protocol
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from opentelemetry.metrics import Observation

Stage = Literal["log", "recall", "prompt", "model", "record"]
Backlog = Literal["users", "missed_turns"]

_SCOPE = "langgraph_trimemory"
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)  # seconds

_queues: "WeakKeyDictionary[_Queue, Backlog]" = WeakKeyDictionary()
_current: ContextVar["TurnMeter | None"] = ContextVar("trimemory_turn_meter", default=None)


class _Queue(Protocol):
    def backlog(self) -> int:
        """Return how much is waiting."""


class _Instruments:
    """They follow a provider that the application sets later."""

    def __init__(self) -> None:
        from opentelemetry import metrics, trace

        self.tracer = trace.get_tracer(_SCOPE)
        meter = metrics.get_meter(_SCOPE)
        self.turns = meter.create_counter("trimemory.turns", "{turn}", "Calls of a model through the memory.")
        self.degraded = meter.create_counter(
            "trimemory.turns.degraded", "{turn}", "Turns that went on without their memory."
        )
        self.saved = meter.create_counter("trimemory.tokens.saved", "{token}", "Tokens of history that were not sent.")
        duration = ("trimemory.turn.duration", "s", "A turn's time in each stage.")
        try:
            self.duration = meter.create_histogram(*duration, explicit_bucket_boundaries_advisory=_BUCKETS)
        except TypeError:  # before version 1.30, only the application could choose buckets
            self.duration = meter.create_histogram(*duration)
        meter.create_observable_gauge("trimemory.backlog", [_backlog], "{item}", "Work that waits in this process.")


@cache
def _instruments() -> _Instruments | None:
    try:
        return _Instruments()
    except ImportError:
        return None


class TurnMeter:
    """Adds up one turn's time by stage. A stage inside another is not counted twice."""

    def __init__(self) -> None:
        self._seconds: dict[Stage, float] = {}
        self._tokens_saved = 0
        self._sent_at: float | None = None
        self._has_ended = False

    @contextmanager
    def stage(self, name: Stage) -> Iterator[None]:
        """Time the block, and show it as a span."""
        instruments = _instruments()
        if instruments is None:
            yield
            return
        self._model_has_answered()
        # An exception's message may quote a user, so its type alone goes on the span.
        spanning = instruments.tracer.start_as_current_span(
            f"trimemory.{name}", record_exception=False, set_status_on_exception=False
        )
        start, counted, token = time.perf_counter(), sum(self._seconds.values()), _current.set(self)
        with spanning as span:
            try:
                yield
            except Exception as error:
                from opentelemetry.trace import StatusCode

                span.set_attribute("error.type", type(error).__name__)
                span.set_status(StatusCode.ERROR)
                raise
            finally:
                _current.reset(token)
                inner = sum(self._seconds.values()) - counted
                self._add(name, time.perf_counter() - start - inner)

    def prompt_is_ready(self, tokens_saved: int) -> None:
        """Start the model's stage, which lasts until the next one or the end."""
        self._tokens_saved, self._sent_at = tokens_saved, time.perf_counter()

    def end(self, degraded_by: str | None, error: BaseException | None = None) -> None:
        """Report the turn, once. `degraded_by` is the type of the error that it went on in spite of."""
        instruments = _instruments()
        if instruments is None or self._has_ended:
            return
        self._has_ended = True
        self._model_has_answered()
        for name, seconds in self._seconds.items():
            instruments.duration.record(seconds, {"stage": name})
        instruments.turns.add(1, {} if error is None else {"error.type": type(error).__name__})
        instruments.saved.add(self._tokens_saved)
        if degraded_by:
            instruments.degraded.add(1, {"error.type": degraded_by})

    def _model_has_answered(self) -> None:
        if self._sent_at is not None:
            self._add("model", time.perf_counter() - self._sent_at)
            self._sent_at = None

    def _add(self, name: Stage, seconds: float) -> None:
        """Replace the dict, since a step that was left behind for being late may end while another thread reads it."""
        self._seconds = {**self._seconds, name: self._seconds.get(name, 0) + max(seconds, 0)}


@contextmanager
def inner_stage(name: Stage) -> Iterator[None]:
    """Time the block as a stage of the turn that it is part of, if there is one."""
    meter = _current.get()
    with meter.stage(name) if meter else nullcontext():
        yield


def watch_backlog(queue: _Queue, kind: Backlog) -> None:
    """Count the queue in the backlog of this kind, for as long as it exists."""
    _queues[queue] = kind
    _instruments()


def _backlog(options: object) -> "Iterator[Observation]":
    from opentelemetry.metrics import Observation

    totals: dict[str, int] = {}
    for queue, kind in list(_queues.items()):
        totals[kind] = totals.get(kind, 0) + queue.backlog()
    for name, total in totals.items():
        yield Observation(total, {"kind": name})
