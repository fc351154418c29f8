"""The real LangSmith client, against a collector on loopback. Its settings are per process, so each case has one."""

import os
import socket
import time

import pytest
from langchain_core.tracers.langchain import wait_for_all_tracers

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel
from tests.graphs import thread
from tests.loopback import Collector, runs, serve
from tests.processes import context, in_process
from tests.support.desk import USER, Desk

SAID = ["Call me Zanzibar. Refund ORD-1001", "yes", "try again", "My dog is called Biscotti"]


def fail():
    raise KeyError(SAID[-1])  # as a shop might quote its customer


def configure(url, settings):
    os.environ.update(
        {"LANGSMITH_ENDPOINT": url, "LANGSMITH_API_KEY": "unused", "LANGSMITH_TRACING": "true", **settings}
    )


def converse(url, settings):
    from langsmith import run_trees

    configure(url, settings)
    with TriMemory(":memory:") as memory:
        desk = Desk(memory, model=Spy())
        for text in SAID:
            desk.shop.before_paying = fail if text == "yes" else bool
            desk.say(text)
        desk.say("What is my dog called?", thread="new")
        TriMemoryChatModel(Spy(), memory=memory).invoke("Is it Biscotti?", thread("bare", user_id=USER))
    wait_for_all_tracers()
    return run_trees._CLIENT is not None


@pytest.fixture
def collector():
    with serve(Collector) as server:
        yield server


def test_a_turn_is_one_readable_trace(collector):
    assert in_process(converse, collector.url, {})
    traces = {}
    for run in runs(collector):
        traces.setdefault(run["trace_id"], []).append(run)
    asked, failed, paid, _, question, bare = ({run["name"]: run for run in trace} for trace in traces.values())

    steps = [
        "log_message",
        "learn",
        "write_profile",
        "route",
        "read_order",
        "read_policy",
        "decide",
        "confirm",
        "reply",
    ]
    assert [name for name in asked if name in steps] == steps
    assert asked["write_profile"]["outputs"] == {"written": {"name": "Zanzibar"}}
    metadata = asked["decide"]["extra"]["metadata"]
    assert [metadata[key] for key in ("workflow", "workflow_version", "thread_id", "user_id")] == [
        "refund",
        1,
        "t",
        USER,
    ]
    assert "pay_refund failed with KeyError" in failed["pay"]["error"]
    assert paid["add_episode"]["inputs"]["outcome"] == "refunded"

    best = question["recall"]["outputs"]["documents"][0]
    assert (question["recall"]["run_type"], best["page_content"]) == ("retriever", "My dog is called Biscotti")
    assert best["metadata"]["score"] > 0
    assert best["metadata"]["gate"]["ret"] > 0.5
    for trace in list(traces.values())[-2:]:
        [model] = [run for run in trace if run["run_type"] == "llm"]
        assert "user: My dog is called Biscotti" in str(model["inputs"])
    assert list(bare) == ["TriMemoryChatModel", "recall", "Spy"]
    assert [bare["TriMemoryChatModel"]["extra"]["metadata"][key] for key in ("thread_id", "user_id")] == ["bare", USER]


def test_hiding_inputs_and_outputs_hides_every_word_of_the_users(collector):
    in_process(converse, collector.url, {"LANGSMITH_HIDE_INPUTS": "true", "LANGSMITH_HIDE_OUTPUTS": "true"})
    assert {"recall", "write_profile", "pay"} <= {run["name"] for run in runs(collector)}
    assert not any(word in body for body in filter(None, collector.requests) for word in (b"Zanzibar", b"Biscotti"))


def test_with_tracing_off_no_client_is_made(collector):
    assert not in_process(converse, collector.url, {"LANGSMITH_TRACING": "false"})
    assert collector.requests == []


def talk_then_wait(url, pipe):
    configure(url, {})
    with TriMemory(":memory:") as memory:
        pipe.send(Desk(memory).say(*SAID[:2]).text)
    time.sleep(600)


@pytest.mark.parametrize("state", ["refuses", "never answers"])
def test_a_collector_that_is_down_holds_up_no_turn(state):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if state == "never answers":
            dead.listen(100)
        ours, theirs = context.Pipe()
        process = context.Process(target=talk_then_wait, args=(f"http://127.0.0.1:{dead.getsockname()[1]}", theirs))
        process.start()
        try:
            assert ours.poll(120)
            assert "refunded 299 USD" in ours.recv()
        finally:
            process.kill()
            process.join()
