"""Takes every mention of something out of a caption, if nothing else has to go with it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from recap.audit.claims.claim import SCENE, Claim
from recap.audit.claims.nodes import Node
from recap.audit.claims.parser import statements
from recap.audit.claims.statement import Statement
from recap.audit.claims.syntax import Parse, parse
from recap.audit.claims.tokens import Token
from recap.loop.edits.deletions import Deleter
from recap.text.defects import is_empty

_LONGEST_CAPTION = 8_000  # characters; each deletion that is tried parses all of them again
_MOST_MENTIONS = 16
# Signs of a wrong parse: a phrase left open, or "a cup and a cup" for a red and a blue one.
_BROKEN = re.compile(
    r"\b(?:an?|the|and|or|with|of|some|is|are|has|to|in|on|at|by|while|that)(?:[,.]|$)"
    r"|\b(an? [a-z]+(?: [a-z]+)?)(?:,|,? and) \1(?=[,.]| and |$)"
)
_SAYS_MORE_OF_IT = re.compile(
    r"(?: nearby)?,? (?:including|such as|which|possibly|likely|perhaps|probably|one|each|both)\b"
)


class Cut(NamedTuple):
    node: Node
    words: Sequence[Token] = ()  # only these words of it, if any are given
    thing: str = ""  # what is no longer to be named, so that what is said of it may go too


def cut_all(
    caption: str,
    keep: tuple[str, ...],
    find: Callable[[Parse], list[Cut]],
    rejected: Collection[Claim] = (),
) -> str:
    """Make all the cuts that `find` gives, or none. `rejected` claims may go along with them."""
    if len(caption) > _LONGEST_CAPTION:
        return caption
    parsed = parse(caption, keep)
    cuts = find(parsed)
    while 0 < len(cuts) <= _MOST_MENTIONS:
        cut = cuts[-1]  # the last, so that what points back at a thing goes before it
        sentence = next(each for each in parsed.sentences if cut.node in each.phrases)
        for edited in Deleter(parsed, sentence).without(cut.node, cut.words):
            after = parse(edited, keep)
            left = find(after)
            if len(left) < len(cuts) and _loses_nothing_else(parsed, after, cut, rejected):
                parsed, cuts = after, left
                break
        else:
            return caption
    return caption if is_empty(parsed.caption) else parsed.caption


def _loses_nothing_else(before: Parse, after: Parse, cut: Cut, rejected: Collection[Claim]) -> bool:
    own = set(cut.words or cut.node.tokens)
    if _literals(before, own) - _literals(after, set()):
        return False
    if before.is_tag_list and len(after.sentences) < len(before.sentences):
        return True
    old, new = before.caption, after.caption
    start = _shared_start(old, new)
    end = len(old) - _shared_start(old[start:][::-1], new[start:][::-1])
    if len(_BROKEN.findall(new)) > len(_BROKEN.findall(old)):
        return False
    if not cut.words and (
        _SAYS_MORE_OF_IT.match(old, end) or _is_pointed_at(before, cut.node, end)
    ):
        return False

    said, left = statements(before), statements(after)
    if _asserted(left) - _asserted(said):  # as when a guess loses its "possibly"
        return False
    things = {cut.thing, *(claim.target for claim in rejected if claim.type == "object")} - {""}
    phrase = set() if cut.words else set(cut.node.subtree())
    phrase |= {node for node in cut.node.ancestry() if phrase and node.kind != "noun"}
    counts, counts_left = (Counter(found.claim.key for found in each) for each in (said, left))
    spared = {claim.key for claim in rejected} | counts_left.keys()
    for claim, node, words in said:
        if claim.target in things or any(f" {claim.text}".endswith(f" {t}") for t in things):
            continue
        if claim.type == "object":  # a thing keeps its first mention
            first = next(found.claim for found in said if found.claim.key == claim.key)
            is_lost = counts_left[claim.key] < counts[claim.key] and start <= first.span[0] < end
            is_lost |= claim.key not in spared
        else:
            is_part = node in phrase and (claim.target != SCENE or node is cut.node)
            is_lost = not is_part and claim.key not in spared and own.isdisjoint(words)
        if is_lost:
            return False
    return True


def _shared_start(old: str, new: str) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(old), len(new)))


def _asserted(stated: list[Statement]) -> set[str]:
    return {found.claim.noun for found in stated if found.claim.type == "object"}


def _literals(parsed: Parse, but: set[Token]) -> Counter[str]:
    """The kept terms, names and quotations, which no claim need stand for."""
    tokens = (token for sentence in parsed.sentences for token in sentence.tokens)
    return Counter(
        t.word for t in tokens if t.protected or (t.tag in ("NAME", "QUOTE") and t not in but)
    )


def _is_pointed_at(parsed: Parse, noun: Node, start: int) -> bool:
    """Tell whether an "it" or "his" from `start` on means the noun."""
    return any(
        node.possessor is noun or (node.antecedent is noun and node.head.tag != "NOUN")
        for sentence in parsed.sentences
        for node in sentence.phrases
        if node.head.start >= start
    )
