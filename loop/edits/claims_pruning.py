"""Work out which phrases cannot stand once others are cut."""

from collections.abc import Sequence

from recap.audit.claims.hosts import is_setting
from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.scene import is_about_scene, is_thing
from recap.audit.claims.syntax import Parse, Sentence
from recap.audit.claims.tokens import EDGE
from recap.loop.edits import claims_grammar as grammar
from recap.loop.edits.claims_changes import Changes, Cut

_CARRYING = frozenset({"on", "in", "at", "inside", "atop", "on top of"})
_CARRIED_OVER = _CARRYING | {"near", "next to", "by", "beside", "under", "in front of", "behind"}
_COMPLETING = frozenset({"on", "for", "between", "to"})
_POSTURES = WORDS["whole_verbs"] | {"park", "hang", "place", "lay", "gather"}
_RECIPROCAL = frozenset({"each other", "one another", "together", "side by side", "both"})
_PARTS = frozenset({"some", "one", "others", "each", "many", "most", "several"})
_LONGEST_TAG = 3  # words; a longer one is edited as prose


def prune(parsed: Parse, cuts: Sequence[Cut]) -> Changes:
    changes = Changes(absent={cut.node for cut in cuts if cut.absent})
    for cut in cuts:
        if cut.words and _is_only_a_category(cut):
            changes.cut.add(cut.node)
        elif cut.words:
            grammar.drop_modifier(changes, cut.node, cut.words)
        else:
            _cut_phrase(changes, cut.node)
    targets = {cut.node for cut in cuts}
    for at, sentence in enumerate(parsed.sentences):
        if not parsed.is_tag_list:
            _cut_pronouns(changes, sentence)
        elif _is_short(sentence) and not targets.isdisjoint(sentence.phrases):
            changes.dropped_tags.add(at)
        for root in sentence.roots:
            _settle(changes, root.subtree())
    return changes


def _is_only_a_category(cut: Cut) -> bool:
    """What "small objects" would come to without "small", and "a grassy area" without "grassy"."""
    noun = cut.node
    if noun.head.word == "area":
        return len(noun.modifiers) == len(noun.name) == 1
    is_bare = len(noun.tokens) == len(cut.words) + 1 and not noun.children
    return is_bare and noun.head.word in ("objects", "items", "things", "elements")


def _is_short(tag: Sentence) -> bool:
    words = [token for token in tag.tokens if token.tag != "STOP"]
    return len(words) <= _LONGEST_TAG and not any(t.tag == "DET" or t.protected for t in words)


def _cut_phrase(changes: Changes, node: Node) -> None:
    of = next((child for child in node.children if child.head.word == "of"), None)
    content = of.child("object") if of and node.kind == "noun" else None
    if is_thing(node) and node not in changes.absent:  # it only leaves its list
        changes.cut.add(node)
        changes.displaced.add(node)
    elif of and content and (not is_thing(node) or content.items()[0].determiner is EDGE):
        # "a painting of a cat" and "a plate of rice" leave the cat and the rice in their place.
        changes.gone.update(node.tokens + of.tokens)
        grammar.agree(changes, node.child("predicate") or grammar.existential(node), content)
    elif node.kind == "verb" and node.child("object"):
        _cut_verb(changes, node)
    else:
        changes.cut.add(node)


def _cut_pronouns(changes: Changes, sentence: Sentence) -> None:
    for node in sentence.phrases:
        owner = node.possessor
        if owner and node.head.entry.kind == "body" and not owner.animate:
            owner = None  # "its eyes" are the dog's, though its collar was named last
        if node.antecedent in changes.absent or owner in changes.absent:
            changes.absent.add(node)
            changes.cut.add(node)


def _settle(changes: Changes, nodes: list[Node]) -> None:
    """Decide on each phrase that has lost a child, from the leaves up."""
    for node in reversed(nodes):
        lost = [child for child in node.children if child in changes.cut]
        if node in changes.cut or not lost:
            continue
        if node.kind == "list" and any(child.role == "item" for child in lost):
            _settle_list(changes, node)
        if node.items()[0].kind == "noun":
            for child in lost:
                _settle_noun(changes, node, child)
        elif node.kind == "verb":
            _settle_verb(changes, node)
        elif node.kind == "preposition":
            _settle_preposition(changes, node)
        elif node.kind == "adjective" and not _stays_visible(node):
            changes.cut.add(node)


def _stays_visible(adjective: Node) -> bool:
    """As in "a dog is visible behind a fence", which needs no fence."""
    return adjective.role == "object" and adjective.head.word in WORDS["framing_verbs"]


def _settle_list(changes: Changes, group: Node) -> None:
    left = changes.left(group.items())
    is_between = group.parent is not None and group.parent.head.word == "between"
    if len(left) < (2 if is_between else 1):
        changes.cut.add(group)
        return
    grammar.mend_list(changes, group)
    if len(left) == 1 and left[0].kind == "noun" and not grammar.is_plural(left[0]):
        below = group.subtree()[1:]
        if reciprocals := [node for node in below if node.head.word in _RECIPROCAL]:
            changes.cut.update(reciprocals)
            _settle(changes, below)


def _settle_noun(changes: Changes, noun: Node, lost: Node) -> None:
    verb = noun.child("predicate")
    if lost.role == "predicate":
        _lose_predicate(changes, noun, lost)
    elif lost.role == "fronted":
        if verb and noun.kind == "noun" and noun.head is EDGE:  # "On the roof is a bird"
            changes.inserted[verb.items()[0].tokens[0]] = "there"
    elif lost.role == "owner" and _outlives_owner(noun, lost):
        changes.inserted[noun.tokens[0]] = "the"
    elif lost.role == "owner" or _needs(changes, noun, lost):
        changes.cut.add(noun)
    elif lost.kind == "verb" and not lost.lead:
        changes.cut.update(_introducing(noun, lost))


def _introducing(noun: Node, participle: Node) -> list[Node]:
    """The "with some" of "sheep, with some having tags"."""
    return [
        node.parent
        for node in noun.subtree()
        if node.parent and node.parent.head.word == "with" and node.head.word in _PARTS
        if participle.tokens[0].start == node.head.end + 1
    ]


def _outlives_owner(noun: Node, owner: Node) -> bool:
    """A man's bicycle does; his hand, his hat and the bicycle's wheel do not."""
    head = noun.head.entry
    is_part = head.kind == "body" or head.singular in WORDS["worn"] or not owner.animate
    return noun.visible and not is_part and (owner.head.entry.kind == "person" or not noun.plural)


def _needs(changes: Changes, noun: Node, lost: Node) -> bool:
    """As in "the edge of a bed", "a focus on a vase" and "one on the sofa"."""
    if noun.kind == "list":
        return False
    if lost.head.word == "of":
        return not noun.visible or noun.head.entry.kind == "body" or noun.head in changes.gone
    if noun.head.entry.kind == "body" and noun.role == "adjunct" and noun.lead:
        return not changes.left(noun.children)  # ", his arm raised to the sky"
    if noun.head.tag == "NOUN":
        is_vague = not (noun.visible or is_about_scene(noun) or noun.child("predicate"))
        return is_vague and lost.head.word in _COMPLETING
    is_named = noun.head.tag in ("NAME", "QUOTE") or noun.head.word in ("it", "them")
    return not is_named and not changes.left(noun.children)


def _lose_predicate(changes: Changes, subject: Node, lost: Node) -> None:
    """A participle takes the verb's place if it can: "she holds a cup, smiling"."""
    for child in changes.left(subject.children):
        verb = changes.left(child.items())[0]
        acts = verb.kind == "verb" and not verb.finite and verb.tokens[0].tag != "TO"
        is_comment = verb.head.entry.stem in WORDS["empty_verbs"] or child.doubted
        fits = verb.head.start > lost.items()[0].head.start or subject.determiner.word == "the"
        is_own = child.role == "adjunct" and subject.head.word != "there"
        if acts and fits and is_own and not is_comment:
            changes.gone.update(child.lead + child.tail)
            changes.inserted[verb.tokens[0]] = grammar.copula(subject)
            return
    changes.displaced.add(subject)
    changes.cut.add(subject)


def _settle_verb(changes: Changes, verb: Node) -> None:
    complements = [child for child in verb.children if child.kind != "adverb"] or verb.children
    first = complements[0]
    if first not in changes.cut:
        is_comment = verb.head.entry.stem in WORDS["empty_verbs"] and not verb.finite
        if is_comment and not any(node.visible for node in first.subtree()):
            changes.cut.add(verb)  # "drawing attention to a vase"
    elif first.role == "object" or not _is_whole(changes, verb, complements):
        _cut_verb(changes, verb)


def _is_whole(changes: Changes, verb: Node, complements: list[Node]) -> bool:
    """Whether it can stand without its first prepositional phrase."""
    word, stem = verb.head.word, verb.head.entry.stem
    locates = word in WORDS["framing_verbs"] or verb.head.tag == "BE" or stem in _POSTURES
    has_place = any(not child.lead for child in changes.left(complements))
    if locates and (has_place or not changes.spared.isdisjoint(complements[0].subtree())):
        return True
    subject = verb.subject()
    acts = subject is not None and subject.animate and stem in WORDS["whole_verbs"]
    return acts or (verb.finite and word in ("seen", "shown"))


def _cut_verb(changes: Changes, verb: Node) -> None:
    """Its setting stays: "holds a racket on a court" leaves "is on a court"."""
    subject = verb.subject()
    is_placed = subject is not None and (subject.animate or is_thing(subject.items()[0]))
    phrases = [c for c in changes.left(verb.children) if c.kind == "preposition" and not c.lead]
    settings = [phrase for phrase in phrases if is_placed and is_setting(phrase)]
    if settings and verb.finite:
        changes.gone.update(verb.tokens[1:])
        changes.respelt[verb.tokens[0]] = grammar.copula(subject)
        changes.cut.update(child for child in verb.children if child not in settings)
        if (shown := verb.child("object")) and shown not in changes.absent:
            changes.displaced.update(shown.items() if shown.kind == "noun" else ())
    else:
        changes.cut.add(verb)
        changes.spared.update(settings)


def _settle_preposition(changes: Changes, preposition: Node) -> None:
    place = preposition.child("object")
    if place and place not in changes.cut:
        return
    changes.cut.add(preposition)
    if place and preposition.head.word in _CARRYING and preposition.role != "fronted":
        # What is on a blanket on a bed is on the bed.
        onward = changes.left(place.children)[:1]
        changes.spared.update(c for c in onward if c.head.word in _CARRIED_OVER and not c.lead)
