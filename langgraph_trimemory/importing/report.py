"""What an import tells its caller, while it runs and at its end."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

Progress = Callable[[str, int, int], object]  # the step's name, and how much of how much is done


@dataclass
class ImportReport:
    """What one import did. A second run of it adds nothing."""

    source: str  # "chatgpt", "claude", "mem0", "langgraph" or "trimemory"
    added: dict[str, int] = field(default_factory=Counter)  # how many of each kind were new
    left_out: dict[str, int] = field(default_factory=Counter)  # how many were not taken on purpose, by the reason
    skipped: list[str] = field(default_factory=list)  # each thing that could not be taken, and why


def no_progress(step: str, done: int, total: int) -> None:
    """For a caller that does not ask."""
