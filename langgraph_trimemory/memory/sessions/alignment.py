"""Where a list of messages belongs in a thread's log. No database here.

The log is a tree: each row points to its parent, and the live branch is the ancestry of the newest message.
Callers pass whatever they hold: the whole history, a trimmed window or the newest message alone, with ids that
are stable, missing or new on every call. So the work is to choose the row at which the list starts. From there
it follows the tree for as long as the messages are equal, and the rest becomes new rows.

Where two readings are possible, the one that abandons less wins: a message logged twice does less harm than a
conversation dropped from recall.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, ToolMessage

_LONGEST_SUMMARY = 2  # messages that may stand in for a trimmed prefix when no id confirms what follows


class Mark(NamedTuple):
    """What alignment knows of a message. It holds none of the text."""

    key: int  # a hash of role and content, good within one process
    id: str | None
    human: bool


class Placement(NamedTuple):
    """The leading messages that need no new row, and the row under which the others go."""

    rows: list[int | None]  # None for a message that stands in for trimmed ones
    parent: int | None


class _Node(NamedTuple):
    parent: int | None
    mark: Mark
    depth: int
    turn: int  # user messages from the root to here


class _Match(NamedTuple):
    rows: list[int]
    confirmed: int  # rows whose message id agrees too
    evidence: int  # rows up to the newest user message; that equal questions get equal replies proves nothing
    lost_turns: int  # user messages that accepting this would abandon
    lost_rows: int

    @property
    def rank(self) -> tuple[int, ...]:
        return self.confirmed, self.evidence, -self.lost_rows, len(self.rows)


def mark(message: BaseMessage) -> Mark:
    """Identify a message by role, text, attachments and tool calls. Names and metadata change in transit."""
    content = message.content
    kind = type(message)
    # Exact types first: `isinstance` on pydantic models would be most of a warm call's time.
    if type(content) is str:
        if kind is HumanMessage:
            return Mark(hash(("human", content)), message.id, True)
        if kind is AIMessage and not message.tool_calls:  # type: ignore[attr-defined]
            return Mark(hash(("ai", content)), message.id, False)
    role = _role(message)
    text, extras = _split(content)
    if isinstance(message, AIMessage):  # its other blocks are reasoning, which clients drop, and these calls
        extras = [[call["id"], call["name"], call["args"]] for call in message.tool_calls]
    elif isinstance(message, ToolMessage):
        extras.append(message.tool_call_id)
    key = hash((role, text, _canonical(extras))) if extras else hash((role, text))
    return Mark(key, message.id, role == "human")


def _role(message: BaseMessage) -> str:
    if isinstance(message, ChatMessage):
        return {"user": "human", "assistant": "ai"}.get(message.role, message.role)
    return message.type.removesuffix("MessageChunk").lower()


def _split(content: str | list[Any]) -> tuple[str, list[Any]]:
    if isinstance(content, str):
        return str.__str__(content), []
    texts, others = [], []
    for block in content:
        if isinstance(block, str):
            texts.append(block)
        elif block.get("type") == "text":
            texts.append(str(block.get("text", "")))
        else:
            others.append(block)
    return "".join(texts), others


def _canonical(value: object) -> str:
    try:
        return json.dumps(value, sort_keys=True, default=repr)
    except (TypeError, ValueError):  # keys that cannot be sorted, or a cycle
        return repr(value)
    except RecursionError:  # the log will refuse it
        return ""


class Tree:
    """The shape of one thread's log."""

    def __init__(self, turns_before: int = 0) -> None:
        self._turns_before = turns_before  # if the tree holds only the end of the log
        self.live: list[int] = []  # root first
        self._nodes: dict[int, _Node] = {}
        self._children: dict[tuple[int | None, int], int] = {}
        self._by_key: defaultdict[int, list[int]] = defaultdict(list)
        self._by_id: defaultdict[str, list[int]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._nodes)

    def __contains__(self, row: int | None) -> bool:
        return row in self._nodes

    def child(self, parent: int, mark: Mark) -> int | None:
        return self._children.get((parent, mark.key))

    @property
    def tip(self) -> int | None:
        return self.live[-1] if self.live else None

    def turn(self, row: int | None) -> int:
        return self._turns_before if row is None else self._nodes[row].turn

    def key(self, row: int) -> int:
        return self._nodes[row].mark.key

    def add(self, row: int, parent: int | None, mark: Mark) -> None:
        depth = 0 if parent is None else self._nodes[parent].depth + 1
        self._nodes[row] = _Node(parent, mark, depth, self.turn(parent) + mark.human)
        self._children[parent, mark.key] = row
        self._by_key[mark.key].append(row)
        if mark.id is not None:
            self._by_id[mark.id].append(row)

    def move(self, tip: int | None) -> tuple[list[int], list[int]]:
        """Make `tip` the newest message. Returns the rows that left the live branch, and those that joined."""
        joined, kept = self._climb(tip)
        left = self.live[kept:]
        self.live[kept:] = joined
        for row in joined:  # of two equal siblings, a walk must take the live one
            self._children[self._nodes[row].parent, self.key(row)] = row
        return left, joined

    def place(self, marks: Sequence[Mark]) -> Placement:
        """Find the messages in the tree, changing nothing."""
        last_human = next((i for i in reversed(range(len(marks))) if marks[i].human), len(marks) - 1)
        if match := self._best(marks, last_human):
            if len(match.rows) == 1 and (window := self._after_opening(match, marks, last_human)):
                return Placement([*match.rows, *window], window[-1])
            return Placement([*match.rows], match.rows[-1])
        if marks[0].id in self._by_id:  # a known message with other content: an edit
            edited = max(self._by_id[str(marks[0].id)], key=self._is_live)
            return Placement([], self._nodes[edited].parent)
        return self._after_unknown_start(marks, last_human) or Placement([], self.tip)

    def _best(self, marks: Sequence[Mark], last_human: int) -> _Match | None:
        """The most convincing run of rows that starts with the first message."""
        first = marks[0]
        starts = [row for row in self._by_id.get(first.id or "", ()) if self.key(row) == first.key]
        if not starts:
            starts = self._by_key.get(first.key, [])
        if len(starts) > 1 and starts[0] == self.live[0]:  # the whole history again: nothing can beat it
            whole = self._walk(starts[0], marks, last_human)
            if not whole.lost_rows:
                return whole
        matches = (self._walk(start, marks, last_human) for start in reversed(starts))
        credible = (match for match in matches if self._credible(match, marks, last_human))
        return max(credible, key=lambda match: match.rank, default=None)

    def _walk(self, start: int, marks: Sequence[Mark], last_human: int) -> _Match:
        rows, confirmed = [], 0
        nodes, children = self._nodes, self._children
        row: int | None = None
        for key, message_id, _ in marks:
            row = start if row is None else children.get((row, key))
            if row is None:
                break
            rows.append(row)
            if message_id is not None and message_id == nodes[row].mark.id:
                confirmed += 1
        kept = self._climb(rows[-1])[1]
        lost_turns = self.turn(self.tip) - self.turn(self.live[kept - 1] if kept else None)
        return _Match(rows, confirmed, min(len(rows), last_human + 1), lost_turns, len(self.live) - kept)

    def _credible(self, match: _Match, marks: Sequence[Mark], last_human: int) -> bool:
        """One equal text may be chance: people say "yes" more than once."""
        if match.confirmed or match.evidence > 1:
            return True
        node = self._nodes[match.rows[0]]
        if node.parent is None and last_human > 0:  # a history that agrees with the log on its opening
            return True
        said_again = None not in (marks[0].id, node.mark.id) and match.lost_rows  # answered, under another id
        return self._is_live(match.rows[0]) and not match.lost_turns and not said_again

    def _after_opening(self, opening: _Match, marks: Sequence[Mark], last_human: int) -> list[int] | None:
        """The rows of a window that was trimmed behind the conversation's first message, which it keeps."""
        if last_human < 1 or self._nodes[opening.rows[0]].parent is not None:
            return None
        window = self._continuation(marks[1:], last_human - 1)
        return window.rows if window and self._nodes[window.rows[0]].depth > 2 else None

    def _after_unknown_start(self, marks: Sequence[Mark], last_human: int) -> Placement | None:
        """New messages ahead of known ones: a summary of what was trimmed, or a history with a new beginning."""
        for index in range(1, last_human + 1):
            if marks[index].key not in self._by_key:
                continue
            if match := self._continuation(marks[index:], last_human - index):
                if self._nodes[match.rows[0]].depth <= index:
                    return Placement([], None)
                if match.confirmed or (index <= _LONGEST_SUMMARY and match.evidence > 1):
                    return Placement([*[None] * index, *match.rows], match.rows[-1])
                return None
        return None

    def _continuation(self, marks: Sequence[Mark], last_human: int) -> _Match | None:
        """A match that ids confirm, or that reaches the newest turn."""
        match = self._best(marks, last_human)
        return match if match and (match.confirmed or not match.lost_turns) else None

    def _is_live(self, row: int) -> bool:
        depth = self._nodes[row].depth
        return depth < len(self.live) and self.live[depth] == row

    def _climb(self, row: int | None) -> tuple[list[int], int]:
        """The path from the live branch down to `row`, and the number of live rows above that path."""
        path = []
        while row is not None and not self._is_live(row):
            path.append(row)
            row = self._nodes[row].parent
        return path[::-1], 0 if row is None else self._nodes[row].depth + 1
