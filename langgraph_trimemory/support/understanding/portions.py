"""How much of an order a customer wants back.

The rules lean one way. Any sign that less than all is meant keeps the whole order from being offered, and a sign
that cannot be read to the end leads to a question. Asking costs a turn, and guessing costs money.
"""

import re
from collections.abc import Mapping, Sequence
from decimal import ROUND_DOWN, Decimal
from typing import Literal, NamedTuple

from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding import amounts
from langgraph_trimemory.support.understanding.references import id_pattern
from langgraph_trimemory.support.understanding.titles import GENERIC, KEEPS, Phrase, matching, phrases_of, title_words
from langgraph_trimemory.text.keywords import keywords

_REFUND = r"(?:re?f[a-z]{1,3}d\w*|reimburs\w*|return\w*|money back|send(?:ing)? back|cancel\w*)"
_ASKS = re.compile(rf"\b(?:{_REFUND}|back|meant?|give me|pay me)\b")
_HAS = re.compile(r"\b(?:only|got|received?|want|need)\b")  # "I only got the jacket" is about what else was ordered
_NOT_MONEY = re.compile(
    r"\b(?:store credit|vouchers?"
    r"|credits?(?! (?:card|note|it|the|my|me|back))|points"
    r"|gift (?:card|certificate)|coupons?|exchang\w+(?! rate)|replace(?:ment|d)?|swap\w*)\b"
)
_NOT_WANTED = re.compile(r"\b(?:not?|don'?t|never|instead of|rather than|paid|bought|used|using)\b")
_PART = re.compile(
    r"\b(?:differen?ce|(?:part|some|bit|portion|share|most|fraction) of|some (?:money|back)|in part"
    r"|a (?:little|bit) back|part[ -]?refund|something (?:small|back)|small(?:er)? (?:refund|amount)|token"
    r"|(?:not|\w+n'?t(?: \w+)?) (?:an? |the )?(?:full|whole|entire|all\b(?! (?:that|right))|everything)"
    r"|(?:days|months|lessons|sessions|time) i (?:didn'?t|did not|haven'?t|won'?t)|now (?:it'?s|it is|only|costs?) \d+"
    r"|(?:shipping|delivery|handling|service|customs) (?:fees?|costs?|charges?)|postage|surcharge|discount\w*"
    r"|overcharg\w+|overpa\w+|(?:charged|billed|paid|debited)(?: me)? (?:twice|double|too much|more|extra)|duplicate"
    r"|double[ -]charg\w+|extra (?:charge|fee|amount)|pro[ -]?rat\w+"
    r"|unused (?:\w+ )?(?:months?|days?|part|time|lessons?)"
    r"|remaining (?:months?|days?|lessons?)|price (?:drop\w*|match\w*|adjust\w*|went down)|knock \w+ off"
    r"|cheaper|minus|deduct\w*|(?:sale|wrong|lower|higher|advertised) price"
    r"|(?:now|went|gone) on sale|on sale (?:now|today)"
    r"|(?:more|higher) than (?:\w+ ){0,3}(?:price|advertised|listed|quoted|agreed|shown|said|should)"
    rf"|{_REFUND}(?: me)?(?: for| on| of)? (?:shipping|delivery|tax|vat))\b"
)
_A_PART = re.compile(
    r"\b(?:partial\w*|partly|parcial|partiel\w*|teil\w*|one of|(?:one|first|second|third) (?:item|piece"
    r"|month)|one thing)\b"
)
_ONLY = re.compile(rf"\b{_REFUND} (?:me |for )?(?:only|just)\b|(?<!money )\bonly$|\bonly (?:\w+ )?{_REFUND}")
_WHOLE = re.compile(
    r"\b(?:whole|entire|everything(?! else)|all of (?:it|them)|it all|the lot|(?:full"
    r"|complete) (?:order|amount)|in full)\b"
    r"|^(?:all|both|full)(?: please| items| of them)?$"
)
_REST = re.compile(r"\b(?:the rest|remainder|everything|what'?s left|all(?: of it)?$)")
_OBJECT = re.compile(
    rf"(?:\b{_REFUND}(?: me)?(?: (?:for|on|of|just|only))*|^(?:(?:no|yes|but|and) )?(?:just|only)(?: for)?)"
    r"(?: what i paid for)?(?: (?:the|my|one|this|that|these|those|(?<=for )an?)|(?<=for)) (?P<thing>.+?)"
    r"(?= (?:for|on|in|of|from|to|at|i|we|you|that|which|as|since|it|is|was|now|please|pls|plz|back|asap|today|too"
    r"|last|yesterday|again|then|thanks|anyway|instead|right|\w+ly)\b|$)"
)
# What people call an order, whatever it holds, and what they call its money.
_AN_ORDER = frozenset(keywords("class course goods order package parcel product purchase stuff thing"))
_ITS_MONEY = GENERIC | frozenset(
    keywords(
        "account afternoon all amount card cash charge complete entire everything first full last latest lot morning "
        "original other payment please price rest same second sum that them these third this time total transaction "
        "week whole"
    )
)
_LINKS = re.compile(r"\b(?:with|from|in|of|that|which|is|are|was|were|or|keep\w*)\b")
_FILLERS = GENERIC | frozenset(
    keywords("actually just only sorry yes all also as both please pls plus thanks too well pair two three four five")
)


class Portion(NamedTuple):
    """`part` is less than all but unknown, `unclear` may be all, and `count` lacks only how many of one item."""

    kind: Literal["whole", "items", "amount", "count", "part", "unclear", "not_money"]
    items: Mapping[str, int] = {}
    amount: Decimal = Decimal(0)


def read_portion(
    words: Sequence[str], order: Order, orders: Sequence[Order], *, is_answer: bool = False
) -> Portion | None:
    """What the latest of the customer's messages that says so asks for. None if none does.

    `orders` are all of the customer's. In an answer to "how much?", a bare number is an amount.
    """
    for text in reversed(words):
        if portion := _read(_about(order, orders, text), order, is_answer):
            return portion
    return None


def hints_at_part(text: str) -> bool:
    """Whether the text may ask for something else than all of the money, whatever the order is."""
    for phrase in phrases_of(text):
        signs = (_NOT_MONEY, _PART, _A_PART, KEEPS, _WHOLE, re.compile(r"\b(?:only|just|except)\b"))
        if any(sign.search(phrase.text) for sign in signs) or amounts.mentions_a_sum(phrase.text):
            return True
    return False


def _about(order: Order, orders: Sequence[Order], text: str) -> list[Phrase]:
    """The phrases that are not about another order, with the ids of orders taken out."""
    others = [each for each in orders if each.order_id != order.order_id]
    own_words, other_words = title_words(order), set[str]().union(*map(title_words, others))
    phrases = []
    for phrase in phrases_of(text):
        rest = _without_id(phrase.text, order)
        is_ours = rest != phrase.text or bool(phrase.words & own_words)
        bare = rest
        for other in others:
            bare = _without_id(bare, other)
        if is_ours or not (bare != rest or phrase.words & other_words):
            phrases.append(phrase._replace(text=bare))
    return phrases


def _without_id(text: str, order: Order) -> str:
    if not order.order_id.isdigit():
        text = re.sub(id_pattern(order.order_id), "order", text)
    for digits in re.findall(r"\d+", order.order_id)[-1:]:
        mark = r"(?:#|\border )" if len(digits) < 3 else r"(?:#|(?<![\w$€£¥.,]))"
        text = re.sub(rf"{mark}{digits}\b(?![.,]\d| ?{amounts.UNIT})", "order", text)
    return text


def _read(phrases: list[Phrase], order: Order, is_answer: bool) -> Portion | None:
    title = " ".join([order.title, *(item.title for item in order.items)]).casefold()

    def says(sign: re.Pattern[str], among: Sequence[Phrase] = phrases) -> bool:
        """A word of the order's own title is no sign: it may be for a gift card, or for "Partial derivatives"."""
        return any(found[0] not in title for phrase in among for found in sign.finditer(phrase.text))

    if says(_NOT_MONEY, [phrase for phrase in phrases if not _NOT_WANTED.search(phrase.text)]):
        return Portion("not_money")
    chosen = _items(phrases, order) if len(order.items) > 1 or any(i.quantity > 1 for i in order.items) else None
    base = chosen.amount if chosen and chosen.kind == "items" else order.amount
    sums = amounts.read_sums([phrase.text for phrase in phrases], order, is_answer=is_answer)
    prices = {base, order.amount, *(item.price for item in order.items if chosen)}
    is_ambiguous = len(sums.asked) + len(sums.shares) > 1 and (sums.shares or not prices.issuperset(sums.asked))
    if sums.unreadable or is_ambiguous:
        return Portion("part")
    if sums.shares:
        if chosen and chosen.kind != "items":
            return Portion("part")
        places = Decimal(1).scaleb(-2 if order.currency not in ("JPY", "KRW") else 0)
        return _free_amount((base * sums.shares[0]).quantize(places, ROUND_DOWN))
    if sums.asked and min(sums.asked) < base and (len(sums.asked) == 1 or not chosen):
        return _free_amount(min(sums.asked))
    if says(_PART) or any(each < order.amount and each not in prices for each in sums.mentioned):
        return Portion("part")
    if any(_names_something_else(phrase, order) for phrase in phrases):
        return Portion("part" if says(KEEPS) or says(_ONLY) else "unclear")
    if chosen:
        return chosen
    if says(_WHOLE, [phrase for phrase in phrases if phrase.is_left_out]):
        return Portion("part")
    if says(KEEPS) or says(_A_PART) or _names_part_of_title(phrases, order):
        return Portion("part")
    if says(_WHOLE) or says(_REST) or sums.asked:
        return Portion("whole")
    is_only_this = any(_ONLY.search(each.text) and not each.words & title_words(order) for each in phrases)
    return Portion("unclear") if is_only_this and not says(re.compile(r"\border\b")) else None


def _free_amount(amount: Decimal) -> Portion:
    return Portion("amount", amount=amount) if amount else Portion("part")


def _items(phrases: list[Phrase], order: Order) -> Portion | None:
    """The line items that are asked for. None if the phrases name none, or plainly ask for the whole order."""
    titles = [set(keywords(item.title)) - GENERIC for item in order.items]
    wanted: dict[int, Phrase] = {}  # by the item's index
    mentioned: dict[int, Phrase] = {}
    kept: dict[int, Phrase] = {}
    group = mentioned
    for phrase in phrases:
        named = matching(phrase.words, titles)
        if not named and matching(phrase.words, [set[str]().union(*titles)]):
            return Portion("part")  # "the socks", of which there are two kinds
        if len(named) > 1 and not phrase.is_kept and _LINKS.search(phrase.text):
            return Portion("part")  # "the socks that came with the jacket"
        is_bare = all(word in _FILLERS or word.isdigit() or any(word in t for t in titles) for word in phrase.words)
        if phrase.is_kept:
            group = kept
        elif _ASKS.search(phrase.text):
            group = wanted
        elif not is_bare or (
            group is kept and not phrase.follows_and
        ):  # a bare name goes on with the list before it: "refund the hat and the scarf"
            group = mentioned
        group.update(dict.fromkeys(named, phrase))
    others = [phrase for phrase in phrases if not phrase.is_kept]
    asks_for_rest = any(_REST.search(each.text) or _WHOLE.search(each.text) for each in others)
    mentioned = {index: phrase for index, phrase in mentioned.items() if index not in wanted | kept}
    if not wanted and asks_for_rest:
        if not kept:
            is_all = not mentioned or any(_WHOLE.search(each.text) for each in others)
            return None if is_all else Portion("part")
        counts = {item.item_id: item.quantity for index, item in enumerate(order.items) if index not in kept}
        return _priced(counts, order)
    is_a_list = all(phrase.words <= _FILLERS.union(*titles) for phrase in mentioned.values())
    is_the_complaint = len(mentioned) == 1 and not any(_HAS.search(each.text) for each in mentioned.values())
    if not wanted and (is_the_complaint or is_a_list):
        wanted, mentioned = mentioned, {}
    if not (wanted or mentioned or kept):
        return None
    if mentioned or not wanted or wanted.keys() & kept.keys():
        return Portion("part")
    counts = {}
    for index, phrase in wanted.items():
        item = order.items[index]
        count = 1 if item.quantity == 1 else amounts.read_count(phrase.text, item.quantity, item.title)
        if count is None:
            return Portion("count", {item.item_id: item.quantity}) if len(wanted) == 1 else Portion("part")
        counts[item.item_id] = count
    return _priced(counts, order)


def _priced(counts: dict[str, int], order: Order) -> Portion:
    amount = sum((item.price * counts.get(item.item_id, 0) for item in order.items), Decimal(0))
    return Portion("items", counts, amount) if counts else Portion("part")


def _names_something_else(phrase: Phrase, order: Order) -> bool:
    """As in "refund the laces", of an order for shoes."""
    for found in _OBJECT.finditer(phrase.text):
        words = keywords(found["thing"])
        if amounts.mentions_a_sum(found["thing"]) or _ITS_MONEY.issuperset(words) or words[-1] in _AN_ORDER:
            continue
        is_in_title = matching(set(words), [title_words(order)])
        if not (is_in_title and (words[-1] in GENERIC or matching({words[-1]}, [title_words(order)]))):
            return True
    return False


def _names_part_of_title(phrases: list[Phrase], order: Order) -> bool:
    """As in "the socks", of an order for "Jacket and socks" that has no line items."""
    parts = [set(keywords(part)) - GENERIC for part in re.split(r"[,+&;]| and | with ", order.title.casefold())]
    parts = [part for part in parts if part]
    if len(parts) < 2:
        return False
    if any(phrase.is_kept and matching(phrase.words, parts) for phrase in phrases):
        return True
    named = {index for phrase in phrases for index in matching(phrase.words, parts)}
    return 0 < len(named) < len(parts) and not any(_WHOLE.search(phrase.text) for phrase in phrases)
