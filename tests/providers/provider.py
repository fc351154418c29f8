"""What the mocks share: the server, the script of replies, the count of tokens and the prefix cache."""

import json
import math
import threading
from base64 import b64encode
from contextlib import contextmanager
from hashlib import sha256, shake_256
from typing import NamedTuple

from tests.loopback import Handler, serve

DEFAULT_REPLY = "Noted."
CHARACTERS_PER_TOKEN = 4
ATTACHMENT_TOKENS = 85
OUTPUT_TOKENS = 10
MIN_CACHED_TOKENS = 1024
CACHE_STEP = 128 * CHARACTERS_PER_TOKEN  # characters
READ_PRICE, WRITE_PRICE = 0.1, 1.25  # of the price of an input token


class RejectedError(Exception):
    """The request breaks a rule of the provider, and gets a 400."""


class Usage(NamedTuple):
    input: int  # all input tokens, the next two included
    cached: int
    written: int = 0  # only Claude reports its writes, and charges for them

    @property
    def billed(self):
        """The cost, in input tokens at the full price."""
        return self.input - self.cached - self.written + READ_PRICE * self.cached + WRITE_PRICE * self.written


class Block(NamedTuple):
    """A stretch of a prompt."""

    label: str  # what tells it from others but costs nothing: a role, an id, a signature, a file's data
    text: str = ""
    attachments: int = 0

    @property
    def tokens(self):
        return count(self.text) + self.attachments * ATTACHMENT_TOKENS


def count(text):
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)


def as_json(value):
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def extend(digest, text):
    """The hash of a prefix, from that of a shorter one and the text between them."""
    return sha256(digest + text.encode(errors="surrogatepass")).digest()


def opaque(data):
    """The bytes in base64, padded to the length of a real signature."""
    return b64encode(data + shake_256(data).digest(384 - len(data))).decode()


class PrefixCache:
    """Finds the longest prefix shared with any earlier prompt. Inside a block it advances 128 tokens at a time."""

    def __init__(self):
        self.seen = set()

    def use(self, blocks):
        digest, total, cached = b"", 0, 0
        for block in blocks:
            digest = extend(digest, block.label)
            total += block.attachments * ATTACHMENT_TOKENS
            for start in range(0, len(block.text) or 1, CACHE_STEP):
                step = block.text[start : start + CACHE_STEP]
                digest = extend(digest, step)
                total += count(step)
                if digest in self.seen:
                    cached = total
                self.seen.add(digest)
        return Usage(total, cached if cached >= MIN_CACHED_TOKENS else 0)


class Provider:
    """A subclass has `connect(url, options)`, which gives the real client, and `answer(request)`.

    `answer` gives a JSON body, or a str of server-sent events. A rejected request leaves the script and cache alone.
    """

    def __init__(self):
        self.script = []  # the next replies: a str, or a list of (tool name, arguments)
        self.requests = []
        self.rejected = []
        self.usage = []  # of each accepted request
        self.lock = threading.Lock()

    @classmethod
    @contextmanager
    def running(cls, **client_options):
        provider = cls()
        with serve(_Endpoint) as server:
            server.provider, provider.url = provider, server.url
            provider.llm = provider.connect(server.url, client_options)
            yield provider

    def accept(self, usage):
        """Records the usage, and gives the next reply."""
        self.usage.append(usage)
        return self.script.pop(0) if self.script else DEFAULT_REPLY

    def error(self, reason):
        return {"error": {"type": "invalid_request_error", "message": reason}}


class _Endpoint(Handler):
    def do_POST(self):  # noqa: N802
        provider, request = self.server.provider, json.loads(self.body())
        with provider.lock:
            provider.requests.append(request)
            try:
                status, body = 200, provider.answer(request)
            except RejectedError as error:
                provider.rejected.append(str(error))
                status, body = 400, provider.error(str(error))
        self.send(status, body, "text/event-stream" if isinstance(body, str) else "application/json")
