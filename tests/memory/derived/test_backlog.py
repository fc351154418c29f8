"""A large backlog is no turn's work. The background does it, or `catch_up`, and nothing is lost on the way."""

import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from langgraph_trimemory import TriMemory
from langgraph_trimemory.memory.derived.index import encoding, indexes
from langgraph_trimemory.memory.derived.projections import Projections
from langgraph_trimemory.memory.derived.reading import Pace, Reading, Whose
from langgraph_trimemory.memory.derived.worker import Worker
from tests import ROOT
from tests.chat.test_prompt import DOG, small_talk
from tests.chat.test_with_memory import prompt
from tests.databases import count
from tests.memory.recall.test_index import encoded  # noqa: F401

ALLERGY = "I'm allergic to peanuts."


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """So that a few hundred messages are a large backlog."""
    monkeypatch.setattr(encoding, "_SMALL_BACKLOG_ROWS", 100)
    monkeypatch.setattr(encoding, "_SMALL_BACKLOG_BYTES", 3000)


def fill(memory, **options):
    memory.sessions.append("old", [*DOG, ALLERGY, *small_talk(297)], **{"user_id": "u", **options})


def background_threads():
    return [thread for thread in threading.enumerate() if thread.name == "trimemory.background"]


def wait_for_background():
    for thread in background_threads():
        thread.join(120)
    assert background_threads() == []


def test_a_turn_takes_little_of_it_and_still_notes_its_own_message(memory, encoded, monkeypatch):  # noqa: F811
    monkeypatch.setattr(Projections, "finish_later", lambda *_: None)
    fill(memory)
    prompt(memory, "I live in Oslo.")
    assert sum(map(len, encoded)) < 1000
    assert [note.text for note in memory._backend.notes.stored("u")] == ["I live in Oslo."]
    assert memory.search("u", "What is my dog called?")[0].text == DOG[0].text
    assert ALLERGY in [note.text for note in memory.notes.list("u")]


def test_the_background_finishes_it_and_its_thread_ends(memory):
    fill(memory)
    prompt(memory, "Hello")
    wait_for_background()
    assert count(memory, "trimemory_chunks") >= 300
    assert ALLERGY in prompt(memory, "Suggest a snack", "later")
    assert "Biscotti" in prompt(memory, "Which name has my puppy?", "last")


@pytest.mark.parametrize("whose", [{}, {"scope": "work"}, {"user_id": None}], ids=["a user", "a scope", "a thread"])
def test_catch_up_leaves_nothing_for_a_turn_or_another_worker(memory, database_url, whose, encoded):  # noqa: F811
    fill(memory, **whose)
    memory.catch_up()
    encoded.clear()
    encoding.by_text.clear()
    with TriMemory(database_url) as other:
        other.catch_up()
    assert (encoded, count(memory, "trimemory_chunks"), count(memory, "trimemory_notes") > 0) == ([], 300, True)


def test_catch_up_for_one_user_leaves_the_others(scratch):
    for user in "uv":
        scratch.sessions.append(user, [ALLERGY], user_id=user)
    scratch.catch_up(user_id="u")
    assert [len(scratch._backend.notes.stored(user)) for user in "uv"] == [1, 0]


def test_nothing_comes_back_of_a_user_who_is_erased_between_any_two_steps(scratch, monkeypatch):
    monkeypatch.setattr(indexes, "_INDEXED", 30)
    backend = scratch._backend
    for steps_before in range(1, 12):
        scratch.sessions.append("old", [ALLERGY, *small_talk(70)], user_id="u")
        steps = backend.projections.steps(Reading(backend.sources, Whose("u", None), backend.engine, Pace.BACKGROUND))
        list(zip(range(steps_before), steps, strict=False))
        scratch.forget("u")
        list(steps)
        tables = ("chunks", "segments", "notes", "cursors", "users")
        assert [count(scratch, f"trimemory_{table}") for table in tables] == [0] * 5, steps_before


def test_a_connection_that_the_application_lent_is_never_used_in_the_background(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, TriMemory(connection) as memory:
        fill(memory)
        assert ALLERGY in prompt(memory, "Suggest a snack")
        assert background_threads() == []


SCRIPT = """
import os, sys, time
from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel
memory = TriMemory(sys.argv[1])
memory.warm_up()
beds = [f"Garden bed {n} is dry" for n in range(2100)]
memory.sessions.append("old", ["I'm allergic to peanuts.", *beds], user_id="u")
def turn():
    TriMemoryChatModel(Spy(), memory=memory).invoke("Hello", {"configurable": {"thread_id": "t", "user_id": "u"}})
turn()
time.sleep(0.5)
if os.fork() == 0:
    print(len(memory.sessions.load("old")), flush=True)
    os._exit(0)
os.wait()
"""


def test_a_script_that_forks_and_ends_in_the_middle_neither_hangs_nor_loses_anything(tmp_path):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", SCRIPT, tmp_path / "a.db"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300, check=True)
    assert (done.stdout, done.stderr) == ("2101\n", "")
    with TriMemory(tmp_path / "a.db") as memory:
        assert ALLERGY in [note.text for note in memory.notes.list("u")]


def test_an_export_needs_no_encoder_and_its_notes_are_found_on_restoring(scratch, monkeypatch, caplog):
    scratch.sessions.append("t", [ALLERGY], user_id="u")
    with monkeypatch.context() as patch:
        patch.setenv("TRIMEMORY_ENCODER", os.devnull)
        exported = scratch.export("u")
    with TriMemory(":memory:") as other:
        other.restore(exported)
        assert ([note.text for note in other.notes.list("u")], caplog.text) == ([ALLERGY], "")


def test_jobs_take_turns_and_one_that_fails_or_is_cancelled_stops_alone(caplog):
    worker, done = Worker("trimemory.background"), []

    def steps(name, total):
        for number in range(total):
            done.append(name)
            yield 1 / (name != "failing" or number == 0)
            time.sleep(0.001)

    with worker._changed:
        for name, total in {"long": 4, "failing": 9, "cancelled": 9, "short": 1}.items():
            worker.submit(name, "job", steps(name, total))
        worker.cancel("cancelled")
    wait_for_background()
    assert done == ["long", "failing", "short", "long", "failing", "long", "long"]
    assert "ZeroDivisionError" in caplog.text
