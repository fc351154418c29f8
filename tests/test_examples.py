import contextlib
import io
import runpy
import subprocess
import sys

import pytest

from langgraph_trimemory.engine import TriMemoryEngine
from tests import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, openai_server):
    """Runs an example as a script, and returns what it prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", openai_server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        with contextlib.redirect_stdout(io.StringIO()) as output:
            try:
                runpy.run_path(str(EXAMPLES / name), run_name="__main__")
            except SystemExit as ended:
                if ended.code:
                    raise
        return output.getvalue()

    return run


@pytest.mark.parametrize("name", ["assistant", "coding_agent", "forgetting", "postgres_workers", "team_assistant"])
def test_an_example_without_its_arguments_shows_how_to_run_it(run, name):
    with pytest.raises(SystemExit, match=f"python {name}.py "):
        run(f"{name}.py")


def test_checkpointer_swap(run):
    assert [run("checkpointer_swap.py") for _ in range(2)] == ["That makes 2 messages.\n", "That makes 4 messages.\n"]


def test_assistant(run, openai_server):
    for text in ("My dog is called Biscotti", "What is my dog called?"):
        output = run("assistant.py", "openai:gpt-4o-mini", text)
    assert "'recalled': ['" in output
    assert "Biscotti" in openai_server.requests[-1]["messages"][0]["content"]


def test_openai_sdk(run, openai_server):
    openai_server.script += ["Nice.", "Biscotti."]
    outputs = [run("openai_sdk.py", "gpt-4o-mini", text) for text in ("My dog is called Biscotti", "My dog's name?")]
    assert outputs == ["Nice.\n", "Biscotti.\n"]
    assert "Biscotti" in openai_server.requests[-1]["messages"][-1]["content"]


def test_coding_agent(run, openai_server, tmp_path):
    write = ("write_file", {"name": "settings.toml", "content": 'currency = "EUR"'})
    report, invoice = (("run_script", {"name": name}) for name in ("report.py", "invoice.py"))
    looks = [("list_files", {}), ("read_file", {"name": "settings.example.toml"})]
    refused = [("read_file", {"name": "../agent.db"}), ("write_file", {"name": "new.py", "content": ""})]
    openai_server.script += [[report], looks, [write], [report], "The settings were missing. It is 42 EUR."]
    openai_server.script += [[invoice], [write], [invoice, *refused], "In EUR."]
    assert run("coding_agent.py", "openai:gpt-4o-mini").endswith("  In EUR.\n")

    first, second = (openai_server.requests[step]["messages"][-1]["content"] for step in (1, 6))
    assert ("FileNotFoundError" in first, "<fix-" in first) == (True, False)
    assert 'call that succeeded: write_file name=settings.toml content=currency = "EUR"' in second
    assert [message["content"] for message in openai_server.requests[-1]["messages"][-3:]] == [
        "Billing in EUR\nexit code: 0",
        "../agent.db is not in the project's folder.",
        "Only .toml files may be written.",
    ]
    assert list(tmp_path.iterdir()) == []


def test_team_assistant(run, openai_server):
    run("team_assistant.py", "openai:gpt-4o-mini")
    private, shared = (str(request["messages"]) for request in openai_server.requests[1:])
    for quoted in ('document "Handbook" in acme', "140 euros", "(from acme) Name the source"):
        assert (quoted in private, quoted in shared) == (True, True)
    assert ("ben in acme: We decided to hold the offsite in Lisbon" in shared, "flying" in shared) == (True, False)


def test_limits(run, openai_server):
    assert run("limits.py", "openai:gpt-4o-mini").splitlines() == [
        "The limit on steps stopped it after 3 calls.",
        "The limit on spending stopped it after 1 calls.",
    ]
    assert len(openai_server.requests) == 4


def test_own_shop(run):
    output = run("own_shop.py")
    assert ("Your service is booked for Tuesday." in output, "I have refunded 899.90 EUR for B-17" in output) == (
        True,
        True,
    )


def test_train_engine(run, tmp_path):
    (tmp_path / "text.txt").write_text(
        "the quick brown fox jumps over the lazy dog\n" * 20, encoding="utf-16", newline="\r\n"
    )
    assert "jumps over the lazy dog\nthe quick" in run("train_engine.py", "text.txt", "--steps", 40, "--save", "engine")
    assert TriMemoryEngine.load(tmp_path / "engine").enable_retrieval


def test_postgres_workers(postgres_url):
    done = subprocess.run(
        [sys.executable, EXAMPLES / "postgres_workers.py", postgres_url], capture_output=True, text=True, check=True
    )
    (first, asked), (second, paid), (_, again) = (line.split(": ", 1) for line in done.stdout.splitlines())
    assert (first != second, "Shall I refund" in asked, "I have refunded" in paid, again) == (True, True, True, paid)
