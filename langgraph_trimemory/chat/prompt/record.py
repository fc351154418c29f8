"""How a prompt was put together, noted on its reply so that the next call can send the same start again.

A record holds references to messages and notes, never their text, so whatever is deleted leaves later prompts too.
It comes back from the caller, so nothing in it is trusted: each reference is looked up among what the user may see,
and the rebuilt prompt must have the recorded digest.
"""

import json
from collections.abc import Iterable
from datetime import date
from hashlib import blake2b
from typing import Annotated, Any, Literal, NamedTuple

from langchain_core.messages import BaseMessage
from pydantic import BaseModel, Field, ValidationError

from langgraph_trimemory.memory.log.incognito import RECORD as RECORD

Count = Annotated[int, Field(ge=0, lt=1 << 62)]
Key = Annotated[int, Field(gt=-(1 << 62), lt=1 << 63)]
Reference = Annotated[list[Key], Field(min_length=3)]  # a quote's key, then the start and stop of each of its spans


class SourceRecord(NamedTuple):
    """A fact, an episode or a policy that the background showed. Its name may be a user's word, so that is hashed."""

    layer: Literal["profile", "episode", "policy"]
    name: str
    version: str = ""  # it differs once the thing has changed


class AdditionRecord(BaseModel):
    """What was put into one user message."""

    quotes: list[Reference] = []
    wishes: list[Reference] = []
    extracts: list[Reference] = []  # by a message's index in the call, with spans in its condensed text
    background: Count = 0  # the tokens that the profile, episodes and policies were allowed, if they added anything
    today: date | None = None
    # The next two serve a transcript alone.
    sources: list[SourceRecord] = []  # of the background
    cut: list[list[Key]] = []  # each quoted message that had lost a part: its key, its length, and what was concealed


class LineRecord(NamedTuple):
    """One line of a hint: a call that failed or worked, a result's error, or what was said."""

    kind: Literal["failed", "worked", "error", "said"]
    key: Key
    part: Count  # among the calls or the results of that message


class HintRecord(BaseModel):
    """The earlier fix that was appended to one failed result."""

    at: Count  # the index of the result's message
    part: Count = 0  # among the results in that message
    lines: Annotated[list[LineRecord], Field(min_length=3, max_length=100)]  # the failed call and its error come first
    width: Count  # the most characters of each line
    left_out: Count = 0  # steps

    @property
    def error(self) -> LineRecord:
        """The earlier result that had the same error."""
        return self.lines[1]

    @property
    def keys(self) -> set[int]:
        """The keys of the messages that it quotes."""
        return {line.key for line in self.lines}


class WindowRecord(BaseModel):
    """What the last compaction left of the first `length` messages. All later ones are sent whole."""

    length: Count = 0
    kept: list[tuple[Count, Count]] = []  # ranges of indexes
    clipped: list[tuple[Count, Count]] = []  # an index, and the characters that are left of that message


class PromptRecord(BaseModel):
    """All that is needed, beside the history and the memory, to make a prompt again."""

    given: Count  # how many messages the call had
    digest: str
    window: WindowRecord = WindowRecord()
    added: AdditionRecord | None = None  # by this call, to the newest user message
    hints: list[HintRecord] = []  # that this call appended, or kept through its compaction
    run: tuple[int, int] | None = None  # the agent's run, and its step
    others: list[str] = []  # the ids of messages in the user's role that this call found to have another author
    incognito: bool = False  # so its turn must not be logged by a later call either

    def dump(self) -> dict[str, Any]:
        """Return the record as it goes in `response_metadata`."""
        return self.model_dump(mode="json", exclude_defaults=True)


def record_of(message: BaseMessage) -> PromptRecord | None:
    """Return the reply's record, or None if it has none that can be read. A prompt can always be built afresh."""
    try:
        return PromptRecord.model_validate(message.response_metadata[RECORD])
    except (KeyError, ValidationError):
        return None


def digest_of(schemas: str, messages: Iterable[BaseMessage]) -> str:
    """Hash all that a provider signs a thinking block over."""
    digest = blake2b(schemas.encode(), digest_size=8)
    for message in messages:
        fields = vars(message)
        parts = [message.type, message.name, _blocks(message), fields.get("tool_calls"), fields.get("tool_call_id")]
        digest.update(_canonical(parts).encode())
    return digest.hexdigest()


def _blocks(message: BaseMessage) -> list[object]:
    """Return the content as blocks, without the marks that caching middleware moves from call to call."""
    blocks: list[object] = []
    for block in [message.content] if isinstance(message.content, str) else message.content:
        whole = {"type": "text", "text": block} if isinstance(block, str) else block
        blocks.append({name: value for name, value in whole.items() if name != "cache_control"})
    return blocks


def _canonical(value: object) -> str:
    """Spell the value so that equal values give equal text."""
    try:
        return json.dumps(value, sort_keys=True, default=repr)
    except (TypeError, ValueError):  # keys that cannot be sorted, or a cycle
        return ascii(value)
