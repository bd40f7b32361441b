"""Work out which phrases go with the ones that are cut, and which words must then change."""

from collections.abc import Sequence
from typing import NamedTuple

from recap.audit.claims.attachment import is_setting
from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.phrasing import takes_article
from recap.audit.claims.scene import is_about_scene
from recap.audit.claims.syntax import Parse, Sentence
from recap.audit.claims.tokens import EDGE, Token
from recap.loop.edits.claims_agreement import copula, is_plural, agree

_CARRYING = frozenset({"on", "in", "at", "inside", "atop", "on top of"})
_CARRIED_OVER = _CARRYING | {"near", "next to", "by", "beside", "under", "in front of", "behind"}
_COMPLETING = frozenset({"on", "for", "between", "to"})
_POSTURES = WORDS["whole_verbs"] | {"park", "hang", "place", "float", "lean", "lay", "gather"}
_LONGEST_TAG = 3  # words; a longer one is edited as prose


class Cut(NamedTuple):
    node: Node
    words: Sequence[Token]  # only these words of it, if any are given
    absent: bool  # the thing is not in the image, so what points at it goes too


class Pruning:
    """The trees are only read: every change is recorded here."""

    def __init__(self, parsed: Parse, cuts: Sequence[Cut]) -> None:
        self.cut: set[Node] = set()  # these go, with all under them that is not `spared`
        self.spared: set[Node] = set()  # these stay in place, though their parent goes
        self.unsaid: set[Node] = set()  # subjects that go only for want of a predicate
        self.absent = {cut.node for cut in cuts if cut.absent}
        self.gone: set[Token] = set()
        self.spelling: dict[Token, str] = {}
        self.inserted: dict[Token, str] = {}  # a word to put before a token
        self.dropped: set[int] = set()  # whole tags, by their place in the list

        nodes = {cut.node for cut in cuts}
        for at, sentence in enumerate(parsed.sentences):
            if parsed.is_tag_list and _is_short(sentence) and not nodes.isdisjoint(sentence.phrases):
                self.dropped.add(at)
        for cut in cuts:
            if cut.words:
                self._cut_words(cut.node, cut.words)
            else:
                self._cut_phrase(cut.node)
        for sentence in parsed.sentences:
            for node in sentence.phrases:
                if not parsed.is_tag_list and {node.antecedent, node.possessor} & self.absent:
                    self.absent.add(node)
                    self.cut.add(node)
            for root in sentence.roots:
                for node in reversed(root.subtree()):
                    if node not in self.cut and any(c in self.cut for c in node.children):
                        self._settle(node)

    def _left(self, nodes: list[Node]) -> list[Node]:
        return [node for node in nodes if node not in self.cut]

    def _cut_words(self, noun: Node, words: Sequence[Token]) -> None:
        """Drop a modifier with the comma or "and" that ties it to the next one."""
        tokens = noun.tokens
        first, last = tokens.index(words[0]), tokens.index(words[-1])
        self.gone.update(words)
        if words[0] is noun.number:  # "a total of two dogs"
            self.gone.update(t for t in tokens[:first] if t.word in ("a total of", "all"))
        joints = [token for token in tokens if token.tag in ("COMMA", "CC") and token not in self.gone]
        following = [token for token in tokens[last + 1 : last + 3] if token in joints]
        if following[:1] == tokens[last + 1 : last + 2] and following:
            self.gone.update(following)
        else:
            for token in reversed(tokens[:first]):
                if token in joints:
                    self.gone.add(token)
                elif token not in self.gone:
                    break
        for comma, conjunction in zip(tokens, tokens[1:], strict=False):
            if comma.tag == "COMMA" and conjunction.tag == "CC" and comma not in self.gone:
                self.gone.add(conjunction)

    def _cut_phrase(self, node: Node) -> None:
        inner = next((child for child in node.children if child.head.word == "of"), None)
        content = inner.child("object") if inner and node.kind == "noun" else None
        if inner and content and (not node.visible or content.items()[0].determiner is EDGE):
            # "a painting of a cat" and "a plate of rice" leave the cat and the rice in their place.
            self.gone.update(node.tokens + inner.tokens)
            if is_plural(node) != is_plural(content):
                self._agree(node.child("predicate") or _existential(node), is_plural(content))
        else:
            self.cut.add(node)

    def _settle(self, node: Node) -> None:
        """Decide on a phrase that has lost a child."""
        if node.kind == "list":
            self._settle_list(node)
        if node.items()[0].kind == "noun":
            self._settle_noun(node)
        elif node.kind == "verb":
            self._settle_verb(node)
        elif node.kind == "preposition":
            self._settle_preposition(node)
        elif node.kind == "adjective":
            if node.role != "object" or node.head.word not in WORDS["framing_verbs"]:
                self.cut.add(node)

    def _settle_list(self, group: Node) -> None:
        items = group.items()
        left = self._left(items)
        if not left or (len(left) == 1 and group.parent and group.parent.head.word == "between"):
            self.cut.add(group)
        if group in self.cut or len(left) == len(items):
            return
        conjunction = next((t.word for i in reversed(items) for t in i.lead if t.tag == "CC"), "")
        serial = any(token.tag == "COMMA" for token in items[-1].lead)
        self.gone.update(token for token in left[0].lead if token.tag in ("COMMA", "CC"))
        if len(left) > 1 and conjunction and (joint := left[-1].lead):
            self.gone.update(token for token in joint[1:] if token.tag == "CC")
            comma = "," if serial and len(left) > 2 else ""
            self.spelling[joint[0]] = f"{comma} {conjunction}"
        first = left[0]
        if items[0].finite and not first.finite:  # "is holding a cup and smiling"
            self._insert(first.tokens[0], copula(group.subject()))
        if first.kind != "noun":
            return
        if first is not items[0] and first.determiner is EDGE and not is_plural(first):
            shared = items[0].determiner  # "a fork and knife"
            if shared.word in ("a", "an", "the") or shared.tag == "POSS":
                if first.head.tag == "NOUN" and takes_article(first.head.word):
                    self._insert(first.tokens[0], shared.word)
        self._agree(_existential(group), is_plural(first))
        if len(left) == 1:
            self.gone.update(t for t in first.tokens[:1] if t.word == "both")
            for verb in group.children:
                self._agree(verb, is_plural(first))
            if not is_plural(first):
                self._cut_reciprocals(group)

    def _cut_reciprocals(self, group: Node) -> None:
        words = ("each other", "one another", "together", "side by side", "both")
        for node in reversed(group.subtree()[1:]):
            if node.head.word in words:
                self.cut.add(node)
            elif node not in self.cut and any(child in self.cut for child in node.children):
                self._settle(node)

    def _settle_noun(self, noun: Node) -> None:
        for child in noun.children:
            if child not in self.cut:
                continue
            if child.role == "owner":
                head = noun.head.entry
                is_part = head.kind == "body" or head.singular in WORDS["worn"] or not child.animate
                if noun.visible and not is_part and (child.head.entry.kind == "person" or not noun.plural):
                    self._insert(noun.tokens[0], "the")
                else:
                    self.cut.add(noun)
            elif child.head.word == "of" and (not noun.visible or noun.head.entry.kind == "body"):
                self.cut.add(noun)
            elif child.head.word in _COMPLETING and noun.head.entry.kind == "abstract" and not noun.visible:
                if not is_about_scene(noun) and not noun.child("predicate"):  # "a focus on the vases"
                    self.cut.add(noun)
            elif child.role == "fronted" and noun.head is EDGE and (verb := noun.child("predicate")):
                self._insert(verb.items()[0].tokens[0], "there")
            elif child.role == "predicate":
                self._lose_predicate(noun, child)
            elif noun.head.tag in ("PRON", "DET", "NUM", "ADJ") and noun.head.word not in ("it", "them"):
                if not self._left(noun.children):  # "one on the sofa and another on the bed"
                    self.cut.add(noun)

    def _lose_predicate(self, subject: Node, lost: Node) -> None:
        start = lost.items()[0].head.start
        for child in self._left(subject.children):
            first = child.items()[0]
            acts = first.kind == "verb" and not first.finite and first.tokens[0].tag != "TO"
            is_comment = first.head.entry.stem in WORDS["empty_verbs"] or child.doubted
            if acts and not is_comment and child.role == "adjunct" and subject.head.word != "there":
                if first.head.start > start or subject.determiner.word == "the":
                    self.gone.update(child.lead + child.tail)
                    self._insert(self._left(child.items())[0].tokens[0], copula(subject))
                    return
        self.unsaid.add(subject)
        self.cut.add(subject)

    def _settle_verb(self, verb: Node) -> None:
        complements = [child for child in verb.children if child.kind != "adverb"] or verb.children
        if complements[0] not in self.cut:
            return
        left = [child for child in self._left(complements) if not child.lead]
        subject = verb.subject()
        is_located = verb.head.word in WORDS["framing_verbs"] or verb.head.tag == "BE"
        if complements[0].role != "object":
            if (is_located or verb.head.entry.stem in _POSTURES) and (left or self._moved(complements[0])):
                return
            if subject and subject.animate and verb.head.entry.stem in WORDS["whole_verbs"]:
                return
            if verb.finite and verb.head.word in ("seen", "visible", "shown"):
                return
        settings = [child for child in left if child.kind == "preposition" and is_setting(child)]
        if not subject or not (subject.animate or subject.items()[0].referent.visible):
            settings = []
        if settings and verb.finite:  # "holds a racket on a court" leaves "is on a court"
            self.gone.update(verb.tokens[1:])
            self.spelling[verb.tokens[0]] = copula(subject)
            self.cut.update(child for child in verb.children if child not in settings)
        else:
            self.cut.add(verb)
            self.spared.update(settings)

    def _moved(self, preposition: Node) -> bool:
        return any(node in self.spared for node in preposition.subtree())

    def _settle_preposition(self, preposition: Node) -> None:
        place = preposition.child("object")
        if place and place not in self.cut:
            return
        self.cut.add(preposition)
        if place and preposition.head.word in _CARRYING and preposition.role != "fronted":
            # What is on a blanket on a bed is on the bed.
            onward = self._left(place.children)[:1]
            self.spared.update(c for c in onward if c.head.word in _CARRIED_OVER and not c.lead)

    def _insert(self, token: Token, word: str) -> None:
        self.inserted[token] = word

    def _agree(self, verb: Node | None, plural: bool) -> None:
        for item in verb.items() if verb else []:
            if item.finite:
                self.spelling |= agree(item, plural)


def _is_short(sentence: Sentence) -> bool:
    words = [token for token in sentence.tokens if token.tag != "STOP"]
    return len(words) <= _LONGEST_TAG and not any(t.tag == "DET" or t.protected for t in words)


def _existential(noun: Node) -> Node | None:
    """The verb of "there is NOUN", which agrees with what follows it."""
    verb = noun.parent
    subject = verb.subject() if verb and noun.role == "object" else None
    return verb if subject and subject.kind == "noun" and subject.head.word in ("there", "") else None
