"""Find what a cut would take with it that is not at fault, and is said nowhere before."""

from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.phrasing import takes_article
from recap.audit.claims.scene import is_about_scene, is_thing
from recap.audit.claims.syntax import Sentence
from recap.loop.edits.claims_changes import Changes

_EVERYWHERE = frozenset({"sky", "ground", "floor", "wall", "room"})  # not worth a sentence alone


def orphans_of(
    sentence: Sentence, kept: list[Node], named: set[str], changes: Changes
) -> list[list[Node]]:
    """Each orphaned noun or clause, followed by its own phrases.

    `named` holds the things that the edited caption has named so far, and gains the orphans'.
    """
    orphans = []
    placed = set(kept)
    waiting = sentence.roots[::-1]
    while waiting:
        node = waiting.pop()
        waiting += node.children[::-1]
        is_at_fault = node in changes.cut and node not in changes.displaced
        if node in placed or is_at_fault or node.items()[0].kind != "noun":
            continue
        nodes = changes.standing(node)
        if node in changes.displaced:
            loose = {below for child in _of_clause(node) for below in child.subtree()}
            nodes = [below for below in nodes if below not in loose]
        if _is_worth_keeping(node, nodes, named, changes):
            orphans.append(nodes)
            placed.update(nodes)
            named.update(below.target for below in nodes if below.visible)
    return sorted(orphans, key=lambda nodes: nodes[0].items()[0].head.start)


def _of_clause(subject: Node) -> list[Node]:
    """Its children that belong to its clause and not to it: those before it or after its verb."""
    verb = subject.child("predicate")
    after = subject.children[subject.children.index(verb) + 1 :] if verb else []
    return after + [child for child in subject.children if child.role == "fronted"]


def _is_worth_keeping(node: Node, nodes: list[Node], named: set[str], changes: Changes) -> bool:
    nouns = [noun for noun in node.items() if noun in nodes]
    if any(token.protected for noun in nouns for token in noun.tokens):
        return True
    if not nouns or node.doubted or node.role == "owner":
        return False
    if node.child("predicate") in nodes and node.role != "object":
        return not node.led_by("REL")  # "which they use" needs what it is said of
    if not changes.absent.isdisjoint(node.ancestry()):
        is_same_thing = node.role == "object" and node.parent and node.parent.head.tag == "BE"
        is_worn = any(above.head.entry.singular in WORDS["worn"] for above in node.ancestry())
        if is_same_thing or is_worn:
            return False
    elif any(noun.quotes and noun.head.tag != "QUOTE" for noun in nouns) or _is_shown_by_picture(
        node, changes
    ):
        return True
    has_pronoun = any(noun.head.tag == "PRON" for noun in nouns)
    return not has_pronoun and any(_is_news(noun, named, changes) for noun in nouns)


def _is_shown_by_picture(noun: Node, changes: Changes) -> bool:
    """What "a close-up captures" stays, whatever it is, when the close-up goes."""
    picture = noun.subject()
    if picture is None or noun.role != "object" or noun.parent is not picture.child("predicate"):
        return False
    is_light = picture.head.word in WORDS["lights"] | WORDS["light_nouns"]
    return picture not in changes.displaced and is_about_scene(picture) and not is_light


def _is_news(noun: Node, named: set[str], changes: Changes) -> bool:
    if not noun.visible or not is_thing(noun) or noun.doubted or noun.target in named:
        return False
    is_bare = noun.tokens[0] is noun.head and noun.role != "item" and not noun.children
    if noun.head.entry.kind == "body" or (is_bare and takes_article(noun.head.word)):
        return False
    is_described = any(words[0] not in changes.gone for words in noun.modifiers)
    has_phrases = any(not c.finite for c in changes.left(noun.children))
    return is_described or has_phrases or noun.target not in _EVERYWHERE
