"""The marks in a reply of ChatGPT's, which its app draws as links and cards.

Most are written with characters of the private use area: U+E200, the mark's kind, each argument after U+E202, U+E201.
"""

import json
import re

# A reply that was stopped may end inside one.
_MARK = re.compile("( ?)\ue200([a-z_]+)(?:\ue202([^\ue200\ue201]*))?(?:\ue201|\\Z)")
_STRAY = re.compile("[\ue200-\ue206]")  # the higher ones enclose the words that a citation is for
# Older citations. Japanese and Chinese use these brackets for headings, which have no dagger.
_CITATION = re.compile(
    r" ?(?:【[^【】†\n]*†[^【】\n]*】|【oaicite:\d+】|:contentReference\[oaicite:\d+\]\{index=\d+\})"
)


def without_marks(text: str, *, by_user: bool) -> str:
    """Return the text as it reads on the screen, without its citations. What a user could have typed stays."""
    text = _MARK.sub(_shown, text)
    if by_user:
        return text
    return _STRAY.sub("", _CITATION.sub("", text))


def _shown(mark: re.Match[str]) -> str:
    """Return the words that a mark puts in its sentence. A citation, a picture or a card puts none."""
    space, kind, arguments = mark.groups("")
    first = arguments.partition("\ue202")[0]
    if kind.endswith("entity"):
        return space + _name(first)
    if kind in ("url", "link", "link_title"):
        return space + first
    is_before_word = mark.string[mark.end() : mark.end() + 1].isalnum()
    return space if is_before_word else ""


def _name(entity: str) -> str:
    """Return the name of an entity, which is a list such as ["city", "Lisbon", "capital of Portugal"]."""
    if not entity.startswith("["):
        return entity
    try:
        fields = json.loads(entity)
    except (ValueError, RecursionError):  # the model writes it, and may leave a quotation mark unescaped
        fields = re.split(r'"\s*,\s*"?', entity.strip('[]"'))
    return str(fields[:2][-1]) if fields else ""
