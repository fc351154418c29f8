"""The examples that the heads for notes learn from, made by seed from the model-written text beside this file.

`note_sentences/` has one file for each label. The files in the folders of `note_text/` are by trade, style or part of
life, and a line such as `[fact_health days]` gives the label and the span of the lines below it. A rule may be followed
by `=>` and a request that needs it.
"""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from langgraph_trimemory.search.note_head import LABELS

_SENTENCES, _TEXT = Path(__file__).with_name("note_sentences"), Path(__file__).with_name("note_text")
_RULE = "instruction_conditional"
_FRAMES_FOR_AN_ORDER = {"asking": 2, "lasting": 5, "until": 1, "once": 2, "lifted": 1, "mentioned": 2, "wondered": 3}
_FRAMED_AS = {
    "once": "none_constraint",
    "lifted": "instruction_lifted",
    "mentioned": "none_hypothetical",
    "wondered": "none_question",
}
_EVERYDAY = ("preference_any", "none_chat", "none_question", "none_task", "fact_family", "fact_home")
_MATERIAL = ("none_detail", "none_remark", "none_others", "none_constraint")
_NEGATIVE = ("Don't", "Avoid")  # "Never don't..." is no sentence
_TASK_VERBS = ("Write", "Add", "Draft", "Make", "Plan", "Create", "Build", "Fix", "Prepare", "Summarise", "Explain")
_LENGTHENED = {"none_remark": 1.0, "none_others": 0.2, "none_detail": 0.2, _RULE: 0.1}  # shares that get a remark added
_NAMING_WORDINGS = 8  # of each side of each thing
_VALUES, _WORDINGS = 9, 3  # of each attribute, and of each of those values
_NAMED_CHANGES = 8  # pairs for each wording of a change that names the old value
_STRANGERS = 4  # sentences from other blocks that each is paired with


class Sentence(NamedTuple):
    """One example for the heads that read a sentence alone."""

    text: str
    label: str  # a kind and a subject, such as "fact_home"
    span: str = "lasting"
    source: str = ""  # the trade, style or block that it was written for, by which text can be held out


class Pair(NamedTuple):
    """One example for the head that compares two notes."""

    earlier: Sentence
    later: Sentence
    relation: str


class _Value(NamedTuple):
    """A sentence of a block in `pairs.txt`. Two with the same `line` say the same."""

    sentence: Sentence
    line: int
    sign: str  # "-" if it ends the block's value, "+" if it only adds to it, and otherwise empty


def general_sentences() -> list[Sentence]:
    """Return the sentences that belong to no trade or style."""
    sentences = []
    for kind, subject in LABELS:
        file = _SENTENCES / f"{kind}_{subject}.txt"
        if file.exists():
            sentences += [Sentence(line, file.stem) for line in _lines(file)]
    return sentences


def written_sentences() -> list[Sentence]:
    """Return every sentence as it was written."""
    sentences = general_sentences()
    for file in sorted(_TEXT.glob("*/*.txt")):
        label, span = "", ""
        for line in _lines(file):
            if line.startswith("["):
                label, _, span = line.strip("[]").partition(" ")
                continue
            text, _, request = line.partition(" => ")
            sentences.append(Sentence(text, label, span or "lasting", file.stem))
            if request:
                sentences.append(Sentence(request, _label_of_request(request), source=file.stem))
    return sentences


def trade_sentences() -> list[list[str]]:
    """Return some text of everyday life, and then that of each trade. The files of one trade share their first word."""
    files = {file.stem for file in _TEXT.glob("trades/*.txt")}
    texts: dict[str, list[str]] = {"": [each.text for each in general_sentences() if each.label in _EVERYDAY]}
    for sentence in written_sentences():
        if sentence.source in files:
            texts.setdefault(sentence.source.partition("_")[0], []).append(sentence.text)
    return list(texts.values())


def sentence_examples(seed: int) -> list[Sentence]:
    """Return the written sentences, and each again in other words."""
    frames = _read_yaml("frames.yaml")
    written = written_sentences() + [value.sentence for block in _blocks() for value in block]
    questions = [each.text for each in general_sentences() if each.label == "none_question" and each.text.isascii()]
    remarks = [each.text for each in written if each.label == "none_remark"]
    examples = list(written)
    for sentence in written:
        chance = random.Random(f"{seed} {sentence.text}")
        if sentence.text.isascii():
            examples += _variants(sentence, frames, questions, chance)
        if chance.random() < _LENGTHENED.get(sentence.label, 0):  # or the head takes any long sentence for a rule
            frame = f"{{}}, {chance.choice(['and', 'but', 'as', 'because'])} {_lowered(chance.choice(remarks))}"
            examples.append(sentence._replace(text=_framed(frame, sentence.text)))
    examples += _spliced([each for each in written if each.label in _MATERIAL], random.Random(seed))
    examples += [value.sentence for block in _naming_blocks(seed) for value in block[::4]]
    for family in _families(seed):
        examples += [value.sentence for block in family for value in block]
    return list(dict.fromkeys(examples))


def pair_examples(seed: int) -> dict[str, list[Pair]]:
    """Return the sets of pairs: from `pairs.txt`, `attributes.yaml`, `naming.yaml` and the rules of each trade."""
    chance, frames = random.Random(seed), _read_yaml("frames.yaml")
    blocks, naming = _blocks(), _naming_blocks(seed)
    by_trade: dict[tuple[str, str], list[Sentence]] = {}
    for sentence in written_sentences():
        if sentence.source and sentence.label.startswith("instruction") and sentence.label != "instruction_lifted":
            by_trade.setdefault((sentence.source, sentence.label), []).append(sentence)
    orders: list[Pair] = []
    for rules in by_trade.values():
        for rule in rules:
            others = chance.sample([each for each in rules if each != rule], min(_STRANGERS, len(rules) - 1))
            if rule.span == "unstated" and not rule.text.startswith(_NEGATIVE):
                orders += _pairs_of_order(rule, others, frames, seed)
            elif rule.label == _RULE:
                orders += [Pair(rule, other, "adds") for other in others]
                likest = sorted((Pair(rule, each, "adds") for each in rules if each != rule), key=_shared_words)
                orders += likest[-2:] + _pairs_of_number(rule, chance)
    attributes = []
    for family in _families(seed):
        attributes += _within(family, chance) + _across(family, chance)
    attributes += _named_changes(chance)
    remarks = [each for each in written_sentences() if each.label == "none_remark"]
    for block in naming + blocks:  # the head for notes lets some remarks through, and they must overturn nothing
        orders += [Pair(value.sentence, chance.choice(remarks), "adds") for value in block]
    return {
        "blocks": _within(blocks, chance) + _unrelated(blocks, chance),
        "attributes": attributes,
        "naming": _within(naming, chance) + _near_misses(naming, chance),
        "orders": orders,
    }


def _spliced(sentences: Sequence[Sentence], chance: random.Random) -> Iterator[Sentence]:
    """Yield the start of each sentence joined to the end of another, so that text unlike any example is no note."""
    for sentence in sentences:
        first, second = sentence.text.split(), chance.choice(sentences).text.split()
        words = first[: len(first) // 2 + 1] + second[len(second) // 3 :]
        yield Sentence(" ".join(words[chance.choice([0, 0, 1, 2]) :] or words), "none_detail")


def _variants(
    sentence: Sentence, frames: dict[str, Any], questions: Sequence[str], chance: random.Random
) -> Iterator[Sentence]:
    """Yield the sentence in a frame that changes nothing and, if it is an order, in each kind of frame."""
    is_note, draw = not sentence.label.startswith("none"), chance.random()
    if draw < 0.2:
        yield sentence._replace(text=sentence.text.rstrip(".?!"))
    elif draw < 0.3 and is_note:
        yield sentence._replace(text=_framed("{}, " + _lowered(chance.choice(questions)), sentence.text))
    elif sentence.label not in ("none_chat", "none_greeting") and (sentence.source or not is_note or draw < 0.6):
        yield sentence._replace(text=_framed(chance.choice(frames["neutral"]), sentence.text))

    if sentence.label == "none_question" and draw >= 0.2:  # the mark alone must not be what makes it a question
        yield sentence._replace(text=sentence.text.rstrip("?"))
    if sentence.label == "none_task" and sentence.text.startswith(_TASK_VERBS):
        yield sentence._replace(text=_framed(chance.choice(frames["asking"]), sentence.text))
    if sentence.span == "unstated" and not sentence.text.startswith(_NEGATIVE):
        for name, count in _FRAMES_FOR_AN_ORDER.items():
            for frame in chance.sample(frames[name], count):
                for slot in ("end", "while", "period"):
                    frame = frame.replace(f"{{{slot}}}", str(chance.choice(frames[slot])))
                span = {"asking": "unstated", "until": "until"}.get(name, "lasting")
                label = _FRAMED_AS.get(name, sentence.label)
                yield Sentence(_framed(frame, sentence.text), label, span, sentence.source)


def _blocks() -> list[list[_Value]]:
    """Return the blocks of `pairs.txt`."""
    blocks: list[list[_Value]] = []
    label, option = "", ""
    for number, line in enumerate(_lines(_TEXT / "pairs.txt")):
        if line.startswith("["):
            label, _, option = line.strip("[]").partition(" ")
            blocks.append([])
            continue
        sign = line[0] if line[0] in "+-" else ""
        lifts_rule = sign == "-" and label.startswith("instruction")
        span = option if option in ("days", "months") and not sign else "lasting"
        for text in line.removeprefix(sign).strip().split(" | "):
            sentence = Sentence(text, "instruction_lifted" if lifts_rule else label, span, f"block {len(blocks)}")
            blocks[-1].append(_Value(sentence, number, "several" if option == "several" else sign))
    return blocks


def _families(seed: int) -> list[list[list[_Value]]]:
    """Return a block for each attribute in `attributes.yaml`, by family."""
    chance, given = random.Random(seed), _read_yaml("attributes.yaml")
    neutral = _read_yaml("frames.yaml")["neutral"]
    families = []
    for family in given["families"]:
        families.append([_attribute_block(each, given["values"][each["value"]], neutral, chance) for each in family])
    return families


def _attribute_block(attribute: dict[str, Any], listed: str, frames: list[str], chance: random.Random) -> list[_Value]:
    """Return some values of the attribute, each in some wordings. One with many wordings gets more values."""
    values = listed.split("|")
    wordings = "|".join(filter(None, [attribute["says"], attribute.get("changes")])).split("|")
    block = []
    for line, value in enumerate(chance.sample(values, min(len(values), max(_VALUES, 2 * len(wordings))))):
        for wording in chance.sample(wordings, min(_WORDINGS, len(wordings))):
            text = wording.format(value, old=chance.choice([other for other in values if other != value]))
            if chance.random() < 0.3:
                text = _framed(chance.choice(frames), text)
            sentence = Sentence(text.rstrip(".") if chance.random() < 0.3 else text, attribute["label"])
            block.append(_Value(sentence, line, "several" if attribute.get("several") else ""))
    return block


def _named_changes(chance: random.Random) -> list[Pair]:
    """Pair a value with a change that names it as the old one. The shared word must not make that a repeat."""
    given, pairs = _read_yaml("attributes.yaml"), []
    attributes = [each for family in given["families"] for each in family if not each.get("several")]
    for attribute in attributes:
        label, values = attribute["label"], given["values"][attribute["value"]].split("|")
        changes = [each for each in attribute.get("changes", "").split("|") if "{old}" in each]
        if attribute.get("is_tool"):
            changes += given["switches"].split("|")
        for change in changes * _NAMED_CHANGES:
            oldest, old, new = chance.sample(values, 3)
            earlier = Sentence(chance.choice(attribute["says"].split("|")).format(old, old=oldest), label)
            pairs.append(Pair(earlier, Sentence(change.format(new, old=old), label), "replaces"))
    return pairs


def _naming_blocks(seed: int) -> list[list[_Value]]:
    """Return a block for each side of each thing in `naming.yaml`."""
    chance, naming, frames = random.Random(seed), _read_yaml("naming.yaml"), _read_yaml("frames.yaml")
    affirming = [frame for frame in frames["lasting"] if "never" not in frame.lower() and "don't" not in frame]
    blocks = []
    for thing in naming["things"]:
        for side, wordings in naming["sides"].items():
            block = []
            for line, value in enumerate(chance.sample(naming["cases" if side == "case" else "values"], 4)):
                for _ in range(_NAMING_WORDINGS // 4):
                    order = chance.choice(wordings).format(thing=thing, value=value, case=value)
                    text = _framed(chance.choice(affirming), order)
                    if chance.random() < 0.4:
                        text = _framed(chance.choice(frames["neutral"]), text)
                    block.append(_Value(Sentence(text, _RULE, source=thing), line, ""))
            blocks.append(block)
    return blocks


def _within(blocks: list[list[_Value]], chance: random.Random) -> list[Pair]:
    """Pair the sentences of each block with each other."""
    pairs = []
    for block in blocks:
        theirs = []
        for earlier, later in permutations(block, 2):
            if relation := _relation(earlier, later):
                theirs.append(Pair(earlier.sentence, later.sentence, relation))
        repeats = [pair for pair in theirs if pair.relation == "repeats"]
        others = [pair for pair in theirs if pair.relation != "repeats"]
        # Those that share most words look most like repeats, and so teach most.
        hardest = sorted(others, key=_shared_words, reverse=True)[: 2 * len(block)]
        pairs += repeats + 2 * hardest + chance.sample(others, min(len(others), _STRANGERS * len(block)))
    return pairs


def _shared_words(pair: Pair) -> float:
    """Return the share of the earlier sentence's words that the later one has too."""
    earlier, later = (set(re.findall(r"\w+", sentence.text.lower())) for sentence in (pair.earlier, pair.later))
    return len(earlier & later) / len(earlier)


def _across(family: list[list[_Value]], chance: random.Random) -> list[Pair]:
    """Pair each sentence with some from the other blocks of its family, both ways round."""
    pairs = []
    for block in family:
        others = [value.sentence for other in family if other is not block for value in other]
        for value in block:
            for other in chance.sample(others, min(2 * _STRANGERS, len(others))):
                pairs += [Pair(value.sentence, other, "adds"), Pair(other, value.sentence, "adds")]
    return pairs


def _relation(earlier: _Value, later: _Value) -> str | None:
    """Return what a sentence does to an earlier one of its block, or None if that is not plain."""
    signs = {earlier.sign, later.sign}
    if earlier.line == later.line:
        return None if signs & {"+", "-"} else "repeats"
    if signs == {"several"} or signs == {"", "+"}:
        return "adds"
    if "+" in signs:
        return None
    return "lifts" if later.sign == "-" else "replaces"


def _unrelated(blocks: list[list[_Value]], chance: random.Random) -> list[Pair]:
    """Pair sentences of one kind from different blocks. Two on one subject, such as work, may well conflict."""
    sentences = [value.sentence for block in blocks for value in block]
    pairs = []
    for later in sentences:
        kind = later.label.partition("_")[0]
        may_conflict = later.label in ("fact_work", "fact_home", "fact_diet", "fact_family")
        others = [each for each in sentences if each.label.startswith(kind) and each.source != later.source]
        others = [each for each in others if not (may_conflict and each.label == later.label)]
        pairs += [Pair(earlier, later, "adds") for earlier in chance.sample(others, _STRANGERS)]
    return pairs


def _near_misses(blocks: list[list[_Value]], chance: random.Random) -> list[Pair]:
    """Pair each naming rule with some for the same thing, some for the same side, and some others."""
    pairs = []
    sides = len(blocks) // len({block[0].sentence.source for block in blocks})
    for number, block in enumerate(blocks):
        thing = block[0].sentence.source
        others = [value.sentence for other in blocks if other is not block for value in other]
        same_thing = [each for each in others if each.source == thing]
        same_side = [
            value.sentence for other in blocks[number % sides :: sides] if other is not block for value in other
        ]
        for value in block:
            earlier = [
                each for theirs in (same_thing, same_side, others) for each in chance.sample(theirs, 2 * _STRANGERS)
            ]
            pairs += [Pair(each, value.sentence, "adds") for each in earlier]
    return pairs


def _pairs_of_order(order: Sentence, others: list[Sentence], frames: dict[str, Any], seed: int) -> Iterator[Pair]:
    """Yield an order with itself in other words, with its lifting, and that lifting with other orders."""
    chance = random.Random(f"{seed} {order.text}")
    again = order._replace(text=_framed(chance.choice(frames["asking"]), order.text))
    always, never = (order._replace(text=_framed(frame, order.text)) for frame in ("Always {}.", "Never {}."))
    lifted = order._replace(text=_framed(chance.choice(frames["lifted"]), order.text))
    yield from (Pair(order, again, "repeats"), Pair(again, always, "repeats"))
    yield from (Pair(always, never, "replaces"), Pair(never, again, "replaces"))
    yield from (Pair(order, lifted, "lifts"), Pair(always, lifted, "lifts"), Pair(lifted, always, "replaces"))
    for other in others:
        yield Pair(other, chance.choice([lifted, lifted, always, never]), "adds")


def _pairs_of_number(rule: Sentence, chance: random.Random) -> list[Pair]:
    """Return a rule that has a number, with the same rule for another number."""
    text = re.sub(r"\b(?:\d+|two|three|four|five|six|ten|thirty)\b", str(chance.randint(11, 29)), rule.text, count=1)
    if text == rule.text:
        return []
    changed = [text, _framed("From now on, {}.", text), _framed("{} now.", text)]
    return [Pair(rule, rule._replace(text=each), "replaces") for each in changed]


def _framed(frame: str, sentence: str) -> str:
    """Put the sentence in the frame's `{}`, without its full stop."""
    words = sentence.rstrip(".!")
    if words.endswith("?"):
        frame = frame.partition("{}")[0] + "{}"
    return frame.replace("{}", words if frame.startswith("{}") else _lowered(words))


def _lowered(sentence: str) -> str:
    return sentence if sentence.startswith(("I ", "I'")) else sentence[0].lower() + sentence[1:]


def _label_of_request(request: str) -> str:
    return "none_question" if request.endswith("?") else "none_task"


def _lines(file: Path) -> list[str]:
    """Return the lines of a file, less blank ones and, in `pairs.txt`, comments."""
    lines = filter(None, file.read_text(encoding="utf-8").splitlines())
    return [line for line in lines if not (file.name == "pairs.txt" and line.startswith("#"))]


def _read_yaml(name: str) -> dict[str, Any]:
    read: dict[str, Any] = yaml.safe_load((_TEXT / name).read_bytes())
    return read
