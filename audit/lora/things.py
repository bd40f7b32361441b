"""What a common run of words stands for in a caption: "white plate" for "a white"."""

import re
from bisect import bisect_left, bisect_right
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.parser import statements
from recap.audit.claims.statement import spell
from recap.audit.claims.syntax import parse
from recap.audit.claims.tokens import Token
from recap.audit.lora.words import Words, core_of, segments
from recap.text.endings import is_tag_list

_MOST_USES = 8  # in one caption


class _Word(NamedTuple):
    token: Token
    things: tuple[str, ...] = ()  # that it helps to name
    phrase: Node | None = None


@lru_cache(maxsize=1 << 14)
def stands_for(caption: str, term: str, lead: Words) -> frozenset[str]:
    """The things that a term names in one caption. `lead` holds the triggers and class words."""
    core, read = core_of(term), _read(caption, lead)
    if not read or term in _tags(caption):  # not English, or a tag
        return frozenset([core])
    found: set[str] = set()
    spelt = r"[\W_]+".join(map(re.escape, re.split("[ _'-]", core)))
    for use in islice(re.finditer(rf"(?i)(?<![\w-]){spelt}(?![\w-])", caption), _MOST_USES):
        first = bisect_right(read, use.start(), key=lambda word: word.token.end)
        if covered := read[first : bisect_left(read, use.end(), key=lambda w: w.token.start)]:
            found.update([core] if " " in core and _is_whole(covered) else covered[-1].things)
    return frozenset(found)


@lru_cache(maxsize=1 << 12)
def _tags(caption: str) -> frozenset[str]:
    return frozenset(segments(caption) if is_tag_list(caption) else ())


def things_in(caption: str, lead: Words) -> set[str]:
    """Every thing that a caption names, however it is worded."""
    return {thing for word in _read(caption, lead) for thing in word.things}


def _is_whole(run: list[_Word]) -> bool:
    """As "soft paper texture" and "looking at the camera" are, and "blurred green" is not."""
    first, last = run[0], run[-1]
    if last.phrase is None or not any(last.token is token for token in last.phrase.name):
        return False
    if first.phrase is last.phrase:
        return last.token is last.phrase.head or first.token in last.phrase.name
    if last.token.word in ("camera", "viewer"):
        return first.token.word.endswith("ing")
    return len(run) == 2 and not first.token.word.endswith("ing")  # misread, as "erect ears" is


@lru_cache(maxsize=1 << 12)
def _read(caption: str, lead: Words) -> list[_Word]:
    parsed = parse(caption, lead)
    claims = [statement.claim for statement in statements(parsed)]
    objects = {claim.target for claim in claims if claim.type == "object"}
    looks = {claim.text for claim in claims if claim.type in ("style", "camera", "lighting")}
    read: dict[Token, _Word] = {}
    for sentence in parsed.sentences:
        read |= {token: _Word(token) for token in sentence.tokens}
        for node in sentence.phrases:
            head = node.head
            if node.kind == "noun":
                is_object = node.target in objects and head.entry.kind != "body"
                read |= {w.token: w for w in _noun(node, is_object or head.word in looks)}
            elif head.word in looks or _is_pose(head):
                read[head] = _Word(head, (head.word,))
            elif node.kind == "adjective" and _describes(head) and (subject := node.subject()):
                owner = subject.items()[0].referent.head  # "the light is soft"
                read[head] = _Word(head, (f"{head.word} {owner.word}",) * (owner.tag == "NOUN"))
    return list(read.values())


def _noun(noun: Node, stands_alone: bool) -> list[_Word]:
    """A view, a background or a part of the body is a thing only with a word that qualifies it."""
    if not noun.name or noun.head.tag != "NOUN":
        return []
    head = noun.head.word
    found = [
        _Word(token, (f"{token.word} {head}",) * _describes(token), noun)
        for modifier in noun.modifiers
        for token in modifier
    ]
    found += [_Word(token, (spell(noun.name),), noun) for token in noun.name[:-1]]
    things = tuple(thing for word in found for thing in word.things) + (head,) * stands_alone
    return [*found, _Word(noun.head, things, noun)]


def _is_pose(token: Token) -> bool:
    return token.word.endswith("ing") and token.entry.stem in WORDS["whole_verbs"]


def _describes(token: Token) -> bool:
    return token.tag not in ("CC", "COMMA", "ADV") and token.word not in WORDS["opinions"]
