"""A coding agent on real files. Its second run meets the first one's error, and is shown what fixed it.

python coding_agent.py openai:gpt-4o-mini

Each run has a new thread and a project of its own, in a temporary folder. The tools reach no file outside the project,
and the model can write only data, so the two scripts below are all the code that runs.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from langchain.agents import create_agent
from langchain_core.tools import BaseTool, ToolException, tool

from langgraph_trimemory import TriMemory, TriMemoryMiddleware

# Both scripts fail until the example of the settings has been copied.
READ_SETTINGS = "import tomllib\n\nwith open('settings.toml', 'rb') as file:\n    settings = tomllib.load(file)\n"
RUNS = [
    ("Run report.py, and tell me the total.", "report.py", "print('Total: 42', settings['currency'])\n"),
    ("Which currency does invoice.py bill in?", "invoice.py", "print('Billing in', settings['currency'])\n"),
]


def tools_for(project: Path) -> list[BaseTool]:
    def inside(name: str) -> Path:
        path = (project / name).resolve()
        if path.parent != project:
            raise ToolException(f"{name} is not in the project's folder.")
        return path

    @tool
    def list_files() -> str:
        """List the project's files."""
        return "\n".join(sorted(path.name for path in project.iterdir()))

    @tool
    def read_file(name: str) -> str:
        """Read one of the project's files."""
        if not inside(name).is_file():
            raise ToolException(f"There is no file {name}.")
        return inside(name).read_text(encoding="utf-8")

    @tool
    def write_file(name: str, content: str) -> str:
        """Write a .toml file in the project."""
        if inside(name).suffix != ".toml":
            raise ToolException("Only .toml files may be written.")
        inside(name).write_text(content, encoding="utf-8")
        return "Written."

    @tool
    def run_script(name: str) -> str:
        """Run one of the project's Python scripts."""
        if inside(name).suffix != ".py":
            raise ToolException("Only .py files may be run.")
        command = [sys.executable, "-I", inside(name)]
        done = subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=30, check=False)
        return f"{done.stdout}{done.stderr}exit code: {done.returncode}"

    tools = [list_files, read_file, write_file, run_script]
    for each in tools:
        each.handle_tool_error = True
    return tools


if len(sys.argv) != 2:
    sys.exit(__doc__)
with TemporaryDirectory() as folder, TriMemory(Path(folder, "agent.db")) as memory:
    for request, script, ending in RUNS:
        project = Path(folder, Path(script).stem).resolve()
        project.mkdir()
        (project / script).write_text(READ_SETTINGS + ending, encoding="utf-8")
        (project / "settings.example.toml").write_text('currency = "EUR"\n', encoding="utf-8")

        agent = create_agent(
            sys.argv[1],
            tools_for(project),
            system_prompt="You are a coding agent. If a script fails, fix the cause and run it again.",
            middleware=[TriMemoryMiddleware(memory=memory)],
            checkpointer=memory.checkpointer,
        )
        config = {"configurable": {"thread_id": project.name, "user_id": "ana"}}
        messages = agent.invoke({"messages": [("user", request)]}, config)["messages"]
        calls = [call["name"] for message in messages if message.type == "ai" for call in message.tool_calls]
        print(f"{request}\n  {', '.join(calls)}\n  {messages[-1].text}")
