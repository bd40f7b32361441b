"""Choose, among the phrases read so far, the one that a new phrase is said of."""

from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.scene import is_thing
from recap.audit.claims.tokens import EDGE

_LOCATIVE = frozenset({"in", "on", "at", "inside", "across", "through", "down", "along", "under"})
_LOCATIVE |= {"against", "during", "into", "over", "within", "throughout", "around", "near"}
_OF_THINGS = frozenset({"hang", "contain", "stick", "grow", "cover", "fill", "lean", "rest", "lie"})
_OF_THINGS |= {"show", "display", "read", "say", "float", "line", "surround", "feature", "come"}
_SHARED = frozenset({"sit", "lie", "stand", "rest", "hang", "park", "place", "arrange", "scatter"})


def is_setting(preposition: Node) -> bool:
    """A phrase such as "in a park", which holds for the whole clause."""
    place = preposition.child("object")
    return place is not None and _is_setting(preposition, place.items()[0])


def _is_setting(preposition: Node, place: Node) -> bool:
    word = preposition.head.word
    locative = word in _LOCATIVE or word.startswith(("in the", "on the"))
    return locative and place.head.entry.singular in WORDS["places"]


def host(preposition: Node, place: Node, noun: Node) -> Node:
    """What a prepositional phrase after a noun is said of."""
    governor = noun.whole().parent
    wide = _is_setting(preposition, place)
    worn = noun.head.entry.singular in WORDS["worn"] or noun.head.entry.kind == "body"
    is_vague = not noun.visible and noun.head.tag != "NAME" and not is_partitive(noun)
    spent = is_vague or noun.head.entry.singular in WORDS["places"]
    own_part = (
        preposition.head.word == "with"
        or place.determiner.tag == "POSS"
        or place.head.tag == "PRON"
    )
    if governor is None or noun.whole().role != "object":
        return noun.whole() if wide else noun
    if governor.head.word == "of":  # "a glass of tea on a table"
        whole = governor.parent
        is_filled = whole and is_thing(whole) and noun.determiner is EDGE
        return host(preposition, place, whole) if whole and is_filled else noun
    own_part |= place.head.entry.singular in WORDS["worn"]
    if not (wide or ((worn or spent) and not own_part)):
        return noun
    if governor.kind == "preposition":
        above = governor.whole().parent
        if above is None or governor.lead or governor.whole().role == "fronted":
            return noun
        if above.kind == "noun" and noun.visible and not above.referent.visible:
            return noun
        return host(preposition, place, above) if above.kind == "noun" and wide else above
    subject = governor.subject()
    return governor if subject and subject.animate else noun.whole()


def actor(node: Node, noun: Node) -> Node:
    """The noun that a participle straight after `noun` is said of."""
    if noun.role == "item" and node.head.tag != "ADJ" and noun.animate == noun.whole().animate:
        items = noun.whole().items()
        if all(
            not item.children and (item.animate or node.head.entry.stem in _SHARED)
            for item in items
        ):
            noun = noun.whole()
    if noun.animate:
        return noun
    is_worn = (
        noun.items()[-1].head.entry.singular in WORDS["worn"] or noun.head.entry.kind == "body"
    )
    needs_actor = node.head.entry.stem in WORDS["whole_verbs"]
    needs_actor |= node.head.word in WORDS["transitive_ings"]
    is_action = node.head.tag == "ING" and node.head.entry.stem not in _OF_THINGS
    if is_action:
        for above in noun.ancestry():
            if above.kind == "noun" and above.animate and above is not noun:
                return above
            if above.head.word == "with" and (above.lead or not (is_worn or needs_actor)):
                break
    return noun


def partner_of(node: Node, last: Node, subject: Node | None) -> Node | None:
    """The earlier noun that this one is most like, other than `subject`."""
    nouns = []
    for above in last.ancestry():
        noun = above.items()[-1]
        if noun.kind == "noun" and noun not in nouns and not above.child("predicate"):
            nouns.append(noun)
        if nouns and above.kind == "preposition" and above.lead:  # ", with A and B"
            break
    if subject:
        nouns = [noun for noun in nouns if noun.whole() is not subject.whole()]
    if is_partitive(node):  # "two cars, one red and the other blue"
        return next((n for n in nouns if is_partitive(n)), None) or next(
            (n for n in nouns if n.plural), None
        )
    if nouns and node.head.tag == nouns[0].head.tag == "NAME":
        return nouns[0]
    if open_lists := [n for n in nouns if n.role == "item" and not n.led_by("CC")]:
        return open_lists[0]
    if node.determiner is not EDGE:  # not "a bottle of [water and a cup]"
        nouns = [
            n
            for n in nouns
            if not (n.parent and n.parent.head.word == "of" and n.determiner is EDGE)
        ]
    if node.animate:
        nouns = [noun for noun in nouns if noun.animate] or nouns
    for noun in nouns:
        is_landmark = _is_definite(noun) and not _is_definite(node)
        is_landmark &= node.determiner is not EDGE or noun.head.tag == "PRON" or not noun.visible
        if not is_landmark and (noun.visible or not node.visible):
            return noun
    return nouns[-1] if nouns else None


def is_partitive(noun: Node) -> bool:
    """As in "one", "the other" and "some of them"."""
    if noun.head.tag in ("NOUN", "NAME", "QUOTE"):
        return False
    return bool(noun.quantity) or noun.head.tag == "NUM" or noun.head.word in WORDS["partitives"]


def _is_definite(noun: Node) -> bool:
    definite = noun.determiner.word == "the" or noun.determiner.tag == "POSS"
    return definite or noun.head.word in ("it", "them") or noun.child("owner") is not None
