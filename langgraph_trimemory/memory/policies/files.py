"""Policy documents in JSON, JSON Lines or YAML. The content decides which, whatever the file is called."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.policies.documents import field_name
from langgraph_trimemory.memory.policies.syntax_errors import ODD_SPACE, OddSpaceError, code_fence, explain
from langgraph_trimemory.text.decoding import decoded

_LARGEST = 20 << 20  # bytes
_MOST_VALUES = 1_000_000  # once YAML's aliases are expanded
_DEEPEST = 50
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,30})(?:\.\d+)?")


class PolicyFile(NamedTuple):
    """A file's unchecked records, each after its place in the file, and its ranking of authorities."""

    records: list[tuple[str, object]]
    authorities: list[str] | None


def read_file(path: Path) -> PolicyFile:
    """Read a file, or raise an error that names it and the cause."""
    try:
        text = _text(path)
        values = _parse(text, path.suffix.lower())
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from None
    except (json.JSONDecodeError, yaml.MarkedYAMLError, OddSpaceError) as error:
        raise InvalidInputError(f"{path}, {explain(error, text)}.") from None
    except RecursionError:
        raise InvalidInputError(f"{path} is nested more than {_DEEPEST} levels deep. Flatten it.") from None
    except (ValueError, yaml.YAMLError) as error:
        raise InvalidInputError(f"{path}: {' '.join(str(error).split())}.") from None
    records, authorities = [], None
    for value in values:
        fields = {field_name(name): part for name, part in value.items()} if isinstance(value, dict) else {}
        if "doc_id" not in fields and fields.keys() & {"documents", "policies"}:
            value = fields.get("documents", fields.get("policies"))
            authorities = fields.get("authorities", authorities)
        if value is not None:
            records += value if isinstance(value, list) else [value]
    if not all(isinstance(record, dict) for record in records) and (cause := code_fence(text)):
        raise InvalidInputError(f"{path}, {cause}.")
    if not records:
        raise InvalidInputError(f"{path} holds no document.")
    return PolicyFile([(f"{path}, record {n}", record) for n, record in enumerate(records, 1)], authorities)


def _text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_LARGEST + 1)
    if len(data) > _LARGEST:
        raise ValueError(f"it is larger than {_LARGEST >> 20} MB. Split it")
    return decoded(data)


def _parse(text: str, suffix: str) -> list[Any]:
    is_yaml = suffix in (".yaml", ".yml")
    if text.lstrip().startswith(("{", "[", "//", "/*")):
        try:
            return list(_json_values(text))
        except json.JSONDecodeError:
            if not is_yaml:
                raise
    elif suffix in (".json", ".jsonl", ".ndjson") and text.strip():
        return list(_json_values(text))
    if ODD_SPACE.search(text):
        _refuse_odd_spaces(text)
    _shape(text)  # first, because composing a deep file overflows the C stack
    budget = iter(range(_MOST_VALUES))
    return [_yaml_value(node, budget, typed=False) for node in yaml.compose_all(text, _LOADER)]


def _shape(text: str) -> list[type]:
    """Return the structure of a YAML text, without its values."""
    depth, shape = 0, list[type]()
    for event in yaml.parse(text, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST:
            raise RecursionError
        shape.append(type(event))
    return shape


def _refuse_odd_spaces(text: str) -> None:
    """Allow them in a value alone. As indentation they can leave valid YAML, in which the rules belong to nothing."""
    meant = _shape_if_valid(ODD_SPACE.sub(" ", text))
    if meant is not None and meant != _shape_if_valid(text):
        raise OddSpaceError


def _shape_if_valid(text: str) -> list[type] | None:
    try:
        return _shape(text)
    except yaml.YAMLError:
        return None


def _json_values(text: str) -> Iterator[Any]:
    """Yield the one value of the text, or several that have space between them."""
    decoder, start = json.JSONDecoder(object_pairs_hook=_once_each), 0
    while following := re.compile(r"\S").search(text, start):
        value, start = decoder.raw_decode(text, following.start())
        yield value


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            record = dict(pairs).get("doc_id", "one record")
            raise ValueError(f"the field {name!r} is given twice in {record}. Remove one")
        fields[name] = value
    return fields


def _join_thousands(node: yaml.MappingNode) -> list[tuple[yaml.Node, yaml.Node]]:
    """Return the pairs with their numbers whole. To YAML, `{limit: 1,000}` is a limit of 1, and a rule named 000."""
    pairs: list[tuple[yaml.Node, yaml.Node]] = []
    for key, part in node.value:
        earlier = pairs[-1][1] if pairs else None
        if isinstance(earlier, yaml.ScalarNode) and part.value == "" and re.match(r"\d{2,3}\b", str(key.value)):
            pairs[-1] = (pairs[-1][0], yaml.ScalarNode(earlier.tag, f"{earlier.value},{key.value}"))
        else:
            pairs.append((key, part))
    return pairs


def _yaml_value(node: yaml.Node, budget: Iterator[int], *, typed: bool) -> Any:
    """Return the node's value. Only rules are `typed`, since YAML makes 8 of the id 010, and false of the scope NO."""
    if next(budget, None) is None:
        raise ValueError(f"it expands to more than {_MOST_VALUES:,} values. Use fewer aliases")
    if isinstance(node, yaml.SequenceNode):
        return [_yaml_value(part, budget, typed=typed) for part in node.value]
    if isinstance(node, yaml.MappingNode):
        pairs = []
        for key, part in _join_thousands(node) if typed and node.flow_style else node.value:
            is_rule = typed or field_name(key.value) == "rules"
            pairs.append((str(key.value), _yaml_value(part, budget, typed=is_rule)))
        fields = _once_each(pairs)
        merged = fields.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            fields = {**defaults, **fields} if isinstance(defaults, dict) else fields
        return fields
    if getattr(node, "style", None):  # quoted, or a block
        return node.value
    word = node.value.lower()
    if word in ("", "~", "null"):
        return None
    if typed and word in ("true", "false", "yes", "no"):
        return word in ("true", "yes")
    return json.loads(word) if typed and _NUMBER.fullmatch(word) else node.value
