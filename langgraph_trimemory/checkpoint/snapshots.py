"""Copies of a thread's values, which are compared and handed out far faster than a serializer could.

A message that holds nothing but text is kept as a template: its fields, whose strings all its copies share. Any other
value is kept as an image, made by `marshal`. That tells apart what `==` does not (1, 1.0 and True; a string and a
str-Enum), and it never leaves the process. Only plain built-ins, and LangChain's own messages made of them, have one.
"""

import marshal
from collections.abc import Iterable, Sequence
from itertools import compress
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage

from langgraph_trimemory.checkpoint.messages import FIELD_NAMES, KINDS, Fields, build, is_whole

Template = tuple[type[BaseMessage], Fields, int]  # and the item's number

# What a message that holds only text has in its other fields. `restore` makes the containers anew.
_BLANK: Fields = {
    "additional_kwargs": {},
    "response_metadata": {},
    "tool_calls": [],
    "invalid_tool_calls": [],
    "usage_metadata": None,
    "artifact": None,
}
_BLANKS = {kind: {name: _BLANK[name] for name in names if name in _BLANK} for kind, names in FIELD_NAMES.items()}
_TEXTS = {kind: itemgetter(*(name for name in names if name not in _BLANK)) for kind, names in FIELD_NAMES.items()}
_TEXT_TYPES = frozenset({str, type(None)})

# An image is of a list: the value, or the fields of a message and then its extras; and last, a tag for its class.
_TAGS = {kind: tag for tag, kind in enumerate(KINDS, start=1)}
_SCALARS = frozenset({str, int, float, bool, type(None)})
_VERSION = 2  # later versions record which strings are the same object, so equal values would differ
_LONG = 32  # values, from which a list is worth comparing at one stroke

_fields_of, _extra_of = attrgetter("__dict__"), attrgetter("__pydantic_extra__")


class _Restored(NamedTuple):
    """A list that was handed out. A graph most often saves it again, with a little added."""

    numbers: Sequence[int]
    is_template: list[bool]
    kinds: list[type[BaseMessage]]  # of the templates
    fields: list[Fields]

    def templates_begin(self, values: Sequence[Any]) -> bool:
        """Whether `values` has the same message wherever this list had a template. No loop here runs in Python."""
        messages = list(compress(values, self.is_template))
        if len(values) < len(self.numbers) or list(map(type, messages)) != self.kinds:
            return False
        try:
            return list(map(_fields_of, messages)) == self.fields and not any(map(_extra_of, messages))
        except ValueError:  # a field has become an array
            return False


class Snapshots:
    """By the number of their item."""

    def __init__(self) -> None:
        self.held: dict[int, Template | bytes] = {}
        self._by_image: dict[bytes | None, int] = {}
        self._by_text: dict[tuple[str | None, str], Template] = {}  # by id and content
        self._restored: _Restored | None = None

    def add(self, number: int, value: Any) -> bool:
        """Keep a copy, if `restore` can give it back exactly."""
        kind = type(value)
        if kind in _TAGS:
            if not is_whole(value):
                return False
            if fields := _template_fields(value):
                self.held[number] = self._by_text[fields["id"], fields["content"]] = (kind, fields, number)
                return True
        parts = _parts(value)
        image = _image(parts)
        # `marshal` would take any buffer, such as an array, for bytes. So no snapshot holds bytes.
        if image is None or not _is_plain(parts):
            return False
        self.held[number], self._by_image[image] = image, number
        return True

    def drop(self, number: int) -> None:
        self._restored = None
        held = self.held.pop(number, None)
        if isinstance(held, tuple):
            self._by_text.pop((held[1]["id"], held[1]["content"]), None)
        else:
            self._by_image.pop(held, None)

    def find(self, values: Sequence[Any]) -> list[int]:
        """For each value, the number of a snapshot that is the same as it, or 0."""
        restored = self._restored
        if len(values) < _LONG or restored is None or not restored.templates_begin(values):
            return self._find_each(values)
        numbers = list(restored.numbers)
        if len(restored.fields) < len(numbers):
            for index, is_template in enumerate(restored.is_template):
                if not is_template:
                    numbers[index] = self._by_image.get(_image(_parts(values[index])), 0)
        return numbers + self._find_each(values[len(numbers) :])

    def _find_each(self, values: Iterable[Any]) -> list[int]:
        numbers = []
        by_text = self._by_text
        for value in values:
            if type(value) in _TAGS:
                fields = value.__dict__
                try:
                    template = by_text.get((fields["id"], fields["content"]))
                    if template and template[1] == fields and template[0] is type(value):
                        numbers.append(0 if value.__pydantic_extra__ else template[2])
                        continue
                except (KeyError, TypeError, ValueError):  # its content is a list, or a field is gone or is an array
                    pass
            numbers.append(self._by_image.get(_image(_parts(value)), 0))
        return numbers

    def restore(self, numbers: Sequence[int]) -> list[Any]:
        """Copies that share nothing that can be changed."""
        values = []
        for held in map(self.held.__getitem__, numbers):
            if isinstance(held, bytes):
                values.append(_from_image(held))
                continue
            kind, fields, _ = held
            fields = fields.copy()
            fields["additional_kwargs"], fields["response_metadata"] = {}, {}
            if kind is AIMessage:
                fields["tool_calls"], fields["invalid_tool_calls"] = [], []
            values.append(build(kind, fields, {}))
        self.expect(numbers)
        return values

    def expect(self, numbers: Sequence[int]) -> None:
        """Take note of a list that was handed out, if it is long and has templates."""
        if len(numbers) < _LONG:
            return
        held: list[Any] = list(map(self.held.get, numbers))
        is_template = [type(each) is tuple for each in held]
        if templates := list(compress(held, is_template)):
            kinds, fields = [each[0] for each in templates], [each[1] for each in templates]
            self._restored = _Restored(numbers, is_template, kinds, fields)


def can_have_one(value: Any) -> bool:
    """A quick test, which only rules values out."""
    return _image(_parts(value)) is not None


def _template_fields(message: BaseMessage) -> Fields | None:
    """Its fields, sharing no container with it. None unless it holds only text."""
    kind, own = type(message), message.__dict__
    if message.__pydantic_extra__ != {} or not _TEXT_TYPES.issuperset(map(type, _TEXTS[kind](own))):
        return None
    fields = own | _BLANKS[kind]
    try:
        return fields if fields == own else None
    except ValueError:  # an array as its artifact
        return None


def _parts(value: Any) -> list[Any]:
    tag = _TAGS.get(type(value))
    return [*value.__dict__.values(), value.__pydantic_extra__, tag] if tag else [value, 0]


def _image(parts: list[Any]) -> bytes | None:
    try:
        return marshal.dumps(parts, _VERSION)
    except ValueError:
        return None


def _from_image(image: bytes) -> Any:
    parts = marshal.loads(image)
    tag = parts.pop()
    if not tag:
        return parts[0]
    kind, extra = KINDS[tag - 1], parts.pop()
    return build(kind, dict(zip(FIELD_NAMES[kind], parts)), extra)  # noqa: B905 - a keyword doubles its time


def _is_plain(pending: list[Any]) -> bool:
    for value in pending:
        kind = type(value)
        if kind in _SCALARS:
            continue
        if kind is not dict and kind is not list:
            return False
        if value:
            pending += [*value, *value.values()] if kind is dict else value
    return True
