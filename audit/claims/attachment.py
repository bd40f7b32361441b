"""Hang each phrase of a sentence on the phrase that it depends on, from left to right."""

from recap.audit.claims import hosts
from recap.audit.claims.nodes import Node
from recap.audit.claims.tokens import EDGE

_CLAUSE_PRONOUNS = frozenset({"he", "she", "they", "there", "we", "i"})


def attach(chunks: list[Node]) -> list[Node]:
    """The roots of a sentence: one for each clause or loose phrase."""
    sentence = _Sentence(chunks)
    for at in range(len(chunks)):
        sentence.add(at)
    return sentence.roots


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
        if "BREAK" in joints and self.last.head.tag == "BE":  # "The text is: ..."
            joints = set()
        elif "BREAK" in joints:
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
            taker = self._open_phrase()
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
            if (
                partner
                and ("CC" in joints or self._list_closes(at))
                and not self._verb_follows(at, may_be_list=True)
            ):
                self._coordinate(partner, node)
            else:
                self._begin_clause(node)
        else:
            self._noun_after_pause(node, joints, at, self.subject)

    def _noun_after_pause(self, node: Node, joints: set[str], at: int, subject: Node) -> None:
        """After a comma or "and": a list item, a new clause, or an aside."""
        partner = hosts.partner_of(node, self.last, subject if self.verb else None)
        open_list = bool(partner and partner.role == "item" and not partner.led_by("CC"))
        if node.head.word in _CLAUSE_PRONOUNS and not node.quantity:
            is_clause = True
        elif self.verb:
            is_clause = self._verb_follows(at, may_be_list=len(joints) > 1)
        else:
            is_clause = "COMMA" in joints and not open_list and self._verb_follows(at)
        if is_clause or partner is None:
            self._begin_clause(node)
        elif hosts.is_partitive(node) and not hosts.is_partitive(partner):
            partner.adopt(node, "adjunct")
        elif (
            "CC" in joints
            or self._list_closes(at)
            or (self.verb and self._list_runs_on(at, open_list))
        ):
            self._coordinate(partner, node)
        elif self.verb or any(later.finite and later.led_by("COMMA") for later in self.chunks[at:]):
            (self._nearest("noun") or subject).adopt(node, "adjunct")
        else:
            self._begin_clause(node)

    def _verb_follows(self, at: int, may_be_list: bool = False) -> bool:
        """The noun at `at` is the subject of a finite verb."""
        for node in self.chunks[at + 1 : at + 10]:
            is_second_subject = may_be_list and node.kind == "noun" and node.led_by("CC")
            if not is_second_subject and any(token.tag != "ADV" for token in node.lead):
                return False
            if node.finite:
                return True
        return False

    def _list_closes(self, at: int) -> bool:
        """The noun at `at` is in a list that goes on to an "and"."""
        for node in self.chunks[at + 1 : at + 12]:
            if node.finite or (node.lead and node.kind != "noun"):
                return False
            if node.led_by("CC"):
                return True
        return False

    def _list_runs_on(self, at: int, open_list: bool) -> bool:
        """The noun at `at` is in a list with no "and", as a model's cut-off list is."""
        joined = (node for node in self.chunks[at + 1 : at + 4] if node.lead)
        return self.chunks[at].visible and (open_list or any(node.visible for node in joined))

    def _finite_verb(self, node: Node, joints: set[str]) -> None:
        noun = self._nearest("noun")
        if "REL" in joints and noun:
            is_who = any(token.word == "who" for token in node.lead)
            fitting = (n for n in noun.ancestry() if (n.animate if is_who else n.visible))
            next(fitting, noun).adopt(node, "adjunct")
        elif self.subject is None:  # "On the table is a cup", or a sentence with no subject
            self._begin_clause(Node("noun", [], EDGE))
            self.roots[-1].adopt(node, "predicate")
            self.verb = node
        elif "CC" in joints and (earlier := self._last_finite_verb("COMMA" in joints)):
            self._coordinate(earlier, node)
        elif self.verb is None:
            subject = self.subject.whole()
            asides = [n for n in self.last.ancestry() if n.led_by("COMMA") and n.role == "adjunct"]
            if joints == {"COMMA"} and asides:
                asides[-1].tail, node.lead = node.lead, []
            subject.adopt(node, "predicate")
            self.verb = node
        elif joints or noun is None or noun.child("predicate"):
            self._coordinate(self.verb, node)
        else:  # "suggests the man is playing"
            noun.adopt(node, "predicate")

    def _last_finite_verb(self, after_comma: bool) -> Node | None:
        if after_comma and self.verb:
            return self.verb
        return next((node for node in self.last.ancestry() if node.finite), self.verb)

    def _preposition(self, node: Node, joints: set[str], at: int) -> None:
        after = self.chunks[at + 1] if at + 1 < len(self.chunks) else node
        word = node.head.word
        if after.kind not in ("noun", "verb", "adjective") or after.lead or after.finite:
            node.kind = "adverb"  # "looking down"
            self._modifier(node, joints)
        elif not joints:
            host = self._open_phrase()
            if host.kind == "noun" and word != "of":
                host = hosts.host(node, after, host)
            host.adopt(node, "adjunct")
        elif word != "as" and self._opens_clause(at, "CC" in joints):
            self._front(node)
        elif "CC" in joints and (earlier := self._nearest("preposition")):
            self._coordinate(earlier, node)
        elif self.verb is None and word in ("by", "in the style of"):
            self.roots.append(node)
        else:
            listed = self._nearest("noun") if word in ("including", "such as", "like") else None
            (listed or self._clause_head()).adopt(node, "adjunct")

    def _open_phrase(self) -> Node:
        """The last phrase, passing over an adverb."""
        return self.last.parent if self.last.kind == "adverb" and self.last.parent else self.last

    def _opens_clause(self, at: int, after_conjunction: bool) -> bool:
        """As in "..., and on the left, a dog sleeps" and "..., behind it there is a tree"."""
        at += 2
        while at < len(self.chunks) and self.chunks[at].kind == "preposition":
            at += 2
        if at >= len(self.chunks):
            return False
        node = self.chunks[at]
        if node.finite:
            return self.verb is not None and not node.lead
        joined = after_conjunction or not node.lead or node.head.word == "there"
        return node.kind == "noun" and joined and not node.led_by("CC") and self._verb_follows(at)

    def _clause_head(self) -> Node:
        if self.verb:
            shown = self.verb.child("object")
            is_frame = self.subject and not self.subject.visible and not self.subject.animate
            return shown if shown and is_frame else self.verb
        return (self.subject or self.roots[-1]).whole()

    def _modifier(self, node: Node, joints: set[str]) -> None:
        """A participle, an infinitive, an adjective after its noun, or an adverb."""
        if joints:
            self._modifier_after_pause(node, "CC" in joints)
            return
        host = self._open_phrase()
        is_complement = (
            host.kind == "verb" and node.kind == "adjective" and not host.child("object")
        )
        if is_complement or (host.kind == "preposition" and not host.children):
            host.adopt(node, "object")
        elif host.kind != "noun":
            host.adopt(node, "adjunct")
        elif node.kind == "adverb" or node.tokens[0].tag == "TO":
            (self._nearest("verb") or host).adopt(node, "adjunct")
        else:
            hosts.actor(node, host).adopt(node, "adjunct")

    def _modifier_after_pause(self, node: Node, after_conjunction: bool) -> None:
        alike = [n for n in self.last.ancestry() if n.kind in ("verb", "adjective")]
        if node.kind == self.last.kind == "adjective":
            self._coordinate(self.last, node)
        elif after_conjunction and alike:
            self._coordinate(
                next((n for n in alike if n.head.tag == node.head.tag), alike[0]), node
            )
        elif self.subject is None:
            self._front(node)
        else:
            host, describes = self._clause_head(), node.head.tag == "PART"
            if host.kind == "verb":  # "The table holds a cake, topped with cream"
                shown = host.child("object")
                of_object = describes and not self.subject.animate
                host = (
                    shown
                    if shown and of_object and shown.items()[-1].visible
                    else self.subject.whole()
                )
            (host.items()[-1] if describes and self.verb else host).adopt(node, "adjunct")
