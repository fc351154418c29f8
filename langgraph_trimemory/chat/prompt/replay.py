"""Making the previous prompt again, from the records on its replies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from langchain_core.messages import BaseMessage

from langgraph_trimemory.chat.prompt.additions import Addition, look_up, quotes_of
from langgraph_trimemory.chat.prompt.extracts import extracts_of
from langgraph_trimemory.chat.prompt.hints import Hint, hint_of, sources_of
from langgraph_trimemory.chat.prompt.history import History, Window
from langgraph_trimemory.chat.prompt.recalling import REPORT, Recalled, Recaller
from langgraph_trimemory.chat.prompt.record import RECORD, AdditionRecord, HintRecord, digest_of, record_of
from langgraph_trimemory.chat.prompt.tracing import NO_SEARCH
from langgraph_trimemory.memory.log.passages import ASSISTANT, USER
from langgraph_trimemory.memory.log.standing import is_logged
from langgraph_trimemory.memory.recall.quotes import Quote


@dataclass(frozen=True)
class Plan:
    """A prompt before it is rendered: a window on the history, and what is added to its messages."""

    window: Window
    additions: Mapping[int, Addition] = field(default_factory=dict)  # by the index of the user message
    recalled: Recalled = field(default_factory=Recalled)  # for the newest question
    given: int = 0  # how many messages its call had, if it is an earlier call's
    hints: Sequence[Hint] = ()

    def render(self, history: History, end: int) -> list[BaseMessage]:
        """Return the prompt for the first `end` messages of the history."""
        texts = {index: addition.text for index, addition in self.additions.items()}
        prompt = history.render(self.window, end, texts)
        if self.hints:
            spoken = [place for place, message in enumerate(prompt) if is_logged(message)]
            places = dict(zip(history.sent(self.window, end), spoken, strict=True))
            for hint in self.hints:
                if hint.record.at in places:
                    prompt[places[hint.record.at]] = hint.appended_to(prompt[places[hint.record.at]])
        return prompt

    @property
    def new_hints(self) -> list[Hint]:
        """The hints that no earlier reply has recorded for this window."""
        return [hint for hint in self.hints if hint.record.at >= self.given]

    def quotes(self) -> list[Quote]:
        """Return all that the prompt quotes from memory, masked where it is sent so."""
        quotes = [quote for hint in self.hints for quote in hint.quotes]
        for addition in self.additions.values():
            added = [*addition.quotes, *addition.wishes]
            quotes += addition.masking.quotes(added) if addition.masking else added
        return quotes

    def with_recalled(self, question: int, recalled: Recalled) -> "Plan":
        """Return this plan with what the message of this index has recalled."""
        return replace(self, additions={**self.additions, question: recalled.addition}, recalled=recalled)


def previous_plan(history: History, recaller: Recaller, schemas: str) -> Plan | None:
    """Return the plan of the prompt that the last reply answered, if the very same text can and may be sent again."""
    replies = [index for index in history.spoken if history.passages[index].role == ASSISTANT]
    if not replies:
        return None
    last = _with_records(replies[-1:], history, recaller)[replies[-1]]
    record = record_of(last)
    if record is None or record.given != replies[-1]:
        return None
    window = Window.from_record(record.window, record.given)
    since = _with_records([index for index in replies if index >= window.length], history, recaller)
    additions = _additions(since, history, recaller)

    # The later steps of a turn report what was recalled when it began.
    current = Addition() if history.question is None else additions.get(history.question, Addition())
    recalled = Recalled(current, [*current.quotes, *current.wishes], _gate_of(last), is_new=False)
    plan = Plan(window, additions, recalled, record.given, _hints(since, history, recaller))
    if digest_of(schemas, plan.render(history, record.given)) != record.digest:
        return None
    return None if _holds_banned(plan, history, recaller) or _holds_others_wishes(plan, recaller) else plan


def last_quoted(history: History) -> int:
    """Return how many characters the call before this question quoted, at least."""
    record = record_of(history.messages[-2]) if len(history) > 1 else None
    if record is None or record.added is None:
        return 0
    return sum(reference[2] - reference[1] for reference in record.added.quotes)


def _additions(replies: Mapping[int, BaseMessage], history: History, recaller: Recaller) -> dict[int, Addition]:
    """Make again what the prompts of these replies added, by the index of the user message."""
    records: dict[int, AdditionRecord] = {}
    for index, reply in replies.items():
        record, question = record_of(reply), history.turn_start_before(index)
        if record and record.added and question is not None:
            records[question] = record.added

    keys = {reference[0] for added in records.values() for reference in (*added.quotes, *added.wishes)}
    passages = look_up(keys, recaller.conversation, recaller.backend)
    additions: dict[int, Addition] = {}
    for index, added in records.items():
        background = []
        if added.background:
            background = recaller.background(index, added.background, list(additions.values()))
        quotes, wishes = quotes_of(added.quotes, passages), quotes_of(added.wishes, passages)
        zone, extracts = recaller.conversation.zone, extracts_of(added.extracts, history)
        additions[index] = Addition(
            quotes, wishes, background, added.background, added.today, zone, extracts, recaller.masking, recaller.alias
        )
    return additions


def _hints(replies: Mapping[int, BaseMessage], history: History, recaller: Recaller) -> list[Hint]:
    """Make again what the prompts of these replies appended to failed results."""
    records: list[HintRecord] = []
    for record in filter(None, map(record_of, replies.values())):
        records += record.hints
    keys = {key for hint in records for key in hint.keys}
    sources = sources_of(keys, history, recaller.conversation, recaller.backend)
    return list(filter(None, (hint_of(hint, sources, recaller.conversation.zone) for hint in records)))


def _with_records(indexes: list[int], history: History, recaller: Recaller) -> dict[int, BaseMessage]:
    """Return these replies by index. One that the caller has stripped of its metadata is taken from the log."""
    replies = {index: history.messages[index] for index in indexes}
    rows = recaller.conversation.rows
    bare = {row: index for index in indexes if (row := rows[index]) and RECORD not in replies[index].response_metadata}
    if recaller.backend and bare:
        replies |= {bare[entry.id]: entry.message for entry in recaller.backend.log.by_id(list(bare))}
    return replies


def _holds_banned(plan: Plan, history: History, recaller: Recaller) -> bool:
    """Return whether the user has since asked not to hear about something that an earlier turn quoted."""
    if history.question is None or history.question < plan.given:
        return False
    quotes: list[Quote] = [quote for hint in plan.hints for quote in hint.quotes]
    for addition in plan.additions.values():
        quotes += [*addition.quotes, *(extract.quote for extract in addition.extracts)]
    blacklist = recaller.blacklist
    return not all(blacklist.allows(quote.text, own_words=quote.passage.role == USER) for quote in quotes)


def _holds_others_wishes(plan: Plan, recaller: Recaller) -> bool:
    """Return whether an earlier turn of a shared thread lists what another member wishes for themselves."""
    members = {wish.passage.member for addition in plan.additions.values() for wish in addition.wishes}
    return bool(members - {None, recaller.conversation.member})


def _gate_of(reply: BaseMessage) -> dict[str, float]:
    """Return the gate that the reply reports, or that of no search if the caller has lost or spoilt it."""
    report = reply.response_metadata.get(REPORT)
    gate = report.get("gate") if isinstance(report, dict) else None
    if gate and isinstance(gate, dict) and all(isinstance(weight, int | float) for weight in gate.values()):
        return gate
    return dict(NO_SEARCH)
