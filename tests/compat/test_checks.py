"""A private name that a later version of a library has moved is reported, never passed over."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.compat.checks import Check
from langgraph_trimemory.compat.run_end import loop_of
from langgraph_trimemory.compat.sample_run import sample_node_config
from tests import ROOT

REDACTED = "Ask [REDACTED_EMAIL].\n"

# A pattern in the libraries' source, its replacement, and what the error must name.
VITAL_MOVES = {
    "the task": ("checkpoint_map", "checkpoint_ids", "checkpoint_map"),
    "the runtime's key": ("__pregel_runtime", "__moved", "__pregel_runtime"),
    "the runtime's control": (r"\bcontrol\b", "moved", "__pregel_runtime"),
    "the scratchpad's key": ("__pregel_scratchpad", "__moved", "__pregel_scratchpad"),
    "the count of steps": (r'(self.step \+ self.config\["recursion_limit"\]) \+ 1', r"\1", "__pregel_scratchpad"),
    "the loop's input": (r"self\.input\b", "self.moved", "a run's input"),
    "the key to the loop": ("__pregel_call", "__moved", "__pregel_call"),
    "the way to the loop": (r"\bschedule_task\b", "moved", "__pregel_call"),
    "the loop's stack": (r"self\.stack\b", "self.moved", "__pregel_call"),
    "the loop's status": (r'(status (?:=|==|!=) )"done"', r'\1"moved"', "__pregel_call"),
    "the mark of an agent": ("langchain_create_agent", "moved", "ls_integration"),
    "the mark of a tool": ("lc_tool_call_id", "moved", "lc_tool_call_id"),
    "the mark of middleware": ("lc_source", "moved", "lc_source"),
    "the snapshot's class": (r"\b_DeltaSnapshot\b", "_Moved", "_DeltaSnapshot"),
    "the snapshots' counters": ("counters_since_delta_snapshot", "moved", "counters_since_delta_snapshot"),
    "the edges' channels": ("branch:to:", "moved:to:", "branch:"),
    "the reader of input": ("_convert_input", "_moved", "_convert_input"),
}
MINOR_MOVES = {
    "_get_ls_params": [],
    "_custom_unpack_ext_hook": [],
    "ls_agent_type": ["deepagents"],
    "read_file_media_result": ["deepagents"],
}


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, check=False)


def converse_after_move(*arguments):
    return run_python("-m", "tests.compat.moved_library", *arguments)


def test_the_installed_libraries_pass_every_check():
    done = converse_after_move("a name that is nowhere", "moved", "deepagents")
    assert (done.stdout, done.stderr) == (REDACTED, "")


@pytest.mark.parametrize("move", VITAL_MOVES)
def test_a_vital_name_that_has_moved_stops_the_turn_and_is_named(move):
    old, new, named = VITAL_MOVES[move]
    done = converse_after_move(old, new)
    errors = [line for line in done.stderr.splitlines() if "checks.CompatibilityError: " in line]
    assert (done.returncode, done.stdout) == (1, "")
    assert errors, done.stderr
    assert named in errors[-1]


@pytest.mark.parametrize("name", MINOR_MOVES)
def test_a_minor_name_that_has_moved_gives_one_warning(name):
    done = converse_after_move(name, "_moved", *MINOR_MOVES[name])
    assert (done.stdout, done.stderr.count(f"cannot read {name},")) == (REDACTED, 1)


def test_a_node_that_hides_its_loop_gives_a_warning():
    config = sample_node_config()
    assert loop_of(config) is not None
    config["configurable"]["__pregel_call"] = print
    with pytest.warns(UserWarning, match="would stay in the log"):
        assert loop_of(config) is None


def test_a_check_that_passes_runs_once_and_one_that_fails_raises_every_time():
    answers = [False, False, True]
    check = Check("a_name", lambda: answers.pop(0), module="langgraph", loss="all is lost")
    for _ in range(2):
        with pytest.raises(TriMemoryError, match=r"version of langgraph.* a_name, so all is lost\. Upgrade"):
            check()
    with ThreadPoolExecutor(8) as pool:
        for future in [pool.submit(check) for _ in range(50)]:
            future.result()


def test_a_sample_run_is_no_part_of_the_applications_run():
    started = []

    class Listener(BaseCallbackHandler):
        def on_chain_start(self, serialized, inputs, **kwargs):
            started.append(kwargs["name"])

    check = Check("a_name", lambda: bool(sample_node_config()), module="langgraph", loss="all is lost")
    RunnableLambda(lambda _: check(), name="application").invoke(None, {"callbacks": [Listener()]})
    assert started == ["application"]


def test_the_checks_load_no_framework_that_the_program_does_not_use():
    script = """
import sys
from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel
with TriMemory(":memory:") as memory:
    TriMemoryChatModel(Spy(), memory=memory).invoke("Hello", {"configurable": {"thread_id": "t", "user_id": "u"}})
print(sorted({"torch", "langgraph.graph", "langgraph.prebuilt", "langchain.agents", "deepagents"} & sys.modules.keys()))
"""
    assert run_python("-c", script).stdout == "[]\n"


def test_a_first_call_at_the_programs_exit_is_not_refused_for_want_of_a_sample_run():
    script = """
import atexit
import langgraph.graph
from langgraph_trimemory import TriMemory
memory = TriMemory(":memory:")
atexit.register(lambda: print(memory.profile.set("u", "city", "Lima").value))
"""
    done = run_python("-c", script)
    assert (done.stdout, done.stderr) == ("Lima\n", "")
