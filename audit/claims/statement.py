"""One place where a caption states a claim."""

from collections.abc import Sequence
from typing import NamedTuple

from recap.audit.claims.claim import Claim
from recap.audit.claims.nodes import Node
from recap.audit.claims.tokens import Token


class Statement(NamedTuple):
    claim: Claim
    node: Node  # the phrase that states it
    words: Sequence[Token] = ()  # the words of that phrase that do, where not all of it does


def spell(tokens: Sequence[Token]) -> str:
    return tokens[0].word if len(tokens) == 1 else " ".join([token.word for token in tokens])


def span(tokens: Sequence[Token]) -> tuple[int, int]:
    return tokens[0].start, tokens[-1].end
