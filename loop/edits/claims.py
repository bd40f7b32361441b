"""Take rejected claims, or a named term, out of a caption and leave it grammatical."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from recap.audit.claims.claim import Claim
from recap.audit.claims.lexicon import look_up
from recap.audit.claims.parser import statements
from recap.audit.claims.statement import Statement
from recap.audit.claims.syntax import Parse, parse
from recap.audit.claims.tokens import tokens_in
from recap.loop.edits.claims_changes import Cut
from recap.loop.edits.claims_pruning import prune
from recap.loop.edits.claims_writing import write
from recap.text.endings import is_tag_list
from recap.text.literals import term_pattern

_MOST_PASSES = 3  # what is left is parsed afresh, and may show one more mention
# What "a red cup and a blue cup" comes to without its colours.
_SAME_ITEM_AGAIN = re.compile(r"\b(an? [a-z]+(?: [a-z]+)?)(?:(?:,|,? and) \1(?=[,.]| and |$))+")


def remove_claims(caption: str, rejected: Iterable[Claim], keep: Iterable[str] = ()) -> str:
    """The caption without the claims, at every mention; "" if nothing else was said.

    Terms in `keep` and trainer syntax always survive, so a claim that cannot go without them stays.
    """
    claims = list(rejected)
    if not claims:
        return caption
    return _remove(caption, tuple(keep), lambda parsed: _claim_cuts(parsed, claims, caption))


def remove_term(caption: str, term: str, keep: Iterable[str] = ()) -> str:
    """The caption without a word or phrase, and without what cannot stand once it is gone."""
    kept = tuple(keep)
    if is_tag_list(caption):
        caption = _without_tag(caption, term, kept)
    return _remove(caption, kept, lambda parsed: _term_cuts(parsed, term))


def _without_tag(caption: str, term: str, keep: tuple[str, ...]) -> str:
    """Drop the fields that are the term itself, which may hold no word at all: "^_^"."""
    is_term = term_pattern((term.replace("\\", ""),)).fullmatch
    fields = caption.split(",")
    left = [
        f
        for f in fields
        if not is_term(f.strip().replace("\\", "")) or term_pattern(keep).search(f)
    ]
    return caption if left == fields else ",".join(left).strip()


def _remove(caption: str, keep: tuple[str, ...], find: Callable[[Parse], Iterable[Cut]]) -> str:
    for _ in range(_MOST_PASSES):
        parsed = parse(caption, keep)
        cuts = list(find(parsed))
        edited = _apply(parsed, cuts) if cuts else caption
        if edited is None:  # make only the cuts that spare the protected terms
            safe: list[Cut] = []
            for cut in cuts:
                if _apply(parsed, [*safe, cut]) is not None:
                    safe.append(cut)
            edited = _apply(parsed, safe) if safe else caption
        if edited is None or edited == caption:
            break
        caption = _SAME_ITEM_AGAIN.sub(r"\1", edited)
    return caption


def _apply(parsed: Parse, cuts: Sequence[Cut]) -> str | None:
    return write(parsed, prune(parsed, cuts))


def _claim_cuts(parsed: Parse, claims: list[Claim], original: str) -> Iterator[Cut]:
    stated = statements(parsed)
    keys = {claim.key for claim in claims}
    if parsed.caption == original:
        known = {found.claim.key for found in stated}
        for claim in claims:
            if claim.key not in known:
                keys |= {found.claim.key for found in stated if _restates(claim, found)}
    for found in stated:
        if found.claim.key in keys and found.claim.type != "object":
            yield Cut(found.node, found.words, absent=False)
    absent = {target for kind, _, target in keys if kind == "object"}
    for sentence in parsed.sentences:
        for node in sentence.phrases:
            if node.visible and node.target.casefold() in absent and not node.denied:
                yield Cut(node, (), absent=True)


def _restates(claim: Claim, found: Statement) -> bool:
    """Whether a claim in another extractor's words is this statement of the parser's."""
    ours = found.claim
    if ours.span[0] >= claim.span[1] or claim.span[0] >= ours.span[1] or ours.type != claim.type:
        return False
    if claim.type == "object":
        return ours.noun == claim.noun
    return claim.type == "count" or bool(_stems(ours.text) & _stems(claim.text) - {claim.noun})


def _stems(text: str) -> set[str]:
    entries = map(look_up, re.findall(r"\w+", text.lower()))
    return {entry.singular for entry in entries if entry.tag not in ("DET", "PREP", "BE", "CC")}


def _term_cuts(parsed: Parse, term: str) -> Iterator[Cut]:
    tokens = [token for sentence in parsed.sentences for token in sentence.tokens]
    covered = {
        token
        for found in term_pattern((term,)).finditer(parsed.caption)
        for token in tokens_in(tokens, *found.span())
        if token.tag != "QUOTE"
    }
    for sentence in parsed.sentences:
        for node in sentence.phrases:
            if node.head in covered:
                yield Cut(node, (), absent=node.kind == "noun")
            elif not covered.isdisjoint(node.tokens):
                words = [m for m in node.modifiers if not covered.isdisjoint(m)]
                words = words or [[token for token in node.tokens if token in covered]]
                yield from (Cut(node, modifier, absent=False) for modifier in words)
