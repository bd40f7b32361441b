"""Takes rejected claims out of a caption, where that leaves good English."""

from collections.abc import Iterable
from functools import partial

from recap.audit.claims.claim import Claim
from recap.audit.claims.lexicon import look_up
from recap.audit.claims.nodes import Node
from recap.audit.claims.parser import parse_claims, statements
from recap.audit.claims.syntax import Parse
from recap.loop.edits.cuts import Cut, cut_all
from recap.loop.edits.terms import remove_term as remove_term
from recap.text.structure import edit_strings
from recap.text.units import units


def remove_claims(caption: str, rejected: Iterable[Claim], keep: Iterable[str] = ()) -> str:
    """Take each claim out at every mention, or leave it where no clean edit exists.

    Terms in `keep`, trainer syntax and every other thing that the caption names survive.
    """
    terms = tuple(keep)
    stated = parse_claims(caption, None, terms)
    claims = [ours for claim in rejected for ours in _as_parsed(claim, stated)]

    def remove(text: str) -> str:
        for claim in claims:
            text = cut_all(text, terms, partial(_mentions, claim), claims)
        return text

    return edit_strings(caption, remove)


def _mentions(claim: Claim, parsed: Parse) -> list[Cut]:
    if claim.type != "object":
        return [Cut(s.node, s.words) for s in statements(parsed) if s.claim.key == claim.key]
    nodes = (node for sentence in parsed.sentences for node in sentence.phrases)
    return [Cut(n, thing=n.target) for n in nodes if n.target == claim.key[2] and _names_it(n)]


def _names_it(noun: Node) -> bool:
    """A pronoun counts only as the subject after a subject, where it surely means the same."""
    if noun.head.tag == "NOUN":
        return noun.visible and not noun.denied and not noun.head.protected
    return noun.role == noun.referent.role == "root"


def _as_parsed(claim: Claim, stated: list[Claim]) -> list[Claim]:
    """The parser's own claims for one that another extractor may have worded."""
    if any(ours.key == claim.key for ours in stated):
        return [claim]
    return [claim, *(ours for ours in stated if _restates(claim, ours))]


def _restates(claim: Claim, ours: Claim) -> bool:
    if ours.span[0] >= claim.span[1] or claim.span[0] >= ours.span[1] or ours.type != claim.type:
        return False
    if claim.type == "object":
        return ours.noun == claim.noun
    return claim.type == "count" or bool(_stems(ours.text) & _stems(claim.text) - {claim.noun})


def _stems(text: str) -> set[str]:
    entries = map(look_up, units(text))
    return {entry.singular for entry in entries if entry.tag not in ("DET", "PREP", "BE", "CC")}
