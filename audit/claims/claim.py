"""A claim: one atomic visual statement of a caption."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, get_args

import msgspec

ClaimType = Literal[
    "object", "attribute", "relation", "count", "style", "camera", "lighting", "text"
]
CLAIM_TYPES: tuple[ClaimType, ...] = get_args(ClaimType)
SCENE = "image"  # the target of style, camera and lighting claims

_ARTICLES = frozenset({"a", "an", "the"})


class Claim(msgspec.Struct, frozen=True, omit_defaults=True):
    type: ClaimType
    text: str  # what is said: "car", "red", "on sofa", "2", "watercolor", "OPEN"
    target: str  # what it is said of, in the singular: "car", "tennis racket", or SCENE
    span: tuple[int, int]  # caption[start:end] states it first
    phrase: str  # a noun phrase for a judge: "a red car", "two dogs", "a cat on a sofa"
    plural: bool = False  # the phrase takes "are", not "is"
    noun: str = ""  # the target's head noun, in the singular: "racket"
    number: int | None = None  # of a count claim

    @property
    def key(self) -> tuple[str, str, str]:
        """Claims with equal keys are the same claim."""
        return self.type, _bare(self.text), _bare(self.target)


def distinct(claims: Iterable[Claim]) -> list[Claim]:
    """The first of each claim."""
    first: dict[tuple[str, str, str], Claim] = {}
    for claim in claims:
        first.setdefault(claim.key, claim)
    return list(first.values())


def window(caption: str, budget: int | None) -> str:
    """The part that extraction reads: the first `budget` whitespace-separated words."""
    if budget is None:
        return caption
    beyond = caption.split(maxsplit=budget)[budget:]
    return caption[: -len(beyond[0])].rstrip() if beyond else caption


@lru_cache(maxsize=1 << 14)
def _bare(text: str) -> str:
    words = text.casefold().split()
    return " ".join([word for word in words if word not in _ARTICLES] or words)
