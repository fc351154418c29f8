"""Anthropic's Messages API, with thinking blocks that are bound to their conversation, and a cache at breakpoints.

A signature holds three things, so any instance of the mock can check it: a hash of the block's text and of all before
it except other thinking, a hash of the thinking block before it, and how many of those there were. The last two let
thinking be removed from the start of a history, but neither removed from its middle nor put back.

A script's calls may name server tools. `PAUSE` after one ends the reply before its result. A call whose arguments have
`from_code` is made by the code that the server is running. A text cites the newest source of each kind.
"""

import json
from base64 import b64decode
from itertools import accumulate, takewhile
from uuid import uuid4

from tests.providers import claude_blocks
from tests.providers.claude_blocks import SERVER_TOOLS, decrypt, listed, server_result
from tests.providers.provider import (
    DEFAULT_REPLY,
    MIN_CACHED_TOKENS,
    OUTPUT_TOKENS,
    Block,
    Provider,
    RejectedError,
    Usage,
    as_json,
    extend,
    opaque,
)

PAUSE = ("pause_turn", {})
MAX_BREAKPOINTS = 4
LOOKBACK = 20  # blocks
# The models that cache only longer prompts than the others do, with their least tokens.
MIN_CACHED_BY_MODEL = {
    "claude-haiku-4-5": 4096,
    "claude-opus-4-5": 4096,
    "claude-opus-4-6": 4096,
    "claude-opus-4-7": 2048,
}


class Claude(Provider):
    def __init__(self):
        super().__init__()
        self.cache = set()

    def connect(self, url, options):
        from langchain_anthropic import ChatAnthropic

        defaults = {"model": "claude-opus-5-6", "thinking": {"type": "adaptive"}, "max_tokens": 4096}
        return ChatAnthropic(base_url=url, api_key="unused", anthropic_proxy=None, max_retries=0, **defaults | options)

    def error(self, reason):
        return {"type": "error", **super().error(reason)}

    def answer(self, request):
        _check_content(request["messages"])
        _check_pairs(request["messages"])
        _check_tool_loop(request)
        claude_blocks.check_system_messages(request)
        claude_blocks.check_search_results(request["messages"])
        claude_blocks.check_citations(request["messages"])
        running = claude_blocks.running_calls(request["messages"])
        blocks, breakpoints, conversation = _read(request)
        usage = self._use_cache(request["model"], blocks, breakpoints)
        reply = self.accept(usage)

        thought = f"Thinking about request {len(self.usage)}."
        content = [{"type": "thinking", "thinking": thought, "signature": conversation.sign(thought)}]
        calls = [] if isinstance(reply, str) else reply
        content += _call_blocks(calls, running)
        stop_reason = "pause_turn" if PAUSE in calls else "tool_use"
        if PAUSE not in calls and all(name in SERVER_TOOLS for name, _ in calls):
            stop_reason = "end_turn"
            content.append(_cited(DEFAULT_REPLY if calls else reply, [*request["messages"], *content]))
        message = {
            "id": f"msg_{uuid4().hex[:24]}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": content,
            "stop_reason": stop_reason,
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.input - usage.cached - usage.written,
                "cache_read_input_tokens": usage.cached,
                "cache_creation_input_tokens": usage.written,
                "output_tokens": OUTPUT_TOKENS,
            },
        }
        if request.get("stream"):
            return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(message))
        return message

    def _use_cache(self, model, blocks, breakpoints):
        digest, prefixes = model.encode(), []
        for block in blocks:
            digest = extend(extend(digest, block.label), block.text)
            prefixes.append(digest)
        totals = list(accumulate(block.tokens for block in blocks))
        least = MIN_CACHED_BY_MODEL.get(model, MIN_CACHED_TOKENS)
        breakpoints = [at for at in breakpoints if totals[at] >= least]
        cached = 0
        for end in breakpoints:
            for at in range(max(end - LOOKBACK, 0), end + 1):
                if prefixes[at] in self.cache:
                    cached = max(cached, totals[at])
        self.cache.update(prefixes[at] for at in breakpoints)
        written = totals[max(breakpoints)] - cached if breakpoints else 0
        return Usage(totals[-1], cached, written)


def _call_blocks(calls, running):
    """The blocks of the script's calls. The server's `running` call gets its result once it makes no more calls."""
    blocks = []
    for name, arguments in calls:
        if name == PAUSE[0]:
            return blocks
        call = {"type": "tool_use", "id": f"toolu_{uuid4().hex[:24]}", "name": name, "input": arguments}
        if arguments.get("from_code"):
            call["caller"] = {"type": "code_execution_20260120", "tool_id": running[0]["id"]}
        else:
            blocks += map(server_result, running)
            running = []
        if name in SERVER_TOOLS:
            call |= {"type": "server_tool_use", "id": f"srv{call['id']}"}
            running = [call]
        blocks.append(call)
    return blocks if blocks and "caller" in blocks[-1] else [*blocks, *map(server_result, running)]


def _cited(text, before):
    citations = [kind[-1] for kind in claude_blocks.possible_citations(before) if kind]
    return {"type": "text", "text": text} | ({"citations": citations} if citations else {})


class _Conversation:
    """What precedes a place in the prompt, as far as a signature is concerned."""

    def __init__(self):
        self.prefix = b""
        self.last_thought = bytes(32)
        self.thoughts = 0

    def add(self, block):
        self.prefix = extend(extend(self.prefix, block.label), block.text)

    def add_thinking(self, content):
        self.last_thought = extend(b"", content["signature"])
        self.thoughts += 1

    def sign(self, thought):
        return opaque(extend(self.prefix, thought) + self.last_thought + self.thoughts.to_bytes(4))

    def fault(self, content):
        """Why this thinking block cannot come next, if it cannot."""
        try:
            signed = b64decode(content.get("signature", ""))
        except ValueError:
            signed = b""
        prefix, last_thought, thoughts = signed[:32], signed[32:64], int.from_bytes(signed[64:68])
        if prefix != extend(self.prefix, content.get("thinking", "")):
            return "the block, or the system prompt, tools or messages before it, changed"
        if self.thoughts and (last_thought != self.last_thought or self.thoughts > thoughts):
            return "the thinking blocks before it changed, other than by removal from the start"
        return None


def _read(request):
    """The prompt's blocks, the indexes of its breakpoints, and the conversation at its end."""
    binding = request.get("thinking", {}).get("block_binding") or {}
    blocks, breakpoints, conversation, last_cacheable = [], set(), _Conversation(), None
    for path, role, content in _contents(request):
        block = _block(role, content)
        if content.get("type") != "thinking":
            conversation.add(block)
            last_cacheable = len(blocks)
        elif not (fault := conversation.fault(content)):
            conversation.add_thinking(content)
        elif binding.get("prefix_mismatch_behavior") == "drop_block":
            continue
        else:
            raise RejectedError(f"{path}: invalid `signature` in `thinking` block: {fault}")
        if content.get("cache_control"):
            breakpoints.add(len(blocks))
        blocks.append(block)
    if request.get("cache_control") and last_cacheable is not None:
        breakpoints.add(last_cacheable)
    if len(breakpoints) > MAX_BREAKPOINTS:
        raise RejectedError(f"a maximum of {MAX_BREAKPOINTS} blocks may have cache_control, not {len(breakpoints)}")
    return blocks, breakpoints, conversation


def _contents(request):
    """The path, role and JSON of each block, in the order that the model reads them."""
    for at, tool in enumerate(request.get("tools", [])):
        yield f"tools.{at}", "tools", tool
    for at, content in enumerate(listed(request.get("system"))):
        yield f"system.{at}", "system", content
    for number, message in enumerate(request["messages"]):
        for at, content in enumerate(listed(message["content"])):
            yield f"messages.{number}.content.{at}", message["role"], content


def _block(role, content):
    content = {name: value for name, value in content.items() if name != "cache_control"}
    match content.get("type"):
        case "text":
            if not content["text"].strip():
                raise RejectedError("text content blocks must be non-empty")
            return Block(role, content["text"])
        case "thinking":
            return Block(f"thinking {content.get('signature')}", content.get("thinking", ""))
        case "tool_use":
            return Block(f"tool_use {content['id']}", content["name"] + as_json(content["input"]))
        case "tool_result":
            parts = [_block(role, part) for part in listed(content.get("content"))]
            label = as_json([content["tool_use_id"], bool(content.get("is_error")), [part.label for part in parts]])
            return Block(label, "".join(part.text for part in parts), sum(part.attachments for part in parts))
        case "document" if content["source"]["type"] == "text":
            return Block(f"{role} document {content.get('title')}", content["source"]["data"])
        case "web_search_tool_result":
            pages = [page["title"] + page["url"] + decrypt(page["encrypted_content"]) for page in content["content"]]
            return Block(f"found {content['tool_use_id']}", "".join(pages))
        case "code_execution_tool_result" if "encrypted_stdout" in content["content"]:
            return Block(f"ran {content['tool_use_id']}", decrypt(content["content"]["encrypted_stdout"]))
        case "image" | "document":
            return Block(role + as_json(content), attachments=1)
    return Block(role, as_json(content))


def _check_content(messages):
    if not messages:
        raise RejectedError("messages: at least one message is required")
    for at, message in enumerate(messages):
        if not message["content"] and (at < len(messages) - 1 or message["role"] != "assistant"):
            raise RejectedError(f"messages.{at}: only a final assistant message may have empty content")


def _check_pairs(messages):
    awaited = []
    for at, message in enumerate(messages):
        content = listed(message["content"])
        for block in content:
            if block["type"] == "tool_result" and block["tool_use_id"] not in awaited:
                raise RejectedError(f"messages.{at}: a `tool_result` has no `tool_use` in the previous message")
        leading = takewhile(lambda block: block["type"] == "tool_result", content)
        if sorted(block["tool_use_id"] for block in leading) != sorted(awaited):
            raise RejectedError(f"messages.{at - 1}: each `tool_use` needs one `tool_result` immediately after")
        awaited = [block["id"] for block in content if block["type"] == "tool_use"]
    if awaited:
        raise RejectedError(f"messages.{len(messages) - 1}: each `tool_use` needs one `tool_result` immediately after")


def _check_tool_loop(request):
    """The SDK calls passing thinking back "required when using tools with extended thinking", the mode `enabled`."""
    if request.get("thinking", {}).get("type") != "enabled":
        return
    replies = [listed(message["content"]) for message in request["messages"] if message["role"] == "assistant"]
    kinds = [block["type"] for block in replies[-1]] if replies else []
    if "tool_use" in kinds and kinds[0] != "thinking":
        raise RejectedError(
            "with extended thinking, the tool calls being answered must start with their thinking block"
        )


def _events(message):
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "thinking":
            start = {**block, "thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": half} for half in _halves(block["thinking"])]
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        elif block["type"] == "text":
            start = {"type": "text", "text": ""}
            deltas = [{"type": "citations_delta", "citation": citation} for citation in block.get("citations", [])]
            deltas += [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
        elif block["type"].endswith("_tool_result"):
            start, deltas = block, []
        else:
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(as_json(block["input"]))]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    end = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": end, "usage": message["usage"]}
    yield {"type": "message_stop"}


def _halves(text):
    middle = len(text) // 2
    return text[:middle], text[middle:]
