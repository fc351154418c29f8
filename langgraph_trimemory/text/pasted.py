"""Telling what the writer of a message says from what they have pasted into it."""

import re

_CODE_OR_QUOTATION = re.compile(r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*|\"\"\".*?\"\"\"", re.DOTALL | re.MULTILINE)
_TAGGED = re.compile(r"<(\w{1,32})>.{0,8000}?</\1>", re.DOTALL)
_TRANSCRIPT = re.compile(r"^(?:assistant|ai|agent|bot|system|tool|customer)\s*:.*", re.IGNORECASE | re.MULTILINE)
_MAIL_HEADER = re.compile(
    r"^[ \t-]*(?:(?:begin )?forwarded message|original message|(?:from|subject):\s)", re.IGNORECASE | re.MULTILINE
)

_A_TEXT = (
    r"(?:e-?mails?|mail|messages?|letters?|texts?|memo|notes?|reviews?|posts?|articles?|bio|draft|essay|paragraphs?"
    r"|passage|sentences?|transcript|documents?|comments?|tweet|story|cv|r[eé]sum[eé]|ticket|reply|speech|prompt|dm)"
)
_WORK_ON = (
    r"(?:translat|summari[sz]|proofread|rephras|reword|rewrit|paraphras|edit|correct|fix|polish|classif|analy)\w*"
)
_PASSED_ON = r"(?:sent|wrote|writes|said|says|reads|forwarded|received|got|replied|asked)"
# A line or a clause that hands over to pasted text: it ends in a colon, or it points at what follows.
_LEAD_IN = re.compile(
    rf"\b(?:{_A_TEXT}|{_WORK_ON}|{_PASSED_ON})\b[^:.!?\n]{{0,60}}:(?=\s)"
    rf"|\b(?:(?:this|these|following|here(?:'s|’s| is| are)(?: an?| the| my)?) (?:\w+ )?{_A_TEXT}"
    rf"|{_A_TEXT} below|(?:{_WORK_ON}|{_PASSED_ON}|reply to|respond to|answer)(?: me)? this)\b[^\n]{{0,100}}\n",
    re.IGNORECASE,
)
_ABOUT_ONESELF = re.compile(
    r"\b(?:about (?:me|myself)|remember|(?:please|take|quick|side|a) note|^note"
    r"|from now on|always|never|your|i (?:said|asked))\b",
    re.IGNORECASE,
)
# Texts in general, as in "For code reviews:", are what a rule is about. None of them follows.
_IN_GENERAL = re.compile(
    rf"(?:(?:here (?:is|are) )?our (?:\w+ ){{1,2}})?(?:for|in|on) "
    rf"(?:(?:every|each|any) (?:\w+ )?{_A_TEXT}|(?:all )?(?!the|those|my|his|her)(?:\w+ )?{_A_TEXT}(?<=s)):",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    rf"^.*\b(?:above {_A_TEXT}|{_A_TEXT} above|{_WORK_ON} the above)\b", re.IGNORECASE | re.MULTILINE
)
_SALUTATION = re.compile(
    r"^[ \t]*(?:Dear [^\n,]{1,40}|(?:Hi|Hello|Hey) (?:[A-Z][\w .]{0,30}|team|all))[,!:]", re.MULTILINE
)
_SIGN_OFF = re.compile(
    r"^[ \t]*(?:\w+ )?(?:regards|thanks|best|cheers|sincerely|wishes|yours),[ \t]*\n?[ \t]*\w[^\n]{0,40}$",
    re.IGNORECASE | re.MULTILINE,
)


def without_pasted(text: str) -> str:
    """The text with line breaks in place of all that was pasted, so that every position stays as it was."""
    for pattern in (_CODE_OR_QUOTATION, _TAGGED, _TRANSCRIPT):
        text = pattern.sub(lambda found: "\n" * len(found[0]), text)
    if pointing := _POINTS_BACK.search(text):
        text = _blanked(text, 0, pointing.start())
    salutation = _SALUTATION.search(text)
    if salutation and (sign_off := _SIGN_OFF.search(text, salutation.end())):
        text = _blanked(text, salutation.start(), sign_off.end())
    if header := _MAIL_HEADER.search(text):
        text = _blanked(text, header.start(), len(text))
    for lead_in in _LEAD_IN.finditer(text):
        sentence_start = max(text.rfind(end, 0, lead_in.start()) for end in ".!?\n") + 1
        sentence = text[sentence_start : lead_in.end()].strip()
        if not _ABOUT_ONESELF.search(sentence) and not _IN_GENERAL.fullmatch(sentence):
            return _blanked(text, lead_in.end(), len(text))
    return text


def _blanked(text: str, start: int, stop: int) -> str:
    return text[:start] + "\n" * (stop - start) + text[stop:]
