"""How often an error recalls its fix, and how often it recalls the fix of another, on model-written errors.

One user's memory holds a fixed run for each kind of error. Each case is then a failed step in a new thread. No result
has `status="error"` unless its kind starts with "marked", so the failure must be read from its text.
"""

import re
from pathlib import Path
from typing import NamedTuple

import yaml
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from benchmarks import report
from langgraph_trimemory import TriMemory, prepare_turn
from langgraph_trimemory.text.failures import reports_failure

CASES = yaml.safe_load(Path(__file__).with_name("error_cases.yaml").read_text(encoding="utf-8"))


class Mistakes(NamedTuple):
    missed: list[str]  # the kinds whose error came again, and did not recall its fix
    false: list[str]  # those whose look-alike recalled any fix, or whose error recalled another's
    taken_for_failures: list[str]


def step(command: str, output: str, status: str = "success") -> list[BaseMessage]:
    call = {"name": "shell", "args": {"command": command}, "id": "call"}
    return [AIMessage("", tool_calls=[call]), ToolMessage(output, tool_call_id="call", status=status)]


def mistakes(cases: dict) -> Mistakes:
    found = Mistakes([], [], list(filter(reports_failure, cases["successes"])))
    with TriMemory(":memory:") as memory:

        def recalled(output: str, status: str) -> list[str]:
            messages = [HumanMessage("Run the job."), *step("job", output, status)]
            turn = prepare_turn(messages, {"configurable": {"user_id": "ana"}}, memory=memory, record=False)
            return re.findall(r"command=mend (.+)", turn.messages[-1].text)

        statuses = {kind: "error" if kind.startswith("marked") else "success" for kind in cases["errors"]}
        for kind, (first, _, _) in cases["errors"].items():
            run = [*step("build", first, statuses[kind]), *step(f"mend {kind}", "ok"), *step("build", "ok")]
            memory.sessions.append(kind, [HumanMessage("Build it."), *run, AIMessage("Built.")], user_id="ana")
        for kind, (_, again, other) in cases["errors"].items():
            fixes = recalled(again, statuses[kind])
            if fixes != [kind]:
                found.missed.append(kind)
            if fixes not in ([], [kind]) or recalled(other, statuses[kind]):
                found.false.append(kind)
    return found


if __name__ == "__main__":
    rows = []
    for name, cases in CASES.items():
        found, kinds = mistakes(cases), len(cases["errors"])
        wrongly_failed = f"{len(found.taken_for_failures)} of {len(cases['successes'])}"
        rows.append([name, f"{kinds - len(found.missed)} of {kinds}", f"{len(found.false)} of {kinds}", wrongly_failed])
        print(f"{name}: {found}")
    report.print_table("Fixes", ["Cases", "Fix recalled", "False recalls", "Successes taken for failures"], rows)
