"""Finding the JSON files of an export, in a zip, in a folder or alone."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from langgraph_trimemory.errors import InvalidInputError

_CONVERSATIONS = re.compile(r"conversations(?:-\d+)?\.json", re.IGNORECASE)
_LARGEST_UNPACKED = 16 << 30  # bytes
_HIGHEST_RATIO = 500  # of unpacked to packed bytes; a real export has about 10, and deflate can reach 1,030
_ANY_RATIO_BELOW = 16 << 20  # bytes
_FOLDER_LEVELS = 3
_ENCRYPTED = 1  # a bit of a zip member's flags


class ExportFile(NamedTuple):
    path: Path
    member: zipfile.ZipInfo | None = None  # if `path` is a zip

    @property
    def name(self) -> str:
        return f"{self.member.filename} in {self.path}" if self.member else str(self.path)

    @property
    def size(self) -> int:
        return self.member.file_size if self.member else self.path.stat().st_size

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """A member is unpacked as it is read, never to disk, and never past the size that the zip gives for it."""
        with _reading(self.name), ExitStack() as stack:
            if self.member:
                archive = stack.enter_context(zipfile.ZipFile(self.path))
                yield stack.enter_context(archive.open(self.member))
            else:
                yield stack.enter_context(self.path.open("rb"))


def is_export(path: Path) -> bool:
    """Whether it is for this package to read, and not for a database's driver."""
    if not os.path.exists(path):  # noqa: PTH110, as a URL may be too long for `Path.exists`
        return path.suffix.lower() in (".json", ".jsonl", ".zip") and ":" not in str(path)[2:]
    return not path.is_file() or not _starts_with(path, b"SQLite format 3\x00")


def find_files(path: Path) -> list[ExportFile]:
    with _reading(str(path)):
        if path.is_dir():
            return _in_folder(path)
        if path.exists() and not path.is_file():
            raise InvalidInputError(f"{path} is a pipe or a device, and an export is read twice. Save it as a file.")
        return _in_zip(path) if _starts_with(path, b"PK") else [ExportFile(path)]


def _in_folder(folder: Path) -> list[ExportFile]:
    names = []
    for level in range(_FOLDER_LEVELS):
        names += [file.relative_to(folder).as_posix() for file in folder.glob("*/" * level + "*") if file.is_file()]
    return [ExportFile(folder / name) for name in _choose(folder, names)]


def _in_zip(path: Path) -> list[ExportFile]:
    with zipfile.ZipFile(path) as archive:
        members = [archive.getinfo(name) for name in _choose(path, archive.namelist())]
    for member in members:
        # Python unpacks the other methods without a bound on their output.
        if member.flag_bits & _ENCRYPTED or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidInputError(f"{path} has a password or an unusual compression. Unpack it, and give the folder.")
    unpacked = sum(member.file_size for member in members)
    if unpacked > min(_LARGEST_UNPACKED, max(_ANY_RATIO_BELOW, _HIGHEST_RATIO * path.stat().st_size)):
        raise InvalidInputError(
            f"{path} would unpack to {unpacked >> 20:,} MB. The limit is {_LARGEST_UNPACKED >> 30} GB, and "
            f"{_HIGHEST_RATIO} times the zip's size. If you trust it, unpack it and give the folder."
        )
    return [ExportFile(path, member) for member in members]


def _choose(source: Path, names: Sequence[str]) -> list[str]:
    """The files of conversations that lie highest, or else the only JSON file."""
    paths = {name: PurePosixPath(name.replace("\\", "/")) for name in sorted(names)}
    chosen = [name for name, path in paths.items() if _CONVERSATIONS.fullmatch(path.name)]
    if not chosen:
        # macOS puts a hidden twin beside each file that it zips.
        chosen = [name for name, path in paths.items() if path.suffix.lower() == ".json" and path.name[0] != "."]
        if len(chosen) != 1:
            raise InvalidInputError(
                f"{source} holds no conversations.json, so it is no export of ChatGPT or Claude. "
                "If the export is a file or another zip inside it, give that."
            )
    top = min(len(paths[name].parts) for name in chosen)
    chosen = [name for name in chosen if len(paths[name].parts) == top]
    folders = sorted({str(paths[name].parent) for name in chosen})
    if len(folders) > 1:
        raise InvalidInputError(
            f"{source} holds an export in {folders[0]} and another in {folders[1]}, which may be two people's. "
            "Give one of those folders."
        )
    return chosen


def _starts_with(path: Path, signature: bytes) -> bool:
    with ExportFile(path).open() as file:
        return file.read(len(signature)) == signature


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInputError(f"Cannot read {name}: {error.strerror}. Check the path and its rights.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InvalidInputError(f"Cannot read {name}: the zip is damaged or cut short. Download it again.") from error
