"""Find what pronouns, possessives and shortened names point at."""

from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node

_PRONOUNS = dict.fromkeys(("he", "him", "his"), "he") | dict.fromkeys(("she", "her"), "she")
_PRONOUNS |= dict.fromkeys(("it", "its"), "it") | dict.fromkeys(("they", "them", "their"), "they")
_REACH = 24  # nouns


def resolve(nouns: list[Node]) -> None:
    """`nouns` are a caption's noun phrases in order."""
    seen: list[Node] = []
    by_head: dict[str, Node] = {}
    for noun in nouns:
        if noun.determiner.tag == "POSS" and noun.determiner.word in _PRONOUNS:
            noun.possessor = _antecedent(_PRONOUNS[noun.determiner.word], noun, seen)
        word = noun.head.word
        if word in _PRONOUNS and not _is_empty_it(noun):
            noun.antecedent = _antecedent(_PRONOUNS[word], noun, seen)
        elif noun.head.tag != "NOUN" and (word in WORDS["partitives"] or noun.head.tag == "NUM"):
            noun.antecedent = _antecedent("some", noun, seen)
        elif noun.visible:
            earlier = by_head.get(noun.head.entry.singular)
            is_definite = noun.determiner.word in ("the", "this", "these", "each", "both")
            if earlier and len(noun.name) == 1 and (is_definite or noun.possessor):
                noun.antecedent = earlier
            else:
                by_head[noun.head.entry.singular] = noun
        noun.target = noun.referent.target
        if noun.referent.visible or noun.head.protected:
            seen.append(noun)


def _is_empty_it(noun: Node) -> bool:
    """As in "it is a sunny day" and "it appears that"."""
    verb = noun.child("predicate")
    if noun.head.word != "it" or verb is None:
        return False
    said = verb.child("object")
    if said is None:
        return verb.doubted or verb.head.entry.stem in ("appear", "rain", "snow")
    return said.kind == "noun" and said.head.word in WORDS["lights"] | {"day"}


def _antecedent(pronoun: str, noun: Node, seen: list[Node]) -> Node | None:
    is_whole = noun.role != "object" or noun.determiner.tag == "POSS"  # not a mane or a leg
    fitting = [other for other in seen[-_REACH:] if _fits(pronoun, is_whole, other)]
    above = list(noun.ancestry())
    if pronoun == "it" and noun.head.word == "it" and noun.role == "object":
        # "a table with a vase on it": not the vase.
        placed = next((n.whole().items() for n in above[1:] if n.items()[0].kind == "noun"), [])
        fitting = [other for other in fitting if other not in placed]
    if not fitting:
        return None
    for node in above[1:]:
        if node in fitting and (node.animate or noun.head.entry.kind != "body"):
            return node.referent
    topics = [other for other in fitting if _is_topic(other)]
    recent = [other for other in topics if other in seen[-6:]]
    if pronoun in ("it", "some") and not recent:
        return fitting[-1].referent
    return (topics or fitting)[-1].referent


def _is_topic(noun: Node) -> bool:
    """A subject, or what a frame such as "there is" or "the image shows" presents."""
    above = list(noun.whole().ancestry())[1:]
    if noun.role == "owner":
        above = above[1:]
    return not any(node.referent.visible or node.role == "fronted" for node in above)


def _fits(pronoun: str, is_whole: bool, noun: Node) -> bool:
    head = noun.referent.head
    is_person = head.entry.kind == "person"
    plural = noun.plural
    if pronoun == "some":
        return noun.referent.plural
    if pronoun == "they":
        neutral = is_person and head.word not in WORDS["male"] | WORDS["female"]
        return plural or neutral or (noun.role == "item" and noun.animate)
    if plural:
        return False
    if pronoun == "it":
        return not is_person and (head.entry.kind != "body" or not is_whole)
    return noun.animate and head.word not in WORDS["female" if pronoun == "he" else "male"]
