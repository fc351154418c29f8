"""Hosted services on loopback: OpenAI's chat API, which rejects what the real one does, and LangSmith's collector."""

import json
import threading
from contextlib import contextmanager
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def send(self, status, content, kind="application/json"):
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


@contextmanager
def serve(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.requests, server.script, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class OpenAI(Handler):
    """Answers from `server.script`. With that empty, it calls a tool or fills a schema if it is offered one."""

    def do_POST(self):
        request = json.loads(self.body())
        self.server.requests.append(request)
        reply = _fault(request["messages"]) or (
            self.server.script.pop(0) if self.server.script else _improvise(request)
        )
        if isinstance(reply, Exception):
            return self.send(400, {"error": {"message": str(reply), "type": "invalid_request_error"}})
        message = {"role": "assistant", "content": reply}
        if isinstance(reply, list):
            calls = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in reply]
            ids = (f"call_{len(self.server.requests)}_{n}" for n in range(len(calls)))
            calls = [
                {"index": n, "id": next(ids), "type": "function", "function": each} for n, each in enumerate(calls)
            ]
            message = {"role": "assistant", "content": None, "tool_calls": calls}
        end = {"index": 0, "finish_reason": "tool_calls" if isinstance(reply, list) else "stop"}
        head = {"id": f"chatcmpl-{len(self.server.requests)}", "created": 0, "model": request["model"]}
        usage = {"usage": {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}}
        if not request.get("stream"):
            return self.send(
                200, {**head, **usage, "object": "chat.completion", "choices": [{**end, "message": message}]}
            )
        deltas = (
            [message]
            if isinstance(reply, list)
            else [{**message, "content": reply[at : at + 4]} for at in range(0, len(reply), 4)]
        )
        events = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        events += [{"choices": [{**end, "delta": {}}]}, {"choices": [], **usage}]
        lines = [json.dumps({**head, "object": "chat.completion.chunk", **event}) for event in events]
        return self.send(200, "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"]), "text/event-stream")


def _fault(messages):
    awaited = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in awaited:
                return ValueError("a message with role 'tool' must answer a preceding message with 'tool_calls'")
            awaited.remove(message["tool_call_id"])
        elif awaited:
            break
        else:
            awaited = {call["id"] for call in message.get("tool_calls", [])}
    return ValueError("each tool call must be followed by its result") if awaited else None


def _improvise(request):
    last = request["messages"][-1]

    def fill(schema):
        values = {"integer": 3, "string": str(last["content"]), "array": [], "boolean": True}
        return {name: values.get(field.get("type")) for name, field in schema.get("properties", {}).items()}

    if output := request.get("response_format"):
        return json.dumps(
            fill(output["json_schema"]["schema"]) if "json_schema" in output else {"setup": "a", "punchline": "b"}
        )
    if request.get("tools") and last["role"] == "user":
        chosen = request.get("tool_choice")
        tool = next(
            t["function"]
            for t in request["tools"]
            if not isinstance(chosen, dict) or chosen["function"]["name"] == t["function"]["name"]
        )
        return [(tool["name"], fill(tool["parameters"]))]
    return "Hello from the loopback."


@pytest.fixture
def openai_server():
    with serve(OpenAI) as server:
        yield server


@pytest.fixture
def llm(openai_server):
    """A real ChatOpenAI client."""
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(
        model="gpt-4o-mini", base_url=openai_server.url, api_key="unused", max_retries=0, stream_usage=True
    )


class Collector(Handler):
    """Keeps each request's body in `server.requests`."""

    def do_GET(self):
        self.server.requests.append(None)
        config = {"use_multipart_endpoint": True, "size_limit": 100, "size_limit_bytes": 20 << 20}
        config |= {"scale_up_qsize_trigger": 1000, "scale_up_nthreads_limit": 4, "scale_down_nempty_trigger": 4}
        self.send(200, {"version": "0.12.0", "batch_ingest_config": config})

    def do_POST(self):
        assert self.path == "/runs/multipart"
        self.server.requests.append(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + self.body())
        self.send(202, {})


def runs(collector):
    """The runs that it was sent, in the order that they started."""
    found = {}
    for body in filter(None, collector.requests):
        for part in message_from_bytes(body).get_payload():
            _, run_id, *field = part.get_param("name", header="content-disposition").split(".")
            value = json.loads(part.get_payload(decode=True))
            update = {field[0]: value} if field else value
            found.setdefault(run_id, {}).update({name: each for name, each in update.items() if each is not None})
    return sorted(found.values(), key=lambda run: run["dotted_order"])
