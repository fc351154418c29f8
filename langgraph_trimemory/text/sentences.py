"""A message as the sentences that its writer says in their own voice, for the rules that read it."""

import re

from langgraph_trimemory.text.pasted import without_pasted
from langgraph_trimemory.text.pieces import Span

_READ = 4000  # characters at each end of a long message; its middle is pasted material
_LONGEST_SENTENCE = 400
_LONGEST_MENTION = 100  # characters of a quotation, or of code, that is only one part of the writer's sentence
_LONGEST_NAME = 3  # words of a quotation that names a thing, and says nothing itself

_TYPOGRAPHY = str.maketrans({"’": "'", "‘": "'", "“": '"', "”": '"', "…": ".", "\u00a0": " ", "\r": "\n"})
_QUOTED = re.compile(r"""(?<!\d)"[^"]*"|(?<!\w)'(?:[^'\n]|(?<=\w)'(?=\w)){1,200}'(?!\w)|`[^`\n]+`""")
_OWN_WORD = re.compile(r"[^\W\d_]")
_NAMES_A_THING = re.compile(r"\b(?:me|is|by|as|mention|mentioning|about|up) $", re.IGNORECASE)
_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n\s*")
_TRIMMED = re.compile(r"(?:(?:[-*•]|\d{1,2}[.)])\s+)?(?P<words>[^\s](?:.*[^\s])?)", re.DOTALL)
_STARTS_WITH_CAPITAL = re.compile(r"[\W\d]{0,12}[A-Z]")
_ITEM_NUMBER = re.compile(r"\s*\d{1,2}\.")
# Each is matched against the few characters before a full stop.
_NEVER_LAST = re.compile(r"(?<![\w'])(?:[A-Z]|Dr|Mrs?|Ms|Prof|St|e\.g|i\.e|vs)$")
_SHORT_WORD = re.compile(r"\b(?:[A-Za-z]{1,4}|approx)$")
_LIST = re.compile(r"[ \t]*\n(?:[ \t]*\n)?(?P<items>[^\n]+(?:\n[^\n]*[^\s][^\n]*)*)")

# Someone else's words follow, or words that are only being talked about.
_REPORTED = re.compile(
    r"(?<!\bi )(?<!\bi've )(?<!\bi already )\b(?:said|told \w+|wrote|asked|replied|was like)\b"
    r"|\b(?:says|tells \w+|writes|reads|asks|insists|according to|translate|rephrase|proofread|pretend|imagine"
    r"|suppose|role-?play|for example|how (?:do|would|to) (?:\w+ )?say|the (?:phrase|sentence)|motto"
    r"|tell (?:him|her|them|my|our|the))\b",
    re.IGNORECASE,
)

_SPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in [
        (r"\b(?:can'?t|cannot)\b", "can not"),
        (r"\bwon'?t\b", "will not"),
        (r"\b(do|does|did|is|are|was|were|would|could|should|have|need)n'?t\b", r"\1 not"),
        (r"\bi'?m\b", "i am"),
        (r"\b(you)'?re\b|\b(they|we)'re\b", r"\1\2 are"),
        (r"\b(it|that|what|there|here)'s\b|\b(that|what)s\b", r"\1\2 is"),
        (r"'ll\b", " will"),
        (r"'d\b", " would"),
        (r"'ve\b", " have"),
        (r"\blet'?s\b", "let us"),
        (r"\b(?:pls|plz|plse|pleas)\b", "please"),
        (r"\bu\b", "you"),
        (r"\bur\b", "your"),
        (r"\bw/o\b", "without"),
        (r"\bwanna\b", "want to"),
        (r"\bgimme\b", "give me"),
        (r"&", " and "),
    ]
]


def own_sentences(text: str) -> list[str]:
    """Leave out quotations, code, forwarded mail and reported speech."""
    if len(text) > 2 * _READ:
        text = text[:_READ].rpartition(" ")[0] + "\n" + text[-_READ:].partition(" ")[2]
    text = _QUOTED.sub(_unquote, without_pasted(_plain(text)))
    sentences = []
    for start, stop in sentence_spans(text):
        sentence = " ".join(text[start:stop].split())
        if reported := _REPORTED.search(sentence):
            if sentence.endswith(":"):  # it introduces the rest of the message
                break
            # Only whole clauses ahead of the report are the writer's.
            sentence = sentence[: reported.start()].rpartition(",")[0]
        if 0 < len(sentence) <= _LONGEST_SENTENCE:
            sentences.append(sentence)
    return sentences


def sentence_spans(text: str) -> list[Span]:
    """Return where each sentence stands, without a list's bullet or number and the space around it."""
    spans, start = [], 0
    for stop, following in [*(found.span() for found in _END.finditer(text)), (len(text), len(text))]:
        if following < len(text) and _goes_on(text, start, stop, following):
            continue
        if sentence := _TRIMMED.search(text, start, stop):
            spans.append(sentence.span("words"))
        start = following
    return spans


def own_spans(text: str) -> list[Span]:
    """Return where the writer's own sentences stand. What they pasted or quoted at length is left out.

    A sentence stays whole around a short quotation or a piece of code, as in "Run `make lint` before you commit."
    """
    text = _own_words(text)
    quotations = [found.span() for found in _QUOTED.finditer(text) if not _is_name(found[0])]
    spans = []
    for first, last in sentence_spans(text):
        is_quoted = any(opens < last and first < closes for opens, closes in quotations)
        has_own_words = _OWN_WORD.search(text, first, last) is not None
        if last - first <= _LONGEST_SENTENCE and has_own_words and not is_quoted:
            spans.append((first, last))
    return spans


def list_end(text: str, lead_in: Span) -> int | None:
    """Return where the writer's own list stops, if this sentence of theirs ends in a colon and one follows it."""
    if text[lead_in[1] - 1] != ":":
        return None
    found = _LIST.match(_own_words(text), lead_in[1])
    return found.start("items") + len(found["items"].rstrip()) if found else None


def without_quotations(sentence: str) -> str:
    """Return the sentence without the marks of code, and with "it" for a quotation that could pass for its own."""
    plain = _plain(sentence)
    emptied = _QUOTED.sub(lambda found: found[0] if _is_name(found[0]) else '"it"', plain)
    return (sentence if emptied == plain else emptied).replace("`", "")


def spelled_out(sentence: str) -> str:
    """In lower case, with contractions and chat spellings written in full."""
    sentence = sentence.lower()
    for pattern, plain in _SPELLINGS:
        sentence = pattern.sub(plain, sentence)
    return sentence


def _is_name(quotation: str) -> bool:
    """Return whether the quotation is so short that it only names a thing."""
    return len(quotation.split()) <= _LONGEST_NAME


def _plain(text: str) -> str:
    """Return the text with plain quotation marks and line ends, at the same length."""
    return text.replace("\r\n", " \n").translate(_TYPOGRAPHY)


def _own_words(text: str) -> str:
    """Return the start of the text with all that was pasted blanked out, and each short quotation as one word."""
    own = without_pasted(_QUOTED.sub(_as_one_word, _plain(text[: 2 * _READ])))
    return own if len(text) <= 2 * _READ else own[:_READ].rpartition(" ")[0]


def _goes_on(text: str, start: int, stop: int, following: int) -> bool:
    """Return whether the sentence from `start` goes on after an abbreviation, or a line that was wrapped, at `stop`.

    Whoever starts a sentence with a capital would start the next with one too.
    """
    before = text[max(stop - 8, start) : stop].rstrip()  # enough for the longest abbreviation
    gap, after = text[stop:following], text[following]
    lacks_capital = after.islower() and _STARTS_WITH_CAPITAL.match(text, start) is not None
    if "\n" in gap:
        return lacks_capital and gap.count("\n") == 1 and (before[-1:].isalnum() or before.endswith(","))
    if not before.endswith("."):
        return False
    if _NEVER_LAST.search(before[:-1]) or _ITEM_NUMBER.fullmatch(text, start, stop):
        return True
    return (lacks_capital or after.isdigit()) and _SHORT_WORD.search(before[:-1]) is not None


def _as_one_word(found: re.Match[str]) -> str:
    """Return a filler as long as a short quotation, within which no sentence ends. One may end with it."""
    quotation, following = found[0], found.string[found.end() : found.end() + 2]
    if len(quotation) > _LONGEST_MENTION or "\n" in quotation or len(quotation) == 2:
        return quotation
    ends_sentence = quotation[-2] in ".!?" and following[:1].isspace() and following[1:].isupper()
    return "§" * (len(quotation) - 1) + ("." if ends_sentence else "§")


def _unquote(found: re.Match[str]) -> str:
    """Keep the quoted name in `call me "Ana"`. Any other quotation becomes a placeholder that no rule reads."""
    words = found[0][1:-1]
    before = found.string[max(0, found.start() - 16) : found.start()]
    return words if _is_name(words) and _NAMES_A_THING.search(before) else "§"
