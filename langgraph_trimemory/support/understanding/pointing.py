"""Which of the customer's orders a message is about, and which of its mentions belong to each."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding.items import Mention, Thing, narrowed
from langgraph_trimemory.support.understanding.message import Clause, Message
from langgraph_trimemory.support.understanding.stances import Stance
from langgraph_trimemory.support.understanding.words import ARTICLES, COPULAS, PREPOSITIONS, Word, texts

ORDER_WORDS = frozenset("order orders purchase package parcel delivery shipment box".split())

_LIST_WORDS = ARTICLES | frozenset("and or & + as well along together also plus both one two three of x".split())
_PLACES = {"first": 0, "1st": 0, "oldest": 0, "former": 0, "second": 1, "2nd": 1, "third": 2, "3rd": 2}
_PLACES |= {"last": -1, "latest": -1, "newest": -1, "recent": -1, "latter": -1}
_PLACED = frozenset("one order purchase course item please".split())


@dataclass
class Named:
    """A mention, with what the message says of it."""

    mention: Mention
    things: list[Thing]  # those that fit its description
    stance: Stance
    clause: Clause
    described: list[Word]
    is_aside: bool  # it only says which order or which other item is meant: "the order with the lamp"


@dataclass
class Target:
    """An order that a message is about."""

    order: Order
    named: list[Named] = field(default_factory=list)


@dataclass
class Pointing:
    """The orders that a message is about. With none, `choices` are those that it may mean."""

    targets: list[Target] = field(default_factory=list)
    choices: list[Order] = field(default_factory=list)
    is_unknown: bool = False  # it names an order that is not the customer's

    @property
    def orders(self) -> list[Order]:
        """The orders that the message names, or may name."""
        return [target.order for target in self.targets] or self.choices

    def __bool__(self) -> bool:
        return bool(self.targets or self.choices or self.is_unknown)


def named_in(message: Message, stances: Sequence[Stance], encoder: Encoder) -> list[Named]:
    """Return the message's mentions, each with the things that fit what is said of it."""
    found: list[Named] = []
    for at, clause in enumerate(message.clauses):
        for mention in clause.mentions:
            described = _description(message, at, mention)
            things = narrowed(mention.things, described, encoder)
            is_aside = _is_aside(message, clause, mention, found[-1] if found else None)
            found.append(Named(mention, things, stances[at], clause, described, is_aside))
    # What the encoder alone took for a title counts only where it is asked for, or where nothing else is named.
    if any(each.mention.is_literal or each.stance is Stance.WANTED for each in found):
        found = [each for each in found if each.mention.is_literal or not (each.is_aside or each.stance is Stance.TOLD)]
    return found


def point(
    message: Message,
    stances: Sequence[Stance],
    named: list[Named],
    orders: Sequence[Order],
    likely: Sequence[Sequence[Order]],
    encoder: Encoder,
) -> Pointing:
    """Return the orders that the message names. `likely` are groups of orders that break a tie, the first group first.

    An item that is named beats an id whose order does not have it, since people guess ids and not what they bought.
    """
    ids = _ids_by_stance(message, stances)
    given = _orders_of(ids[Stance.WANTED] + ids[Stance.TOLD])
    excluded = [order for order in _orders_of(ids[Stance.KEPT]) if order not in given]
    leading = _leading(named, has_id=bool(ids[Stance.WANTED]))
    targets: dict[str, Target] = {}
    for each in leading:
        fitting = _orders_for(message, each, leading, given, excluded, likely, encoder)
        if len(fitting) != 1:
            return Pointing(choices=fitting or list(orders))
        targets.setdefault(fitting[0].order_id, Target(fitting[0]))
    asked = _orders_of(ids[Stance.WANTED])
    if targets:  # an id beside a mention has had its say above
        beside = [word for each in leading for word in each.clause.ids]
        is_a_guess = not any(order.order_id in targets for order in given) and len(given) == 1
        asked = [] if is_a_guess else [order for order in asked if order not in _orders_of(beside)]
    elif not asked and len(given) > 1 and not message.has({"both", "them", "these", "those", "all", "orders"}):
        return Pointing(choices=given)
    for order in asked or ([] if targets else given):
        targets.setdefault(order.order_id, Target(order))
    for target in targets.values():
        target.named = _named_of(target.order, named, targets, message, encoder)
    is_unknown = any(word.order is None for word in ids[Stance.WANTED] + ids[Stance.TOLD])
    if targets or is_unknown:
        return Pointing(list(targets.values()), is_unknown=is_unknown)
    return _by_exclusion(named, excluded, orders)


def by_place(message: Message, count: int) -> list[int]:
    """Return the places in a list of `count` that the message picks: "the second one", "both"."""
    for word, following in zip(message.words, [*message.words[1:], None], strict=False):
        ends_there = following is None or following.text in _PLACED or bool(following.mark)
        if word.text in _PLACES and ends_there and -count <= _PLACES[word.text] < count:
            return [_PLACES[word.text] % count]
    if message.has({"both"}) and count == 2:
        return [0, 1]
    return []


def _ids_by_stance(message: Message, stances: Sequence[Stance]) -> dict[Stance, list[Word]]:
    """Sort the ids into those that are asked about, those that are left out, and those that are only spoken of."""
    ids: dict[Stance, list[Word]] = {Stance.WANTED: [], Stance.KEPT: [], Stance.TOLD: []}
    for clause, stance in zip(message.clauses, stances, strict=True):
        previous = None
        for at, word in enumerate(clause.words):
            if not word.is_id:
                continue
            is_listed = previous is None or texts(clause.words[previous + 1 : at]) <= _LIST_WORDS | ORDER_WORDS
            is_kept = stance is Stance.KEPT and not clause.mentions  # or else only its item is kept
            if is_kept or (stance is Stance.WANTED and is_listed):
                ids[stance].append(word)
            else:
                ids[Stance.TOLD].append(word)
            previous = at
    return ids


def _orders_of(ids: Sequence[Word]) -> list[Order]:
    return list({word.order.order_id: word.order for word in ids if word.order}.values())


def _leading(named: Sequence[Named], *, has_id: bool) -> list[Named]:
    """Return the mentions that say which order is meant: the wanted ones, or failing those the next best."""
    direct = [each for each in named if not each.is_aside]
    if wanted := [each for each in direct if each.stance is Stance.WANTED]:
        return wanted
    if has_id:
        return []
    asides = [each for each in named if each.is_aside and each.stance is Stance.WANTED]
    faulted = [each for each in direct if each.stance in (Stance.FAULTED, Stance.OVERPRICED)]
    told = [each for each in direct if each.stance is Stance.TOLD]
    return asides or faulted or told or [each for each in named if each.stance is not Stance.KEPT]


def _orders_for(
    message: Message,
    named: Named,
    leading: Sequence[Named],
    given: Sequence[Order],
    excluded: Sequence[Order],
    likely: Sequence[Sequence[Order]],
    encoder: Encoder,
) -> list[Order]:
    """Return the orders that a mention may be in, after all that the message says has been taken into account."""
    holding = _holding(named.mention.things)
    fitting = [order for order in holding if order in given]
    if len(given) > 1:
        nearest = _nearest_id(message, named)
        fitting = [nearest] if nearest in fitting else fitting
    if fitting:
        return _holding(
            narrowed([each for each in named.mention.things if each.order in fitting], named.described, encoder)
        )
    if given and (named.stance is not Stance.WANTED or not named.mention.is_literal):
        return list(given) if named.stance is not Stance.WANTED else [*given, *holding]
    fitting = [order for order in _holding(named.things) if order not in excluded]
    is_live = [order for order in fitting if not order.cancelled]
    holds_all = [order for order in fitting if all(order in _holding(each.things) for each in leading)]
    for group in (is_live, holds_all, *likely):
        fitting = [order for order in fitting if order in group] or fitting
    return fitting


def _holding(things: Sequence[Thing]) -> list[Order]:
    return list({thing.order.order_id: thing.order for thing in things}.values())


def _nearest_id(message: Message, named: Named) -> Order | None:
    """Return the order of the id that goes with a mention: in "the lamp from ...", or else the last one before it."""
    words, last = message.words, named.mention.last
    for at in range(last + 1, len(words)):
        if set(words[at].mark) & set(".;!?\n"):
            break
        if words[at].is_id:
            lead_in = words[max(at - 3, last + 1) : at]
            if texts(lead_in) & {"from", "in", "of", "on"} and not any(word.mark for word in lead_in):
                return words[at].order
            break
    earlier = [word for word in words[:last] if word.is_id]
    return earlier[-1].order if earlier else None


def _named_of(
    order: Order, named: Sequence[Named], targets: dict[str, Target], message: Message, encoder: Encoder
) -> list[Named]:
    """Return the mentions of this order's things, each narrowed to those."""
    own = []
    for each in named:
        things = [thing for thing in each.mention.things if thing.order == order]
        rivals = [other for other in _holding(each.mention.things) if other.order_id in targets and other != order]
        if rivals:
            nearest = _nearest_id(message, each)
            is_theirs = nearest in rivals if nearest else order not in _holding(each.things)
            things = [] if is_theirs else things
        if things:
            fitting = narrowed(things, each.described, encoder)
            own.append(Named(each.mention, fitting, each.stance, each.clause, each.described, each.is_aside))
    return own


def _by_exclusion(named: Sequence[Named], excluded: list[Order], orders: Sequence[Order]) -> Pointing:
    """Return what is meant by a message that only says what to keep."""
    holding = _holding([thing for each in named for thing in each.things])
    divisible = [order for order in holding if len(order.items) > 1 or " and " in order.title]
    if len(divisible) == 1:
        return Pointing([Target(divisible[0], list(named))])
    if not holding and not excluded:
        return Pointing()
    rest = divisible or [order for order in orders if order not in [*holding, *excluded]]
    if len(rest) == 1:
        return Pointing([Target(rest[0])])
    return Pointing(choices=rest) if rest else Pointing([Target(holding[0], list(named))] if holding else [])


def _description(message: Message, at: int, mention: Mention) -> list[Word]:
    """Return the words that describe a mention: its own, the rest of its clause, and a following "the blue one"."""
    clause = message.clauses[at]
    later = [each.first for each in clause.mentions if each.first > mention.last]
    first = mention.first
    while first > clause.first and message.words[first - 1].text in ("non", "less", "more", "most"):
        first -= 1
    described = message.words[first : min(later, default=clause.first + len(clause.words))]
    if clause.does("exchange", "change"):  # what follows "for" or "to" is what it should become
        for place, word in enumerate(described):
            if word.text in ("for", "to", "into", "with") and not word.is_title:
                return described[:place]
    for place, word in enumerate(described):  # "the lamp is not white" is a complaint, and not a description
        if word.text in COPULAS and described[place - 1].text not in ("that", "which"):
            return described[:place]
    for following in message.clauses[at + 1 : at + 4] if not later else ():
        spellings = texts(following.words)
        features = set[str]().union(*(thing.features() for thing in mention.things))
        only_describes = all(word.stem in features or not word.is_content for word in following.words)
        if following.actions or not (only_describes or (spellings & {"one", "ones"} and len(following.words) < 7)):
            break
        if any(each.is_literal for each in following.mentions) or spellings & {"want", "need", "get", "like"}:
            break
        described = [*described, *following.words]
    return described


def _is_aside(message: Message, clause: Clause, mention: Mention, previous: Named | None) -> bool:
    words = message.words
    following = words[mention.last + 1] if mention.last + 1 < len(words) else None
    if following and not following.mark and following.text in ("order", "purchase") and not following.is_id:
        return True
    before = words[clause.first : mention.first]
    if previous and previous.clause is clause:
        between = texts(words[previous.mention.last + 1 : mention.first])
        if between <= _LIST_WORDS or between & {"along", "together", "well"}:
            return previous.is_aside
        return not (between <= _LIST_WORDS | {"with"} and clause.does("return", "refund"))
    if all(word.text in _LIST_WORDS for word in before) and previous and previous.clause.sentence == clause.sentence:
        return previous.is_aside and previous.stance is not Stance.TOLD and not clause.ids
    lead_in = [word for word in before if word.text not in ARTICLES]
    is_of_an_order = any(word.text in ORDER_WORDS or word.text == "one" for word in lead_in[-4:])
    is_a_count = "one" in texts(lead_in[-4:]) and lead_in[-1].text == "of"  # "one pair of socks"
    if (
        is_of_an_order
        and not is_a_count
        and lead_in[-1].stem in ("with", "contain", "has", "had", "includ", "of", "for")
    ):
        return True
    if is_of_an_order and "(" in words[mention.first].mark + "".join(word.mark for word in before[-2:]):
        return clause.does("cancel")
    is_governed = bool(lead_in) and lead_in[-1].text in PREPOSITIONS - {"of", "about", "regarding", "for"}
    return is_governed and not clause.actions and not texts(before) & {"problem", "issue", "unhappy", "happy", "wrong"}
