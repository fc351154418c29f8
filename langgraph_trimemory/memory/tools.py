"""`memory.tools()`: searching, saving and forgetting, for an agent to do by itself.

The user and the scope come from the run. No argument that a model writes can name another's.
If the model was called with `on_error="continue"`, a memory that fails is an error for it to read, not to raise.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import wraps
from inspect import getdoc
from itertools import takewhile
from typing import Annotated, Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.prebuilt import ToolRuntime

from langgraph_trimemory.asynchronous import to_thread
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control import tool_calls
from langgraph_trimemory.memory.control.contributions import find_contribution
from langgraph_trimemory.memory.control.deletion import remove_by_id
from langgraph_trimemory.memory.control.receipt import leave_no_trace
from langgraph_trimemory.memory.control.removal import Removal
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.derived.notes.twins import twin_of
from langgraph_trimemory.memory.derived.reading import Whose
from langgraph_trimemory.memory.identity import Space, is_incognito, named_space, optional_identifier, setting
from langgraph_trimemory.memory.log.criteria import Criteria
from langgraph_trimemory.memory.log.documents import cited
from langgraph_trimemory.memory.log.messages import LogEntry, row_id
from langgraph_trimemory.memory.log.own_tools import FORGOTTEN, FOUND, NAMES, is_own_result
from langgraph_trimemory.memory.log.states import MESSAGES, messages_in
from langgraph_trimemory.memory.log.tombstones import Reason
from langgraph_trimemory.memory.notes import checked_text
from langgraph_trimemory.memory.outages import Attempts, Tolerance
from langgraph_trimemory.memory.recall.quotes import GAP
from langgraph_trimemory.memory.recall.search import check_query, hits, near_notes, rank, read_filters
from langgraph_trimemory.memory.relevance import relevance
from langgraph_trimemory.text.credentials import find_credentials, masked
from langgraph_trimemory.text.keywords import content_words
from langgraph_trimemory.text.pieces import piece_spans

_HITS, _NOTES = 6, 4
_LONGEST_RESULT = 600  # characters of one message

_RECENT = 50  # messages, among which a request to forget is looked for
_ASKS_TO_FORGET = re.compile(r"(?<!n't )(?<!not )(?<!never )\b(forget|delete|erase)\b", re.IGNORECASE)

_UNAVAILABLE = (
    "The memory is unavailable, so this may not have been done. Do not try again now. "
    "Go on without it, and tell the user if it matters to them."
)

_NO_RUNTIME: Any = None  # outside a graph. A tool's schema hides the argument only if it has the plain type


class _Call(NamedTuple):
    """Who calls a tool, and from where."""

    user_id: str
    owner: str  # the space of a shared thread, and otherwise the user
    spaces: Sequence[Space]  # that a private thread searches as well
    scope: str | None
    thread_id: str | None
    id: str | None
    turn: Sequence[BaseMessage]  # from the user's newest message on. Empty outside a graph

    @property
    def member(self) -> str | None:
        """The user, if the thread is shared."""
        return None if self.owner == self.user_id else self.user_id


def memory_tools(backend: Backend) -> list[BaseTool]:
    def search_memory(
        query: Annotated[str, "What to look for, as a question or in a few words."],
        config: RunnableConfig,
        since: Annotated[str | None, "The first day to search, such as 2026-03-01."] = None,
        until: Annotated[str | None, "The last day to search."] = None,
        runtime: ToolRuntime[Any, Any] = _NO_RUNTIME,
    ) -> str:
        """Search this user's earlier conversations, saved notes and documents, and the results of earlier tool calls.

        Each result has an id, a date and its author.
        """
        return _attempt(backend, config, runtime, lambda call: _search(backend, call, query, since, until))

    def save_memory(
        text: Annotated[str, "One sentence that will make sense by itself later."],
        config: RunnableConfig,
        runtime: ToolRuntime[Any, Any] = _NO_RUNTIME,
    ) -> str:
        """Keep a note about this user for later conversations.

        What the user says is remembered anyway, so save only what you worked out, or are asked to keep.
        """
        return _attempt(backend, config, runtime, lambda call: _save(backend, call, text))

    def forget_memory(
        id: Annotated[str, "The id of one result of search_memory."],
        config: RunnableConfig,
        runtime: ToolRuntime[Any, Any] = _NO_RUNTIME,
    ) -> str:
        """Delete one message or note for good. Use it only when the user asks you to forget something.

        Search first, and call this for each result that holds what is to be forgotten.
        """
        return _attempt(backend, config, runtime, lambda call: _forget(backend, call, id))

    return [_tool(search_memory), _tool(save_memory), _tool(forget_memory)]


def _tool(function: Callable[..., str]) -> BaseTool:
    @wraps(function)
    async def twin(*args: Any, **kwargs: Any) -> str:
        return await to_thread(function, *args, **kwargs)

    return StructuredTool.from_function(function, twin, description=getdoc(function), handle_tool_error=True)


def _attempt(
    backend: Backend, config: RunnableConfig, runtime: ToolRuntime[Any, Any] | None, work: Callable[[_Call], str]
) -> str:
    """Return the work's result, or tell the model of an outage that its turn would have outlived."""
    turn = _current_turn(runtime.state) if runtime else []
    replies = [message for message in turn if isinstance(message, AIMessage)]
    tolerance = Tolerance.of_reply(replies[-1]) if replies else Tolerance()

    def step() -> str:
        call = _read_call(backend, config, runtime.tool_call_id if runtime else None, turn)
        try:
            return work(call)
        except InvalidInputError as error:  # a fault in the model's arguments goes back to the model
            raise ToolException(str(error)) from error

    result = Attempts(tolerance).run(step)
    if result is None:
        raise ToolException(_UNAVAILABLE)
    return result


def _read_call(backend: Backend, config: RunnableConfig, call_id: str | None, turn: Sequence[BaseMessage]) -> _Call:
    """Return the call, or raise if the application is at fault.

    The context is read through the config, since outside a `ToolNode` a model could fill `runtime` itself.
    """
    if (user_id := backend.authentication.user_of(config)) is None:
        raise InvalidInputError("The memory's tools need a user_id, in `configurable` or in the runtime context.")
    if is_incognito(config):
        raise ToolException("This conversation is incognito, so memory is neither read nor changed.")
    thread_id = optional_identifier(config.get("configurable", {}).get("thread_id"), "thread_id")
    owner, spaces = backend.owners.audience(user_id, thread_id, named_space(config))
    scope = optional_identifier(setting("memory_scope", config), "memory_scope")
    if thread_id:
        backend.owners.share(thread_id, user_id, named_space(config))
    return _Call(user_id, owner or user_id, spaces, scope, thread_id, call_id, turn)


def _search(backend: Backend, call: _Call, query: str, since: str | None, until: str | None) -> str:
    check_query(query)
    filters = read_filters(None, since or None, until or None)
    found: dict[str, tuple[datetime | None, str, str]] = {}
    spaces: set[Space | None] = set()
    if call.spaces or backend.log.has_messages(call.owner) or backend.notes.stored(call.owner):
        whose = Whose(call.owner, None, call.scope)
        ranking = rank(backend.stores, backend.engine.retriever, whose, query, filters, call.spaces)
        request = call.turn[0].text if call.turn else ""
        messages = [hit for hit in hits(ranking, _HITS + 1, _LONGEST_RESULT) if hit.text != request][:_HITS]
        for note in near_notes(ranking, query, filters):
            is_repeat = note.text in (hit.text for hit in messages) or (note.message and note.text in request)
            if len(found) < _NOTES and not is_repeat:
                author = _author(f"{note.author} (note)", note.member, note.space)
                found[note.id] = (note.created_at, author, _matching_part(backend, note.text, query))
                spaces.add(note.space)
        for hit in messages:
            space = Space(hit.space) if hit.space else None
            if hit.title is None:
                author = _author(hit.role, hit.member, space)
            else:
                author = _author(cited(hit.title, hit.page, hit.member), None, space)
            found[hit.id] = (hit.created_at, author, hit.text)
            spaces.add(space)
    _register(backend, call, [*found, *(space for space in call.spaces if space in spaces)])
    if not found:
        return f"{FOUND}\nNothing bears on that."
    lines = [FOUND]
    for id_, (created_at, author, text) in found.items():
        lines.append(_line(id_, created_at, author, masked(text) if backend.masks_secrets else text))
    return "\n".join(lines)


def _author(role: str, member: str | None, space: Space | None) -> str:
    """Return who a result is from, with the member and the space if it is a space's."""
    author = f"{role} {member}" if member else role
    return f"{author} in {space.name}" if space else author


def _matching_part(backend: Backend, text: str, query: str) -> str:
    """Return a short note whole, and of a long one, the piece that bears most on the query."""
    if len(text) <= _LONGEST_RESULT:
        return text
    spans = piece_spans(text)
    scores = relevance(query, [text[start:stop] for start, stop in spans], backend.engine.encoder)
    start, stop = spans[scores.index(max(scores))]
    before, after = (f"{GAP} " if start else ""), (f" {GAP}" if stop < len(text) else "")
    return f"{before}{text[start:stop].strip()}{after}"


def _save(backend: Backend, call: _Call, text: str) -> str:
    """Save the text, always as a fact: an instruction could be one that a web page gave the model."""
    note = Noted(checked_text(text), "fact", "", 1.0, values.now(), scope=call.scope, author="assistant")
    note = replace(note, member=call.member)
    if backend.masks_secrets and find_credentials(note.text):
        raise InvalidInputError("Nothing was saved: a note may not hold a key, a token or a password. Leave it out.")
    stored = backend.notes.stored(call.owner)
    own = [each for each in stored if (each.author, each.scope, each.member) == ("assistant", call.scope, call.member)]
    if own and (twin := twin_of(note, own, backend.engine.retriever)) and twin.text != note.text:
        with backend.owners.writing(call.owner) as tx:
            backend.notes.tables.replace(tx, replace(note, number=twin.number))
        _register(backend, call, [twin.id])
        before = json.dumps(twin.text, ensure_ascii=False)
        return f"Updated {twin.id}, which said {before}. If that is another fact, save both in one note."
    saved = backend.notes.add(call.owner, note)
    _register(backend, call, [saved.id])
    return f"Saved as {saved.id}."


def _forget(backend: Backend, call: _Call, id_: str) -> str:
    """Delete the message or the note. The request goes too, since it names the very thing."""
    owner, id_ = find_contribution(backend, call.user_id, id_.strip()) or (call.user_id, id_.strip())
    if call.member and owner != call.owner:
        raise InvalidInputError("In a shared conversation, a member can forget only what they have said in its space.")
    with backend.remover.removing(owner) as removal:
        deleted = remove_by_id(backend, removal, owner, id_, lambda scope: scope in (None, call.scope))
        if call.thread_id and call.turn and owner == call.owner:
            for entry in deleted:
                _remove_echoes(backend, removal, entry, call.turn[0].text)
            if backend.owners.claim(call.thread_id, call.owner):
                requests = _logged_requests(backend, call.thread_id, call.member, removal.deleted_words)
                removal.remove(call.thread_id, Criteria(Reason.REPEATED, requests, _about_memory(call.turn)))
    leave_no_trace(backend, removal)
    return f"{FORGOTTEN} Tell the user so, without repeating what it was."


def _about_memory(turn: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Return the turn, less its calls of the application's tools and their results."""
    chosen = []
    for message in turn:
        calls = message.tool_calls if isinstance(message, AIMessage) else []
        is_spoken = message.text and not isinstance(message, ToolMessage)
        if is_spoken or is_own_result(message) or any(call["name"] in NAMES for call in calls):
            chosen.append(message)
    return chosen


def _logged_requests(backend: Backend, thread_id: str, member: str | None, subject: set[str]) -> set[int]:
    """Return the rows of a request that the user has only now confirmed, or that was passed to a sub-agent."""
    recent = [entry for entry in backend.log.latest(thread_id, _RECENT) if entry.standing.member == member]
    turns = [at for at, entry in enumerate(recent) if isinstance(entry.message, HumanMessage)]
    rows, is_request = set(), False
    for entry in recent[min(turns[-2:], default=0) :]:
        message = entry.message
        names_it = not subject.isdisjoint(content_words(message.text))
        if isinstance(message, HumanMessage):
            is_request = names_it and bool(_ASKS_TO_FORGET.search(message.text))
        if is_request and names_it and not isinstance(message, ToolMessage):  # an answer may repeat it
            rows.add(entry.id)
    return rows


def _remove_echoes(backend: Backend, removal: Removal, deleted: LogEntry, request: str) -> None:
    """Remove the answers to a message, where they have the words by which the user asked to forget it."""
    words = set(content_words(request)) & set(content_words(deleted.message.text))
    later = (entry for entry in backend.log.entries(deleted.session_id) if entry.id > deleted.id)
    answers = takewhile(lambda entry: not isinstance(entry.message, HumanMessage), later)
    echoes = {
        entry.id
        for entry in answers
        if isinstance(entry.message, AIMessage) and words <= set(content_words(entry.message.text))
    }
    if words and echoes:
        removal.remove(deleted.session_id, Criteria(Reason.DELETED, echoes))


def _register(backend: Backend, call: _Call, ids: list[str]) -> None:
    """Record that the call repeats these, and maybe the user's request, so that it goes when one of them does."""
    if call.thread_id and call.id:
        with backend.owners.writing_thread(call.thread_id, call.user_id) as thread:
            request = [row_id(row) for row in backend.log.find(thread.id, call.turn)[:1] if row]
            tool_calls.add(thread.tx, call.owner, thread.id, call.id, [*ids, *request])


def _current_turn(state: object) -> list[BaseMessage]:
    held = state.get(MESSAGES) if isinstance(state, dict) else getattr(state, MESSAGES, state)
    messages = messages_in(held)
    starts = [index for index, message in enumerate(messages) if isinstance(message, HumanMessage)]
    return messages[starts[-1] :] if starts else []


def _line(id_: str, created_at: datetime | None, author: str, text: str) -> str:
    """Return one result as JSON, so that no text can pass for another result."""
    day = created_at and created_at.date().isoformat()
    return json.dumps({"id": id_, "date": day, "from": author, "text": text}, ensure_ascii=False)
