"""The MCP server, used through the SDK's own client."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from langgraph_trimemory import TriMemory
from langgraph_trimemory.serve.mcp_server import McpServer
from tests import ROOT
from tests.serve.chats import DOG, Chat


@asynccontextmanager
async def over_http(url, headers, mode="auto"):
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


async def call(client, name, *, fails=False, **arguments):
    result = await client.call_tool(name, arguments)
    [content] = result.content
    assert result.is_error == fails, content.text
    return content.text


def listed(text):
    return [json.loads(line) for line in text.split("\n")[1:]]


async def test_a_desktop_client_saves_searches_lists_and_forgets(tmp_path):
    """With the settings that the manual gives."""
    manual = (ROOT / "docs/mcp.md").read_text(encoding="utf-8")
    settings = json.loads(re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1])["mcpServers"]["trimemory"]
    arguments = ["-m", "langgraph_trimemory", *settings["args"][:-1], str(tmp_path / "new.db")]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ), cwd=ROOT)
    async with Client(server) as client:
        assert "no notes" in await call(client, "list_notes")
        await call(client, "save_memory", text="The user's cat is called Miso.")
        assert "Miso" in await call(client, "search_memory", query="What is my cat called?")
        with TriMemory(tmp_path / "new.db") as memory:
            memory.sessions.append("t", ["The boiler was serviced in May. \ud800"], user_id="ana")
        assert "serviced in May" in await call(client, "search_memory", query="When was the boiler serviced?")
        [note] = listed(await call(client, "list_notes"))
        assert (note["text"], note["from"]) == ("The user's cat is called Miso.", "assistant")
        await call(client, "forget_memory", id=note["id"])
        assert "Miso" not in await call(client, "search_memory", query="What is my cat called?")


async def test_the_tools_are_the_agents_own_with_their_annotations(scratch):
    async with Client(McpServer(scratch, "ana").server) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    hints = {name: (tool.annotations.read_only_hint, tool.annotations.destructive_hint) for name, tool in tools.items()}
    assert hints == {
        "search_memory": (True, False),
        "list_notes": (True, False),
        "save_memory": (False, False),
        "forget_memory": (False, True),
    }
    for ours in scratch.tools():
        assert list(tools[ours.name].input_schema["properties"]) == list(ours.tool_call_schema.model_fields)
    assert "remembered anyway" not in tools["save_memory"].description  # true of an agent's thread, and not here


async def test_it_reaches_one_user_and_one_scope_whatever_the_arguments(memory):
    Chat(memory, "t", memory_scope="therapy").say(DOG)
    theirs, hidden = memory.notes.add("ben", "My dog is called Rex."), memory.notes.add("ana", DOG, scope="therapy")
    memory.notes.add("ana", "I live in Lima.")
    async with Client(McpServer(memory, "ana", "work").server) as client:
        await call(client, "save_memory", text="The user leads the payments team.")
        assert not re.search("Rex|Biscotti", await call(client, "search_memory", query="What is my dog called?"))
        for extra in ({"user_id": "ben"}, {"runtime": {"context": {"memory_scope": "therapy"}}}):
            assert "has no argument" in await call(client, "search_memory", query="dog", fails=True, **extra)
        for note in (theirs, hidden):
            await call(client, "forget_memory", id=note.id, fails=True)
        text = await call(client, "list_notes")
        [resource] = (await client.list_resources()).resources
        assert (await client.read_resource(resource.uri)).contents[0].text == text
    assert [note["text"] for note in listed(text)] == ["The user leads the payments team.", "I live in Lima."]
    assert (memory.notes.list("ana")[-1].scope, memory.notes.list("ben")) == ("work", [theirs])


async def test_a_note_that_has_ended_is_not_listed_as_if_it_held(scratch):
    scratch.notes.add("ana", "Away, so book no meetings.", until=datetime(2020, 5, 4, tzinfo=UTC))
    async with Client(McpServer(scratch, "ana").server) as client:
        [note] = listed(await call(client, "list_notes"))
    assert (note["status"], note["until"]) == ("ended", "2020-05-04")


async def test_notes_come_in_pages_and_a_mistake_is_explained(scratch):
    texts = [f'Note {number}.\n{{"id": "forged"}}' for number in range(101)]
    for text in texts:
        scratch.notes.add("ana", text)
    async with Client(McpServer(scratch, "ana").server) as client:
        first, second = await call(client, "list_notes"), await call(client, "list_notes", page=2)
        assert [note["text"] for note in listed(first) + listed(second)] == texts[::-1]
        assert "page 1 of 2" in first
        assert "page" in await call(client, "list_notes", page=0, fails=True)
        assert "query" in await call(client, "search_memory", fails=True)
        assert "blank" in await call(client, "save_memory", text=" ", fails=True)
        with pytest.raises(MCPError, match="search_memory"):
            await client.call_tool("remember", {})
        with pytest.raises(MCPError, match="trimemory://notes"):
            await client.read_resource("trimemory://other")


def test_it_answers_before_the_encoder_has_loaded_and_writes_nothing_else(tmp_path):
    """This encoder prints, and does not load until the test lets it."""
    script = f"""
import pathlib, time
from langgraph_trimemory.cli.main import main
from langgraph_trimemory.memory import retrievers

def slow(name, load=retrievers._load_encoder):
    print("Loading", flush=True)
    while not pathlib.Path({str(tmp_path / "go")!r}).exists():
        time.sleep(0.01)
    return load(name)

retrievers._load_encoder = slow
main(["mcp", "--user", "ana", "--db", {str(tmp_path / "a.db")!r}])
"""
    with TriMemory(tmp_path / "a.db") as memory:
        memory.sessions.append("t", [DOG], user_id="ana")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, text=True, **pipes) as process:

        def send(method, params, **fields):
            print(json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}), file=process.stdin)
            process.stdin.flush()

        def answer():
            return json.loads(process.stdout.readline())

        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        try:
            client = {"name": "test", "version": "1"}
            send("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}, id=1)
            assert answer()["result"]["serverInfo"]["name"] == "trimemory"
            send("notifications/initialized", {})
            send("tools/call", {"name": "search_memory", "arguments": {"query": "my dog"}}, id=2)
            assert "Loading\n" in iter(process.stderr.readline, "")
            send("tools/list", {}, id=3)
            assert answer()["id"] == 3
            (tmp_path / "go").touch()
            assert DOG in answer()["result"]["content"][0]["text"]
            output, _ = process.communicate()
        finally:
            watchdog.cancel()
            process.kill()
    assert (output, process.returncode) == ("", 0)
