"""Where a list of messages belongs in a thread's log. No database here.

The log is a tree: each row points to its parent, and the live branch is the ancestry of the newest message.
Callers pass whatever they hold: the whole history, a trimmed window or the newest message alone, with ids that
are stable, missing or new on every call. So the work is to choose the row at which the list starts. From there
it follows the tree for as long as the messages are equal, and the rest becomes new rows.

Where two readings are possible, the one that abandons less wins: a message logged twice does less harm than a
conversation dropped from recall.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from langgraph_trimemory.memory.sessions.marks import Mark

_LONGEST_SUMMARY = 2  # messages that may stand in for a trimmed prefix when no id confirms what follows


class Placement(NamedTuple):
    """The leading messages that need no new row, and the row under which the others go."""

    rows: list[int | None]  # None for a message that stands in for trimmed ones
    parent: int | None


class _Node(NamedTuple):
    parent: int | None
    mark: Mark
    depth: int
    turn: int  # user messages from the root to here
    answers: int | None  # of a reply that came after later messages: its question
    formerly: Collection[int]  # the keys that it had before it was deleted, in whole or in part


class _Match(NamedTuple):
    rows: list[int]
    confirmed: int  # rows whose message id agrees too
    evidence: int  # rows up to the newest user message; that equal questions get equal replies proves nothing
    lost_turns: int  # user messages that accepting this would abandon
    lost_rows: int

    @property
    def rank(self) -> tuple[int, ...]:
        return self.confirmed, self.evidence, -self.lost_rows, len(self.rows)


class Tree:
    """The shape of one thread's log."""

    def __init__(self, turns_before: int = 0) -> None:
        self._turns_before = turns_before  # if the tree holds only the end of the log
        self.live: list[int] = []  # root first
        self._nodes: dict[int, _Node] = {}
        self._children: dict[tuple[int | None, int], int] = {}
        self._late: dict[tuple[int, int], int] = {}  # by the question and the reply's key
        self._by_key: defaultdict[int, list[int]] = defaultdict(list)
        self._by_id: defaultdict[str, list[int]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._nodes)

    def __contains__(self, row: int | None) -> bool:
        return row in self._nodes

    def child(self, parent: int, mark: Mark) -> int | None:
        row = self._children.get((parent, mark.key))
        return row if row and self.key(row) == mark.key else None

    @property
    def tip(self) -> int | None:
        return self.live[-1] if self.live else None

    def turn(self, row: int | None) -> int:
        return self._turns_before if row is None else self._nodes[row].turn

    def key(self, row: int) -> int:
        return self._nodes[row].mark.key

    def is_human(self, row: int) -> bool:
        return self._nodes[row].mark.human

    def is_late(self, row: int) -> bool:
        return self._nodes[row].answers is not None

    def is_live(self, row: int) -> bool:
        depth = self._nodes[row].depth
        return depth < len(self.live) and self.live[depth] == row

    def live_mark(self, message_id: str | None) -> Mark | None:
        rows = [row for row in self._by_id.get(message_id or "", ()) if self.is_live(row)]
        return self._nodes[rows[-1]].mark if rows else None

    def abandoned_with(self, key: int) -> list[int]:
        return [row for row in self._by_key.get(key, ()) if not self.is_live(row)]

    def live_after(self, row: int) -> list[int]:
        return self.live[self._nodes[row].depth + 1 :]

    def add(
        self, row: int, parent: int | None, mark: Mark, answers: int | None = None, formerly: Collection[int] = ()
    ) -> None:
        depth = 0 if parent is None else self._nodes[parent].depth + 1
        self._nodes[row] = _Node(parent, mark, depth, self.turn(parent) + mark.human, answers, formerly)
        for key in (mark.key, *formerly):
            self._children[parent, key] = row
            self._by_key[key].append(row)
            if answers is not None:
                self._late[answers, key] = row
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
            edited = max(self._by_id[str(marks[0].id)], key=self.is_live)
            return Placement([], self._nodes[edited].parent)
        return self._after_unknown_start(marks, last_human) or Placement([], self.tip)

    def _best(self, marks: Sequence[Mark], last_human: int) -> _Match | None:
        """The most convincing run of rows that starts with the first message."""
        first = marks[0]
        starts = [row for row in self._by_id.get(first.id or "", ()) if self._has_key(row, first.key)]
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
            row = start if row is None else children.get((row, key)) or self._late_reply(row, key, marks)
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
        return self.is_live(match.rows[0]) and not match.lost_turns and not said_again

    def _after_opening(self, opening: _Match, marks: Sequence[Mark], last_human: int) -> list[int] | None:
        """The rows of a window that was trimmed behind the conversation's first message, which it keeps."""
        if len(marks) < 2 or self._nodes[opening.rows[0]].parent is not None:
            return None
        window = self._continuation(marks[1:], max(last_human - 1, 0))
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

    def _late_reply(self, question: int, key: int, marks: Sequence[Mark]) -> int | None:
        """A reply that was logged after messages which overtook it, for a history that never had those."""
        reply = self._late.get((question, key))
        if reply is None:
            return None
        given = {mark.key for mark in marks}
        row = self._nodes[reply].parent
        while row is not None and row != question:
            if self.is_human(row) and self.key(row) in given:
                return None
            row = self._nodes[row].parent
        return reply

    def _has_key(self, row: int, key: int) -> bool:
        return key == self.key(row) or key in self._nodes[row].formerly

    def _climb(self, row: int | None) -> tuple[list[int], int]:
        """The path from the live branch down to `row`, and the number of live rows above that path."""
        path = []
        while row is not None and not self.is_live(row):
            path.append(row)
            row = self._nodes[row].parent
        return path[::-1], 0 if row is None else self._nodes[row].depth + 1
