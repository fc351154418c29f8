"""Naming the cause when a file was pasted from a chat, a web page or an editor, and a parser would blame its effect."""

import json
import re

ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000]")

_FENCE = re.compile(r"^(?:```|~~~)", re.MULTILINE)
_SPACE_IN_SYNTAX = re.compile(rf"^[ -]*(?:[\w\"' -]+: *)?{ODD_SPACE.pattern}", re.MULTILINE)


def fence(text: str) -> str | None:
    if found := _FENCE.search(text):
        return f"line {_line(text, found.start())}: this is a Markdown code fence. Keep only what is between the fences"
    return None


def foreign_comment(text: str, line: int) -> str | None:
    """On the line at which the parser stopped, from 0, or on the one before."""
    for found in re.finditer(r"^ *(?://|/\*)", text, re.MULTILINE):
        if (number := _line(text, found.end())) in (line, line + 1):
            return f"line {number}: a comment in YAML starts with #. Change or remove this one"
    return None


def tab(text: str, line: int) -> str | None:
    """`line` is where the parser stopped, from 0."""
    if any(re.match(r" *\t", each) for each in text.split("\n")[line : line + 1]):
        return f"line {line + 1}: this is not valid YAML: it is indented with a tab. Use spaces"
    return None


def odd_space(text: str, position: int | None = None) -> str:
    """For a text that is known to have one where a plain space belongs."""
    if position is None:
        found = _SPACE_IN_SYNTAX.search(text) or ODD_SPACE.search(text)
        position = found.end() - 1 if found else 0
    kind = "a no-break space" if text[position] in "\u00a0\u2007\u202f" else "a special space"
    return (
        f"line {_line(text, position)}: there is {kind} (U+{ord(text[position]):04X}). Replace each with a plain space"
    )


def json_fault(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if ODD_SPACE.match(after):
        return odd_space(error.doc, error.pos)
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
