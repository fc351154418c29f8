"""The attachments of a message that may hold text, in LangChain's standard blocks or in a provider's own."""

import mimetypes
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage

from langgraph_trimemory.memory.derived.documents import formats

_TEXTUAL = ("text/", formats.PDF, "application/json", "application/xml", "application/yaml", "application/x-yaml")
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError)
_BEDROCK_TYPES = {"pdf": formats.PDF, "html": formats.HTML, **dict.fromkeys(("txt", "md", "csv"), "text/plain")}


class Attachment(NamedTuple):
    """A file that came with a message."""

    place: int  # among the message's blocks
    name: str
    media_type: str
    data: str | bytes

    def read(self) -> formats.Content:
        """Return its text and its title, or raise `UnreadableError`."""
        content = formats.read(self.data, self.media_type)
        return content._replace(title=formats.best_title(self.name, content.title, "Attachment"))


def attachments_of(message: BaseMessage) -> list[Attachment]:
    """Return the texts and the PDFs that the message holds. One that is only linked to is never fetched."""
    if isinstance(message.content, str):
        return []
    found = []
    for place, block in enumerate(message.content):
        if isinstance(block, dict) and block.get("type") != "text":
            with suppress(*_MALFORMED):  # such a block is for the provider to refuse
                attachment = Attachment(place, *_parts(block))
                if attachment.data and attachment.media_type.startswith(_TEXTUAL):
                    found.append(attachment)
    return found


def _parts(block: dict[str, Any]) -> tuple[str, str, str | bytes]:
    """Return the block's name, its media type and its data. LangChain translates all but the first three forms."""
    match block:
        case {"type": "document", "source": {"type": "content", "content": content}}:  # Claude's
            texts = [content] if isinstance(content, str) else [each.get("text", "") for each in content]
            return block.get("title", ""), "text/plain", "\n".join(texts)
        case {"document": {"format": suffix, "source": source, **others}}:  # Bedrock's
            data = source.get("text") or _as_bytes(source["bytes"])
            return str(others.get("name", "")), _BEDROCK_TYPES.get(suffix, ""), data
        case {"inline_data": media} | ({"type": "media"} as media):  # Gemini's
            return "", media["mime_type"], _as_bytes(media["data"])
    fields: dict[str, Any] = dict(HumanMessage([block]).content_blocks[0])
    extras: Mapping[str, Any] = fields.get("extras") or {}
    named = {**(extras.get("metadata") or {}), **extras, **fields}
    name = named.get("title") or named.get("filename") or named.get("name") or ""
    if fields["type"] not in ("text-plain", "file"):
        return name, "", ""
    media_type = fields.get("mime_type") or mimetypes.guess_type(name)[0] or "text/plain"
    return name, media_type.partition(";")[0], fields.get("text") or _as_bytes(fields.get("base64", b""))


def _as_bytes(data: str | bytes) -> bytes:
    return data if isinstance(data, bytes) else b64decode(data)
