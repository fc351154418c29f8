"""Reads LoCoMo (Maharana et al. 2024, CC BY-NC 4.0) as chat histories with questions and their evidence."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import click
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}

data_argument = click.argument("data", type=click.Path(exists=True, dir_okay=False, path_type=Path))


@dataclass(frozen=True)
class Question:
    text: str
    answer: str
    category: int | str
    evidence: list[BaseMessage]


@dataclass(frozen=True)
class Conversation:
    history: list[BaseMessage]
    questions: list[Question]


def load(path: Path) -> list[Conversation]:
    try:
        return [_conversation(sample) for sample in json.loads(path.read_bytes())]
    except (KeyError, TypeError, ValueError) as error:
        raise click.ClickException(f"{path} is not in the format of locomo10.json: {error!r}") from error


def _conversation(sample: dict) -> Conversation:
    parts = sample["conversation"]
    messages = {}
    for number in sorted(int(found[1]) for key in parts if (found := re.fullmatch(r"session_(\d+)", key))):
        written = parts[f"session_{number}_date_time"]
        date = datetime.strptime(written, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in parts[f"session_{number}"]:
            kind = HumanMessage if turn["speaker"] == parts["speaker_a"] else AIMessage
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            messages[turn["dia_id"]] = kind(
                turn["text"] + photo,
                id=turn["dia_id"],
                name=turn["speaker"],
                response_metadata={"created_at": date.isoformat()},
            )
    questions = [
        Question(entry["question"], str(entry["answer"]), entry["category"], evidence)
        for entry in sample["qa"]
        if entry["category"] in CATEGORIES
        and (evidence := [messages[key] for key in entry["evidence"] if key in messages])
    ]
    return Conversation(list(messages.values()), questions)
