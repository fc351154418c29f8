"""What a turn through TriMemoryChatModel costs beyond the model: time and stored bytes.

Time is set against the encoder alone on the turn's two new messages, measured between the turns.
"""

import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import median

import click
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately

from benchmarks import locomo, report
from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel
from langgraph_trimemory.memory.derived.index import encoding
from langgraph_trimemory.memory.retrievers import default_encoder

TURNS = 40


def messages(data: Path):
    """LoCoMo's turns without end. Each is numbered, so that no cache has seen it."""
    texts = [message.text for conversation in locomo.load(data) for message in conversation.history]
    run = Random().randrange(10**3)
    for number in range(10**9):
        yield (AIMessage if number % 2 else HumanMessage)(f"{texts[number % len(texts)]} {run}{number}", id=str(number))


def history_of(source, tokens: int) -> list[BaseMessage]:
    history = []
    while tokens > 0 or len(history) % 2:
        history.append(next(source))
        tokens -= count_tokens_approximately(history[-1:])
    return history


def warm_turn(data: Path, tokens: int, memory: TriMemory | None, *, archived: int = 0) -> list[float]:
    """The median milliseconds of a turn and of the encoder. `archived` tokens lie in another thread."""
    source, encoder, spy = messages(data), default_encoder(), Spy()
    config = {"configurable": {"thread_id": f"{tokens}+{archived}", "user_id": f"user {tokens}+{archived}"}}
    if archived:
        memory.sessions.append("earlier", history_of(source, archived), user_id=config["configurable"]["user_id"])
    history, times = history_of(source, tokens), []
    model = TriMemoryChatModel(spy, token_budget=2048, memory=memory)
    for _ in range(3 + TURNS):
        history.append(next(source))
        spy.reply = next(source).text
        start = time.perf_counter()
        reply = model.invoke(history, config)
        middle = time.perf_counter()
        encoder.encode([message.text for message in history[-2:]])
        times.append((middle - start, time.perf_counter() - middle))
        history.append(reply)
    return [1000 * median(column) for column in zip(*times[3:], strict=True)]


def storage(data: Path, path: Path) -> tuple[float, int]:
    """The file's bytes for each archived token, and the number of old texts that are encoded after a restart."""
    history, encoder = history_of(messages(data), 200_000), default_encoder()
    config = {"configurable": {"thread_id": "t", "user_id": "u"}}
    with TriMemory(path) as memory:
        memory.sessions.append("earlier", history, user_id="u")
        TriMemoryChatModel(Spy(), memory=memory).invoke("What did we do last summer?", config)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    size = path.stat().st_size / sum(len(encoder.tokenize(message.text)) for message in history)
    encoding.by_text.clear()
    encoded, encode = [], encoder.encode
    encoder.encode = lambda texts: encoded.extend(texts) or encode(texts)
    with TriMemory(path) as memory:
        TriMemoryChatModel(Spy(), memory=memory).invoke("And the year before?", config)
    del encoder.encode
    return size, len(set(encoded) - {"And the year before?", "Noted."})


@click.command(help=__doc__)
@locomo.data_argument
def main(data: Path) -> None:
    report.print_machine()
    with tempfile.TemporaryDirectory() as folder, TriMemory(Path(folder, "turns.db")) as memory:
        cases = {
            "20,000 tokens passed in": warm_turn(data, 20_000, None),
            "200,000 tokens passed in": warm_turn(data, 200_000, None),
            "20,000 passed in, with `memory`": warm_turn(data, 20_000, memory),
            "the same, with 180,000 more in the archive": warm_turn(data, 20_000, memory, archived=180_000),
        }
        rows = [
            [name, f"{turn:.1f} ms", f"{alone:.1f} ms", f"{turn / alone:.1f}"] for name, (turn, alone) in cases.items()
        ]
        report.print_table("A warm turn", ["History", "Turn", "Encoder alone", "Ratio"], rows)
        size, again = storage(data, Path(folder, "size.db"))
    click.echo(
        f"\n{size:.0f} bytes for each archived token, the log included. {again} texts encoded again after a restart."
    )


if __name__ == "__main__":
    main()
