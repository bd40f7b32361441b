"""The tree of a sentence: phrases, each hung on the phrase that it depends on."""

from collections.abc import Iterator
from itertools import repeat
from typing import Literal

import msgspec

from recap.audit.claims.lexicon import ANIMATE, VISIBLE, WORDS
from recap.audit.claims.tokens import EDGE, Token

_no_token = repeat(EDGE).__next__
_PLURAL_PRONOUNS = frozenset({"they", "them", "others", "ones", "some", "both", "these", "those"})

Kind = Literal["noun", "verb", "preposition", "adjective", "adverb", "list"]
Role = Literal[
    "root",  # a clause's subject, or a phrase that stands alone
    "predicate",  # the finite verb of its subject
    "object",  # of a verb or a preposition
    "item",  # of a list
    "owner",  # "the dog's" in "the dog's bowl"
    "fronted",  # "In the background," before its clause
    "adjunct",  # anything else, which its parent can do without
]


class Node(msgspec.Struct, eq=False):
    kind: Kind
    tokens: list[Token]
    head: Token = msgspec.field(default_factory=_no_token)
    lead: list[Token] = []  # the commas and conjunctions that join it to what comes before
    tail: list[Token] = []  # the comma that closes it
    role: Role = "root"
    parent: "Node | None" = None
    children: "list[Node]" = []
    doubted: bool = False  # hedged or negated, itself or by a phrase above it
    finite: bool = False  # verbs
    # Nouns:
    quantity: list[Token] = []  # "a group of"
    determiner: Token = msgspec.field(default_factory=_no_token)
    number: Token = msgspec.field(default_factory=_no_token)
    modifiers: list[list[Token]] = []  # "very tall", "red and white"
    name: list[Token] = []  # "tennis racket"
    target: str = ""  # the name, in the singular, of what it names or points at
    quotes: list[Token] = []
    antecedent: "Node | None" = None  # of a pronoun, or of "the racket" after "a tennis racket"
    possessor: "Node | None" = None  # what its "his" or "its" points at

    def adopt(self, child: "Node", role: Role) -> None:
        child.parent, child.role = self, role
        self.children.append(child)

    def child(self, role: Role) -> "Node | None":
        for child in self.children:
            if child.role == role:
                return child
        return None

    def led_by(self, tag: str) -> bool:
        return any(token.tag == tag for token in self.lead)

    def items(self) -> "list[Node]":
        """The members of a list, or the node alone."""
        return [c for c in self.children if c.role == "item"] if self.kind == "list" else [self]

    def whole(self) -> "Node":
        """The list that it is an item of, or the node itself."""
        return self.parent if self.parent and self.role == "item" else self

    def ancestry(self) -> "Iterator[Node]":
        """The node, its parent, and so on up."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def subtree(self) -> "list[Node]":
        nodes = [self]
        for node in nodes:
            nodes += node.children
        return nodes

    @property
    def referent(self) -> "Node":
        return self.antecedent or self

    @property
    def denied(self) -> bool:
        """Negated, as in "no people", and not merely hedged."""
        words = (token.word for node in self.ancestry() for token in node.tokens)
        return self.doubted and any(w in WORDS["negations"] or w.endswith("n't") for w in words)

    @property
    def visible(self) -> bool:
        """A noun for something that one can look for in an image."""
        if self.head.tag != "NOUN" or self.kind != "noun":
            return False
        kind = self.head.entry.kind
        if self.head.entry.singular in ("light", "camera", "picture", "photo"):
            return self._is_device()
        if self.head.entry.singular in WORDS["qualified_things"]:
            qualifiers = [*(words[-1] for words in self.modifiers), *self.name[:-1]]
            is_new = self.determiner.word not in ("the", "this") and self.role != "root"
            return is_new and any(token.word not in WORDS["opinions"] for token in qualifiers)
        if len(self.tokens) == 2 and (self.determiner.word, self.head.word) == ("the", "room"):
            return False  # like "the scene", it only says where
        return kind in VISIBLE or not kind

    def _is_device(self) -> bool:
        """Tell "a ceiling light" from "soft light", and "holding a camera" from "at the camera"."""
        if self.head.word == "light":
            return (self.determiner.word in ("a", "an") and not self.modifiers) or (
                len(self.name) > 1 and self.name[0].entry.kind == "thing"
            )
        if self.head.word in ("picture", "photo"):
            return any(m[-1].word == "framed" for m in self.modifiers)
        return self.determiner.word != "the" or self.head.entry.plural

    @property
    def animate(self) -> bool:
        head = self.items()[0].referent.head
        return head.entry.kind in ANIMATE or head.word in ("he", "she", "they") or head.protected

    @property
    def plural(self) -> bool:
        if self.quantity and self.quantity[0].word in ("one", "each"):
            return False
        if self.head.tag == "NOUN":
            return self.head.entry.plural
        return self.head.tag == "NUM" or self.head.word in _PLURAL_PRONOUNS

    def subject(self) -> "Node | None":
        """The noun, or list of nouns, that a verb, adjective or preposition is said of."""
        node = self.whole().parent
        while node and node.items()[0].kind != "noun":
            node = node.whole().parent
        return node
