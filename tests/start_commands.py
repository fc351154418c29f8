"""Runs each command of the installed `trimemory` on a new database. `make test-slim` does so on the slim package.

The two servers need their extras, so they are run apart, with `--servers`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import click

from langgraph_trimemory.cli.main import main

PROGRAM = Path(sys.executable).with_name("trimemory")
POLICY = {"doc_id": "P-1", "title": "Hours", "content": "We open at nine.", "status": "approved"}
POLICY |= {"authority": "Management", "effective_date": "2026-01-01"}
GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "check", "version": "1"}}


def run(folder, started, *arguments, typed="", code=0):
    done = subprocess.run([PROGRAM, *arguments], cwd=folder, input=typed, capture_output=True, text=True, timeout=600)
    assert (done.returncode, "Traceback" in done.stderr) == (code, False), f"{arguments}: {done.stderr}"
    print("ran: trimemory", *arguments)
    started.add(arguments[0])
    return done.stdout + done.stderr


def run_commands(folder):
    started = set()
    (folder / "policy.json").write_text(json.dumps([POLICY]))
    (folder / "handbook.html").write_text("<h1>Handbook</h1><p>We close at five.</p>")
    assert "version" in run(folder, set(), "--version")
    assert "Refunded 299 USD" in run(folder, started, "demo")
    run(folder, started, "chat", "--user", "ana", "--thread", "t", typed="My dog is called Biscotti\n")
    [hit] = json.loads(run(folder, started, "search", "ana", "my dog", "--limit", "1", "--json"))
    for line in (
        "users",
        "threads ana",
        "show ana",
        "explain ana dog --html why.html",
        "approvals",
        "policies add policy.json",
        "policies list",
        "policies resolve hours",
        "spaces join acme ana",
        "documents add ana handbook.html",
        "export ana --output ana.json",
        "import ana.json other.db",
        "prune --all --yes",
        f"delete ana {hit['id']} --yes",
        "expire --older-than 90d --yes",
        "forget ana --yes",
    ):
        run(folder, started, *line.split())
    assert "langchain-openai" in run(folder, started, "reflect", "ana", "--model", "openai:any", code=2)
    assert "pip install" in run(folder, started, "train-gate", "gate", code=1)
    assert "needs the extra" in run(folder, started, "console", "--demo", code=1)
    assert "needs the extra" in run(folder, started, "mcp", "--user", "ana", code=1)
    assert started == set(main.list_commands(click.Context(main)))


def first_line(folder, arguments, typed=""):
    """Starts a server, and gives it with the first line that it prints."""
    server = subprocess.Popen(
        [PROGRAM, *arguments], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    server.stdin.write(typed)
    server.stdin.flush()
    print("started: trimemory", *arguments)
    return server, server.stdout.readline()


def run_servers(folder):
    from langgraph_trimemory import TriMemory
    from langgraph_trimemory.serve import create_api

    with TriMemory(":memory:") as memory:
        assert "/notes" in create_api(memory, authenticate=lambda request: None).openapi()["paths"]
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": GREETING}
    server, answer = first_line(folder, ["mcp", "--user", "ana"], json.dumps(request) + "\n")
    with server:
        assert json.loads(answer)["result"]["serverInfo"]["version"] in run(folder, set(), "--version")
    server, line = first_line(folder, ["console", "--port", "0"])
    with server:
        try:
            assert b"Approvals" in build_opener(ProxyHandler({})).open(line.split()[-1], timeout=60).read()
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (run_servers if "--servers" in sys.argv else run_commands)(Path(scratch))
