"""Find what a cut would lose that is still true, and that the caption says nowhere before."""

from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.parser import is_thing
from recap.audit.claims.syntax import Sentence
from recap.loop.edits.claims_pruning import Pruning

_EVERYWHERE = frozenset({"sky", "ground", "floor", "wall", "room"})  # not worth a sentence alone


def standing(node: Node, pruning: Pruning) -> list[Node]:
    """The node and the phrases under it that stay with it."""
    nodes = [node]
    for child in node.children:
        if child not in pruning.cut:
            nodes += standing(child, pruning)
        else:
            for spared in _spared_under(child, pruning):
                nodes += standing(spared, pruning)
    return nodes


def _spared_under(node: Node, pruning: Pruning) -> list[Node]:
    found = []
    for child in node.children:
        if child in pruning.spared:
            found.append(child)
        elif child in pruning.cut and node not in pruning.absent and node not in pruning.unsaid:
            found += _spared_under(child, pruning)
    return found


def rescued(sentence: Sentence, kept: set[Node], named: set[str], pruning: Pruning) -> list[list[Node]]:
    """Each orphaned noun or clause, with its own phrases. `named` are the things said so far."""
    orphans = []
    kept = set(kept)
    waiting = sentence.roots[::-1]
    while waiting:
        node = waiting.pop()
        waiting += node.children[::-1]
        if node in kept or node.items()[0].kind != "noun":
            continue
        if node in pruning.cut and node not in pruning.unsaid:
            continue
        nodes = standing(node, pruning)
        if node in pruning.unsaid:
            fronted = {n for child in node.children if child.role == "fronted" for n in child.subtree()}
            nodes = [n for n in nodes if n not in fronted]
        if _is_worth_keeping(node, nodes, named, pruning):
            orphans.append(nodes)
            kept.update(nodes)
            named.update(n.target for n in nodes if n.visible)
    return sorted(orphans, key=lambda nodes: nodes[0].items()[0].head.start)


def _is_worth_keeping(node: Node, nodes: list[Node], named: set[str], pruning: Pruning) -> bool:
    nouns = [noun for noun in node.items() if noun in nodes]
    if any(token.protected for noun in nouns for token in noun.tokens):
        return True
    if node.doubted or node.role == "owner":
        return False
    if node.child("predicate") in nodes and node.role != "object":
        return True
    above = [n for n in node.ancestry() if n in pruning.absent]
    verb = node.parent
    if above and verb and verb.head.tag == "BE" and node.role == "object":
        return False  # "The dog is a poodle"
    return all(noun.head.tag != "PRON" for noun in nouns) and any(
        _is_news(noun, named, bool(above)) for noun in nouns
    )


def _is_news(noun: Node, named: set[str], of_absent: bool) -> bool:
    head = noun.head.entry
    if noun.quotes and not of_absent and noun.head.tag != "QUOTE":
        return True
    if not noun.visible or not is_thing(noun) or noun.doubted or noun.target in named:
        return False
    if head.kind == "body" or (of_absent and head.singular in WORDS["worn"]):
        return False
    return bool(noun.modifiers or noun.children) or noun.target not in _EVERYWHERE
