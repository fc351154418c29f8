"""Making the previous prompt again, from the records on its replies."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import tzinfo

from langchain_core.messages import BaseMessage

from langgraph_trimemory.chat.prompt.additions import Addition, look_up, quotes_of
from langgraph_trimemory.chat.prompt.history import History, Window
from langgraph_trimemory.chat.prompt.recalling import REPORT, Recalled, Recaller
from langgraph_trimemory.chat.prompt.record import RECORD, AdditionRecord, digest_of, record_of
from langgraph_trimemory.memory.log.passages import ASSISTANT, USER


@dataclass(frozen=True)
class Layout:
    """A prompt, short of its text."""

    window: Window
    additions: Mapping[int, Addition] = field(default_factory=dict)  # by the index of the user message
    given: int = 0  # how many messages its call had, if it is an earlier call's
    gate: dict[str, float] | None = None  # and what that call reported

    def texts(self, zone: tzinfo | None) -> dict[int, str]:
        return {index: addition.text(zone) for index, addition in self.additions.items()}

    def with_addition(self, index: int, addition: Addition) -> "Layout":
        return replace(self, additions={**self.additions, index: addition})

    def recalled(self, question: int | None) -> Recalled:
        """What was recalled for the question when its turn began."""
        addition = self.additions.get(-1 if question is None else question, Addition())
        recalled = Recalled(addition, [*addition.quotes, *addition.wishes], is_new=False)
        return replace(recalled, gate=self.gate) if self.gate else recalled


def previous_layout(history: History, recaller: Recaller, schemas: str) -> Layout | None:
    """That of the prompt which the last reply answered, if the very same text can be made again and may be sent."""
    replies = [index for index in history.spoken if history.passages[index].role == ASSISTANT]
    if not replies:
        return None
    last = _with_records(replies[-1:], history, recaller)[replies[-1]]
    record = record_of(last)
    if record is None or record.given != replies[-1]:
        return None
    window = Window.of(record.window, record.given)

    added: dict[int, AdditionRecord] = {}
    since = [index for index in replies if index >= window.length]
    for index, reply in _with_records(since, history, recaller).items():
        theirs, question = record_of(reply), history.turn_start_before(index)
        if theirs and theirs.added and question is not None:
            added[question] = theirs.added

    keys = {reference[0] for each in added.values() for reference in (*each.quotes, *each.wishes)}
    passages = look_up(keys, recaller.conversation, recaller.backend)
    additions: dict[int, Addition] = {}
    for index, each in added.items():
        background = recaller.background(index, each.background, list(additions.values())) if each.background else []
        quotes, wishes = quotes_of(each.quotes, passages), quotes_of(each.wishes, passages)
        additions[index] = Addition(quotes, wishes, background, each.background, each.today)

    layout = Layout(window, additions, record.given, _gate_of(last))
    prompt = history.render(window, record.given, layout.texts(recaller.conversation.zone))
    if digest_of(schemas, prompt) != record.digest or _holds_banned(layout, history, recaller):
        return None
    return layout


def last_quoted(history: History) -> int:
    """How many characters the call before this question quoted, at least."""
    record = record_of(history.messages[-2]) if len(history) > 1 else None
    if record is None or record.added is None:
        return 0
    return sum(reference[2] - reference[1] for reference in record.added.quotes)


def _with_records(indexes: list[int], history: History, recaller: Recaller) -> dict[int, BaseMessage]:
    """These replies. One that the caller has stripped of its metadata is taken from the log."""
    replies = {index: history.messages[index] for index in indexes}
    rows = recaller.conversation.rows
    bare = {row: index for index in indexes if (row := rows[index]) and RECORD not in replies[index].response_metadata}
    if recaller.backend and bare:
        replies |= {bare[entry.id]: entry.message for entry in recaller.backend.log.by_id(list(bare))}
    return replies


def _holds_banned(layout: Layout, history: History, recaller: Recaller) -> bool:
    """Whether the user has since asked not to hear about something that an earlier turn quoted."""
    if history.question is None or history.question < layout.given:
        return False
    quotes = [quote for addition in layout.additions.values() for quote in addition.quotes]
    blacklist = recaller.blacklist
    return not all(blacklist.allows(quote.text, own_words=quote.passage.role == USER) for quote in quotes)


def _gate_of(reply: BaseMessage) -> dict[str, float] | None:
    report = reply.response_metadata.get(REPORT)
    gate = report.get("gate") if isinstance(report, dict) else None
    is_sound = isinstance(gate, dict) and all(isinstance(weight, int | float) for weight in gate.values())
    return gate if is_sound else None
