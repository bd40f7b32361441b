"""Hang each phrase of a sentence on the phrase that it depends on, from left to right."""

from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node, Role
from recap.audit.claims.tokens import EDGE

_LOCATIVE = frozenset({"in", "on", "at", "inside", "across", "through", "down", "along", "under"})
_LOCATIVE |= {"against", "during", "into", "over", "within", "throughout", "around", "near"}
_OF_THINGS = frozenset({"hang", "contain", "stick", "grow", "cover", "fill", "lean", "rest", "lie"})
_OF_THINGS |= {"show", "display", "read", "say", "float", "line", "surround", "feature", "come"}
_CLAUSE_PRONOUNS = frozenset({"he", "she", "they", "there", "we", "i"})


def attach(chunks: list[Node]) -> list[Node]:
    """The roots of a sentence: one for each clause or loose phrase."""
    sentence = _Sentence(chunks)
    for at in range(len(chunks)):
        sentence.add(at)
    return sentence.roots


def is_setting(preposition: Node) -> bool:
    """A phrase such as "in a park", which holds for the whole clause."""
    place = preposition.child("object")
    return place is not None and _is_setting(preposition, place.items()[0])


def _is_setting(preposition: Node, place: Node) -> bool:
    word = preposition.head.word
    locative = word in _LOCATIVE or word.startswith(("in the", "on the"))
    return locative and place.head.entry.singular in WORDS["places"]


class _Sentence:
    def __init__(self, chunks: list[Node]) -> None:
        self.chunks = chunks
        self.roots: list[Node] = []
        self.subject: Node | None = None  # of the clause being read
        self.verb: Node | None = None  # its finite verb
        self.fronted: list[Node] = []  # what came before the subject
        self.last = Node("adverb", [])

    def add(self, at: int) -> None:
        node = self.chunks[at]
        joints = {token.tag for token in node.lead} - {"ADV"} if node.lead else set()
        if "BREAK" in joints:
            self.subject, self.verb, self.fronted = None, None, []
            self.last, joints = Node("adverb", []), set()
        if node.kind == "noun":
            self._noun(node, joints, at)
        elif node.finite:
            self._finite_verb(node, joints)
        elif not self.last.tokens:
            self._front(node)
        elif node.kind == "preposition":
            self._preposition(node, joints, at)
        else:
            self._modifier(node, joints)
        self.last = node

    def _front(self, node: Node) -> None:
        self.subject = self.verb = None
        self.fronted.append(node)
        self.roots.append(node)

    def _begin_clause(self, node: Node, under: Node | None = None) -> None:
        if under:
            under.adopt(node, "adjunct")
        else:
            self.roots.append(node)
            if fronted := [phrase.whole() for phrase in self.fronted]:
                fronted[-1].tail, node.lead, fronted[0].lead = node.lead, fronted[0].lead, []
                for phrase in fronted:
                    self.roots.remove(phrase)
                    node.adopt(phrase, "fronted")
        self.subject, self.verb, self.fronted = node, None, []

    def _coordinate(self, first: Node, node: Node) -> None:
        group = first.whole()
        if group is first:
            group = Node("list", [], lead=first.lead, role=first.role, parent=first.parent)
            siblings = first.parent.children if first.parent else self.roots
            siblings[siblings.index(first)] = group
            first.lead = []
            group.adopt(first, "item")
            for phrase in [child for child in first.children if child.role == "fronted"]:
                first.children.remove(phrase)
                group.adopt(phrase, "fronted")
        group.adopt(node, "item")
        if first.kind != "verb" and any(token.word == "or" for token in node.lead):
            first.doubted = True
        node.doubted |= first.determiner.word == "no"

    def _nearest(self, kind: str) -> Node | None:
        return next((node for node in self.last.ancestry() if node.kind == kind), None)

    def _noun(self, node: Node, joints: set[str], at: int) -> None:
        last = self.last
        if not joints:
            taker = last.parent if last.kind == "adverb" and last.parent else last
            if taker.kind in ("preposition", "verb") and not taker.child("object"):
                is_clause = taker.head.word == "as" or taker.doubted
                taker.adopt(node, "object")
                if is_clause and self.verb and self._verb_follows(at):
                    self.subject, self.verb = node, None
            elif self.subject is None:
                self._begin_clause(node)
            else:
                last.adopt(node, "adjunct")
        elif "SUB" in joints or "REL" in joints:
            self._begin_clause(node, under=self._nearest("noun" if "REL" in joints else "verb"))
        elif self.subject is None:
            partner = self._nearest("noun")
            if partner and ("CC" in joints or self._list_closes(at)) and not self._verb_follows(at, 1):
                self._coordinate(partner, node)
            else:
                self._begin_clause(node)
        else:
            self._noun_after_pause(node, joints, at, self.subject)

    def _noun_after_pause(self, node: Node, joints: set[str], at: int, subject: Node) -> None:
        """After a comma or "and": a list item, a new clause, or an aside."""
        partner = self._partner(node)
        open_list = bool(partner and partner.role == "item" and not _has(partner, "CC"))
        if node.head.word in _CLAUSE_PRONOUNS and not node.quantity:
            is_clause = True
        elif self.verb:
            is_clause = self._verb_follows(at, conjunctions=len(joints) - 1)
        else:
            is_clause = "COMMA" in joints and not open_list and self._verb_follows(at)
        if is_clause or partner is None:
            self._begin_clause(node)
        elif "CC" in joints or self._list_closes(at):
            self._coordinate(partner, node)
        elif self.verb or any(later.finite and _has(later, "COMMA") for later in self.chunks[at:]):
            (self._nearest("noun") or subject).adopt(node, "adjunct")
        else:
            self._begin_clause(node)

    def _partner(self, node: Node) -> Node | None:
        """The earlier noun that this one is most like."""
        nouns = []
        for above in self.last.ancestry():
            if above.kind == "noun" and not above.child("predicate"):
                nouns.append(above)
            if nouns and above.kind == "preposition" and above.lead:  # ", with A and B"
                break
        if self.verb:
            nouns = [noun for noun in nouns if noun.whole() is not (self.subject or node).whole()]
        if node.animate:
            nouns = [noun for noun in nouns if noun.animate] or nouns
        for noun in nouns:
            is_landmark = _is_definite(noun) and not _is_definite(node)
            is_landmark &= node.determiner is not EDGE or noun.head.tag == "PRON" or not noun.visible
            if not is_landmark and (noun.visible or not node.visible):
                return noun
        return nouns[-1] if nouns else None

    def _verb_follows(self, at: int, conjunctions: int = 0) -> bool:
        """The noun at `at` is the subject of a finite verb."""
        for node in self.chunks[at + 1 : at + 10]:
            if node.lead and not (node.kind == "noun" and _has(node, "CC") and conjunctions > 0):
                if any(token.tag != "ADV" for token in node.lead):
                    return False
            if node.finite:
                return True
        return False

    def _list_closes(self, at: int) -> bool:
        """The noun at `at` is in a list that goes on to an "and"."""
        for node in self.chunks[at + 1 : at + 12]:
            if node.finite or (node.lead and node.kind != "noun"):
                return False
            if _has(node, "CC"):
                return True
        return False

    def _finite_verb(self, node: Node, joints: set[str]) -> None:
        noun = self._nearest("noun")
        if "REL" in joints and noun:
            comments = node.head.entry.stem in WORDS["empty_verbs"] and "COMMA" in joints
            noun.adopt(node, "adjunct") if not comments else (self.subject or noun).whole().adopt(node, "adjunct")
        elif self.subject is None:  # "On the table is a cup", or a sentence with no subject
            self._begin_clause(Node("noun", [], EDGE))
            self.roots[-1].adopt(node, "predicate")
            self.verb = node
        elif "CC" in joints and (earlier := self._last_finite_verb()):
            self._coordinate(earlier, node)
        elif self.verb is None:
            subject = self.subject.whole()
            asides = [n for n in self.last.ancestry() if _has(n, "COMMA") and n.role == "adjunct"]
            if joints == {"COMMA"} and asides:
                asides[-1].tail, node.lead = node.lead, []
            subject.adopt(node, "predicate")
            self.verb = node
        elif joints or noun is None or noun.child("predicate"):
            self._coordinate(self.verb, node)
        else:  # "suggests the man is playing"
            noun.adopt(node, "predicate")

    def _last_finite_verb(self) -> Node | None:
        return next((node for node in self.last.ancestry() if node.finite), self.verb)

    def _preposition(self, node: Node, joints: set[str], at: int) -> None:
        after = self.chunks[at + 1] if at + 1 < len(self.chunks) else node
        if after.kind not in ("noun", "verb", "adjective") or after.lead or after.finite:
            node.kind = "adverb"  # "looking down"
            return self._modifier(node, joints)
        if joints:
            if "CC" in joints and self.verb and self._verb_follows_phrase(at):
                return self._front(node)
            if "CC" in joints and (earlier := self._nearest("preposition")):
                return self._coordinate(earlier, node)
            if self.verb is None and node.head.word in ("by", "in the style of"):
                self.roots.append(node)
                return None
            listed = self._nearest("noun") if node.head.word in ("including", "such as", "like") else None
            return self._hang(node, listed or self._clause_head())
        host = self.last.parent if self.last.kind == "adverb" and self.last.parent else self.last
        if host.kind == "noun" and node.head.word != "of":
            host = self._host(node, after, host)
        return self._hang(node, host)

    def _verb_follows_phrase(self, at: int) -> bool:
        """As in "..., and on the left, a dog sleeps"."""
        return any(node.finite and not node.lead for node in self.chunks[at + 2 : at + 6])

    def _host(self, preposition: Node, place: Node, noun: Node) -> Node:
        """What a prepositional phrase after a noun is said of."""
        governor = noun.whole().parent
        wide = _is_setting(preposition, place)
        worn = noun.head.entry.singular in WORDS["worn"] or noun.head.entry.kind == "body"
        spent = not noun.visible and noun.head.tag != "NAME" or noun.head.entry.singular in WORDS["places"]
        own_part = preposition.head.word == "with" or place.determiner.tag == "POSS" or place.head.tag == "PRON"
        if governor is None or noun.whole().role != "object":
            return noun.whole() if wide else noun
        if governor.head.word == "of":  # "a glass of tea on a table"
            whole = governor.parent
            is_filled = whole and whole.visible and noun.determiner is EDGE
            return self._host(preposition, place, whole) if whole and is_filled else noun
        own_part |= place.head.entry.singular in WORDS["worn"]
        if not (wide or ((worn or spent) and not own_part)):
            return noun
        if governor.kind == "preposition":
            above = governor.whole().parent
            if above is None or governor.whole().role == "fronted":
                return noun
            if above.kind == "noun" and noun.visible and not above.referent.visible:
                return noun
            return self._host(preposition, place, above) if above.kind == "noun" and wide else above
        subject = governor.subject()
        return governor if subject and subject.animate else noun.whole()

    def _clause_head(self) -> Node:
        if self.verb:
            shown = self.verb.child("object")
            is_frame = self.subject and not self.subject.visible and not self.subject.animate
            return shown if shown and is_frame else self.verb
        return (self.subject or self.roots[-1]).whole()

    def _hang(self, node: Node, host: Node, role: Role = "adjunct") -> None:
        host.adopt(node, role)

    def _modifier(self, node: Node, joints: set[str]) -> None:
        """A participle, an infinitive, an adjective after its noun, or an adverb."""
        last = self.last
        verb = last.parent if last.kind == "adverb" and last.parent else last
        if not joints:
            if verb.kind == "preposition" and not verb.children:
                return self._hang(node, verb, "object")
            if verb.kind == "verb" and node.kind == "adjective" and not verb.child("object"):
                return self._hang(node, verb, "object")
            if verb.kind != "noun":
                return self._hang(node, verb)
            if node.kind == "adverb" or node.tokens[0].tag == "TO":
                return self._hang(node, self._nearest("verb") or verb)
            return self._hang(node, self._actor(node, verb))
        earlier = last if node.kind == last.kind == "adjective" else None
        if "CC" in joints and not earlier:
            alike = [n for n in last.ancestry() if n.kind in ("verb", "adjective")]
            earlier = next((n for n in alike if n.head.tag == node.head.tag), alike[0] if alike else None)
        if earlier:
            return self._coordinate(earlier, node)
        if self.subject is None:
            return self._front(node)
        head = self._clause_head()
        if head.kind == "verb":
            shown = head.child("object")
            describes = node.head.tag == "PART" and not self.subject.animate
            head = shown if shown and describes and shown.items()[-1].visible else self.subject.whole()
        return self._hang(node, head.items()[-1] if node.head.tag == "PART" and self.verb else head)

    def _actor(self, node: Node, noun: Node) -> Node:
        """The noun that a participle straight after `noun` is said of."""
        if noun.role == "item" and node.head.tag != "ADJ" and noun.animate == noun.whole().animate:
            items = noun.whole().items()
            if all(not item.children and (item.animate or node.head.tag == "ING") for item in items):
                noun = noun.whole()
        if noun.animate:
            return noun
        is_worn = noun.items()[-1].head.entry.singular in WORDS["worn"] or noun.head.entry.kind == "body"
        is_place = noun.head.entry.singular in WORDS["places"]
        is_action = node.head.tag == "ING" and node.head.entry.stem not in _OF_THINGS
        if is_action:
            for above in noun.ancestry():
                if above.kind == "noun" and above.animate and above is not noun:
                    return above
                if above.head.word == "with" and not is_worn and not is_place:
                    break
        return noun


def _is_definite(noun: Node) -> bool:
    definite = noun.determiner.word == "the" or noun.determiner.tag == "POSS"
    return definite or noun.head.word in ("it", "them") or noun.child("owner") is not None


def _has(node: Node, tag: str) -> bool:
    return any(token.tag == tag for token in node.lead)
