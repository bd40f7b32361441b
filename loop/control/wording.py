"""The wording of a small model that is kept out of a caption, whatever a judge would say."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.phrasing import takes_article
from recap.audit.claims.syntax import Parse
from recap.loop.control.doubts import Doubt, omitted
from recap.loop.control.passages import FEWEST_WORDS, Passage
from recap.sample import Reason

# Talk of the picture, guesses and stories: a small model's are seldom right, and never checked.
_CHATTER = re.compile(
    r"\b(?:I|we|you|(?:the|this) (?:image|picture|photo\w*|frame|viewer|camera)|main subject"
    r"|overall|atmosphere|appears?|ready|about to|waiting|preparing to|trying|enjoying|due to"
    r"|which is|creating|adding|providing|giving|making|showcasing|written|text|words?|letters?"
    r"|turned o(?:n|ff)|here(?: is|'s)|in total|itself|(?<!\ba )few|with some objects"
    r"|(?:in|of) \w+ colou?r(?! scheme)|(?<!\bin )colou?r (?!scheme|and\b|with\b)\w+"
    r"|(?:has|have) \w+ colou?r|(?:is|are) (?:\w+ and )?\w+ stripes"
    r"|allowing|(?:to|for) (?:be|a|an|\w+ing))\b|[:;(]"
    r"|(?<=[a-z], )(?<!ground, )(?:there|he|she|it|they|one) (?:is|are)\b",
    re.IGNORECASE,
)
_EXISTS = re.compile(
    r"(?:(In the background,? )?[Tt]here (?:is|are)(?: also)?|The background has) "
)
_LEADING_SIDE = re.compile(
    r"(?<=\. )(?:On|To) the (?:left|right)(?: side)?(?: of the(?: \w+){1,2}?)?,? "
    r"t(?=here (?:is|are) )"
)
_OF_THE_IMAGE = re.compile(r"(?<=ground) of the (?:image|picture|photo)(?=[,.])")
ASIDE = Reason("filler", text="guesswork or talk of the picture")
_UNGRAMMATICAL = Reason("filler", text="broken English")


def without_framing(draft: str) -> str:
    """Take off "On the left," which no judge can check, and "of the image" after a background."""
    return _OF_THE_IMAGE.sub("", _LEADING_SIDE.sub("T", draft))


def is_stub(passage: Passage) -> bool:
    """Tell whether it only says that one thing exists, or hardly makes a sentence."""
    if bare := _EXISTS.match(passage.text):
        return len(passage.text[bare.end() :].split()) <= 2 + (bare[1] is None)
    return passage.words < FEWEST_WORDS - passage.text.startswith("The ")


def plain_doubts(parsed: Parse, omit: Sequence[str]) -> Iterator[Doubt]:
    """Yield what goes whatever a judge would say."""
    yield from omitted(parsed.caption, omit)
    yield from (Doubt(ASIDE, found.start()) for found in _CHATTER.finditer(parsed.caption))
    for sentence in parsed.sentences:
        words = [token for token in sentence.tokens if token.tag != "STOP"]
        if words and words[-1].tag == "VERB" and words[-1].entry.stem in WORDS["having_verbs"]:
            yield Doubt(_UNGRAMMATICAL, words[-1].start)  # the list that followed was cut off
        if not parsed.is_tag_list:
            bare = filter(_lacks_article, sentence.phrases)
            yield from (Doubt(_UNGRAMMATICAL, noun.head.start) for noun in bare)
            if [token.tag for token in words[-3:]] == ["NOUN", "COMMA", "NOUN"]:
                yield Doubt(_UNGRAMMATICAL, words[-1].start)  # a list that lacks its end
        for token, following in pairwise(sentence.tokens):
            is_purpose = token.tag == "TO" and following.tag == "VERB"
            if is_purpose or token.word in WORDS["hedges"] or token.word in WORDS["negations"]:
                yield Doubt(ASIDE, token.start)


def _lacks_article(noun: Node) -> bool:
    """Tell "wearing white shirt" from "wearing a shirt and tie" and "a slice of pizza"."""
    head, whole = noun.head, noun.whole()
    is_countable = head.tag == "NOUN" and head.entry.kind == "thing" and takes_article(head.word)
    is_bare = not (noun.determiner.word or noun.quantity or noun.number.word or noun.child("owner"))
    is_first_object = whole.role == "object" and whole.items()[0] is noun
    follows_of = whole.parent is not None and whole.parent.head.word == "of"
    return is_countable and is_bare and is_first_object and not (follows_of or head.protected)
