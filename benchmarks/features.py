"""What each feature of the ranking earns: the change in recall on LoCoMo, PrefEval and BEAM when its weight is 0.

Every figure is of whole turns through TriMemoryChatModel, scored as the set's own benchmark scores them. A question is
asked once with all the features, and again without each that it has. A blank cell means that no question has the
feature, and a star that the change is more than twice its standard error over the questions.
"""

from collections.abc import Callable, Sequence
from math import sqrt
from pathlib import Path
from statistics import mean, stdev
from typing import NamedTuple
from unittest import mock

import click
from langchain_core.messages import BaseMessage

from benchmarks import beam, encodings, locomo, prefeval, recall, report
from langgraph_trimemory.chat.prompt import quoting
from langgraph_trimemory.search.features import WEIGHTS

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Task(NamedTuple):
    """One column of the table."""

    conversations: list[locomo.Conversation]
    found: Callable[[locomo.Question, list[BaseMessage], int], float]  # scores a prompt, given its budget
    budget: int
    mode: str = "direct"


class Result(NamedTuple):
    """One question's score with all the features, and its change without each feature that the question has."""

    score: float
    changes: dict[str, float]


def measure(task: Task, names: Sequence[str]) -> list[Result]:
    """Ask every question with all the features, and then without each of those named."""
    method, results = recall.wrapped(task.budget), []
    for conversation in task.conversations:
        for number, question in enumerate(conversation.questions):
            tail = recall.ending(task.mode, conversation.questions, number)
            with mock.patch.object(quoting, "choose", wraps=quoting.choose) as choose:
                prompt, _ = method(conversation, tail)
            features = choose.call_args.args[0].selected.features if choose.called else {}
            choose.reset_mock()  # it holds the whole archive
            result = Result(task.found(question, prompt, task.budget), {})
            for name in names:
                if name in features and features[name].any():
                    with mock.patch.dict(WEIGHTS, {name: 0}):
                        prompt, _ = method(conversation, tail)
                    result.changes[name] = task.found(question, prompt, task.budget) - result.score
            results.append(result)
    return results


def cell(results: list[Result], name: str) -> str:
    """Format the mean change without a feature."""
    if not any(name in result.changes for result in results):
        return ""
    changes = [result.changes.get(name, 0) for result in results]
    is_clear = len(changes) > 1 and abs(mean(changes)) > 2 * stdev(changes) / sqrt(len(changes))
    return f"{mean(changes):+z.3f}{'*' if is_clear else ''}"


@click.command(help=__doc__)
@click.argument("locomo_file", metavar="LOCOMO", type=_FILE)
@click.argument("prefeval_file", metavar="PREFEVAL", type=_FILE)
@click.argument("beam_file", metavar="BEAM", type=_FILE)
@click.option("--feature", "names", type=click.Choice(list(WEIGHTS)), multiple=True, help="Drop only these.")
@encodings.cache_option
def main(locomo_file: Path, prefeval_file: Path, beam_file: Path, names: Sequence[str], cache: Path | None) -> None:
    names = names or list(WEIGHTS)
    friends, chats = locomo.load(locomo_file), beam.load(beam_file)
    _, users = prefeval.load(prefeval_file)
    tasks = {
        "LoCoMo, direct": Task(friends, recall.found, 2048),
        "Follow-up": Task(friends, recall.found, 2048, "follow-up"),
        "PrefEval, stated": Task(users["stated"], prefeval.found, prefeval.BUDGET),
        "Implied": Task(users["implied"], prefeval.found, prefeval.BUDGET),
        "BEAM, 1,024": Task(chats, beam.found, 1024),
        "2,048": Task(chats, beam.found, 2048),
    }
    columns = []
    with encodings.kept_in(cache):
        for title, task in tasks.items():
            click.echo(f"Scoring {title}", err=True)
            columns.append(measure(task, names))
    rows = [["With all", "", *(f"{mean(result.score for result in column):.3f}" for column in columns)]]
    for name in names:
        rows.append([f"`{name}`", f"{WEIGHTS[name]:g}", *(cell(column, name) for column in columns)])
    report.print_table("The change in recall without each feature", ["", "Weight", *tasks], rows)


if __name__ == "__main__":
    main()
