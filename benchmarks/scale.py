"""A turn's time and memory as one user's log grows, and a process's start, beside an earlier release.

Release 0.1.0 writes both databases. Every message is different. The first 10,000 are encoded by the real encoder, which
takes a minute, so keep them with --cache. Each later one is the start of one of those and the end of another, with the
tokens that the encoder gave them. This needs Linux and git.
"""

import compileall
import pickle
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

import click

from benchmarks import generated, release, report
from langgraph_trimemory.memory.retrievers import default_encoder
from langgraph_trimemory.search.chunks import Chunk, tokens_within
from langgraph_trimemory.search.retriever import DEFAULT_CAPACITY
from tests.postgres import Server, find_programs

WORKER = "benchmarks.scale_worker"
PAGE = 10_000  # messages in one file of the cache
JOINT = ", and "  # between the two halves of a message


class Settings(NamedTuple):
    encrypted: bool
    one_thread: bool
    rounds: int
    peer: str
    reuse: bool


def page_file(folder: Path, number: int) -> Path:
    """Return the file with the texts and chunks of one page of messages."""
    path = folder / f"messages-{number}.pickle"
    if not path.exists():
        said = spliced(halves(page_file(folder, 0)), number) if number else encoded()
        path.write_bytes(pickle.dumps([(text, tuple(chunk)) for text, chunk in said]))
    return path


def encoded() -> list[tuple[str, Chunk]]:
    """Return the first page: lines of chat, each followed by five random words."""
    encoder, random = default_encoder(), Random(0)
    words = [word for word in encoder.spell(range(2000, 20_000)) if word.isascii() and word.isalpha()]
    texts = [generated.line(random) + JOINT + " ".join(random.sample(words, 5)) for _ in range(PAGE)]
    chunks = []
    for start in range(0, PAGE, 500):
        chunks += map(Chunk.pack, encoder.encode(texts[start : start + 500]))
    return list(zip(texts, chunks, strict=True))


@cache
def halves(page: Path) -> list[tuple[str, str, Chunk, Chunk]]:
    """Return the start and the end of each message, and then their tokens."""
    encoder, parts = default_encoder(), []
    for text, chunk in pickle.loads(page.read_bytes()):
        cut = text.rindex(JOINT)
        tokens = tokens_within(encoder, text, Chunk(*chunk), [(0, cut), (cut, len(text))])
        parts.append((text[:cut], text[cut:], *tokens))
    return parts


def spliced(parts: list[tuple[str, str, Chunk, Chunk]], shift: int) -> Iterator[tuple[str, Chunk]]:
    """Yield the start of each message with the end of the one that is `shift` places on."""
    for (start, _, first, _), (_, end, _, last) in zip(parts, parts[shift:] + parts[:shift], strict=True):
        yield start + end, Chunk(first.ids + last.ids, first.signs + last.signs, first.known)


@contextmanager
def databases(postgres: bool) -> Iterator[Iterator[str]]:
    """As many new databases as are asked for."""
    with ExitStack() as stack:
        if postgres:
            server = stack.enter_context(Server(find_programs()))
            yield (server.create_database() for _ in count())
        else:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            yield (f"{folder}/{number}.db" for number in count())


def users_and_capacity(size: int) -> tuple[list[str], int | None]:
    """Return whose logs are filled, and the cap on an index if the default one is too low."""
    users = ["ana", "ben"] if size == DEFAULT_CAPACITY else ["ana"]
    return users, 2 * size if size > DEFAULT_CAPACITY else None


def fill(url: str, folder: Path, size: int, settings: Settings) -> None:
    """Have release 0.1.0 log so many messages for each user."""
    pages = [page_file(folder, number) for number in range(size // PAGE)]
    users, _ = users_and_capacity(size)
    encoder, thread_length = f"{default_encoder().fingerprint}/1", size if settings.one_thread else 100
    with release.checked_out("0.1.0") as old:
        release.run(old, f"{WORKER}.fill", url, settings.encrypted, users, pages, encoder, thread_length)


def kept_database(folder: Path, size: int, settings: Settings) -> Path:
    """Return a SQLite file that release 0.1.0 has filled and 0.2.0 has indexed, making it if it is missing."""
    path = folder / f"{size}{'-encrypted' * settings.encrypted}{'-one-thread' * settings.one_thread}.db"
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch, release.checked_out("0.2.0") as old:
            unfinished = Path(scratch, path.name)
            fill(str(unfinished), folder, size, settings)
            users, capacity = users_and_capacity(size)
            for user in users:
                release.run(old, f"{WORKER}.first_turn", unfinished, settings.encrypted, user, capacity)
            unfinished.rename(path)
    return path


def measure(
    packages: list[Path], urls: Iterator[str], folder: Path, size: int, settings: Settings
) -> list[dict[str, float]]:
    """Each package's figures, as the medians of rounds in which they take turns."""
    encrypted, (users, capacity) = settings.encrypted, users_and_capacity(size)
    filled = {package: next(urls) for package in packages}
    figures = {package: defaultdict(list) for package in packages}
    for package, url in filled.items():
        if settings.reuse:
            shutil.copy(kept_database(folder, size, settings), url)
        else:
            fill(url, folder, size, settings)
        if package == release.ROOT or settings.peer != "0.1.0":  # 0.1.0 has nothing to build
            for user in users:
                seconds = release.run(package, f"{WORKER}.first_turn", url, encrypted, user, capacity)
                figures[package]["upgrading" if settings.reuse else "building"].append(seconds)
    thread = "ana 0" if settings.one_thread else None
    for _ in range(settings.rounds):
        for package, url in filled.items():
            for name, value in release.run(package, f"{WORKER}.turns", url, encrypted, users, capacity, thread).items():
                figures[package][name].append(value)
    return [{name: median(values) for name, values in theirs.items()} for theirs in figures.values()]


def start(package: Path, url: str) -> tuple[float, float]:
    began = time.time()
    figures = release.run(package, f"{WORKER}.first_answer", url)
    return figures["clock"] - began, figures["memory"]


def row(name: str, ours: float, theirs: float | None, unit: str = "ms") -> list[str]:
    scale = 1000 if unit == "ms" else 1
    peer = [f"{scale * theirs:,.0f} {unit}", f"{theirs / ours:.1f}"] if theirs else ["", ""]
    return [name, f"{scale * ours:,.0f} {unit}", *peer]


@click.command(help=__doc__)
@click.option("--messages", "sizes", multiple=True, type=int, default=[10_000, 100_000], show_default=True)
@click.option("--cache", "folder", type=click.Path(file_okay=False, path_type=Path), help="Keep the messages here.")
@click.option("--reuse", is_flag=True, help="Keep the databases in --cache too, indexed by 0.2.0, and run on copies.")
@click.option("--postgres", is_flag=True, help="On a PostgreSQL server of its own, in place of SQLite.")
@click.option("--encrypted", is_flag=True)
@click.option("--one-thread", is_flag=True, help="Put all the messages in the current thread, not 100 in each.")
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1), help="Processes of each version.")
@click.option("--start/--no-start", "with_start", default=True, help="Also a process's start, and a burst of tools.")
@click.option("--peer", type=click.Choice(list(release.COMMITS)), default="0.1.0", show_default=True)
def main(sizes: list[int], folder: Path | None, postgres: bool, with_start: bool, **options):
    settings = Settings(**options)
    if settings.reuse and (postgres or not folder or settings.peer != "0.2.0"):
        raise click.UsageError("--reuse is for SQLite, and needs --cache and --peer 0.2.0.")
    report.print_machine()
    header = ["", "Now", settings.peer, "Ratio"]
    with (
        release.checked_out(settings.peer) as old,
        databases(postgres) as urls,
        tempfile.TemporaryDirectory() as scratch,
    ):
        (folder := folder or Path(scratch)).mkdir(exist_ok=True)
        for size in sizes:
            has_peer = size <= DEFAULT_CAPACITY or settings.peer != "0.1.0"  # which would read the whole log each time
            ours, *peers = measure([release.ROOT, old] if has_peer else [release.ROOT], urls, folder, size, settings)
            theirs = peers[0] if peers else {}
            rows = [row(name, ours[name], theirs.get(name), "MB" if name == "memory" else "ms") for name in ours]
            report.print_table(f"{size:,} messages", header, rows)
        if with_start:
            for package in (release.ROOT, old):  # as pip does when it installs one
                compileall.compile_dir(package / "langgraph_trimemory", quiet=1)
            runs = [[start(package, next(urls)) for package in (release.ROOT, old)] for _ in range(5)]
            seconds, memory = ([median(run[side][at] for run in runs) for side in (0, 1)] for at in (0, 1))
            burst = [release.run(each, f"{WORKER}.after_tool_results", next(urls), 648) for each in (release.ROOT, old)]
            rows = [row("first answer", *seconds), row("its peak memory", *memory, "MB")]
            report.print_table("A new process", header, [*rows, row("CPU after 650 KB from tools", *burst)])


if __name__ == "__main__":
    main()
