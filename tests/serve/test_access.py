"""Who the console answers, and how it starts and fails."""

import html
import json
import re
import shlex
import signal
import subprocess
import sys
import tomllib
from urllib.parse import urlsplit

import httpx
import pytest
from click.testing import CliRunner

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.cli.main import main
from langgraph_trimemory.serve.console.server import listen
from tests import ROOT
from tests.serve.chats import DOG
from tests.support.desk import Desk


@pytest.fixture
def client():
    with httpx.Client(trust_env=False) as opened:
        yield opened


def origin_of(url):
    return f"http://{urlsplit(url).netloc}"


def test_nothing_is_shown_without_the_token_or_under_another_name(client, serve, scratch):
    scratch.notes.add("ana", DOG)
    url, other = serve(scratch), serve(scratch)
    origin, token = origin_of(url), urlsplit(url).path.strip("/")
    for address, headers in [
        (f"{origin}/", {}),
        (f"{origin}/users/ana", {}),
        (f"{origin}/{token[:-1]}/users/ana", {}),
        (f"{origin}/é/users/ana", {}),
        (f"{origin}{urlsplit(other).path}users/ana", {}),
        (f"{url}users/ana", {"Host": "example.com"}),
        (f"{url}users/ana", {"Host": "localhost.example.com"}),
        (f"{url}users/ana/export", {"Origin": "http://example.com"}),
    ]:
        response = client.get(address, headers=headers)
        assert (response.status_code, DOG in response.text, token in response.text) == (403, False, False)
        assert "trimemory console" in response.text
    response = client.get(f"{url}users/ana", headers={"Host": "localhost:9000"})  # as through a tunnel
    assert DOG in response.text
    assert response.headers["Cache-Control"] == "no-store"
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_only_a_post_from_its_own_page_changes_anything(client, serve, scratch):
    mine, theirs = scratch.notes.add("ana", DOG), scratch.notes.add("ben", DOG)
    url, other = serve(scratch), serve(scratch)
    address, form, own = f"{url}users/ana", {"action": "delete", "id": mine.id}, {"Origin": origin_of(url)}
    assert client.get(address, params=form).status_code == 200
    assert client.get(f"{address}/erase", params={"action": "erase", "confirmation": "ana"}).status_code == 200
    assert client.request("DELETE", address, data=form, headers=own).status_code == 405
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://example.com"}, {"Origin": origin_of(other)}):
        assert client.post(address, data=form, headers=headers).status_code == 403
    for wrong in ({}, form | {"action": "erase"}, form | {"id": theirs.id}):
        assert client.post(address, data=wrong, headers=own).status_code == 400
    assert (scratch.notes.list("ana"), scratch.notes.list("ben")) == ([mine], [theirs])
    assert client.post(address, data=form, headers=own).status_code == 303
    assert scratch.notes.list("ana") == []


def test_a_double_click_writes_to_a_customer_once(client, serve, scratch):
    desk = Desk(scratch)
    desk.say("I want to talk to a human")
    address = f"{serve(scratch)}approvals/{desk.agent.pending()[0].case_id}"
    form, own = {"action": "write", "text": "Hello?", "by": "Sam"}, {"Origin": origin_of(address)}
    client.post(address, data=form, headers=own)  # the browser drops this answer for the next
    for times in (1, 2):  # once its answer was seen, the same words can be sent again
        assert "was added" in client.post(address, data=form, headers=own, follow_redirects=True).text
        assert [message.text for message in scratch.sessions.load("t")].count("Hello?") == times


def test_each_address_gets_its_screen_or_a_page_that_says_what_is_wrong(client, serve, memory):
    memory.sessions.append("mine", ["Hello"], user_id="ana")
    memory.sessions.append("theirs", [DOG], user_id="ben")
    url = serve(memory)
    for path, status, text in [
        *((f"users/ana/{tab}", 200, "ana") for tab in ("profile", "episodes", "errors", "threads", "search?q=dog")),
        ("nowhere", 404, "no such page"),
        ("users/~FF", 404, "Nothing is remembered"),
        ("users/ana/threads/theirs", 404, "has no thread"),
        ("users/ana/threads/mine?message=log:2", 404, "has no message"),
        ("users/ana/threads/mine?page=-1", 200, "Hello"),
        ("users?page=999", 200, "ana"),
        ("users/ana/explain?q=dog&thread=theirs", 400, "has no thread"),
        ("users/ana/explain?q=dog&budget=lots", 400, "whole number"),
        ("approvals/none", 404, "No such case"),
    ]:
        response = client.get(url + path)
        assert (response.status_code, text in response.text, DOG in response.text) == (status, True, False), path


def test_a_database_that_cannot_be_read_gives_its_cause(client, serve, tmp_path, encrypting):
    with TriMemory(tmp_path / "a.db", serde=encrypting) as memory:
        memory.sessions.append("t", [DOG], user_id="ana")
    with TriMemory(tmp_path / "a.db") as keyless:
        with pytest.raises(TriMemoryError) as refusal:
            keyless.sessions.load("t")
        response = client.get(serve(keyless) + "users/ana/threads/t")
    assert (response.status_code, str(refusal.value) in html.unescape(response.text)) == (500, True)


def test_a_user_can_be_read_and_erased_with_no_encoder(client, serve, scratch, tmp_path, monkeypatch):
    scratch.sessions.append("t", ["I am allergic to kiwis."], user_id="ana")
    monkeypatch.setenv("TRIMEMORY_ENCODER", str(tmp_path))
    monkeypatch.setitem(sys.modules, "transformers", None)  # it would only fail more slowly
    address = serve(scratch) + "users/ana"
    notes = client.get(address, timeout=60).text
    assert ('role="alert"' in notes, "users/ana/erase" in notes, "No notes" in notes) == (True, True, False)
    assert "kiwis" in client.get(f"{address}/threads/t").text
    client.post(
        f"{address}/erase", data={"action": "erase", "confirmation": "ana"}, headers={"Origin": origin_of(address)}
    )
    assert scratch.users() == []


def test_the_demo_prints_its_address_and_stops_on_ctrl_c(client, tmp_path):
    command = [sys.executable, "-m", "langgraph_trimemory", "console", "--demo", "--port", "0"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            [url] = re.findall(r"http://127\.0\.0\.1:\d+/[\w-]{32}/$", process.stdout.readline())
            assert "ana@example.com" in client.get(url, follow_redirects=True, timeout=30).text
            assert json.loads(client.get(url + "users/ana@example.com/export", timeout=30).text)["notes"]
            process.send_signal(signal.SIGINT)
            output, errors = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (process.returncode, output, "Traceback" in errors, url in errors) == (0, "", False, False)


def test_a_start_that_fails_says_why(tmp_path):
    with listen(0) as taken:
        assert taken.getsockname()[0] == "127.0.0.1"
        port = str(taken.getsockname()[1])
        for arguments, code, cause in [
            (["console", "--demo", "--port", port], 1, f"Port {port} is in use"),
            (["console", "--port", "0", "--db", str(tmp_path / "a.db")], 1, "There is no database"),
            (["console", "--demo", "--db", "a.db"], 2, "not both"),
            (["mcp"], 2, "--user"),
            (["mcp", "--user", ""], 2, "empty"),
        ]:
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert (result.exit_code, result.stdout, cause in result.stderr) == (code, "", True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("command", "missing"), [("console", "uvicorn"), ("console", "python_multipart"), ("mcp --user ana", "mcp")]
)
def test_a_missing_extra_names_its_install_command(command, missing, monkeypatch):
    for name in ("console.server", "mcp_server"):
        monkeypatch.delitem(sys.modules, f"langgraph_trimemory.serve.{name}", raising=False)
    monkeypatch.setitem(sys.modules, missing, None)
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (1, "")
    extra = command.split()[0]
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"][extra]
    assert f"[{extra}], which is: pip install {shlex.join(declared)}" in result.stderr
