"""Telling from a tool's output whether it has failed.

An exit code decides, since a command that succeeds may well print an old error. With none, the output has failed if it
is JSON that says so, or has a line of the form in which programs report errors.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

_ENDS = 6000  # characters that are read, from the start of an output and from its end
_LONGEST_LINE = 500
_LONGEST_JSON = 1_000_000
_DEEPEST = 4  # levels of JSON
_EDGE = 3  # lines at either end, where a tool puts the exit code
_OUTPUTS = ("stderr", "stdout", "output", "result")  # fields of JSON
_EXPLAINING = ("error", "message", "detail", "details", "error_description", "traceback", *_OUTPUTS)

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
EXIT_CODE = re.compile(
    r"(?:\b(?:exit(?:ed)?|return)(?: with)?[ _-]?(?:code|status)|^\W*(?:exit|rc)(?=[ :=]+-?\d+\W*$))"
    r"[\"' :=>]{1,4}(?P<code>-?\d{1,10})\b(?! [a-z])",
    re.IGNORECASE,
)
_EXIT_KEY = re.compile(r"(?:exit|return)[ _-]?(?:code|status)|rc", re.IGNORECASE)
# An exception's class and its message, as Python, Java, JavaScript, C# and their like print them.
EXCEPTION = re.compile(
    r"(?:^|^E\s+|^Caused by: |^Uncaught |^Unhandled \w+[.:] |^Exception in thread \"[^\"]*\" |^Error: )"
    r"(?P<error>(?:[\w$]+\.)*[A-Z][\w$]*(?:Error|Exception)(?:(?: \[\w+\])?: .*|\(.*\)|$))"
)
# A label such as "error:" that starts a line, or follows the name of a program or a place in a file.
LABELLED = re.compile(
    r"^(?:\S+: ?){0,2}(?:\w+ )?(?:fatal error|error|fatal|panic)(?:\[\w+\]| \w*\d+(?: \(\w+\))?| at line \d+)?\s?:"
    r"|^\W{0,2}(?:\w+ )?(?-i:ERR!|ERROR\b|FATAL\b)|^(?:\S+: )?(?:an )?error [a-z].*: "
    r"|^(?:npm|yarn|pnpm) error\b|^(?-i:E): ",
    re.IGNORECASE,
)
_OTHER_REPORT = re.compile(
    r"^Traceback \(most recent call last\)|^thread '.*' panicked|^Segmentation fault|\(\w+Error\)$"
    r"|^(?:--- )?FAIL(?:ED|URE)?\b|^BUILD FAIL|^make\S*: \*\*\*|^[\w./-]+: \(\d+\) "
    r"|^[=\s]*(?:Tests?:\s+)?[1-9]\d* (?:failed|failing)\b"
    r"|^[\w./-]+: (?:.*: )?(?:(?:command )?not found|Permission denied|No such file or directory)"
)


def reports_failure(output: str) -> bool:
    """Return whether this output of a tool says that the tool, or the command that it ran, has failed."""
    fields = _json_object(output)
    if fields is not None:
        return _fields_report_failure(fields)
    lines = lines_of(output)
    for line in (*lines[: -_EDGE - 1 : -1], *lines[:_EDGE]):
        if found := EXIT_CODE.search(line):
            return int(found["code"]) != 0
    return any(EXCEPTION.search(line) or LABELLED.search(line) or _OTHER_REPORT.search(line) for line in lines)


def lines_of(output: str) -> list[str]:
    """Return the lines at both ends of the output, without colours. Those of JSON are the lines of its values."""
    fields = _json_object(output)
    if fields is not None:
        if fields.get("error"):  # the other fields are then about the request
            fields = {name: fields[name] for name in _EXPLAINING if name in fields}
        output = "\n".join(_spelled(fields, _DEEPEST))
    if len(output) > 2 * _ENDS:
        start, end = output[:_ENDS], output[-_ENDS:]
        output = start + "\n" + end[end.find("\n") + 1 :]
    if "\n" not in output:  # the `repr` of a process or of a dict
        output = output.replace("\\n", "\n")
    lines = _COLOUR.sub("", output).splitlines()
    return [line[:_LONGEST_LINE].rstrip() for line in lines if line.strip()]


def _fields_report_failure(fields: dict[str, Any]) -> bool:
    for name, value in fields.items():
        if _EXIT_KEY.fullmatch(name) and type(value) is int:
            return value != 0
    for name in ("success", "ok"):
        if isinstance(fields.get(name), bool):
            return not fields[name]
    if any(fields.get(name) for name in ("error", "errors", "exception", "traceback", "is_error", "isError")):
        return True
    for name in ("status", "status_code", "statusCode"):
        status = fields.get(name)
        if status == "error" or (type(status) is int and 400 <= status < 600):
            return True
    for name in _OUTPUTS:
        value = fields.get(name)
        if isinstance(value, str) and reports_failure(value):
            return True
    return False


def _spelled(value: object, depth: int, name: str = "") -> Iterator[str]:
    """Yield the strings in a JSON value. What stands under "error" becomes one line, with that label."""
    if name in ("error", "errors") and value:
        text = "; ".join(_spelled(value, depth)) if isinstance(value, dict | list | str) else ""
        if text:
            yield text if "\n" in text or EXCEPTION.search(text) or LABELLED.search(text) else f"error: {text}"
    elif isinstance(value, str):
        yield value
    elif isinstance(value, dict) and depth:
        for key, part in value.items():
            yield from _spelled(part, depth - 1, key)
    elif isinstance(value, list) and depth:
        for part in value:
            yield from _spelled(part, depth - 1)


def _json_object(output: str) -> dict[str, Any] | None:
    """Return the output's fields, or None if it is no JSON object."""
    if len(output) > _LONGEST_JSON or not output.lstrip().startswith("{"):
        return None
    try:
        fields: dict[str, Any] = json.loads(output, strict=False)
    except (ValueError, RecursionError):
        return None
    return fields
