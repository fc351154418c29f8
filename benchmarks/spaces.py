"""A warm private turn of a member of ten spaces, beside one of a user who is in none.

Each space holds 10,000 different messages, which take some minutes to encode, so keep them with --cache.
"""

import pickle
import tempfile
from pathlib import Path
from statistics import median

import click

from benchmarks import report
from benchmarks.scale import PAGE, databases, page_file
from benchmarks.scale_worker import Chat, fill
from langgraph_trimemory import Space, TriMemory
from langgraph_trimemory.memory.retrievers import default_encoder

SPACES, THREAD, WARM_UP, TURNS = 10, 100, 3, 30


def build(url: str, pages: list[Path], own: int) -> None:
    """Fill the spaces, and give the member and the other user the same `own` messages."""
    encoder = f"{default_encoder().fingerprint}/1"
    for number, page in enumerate(pages):
        fill(url, False, [Space(f"team {number}")], [str(page)], encoder, THREAD)
    with tempfile.NamedTemporaryFile() as part:
        Path(part.name).write_bytes(pickle.dumps(pickle.loads(pages[0].read_bytes())[:own]))
        fill(url, False, ["member", "alone"], [part.name], encoder, THREAD)
    with TriMemory(url) as memory:
        for number in range(SPACES):
            memory.spaces.join(f"team {number}", "member")
        memory.catch_up()


def measure(url: str, *, is_busy: bool) -> list[str]:
    """Time both users in turn. If `is_busy`, a colleague writes in one of the spaces before each pair of turns."""
    chats, seconds = [Chat("alone", None), Chat("member", None)], [[], []]
    with TriMemory(url) as memory:
        for turn in range(WARM_UP + TURNS):
            if is_busy:
                space = f"team {turn % SPACES}"
                memory.spaces.join(space, "colleague")
                colleague = Chat("colleague", None)
                colleague.config["configurable"]["memory_space"] = space
                colleague.turn(memory)
            for chat, theirs in zip(chats, seconds, strict=True):
                theirs.append(chat.turn(memory))
    alone, member = (median(theirs[WARM_UP:]) for theirs in seconds)
    return [f"{1000 * alone:.0f} ms", f"{1000 * member:.0f} ms", f"{member / alone:.1f}"]


@click.command(help=__doc__)
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path), help="Keep the encoded messages here.")
@click.option("--own", default=1000, show_default=True, type=click.IntRange(100, PAGE), help="Each user's messages.")
@click.option("--postgres", is_flag=True, help="On a PostgreSQL server of its own, in place of SQLite.")
def main(cache: Path | None, own: int, postgres: bool) -> None:
    report.print_machine()
    with databases(postgres) as urls, tempfile.TemporaryDirectory() as scratch:
        (cache := cache or Path(scratch)).mkdir(exist_ok=True)
        build(url := next(urls), [page_file(cache, number) for number in range(SPACES)], own)
        rows = [["Quiet", *measure(url, is_busy=False)], ["Busy", *measure(url, is_busy=True)]]
    report.print_table(f"{SPACES} spaces of {PAGE:,} messages", ["Spaces", "In none", "A member", "Ratio"], rows)


if __name__ == "__main__":
    main()
