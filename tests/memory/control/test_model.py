"""Random lives of a memory, held against a plain model of what may be recalled. Each message has a word of its own."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count, product
from random import Random

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel
from langgraph_trimemory.memory.derived.index import logged_index
from tests.graphs import thread
from tests.memory.control.talk import agent
from tests.memory.log.overlap import overlapping
from tests.seeds import seeds

WORD = re.compile(r"zq[a-z]{2}x")
SENTENCES = ["I am allergic to {}.", "The locker code is {}.", "Call me {}.", "Stop mentioning {}.", "I live in {}."]
QUESTION = "Where do I live, what is the locker code, and what am I allergic to?"
SCOPES = [None, "work", "therapy"]


@dataclass
class Said:
    word: str
    user: str
    scope: str | None
    is_old: bool
    state: str = "live"  # or "abandoned", which an export may still hold, or "gone"
    start: dict | None = None  # the config of the checkpoint before its turn


@dataclass
class Chat:
    name: str
    user: str
    scope: str | None
    is_stateless: bool  # its client sends the whole history, with no ids, and never learns of a deletion
    turns: list[Said] = field(default_factory=list)
    history: list = field(default_factory=list)

    @property
    def config(self):
        return thread(self.name, user_id=self.user, memory_scope=self.scope)


class Life:
    def __init__(self, url, serde, seed):
        self.open = lambda: TriMemory(url, serde=serde)
        self.random, self.workers, self.said = Random(seed), [self.open(), self.open()], []
        self.words = (f"zq{a}{b}x" for a, b in product("bcdfghjklmnp", repeat=2))
        kinds = [("ana", scope, stateless) for scope in SCOPES for stateless in (False, True)] + [("ben", None, False)]
        self.chats = [Chat(f"thread {number}", *kind) for number, kind in zip(count(), kinds)]

    @property
    def memory(self):
        return self.random.choice(self.workers)

    def visible(self, user, scope):
        return {
            each.word for each in self.said if (each.state, each.user) == ("live", user) and each.scope in (None, scope)
        }

    def new_message(self, chat):
        said = Said(next(self.words), chat.user, chat.scope, self.random.random() < 0.25)
        self.said.append(said)
        date = datetime.now(UTC) - timedelta(days=100 if said.is_old else 0)
        text = f"{self.random.choice(SENTENCES).format(said.word)} {QUESTION}"
        return said, HumanMessage(text, response_metadata={"created_at": date.isoformat()})

    def send(self, chat, message, memory, llm, config=None):
        if chat.is_stateless:
            TriMemoryChatModel(llm, memory=memory).invoke([*chat.history, message], chat.config)
        else:
            agent(memory, llm).invoke({"messages": [message]}, config or chat.config)

    def turn(self, chat=None, config=None):
        chat = chat or self.random.choice(self.chats)
        said, message = self.new_message(chat)
        said.start = self.checkpoint(chat) if config is None else config
        self.send(chat, message, self.memory, spy := Spy(), config)
        chat.turns.append(said)
        chat.history += [message, AIMessage("Noted.")]
        assert set(WORD.findall(spy.text.lower())) <= self.visible(chat.user, chat.scope)

    def checkpoint(self, chat):
        """Return the config that starts a run from where the chat stands now."""
        saved = self.memory.checkpointer.get_tuple(chat.config)
        return saved and {"configurable": chat.config["configurable"] | saved.config["configurable"]}

    def two_turns_at_once(self):
        """The chat goes on from the one that ends last. Neither is edited later, since that could mean either."""
        chat = self.random.choice(self.chats)
        messages, start = [self.new_message(chat)[1] for _ in range(2)], self.checkpoint(chat)
        order = self.random.sample([0, 1], 2)
        calls = [partial(self.send, chat, message, self.memory, config=start) for message in messages]
        overlapping(calls, order, ["Noted.", "Noted."])
        chat.history += [messages[order[-1]], AIMessage("Noted.")]
        del chat.turns[:]

    def fork(self):
        """A run starts from the checkpoint before an earlier turn."""
        if chats := [chat for chat in self.chats if len(chat.turns) > 1 and not chat.is_stateless]:
            chat = self.random.choice(chats)
            place = self.random.randrange(1, len(chat.turns))
            undone, chat.turns = chat.turns[place:], chat.turns[:place]
            for said in undone:
                said.state = "abandoned" if said.state == "live" else said.state
            self.turn(chat, undone[0].start)

    def trim(self):
        """The client drops all but its last two turns, and stays remembered."""
        chat = self.random.choice(self.chats)
        if chat.is_stateless and len(chat.turns) > 2:
            del chat.history[:-4], chat.turns[:-2]

    def edit(self):
        """Of a thread's last turn. With no ids, a first message that is edited cannot be told from a second one."""
        if chats := [chat for chat in self.chats if len(chat.turns) > 1]:
            chat = self.random.choice(chats)
            if (said := chat.turns.pop()).state == "live":
                said.state = "abandoned"
            if chat.is_stateless:
                del chat.history[-2:]
                self.turn(chat)
            else:
                graph = agent(self.memory, Spy())
                undone = graph.get_state(chat.config).values["messages"][-2:]
                graph.update_state(chat.config, {"messages": [RemoveMessage(each.id) for each in undone]})

    def delete(self):
        if live := [each for each in self.said if each.state == "live"]:
            said, memory = self.random.choice(live), self.memory
            notes = [note for note in memory.notes.list(said.user) if said.word in note.text]
            hits = [hit for hit in memory.search(said.user, said.word, scope=said.scope) if said.word in hit.text]
            assert hits
            memory.delete(said.user, self.random.choice([*notes, hits[0]]).id)
            said.state = "gone"

    def expire(self):
        self.memory.expire(timedelta(days=90))
        for said in self.said:
            said.state = "gone" if said.is_old else said.state

    def restart(self):
        self.workers.pop(0).close()
        self.workers.append(self.open())

    def check(self):
        scope = self.random.choice(SCOPES)
        found = str(self.memory.search("ana", QUESTION, scope=scope, limit=50))
        found += str(self.memory.profile.get("ana", scope=scope))
        assert set(WORD.findall(found.lower())) <= self.visible("ana", scope)
        exported = set(WORD.findall(json.dumps(self.memory.export("ana")).lower()))
        assert exported == {each.word for each in self.said if each.user == "ana" and each.state != "gone"}
        logged = [self.memory.sessions.load(chat.name) for chat in self.chats]
        live = WORD.findall(" ".join(message.text for messages in logged for message in messages))
        assert sorted(live) == [each.word for each in self.said if each.state == "live"]


@pytest.mark.parametrize("seed", seeds(2))
def test_nothing_deleted_or_out_of_scope_reaches_a_prompt_a_search_or_an_export(
    database_url, encrypting, seed, monkeypatch
):
    monkeypatch.setattr(logged_index, "_TAIL", 4)  # so that the index is stored, and must be rewritten
    life = Life(database_url, encrypting if seed % 2 else None, f"{seed} {database_url.startswith('postgres')}")
    weights = {life.turn: 11, life.edit: 3, life.delete: 4, life.expire: 1, life.restart: 1}
    weights |= {life.two_turns_at_once: 2, life.fork: 2, life.trim: 2}
    try:
        for _ in range(36):
            life.random.choices(list(weights), list(weights.values()))[0]()
            life.check()
    finally:
        for worker in life.workers:
            worker.close()
    assert {"live", "gone"} <= {each.state for each in life.said}
