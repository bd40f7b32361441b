"""Describe-frames: openings that talk about the image instead of saying what is in it.

Every pattern here means the same to `re` and to Polars (no look-around, no back-references).
"""

import re

# Names for the image that tell a prompt nothing, and names that also give its medium or framing.
IMAGE = r"(?:image|picture|photo|photograph|scene|video|clip|snapshot|shot)"
MEDIUM = (
    r"(?:painting|drawing|illustration|artwork|sketch|watercolou?r|render|rendering|cartoon"
    r"|screenshot|collage|portrait|close-up|graphic|diagram|animation|art)"
)
SHOWS = (
    r"(?:shows?|depicts?|features?|captures?|displays?|showcases?|portrays?|presents?|contains?"
    r"|illustrates?|reveals?|represents?|highlights?|includes?|exhibits?|offers?|provides?"
    r"|consists? of|comprises?|(?:focus(?:es)?|cent(?:er|re)s?) (?:on|around)"
    r"|(?:begins?|opens?|starts?) with)"
)
WE_SEE = (
    r"(?:we|you|i|one|the viewer) (?:(?:can|could|also|clearly|just|barely) ){0,3}"
    r"(?:sees?|observes?|notices?|spot|make out|(?:are|am) looking at)"
)
DETERMINER = r"(?:an?|the|two|three|four|five|six|seven|eight|nine|ten|several|multiple|some|many)"
# Up to four words such as "black and white". Two-letter words are left out, for "the man in the".
MODIFIERS = r"(?:(?:[23]d|[a-z0-9][a-z0-9-]{2,}),? ){0,4}?"
# A verb whose subject an earlier clean-up cut off: "Features a man".
DANGLING_VERB = (
    r"(?:(?:shows|depicts|features|captures|displays|showcases|portrays|presents|illustrates"
    rf"|contains|(?:begins|opens|starts) with|is of) {DETERMINER}|(?:appears|seems) to (?:be|show))"
)

_NAME = rf"(?:{IMAGE}|{MEDIUM})s?"
_IS = r"(?:is|are|was|has|appears?|seems?|looks?|takes|unfolds)"
_OPENINGS = (
    rf"(?:the|this|these) {MODIFIERS}{_NAME} "
    rf"(?:(?:you (?:have )?)?(?:provided|sent|shared|uploaded) |above |also |[a-z]+ly )?"
    rf"(?:{SHOWS}|{_IS})",
    rf"(?:image|picture|photo) (?:shows|depicts|features) {DETERMINER}",
    rf"(?:in|within) (?:the|this|these) {MODIFIERS}{_NAME}"
    rf"(?:,| (?:above|there|is|are|i|we|you|{DETERMINER})\b)",
    rf"(?:in|at|on) the [a-z]+(?: [a-z]+)? of (?:the|this) {IMAGE}",
    r"the (?:[a-z-]+ ){1,2}in (?:the|this) (?:image|picture|photo)",
    rf"the (?:main |primary |central )?(?:subject|focus) of (?:the|this) {IMAGE}",
    rf"(?:here,? )?{WE_SEE}",
    r"(?:this|here)(?: is|['’]s| appears to be| seems to be| looks like) an?",
    rf"it(?: is|['’]s| appears to be| looks like) an? {MODIFIERS}{_NAME} of",
    rf"(?:this|it) (?:shows|depicts) {DETERMINER}",
    rf"(?:pictured|shown|depicted)(?: here)? (?:is|are) {DETERMINER}",
    r"(?:an )?image of",
    DANGLING_VERB,
)
# A trigger that was not declared, with any tags, and then a frame that can only be one.
_LEAD = r"(?:(?:[^ \n,.]+(?: [^ \n,.]+){0,3}, *)+|[^ \n]+[.:] +)"
_AFTER_LEAD = (
    rf"(?:[Tt]h(?:e|is) (?:image|video)|Th(?:e|is) {MODIFIERS}{_NAME}) (?:{SHOWS}|{_IS})"
    rf"|(?:[Ii]n th(?:e|is) image|In th(?:e|is) {IMAGE})(?:,| (?:there|we|you|{DETERMINER}))"
    r"|This is an?|We can see"
)
_AFTER_WORD = rf"Th(?:e|is) {IMAGE} (?:{SHOWS}|is)|In th(?:e|is) {IMAGE},?"
_AFTER_TAG = rf"th(?:e|is) {IMAGE} {SHOWS}|in this {IMAGE},?|this is an?"
FRAME = (
    rf"^[\s*#>]*(?:((?i:{'|'.join(_OPENINGS)}))|{_LEAD}({_AFTER_LEAD})"
    rf"|(?:[^ \n]+ |[^ \nA-Z][^ \n]+ [a-z]+\.? )({_AFTER_WORD})"
    rf"|[^ \n,]+, *({_AFTER_TAG}))(?:[\s,:]|$)"
)
_FRAME = re.compile(FRAME)


def frame_start(caption: str) -> int | None:
    """Where the caption's opening frame starts, past any trigger and tags; None if it has none."""
    found = _FRAME.match(caption)
    return found.start(found.lastindex or 0) if found else None


def opens_with_frame(caption: str) -> bool:
    return _FRAME.match(caption) is not None
