"""The values in a text that a later tool call may have to repeat exactly: ids, paths, symbols, dates and figures."""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterator

_ID, _DATE, _SYMBOL, _FIGURE = 1.0, 0.5, 0.2, 0.1  # what a value is worth, by its form
_SPOKEN = 2.0  # how many times more, if the user or the model has spelled it out
_CROWDED = 0.75  # among n of one shape in a message, each is worth 1 / n to this power

_WORD = re.compile(r"\w+(?:[-./:@]\w+|(?<=\d),\d{3}\b)*", re.ASCII)
_FIELD_NAME = re.compile(r"[A-Za-z_]+[\"']?:")
_NOT_PLAIN = re.compile(r"[\d_./@]|.[A-Z]")
_FIGURE_FORM = re.compile(r"\d{1,4}(?:[a-zA-Z]{1,2})?|\d+[.,:][\d.,:]+|[\d-]+T\d\d:.*")  # a time is one too
_DATE_FORM = re.compile(r"\d{1,4}[-/]\d\d?[-/]\d{1,4}")
_ID_FORM = re.compile(r"[\d/@]|^[A-Z]{5,}$")
_LETTERS_OR_DIGITS = re.compile(r"[a-zA-Z\d]+")


def values_in(text: str) -> Iterator[re.Match[str]]:
    """Yield each word that has a digit, or is spelled as a path or a symbol is. The name of a field is no value."""
    for word in _WORD.finditer(text):
        if len(word[0]) > 1 and _NOT_PLAIN.search(word[0]) and not _FIELD_NAME.match(text, word.start()):
            yield word


def worth_of_values(values: Collection[str], spoken: Container[str]) -> dict[str, float]:
    """Return what each of one message's values is worth. Among many alike, as in a log, each is worth little."""
    shapes = {value: _shape(value) for value in values}
    alike = Counter(shapes.values())
    worth = {}
    for value, shape in shapes.items():
        worth[value] = _worth_of_form(value) * (_SPOKEN if value in spoken else alike[shape] ** -_CROWDED)
    return worth


def _worth_of_form(value: str) -> float:
    """Return what the value is worth as a figure, a date, an id or a symbol."""
    if _FIGURE_FORM.fullmatch(value):
        return _FIGURE
    if _DATE_FORM.fullmatch(value):
        return _DATE
    return _ID if _ID_FORM.search(value) else _SYMBOL


def _shape(value: str) -> str:
    """Return what the value has in common with others of its kind: "a_4" for both "order_7731" and "user_0a9f"."""
    return _LETTERS_OR_DIGITS.sub(lambda run: "a" if run[0].isalpha() else str(len(run[0])), value)
