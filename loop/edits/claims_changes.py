"""The record of an edit to a parsed caption. The phrase trees themselves are never changed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from recap.audit.claims.nodes import Node
from recap.audit.claims.tokens import Token


class Cut(NamedTuple):
    """What is asked for."""

    node: Node
    words: Sequence[Token]  # only these words of it, if any are given
    absent: bool  # the thing is not in the image, so what points at it goes too


@dataclass
class Changes:
    """What follows from the cuts."""

    cut: set[Node] = field(default_factory=set)  # these go, with what is under them
    spared: set[Node] = field(default_factory=set)  # these stay in place under a cut phrase
    absent: set[Node] = field(default_factory=set)  # nouns for what is not in the image
    displaced: set[Node] = field(default_factory=set)  # cut nouns that are not at fault
    gone: set[Token] = field(default_factory=set)
    respelt: dict[Token, str] = field(default_factory=dict)
    inserted: dict[Token, str] = field(default_factory=dict)  # a word to put before a token
    dropped_tags: set[int] = field(default_factory=set)  # by their place in the list

    def left(self, nodes: list[Node]) -> list[Node]:
        return [node for node in nodes if node not in self.cut]

    def standing(self, node: Node) -> list[Node]:
        """The node and the phrases under it that stay with it."""
        nodes = [node]
        for child in node.children:
            for kept in self._spared_under(child) if child in self.cut else [child]:
                nodes += self.standing(kept)
        return nodes

    def _spared_under(self, node: Node) -> list[Node]:
        found = []
        for child in node.children:
            if child in self.spared:
                found.append(child)
            elif child in self.cut and node not in self.absent and node not in self.displaced:
                found += self._spared_under(child)
        return found
