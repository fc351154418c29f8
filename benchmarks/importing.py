"""The peak memory of `trimemory import` on generated ChatGPT exports, beside that of parsing each file whole.

A conversation has 20 messages that the user saw. The rest of its bytes are reasoning and tool output, which are read
and left out. The messages are drawn from a few hundred texts, so the encoder, whose memory does not depend on the size
of the export, has little to do. The times therefore say nothing of encoding.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

import click

from benchmarks import report

TURNS = 10
SUBJECTS = "bread tides sailing violins glaciers taxes chess orchids bridges comets".split()
ASPECTS = "history cost risks basics tools myths future rules vocabulary science".split()
FILLER = "A line of a page that a tool has fetched, with “quotes” and a number: 4417.\n"


def conversation(number: int, random: Random) -> dict[str, object]:
    said = []
    for _ in range(TURNS):
        topic = f"the {random.choice(ASPECTS)} of {random.choice(SUBJECTS)}"
        said.append(("user", "text", f"Can you explain {topic} to a beginner?"))
        said.append(("assistant", "thoughts", FILLER * 20))
        said.append(("tool", "text", FILLER * 70))
        said.append(("assistant", "text", f"There is much to say about {topic}, so let us go step by step. " * 15))
    mapping, parent, start = {}, None, 1.7e9 + 3600 * number
    for position, (role, kind, text) in enumerate(said):
        name = f"{random.getrandbits(128):032x}"
        content = {"content_type": kind, "parts": [text]}
        message = {"id": name, "author": {"role": role}, "create_time": start + position, "content": content}
        mapping[name] = {"id": name, "parent": parent, "children": [], "message": message}
        parent = name
    return {"id": f"c{number}", "title": "A question", "create_time": start, "current_node": parent, "mapping": mapping}


def write_export(path: Path, megabytes: int) -> int:
    """Returns the number of conversations."""
    random, count = Random(0), 0
    with path.open("w") as file:
        while file.tell() < megabytes << 20:
            file.write(("," if count else "[") + json.dumps(conversation(count, random)))
            count += 1
        file.write("]")
    return count


def measure(*arguments: str | Path) -> tuple[float, float]:
    """The peak resident megabytes and the CPU seconds of a Python process. Linux gives the former in KB."""
    with subprocess.Popen([sys.executable, *arguments], stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{arguments} failed.")
    return usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime


@click.command(help=__doc__)
@click.option("--megabytes", "sizes", type=int, multiple=True, default=[1, 100, 1024], show_default=True)
def main(sizes: tuple[int, ...]) -> None:
    report.print_machine()
    rows = []
    for megabytes in sizes:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "conversations.json"), Path(folder, "memory.db")
            messages = 2 * TURNS * write_export(source, megabytes)
            ours, seconds = measure("-m", "langgraph_trimemory", "import", source, target, "--user", "ana")
            whole, _ = measure("-c", "import json, sys; json.load(open(sys.argv[1]))", source)
        rows.append([f"{megabytes:,}", f"{messages:,}", f"{ours:,.0f}", f"{whole:,.0f}", f"{seconds:,.0f}"])
    header = ["Export, MB", "Messages", "Import, peak MB", "`json.load`, peak MB", "Import, CPU s"]
    report.print_table("Importing a ChatGPT export into SQLite", header, rows)


if __name__ == "__main__":
    main()
