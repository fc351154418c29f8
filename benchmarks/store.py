"""A warm vector search in TriMemoryStore against a bare numpy product over the same vectors.

Then the first search after a put, against the search that follows it. The puts come from another connection, as
another worker's would, and every second one replaces an item.
"""

import time
from statistics import median

import click
import numpy as np
from langgraph.store.base import PutOp

from benchmarks import report
from benchmarks.saver import databases
from langgraph_trimemory import TriMemoryStore

DIMS = 384


def timed(call, *arguments, **options) -> float:
    start = time.perf_counter()
    call(*arguments, **options)
    return 1000 * (time.perf_counter() - start)


def measure(kind: str, vectors: np.ndarray) -> list[str]:
    index = {"dims": DIMS, "embed": lambda texts: vectors[[int(text) for text in texts]], "fields": ["n"]}
    with databases(kind) as (url, _), TriMemoryStore(url, index=index) as store:
        for start in range(0, len(vectors), 10_000):
            store.batch(PutOp(("docs",), str(n), {"n": n}) for n in range(start, min(start + 10_000, len(vectors))))
        cold = timed(store.search, ("docs",), query="0")
        warm = [(timed(store.search, ("docs",), query=str(n)), timed(np.dot, vectors, vectors[n])) for n in range(50)]
        nearest = np.argsort(-(vectors @ vectors[7]))[:10].tolist()
        assert [item.value["n"] for item in store.search(("docs",), query="7")] == nearest
        pairs = []
        with TriMemoryStore(url, index=index) as writer:
            for n in range(50):
                writer.put(("docs",), str(n) if n % 2 else f"new {n}", {"n": n})
                pairs.append([timed(store.search, ("docs",), query="0") for _ in ("first", "warm")])
    ours, bare = map(median, zip(*warm, strict=True))
    first, following = map(median, zip(*pairs, strict=True))
    return [
        kind,
        f"{ours:.1f} ms",
        f"{bare:.1f} ms",
        f"{ours / bare:.2f}",
        f"{first:.1f} ms",
        f"{first / following:.2f}",
        f"{cold:,.0f} ms",
    ]


@click.command(help=__doc__)
@click.option("--items", default=100_000, show_default=True, type=click.IntRange(50))
def main(items: int) -> None:
    report.print_machine()
    vectors = np.random.default_rng(0).standard_normal((items, DIMS), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    header = ["Database", "Warm search", "numpy product", "Ratio", "After a put", "/ warm", "First search"]
    report.print_table(f"{items:,} vectors", header, [measure(kind, vectors) for kind in ("sqlite", "postgres")])


if __name__ == "__main__":
    main()
