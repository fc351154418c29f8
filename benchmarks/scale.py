"""A turn's time and memory as one user's log grows, and a process's start, beside an earlier release.

Release 0.1.0 writes both databases. Every message is different. Up to 100,000 are encoded by the real encoder, which
takes some minutes, so keep them with --cache. Beyond that the signs are random. This needs Linux and git.
"""

import compileall
import pickle
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

import click

from benchmarks import generated, release, report
from langgraph_trimemory.memory.retrievers import default_encoder
from langgraph_trimemory.search.chunks import Chunk
from tests.postgres import Server, find_programs

WORKER = "benchmarks.scale_worker"
PAGE = 10_000  # messages in one file of the cache
REAL = 100_000


class Settings(NamedTuple):
    encrypted: bool
    one_thread: bool
    rounds: int


def page_file(cache: Path, number: int) -> Path:
    """The texts and chunks of one page of messages."""
    path = cache / f"messages-{number}.pickle"
    if path.exists():
        return path
    encoder, random = default_encoder(), Random(number)
    words = [word for word in encoder.spell(range(2000, 20_000)) if word.isascii() and word.isalpha()]
    texts = [f"{generated.line(random)}, and {' '.join(random.sample(words, 5))}" for _ in range(PAGE)]
    chunks = []
    for start in range(0, PAGE, 500):
        batch = texts[start : start + 500]
        if number * PAGE < REAL:
            chunks += map(Chunk.pack, encoder.encode(batch))
            continue
        for ids in map(encoder.tokenize, batch):
            packed = b"".join(token.to_bytes(4, "little") for token in ids)
            chunks.append(Chunk(packed, random.randbytes(len(ids) * encoder.width // 8), 1.0))
    path.write_bytes(pickle.dumps(list(zip(texts, map(tuple, chunks), strict=True))))
    return path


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


def measure(
    packages: list[Path], old: Path, urls: Iterator[str], pages: list[Path], settings: Settings
) -> list[dict[str, float]]:
    """Each package's figures, as the medians of rounds in which they take turns."""
    size, encrypted = len(pages) * PAGE, settings.encrypted
    users, capacity = ["ana", "ben"] if size == REAL else ["ana"], 2 * size if size > REAL else None
    encoder, thread_length = f"{default_encoder().fingerprint}/1", size if settings.one_thread else 100
    filled = {package: next(urls) for package in packages}
    figures = {package: defaultdict(list) for package in packages}
    for package, url in filled.items():
        release.run(old, f"{WORKER}.fill", url, encrypted, users, pages, encoder, thread_length)
        if package != old:  # 0.1.0 has nothing to build
            for user in users:
                seconds = release.run(package, f"{WORKER}.first_turn", url, encrypted, user, capacity)
                figures[package]["first"].append(seconds)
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
@click.option("--messages", "sizes", multiple=True, type=int, default=[10_000, REAL], show_default=True)
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path), help="Keep the encoded messages here.")
@click.option("--postgres", is_flag=True, help="On a PostgreSQL server of its own, in place of SQLite.")
@click.option("--encrypted", is_flag=True)
@click.option("--one-thread", is_flag=True, help="Put all the messages in the current thread, not 100 in each.")
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1), help="Processes of each version.")
@click.option("--start/--no-start", "with_start", default=True, help="Also a process's start, and a burst of tools.")
@click.option("--peer", type=click.Choice(list(release.COMMITS)), default="0.1.0", show_default=True)
def main(sizes: list[int], cache: Path | None, postgres: bool, with_start: bool, peer: str, **settings):
    report.print_machine()
    header = ["", "Now", peer, "Ratio"]
    with (
        release.checked_out() as first,
        release.checked_out(peer) as old,
        databases(postgres) as urls,
        tempfile.TemporaryDirectory() as scratch,
    ):
        old = first if peer == "0.1.0" else old
        (cache := cache or Path(scratch)).mkdir(exist_ok=True)
        for size in sizes:
            pages = [page_file(cache, number) for number in range(size // PAGE)]
            packages = [release.ROOT, old] if size <= REAL else [release.ROOT]
            ours, *peers = measure(packages, first, urls, pages, Settings(**settings))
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
