"""Any Python string as text that both databases accept.

PostgreSQL rejects NUL, and neither driver can encode a lone surrogate. Each is written as the noncharacter
U+FFFF and four hexadecimal digits. Ordinary text is stored as it is, and a prefix stays a prefix.
"""

import re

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
