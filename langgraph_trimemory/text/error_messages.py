"""Finding what a failed tool says is wrong, in a form that is equal whenever the same thing is.

Most of such an output is about the occasion: stack frames, progress, quoted source, counts. The message is the last
exception, or else the first complaint. Its paths, numbers and ids are then left out, and its other words must all
agree, because two errors that differ in one name, such as that of a missing module, have different fixes.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from langgraph_trimemory.text.failures import EXCEPTION, EXIT_CODE, LABELLED, lines_of

_ENOUGH = 4  # words; a message with fewer, and no quoted name, goes on in the next lines
_MOST_LINES = 3
_AROUND_EXIT_CODE = 7  # words in a line that only gives the exit code

_COMPLAINT = re.compile(
    r"\b(?:errors?|fatal|panic\w*|fail(?:ed|ure)?|cannot|can't|could not|couldn't|unable|denied|refused|rejected"
    r"|invalid|unknown|undefined|unexpected|missing|not found|no such|timed out)\b(?![./_-]\w)",
    re.IGNORECASE,
)
_ABSENCE = re.compile(r"not found|no such|not exist|(?:not|n't) (?:find|open|load|resolve|stat)", re.IGNORECASE)
# A stack frame, a line of quoted source, a warning, or a wrapper's word that its command has failed.
_ASIDE = re.compile(
    r"^\s+(?:at |from |File \")|^At \S*:\d|^Traceback |^\s*\d*\s*\||^>|^\W*$|^ ?Please fix your mistakes"
    r"|^(?:\S+:? )?\W?(?i:warn(?:ing)?|hint|note)\b|(?i:\bcommand (?:failed|.* returned non-zero))"
)
_CARET = re.compile(r"\s*[~^]+")
_PLACE = re.compile(r"\S*\.\w{1,6}(?::\d+|\(\d+,\d+\)|:? line \d+)(?::\d+)?(?::in \S+)?|\bline \d+", re.IGNORECASE)
_MEASURE = re.compile(r"(?<=\d) ?(?:[KMGT]i?B|bytes?|ms|seconds?|minutes?)\b")
_PROGRAM = re.compile(r"^(?:\S*/)?(?:ba|z|da)?sh: (?:\d+: )?|^\w+:(?=\S*/)")
_PATH = re.compile(
    r"(?<![\w@.-])(?:(?:\w+://|[A-Z]:\\|~?/|\.\.?/)[^\s'\"`,;)]+|[\w.:@-]+(?:/[\w.-]+)+\.[a-z]{1,4}\b(?!/))"
)
_WORD = re.compile(r"\w+")
_QUOTED_NAME = re.compile(r"['\"`‘][^'\"`’]*[^\W\d][^'\"`’]*['\"`’]")
# A word with digits that is no id: a name such as "boto3" or "psycopg2", or a code such as "TS2307".
_NAME_WITH_DIGITS = re.compile(r"[A-Za-z_]+\d{1,2}[A-Za-z_]*|[A-Z]{1,3}\d{3,4}")
_STATUS = re.compile(r"(?:^|(?i:error|status|code|http\S*)\W{1,3})([45]\d\d)\b")
_LABELS = frozenset(("error", "errors", "err", "fatal", "failed", "failure", "fail", "e", "npm", "code", "build"))


class ErrorMessage(NamedTuple):
    """What an output says is wrong."""

    text: str  # as it was printed
    words: tuple[str, ...]  # which are equal for the same error. There are none if the output does not say


def error_message(output: str) -> ErrorMessage:
    """Return the message in the output of a tool that has failed."""
    lines = _telling_lines(lines_of(output))
    exceptions = [found["error"] for line in lines if (found := EXCEPTION.search(line.strip()))]
    if exceptions and len(_words(exceptions[-1])) > 1:
        return ErrorMessage(exceptions[-1], tuple(_words(exceptions[-1])))

    # A cause, such as a linker's, often comes before the line that is labelled as the error.
    complaint = next((at for at, line in enumerate(lines) if _COMPLAINT.search(line)), None)
    labelled = next((at for at, line in enumerate(lines) if LABELLED.search(line)), None)
    starts = sorted({at for at in (complaint, labelled) if at is not None})
    chosen = sorted({at for start in starts for at in _statement(lines, start)})
    message = [lines[at].strip() for at in chosen] if chosen else [line.strip() for line in lines[-_MOST_LINES:]]
    return ErrorMessage("\n".join(message), tuple(word for line in message for word in _words(line)))


def _telling_lines(lines: Sequence[str]) -> list[str]:
    """Return the lines that may be a part of the message."""
    telling = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if _ASIDE.search(line) or _CARET.fullmatch(following):
            continue
        is_only_exit_code = (
            EXIT_CODE.search(line) and len(_words(line)) <= _AROUND_EXIT_CODE and not LABELLED.search(line)
        )
        if _words(EXIT_CODE.sub("", line)) and not is_only_exit_code:
            telling.append(line)
    return telling


def _statement(lines: Sequence[str], start: int) -> list[int]:
    """Return the number of this line, and of as many after it as it needs to say something."""
    numbers, count = [], 0
    for at in range(start, min(start + _MOST_LINES, len(lines))):
        numbers.append(at)
        count += len(_words(lines[at]))
        if (count >= _ENOUGH and not lines[at].endswith(":")) or _QUOTED_NAME.search(lines[at]):
            break
    return numbers


def _words(line: str) -> list[str]:
    """Return the words that are not about the occasion. Of a file that is missing, the name is not."""
    line = _PLACE.sub(" ", _PROGRAM.sub("", _MEASURE.sub("", line.strip())))
    is_absence = bool(_ABSENCE.search(line))
    line = _PATH.sub(lambda path: re.split(r"[/\\]", path[0].rstrip("/\\"))[-1] if is_absence else " ", line)
    words = _STATUS.findall(line)
    for word in _WORD.findall(line):
        is_value = any(map(str.isdigit, word)) and not _NAME_WITH_DIGITS.fullmatch(word)
        if not is_value and word.lower() not in _LABELS:
            words.append(word.lower())
    return words
