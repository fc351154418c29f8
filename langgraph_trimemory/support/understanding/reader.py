"""Updating a request with the customer's next message.

So "also the lamp" adds to a request, and "no, the jacket" corrects it. An item that is named beats an id that was
guessed.
"""

from collections.abc import Sequence
from itertools import pairwise

from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding.addresses import new_address
from langgraph_trimemory.support.understanding.amounts import figures_in
from langgraph_trimemory.support.understanding.extent import PLURALS, Extent, read_extent, spread
from langgraph_trimemory.support.understanding.items import Thing, narrowed
from langgraph_trimemory.support.understanding.message import Message, read_message
from langgraph_trimemory.support.understanding.order_ids import full_ids
from langgraph_trimemory.support.understanding.pointing import Named, Pointing, Target, by_place, named_in, point
from langgraph_trimemory.support.understanding.request import Request
from langgraph_trimemory.support.understanding.stances import Stance, stances_of
from langgraph_trimemory.support.understanding.wishes import EXCHANGE
from langgraph_trimemory.support.understanding.words import ADDING, EVERYTHING, NARROWING, NUMBERS, stems, texts

ADDRESS_CHANGE = "address_change"
LISTED_ORDERS = 8

_CREDIT = frozenset("credit credits voucher vouchers coupon points certificate".split())
_ANOTHER = frozenset("other another different wrong".split())
_PURCHASES = frozenset(stems("item order product purchase thing delivery"))
_FOR_UNSHIPPED = ("order_cancel", ADDRESS_CHANGE)


class Reader:
    """Reads messages against one customer's orders, which are oldest first."""

    def __init__(self, orders: Sequence[Order], encoder: Encoder, focus: str | None = None) -> None:
        """`focus` is the id of the order under discussion."""
        self.orders = list(orders)
        self._encoder, self._focus = encoder, focus
        self._by_id = {order.order_id: order for order in orders}
        self._messages: dict[str, Message] = {}

    def message(self, text: str) -> Message:
        """Return the text in clauses, with what it names."""
        if text not in self._messages:
            self._messages[text] = read_message(text, self.orders, self._encoder)
        return self._messages[text]

    def named(self, text: str) -> Pointing:
        """Return the orders that the text points at by itself, which may be none."""
        return self._point(Request(), self.message(text))

    def update(self, request: Request, text: str) -> list[Request]:
        """Return the request as it stands after the message: one for each order that it is now about."""
        message = self.message(text)
        request = self._with_wishes(request, message)
        pointing = self._point(request, message)
        if not pointing and request.order_id in self._by_id:
            pointing = Pointing([Target(self._by_id[request.order_id])])
        if not pointing.targets:
            return [self._unplaced(request, pointing, message)]
        updated = []
        for target in pointing.targets:
            if request.order_id is None:
                base = self.placed(request, target.order)
            elif request.order_id == target.order.order_id:
                base = request
            else:
                base = Request(intent=request.intent, order_id=target.order.order_id, address=request.address)
                base = base.model_copy(update={"sends_back": request.sends_back})
            updated.append(self._with_extent(base, message, target))
        is_left_out = request.order_id is not None and all(each.order_id != request.order_id for each in updated)
        if is_left_out and _adds(message):  # "also the lamp", which is in another order
            return [request, *updated]
        return updated

    def assumed(self, request: Request) -> Order | None:
        """Return the order that a request which names none is about: the one in view, or the only one that fits."""
        if request.doubt:
            return None
        candidates, message = self.candidates(request), self.message(request.unplaced)
        in_view = self._by_id.get(self._focus or "")
        if in_view and not _is_indefinite(message):
            is_pointed_at = message.has({"it", "that", "this", "them"})
            if is_pointed_at or in_view in candidates:
                return in_view
        return candidates[0] if len(candidates) == 1 else None

    def candidates(self, request: Request) -> list[Order]:
        """Return the orders for which the request can be carried out, or all of them if there are none."""
        fitting = []
        if request.intent in _FOR_UNSHIPPED or self.message(request.unplaced).has({"pending", "unshipped"}):
            fitting = [order for order in self.orders if not (order.shipped or order.cancelled)]
        elif request.intent == EXCHANGE:
            fitting = [order for order in self.orders if not order.cancelled]
        elif request.sends_back:
            fitting = [order for order in self.orders if order.delivered_on]
        return fitting or self.orders

    def placed(self, request: Request, order: Order) -> Request:
        """Return the request for this order, with what was said before the order was known."""
        placed = request.model_copy(update={"order_id": order.order_id, "doubt": None, "choices": [], "unplaced": ""})
        if not request.unplaced:
            return placed
        message = self.message(request.unplaced)
        own = []
        for each in named_in(message, stances_of(message, self._encoder), self._encoder):
            things = [thing for thing in each.mention.things if thing.order == order]
            if things:
                fitting = narrowed(things, each.described, self._encoder)
                own.append(Named(each.mention, fitting, each.stance, each.clause, each.described, each.is_aside))
            elif each.stance is Stance.WANTED and not each.is_aside and len(order.items) > 1:
                return placed.model_copy(update={"doubt": "part"})
        return self._with_extent(placed, message, Target(order, own))

    def _point(self, request: Request, message: Message) -> Pointing:
        if not message.words:
            return Pointing()
        if message.names_something:
            stances = stances_of(message, self._encoder)
            named = named_in(message, stances, self._encoder)
            pointing = point(message, stances, named, self.orders, self._likely(request), self._encoder)
            return self._without_source(request, pointing, message)
        if request.order_id and request.doubt:  # "the second one" is then about an item
            return Pointing()
        listed = [self._by_id[each] for each in request.choices if each in self._by_id] or self.orders
        picked = [listed[at] for at in by_place(message, len(listed))]
        is_of_orders = request.doubt in ("order", "no_such_order") or message.has({"order", "orders", "courses"})
        if picked and (is_of_orders or (request.order_id is None and len(picked) == 1)):
            return Pointing([Target(order) for order in picked])
        if message.has({"all", "both"}) and (message.has({"orders", "purchases"}) or request.doubt == "order"):
            if message.has({"items", "it"}):
                return Pointing()
            meant = listed if request.choices else self.candidates(request)
            return Pointing([Target(order) for order in meant if not order.cancelled])
        if request.doubt == "order" and request.unplaced:
            return self._by_description(request, message, listed)
        if _means_another(message):
            others = [order for order in self.orders if order.order_id != (request.order_id or self._focus)]
            return Pointing([Target(others[0])]) if len(others) == 1 else Pointing(choices=others)
        return Pointing()

    def _by_description(self, request: Request, message: Message, listed: Sequence[Order]) -> Pointing:
        """Return the order that "the blue one" or "the one that arrived" picks, among those that were listed."""
        things = [each for mention in self.message(request.unplaced).mentions for each in mention.things]
        fitting = narrowed([thing for thing in things if thing.order in listed], message.words, self._encoder)
        orders = {thing.order.order_id: thing.order for thing in fitting} or {each.order_id: each for each in listed}
        if message.has({"delivered", "arrived", "received", "shipped", "pending"}):
            has_left = not (message.has({"pending"}) or any(word.is_negation for word in message.words))
            orders = {name: order for name, order in orders.items() if order.shipped == has_left}
        return Pointing([Target(order) for order in orders.values()]) if len(orders) == 1 < len(listed) else Pointing()

    def _likely(self, request: Request) -> list[list[Order]]:
        """Return the groups of orders that break a tie: the request's own, and those for which it can be done."""
        own = [order for order in self.orders if order.order_id in (request.order_id, *request.choices)]
        return [own, self.candidates(request)]

    def _without_source(self, request: Request, pointing: Pointing, message: Message) -> Pointing:
        """In "send it to the same address as my other order", the other order is not to be changed."""
        source = self._address_source(request, message)
        if source is None:
            return pointing
        targets = [target for target in pointing.targets if target.order != source]
        choices = [order for order in pointing.choices if order != source]
        return Pointing(targets or [Target(order) for order in choices if len(choices) == 1], choices)

    def _address_source(self, request: Request, message: Message) -> Order | None:
        for at, word in enumerate(message.words) if request.intent == ADDRESS_CHANGE else ():
            if word.order and texts(message.words[max(at - 6, 0) : at]) & {"same", "match", "used"}:
                return word.order
        return None

    def _with_wishes(self, request: Request, message: Message) -> Request:
        """Take in what holds for any order: the address, and how the customer wants to be made good."""
        changes: dict[str, object] = {}
        if any(clause.does("return") for clause in message.clauses):
            changes["sends_back"] = True
        if _asks_for_credit(message):
            changes["wants_credit"] = True
        elif any(clause.does("refund") for clause in message.clauses):
            changes["wants_credit"] = False
        if request.intent == ADDRESS_CHANGE:
            address = new_address(message.text, full_ids(message.text, self.orders))
            source = self._address_source(request, message)
            if address and address.is_complete:
                changes["address"] = address.text
            elif source and source.shipping_address:
                changes["address"] = source.shipping_address
            elif address and request.order_id and address.text not in (request.address or ""):
                changes["address"] = None  # a part of it is put right, so all of it is asked for
        return request.model_copy(update=changes)

    def _unplaced(self, request: Request, pointing: Pointing, message: Message) -> Request:
        """Return a request whose order is not known. What the message says is kept, to be read once it is."""
        choices = [order.order_id for order in pointing.choices[-LISTED_ORDERS:]]
        doubt = "no_such_order" if pointing.is_unknown else "order" if pointing else request.doubt
        said = request.unplaced
        if not said or request.order_id is not None:
            said = message.text
        elif message.mentions:
            said = f"{said}. {message.text}"
        return Request(
            **request.model_dump(include={"intent", "address", "sends_back", "wants_credit"}),
            doubt=doubt,
            choices=choices if pointing else request.choices,
            unplaced=said,
        )

    def _with_extent(self, request: Request, message: Message, target: Target) -> Request:
        order = target.order
        if not message.words:
            return request
        if answered := self._answered(request, message, target):
            return answered
        said = read_extent(message, stances_of(message, self._encoder), target.named, order)
        if request.doubt == said.doubt == "part" and not said.named:  # any sum answers "how much?"
            figures = figures_in(message.words, order.currency)
            if len(figures) == 1 and figures[0].amount and not any(word.is_negation for word in message.words):
                said.figure, said.doubt = figures[0], None
        named = said.named if said.named and not _adds(message) else [*request.named, *said.named]
        changes = _merged(request, said, message, order)
        return request.model_copy(update={"named": list(dict.fromkeys(named)), **changes})

    def _answered(self, request: Request, message: Message, target: Target) -> Request | None:
        """Return the request with the answer to "which one?" or "how many?", if the message gives one."""
        listed = [item for item in target.order.items if item.item_id in request.choices]
        if not listed or request.doubt not in ("item", "count"):
            return None
        taken = {}
        if message.has({"all", "both"}) and not message.has({"whole", "entire", "order"}):
            taken = spread(2 if message.has({"both"}) else sum(item.quantity for item in listed), listed)
        elif request.doubt == "count":
            numbers = [word.text for word in message.words if word.text in NUMBERS or word.text.isdecimal()]
            counts = [NUMBERS.get(number) or int(number[:9]) for number in numbers]
            if len(counts) == 1 and 0 < counts[0] <= sum(item.quantity for item in listed):
                taken = spread(counts[0], listed)
        else:
            fitting = narrowed([Thing(target.order, item) for item in listed], message.words, self._encoder)
            picked = [listed[at] for at in by_place(message, len(listed))] or [
                each.item for each in fitting if each.item
            ]
            if len(picked) == 1 and picked[0].quantity > 1:
                return request.model_copy(update={"doubt": "count", "choices": [picked[0].item_id]})
            taken = spread(1, picked) if len(picked) == 1 else {}
        names_more = any(all(thing.item not in listed for thing in each.things) for each in target.named)
        if not taken or names_more:
            return None
        return request.model_copy(update={"items": request.items | taken, "doubt": None, "choices": []})


def _merged(request: Request, said: Extent, message: Message, order: Order) -> dict[str, object]:
    """Return the fields of the request that the message changes."""
    everything = {item.item_id: item.quantity for item in order.items}
    earlier = everything if request.is_whole else request.items
    items, is_whole = said.items, said.is_whole
    spoken_of = {item_id: everything[item_id] for item_id in request.named if item_id in everything}
    means_those = message.has(PLURALS) and not (said.named or message.has(EVERYTHING - {"all"}))
    if means_those and len(spoken_of) > 1 and not said.doubt and (len(spoken_of) == 2 or not message.has({"both"})):
        items, is_whole = spoken_of | request.items, False
    elif means_those and message.has({"both"}) and not items:
        is_whole = len(everything) == 2
        said.doubt = None if is_whole else "part"
    elif said.is_rest or (said.kept and not items and earlier):
        source = everything if said.is_rest else earlier
        items = {item_id: count for item_id, count in source.items() if item_id not in said.kept}
        said.doubt = None if items else "part"
    elif _adds(message) and (items or said.doubt):
        items, is_whole = request.items | items, request.is_whole
    elif is_whole and request.is_partial and not (message.has(EVERYTHING | {"rest", "lot", "full"}) or _acts(message)):
        is_whole = False  # an id that only says which order leaves the items as they were
    elif said.kept and not items:
        said.doubt = said.doubt or "part"
    if not (items or is_whole or said.doubt or said.figure):
        return {}
    if said.figure and not items and not said.named:
        items = request.items
    amount = said.amount(order, items)
    if amount is None and _only_places(request, message, said):
        return {"items": items} if request.amount is not None and items else {}
    return {
        "items": {} if is_whole and amount is None else items,
        "is_whole": is_whole and amount is None and not said.doubt,
        "amount": amount or None,
        "doubt": "part" if amount == 0 else said.doubt,
        "choices": said.choices,
    }


def _only_places(request: Request, message: Message, said: Extent) -> bool:
    """Return whether a bare name only says which order the sum that was asked for is of."""
    is_bare = not (_acts(message) or message.has(NARROWING | EVERYTHING | {"no"}))
    return is_bare and not said.items and (request.amount is not None or request.doubt == "part") and said.is_whole


def _acts(message: Message) -> bool:
    return any(clause.actions for clause in message.clauses)


def _adds(message: Message) -> bool:
    """Return whether the message adds to what was asked for, and does not replace it."""
    if message.has(NARROWING - {"just"}):
        return False
    joined = [clause for clause in message.clauses if clause.names_something][:1]
    return message.has(ADDING) or any(clause.words[0].text in ("and", "&", "+") for clause in joined)


def _means_another(message: Message) -> bool:
    for word, following in zip(message.words, [*message.words[1:], None], strict=False):
        is_of_an_order = following is None or following.text in ("one", "order", "purchase", "course")
        if word.text in _ANOTHER and is_of_an_order and (word.text == "other" or not _acts(message)):
            return True
        if word.text == "another" and following and following.text == "order":
            return True
    return False


def _is_indefinite(message: Message) -> bool:
    """Return whether the message brings up a thing that has not been spoken of: "an item", "something"."""
    for word, following in pairwise(message.words):
        if word.text in ("a", "an", "another", "some", "few") and following.stem in _PURCHASES:
            return True
    return message.has({"something", "things"})


def _asks_for_credit(message: Message) -> bool:
    """Return whether store credit or a voucher is wanted. A credit card or a credit note is neither."""
    for clause in message.clauses:
        spellings = texts(clause.words)
        if clause.excludes or any(word.is_negation for word in clause.words) or spellings & {"paid", "used", "forgot"}:
            continue
        for at, word in enumerate(clause.words):
            following = texts(clause.words[at + 1 : at + 2])
            if word.text in _CREDIT and not word.is_title and not following & {"card", "note", "it", "the", "my", "me"}:
                return True
            if word.text == "gift" and "card" in following and texts(clause.words[:at][-1:]) & {"a", "as"}:
                return True
    return False
