"""Make a verb agree with what is left of its subject."""

from recap.audit.claims.nodes import Node
from recap.audit.claims.phrasing import add_s
from recap.audit.claims.tokens import Token

_SINGULAR = {"are": "is", "were": "was", "have": "has", "do": "does"}
_PLURAL = {singular: plural for plural, singular in _SINGULAR.items()}


def is_plural(noun: Node) -> bool:
    """As its verb sees it: "a group of dogs" is singular and "pizza slices" plural."""
    if noun.kind == "list":
        return True
    if noun.quantity and noun.quantity[0].word in ("a", "an", "one", "each"):
        return False
    return noun.plural or any(token.entry.plural and token.tag == "NOUN" for token in noun.tokens[-1:])


def copula(subject: Node | None) -> str:
    return "are" if subject and is_plural(subject) else "is"


def agree(verb: Node, plural: bool) -> dict[Token, str]:
    """The new spelling of a finite verb, if it needs one."""
    token = next(token for token in verb.tokens if token.tag not in ("ADV", "NEG"))
    word, stem = token.word, token.entry.stem
    if word in _SINGULAR or word in _PLURAL:
        new = (_PLURAL if plural else _SINGULAR).get(word, word)
    elif token.tag != "VERB" or word.endswith("ed"):
        new = word
    elif plural or word != stem:
        new = stem if plural else word
    else:
        new = add_s(word)
    return {token: new} if new != word else {}
