"""The nodes that open and close a turn, and those that answer when no workflow does."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_NOSTREAM
from pydantic import BaseModel

from langgraph_trimemory.chat import TriMemoryChatModel
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.profile.extraction import NAME, STYLE, TOPICS
from langgraph_trimemory.memory.profile.style import asked_style
from langgraph_trimemory.memory.recall.quotes import in_time_order
from langgraph_trimemory.support.documents import Document
from langgraph_trimemory.support.remembering import remember
from langgraph_trimemory.support.routing import LONGEST_MESSAGE
from langgraph_trimemory.support.shop.interface import ShopError
from langgraph_trimemory.support.small_talk import OFFER, asks_for_orders, list_orders, stock_reply
from langgraph_trimemory.support.state import State, Who, open_cases, who
from langgraph_trimemory.support.understanding import language
from langgraph_trimemory.support.wording import day
from langgraph_trimemory.support.workflows.case import Setting
from langgraph_trimemory.support.workflows.workflow import Catalogue

TOO_LONG = f"That message is too long for me. Please keep it under {LONGEST_MESSAGE:,} characters."

_LEARNED = {
    STYLE: "Understood, I'll answer that way from now on.",
    TOPICS: "Understood.",
    NAME: "Thanks, I'll remember your name.",
}
_SYSTEM = SystemMessage(
    "You are a shop's support assistant. Answer from the conversation and from the quoted memory, and say so if they "
    "do not hold the answer. Follow the preferences in the user's profile. You cannot pay, promise or change a "
    "refund, or issue an invoice: tell the customer to ask for one."
)


class Reply(BaseModel, frozen=True):
    text: str
    intent: str  # of the first request in the message
    documents: list[Document] = []
    gate: dict[str, float] | None = None  # the weight of each path, if the turn went through the gate


def reply_of(message: BaseMessage) -> Reply:
    return Reply.model_construct(
        text=str(message.text),
        intent=message.response_metadata["intent"],
        documents=[Document.model_construct(**each) for each in message.response_metadata["documents"]],
        gate=message.response_metadata["gate"],
    )


def earlier_reply(backend: Backend, thread_id: str, message_id: str) -> BaseMessage | None:
    with backend.db.read() as tx:
        sql = "SELECT reply_id FROM trimemory_answered WHERE thread_id = ? AND message_id = ?"
        row = tx.one(sql, (thread_id, message_id))
        entries = backend.log.by_id(row or [])
    return entries[0].message if entries else None


class Replies:
    def __init__(
        self, setting: Setting, catalogue: Catalogue, model: TriMemoryChatModel | None, short_window: int
    ) -> None:
        self._memory, self._shop, self._ledger = setting.memory, setting.shop, setting.ledger
        self._setting, self._backend = setting, setting.backend
        self._catalogue, self._model, self._short_window = catalogue, model, short_window

    def log_message(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        """First of all, so that no failure can lose the message."""
        caller = who(config)
        if not state["messages"] or not isinstance(state["messages"][-1], HumanMessage):
            raise InvalidInputError("The support graph's input must end with a message from the customer.")
        self._backend.log.align(caller.thread_id, state["messages"], user_id=caller.user_id)
        return {"queue": [], "said": [], "documents": [], "gate": None}

    def learn(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        user_id, message = who(config).user_id, state["messages"][-1]
        learned = self._memory.profile.observe(user_id, str(message.text), message_id=message.id)
        standing = self._memory.profile.get(user_id).get(STYLE)
        style = asked_style(str(message.text)) or (standing and standing.value)
        return {"concise": style == "concise", "learned": [fact.key for fact in learned]}

    def clarify(self, state: State) -> dict[str, Any]:
        if guess := state.get("guess"):
            workflow = self._catalogue.by_intent[guess["intent"]]
            said = f"I'm not sure that I follow. Would you like to {workflow.description}?"
        elif len(state["messages"][-1].text) > LONGEST_MESSAGE:
            said = TOO_LONG
        else:
            said = "I didn't catch a clear answer." if state["open"] else f"I didn't catch that. {OFFER}"
        return {"said": [*state["said"], said]}

    def answer(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        """Anything that no workflow handles."""
        caller, text, gate = who(config), str(state["messages"][-1].text), None
        if asks_for_orders(text):
            try:
                said = list_orders(self._shop.orders(caller.user_id))
            except ShopError as error:
                said = self._apology(error, state, caller)
        elif self._model:
            try:
                message = self._model.with_config(tags=[TAG_NOSTREAM]).invoke([_SYSTEM, *state["messages"]])
                said, gate = str(message.text), message.response_metadata["trimemory"]["gate"]
            except Exception as error:
                said = self._apology(error, state, caller)
        elif learned := [_LEARNED[key] for key in state["learned"] if key in _LEARNED]:
            said = learned[0]
        elif stock := stock_reply(text):
            said = stock
        elif language.is_question(text):
            found = remember(self._setting, state["messages"], caller, config)
            quotes = [
                f'On {day(each.passage.created_at)} you said: "{each.text}"'
                for each in in_time_order(found.quotes)
                if each.passage.created_at
            ]
            said, gate = " ".join(quotes) or f"I have nothing on that in my memory. {OFFER}", found.gate
        elif language.is_no(text) or language.is_yes(text):
            said = "All right." if state["concise"] else f"All right. {OFFER}"
        else:
            said = "Noted." if state["concise"] else f"Thanks, I've noted that. {OFFER}"
        return {"said": [*state["said"], said], "gate": gate, **({} if state["said"] else {"topic": None})}

    def reply(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        """One question of each kind is asked at a time, so that an answer can only mean one thing."""
        caller, waiting, questions = who(config), open_cases(state), dict[bool, str]()
        for question in (record.question for record in waiting if record.question):
            takes_yes = question.kind != "text"
            question.asked = takes_yes not in questions
            questions.setdefault(takes_yes, question.text)
        asking = state["messages"][-1]
        with self._backend.owners.writing(caller.user_id) as tx:
            text = " ".join(
                [*self._ledger.take_notices(caller.user_id), *dict.fromkeys(state["said"]), *questions.values()]
            )
            details = {"intent": state["intent"], "documents": state["documents"], "gate": state["gate"]}
            message = AIMessage(text or "Done.", id=f"reply:{asking.id}", response_metadata=details)
            row = self._backend.log.align(caller.thread_id, [*state["messages"], message], user_id=caller.user_id).ids[
                -1
            ]
            tx.execute(
                "INSERT INTO trimemory_answered VALUES (?, ?, ?, ?) "
                "ON CONFLICT (thread_id, message_id) DO UPDATE SET reply_id = excluded.reply_id",
                (caller.thread_id, str(asking.id), caller.user_id, row),
            )
        older = [*state["messages"], message][: -self._short_window]
        return {
            "messages": [*(RemoveMessage(str(each.id)) for each in older), message],
            "open": [each.dump() for each in waiting],
        }

    def _apology(self, error: Exception, state: State, caller: Who) -> str:
        self._backend.failures.record_once(caller.thread_id, error, state["messages"], caller.user_id)
        return f"I'm sorry, I can't answer that just now, because of a problem on our side. {OFFER}"
