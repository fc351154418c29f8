"""How many answers to the offer of a refund are taken for a yes, of those that are one and those that are not."""

from benchmarks import report
from langgraph_trimemory.memory.retrievers import default_encoder
from langgraph_trimemory.support.understanding.consent import consents
from tests.support.understanding.test_consent import OFFER, answers


def taken(name: str) -> str:
    texts = answers(name)
    count = sum(consents(text, OFFER, default_encoder()) for text in texts)
    return f"{count:,} of {len(texts):,} ({count / len(texts):.1%})"


if __name__ == "__main__":
    sets = {"Held out": "held_out_", "Read while tuning": ""}
    rows = [[title, taken(f"{prefix}yes"), taken(f"{prefix}not_yes")] for title, prefix in sets.items()]
    report.print_table(f"Consent, on {default_encoder().name}", ["Answers", "True yeses taken", "Others taken"], rows)
