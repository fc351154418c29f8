"""The support agent, as an application calls it."""

import logging
from collections.abc import Sequence
from contextvars import Context
from decimal import Decimal
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.chat import TriMemoryChatModel
from langgraph_trimemory.errors import InvalidInputError, TriMemoryError
from langgraph_trimemory.keyed_lock import KeyedLock
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.identity import identifier, optional_identifier
from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.memory.snapshot import snapshot
from langgraph_trimemory.support.answered import earlier_reply
from langgraph_trimemory.support.graph import build_graph
from langgraph_trimemory.support.ledger import Ledger
from langgraph_trimemory.support.payments import Payments
from langgraph_trimemory.support.record import LONGEST_MESSAGE, CaseRecord
from langgraph_trimemory.support.replies import TOO_LONG, Replies, Reply, reply_of
from langgraph_trimemory.support.review import PendingCase, Review
from langgraph_trimemory.support.routing import Routing
from langgraph_trimemory.support.shop.guarded import GuardedShop
from langgraph_trimemory.support.shop.interface import Shop
from langgraph_trimemory.support.shop.local import LocalShop, kind_of
from langgraph_trimemory.support.understanding.intents import Examples
from langgraph_trimemory.support.understanding.model import Model
from langgraph_trimemory.support.understanding.wishes import UNCLEAR
from langgraph_trimemory.support.workflows.addresses import ADDRESS_CHANGE
from langgraph_trimemory.support.workflows.case import Setting
from langgraph_trimemory.support.workflows.enquiries import ENQUIRIES
from langgraph_trimemory.support.workflows.human import EXCHANGE, HUMAN
from langgraph_trimemory.support.workflows.invoice import INVOICE
from langgraph_trimemory.support.workflows.orders import ORDER_CANCEL, ORDER_STATUS
from langgraph_trimemory.support.workflows.refund import REFUND
from langgraph_trimemory.support.workflows.returns import RETURN
from langgraph_trimemory.support.workflows.steps import CASE, Steps
from langgraph_trimemory.support.workflows.terms import add_default_policy, report_doubts
from langgraph_trimemory.support.workflows.workflow import Catalogue, Workflow

logger = logging.getLogger(__name__)

BUILT_IN = (REFUND, INVOICE, *ENQUIRIES, ORDER_STATUS, ORDER_CANCEL, RETURN, ADDRESS_CHANGE, EXCHANGE, HUMAN)


class SupportAgent:
    """Handles orders, returns, refunds and invoices. Code makes every decision, and no model can move money.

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
        report_doubts(memory)
        self._ledger, self._review = Ledger(backend), Review(memory)
        shop_kind = kind_of(self.shop, memory)
        if shop_kind == "own":
            self._ledger.assign_to_own_shop()
        self._catalogue = catalogue = Catalogue(memory, [*BUILT_IN, *workflows], shop_kind)
        self._locks = KeyedLock()

        engine = backend.engine_for(model.engine if isinstance(model, TriMemoryChatModel) else None)
        guarded = GuardedShop(self.shop, shop_timeout)
        setting = Setting(memory, backend, engine, guarded, self._ledger, Payments(backend))
        ours = {(workflow.intent or workflow.name, workflow.examples) for workflow in BUILT_IN}
        added = frozenset(intent for intent, each in catalogue.by_intent.items() if (intent, each.examples) not in ours)
        answering, reading = _models(model, memory, catalogue, added)
        builder = build_graph(
            catalogue,
            Replies(setting, catalogue, answering, short_window),
            Routing(setting, catalogue, Examples(catalogue.startable, added, engine), reading),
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
        self._backend.authentication.check(user)
        self._backend.owners.claim(thread, user)
        if len(text) > LONGEST_MESSAGE:
            return Reply(text=TOO_LONG, intent=UNCLEAR)
        with self._locks.of(thread):
            if message_id and (earlier := earlier_reply(self._backend, thread, message_id)):
                return reply_of(earlier)
            message = HumanMessage(text.encode(errors="replace").decode(), id=message_id)
            state = self.graph.invoke({"messages": [message]}, self._config(user, thread), durability="sync")
        return reply_of(state["messages"][-1])

    def snapshot(self, user_id: str, thread_id: str) -> dict[str, Any]:
        """The four layers, as JSON: "short_term", "long_term", "episodic" and "procedural"."""
        return snapshot(self._backend, identifier(user_id, "user_id"), identifier(thread_id, "thread_id"))

    def pending(self) -> list[PendingCase]:
        """Return the cases that wait for a person, and approved ones that are not paid yet, oldest first."""
        return self._review.pending()

    def resolve(
        self,
        case_id: str,
        *,
        approved: bool,
        by: str,
        note: str | None = None,
        amount: Decimal | int | str | None = None,
    ) -> str:
        """Decide a pending case. Returns its outcome, or "unfinished" if the shop failed; `retry` then ends it.

        `note` is for colleagues, and the customer never sees it. `amount` approves less than was asked for.
        """
        record = self._review.case(case_id)
        if not record.is_handed_over:
            self._catalogue.of(record)
        status, record = self._review.decide(case_id, approved, by, note, amount)
        return self._outcome(record, run=status != "done")

    def return_received(self, user_id: str, order_id: str) -> str:
        """Pay for the goods of the order's open returns, which have come back. A second call pays nothing more.

        Returns "refunded", "refund_pending", "waiting" if a person has to act, or "unfinished" if the shop failed.
        """
        user, order = identifier(user_id, "user_id"), identifier(order_id, "order_id")
        outcomes = []
        for record in self._ledger.receive(user, order):
            self._catalogue.of(record)
            outcomes.append(self._outcome(record, run=self._ledger.get(record.case_id)[0] == "unfinished"))
        if not outcomes:
            raise InvalidInputError(f"{user!r} has no open return for the order {order!r}, so nothing was paid.")
        return next((outcome for outcome in outcomes if outcome != "refunded"), "refunded")

    def write(self, case_id: str, text: str, *, by: str) -> None:
        """Write to the customer of a pending case. They get it with their next reply, or from `updates`."""
        self._review.write(case_id, text, by)

    def close(self, case_id: str, *, by: str, note: str | None = None) -> str:
        """End a conversation that was handed over, so that the agent answers in its thread again."""
        return self._review.close(case_id, by, note)

    def updates(self, user_id: str) -> list[str]:
        """What staff wrote and how cases ended, for an application to push. The next reply then leaves them out."""
        user = identifier(user_id, "user_id")
        if not self._ledger.has_word_for(user):
            return []
        with self._backend.owners.writing(user):
            return [*self._ledger.take(user, "unread"), *self._ledger.take(user, "notice")]

    def retry(self) -> dict[str, str]:
        """Take up each confirmed case that a crash or an outage cut short. Returns the outcomes by case id.

        A case that cannot be run is logged and stays "unfinished", and the others go on.
        """
        outcomes = {}
        for record in self._ledger.cases("unfinished"):
            try:
                self._catalogue.of(record)
                outcomes[record.case_id] = self._outcome(record, run=True)
            except Exception as error:
                cause = error if isinstance(error, TriMemoryError) else type(error).__name__  # may quote a customer
                logger.error("Case %s stays unfinished: %s", record.case_id, cause)
                outcomes[record.case_id] = "unfinished"
        return outcomes

    achat = in_thread(chat)
    asnapshot = in_thread(snapshot)
    apending = in_thread(pending)
    aresolve = in_thread(resolve)
    areturn_received = in_thread(return_received)
    awrite = in_thread(write)
    aclose = in_thread(close)
    aupdates = in_thread(updates)
    aretry = in_thread(retry)

    def _outcome(self, record: CaseRecord, *, run: bool) -> str:
        if run:
            self._run_case(record)
        status, record = self._ledger.get(record.case_id)
        return record.ending.outcome if status == "done" and record.ending else status

    def _run_case(self, record: CaseRecord) -> None:
        """Run the case on a thread of its own, until it waits or ends."""
        config = self._config(record.user_id, f"case:{record.case_id}")
        config["configurable"][CASE] = record.case_id
        paused = self.graph.get_state(config).interrupts
        self.graph.invoke(Command(resume=True) if paused else {"messages": []}, config, durability="sync")

    def _config(self, user_id: str, thread_id: str) -> RunnableConfig:
        configurable = {**self._backend.authentication.acting_as(user_id), "thread_id": thread_id}
        return {"configurable": configurable, "metadata": {"user_id": user_id, "thread_id": thread_id}}


def _models(
    model: BaseChatModel | None, memory: TriMemory, catalogue: Catalogue, added: frozenset[str]
) -> tuple[TriMemoryChatModel | None, Model | None]:
    """The model for open questions, behind the gate, and the model for intents. The graph does the logging."""
    if model is None:
        return None, None
    answering = model if isinstance(model, TriMemoryChatModel) else TriMemoryChatModel(model)
    answering = answering.model_copy(update={"memory": memory, "record": False})
    try:
        return answering, Model(answering.model_copy(update={"memory": None}), catalogue.startable, added)
    except (NotImplementedError, AttributeError):
        logger.warning("The model has no structured output, so messages are routed by the workflows' examples.")
        return answering, None
