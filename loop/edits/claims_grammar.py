"""Mend commas, conjunctions, articles and verb agreement around what is cut."""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from recap.audit.claims.nodes import Node
from recap.audit.claims.phrasing import add_s, takes_article
from recap.audit.claims.tokens import EDGE, Token
from recap.loop.edits.claims_changes import Changes

_SINGULAR = {"are": "is", "were": "was", "have": "has", "do": "does"}
_PLURAL = {singular: plural for plural, singular in _SINGULAR.items()}
_DEFINITE = frozenset({"the", "this", "these", "those", "each"})


def is_plural(noun: Node) -> bool:
    """As its verb sees it: "a group of dogs" is singular and "pizza slices" plural."""
    if noun.kind == "list":
        return True
    if noun.quantity and noun.quantity[0].word in ("a", "an", "one", "each"):
        return False
    return noun.plural or any(t.entry.plural and t.tag == "NOUN" for t in noun.tokens[-1:])


def copula(subject: Node | None) -> str:
    return "are" if subject and is_plural(subject) else "is"


def agree(changes: Changes, verbs: Node | None, noun: Node) -> None:
    """Make a finite verb, or a list of them, agree with `noun`."""
    plural = is_plural(noun)
    for verb in verbs.items() if verbs else []:
        if not verb.finite:
            continue
        token = next(token for token in verb.tokens if token.tag not in ("ADV", "NEG"))
        word = new = token.word
        if word in _SINGULAR or word in _PLURAL:
            new = (_PLURAL if plural else _SINGULAR).get(word, word)
        elif token.tag == "VERB" and not word.endswith("ed"):
            new = token.entry.stem if plural else add_s(token.entry.stem)
        if new != word:
            changes.respelt[token] = new


def existential(noun: Node) -> Node | None:
    """The verb of "there is NOUN", which agrees with what follows it."""
    subject = noun.parent.subject() if noun.parent and noun.role == "object" else None
    is_empty = subject and subject.kind == "noun" and subject.head.word in ("there", "")
    return noun.parent if is_empty else None


def drop_modifier(changes: Changes, noun: Node, words: Sequence[Token]) -> None:
    """Drop it with the comma or "and" that ties it to the next one, or else to the last."""
    tokens = [token for token in noun.tokens if token not in changes.gone or token in words]
    before, after = tokens[: tokens.index(words[0])], tokens[tokens.index(words[-1]) + 1 :]
    changes.gone.update(words)
    changes.gone.update(list(takewhile(_is_joint, after)) or takewhile(_is_joint, before[::-1]))
    if words[0] is noun.number:
        changes.gone.update(token for token in before if token.word in ("a total of", "all"))
    for comma, conjunction in pairwise(tokens):
        if comma.tag == "COMMA" and conjunction.tag == "CC":
            changes.gone.add(conjunction)


def mend_list(changes: Changes, group: Node) -> None:
    """Rejoin the items that are left of a list."""
    items = group.items()
    left = changes.left(items)
    first = left[0]
    changes.gone.update(filter(_is_joint, first.lead))
    conjunctions = [token.word for item in items for token in item.lead if token.tag == "CC"]
    if len(left) > 1 and conjunctions and (joint := left[-1].lead):
        comma = "," if items[-1].led_by("COMMA") and len(left) > 2 else ""
        changes.respelt[joint[0]] = f"{comma} {conjunctions[-1]}"
        changes.gone.update(filter(_is_joint, joint[1:]))
    if items[0].finite and not first.finite:  # "is holding a cup and smiling"
        changes.inserted[first.tokens[0]] = copula(group.subject())
    if first.kind != "noun":
        return
    if first is not items[0]:
        changes.gone.update(words[0] for words in first.modifiers if words[0].word == "other")
        shared = items[0].determiner  # "a fork and knife"
        if _lacks_article(first) and (shared.word in ("a", "an", "the") or shared.tag == "POSS"):
            changes.inserted[first.tokens[0]] = shared.word
    agree(changes, existential(group), first)
    if len(left) == 1:
        changes.gone.update(token for token in first.tokens[:1] if token.word == "both")
        for verb in group.children:
            agree(changes, verb, first)


def make_indefinite(changes: Changes, nouns: list[Node]) -> None:
    """For nouns that now name their things for the first time."""
    if nouns[0].role == "item" and _lacks_article(nouns[0]):
        changes.inserted[nouns[0].tokens[0]] = "a"
    for noun in nouns:
        first = noun.tokens[0]
        is_definite = (first.word in _DEFINITE or first.tag == "POSS") and not noun.quotes
        if is_definite and noun.head.tag == "NOUN" and not first.protected:
            changes.gone.update(words[0] for words in noun.modifiers if words[0].word == "same")
            if takes_article(noun.quantity[-2].word if noun.quantity else noun.head.word):
                changes.respelt[first] = "a"
            else:
                changes.gone.add(first)


def _lacks_article(noun: Node) -> bool:
    is_bare = noun.determiner is EDGE and not noun.quantity and not noun.child("owner")
    is_counted = noun.head.tag == "NOUN" and takes_article(noun.head.word)
    return is_bare and is_counted and not is_plural(noun)


def _is_joint(token: Token) -> bool:
    return token.tag in ("COMMA", "CC")
