"""Keeping a reply's citations true when the sources before it change.

Claude cites a document or a search result by its place among all those in the request, and a web page by a token.
The place is that in the prompt which the reply answered, which may have been compacted since. So the source is found
again by what the citation says of it. Citations that stand by themselves, such as OpenAI's links, are left alone.

A citation is left out if its source is dropped or clipped, or cannot be told from another, as with two PDFs that have
no title. Bedrock Converse's are always left out. The reply's text stays.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from langgraph_trimemory.chat.providers.blocks import Block, blocks_in, kind_of, unwrapped, with_content, without

CITATION_FIELDS = ("citations", "annotations")  # of a text block: the providers' own, and LangChain's

# The field by which a citation points at its source, and the types of block that it counts.
_POINTERS = {
    "document_index": ("document", "file", "text-plain"),
    "search_result_index": ("search_result",),
    "encrypted_index": ("web_search_result",),
    "location": (),  # Bedrock's, whose sources are not looked for
}


def has_citations(message: BaseMessage) -> bool:
    """Return whether the message is a reply that cites anything."""
    if isinstance(message.content, str) or not isinstance(message, AIMessage):
        return False
    return any(block.get(field) for block in blocks_in(message.content) for field in CITATION_FIELDS)


def sources_in(value: object) -> Iterator[Block]:
    """Yield all that can be cited in a message's content, in order. Tools' results are looked into."""
    if isinstance(value, list):
        for part in value:
            yield from sources_in(part)
    elif isinstance(value, dict):
        block = unwrapped(value)
        if any(kind_of(block) in kinds for kinds in _POINTERS.values()):
            yield block
        else:
            yield from sources_in(block.get("content") or block.get("output"))


def with_true_citations(reply: BaseMessage, given: Sequence[Block], sent: Sequence[Block]) -> BaseMessage:
    """Return the reply with only the citations whose sources are sent unchanged, each pointing at its new place.

    `given` are the sources up to the end of this reply in the whole history, and `sent` are those in the prompt.
    """
    content = []
    for block in blocks_in(reply.content):
        for field in CITATION_FIELDS:
            if isinstance(block.get(field), list):
                citations = [true for citation in block[field] if (true := _repointed(citation, given, sent))]
                if citations != block[field]:
                    block = block | {field: citations} if citations else without(block, field)
        content.append(block)
    return with_content(reply, content)


def _repointed(citation: Any, given: Sequence[Block], sent: Sequence[Block]) -> Any:
    """Return the citation with its source's place among those sent, or None if that is gone or in doubt."""
    if not isinstance(citation, dict):
        return citation
    holder = next((name for name in ("extras", "value") if isinstance(citation.get(name), dict)), None)
    fields = citation | citation[holder] if holder else citation
    pointer = next((name for name in _POINTERS if name in fields), None)
    if pointer is None:
        return citation
    matches = [source for source in given if kind_of(source) in _POINTERS[pointer] and _may_cite(fields, source)]
    counted = [source for source in sent if kind_of(source) in _POINTERS[pointer]]
    if not matches or matches[0] not in counted or any(match != matches[0] for match in matches):
        return None
    if pointer == "encrypted_index":
        return citation
    place = {pointer: counted.index(matches[0])}
    return citation | {holder: citation[holder] | place} if holder else citation | place


def _may_cite(citation: Block, source: Block) -> bool:
    """Return whether all that the citation says of its source is true of this one."""
    if "encrypted_index" in citation:
        return citation.get("url") == source.get("url")
    title = source.get("title") or (source.get("extras") or {}).get("title")
    if (citation.get("document_title") or citation.get("title") or None) != (title or None):
        return False
    if "search_result_index" in citation and citation.get("source") != source.get("source"):
        return False
    body = source["source"] if isinstance(source.get("source"), dict) else source
    text = body.get("data") if body.get("type") == "text" else body.get("text")
    # The very place must hold the words, since the reply may have cited a clipped copy of this source.
    if "start_block_index" in citation:
        blocks = blocks_in(body.get("content") or [])[citation["start_block_index"] : citation.get("end_block_index")]
        found = "".join(str(block.get("text", "")) for block in blocks)
    elif "start_char_index" in citation:
        found = str(text or "")[citation["start_char_index"] : citation.get("end_char_index")]
    else:  # a page, which only a file has
        return text is None and "content" not in body
    return _unspaced(found) == _unspaced(str(citation.get("cited_text")))


def _unspaced(text: str) -> str:
    """Return the text without its white space, which a quotation may trim or add."""
    return "".join(text.split())
