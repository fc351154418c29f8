"""Any Python string as text that both databases accept.

PostgreSQL rejects NUL, and neither driver can encode a lone surrogate. Each is written as the noncharacter
U+FFFF and four hexadecimal digits. Ordinary text is stored as it is, and a prefix stays a prefix. Every transaction
does this to its parameters and undoes it in its results, so the code above never sees the stored form.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from langgraph_trimemory.db.driver import Row, Transaction

_UNSTORABLE = re.compile("[\x00\ud800-\udfff\uffff]")
_ESCAPED = re.compile("\uffff([0-9a-f]{4})")


def escape(text: str) -> str:
    if text.isascii() and "\x00" not in text:
        return text
    return _UNSTORABLE.sub(lambda found: f"\uffff{ord(found[0]):04x}", text)


def unescape(text: str) -> str:
    if "\uffff" not in text:
        return text
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)


def escaped(params: Sequence[Any]) -> Row:
    for value in params:
        if isinstance(value, str) and (not value.isascii() or "\x00" in value):
            return tuple([escape(each) if isinstance(each, str) else each for each in params])
    return tuple(params)


def unescaped(rows: list[Row]) -> list[Row]:
    if not _holds_escapes(rows):
        return rows
    return [tuple(unescape(value) if type(value) is str else value for value in row) for row in rows]


class EscapingTransaction(Transaction):
    def __init__(self, wrapped: Transaction) -> None:
        self._wrapped = wrapped

    def execute(self, sql: str, params: Sequence[Any] = ()) -> int:
        return self._wrapped.execute(sql, escaped(params))

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._wrapped.executemany(sql, map(escaped, rows))

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        return unescaped(self._wrapped.all(sql, escaped(params)))

    def lock(self, name: str) -> None:
        self._wrapped.lock(name)

    def columns(self, table: str) -> list[str]:
        return self._wrapped.columns(table)


def _holds_escapes(rows: list[Row]) -> bool:
    for row in rows:
        for value in row:
            if type(value) is str and "\uffff" in value:
                return True
    return False
