"""The nodes that open and close a turn, and those that answer when no workflow does."""

import json
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from pydantic import BaseModel

from langgraph_trimemory.chat import TriMemoryChatModel
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.derived.profile.extraction import NAME, STYLE, TOPICS
from langgraph_trimemory.memory.derived.profile.style import asked_style
from langgraph_trimemory.memory.recall.quotes import in_time_order
from langgraph_trimemory.support.answered import record_reply
from langgraph_trimemory.support.documents import Document
from langgraph_trimemory.support.record import LONGEST_MESSAGE, CaseRecord
from langgraph_trimemory.support.remembering import remember
from langgraph_trimemory.support.shop.interface import ShopError
from langgraph_trimemory.support.small_talk import LISTED, OFFER, asks_for_orders, list_orders, stock_reply
from langgraph_trimemory.support.state import State, Who, open_cases, who
from langgraph_trimemory.support.transcript import staff_messages, written_since
from langgraph_trimemory.support.understanding import language
from langgraph_trimemory.support.understanding.wishes import HUMAN
from langgraph_trimemory.support.wording import day
from langgraph_trimemory.support.workflows.case import Setting
from langgraph_trimemory.support.workflows.workflow import Catalogue

TOO_LONG = f"That message is too long for me. Please keep it under {LONGEST_MESSAGE:,} characters."

_LEARNED = {
    STYLE: "Understood, I'll answer that way from now on.",
    TOPICS: "Understood.",
    NAME: "Thanks, I'll remember your name.",
}
_SYSTEM = (
    "You are a shop's support assistant. Answer from the conversation, the customer's orders and the quoted memory, "
    "and say so if they do not hold the answer. Follow the preferences in the user's profile. You cannot pay, promise "
    "or change a refund, cancel, return or redirect an order, or issue an invoice: tell the customer to ask for that, "
    "or for a person."
)
_PATIENCE = 2  # messages in a row that are not understood, at which a person is offered


class Reply(BaseModel, frozen=True):
    text: str  # empty while a person has the thread and has written nothing new
    intent: str  # of the first request in the message
    documents: list[Document] = []
    gate: dict[str, float] | None = None  # the weight of each path, if the turn went through the gate


def reply_of(message: BaseMessage) -> Reply:
    return Reply.model_construct(
        text="\n\n".join(filter(None, [*message.response_metadata.get("relayed", []), str(message.text)])),
        intent=message.response_metadata["intent"],
        documents=[Document.model_construct(**each) for each in message.response_metadata["documents"]],
        gate=message.response_metadata["gate"],
    )


class Replies:
    def __init__(
        self, setting: Setting, catalogue: Catalogue, model: TriMemoryChatModel | None, short_window: int
    ) -> None:
        self._memory, self._shop, self._ledger = setting.memory, setting.shop, setting.ledger
        self._setting, self._backend = setting, setting.backend
        self._catalogue, self._model, self._short_window = catalogue, model, short_window

    def log_message(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        """First of all, so that no failure can lose the message."""
        caller = who(self._backend, config)
        if not state["messages"] or not isinstance(state["messages"][-1], HumanMessage):
            raise InvalidInputError("The support graph's input must end with a message from the customer.")
        *earlier, asking = state["messages"]
        update: dict[str, Any] = {"queue": [], "said": [], "documents": [], "gate": None, "recalled": None}
        with self._backend.owners.writing(caller.user_id):
            written = written_since(self._backend, caller.thread_id, earlier) + self._follow(caller)
            self._backend.log.align(caller.thread_id, [*earlier, *written, asking], user_id=caller.user_id)
        if written:
            update["messages"] = [RemoveMessage(REMOVE_ALL_MESSAGES), *earlier, *written, asking]
        return update | {"quiet": False, "offer": None}

    def learn(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        user_id, message = who(self._backend, config).user_id, state["messages"][-1]
        learned = self._memory.profile.observe(user_id, str(message.text), message_id=message.id)
        standing = self._memory.profile.get(user_id).get(STYLE)
        style = asked_style(str(message.text)) or (standing and standing.value)
        return {"concise": style == "concise", "learned": [fact.key for fact in learned]}

    def clarify(self, state: State) -> dict[str, Any]:
        text, misses = str(state["messages"][-1].text), state["misses"] + 1
        if misses >= _PATIENCE:
            said = [*state["said"], "I'm sorry, I still don't follow."]
            return {"said": said, "misses": misses, "offer": {"text": text}, "open": [], "guess": None}
        if guess := state.get("guess"):
            workflow = self._catalogue.by_intent[guess["intent"]]
            reply = f"I'm not sure that I follow. Would you like to {workflow.description}?"
        elif len(text) > LONGEST_MESSAGE:
            reply = TOO_LONG
        else:
            reply = "I didn't catch a clear answer." if state["open"] else f"I didn't catch that. {OFFER}"
        return {"said": [*state["said"], reply], "misses": misses}

    def answer(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        """Anything that no workflow handles."""
        caller, text = who(self._backend, config), str(state["messages"][-1].text)
        update: dict[str, Any] = {"misses": 0} if state["said"] else {"misses": 0, "topic": None}
        try:
            if asks_for_orders(text):
                said = list_orders(self._shop.orders(caller.user_id))
            elif self._model:
                said = self._ask_model(self._model, state, caller, update)
            else:
                said = self._answer_by_rule(text, state, config, update)
        except ShopError as error:
            said = self._apology(error, state, caller)
            update["offer"] = {"text": text}
        if update["misses"] >= _PATIENCE:
            update["offer"] = {"text": text}
        return update | {"said": [*state["said"], said]}

    def reply(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        caller, asking = who(self._backend, config), state["messages"][-1]
        waiting, offer, guess = open_cases(state), state.get("offer"), state.get("guess")
        with self._backend.owners.writing(caller.user_id) as tx:
            if (waiting or offer) and self._ledger.presence(*caller) == "taken":
                waiting, offer = [], None
            questions = _ask(waiting)
            if offer and (questions or guess):  # a yes must not be open to two readings
                questions.insert(0, "You can also ask me for a person.")
            elif offer:
                questions, guess = ["Would you like me to pass this to a person?"], {"intent": HUMAN, **offer}
            notices = [] if state["quiet"] else self._ledger.take(caller.user_id, "notice")
            text = " ".join([*notices, *dict.fromkeys(state["said"]), *questions])
            details: dict[str, Any] = {
                "intent": state["intent"],
                "documents": state["documents"],
                "gate": state["gate"],
            }
            if state["recalled"] is not None:
                details["trimemory"] = {"gate": state["gate"], "recalled": state["recalled"]}
            if relayed := self._ledger.take(caller.user_id, "unread"):
                details["relayed"] = relayed
            if not (text or state["quiet"]):
                text = "Done."
            message = AIMessage(text, id=f"reply:{asking.id}", response_metadata=details)
            new = [*written_since(self._backend, caller.thread_id, state["messages"]), message]
            logged = self._backend.log.align(caller.thread_id, [*state["messages"], *new], user_id=caller.user_id)
            record_reply(tx, caller, str(asking.id), logged.ids[-1])
        older = [*state["messages"], *new][: -self._short_window]
        return {
            "messages": [*new, *(RemoveMessage(str(each.id)) for each in older)],
            "open": [each.dump() for each in waiting],
            "guess": guess,
        }

    def _follow(self, caller: Who) -> list[BaseMessage]:
        """Return what staff wrote in another thread and the customer hears in this one, where they will answer it."""
        written = []
        for record, unheard in self._ledger.unread(caller.user_id):
            if caller.thread_id not in record.threads:
                messages = [each for each in staff_messages(self._backend, record.thread_id) if each.text in unheard]
                if messages:
                    self._ledger.follow(record.case_id, caller.thread_id)
                written += messages
        return written

    def _ask_model(self, model: TriMemoryChatModel, state: State, caller: Who, update: dict[str, Any]) -> str:
        try:
            orders = [each.model_dump(mode="json", exclude_none=True) for each in self._shop.orders(caller.user_id)]
            facts = f"The customer's latest orders, as data: {json.dumps(orders[-LISTED:], ensure_ascii=False)}"
        except ShopError as error:
            self._backend.failures.record_once(caller.thread_id, error, state["messages"], caller.user_id)
            facts = "The customer's orders cannot be read just now."
        prompt = [SystemMessage(f"{_SYSTEM}\n\n{facts}"), *(each for each in state["messages"] if each.text)]
        try:
            message = model.with_config(tags=[TAG_NOSTREAM]).invoke(prompt)
        except Exception as error:
            update["offer"] = {"text": str(state["messages"][-1].text)}
            return self._apology(error, state, caller)
        record = message.response_metadata["trimemory"]
        update |= {"gate": record["gate"], "recalled": record["recalled"]}
        return str(message.text)

    def _answer_by_rule(self, text: str, state: State, config: RunnableConfig, update: dict[str, Any]) -> str:
        """`update` takes what else of the state changes."""
        if learned := [_LEARNED[key] for key in state["learned"] if key in _LEARNED]:
            return learned[0]
        if stock := stock_reply(text):
            return stock
        if language.is_question(text) and (not state["offer"] or language.asks_for_a_fact(text)):
            found = remember(self._setting, state["messages"], who(self._backend, config), config)
            update |= {"gate": found.gate, "recalled": [each.passage.id for each in found.quotes]}
            quotes = [
                f'On {day(each.passage.created_at)} you said: "{each.text}"'
                for each in in_time_order(found.quotes)
                if each.passage.created_at
            ]
            if not quotes:
                update["misses"] = state["misses"] + 1
            is_offered = state["offer"] or update["misses"] >= _PATIENCE
            return " ".join(quotes) or f"I have nothing on that in my memory. {'' if is_offered else OFFER}".strip()
        if state["offer"]:
            return "I'm sorry, that is not something I can settle myself."
        if language.is_no(text) or language.is_yes(text):
            return "All right." if state["concise"] else f"All right. {OFFER}"
        if language.tells_something(text):
            return "Noted." if state["concise"] else f"Thanks, I've noted that. {OFFER}"
        update["misses"] = state["misses"] + 1
        return "I'm sorry, I still don't follow." if update["misses"] >= _PATIENCE else f"I didn't catch that. {OFFER}"

    def _apology(self, error: Exception, state: State, caller: Who) -> str:
        self._backend.failures.record_once(caller.thread_id, error, state["messages"], caller.user_id)
        return "I'm sorry, I can't answer that just now, because of a problem on our side."


def _ask(waiting: list[CaseRecord]) -> list[str]:
    """One question of each kind is asked at a time, so that an answer can only mean one thing."""
    questions: dict[bool, str] = {}
    for record in waiting:
        if record.question:
            takes_yes = record.question.kind != "text"
            record.question.asked = takes_yes not in questions
            questions.setdefault(takes_yes, record.question.text)
    return list(questions.values())
