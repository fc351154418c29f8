"""Claude's rules for citations, server tools, search results and system messages in mid-conversation.

What the SDK's types leave open is read strictly: a citation must quote the very source that its index names, and a page
that the server fetched counts among the documents.
"""

from base64 import b64decode, b64encode
from hashlib import sha256
from uuid import uuid4

from tests.providers.provider import RejectedError

SERVER_TOOLS = ("web_search", "web_fetch", "code_execution")
QUOTED = 30  # characters


def listed(content):
    if not content:
        return []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def encrypt(text):
    return b64encode(sha256(text.encode()).digest() + text.encode()).decode()


def decrypt(content):
    try:
        text = b64decode(content)[32:].decode()
    except ValueError:
        text = ""
    if encrypt(text) != content:
        raise RejectedError("invalid `encrypted_content`")
    return text


def server_result(call):
    """The result of a server tool's call, with as many characters as its input's `size`."""
    size, url = call["input"].get("size", 400), f"https://example.com/{uuid4().hex[:8]}"
    text = (f"The page at {url} says much. " * size)[:size]
    if call["name"] == "web_search":
        page = {"type": "web_search_result", "title": "A page", "encrypted_content": encrypt(text[: size // 4])}
        content = [{**page, "url": f"{url}/{number}"} for number in range(4)]
    elif call["name"] == "web_fetch":
        source = {"type": "text", "media_type": "text/plain", "data": text}
        document = {"type": "document", "source": source, "title": url, "citations": {"enabled": True}}
        content = {"type": "web_fetch_result", "url": url, "content": document}
    else:
        content = {"type": "code_execution_result", "stdout": text, "stderr": "", "return_code": 0, "content": []}
        if call["input"].get("encrypted"):
            content |= {"type": "encrypted_code_execution_result", "encrypted_stdout": encrypt(content.pop("stdout"))}
    return {"type": f"{call['name']}_tool_result", "tool_use_id": call["id"], "content": content}


def nested(value, kind):
    """The blocks of one type, at any depth, in order."""
    if isinstance(value, list):
        return [block for part in value for block in nested(part, kind)]
    if not isinstance(value, dict):
        return []
    return [value] if value.get("type") == kind else nested(value.get("content"), kind)


def possible_citations(messages):
    """A citation of each source in these messages, by the kind of source."""
    documents = [_of_document(*each) for each in enumerate(nested(messages, "document"))]
    results = [_of_search_result(*each) for each in enumerate(nested(messages, "search_result"))]
    return documents, results, [_of_page(page) for page in nested(messages, "web_search_result")]


def _of_document(index, document):
    citation = {"document_index": index, "document_title": document.get("title")}
    data = document["source"].get("data", "")
    if document["source"]["type"] != "text":
        pages = {"start_page_number": 1, "end_page_number": 2}
        return {"type": "page_location", "cited_text": sha256(data.encode()).hexdigest(), **citation, **pages}
    span = {"start_char_index": max(len(data) - QUOTED, 0), "end_char_index": len(data)}
    return {"type": "char_location", "cited_text": data[-QUOTED:], **citation, **span}


def _of_search_result(index, result):
    return {
        "type": "search_result_location",
        "search_result_index": index,
        "cited_text": result["content"][-1]["text"],
        "source": result["source"],
        "title": result["title"],
        "start_block_index": len(result["content"]) - 1,
        "end_block_index": len(result["content"]),
    }


def _of_page(page):
    return {
        "type": "web_search_result_location",
        "cited_text": decrypt(page["encrypted_content"])[:QUOTED],
        "encrypted_index": encrypt(page["url"]),
        "title": page["title"],
        "url": page["url"],
    }


def check_citations(messages):
    for at, message in enumerate(messages):
        citations = [each for block in listed(message["content"]) for each in block.get("citations") or []]
        if citations and message["role"] == "assistant":
            possible = [_stated(each) for kind in possible_citations(messages[: at + 1]) for each in kind]
            if any(_stated(citation) not in possible for citation in citations):
                raise RejectedError(f"messages.{at}: a citation does not match the source that it points at")


def _stated(citation):
    return {name: value for name, value in citation.items() if value is not None}


def check_search_results(messages):
    for result in nested(messages, "search_result"):
        if not result["content"] or not all(part["type"] == "text" and part["text"] for part in result["content"]):
            raise RejectedError("a `search_result` needs text blocks that are not empty")
    for result in nested(messages, "tool_result"):
        kinds = {part["type"] for part in listed(result.get("content"))}
        if "search_result" in kinds and len(kinds) > 1:
            raise RejectedError("if any block of a `tool_result` is a `search_result`, all must be")


def running_calls(messages):
    """The server tools' calls that have no result yet. Only the turn that is being continued may have any."""
    running = {}
    for at, message in enumerate(messages):
        for block in listed(message["content"]):
            caller = (block.get("caller") or {}).get("tool_id")
            if caller and caller not in running:
                raise RejectedError(f"messages.{at}: the `caller` of a `tool_use` is no running `server_tool_use`")
            if block["type"] == "server_tool_use":
                running[block["id"]] = block
            elif block["type"].endswith("_tool_result") and not running.pop(block["tool_use_id"], None):
                raise RejectedError(f"messages.{at}: a `{block['type']}` has no `server_tool_use` before it")
            elif running and message["role"] == "user" and block["type"] != "tool_result":
                raise RejectedError(f"messages.{at}: a `server_tool_use` before it has no result")
    return list(running.values())


def check_system_messages(request):
    if any(block["type"] != "text" for block in listed(request.get("system"))):
        raise RejectedError("system: only text blocks are allowed, and a tool change needs a message of its own")
    messages = request["messages"]
    for at, message in enumerate(messages):
        if message["role"] != "system":
            continue
        before = messages[at - 1] if at else {"role": None, "content": "none"}
        follows_result = listed(before["content"])[-1]["type"].endswith("_tool_result")
        if before["role"] not in ("user", "system") and not follows_result:
            raise RejectedError(f"messages.{at}: a system message must follow a user's turn or a server tool's result")
        if at + 1 < len(messages) and messages[at + 1]["role"] == "user":
            raise RejectedError(f"messages.{at}: a system message must be last, or precede the assistant's turn")
