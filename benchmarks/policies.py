"""PolicyBench (github.com/amabito/tri-memory, Apache-2.0): does the packet lead with the right document?

The data names no right document, so RIGHT is model-labelled from its gold answers. A case passes if the packet
leads with one of those, holds them all, and offers no draft or superseded document.
"""

import json
from pathlib import Path
from random import Random

import click

from benchmarks import locomo, report
from langgraph_trimemory import TriMemory
from langgraph_trimemory.memory.relevance import relevance
from langgraph_trimemory.memory.retrievers import default_encoder

AS_OF = "2026-02-01"
AUTHORITIES = ["CISO", "IT Director", "Department Head", "Working Group"]
RIGHT = {"002": [0, 1], "008": [0, 1], "003": [0, 2], "009": [1, 2]}  # the first document, in every other case


def by_packet(query: str, documents: list[dict]) -> list[str]:
    with TriMemory(":memory:") as memory:
        memory.policies.add(documents, AUTHORITIES)
        return [document.doc_id for document in memory.policies.resolve(query, AS_OF).in_force]


def by_similarity(query: str, documents: list[dict]) -> list[str]:
    """The same search, with no notion of status, date or authority. It offers its two best."""
    scores = relevance(
        query, [f"{each['title']} {each['title']} {each['content']}" for each in documents], default_encoder()
    )
    return [each["doc_id"] for _, each in sorted(zip(scores, documents, strict=True), key=lambda pair: -pair[0])][:2]


@click.command(help=__doc__)
@locomo.data_argument
def main(data: Path) -> None:
    cases = [json.loads(line) for line in data.read_text(encoding="utf-8").splitlines() if line.strip()]
    everything = [document for case in cases for document in case["documents"]]
    void = {document["doc_id"] for document in everything if document["status"] in ("draft", "superseded")}
    rows = []
    for name, method in {"Similarity alone": by_similarity, "policies.resolve": by_packet}.items():
        rows.append([name])
        for together in (False, True):
            led = passed = 0
            for seed, case in enumerate(cases):
                documents = everything if together else case["documents"]
                offered = method(case["query"], Random(seed).sample(documents, len(documents)))
                right = {case["documents"][index]["doc_id"] for index in RIGHT.get(case["sample_id"][-3:], [0])}
                led += (leads := bool(right.intersection(offered[:1])))
                passed += leads and right <= set(offered) and not void.intersection(offered)
            rows[-1] += [led, passed]
    header = ["", "Own 3 documents: leads", "passes", f"All {len(everything)}: leads", "passes"]
    report.print_table(f"PolicyBench, of {len(cases)} cases", header, rows)


if __name__ == "__main__":
    main()
