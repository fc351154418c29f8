"""Reading a message's content blocks, whether they are a provider's own or wrapped in LangChain's standard ones."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage

Block = dict[str, Any]


def blocks_in(content: str | Sequence[str | Block]) -> list[Block]:
    """Return the content as blocks, with each bare string made a text block."""
    parts = [content] if isinstance(content, str) else content
    return [part if isinstance(part, dict) else {"type": "text", "text": str(part)} for part in parts]


def unwrapped(block: Block) -> Block:
    """Return the provider's own block from inside a `non_standard` one, and any other block as it is."""
    value = block.get("value")
    return value if block.get("type") == "non_standard" and isinstance(value, dict) else block


def kind_of(block: Block) -> str:
    """Return the block's type, or that of the block which it wraps. It is empty if there is none."""
    return str(unwrapped(block).get("type") or "")


def changed(block: Block, **fields: object) -> Block:
    """Return the block with other values for these fields, still wrapped if it was."""
    inner = unwrapped(block)
    return block | fields if inner is block else block | {"value": inner | fields}


def without(block: Block, *names: str) -> Block:
    """Return the block without these fields."""
    return {name: value for name, value in block.items() if name not in names}


def with_content(message: BaseMessage, content: str | Sequence[Block]) -> BaseMessage:
    """Return a copy of the message with this content."""
    return message.model_copy(update={"content": content})
