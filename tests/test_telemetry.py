"""What the real OpenTelemetry SDK is told. A provider can be set only once, so each test has its own process."""

import sqlite3
import sys
from contextlib import closing, suppress

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryMiddleware, prepare_turn
from langgraph_trimemory.memory import OwnershipError
from langgraph_trimemory.memory.derived.worker import worker
from tests.processes import in_process

STAGES = ["log", "model", "prompt", "recall", "record"]


def zelda(thread):
    return {"configurable": {"user_id": "zelda", "thread_id": f"zelda-{thread}"}}


def read(reader):
    """Each point by its metric's name and its attributes' values."""
    points = {}
    for scope in reader.get_metrics_data().resource_metrics[0].scope_metrics:
        for metric in scope.metrics:
            for point in metric.data.data_points:
                points[metric.name, *point.attributes.values()] = getattr(point, "value", point)
    return points


def observe(path):
    from opentelemetry import metrics, trace
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    with TriMemory(f"sqlite:///{path}?timeout=0") as memory:  # before there is a provider
        reader, spans, provider = InMemoryMetricReader(), InMemorySpanExporter(), TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(spans))
        metrics.set_meter_provider(MeterProvider([reader]))
        trace.set_tracer_provider(provider)

        history = [kind(f"Biscotti line {n}. " * 9) for n in range(20) for kind in (HumanMessage, AIMessage)]
        model = TriMemoryChatModel(Spy(), memory=memory, token_budget=400, on_error="continue")
        with provider.get_tracer("app").start_as_current_span("request") as request:
            saved = model.invoke([*history, "And Biscotti?"], zelda(1)).response_metadata["trimemory"]["tokens_saved"]
        first = read(reader)
        assert first["trimemory.tokens.saved",] == saved > 1000
        assert sorted(name[1] for name in first if name[0] == "trimemory.turn.duration") == STAGES
        seconds = sum(first["trimemory.turn.duration", stage].sum for stage in STAGES)
        assert 0 < seconds <= (request.end_time - request.start_time) / 1e9
        assert {span.context.trace_id for span in spans.get_finished_spans()} == {request.context.trace_id}

        agent = create_agent(Spy(), middleware=[TriMemoryMiddleware(memory=memory)])
        agent.invoke({"messages": ["Who is Biscotti?"]}, zelda(2))
        prepare_turn(["Biscotti?"], zelda(3), memory=memory).fail(KeyError("Biscotti"))
        with suppress(OwnershipError):
            model.invoke("Biscotti?", {"configurable": {"user_id": "zelda2", "thread_id": "zelda-1"}})
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            model.invoke("Is Biscotti there?", zelda(4))
        memory.sessions.append("zelda-5", [f"Biscotti {n}" for n in range(2100)], user_id="zelda")
        during = read(reader)
        with worker.giving_way():
            model.invoke("Biscotti again", zelda(5))
            after = read(reader)

    assert (during["trimemory.turns",], during["trimemory.turns", "KeyError"]) == (3, 1)
    assert during["trimemory.turns", "OwnershipError"] == during["trimemory.turns.degraded", "StorageError"] == 1
    backlog = [[points["trimemory.backlog", kind] for kind in ("missed_turns", "users")] for points in (during, after)]
    assert backlog == [[1, 0], [0, 1]]
    return reader.get_metrics_data().to_json() + "".join(span.to_json() for span in spans.get_finished_spans())


def test_turns_are_reported_by_stage_with_no_text_and_no_ids(tmp_path):
    reported = in_process(observe, tmp_path / "a.db")
    assert ("trimemory.recall" in reported, "Biscotti" in reported, "zelda" in reported) == (True, False, False)


def turn_without_the_api():
    for name in ["opentelemetry", *(name for name in sys.modules if name.startswith("opentelemetry."))]:
        sys.modules[name] = None
    with TriMemory(":memory:") as memory:
        prepare_turn(["Hi"], zelda(1), memory=memory).record("Hello")
        return [message.text for message in memory.sessions.load("zelda-1")]


def test_a_turn_needs_no_opentelemetry():
    assert in_process(turn_without_the_api) == ["Hi", "Hello"]
