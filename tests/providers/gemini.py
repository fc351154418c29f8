"""Gemini's generateContent, without streaming. It caches the longest common prefix.

A thought signature is checked for its presence alone. The client fills in a missing one for Gemini 3 and later, with
the placeholder `skip_thought_signature_validator`, which the API accepts.
"""

from uuid import uuid4

from tests.providers.provider import OUTPUT_TOKENS, Block, PrefixCache, Provider, RejectedError, as_json, opaque


class Gemini(Provider):
    def __init__(self):
        super().__init__()
        self.cache = PrefixCache()

    def connect(self, url, options):
        from langchain_google_genai import ChatGoogleGenerativeAI

        return ChatGoogleGenerativeAI(
            base_url=url,
            api_key="unused",
            vertexai=False,
            use_interactions_api=False,
            max_retries=1,  # counts attempts
            disable_streaming=True,
            **{"model": "gemini-3.5-flash"} | options,
        )

    def error(self, reason):
        return {"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": reason}}

    def answer(self, request):
        contents = request.get("contents", [])
        _check_turns(contents)
        _check_pairs(contents)
        _check_signatures(contents)
        blocks = [_block("system", part) for part in request.get("systemInstruction", {}).get("parts", [])]
        blocks += [Block("tool", as_json(tool)) for tool in request.get("tools", [])]
        for content in contents:
            blocks += [_block(content["role"], part) for part in content["parts"]]
        usage = self.cache.use(blocks)
        reply = self.accept(usage)

        if isinstance(reply, str):
            parts = [{"text": reply}]
        else:
            parts = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in reply]
        parts[0]["thoughtSignature"] = opaque(uuid4().bytes)  # of parallel calls, only the first is signed
        return {
            "candidates": [{"index": 0, "finishReason": "STOP", "content": {"role": "model", "parts": parts}}],
            "modelVersion": self.llm.model,
            "usageMetadata": {
                "promptTokenCount": usage.input,
                "cachedContentTokenCount": usage.cached,
                "candidatesTokenCount": OUTPUT_TOKENS,
                "totalTokenCount": usage.input + OUTPUT_TOKENS,
            },
        }


def _block(role, part):
    label = role + part.get("thoughtSignature", "")
    if "text" in part:
        return Block(label, part["text"])
    if "inlineData" in part or "fileData" in part:
        return Block(label + as_json(part), attachments=1)
    if response := part.get("functionResponse"):
        files = response.get("parts", [])
        return Block(label + as_json(files), response["name"] + as_json(response.get("response")), len(files))
    if call := part.get("functionCall"):
        return Block(label, call["name"] + as_json(call.get("args")))
    return Block(label, as_json(part))


def _names(content, kind):
    return [part[kind]["name"] for part in content["parts"] if kind in part]


def _check_turns(contents):
    if not contents or contents[0].get("role") != "user":
        raise RejectedError("contents must start with a user turn")
    for at, content in enumerate(contents):
        if content.get("role") != ("model" if at % 2 else "user"):
            raise RejectedError(f"contents[{at}]: turns must alternate between user and model")
        parts = content.get("parts")
        # An empty text is the client's own stand-in for a reply that had nothing in it.
        if not parts or not all(parts) or (content["role"] == "user" and parts == [{"text": ""}]):
            raise RejectedError(f"contents[{at}].parts must not be empty")


def _check_pairs(contents):
    awaited = []
    for at, content in enumerate([*contents, {"parts": []}]):
        if sorted(_names(content, "functionResponse")) != sorted(awaited):
            raise RejectedError(f"contents[{at}]: function responses must match the function calls just before them")
        awaited = _names(content, "functionCall")


def _check_signatures(contents):
    """The current turn starts at the newest user content that is not a function's response."""
    for content in reversed(contents):
        if content["role"] == "user" and not _names(content, "functionResponse"):
            return
        calls = [part for part in content["parts"] if "functionCall" in part]
        if calls and not calls[0].get("thoughtSignature"):
            raise RejectedError(f"function call {calls[0]['functionCall']['name']} is missing a thought_signature")
