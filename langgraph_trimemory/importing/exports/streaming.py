"""The records of a JSON file, one at a time, so that memory follows the largest record and not the file."""

import codecs
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from typing import IO, Any

import ijson

from langgraph_trimemory.errors import InvalidInputError

Event = tuple[str, Any]

_LISTS = ("results", "memories", "conversations")  # the keys under which an object may hold the records
_LARGEST = 64 << 20  # characters in one record
_DEEPEST = 500
_BLOCK = 1 << 20  # bytes parsed at a time
_LEVELS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
# An escaped backslash, a whole emoji, or half of one. Exports have halves wherever a text was cut to a length.
_ESCAPES = re.compile(r"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F]\w\w))")
# Python writes these, though JSON has none. A quotation mark after a letter always ends a string, here a key.
_NOT_FINITE = re.compile(r'":(?<=\w":) ?(?:NaN|-?Infinity)')


class TooLarge:
    """Stands for a record that was passed over."""

    limit = f"{_LARGEST >> 20} MB"


class JsonStream:
    """It can be read once."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._name = name
        self._file = file
        self._characters = 0  # parsed so far
        self._depth = 0
        self.envelopes: list[dict[str, object]] = []  # the other fields of each object that has held records
        self._events = self._parse()

    def records(self) -> Iterator[object]:
        """The items of a list, which may be inside an object. Any other value is a record itself, as in JSON Lines."""
        for event in self._events:
            if event[0] == "start_array":
                yield from self._items()
            elif event[0] == "start_map":
                yield from self._object()
            else:
                yield event[1]

    def keys(self) -> Iterator[str]:
        """Those of the object that the file starts with, if it does."""
        if next(self._events, ("", None))[0] != "start_map":
            return
        for kind, value in self._events:
            if self._depth == 0:
                return
            if self._depth == 1 and kind == "map_key":
                yield value

    def _items(self) -> Iterator[object]:
        for event in self._events:
            if event[0] == "end_array":
                return
            yield self._value(event, self._characters)

    def _object(self) -> Iterator[object]:
        fields, holds_list, start = {}, False, self._characters
        for kind, key in self._events:
            if kind == "end_map":
                break
            event = next(self._events)
            if key in _LISTS and event[0] == "start_array":
                holds_list = True
                yield from self._items()
            elif self._characters - start > _LARGEST:
                self._value(event, start)
            else:
                fields[key] = self._value(event, start)
        if holds_list:
            self.envelopes.append(fields)
        else:
            yield TooLarge() if self._characters - start > _LARGEST else fields

    def _value(self, event: Event, start: int) -> object:
        """The value that opens with this event, in a record that began at the character `start`."""
        builder = ijson.ObjectBuilder()
        outside = self._depth - _LEVELS.get(event[0], 0)
        while True:
            fits = self._characters - start <= _LARGEST
            if fits:
                builder.event(event[0], float(event[1]) if type(event[1]) is Decimal else event[1])
            if self._depth == outside:
                return builder.value if fits else TooLarge()
            event = next(self._events)

    def _parse(self) -> Iterator[Event]:
        try:
            for events in self._parse_blocks():
                for event in events:
                    self._depth += _LEVELS.get(event[0], 0)
                    if self._depth > _DEEPEST:
                        raise self._refusal(f"is nested more than {_DEEPEST} levels deep, which no export is")
                    yield event
        except UnicodeError:
            raise self._refusal("is not text in UTF-8 or UTF-16") from None
        except (ArithmeticError, SystemError):  # the latter is ijson's answer to thousands of digits
            raise self._refusal("holds a number that is too large to read") from None
        except ijson.JSONError as error:
            cause = str(error).partition("\n")[0].rstrip(".")  # the other lines quote the file
            raise self._refusal(f"is not valid JSON, or is cut short ({cause})") from None

    def _parse_blocks(self) -> Iterator[list[Event]]:
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        waiting, last_event = "", 0
        for block in _text_blocks(self._file):
            self._characters += len(block)
            if self._characters - last_event > _LARGEST:
                raise self._refusal(f"holds a single text of more than {_LARGEST >> 20} MB")
            cut = max(map(block.rfind, ",[{\n")) + 1  # never in the middle of what is to be mended
            if cut:
                parser.send(_mended(waiting + block[:cut]))
                waiting = ""
            waiting += block[cut:]
            if events:
                last_event = self._characters
                yield events
                events.clear()
        if waiting:
            parser.send(_mended(waiting))
        parser.close()
        yield events

    def _refusal(self, fault: str) -> InvalidInputError:
        return InvalidInputError(f"{self._name} {fault}. Give the export as it was downloaded.")


def load_whole(file: IO[bytes], name: str) -> Any:
    try:
        return json.load(file)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{name} is not valid JSON, or is cut short ({error}). Export it again.") from None


def _text_blocks(file: IO[bytes]) -> Iterator[str]:
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    return codecs.iterdecode(iter(partial(file.read, _BLOCK), b""), encoding)


def _mended(text: str) -> bytes:
    """With U+FFFD for half an emoji, and null for NaN. The parser would stop at either."""
    text = _ESCAPES.sub(lambda found: r"\ufffd" if found[1] else found[0], text)
    return _NOT_FINITE.sub('":null', text).encode()
