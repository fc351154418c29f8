"""A record that an application kept in a graph's state comes back as that record, though its module has moved."""

from importlib import import_module

import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from langgraph_trimemory import chat, memory, support
from langgraph_trimemory.memory.log.failures import ErrorInfo

RELEASED_MODULES = {
    "memory.log": [memory.Entry],
    "memory.episodes": [memory.Episode],
    "memory.erasure": [memory.Receipt],
    "memory.policy_documents": [memory.PolicyDocument],
    "memory.policy_packet": [memory.CompactMemoryPacket],
    "memory.procedures": [memory.Procedure],
    "memory.profile": [memory.Fact],
    "memory.sessions": [memory.FailedRun, ErrorInfo],
    "memory.notes.note": [memory.Note],
    "memory.recall.search": [memory.Hit],
    "chat.excerpt": [chat.Excerpt],
    "chat.explanation": [chat.Explanation],
    "chat.transcript": [chat.TranscriptPage, chat.TurnRecall],
    "support.documents": [support.Document],
    "support.ledger": [support.PendingCase],
    "support.replies": [support.Reply],
    "support.shop": [support.BillingDetails, support.Invoice, support.Order, support.Refund],
}


@pytest.mark.parametrize(("module", "kinds"), RELEASED_MODULES.items())
def test_a_record_is_stored_and_found_under_its_first_name(module, kinds):
    name = f"langgraph_trimemory.{module}"
    assert [(kind.__module__, getattr(import_module(name), kind.__name__)) for kind in kinds] == [
        (name, kind) for kind in kinds
    ]


def test_a_strict_serializer_reads_one_back():
    document = memory.PolicyDocument(doc_id="A", title="Travel", content="By train.", status="draft", authority="CFO")
    serde = JsonPlusSerializer(
        allowed_msgpack_modules=[("langgraph_trimemory.memory.policy_documents", "PolicyDocument")]
    )
    assert serde.loads_typed(serde.dumps_typed(document)) == document
