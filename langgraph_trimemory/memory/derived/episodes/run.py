"""A run that used tools, read from the log and put into words. They state what happened, and ask for nothing."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import groupby
from operator import attrgetter

from langgraph_trimemory.memory.derived.episodes.episode import Episode
from langgraph_trimemory.memory.derived.episodes.outline import Outline, Step, calls_in
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.passages import Passage
from langgraph_trimemory.text.credentials import masked
from langgraph_trimemory.text.keywords import content_words

TOPIC = "tool use"
ID_PREFIX = "run:"

_REQUEST, _ARGUMENTS, _REPLY = 140, 64, 140  # characters that are shown
_WORD_OF_NAME = re.compile(r"[A-Z]?[^\W_A-Z]+")
_NAMED = 3  # arguments of one call that are shown
_STEPS = 8  # that are shown, the first and the last


@dataclass(frozen=True, eq=False)
class Run:
    """An outline, with the text of its requests and of its reply."""

    end: int  # the row that ended it
    outline: Outline
    thread_id: str
    scope: str | None
    created_at: datetime
    requests: Mapping[int, Passage]  # those that state its task, by row
    reply: str | None

    @cached_property
    def request(self) -> str:
        """The start of each message that states its task."""
        share = _REQUEST // min(len(self.requests), 2)
        return " / ".join(_clipped(passage.quotable_text, share) for passage in self.requests.values())

    @property
    def searched_text(self) -> str:
        """The words by which a search finds it."""
        tools = dict.fromkeys(step.tool.replace("_", " ") for step in self.outline.steps)
        return " ".join([self.request, *tools, _clipped(self.reply or "", _REPLY)])

    @cached_property
    def tool_words(self) -> frozenset[str]:
        """The content words in the names of its tools."""
        names = " ".join({step.tool for step in self.outline.steps})
        return frozenset(content_words(" ".join(_WORD_OF_NAME.findall(names))))

    @cached_property
    def working_steps(self) -> list[list[Step]]:
        """The steps that succeeded. Calls of one tool in a row are together."""
        succeeded = [step for step in self.outline.steps if not step.has_failed]
        return [list(group) for _, group in groupby(succeeded, attrgetter("tool"))]

    @cached_property
    def procedure(self) -> tuple[str, ...]:
        """The tools of its working steps, or none if it ended in a failure. Runs that share these took the same way."""
        if self.outline.steps[-1].has_failed:
            return ()
        return tuple(group[0].tool for group in self.working_steps)

    def episode(self, calls: Mapping[int, LogEntry]) -> Episode:
        """Return its episode. `calls` are the replies that made its calls, by row."""
        steps = [_spelled(step, calls) + (" failed" if step.has_failed else "") for step in self.outline.steps]
        summary = f'Asked: "{self.request}" Steps: {_chain(steps)}.'
        if self.reply:
            summary += f' Reply: "{_clipped(self.reply, _REPLY)}"'
        outcome = "failed" if self.outline.steps[-1].has_failed else "completed"
        return Episode.model_construct(
            id=f"{ID_PREFIX}{self.end}",
            topic=TOPIC,
            summary=summary,
            created_at=self.created_at.replace(tzinfo=self.created_at.tzinfo or UTC),
            outcome=outcome,
            thread=self.thread_id,
            scope=self.scope,
        )


def shared_steps(runs: Sequence[Run], calls: Mapping[int, LogEntry]) -> str:
    """Spell the procedure of these runs, with the arguments that all of them had. `calls` are those of the first."""
    steps = []
    for groups in zip(*(run.working_steps for run in runs), strict=True):
        digests = {tuple(step.digest for step in group) for group in groups}
        if len(digests) == 1:
            steps += [_spelled(step, calls) for step in groups[0]]
        else:
            steps.append(groups[0][0].tool)
    return _chain(steps)


def _spelled(step: Step, calls: Mapping[int, LogEntry]) -> str:
    """Return the step's tool with the start of its arguments, unless those have just been deleted."""
    made = calls_in(calls[step.call_row].message) if step.call_row in calls else []
    arguments = made[step.call_index].arguments if step.call_index < len(made) else {}
    texts = {}
    for name, value in sorted(arguments.items()):  # PostgreSQL does not keep their order
        texts[name] = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    if len(texts) <= 1:
        return f"{step.tool}({_clipped(''.join(texts.values()), _ARGUMENTS)})"
    named = [_clipped(f"{name}={text}", _ARGUMENTS // 2) for name, text in texts.items()]
    shown = named if len(named) <= _NAMED else [*named[:_NAMED], "…"]
    return f"{step.tool}({', '.join(shown)})"


def _chain(steps: list[str]) -> str:
    if len(steps) > _STEPS:
        first, last = steps[: _STEPS // 2], steps[1 - _STEPS // 2 :]
        steps = [*first, f"{len(steps) - len(first) - len(last)} more", *last]
    return " → ".join(steps)


def _clipped(text: str, length: int) -> str:
    """Return the start of the text. Credentials are masked first, since a part of one would not be known."""
    line = " ".join(masked(text, (0, 10 * length)).split())
    return line if len(line) <= length else f"{line[: length - 1].rstrip()}…"
