import base64
import struct

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemoryChatModel
from langgraph_trimemory.chat import BudgetWarning
from langgraph_trimemory.chat.prompt.counting import count_tokens


def encoded(data):
    return base64.b64encode(data.ljust(30_000, b"\x01")).decode()


PDF = encoded(b"%PDF /Type /Pages /Type /Page /Type/Page")
PNG = encoded(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 750, 400))
JPEG = encoded(b"\xff\xd8\xff\xe0\x00\x04\0\0\xff\xc0\x00\x11\x08" + struct.pack(">HH", 3000, 4000))


@pytest.mark.parametrize(
    ("block", "tokens"),
    [
        ({"type": "file", "base64": PDF, "mime_type": "application/pdf"}, 1200),
        ({"type": "file", "file": {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{PDF}"}}, 1200),
        ({"type": "input_file", "file_data": f"data:application/pdf;base64,{PDF}"}, 1200),
        ({"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PDF}}, 1200),
        ({"type": "media", "mime_type": "application/pdf", "data": base64.b64decode(PDF)}, 1200),
        ({"document": {"format": "pdf", "source": {"bytes": base64.b64decode(PDF)}}}, 1200),
        ({"type": "file", "url": "https://example.com/a.pdf"}, 600),
        ({"type": "text-plain", "text": "word " * 400, "mime_type": "text/plain"}, 500),
        ({"type": "image", "base64": PNG, "mime_type": "image/png"}, 400),
        ({"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{JPEG}"}}, 1600),
        ({"type": "input_image", "image_url": "https://example.com/a.png"}, 258),
        ({"type": "audio", "base64": encoded(b""), "mime_type": "audio/wav"}, 61),
        ({"type": "input_audio", "input_audio": {"data": encoded(b""), "format": "wav"}}, 61),
    ],
)
def test_an_attachment_counts_by_its_pages_pixels_or_seconds(block, tokens):
    assert count_tokens([HumanMessage([block])]) - count_tokens([HumanMessage("")]) == tokens


@pytest.mark.parametrize(
    "block",
    [
        {"type": "thinking", "thinking": "Hmm.", "signature": PDF},
        {"type": "redacted_thinking", "data": PDF},
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": PDF},
        {"type": "reasoning", "reasoning": "Hmm.", "extras": {"signature": PDF}},
        {"type": "text", "text": "Hello", "extras": {"signature": PDF}},
        {"type": "tool_result", "content": [{"type": "image", "source": {"type": "base64", "data": PNG}}]},
    ],
)
def test_signatures_and_base64_are_not_text(block):
    assert count_tokens([AIMessage([block])]) < (430 if block["type"] == "tool_result" else 25)


FOUND = [{"type": "web_search_result", "url": "https://example.com", "encrypted_content": "A" * 4000}]


@pytest.mark.parametrize(
    "block",
    [
        {"type": "web_search_tool_result", "tool_use_id": "1", "content": FOUND},
        {"type": "server_tool_result", "tool_call_id": "1", "output": FOUND},
        {"type": "document", "source": {"type": "content", "content": [{"type": "text", "text": "word " * 200}] * 4}},
    ],
)
def test_encrypted_pages_and_a_document_in_blocks_count_by_their_length(block):
    assert 1000 <= count_tokens([AIMessage([block])]) < 1060


def test_an_attachment_that_alone_passes_the_budget_is_sent_with_a_warning():
    message = HumanMessage(
        [{"type": "text", "text": "Read it"}, {"type": "file", "base64": PDF, "mime_type": "application/pdf"}]
    )
    with pytest.warns(BudgetWarning, match="about 1,200 tokens"):
        TriMemoryChatModel(spy := Spy(), token_budget=1024).invoke([HumanMessage("Hi"), AIMessage("Hello"), message])
    assert spy.prompt[-1] == message
