"""Where a list of messages belongs in a thread's log. No database here.

The log is a tree: each row points to the message that its caller had before it. A row is live until an edit abandons
it, with all that follows it. Several branches are live if they were written at the same moment.

Callers pass whatever they hold: the whole history, a trimmed window or the newest message alone, with ids that
are stable, missing or new on every call. So the work is to choose the row at which the list starts. From there
it follows the tree for as long as the messages are equal, and the rest becomes new rows.

Where two readings are possible, the one that abandons less wins: a message logged twice does less harm than a
conversation dropped from recall.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from langgraph_trimemory.memory.log.marks import Mark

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
    formerly: Collection[int]  # the keys that it had before it was deleted, in whole or in part


class _Match(NamedTuple):
    rows: list[int]
    confirmed: int  # rows whose message id agrees too
    evidence: int  # rows up to the newest user message; that equal questions get equal replies proves nothing
    lost_turns: int  # user messages by which the thread has gone on since
    lost_rows: int

    @property
    def rank(self) -> tuple[int, ...]:
        return self.confirmed, self.evidence, -self.lost_rows, len(self.rows)


class Tree:
    """The shape of one thread's log."""

    def __init__(self, turns_before: int = 0) -> None:
        self._turns_before = turns_before  # if the tree holds only the end of the log
        self.tip: int | None = None  # the newest live row
        self.live: set[int] = set()
        self.abandoned: set[int] = set()
        self.leaves: set[int] = set()  # the last row of each live branch
        self._nodes: dict[int, _Node] = {}
        self._children: dict[int | None, list[int]] = {}
        self._by_key: defaultdict[int, list[int]] = defaultdict(list)
        self._by_id: defaultdict[str, list[int]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._nodes)

    def __contains__(self, row: int | None) -> bool:
        return row in self._nodes

    def ends_with(self, mark: Mark) -> bool:
        """Return whether the newest live row is this message."""
        node = self._nodes.get(self.tip or 0)
        return node is not None and node.mark == mark

    def parent(self, row: int) -> int | None:
        return self._nodes[row].parent

    def mark(self, row: int) -> Mark:
        return self._nodes[row].mark

    def turn(self, row: int | None) -> int:
        return self._turns_before if row is None else self._nodes[row].turn

    def is_human(self, row: int) -> bool:
        return self._nodes[row].mark.human

    def former_keys(self, row: int) -> Collection[int]:
        return self._nodes[row].formerly

    def has_key(self, row: int, key: int) -> bool:
        """Return whether the row has this key, or had it before it was deleted."""
        node = self._nodes[row]
        return key == node.mark.key or key in node.formerly

    def child(self, parent: int, key: int, message_id: str | None) -> int | None:
        """Return the child that has this key. Of several, the one with the id wins, and then a live one."""
        children = self._children.get(parent, ())
        if len(children) == 1 and self._nodes[children[0]].mark.key == key:  # as nearly every row of a history has
            return children[0]
        ranked = []
        for row in children:
            if self.has_key(row, key):
                has_id = message_id is not None and message_id == self.mark(row).id
                ranked.append((has_id, row in self.live, row))
        return max(ranked)[-1] if ranked else None

    def live_children(self, row: int | None) -> list[int]:
        return [child for child in self._children.get(row, ()) if child in self.live]

    def live_branch(self, first: int) -> list[int]:
        """Return this row, and all the live rows that follow it."""
        rows = [first]
        for row in rows:
            rows += self.live_children(row)
        return rows

    def abandoned_path(self, row: int | None) -> list[int]:
        """Return the abandoned rows that lead from a live one down to this row, which is the last of them."""
        path = []
        while row is not None and row not in self.live:
            path.append(row)
            row = self.parent(row)
        return path[::-1]

    def before_turn(self, row: int | None) -> int | None:
        """Return the row that precedes the user's message which opened this row's turn, or with none, the row."""
        above = row
        while above is not None:
            if self.is_human(above):
                return self.parent(above)
            above = self.parent(above)
        return row

    def live_mark(self, message_id: str | None) -> Mark | None:
        rows = [row for row in self._by_id.get(message_id or "", ()) if row in self.live]
        return self._nodes[rows[-1]].mark if rows else None

    def abandoned_with(self, key: int) -> list[int]:
        return [row for row in self._by_key.get(key, ()) if row in self.abandoned]

    def add(self, row: int, parent: int | None, mark: Mark, formerly: Collection[int] = ()) -> None:
        """Add a live row."""
        depth = 0 if parent is None else self._nodes[parent].depth + 1
        self._nodes[row] = _Node(parent, mark, depth, self.turn(parent) + mark.human, formerly)
        self._children.setdefault(parent, []).append(row)
        for key in (mark.key, *formerly):
            self._by_key[key].append(row)
        if mark.id is not None:
            self._by_id[mark.id].append(row)
        self.live.add(row)
        self.leaves.add(row)
        self.leaves.discard(parent)

    def set_abandoned(self, rows: Iterable[int]) -> None:
        """Make these rows the abandoned ones, and all the others live."""
        abandoned = {row for row in rows if row in self._nodes}
        if abandoned != self.abandoned:
            self.abandoned, self.live = abandoned, self._nodes.keys() - abandoned
            self.leaves = self.live.difference(self._nodes[row].parent for row in self.live)

    def place(self, marks: Sequence[Mark]) -> Placement:
        """Find the messages in the tree, changing nothing."""
        last_human = next((i for i in reversed(range(len(marks))) if marks[i].human), len(marks) - 1)
        if match := self._best(marks, last_human):
            if len(match.rows) == 1 and (window := self._after_opening(match, marks, last_human)):
                return Placement([*match.rows, *window], window[-1])
            return Placement([*match.rows], match.rows[-1])
        if marks[0].id in self._by_id:  # a known message with other content: an edit
            edited = max(self._by_id[str(marks[0].id)], key=self.live.__contains__)
            return Placement([], self._nodes[edited].parent)
        return self._after_unknown_start(marks, last_human) or Placement([], self.tip)

    def _best(self, marks: Sequence[Mark], last_human: int) -> _Match | None:
        """Return the most convincing run of rows that starts with the first message."""
        first = marks[0]
        starts = [row for row in self._by_id.get(first.id or "", ()) if self.has_key(row, first.key)]
        if not starts:
            starts = self._by_key.get(first.key, [])
        if len(starts) > 1 and starts[0] in self.live_children(None):  # the whole history again: nothing can beat it
            whole = self._walk(starts[0], marks, last_human)
            if not whole.lost_rows:
                return whole
        matches = (self._walk(start, marks, last_human) for start in reversed(starts))
        credible = (match for match in matches if self._credible(match, marks, last_human))
        return max(credible, key=lambda match: match.rank, default=None)

    def _walk(self, start: int, marks: Sequence[Mark], last_human: int) -> _Match:
        rows, confirmed = [], 0
        nodes = self._nodes
        row: int | None = None
        for key, message_id, _, _ in marks:
            row = start if row is None else self.child(row, key, message_id)
            if row is None:
                break
            rows.append(row)
            if message_id is not None and message_id == nodes[row].mark.id:
                confirmed += 1
        path = self.abandoned_path(rows[-1])
        fork = self.parent(path[0]) if path else rows[-1]
        lost_turns = max(self.turn(self.tip) - self.turn(fork), 0)
        lost_rows = max(self._depth(self.tip) - self._depth(fork), len(self.live_children(fork)))
        return _Match(rows, confirmed, min(len(rows), last_human + 1), lost_turns, lost_rows)

    def _credible(self, match: _Match, marks: Sequence[Mark], last_human: int) -> bool:
        """Return whether the match is believable. One equal text may be chance: people say "yes" more than once."""
        if match.confirmed or match.evidence > 1:
            return True
        node = self._nodes[match.rows[0]]
        if node.parent is None and last_human > 0:  # a history that agrees with the log on its opening
            return True
        said_again = None not in (marks[0].id, node.mark.id) and match.lost_rows  # answered, under another id
        return match.rows[0] in self.live and not match.lost_turns and not said_again

    def _after_opening(self, opening: _Match, marks: Sequence[Mark], last_human: int) -> list[int] | None:
        """Return the rows of a window that was trimmed behind the conversation's first message, which it keeps."""
        if len(marks) < 2 or self._nodes[opening.rows[0]].parent is not None:
            return None
        window = self._continuation(marks[1:], max(last_human - 1, 0))
        return window.rows if window and self._nodes[window.rows[0]].depth > 2 else None

    def _after_unknown_start(self, marks: Sequence[Mark], last_human: int) -> Placement | None:
        """Place new messages that come ahead of known ones: a summary, or a history with a new beginning."""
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
        """Return a match that ids confirm, or that reaches the newest turn."""
        match = self._best(marks, last_human)
        return match if match and (match.confirmed or not match.lost_turns) else None

    def _depth(self, row: int | None) -> int:
        return -1 if row is None else self._nodes[row].depth
