"""Running a function of a benchmark in a new process, on this checkout or on a release from git's history."""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
COMMITS = {"0.1.0": "1867a76", "0.2.0": "78a2cb8"}


@contextmanager
def checked_out(version: str = "0.1.0") -> Iterator[Path]:
    """A folder that holds the release's package."""
    archive = subprocess.check_output(["git", "archive", COMMITS[version], "langgraph_trimemory"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        yield Path(folder)


def run(package: Path, function: str, *arguments: object) -> Any:
    """The result of `module.function`, with the package in that folder. Arguments and result go as JSON."""
    module, name = function.rsplit(".", 1)
    script = f"import json, sys, {module}; print(json.dumps({module}.{name}(*json.load(sys.stdin))))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(package), str(ROOT)])}
    output = subprocess.check_output(
        [sys.executable, "-P", "-c", script], input=json.dumps(arguments, default=str), env=environment, text=True
    )
    return json.loads(output.splitlines()[-1])
