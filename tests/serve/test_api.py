"""The HTTP API, mounted in another app and served on loopback."""

import json
import socket
import sys
import threading
from contextlib import ExitStack
from urllib.parse import quote
from uuid import UUID

import httpx2
import pytest
import uvicorn
from fastapi import HTTPException
from mcp import MCPError
from starlette.applications import Starlette
from starlette.routing import Mount

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.memory import Note
from langgraph_trimemory.serve import create_api
from langgraph_trimemory.support import Approvals
from tests.databases import dump
from tests.serve.chats import DOG, WISH, Chat, wait_for_approval
from tests.serve.test_mcp import call, listed, over_http

EVE = {"X-User": "eve"}


def from_header(request):
    return request.headers.get("x-user")


@pytest.fixture
def mount():
    """Serve a memory's API under /memory, and give a client that is signed in as Ana."""
    with ExitStack() as stack:

        def start(memory, authenticate=from_header):
            app = Starlette(routes=[Mount("/memory", create_api(memory, authenticate=authenticate))])
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = uvicorn.Server(uvicorn.Config(app, ws="none", log_config=None))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/memory"
            return stack.enter_context(httpx2.Client(base_url=url, headers={"X-User": "ana"}, timeout=60))

        yield start


def texts(found):
    return [each["text"] for each in found]


def test_a_user_sees_corrects_exports_and_deletes_their_memory(mount, database_url, encrypting):
    with TriMemory(database_url, serde=encrypting) as memory:
        api = mount(memory)
        Chat(memory, "trips/2026 ü").say(DOG, "The boiler was serviced in May. \ud800")
        Chat(memory, "office", memory_scope="work").say("I'm allergic to peanuts.")
        memory.notes.add("eve", "Eve's dog is called Rex.")

        added = api.post("/notes", json={"text": WISH, "kind": "instruction", "until": "2999-01-01T00:00:00Z"})
        assert (added.status_code, Note(**added.json())) == (201, memory.notes.list("ana")[-1])
        wish, peanuts, dog = api.get("/notes").json()
        assert (wish, peanuts["scope"], dog["thread_id"]) == (added.json(), "work", "trips/2026 ü")
        assert api.patch(f"/notes/{dog['id']}", json={"text": "My dog is called Miso."}).json()["id"] == dog["id"]
        prompt = Chat(memory, "later").say("What is my dog called?").prompts[-1][-1].text
        assert ("Miso" in prompt, "Biscotti" in prompt, WISH in prompt) == (True, False, True)

        assert texts(api.get("/search?query=my pet's name").json()["notes"]) == ["My dog is called Miso."]
        found = api.get("/search?query=food allergy").json()
        assert texts(found["notes"]) == texts(found["messages"]) == ["I'm allergic to peanuts."]
        assert api.get("/search?query=food allergy&until=2020-01-01").json() == {"notes": [], "messages": []}
        boiler = api.get("/search?query=boiler").json()["messages"][0]
        assert boiler["text"].endswith("May. \ud800")
        with TriMemory(":memory:") as other:
            other.restore(api.get("/export").json())
            assert other.threads("ana") == memory.threads("ana")

        assert api.delete(f"/memories/{boiler['id']}").json()["removed"]["messages"] == 1
        threads = api.get("/threads").json()
        assert {each["id"]: each["messages"] for each in threads} == {"later": 2, "office": 2, "trips/2026 ü": 4}
        assert DOG in [each["opening"] for each in threads]
        for thread_id in ("office", "trips/2026 ü"):
            assert api.delete(f"/threads/{quote(thread_id, safe='')}").json()["removed"]["threads"] == 1
        assert (memory.threads("ana"), texts(api.get("/notes").json())) == (["later"], [WISH])
        erased = api.delete("/me")
        assert (erased.json()["user_id"], erased.headers["cache-control"]) == ("ana", "no-store")
        assert (memory.users(), api.get("/notes").json(), api.get("/threads").json()) == (["eve"], [], [])


def test_another_users_id_is_as_unknown_as_one_that_never_was(mount, scratch):
    api = mount(scratch)
    Chat(scratch, "monday").say(DOG)
    [note] = scratch.notes.list("ana")
    before = dump(scratch)
    for method, path, theirs, unknown in [
        ("PATCH", "notes", note.id, "note:99"),
        ("DELETE", "memories", note.id, "note:99"),
        ("DELETE", "memories", note.message_id, "log:99"),
        ("DELETE", "threads", "monday", "%00"),
    ]:
        answers = [api.request(method, f"/{path}/{id_}", json={"text": "x"}, headers=EVE) for id_ in (theirs, unknown)]
        assert [(each.status_code, each.text) for each in answers] == [(404, answers[1].text)] * 2
    for path in ("/notes?", "/threads?", "/export?", "/search?query=dog&"):
        answer = api.get(f"{path}user_id=ana&user=ana", headers=EVE)
        assert (answer.status_code, "Biscotti" in answer.text) == (200, False)
    assert dump(scratch) == before


def test_every_route_refuses_whoever_is_not_signed_in(mount, scratch):
    api = mount(scratch)
    del api.headers["X-User"]
    described = api.get("/openapi.json").json()
    routes = {(method.upper(), path) for path, methods in described["paths"].items() for method in methods}
    assert (len(routes), described["servers"]) == (10, [{"url": "/memory"}])
    assert described["components"]["schemas"]["Note"]["properties"].keys() == Note.model_fields.keys()
    for method, path in {*routes, ("GET", "/mcp")}:
        answer = api.request(method, path, content="{", headers={"Content-Type": "application/json"})
        assert (answer.status_code, answer.json()) == (401, {"detail": "Nobody is signed in."}), path


def test_authenticate_may_be_async_or_refuse_and_must_give_an_id(mount, scratch):
    answers = {"number": 0, "uuid": UUID(int=7), "blank": "", "no": False, "yes": True, "record": {"id": "ana"}}

    async def authenticate(request):
        if from_header(request) not in answers:
            raise HTTPException(403, "Suspended.")
        return answers[from_header(request)]

    api = mount(scratch, authenticate)
    statuses = [api.post("/notes", json={"text": DOG}, headers={"X-User": who}).status_code for who in [*answers, "x"]]
    assert (statuses, scratch.users()) == ([201, 201, 401, 401, 500, 500, 403], ["0", str(UUID(int=7))])
    with pytest.raises(TypeError, match="authenticate"):
        create_api(scratch)
    with pytest.raises(TriMemoryError, match="authenticate must be a function"):
        create_api(scratch, authenticate=None)


def test_lists_come_a_page_at_a_time(mount, scratch):
    api = mount(scratch)
    for number in range(5):
        scratch.notes.add("ana", f"Owns boat {number}", kind="fact" if number else "preference")
        scratch.sessions.append(f"t{number}", [("ai", "Hello")], user_id="ana")
    for path in ("/notes", "/threads"):
        pages = [api.get(path, params={"limit": 2})]
        while offset := pages[-1].headers.get("x-pagination-next"):
            pages.append(api.get(path, params={"limit": 2, "offset": offset}))
        assert [(len(page.json()), page.headers["x-pagination-total"]) for page in pages] == [(2, "5")] * 2 + [(1, "5")]
        assert [each for page in pages for each in page.json()] == api.get(path).json()
        described = api.get("/openapi.json").json()["paths"][path]["get"]["responses"]["200"]["headers"]
        assert [pages[0].headers[name] for name in described] == ["5", "2"]
    assert texts(api.get("/notes?kind=preference&status=current").json()) == ["Owns boat 0"]
    assert api.get("/notes?status=ended").json() == []


def test_bad_input_is_named_and_changes_nothing(mount, scratch):
    api = mount(scratch)
    for path, body, cause in [
        ("/notes", "{", "JSON"),
        ("/notes", "[]", "body"),
        ("/notes", '{"text": " "}', "blank"),
        ("/notes", '{"text": NaN}', "body.text"),
        ("/notes", '{"text": "\\ud800"}', "body.text"),
        ("/notes", json.dumps({"text": "ü" * 2001}), "2000"),
        ("/notes", '{"text": "a", "user_id": "eve"}', "user_id"),
        ("/notes", '{"text": "a", "kind": "order"}', "'instruction'"),
        ("/notes", '{"text": "a", "until": "soon"}', "until"),
        ("/notes?limit=201", None, "limit"),
        ("/threads?offset=-1", None, "offset"),
        ("/search", None, "query"),
        ("/search?query=%20", None, "query"),
        ("/search?query=a&since=never", None, "since"),
    ]:
        answer = api.request(
            "POST" if body else "GET", path, content=body, headers={"Content-Type": "application/json"}
        )
        assert (answer.status_code, cause in answer.json()["detail"]) == (422, True), answer.text
    # Another site's form can send a browser's cookies, but not this content type.
    assert api.post("/notes", content='{"text": "a"}', headers={"Content-Type": "text/plain"}).status_code == 422
    for path in ("/notes", "/mcp"):
        assert api.post(path, json={"text": "a" * 70_000}).status_code == 413
        assert api.post(path, content=iter([b" " * 1000] * 70)).status_code == 413
    assert scratch.users() == []


def test_the_threads_of_support_cases_are_neither_listed_nor_deleted(mount, scratch):
    api = mount(scratch, lambda request: "u_001")
    wait_for_approval(scratch, "u_001", "case:mine")
    [internal] = set(scratch.threads("u_001")) - {"case:mine"}
    assert [thread["id"] for thread in api.get("/threads").json()] == ["case:mine"]
    assert api.delete(f"/threads/{internal}").status_code == 404
    assert len(Approvals(scratch).pending()) == 1


def mcp_client(api, user, query="", mode="auto"):
    return over_http(f"{api.base_url}mcp{query}", {"X-User": user}, mode)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_mcp_client_gets_the_signed_in_users_tools(mount, mode):
    with TriMemory(":memory:", identity="authenticated") as memory:
        api = mount(memory)
        async with mcp_client(api, "ana", "?scope=home", mode) as ana, mcp_client(api, "eve", mode=mode) as eve:
            assert len((await ana.list_tools()).tools) == 4
            await call(ana, "save_memory", text="The user's cat is called Miso.")
            [note] = listed(await call(ana, "list_notes"))
            assert [(each.id, each.scope) for each in memory.notes.list("ana")] == [(note["id"], "home")]
            assert "Miso" not in await call(eve, "search_memory", query="What is my cat called?")
            await call(eve, "forget_memory", id=note["id"], fails=True)
            assert "Miso" in await call(ana, "search_memory", query="What is my cat called?")
            assert "Miso" in (await ana.read_resource("trimemory://notes")).contents[0].text
            await call(ana, "forget_memory", id=note["id"])
        assert (memory.notes.list("ana"), api.get("/mcp").status_code) == ([], 405)


async def test_an_outage_is_logged_and_its_cause_is_kept_from_the_client(mount, tmp_path, caplog):
    with TriMemory(tmp_path / "private.db") as memory:
        api = mount(memory)
    answer = api.get("/notes")
    async with mcp_client(api, "ana") as client:
        assert await call(client, "list_notes", fails=True) == answer.json()["detail"]
        with pytest.raises(MCPError, match="Try again later"):
            await client.read_resource("trimemory://notes")
    assert (answer.status_code, "private.db" in answer.text, caplog.text.count("private.db")) == (503, False, 3)


def test_without_the_extra_it_says_what_to_install(scratch, monkeypatch):
    monkeypatch.delitem(sys.modules, "langgraph_trimemory.serve.api.app", raising=False)
    monkeypatch.setitem(sys.modules, "fastapi", None)
    with pytest.raises(TriMemoryError, match=r"fastapi is missing.*the extra \[api\]"):
        create_api(scratch, authenticate=from_header)
