"""Naming the cause when a file was pasted from a chat, a web page or an editor, and a parser would blame its effect."""

import json
import re

import yaml

ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000]")

_FENCE = re.compile(r"^(?:```|~~~)", re.MULTILINE)
_SPACE_IN_SYNTAX = re.compile(rf"^[ -]*(?:[\w\"' -]+: *)?{ODD_SPACE.pattern}", re.MULTILINE)


class OddSpaceError(Exception):
    """A space that YAML takes for a letter stands where it would have indented or parted something."""


def explain(error: json.JSONDecodeError | yaml.MarkedYAMLError | OddSpaceError, text: str) -> str:
    """Return the line at which the text went wrong, the cause, and the way out if it is known."""
    if isinstance(error, OddSpaceError):
        found = _SPACE_IN_SYNTAX.search(text) or ODD_SPACE.search(text)
        return _odd_space(text, found.end() - 1 if found else 0)
    if isinstance(error, json.JSONDecodeError):
        return code_fence(text) or _json_fault(error)
    return code_fence(text) or _yaml_fault(error, text)


def code_fence(text: str) -> str | None:
    """Return the complaint about a Markdown code fence, or None if the text has none."""
    if found := _FENCE.search(text):
        return f"line {_line(text, found.start())}: this is a Markdown code fence. Keep only what is between the fences"
    return None


def _yaml_fault(error: yaml.MarkedYAMLError, text: str) -> str:
    lines = ["", *text.split("\n")]  # numbered from 1
    stopped_at = error.problem_mark.line + 1 if error.problem_mark else 1
    if any(re.match(r" *\t", line) for line in lines[stopped_at : stopped_at + 1]):
        return f"line {stopped_at}: this is not valid YAML: it is indented with a tab. Use spaces"
    for number, line in enumerate(lines[stopped_at - 1 : stopped_at + 1], stopped_at - 1):
        if re.match(r" *(?://|/\*)", line):
            return f"line {number}: a comment in YAML starts with #. Change or remove this one"
    return f"line {stopped_at}: this is not valid YAML: {error.problem}"


def _odd_space(text: str, position: int) -> str:
    line, space = _line(text, position), text[position]
    kind = "a no-break space" if space in "\u00a0\u2007\u202f" else "a special space"
    return f"line {line}: there is {kind} (U+{ord(space):04X}). Replace each with a plain space"


def _json_fault(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if ODD_SPACE.match(after):
        return _odd_space(error.doc, error.pos)
    if after.startswith(("//", "/*", "#")):
        cause = "JSON allows no comments. Remove this one, or save the file as YAML, where they start with #"
    elif after.startswith(("“", "”", "‘", "’", "„", "'")):
        cause = f'JSON needs straight double quotes. Replace {after[0]} with "'
    elif re.match(r",\s*[]}]", before[-1:] + after) or re.match(r",\s*[]}]", after):
        cause = "JSON allows no comma before a closing bracket. Remove it"
    elif re.search(r":\s*\d{1,3},$", before) and re.match(r"\d{3}\b", after):
        cause = "a number in JSON has no commas. Remove them, or put it in quotes"
    else:
        cause = f"this is not valid JSON: {error.msg}"
    return f"line {error.lineno}: {cause}"


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
