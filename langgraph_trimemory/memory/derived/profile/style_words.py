"""The English that people use to talk about the length of replies. `style.py` holds the reasoning."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FEW = r"(?:a|an|one|two|three|a few|a couple(?: of)?|a single|[1-3](?:-[2-4])?)"
_UNIT = r"(?:sentence|line|word)s?"

# Set phrases, each rewritten as plain words of the lists below. Earlier ones go first.
IDIOMS = [
    (re.compile(rf"\b(?:{pattern})(?!\w)"), plain)
    for pattern, plain in [
        (r"from (?:now|here|this point|today)(?: on(?:wards?| out)?| forwards?)?|(?:going|moving) forward", "always"),
        (r"in (?:the )?future|(?:by|as (?:a|the|my|your)) default|as a (?:general )?rule|in general", "always"),
        (r"(?:every|each|next) time|all the time|at all times|henceforth|whenever possible", "always"),
        (r"for the rest of (?:this|the|our) \w+|(?:in|for) (?:this|our) (?:chat|conversation)s?", "always"),
        (r"(?:for |on )?this (?:one|time|once|question)(?: only)?|for once|(?:for|right) now|today", "once"),
        (r"(?:would|do) you mind|why (?:do not you|not)|(?:can|could|will) not you|how about", "can you"),
        (r"(?:do not (?:be afraid|hesitate|forget)|feel free|make sure|be sure|remember) to", "please"),
        (r"if (?:you (?:can|could|would|do not mind)|possible)$|(?:when|where) (?:you can|possible)", ""),
        (r"(?:it|that) would (?:be \w+|help(?: me)?(?: a lot)?) if|if you (?=could)|any chance", "please "),
        (r"when(?:ever)? you (?:answer|reply|respond|explain|write|talk)|when (?:answering|replying)", "replies"),
        (r"no matter what|do me a favou?r|for me|thank you|kind regards", ""),
        (r"less is more", "i prefer brevity"),
        (r"the (\w+er|more \w+|less \w+)(?: \w+)?,? the better", r"i prefer \1 replies"),
        (r"(?:get|come|go|cut|stick|keep|getting)(?: \w+)? to the (?:point|chase)|spit it out", "be concise"),
        (r"to[- ]the[- ]point|no[- ]nonsense|no[- ]frills|bite[- ]sized?|to (?:a|the) (?:bare )?minimum", "concise"),
        (r"short and (?:sweet|simple)|(?:in )?as few words as (?:possible|you can)", "concise"),
        (r"(?:under|below|less than|fewer than|no more than|at most|within|max(?:imum)?(?: of)?|to) "
         rf"(?:{_FEW} {_UNIT}|(?:\d\d|100|ten|twenty|thirty|fifty) words)(?: or (?:two|less|fewer))?", "concise"),
        (rf"{_FEW} (?:or (?:two|three) )?{_UNIT} (?:or (?:less|fewer)|max(?:imum)?|tops|at most)", "concise"),
        (rf"in {_FEW} (?:or (?:two|three) )?{_UNIT}(?: or two)?|in (?:brief|short|a nutshell)", "briefly"),
        (rf"{_FEW} (?:or (?:two|three) )?{_UNIT}(?: or two)?(?= (?:is|are|will|per|answer|repl))", "concise"),
        (r"one[- ]liners", "concise replies"),
        (r"(?:one|single)[- ](?:line|word|sentence)", "short"),
        (r"(?:just|only|stick to|nothing but)(?: (?:give|tell) me| want| need)? the (?:bare )?"
         r"(?:facts|essentials|basics|gist|highlights|headlines?|bottom[- ]line|answers?|(?:key|main) points?)",
         "be concise"),
        (r"the (?:gist|bottom[- ]line)|tl;? ?dr|(?:short|quick|condensed) version", "gist"),
        (r"(?:long|full|detailed|extended) version|(?:full|whole|complete) (?:picture|story)", "elaborate"),
        (r"(?:fewer|less) (?:words|text|talk|talking)|(?:talk|say|write) less", "be concise"),
        (r"(?:talk|write|say|explain|type)((?: way| far)? too) much", r"are\1 wordy"),
        (r"(?:talking|writing|saying|explaining|write|talk) so much", "be wordy"),
        (r"(too|so) (?:many words|much (?:text|to read|information|info))", r"\1 wordy"),
        (r"walls? of text|(?:long )?(?:essay|novel|lecture|monologue)s?|life story", "fluff"),
        (r"beat(?:ing)? (?:around|about) the bush|go(?:ing)? on and on|over-? ?explain(?:ing)?", "ramble"),
        (r"long[- ]?winded|drawn[- ]out", "wordy"),
        (r"in (?:(?:much |a lot )?more |great |greater |full |real )?(?:detail|depth)|at length", "thoroughly"),
        (r"in-depth|step[- ]by[- ]step|long[- ]form|fleshed[- ]out", "detailed"),
        (r"leave nothing out|do not leave (?:anything|\w+ \w+) out|spell (?:it all|everything|things) out",
         "be thorough"),
        (r"(?:go|dig|dive) (?:deep|deeper)|flesh out|expand on|expand|tell me more", "elaborate"),
        (r"deep[- ]dives", "detailed replies"),
        (r"(?:walk|talk) me through|(?:explain|show) (?:all )?your (?:reasoning|work|working)", "explain thoroughly"),
        (r"nitty[- ]gritty|ins and outs|specifics", "details"),
        (r"can not (?:stand|bear)|(?:tired|sick) of|fed up with|annoys? me|waste (?:of )?(?:my )?time", "hate"),
        (r"(?:leave|cut) out|hold back(?: on)?|skimp on|(?:cut (?:down|back)|go easy|ease up) on", "skip"),
        (r"(?:tone|dial) (?:down|back)|instead of(?= \w+ \w+$)(?<=^instead of)|^enough(?: with| of)?", "skip"),
        (r"not enough|no more|no longer", "not"),
        (r"kind of|sort of|i (?:guess|suppose)", "maybe"),
        (r"(?:kind|type|sort) of (?:person|guy|girl)|a (?:big |huge )?fan of", "like"),
    ]
]  # fmt: skip

# Words that can describe an invoice or a pair of trousers as well, so a reply must be named too.
SHORT = _words("short shorter shortest shorten quick minimal compact tight tighter lean snappy crisp trim")
LONG = _words("long longer lengthy lengthier full fuller complete extensive deeper depth detail details context")
# Words about prose in any case.
CONCISE = _words(
    "brief briefer briefly brevity concise concisely conciseness concision succinct succinctly terse terser "
    "tersely pithy curt gist"
)
DETAILED = _words(
    "detailed thorough thoroughly thoroughness comprehensive comprehensively exhaustive exhaustively elaborate "
    "verbose verbosity fully descriptive expansive"
)
# Length as a fault. Nobody asks for these, so they count only when turned down.
EXCESS = _words("wordy wordiness chatty fluff waffle waffling ramble rambling padding filler preamble preambles")

REPLIES = _words("answers replies responses explanations ones mode style")
REPLY = _words("answer reply response explanation messages")
SPEAKING = _words(
    "answering replying respond responding explain explaining write writing speak talk talking communicate "
    "tell describe summarize summarise say"
)
WANTING = _words("prefer preferred preference like love want need appreciate enjoy value expect wish rather")

OMITTING = _words("skip skipping spare cut drop omit lose ditch less fewer without reduce lack")
NEGATING = _words("not no never stop quit avoid hate dislike unnecessary annoying useless overwhelm")
TOO = _words("too overly excessively unnecessarily")
HEDGES = _words("maybe perhaps sometimes probably might kinda somewhat")
CONTRASTS = _words("over than instead not")

NEUTRAL = _words(
    """
    a an the all any some every each more most much many lot lots plenty bit little tad way far so very really
    super extra extremely quite pretty fairly as possible enough such those these this that it them things
    everything stuff of to for with in into on at up down out from by about
    i me my you your us we am is are be being was were do does have can could would will should must shall
    please kindly thanks thx ok okay yes yeah hey hi hello oh also just only actually honestly seriously again
    now then always once usually generally normally typically tend definitely truly still ever anymore
    keep keeping kept make making give giving gave get getting use using provide providing include including add
    try trying stay stick switch set change go going let put send have read reading start default aim err side
    limit bother care see hear receive find think work works suit suits help helps helpful useful best better
    fine good great nice ideal plenty preferable appreciated welcome favourite favorite necessary needed required
    why time questions question person who likes prefers remember note know there than over instead
    simple clear direct straight plain sweet proper rich
    """
)
KNOWN = (
    SHORT | LONG | CONCISE | DETAILED | EXCESS | REPLIES | REPLY | SPEAKING | WANTING
    | OMITTING | NEGATING | TOO | HEDGES | NEUTRAL
)  # fmt: skip
