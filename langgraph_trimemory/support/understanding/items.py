"""Finding the things that a message names among those that the customer bought.

A word of a title finds them directly, and the encoder finds what is called otherwise: "my trainers", "the bike".
Where several fit, the words around the name choose among them by their titles and options.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.search.vectors import Floats
from langgraph_trimemory.support.shop.interface import LineItem, Order
from langgraph_trimemory.support.understanding.words import (
    ARTICLES,
    AUXILIARIES,
    FUNCTION_WORDS,
    NUMBERS,
    PRONOUNS,
    Word,
    stems,
)

# Words for any order, any item or any payment. They name nothing, even where a title has them.
ANYTHING = frozenset(
    stems(
        "article bill card cash class course delivery goods invoice item money new order package pair parcel payment "
        "piece plan product purchase receipt refund return set shipment stuff thing unit"
    )
)
_NAMES = 0.53  # the cosine from which other words can name a title
_AS_LIKELY = 0.07  # two titles whose cosines are closer than this cannot be told apart
_SAME_OPTION = 0.76  # the cosine from which two words are one option: "grey" and "gray"
_TYPO = 0.84  # the likeness at which a word is a misspelling
_LONGEST_NAME = 3  # words
_MOST_NAMES = 24  # that the encoder is asked about, in one message
_ABSENT = ("no", "none", "false")  # values of an option
_CHEAPER, _DEARER = {"cheaper", "cheapest", "cheap"}, {"expensive", "pricier", "priciest", "dearer"}


class Thing(NamedTuple):
    """A line item, or with no `item` an order under its own title."""

    order: Order
    item: LineItem | None

    @property
    def title(self) -> str:
        return (self.item or self.order).title

    @property
    def price(self) -> Decimal:
        return self.item.price if self.item else self.order.amount

    def features(self) -> set[str]:
        """Return the stems that describe it. Of an option such as `waterproof: yes`, the name does."""
        described = [self.title]
        for name, value in self.item.options.items() if self.item else ():
            if value.casefold() not in _ABSENT:
                described.append(name if value.casefold() in ("yes", "true") else value)
        return set(stems(" ".join(described)))

    def option_names(self) -> set[str]:
        """Return the stems of the options that it has at all, so that "the one without a backlight" can choose."""
        options = self.item.options if self.item else {}
        return set(stems(" ".join(name for name, value in options.items() if value.casefold() not in _ABSENT)))


@dataclass
class Mention:
    """Words of a message that name one or more things."""

    first: int  # the place of its first word, describing words included
    last: int
    things: list[Thing]
    is_literal: bool  # it has the title's own noun, and so needs no context to count
    describing: list[int] = field(default_factory=list)  # the places of further words that describe it


def find_mentions(words: Sequence[Word], orders: Sequence[Order], encoder: Encoder, verbs: set[int]) -> list[Mention]:
    """Return what the words name, in their order. Those at the places in `verbs` name nothing."""
    things = _things_of(orders)
    titles = {thing.title: _title_stems(thing) for thing in sorted(things, key=lambda thing: thing.item is not None)}
    mentions: list[Mention] = []
    unknown = []
    for run in _runs(words, verbs):
        found = _by_title(words, run, things, titles, encoder) or _by_item_id(words, run, things)
        mentions += found
        if not found and not _is_verb(words, run[0]):
            unknown.append(run)
    if things:
        mentions += _by_meaning(words, unknown, things, encoder)
    return _without_descriptions(words, sorted(mentions, key=lambda mention: mention.first))


def mark_titles(words: Sequence[Word], orders: Sequence[Order]) -> None:
    """Mark the items' titles that are written out, so that "Return of the King" asks for nothing."""
    said = [word.stem for word in words]
    for title in {item.title for order in orders for item in order.items} | {order.title for order in orders}:
        wanted = stems(title)
        is_a_list = "," in title or "and" in wanted or ANYTHING.issuperset(wanted) or "order" in wanted
        for start in range(len(said) - len(wanted) + 1) if len(wanted) > 1 and not is_a_list else ():
            written = words[start : start + len(wanted)]
            if said[start : start + len(wanted)] == wanted and not any(word.mark for word in written[1:]):
                for word in written:
                    word.is_title = not word.is_id


def narrowed(things: Sequence[Thing], described: Sequence[Word], encoder: Encoder) -> list[Thing]:
    """Return the things that fit the words best. Words after a negation say what the thing is not."""
    if len(things) < 2:
        return list(things)
    features = [thing.features() | thing.option_names() for thing in things]
    telling = set[str]().union(*features) - set[str].intersection(*features)
    scores, sign = [0.0] * len(things), 1
    for word, stem in zip(described, _as_features(described, telling, encoder), strict=True):
        if word.mark or word.text in ("but", "and"):
            sign = 1
        if word.is_negation or word.text in ("without", "than", "except", "instead", "less"):
            sign = -1
        prices = [thing.price for thing in things]
        for at, thing in enumerate(things):
            fits = stem in telling and stem in features[at]
            fits |= word.text in _CHEAPER and thing.price == min(prices)
            fits |= word.text in _DEARER and thing.price == max(prices)
            scores[at] += sign * fits
    best = [thing for thing, score in zip(things, scores, strict=True) if score == max(scores)]
    # "The keyboard" is the Keyboard, and not the Gaming keyboard.
    said = {word.stem for word in described}
    named_in_full = [thing for thing in best if said.issuperset(stems(thing.title))]
    return named_in_full or best


def count_of(words: Sequence[Word], mention: Mention, thing: Thing) -> int | None:
    """Return how many of the thing the words ask for, or None if they do not say. "All" is as many as there are."""
    features, last = thing.features(), mention.last
    if last + 2 < len(words) and words[last + 1].text == "x" and words[last + 2].text.isdecimal():
        return int(words[last + 2].text[:9])
    for at in range(last - 1, -1, -1):
        word, following = words[at], words[at + 1]
        if following.mark:
            break
        if word.text in ("all", "both", "every"):
            return 2 if word.text == "both" else _quantity(thing)
        if word.text in ("a", "an", "single", "another"):
            return 2 if following.text == "couple" else 1
        is_measure = word.stem in features and following.stem in features and following.stem not in stems(thing.title)
        is_price = at > 0 and not words[at - 1].text.isalnum()
        if word.text in NUMBERS or (word.text.isdecimal() and len(word.text) < 4 and not (is_measure or is_price)):
            if not word.is_title and not (at > 0 and words[at - 1].text == "size"):
                return NUMBERS.get(word.text) or int(word.text)
        elif at < mention.first and word.text not in (*ARTICLES, "of", "x") and word.stem not in ANYTHING:
            break
    return None


def _quantity(thing: Thing) -> int:
    return thing.item.quantity if thing.item else 1


def _things_of(orders: Sequence[Order]) -> list[Thing]:
    things = []
    for order in orders:
        things += [Thing(order, item) for item in order.items]
        if _title_stems(Thing(order, None)):
            things.append(Thing(order, None))
    return things


def _title_stems(thing: Thing) -> list[str]:
    """Return the stems by which the thing is known. An order is not known by its id, nor by its items' words."""
    others = {*ANYTHING, *FUNCTION_WORDS}
    if thing.item is None:
        others.update(stems(" ".join([thing.order.order_id, *(item.title for item in thing.order.items)])))
        others.update(["more", "order"])
    own = [stem for stem in stems(thing.title) if stem not in others and len(stem) > 1 and not stem.isdigit()]
    return own or (stems(thing.title) if thing.item else [])


def _runs(words: Sequence[Word], verbs: set[int]) -> list[list[int]]:
    """Return the places of each unbroken run of content words."""
    runs: list[list[int]] = []
    for at, word in enumerate(words):
        if not word.is_content or at in verbs:
            continue
        if runs and runs[-1][-1] == at - 1 and not word.mark:
            runs[-1].append(at)
        else:
            runs.append([at])
    return runs


def _is_verb(words: Sequence[Word], at: int) -> bool:
    """Return whether the word stands where a verb does, as "watch" in "I can't watch it"."""
    if at == 0 or words[at].mark or words[at].is_title:
        return False
    before = words[at - 1]
    is_subject = before.text in PRONOUNS and before.text not in ("me", "us", "it's", "them")
    return (
        is_subject or before.text.endswith("n't") or (before.text in AUXILIARIES and before.text.endswith(("d", "l")))
    )


def _by_title(
    words: Sequence[Word], run: list[int], things: Sequence[Thing], titles: dict[str, list[str]], encoder: Encoder
) -> list[Mention]:
    """Return the mentions in a run that use a word of a title. Each ends at a title's last word, or with the run."""
    known = {stem for title in titles.values() for stem in title}
    known.update("".join(stems(title)) for title in titles)
    mentions: list[Mention] = []
    first = run[0]
    said: dict[int, str] = {}
    for at in run:
        stem = _as_known(words, at, run, known, encoder)
        if stem is not None and not _is_verb(words, at):
            said[at] = stem
    for at, stem in said.items():
        fitting = [thing for thing in things if stem in titles[thing.title] or stem == "".join(stems(thing.title))]
        as_noun = [thing for thing in fitting if stem == titles[thing.title][-1] or stem not in titles[thing.title]]
        if at + 1 in said and (not as_noun or any(said[at + 1] in thing.features() for thing in fitting)):
            continue  # the name goes on
        earlier = {said[each] for each in said if first <= each < at}
        fitting = (as_noun or fitting) + _compounds(words[at], things, titles, fitting, encoder)
        # "The coffee machine" may be the Coffee maker or the Espresso machine.
        if earlier and not any(earlier & thing.features() for thing in fitting):
            fitting += [thing for thing in things if earlier.intersection(titles[thing.title]) and thing not in fitting]
        if as_noun or at == run[-1] or _is_like(words, [*range(first, min(at + 1, run[-1]) + 1)], fitting, encoder):
            mentions.append(Mention(first, at, fitting, is_literal=bool(as_noun) or words[at].is_title))
        first = at + 1
    if mentions:
        mentions[-1].describing = [at for at in run if at > mentions[-1].last]
    return mentions


def _as_known(words: Sequence[Word], at: int, run: list[int], known: set[str], encoder: Encoder) -> str | None:
    """Return the title's word that this word is, though misspelt or written in two parts."""
    word = words[at]
    if at > run[0] and words[at - 1].stem not in known and words[at - 1].text + word.stem in known:
        return words[at - 1].text + word.stem
    if word.stem in known:
        return word.stem
    is_no_word = len(word.text) > 4 and word.text.isalpha() and len(encoder.tokenize(word.text)) > 1
    close = get_close_matches(word.stem, sorted(known), 1, _TYPO) if is_no_word else []
    return close[0] if close else None


def _compounds(
    word: Word, things: Sequence[Thing], titles: dict[str, list[str]], found: Sequence[Thing], encoder: Encoder
) -> list[Thing]:
    """Return the things whose noun ends in the word and means much the same: a Wristwatch is a watch too."""
    compounds = []
    for thing in things:
        ends_in_it = thing not in found and titles[thing.title][-1].endswith(word.stem)
        if ends_in_it and _vector(thing.title, encoder) @ encoder.embed([word.text])[0] >= _NAMES:
            compounds.append(thing)
    return compounds


def _is_like(words: Sequence[Word], places: list[int], things: Sequence[Thing], encoder: Encoder) -> bool:
    [vector] = encoder.embed([" ".join(words[at].text for at in places)])
    return any(_vector(thing.title, encoder) @ vector >= _NAMES for thing in things)


def _by_item_id(words: Sequence[Word], run: list[int], things: Sequence[Thing]) -> list[Mention]:
    for at in run:
        fitting = [thing for thing in things if thing.item and thing.item.item_id.casefold() == words[at].text]
        if fitting and len(words[at].text) > 4:
            return [Mention(run[0], at, fitting, is_literal=True)]
    return []


def _by_meaning(
    words: Sequence[Word], runs: Sequence[list[int]], things: Sequence[Thing], encoder: Encoder
) -> list[Mention]:
    """Return the runs that the encoder takes for a title. A name may be followed by a verb, so each start is tried."""
    names = []
    for run in runs:
        places = [at for at in run if words[at].stem not in ANYTHING and words[at].text.isalpha()]
        if places and places[0] - run[0] < _LONGEST_NAME:
            names += [(run, places[:length]) for length in range(1, min(len(places), _LONGEST_NAME) + 1)]
    names = names[:_MOST_NAMES]
    vectors = encoder.embed([" ".join(words[at].text for at in places) for _, places in names])
    best: dict[int, tuple[float, Mention]] = {}  # by the run's first word
    for (run, places), vector in zip(names, vectors, strict=True):
        cosines = [float(_vector(thing.title, encoder) @ vector) * _can_stand_for(thing) for thing in things]
        if max(cosines) >= max(_NAMES, best.get(run[0], (0,))[0]):
            fitting = [thing for thing, each in zip(things, cosines, strict=True) if each >= max(cosines) - _AS_LIKELY]
            rest = [at for at in run if at > places[-1]]
            best[run[0]] = max(cosines), Mention(run[0], places[-1], fitting, is_literal=False, describing=rest)
    return [mention for _, mention in best.values()]


def _can_stand_for(thing: Thing) -> bool:
    """The title of an order with line items may only list them, and must not compete with them."""
    return thing.item is not None or not thing.order.items


def _without_descriptions(words: Sequence[Word], mentions: list[Mention]) -> list[Mention]:
    """Drop the mentions that only describe their neighbour: "the laptop backpack", "the keyboard for gaming"."""

    def describes(mention: Mention, other: Mention) -> bool:
        return any(words[mention.last].stem in thing.features() for thing in other.things)

    kept: list[Mention] = []
    for mention in mentions:
        if kept and kept[-1].last + 1 == mention.first and not words[mention.first].mark:
            if describes(kept[-1], mention):
                mention.first = kept.pop().first
        elif kept and describes(mention, kept[-1]) and words[mention.last].stem != words[kept[-1].last].stem:
            between = words[kept[-1].last + 1 : mention.first + 1]
            is_listed = any(word.text in ("and", "&") or set(word.mark) & set(",;.") for word in between)
            is_bracketed = any("(" in word.mark for word in between) and not any(")" in word.mark for word in between)
            if is_bracketed or not is_listed:
                continue
        kept.append(mention)
    return kept


def _as_features(described: Sequence[Word], features: set[str], encoder: Encoder) -> list[str]:
    """Return each word's stem, or the feature that the encoder takes it for."""
    found = [word.stem if word.is_content or word.text in ("x", *NUMBERS) else "" for word in described]
    named = sorted(feature for feature in features if feature.isalpha() and len(feature) > 2)
    asked = [at for at, stem in enumerate(found) if stem.isalpha() and len(stem) > 2 and stem not in features]
    if not named:
        return found
    for at, vector in zip(asked, encoder.embed([described[at].text for at in asked]), strict=True):
        cosine, feature = max((float(_vector(each, encoder) @ vector), each) for each in named)
        if cosine >= _SAME_OPTION:
            found[at] = feature
    return found


@lru_cache(maxsize=4096)
def _vector(title: str, encoder: Encoder) -> Floats:
    """The shop's words are cached, and never the customer's."""
    vector: Floats = encoder.embed([title.casefold()])[0]
    return vector
