"""Reading billing details out of a message. The values are the customer's words, unchanged."""

import re

from langgraph_trimemory.support.understanding.addresses import find_addresses, new_address
from langgraph_trimemory.support.understanding.language import is_question, plain
from langgraph_trimemory.support.understanding.words import normalised

MAX_LENGTH = 300  # characters in one detail

_TAX_ID = re.compile(
    r"(?:\band )?(?:\b(?:my|our|the) )?\b(?:(?:vat|tax|gst)(?:[ _-]?(?:id|number|no\.?|code))?|ein|abn|tin)\b"
    r"(?: is)?[ :=#]*((?=[A-Z .-]{0,6}\d)[A-Z]{0,4}[ -]?\d[\dA-Z./-]*(?: \d+)*)(?<!\.)",
    re.IGNORECASE,
)
_REFERENCE = re.compile(
    r"(?:\b(?:and|with) )?(?:\b(?:my|our|the) )?"
    r"\b(?:(?:p\.?o\.?|purchase order)(?! box)|(?:order |buyer'?s? )?ref(?:erence)?\.?)(?: (?:number|no\.?|ref\w*))?"
    r"(?:(?: is)?[ :=#]+|(?=-))(?P<value>(?=[\w/-]*\d)[\w/-]+(?:\.\w+)*)",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"(?:\band )?(?:\b(?:my|our|the|new) )*\b(?:(?:billing|company|full|business) )?"
    r"(?:(?P<name>name|company)|(?P<address>address)|e-?mail|phone)(?: on (?:the|my|our|this) invoice)?"
    r"(?: ?[:=]| is(?: now)?\b:?| to\b:?| should (?:be|say|read)\b)"
    r"|(?:\band )?(?:\bplease )?\b(?P<payer>(?:bill(?:ed)?|address(?:ed)?|ma[dk]e)(?: it| this)?(?: out)? to\b:?)",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(
    r"\A(?:(?:sure|ok|okay|yes|please|use|it's|it is|here you go|(?:my |our |"
    r"the )?(?:billing )?details(?: are)?)[,.:! ]+)+",
    re.IGNORECASE,
)
# Words of conversation, which a name or an address hardly has.
_CHATTER = re.compile(
    r"\b(?:i|i'm|i'd|i've|me|my|you|your|is|are|was|have|want|need|don't|thanks|thank|hello|hi|yes|no(?! \d)|ok|okay|"
    r"sure|what|help|please|wait|sorry|by the way|never mind)\b"
)
_WRONG = re.compile(
    r"\b(?:wrong|incorrect|not (?:right|correct)|miss?spel\w+|typo|mistake|missing|outdated|out of date"
    r"|correct(?:ed)?|fix|change|update|amend|reissue|should (?:be|say|show|read))\b"
)
_DETAIL = re.compile(r"\b(?:name|address|company|details|vat|tax|invoice|bill|receipt)\b")
_DETAIL_WORDS = {"name": r"\bname\b", "address": r"\baddress\b", "tax_id": r"\b(?:vat|tax|gst)\b"}
_EDGES = " \t\r\n,;"


def says_wrong(text: str) -> bool:
    """Whether the text calls an invoice's details wrong, or asks to change them."""
    words = plain(text)
    return bool(_WRONG.search(words) and _DETAIL.search(words))


def says_moved(text: str) -> bool:
    """Return whether the text says that the customer has another address than before."""
    return bool(re.search(r"\b(?:moved|moving|relocated|new (?:billing )?address)\b", plain(text)))


def is_about_billing(text: str) -> bool:
    """Return whether an address in the text is one for invoices."""
    return bool(re.search(r"\b(?:billing|invoic\w+)\b", plain(text)))


def is_about_delivery(text: str) -> bool:
    """Return whether an address in the text is one for parcels."""
    return bool(re.search(r"\b(?:deliver|ship)", plain(text)))


def is_an_address(text: str) -> bool:
    """Return whether the text holds something with the form of a postal address."""
    return bool(find_addresses(normalised(text)))


def buyers_reference(text: str) -> str:
    """Return the words in which the text gives the buyer's own number for an order, or an empty string."""
    found = _REFERENCE.search(text)
    return found[0] if found else ""


def stated_details(text: str) -> dict[str, str]:
    """Return the labelled details, and any postal address that has no label: "we have moved to ..."."""
    details = labelled_details(text)
    if "address" not in details and "name" not in details:
        address = new_address(normalised(_TAX_ID.sub("", _REFERENCE.sub("", text))))
        if address and address.is_complete and (address.is_postal or says_moved(text) or "address" in plain(text)):
            details["address"] = address.text
    return details


def corrects(text: str) -> bool:
    """Whether the text, just after an invoice was sent, puts one of its details right."""
    return says_wrong(text) and not re.search(r"\b(?:deliver|ship|e ?mail|account)", plain(text))


def corrected_details(answer: str, complaint: str) -> dict[str, str]:
    """The details in an answer to "what should it show instead?". The complaint may say which one it is."""
    named = [name for name, words in _DETAIL_WORDS.items() if re.search(words, plain(complaint))]
    details = answered_details(answer, {})
    gives_both = named == ["name"] and len(details) > 1
    if len(named) == 1 and details and not gives_both and not labelled_details(answer):
        return {named[0]: _LEAD_IN.sub("", answer).strip(_EDGES)}
    return details


def labelled_details(text: str) -> dict[str, str]:
    """The details that the text marks as such: "bill it to ...", "address: ...", "our VAT number is ..."."""
    return _read(text)[0]


def answered_details(text: str, known: dict[str, str]) -> dict[str, str]:
    """The details in an answer to the question for them, labelled or not. Empty if it is about something else."""
    details, rest = _read(text)
    rest = _LEAD_IN.sub("", rest).strip(_EDGES)
    words = plain(rest)
    if not words or is_question(rest):
        return details
    has = known | details
    found = _name_and_address(rest)
    if (
        ("name" in has and "address" not in has and ("address" not in found or re.search(r"\d", found["name"])))
        or ("name" in has and "address" not in has and found["name"].casefold() != has["name"].casefold())
        or ("address" not in found and re.match(r"\d+\w? ", rest))
        or (re.match(r"\d+\w? ", rest) and not re.search(r"\d+\w? \w", found["address"]))
    ):
        found = {"address": rest}
    if _CHATTER.search(plain(found.get("name", rest))) or (list(found) == ["name"] and len(words.split()) > 6):
        return details
    return found | details


def _read(text: str) -> tuple[dict[str, str], str]:
    """The labelled details, and the text before the first label."""
    details = {}
    if reference := _REFERENCE.search(text):
        is_one_word = reference["value"].startswith("-")  # PO-4711
        details["reference"] = reference[0].split()[-1] if is_one_word else reference["value"]
        text = text[: reference.start()] + text[reference.end() :].lstrip(".")
    if tax_id := _TAX_ID.search(text):
        details["tax_id"] = tax_id[1]
        text = text[: tax_id.start()] + text[tax_id.end() :].lstrip(".")
    labels = list(_LABEL.finditer(text))
    for label, end in zip(labels, [*(label.start() for label in labels[1:]), len(text)], strict=False):
        value = text[label.end() : end].strip(_EDGES)
        if re.match(r"(?:wrong|incorrect|not|miss?spel\w+|missing|outdated)\b", plain(value)):  # "the name is wrong"
            continue
        if value and label["address"]:
            details["address"] = value.removesuffix(".")
        elif value and (label["name"] or label["payer"]) and not _CHATTER.match(plain(value)):
            is_only_an_address = label["payer"] and _opens_with_street(value)
            value = value.removesuffix(".")
            details = ({"address": value} if is_only_an_address else _name_and_address(value)) | details
    return details, text[: labels[0].start()] if labels else text


def _opens_with_street(text: str) -> bool:
    """Return whether the text begins "9 Elm St", and not with a name such as "3M" or "7 Eleven, 1 Main St"."""
    parts = _name_and_address(text)
    is_numbered = bool(re.match(r"\d+\w? ", text)) and not re.match(r"\d{1,4}\w? ", parts.get("address", ""))
    return is_numbered and any(each.is_postal for each in find_addresses(normalised(text)))


def _name_and_address(text: str) -> dict[str, str]:
    """The name ends at the first line break, comma or "at". A legal form after a comma belongs to it."""
    name, *address = re.split(
        r"\s*\n\s*|[,;] +(?!(?:inc|ltd|llc|gmbh|plc|co)\b)|,(?=\d)| (?:at|-) (?=\d)",
        text,
        maxsplit=1,
        flags=re.IGNORECASE,
    )
    if not address:
        name, *address = re.split(r"(?<=\D) (?=\d+\w? \w+ \w)", text, maxsplit=1)
    return {"name": name.strip(_EDGES)} | ({"address": address[0]} if any(address) else {})
