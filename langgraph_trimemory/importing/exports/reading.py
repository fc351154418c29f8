"""An export as a whole: which product wrote it, and its records.

It is read twice. The first pass writes nothing, so a file that is cut short or not understood changes nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.importing.exports import chatgpt, claude, mem0
from langgraph_trimemory.importing.exports.fields import BrokenRecordError
from langgraph_trimemory.importing.exports.files import ExportFile
from langgraph_trimemory.importing.exports.streaming import JsonStream, TooLarge, load_whole
from langgraph_trimemory.importing.records import Conversation, Statement
from langgraph_trimemory.importing.report import Progress


class _Format(NamedTuple):
    name: str
    key: str  # which only its records have
    read: Callable[[object], Conversation | Statement]


_FORMATS = [
    _Format("chatgpt", "mapping", chatgpt.read_conversation),
    _Format("claude", "chat_messages", claude.read_conversation),
    _Format("mem0", "memory", mem0.read_memory),
]
_OUR_KEYS = {"user_id", "threads"}
_MOST_UNKNOWN = 1000  # records at the start of a file, after which it counts as not understood


@dataclass
class Export:
    files: list[ExportFile]
    format: _Format
    users: set[str] = field(default_factory=set)  # whom its records name
    skipped: list[str] = field(default_factory=list)

    def records(self, progress: Progress) -> Iterator[Conversation | Statement]:
        """Those that can be read. `survey` has reported the others."""
        for _, _, record in _all_records(self.files, "Importing", progress, []):
            with suppress(BrokenRecordError):
                yield self.read(record)

    def read(self, record: object) -> Conversation | Statement:
        if isinstance(record, TooLarge):
            raise BrokenRecordError(f"it is larger than {TooLarge.limit}")
        return self.format.read(record)


def survey(files: list[ExportFile], progress: Progress) -> Export:
    """Read all of it, and refuse it unless there is something to import."""
    export = Export(files, _one_format(files))
    holds_something = False
    pages: list[dict[str, object]] = []
    memory_ids = set()
    for file, number, record in _all_records(files, "Checking", progress, pages):
        # A broken record counts too, or a file of two users could pass for that of one.
        if export.format.name == "mem0" and isinstance(record, dict):
            memory_ids.add(str(record.get("id", number)))
            if record.get("user_id") not in (None, ""):
                export.users.add(str(record["user_id"]))
        try:
            read = export.read(record)
        except BrokenRecordError as error:
            export.skipped.append(f"{file.name}, record {number}{_label(record)}: {error}.")
        else:
            holds_something |= isinstance(read, Statement) or bool(read.messages or read.settings or read.is_private)
    if not holds_something:
        raise _holds_nothing(files, export.skipped)
    if export.format.name == "mem0" and (lack := mem0.missing_pages(pages, len(memory_ids))):
        export.skipped.insert(0, f"{files[0].name} {lack}")
    return export


def our_own(files: list[ExportFile]) -> dict[str, Any] | None:
    """What `memory.export` gave, if that is what the files are."""
    if len(files) > 1 or not files[0].size:
        return None
    missing = set(_OUR_KEYS)
    with files[0].open() as opened:
        for key in JsonStream(opened, files[0].name).keys():  # noqa: SIM118, it is no dict
            missing.discard("user_id" if key == "space" else key)  # a space's export names it in the place of a user
            if not missing:
                break
    if missing:
        return None
    with files[0].open() as opened:
        exported: dict[str, Any] = load_whole(opened, files[0].name)
    return exported


def _all_records(
    files: list[ExportFile], step: str, progress: Progress, envelopes: list[dict[str, object]]
) -> Iterator[tuple[ExportFile, int, object]]:
    """Yield each record after its file and its number there, and add to `envelopes`. Progress is in bytes."""
    done, total = 0, sum(file.size for file in files)
    for file in files:
        with file.open() as opened:
            stream = JsonStream(opened, file.name)
            for number, record in enumerate(stream.records(), 1):
                yield file, number, record
                progress(step, done + opened.tell(), total)
        envelopes += stream.envelopes
        done += file.size
        progress(step, done, total)


def _one_format(files: list[ExportFile]) -> _Format:
    formats = {found.name: found for file in files if (found := _format_of(file))}
    if not formats:
        raise _holds_nothing(files, [])
    if len(formats) > 1:
        raise InvalidInputError(
            f"{files[0].name} and the files beside it mix {' with '.join(formats)}. Give each alone."
        )
    return formats.popitem()[1]


def _format_of(file: ExportFile) -> _Format | None:
    """That of the first record that has one. None for an empty list."""
    if not file.size:
        raise InvalidInputError(f"{file.name} is empty. Download the export again.")
    has_records = False
    with file.open() as opened:
        for record in islice(JsonStream(opened, file.name).records(), _MOST_UNKNOWN):
            has_records = True
            for known in _FORMATS:
                if isinstance(record, dict) and known.key in record:
                    return known
    if has_records:
        raise InvalidInputError(
            f"{file.name} is not understood: it is no export of ChatGPT, Claude, Mem0 or TriMemory, and no SQLite "
            "database. The records of such an export have `mapping`, `chat_messages` or `memory`."
        )
    return None


def _holds_nothing(files: list[ExportFile], skipped: list[str]) -> InvalidInputError:
    advice = f"The first fault: {skipped[0]}" if skipped else "Check that it is the right file."
    return InvalidInputError(f"{files[0].name} holds no message or memory that can be imported. {advice}")


def _label(record: object) -> str:
    """The title and the id, by which its owner can find it."""
    fields = record if isinstance(record, dict) else {}
    names = [fields.get(key) for key in ("title", "name", "id", "uuid")]
    shown = [repr(name[:60]) for name in names if isinstance(name, str) and name]
    return f" ({', '.join(shown)})" if shown else ""
