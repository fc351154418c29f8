"""A serializer's output as one column: a format byte, then `TYPE NUL BYTES`, deflated if that is shorter.

Most of a short message or a checkpoint is field names, which a preset dictionary supplies. The dictionary is
part of the stored format: another one needs another format byte.
"""

import zlib
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.errors import TriMemoryError

Typed = tuple[str, bytes]

_PLAIN, _DEFLATED = b"\x00", b"\x01"
_SHORT = 1 << 10
_LARGEST = 1 << 16  # bytes; a larger value is mostly an image, and would take milliseconds to deflate
_DICTIONARY = (
    b"\xaausage_metadata\xacinput_tokens\xadoutput_tokens\xactotal_tokens\xb3input_token_details"
    b"\xb4output_token_details\xabtoken_usage\xb1completion_tokens\xadprompt_tokens\xaamodel_name"
    b"\xaemodel_provider\xadfinish_reason\xa4stop\xa4args\xa9tool_call\xabToolMessage\xactool_call_id"
    b"\xa8artifact\xc0\xa6status\xa7success\xbccounters_since_delta_snapshot\xae__pregel_tasks"
    b"msgpack\x00\x92\x86\xa1v\x04\xa2ts\xd9 2027-01-01T00:00:00.000000+00:00\xb0channel_versions"
    b"\x83\xa9__start__\xd9 00000000000000000000000000000000\xa8messages\xd9 0000000000000000"
    b"\xadversions_seen\x83\xa9__input__\x80\xa9__start__\x81\xa9__start__\xd9 0000000000000000branch:to:"
    b"\xadpending_sends\x90\xb0updated_channels\x91\xa8messages\x83\xa6source\xa5input\xa6source\xa4loop"
    b"\xa4step\xa7parents\x80\xa6run_id\xa7user_id"
    b"\x05\x94\xbdlangchain_core.messages.human\xacHumanMessage\x86\xa7content"
    b"\xb1additional_kwargs\x80\xb1response_metadata\x80\xa4type\xa5human\xa4name\xc0\xa2id\xd9$"
    b"\x05\x94\xbalangchain_core.messages.ai\xa9AIMessage\x89\xa7content\xa4type\xa2ai\xa4name\xc0\xa2id\xd9$"
    b"\xaatool_calls\x90\xb2invalid_tool_calls\x90\xaeusage_metadata\xc0\xb3model_validate_json"
)


def pack(typed: Typed) -> bytes:
    plain = b"%s\x00%s" % (typed[0].encode(), typed[1])
    if 32 < len(plain) < _LARGEST and "+" not in typed[0]:  # a "+" marks ciphertext
        # Small tables, because setting up the default ones takes longer than deflating a message.
        # Fixed codes for a short value, because building others would double the time to read it.
        strategy = zlib.Z_FIXED if len(plain) < _SHORT else zlib.Z_DEFAULT_STRATEGY
        deflater = zlib.compressobj(3, wbits=-13, memLevel=4, strategy=strategy, zdict=_DICTIONARY)
        deflated = deflater.compress(plain) + deflater.flush()
        if len(deflated) < len(plain):
            return _DEFLATED + deflated
    return _PLAIN + plain


def unpack(blob: bytes) -> Typed:
    plain = blob[1:]
    if blob[:1] == _DEFLATED:
        plain = zlib.decompressobj(-13, _DICTIONARY).decompress(plain)
    kind, _, data = plain.partition(b"\x00")
    return kind.decode(), data


def load(serde: SerializerProtocol, typed: Typed) -> Any:
    try:
        return serde.loads_typed(typed)
    except Exception as error:  # ciphers and serializers share no base class
        raise TriMemoryError(
            f"The database holds data of type {typed[0]!r} that this serializer cannot read "
            f"({type(error).__name__}). Open it with the `serde=` and the key that wrote it."
        ) from error
