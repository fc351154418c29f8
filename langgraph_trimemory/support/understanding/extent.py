"""How much of one order a message asks for: all of it, some items, or a sum.

The reading leans one way. Any sign that less than all is meant keeps the whole order from being offered, and a sign
that cannot be read to the end becomes a doubt, which the customer is asked about. Asking costs a turn, and guessing
costs money.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import ROUND_DOWN, Decimal

from langgraph_trimemory.support.shop.interface import LineItem, Order
from langgraph_trimemory.support.understanding.amounts import Figure, figures_in, is_money
from langgraph_trimemory.support.understanding.items import ANYTHING, count_of
from langgraph_trimemory.support.understanding.message import Clause, Message
from langgraph_trimemory.support.understanding.pointing import ORDER_WORDS, Named
from langgraph_trimemory.support.understanding.request import Doubt
from langgraph_trimemory.support.understanding.stances import Stance
from langgraph_trimemory.support.understanding.words import (
    ADDING,
    ARTICLES,
    AUXILIARIES,
    EVERYTHING,
    NUMBERS,
    PREPOSITIONS,
    Word,
    stems,
    texts,
)
from langgraph_trimemory.support.wording import rounded

PLURALS = frozenset("them both these those they".split())

_REST = frozenset("rest remainder else others".split())
_SOME = frozenset("some part partial partially partly portion something few couple several one certain".split())
# Nouns for the order's money and for the refund itself, which name no part of the order.
_ITS_MONEY = frozenset(
    stems(
        "account amount charge complete credit full label last latest lot method original policy possible price "
        "process recent request rest remainder else sum total transaction voucher bank paypal visa mastercard wallet"
    )
)
_FEES = frozenset(stems("delivery shipping postage fee tax vat difference"))
_BEFORE_OBJECT = ARTICLES | frozenset("me for of on just only back what i paid".split())


@dataclass
class Extent:
    """What one message says about how much of an order is meant."""

    items: dict[str, int] = field(default_factory=dict)
    kept: set[str] = field(default_factory=set)
    named: list[str] = field(default_factory=list)
    is_whole: bool = False
    is_rest: bool = False  # all but what is kept
    figure: Figure | None = None
    doubt: Doubt | None = None
    choices: list[str] = field(default_factory=list)

    def amount(self, order: Order, items: dict[str, int]) -> Decimal | None:
        """Return the sum that is asked for, or None if there is none or it is the full price."""
        if self.figure is None:
            return None
        price = sum(item.price * items.get(item.item_id, 0) for item in order.items) or order.amount
        if self.figure.share is not None:
            return rounded(price * self.figure.share, order.currency, ROUND_DOWN)
        if self.figure.amount is None or self.figure.amount >= price:
            return None
        return rounded(self.figure.amount, order.currency, ROUND_DOWN)


def read_extent(message: Message, stances: Sequence[Stance], named: Sequence[Named], order: Order) -> Extent:
    """Return what the message asks for of this order. `named` are its mentions of the order's things."""
    extent = Extent()
    asking = [clause for clause, stance in zip(message.clauses, stances, strict=True) if stance is Stance.WANTED]
    of_items = [each for each in named if any(thing.item for thing in each.things)]
    for each in of_items:
        ids = [thing.item.item_id for thing in each.things if thing.item]
        extent.named += [item_id for item_id in ids if item_id not in extent.named]
        if each.stance is Stance.KEPT and not each.is_aside:
            extent.kept.update(ids)
    whole = _asks_for_everything(message, stances, asking or message.clauses)
    whole = whole or (not order.shipped and any(_stops_the_order(clause) for clause in asking))
    wanted = _wanted(message, of_items, extent, whole)
    for each in wanted:
        _add_items(message, each, extent, _times_listed(each, wanted))
    if not wanted:
        extent.is_whole, extent.is_rest = whole and not extent.kept, whole and bool(extent.kept)
    sends_back = any(clause.does("return", "cancel") for clause in message.clauses)
    _add_figure(message, stances, order, extent, sends_back)
    if extent.doubt is None and extent.figure is None and _hints_at_less(message, stances, named, order, extent):
        extent.doubt = "part"
    if not (extent.items or extent.doubt or extent.kept) and _names_the_order(message, named, order):
        extent.is_whole = True
    return extent


def _asks_for_everything(message: Message, stances: Sequence[Stance], asking: Sequence[Clause]) -> bool:
    """Return whether a request has a word for all of it, which is not "all my money" or "all three mugs"."""
    for clause in message.clauses:
        is_only_that = not any(word.is_content and word.stem not in ANYTHING for word in clause.words)
        if clause.excludes or not (clause in asking or is_only_that):
            continue
        for at, word in enumerate(clause.words, clause.first):
            counts_an_item = any(0 < mention.first - at < 4 and word.text == "all" for mention in clause.mentions)
            is_of_money = "money" in texts(message.words[at + 1 : at + 4])
            is_idiom = word.text == "all" and at > 0 and message.words[at - 1].text in ("at", "after", "that's")
            is_lot = word.text == "lot" and message.words[at - 1].text == "the"
            is_all = (word.text in EVERYTHING | _REST | {"every"} or is_lot) and not word.is_title
            if is_all and not (counts_an_item or is_of_money or is_idiom):
                return True
    return False


def _stops_the_order(clause: Clause) -> bool:
    """Return whether the order itself is the object, so that an item that was spoken of only says which order."""
    if clause.mentions or clause.does("refund", "return", "change", "exchange") or _asks_for_some(clause):
        return False
    for at, word in enumerate(clause.words):
        if word.text in ("order", "purchase") and at > 1 and clause.words[at - 1].text in ARTICLES:
            return clause.words[at - 2].text not in PREPOSITIONS - {"of"}
    return False


def _wanted(message: Message, named: Sequence[Named], extent: Extent, is_whole: bool) -> list[Named]:
    """Return the mentions that are asked for. Where the request names none, they are those that it follows."""
    direct = [each for each in named if not each.is_aside]
    wanted = [each for each in direct if each.stance is Stance.WANTED]
    faulted = [each for each in direct if each.stance in (Stance.FAULTED, Stance.OVERPRICED)]
    told = [each for each in direct if each.stance is Stance.TOLD]
    if wanted:
        covered = [thing for each in wanted for thing in each.things]
        unsettled = faulted + [each for each in told if texts(each.clause.words) & ADDING]
        is_rest_meant = is_whole and message.has(_REST) and not any(each.clause.actions for each in wanted)
        if is_rest_meant or any(not any(thing in covered for thing in each.things) for each in unsettled):
            extent.doubt = "part"
        lists_the_order = is_whole and not any(each.clause.actions for each in wanted)
        return [] if lists_the_order and message.has({"whole", "entire", "everything"}) else wanted
    if is_whole:
        if message.has(_REST) and not extent.kept and (told or faulted):
            extent.doubt = "part"  # "I only want the jacket, refund the rest"
        is_of_them = message.has({"them", "these", "those"}) and not message.has({"whole", "entire", "everything"})
        return (faulted or told) if is_of_them else []
    implied = faulted or told
    is_several = len({id(each.things[0].item) for each in implied}) > 1
    is_one_of_them = not message.has(PLURALS) and (not faulted or message.has({"it", "one"}))
    is_a_remark = not faulted and any(extent.kept or "only" in texts(each.clause.words) for each in told)
    if is_a_remark or (is_several and is_one_of_them):
        extent.doubt = "part"
        return []
    return implied


def _times_listed(named: Named, wanted: Sequence[Named]) -> int:
    """Return how often one list has the thing: "Return: mug; mug" is for two."""
    alike = [each for each in wanted if each.things == named.things]
    is_one_list = all(
        each.clause.sentence == alike[0].clause.sentence and not each.clause.actions for each in alike[1:]
    )
    return len(alike) if is_one_list else 1


def _add_items(message: Message, named: Named, extent: Extent, times: int) -> None:
    things = [thing for thing in named.things if thing.item]
    things = [thing for thing in things if thing.item and thing.item.item_id not in extent.kept] or things
    items = [thing.item for thing in things if thing.item]
    count, bought = count_of(message.words, named.mention, things[0]), sum(item.quantity for item in items)
    if count is None and 1 < times <= bought:
        count = times
    noun = message.words[named.mention.last].text
    is_plural = noun.endswith("s") and not any(item.title.casefold().endswith("s") for item in items)
    is_all = count == bought or (count is None and is_plural) or "all" in texts(named.clause.words)
    is_one_of_several_lines = len(items) > 1 and not noun.endswith("s")
    lacks_count = count is None and bought > 1 and not is_one_of_several_lines
    if len(items) > 1 and is_all:
        extent.items.update({item.item_id: item.quantity for item in items})
    elif len(items) > 1 and not _are_alike(items):
        extent.doubt, extent.choices = "item", [item.item_id for item in items]
    elif lacks_count or (count is not None and not 0 < count <= bought):
        extent.doubt, extent.choices = "count", [item.item_id for item in items]
    elif items[0].item_id in extent.kept and bought == 1:
        extent.doubt = "part"
    else:
        extent.items.update(spread(count or 1, items))


def spread(count: int, items: Sequence[LineItem]) -> dict[str, int]:
    """Return `count` pieces out of lines that hold the same thing."""
    taken = {}
    for item in items:
        if count > 0:
            taken[item.item_id] = min(count, item.quantity)
        count -= item.quantity
    return taken


def _are_alike(items: Sequence[LineItem]) -> bool:
    return all(
        (each.title, each.options, each.price) == (items[0].title, items[0].options, items[0].price) for each in items
    )


def _add_figure(message: Message, stances: Sequence[Stance], order: Order, extent: Extent, sends_back: bool) -> None:
    """Take in the sum or the share that is asked for. Goods that go back are paid by their price, whatever is said."""
    described = {at for mention in message.mentions for at in range(mention.first, mention.last + 1)}
    prices = {order.amount, *(item.price for item in order.items)}
    asked: list[Figure] = []
    for clause, stance in zip(message.clauses, stances, strict=True):
        words = [
            word for at, word in enumerate(clause.words, clause.first) if at not in described and not word.is_title
        ]
        is_only_a_sum = all(is_money(word) or not word.is_content for word in words) and len(words) < 6
        for figure in figures_in(words, order.currency):
            is_asked = (stance is Stance.WANTED or is_only_a_sum) and not figure.is_paid
            if sends_back and not (is_asked and figure.share and clause.does("refund")):
                continue
            if is_asked and not (stance is not Stance.WANTED and texts(words) & {"it's", "now", "need"}):
                asked.append(figure)
            elif figure.share and texts(words) & {"off", "discount"} and not message.has({"full"}):
                extent.doubt = extent.doubt or "part"  # it may be what they would settle for
            elif figure.amount and figure.amount < order.amount and figure.amount not in prices:
                is_money_talk = figure.is_paid or any(is_money(word) and not word.text[0].isdigit() for word in words)
                if (is_money_talk or stance is Stance.OVERPRICED) and not message.has({"full"}):
                    extent.doubt = extent.doubt or "part"
    parts = {figure for figure in asked if figure.amount is None or (figure.amount < order.amount)}
    if extent.items:
        parts = {figure for figure in parts if figure.amount not in prices}
    if len(parts) > 1 or any(not (figure.amount or figure.share) for figure in parts):
        extent.doubt = "part"
    elif parts and extent.doubt in (None, "part"):
        extent.figure, extent.doubt = parts.pop(), None
    elif asked and not extent.items and not extent.doubt:
        extent.is_whole = True


def _hints_at_less(
    message: Message, stances: Sequence[Stance], named: Sequence[Named], order: Order, extent: Extent
) -> bool:
    """Return whether there is a sign of a part that is none of the order's items."""
    is_settled = bool(extent.items or extent.is_whole or extent.is_rest)
    sends_back = any(clause.does("return", "cancel") for clause in message.clauses)
    wants_all_back = sends_back or extent.is_whole or message.has({"full"})
    for at, (clause, stance) in enumerate(zip(message.clauses, stances, strict=True)):
        if stance is Stance.OVERPRICED and not (wants_all_back or _only_states_price(clause, order)):
            return True
        is_about_this = not clause.names_something or any(each.clause is clause for each in named)
        keeps = clause.does("keep") or texts(clause.words) & (EVERYTHING | {"full"})
        if stance is Stance.KEPT and is_about_this and keeps and not (extent.items or extent.is_rest):
            return True
        if stance is Stance.KEPT and clause.excludes and extent.is_whole and not clause.names_something:
            return bool(clause.words[-1].is_content and not clause.refused and clause.words[-1].stem not in _ITS_MONEY)
        if clause.refused and texts(clause.words) & (EVERYTHING | {"full"}) and not extent.items:
            return True
        if stance is Stance.WANTED and not is_settled and _asks_for_some(clause):
            return True
        if stance is Stance.WANTED and _has_other_object(message, clause, order):
            return True
        if at and stances[at - 1] is Stance.WANTED and _goes_on_with_other_thing(message, at):
            return True
    return _names_part_of_title(message, named, order) and not extent.is_whole


def _only_states_price(clause: Clause, order: Order) -> bool:
    """Return whether the clause says what the order cost, and compares it with nothing."""
    amounts = [figure.amount for figure in figures_in(clause.words, order.currency)]
    others = [word for word in clause.words if word.is_content and not is_money(word)]
    return amounts == [order.amount] and len(others) < 2


def _asks_for_some(clause: Clause) -> bool:
    for word, following in zip(clause.words, [*clause.words[1:], None], strict=False):
        if word.text in ("a", "an") and following and following.stem in ("item", "product", "thing"):
            return True
        is_counted = word.text in NUMBERS and following is not None and (following.text == "of" or following.is_content)
        if not word.is_title and (word.text in _SOME - {"one"} or is_counted):
            return not clause.mentions and not (following and following.text in ("orders", "help"))
    return False


def _has_other_object(message: Message, clause: Clause, order: Order) -> bool:
    """Return whether a verb's object is something that the order does not list: "refund the laces"."""
    words, end = message.words, clause.first + len(clause.words)
    sends_back = any(each.does("return", "cancel") for each in message.clauses)
    for verb, action in clause.actions.items():
        # Beside a return, what is refunded is a card or an account, and not a further thing.
        if action not in (("return", "cancel") if sends_back else ("refund",)):
            continue
        if verb and words[verb - 1].stem in ("small", "smaller", "token", "part"):
            return True
        at = verb + 1
        while at < end and words[at].text in _BEFORE_OBJECT and not words[at].is_title:
            at += 1
        thing = _run_from(words, at, end)
        if not thing or any(place in clause.actions for place in range(at, at + len(thing))):
            continue
        mention = next(
            (each for each in clause.mentions if each.first <= at + len(thing) - 1 and at <= each.last), None
        )
        if mention and action == "return" and order.delivered_on:
            continue
        if mention:  # "the jacket hood" is not the jacket
            known = set[str]().union(*(thing.features() for thing in mention.things))
            thing = [word for word in thing[mention.last + 1 - at :] if word.stem not in known]
            thing = [
                word for word in thing if not word.text.endswith(("ed", "ing")) and word.text not in ("bought", "got")
            ]
        thing = [word for word in thing if not word.text.endswith("ly")]
        if _FEES.intersection(word.stem for word in thing) and not (order.delivered_on and action == "return"):
            return True
        if (
            thing
            and _is_something_else(thing)
            and not (mention is None and thing[0].text.endswith("ing") and len(thing) == 1)
        ):
            return True
    return False


def _goes_on_with_other_thing(message: Message, at: int) -> bool:
    """Return whether a list of things goes on with one that is not known: "the lamp and the thingummy"."""
    clause, before = message.clauses[at], message.clauses[at - 1]
    following = message.clauses[at + 1] if at + 1 < len(message.clauses) else None
    if clause.names_something or clause.actions or not before.mentions or clause.sentence != before.sentence:
        return False
    start = clause.first
    while start < clause.first + len(clause.words) and message.words[start].text in ARTICLES | {"and", "also", "&"}:
        start += 1
    thing = _run_from(message.words, start, clause.first + len(clause.words))
    rest = clause.words[start - clause.first + len(thing) :]
    is_a_name = (
        bool(thing) and not texts(rest) & AUXILIARIES and (not rest or rest[0].text in PREPOSITIONS | {"i", "too"})
    )
    has_article = bool(texts(clause.words[:2]) & ARTICLES)
    is_listed = clause.words[0].text in ("and", "&") and (has_article or not rest)
    is_listed |= clause.words[0].mark == ";" and not rest
    is_listed |= bool(following and following.mentions and following.sentence == clause.sentence and has_article)
    return is_a_name and is_listed and _is_something_else(thing)


def _run_from(words: Sequence[Word], start: int, end: int) -> list[Word]:
    run: list[Word] = []
    for word in words[start:end]:
        if not word.is_content or (run and word.mark):
            break
        run.append(word)
    return run


def _is_something_else(thing: Sequence[Word]) -> bool:
    noun = thing[-1]
    is_ordinal = any(word.text in ("second", "third", "extra", "duplicate") for word in thing) and noun.text != "order"
    is_general = noun.stem in ANYTHING | _ITS_MONEY or noun.text in ORDER_WORDS or "_" in noun.text
    is_general = is_general or noun.text in ("couple", "few", "following")  # a list of them may follow
    return is_ordinal or not (is_general or is_money(noun))


def _names_part_of_title(message: Message, named: Sequence[Named], order: Order) -> bool:
    """As in "the socks", of an order for "Jacket and socks" that has no line items."""
    parts = [set(stems(part)) - ANYTHING for part in re.split(r"[,+&;]| and | with ", order.title.casefold())]
    parts = [part for part in parts if part]
    if order.items or len(parts) < 2 or not named:
        return False
    said = set[str]()
    for each in named:
        if each.stance is Stance.KEPT:
            return True
        said.update(word.stem for word in message.words[each.mention.first : each.mention.last + 1])
    return not all(part & said for part in parts)


def _names_the_order(message: Message, named: Sequence[Named], order: Order) -> bool:
    """Return whether the order is asked for as a whole.

    Of a parcel with several items, "a return for my order" may be for any of them. So there the order must be the
    verb's own object.
    """
    by_title = any(thing.item is None for each in named for thing in each.things if not each.is_aside)
    if by_title or order.delivered_on is None:
        return by_title or message.has(ORDER_WORDS | {"full"}) or any(each.is_aside for each in named)
    asides = {id(thing.item) for each in named if each.is_aside for thing in each.things}
    if asides and len(asides) == len(order.items):
        return True
    for clause in message.clauses:
        for verb in clause.actions:
            skipped = ARTICLES | ({"back", "for", "on", "of"} if clause.actions[verb] == "refund" else {"back"})
            following = [word for word in message.words[verb + 1 :] if word.text not in skipped]
            is_object = bool(following) and following[0].text in ORDER_WORDS and not following[0].mark
            if is_object and not asides:
                return True
            is_spoken_of = bool(following) and following[0].text == "it" and message.has({"order"})
            if (
                (is_spoken_of or "items" in texts(following[:1]))
                and not named
                and message.words[verb + 1].text != "items"
            ):
                return True
    return False
