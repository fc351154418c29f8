"""Telling a field of a graph's state that copies a message from one that only has the same text.

`status="in progress"` owes nothing to a user who once typed "in progress". Only a label, a few plain words, can equal a
message by chance, so any other text is a copy. For a label, all that the field has held in the thread decides:

1. A field that has held a message which is no label copies messages, and so this label is a copy too.
2. Otherwise a key of the state is the application's own.
3. So is a field within a larger value, if it has also held a label that nobody said.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Set
from typing import Any

from langgraph_trimemory.memory.log.placeholders import DELETED, EXPIRED
from langgraph_trimemory.memory.log.redaction import Field, fields_in

_LABEL = re.compile(r"[^\W\d]+(?:[ -][^\W\d]+){0,2}")  # up to three words of letters and underscores
_LONGEST_LABEL = 32  # bytes, which also bounds a script that has no spaces
_MESSAGES = "messages"  # a graph's input may give a message as a bare text


def is_label(text: str) -> bool:
    """Return whether an application might have chosen the text as the name of a status, a plan or the like."""
    return len(text.encode(errors="replace")) <= _LONGEST_LABEL and _LABEL.fullmatch(text) is not None


def is_state_key(channel: str) -> bool:
    """Return whether the channel is one of the application's own, and neither LangGraph's nor the conversation."""
    return channel != _MESSAGES and not channel.startswith("__")


def own_fields(labels: Set[str], said: Set[str], channels: Collection[str], stored: Iterable[Any]) -> set[Field]:
    """Return the fields that hold one of the labels for the application's own reasons.

    `said` has the text of each of the thread's messages, and `stored` all the values that its checkpoints hold.
    """
    copying = set()
    held: defaultdict[str, set[str]] = defaultdict(set)  # the labels, by the field's name
    for value in stored:
        for name, text in fields_in(value):
            if is_label(text):
                held[name].add(text)
            elif text and (text in said or text in (DELETED, EXPIRED)):
                copying.add(name)

    own: set[Field] = set()
    for name, texts in held.items():
        if name in copying or not is_state_key(name):
            continue
        if name in channels or not texts <= said:
            own.update((name, label) for label in texts & labels)
    return own
