"""OpenAI's Chat Completions and Responses APIs. Both cache the longest common prefix, and only Responses streams.

The items of one response share a key in their ids (`rs_KEY`, `fc_KEY_0`, `fc_KEY_1`), so any instance of the mock can
tell which belong together. A script's call whose arguments are a string is a custom tool's.
"""

import json
from uuid import uuid4

from tests.providers.provider import OUTPUT_TOKENS, Block, PrefixCache, Provider, RejectedError, as_json, opaque


class OpenAIChat(Provider):
    model = "gpt-5.4"

    def __init__(self):
        super().__init__()
        self.cache = PrefixCache()

    def connect(self, url, options):
        return _client(url, {"model": self.model, "use_responses_api": False} | options)

    def check(self, messages):
        awaited = set()
        for message in messages:
            if message["role"] == "tool":
                if message["tool_call_id"] not in awaited:
                    raise RejectedError("a message with role 'tool' must answer a preceding message with 'tool_calls'")
                awaited.remove(message["tool_call_id"])
            elif awaited:
                break
            else:
                awaited = {call["id"] for call in message.get("tool_calls", [])}
        if awaited:
            raise RejectedError("a message with 'tool_calls' must be followed by a tool message for each call")

    def answer(self, request):
        self.check(request["messages"])
        blocks = _tool_blocks(request)
        for message in request["messages"]:
            blocks += _content_blocks(message["role"] + message.get("tool_call_id", ""), message.get("content"))
            for call in message.get("tool_calls", []):
                blocks.append(Block(call["id"], call["function"]["name"] + call["function"]["arguments"]))
        usage = self.cache.use(blocks)
        reply = self.accept(usage)

        if isinstance(reply, str):
            choice = {"finish_reason": "stop", "message": {"role": "assistant", "content": reply}}
        else:
            calls = [{"id": _call_id(), "type": "function", "function": _function(*call)} for call in reply]
            message = {"role": "assistant", "content": None, "tool_calls": calls}
            choice = {"finish_reason": "tool_calls", "message": message}
        return {
            "id": f"chatcmpl-{uuid4().hex}",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, **choice}],
            "usage": {
                "prompt_tokens": usage.input,
                "prompt_tokens_details": {"cached_tokens": usage.cached},
                "completion_tokens": OUTPUT_TOKENS,
                "total_tokens": usage.input + OUTPUT_TOKENS,
            },
        }


class OpenAIResponses(Provider):
    def __init__(self):
        super().__init__()
        self.cache = PrefixCache()
        self.stored = {}  # by a response's id, all items up to its end

    def connect(self, url, options):
        defaults = {"model": "gpt-5.4", "use_responses_api": True, "include": ["reasoning.encrypted_content"]}
        return _client(url, defaults | options)

    def answer(self, request):
        items, store = self._joined(request), request.get("store") is not False
        _check_calls(items)
        _check_reasoning(items, store)
        blocks = _tool_blocks(request) + _content_blocks("instructions", request.get("instructions"))
        for item in items:
            blocks += _item_blocks(item)
        usage = self.cache.use(blocks)

        key = uuid4().hex
        output = _output(key, self.accept(usage))
        if store:
            self.stored[f"resp_{key}"] = items + output
        response = {
            "id": f"resp_{key}",
            "object": "response",
            "created_at": 0,
            "status": "completed",
            "model": request["model"],
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.input,
                "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
                "output_tokens": OUTPUT_TOKENS,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.input + OUTPUT_TOKENS,
            },
        }
        if request.get("stream"):
            return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(response))
        return response

    def _joined(self, request):
        items = request["input"]
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        previous = request.get("previous_response_id")
        if previous and previous not in self.stored:
            raise RejectedError(f"previous response with id '{previous}' not found")
        return self.stored.get(previous, []) + items


def _client(url, options):
    from langchain_openai import ChatOpenAI

    options = {"disable_streaming": True} | options
    return ChatOpenAI(base_url=url, api_key="unused", openai_proxy=None, max_retries=0, **options)


def _call_id():
    return f"call_{uuid4().hex[:24]}"


def _function(name, arguments):
    return {"name": name, "arguments": json.dumps(arguments)}


def _output(key, reply):
    output = [{"type": "reasoning", "id": f"rs_{key}", "summary": [], "encrypted_content": opaque(key.encode())}]
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply, "annotations": []}]
        message = {"type": "message", "id": f"msg_{key}_0", "role": "assistant", "status": "completed"}
        return [*output, {**message, "content": content}]
    for at, (name, arguments) in enumerate(reply):
        if isinstance(arguments, str):
            call = {"type": "custom_tool_call", "name": name, "input": arguments}
        else:
            call = {"type": "function_call", **_function(name, arguments)}
        output.append({**call, "id": f"fc_{key}_{at}", "call_id": _call_id()})
    return output


def _events(response):
    yield {"type": "response.created", "response": {**response, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        match item["type"]:
            case "message":
                empty, kind, delta = {"content": []}, "output_text", item["content"][0]["text"]
            case "function_call":
                empty, kind, delta = {"arguments": ""}, "function_call_arguments", item["arguments"]
            case "custom_tool_call":
                empty, kind, delta = {"input": ""}, "custom_tool_call_input", item["input"]
            case _:
                empty, kind, delta = {"encrypted_content": None}, None, None
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        if kind:
            yield {"type": f"response.{kind}.delta", **place, "content_index": 0, "delta": delta}
        if kind == "output_text":
            yield {"type": "response.output_text.done", **place, "content_index": 0, "text": delta}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": response}


def _tool_blocks(request):
    return [Block("tool", as_json(tool)) for tool in request.get("tools", [])]


def _content_blocks(label, content):
    if isinstance(content, str):
        return [Block(label, content)]
    blocks = []
    for part in content or []:
        if "text" in part:
            blocks.append(Block(label, part["text"]))
        else:
            blocks.append(Block(label + as_json(part), attachments=1))
    return blocks


def _item_blocks(item):
    match item.get("type", "message"):
        case "message":
            return _content_blocks(item["role"], item["content"])
        case "reasoning":
            return [Block(f"reasoning {item.get('id')}")]
        case "function_call":
            return [Block(item["call_id"], item["name"] + item["arguments"])]
        case "custom_tool_call":
            return [Block(item["call_id"], item["name"] + item["input"])]
        case "function_call_output" | "custom_tool_call_output":
            return _content_blocks(f"output {item['call_id']}", item["output"])
    return [Block("item", as_json(item))]


def _check_calls(items):
    called, answered = {}, set()
    for item in items:
        kind = item.get("type", "")
        if kind in ("function_call", "custom_tool_call", "computer_call"):
            called[item["call_id"]] = kind
        elif kind.endswith("_call_output"):
            if f"{called.get(item['call_id'])}_output" != kind:
                raise RejectedError(f"no tool call found for {kind.replace('_', ' ')} with call_id {item['call_id']}")
            answered.add(item["call_id"])
    if called.keys() - answered:
        raise RejectedError(f"no tool output found for function call {min(called.keys() - answered)}")


def _check_reasoning(items, store):
    keys = set()
    for item, following in zip(items, [*items[1:], {}], strict=False):
        kind, key = _parsed_id(item)
        if kind == "rs":
            keys.add(key)
            if not _follows(following, key, store):
                raise RejectedError(f"item '{item['id']}' was provided without its required following item")
        elif kind in ("fc", "msg") and key not in keys:
            raise RejectedError(f"item '{item['id']}' was provided without its required 'reasoning' item")


def _parsed_id(item):
    kind, _, rest = (item.get("id") or "").partition("_")
    return kind, rest.partition("_")[0]


def _follows(item, key, store):
    if item.get("id"):
        return item["id"] in (f"msg_{key}_0", f"fc_{key}_0")
    # With `store=False` the client leaves out the ids of messages, as the server could not look them up.
    return not store and (item.get("role") == "assistant" or item.get("type", "").endswith("_call"))
