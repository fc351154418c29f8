"""What one call recalls: the background and the search, within the room that the window leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.chat.prompt import quoting
from langgraph_trimemory.chat.prompt.additions import Addition, Masking
from langgraph_trimemory.chat.prompt.background import Background, read_background
from langgraph_trimemory.chat.prompt.block import Section, memory_block
from langgraph_trimemory.chat.prompt.counting import count_text
from langgraph_trimemory.chat.prompt.history import History, Window
from langgraph_trimemory.chat.prompt.tracing import NO_SEARCH, traced_search
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.profile.blacklist import Blacklist
from langgraph_trimemory.memory.log.passages import ASSISTANT, local_day
from langgraph_trimemory.memory.recall.archive import has_other_threads
from langgraph_trimemory.memory.recall.conversation import UNLOGGED, Conversation
from langgraph_trimemory.memory.recall.logged_work import logged_work
from langgraph_trimemory.memory.recall.quotes import Quote
from langgraph_trimemory.memory.recall.ranking import Ranking
from langgraph_trimemory.memory.recall.recall import leaning, recall
from langgraph_trimemory.memory.recall.steps import Work
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.telemetry import inner_stage
from langgraph_trimemory.text.keywords import content_words

REPORT = "trimemory"  # the key in `response_metadata`

_BACKGROUND_SHARE, _BACKGROUND_TOKENS = 0.4, 1500  # the most that the profile, episodes and policies take of the room
_ASKED = 2000  # characters of a message that episodes and policies are looked up by


@dataclass(frozen=True)
class Recalled:
    """What a question has recalled, and how the search went."""

    addition: Addition = field(default_factory=Addition)
    relevant: Sequence[Quote] = ()  # all that was chosen, with what earlier turns of the prompt had quoted
    gate: dict[str, float] = field(default_factory=lambda: dict(NO_SEARCH))
    ranking: Ranking | None = None
    is_new: bool = True  # False in the later steps of a turn

    def report(self) -> dict[str, Any]:
        """Return the part of a reply's report that is about recall."""
        report: dict[str, Any] = {
            "gate": {path: round(weight, 4) for path, weight in self.gate.items()},
            "recalled": [quote.passage.id or f"#{quote.key - UNLOGGED}" for quote in self.relevant],
        }
        if self.ranking and self.ranking.failure:
            report["degraded"] = self.ranking.failure
        return report


class Recaller:
    """Recalls for one call, from its own messages and from the memory if there is one."""

    def __init__(
        self,
        backend: Backend | None,
        engine: Engine,
        history: History,
        conversation: Conversation,
        config: RunnableConfig,
    ) -> None:
        self.backend, self.conversation = backend, conversation
        self._engine, self._history, self._config = engine, history, config
        self.masking = Masking.of(backend, conversation)
        # A private thread's quotes call the user by their id where they spoke in a space.
        self.alias = conversation.member if conversation.spaces else None
        self._backgrounds: dict[int, Background] = {}

    @cached_property
    def log_has_more(self) -> bool:
        """Whether the database holds messages or notes that the call was not given."""
        if self.backend is None:
            return False
        conversation = self.conversation
        user_id, thread_id = conversation.user_id, conversation.thread_id
        if conversation.spaces or has_other_threads(self.backend.stores, self._engine, conversation):
            return True
        if thread_id and self.backend.log.is_longer_than(thread_id, len(set(conversation.rows) - {None})):
            return True
        return user_id is not None and self.backend.notes.has_written(user_id)

    @property
    def blacklist(self) -> Blacklist:
        """The topics that the reply to this question must not bring up."""
        background = self._background(self.conversation.question)
        return background.blacklist if background else Blacklist()

    def has_more_than(self, window: Window) -> bool:
        """Return whether there is anything to search beyond what the window shows."""
        return self.log_has_more or len(self._history.whole(window)) < len(self._history.spoken)

    def leaning(self) -> float:
        """Return how far the question leans on the turn before it, from 0 to 1."""
        return leaning(self._engine.retriever, self.conversation.passages[self.conversation.question])

    def logged_work(self, errors: Sequence[str]) -> list[Work]:
        """Return the work in the log in which these errors may have been fixed."""
        if self.backend is None or not (self.conversation.user_id or self.conversation.thread_id):
            return []
        return logged_work(self.backend.stores, self._engine, self.conversation, errors)

    def background_size(self, room: int) -> float:
        """Count the tokens that the question's background would take of this room."""
        sections = self.background(self.conversation.question, _background_room(room), [])
        return count_text(memory_block(sections), self._history.counter) + 1 if sections else 0

    def background(self, question: int, room: int, earlier: Sequence[Addition]) -> list[Section]:
        """Return the background of the message at this index, less what `earlier` turns of the prompt hold."""
        background = self._background(question)
        if background is None:
            return []
        held = {entry for addition in earlier for section in addition.background for entry in section.entries}
        sections = []
        for heading, entries in background.sections(room, self._history.counter):
            new = [entry for entry in entries if entry not in held]
            if new:
                sections.append(Section(heading, new))
        return sections

    def recall(self, window: Window, earlier: Sequence[Addition], room: float, reach: float) -> Recalled:
        """Choose the best `reach` tokens that there are, and add up to `room` of those that the prompt lacks."""
        conversation, counter = self.conversation, self._history.counter
        question = conversation.passages[conversation.question]
        today = local_day(question.created_at or values.now(), conversation.zone)
        allowed = _background_room(room - count_text(memory_block([]), counter))
        background = self.background(conversation.question, allowed, earlier)
        addition = Addition((), (), background, allowed, today, conversation.zone, (), self.masking, self.alias)
        if background:
            addition = replace(addition, sources=self._backgrounds[conversation.question].sources(background))
        if not self.has_more_than(window):
            return Recalled(self._within(addition, room))

        spent = 0.0
        for heading, entries in background:
            spent += sum(count_text(f"> {line}\n", counter) for line in (heading, *entries))
        shown = self._history.whole(window)
        held = [quote for each in earlier for quote in (*each.quotes, *each.wishes)]
        keys = set(map(conversation.key, shown))
        limits = quoting.Limits(room - spent - 1, reach - spent, counter, self.blacklist, conversation.zone, keys, held)
        with inner_stage("recall"), traced_search(self._config, question.text) as found:
            stores = self.backend.stores if self.backend else None
            ranking = recall(stores, self._engine.retriever, conversation, shown=shown)
            choice = quoting.choose(ranking, limits)
            addition = self._within(replace(addition, quotes=choice.quotes, wishes=choice.wishes), room)
            present = {quote.key for quote in (*held, *addition.quotes, *addition.wishes)}
            found.gate, found.quotes = ranking.gate, [quote for quote in choice.relevant if quote.key in present]
        return Recalled(addition, found.quotes, found.gate, ranking)

    def _within(self, addition: Addition, room: float) -> Addition:
        """Shorten the addition if the whole proves larger than the sum of its parts."""
        while addition.text and count_text(addition.text, self._history.counter) + 1 > room:
            addition = addition.shorter()
        return addition

    def _background(self, question: int) -> Background | None:
        """Read the background of the message at this index, once for each call."""
        if self.backend and question not in self._backgrounds and self.conversation.passages:
            then = replace(self.conversation, question=question)
            passages = [then.passages[index] for index in then.queries()]
            asked = [passage.text[:_ASKED] for passage in passages if passage.role != ASSISTANT] or [""]
            # A message with hardly a word of its own leans on the one before.
            subject = asked[0] if len(content_words(asked[0])) > 1 else " ".join(asked[:2])
            scope = self._config.get("configurable", {}).get("policy_scope")
            self._backgrounds[question] = read_background(self.backend, self._engine, then, asked[0], subject, scope)
        return self._backgrounds.get(question)


def _background_room(room: float) -> int:
    """Return the most tokens that the background may take of this room."""
    return int(max(min(_BACKGROUND_SHARE * room, _BACKGROUND_TOKENS), 0))
