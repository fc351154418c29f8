"""How a value is taken apart into items, and put together again.

A shape is an item's number, or a list that starts with one of the kinds below. It holds no part of the value.

A list is a tree that grows at its edge. Every 16 item numbers form a page, which is an item too; every 16 pages
form a page of the next level. A shape holds only what is left over at each level. So a checkpoint takes a few
dozen bytes however long its lists are, and whatever else was stored between their items.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate, chain, pairwise
from typing import Any, TypeAlias

from langgraph_trimemory.checkpoint.items import Items
from langgraph_trimemory.compat.checkpoints import DeltaSnapshot
from langgraph_trimemory.db import Transaction

Shape: TypeAlias = int | list[Any]

_LIST = 0  # then, for each level from the items up, its leftover numbers as differences
_SLICED = 1  # a list of numbers; then the shape of the list of its slices
_TABLE = 2  # a large dict; then the shapes of the list of its keys and the list of its values
_RECORD = 3  # a dict that holds lists; then the item of its keys, and the shape of each value
_SNAPSHOT = 4  # a DeltaChannel's snapshot; then the shape of its value

_PAGE = 16
_SLICE = 128
_SMALL_DICT = 32
_DEEPEST = 3


def split(tx: Transaction, items: Items, value: Any, depth: int = 0) -> Shape:
    kind = type(value)
    if kind is list and value:
        value = value.copy()  # the graph runs on while this is saved
        if type(value[0]) not in (int, float, bool):
            return _split_list(tx, items, value)
        if len(value) > _SLICE:
            slices = [value[start : start + _SLICE] for start in range(0, len(value), _SLICE)]
            return [_SLICED, _split_list(tx, items, slices)]
    elif kind is DeltaSnapshot:
        return [_SNAPSHOT, split(tx, items, value.value, depth)]
    elif kind is dict and depth < _DEEPEST:
        value = value.copy()
        if all(type(key) is str for key in value):
            if len(value) > _SMALL_DICT:
                return [_TABLE, *(_split_list(tx, items, list(part)) for part in (value, value.values()))]
            if any(map(_is_worth_splitting, value.values())):
                keys = items.write(tx, [list(value)])
                return [_RECORD, *keys, *(split(tx, items, part, depth + 1) for part in value.values())]
    return items.write(tx, [value])[0]


def join(tx: Transaction, items: Items, shape: Shape) -> Any:
    if isinstance(shape, int):
        return items.read(tx, [shape])[0]
    kind, *parts = shape
    if kind == _LIST:
        numbers: list[int] = []
        for leftover in reversed(parts):
            numbers = [*chain.from_iterable(items.read_pages(tx, numbers)), *accumulate(leftover)]
        return items.read(tx, numbers)
    first, *others = (join(tx, items, part) for part in parts)
    if kind == _SLICED:
        return list(chain.from_iterable(first))
    if kind == _SNAPSHOT:
        return DeltaSnapshot(first)
    return dict(zip(first, others[0] if kind == _TABLE else others, strict=True))


def references(shape: Shape) -> Iterator[tuple[int, int]]:
    """Each number in the shape, after its level: 0 for a value, 1 for a page of values, and so on."""
    if isinstance(shape, int):
        yield 0, shape
    elif shape[0] == _LIST:
        yield from ((level, number) for level, rest in enumerate(shape[1:]) for number in accumulate(rest))
    else:
        yield from chain.from_iterable(map(references, shape[1:]))


def with_fields(
    name: str, shape: Shape, keys_of: Callable[[int], list[str]], item_for: Callable[[str, int], int]
) -> Shape:
    """Return a channel's shape, with `item_for` applied to each item that is the whole value of it or of a key."""
    if isinstance(shape, int):
        return item_for(name, shape)
    if shape[0] != _RECORD:
        return shape
    kind, keys, *parts = shape
    named = zip(keys_of(keys), parts, strict=True)
    return [kind, keys, *(with_fields(key, part, keys_of, item_for) for key, part in named)]


def _is_worth_splitting(part: Any) -> bool:
    return type(part) in (list, dict, str) and len(part) > (1000 if type(part) is str else 0)


def _split_list(tx: Transaction, items: Items, values: list[Any]) -> Shape:
    shape: list[Any] = [_LIST]
    numbers = items.write(tx, values)
    while numbers:
        paged = len(numbers) - len(numbers) % _PAGE
        shape.append([later - earlier for earlier, later in pairwise([0, *numbers[paged:]])])
        if not paged:
            break
        numbers = items.write_pages(tx, [tuple(numbers[at : at + _PAGE]) for at in range(0, paged, _PAGE)])
    return shape
