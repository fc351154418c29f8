"""The support agent, as an application calls it."""

import logging
from collections.abc import Sequence
from contextvars import Context
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.chat import TriMemoryChatModel
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.keyed_lock import KeyedLock
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.control.snapshot import snapshot
from langgraph_trimemory.memory.identity import identifier, optional_identifier
from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.memory.values import build
from langgraph_trimemory.support.graph import build_graph
from langgraph_trimemory.support.ledger import Ledger, PendingCase
from langgraph_trimemory.support.record import CaseRecord, Decision
from langgraph_trimemory.support.replies import TOO_LONG, Replies, Reply, earlier_reply, reply_of
from langgraph_trimemory.support.routing import LONGEST_MESSAGE, Routing
from langgraph_trimemory.support.shop.interface import GuardedShop, Shop
from langgraph_trimemory.support.shop.local import LocalShop
from langgraph_trimemory.support.understanding.requests import UNCLEAR, Model
from langgraph_trimemory.support.workflows.case import Setting
from langgraph_trimemory.support.workflows.enquiries import ENQUIRIES
from langgraph_trimemory.support.workflows.invoice import INVOICE
from langgraph_trimemory.support.workflows.refund import REFUND
from langgraph_trimemory.support.workflows.steps import CASE, Steps
from langgraph_trimemory.support.workflows.terms import add_default_policy
from langgraph_trimemory.support.workflows.workflow import Catalogue, Workflow

logger = logging.getLogger(__name__)


class SupportAgent:
    """Handles refunds and invoices. Code makes every decision, and no model can move money.

    `workflows` are added to the built-in ones. `short_window` is the number of messages kept in a thread's state.
    A call to the shop that takes more than `shop_timeout` seconds counts as failed.
    """

    def __init__(
        self,
        memory: TriMemory,
        *,
        shop: Shop | None = None,
        model: BaseChatModel | None = None,
        workflows: Sequence[Workflow] = (),
        short_window: int = 12,
        shop_timeout: float = 30,
    ) -> None:
        self._backend = backend = backend_of(memory)
        if type(short_window) is not int or short_window < 1 or not shop_timeout > 0:
            raise InvalidInputError("short_window must be a whole number above 0, and shop_timeout above 0.")
        if shop is not None and (
            missing := [name for name in vars(Shop) if name[0] != "_" and not hasattr(shop, name)]
        ):
            raise InvalidInputError(f"The shop has no {', '.join(missing)}. It needs every method of `Shop`.")
        self.memory = memory
        self.shop = LocalShop(memory) if shop is None else shop
        add_default_policy(memory)
        self._ledger = Ledger(backend)
        self._catalogue = catalogue = Catalogue(memory, [REFUND, INVOICE, *ENQUIRIES, *workflows])
        self._locks = KeyedLock()

        engine = backend.engine_for(model.engine if isinstance(model, TriMemoryChatModel) else None)
        setting = Setting(memory, backend, engine, GuardedShop(self.shop, shop_timeout), self._ledger)
        answering, reading = _models(model, memory, catalogue)
        builder = build_graph(
            catalogue,
            Replies(setting, catalogue, answering, short_window),
            Routing(setting, catalogue, reading),
            # In a context of its own, or LangGraph would take the case's thread for a subgraph of the chat.
            Steps(setting, catalogue, lambda record: Context().run(self._run_case, record)),
        )
        self.graph = builder.compile(memory.checkpointer, store=memory.store, name="support_agent")

    def chat(self, text: str, *, user_id: str, thread_id: str, message_id: str | None = None) -> Reply:
        """Answer one message. Sent again with the same `message_id`, it gets the same reply and does nothing."""
        user, thread = identifier(user_id, "user_id"), identifier(thread_id, "thread_id")
        message_id = optional_identifier(message_id, "message_id")
        if not isinstance(text, str):
            raise InvalidInputError(f"text must be a string, not a {type(text).__name__}.")
        self._backend.owners.claim(thread, user)
        if len(text) > LONGEST_MESSAGE:
            return Reply(text=TOO_LONG, intent=UNCLEAR)
        with self._locks.of(thread):
            if message_id and (earlier := earlier_reply(self._backend, thread, message_id)):
                return reply_of(earlier)
            message = HumanMessage(text.encode(errors="replace").decode(), id=message_id)
            state = self.graph.invoke({"messages": [message]}, _config(user, thread), durability="sync")
        return reply_of(state["messages"][-1])

    def snapshot(self, user_id: str, thread_id: str) -> dict[str, Any]:
        """The four layers, as JSON: "short_term", "long_term", "episodic" and "procedural"."""
        return snapshot(self._backend, identifier(user_id, "user_id"), identifier(thread_id, "thread_id"))

    def pending(self) -> list[PendingCase]:
        """The cases that wait for a person, oldest first."""
        return self._ledger.pending()

    def resolve(self, case_id: str, *, approved: bool, by: str) -> str:
        """Decide a pending case. Returns its outcome, or "unfinished" if the shop failed; `retry` then ends it."""
        decision = build(Decision, approved=approved, by=by)
        self._catalogue.of(self._ledger.get(identifier(case_id, "case_id"))[1])
        status, record = self._ledger.decide(case_id, decision)
        return self._outcome(record, run=status != "done")

    def retry(self) -> dict[str, str]:
        """Take up each confirmed case that a crash or an outage cut short. Returns the outcomes by case id."""
        return {record.case_id: self._outcome(record, run=True) for record in self._ledger.cases("unfinished")}

    achat = in_thread(chat)
    asnapshot = in_thread(snapshot)
    apending = in_thread(pending)
    aresolve = in_thread(resolve)
    aretry = in_thread(retry)

    def _outcome(self, record: CaseRecord, *, run: bool) -> str:
        if run:
            self._run_case(record)
        status, record = self._ledger.get(record.case_id)
        return record.ending.outcome if status == "done" and record.ending else status

    def _run_case(self, record: CaseRecord) -> None:
        """Run the case on a thread of its own, until it waits or ends."""
        config = _config(record.user_id, f"case:{record.case_id}")
        config["configurable"][CASE] = record.case_id
        paused = self.graph.get_state(config).interrupts
        self.graph.invoke(Command(resume=True) if paused else {"messages": []}, config, durability="sync")


def _config(user_id: str, thread_id: str) -> RunnableConfig:
    ids = {"user_id": user_id, "thread_id": thread_id}
    return {"configurable": dict(ids), "metadata": dict(ids)}


def _models(
    model: BaseChatModel | None, memory: TriMemory, catalogue: Catalogue
) -> tuple[TriMemoryChatModel | None, Model | None]:
    """The model for open questions, behind the gate, and the model for intents. The graph does the logging."""
    if model is None:
        return None, None
    answering = model if isinstance(model, TriMemoryChatModel) else TriMemoryChatModel(model)
    answering = answering.model_copy(update={"memory": memory, "record": False})
    try:
        return answering, Model(answering.model_copy(update={"memory": None}), catalogue.by_intent)
    except (NotImplementedError, AttributeError):
        logger.warning("The model has no structured output, so messages are routed by the workflows' examples.")
        return answering, None
