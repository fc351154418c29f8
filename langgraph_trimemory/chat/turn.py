"""One turn, from the caller's messages to the logged reply. The wrapper and the middleware are thin layers on it.

read the call -> take its messages into the log -> recall, and build the prompt -> (the model) -> record the reply
"""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any, TypeGuard

from langchain_core.callbacks import CallbackManagerForChainRun
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import default_tool_parser
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config, patch_config, set_config_context
from langchain_core.tracers import LangChainTracer

from langgraph_trimemory.asynchronous import in_thread, to_thread
from langgraph_trimemory.chat.call import Call, read_call
from langgraph_trimemory.chat.caller import Caller
from langgraph_trimemory.chat.intake import Intake, last_known, look_ahead, take_in
from langgraph_trimemory.chat.prompt.builder import Prompt, PromptBuilder, PromptRequest
from langgraph_trimemory.chat.prompt.recalling import REPORT
from langgraph_trimemory.chat.prompt.record import RECORD
from langgraph_trimemory.compat.run_end import Ending, loop_of, on_end
from langgraph_trimemory.errors import InvalidInputError, TriMemoryError
from langgraph_trimemory.memory import ErasedError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.notes.note import note_id
from langgraph_trimemory.memory.log.incognito import incognito_turns
from langgraph_trimemory.memory.log.limits import UNRECALLED
from langgraph_trimemory.memory.log.messages import row_id
from langgraph_trimemory.memory.log.missed import MissedTurn
from langgraph_trimemory.memory.log.own_tools import has_forgotten
from langgraph_trimemory.memory.log.states import messages_in
from langgraph_trimemory.memory.outages import Attempts, Tolerance
from langgraph_trimemory.memory.owners import ErasureGuard
from langgraph_trimemory.memory.recall.conversation import UNLOGGED
from langgraph_trimemory.telemetry import TurnMeter

Reply = BaseMessage | Mapping[str, Any] | str


@dataclass(frozen=True)
class TurnSettings:
    """What all the turns of one wrapper or middleware share."""

    builder: PromptBuilder
    record: bool
    tolerance: Tolerance
    least_cached: int = 0  # the tokens of the shortest prompt that the model's provider caches


class Turn:
    """A prompt that is ready to send. Either `record` or `fail` ends it.

    `messages` is the prompt. `config` is for a LangChain model, so that its run joins the turn's trace.
    """

    def __init__(self, prompt: Prompt, intake: Intake, recorder: "_Recorder") -> None:
        self.messages: list[BaseMessage] = prompt.messages
        self.config: RunnableConfig = recorder.config
        self._prompt, self._intake, self._recorder = prompt, intake, recorder

    @property
    def metadata(self) -> dict[str, Any]:
        """What `record` puts in the reply's `response_metadata`: the report, and how the prompt was made."""
        call, report = self._recorder.call, self._prompt.report
        if cause := self._recorder.attempts.cause:
            report = {**report, "degraded": cause}
        is_incognito = call.is_incognito or self._intake.is_withheld
        known = {"run": call.agent_run, "others": call.others, "incognito": is_incognito}
        metadata: dict[str, Any] = {REPORT: report, RECORD: self._prompt.record.model_copy(update=known).dump()}
        metadata |= self._recorder.attempts.tolerance.metadata()
        turn = takewhile(lambda message: not isinstance(message, HumanMessage), reversed(self._intake.messages))
        if any(map(has_forgotten, turn)):  # "I have forgotten that you have diabetes" must not be recalled
            metadata[UNRECALLED] = True
        return metadata

    def record(self, reply: Reply, *following: BaseMessage) -> BaseMessage:
        """Log the model's reply, and return it as a LangChain message with `metadata` on it.

        The reply is a message, its text, or a dict in OpenAI's format. Any messages that came with it follow it.
        """
        replies = [_as_message(reply), *following]
        self._stamp(replies)
        with self._recorder.meter.stage("record"):
            self._recorder.log_replies(self._intake, replies, _quoted(self._prompt))
        if self._recorder.attempts.cause:  # which may be news
            self._stamp(replies)
        self._recorder.end_trace({"messages": replies, REPORT: self._prompt.report})
        return replies[0]

    def fail(self, error: BaseException) -> None:
        """Keep the model's error among the thread's failed runs. The caller goes on to raise or handle it."""
        if not isinstance(error, BaseException):
            raise InvalidInputError(f"error must be an exception, not a {type(error).__name__}.")
        self._recorder.log_error(self._intake, error)

    arecord = in_thread(record)
    afail = in_thread(fail)

    def _stamp(self, replies: Sequence[BaseMessage]) -> None:
        for reply in replies:
            if isinstance(reply, AIMessage):
                reply.response_metadata = {**reply.response_metadata, **self.metadata}


class _Recorder:
    """Writes how a turn ended: to the log, or else among the missed turns, and to its trace."""

    def __init__(
        self, backend: Backend | None, call: Call, attempts: Attempts, trace: CallbackManagerForChainRun | None
    ) -> None:
        self.call, self.attempts = call, attempts
        self.config = patch_config(call.config, callbacks=trace.get_child()) if trace else call.config
        self.has_missed_intake = False
        self.guard: ErasureGuard | None = None  # the user as last seen before the model was called
        self.meter = TurnMeter()
        self._backend, self._trace = backend, trace

    def log_replies(self, intake: Intake, replies: Sequence[BaseMessage], quoted: Sequence[str]) -> None:
        if self._backend is None or self.call.is_side_call:
            return
        write = partial(_write_replies, self._backend, self.call, intake, replies, quoted)
        if self.has_missed_intake or not self.attempts.run(write):
            self._keep_for_later(self._backend, intake, replies)

    def log_error(self, intake: Intake, error: BaseException) -> None:
        backend, call = self._backend, self.call
        if backend and self.has_missed_intake and not call.is_side_call:
            self._keep_for_later(backend, intake, [])
        elif backend and call.is_logged and call.caller.thread_id:
            with suppress(TriMemoryError):  # the model's error is the one to raise
                self.attempts.run(partial(_write_error, backend, call, call.caller.thread_id, intake, error))
        self.meter.end(self.attempts.error_type, error)
        if self._trace:
            self._trace.on_chain_error(error)

    def end_trace(self, outputs: dict[str, Any]) -> None:
        self.meter.end(self.attempts.error_type)
        if self._trace:
            self._trace.on_chain_end(outputs)

    def _keep_for_later(self, backend: Backend, intake: Intake, replies: Sequence[BaseMessage]) -> None:
        user_id, thread_id, _, scope, space = self.call.caller
        messages = list(intake.messages)
        is_incognito = intake.is_withheld or len(messages) - 1 in incognito_turns(messages)
        if not is_incognito:
            messages = _newest_turn(messages)

        def keep(answers: Sequence[BaseMessage]) -> None:
            whole = [*messages, *answers]
            backend.missed.add(
                MissedTurn(user_id, thread_id, scope, whole, is_incognito, space, self.call.began, self.guard)
            )

        def keep_as_shown(ending: Ending) -> None:
            if shown := _closing_reply(ending, replies[0]):
                keep(shown)

        if is_incognito or (thread_id is not None and not self.call.agent_run):
            keep(replies)
        elif thread_id is not None:
            keep([])
            if replies and (loop := loop_of(self.call.config)):
                on_end(loop, keep_as_shown)  # until then, other middleware may redact the reply


def _newest_turn(messages: list[BaseMessage]) -> list[BaseMessage]:
    """Return the user's newest message, those that they sent along with it, and all that follows."""
    start = max((index for index, message in enumerate(messages) if isinstance(message, HumanMessage)), default=0)
    while start > 0 and isinstance(messages[start - 1], HumanMessage):
        start -= 1
    return messages[start:]


def _closing_reply(ending: Ending, reply: BaseMessage) -> list[BaseMessage]:
    """Return the reply as the run's state has it, and its tools' results, or nothing unless these completed the run."""
    state = messages_in(ending.messages) if ending.is_complete else []
    start = max((index for index, message in enumerate(state) if not isinstance(message, ToolMessage)), default=0)
    return state[start:] if state and state[start].id == reply.id else []


def start_turn(
    settings: TurnSettings,
    messages: Sequence[BaseMessage],
    config: RunnableConfig,
    schemas: str,
    context: object = None,
) -> Turn:
    """Log the messages and build their prompt. `schemas` spells out the call's tools and its output format."""
    backend, attempts = settings.builder.backend, Attempts(settings.tolerance)
    call = read_call(messages, config, context, backend, record=settings.record)
    recorder = _Recorder(backend, call, attempts, _start_trace(config, messages))
    intake = Intake.unlogged(call.messages)
    try:
        if backend:
            with recorder.meter.stage("log"), set_config_context(recorder.config) as inside:
                taken = inside.run(_take_in, backend, call, attempts)
            recorder.has_missed_intake = taken is None
            recorder.guard = backend.missed.last_guard(call.caller.user_id)
            intake = taken or last_known(backend, call)
        with recorder.meter.stage("prompt"):
            prompt = _build_prompt(settings, call, intake, recorder, schemas)
    except Exception as error:
        recorder.log_error(intake, error)
        raise
    recorder.meter.prompt_is_ready(prompt.report["tokens_saved"])
    return Turn(prompt, intake, recorder)


@contextmanager
def failing(turn: Turn) -> Iterator[None]:
    """Fail the turn with whatever the block raises."""
    try:
        yield
    except BaseException as error:
        turn.fail(error)
        raise


@asynccontextmanager
async def afailing(turn: Turn) -> AsyncIterator[None]:
    try:
        yield
    except BaseException as error:
        await to_thread(turn.fail, error)
        raise


def end_turn(turn: Turn, reply: object) -> None:
    """Record what a runnable gave if it is a reply. One that is no chat model may give anything."""
    if _is_reply(reply):
        turn.record(reply)
    else:
        turn._recorder.end_trace({"messages": []})


def _take_in(backend: Backend, call: Call, attempts: Attempts) -> Intake | None:
    def step() -> Intake:
        if attempts.continues:
            look_ahead(backend, call)
        return take_in(backend, call, attempts.tolerance)

    return attempts.run(step)


def _build_prompt(settings: TurnSettings, call: Call, intake: Intake, recorder: _Recorder, schemas: str) -> Prompt:
    """Return the prompt with what it recalls, or if the memory fails, the history trimmed to the budget."""
    builder, caller = settings.builder, call.caller
    if call.is_incognito:
        builder, caller = builder.without_memory(), Caller(zone=caller.zone)
    is_unlogged = bool(intake.rows) and intake.rows[-1] is None
    is_withheld = intake.is_withheld or (is_unlogged and len(intake.rows) - 1 in incognito_turns(intake.messages))
    request = PromptRequest(
        intake.messages, intake.rows, recorder.config, caller, schemas, intake.new, settings.least_cached, is_withheld
    )
    prompt = None if recorder.has_missed_intake else recorder.attempts.run(partial(builder.build, request))
    return prompt or builder.trim(request)


def _quoted(prompt: Prompt) -> list[str]:
    """Return the ids of the logged messages and the notes that the prompt recalled."""
    keys = {quote.key for quote in prompt.recalled.relevant if quote.key < UNLOGGED}
    return [row_id(key) if key > 0 else note_id(-key) for key in sorted(keys)]


def _write_replies(
    backend: Backend, call: Call, intake: Intake, replies: Sequence[BaseMessage], quoted: Sequence[str]
) -> bool:
    user_id, thread_id, _, scope, _ = call.caller
    parent = next((row for row in reversed(intake.rows) if row is not None), None)
    if intake.is_withheld:
        backend.withheld.add(user_id, thread_id, replies)
    elif parent is not None:
        with suppress(ErasedError), intake.guard:
            logged = backend.log.reply(
                thread_id, parent, replies, user_id=user_id, run_id=call.run_id, scope=scope or "", quoted=quoted
            )
            if intake.review:
                intake.review.expect(logged)
    return True


def _write_error(backend: Backend, call: Call, thread_id: str, intake: Intake, error: BaseException) -> None:
    messages = backend.withheld.without(call.caller.user_id, thread_id, intake.messages)
    with intake.guard:
        backend.failures.record_once(thread_id, error, messages, call.caller.user_id, call.run_id)


def _is_reply(value: object) -> TypeGuard[BaseMessage]:
    """Return whether it is a message that a model may have written. One in the user's role would make their notes."""
    return isinstance(value, BaseMessage) and not isinstance(value, HumanMessage | SystemMessage)


def _as_message(reply: Reply) -> BaseMessage:
    if _is_reply(reply):
        return reply
    if isinstance(reply, str):
        return AIMessage(reply)
    if not isinstance(reply, Mapping) or reply.get("role") != "assistant":
        raise InvalidInputError(
            f"A reply is an AIMessage, its text, or a dict with the role 'assistant', not this {type(reply).__name__}. "
            "Of an SDK's object, pass its model_dump()."
        )
    content, given_calls = reply.get("content") or reply.get("refusal") or "", reply.get("tool_calls") or []
    with suppress(KeyError, TypeError, ValueError):
        calls, invalid_calls = default_tool_parser(given_calls)
        if len(calls) + len(invalid_calls) == len(given_calls):  # it skips what it does not know
            return AIMessage(content, id=reply.get("id"), tool_calls=calls, invalid_tool_calls=invalid_calls)
    raise InvalidInputError("The reply's content or tool_calls are not in OpenAI's format. Pass an AIMessage instead.")


def _start_trace(config: RunnableConfig, messages: Sequence[BaseMessage]) -> CallbackManagerForChainRun | None:
    """Outside a graph, the search and the model would otherwise be two traces."""
    manager = get_callback_manager_for_config(config)
    if manager.parent_run_id or not any(isinstance(each, LangChainTracer) for each in manager.handlers):
        return None
    name = config.get("run_name") or "TriMemoryChatModel"
    return manager.on_chain_start(None, {"messages": messages[-1:]}, config.get("run_id"), name=name)
