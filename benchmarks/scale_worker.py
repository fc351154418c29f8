"""The half of `benchmarks.scale` that runs in a process of its own, on this checkout or on release 0.1.0."""

import gc
import json
import pickle
import re
import time
from pathlib import Path
from random import Random
from statistics import median

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel

SUBJECTS = "garden phone holiday doctor concert kitchen password birthday train shoes pool film dinner car gym".split()


def serializer(encrypted: bool):
    return EncryptedSerializer.from_pycryptodome_aes(key=b"sixteen byte key") if encrypted else JsonPlusSerializer()


def megabytes(field: str = "VmRSS") -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def fill(url: str, encrypted: bool, users: list[str], pages: list[str], encoder: str, thread_length: int) -> None:
    """Log each page's messages for each user, with their chunks, as release 0.1.0 would have left them."""
    serde = serializer(encrypted)
    with TriMemory(url, serde=serde) as memory:
        for user in users:
            for number, page in enumerate(pages):
                said = pickle.loads(Path(page).read_bytes())
                for start in range(0, len(said), thread_length):
                    part = said[start : start + thread_length]
                    thread = f"{user} {(number * len(said) + start) // thread_length}"
                    messages = [(AIMessage if n % 2 else HumanMessage)(text) for n, (text, _) in enumerate(part)]
                    rows = memory.sessions.append(thread, messages, user_id=user)
                    chunks = [serde.dumps_typed([list(chunk)]) for _, chunk in part]
                    with memory._db.write() as tx:
                        tx.executemany(
                            "INSERT INTO trimemory_chunks VALUES (?, ?, ?, ?, ?)",
                            [(thread, encoder, row, *chunk) for row, chunk in zip(rows, chunks, strict=True)],
                        )


class Chat:
    """One user's current thread, of which each call is given the last 20 messages."""

    def __init__(self, user: str, thread: str | None, engine=None) -> None:
        self.config = {"configurable": {"thread_id": thread or f"{user} {time.time()}", "user_id": user}}
        self.history, self.random, self.engine = [], Random(), engine

    def turn(self, memory: TriMemory, *, edit: bool = False) -> float:
        """Its seconds. An edit replaces the last question and its answer."""
        if edit:
            del self.history[-2:]
        subject, number = self.random.choice(SUBJECTS), self.random.randrange(10**6)
        self.history.append(HumanMessage(f"What did my cousin say about the {subject}, around {number}?"))
        spy = Spy(reply=f"I believe that it had to do with the {subject}, and with {number}.")
        model = TriMemoryChatModel(spy, token_budget=2048, memory=memory, engine=self.engine)
        start = time.perf_counter()
        reply = model.invoke(self.history[-21:], self.config)
        seconds = time.perf_counter() - start
        self.history.append(reply)
        if not reply.response_metadata["trimemory"]["recalled"]:
            raise RuntimeError("The turn recalled nothing, so it measures nothing.")
        return seconds


def _engine(capacity: int | None):
    """Loads the encoder, so that no turn's time or memory includes that."""
    engine = None
    if capacity:
        from langgraph_trimemory.engine import TriMemoryEngine

        engine = TriMemoryEngine.from_pretrained(max_retrieval_chunks=capacity)
    lines = [f"We spoke of the {subject} on day {day}." for day in range(3) for subject in SUBJECTS]
    TriMemoryChatModel(Spy(), token_budget=128, engine=engine).invoke([*lines, "What about the garden?"])
    return engine


def first_turn(url: str, encrypted: bool, user: str, capacity: int | None) -> float:
    """Return the seconds that building the index and the notes takes, with one turn."""
    engine = _engine(capacity)
    with TriMemory(url, serde=serializer(encrypted), engine=engine) as memory:
        start = time.perf_counter()
        if hasattr(memory, "catch_up"):  # in 0.2.0 the turn does it all
            memory.catch_up(user)
        Chat(user, None, engine).turn(memory)
        return time.perf_counter() - start


def turns(url: str, encrypted: bool, users: list[str], capacity: int | None, thread: str | None) -> dict[str, float]:
    engine = _engine(capacity)
    chat, before, cold = Chat(users[0], thread, engine), megabytes(), []
    with TriMemory(url, serde=serializer(encrypted)) as memory:
        cold.append(chat.turn(memory))
        figures = {"warm": median(chat.turn(memory) for _ in range(15)), "memory": megabytes() - before}
        figures["edit"] = median(chat.turn(memory, edit=True) for _ in range(3))
        if users[1:]:
            pair = [Chat(users[1], None, engine), chat]
            figures["two users"] = median([each.turn(memory) for each in pair * 3][2:])
    for _ in range(2):
        del memory
        gc.collect()
        with TriMemory(url, serde=serializer(encrypted)) as memory:
            cold.append(chat.turn(memory))
    return figures | {"cold": median(cold)}


def first_answer(url: str) -> dict[str, float]:
    """The clock and the peak memory, once a new process has answered from another thread."""
    with TriMemory(url) as memory:
        said = [("user", f"My cousin talked about the {subject}.") for subject in SUBJECTS]
        memory.sessions.append("earlier", said, user_id="start")
        Chat("start", None).turn(memory)
    return {"clock": time.time(), "memory": megabytes("VmHWM")}


def after_tool_results(url: str, kilobytes: int) -> float:
    """The CPU seconds of the turn that follows so much JSON from tools, in results of 8 KB."""
    _engine(None)
    random, messages = Random(0), [HumanMessage("Go through my notes.")]
    for step in range(kilobytes // 8):
        notes = [
            {"id": random.randrange(10**6), "note": f"asked my cousin about the {random.choice(SUBJECTS)}"}
            for _ in range(131)
        ]
        call = {"name": "read_notes", "args": {"page": step}, "id": f"call {step}"}
        messages += [AIMessage("", tool_calls=[call]), ToolMessage(json.dumps(notes), tool_call_id=call["id"])]
    with TriMemory(url) as memory:
        memory.sessions.append("tools", [*messages, AIMessage("Done.")], user_id="tools")
        start = time.process_time()
        Chat("tools", "tools").turn(memory)
        return time.process_time() - start
